"""Shares on a real disk and on the CPU. How much throughput they keep is in bench/shares.py."""

import pytest

from harness.results import row_of, warning_codes


def reads(name, **keys):
    """So deep that one job alone fills any disk, which leaves shares something to divide."""
    return {"name": name, "type": "randread", "data_size": "32MB", "parallelism": 512, **keys}


def run(longpole, *jobs, enough=(), **keys):
    """Lengthens the window until each job has ended `enough` requests inside it, since a stall or
    a busy disk can leave a short one nearly empty."""
    for duration in ("600ms", "2s", "6s", "20s"):
        result = longpole.run({"duration": duration, "warmup": "100ms", "shards": 1, **keys,
                               "limits": {"errors": "none"}, "jobs": list(jobs)})
        rows = [row_of(result["steps"][0], job["name"]) for job in jobs]
        assert all(row["ok"] == row["due"] for row in rows)
        if all(min(row["ok"], row["per_second"] * row["active_s"]) >= least
               for row, least in zip(rows, enough)):
            return result, rows
    pytest.fail(f"fewer than {enough} requests ended in {duration}")


@pytest.mark.parametrize("shares, low, high", [(1000, 7, 13), (300, 2.1, 3.9), (100, 0.7, 1.3)])
def test_shares_divide_a_disk_with_no_properties(longpole, backend, shares, low, high):
    result, (first, second) = run(longpole, reads("a", shares=shares), reads("b", shares=100),
                                  backend=backend, enough=(0, 300))
    assert "shares" not in warning_codes(result)
    assert low <= first["per_second"] / second["per_second"] <= high


def test_time_in_the_queue_is_latency_but_not_service(longpole):
    result, (_, starved) = run(longpole, reads("a", shares=1000), reads("b", shares=100),
                               enough=(0, 300))
    assert "shares" not in warning_codes(result)
    assert starved["latency"]["mean_ns"] > 3 * starved["service"]["mean_ns"]


def test_a_lone_job_never_waits_in_the_queue(longpole):
    _, (lone, _) = run(longpole, reads("a", shares=1), reads("b", shares=1000, parallelism=0),
                       enough=(300,))
    assert lone["latency"]["sum_ns"] == lone["service"]["sum_ns"]


def test_a_job_stops_waiting_once_its_rival_has_ended(longpole):
    _, (left, _) = run(longpole, reads("a", shares=1), reads("b", shares=1000, limit=1),
                       enough=(2000,))
    assert left["latency"]["p50_ns"] == pytest.approx(left["service"]["p50_ns"], rel=0.1)


def test_jobs_with_no_shard_in_common_are_told_so(longpole):
    result, _ = run(longpole, reads("a", shares=1000, shards=[0]),
                    reads("b", shares=100, shards=[1]), shards=2, duration="50ms")
    assert "shares" in warning_codes(result)


def test_shares_divide_the_cpu_by_time(longpole):
    _, (short, long) = run(
        longpole, {"name": "a", "type": "cpu", "execution_time": "100us", "shares": 400},
        {"name": "b", "type": "cpu", "execution_time": "500us", "shares": 100}, enough=(0, 50))
    assert short["ok"] / long["ok"] == pytest.approx(20, rel=0.1)


def test_two_directories_of_one_disk_are_one_disk(longpole, storage):
    _, (first, _) = run(longpole, reads("a", shares=1000),
                        reads("b", shares=100, storage="storage"), enough=(1000,))
    assert first["latency"]["sum_ns"] != first["service"]["sum_ns"], "it never waited in a queue"


def test_a_job_too_shallow_for_its_share_is_told_so(longpole):
    result, (shallow, deep) = run(longpole, reads("a", shares=1000, parallelism=1),
                                  reads("b", shares=100), enough=(0, 30))
    assert shallow["per_second"] > 7 * deep["per_second"] or "shares" in warning_codes(result)
