"""Cases in which a run could pass, fail or blame for the wrong reason."""

import signal
import time

from harness.results import MS, only_row, warning_codes
from harness.stalls import first_undisturbed

SIMULATED = {"storage": "/dev/null", "shards": 1, "duration": "300ms",
             "io_properties": {"read_iops": 2000, "write_iops": 2000,
                               "read_bandwidth": "1G", "write_bandwidth": "1G"}}


def plan(job, **keys):
    return {**SIMULATED, **keys, "jobs": [{"name": "a", "type": "randread", **job}]}


def test_a_stall_that_began_in_the_warmup_is_not_passed_over(longpole):
    # The first spin starts in the warm-up and holds the job's one slot through the window.
    spins = {"type": "cpu", "execution_time": "500ms"}
    document = plan(spins, warmup="100ms", duration="350ms", limits={"max": "1ms"})
    result = first_undisturbed(lambda: longpole.run(document, status=1),
                               lambda result: only_row(result)["warmup"]["sent"] > 0)
    assert "warmup_stall" in warning_codes(result)
    assert only_row(result)["warmup"]["held_ns"] == 350_000_000


def test_a_limit_follows_the_schedule_over_uneven_shards(longpole):
    row = only_row(longpole.run(plan({"rate": 600, "parallelism": 3, "limit": 300}, shards=2,
                                     duration="20s")))
    assert [source["ok"] for source in row["sources"]] == [200, 100]


def test_a_rate_limit_is_for_reads_and_writes_together(longpole):
    """The writes are 10 a second at most. With the reads they are over 20, stalls and all."""
    mixed = {"type": "randrw", "read_share": "99%", "rate": 1000, "sync_every": 1, "limit": 300}
    (step,) = longpole.run(plan(mixed, duration="50s", limits={"per_second": 20}))["steps"]
    assert {row["op"]: row["per_second"] >= 20 for row in step["jobs"]} == {
        "read": True, "write": False, "sync": False}


def test_an_operation_left_out_of_the_mix_breaks_no_limit(longpole):
    result = longpole.run(plan({"type": "randrw", "limit": 50}, duration="50s",
                               limits={"p99": "10s"},
                               steps={"vary": "a.read_share", "values": ["0%", "100%"]}))
    assert [step["broken_limits"] for step in result["steps"]] == [[], []]


def test_too_little_throughput_does_not_end_a_rising_progression(longpole):
    def measure():
        outcome = longpole("run", name, "--json", status=(0, 1))
        slow, _ = outcome.result["steps"]
        assert slow["broken_limits"]
        return outcome

    name = longpole.plan(plan({"arrivals": "poisson"},
                              limits={"per_second": 300, "shortfall": "none"},
                              steps={"vary": "a.rate", "values": [50, 1000]}))
    outcome = first_undisturbed(measure, lambda outcome: outcome.status == 0)
    assert (outcome.status, outcome.result["steps"][1]["broken_limits"]) == (0, [])


def test_a_job_that_sent_nothing_does_not_hold(longpole):
    result = longpole.run(plan({"rate": 0.001, "arrivals": "poisson"}, duration="10ms"), status=1)
    assert only_row(result)["due"] == 0


def test_steps_over_shards_that_stay_idle_are_pointed_out(longpole):
    result = longpole.run(plan({"limit": 5}, duration="50s",
                               steps={"vary": "shards", "values": [1, 2]}))
    assert "ignored" in warning_codes(result)


def test_a_varied_key_cannot_be_set_by_another_spelling(longpole):
    name = longpole.plan(plan({}, steps={"vary": "a.parallelism", "values": [1, 2]}))
    error = longpole("run", name, "--set=a.shard_info.parallelism=4", status=2).stderr
    assert "steps vary this key" in error


def start_reading(longpole, storage, *flags):
    process = longpole.start("disk", storage, "--data-size=4M", "--parallelism=2", "--json", *flags)
    process.wait_until(lambda: process.has_shards() or process.stdout, "the shards")
    time.sleep(0.3)
    return process


def test_ctrl_c_with_a_backlog_does_not_blame_the_disk(longpole, storage, backend):
    def interrupt():
        process = start_reading(longpole, storage, "--rate=3M", "--backend", backend)
        process.signal(signal.SIGINT)
        return process.wait(130).result

    def is_fair(result):
        """The load had begun, and the disk did nothing to deserve the blame."""
        return any(step["window_s"] > 0.1 and step["jobs"][0]["service"]["count"] > 0
                   and step["jobs"][0]["service"]["max_ns"] < 500 * MS for step in result["steps"])

    result = first_undisturbed(interrupt, is_fair)
    assert result["error"] is None
    assert only_row(result)["timed_out"] == 0 < only_row(result)["unsent"]


def test_being_suspended_is_reported_and_not_blamed_on_the_disk(longpole, storage):
    """A signal that comes late finds the step over, with nothing to report."""
    def suspend():
        process = start_reading(longpole, storage, "--duration=600ms", "--timeout=100ms")
        process.signal(signal.SIGSTOP)
        time.sleep(2.8)
        process.signal(signal.SIGCONT)
        result = process.wait((0, 1)).result
        assert result["status"] == "complete"
        return result

    def is_reported(result):
        return any("suspended" in warning["message"] for warning in result["warnings"])

    def met_the_step(result):
        return is_reported(result) or (only_row(result)["latency"]["max_ns"] or 0) > 2500 * MS

    assert is_reported(first_undisturbed(suspend, met_the_step))
