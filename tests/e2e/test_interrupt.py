"""A signal saves what there is and leaves nothing behind; kill -9 loses no finished step."""

import signal
import time

import pytest

from harness.plans import disk_job, http_job, plan
from harness.results import only_row, row_of
from harness.scratch import scratch_files
from harness.scripted import never_answer

FIRST_STEP_REQUESTS = 10


@pytest.fixture
def start_second_step(longpole, storage, http_server):
    """Starts a run, and returns once a short first step has given way to a very long one."""
    def start(**keys):
        server = http_server()
        process = longpole.start("run", longpole.plan(plan(
            disk_job(type="randwrite", rate=100), http_job(server.url, rate=100),
            storage="storage", steps={"vary": "duration", "values": ["100ms", "50s", "51s"]},
            **keys)), "-o", "out.json")
        process.wait_until(lambda: len(server.requests) >= FIRST_STEP_REQUESTS + 5, "step 2")
        with scratch_files(process, storage) as files:
            assert files
        return process
    return start


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda n: n.name)
def test_a_signal_saves_what_there_is(longpole, start_second_step, backend, number):
    begun_s = time.monotonic()
    process = start_second_step(backend=backend)
    process.signal(number)
    outcome = process.wait(status=128 + number, timeout=20)

    finished, cut_short = outcome.result["steps"]
    assert outcome.result["status"] == "interrupted"
    assert "interrupted" in outcome.stdout.lower()
    assert (finished["partial"], row_of(finished, "web")["ok"]) == (False, FIRST_STEP_REQUESTS)
    assert (cut_short["partial"], cut_short["broken_limits"]) == (True, [])
    assert 0 < cut_short["window_s"] < time.monotonic() - begun_s
    assert row_of(cut_short, "web")["due"] == pytest.approx(100 * cut_short["window_s"], abs=1.5)
    assert longpole.files() == ["out.json", "plan.yaml", "storage"]


def test_kill_9_leaves_the_finished_steps_and_no_scratch(longpole, start_second_step):
    process = start_second_step()
    process.signal(signal.SIGKILL)
    result = process.wait(status=-signal.SIGKILL).result

    (finished,) = result["steps"]
    assert result["status"] == "incomplete"
    assert row_of(finished, "web")["ok"] == FIRST_STEP_REQUESTS
    assert longpole.files() == ["out.json", "plan.yaml", "storage"]
    assert "incomplete" in longpole("report", "out.json").stdout.lower()


def test_ctrl_c_does_not_wait_out_a_long_timeout(longpole, http_server, backend):
    server = http_server(never_answer)
    job = http_job(server.url, parallelism=3, timeout="10m")
    process = longpole.start("run", longpole.plan(plan(job, duration="50s", backend=backend)))
    process.wait_until(lambda: len(server.requests) == 3, "the requests")
    process.signal(signal.SIGINT)

    row = only_row(process.wait(status=130, timeout=20).result)
    assert (row["due"], row["ok"]) == (3, 0)


def test_ctrl_c_in_the_warm_up_measures_nothing(longpole, http_server):
    server = http_server()
    process = longpole.start("run", longpole.plan(plan(http_job(server.url, rate=100),
                                                       warmup="50s")))
    process.wait_until(lambda: server.requests, "the warm-up")
    process.signal(signal.SIGINT)

    result = process.wait(status=130, timeout=20).result
    assert result["status"] == "interrupted"
    assert sum(row["due"] for step in result["steps"] for row in step["jobs"]) == 0


def test_ctrl_c_while_files_are_prepared(longpole, storage):
    def filling():
        with scratch_files(process, storage) as files:
            return bool(files)

    process = longpole.start("run", longpole.plan(plan(
        disk_job(data_size="512MiB"), storage="storage", warmup="50s")), "-o", "out.json")
    process.wait_until(filling, "a scratch file")
    process.signal(signal.SIGINT)

    assert process.wait(status=130, timeout=20).result["status"] == "interrupted"
    assert longpole.files() == ["out.json", "plan.yaml", "storage"]
