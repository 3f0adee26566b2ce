"""Where io_uring or a part of it is forbidden, a run completes at its depth and says how."""

import resource
import threading

import pytest

from harness.plans import disk_job, http_job, plan
from harness.results import SECOND, only_row, warning_codes
from harness.scripted import response

pytestmark = pytest.mark.usefixtures("seccomp_filter")

NO_URING = ["io_uring_setup"]
NO_URING_OR_AIO = ["io_uring_setup", "io_setup"]
DEPTH = 16


def assert_kept_its_depth(result):
    """By Little's law, the time that requests spent out, over the window, is how many were out."""
    row = only_row(result)
    busy_s = row["service"]["mean_ns"] * row["service"]["count"] / SECOND
    assert row["ok"] == row["due"] >= DEPTH
    assert row["parallelism"] == DEPTH
    assert busy_s / result["steps"][0]["window_s"] > DEPTH / 2


def test_io_uring_runs_where_it_is_allowed(longpole, io_uring):
    result = longpole.run(plan(disk_job(parallelism=DEPTH)))
    assert result["steps"][0]["backend"] == "io_uring"
    assert "fallback" not in warning_codes(result)
    assert_kept_its_depth(result)


@pytest.mark.parametrize("kind", ["randread", "seqwrite"])
@pytest.mark.parametrize("forbid", [NO_URING, NO_URING_OR_AIO], ids="+".join)
def test_a_disk_job_falls_back(longpole, forbid, kind):
    result = longpole.run(plan(disk_job(type=kind, parallelism=DEPTH), shards=2), forbid=forbid)
    assert result["steps"][0]["backend"].startswith("epoll")
    assert "fallback" in warning_codes(result)
    assert_kept_its_depth(result)


@pytest.mark.parametrize("forbid", [NO_URING, NO_URING_OR_AIO], ids="+".join)
def test_an_http_job_falls_back(longpole, http_server, forbid):
    all_are_out = threading.Barrier(DEPTH, timeout=10)

    def answer_once_all_are_out(request):
        if request.number < DEPTH:
            all_are_out.wait()
        return response()

    server = http_server(answer_once_all_are_out)
    result = longpole.run(plan(http_job(server.url, parallelism=DEPTH), shards=2), forbid=forbid)

    assert result["steps"][0]["backend"].startswith("epoll")
    assert "fallback" in warning_codes(result)
    assert server.most_at_once == DEPTH
    assert server.answered == only_row(result)["ok"] == only_row(result)["due"]


def test_its_own_target_falls_back_too(longpole):
    assert only_row(longpole.run(plan(http_job(rate=100)), forbid=NO_URING))["ok"] == 20


def test_without_registration_io_uring_still_runs(longpole, io_uring):
    result = longpole.run(plan(disk_job(parallelism=DEPTH)), forbid=["io_uring_register"])
    assert result["steps"][0]["backend"] == "io_uring"
    assert result["steps"][0]["registered_buffers"] is False
    assert_kept_its_depth(result)


def test_a_small_locked_memory_limit_does_not_stop_a_run(longpole):
    def limit_locked_memory():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (64 << 10, 64 << 10))

    result = longpole.run(plan(disk_job(parallelism=DEPTH, reqsize="128KiB")),
                          preexec_fn=limit_locked_memory)
    assert_kept_its_depth(result)


def test_choosing_epoll_is_not_a_fallback(longpole):
    result = longpole.run(plan(disk_job(parallelism=DEPTH), backend="epoll"))
    assert result["steps"][0]["backend"] == "epoll"
    assert "fallback" not in warning_codes(result)
    assert_kept_its_depth(result)


def test_insisting_on_a_forbidden_io_uring_is_an_error(longpole, http_server):
    server = http_server()
    outcome = longpole("run", longpole.plan(plan(http_job(server.url), backend="io_uring")),
                       forbid=NO_URING, status=2)
    assert "io_uring" in outcome.stderr
    assert server.requests == []
