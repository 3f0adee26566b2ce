"""Where io_uring or a part of it is forbidden, a run completes at its depth and says how."""

import resource
import threading

import pytest

from harness.plans import disk_job, http_job, plan
from harness.results import SECOND, only_row, warning_codes
from harness.scripted import response
from harness.stalls import counted, first_undisturbed

pytestmark = pytest.mark.usefixtures("seccomp_filter")

NO_URING = ["io_uring_setup"]
NO_URING_OR_AIO = ["io_uring_setup", "io_setup"]
DEPTH = 16


def mean_depth(result):
    """By Little's law, the time that requests spent out, over the window, is how many were out."""
    return int(only_row(result)["service"]["sum_ns"]) / SECOND / result["steps"][0]["window_s"]


def run_at_depth(longpole, job={}, keys={}, **options):
    """Checks that a disk job kept its depth. A stall between an answer and the next send lowers
    that, and nothing raises it."""
    document = plan(disk_job(parallelism=DEPTH, **job), limits={"errors": "none"}, **keys)
    result = first_undisturbed(lambda: longpole.run(document, **options),
                               lambda result: only_row(result)["due"] >= DEPTH and
                               mean_depth(result) > DEPTH / 2)
    row = only_row(result)
    assert row["ok"] == row["due"] >= DEPTH
    assert row["parallelism"] == DEPTH
    assert mean_depth(result) > DEPTH / 2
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
    all_are_out = threading.Barrier(DEPTH, timeout=10)

    def answer_once_all_are_out(request):
        if request.number < DEPTH:
            all_are_out.wait()
        return response()

    server = http_server(answer_once_all_are_out)
    result = longpole.run(counted(http_job(server.url, parallelism=DEPTH), 200, shards=2),
                          forbid=forbid)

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
