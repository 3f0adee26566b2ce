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


@pytest.mark.parametrize("keys", [{}, pytest.param({"fleet": {"provider": "local", "agents": 2}},
                                                   marks=fleets.needs_redis)])
def test_a_resumed_run_repeats_no_number_and_no_unique_row(longpole, http_server, keys):
    server = http_server()

    def run(rows, *args, status=0):
        (longpole.dir / rows).write_text("id\n" + "".join(f"{rows}{i}\n" for i in range(20)))
        job = {"name": "a", "type": "http", "url": server.url + "{{n}}/{{row.id}}", "limit": 3}
        path = longpole.plan({"shards": 1, "jobs": [job], "limits": NO_LIMITS, **keys,
                              "data": {"row": {"file": rows, "order": "unique"}}})
        done = longpole("run", path, "--set", "first_n=7", *args, status=status)
        (longpole.dir / "r.json").write_text(json.dumps({**saved(longpole), "steps": []}))
        return done

    run("a", "-o", "r.json")
    assert "a second time" in run("a", "--resume", "r.json", status=2).stderr
    run("b", "--resume", "r.json")
    run("c", "--resume", "r.json")
    numbers, rows = zip(*(request.path[1:].split("/") for request in server.requests))
    assert len(set(rows)) == len(rows)
    assert sorted(map(int, numbers)) == [
        resumes * 10**12 + 7 + i for resumes in range(3) for i in range(6 if keys else 3)]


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
    ["disk", "/dev/null", "--duration=10ms", "-o"],
    ["fio", "--name=a", "--filename=/dev/null", "--size=4k", "--output"]])
@pytest.mark.parametrize("text", [
    "id,scheduled,start,finish\na,0,1,2\n", '{"version": 1, "reason": ""}', "jobs: []\n"])
def test_a_file_of_another_kind_is_not_replaced(longpole, args, text):
    (longpole.dir / "in.csv").write_text("id,scheduled,start,finish\na,0,1,2\n")
    (longpole.dir / "mine").write_text(text)
    assert "is not replaced" in longpole(*args, "mine", status=2).stderr
    assert (longpole.dir / "mine").read_text() == text


def test_a_result_replaces_only_one_of_its_own_kind(longpole):
    (longpole.dir / "in.csv").write_text("id,scheduled,start,finish\na,0,1,2\n")
    (longpole.dir / "grow.yaml").write_text("{count: 3, add: [{name: a, run: ['true']}]}")
    commands = {"load": ["disk", "/dev/null", "--limit=10", "--shards=1"],
                "tasks": ["tasks", "in.csv"], "grow": ["grow", "grow.yaml"],
                "merge": ["merge", "load-input"], "scale": ["scale", "grow-input"],
                "gate": ["gate", "tasks-input", "--baseline", "baseline"]}
    for name in ("load", "tasks", "grow"):
        longpole(*commands[name], "-o", f"{name}-input")
    longpole("baseline", "tasks-input", "--reason", "test", "-o", "baseline")
    for name, args in commands.items():
        longpole(*args, "-o", name)
        longpole(*args, "-o", name)
    for name, other in (("tasks", "load"), ("merge", "load"), ("gate", "load"), ("grow", "load"),
                        ("scale", "grow"), ("load", "tasks")):
        before = saved(longpole, other)
        assert "is not replaced" in longpole(*commands[name], "-o", other, status=2).stderr
        assert saved(longpole, other) == before

    (longpole.dir / "their.hlog").write_text("#[Histogram log format version 1.3]\n")
    longpole("report", "load", "-o", "their.hlog", status=2)
    for output_format in ("normal", "json", "terse", "normal"):
        longpole("fio", "--name=a", "--filename=/dev/null", "--size=4k", "--output=fio.log",
                 f"--output-format={output_format}")


def test_a_saved_dry_run_of_grow_is_refused(longpole):
    path = longpole.plan({"count": 3, "add": [{"name": "a", "run": ["true", "--token=SECRET"]}]})
    printed = longpole("grow", path, "--dry-run").stdout
    (longpole.dir / "saved.yaml").write_text(printed)
    assert "SECRET" not in printed and "***" in longpole("grow", "saved.yaml", status=2).stderr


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
def test_a_paused_agent_is_named(longpole, fleet):
    agent = fleet.agent("sleepy", "--storage", "/dev/null")
    run = fleet.start({**plan(duration="4s"), "fleet": fleet.plan(1)["fleet"]}, "r")
    pause_during(agent, longpole, lambda: time.sleep(0.5) or True)
    run.wait(4)
    assert "agent sleepy was paused" in json.dumps(saved(longpole)["warnings"])


@fleets.needs_redis
def test_a_paused_coordinator_does_not_blame_its_agents(longpole, fleet):
    agent = fleet.agent("a")
    run = fleet.start(fleet.plan(1, duration="1h", fleet={"timeout": "2s"}), "r")
    pause_during(run, longpole, lambda: "no sign of its coordinator" in agent.stderr)
    run.wait(3)
    result = saved(longpole)
    assert "the coordinator was paused" in result["error"] and "silent" not in json.dumps(result)
