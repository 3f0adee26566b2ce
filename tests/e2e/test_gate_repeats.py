"""Repeats and pairs: medians, judged against the spread."""

import math
import statistics

import pytest

from harness.gates import (direction, fio_file, fio_job, fio_runs, gate, load_file, load_row,
                           load_step, metric, plain_baseline, record)
from harness.hdr import encode
from harness.results import warning_codes


def rates(longpole, prefix, values):
    return fio_runs(longpole, prefix, [direction(iops) for iops in values])


def test_the_interval_of_three_runs_is_students(longpole):
    # The logarithms are -0.1, 0 and 0.1 around 800: an error of 0.1 / sqrt(3).
    # From tables, t(0.9, 2) = 1.8856.
    plain_baseline(longpole, j={"read_iops": 1000})
    runs = rates(longpole, "run", [800 * math.exp(x) for x in (0.1, -0.1, 0)])
    judged = metric(gate(longpole, *runs, status=4), "read_iops")
    half = 1.1 * 1.885618 * 0.1 / math.sqrt(3)
    assert (judged["got"], judged["regression"]) == pytest.approx((800, 0.2))
    assert (judged["regression_low"], judged["regression_high"]) == pytest.approx(
        (1 - 0.8 * math.exp(half), 1 - 0.8 * math.exp(-half)))
    # The half-width must fall below ln(0.8 / 0.75) = 0.0645: it is 0.0736 at 6 runs, 0.0637 at 7.
    assert (judged["verdict"], judged["repeats_needed"]) == ("inconclusive", 4)


def test_the_error_of_both_sides_is_yuens(longpole):
    stats = pytest.importorskip("scipy.stats")
    before = [1000, 1100, 940, 1020, 300, 990, 1210, 1005, 970, 1060]
    after = [900, 850, 1400, 880, 905, 790, 930]
    record(longpole, *rates(longpole, "before", before))
    judged = metric(gate(longpole, *rates(longpole, "after", after)), "read_iops")

    logs = [[math.log(value) for value in side] for side in (before, after)]
    test = stats.ttest_ind(*logs, equal_var=False, trim=0.15)  # One run at each end of each.
    error = (stats.trim_mean(logs[0], 0.15) - stats.trim_mean(logs[1], 0.15)) / test.statistic
    freedom = pytest.importorskip("scipy.optimize").brentq(
        lambda df: 2 * stats.t.sf(abs(test.statistic), df) - test.pvalue, 1, 100)
    half = 1.1 * stats.t.ppf(0.9, freedom) * error
    ratio = statistics.median(after) / statistics.median(before)
    assert judged["regression"] == pytest.approx(1 - ratio)
    assert judged["regression_high"] == pytest.approx(1 - ratio * math.exp(-half))


@pytest.mark.parametrize("before, after, status, verdict", [
    ([1000, 1010, 990], [1005, 985, 995], 0, "ok"),
    ([1000, 1010, 990], [850, 845, 855], 0, "warn"),
    ([1000, 1010, 990], [700, 705, 695], 1, "fail"),
    ([1000, 1010, 990], [700, 500, 900], 4, "inconclusive"),
    ([1000, 1400, 700], [700, 705, 695], 4, "inconclusive"),
    ([1000, 1010, 990], [1000, 1010, 990, 1005, 100], 0, "ok"),
    ([1000, 1150, 870, 1100, 910], [270, 310, 235, 297, 246], 1, "fail"),
    # A deviation of 0.12, so drift could explain up to a factor of exp(10 * 0.12) = 3.3.
    ([1000, 1150, 870, 1100, 910], [450, 520, 390, 495, 410], 4, "inconclusive"),
    ([1000, 1000], [750, 750], 0, "warn"),
    ([1000, 1400, 600], [700], 4, "inconclusive"),  # The baseline shows the noise.
    ([1000, 1010, 990], [700], 1, "fail"),
])
def test_medians_are_judged_against_the_spread_of_both_sides(longpole, before, after, status,
                                                             verdict):
    record(longpole, *rates(longpole, "before", before))
    result = gate(longpole, *rates(longpole, "after", after), status=status)
    judged = metric(result, "read_iops")
    assert (result["verdict"], judged["verdict"]) == (verdict, verdict)
    assert (judged["want"], judged["got"]) == (statistics.median(before), statistics.median(after))
    assert bool(judged["repeats_needed"]) == (verdict == "inconclusive" and len(after) > 1)


@pytest.mark.parametrize("rates_before, status", [([1000, 1010, 990, 1020, 980], 1),
                                                  ([1000, 1150, 870, 1100, 910], 4)])
def test_a_rate_that_scatters_shows_that_a_steady_tail_may_drift(longpole, rates_before, status):
    """The tail's deviation is 0.16. With the rate's at 0.12, it may move exp(40 * 0.12) = 120x."""
    def runs(prefix, factor):
        return fio_runs(longpole, prefix, [direction(rate, factor * ms) for rate, ms in zip(
            rates_before, [1, 1.2, 0.8, 1.1, 0.9])])
    record(longpole, *runs("before", 1))
    gate(longpole, *runs("after", 50), status=status)
    gate(longpole, *runs("after", 300), status=1)


def test_the_repeats_inside_one_result_count(longpole):
    plain_baseline(longpole, web={"http_per_second": 1000})
    run = load_file(longpole, *(load_step(load_row(rate), repeat=i + 1)
                                for i, rate in enumerate([500, 700, 800, 1000])))
    outcome = longpole("gate", run, "--baseline=baseline.json", "-o", "gate.json", status=4)
    assert metric(outcome.result, "http_per_second")["got"] == 750
    assert "more than 1000 repeats" in " ".join(outcome.stdout.split())


@pytest.mark.parametrize("percentile, name, plain",
                         [("99.900000", "p99_9", 0), ("50.000000", "p50", 4)])
def test_doubt_about_a_tail_only_warns_unless_strict(longpole, percentile, name, plain):
    plain_baseline(longpole, j={"read_iops": 1000, f"read_{name}_ms": 1})
    runs = fio_runs(longpole, "run", [direction(percentile={percentile: ns})
                                      for ns in (0.8e6, 1.2e6, 2e6)])
    result = gate(longpole, *runs, status=plain)
    assert result["verdict"] == ("inconclusive" if plain else "warn")
    assert metric(result, f"read_{name}_ms")["verdict"] == "inconclusive"
    if not plain:
        assert gate(longpole, *runs, "--strict", status=4)["verdict"] == "inconclusive"


def test_pairs_see_through_a_drift_that_hides_the_change(longpole):
    machine = [1000, 3000, 500, 2000, 800, 4000]
    record(longpole, *rates(longpole, "a", machine))
    slower = rates(longpole, "b", [speed * share for speed, share
                                   in zip(machine, (0.6, 0.62, 0.58, 0.6, 0.61, 0.59))])
    gate(longpole, *slower, status=4)
    paired = gate(longpole, *slower, "--paired", status=1)
    assert metric(paired, "read_iops")["regression"] == pytest.approx(0.4)
    uneven = longpole("gate", *slower[1:], "--baseline=baseline.json", "--paired", status=2)
    assert "has 5 repeats, but 6 in the baseline" in uneven.stderr


def test_good_repeats_do_not_excuse_one_in_which_a_job_did_nothing(longpole):
    plain_baseline(longpole, j={"read_iops": 1000})
    idle = fio_file(longpole, fio_job(), fio_job("other", direction()))
    result = gate(longpole, *rates(longpole, "run", [1000, 1001]), idle, status=3)
    assert result["error"] == 'job "j" moved no data in one of its runs'


def test_a_job_of_ours_that_made_no_request_never_passes(longpole):
    plain_baseline(longpole, web={"http_per_second": 1000})
    nothing = {"count": 0, "hdr": encode({0: 0})}
    row = {**load_row(per_second=0), "due": 0, "ok": 0, "latency": nothing, "service": nothing}
    result = gate(longpole, load_file(longpole, load_step(row)), status=3)
    assert result["error"] == 'job "web" moved no data'


def test_a_copy_is_no_repeat(longpole):
    plain_baseline(longpole, j={"read_iops": 1000})
    assert "same_run" in warning_codes(gate(longpole, *rates(longpole, "run", [1000, 1000])))
