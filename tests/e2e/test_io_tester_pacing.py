"""io_tester's keys for pacing and scheduling. /dev/null with io-properties is a disk whose speed is
known, so ratios, and ceilings on a rate, hold on any machine."""

import os
import re
import signal
import time

import pytest

from harness.io_tester import command, io_tester, job, report_of, simulated
from harness.results import MS, only_row, warning_codes
from harness.stalls import suspend

NULL = "--storage", "/dev/null"


def measure(longpole, jobs, *flags):
    return longpole.measure(*command(longpole, jobs, *flags))


def rates(longpole, jobs, *flags):
    """{job: its IOPS, or its spins a second} on the only shard."""
    (shard,) = io_tester(longpole, jobs, "--duration=3", *flags)
    return {each["name"]: shard[each["name"]]["throughput" if each["type"] == "cpu" else "IOPS"]
            for each in jobs}


def test_each_loop_of_each_shard_sends_once_and_then_thinks(longpole):
    shards = io_tester(longpole, [job(parallelism=7, think_time="30s")], "-c2", *NULL)
    assert [shard["a"]["stats"]["total_requests"] for shard in shards] == [7, 7]


def test_a_job_without_parallelism_is_idle_and_says_so(longpole):
    idle = {"name": "idle", "type": "randread", "shards": "all", "shard_info": {"paralelism": 1}}
    outcome = longpole(*command(longpole, [job(), idle], *NULL))
    figures = report_of(outcome.stdout)[0]["idle"]
    assert (figures["IOPS"], set(figures["latencies"].values())) == (0, {None})
    assert 'did you mean "parallelism"' in outcome.stderr
    assert '"idle" is idle' in outcome.stderr


def test_think_after_runs_flat_out_until_the_pause(longpole):
    def spins(*flags, **keys):
        jobs = [job(type="cpu", execution_time="1ms", think_time="1h", **keys)]
        return only_row(measure(longpole, jobs, *flags))["ok"]

    assert spins(think_after="25s", limit=20) == 20
    assert spins("--duration=0.5", think_after="100ms") <= 102


def test_execution_time_is_the_length_of_a_spin(longpole):
    (shard,) = io_tester(longpole, [job(type="cpu", execution_time="20ms", limit=5)])
    assert 0 < shard["a"]["throughput"] <= 50


def test_rps_counts_for_each_loop_and_overrules_think_time(longpole):
    jobs = [job(parallelism=3, rps=50, batch=2, think_time="30s")]
    assert only_row(measure(longpole, jobs, "-c2", "--duration=0.4", *NULL))["due"] == 240


def test_poisson_pauses_make_the_count_a_matter_of_chance(longpole):
    def counts(pauses):
        jobs = [job(rps=2000, options={"pause_distribution": pauses})]
        shards = io_tester(longpole, jobs, "-c4", *NULL)
        return {shard["a"]["stats"]["total_requests"] for shard in shards}

    assert counts("uniform") == {600}
    drawn = counts("poisson")
    assert len(drawn) > 1 and all(500 < count < 700 for count in drawn)


def test_a_lowres_sleep_wakes_once_a_task_quota(longpole):
    jobs = [job(parallelism=50, rps=4, options={"sleep_type": "lowres"})]
    (shard,) = io_tester(longpole, jobs, "--task-quota-ms=100", "--duration=0.5", *NULL)
    assert shard["a"]["latencies"]["p0.5"] > 25_000


@pytest.mark.parametrize("sleep_type, first", [("busyloop", "spun"), ("steady", "slept")])
def test_a_busyloop_never_sleeps(longpole, sleep_type, first):
    """By the kernel's counts: does the shard first sleep 30 times, or run for 100 ms?"""
    jobs = [job(rps=500, options={"sleep_type": sleep_type})]
    process = longpole.start(*command(longpole, jobs, "--duration=50", *NULL))
    (shard,) = process.wait_until(process.shards, "the shard")

    def counts():
        sleeps = re.search(r"^voluntary_ctxt_switches:\s*(\d+)", (shard / "status").read_text(),
                           re.M)[1]
        user, system = (shard / "stat").read_text().rpartition(")")[2].split()[11:13]
        return int(sleeps), (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def outcome():
        sleeps, cpu_s = (now - then for now, then in zip(counts(), before))
        return "slept" if sleeps >= 30 else "spun" if cpu_s >= 0.1 else None

    before = counts()
    assert process.wait_until(outcome, "the shard to sleep or spin") == first
    process.signal(signal.SIGINT)
    process.wait(130)


def test_a_stall_is_made_up_and_counts_as_latency(longpole):
    process = longpole.start(*command(longpole, [job(rps=100)], "--duration=2", *NULL))
    process.wait_until(lambda: any("eventpoll" in target or "io_uring" in target
                                   for target in process.open_files().values()), "a shard")
    time.sleep(0.5)
    suspend(process, 0.5)
    figures = report_of(process.wait(status=4).stdout)[0]["a"]
    assert figures["stats"]["total_requests"] == 200
    assert figures["latencies"]["p0.95"] > 300_000


def test_a_missed_rate_is_reported_but_breaks_no_limit(longpole):
    result = measure(longpole, [job(rps=400)], *simulated(read_iops=100))
    assert "rate_missed" in warning_codes(result)
    assert result["steps"][0]["broken_limits"] == []


def test_requests_that_end_after_the_deadline_are_counted(longpole):
    (shard,) = io_tester(longpole, [job(parallelism=8)], "--duration=0.1", *simulated(read_iops=10))
    assert shard["a"]["stats"]["total_requests"] >= 8
    assert shard["a"]["latencies"]["max"] > 500_000


def test_a_request_that_waits_while_none_is_out_is_starved(longpole):
    """Each but the first waits 100 ms for the disk. The time is sampled, so the bounds are wide."""
    (shard,) = io_tester(longpole, [job(limit=11)], *simulated(read_iops=10))
    stats, active_s = shard["a"]["stats"], 11 / shard["a"]["IOPS"]
    queued_s = min(stats["io_queue_total_delay_sec"], 1)
    assert 0.3 * queued_s < stats["io_queue_starvation_time_sec"] < 1.3 * active_s


@pytest.mark.parametrize("keys, most", [
    ({"read_iops": 200}, 200), ({"read_bandwidth": "400k"}, 100),
    ({"read_iops": 400, "rate_factor": 0.25}, 100)])
def test_io_properties_bound_the_rate(longpole, keys, most):
    """As many requests as the disk does in a second are charged that second, and take it."""
    (shard,) = io_tester(longpole, [job(parallelism=64, limit=most)], *simulated(**keys))
    assert shard["a"]["stats"]["total_requests"] == most
    assert shard["a"]["stats"]["io_queue_consumption"] == pytest.approx(1)
    assert shard["a"]["IOPS"] <= most * 1.05


def test_reads_and_writes_take_turns_on_a_disk(longpole):
    jobs = [job(parallelism=64, limit=100), job("b", "randwrite", parallelism=64, limit=100)]
    (step,) = measure(longpole, jobs, *simulated(read_iops=200, write_iops=200))["steps"]
    assert [row["ok"] for row in step["jobs"]] == [100, 100]
    assert 200 / max(row["active_s"] for row in step["jobs"]) <= 200 * 1.05


def test_a_duplex_disk_reads_and_writes_at_once(longpole):
    """The one write keeps the disk for 128 s, and so for longer than the run may last."""
    jobs = [job("b", "randwrite", reqsize="128kB", limit=1), job(parallelism=64, limit=200)]
    disk = simulated(read_iops=200, write_bandwidth="1k", duplex=True)
    (shard,) = io_tester(longpole, jobs, *disk)
    assert [shard[name]["stats"]["total_requests"] for name in "ab"] == [200, 1]
    assert shard["b"]["stats"]["io_queue_consumption"] == pytest.approx(128)
    assert shard["a"]["IOPS"] <= 200 * 1.05


def test_shares_divide_the_disk_and_win_over_class(longpole):
    jobs = [job(parallelism=64, shares=40, **{"class": "b"}), job("b", parallelism=64)]
    got = rates(longpole, jobs, *simulated())
    assert got["a"] / got["b"] == pytest.approx(4, rel=0.15)


def test_a_class_is_shared_by_the_jobs_that_name_it(longpole):
    jobs = [job(parallelism=64), job("b", parallelism=64),
            job("c", parallelism=64, **{"class": "b"})]
    got = rates(longpole, jobs, *simulated())
    assert got["a"] / (got["b"] + got["c"]) == pytest.approx(1, rel=0.15)


def test_groups_divide_their_parents_part(longpole):
    groups = longpole.plan([{"name": "front", "shares": 100}, {"name": "back", "shares": 100},
                            {"name": "big", "shares": 3000, "parent": "back"},
                            {"name": "small", "shares": 1000, "parent": "back"}], "groups.yaml")
    jobs = [job(name, parallelism=64, **{"class": group})
            for name, group in (("a", "front"), ("b", "big"), ("c", "small"))]
    got = rates(longpole, jobs, "--sched-groups", groups, *simulated())
    assert [got["a"] / got["c"], got["b"] / got["c"]] == pytest.approx([4, 3], rel=0.15)


@pytest.mark.parametrize("shares, queued", [(100, False), (1000, True)])
def test_equal_shares_start_no_queue(longpole, shares, queued):
    (shard,) = io_tester(longpole, [job(shares=100, limit=50), job("b", shares=shares, limit=50)])
    assert (shard["a"]["stats"]["io_queue_consumption"] is not None) == queued


def test_shares_divide_the_cpu(longpole):
    """A spin that is preempted is charged for the wait, so the bounds are wide."""
    got = rates(longpole, [job("a", "cpu", shares=1000), job("b", "cpu", shares=100)])
    assert 4 < got["a"] / got["b"] < 40


def test_bandwidth_caps_a_class_over_all_shards(longpole):
    """The job c has the same cap to itself on one shard, and shows what the machine allowed."""
    keys = {"parallelism": 8, "reqsize": "64kB"}
    jobs = [job(bandwidth="20MB", **keys), job("b", shards=[1], **keys, **{"class": "a"}),
            job("c", bandwidth="20MB", shards=[0], **keys)]
    shards = io_tester(longpole, jobs, "-c2", "--duration=2", *NULL)
    total = sum(shard[name]["throughput"] for shard in shards for name in "ab" if name in shard)
    assert 0.6 * shards[0]["c"]["throughput"] < total <= 22 * 1024


def test_beside_a_cpu_job_a_request_waits_for_the_task_quota(longpole):
    def rows(quota_ms, *flags, requests, spins):
        jobs = [job(think_time="1ms", limit=requests),
                job("spin", "cpu", execution_time="50us", limit=spins)]
        return measure(longpole, jobs, "--task-quota-ms", quota_ms, *flags)["steps"][0]["jobs"]

    # At most 20 spins fit in a pause and a few in a quota, however the machine stalls.
    reads, spins = rows(0.1, *NULL, requests=20, spins=2000)
    assert reads["active_s"] < spins["active_s"]
    reads, _ = rows(100, requests=3, spins=14_000)
    assert reads["latency"]["p50_ns"] > 50 * MS
