"""Steps, repeats and limits, and the flags that change a plan or only show it."""

import os
import threading

import pytest

from harness.plans import disk_job, http_job, plan
from harness.results import only_row, row_of
from harness.scratch import scratch_files
from harness.scripted import answer, response


def column(result, job, field):
    return [row_of(step, job)[field] for step in result["steps"]]


def values(result):
    return [step["value"] for step in result["steps"]]


@pytest.mark.parametrize("steps, rates", [
    ({"values": [60, 20, 40]}, [60, 20, 40]),
    ({"from": 20, "to": 60, "by": 20}, [20, 40, 60]),
    ({"from": 20, "to": 70, "by": 20}, [20, 40, 60]),
    ({"from": 20, "to": 180, "times": 3}, [20, 60, 180]),
], ids=["values", "by", "by, past the end", "times"])
def test_each_step_runs_at_its_value(longpole, http_server, steps, rates):
    server = http_server()
    result = longpole.run(plan(http_job(server.url), duration="50ms",
                               steps={"vary": "web.rate", **steps}))

    assert values(result) == column(result, "web", "rate") == rates
    assert column(result, "web", "ok") == [rate // 20 for rate in rates]
    assert len(server.requests) == sum(rates) // 20


def test_steps_over_a_size(longpole):
    result = longpole.run(plan(disk_job(limit=100), duration="20s", steps={
        "vary": "reads.reqsize", "from": "4kB", "to": "64kB", "times": 4}))

    sizes = [4096, 16384, 65536]
    assert values(result) == sizes
    for size, step in zip(sizes, result["steps"]):
        row = row_of(step, "reads")
        assert row["bytes"] == size * round(row["per_second"] * step["window_s"]) == size * 100


def test_steps_over_a_word(longpole):
    kinds = ["seqwrite", "randread", "randwrite", "seqread"]
    result = longpole.run(plan(disk_job(rate=100), duration="50ms",
                               steps={"vary": "reads.type", "values": kinds}))

    assert values(result) == kinds
    assert column(result, "reads", "op") == ["write", "read", "write", "read"]
    assert column(result, "reads", "ok") == [5] * 4


def test_steps_over_a_top_level_key(longpole):
    result = longpole.run(plan(http_job(parallelism=3, rate=120), duration="50ms",
                               steps={"vary": "shards", "values": [1, 2, 3]}))
    assert [len(sources) for sources in column(result, "web", "sources")] == [1, 2, 3]
    assert column(result, "web", "ok") == [6, 6, 6]


def test_two_lists_make_a_grid(longpole):
    result = longpole.run(plan(http_job(), duration="50ms", steps=[
        {"vary": "web.parallelism", "values": [1, 2]}, {"vary": "web.rate", "values": [20, 40]}]))

    grid = [[1, 20], [1, 40], [2, 20], [2, 40]]
    assert values(result) == grid
    assert [[row_of(s, "web")[k] for k in ("parallelism", "rate")] for s in result["steps"]] == grid


def test_repeats_are_kept_apart(longpole):
    result = longpole.run(plan(http_job(), duration="50ms", repeat=2,
                               steps={"vary": "web.rate", "values": [20, 40]}))
    assert [(step["value"], step["repeat"]) for step in result["steps"]] == [
        (20, 1), (20, 2), (40, 1), (40, 2)]
    assert column(result, "web", "ok") == [1, 1, 2, 2]


def test_a_comma_list_in_a_flag_makes_steps(longpole, storage):
    result = longpole.measure("disk", storage, "--data-size", "4MiB", "--limit", "20",
                              "--parallelism", "1,2,4")
    assert values(result) == column(result, "disk", "parallelism") == [1, 2, 4]


def test_a_broken_limit_marks_its_step_and_ends_the_progression(longpole, http_server):
    server = http_server(lambda request: response(200 if request.number < 1 + 2 else 503))
    outcome = longpole("run", longpole.plan(plan(
        http_job(server.url), duration="50ms",
        steps={"vary": "web.rate", "values": [20, 40, 60, 80]})))

    assert outcome.result["status"] == "complete"
    assert values(outcome.result) == [20, 40, 60]
    assert [len(step["broken_limits"]) for step in outcome.result["steps"]] == [0, 0, 1]
    assert len(server.requests) == 1 + 2 + 3
    assert "up to rate 40" in outcome.stdout.strip().split("\n\n")[0], "the answer comes first"


def test_a_falling_progression_goes_on_past_a_broken_limit(longpole, http_server):
    server = http_server(lambda request: response(503 if request.number < 3 else 200))
    result = longpole.run(plan(http_job(server.url), duration="50ms",
                               steps={"vary": "web.rate", "values": [60, 40, 20]}))
    assert [len(step["broken_limits"]) for step in result["steps"]] == [1, 0, 0]


@pytest.mark.parametrize("limit, broken", [
    ({"web.p99": "10ms"}, "p99"),
    ({"shortfall": "20%"}, "shortfall"),
])
def test_when_no_step_holds_the_exit_status_is_1(longpole, http_server, limit, broken):
    job = http_job(http_server(answer(delay_s=0.03)).url, parallelism=1)
    result = longpole.run(plan(job, duration="100ms", limits={**limit, "backlog": "none"},
                               steps={"vary": "web.rate", "values": [100, 200]}), status=1)

    (step,) = result["steps"]
    (text,) = step["broken_limits"]
    assert broken in text


@pytest.mark.parametrize("limit, status", [("10%", 0), ("9%", 1)])
def test_the_errors_limit_may_be_met_but_not_passed(longpole, http_server, limit, status):
    server = http_server(lambda request: response(503 if request.number == 4 else 200))
    result = longpole.run(plan(http_job(server.url, rate=100), duration="100ms",
                               limits={"errors": limit}), status=status)
    assert (only_row(result)["due"], only_row(result)["failed"]) == (10, 1)


def test_set_changes_and_adds_keys(longpole):
    result = longpole.run(plan(http_job(rate=10), duration="1h"), "--set", "duration=100ms",
                          "--set", "web.rate=70", "--set", "web.parallelism=3")
    assert (only_row(result)["due"], only_row(result)["parallelism"]) == (7, 3)


def test_a_dry_run_shows_the_resolved_plan_and_touches_nothing(longpole, storage, http_server):
    server = http_server()
    name = longpole.plan(plan(disk_job(), http_job(server.url), storage="storage",
                              steps={"vary": "web.rate", "from": 111, "to": 333, "by": 111}))
    changed_ns = storage.stat().st_mtime_ns
    shown = longpole("run", name, "--dry-run", "--set", "reads.data_size=7MiB",
                     "-o", "out.json").stdout

    for part in ("reqsize: 4KiB", "data_size: 7MiB", "3 steps", "scratch file of 7 MiB"):
        assert part in shown
    assert longpole.files() == ["plan.yaml", "storage"]
    assert storage.stat().st_mtime_ns == changed_ns
    assert server.connections == []


def test_files_are_prepared_once_for_all_steps(longpole, storage, http_server):
    """The server looks at the scratch files whenever a request shows that a step is running."""
    seen = []
    started = threading.Event()

    def look_at_the_files(request):
        started.wait(30)
        with scratch_files(process, storage) as files:
            seen.append({inode: os.fstat(file.fileno()).st_mtime_ns
                         for inode, file in files.items()})
        return response()

    process = longpole.start("run", longpole.plan(plan(
        disk_job(rate=100), http_job(http_server(look_at_the_files).url, rate=20),
        storage="storage", duration="50ms", repeat=2,
        steps={"vary": "reads.parallelism", "values": [1, 2, 4]})))
    started.set()
    process.wait()

    assert seen[0]
    assert seen == [seen[0]] * 6
