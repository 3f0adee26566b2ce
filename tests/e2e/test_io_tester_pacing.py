"""io_tester's keys for pacing and scheduling. /dev/null with io-properties is a disk whose speed is
known, so ratios and upper bounds hold on any machine."""

import time

import pytest

from harness.io_tester import command, io_tester, job, report_of, simulated
from harness.results import only_row, warning_codes
from harness.stalls import suspend

NULL = "--storage", "/dev/null"


def measure(longpole, jobs, *flags):
    return longpole.measure(*command(longpole, jobs, *flags))


def rates(longpole, jobs, *flags):
    """{job: its IOPS, or its spins a second} on the only shard. A stall of a second is under
    half of the window."""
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
    jobs = [job(type="cpu", execution_time="1ms", think_time="30s", think_after="300ms")]
    assert 1 < only_row(measure(longpole, jobs, "--duration=1"))["ok"] <= 302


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


def test_a_busyloop_never_sleeps(longpole):
    def cpu_s(sleep_type):
        result = measure(longpole, [job(rps=10, options={"sleep_type": sleep_type})], *NULL)
        return result["steps"][0]["cpu_s"]

    assert cpu_s("busyloop") > 10 * cpu_s("steady")


def test_a_stall_is_made_up_and_counts_as_latency(longpole):
    process = longpole.start(*command(longpole, [job(rps=100)], "--duration=2", *NULL))
    process.wait_until(lambda: any("eventpoll" in target or "io_uring" in target
                                   for target in process.open_files().values()), "a shard")
    time.sleep(0.5)
    suspend(process, 0.5)
    figures = report_of(process.wait().stdout)[0]["a"]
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
    (shard,) = io_tester(longpole, [job()], "--duration=1", *simulated(read_iops=10))
    assert 0.3 < shard["a"]["stats"]["io_queue_starvation_time_sec"] < 1.3


@pytest.mark.parametrize("keys, most", [
    ({"read_iops": 200}, 200), ({"read_bandwidth": "400k"}, 100),
    ({"read_iops": 400, "rate_factor": 0.25}, 100)])
def test_io_properties_bound_the_rate(longpole, keys, most):
    assert most / 2 < rates(longpole, [job(parallelism=64)], *simulated(**keys))["a"] <= most * 1.05


@pytest.mark.parametrize("duplex, most", [(False, 200), (True, 400)])
def test_a_duplex_disk_reads_and_writes_at_once(longpole, duplex, most):
    jobs = [job(parallelism=64), job("b", "randwrite", parallelism=64)]
    got = rates(longpole, jobs, *simulated(read_iops=200, write_iops=200, duplex=duplex))
    assert most * 0.6 < sum(got.values()) <= most * 1.05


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
    jobs = [job(parallelism=8, reqsize="64kB", bandwidth="20MB"),
            job("b", parallelism=8, reqsize="64kB", shards=[1], **{"class": "a"})]
    shards = io_tester(longpole, jobs, "-c2", "--duration=3", *NULL)
    total = sum(shard[name]["throughput"] for shard in shards for name in "ab" if name in shard)
    assert 10 * 1024 < total <= 22 * 1024


def test_beside_a_cpu_job_a_request_waits_for_the_task_quota(longpole):
    def median_us(quota_ms):
        jobs = [job(think_time="1ms"), job("spin", "cpu", execution_time="50us")]
        (shard,) = io_tester(longpole, jobs, "--duration=1", "--task-quota-ms", quota_ms)
        return shard["a"]["latencies"]["p0.5"]

    assert median_us(0.1) < 50_000 < median_us(100)
