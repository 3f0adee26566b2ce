"""Waits, critical paths and the division of a turnaround, by hand and against NetworkX."""

import csv
import json
import os
import random
import resource
from pathlib import Path

import pytest

from harness.binary import REPOSITORY
from harness.task_tables import analyse, by_id, task, waits, write_table

DATA = Path(os.environ.get("LONGPOLE_SHARED", REPOSITORY.parent / "shared")).resolve() / "data"


def test_solid_and_punished_builds_have_equal_means_and_unlike_turnarounds(longpole):
    versions = by_id(longpole.measure("tasks", REPOSITORY / "examples/two-builds.csv")["versions"])
    assert {name: (version["tasks"], version["mean_run_s"], version["turnaround_s"] / 60,
                   version["slowdown"], version["critical_path"])
            for name, version in versions.items()} == {
        "solid": (100, 180, 6, 1, ["compile", "smokeTest"]),
        "punished": (100, 180, 103, 1, ["compile", "smokeTest"])}


def test_a_dependency_that_ends_as_its_dependant_starts_counts(longpole):
    result = analyse(longpole, [task("b", 0, 100, 110, "a"), task("a", 0, 40, 100)])
    assert waits(result) == {"a": 40, "b": 0}
    assert result["pools"][0]["naive_wait"]["max_s"] == 100


def test_a_missing_dependency_is_disclosed_and_drops_nothing(longpole):
    result = analyse(longpole, [task("a", 0, 0, 10), task("b", 0, 30, 40, "a gone")])
    assert waits(result) == {"a": 0, "b": 20}
    assert (result["edges"]["missing"], result["edges"]["uncertain_waits"]) == (1, 1)
    assert result["versions"][0]["slowdown"] == 2
    assert "missing_dependencies" in [warning["code"] for warning in result["warnings"]]


def test_a_dependency_in_another_version_blocks_but_is_not_on_the_path(longpole):
    result = analyse(longpole, [task("a", 0, 0, 50, version="base"), task("b", 0, 60, 70, "a")])
    version = by_id(result["versions"])["v"]
    assert (waits(result)["b"], version["critical_path"], version["other_s"]) == (10, ["b"], 50)


def test_edges_pass_through_a_display_task(longpole):
    result = analyse(longpole, [
        task("a", 0, 0, 10), task("b", 0, 0, 30), task("c", 0, 35, 40, "all"),
        task("all", 0, 0, 999, display_only="true", execution_tasks="a b")])
    assert result["records"]["left_out"] == {"display": 1}
    assert waits(result)["c"] == 5
    assert result["versions"][0]["critical_path"] == ["b", "c"]


@pytest.mark.parametrize("flags, wanted, ideal_s, implied", [
    ((), dict(gen=0, made=2, after=3, first=0, second=4), 35, 3),
    (("--no-implied-edges",), dict(gen=0, made=12, after=25, first=0, second=14), 20, 0)])
def test_generated_tasks_and_groups_get_implied_edges(longpole, flags, wanted, ideal_s, implied):
    group = dict(task_group="g", task_group_max_hosts=1)
    result = analyse(longpole, [
        task("gen", 0, 0, 10), task("made", 0, 12, 32, generated_by="gen"),
        task("after", 0, 35, 40, "gen"), task("second", 0, 14, 20, task_group_order=2, **group),
        task("first", 0, 0, 10, task_group_order=1, **group)], *flags)
    assert waits(result) == wanted
    assert result["versions"][0]["ideal_s"] == ideal_s
    assert (result["edges"]["given"], result["edges"]["implied"]) == (1, implied)


def test_a_dependant_of_a_generator_waits_for_every_generation(longpole):
    result = analyse(longpole, [
        task("gen", 0, 0, 10), task("child", 0, 10, 20, generated_by="gen"),
        task("grandchild", 0, 20, 90, generated_by="child"), task("after", 0, 93, 100, "gen")])
    assert (waits(result)["after"], result["edges"]["implied"]) == (3, 4)
    assert result["versions"][0]["critical_path"] == ["gen", "child", "grandchild", "after"]


def test_a_rerun_that_follows_its_own_dependants_in_a_group_makes_no_cycle(longpole):
    group = dict(task_group="g", task_group_max_hosts=1)
    result = analyse(longpole, [
        task("a", 0, 0, 10, execution=0, **group), task("b", 0, 10, 30, "a", execution=0, **group),
        task("c", 0, 34, 40, execution=0, **group), task("a", 50, 50, 60, execution=1, **group)])
    version = result["versions"][0]
    assert (version["cycle"], version["critical_path"]) == ([], ["a", "b", "c"])
    assert (version["ideal_s"], waits(result)["c"]) == (10 + 20 + 6, 4)


def test_turnaround_leaves_out_idle_time_and_reruns_are_their_own_figure(longpole):
    result = analyse(longpole, [
        task("build", 0, 5, 25, execution=0), task("lint", 0, 0, 70, execution=0),
        task("test", 0, 30, 60, "build", pool="q", execution=0),
        task("test", 1000, 1007, 1047, "build", pool="q", execution=1),
        task("ship", 1050, 1052, 1060, "test", execution=0)])
    version = result["versions"][0]
    assert {key: version[key] for key in ("tasks", "elapsed_s", "turnaround_s", "ideal_s",
                                          "running_s", "waiting_s", "rerun_s", "other_s")} == dict(
        tasks=4, elapsed_s=1060, turnaround_s=70 + 47 + 10, ideal_s=70, running_s=20 + 40 + 8,
        waiting_s=5 + 7 + 2, rerun_s=70 - 25, other_s=0)
    assert [(step["id"], step["attempt"]) for step in version["chain"]] == [
        ("build", 0), ("test", 0), ("test", 1), ("ship", 0)]
    assert result["reruns"] == dict(tasks=1, attempts=1, unseen=0, run_s=30, wait_s=5,
                                    turnaround_s=45)


def test_a_dependant_waited_for_the_attempt_before_its_start(longpole):
    result = analyse(longpole, [task("a", 0, 0, 10, execution=0), task("b", 0, 13, 20, "a"),
                                task("a", 50, 50, 60, execution=1)])
    assert (waits(result)["b"], result["edges"]["broken"]) == (3, 0)


def test_a_cycle_is_named_and_costs_only_its_version(longpole):
    result = analyse(longpole, [task("a", 0, 1, 2, "b", "ring"), task("b", 0, 3, 4, "a", "ring"),
                                task("c", 0, 5, 10)])
    assert [(version["id"], version["slowdown"], version["cycle"])
            for version in result["versions"]] == [("v", 2, []), ("ring", None, ["a", "b"])]
    assert "a -> b -> a" in by_id(result["warnings"], "code")["cycle"]["message"]
    assert result["pools"][0]["tasks"] == 3


def test_impossible_records_are_counted_by_reason(longpole):
    def at(second):
        return f"2024-03-05T09:00:{second:02}Z"
    good = task("good", at(0), at(1), at(2), execution=0)
    result = analyse(longpole, [
        good, good, task("unset", at(0), "1970-01-01T00:00:00Z", "1970-01-01T00:00:00Z"),
        task("backwards", at(0), at(9), at(8)), task("early", at(5), at(4), at(8)),
        task("copied", at(30), at(1), at(2), execution=1), task("stuck", at(0), "", at(50))])
    assert result["records"]["left_out"] == dict(
        duplicate=1, missing_time=1, finish_before_start=1, start_before_scheduled=1,
        carried_over=1, never_started=1)
    assert result["pools"][0]["never_started_max_s"] == 50


def test_a_deep_chain_needs_no_stack(longpole):
    count = 60_000
    table = write_table(longpole, [task(f"t{i}", 0, 2 * i + 1, 2 * i + 2, f"t{i - 1}" if i else "")
                                   for i in reversed(range(count))])
    version = longpole.measure("tasks", table, "--max-tasks=0", preexec_fn=lambda: (
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 19, 1 << 19))))["versions"][0]
    assert (version["ideal_s"], version["waiting_s"], len(version["critical_path"])) == (count,) * 3


def random_version(rng, name):
    """With ties, tasks of no length, display tasks, late scheduling and broken edges."""
    tasks = []
    for number in range(rng.randint(1, 40)):
        needs = rng.sample(tasks, rng.randint(0, min(4, len(tasks))))
        scheduled = rng.choice([0, 0, rng.randrange(300)])
        start = max([scheduled, *(need["finish"] for need in needs if rng.random() < 0.95)])
        start += rng.choice([0, rng.randrange(20)])
        display = number > 0 and rng.random() < 0.15
        tasks.append(task(f"t{number}", scheduled, start, start + rng.choice([0, *range(1, 30, 5)]),
                          " ".join(need["id"] for need in needs), name, rng.choice("pq"),
                          display_only=str(display).lower()))
    return tasks


def check_against_networkx(nx, tasks, version, rows):
    graph = nx.DiGraph((need, row["id"]) for row in tasks for need in row["depends_on"].split())
    graph.add_nodes_from(row["id"] for row in tasks)
    real = by_id(row for row in tasks if row["display_only"] == "false")
    for name in set(graph) - set(real):
        graph.add_edges_from([(a, b) for a in graph.pred[name] for b in graph.succ[name]])
        graph.remove_node(name)
    run = {name: row["finish"] - row["start"] for name, row in real.items()}
    split = nx.DiGraph()
    split.add_weighted_edges_from(((name, 0), (name, 1), run[name]) for name in real)
    split.add_weighted_edges_from(((a, 1), (b, 0), 0) for a, b in graph.edges)

    path = version["critical_path"]
    assert version["ideal_s"] == nx.dag_longest_path_length(split) == sum(run[id] for id in path)
    assert nx.is_path(graph, path)
    assert version["turnaround_s"] == len(
        {second for row in real.values() for second in range(row["scheduled"], row["finish"])})
    for name, row in real.items():
        related = {name} | nx.ancestors(graph, name) | nx.descendants(graph, name)
        through = split.subgraph((id, end) for id in related for end in (0, 1)).copy()
        through.edges[(name, 0), (name, 1)]["weight"] += 10**6
        ready = max([row["scheduled"], *(real[need]["finish"] for need in graph.pred[name]
                                         if real[need]["finish"] <= row["start"])])
        got = rows[version["id"], name]
        assert (float(got["wait_s"]), float(got["slack_s"])) == (
            row["start"] - ready, version["ideal_s"] + 10**6 - nx.dag_longest_path_length(through))


@pytest.mark.parametrize("seed", range(3))
def test_random_graphs_agree_with_networkx(longpole, seed):
    nx = pytest.importorskip("networkx")
    rng = random.Random(seed)
    versions = {f"v{number}": random_version(rng, f"v{number}") for number in range(30)}
    tasks = [row for rows in versions.values() for row in rows]
    rng.shuffle(tasks)
    result = analyse(longpole, tasks, "--per-task", "each.csv")
    rows = {(row["version"], row["id"]): row
            for row in csv.DictReader((longpole.dir / "each.csv").read_text().splitlines())}
    assert len(result["versions"]) == len(versions)
    for version in result["versions"]:
        check_against_networkx(nx, versions[version["id"]], version, rows)
    slowdowns = [version["slowdown"] for version in result["versions"] if version["slowdown"]]
    assert slowdowns == sorted(slowdowns, reverse=True)


def expected_values():
    if not (DATA / "expected.json").exists():
        pytest.skip(f"no {DATA}; set LONGPOLE_SHARED")
    return json.loads((DATA / "expected.json").read_text())


def check_version(result, wanted):
    version, = result["versions"]
    assert [version[key] for key in ("tasks", "ideal_s", "turnaround_s", "slowdown", "elapsed_s",
                                     "chain_slowdown")] == pytest.approx(
        [wanted[key] for key in ("tasks", "ideal_s", "active_union_s", "slowdown_union", "span_s",
                                 "slowdown_chain")], rel=1e-9)
    assert sorted((pool["tasks"], pool["over"][0]["tasks"], round(pool["wait"]["mean_s"], 6),
                   pool["wait"]["max_s"]) for pool in result["pools"]) == sorted(
        (pool["n"], pool["over_600s"], round(pool["mean_s"], 6), pool["max_s"])
        for pool in wanted["per_pool"].values())


def test_recorded_evergreen_versions_have_their_known_values(longpole):
    name = "evergreen/mongo-local-tasks.jsonl"
    for id, wanted in expected_values()[name]["versions"].items():
        result = longpole.measure("tasks", DATA / name, "--version", id, "--no-implied-edges")
        check_version(result, wanted)
        assert result["versions"][0]["critical_path"] == wanted["critical_path"]


@pytest.mark.parametrize("name, workflow", [
    ("gitlab/exporter-1053741635-jobs.json", None),
    ("github-actions/skip-duplicate-jobs.json", "skip-duplicate-workflow.yml"),
    ("github-actions/tt-lens-jobs.json", "tt-lens-workflow.yml")])
def test_recorded_pipelines_have_their_known_values(longpole, name, workflow):
    wanted = expected_values()[name]
    flags = ["--workflow", DATA / "github-actions" / workflow] if workflow else []
    result = longpole.measure("tasks", DATA / name, *flags)
    check_version(result, wanted)
    assert result["edges"]["given" if workflow else "implied"] == wanted["edges"]
    for key in ("wait_s", "naive_wait_s"):
        assert sorted(row[key] for row in result["tasks"]) == sorted(wanted[key].values())


def test_recorded_workflows_have_their_known_values(longpole):
    workflows = {name: wanted for name, wanted in expected_values().items() if "wfformat/" in name}
    assert len(workflows) == 6
    for name, wanted in workflows.items():
        result = longpole.measure("tasks", DATA / name)
        version, = result["versions"]
        got = [version[key] for key in ("tasks", "work_s", "ideal_s", "slowdown")]
        assert got == pytest.approx(
            [wanted[key] for key in ("tasks", "total_work_s", "critical_path_s",
                                     "makespan_over_critical_path")], rel=1e-9)
        assert result["pools"][0]["wait"]["mean_s"] is None
