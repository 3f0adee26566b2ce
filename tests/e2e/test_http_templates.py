"""Templates and data files, judged by what the server saw."""

import json
import os
import uuid
from collections import Counter
from urllib.parse import parse_qs, unquote
from xml.etree import ElementTree

import pytest

from harness.binary import BINARY
from harness.exchanges import counted
from harness.fleet import REDIS
from harness.results import only_row

AWKWARD = 'a b/c?d&e=f#g%h"i\\j<k>é+\r\nX-Injected: 1'
needs_redis = pytest.mark.skipif(REDIS is None, reason="redis-server is not installed")


def numbered(longpole, count, order):
    (longpole.dir / "rows.csv").write_text("id,other\n" + "".join(f"{i},x\n" for i in range(count)))
    return {"row": {"file": "rows.csv", "order": order}}


def ids_seen(server):
    return [int(request.path[1:]) for request in server.requests]


@pytest.mark.parametrize("name", ["row.value", "env.AWKWARD"])
@pytest.mark.parametrize("body, content_type, read", [
    ('{"a": {"b": "\\"VALUE"}}', None, lambda body: json.loads(body)["a"]["b"][1:]),
    ("a=1&b=VALUE", None, lambda body: parse_qs(body)["b"][0]),
    ("VALUE=1", "application/x-www-form-urlencoded", lambda body: list(parse_qs(body))[0]),
    ("<a>VALUE</a>", None, lambda body: ElementTree.fromstring(body).text.replace("\n", "\r\n")),
    ("a=VALUE", "text/plain", lambda body: body[2:]),
])
def test_a_value_is_escaped_for_where_it_lands(longpole, http_server, name, body, content_type,
                                               read):
    server, value = http_server(), "{{%s}}" % name
    (longpole.dir / "rows.json").write_text(json.dumps([{"value": AWKWARD}]))
    headers = {"X-Value": value, **({"Content-Type": content_type} if content_type else {})}
    longpole.run(counted(f"{server.url}p/{value}/q?v={value}&w=1", 1, {"row": "rows.json"},
                         headers=headers, body=body.replace("VALUE", value)),
                 env={"AWKWARD": AWKWARD})

    (request,) = server.requests
    path, query = request.path.split("?")
    assert [unquote(segment) for segment in path.split("/")] == ["", "p", AWKWARD, "q"]
    assert parse_qs(query) == {"v": [AWKWARD], "w": ["1"]}
    assert request.headers["x-value"].encode("latin-1").decode() == AWKWARD.replace("\r\n",
                                                                                    "%0D%0A")
    assert "x-injected" not in request.headers
    assert read(request.body.decode()) == AWKWARD


def test_counters_and_random_values(longpole, http_server):
    server = http_server()
    body = '{"n": {{n}}, "uuid": "{{uuid}}", "die": {{ random(-1, 4) }}, "agent": {{agent}}}'
    plan = {**counted(server.url + "{{n}}", 150, shards=2, body=body), "repeat": 2}
    longpole.run(plan)
    sent = [json.loads(request.body) for request in server.requests]
    assert sorted(ids_seen(server)) == list(range(1, 301))
    assert [values["n"] for values in sent] == ids_seen(server)
    assert len({values["uuid"] for values in sent}) == 300
    assert {uuid.UUID(values["uuid"]).version for values in sent} == {4}
    assert {values["die"] for values in sent} == set(range(-1, 5))
    assert {values["agent"] for values in sent} == {0}
    longpole.run(plan)
    assert len({json.loads(request.body)["uuid"] for request in server.requests}) == 600


def test_braces_can_be_sent(longpole, http_server):
    server = http_server()
    (longpole.dir / "body").write_text("{{n}}")
    urls = [{"url": "/a", "body": '{{{{n}} {"a":{"b":{{agent}}}}'},
            {"url": "/b", "body_file": "body"},
            {"url": "/c", "body_file": "body", "body_template": True}]
    longpole.run(counted(server.url, 3, urls=urls))
    assert {request.path: request.body for request in server.requests} == {
        "/a": b'{{n}} {"a":{"b":0}}', "/b": b"{{n}}", "/c": b"1"}


def test_a_value_may_be_the_base_or_a_whole_path(longpole, http_server):
    server = http_server()
    (longpole.dir / "pages.csv").write_text("path\n/a/b?c=d e\nf\nhttp://elsewhere.invalid/g\n")
    longpole.run(counted("{{env.BASE}}/x/y", 3, {"page": "pages.csv"}, urls=["{{page.path}}"]),
                 env={"BASE": server.url})
    longpole.run(counted(server.url + "x/y?old", 3, urls=["z", "?new", "/top"]))
    assert [request.path for request in server.requests[:3]] == ["/a/b?c=d%20e", "/f", "/g"]
    assert {request.path for request in server.requests[3:]} == {"/x/z", "/x/y?new", "/top"}


def test_rows_come_in_order_and_start_again(longpole, http_server):
    server = http_server()
    longpole.run(counted(server.url + "{{row.id}}", 25, numbered(longpole, 11, "in_order")))
    assert ids_seen(server) == [i % 11 for i in range(25)]


def test_each_pass_of_shuffled_rows_has_them_all(longpole, http_server):
    server = http_server()
    longpole.run(counted(server.url + "{{row.id}}", 100, numbered(longpole, 50, "shuffled")))
    first, second = ids_seen(server)[:50], ids_seen(server)[50:]
    assert sorted(first) == sorted(second) == list(range(50))
    assert list(range(50)) != first != second


def test_zipf_favours_the_first_rows(longpole, nginx):
    data = {"row": {**numbered(longpole, 4, "zipf")["row"], "zipf_exponent": 1}}
    longpole.run(counted(nginx.url + "{{row.id}}", 5000, data))
    # The weights 1, 1/2, 1/3 and 1/4 add up to 25/12.
    assert Counter(line.path for line in nginx.stop_and_read_log()) == pytest.approx(
        {"/0": 2400, "/1": 1200, "/2": 800, "/3": 600}, abs=180)


@pytest.mark.parametrize("fleet", [{}, pytest.param({"fleet": {"provider": "local", "agents": 3}},
                                                    marks=needs_redis)])
def test_nothing_unique_repeats_across_shards_agents_and_steps(longpole, nginx, fleet):
    url = nginx.url + "{{row.id}}/{{n}}/{{agent}}/{{env.WORD}}"
    plan = counted(url, 40, numbered(longpole, 1000, "unique"), shards=2)
    longpole.run({**plan, **fleet, "repeat": 2}, env={"WORD": "given"})
    rows, numbers, agents, words = zip(*(line.path[1:].split("/")
                                         for line in nginx.stop_and_read_log()))
    assert len(rows) == len(set(rows)) == len(set(numbers)) == (240 if fleet else 80)
    assert set(agents) == ({"0", "1", "2"} if fleet else {"0"})
    assert set(words) == {"given"}


def test_nothing_unique_repeats_across_the_runs_of_a_comparison(longpole, http_server):
    server = http_server()
    plan = counted(server.url + "{{row.id}}/{{n}}", 5, numbered(longpole, 20, "unique"))
    longpole("compare", longpole.plan(plan), "--pairs=2", status=(0, 1, 3, 4))
    rows, numbers = zip(*(map(int, request.path[1:].split("/")) for request in server.requests))
    assert (sorted(rows), sorted(numbers)) == (list(range(20)), list(range(1, 21)))


@pytest.mark.parametrize("keys", [{}, {"rate": 2000}, {"session": ["/{{row.id}}"]}])
def test_running_out_of_unique_rows_ends_the_job_and_says_so(longpole, http_server, keys):
    server = http_server()
    plan = counted(server.url + "{{row.id}}", 1000, numbered(longpole, 37, "unique"), shards=2,
                   **keys)
    result = longpole.run(plan)
    assert sorted(ids_seen(server)) == list(range(37))
    assert only_row(result)["ok"] == only_row(result)["due"] == 37
    assert [warning for warning in result["warnings"] if "data" in warning["message"]]


@pytest.mark.parametrize("rows, more", [
    (15, {"steps": {"vary": "web.rate", "values": [100, 200, 400]}}),
    (15, {"steps": {"vary": "web.rate", "from": 100, "to": 400, "search": "5%"}}),
    (10, {"steps": {"vary": "web.rate", "values": [100, 200, 400]}}),
    (5, {"steps": {"vary": "web.limit", "values": [3, 4, 5]}}),
], ids=["list", "search", "empty step", "count"])
def test_a_step_that_lacks_unique_rows_is_not_judged_and_is_the_last(longpole, http_server, rows,
                                                                     more):
    server = http_server()
    job = {"name": "web", "type": "http", "url": server.url + "{{row.id}}", "rate": 100,
           "timeout": "30s"}
    result = longpole.run({"duration": "100ms", "shards": 1, "jobs": [job], **more,
                           "data": numbered(longpole, rows, "unique"),
                           "limits": {"shortfall": "none", "backlog": "none"}}, status=4)
    assert sorted(ids_seen(server)) == list(range(rows))
    assert [step["broken_limits"] for step in result["steps"]] == [[], []]
    assert "the unique data ran out" in result["steps"][1]["disturbed"]
    assert result.get("search", {}).get("lowest_broken") is None


def test_files_are_found_in_the_current_folder_and_then_beside_the_plan(longpole, http_server):
    server = http_server()
    (longpole.dir / "plans").mkdir()
    for name, text in {"plans/rows.csv": "id\nbeside\n", "plans/one": "beside",
                       "plans/two": "beside", "two": "current"}.items():
        (longpole.dir / name).write_text(text)
    steps = [{"url": "/{{row.id}}", "body_file": "one"}, {"url": "/", "body_file": "two"}]
    plan = counted(server.url, 1, {"row": "rows.csv"}, session=steps)
    longpole("run", longpole.plan(plan, "plans/plan.yaml"))
    assert [(r.path, r.body) for r in server.requests] == [("/beside", b"beside"),
                                                           ("/", b"current")]


def test_no_row_is_taken_for_units_a_comment_or_a_total(longpole, http_server):
    server = http_server()
    (longpole.dir / "rows.csv").write_text("\ufeffName;Size\r\nann;s\r\n# 1;l\r\ntotal;\r\n")
    longpole.run(counted(server.url + "{{row.name}}/{{row.size}}", 3, {"row": "rows.csv"}))
    assert [request.path for request in server.requests] == ["/ann/s", "/%23%201/l", "/total/"]


def test_a_million_rows_cost_about_their_size(longpole):
    if b"__asan_init" in BINARY.read_bytes() or b"__tsan_init" in BINARY.read_bytes():
        pytest.skip("a sanitizer keeps freed memory")

    def peak_bytes(count):
        with open(longpole.dir / "rows.csv", "w") as rows:
            rows.write("id,mail\n")
            rows.writelines(f"{i},user{i}@example.com\n" for i in range(count))
        plan = counted(None, 10**9, {"row": "rows.csv"}, urls=["/{{row.id}}"], rate=10)
        process = longpole.start("run", longpole.plan(plan))
        process.wait_until(process.shards, "the load")
        with open(f"/proc/{process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024

    few = peak_bytes(10)
    assert peak_bytes(1_000_000) - few < 1.25 * os.path.getsize(longpole.dir / "rows.csv")


@pytest.mark.parametrize("keys, words", [
    ({"body": "{{nope}}"}, ["body", "unknown name {{nope}}", "{{{{"]),
    ({"body": "{{uuidd}}"}, ["did you mean {{uuid}}"]),
    ({"body": "{{rows.id}}"}, ["did you mean {{row.id}}"]),
    ({"body": "{{row}}"}, ["needs a column"]),
    ({"body": "{{row.idd}}"}, ["rows.csv has no column", 'did you mean "id"']),
    ({"body": "{{n"}, ["expected a name and }}"]),
    ({"body": "{{random(5, 1)}}"}, ["the lower first"]),
    ({"body": "{{n}}", "headers": ["Content-Length: 1"]}, ["Content-Length"]),
    ({"headers": {"A": "{{env.NOT_SET_ANYWHERE}}"}}, ["headers: A", "NOT_SET_ANYWHERE is not set"]),
    ({"urls": ["http://{{row.id}}/"]}, ["only {{env.NAME}}"]),
    ({"session": ["/{{a}}", {"url": "/", "save": {"a": {"json": "a"}}}]}, ["not been saved yet"]),
    ({"session": [{"url": "/", "save": {"a": {"jsn": "a"}}}]}, ['did you mean "json"']),
    ({"urls": [{"url": "/", "save": {}}]}, ["save does not apply to an entry of urls"]),
    ({"urls": [{"url": "/", "name": "a"}] * 2}, ['called "a"']),
    ({"urls": ["/"], "session": ["/"]}, ["not both"]),
    ({"expect": {"status": 20}}, ["expect: status", "no final status"]),
    ({"expect": {"regex": "(a"}}, ["expect: regex", "at character 2"]),
    ({"expect": {"json": {"a..b": 1}}}, ["no path"]),
    ({"expect": {"body": "a"}, "method": "HEAD"}, ["HEAD has no body"]),
])
def test_a_bad_plan_is_refused_with_its_place_before_any_load(longpole, http_server, keys, words):
    server = http_server()
    plan = counted(server.url, 1, numbered(longpole, 1, "in_order"), **keys)
    stderr = longpole("run", longpole.plan(plan), status=2).stderr
    assert [word for word in ["plan.yaml:", *words] if word not in stderr] == [], stderr
    assert server.connections == []


@pytest.mark.parametrize("text, words", [
    ("id,b\n", "rows below it"),
    ("id,b\n1,2\n3,4,5\n", "rows.csv:3: the row has more fields"),
    ('id,b\n1,2\n"3,4\n', "rows.csv:3"),
    ("id,ID\n1,2\n", "2 columns"),
    ("ann,hunter2\nbob,letmein\n", "its first line names its columns"),
])
def test_a_bad_data_file_is_refused_with_its_cause(longpole, text, words):
    (longpole.dir / "rows.csv").write_text(text)
    stderr = longpole("http", "http://127.0.0.1:9/{{row.id}}", "--data", "row=rows.csv,unique",
                      "--dry-run", status=2).stderr
    assert words in stderr and "hunter2" not in stderr


def test_a_hint_is_a_near_miss_or_nothing(longpole):
    def message(key):
        return longpole("run", longpole.plan(counted(None, **{key: 1})), status=2).stderr
    assert 'did you mean "cookies"' in message("cookie")
    assert "did you mean" not in message("biscuits")
