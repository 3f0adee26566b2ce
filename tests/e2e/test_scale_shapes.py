"""`longpole scale`: sums of terms, steps, other measures than time, and benchmarks' formats."""

import json
import math
import random

import pytest
from pytest import approx

from harness.scale_inputs import codes

DOUBLING = [16 << i for i in range(7) for _ in range(5)]


def run(longpole, text, *flags, name="t.csv", **options):
    (longpole.dir / name).write_text(text)
    return longpole("scale", name, "-o", "r.json", *flags, **options)


def table(curves, scales=DOUBLING, noise=0.01, column="seconds"):
    rng = random.Random(1)
    return f"operation,n,{column}\n" + "".join(
        f"{name},{n},{curve(n) * math.exp(rng.gauss(0, noise)):.9g}\n"
        for name, curve in curves.items() for n in scales)


def named(outcome):
    return {operation["name"]: operation for operation in outcome.result["operations"]}


def prose(outcome):
    return " ".join(outcome.stdout.split())


@pytest.mark.parametrize("curve, growth", [
    (lambda n: 100 + 5 * n + 0.002 * n * n, "quadratic"),
    (lambda n: 100 + 5 * n, "linear"),
    (lambda n: n ** 1.5, "power"),
])
def test_seeded_trials_name_the_shape_and_cover_the_truth(longpole, curve, growth):
    found = run(longpole, table({f"t{i}": curve for i in range(100)}, noise=0.05)).result
    assert sum(op["growth"] == growth for op in found["operations"]) >= 90
    assert sum(op["projected_low_s"] <= curve(1e5) <= op["projected_high_s"]
               for op in found["operations"]) >= 90


@pytest.mark.parametrize("curve", [
    lambda n: 500 + 0.2 * n * math.log2(n),
    lambda n: 50 + 5 * n + n * math.log2(n),
    lambda n: 500 + 0.05 * n ** 1.5,
    lambda n: 1000 + n,
])
def test_a_bend_that_only_looks_quadratic_is_not_stated_as_fact(longpole, curve):
    found = run(longpole, table({f"t{i}": curve for i in range(100)}, noise=0.05)).result
    assert sum(op["growth"] == "quadratic" and not op["alternative"]
               for op in found["operations"]) <= 5
    assert sum(op["projected_low_s"] <= curve(1e5) <= op["projected_high_s"]
               for op in found["operations"]) >= 90


def test_two_curves_that_fit_are_both_given_with_the_scale_that_tells(longpole):
    def curve(n):
        return 500 + 0.2 * n * math.log2(n)
    outcome = run(longpole, table({f"t{i}": curve for i in range(20)}, noise=0.05))
    pole = named(outcome)[outcome.result["long_pole"][0]]
    assert (pole["growth"], pole["alternative"]) == ("quadratic", "nlogn")
    assert pole["alternative_s"] == approx(curve(1e5), rel=0.2) and not outcome.result["settled"]
    for shown in outcome, longpole("report", "r.json"):
        assert "grows quadratically or as n log n: the data cannot tell which" in prose(shown)
    further = DOUBLING + [round(pole["settle_scale"]) >> i for i in (1, 0) for _ in range(5)]
    found = run(longpole, table({f"t{i}": curve for i in range(50)}, further, noise=0.05)).result
    assert sum(op["growth"] == "quadratic" for op in found["operations"]) <= 5


def test_a_clear_curve_has_no_alternative(longpole):
    text = table({"square": lambda n: 100 + n * n, "line": lambda n: 100 + 5 * n,
                  "sum": lambda n: 100 + 5 * n + 0.002 * n * n})
    assert [op["alternative"] for op in named(run(longpole, text)).values()] == [None] * 3


def test_the_interval_allows_for_a_ceiling(longpole):
    text = table({f"t{i}": lambda n: 100 + 1000 * n / (n + 100) for i in range(20)}, noise=0.05)
    for op in named(run(longpole, text)).values():
        assert op["projected_low_s"] <= 1099 <= op["projected_high_s"]


def test_the_long_pole_is_what_dominates_at_the_target(longpole):
    text = table({"add": lambda n: 1 + n + n * n / 1000, "sync": lambda n: 1 + 4 * n})
    outcome = run(longpole, text)
    assert outcome.result["long_pole"] == ["add"]
    add = named(outcome)["add"]
    assert (add["lower"], add["lower_factor_s"]) == ("linear", approx(1, rel=0.05))
    assert add["projected_s"] == approx(1.01e7, rel=0.1)
    assert run(longpole, text, "--at", "2000").result["long_pole"] == ["sync"]
    assert longpole("report", "r.json").stdout.startswith("The long pole is sync")


@pytest.mark.parametrize("square, pole", [(1.5e-6, "add"), (0, "sync")])
def test_a_linear_neighbour_shows_the_drift_that_hides_a_square(longpole, square, pole):
    rng, text = random.Random(1), "operation,n,seconds\n"
    for n in range(1, 1001):
        slowness = 1 + 0.08 * math.sin(n / 45) + 0.08 * math.sin(n / 1000 * math.pi)
        for name, time in ("add", 0.7 + 0.003 * n + square * n * n), ("sync", 0.7 + 0.012 * n):
            text += f"{name},{n},{time * slowness * math.exp(rng.gauss(0, 0.05))}\n"
    assert run(longpole, text).result["long_pole"] == [pole]


def test_a_term_that_is_not_ruled_out_comes_with_the_scale_that_settles_it(longpole):
    outcome = run(longpole, table({"a": lambda n: 10 + n}, noise=0.05))
    line = named(outcome)["a"]
    assert (line["open_term"], outcome.result["settled"]) == ("quadratic", False)
    assert "A quadratic term is neither shown nor ruled out" in prose(outcome)
    further = [round(line["settle_scale"]) >> i for i in range(7) for _ in range(5)][::-1]
    assert run(longpole, table({"a": lambda n: 10 + n}, further, noise=0.05)).result["settled"]


@pytest.mark.parametrize("scales, after, at", [
    ([n for n in range(100, 1001, 100) for _ in range(3)], 500, 600), (range(1, 1001), 537, 538)])
@pytest.mark.parametrize("slope", [0, 0.002])
def test_a_step_is_found_and_placed(longpole, scales, after, at, slope):
    def curve(n):
        return (1 + slope * n) * (3 if n > 537 else 1)
    step = named(run(longpole, table({"a": curve}, scales, noise=0.02)))["a"]
    assert (step["growth"], step["step_after"], step["step_at"]) == ("step", after, at)
    assert step["projected_s"] == approx(curve(1e5), rel=0.2)


def test_a_modest_rise_needs_more_than_one_ordered_sweep(longpole):
    rise = {"a": lambda n: 1 + 0.003 * n}
    outcome = run(longpole, table(rise, range(1, 101)))
    assert (named(outcome)["a"]["reason"], outcome.result["long_pole"]) == ("one_sweep", [])
    assert "a second sweep would settle it" in prose(outcome)
    assert run(longpole, table(rise, [*range(1, 101)] * 2)).result["long_pole"] == ["a"]


@pytest.mark.parametrize("own_slope, pole", [(0, ["page", "query"]), (0.01, [])])
def test_a_parents_steady_own_time_rules_out_drift(longpole, own_slope, pole):
    text = ""
    for n in range(10, 61, 10):
        start = 10 * n + 0.1 * (1 + own_slope * n)
        text += (f"{10 * n}.0 instrument: enter page n={n}\n{start:.3f} instrument2: enter query\n"
                 f"{start + 1 + 0.01 * n:.3f} instrument2: exit query\n"
                 f"{start + 1 + 0.01 * n:.3f} instrument: exit page\n")
    assert run(longpole, text, name="t.log").result["long_pole"] == pole


def test_a_name_that_starts_with_control_is_an_operation(longpole):
    text = table({"controller_sync": lambda n: n, "port": lambda n: n / 2})
    assert run(longpole, text).result["long_pole"] == ["controller_sync"]
    assert run(longpole, text, "--control", "contr*").result["long_pole"] == []


@pytest.mark.parametrize("flag, column, base, each, words", [
    ("--measure", "rss_bytes", 5e8, 2e5, "would be 20.5 GB"),
    ("--time", "rss_bytes", 5e8, 2e5, "by 200 kB for each"),
    ("--measure", "Memory (MiB)", 0, 1, "would be 97.7 GiB"),
    ("--measure", "queries", 3, 2, "would be 200,003"),
])
def test_a_measure_keeps_its_own_unit(longpole, flag, column, base, each, words):
    text = table({"a": lambda n: base + each * n}, noise=0, column=column)
    assert words in prose(run(longpole, text, flag, column))
    assert words in prose(longpole("report", "r.json"))


@pytest.mark.parametrize("coherency, peak_at, peak", [(0.001, 30.82, 9037), (0, None, 20000)])
def test_throughput_gets_the_universal_scalability_law(longpole, coherency, peak_at, peak):
    text = table({"a": lambda n: 1000 * n / (1 + 0.05 * (n - 1) + coherency * n * (n - 1))},
                 [1, 2, 4, 8, 16, 32, 64, 128] * 3, column="served")
    usl = named(run(longpole, text, "--throughput", "served"))["a"]["usl"]
    assert [usl[key] for key in ("contention", "coherency", "peak_at", "peak")] == approx(
        [0.05, coherency, peak_at, peak], rel=0.05)
    assert "The throughput of a" in longpole("report", "r.json").stdout


def test_a_ceiling_far_above_the_data_is_only_a_bound(longpole):
    text = table({"a": lambda n: 100 * n / (1 + 0.02 * (n - 1))}, [1, 2, 4, 8, 16], 0, "served")
    assert "towards at most 5,000" in prose(run(longpole, text, "--throughput", "served"))


def test_a_progression_over_parallelism_is_not_projected(longpole):
    longpole("run", longpole.plan({
        "duration": "100ms", "warmup": "0s", "jobs": [{"name": "a", "type": "cpu"}],
        "steps": {"vary": "a.parallelism", "values": [1, 2, 4]}}), "-o", "load.json")
    outcome = longpole("scale", "load.json", "-o", "r.json")
    assert named(outcome)["a"]["usl"]["single"] > 0 and "100,000" not in outcome.stdout


def test_a_rate_that_was_asked_for_is_no_ceiling(longpole):
    steps = {"vary": "web.parallelism", "values": [1, 2, 4]}
    job = {"name": "web", "type": "http", "limit": 2, "rate": 10}
    longpole("run", longpole.plan({"duration": "50s", "shards": 1, "jobs": [job], "steps": steps}),
             "-o", "load.json", status=(0, 1, 4))
    printed = longpole("scale", "load.json", status=(0, 2)).stdout
    assert "web" in printed and "Scalability" not in printed and "100,000" not in printed


def test_where_nothing_can_be_fitted_the_time_is_still_shown(longpole):
    outcome = run(longpole, "operation,n,seconds\na,5,1\nb,5,4\nb,5,5\n", status=2)
    assert "Most time goes to b: 90% of all, at 4.5 s a run" in prose(outcome)


def test_a_parent_that_its_children_fill_has_no_own_time(longpole):
    """In doubles, 0.8 - 0.1 - 0.7 is 1.1e-16."""
    rows = "operation,parent,n,seconds\np,,5,0.8\na,p,5,0.1\nb,p,5,0.7\n"
    printed = run(longpole, rows, status=2).stdout
    assert "p > b" in printed and " ns" not in printed


def test_hyperfine_scans_are_series_whatever_digits_the_command_has(longpole):
    results = [{"command": command.format(n), "mean": time, "median": time, "times": [time] * 3,
                "exit_codes": [0] * 3, "parameters": {"n": str(n)}}
               for n in (1, 2, 4, 8, 16)
               for command, time in (("sha1sum {}.bin 2>&1", n * n), ("true {}", 1))]
    found = named(run(longpole, json.dumps({"results": results}), name="h.json"))
    assert {name: op["growth"] for name, op in found.items()} == {
        "sha1sum {n}.bin 2>&1": "quadratic", "true {n}": "flat"}


POINTS = [4, 8, 16, 32, 64]
EXTRA_P = {
    "text": "# a test\nPARAMETER p\nPOINTS (4) (8) 16 32 64\nREGION main->solve\nMETRIC visits\n"
            + "DATA 7\n" * 5 + "METRIC time\n" + "".join(f"DATA {2 * p} {2 * p}\n" for p in POINTS),
    "lines": "".join(json.dumps({"params": {"p": p}, "callpath": "main->solve", "value": [2 * p]})
                     + "\n" for p in POINTS),
    "talpas": "".join(f'{{"parameters":{{"p":{p}}};"metric":"time";"callpath":"main->solve";'
                      f'"value":{2 * p}}}\n' for p in POINTS),
    "nested": json.dumps({"parameters": ["p", "size"], "measurements": {"main->solve": {"time": [
        {"point": [p, 10 * p], "values": [2 * p]} for p in POINTS]}}}),
    "ids": json.dumps({
        "callpaths": [{"id": 1, "name": "main->solve"}], "metrics": [{"id": 1, "name": "time"}],
        "parameters": [{"id": 1, "name": "p"}],
        "coordinates": [{"id": p, "parameter_value_pairs": [
            {"parameter_id": 1, "parameter_value": p}]} for p in POINTS],
        "measurements": [{"callpath_id": 1, "coordinate_id": p, "metric_id": 1, "value": 2 * p}
                         for p in POINTS]}),
}


@pytest.mark.parametrize("form", EXTRA_P)
def test_every_form_of_extra_p_gives_the_same(longpole, form):
    result = run(longpole, EXTRA_P[form], name="e.txt").result
    assert (result["long_pole"], result["scale_name"]) == (["main", "solve"], "p")
    assert result["operations"][0]["children"][0]["slope_s"] == approx(2)


def test_extra_p_data_must_match_its_points(longpole):
    outcome = run(longpole, "PARAMETER p\nPOINTS 1 2 3\nREGION a\nDATA 1\nDATA 2\n", status=2)
    assert "t.csv:5: a has 2 DATA lines for 3 points" in outcome.stderr


def test_a_template_argument_can_be_the_scale(longpole):
    rows = [{"name": f"BM_Mul<{kind}, 4, {n}>", "real_time": n * n, "time_unit": "ns"}
            for kind in ("std::pair<int, int>", "int8_t") for n in (32, 64, 128, 256, 512)]
    found = named(run(longpole, json.dumps({"benchmarks": rows}), name="b.json"))
    assert {name: op["growth"] for name, op in found.items()} == {
        "BM_Mul<std::pair<int, int>, 4, N>": "quadratic", "BM_Mul<int8_t, 4, N>": "quadratic"}


@pytest.mark.parametrize("message, name", [
    ('10.0.0.1 "GET /v2/{id}/ports?a={n} HTTP/1.1" status: 200  len: 9 time: {n}.0',
     "GET /v2/{id}/ports"),
    ('10.0.0.1 "PUT /v2.1/servers/{n}" status: 202 len: 0 microversion: 2.1 time: {n}.000000',
     "PUT /v2.1/servers/{id}"),
    ('10.0.0.1 - - [28/Mar/2024 12:00:00] "DELETE /v3/{id} HTTP/1.1" 204 99 {n}.000000',
     "DELETE /v3/{id}"),
    ("POST /volume/v3/{id}/volumes => generated 9 bytes in {n}000 msecs (HTTP/1.1 202)",
     "POST /volume/v3/{id}/volumes"),
    ("[instance: {id}] Took {n}.00 seconds to build instance.", "build instance"),
])
def test_stock_openstack_lines_need_no_pattern(longpole, message, name):
    text = "".join(f"2024-03-28 12:{n:02}:00.000 395 INFO nova.api [req-{n} a b - - -] "
                   + message.format(id=f"{n:032x}", n=n) + "\n" for n in range(1, 9))
    found = named(run(longpole, text, name="api.log"))
    assert list(found) == [name] and found[name]["slope_s"] == approx(1)


def test_threads_that_share_a_key_are_not_nested_by_chance(longpole):
    """Another thread's `poll` lies inside `add` in odd runs, and outlasts it in even ones."""
    text = ""
    for n in range(1, 9):
        events = [(0, f"instrument: enter add n={n}"), (1, "instrument2: enter write"),
                  (2, "instrument2: exit write"), (3, f"instrument: enter poll n={n}"),
                  (5, "instrument: exit add"), (4 if n % 2 else 6, "instrument: exit poll")]
        text += "".join(f"{10 * n + at}.5 {message}\n" for at, message in sorted(events))
    outcome = run(longpole, text, name="t.log")
    assert {name: (op["samples"], [child["name"] for child in op["children"]])
            for name, op in named(outcome).items()} == {"add": (8, ["write"]), "poll": (8, [])}
    assert "crossed_calls" in codes(outcome.result)


def test_rare_operations_get_no_samples_from_other_runs(longpole):
    text = "".join(f"{n}.0 instrument: enter req scale={n}\n{n}.2 instrument2: x{n}x took 5ms\n"
                   f"{n}.5 instrument: exit req\n" for n in range(1, 601))
    result = run(longpole, text, name="t.log").result
    assert [child["samples"] for child in result["operations"][0]["children"]] == [1] * 600
    assert "rare_operations" in codes(result)
