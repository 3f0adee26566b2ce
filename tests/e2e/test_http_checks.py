"""Mixes of named requests, and what their replies are expected to be."""

import gzip
import json
import zlib
from collections import Counter

import pytest

from harness.exchanges import COUNT, by_name, counted
from harness.results import only_row
from harness.scripted import bytewise, response

BODY = b'{"user": {"name": "Zo\\u00eb", "id": 9007199254740993}, "items": [1.50, true, null]}'
REPLY = response(200, BODY, ["Content-Type: application/json; charset=utf-8", "X-Version: 12"])


def test_each_request_of_a_mix_has_its_own_keys_and_figures(longpole, http_server):
    server = http_server(lambda request: response(201 if request.body else 200))
    urls = [{"name": "item", "url": "/item", "weight": 3},
            {"name": "order", "url": "/orders", "body": "a=b", "headers": {"x-kind": "own"},
             "expect": {"status": 201}}]
    row = only_row(longpole.run(counted(server.url, 40, urls=urls, expect={"status": 200},
                                        headers={"X-Kind": "job", "X-All": "1"})))
    assert Counter((r.method, r.path, r.headers["x-kind"], r.headers["x-all"])
                   for r in server.requests) == {("GET", "/item", "job", "1"): 30,
                                                 ("POST", "/orders", "own", "1"): 10}
    assert {name: part["ok"] for name, part in by_name(row).items()} == {"item": 30, "order": 10}
    assert row["statuses"] == {"200": 30, "201": 10}
    assert server.requests[0].headers["user-agent"].startswith("longpole/")


def test_one_dead_endpoint_among_hundreds_of_requests_breaks_the_run(longpole, start_nginx):
    nginx = start_nginx(directives="location /checkout { return 500; }")
    urls = [{"url": nginx.url + "browse?key=s3cret", "weight": 199}, nginx.url + "checkout"]
    outcome = longpole("run", longpole.plan(counted(None, 1000, urls=urls)), status=1)
    assert {name: part["errors"] for name, part in by_name(only_row(outcome.result)).items()} == {
        "/browse": {}, "/checkout": {"http_500": 5}}
    assert "/checkout" in outcome.stdout and "s3cret" not in json.dumps(outcome.result)


def test_one_dead_endpoint_among_hundreds_of_urls_breaks_the_run(longpole, start_nginx):
    nginx = start_nginx(directives="location /checkout { return 500; }")
    urls = [*(f"/{i}" for i in range(299)), "/checkout"]
    outcome = longpole("run", longpole.plan(counted(nginx.url, 1500, urls=urls)), status=1)
    assert Counter(line.path for line in nginx.stop_and_read_log()) == pytest.approx(
        dict.fromkeys(urls, 5), abs=2)
    assert "/checkout" in outcome.stdout


def test_urls_that_differ_only_in_their_query_have_figures_of_their_own(longpole):
    row = only_row(longpole.run(counted(None, 3, urls=["/a?b=1", "/c", "/a?b=2"])))
    assert {name: part["ok"] for name, part in by_name(row).items()} == {
        "/a": 1, "/c": 1, "/a (3)": 1}


def test_a_mix_too_large_to_judge_is_refused(longpole):
    plan = longpole.plan(counted(None, urls=[f"/{i}" for i in range(5001)]))
    assert "data file" in longpole("run", plan, status=2).stderr


def test_a_404_can_be_the_right_answer(longpole, start_nginx):
    nginx = start_nginx(directives="location /gone { return 404; }")
    row = only_row(longpole.measure("http", nginx.url + "gone", "--limit=10", "--expect", "404"))
    assert (row["ok"], row["latency"]["count"], row["statuses"]) == (10, 10, {"404": 10})


@pytest.mark.parametrize("passes, fails", [
    ({"status": [404, "2xx"]}, {"status": 201}),
    ({"body": ["user", "items"]}, {"body": ["user", "basket"]}),
    ({"regex": r'"id": \d{16}'}, {"regex": r'"id": \d{17}'}),
    ({"json": {"user.name": "Zoë"}}, {"json": {"user.name": "Zo"}}),
    ({"json": {"$.user.id": 9007199254740993}}, {"json": {"user.id": 9007199254740992}}),
    ({"json": {"items[0]": 1.5, "items.1": True, "items[2]": None}}, {"json": {"items[3]": None}}),
    ({"json": "user.id"}, {"json": "name"}),
    ({"header": "x-version"}, {"header": "X-Versio"}),
    ({"header": {"Content-Type": "application/json"}}, {"header": "X-Version: 1"}),
    ({"min_size": len(BODY)}, {"min_size": len(BODY) + 1}),
])
def test_a_miss_is_a_failure(longpole, http_server, passes, fails):
    server = http_server(lambda request: bytewise(REPLY)(request) if request.number < 2 else REPLY)
    urls = [{"name": "passes", "url": "/", "expect": passes},
            {"name": "fails", "url": "/", "expect": fails}]
    row = only_row(longpole.run(counted(server.url, 2 * COUNT, urls=urls), status=1))
    assert (by_name(row)["passes"]["ok"], by_name(row)["fails"]["errors"]) == (
        COUNT, {"unexpected": COUNT})
    assert [(sample["cause"], sample["request"]) for sample in row["first_failures"]] == [
        ("unexpected", "fails")]


@pytest.mark.parametrize("reply, errors", [
    (response(200, gzip.compress(BODY), ["Content-Encoding: gzip"]), {}),
    (response(200, gzip.compress(BODY)[:-9], ["Content-Encoding: gzip"]), {"unexpected": 1}),
    (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n"
     % (BODY[:9], len(BODY) - 9, BODY[9:]), {}),
    (response(200, b" " * 3_000_000 + BODY), {}),
    (response(200, BODY[:-1]), {"unexpected": 1}),
    (response(200, b"[" * 100_000), {"unexpected": 1}),
    (response(500, BODY), {"http_500": 1}),
], ids=["gzip", "cut gzip", "chunks", "large", "cut JSON", "deep", "500"])
def test_a_check_sees_the_whole_body(longpole, http_server, reply, errors):
    plan = counted(http_server(lambda request: reply).url, 1, headers=["Accept-Encoding: gzip"],
                   expect={"json": {"user.name": "Zoë"}})
    assert only_row(longpole.run(plan, status=int(bool(errors))))["errors"] == errors


# What Node's zlib and the zstd command make of 300,000 spaces and {"user": {"name": "Zo\u00eb"}}.
BROTLI = bytes.fromhex("5bfd9384dfe28037317a859d0884f93a387a9da84144caf6a456d85b8bb9cdd5299dbe14"
                       "69934b552a7aac10d0eacc4502b4bd166b05fa972a1c")
ZSTD = bytes.fromhex("28b52ffd04585400001020200100fbff39c002020010203d0100f8207b2275736572223a"
                     "207b226e616d65223a20225a6f5c7530306562227d7d0100dc131d080143a6b663")


@pytest.mark.parametrize("encoding, body", [
    ("X-GZIP", gzip.compress(BODY[:9]) + gzip.compress(BODY[9:])),
    ("deflate", zlib.compress(BODY)), ("deflate", zlib.compress(BODY)[2:-4]),
    ("br", BROTLI), ("zstd", ZSTD),
], ids=["two members", "deflate", "bare deflate", "br", "zstd"])
def test_a_body_is_decompressed_asked_or_not_and_a_cut_one_fails(longpole, http_server, encoding,
                                                                 body):
    server = http_server(lambda request: response(200, body[:-2] if request.number == 1 else body,
                                                  [f"Content-Encoding: {encoding}"]))
    plan = counted(server.url, 3, expect={"json": {"user.name": "Zoë"}})
    row = only_row(longpole.run(plan, status=1))
    assert (row["ok"], row["errors"]) == (2, {"unexpected": 1})
    assert row["first_failures"][0]["detail"] == "the body cannot be decompressed"


def test_a_request_that_had_no_turn_is_named(longpole, http_server):
    urls = [{"url": "/often", "weight": 1000}, {"name": "rare", "url": "/rare"}]
    result = longpole.run(counted(http_server().url, urls=urls))
    assert [warning for warning in result["warnings"]
            if warning["code"] == "untried" and warning["message"].endswith("rare")]


def test_the_first_failing_reply_is_shown_short_and_without_secrets(longpole, http_server):
    def echo(request):
        return response(400, b"rejected\x1b[2J %s %s %s new f3a9c0d1e2b4a5968778 %s" % (
            request.path.encode(), request.headers["x-key"].encode(), request.body, b"z " * 5000))

    (longpole.dir / "users.csv").write_text("pin\np@s!w%d\n")
    plan = counted(http_server(echo).url + "?q=querysecret", data={"user": "users.csv"},
                   headers={"X-Key": "{{env.KEY}}"}, body='{"a": "{{user.pin}}", "b": "literal"}')
    outcome = longpole("run", longpole.plan(plan), "-o", "r.json", "--html", "r.html", status=1,
                       env={"KEY": "envsecret"})
    (sample,) = only_row(outcome.result)["first_failures"]
    assert sample["reply"].startswith("400 rejected") and len(sample["reply"]) < 220
    assert "rejected" in outcome.stdout
    shown = outcome.stdout + outcome.stderr + "".join(
        (longpole.dir / name).read_text() for name in ("r.json", "r.html"))
    secrets = ["querysecret", "envsecret", "p@s!w", "literal", "f3a9c0d1", "\x1b"]
    assert [secret for secret in secrets if secret in shown] == []


def test_min_size_counts_all_of_a_large_body(longpole, http_server, backend):
    server = http_server(lambda r: response(200, b"start" + b"x" * (999_995 - r.number)))
    plan = counted(server.url, 2, expect={"status": 200, "min_size": 1_000_000})
    row = only_row(longpole.run({**plan, "backend": backend}, status=1))
    assert (row["ok"], row["errors"]) == (1, {"unexpected": 1})
    assert row["first_failures"][0]["reply"].startswith("200 startxxx")


def test_a_healthy_nginx_that_closes_idle_connections_shows_no_errors(longpole, start_nginx):
    nginx = start_nginx(directives="keepalive_timeout 10ms;")
    row = only_row(longpole.run(counted(nginx.url, 600, parallelism=20, think_time="10ms")))
    assert row["ok"] == len(nginx.stop_and_read_log()) == 600
    assert row["first_byte"]["count"] == 600 and row["connect"]["count"] > 0
