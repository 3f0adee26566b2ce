"""A killed run leaves an incomplete result that can be resumed, and no output destroys a file of
another kind."""

import json
import os
import signal
import time
from contextlib import suppress

import pytest

from harness import fleet as fleets

fleet, start_fleet = fleets.fleet, fleets.start_fleet  # The fixtures.
NO_LIMITS = {"errors": "none", "shortfall": "none", "backlog": "none"}


def plan(**keys):
    return {"storage": "/dev/null", "shards": 1, "limits": NO_LIMITS,
            "jobs": [{"name": "a", "type": "randread", "rate": 100}], **keys}


def saved(longpole, name="r.json"):
    with suppress(FileNotFoundError):
        return json.loads((longpole.dir / name).read_text())
    return {"steps": [], "status": None}


def kill_when(run, condition):
    run.wait_until(condition, "a checkpoint")
    os.kill(run.pid, signal.SIGKILL)
    run.wait(-signal.SIGKILL)


@pytest.mark.parametrize("on_fleet", [False, pytest.param(True, marks=fleets.needs_redis)])
def test_a_kill_in_mid_step_keeps_what_was_measured(longpole, request, on_fleet):
    soak = plan(duration="1h")
    if on_fleet:
        agents = request.getfixturevalue("fleet")
        agents.agent("a", "--storage", "/dev/null")
        soak["fleet"] = agents.plan(1, fleet={"interval": "1h"})["fleet"]
    run = longpole.start("run", longpole.plan(soak), "-o", "r.json", "--html", "r.html")
    kill_when(run, lambda: saved(longpole)["steps"])
    result = saved(longpole)
    (step,) = result["steps"]
    assert result["status"] == "incomplete" and step["partial"]
    assert 0 < step["jobs"][0]["ok"] == step["jobs"][0]["latency"]["count"]
    assert "incomplete" in longpole("report", "r.json").stdout.lower()
    assert "incomplete" in (longpole.dir / "r.html").read_text().lower()


def test_an_older_result_neither_looks_current_nor_is_lost(longpole):
    longpole("run", longpole.plan(plan(duration="20ms")), "-o", "r.json")
    older = saved(longpole)
    run = longpole.start("run", longpole.plan(plan(warmup="1h")), "-o", "r.json")
    kill_when(run, lambda: saved(longpole)["status"] == "incomplete")
    assert saved(longpole, "r.json.previous") == older


def test_resume_runs_only_the_missing_steps(longpole):
    path = longpole.plan(plan(duration="20ms", repeat=2, steps={"vary": "a.rate",
                                                                "values": [100, 200, 100]}))
    longpole("run", path, "-o", "r.json")
    whole = saved(longpole)
    cut = json.loads(json.dumps({**whole, "status": "incomplete", "steps": whole["steps"][:5]}))
    cut["steps"][1]["disturbed"] = "longpole was paused"
    cut["steps"][4]["partial"] = True
    (longpole.dir / "r.json").write_text(json.dumps(cut))
    assert "differs in duration" in longpole(
        "run", path, "--resume", "r.json", "--set", "duration=30ms", status=2).stderr
    longpole("run", path, "--resume", "r.json")
    result = saved(longpole)
    assert result["status"] == "complete" and longpole.files() == ["plan.yaml", "r.json"]
    assert [(step["value"], step["repeat"]) for step in result["steps"]] == [
        (100, 1), (100, 2), (200, 1), (200, 2), (100, 1), (100, 2)]
    assert [new == old for new, old in zip(result["steps"], whole["steps"])] == [
        True, False, True, True, False, False]


def test_what_is_written_grows_as_the_steps_do(longpole):
    run = longpole.start("run", longpole.plan(plan(duration="2ms", repeat=1000)), "-o", "r.json")
    marks = []
    for count in (50, 150):
        steps = run.wait_until(lambda: (n := len(saved(longpole)["steps"])) >= count and n, "steps")
        with open(f"/proc/{run.pid}/io") as io:
            marks.append((steps, int(dict(line.split(": ") for line in io)["wchar"])))
    kill_when(run, lambda: True)
    result = saved(longpole)
    assert [step["repeat"] for step in result["steps"]] == list(range(1, len(result["steps"]) + 1))
    step_size = len(json.dumps(result["steps"][0]))
    assert marks[1][1] - marks[0][1] < 10 * step_size * (len(result["steps"]) - marks[0][0])


@pytest.mark.parametrize("args", [
    ["tasks", "in.csv", "--html"], ["tasks", "in.csv", "-o"], ["tasks", "in.csv", "--per-task"],
    ["disk", "/dev/null", "--duration=10ms", "-o"]])
@pytest.mark.parametrize("text", [
    "id,scheduled,start,finish\na,0,1,2\n", '{"version": 1, "reason": ""}', "jobs: []\n"])
def test_a_file_of_another_kind_is_not_replaced(longpole, args, text):
    (longpole.dir / "in.csv").write_text("id,scheduled,start,finish\na,0,1,2\n")
    (longpole.dir / "mine").write_text(text)
    assert "is not replaced" in longpole(*args, "mine", status=2).stderr
    assert (longpole.dir / "mine").read_text() == text


def pause_during(run, longpole, condition):
    run.wait_until(lambda: saved(longpole)["steps"], "the window")
    os.kill(run.pid, signal.SIGSTOP)
    try:
        run.wait_until(condition, "the pause to end")
    finally:
        os.kill(run.pid, signal.SIGCONT)


def test_a_paused_step_is_no_evidence_either_way(longpole):
    run = longpole.start("run", longpole.plan(plan(duration="3s")), "-o", "r.json")
    pause_during(run, longpole, lambda: time.sleep(0.5) or True)
    run.wait(4)
    (step,) = saved(longpole)["steps"]
    assert "paused" in step["disturbed"] and step["broken_limits"] == []


@fleets.needs_redis
def test_a_paused_coordinator_does_not_blame_its_agents(longpole, fleet):
    agent = fleet.agent("a")
    run = fleet.start(fleet.plan(1, duration="1h", fleet={"timeout": "2s"}), "r")
    pause_during(run, longpole, lambda: "no sign of its coordinator" in agent.stderr)
    run.wait(3)
    result = saved(longpole)
    assert "the coordinator was paused" in result["error"] and "silent" not in json.dumps(result)
