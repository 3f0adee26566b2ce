"""Ninja, Slurm, SWF, Taskcluster and Buildkite, and tables whose columns have other names."""

import shutil
import subprocess

import pytest

from harness.task_files import analyse, iso, moment, path_of, put, warnings_of


def ninja_log(*builds):
    """Each build is a list of (start, end, output, hash) in milliseconds."""
    return "# ninja log v5\n" + "".join(
        f"{start}\t{end}\t{(1_700_000_000_000 + 60_000 * n + end) * 10**6}\t{output}\t{command}\n"
        for n, build in enumerate(builds) for start, end, output, command in build)


FULL = [(0, 100, "b.o", 1), (0, 300, "a.o", 2), (0, 300, "a.d", 2), (300, 500, "app", 3)]


def test_ninjas_builds_are_versions_and_a_command_counts_once(longpole):
    log = ninja_log(FULL, [(0, 90, "b.o", 1), (90, 250, "app", 3)])
    result, _ = analyse(longpole, put(longpole, "log", log))
    assert {v["id"]: (v["critical_path"], v["turnaround_s"]) for v in result["versions"]} == {
        "build 1": (["a.o", "app"], 0.5), "build 2": (["b.o", "app"], 0.25)}
    assert "inferred" in warnings_of(result)


def test_a_compacted_log_is_still_one_build(longpole):
    result, _ = analyse(longpole, put(longpole, "log", ninja_log(FULL[::-1])))
    assert [version["turnaround_s"] for version in result["versions"]] == [0.5]


@pytest.mark.skipif(not shutil.which("ninja"), reason="ninja is not installed")
def test_ninjas_own_graph_gives_the_edges(longpole):
    put(longpole, "build.ninja", "rule make\n  command = sleep $time && touch $out\n"
        "build a b: make\n  time = 0.02\nbuild both: phony b\nbuild c: make\n  time = 0\n"
        "build app: make c || both\n  time = 0\n")
    subprocess.run(["ninja", "-j1"], cwd=longpole.dir, check=True, capture_output=True)
    put(longpole, "graph", subprocess.check_output(["ninja", "-t", "graph"], cwd=longpole.dir))
    result, _ = analyse(longpole, ".ninja_log", "--graph", "graph", "--what-if=task:a=1h")
    runs = {row["id"]: row["run_s"] for row in result["tasks"]}
    assert set(runs) == {"a", "c", "app"} and result["edges"]["inferred"] == 0
    assert result["versions"][0]["ideal_s"] == pytest.approx(
        max(runs["a"], runs["c"]) + runs["app"])
    assert "none of the outputs" in longpole("tasks", "graph", status=2).stderr


def local(seconds):
    return iso(seconds)[:-1]


SACCT = [["JobID", "JobName", "Partition", "Submit", "Eligible", "Start", "End", "State"],
         ["1", "fit", "gpu", local(0), local(60), local(100), local(200), "REQUEUED"],
         ["1", "fit", "gpu", local(200), local(200), local(230), local(300), "COMPLETED"],
         ["1.batch", "batch", "", local(230), local(230), local(230), local(300), "COMPLETED"],
         ["2_1", "a|b", "cpu", local(0), local(0), local(7), local(9), "FAILED"],
         ["3", "late", "cpu", local(0), local(0), "None", local(900), "CANCELLED by 5"],
         ["4", "new", "cpu", local(0), "Unknown", "Unknown", "Unknown", "PENDING"]]


@pytest.mark.parametrize("spell", [
    "|".join, lambda row: "|".join(row) + "|", ",".join,
    lambda row: " ".join(cell.rjust(19) for cell in row)
    + ("\n" + " ".join(["-" * 19] * 8) if row is SACCT[0] else "")],
    ids=["-P", "-p", "spreadsheet", "fixed"])
def test_sacct_waits_from_eligibility_and_counts_no_step(longpole, spell):
    result, waits = analyse(longpole, put(longpole, "sacct", "".join(
        spell(row) + "\n" for row in SACCT)))
    assert waits == {("1", 0): 40, ("1", 1): 30, ("2_1", 0): 7}
    assert result["records"]["left_out"] == {"job_step": 1, "never_started": 1, "missing_time": 1}
    assert {job["name"] for job in result["jobs"]} == {"fit", "a|b"}


def test_sacct_as_json_and_without_its_times(longpole):
    at = int(moment(0).timestamp())
    jobs = {"jobs": [{"job_id": 5, "partition": "gpu", "steps": [{"time": {"start": 1}}], "time": {
        "submission": at, "eligible": at + 5, "start": at + 25, "end": at + 30}}]}
    assert analyse(longpole, put(longpole, "jobs", jobs))[1] == {("5", 0): 20}
    bare = put(longpole, "bare", "JobID|JobName|State\n1|a|COMPLETED\n")
    assert "lacks Start or End" in longpole("tasks", bare, status=2).stderr


def swf(*jobs):
    return "".join(
        f"{number} {submit} {wait} {run} {cores} -1 -1 -1 -1 -1 {status} 1 1 1 -1 -1 -1 -1\n"
        for number, submit, wait, run, cores, status in jobs)


def test_swf_jobs_queue_for_processors(longpole):
    log = "; MaxProcs: 8\n" + swf((1, 0, "-0.0", 100, 6, 1), (2, 0, 100, 50.5, 4, 0),
                                  (3, 0, 0, 10, 2, 1), (3, 0, 0, 5, 2, 2), (4, 5, 20, -1, -1, 5))
    result, waits = analyse(longpole, put(longpole, "log", log), "--what-if=hosts:machine=+1",
                            "--what-if=hosts:machine=12")
    assert waits == {("1", 0): 0, ("2", 0): 100, ("3", 0): 0}
    assert result["records"]["left_out"] == {"part_of_a_job": 1, "never_started": 1}
    assert [(row["recorded_hosts"], row["changed"]["max_wait_s"])
            for row in result["what_ifs"]] == [(8, 100), (8, 0)]
    assert "log:2: field 4" in longpole(
        "tasks", put(longpole, "log", swf((1, 0, 0, 1, 1, 1)) + "2 0 0\n"), status=2).stderr


def cluster_task(id, needs, *runs):
    return {"status": {"taskId": id, "taskGroupId": "G", "provisionerId": "p", "workerType": "w",
                       "runs": [{"runId": n, "state": "completed", "scheduled": iso(scheduled),
                                 "started": iso(started), "resolved": iso(resolved)}
                                for n, (scheduled, started, resolved) in enumerate(runs)]},
            "task": {"dependencies": needs, "metadata": {"name": id.lower()}}}


def test_taskclusters_pages_runs_and_edges(longpole):
    first = put(longpole, "1", {"taskGroupId": "G", "continuationToken": "x", "tasks": [
        cluster_task("B", ["A", "cached"], (11, 15, 20), (20, 22, 50)), cluster_task("C", ["B"])]})
    last = put(longpole, "2", {"taskGroupId": "G", "tasks": [cluster_task("A", [], (0, 1, 10))]})
    result, waits = analyse(longpole, first, last)
    assert waits == {("A", 0): 1, ("B", 0): 4, ("B", 1): 2}
    assert (path_of(result), result["pools"][0]["name"]) == (["A", "B"], "p/w")
    assert (result["partial_versions"], analyse(longpole, first)[0]["partial_versions"]) == (0, 1)


def test_buildkites_wait_steps_retries_and_queues(longpole):
    def script(id, name, runnable, started, finished, **more):
        return {"id": id, "type": "script", "name": name, "agent_query_rules": ["queue=mac"],
                "created_at": iso(0), "runnable_at": iso(runnable), "started_at": iso(started),
                "finished_at": iso(finished), **more}
    build = {"number": 3, "pipeline": {"slug": "app"}, "jobs": [
        script("1", "build", 0, 2, 30), script("2", "lint", 0, 1, 5), {"id": "3", "type": "waiter"},
        script("4", "test", 31, 34, 40, retried_in_job_id="5"), script("5", "test", 41, 45, 100),
        script("6", "ship", 101, 106, 110), script("7", "never", None, None, None, state="broken")]}
    result, waits = analyse(longpole, put(longpole, "builds", [build]))
    assert waits == {("build", 0): 2, ("lint", 0): 1, ("test", 0): 3, ("test", 1): 4,
                     ("ship", 0): 5}
    assert path_of(result) == ["build", "test", "ship"]
    assert (result["versions"][0]["id"], result["pools"][0]["name"]) == ("app#3", "mac")


def test_flags_name_a_tables_columns(longpole):
    put(longpole, "t.csv", "Was,Ab,Von,Bis\na,1,3,4\n")
    flags = [f"--column={pair}" for pair in ("id=Was", "scheduled=Ab", "start=Von", "finish=Bis")]
    assert analyse(longpole, "t.csv", *flags, "--unit=min")[1] == {("a", 0): 120}
    assert 'no column "Wo"' in longpole("tasks", "t.csv", *flags, "--column=pool=Wo",
                                        status=2).stderr
    assert "ROLE=COLUMN" in longpole("tasks", "t.csv", "--column=colour=Ab", status=2).stderr


def test_a_column_that_looks_like_a_queue_time_is_used_or_asked_about(longpole):
    put(longpole, "dates.csv", f"id,enqueued,start,end\na,{iso(0)},{iso(9)},{iso(10)}\n")
    result, waits = analyse(longpole, "dates.csv")
    assert waits == {("a", 0): 9} and '"enqueued"' in warnings_of(result)
    put(longpole, "t.csv", "id,queue_time,start,end\na,2,9,10\n")
    assert "looks like a queue time" in longpole("tasks", "t.csv", status=2).stderr
    assert [analyse(longpole, "t.csv", f"--column={pair}")[1]["a", 0] for pair in (
        "scheduled=queue_time", "wait=queue_time", "scheduled=")] == [7, 2, None]


def test_day_numbers_are_dates_or_an_error(longpole):
    put(longpole, "t.csv", "id,scheduled,start,finish\na,45366.375,45366.4583333,45366.5\n")
    assert "--unit day" in longpole("tasks", "t.csv", status=2).stderr
    result, waits = analyse(longpole, "t.csv", "--unit=day")
    assert waits == {("a", 0): 7200} and result["from_s"] == moment(-3 * 3600).timestamp()


def test_a_trace_is_not_taken_for_a_table(longpole):
    spans = [{"traceId": "1", "id": "2", "name": "get", "timestamp": 1, "duration": 5000}]
    assert "longpole trace" in longpole("tasks", put(longpole, "t", spans), status=2).stderr


def test_ids_that_differ_little_come_back_whole(longpole):
    ids = [f"{'long_prefix_' * n}{middle}{'_long_suffix' * m}"
           for n in (0, 2, 30) for m in (0, 2, 30) for middle in ("a", "ab", "b", "_")]
    rows = "".join(f"{id},0,{n},{n + 1},{ids[n - 1] if n else ''}\n" for n, id in enumerate(ids))
    table = put(longpole, "t.csv", "id,scheduled,start,finish,depends_on\n" + rows)
    assert path_of(analyse(longpole, table)[0]) == ids


def test_dates_before_the_starts_are_pointed_out_under_any_name(longpole):
    table = "id,in_line,started,ended\na,2024-01-01 09:00,2024-01-01 10:00,2024-01-01 11:00\n"
    result, _ = analyse(longpole, put(longpole, "t.csv", table))
    assert "--column 'scheduled=in_line'" in warnings_of(result)
