"""Limits of requests and sessions hold longpole's own delay apart. A tick makes it send late."""

import itertools
import re
import time

from harness.scripted import response


def slow_at_b(request):
    if request.path == "/b":
        time.sleep(1)
    return response()


def broken_limits(longpole, server, weight, limits):
    job = {"name": "web", "type": "http", "url": server.url, "rate": 100, "tick": "100ms",
           "parallelism": 64,
           "urls": [{"name": "a", "url": "/a", "weight": weight}, {"name": "b", "url": "/b"}]}
    plan = {"duration": "1s", "shards": 1, "jobs": [job],
            "limits": {"shortfall": "none", "backlog": "none", **limits}}
    return longpole.run(plan, status=1)["steps"][0]["broken_limits"]


def test_a_request_that_was_never_due_still_has_no_samples(longpole, http_server):
    broken = broken_limits(longpole, http_server(slow_at_b), 1000000, {"web.b.p90": "9s"})
    assert broken == ["web: request b: p90 has no samples to hold 9 s"]


def test_a_rare_slow_request_breaks_its_limit(longpole, http_server):
    broken = broken_limits(longpole, http_server(slow_at_b), 99, {"web.b.p50": "600ms"})
    assert len(broken) == 1 and broken[0].startswith("web: request b: p50 ")


def session_plan(server, limits, **job):
    return {"duration": "1s", "shards": 1,
            "limits": {"shortfall": "none", "backlog": "none", **limits},
            "jobs": [{"name": "web", "type": "http", "url": server.url, "rate": 50,
                      "session": [{"url": "/a"}, {"url": "/b"}], **job}]}


def test_the_service_of_sessions_leaves_out_the_waits_of_their_steps(longpole, http_server):
    plan = session_plan(http_server(lambda request: response()), {}, tick="100ms")
    row = longpole.run(plan, status=(0, 4))["steps"][0]["jobs"][0]

    def total(part, key):
        return int(part[key]["sum_ns"])

    assert row["sessions"]["service"]["count"] == 50
    assert total(row["sessions"], "service") == total(row, "service") < total(row, "latency")
    assert total(row["sessions"], "latency") == total(row, "latency")


def test_sessions_that_hang_break_a_latency_limit(longpole, http_server):
    calls = itertools.count()

    def every_other_hangs(request):
        if request.path == "/b" and next(calls) % 2:
            time.sleep(3)
        return response()

    plan = session_plan(http_server(every_other_hangs), {"errors": "none", "web.session.p90": "1s"},
                        timeout="2s")
    [broken] = longpole.run(plan, status=1)["steps"][0]["broken_limits"]
    assert re.fullmatch(r"web: sessions: p90 of at least [\d.]+ s is above 1 s", broken)
