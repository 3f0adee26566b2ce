"""When an HTTP job sends, and how it dates what it sends and receives."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness.plans import http_job, plan
from harness.results import MS, SECOND, only_row
from harness.scripted import answer


@pytest.mark.parametrize("step_s", [3600, -3600])
def test_a_step_of_the_wall_clock_reaches_no_latency(longpole, http_server, tmp_path, step_s):
    """The run goes on past the second for which timestamps are distrusted."""
    if not shutil.which("cc"):
        pytest.skip("cc is not installed")
    library = tmp_path / "step_clock.so"
    subprocess.run(["cc", "-D_GNU_SOURCE", f"-DSTEP_S={step_s}", "-shared", "-fPIC", "-o", library,
                    Path(__file__).with_name("step_clock.c")], check=True)
    env = {**os.environ, "LD_PRELOAD": str(library),
           "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
    job = http_job(http_server(answer(delay_s=0.02)).url, parallelism=2)
    row = only_row(longpole.run(plan(job, duration="1300ms", backend="epoll"), env=env))

    assert row["ran"][0]["start_s"] - time.time() == pytest.approx(step_s, abs=600)
    assert row["ok"] == row["due"]
    assert 20 * MS <= row["latency"]["min_ns"] <= row["latency"]["max_ns"] < 60 * SECOND


def test_concurrency_counts_only_requests_that_are_out(longpole, http_server, backend):
    """Each slot makes one request, and then pauses for the rest of the window."""
    job = http_job(http_server(answer(delay_s=0.05)).url, parallelism=4, think_time="1h")
    row = only_row(longpole.run(plan(job, duration="400ms", shards=2, backend=backend)))

    assert row["ok"] == 4
    assert 0 < row["concurrency"] <= int(row["latency"]["sum_ns"]) / (400 * MS) * 1.000001


def test_a_tick_sends_all_that_is_due_and_counts_the_wait(longpole, nginx, backend):
    result = longpole.measure("http", nginx.url, "-d200ms", "-t1", "-c50", "-R1000", "--tick",
                              "20ms", "--backend", backend)

    row = only_row(result)
    assert len(nginx.stop_and_read_log()) == row["ok"] == row["due"] == 200
    assert row["latency"]["p50_ns"] >= row["lateness"]["p50_ns"] >= 4 * MS


def test_a_tick_and_a_sleep_type_are_refused_together(longpole, refusing_url):
    job = http_job(refusing_url, rate=10, tick="1ms", options={"sleep_type": "busyloop"})
    outcome = longpole("run", longpole.plan(plan(job)), status=2)
    assert "tick: the job has a sleep_type too" in outcome.stderr
