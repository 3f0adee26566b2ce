"""`longpole merge` on HdrHistogram logs, and the rules for rates, which logs show exactly."""

import pytest

from harness.hdr import encode, interval, write_log
from harness.results import only_row, warning_codes

EPOCH = 1_700_000_000


def ten_seconds(longpole, name, value, start):
    """100 samples a second."""
    lines = (interval(s, 1, {value: 100}) for s in range(10))
    return write_log(longpole, name, *lines, start=start)


def test_a_log_states_only_its_samples_and_times(longpole):
    result = longpole.measure("merge", ten_seconds(longpole, "a", 7, EPOCH), "-o", "m.json")
    row = only_row(result)
    assert (row["ok"], row["per_second"], row["latency"]["p99_ns"]) == (1000, 100, 7)
    assert row["ran"] == [{"start_s": EPOCH, "end_s": EPOCH + 10}]
    assert [row[key] for key in ("due", "failed", "bytes", "service", "warmup")] == [None] * 5
    assert warning_codes(result) == {"assumed_unit"}
    assert "limits" not in longpole("report", "m.json").stdout
    assert ",,1000,,,," in longpole("report", "m.json", "--format", "csv").stdout


@pytest.mark.parametrize("later_s, per_second, active_s, codes", [
    (0, 200, 10, set()), (5, 2000 / 15, 15, {"overlap"}), (200, 100, 20, {"overlap"})])
def test_rates_add_only_as_far_as_inputs_overlap(longpole, later_s, per_second, active_s, codes):
    logs = ten_seconds(longpole, "a", 7, EPOCH), ten_seconds(longpole, "b", 9, EPOCH + later_s)
    result = longpole.measure("merge", *logs, "--unit", "ns")
    row = only_row(result)
    assert (row["per_second"], row["active_s"]) == pytest.approx((per_second, active_s))
    assert warning_codes(result) == codes
    assert [(s["agent"], s["latency"]["max_ns"]) for s in row["sources"]] == [("a", 7), ("b", 9)]


def test_undated_logs_have_no_rate_unless_said_to_be_together(longpole):
    logs = ten_seconds(longpole, "a", 7, None), ten_seconds(longpole, "b", 9, None)
    result = longpole.measure("merge", *logs)
    assert only_row(result)["per_second"] is None and result["steps"][0]["window_s"] is None
    assert "overlap_unknown" in warning_codes(result)
    assert only_row(longpole.measure("merge", *logs, "--together"))["per_second"] == 200


def test_merging_in_stages_is_merging_at_once(longpole):
    logs = [ten_seconds(longpole, f"{s}", s + 1, EPOCH + s) for s in (0, 100, 5)]
    longpole("merge", *logs[:2], "-o", "two.json")
    staged, whole = longpole.measure("merge", "two.json", logs[2]), longpole.measure("merge", *logs)
    assert (staged["steps"], staged["inputs"]) == (whole["steps"], whole["inputs"])
    assert "same measurement as 100" in longpole("merge", "two.json", logs[1], status=2).stderr


@pytest.mark.parametrize("lines", [
    [f"#[StartTime: {EPOCH} (seconds since epoch)]", interval(3, 1, {1: 1})],
    [f"#[StartTime: {EPOCH} (seconds since epoch)]", interval(EPOCH + 3, 1, {1: 1})],
    [f"#[StartTime: {EPOCH}]", f"#[BaseTime: {EPOCH + 2}]", interval(1, 1, {1: 1})],
    [interval(EPOCH + 3, 1, {1: 1}) + "\r"],
])
def test_a_start_is_absolute_or_counts_from_the_base(longpole, lines):
    row = only_row(longpole.measure("merge", write_log(longpole, "a", *lines, start=None)))
    assert row["ran"] == [{"start_s": EPOCH + 3, "end_s": EPOCH + 4}]


def test_flags_choose_the_intervals_and_the_rest_are_counted(longpole):
    lines = (interval(s, 1, {5: 10}, tag) for s in range(10) for tag in ("A", None))
    log = write_log(longpole, "a", *lines)
    rows = longpole.measure("merge", log)["steps"][0]["jobs"]
    assert [(row["name"], row["ok"]) for row in rows] == [("A", 100), ("untagged", 100)]

    result = longpole.measure("merge", log, "--tag=A", "--from=2", "--to=4s", "--unit=us")
    assert (only_row(result)["ok"], only_row(result)["latency"]["min_ns"]) == (30, 5000)
    assert result["inputs"][0]["records"] == {
        "read": 20, "used": 3, "left_out": {"other_tag": 10, "outside_range": 7}}
    assert "leave no interval" in longpole("merge", log, "--tag", "B", status=2).stderr


@pytest.mark.parametrize("line, cause", [
    (interval(1, 1, {5: 1})[:-8], "damaged histogram"),
    (interval(1, 1, {5: 1}).replace("HIST", "HOST"), "damaged histogram"),
    (f"1,000,1,000,0,001,{encode({5: 1})}", "expected an interval"),
    (f"nan,1,0,{encode({5: 1})}", "the interval's start"),
    (f"1,-1,0,{encode({5: 1})}", "the interval's length"),
    (interval(1, 1, {5: 2**63 - 1}), "the counts add up to more than 2^63"),
    (interval(0, 1, {5: 1}), "the log starts again"),
], ids=range(7))
def test_a_bad_line_is_named_and_nothing_is_written(longpole, line, cause):
    log = write_log(longpole, "a", interval(0, 1, {5: 1}), line)
    assert f"a:3: {cause}" in longpole("merge", log, "-o", "m.json", status=2).stderr
    assert longpole.files() == ["a"]


def test_counts_that_overflow_between_files_are_refused(longpole):
    logs = [write_log(longpole, f"{v}", interval(0, 1, {v: 2**61})) for v in range(1, 5)]
    assert "more than 2^63" in longpole("merge", *logs, status=2).stderr


def test_an_earlier_copy_of_a_growing_log_would_count_twice(longpole):
    lines = [interval(s, 1, {7: 100 + s}) for s in range(4)]
    early, late = write_log(longpole, "early", *lines[:2]), write_log(longpole, "late", *lines)
    assert "same measurement as early" in longpole("merge", early, late, status=2).stderr
    longpole("merge", late, "--to", "1", "-o", "head.json")
    assert "same measurement as late" in longpole("merge", "head.json", late, status=2).stderr
    assert only_row(longpole.measure("merge", "head.json", late, "--from", "2"))["ok"] == 406


def test_an_undated_log_is_known_by_its_first_eight_values(longpole):
    def log(name, seconds, first):
        lines = (interval(s, 1, {first + 2 * s: 5, first + 2 * s + 1: 5}) for s in range(seconds))
        return write_log(longpole, name, *lines, start=None)

    stderr = longpole("merge", log("early", 4, 10), log("late", 6, 10), status=2).stderr
    assert "same measurement as early" in stderr
    assert only_row(longpole.measure("merge", "late", log("other", 6, 11)))["ok"] == 120
    for names in (log("short", 1, 10), "late"), ("late", "short"):
        assert "same measurement" in longpole("merge", *names, status=2).stderr
    # Two hosts that count in milliseconds can well agree on a few values.
    alike = write_log(longpole, "alike", interval(0, 1, {10: 5, 11: 5}), interval(1, 1, {12: 10}),
                      start=None)
    assert only_row(longpole.measure("merge", alike, "late"))["ok"] == 80


@pytest.mark.parametrize("start", [1_700_000_000, None])
def test_stretches_of_one_log_may_meet_but_not_overlap(longpole, start):
    lines = [interval(s, 1, dict.fromkeys(range(10 + s, 50 + s), 3)) for s in range(200)]
    for name, part in {"a": lines[:150], "b": lines[149:], "c": lines[150:], "d": lines[70:80],
                       "again": lines[:20] + lines[10:]}.items():
        write_log(longpole, name, *part, start=start)
    longpole("merge", "a", "-o", "a.json")
    for names in ("a", "b"), ("b", "a"), ("d", "a"), ("a.json", "b"), ("d", "a.json"):
        assert "same measurement" in longpole("merge", *names, status=2).stderr
    assert "count twice" in longpole("merge", "again", status=2).stderr
    assert only_row(longpole.measure("merge", "a.json", "c"))["ok"] == 200 * 120


def test_any_one_interval_of_a_long_log_is_known_in_its_merge(longpole):
    lines = [interval(s, 1, {10: 3 + s}) for s in range(300)]
    longpole("merge", write_log(longpole, "a", *lines), "-o", "a.json")
    for at in range(150, 154):
        one = write_log(longpole, "one", lines[at])
        assert "same measurement" in longpole("merge", "a.json", one, status=2).stderr


def test_an_undated_log_appended_to_itself_would_count_twice(longpole):
    lines = [interval(s, 1, dict.fromkeys(range(10 + s, 18 + s), 1)) for s in range(2)]
    twice = write_log(longpole, "a", *lines, *lines, start=None)
    assert "a:3: the log starts again" in longpole("merge", twice, status=2).stderr
