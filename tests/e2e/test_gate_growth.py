"""Gates on how operations scale, and on how long tasks wait."""

import os
import random
from pathlib import Path

import pytest

from harness.binary import REPOSITORY
from harness.gates import gate, metric, read, record, save, verdicts

SHARED = Path(os.environ.get("LONGPOLE_SHARED", REPOSITORY.parent / "shared")).resolve()
NOISY = SHARED / "data/noisy"


def timings(longpole, seconds, speed=1, seed=1):
    """The analysis of an operation that takes seconds(n), give or take 1%, in a shuffled order."""
    noise = random.Random(seed)
    scales = noise.sample(range(1, 201), 200)
    rows = [f"add,{n},{seconds(n) * noise.uniform(0.99, 1.01) / speed}" for n in scales]
    longpole("scale", "-", "-o", "scale.json", input="\n".join(["operation,scale,seconds", *rows]))
    return "scale.json"


def flat(n):
    return 0.1


def linear(n):
    return 0.1 + 0.001 * n


def steeper(n):
    return 0.1 + 0.002 * n


def no_fixed_cost(n):
    return 0.004 * n - 0.003


def quadratic(n):
    return 0.1 + 0.00002 * n * n


@pytest.mark.parametrize("before, after, speed, failing", [
    (linear, linear, 1, set()),
    (linear, linear, 4, set()),
    (linear, flat, 1, set()),
    (linear, steeper, 1, {"time_s", "slope_s", "doubling_scale"}),
    (linear, steeper, 4, {"doubling_scale"}),
    (linear, no_fixed_cost, 4, {"doubling_scale"}),
    (linear, quadratic, 10, {"growth", "doubling_scale"}),
    (flat, flat, 4, set()),
    (flat, flat, 0.25, {"time_s"}),
    (flat, linear, 4, {"growth", "rise"}),
])
def test_growth_is_gated_whatever_the_machines_speed(longpole, before, after, speed, failing):
    record(longpole, timings(longpole, before))
    result = gate(longpole, timings(longpole, after, speed, seed=2), status=1 if failing else 0)
    assert {name for name, verdict in verdicts(result).items() if verdict == "fail"} == failing
    assert failing or result["verdict"] == "ok"
    growth = metric(result, "growth")
    assert growth["want"] == before.__name__


@pytest.mark.parametrize("at, stall_s", [(20, 5), (100, 30), (170, 5), (170, 30)])
def test_one_stall_neither_fails_a_run_nor_hides_a_regression(longpole, at, stall_s):
    def stalled(n):
        return linear(n) + stall_s * (n == at)
    record(longpole, timings(longpole, linear))
    assert gate(longpole, timings(longpole, stalled, seed=2), "--strict")["verdict"] == "ok"
    record(longpole, "scale.json")
    figures = read(longpole, "baseline.json")["jobs"]["add"]
    assert (figures["slope_s"], figures["doubling_scale"]) == pytest.approx((0.001, 100), rel=0.05)
    assert verdicts(gate(longpole, timings(longpole, steeper), status=1))["slope_s"] == "fail"


def test_a_cliff_at_the_largest_scales_is_no_stall(longpole):
    record(longpole, timings(longpole, linear))
    gate(longpole, timings(longpole, lambda n: linear(n) + (n > 170), seed=2), status=1)


def test_a_class_that_is_now_undecided_is_unmeasured(longpole):
    record(longpole, timings(longpole, flat))
    run = read(longpole, "scale.json")
    run["operations"][0]["growth"] = "undecided"
    result = gate(longpole, save(longpole, "scale.json", run), "--strict", status=3)
    assert verdicts(result) == {"growth": "unmeasured", "rise": "ok", "time_s": "ok"}


def test_a_growth_baseline_holds_the_fits_own_figures(longpole):
    record(longpole, timings(longpole, linear))
    assert read(longpole, "baseline.json")["jobs"] == {"add": {
        "time_s": pytest.approx(0.295, rel=0.02),
        "growth": "linear", "slope_s": pytest.approx(0.001, rel=0.01),
        "doubling_scale": pytest.approx(100, rel=0.02)}}


@pytest.mark.skipif(not NOISY.is_dir(), reason=f"no {NOISY}; set LONGPOLE_SHARED")
@pytest.mark.parametrize("name", ["netns", "nft", "iptables", "nft_shuffled"])
def test_two_real_runs_of_unchanged_commands_do_not_fail(longpole, name):
    for run in (1, 2):
        longpole("scale", NOISY / f"{name}_run{run}.csv", "--control=control*", "-o", f"{run}.json")
    for before, after in (("1.json", "2.json"), ("2.json", "1.json")):
        record(longpole, before)
        result = gate(longpole, after, status=(0, 4))
        assert result["verdict"] in ("ok", "warn") or "inconclusive" in {
            each["verdict"] for each in result["metrics"] if each["name"] == "time_s"}


def builds(longpole, late):
    """A hundred versions of one task that runs for 1000 s. The late ones wait 1000 s first."""
    rows = [f"t{i},v{i},linux,{5000 * i},{5000 * i + 1000 * (i < late)},"
            f"{5000 * i + 1000 * (i < late) + 1000}," for i in range(100)]
    longpole("tasks", "-", "-o", "tasks.json",
             input="\n".join(["id,version,pool,scheduled,start,finish,depends_on", *rows]))
    return "tasks.json"


@pytest.mark.parametrize("late, waits, mean, median", [
    (0, "ok", "ok", "ok"), (1, "ok", "ok", "ok"), (2, "warn", "ok", "ok"), (5, "warn", "ok", "ok"),
    (6, "fail", "ok", "ok"), (20, "fail", "warn", "ok"), (60, "fail", "fail", "fail"),
])
def test_long_waits_and_slowdown_are_gated(longpole, late, waits, mean, median):
    record(longpole, builds(longpole, 0))
    result = gate(longpole, builds(longpole, late), status=1 if waits == "fail" else 0)
    share = metric(result, "waits_over_600s", "linux")
    assert (share["want"], share["got"], share["verdict"]) == (0, late / 100, waits)
    assert metric(result, "slowdown_mean")["got"] == pytest.approx(1 + late / 100)
    assert (verdicts(result)["slowdown_mean"], verdicts(result)["slowdown_p50"]) == (mean, median)


def test_results_of_another_kind_are_refused(longpole):
    record(longpole, builds(longpole, 0))
    refused = longpole("gate", timings(longpole, flat), "--baseline=baseline.json", status=2)
    assert "kind is scale, not tasks" in refused.stderr
