"""What to fix first, replays, inferred edges, partial listings and comparisons of jobs."""

import heapq
import math
import random
import statistics

import pytest

from harness.task_files import analyse, iso, path_of, put, warnings_of
from harness.task_tables import task, write_table


def job(number, name, created, started, completed, steps=(), **more):
    at, listed = started, []
    for step, seconds in steps:
        listed.append({"name": step, "started_at": iso(at), "completed_at": iso(at + seconds)})
        at += seconds
    return {"id": number, "run_id": 7, "workflow_name": "CI", "name": name, "labels": ["linux"],
            "conclusion": "success", "runner_name": "r", "steps": listed,
            "created_at": iso(created), "started_at": iso(started), "completed_at": iso(completed),
            **more}


def github(longpole, jobs, *flags, workflow=None):
    if workflow:
        flags += ("--workflow", put(longpole, "ci.yml", workflow))
    return analyse(longpole, put(longpole, "jobs", {"jobs": jobs}), *flags)[0]


def advice_of(result):
    return [(row["kind"], row["task"], row["step"], row["saves_s"]) for row in result["advice"]]


def test_a_step_saves_only_until_another_job_is_the_long_pole(longpole):
    jobs = [job(1, "test", 0, 0, 600, [("install", 540), ("run", 60)]), job(2, "lint", 0, 0, 200)]
    result = github(longpole, jobs, "--what-if=step:install=40s")
    assert advice_of(result) == [("step", "test", "install", 400), ("step", "test", "run", 60)]
    assert result["advice"][0]["half_saves_s"] == 270
    assert result["what_ifs"][0]["changed"]["mean_turnaround_s"] == 200
    assert longpole("tasks", "jobs").stdout.startswith("Fix first, to save up to 6.67 min")


def test_the_legs_of_a_matrix_are_one_job_unless_one_stands_out(longpole):
    def legs(*seconds):
        return [job(n, f"test ({n})", 0, 0, each) for n, each in enumerate(seconds)]
    assert advice_of(github(longpole, legs(100, 99, 98))) == [("job", "test", None, 100)]
    assert advice_of(github(longpole, legs(20, 100, 10))) == [("job", "test (1)", None, 80)]


def test_edges_are_inferred_and_said_to_be(longpole):
    result = github(longpole, [job(1, "build", 0, 0, 100), job(2, "docs", 0, 0, 30),
                               job(3, "test", 101, 101, 401), job(4, "ship", 402, 402, 452)])
    assert path_of(result) == ["build", "test", "ship"]
    # Ship is where the branches meet, so it follows docs too.
    assert result["edges"]["inferred"] == 3 and "inferred" in warnings_of(result)
    edge = next(row for row in result["advice"] if row["kind"] == "edge")
    # The second between build and test, in which nothing was scheduled, now counts.
    assert (edge["task"], edge["needs"], edge["saves_s"]) == ("test", "build", 99)


ONE_AT_A_TIME = [job(n, f"test ({n})", 0, 100 * n, 100 * n + 100) for n in range(4)]


@pytest.mark.parametrize("key, named", [("strategy: {max-parallel: 1}", "max-parallel: 1"),
                                        ("concurrency: {group: lab}", 'group "lab"')])
def test_more_hosts_do_not_lift_a_limit(longpole, key, named):
    result = github(longpole, ONE_AT_A_TIME, "--what-if=hosts:linux=4",
                    workflow=f"jobs: {{test: {{{key}}}}}")
    what_if, = result["what_ifs"]
    assert what_if["changed"]["mean_turnaround_s"] == 400 and named in what_if["limit"]
    assert advice_of(result) == [("limit", None, None, 300), ("job", "test", None, 200)]


def test_without_a_limit_the_pool_is_what_to_fix(longpole):
    first = github(longpole, ONE_AT_A_TIME)["advice"][0]
    assert (first["pool"], first["saves_s"], first["half_saves_s"]) == ("linux", 300, 200)


def test_a_run_behind_another_of_its_group_does_not_wait_for_a_host(longpole):
    jobs = [job(1, "a", 0, 0, 100, head_branch="x"),
            job(2, "a", 10, 102, 202, run_id=8, head_branch="x")]
    result = github(longpole, jobs, "--what-if=hosts:linux=2",
                    workflow="name: CI\nconcurrency: ci-${{ github.ref }}\njobs: {a: {}}")
    assert result["overall"]["wait"]["max_s"] == 2
    assert result["what_ifs"][0]["changed"]["mean_turnaround_s"] == (100 + 192) / 2


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_service_is_reproduced_and_enough_hosts_end_the_queue(longpole, seed):
    rng = random.Random(seed)
    pending = sorted((rng.randrange(3000) for _ in range(200)), reverse=True)
    free, queue, tasks = [0] * 4, [], []
    while pending or queue:
        now = free[0] if queue else max(free[0], pending[-1])
        while pending and pending[-1] <= now:
            queue.append(pending.pop())
        arrival = queue.pop(rng.randrange(len(queue)))
        start = max(now, arrival)
        tasks.append(task(f"t{len(tasks)}", arrival, start, start + rng.randint(50, 150),
                          version=f"v{len(tasks)}"))
        heapq.heapreplace(free, tasks[-1]["finish"])
    what_if, = longpole.measure("tasks", write_table(longpole, tasks),
                                "--what-if=hosts:p=200")["what_ifs"]
    assert what_if["unchanged"] == what_if["recorded"]
    assert what_if["recorded"]["mean_wait_s"] > 500 and what_if["changed"]["max_wait_s"] == 0


def workflow_of(makespan):
    """Two tasks of 10 s, one after the other."""
    return {"workflow": {"makespan": makespan, "tasks": [
        {"name": "a", "runtime": 10, "parents": []},
        {"name": "b", "runtime": 10, "parents": ["a"]}]}}


def test_wfformat_is_replayed_to_its_makespan_or_gets_no_figure(longpole):
    def what_if(makespan):
        return longpole.measure("tasks", put(longpole, "wf.json", workflow_of(makespan)),
                                "--what-if=task:a=2x")["what_ifs"][0]
    fitted = what_if(30)
    assert (fitted["overhead_s"], fitted["changed"]["mean_turnaround_s"]) == pytest.approx(
        (5, 25), rel=1e-4)
    too_short = what_if(15)
    assert too_short["withheld"] and too_short["changed"]["mean_turnaround_s"] is None


def test_one_page_is_not_the_whole_run(longpole):
    pages = [put(longpole, f"page{n}", {"total_count": 4, "jobs": ONE_AT_A_TIME[n:n + 2]})
             for n in (0, 2)]
    copy = put(longpole, "copy", (longpole.dir / "page0").read_text())
    for files in (pages[:1], [pages[0], copy]):
        result, _ = analyse(longpole, *files)
        version, = result["versions"]
        assert version["partial"] and version["slowdown"] is None and result["advice"] == []
        assert "it has 4 jobs, and the input holds 2" in warnings_of(result)
    assert analyse(longpole, *pages)[0]["partial_versions"] == 0


def test_a_comparison_names_the_job_and_the_step_that_changed(longpole):
    jobs = []
    for run in range(10):
        at, slow = 1000 * run, 300 if run >= 5 else 100
        jobs += [job(2 * run, "lint", at, at, at + 50 + run % 3, run_id=run),
                 job(2 * run + 1, "test", at, at, at + slow + 20 + run % 5,
                     [("fetch", 20), ("run", slow)], run_id=run)]
    comparison, = github(longpole, jobs, f"--compare=..{iso(5000)}",
                         f"--compare={iso(5000)}..")["comparisons"]
    by_measure = {row["measure"]: row for row in comparison["differences"]}
    assert by_measure["turnaround_s"]["difference"] == pytest.approx(200)
    changed, = comparison["jobs"]
    assert (changed["name"], changed["step"]) == ("test", "run")
    assert (changed["first_s"], changed["second_s"]) == pytest.approx((122, 322))


def test_a_small_pipeline_gets_one_chart(longpole):
    longpole("tasks", put(longpole, "jobs", {"jobs": ONE_AT_A_TIME}), "--html", "page.html")
    page = (longpole.dir / "page.html").read_text()
    assert "Tasks by scheduled time" in page
    assert "Waits in " not in page and "Waits over time" not in page


def served(jobs, size, backfills=False):
    """A scheduler to check replays against. Each job is (arrival, run time, cores, its need)."""
    now, times, ready = 0, {}, {}
    while len(times) < len(jobs):
        for n, (arrival, _, _, need) in enumerate(jobs):
            if arrival <= now and (need is None or times.get(need, (0, math.inf))[1] <= now):
                ready.setdefault(n, now)
        free = size - sum(jobs[n][2] for n, (_, finish) in times.items() if finish > now)
        for n in (n for n in ready if n not in times):
            if jobs[n][2] <= free:
                free -= jobs[n][2]
                times[n] = (now, now + jobs[n][1])
            elif not backfills:
                break
        now = min(at for at in [each[0] for each in jobs] + [end for _, end in times.values()]
                  if at > now)
    return [times[n] for n in range(len(jobs))]


@pytest.mark.parametrize("hosts", [2, 4])
def test_a_free_host_goes_to_the_task_that_is_then_waiting(longpole, hosts):
    rng = random.Random(1)
    jobs = []
    for arrival in sorted(rng.sample(range(400_000), 30)):
        jobs += [(arrival, rng.randint(5000, 20_000), 1, None),
                 (arrival, rng.randint(20_000, 40_000), 1, len(jobs))]
    tasks = [task(f"t{n}", jobs[n][0], *times, version=f"v{n // 2}",
                  depends_on=f"t{n - 1}" if n % 2 else "")
             for n, times in enumerate(served(jobs, 3))]
    what_if, = longpole.measure("tasks", write_table(longpole, tasks),
                                f"--what-if=hosts:p={hosts}")["what_ifs"]
    truth = statistics.mean(finish - jobs[n][0]
                            for n, (_, finish) in enumerate(served(jobs, hosts)) if n % 2)
    assert what_if["changed"]["mean_turnaround_s"] == pytest.approx(truth)


@pytest.mark.parametrize("backfills", [False, True])
@pytest.mark.parametrize("cores", [24, 40])
def test_gaps_are_filled_if_the_record_shows_that_they_were(longpole, backfills, cores):
    rng = random.Random(2)
    jobs = [(arrival, rng.randint(100, 4000), rng.choice([1, 1, 2, 4, 8, 16]), None)
            for arrival in sorted(rng.sample(range(40_000), 120))]
    rows = [f"{n + 1}|{iso(arrival)[:19]}|{iso(start)[:19]}|{iso(finish)[:19]}|{width}|p\n"
            for n, ((arrival, _, width, _), (start, finish))
            in enumerate(zip(jobs, served(jobs, 32, backfills)))]
    listing = put(longpole, "sacct", "JobID|Submit|Start|End|NCPUS|Partition\n" + "".join(rows))
    what_if, = longpole.measure("tasks", listing, f"--what-if=hosts:p={cores}")["what_ifs"]
    truth = statistics.mean(finish - each[0]
                            for each, (_, finish) in zip(jobs, served(jobs, cores, backfills)))
    assert what_if["unchanged"] == what_if["recorded"]
    assert what_if["changed"]["mean_turnaround_s"] == pytest.approx(truth,
                                                                    rel=0.1 if backfills else 1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_a_record_that_no_scheduler_explains_is_still_reproduced(longpole, seed):
    rng = random.Random(seed)
    jobs = []
    for n in range(300):
        created = rng.randrange(2000)
        started = created + rng.choice([0, 2, rng.randrange(400)])
        jobs.append(job(n, f"test ({n})", created, started, started + rng.randrange(90),
                        run_id=n % 30, labels=[rng.choice("ab")]))
    what_if, = github(longpole, jobs, "--what-if=hosts:a=2x",
                      workflow="jobs: {test: {strategy: {max-parallel: 3}}}")["what_ifs"]
    assert what_if["unchanged"] == what_if["recorded"]


def saving_of(result, name):
    return next(row["saves_s"] for row in result["advice"] if (row["kind"], row["task"]) == (
        "job", name))


def test_the_job_in_which_branches_meet_needs_them_all(longpole):
    def run(number, unit_s):
        times = {"build": (0, 100), "e2e": (100, 600), "unit": (100, 100 + unit_s),
                 "ship": (600, 610)}
        return [job(4 * number + n, name, start, start, finish, run_id=number)
                for n, (name, (start, finish)) in enumerate(times.items())]
    assert saving_of(github(longpole, run(0, 400)), "e2e") == 100
    # The second run shows that ship does not wait for unit.
    result = github(longpole, run(0, 400) + run(1, 505))
    assert result["edges"]["inferred"] == 6


def test_an_edge_that_one_run_shows_counts_in_the_others(longpole):
    jobs = []
    for run, (a, b) in enumerate([(300, 200), (200, 300)]):
        jobs += [job(n + 4 * run, name, start, start, finish, run_id=run)
                 for n, (name, start, finish) in enumerate(
                     [("a", 0, a), ("b", 0, b), ("both", 300, 400), ("docs", 0, 50)])]
    assert saving_of(github(longpole, jobs), "a") == 50


def test_a_matrix_that_queues_beside_idle_hosts_has_a_limit(longpole):
    result = github(longpole, ONE_AT_A_TIME + [job(9, "lint", 0, 0, 50)])
    assert advice_of(result)[0] == ("limit", None, None, 300)
    assert all(row["kind"] != "pool" for row in result["advice"])


@pytest.mark.parametrize("kept, status", [(10, 0), (9, 0), (4, 1)])
def test_a_job_that_is_skipped_in_most_versions_fails_the_gate(longpole, kept, status):
    for name, count in (("before", 10), ("after", kept)):
        jobs = [job(n, "build", 1000 * n, 1000 * n, 1000 * n + 600, run_id=n) for n in range(10)]
        jobs += [job(10 + n, "test", 1000 * n, 1000 * n, 1000 * n + 300, run_id=n)
                 for n in range(count)]
        longpole("tasks", put(longpole, name, {"jobs": jobs}), "-o", f"{name}.json")
    longpole("baseline", "before.json", "-o", "base.json", "--reason", "first")
    gate = longpole("gate", "after.json", "--baseline", "base.json", status=status)
    assert status == 0 or "runs_per_version" in gate.stdout
