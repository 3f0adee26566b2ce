"""Statistics of waits, the events that show in them, comparisons and replays."""

import json
import math
import random
from pathlib import Path

import pytest

from harness.binary import REPOSITORY
from harness.task_tables import analyse, arrivals, by_id, serve, task, write_table

HOUR = 3600
EXAMPLE = REPOSITORY / "examples/ci-tasks.csv"


def test_percentiles_are_exact_and_shares_are_of_waits_strictly_over(longpole):
    rng = random.Random(1)
    waits = sorted([600, 3600, *(rng.randrange(40_000) for _ in range(4999))])
    tasks = [task(f"t{i}", 0, wait, wait + 1) for i, wait in enumerate(waits)]
    rng.shuffle(tasks)
    pool, = analyse(longpole, tasks)["pools"]
    assert pool["wait"] == pytest.approx({
        "mean_s": sum(waits) / len(waits), "max_s": waits[-1],
        **{f"p{p}_s": waits[math.ceil(len(waits) * p / 100) - 1] for p in (50, 90, 99)}})
    assert [(over["threshold_s"], over["tasks"]) for over in pool["over"]] == [
        (limit, sum(wait > limit for wait in waits)) for limit in (600, 3600, 28800)]
    assert [bar["tasks"] for bar in pool["histogram"][1:]] == [
        sum(bar["from_s"] < wait <= bar["to_s"] for wait in waits) for bar in pool["histogram"][1:]]


MIXED = [task("a", 0, 10, 20, pool="p", priority=5, state="warm", requester="patch"),
         task("b", HOUR, HOUR + 30, HOUR + 40, "a", pool="q", priority=5, state="cold",
              requester="gitter_request", task_group="g"),
         task("c", HOUR, HOUR + 50, HOUR + 60, pool="q", version="w", priority=0, state="cold")]


@pytest.mark.parametrize("by, means", [
    ("pool", {"p": 10, "q": 40}), ("hour", {"00:00": 10, "01:00": 40}),
    ("priority", {"0": 50, "5": 20}), ("group", {"g": 30, "(none)": 30}),
    ("version", {"v": 20, "w": 50}), ("kind", {"patch": 10, "mainline": 30, "(none)": 50}),
    ("state", {"warm": 10, "cold": 40})])
def test_waits_are_broken_down(longpole, by, means):
    breakdown, = analyse(longpole, MIXED, "--by", by)["breakdowns"]
    assert {row["name"]: row["wait"]["mean_s"] for row in breakdown["classes"]} == means


@pytest.mark.parametrize("flags, ids, reason", [
    (["--from", "1h"], "bc", "outside_window"), (["--to", "3600"], "a", "outside_window"),
    (["--pool", "q*"], "bc", "other_pool"), (["--version", "w"], "c", "other_version"),
    (["--exclude-groups"], "ac", "task_group"), (["--exclude-group", "g"], "ac", "task_group")])
def test_a_filter_counts_what_it_leaves_out(longpole, flags, ids, reason):
    result = analyse(longpole, MIXED, *flags)
    assert sorted(row["id"] for row in result["tasks"]) == list(ids)
    assert result["records"]["left_out"] == {reason: 3 - len(ids)}


def test_a_task_that_is_filtered_out_still_corrects_waits(longpole):
    result = analyse(longpole, [task("a", 0, 0, 90), task("b", 0, 100, 110, "a", pool="q")],
                     "--pool", "q")
    assert (result["pools"][0]["wait"]["max_s"], result["versions"][0]["ideal_s"]) == (10, 100)


def test_the_timeline_has_waits_and_mean_counts_by_five_minutes(longpole):
    result = analyse(longpole, [task("a", 0, 60, 450), task("b", 0, 240, 300),
                                task("c", 150, 300, 360, pool="q")])
    assert by_id(result["pools"], "name")["p"]["timeline"] == dict(
        at_s=[0, 300], mean_wait_s=[150, None], max_wait_s=[240, None], waiting=[1, 0],
        running=[1, 0.5])
    assert result["overall"]["timeline"] == dict(
        at_s=[0, 300], mean_wait_s=[150, 150], max_wait_s=[240, 150], waiting=[1.5, 0],
        running=[1, 0.7])


@pytest.mark.parametrize("flags, message", [
    (["--pool", "linx"], 'the nearest is "linux"'), (["--by", "colour"], "no task has a value"),
    (["--by", "pool,hour"], "For several, repeat --by"),
    (["--by", "secret"], "never shown"), (["--from", "2030-01-01"], "16 outside window"),
    (["--compare", "mac"], "second side"), (["--what-if", "hosts:mac=-1"], "none of its 1 hosts"),
    (["--what-if", "mac=2"], "hosts:POOL=N"), (["--what-if", "task:iu=2x"], 'nearest is "ui"'),
    (["--interval", "90s"], "whole number of minutes"), (["--per-task", EXAMPLE], "also an input")])
def test_a_bad_question_is_refused(longpole, flags, message):
    assert message in longpole("tasks", EXAMPLE, *flags, status=2).stderr


def events(result):
    return [(event["kind"], event["running"]) for event in result["events"]]


def test_a_pool_at_its_cap_with_a_growing_queue_is_pointed_out(longpole):
    rng = random.Random(2)
    jobs = [*arrivals(rng, 4, 0, HOUR), *arrivals(rng, 12, HOUR, 2 * HOUR)]
    result = analyse(longpole, serve(jobs, hosts=40, handover=3))
    assert events(result) == [("host_cap", 40)]
    assert HOUR <= result["events"][0]["from_s"] <= 1.25 * HOUR


@pytest.mark.parametrize("per_minute", [15, 25], ids=["no_backlog", "backlog"])
def test_a_sudden_loss_of_hosts_is_pointed_out(longpole, per_minute):
    """Sixty of a hundred hosts die with their tasks, and are replaced after twenty minutes."""
    free, tasks = [0] * 100, []
    for number, (arrival, run) in enumerate(arrivals(random.Random(3), per_minute, 0, 2 * HOUR)):
        free = [HOUR + 1200 if host < 60 and HOUR <= max(at, arrival) < HOUR + 1200 else at
                for host, at in enumerate(free)]
        host = free.index(min(free))
        start = max(arrival, free[host])
        free[host] = min(start + run, HOUR) if host < 60 and start < HOUR else start + run
        tasks.append(task(f"t{number}", arrival, start, free[host]))
    loss, = (event for event in analyse(longpole, tasks)["events"]
             if event["kind"] == "capacity_loss")
    assert abs(loss["from_s"] - HOUR) <= 60 and loss["running_after"] == pytest.approx(40, abs=1)


def test_small_pools_whose_tasks_end_together_by_chance_have_lost_nothing(longpole):
    """Hosts are unlimited, and waits and runs are random."""
    rng = random.Random(7)
    tasks = []
    for number in range(30_000):
        start = 30 * number + round(rng.expovariate(1 / 650))
        tasks.append(task(f"t{number}", 30 * number, start, start + round(rng.expovariate(1 / 600)),
                          pool=f"p{rng.randrange(10)}"))
    assert events(longpole.measure("tasks", write_table(longpole, tasks), "--max-tasks=0")) == []


def test_a_lasting_loss_of_a_small_pool_is_pointed_out(longpole):
    """Four hosts work through a backlog of ten-minute tasks, and are gone for the third hour."""
    starts = [at for at in range(0, 5 * HOUR, 600) if not 2 * HOUR <= at < 3 * HOUR]
    tasks = [task(f"t{at}.{host}", 0, at, at + 600) for at in starts for host in range(4)]
    loss, = (event for event in analyse(longpole, tasks)["events"]
             if event["kind"] == "capacity_loss")
    assert (loss["from_s"], loss["running"], loss["running_after"]) == (2 * HOUR, 4, 0)


@pytest.mark.parametrize("busy_share", [0.02, 0.15])
def test_failures_are_blamed_on_load_only_if_they_rise_with_it(longpole, busy_share):
    rng = random.Random(4)
    tasks = serve([job for hour in range(8) for job in
                   arrivals(rng, 20 if hour % 2 else 5, hour * HOUR, (hour + 1) * HOUR)], 1000)
    for row in tasks:
        share = busy_share if row["start"] // HOUR % 2 else 0.02
        row["status"] = "failed" if rng.random() < share else "success"
    found = analyse(longpole, tasks)["events"]
    assert [event["kind"] for event in found] == ["failures_under_load"] * (busy_share > 0.02)
    for event in found:
        assert 25 < event["running"] < 100
        assert event["failure_share_above"] == pytest.approx(0.15, abs=0.04)


def test_two_periods_differ_by_welchs_interval(longpole):
    stats = pytest.importorskip("scipy.stats")
    rng = random.Random(5)
    sides = [[rng.randrange(top) for _ in range(count)] for top, count in ((100, 12), (300, 9))]
    tasks = [task("t", at, at + wait, at + wait + 100, version=f"v{at}")
             for side, waits in enumerate(sides) for at, wait in enumerate(waits, side * 1000)]
    slowdown = analyse(longpole, tasks, "--compare", "..1000", "--compare", "1000..")[
        "comparisons"][0]["differences"][0]
    first, second = ([1 + wait / 100 for wait in waits] for waits in sides)
    for bound in ("low", "high"):
        shifted = [value - slowdown[bound] for value in second]
        assert stats.ttest_ind(first, shifted, equal_var=False).pvalue == pytest.approx(0.05)
    assert slowdown["low"] < slowdown["difference"] < slowdown["high"]


def test_pools_that_differ_only_by_luck_are_seldom_told_apart(longpole):
    """Waits wander slowly, so versions that are close in time are not independent."""
    rng = random.Random(6)
    tasks = []
    for pool in range(80):
        level = rng.gauss(0, 1)
        for at in range(200):
            level = 0.8 * level + rng.gauss(0, 0.6)
            start = at * 60 + round(500 + 80 * level)
            tasks.append(task("t", at * 60, start, start + 100, "", f"{pool}.{at}", f"p{pool}"))
    result = longpole.measure("tasks", write_table(longpole, tasks), "--max-versions=1",
                              "--max-tasks=0", *(f"--compare=p{pool}" for pool in range(80)))
    slowdowns = [comparison["differences"][0] for comparison in result["comparisons"]]
    assert len(slowdowns) == 40
    assert sum(not row["low"] <= 0 <= row["high"] for row in slowdowns) <= 6  # Of 2 expected.


def mean_wait(tasks):
    return sum(row["start"] - row["scheduled"] for row in tasks) / len(tasks)


@pytest.mark.parametrize("change, hosts", [("15", 15), ("+2", 12), ("-1", 9), ("2x", 20)])
def test_a_replay_gives_what_that_many_hosts_would_have_done(longpole, change, hosts):
    jobs = list(arrivals(random.Random(7), 2.5, 0, 3 * HOUR))
    what_if, = analyse(longpole, serve(jobs, 10), f"--what-if=hosts:p={change}")["what_ifs"]
    assert (what_if["recorded_hosts"], what_if["hosts"], what_if["error_s"]) == (10, hosts, 0)
    assert what_if["changed"]["mean_wait_s"] == pytest.approx(mean_wait(serve(jobs, hosts)))


def test_a_replay_learns_the_time_that_a_host_takes_between_tasks(longpole):
    jobs = list(arrivals(random.Random(8), 10, 0, 3 * HOUR))
    what_if, = analyse(longpole, serve(jobs, 40, 10), "--what-if=hosts:p=45")["what_ifs"]
    assert what_if["error_share"] < 0.05
    wanted_s = mean_wait(serve(jobs, 45, 10))
    assert what_if["changed"]["mean_wait_s"] == pytest.approx(wanted_s, rel=0.05)


def test_a_replay_reports_waits_that_it_cannot_explain(longpole):
    tasks = [task("a", 0, 0, 10), task("b", 20, 20, 30), task("c", 40, 130, 140)]
    what_if, = analyse(longpole, tasks, "--what-if=hosts:p=2")["what_ifs"]
    assert (what_if["error_s"], what_if["unexplained_share"]) == (0, 1)
    assert what_if["changed"]["mean_wait_s"] == 30
    assert "rough guide" in " ".join(
        longpole("tasks", "tasks.csv", "--what-if=hosts:p=2").stdout.split())


@pytest.mark.parametrize("scheduled", [0, 102], ids=["at_once", "when_unblocked"])
def test_a_faster_task_helps_until_another_is_the_long_pole(longpole, scheduled):
    tasks = [task("slow", 0, 0, 100), task("other", 0, 0, 60, pool="q"),
             task("last", scheduled, 107, 117, "slow other", pool="r")]
    result = analyse(longpole, tasks, "--what-if=task:slow=-10s", "--what-if=task:slow=4x")
    idle = 2 if scheduled else 0
    assert [(row["unchanged"]["mean_turnaround_s"], row["changed"]["mean_turnaround_s"])
            for row in result["what_ifs"]] == [(117 - idle, 107 - idle), (117 - idle, 77 - idle)]


def test_a_large_result_is_bounded_and_keeps_the_longest_wait(longpole):
    count = 160_000
    with open(longpole.dir / "many.csv", "w") as out:
        out.write("id,version,pool,scheduled,start,finish\n")
        out.writelines(f"t{i},v{i // 8},p,{i},{i + (9999 if i == 77_777 else 1)},{i + 10_000}\n"
                       for i in range(count))
    result = longpole("tasks", "many.csv", "-o", "r.json", "--max-versions=50").result
    bars = [bar.split(",") for line in result["gantt"]["bars"] for bar in line.split()]
    assert (result["version_total"], len(result["versions"]), len(result["tasks"])) == (
        count / 8, 50, 5000)
    assert len(bars) < 90_000 and max(int(bar[1]) for bar in bars) == 9_999_000
    assert (longpole.dir / "r.json").stat().st_size < 6e6


def test_a_saved_result_redraws_the_same_report(longpole):
    first = longpole("tasks", EXAMPLE, "--what-if=hosts:mac=2", "--compare=linux", "--compare=mac",
                     "--by=status", "-o", "r.json", "--html", "first.html")
    longpole("report", "r.json", "--format=html", "-o", "again.html")
    assert (longpole.dir / "again.html").read_text() == (longpole.dir / "first.html").read_text()
    assert longpole("report", "r.json").stdout == first.stdout
    assert max(map(len, first.stdout.splitlines())) <= 100


def test_a_version_1_tasks_result_opens_whole(longpole):
    path = Path(__file__).with_name("saved") / "tasks-v1.json"
    lines = longpole("report", path, "--format=csv").stdout.splitlines()
    versions = json.loads(path.read_text())["versions"]
    assert [line for line in lines if ",turnaround_s," in line] == [
        f"version,{version['id']},turnaround_s,{version['turnaround_s']:g}" for version in versions]
    assert len(versions) == 3 and "2 hosts instead of 1" in " ".join(
        longpole("report", path).stdout.split())
