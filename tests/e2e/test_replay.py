"""`replay`, judged by what a real server saw."""

import gzip
import json
import time
from collections import Counter

import pytest

from harness.fleet import fleet, needs_redis, start_fleet  # noqa: F401
from harness.plans import http_job
from harness.results import SECOND, only_row, warning_codes
from harness.scripted import response

# A busy machine may be late for much of so short a recording.
UNHURRIED = {"shortfall": "none", "backlog": "none"}


def line(second, path, status=200, method="GET"):
    return (f'192.0.2.1 - - [05/Mar/2024:14:07:{second:02} +0000] "{method} {path} HTTP/1.1" '
            f'{status} 5 "-" "curl/8"\n')


def entry(milliseconds, url, method="GET", headers=(), **request):
    return {"startedDateTime": f"2024-03-05T14:07:09.{milliseconds:03}Z",
            "request": {"method": method, "url": url, **request,
                        "headers": [{"name": name, "value": value} for name, value in headers]},
            "response": {"status": 200}}


def replay_plan(longpole, text, url, job=None, shards=1, **replay):
    (longpole.dir / "recording").write_bytes(text if isinstance(text, bytes) else text.encode())
    return {"shards": shards, "limits": UNHURRIED,
            "jobs": [http_job(url, replay={"file": "recording", "speed": 20, **replay},
                              **(job or {}))]}


def har(*entries):
    return json.dumps({"log": {"version": "1.2", "entries": entries}}, indent=1)


@pytest.mark.parametrize("shards", [1, 3])
def test_nginx_gets_each_record_once(longpole, nginx, backend, shards):
    paths = [f"/items/{n}?token=s3cret" if n % 4 else "/about" for n in range(200)]
    log = "".join(line(n // 50 ^ (n % 7 == 0), path) for n, path in enumerate(paths))
    plan = replay_plan(longpole, gzip.compress(log.encode()), nginx.url, shards=shards)
    result = longpole.run({**plan, "backend": backend})

    row = only_row(result)
    assert Counter(seen.path for seen in nginx.stop_and_read_log()) == Counter(paths)
    assert row["due"] == row["ok"] == 200
    assert {part["name"]: part["ok"] for part in row["requests"]} == {
        "GET /items/{id}": 150, "GET /about": 50}
    assert "s3cret" not in json.dumps(result)


@pytest.mark.parametrize("recording", [
    line(0, "/a?b=c") + line(0, "/d", method="HEAD") + line(1, "/e", method="POST"),
    har(entry(0, "https://a.test/a?b=c", headers=[(":authority", "a.test"), ("accept", "x/y")]),
        entry(1, "https://a.test/d", "HEAD"),
        entry(2, "https://a.test/e", "POST", postData={"mimeType": "a/b", "text": "x" * 99_000})),
], ids=["log", "har"])
def test_a_recording_is_sent_over_http2(longpole, start_nginx, recording):
    nginx = start_nginx(http2=True)
    job = {"protocol": "h2", "streams": 4}
    row = only_row(longpole.run(replay_plan(longpole, recording, nginx.url, job, methods="all")))
    assert row["ok"] == row["due"] == 3
    assert sorted(seen.path for seen in nginx.stop_and_read_log()) == ["/a?b=c", "/d", "/e"]


def test_no_request_goes_before_its_time(longpole, http_server):
    times = {}

    def note(request):
        times[request.path] = time.monotonic()
        return response()
    log = line(3, "/d") + line(0, "/a") + line(0, "/b") + line(1, "/c")
    plan = replay_plan(longpole, log, http_server(note).url, speed=5)
    before = time.monotonic()
    row = only_row(longpole.run(plan))

    for path, due_s in {"/a": 0, "/b": 0.1, "/c": 0.2, "/d": 0.6}.items():
        assert times[path] - before >= due_s
    assert row["active_s"] >= 0.799


def test_latency_counts_from_the_recorded_time(longpole, http_server):
    def slow_first(request):
        time.sleep(0.5 if request.number == 0 else 0)
        return response()
    log = "".join(line(0, f"/{n}") for n in range(10))
    row = only_row(longpole.run(replay_plan(longpole, log, http_server(slow_first).url,
                                            {"parallelism": 1})))
    assert row["ok"] == 10
    assert row["latency"]["min_ns"] >= 0.45 * SECOND


@pytest.mark.parametrize("recorded, answered, ok", [
    (404, 404, True), (404, 200, True), (304, 200, True), (302, 301, True),
    (200, 404, False), (404, 403, False), (200, 302, False), (500, 500, False)])
def test_a_reply_is_judged_by_the_recorded_one(longpole, http_server, recorded, answered, ok):
    server = http_server(lambda request: response(answered))
    row = only_row(longpole.run(replay_plan(longpole, line(0, "/", recorded), server.url),
                                status=0 if ok else 1))
    assert row["errors"] == ({} if ok else {f"http_{answered}": 1})
    assert ok or row["first_failures"][0]["detail"] == f"recorded as {recorded} at recording:1"


def test_only_reads_are_sent_and_the_rest_is_counted(longpole, nginx):
    (longpole.dir / "access.log").write_text(
        line(0, "/a") + line(0, "/b", method="DELETE") + "junk\n" + line(0, "/c", method="HEAD"))
    result = longpole.measure("http", nginx.url + "base/", "--replay", "access.log",
                              "--speed", "10", status=(0, 1, 4))

    assert sorted((seen.method, seen.path) for seen in nginx.stop_and_read_log()) == [
        ("GET", "/base/a"), ("HEAD", "/base/c")]
    assert only_row(result)["ok"] == 2
    assert "left_out" in warning_codes(result)
    assert "1 not in the log's format (first at line 3), 1 with a method" in json.dumps(result)


def test_nothing_goes_to_a_recorded_host_and_no_credential_is_sent(longpole, http_server):
    server, recorded = http_server(), http_server()
    headers = [("Host", "shop.test"), (":authority", "shop.test"), ("cookie", "id=s3cret"),
               ("Authorization", "s3cret"), ("X-Api-Key", "s3cret"), ("accept", "text/html"),
               ("Accept-Language", "fr"), ("Content-Length", "999")]
    text = har(
        entry(0, recorded.url.replace("//", "//me:s3cret@") + "a?b=c#d", headers=headers),
        entry(500, recorded.url + "login", "POST", postData={
            "mimeType": "application/x-www-form-urlencoded",
            "params": [{"name": "user", "value": "a&b"}, {"name": "n", "value": "1"}]}),
        entry(600, "http://localhost/elsewhere"))
    longpole.run(replay_plan(longpole, text, server.url,
                             {"headers": {"Accept-Language": "{{env.TONGUE}}"}, "parallelism": 1},
                             methods=["GET", "POST"], hosts="127.0.0.1"), env={"TONGUE": "de"})

    page, login = server.requests
    assert recorded.connections == []
    assert page.headers.pop("user-agent").startswith("longpole")
    assert (page.path, page.headers) == ("/a?b=c", {
        "host": f"127.0.0.1:{server.port}", "accept": "text/html", "accept-language": "de"})
    assert (login.method, login.body) == ("POST", b"user=a%26b&n=1")
    assert login.headers["content-type"] == "application/x-www-form-urlencoded"


@pytest.mark.parametrize("text, job, message", [
    ("a,b\n1,2\n", {}, "recording:1: expected an access log's line"),
    (har(entry(0, "/"), entry(1, "/"))[:-40], {}, "recording:"),
    (gzip.compress("".join(line(0, f"/{n}") for n in range(999)).encode())[:-9], {}, "recording"),
    (line(0, "/") + line(0, "/").replace("2024", "2031"), {}, "recording:2: this request comes"),
    (line(0, "/"), {"rate": 5}, "rate cannot go with replay"),
], ids=["table", "cut_har", "cut_gzip", "wrong_clock", "rate"])
def test_bad_input_is_refused_before_any_load(longpole, http_server, text, job, message):
    server = http_server()
    plan = longpole.plan(replay_plan(longpole, text, server.url, job))
    assert message in longpole("run", plan, status=2).stderr
    assert server.connections == []


@needs_redis
def test_a_fleet_sends_each_record_once(longpole, nginx, fleet):  # noqa: F811
    paths = [f"/items/{n}" for n in range(101)]
    plan = replay_plan(longpole, "".join(line(n % 5, path) for n, path in enumerate(paths)),
                       nginx.url, shards=2)
    for name in "abc":
        fleet.agent(name)
    row = only_row(longpole.run({**plan, "fleet": fleet.plan(3)["fleet"]}))

    assert sorted(seen.path for seen in nginx.stop_and_read_log()) == sorted(paths)
    assert [(part["name"], part["ok"]) for part in row["requests"]] == [("GET /items/{id}", 101)]
