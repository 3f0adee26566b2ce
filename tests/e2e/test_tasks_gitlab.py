"""GitLab's jobs, and the edges that their stages imply."""

from harness.task_files import analyse, iso, path_of, put, warnings_of


def job(number, name, stage, started, finished, created=0, **more):
    return {"id": number, "name": name, "stage": stage, "status": "success", "tag_list": ["x"],
            "created_at": iso(created), "started_at": iso(started), "finished_at": iso(finished),
            "pipeline": {"id": 7}, "user": {"email": "ann@example.org"}, **more}


def test_a_job_follows_all_earlier_stages_over_several_pages(longpole):
    newest = [job(5, "ship", "deploy", 63, 70),
              job(4, "scan", "test", None, None, status="skipped")]
    older = [job(3, "b", "build", 12, 60), job(2, "a", "build", 11, 20), job(9, "p", ".pre", 1, 10)]
    result, waits = analyse(longpole, put(longpole, "1", newest), put(longpole, "2", older),
                            put(longpole, "3", []))
    assert waits == {("p", 0): 1, ("a", 0): 1, ("b", 0): 2, ("ship", 0): 3}
    assert path_of(result) == ["p", "b", "ship"]
    assert result["records"]["left_out"] == {"skipped": 1}
    assert "example.org" not in str(result)


def test_a_retry_is_a_later_attempt_and_keeps_its_stage_in_place(longpole):
    jobs = [job(3, "make", "build", 104, 110, created=100), job(2, "check", "test", 112, 120),
            job(1, "make", "build", 1, 10, status="failed")]
    assert analyse(longpole, put(longpole, "all", jobs))[1] == {
        ("make", 0): 1, ("make", 1): 4, ("check", 0): 2}
    result, waits = analyse(longpole, put(longpole, "last", jobs[:2]))
    assert (path_of(result), waits["check", 0]) == (["make", "check"], 2)


def test_a_job_that_starts_before_a_stage_ends_has_needs(longpole):
    jobs = [job(1, "quick", "build", 0, 10), job(2, "slow", "build", 0, 50),
            job(3, "early", "test", 14, 100, queued_duration=3.5)]
    result, waits = analyse(longpole, put(longpole, "jobs", jobs))
    assert (path_of(result), waits["early", 0]) == (["quick", "early"], 3.5)
    assert "guessed" in warnings_of(result)


def test_waiting_for_a_person_is_no_wait_for_a_runner(longpole):
    jobs = [job(1, "make", "build", 0, 10), job(2, "ship", "deploy", 9000, 9010, queued_duration=2)]
    result, waits = analyse(longpole, put(longpole, "jobs", jobs))
    assert waits["ship", 0] == 2
    assert "held back" in warnings_of(result)


def test_a_job_that_fails_in_the_queue_is_counted(longpole):
    jobs = [job(1, "a", "test", 1, 2), job(2, "b", "test", None, 6000, status="failed")]
    assert analyse(longpole, put(longpole, "jobs", jobs))[0]["records"]["left_out"] == {
        "never_started": 1}


def test_graphql_gives_the_needs(longpole):
    def node(number, name, stage, started, finished, *needs):
        return {"id": f"gid://gitlab/Ci::Build/{number}", "name": name, "stage": {"name": stage},
                "createdAt": iso(0), "startedAt": iso(started), "finishedAt": iso(finished),
                "pipeline": {"iid": "3"}, "needs": {"nodes": [{"name": need} for need in needs]}}
    nodes = [node(1, "a", "build", 0, 10), node(2, "b", "build", 0, 12),
             node(3, "c", "test", 15, 90, "a"), node(4, "d", "test", 15, 20)]
    answer = {"data": {"project": {"pipeline": {"jobs": {"nodes": nodes}, "iid": "3"}}}}
    result, waits = analyse(longpole, put(longpole, "answer", answer))
    assert (path_of(result), waits["c", 0], waits["d", 0]) == (["a", "c"], 5, 3)
    assert (result["records"]["read"], result["versions"][0]["id"]) == (4, "3")


def test_a_pipeline_webhook(longpole):
    hook = {"object_attributes": {"id": 31}, "builds": [
        {"id": 1, "stage": "build", "name": "a", "created_at": "2024-01-02 03:04:05 UTC",
         "started_at": "2024-01-02 03:04:09 UTC", "finished_at": "2024-01-02 03:05:00 UTC"}]}
    result, waits = analyse(longpole, put(longpole, "hook", hook))
    assert (result["versions"][0]["id"], waits) == ("31", {("a", 0): 4})


def test_a_full_page_that_lacks_the_pipelines_beginning_is_partial(longpole):
    def page(count, queued):
        jobs = [job(n, f"t{n}", "test", 600, 700, queued_duration=queued) for n in range(count)]
        return analyse(longpole, put(longpole, "jobs", jobs))[0]
    cut, whole = page(20, 2), page(20, 599)
    assert cut["partial_versions"] == 1 and cut["advice"] == []
    assert whole["partial_versions"] == 0 and "exactly 20 jobs" in warnings_of(whole)
    assert page(19, 2)["partial_versions"] == 0
