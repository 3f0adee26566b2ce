"""`longpole scale`: the least-squares method, the tree, the roll-up and the view."""

import csv
import json
import random
from pathlib import Path

import pytest
from pytest import approx

from harness.scale_tables import by_path, scale, table

# The published Neutron L3 example: (name, slope in ms a router, sub-operations...). Its slips are
# mended: 0.685 is in ms, Clear Gateway's iptables is under `process`, and names have one spelling.
IPTABLES = "iptables apply"
NEUTRON = [
    (1211, ("Interface Add", 1.56, ("_process_router_if_compatible", 1.34, (
        "_process_added_router", 1.31, ("_router_added", 0.226),
        ("process", 0.998, ("process_internal_ports", 0.888, ("ovs add-port", 0.505))))))),
    (401.5, ("Clear FIP", 1.503, ("get_routers", 0.009667), (
        "_process_router_if_compatible", 1.496, ("_process_updated_router", 1.455, (
            "process", 1.454, ("process_internal_ports", 0.151),
            ("process_external", 1.304, (IPTABLES, 0.513), ("process_external_gateway", 0.207),
             ("FIP cleanup", 0.551))))))),
    (289.3, ("Clear Gateway", 1.733, ("get_routers", 0.0258), (
        "_process_router_if_compatible", 1.714, ("_process_updated_router", 1.7, (
            "process", 1.7, ("process_internal_ports", 0.092),
            ("process_external", 0.99, ("process_external_gateway", 0.99, ("unplug", 0.857))),
            (IPTABLES, 0.614)))))),
    (302.6, ("Remove Interface", 1.425, ("_process_router_if_compatible", 1.398, (
        "_process_updated_router", 1.372, (
            "process", 1.372, ("process_internal_ports", 0.685, ("old_ports_loop", 0.586)),
            (IPTABLES, 0.538)))))),
    (252.8, ("Remove Router", 1.5, (
        "_safe_router_removed", 1.5, ("before_delete_callback", 0.482),
        ("delete", 1.055, ("process", 0.865, ("process_internal_ports", 0.168),
                           ("process_external", 0.2), (IPTABLES, 0.496)),
         ("namespace delete", 0.195))))),
]


def places(node, above=(), children_first=False):
    name, slope_ms, *children = node
    below = [place for child in children for place in places(child, (*above, name), children_first)]
    own = [((*above, name), slope_ms / 1000)]
    return below + own if children_first else own + below


def neutron_rows(layout):
    scales = range(10, 1001, 10)
    rows = []
    for doubling, root in NEUTRON:
        tree = places(root, children_first=layout == "children first")
        pairs = ([(place, n) for place in tree for n in scales] if layout == "blocks"
                 else [(place, n) for n in scales for place in tree])
        for (path, slope), n in pairs:
            parent = "/".join(path[:-1] if layout == "shuffled paths" else path[-2:-1])
            rows.append((path[-1], parent, n, slope * (doubling + n)))
    if layout == "shuffled paths":
        random.Random(1).shuffle(rows)
    return rows


@pytest.mark.parametrize("layout", ["parents first", "children first", "blocks", "shuffled paths"])
def test_the_neutron_example_comes_back_from_its_own_figures(longpole, layout):
    result = scale(longpole, neutron_rows(layout))
    found = by_path(result)
    wanted = {path: (slope, doubling) for doubling, root in NEUTRON for path, slope in places(root)}
    assert found.keys() == wanted.keys()
    for path, (slope, doubling) in wanted.items():
        assert (found[path]["slope_s"], found[path]["doubling_scale"]) == approx((slope, doubling))
        assert found[path]["growth"] == "linear"
        assert found[path]["projected_s"] == approx(slope * (doubling + 100_000))

    assert [(path[0], path[-1]) for path in result["descents"]] == [
        ("Clear Gateway", "unplug"), ("Interface Add", "ovs add-port"),
        ("Clear FIP", "FIP cleanup"), ("Remove Router", IPTABLES),
        ("Remove Interface", "old_ports_loop")]
    assert result["long_pole"] == result["descents"][0]
    assert result["by_name"][0] == {"name": IPTABLES, "slope_s": approx(0.002161), "places": 4,
                                    "roots": 4, "share": approx(2.161 / 7.721), "grows": True}
    assert found["Interface Add", ]["own_slope_s"] == approx(0.00022)
    assert [warning["code"] for warning in result["warnings"]] == (
        [] if layout == "shuffled paths" else ["maybe_drift"])


def lines(**operations):
    """Each is (parent, intercept, slope)."""
    return [(name, parent, n, intercept + slope * n) for n in range(1, 101)
            for name, (parent, intercept, slope) in operations.items()]


def test_slopes_within_a_thousandth_go_by_doubling_scale(longpole):
    result = scale(longpole, lines(a=("", 30, 1), b=("", 20, 0.9995), c=("", 1, 0.998)))
    assert [operation["name"] for operation in result["operations"]] == ["b", "a", "c"]
    assert result["long_pole"] == ["b"]


def test_only_a_positive_slope_and_intercept_give_a_doubling_scale(longpole):
    rows = lines(falls=("", 200, -1), constant=("", 0.1, 0))
    found = by_path(scale(longpole, rows + [("square", "", n, n * n) for n in range(1, 101)]))
    assert [operation["doubling_scale"] for operation in found.values()] == [None] * 3
    assert [found["constant", ][key] for key in ("slope_s", "r", "growth")] == [0, None, "flat"]
    assert (found["falls", ]["candidate"], found["falls", ]["reason"]) == (False, "falls")
    assert found["falls", ]["projected_low_s"] > 0


def test_the_threshold_is_on_r(longpole):
    rows = [("a", "", n, time) for n, time in enumerate([1, 3, 2, 1, 3], 1)]  # r = 2 / sqrt(40)
    assert scale(longpole, rows)["descents"] == [["a"]]
    assert scale(longpole, rows, "--threshold", "0.32")["descents"] == []


def test_a_growing_child_qualifies_a_parent_that_hides_it(longpole):
    result = scale(longpole, lines(top=("", 100, 0.01), part=("top", 0.1, 0.01)))
    assert result["operations"][0]["growth"] == "flat"
    assert result["long_pole"] == ["top", "part"]
    assert result["operations"][0]["projected_low_s"] == approx(1000.1, rel=1e-4)  # Its child's.


def test_growth_in_a_parents_own_code_is_not_blamed_on_a_small_child(longpole):
    result = scale(longpole, lines(top=("", 1, 1), part=("top", 0.1, 0.01)))
    assert (result["long_pole"], result["descents"]) == (["top"], [["top", "part"]])


def test_the_long_pole_is_what_is_longest_at_the_target(longpole):
    rows = lines(line=("", 1, 1)) + [("square", "", n, 1 + 0.001 * n * n) for n in range(1, 101)]
    assert scale(longpole, rows)["long_pole"] == ["square"]
    assert scale(longpole, rows, "--at", "500")["long_pole"] == ["line"]


def test_a_projection_below_the_data_is_never_negative(longpole):
    rows = [("a", "", n, n - 90) for n in range(100, 200)]
    found = scale(longpole, rows, "--at", "1")["operations"][0]
    assert (found["projected_low_s"], found["projected_s"]) == (0, 0)


def test_a_control_changes_verdicts_and_never_the_least_squares(longpole):
    rows = lines(work=("", 1, 0.01), sleep=("", 0.001, 0.00001))
    plain, controlled = scale(longpole, rows), scale(longpole, rows, "--control", "sleep")
    before, after = by_path(plain)["work", ], by_path(controlled)["work", ]
    assert (before["growth"], after["growth"], controlled["long_pole"]) == ("linear", "flat", [])
    for key in "slope_s", "intercept_s", "r", "r2", "doubling_scale", "candidate":
        assert before[key] == after[key]
    assert [routine["name"] for routine in controlled["by_name"]] == ["work"]


@pytest.mark.parametrize("sweeps", [2, 3])
@pytest.mark.parametrize("drift, rise, reason", [(0.9, 0, "drift"), (0.9, 1, "grows"),
                                                 (0, 0.3, "grows")])
def test_repeated_sweeps_show_their_own_drift(longpole, sweeps, drift, rise, reason):
    scales, rng = list(range(1, 201)) * sweeps, random.Random(1)
    rows = [("work", "", n, (1 + rise * n / 200) * (1 + drift * i / len(scales))
             * rng.lognormvariate(0, 0.02)) for i, n in enumerate(scales)]
    result = scale(longpole, rows)
    assert by_path(result)["work", ]["reason"] == reason
    assert result["long_pole"] == ["work"] * (rise > 0)


@pytest.mark.parametrize("slope, shuffled, control, warned", [
    (0.008, False, False, True), (0.02, False, False, False), (0.008, True, False, False),
    (0.008, False, True, False)])
def test_growth_that_drift_could_have_made_draws_a_warning(longpole, slope, shuffled, control,
                                                           warned):
    rows = lines(work=("", 1, slope), **({"control": ("", 1, 0)} if control else {}))
    if shuffled:
        random.Random(1).shuffle(rows)
    result = scale(longpole, rows)
    assert result["long_pole"] == ["work"]
    assert [warning["code"] for warning in result["warnings"]] == ["maybe_drift"] * warned


@pytest.mark.parametrize("slope, warnings", [(0.005, []), (0.05, ["control_grows"])])
def test_a_control_that_grows_more_than_a_machine_drifts_is_doubted(longpole, slope, warnings):
    result = scale(longpole, lines(scan=("", 1, slope), control=("", 1, slope)))
    assert [warning["code"] for warning in result["warnings"]] == warnings


def test_rounding_is_no_own_slope(longpole):
    rng, text = random.Random(1), "operation,parent,scale,seconds,cpu_s\n"
    for n in range(1, 51):
        a, b = rng.randrange(900, 1100) + 3 * n, rng.randrange(900, 1100)
        for name, parent, us in ("both", "", a + b), ("a", "both", a), ("b", "both", b):
            text += f"{name},{parent},{n},1,{us / 1e6}\n"
    result = longpole.measure("scale", "-", "--cpu", input=text)
    assert by_path(result)["both", ]["own_slope_s"] == 0


def test_a_control_pairs_by_scale_in_a_file_sorted_by_operation(longpole):
    rows = lines(work=("", 1, 0.01)) + lines(control=("", 0.001, 0.00001))[::-1]
    assert by_path(scale(longpole, rows))["work", ]["growth"] == "flat"


def test_a_control_from_another_phase_is_not_applied(longpole):
    rows = lines(add=("", 1, 0), control=("", 2, -0.01)) + lines(remove=("", 1, 0))
    found = by_path(scale(longpole, rows))
    assert (found["remove", ]["controlled"], found["remove", ]["growth"]) == (False, "flat")


@pytest.mark.parametrize("rows, flags, message", [
    ([("a", "", 5, time) for time in (1, 2, 3)], [], "a: only one scale (5)"),
    ([("a", "", 1, 1), ("a", "", 2, 2)], [], "a: too few points (2)"),
    (lines(a=("", 1, 1)), ["--control", "noop"], '"noop" is not an operation'),
    (lines(a=("", 1, 1)), ["--cpu"], "no CPU time"),
    (lines(a=("", 1, 1)), ["--at", "0"], "--at"),
    (lines(a=("", 1, 1)), ["--threshold", "2"], "--threshold"),
])
def test_what_cannot_be_fitted_is_refused(longpole, rows, flags, message):
    assert message in longpole("scale", "-", *flags, input=table(rows), status=2).stderr


def test_a_control_that_cannot_serve_is_named_once(longpole):
    result = scale(longpole, lines(a=("", 1, 1), control=("", 0, 0)))
    assert {"code": "control_unusable",
            "message": "control: too few samples, or times of zero, to take out any drift as a "
                       "control"} in result["warnings"]


def test_a_thin_operation_among_good_ones_gets_a_reason_and_no_fit(longpole):
    thin = [("stuck", "", 7, 1)] * 6 + [("brief", "", n, n) for n in (1, 2)]
    result = scale(longpole, lines(good=("", 1, 1)) + thin)
    for name, reason in ("stuck", "one_scale"), ("brief", "too_few_points"):
        found = by_path(result)[name, ]
        assert (found["growth"], found["reason"]) == ("undecided", reason)
        assert (found["slope_s"], found["r"], found["projected_s"]) == (None, None, None)
        assert reason in [warning["code"] for warning in result["warnings"]]


def test_the_terminal_answers_first_and_a_saved_result_draws_the_same(longpole):
    text = longpole("scale", "-", "-o", "r.json", "--html", "r.html",
                    input=table(neutron_rows("parents first"))).stdout
    prose = " ".join(text.split())
    assert prose.startswith("The long pole is Clear Gateway > ")
    assert "100 times the largest measured, 1,000" in prose
    assert f"By name, {IPTABLES} costs most: 28%" in prose
    assert max(map(len, text.splitlines())) <= 100
    again, _, warning = longpole("report", "r.json").stdout.partition("warning: ")
    assert again == text and "a steady drift" in " ".join(warning.split())
    page = (longpole.dir / "r.html").read_text()
    assert "Where the slope comes from" in page and "unplug, projected" in page


def test_hundreds_of_operations_keep_their_figures_and_fit_a_screen(longpole):
    rows = [(f"op{i}", "", n, 1 + i * n) for i in range(1, 301) for n in range(1, 6)]
    outcome = longpole("scale", "-", "-o", "r.json", input=table(rows))
    found = outcome.result["operations"]
    assert [operation["slope_s"] for operation in found] == approx(list(range(300, 0, -1)))
    assert [bool(operation["points"]) for operation in found] == [True] * 201 + [False] * 99
    assert "50 of 300" in outcome.stdout


def test_a_version_1_scale_result_opens_whole(longpole):
    path = Path(__file__).with_name("saved") / "scale-v1.json"
    saved = by_path(json.loads(path.read_text()))
    rows = list(csv.DictReader(longpole("report", path, "--format=csv").stdout.splitlines()))
    assert [(row["operation"], row["growth"], float(row["slope_s"])) for row in rows] == [
        (found["name"], found["growth"], approx(found["slope_s"])) for found in saved.values()]
    assert len(rows) == 4
