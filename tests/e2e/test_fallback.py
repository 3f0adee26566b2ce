"""Where io_uring or a part of it is forbidden, a run completes at its depth and says how."""

import re
import resource
import threading

import pytest

from harness.plans import disk_job, http_job, plan
from harness.results import only_row, warning_codes
from harness.scripted import response
from harness.stalls import counted
from harness.strace import Trace

pytestmark = pytest.mark.usefixtures("seccomp_filter")

NO_URING = ["io_uring_setup"]
NO_URING_OR_AIO = ["io_uring_setup", "io_setup"]
DEPTH = 16
COUNT = 400


def returned(line):
    """What a traced call returned, or 0 if it failed."""
    match = re.search(r"= (\d+)$", line)
    return int(match[1]) if match else 0


def aio_depths(lines):
    """How many requests the kernel had after each of one thread's io_submit calls."""
    depth, depths = 0, []
    for line in lines:
        if line.startswith("io_submit"):
            depth += returned(line)
            depths.append(depth)
        elif line.startswith("io_getevents"):
            depth -= returned(line)
    return depths


def check_depth(trace, shards, backend, has_aio):
    """By what strace saw. It sees no completion of io_uring's, only the size of a batch."""
    each = DEPTH // shards
    if backend == "io_uring":
        assert max(map(returned, trace.calls("io_uring_enter"))) >= each
    elif has_aio:
        threads = [depths for depths in map(aio_depths, trace.threads) if depths]
        # The last batch is what remains of the count.
        assert [set(depths[:-1]) for depths in threads] == [{each}] * shards
    else:
        assert len(trace.threads) > shards + DEPTH, "a thread for each blocking call"


def run_at_depth(longpole, job={}, keys={}, **options):
    """Checks that a disk job kept its depth. It also runs untraced, so that leaks are found."""
    name = longpole.plan(counted(disk_job(parallelism=DEPTH, **job), COUNT, **keys))
    result = longpole.measure("run", name, **options)
    row = only_row(result)
    assert row["ok"] == row["due"] == COUNT
    assert row["parallelism"] == DEPTH
    trace = Trace(longpole, ["run", name], "io_uring_enter,io_submit,io_getevents", **options)
    check_depth(trace, keys.get("shards", 1), result["steps"][0]["backend"],
                has_aio="io_setup" not in options.get("forbid", ()))
    return result


def test_io_uring_runs_where_it_is_allowed(longpole, io_uring):
    result = run_at_depth(longpole)
    assert result["steps"][0]["backend"] == "io_uring"
    assert "fallback" not in warning_codes(result)


@pytest.mark.parametrize("kind", ["randread", "seqwrite"])
@pytest.mark.parametrize("forbid", [NO_URING, NO_URING_OR_AIO], ids="+".join)
def test_a_disk_job_falls_back(longpole, forbid, kind):
    result = run_at_depth(longpole, {"type": kind}, {"shards": 2}, forbid=forbid)
    assert result["steps"][0]["backend"].startswith("epoll")
    assert "fallback" in warning_codes(result)


@pytest.mark.parametrize("forbid", [NO_URING, NO_URING_OR_AIO], ids="+".join)
def test_an_http_job_falls_back(longpole, http_server, forbid):
    all_are_out = threading.Barrier(DEPTH, timeout=50)

    def answer_once_all_are_out(request):
        if request.number < DEPTH:
            all_are_out.wait()
        return response()

    server = http_server(answer_once_all_are_out)
    result = longpole.run(counted(http_job(server.url, parallelism=DEPTH, timeout="50s"), 200,
                                  shards=2), forbid=forbid)

    assert result["steps"][0]["backend"].startswith("epoll")
    assert "fallback" in warning_codes(result)
    assert server.most_at_once == DEPTH
    assert server.answered == only_row(result)["ok"] == only_row(result)["due"] == 200


def test_its_own_target_falls_back_too(longpole):
    assert only_row(longpole.run(plan(http_job(rate=100)), forbid=NO_URING))["ok"] == 20


def test_without_registration_io_uring_still_runs(longpole, io_uring):
    result = run_at_depth(longpole, forbid=["io_uring_register"])
    assert result["steps"][0]["backend"] == "io_uring"
    assert result["steps"][0]["registered_buffers"] is False


def test_a_small_locked_memory_limit_does_not_stop_a_run(longpole):
    def limit_locked_memory():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (64 << 10, 64 << 10))

    run_at_depth(longpole, {"reqsize": "128KiB"}, preexec_fn=limit_locked_memory)


def test_choosing_epoll_is_not_a_fallback(longpole):
    result = run_at_depth(longpole, keys={"backend": "epoll"})
    assert result["steps"][0]["backend"] == "epoll"
    assert "fallback" not in warning_codes(result)


def test_insisting_on_a_forbidden_io_uring_is_an_error(longpole, http_server):
    server = http_server()
    outcome = longpole("run", longpole.plan(plan(http_job(server.url), backend="io_uring")),
                       forbid=NO_URING, status=2)
    assert "io_uring" in outcome.stderr
    assert server.requests == []
