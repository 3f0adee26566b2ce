"""The plain table that `longpole scale` reads: its columns, units, nesting and faults."""

import json
import random

import pytest
from pytest import approx

from harness.scale_tables import by_path, scale, table

SCALES = range(1, 11)


def text(header, row):
    """A line for each n, in which `ms` is 10 + 2n and `s` the same in seconds."""
    return header + "".join(row.format(n=n, ms=10 + 2 * n, s=(10 + 2 * n) / 1000) + "\n"
                            for n in SCALES)


@pytest.mark.parametrize("header, row, flags", [
    ("operation,scale,seconds\n", "a,{n},{s}", []),
    ("Time (ms)\tN\tName\n", "{ms}\t{n}\ta", []),
    ("op;size;duration_ms\n", "a;{n};{ms},0", []),
    ("op,routers,elapsedMs\n", "a,{n},{ms}", []),
    ("op,n,time\n", "a,{n},{ms} ms", []),
    ("op,n,time [h]\n", "a,{n},{ms}000us", []),
    ("op,n,time\n", "a,{n},{ms}", ["--unit", "ms"]),
    ("time,op,n,latency_us\n", "12:00:00,a,{n},{ms}000", []),
    ("n,a_ms\n", "{n},{ms}", []),
    ("op,seconds\n", "a,{s}", ["--scale-from", "ordinal"]),
    ("what,n,vms,seconds,boot_ms\n", "a,7,{n},1,{ms}",
     ["--operation", "what", "--scale", "vms", "--time", "boot_ms"]),
    ("", '{{"operation": "a", "parent": null, "scale": {n}, "seconds": {s}}}', []),
    ("", '{{"name": "a", "n": "{n}", "duration": "{ms}ms", "token": "hunter2"}}', []),
])
def test_columns_and_units_are_found(longpole, header, row, flags):
    result = longpole.measure("scale", "-", *flags, input=text(header, row))
    [found] = result["operations"]
    assert (found["name"], found["slope_s"], found["intercept_s"]) == ("a", approx(0.002),
                                                                       approx(0.01))
    assert result["warnings"] == [] and "hunter2" not in json.dumps(result)


def test_times_without_a_unit_are_seconds_with_a_warning(longpole):
    (longpole.dir / "push.csv").write_text(text("iteration,spent_time\n", "{n},{ms}"))
    result = longpole.measure("scale", "push.csv")
    assert by_path(result)["push", ]["slope_s"] == approx(2)
    assert [warning["code"] for warning in result["warnings"]] == ["unit_assumed"]


def test_a_wide_table_has_an_operation_a_column(longpole):
    result = longpole.measure("scale", "-", input=text("n,list (ms),add (s)\n", "{n},{ms},{ms}"))
    assert {path: found["slope_s"] for path, found in by_path(result).items()} == approx(
        {("add",): 2, ("list",): 0.002})


def test_cpu_time_is_fitted_on_request(longpole):
    data = text("op,n,seconds,cpu_ms\n", "a,{n},5,{ms}")
    wall, cpu = (longpole.measure("scale", "-", *flags, input=data) for flags in ([], ["--cpu"]))
    assert (wall["long_pole"], wall["operations"][0]["cpu_slope_s"]) == ([], approx(0.002))
    assert (cpu["long_pole"], cpu["measure"]) == (["a"], "cpu")


@pytest.mark.parametrize("children_first", [False, True])
def test_a_constant_call_made_n_times_is_linear(longpole, children_first):
    rows = []
    for n in SCALES:
        run = [("list", "", n, 1 + 0.5 * n)] + [("fetch", "list", n, 0.5)] * n
        rows += run[::-1] if children_first else run
    fetch = by_path(scale(longpole, rows))["list", "fetch"]
    assert [fetch[key] for key in ("samples", "slope_s", "calls", "calls_slope", "growth")] == [
        10, approx(0.5), 5.5, approx(1), "linear"]


def test_repeats_that_overfill_their_parent_are_not_calls(longpole):
    rows = [row for n in SCALES for row in [("a", "", n, n)] + [("b", "a", n, 0.9 * n)] * 3]
    found = by_path(scale(longpole, rows))["a", "b"]
    assert (found["samples"], found["slope_s"]) == (30, approx(0.9))


def test_numbered_repeats_of_a_name_are_pooled(longpole):
    names = "port", "port (2)", "port (3)", "disk (2)"
    found = by_path(scale(longpole, [(name, "", n, n) for n in SCALES for name in names]))
    assert {path[0]: operation["samples"] for path, operation in found.items()} == {
        "port": 30, "disk (2)": 10}


def test_a_parent_that_was_not_timed_holds_its_children(longpole):
    result = scale(longpole, [("part", "whole", n, n) for n in SCALES])
    assert (result["operations"][0]["slope_s"], result["long_pole"]) == (None, ["whole", "part"])


def test_recursion_is_no_cycle(longpole):
    rows = [row for n in SCALES for row in (("a", "", n, 3 * n), ("b", "a", n, 2 * n),
                                            ("a", "b", n, n))]
    assert scale(longpole, rows)["long_pole"] == ["a", "b", "a"]


def test_a_parent_that_nothing_picks_out_is_not_guessed(longpole):
    edges = ("a", ""), ("b", ""), ("mid", "a"), ("mid", "b"), ("leaf", "mid")
    rows = [(*edge, n, n) for n in range(1, 41) for edge in edges]
    random.Random(1).shuffle(rows)
    result = scale(longpole, rows)
    assert result["inputs"][0]["records"]["left_out"] == {"ambiguous_parent": 40}
    assert not any("leaf" in path for path in by_path(result))


def test_every_bad_row_is_counted_by_its_reason(longpole):
    bad = [("a", "", 3, -1), ("a", "", 3, "slow"), ("a", "", 3, "NaN"), ("a", "", 3, "5 kg"),
           ("a", "", 3, ""), ("a", "", "many", 1), ("a", "", -3, 1), ("", "", 3, 1)]
    result = scale(longpole, [("a", "", n, n) for n in SCALES] + bad)
    assert result["inputs"][0]["records"] == {"read": 18, "used": 10, "left_out": {
        "negative_time": 1, "non_numeric_time": 3, "missing_time": 1, "non_numeric_scale": 1,
        "negative_scale": 1, "missing_operation": 1}}
    assert result["operations"][0]["slope_s"] == approx(1)


@pytest.mark.parametrize("above, row, below, skipped", [
    ("```csv\nop,n,seconds\n", "a,{0},{0}\n", "```\n", 1),
    ("op,n,seconds\n", "a,{0},{0}\n", "Exported on Monday\n", 1),
    ("| op | n | seconds |\n|---|--:|--:|\n", "| a | {0} | {0} |\n", "", 1),
])
def test_a_fence_a_rule_or_a_footer_is_no_operation(longpole, above, row, below, skipped):
    result = longpole.measure("scale", "-", input=above + "".join(map(row.format, SCALES)) + below)
    assert [(found["name"], found["samples"]) for found in result["operations"]] == [("a", 10)]
    assert sum(result["inputs"][0]["records"]["left_out"].values()) == skipped


@pytest.mark.parametrize("data, flags, message", [
    (table([("ok", "", 1, 1), ("a", "b", 1, 1), ("b", "a", 1, 1), ("c", "a", 1, 1)]), [],
     "the parents form a cycle: a is under b, which is under a"),
    (table([("a", "a", 1, 1)]), [], ":2: the parents form a cycle: a is under a"),
    ("op,n,score\na,1,1\n", [], ":1: no column of times"),
    ("op,vms,hosts,seconds\na,1,1,1\n", [], "choose one with --scale"),
    ("op,timestamp,seconds\na,1,1\n", [], "no column of scales"),
    ("op,n,time (ticks)\na,1,1\n", [], "not in a unit of time"),
    (table([("a", "", 1, 1)]), ["--time", "wall"], 'no column "wall" (--time)'),
])
def test_a_table_that_cannot_be_read_says_why(longpole, data, flags, message):
    assert message in longpole("scale", "-", *flags, input=data, status=2).stderr
