"""longpole's own lateness excuses no limit that a request broke by itself. A tick makes it late."""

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
