"""GitHub Actions' jobs, and their edges from workflow files."""

import json

from harness.task_files import analyse, iso, path_of, put, warnings_of


def job(number, name, created, started, completed, **more):
    return {"id": number, "run_id": 7, "run_attempt": 1, "workflow_name": "CI", "name": name,
            "labels": ["linux"], "conclusion": "success", "runner_name": "r", "steps": [{}],
            "created_at": iso(created), "started_at": iso(started), "completed_at": iso(completed),
            **more}


def page(*jobs):
    return {"total_count": 1, "jobs": jobs}


CHAIN = [job(1, "build", 0, 2, 10), job(2, "Test on arm (1, 2)", 11, 15, 40),
         job(3, "Test on x86 (1, 2)", 11, 12, 20), job(4, "ship", 41, 42, 45)]
WORKFLOW = """
name: CI
jobs:
  build: {}
  lint: {needs: build}
  test: {name: "Test on ${{ matrix.arch }}", needs: [lint]}
  ship: {needs: [test]}
"""


def test_needs_cover_every_leg_and_pass_through_a_job_that_was_not_recorded(longpole):
    result, _ = analyse(longpole, put(longpole, "jobs", page(*CHAIN)),
                        "--workflow", put(longpole, "ci.yml", WORKFLOW))
    assert path_of(result) == ["build", "Test on arm (1, 2)", "ship"]
    assert result["versions"][0]["ideal_s"] == 8 + 25 + 3


def test_pages_may_be_joined_slurped_or_apart(longpole):
    pages = [page(*CHAIN[:2]), page(*CHAIN[2:]), page()]
    ways = [[put(longpole, "joined", "".join(map(json.dumps, pages)))],
            [put(longpole, "slurped", pages)], [put(longpole, "bare", CHAIN)],
            [put(longpole, "hooks", "\n".join(json.dumps({"workflow_job": j}) for j in CHAIN))],
            [put(longpole, f"page{n}", one) for n, one in enumerate(pages)]]
    for files in ways:
        result, _ = analyse(longpole, *files, "--workflow", put(longpole, "ci.yml", WORKFLOW))
        assert (result["versions"][0]["id"], result["versions"][0]["ideal_s"]) == ("7", 36)


def test_each_leg_of_a_caller_has_its_own_callee(longpole):
    put(longpole, "ci.yml", "jobs: {os: {uses: ./.github/workflows/os.yml}, end: {needs: os}}")
    put(longpole, "os.yml", "jobs: {make: {}, check: {needs: make}}")
    jobs = page(job(1, "os (a) / make", 0, 0, 5), job(2, "os (b) / make", 0, 0, 30),
                job(3, "os (a) / check", 6, 6, 46), job(4, "os (b) / check", 31, 31, 32),
                job(5, "end", 47, 47, 48))
    result, _ = analyse(longpole, put(longpole, "jobs", jobs),
                        "--workflow", "os.yml", "--workflow", "ci.yml")
    assert path_of(result) == ["os (a) / make", "os (a) / check", "end"]


def test_missing_edges_are_disclosed(longpole):
    put(longpole, "jobs", page(*CHAIN, job(5, "stranger", 0, 1, 2)))
    assert "--workflow" in warnings_of(analyse(longpole, "jobs")[0])
    result, _ = analyse(longpole, "jobs", "--workflow", put(longpole, "ci.yml", WORKFLOW))
    assert 'the first is "stranger"' in warnings_of(result)
    result, _ = analyse(longpole, "jobs", "--workflow", put(longpole, "o.yml", "jobs: {build: {}}"))
    assert "No --workflow file fits" in warnings_of(result)


def test_a_need_that_names_no_job_is_refused_at_its_place(longpole):
    outcome = longpole("tasks", put(longpole, "jobs", page(*CHAIN)), "--workflow",
                       put(longpole, "ci.yml", "jobs:\n  a: {needs: b}\n"), status=2)
    assert 'ci.yml:2:14: needs: this workflow has no job "b"' in outcome.stderr


def test_a_rerun_counts_carried_over_jobs_once(longpole):
    first = page(job(1, "a", 0, 1, 10), job(2, "b", 0, 2, 10, conclusion="failure"))
    second = page(job(3, "a", 100, 1, 10, run_attempt=2), job(4, "b", 100, 103, 110, run_attempt=2))
    result, waits = analyse(longpole, put(longpole, "2", second), put(longpole, "1", first))
    assert waits == {("a", 0): 1, ("b", 0): 2, ("b", 1): 3}
    assert result["records"]["left_out"] == {"carried_over": 1}


def test_rows_that_are_no_work_are_counted(longpole):
    idle = {"runner_name": None, "steps": []}
    jobs = page(job(1, "a", 0, 1, 9), job(1, "a", 0, 1, 9),
                job(2, "report", 5, 5, 5, labels=[], **idle),
                job(3, "b", 9, 9, 8, conclusion="skipped", **idle),
                job(4, "c", 0, 0, 900, conclusion="cancelled", **idle),
                job(5, "d", 0, 1, None, conclusion=None))
    assert analyse(longpole, put(longpole, "jobs", jobs))[0]["records"]["left_out"] == {
        "duplicate": 1, "not_a_job": 1, "skipped": 1, "never_started": 1, "missing_time": 1}


def test_labels_are_a_set_and_repeated_names_stay_apart(longpole):
    jobs = page(job(1, "t", 0, 1, 9, labels=["self-hosted", "GPU"]), job(2, "t", 0, 2, 9),
                job(3, "t", 0, 3, 9, labels=["gpu", "Self-Hosted"]))
    result, waits = analyse(longpole, put(longpole, "jobs", jobs))
    assert {pool["name"]: pool["tasks"] for pool in result["pools"]} == {
        "self-hosted,gpu": 2, "linux": 1}
    assert waits == {("t [self-hosted,gpu]", 0): 1, ("t [linux]", 0): 2,
                     ("t [self-hosted,gpu] #2", 0): 3}


def test_without_a_time_of_creation_the_wait_is_unknown(longpole):
    view = {"jobs": [{"databaseId": 1, "name": "a", "startedAt": iso(0), "completedAt": iso(5)}],
            "databaseId": 9}
    result, waits = analyse(longpole, put(longpole, "view", view))
    assert waits == {("a", 0): None}
    assert (result["versions"][0]["id"], result["versions"][0]["ideal_s"]) == ("9", 5)
