"""A latency limit that names a part of a job never holds without samples of that part."""

import pytest

from harness.scripted import response


def disk(limits, **job):
    return {"duration": "300ms", "shards": 1,
            "limits": {"shortfall": "none", "backlog": "none", **limits},
            "jobs": [{"name": "m", "type": "randrw", "data_size": "1MiB", "rate": 100, **job}]}


def broken(result):
    return [text for step in result["steps"] for text in step["broken_limits"]]


@pytest.mark.parametrize("job, limit, said", [
    ({"read_share": "99.99%"}, "m.write.p99", "m: write p99 has no samples to hold 9 s"),
    ({"sync_every": 100000}, "m.sync.max", "m: sync max has no samples to hold 9 s")])
def test_an_operation_that_never_came_due_breaks_only_its_own_limit(longpole, job, limit, said):
    assert broken(longpole.run(disk({limit: "9s"}, **job), status=1)) == [said]
    assert broken(longpole.run(disk({"p99": "9s", "m.max": "9s"}, **job))) == []


@pytest.mark.parametrize("share, steps", [
    ("100%", None), ("100%", {"vary": "m.parallelism", "values": [1, 2]}),
    ("50%", {"vary": "m.read_share", "values": ["100%"]})])
def test_an_operation_that_no_setting_has_is_refused(longpole, share, steps):
    plan = disk({"m.write.p99": "9s"}, read_share=share) | ({"steps": steps} if steps else {})
    said = longpole("run", longpole.plan(plan), status=2).stderr
    assert 'm.write.p99 would check nothing here, as the mix of job "m" has no write' in said


def test_a_sweep_of_the_mix_may_limit_both_operations(longpole):
    plan = disk({"m.read.p99": "9s", "m.write.p99": "9s"}, read_share="100%")
    result = longpole.run(plan | {"steps": {"vary": "m.read_share", "values": [0, 0.5, 1]}})
    assert len(result["steps"]) == 3 and broken(result) == []


@pytest.mark.parametrize("job, limit, said", [
    # The only user begins in the warm-up, and is not done when the window ends.
    ({"parallelism": 1, "session": [{"url": f"/{i}", "think_time": "100ms"} for i in range(15)]},
     "web.session.p90", "sessions"),
    ({"rate": 20, "urls": [{"url": "/a", "weight": 1000000}, {"url": "/b", "name": "rare"}]},
     "web.rare.p90", "request rare")])
def test_sessions_and_requests_need_samples(longpole, http_server, job, limit, said):
    server = http_server(lambda request: response())
    plan = {"warmup": "200ms", "duration": "500ms", "shards": 1,
            "limits": {"shortfall": "none", "backlog": "none", limit: "9s"},
            "jobs": [{"name": "web", "type": "http", "url": server.url, **job}]}
    assert broken(longpole.run(plan, status=1)) == [f"web: {said}: p90 has no samples to hold 9 s"]
