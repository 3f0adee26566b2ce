"""`longpole ui`: its API, held to its OpenAPI description, and its page in a real browser."""

import http.client
import json
import os
import re
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest

from harness.binary import REPOSITORY, SANITIZER_REPORT
from harness.fleet import needs_redis
from harness.plans import disk_job, http_job, plan
from harness.scripted import answer, in_turn
from harness.waiting import wait_until

OPENAPI = json.loads((REPOSITORY / "schemas/ui.openapi.json").read_text())
SAVED = REPOSITORY / "tests/e2e/saved"
HOSTILE = "<img src=x onerror=alert(1)>$(touch x)'\""


def check_reply(method, path, status, reply):
    template = re.sub(r"\d{8}-\d{6}-\d+|nothing", "{id}", path.split("?")[0])
    operation = OPENAPI["paths"].get(template, {}).get(method.lower())
    if operation:
        described = operation["responses"].get(str(status))
        assert described or status in (401, 403, 413, 500, 503), (method, path, status)
        described = described or OPENAPI["components"]["responses"]["Refused"]
        schema = described["content"]["application/json"]["schema"]
        jsonschema.validate(reply, {**schema, "components": OPENAPI["components"]},
                            jsonschema.Draft202012Validator)


class Ui:
    def __init__(self, longpole, *args):
        self.process = longpole.start("ui", *args, "--listen", "127.0.0.1:0")
        self.url, port, self.token = self.process.wait_until(
            lambda: re.search(r"(http://127.0.0.1:(\d+)/\?token=(\S+))\n", self.process.stdout),
            "the address").groups()
        self.port = int(port)

    def call(self, method, path, body=None, status=200, headers=None):
        """`status` is the one wanted, or a tuple of those allowed."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        headers = {"Authorization": f"Bearer {self.token}"} if headers is None else headers
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        answer = connection.getresponse()
        reply = answer.read().decode()
        connection.close()
        assert answer.status in (status if isinstance(status, tuple) else (status,)), reply
        if answer.getheader("Content-Type") == "application/json":
            reply = json.loads(reply)
            check_reply(method, path, answer.status, reply)
        return reply

    def files(self):
        def read():
            folder = self.call("GET", "/api/v1/folder")
            return folder["unread"] == 0 and folder
        return {file["path"]: file for file in wait_until(read, "all summaries")["files"]}

    def id(self, path):
        return self.files()[path]["id"]

    def start(self, command, status=201, **members):
        return self.call("POST", "/api/v1/processes", {"command": command, **members}, status)

    def wait(self, process, condition=lambda found: found["state"] != "running"):
        def read():
            found = self.call("GET", f"/api/v1/processes/{process['id']}")
            assert condition(found) or found["state"] == "running", found
            return condition(found) and found
        return wait_until(read, process["command"], 60)

    def finish(self, command, exit_status=0, **members):
        ended = self.wait(self.start(command, **members))
        assert (ended["state"], ended["exit_status"]) == ("ended", exit_status), ended["log"]
        return ended

    def stop(self, process):
        self.call("POST", f"/api/v1/processes/{process['id']}/stop", status=202)
        return self.wait(process)


@pytest.fixture
def start_ui(longpole):
    """Afterwards, ends whatever a UI has left running."""
    started = []
    yield lambda *args: started.append(Ui(longpole, *args)) or started[-1]
    for record in longpole.dir.rglob(".longpole-ui/*.json"):
        pid, status = json.loads(record.read_text())["pid"], record.with_suffix(".status")
        if os.path.realpath(f"/proc/{pid}/fd/3") == str(status):
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGINT)
            wait_until(status.read_text, "the end of what was left running")
        assert not SANITIZER_REPORT.search(record.with_suffix(".log").read_text())
    for ui in started:
        if ui.process.popen.poll() is None:
            ui.process.signal(signal.SIGINT)
            ui.process.wait()


def counted(**keys):
    return plan(http_job(limit=20, parallelism=1), duration="30s", **keys)


def answered(longpole, process):
    return [step["jobs"][0]["ok"] for step in longpole.load(process["output"]["path"])["steps"]]


def test_files_are_known_by_their_content_and_none_is_outside(longpole, start_ui):
    folder = longpole.dir / "perf"
    (folder / "old").mkdir(parents=True)
    for name in ("load-v1.json", "baseline-v1.json", "history-v1.db"):
        shutil.copy(SAVED / name, folder / "old" / name.split("-")[0])
    longpole.plan(counted(name="Shop"), "perf/-web.yaml")
    longpole.plan("jobs:\n  - {name: a", "perf/broken.yaml")
    longpole.plan("on: push\njobs: {test: {runs-on: x}}", "perf/ci.yml")
    (folder / "reads.fio").write_text("[reads]\nrw=randread\nsize=4m\n")
    (folder / "cut.json").write_text((SAVED / "load-v1.json").read_text()[:500])
    longpole.plan(counted(), "outside.yaml")
    longpole.plan(counted(), "perf/.hidden.yaml")
    (folder / "link.yaml").symlink_to("../outside.yaml")
    (folder / "up").symlink_to("..")
    os.mkfifo(folder / "pipe.yaml")

    ui = start_ui("perf")
    files = ui.files()
    assert {path: file["type"] for path, file in files.items()} == {
        "./-web.yaml": "plan", "broken.yaml": "plan", "reads.fio": "plan", "cut.json": "result",
        "old/load": "result", "old/baseline": "baseline", "old/history": "history"}
    assert sorted(path for path, file in files.items() if "error" in file) == [
        "broken.yaml", "cut.json"]
    assert files["old/baseline"]["title"] == "the first version of the format"
    report = " ".join(longpole("report", "perf/old/load").stdout.split())
    assert files["old/load"]["finding"] in report
    assert not (folder / ".longpole-ui").exists()  # Reading changes nothing.

    assert "broken.yaml:" in ui.start("run", 400, plan=files["broken.yaml"]["id"])["error"]
    assert "cut.json" in ui.call("GET", f"/report?files={files['cut.json']['id']}", status=400)
    ui.finish("run", plan=files["./-web.yaml"]["id"])
    (folder / "-web.yaml").unlink()
    (folder / "-web.yaml").symlink_to("../outside.yaml")
    ui.start("run", 404, plan=files["./-web.yaml"]["id"])


def test_a_run_has_the_changed_values_and_the_file_keeps_its_own(longpole, start_ui, http_server):
    server = http_server()
    text = (longpole.dir / longpole.plan(plan(
        http_job(server.url, limit=20), duration="30s",
        steps={"vary": "web.parallelism", "values": [1]}))).read_text()
    ui = start_ui()
    run = ui.finish("run", plan=ui.id("plan.yaml"), set={"web.limit": "6", "steps.values": "1, 2"})
    assert answered(longpole, run) == [6, 6] and len(server.requests) == 12
    assert (longpole.dir / "plan.yaml").read_text() == text
    assert ui.files()[run["output"]["path"]]["id"] == run["output"]["id"]
    assert "token" not in run["log"]

    refused = ui.finish("run", 2, plan=ui.id("plan.yaml"), set={"duration": "9999999h"})
    assert "duration" in refused["log"]


def test_a_request_names_no_file_command_or_target(longpole, start_ui):
    longpole.plan(plan(http_job(limit=1), disk_job(name="storage=x"), fleet={"agents": 1},
                       steps={"vary": "web.url", "values": ["http://127.0.0.1:1/"]}))
    shutil.copy(SAVED / "load-v1.json", longpole.dir)
    ui = start_ui()
    plan_id, result_id = ui.id("plan.yaml"), ui.id("load-v1.json")
    for key in ("web.url", "web.script", "web.body_file", "web.headers", "web.connect_to",
                "storage", "probes", "jobs", "data", "fleet.redis", "fleet.provider", "steps.vary",
                "steps.values", "storage=x.rate", "name", "--destroy"):
        assert "cannot be changed" in ui.start("run", 400, plan=plan_id, set={key: "1"})["error"]
    for value in ("", "/tmp/x", "{a: 1}", "[1]", "1 --destroy", "{{env.HOME}}", "1\n", "*a", 5):
        assert "expected" in ui.start("run", 400, plan=plan_id, set={"duration": value})["error"]
    for name in ("plan.yaml", "../plan.yaml", str(longpole.dir / "plan.yaml")):
        ui.start("run", 404, plan=name)
        ui.call("GET", f"/report?files={name}", status=404)
    for command, members in (("run", {"plan": result_id}), ("run", {"plan": [plan_id]}),
                             ("run", {"plan": plan_id, "output": "x"}), ("grow", {"plan": plan_id}),
                             ("baseline", {"results": [result_id], "reason": " "}),
                             ("baseline", {"results": [result_id] * 2, "reason": "x"}),
                             ("gate", {"results": [result_id], "against": result_id})):
        ui.start(command, 400, **members)
    ui.call("GET", "/api/v1/processes/nothing", status=404)
    assert ui.call("GET", "/api/v1/processes") == {"processes": []}


def test_a_change_needs_the_token_and_this_origin(longpole, start_ui):
    longpole.plan(counted())
    ui = start_ui()
    assert ui.call("GET", "/api/v1/folder", headers={})["can_change"] is False
    assert ui.call("GET", "/api/v1/openapi.json") == OPENAPI
    token = {"Authorization": f"Bearer {ui.token}"}
    request = {"command": "run", "plan": ui.id("plan.yaml")}
    for path in ("/api/v1/processes", "/api/v1/processes/nothing/stop",
                 "/live/nothing/api/v1/run/stop"):
        for headers, status in (({}, 401), ({"Authorization": "Bearer wrong"}, 401),
                                ({**token, "Origin": "http://other.test"}, 403),
                                ({**token, "Host": "other.test"}, 403)):
            ui.call("POST", path, request, status, headers)
    assert longpole.files() == ["plan.yaml"]

    (longpole.dir / ".longpole-ui").mkdir()
    (longpole.dir / ".longpole-ui").chmod(0o777)
    assert "only this user" in ui.call("POST", "/api/v1/processes", request, 500)["error"]


def test_a_run_outlives_the_ui_and_the_next_one_watches_and_stops_it(longpole, start_ui,
                                                                     http_server):
    server = http_server()
    longpole.plan(plan(http_job(server.url, rate=50), duration="10min"))
    first = start_ui()
    run = first.start("run", plan=first.id("plan.yaml"))
    wait_until(lambda: server.requests, "load")
    first.process.signal(signal.SIGKILL)
    first.process.popen.wait()
    so_far = len(server.requests)
    wait_until(lambda: len(server.requests) > so_far + 5, "more load")

    ui = start_ui()
    assert ui.wait(run, lambda found: found["live"])["state"] == "running"
    live = ui.call("GET", f"/live/{run['id']}/api/v1/run")
    assert "longpole_" in ui.call("GET", f"/live/{run['id']}/metrics")
    assert list(ui.files()) == ["plan.yaml"]  # Not the result that is still being written.
    assert "disturb" in ui.start("run", 409, plan=ui.id("plan.yaml"))["error"]
    ui.start("baseline", 409, results=[run["output"]["id"]], reason="too early")

    assert ui.stop(run)["exit_status"] == 130
    result = longpole.load(run["output"]["path"])
    assert (result["status"], result["run_id"]) == ("interrupted", live["run_id"])
    ui.call("GET", f"/live/{run['id']}/api/v1/run", status=410)
    ui.call("POST", f"/api/v1/processes/{run['id']}/stop", status=409)


def test_a_process_that_left_no_status_is_lost_and_its_pid_is_not_signalled(longpole, start_ui):
    longpole.plan(counted())
    ui = start_ui()
    run = ui.finish("run", plan=ui.id("plan.yaml"))
    record = longpole.dir / ".longpole-ui" / f"{run['id']}.json"
    record.with_suffix(".status").write_text("")
    record.write_text(json.dumps({**json.loads(record.read_text()), "pid": ui.process.pid}) + "\n")
    assert ui.wait(run)["state"] == "lost"
    ui.call("POST", f"/api/v1/processes/{run['id']}/stop", status=409)


def test_a_run_that_outlives_its_supervisor_is_still_known_and_stopped(longpole, start_ui):
    longpole.plan(plan(http_job(rate=10), duration="1min"))
    ui = start_ui()
    run = ui.wait(ui.start("run", plan=ui.id("plan.yaml")), lambda found: found["live"])
    pid = json.loads((longpole.dir / ".longpole-ui" / f"{run['id']}.json").read_text())["pid"]
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{pid}").exists(), "the supervisor's end")
    ui.start("run", 409, plan=ui.id("plan.yaml"))
    assert ui.stop(run)["state"] == "lost"
    assert longpole.load(run["output"]["path"])["status"] == "interrupted"


def test_a_finding_that_ends_in_a_broken_limit_is_not_green(longpole, start_ui, http_server):
    server = http_server(in_turn(*[answer()] * 5, *[answer(503)] * 5))
    document = plan(http_job(server.url, limit=5, parallelism=1), duration="30s",
                    steps={"vary": "web.parallelism", "values": [1, 2]})
    longpole("run", longpole.plan(document), "-o", "steps.json", status=(0, 1))
    listed = start_ui().files()["steps.json"]
    assert "holds its limits" in listed["finding"] and listed["tone"] == "bad"


@needs_redis
def test_a_fleet_stays_staged_over_runs_a_stop_and_a_restart(longpole, start_ui, state_folder):
    longpole.plan(counted(fleet={"agents": 2}))
    ui = start_ui()
    plan_id = ui.id("plan.yaml")
    fleet = ui.wait(ui.start("stage", plan=plan_id),
                    lambda found: found.get("fleet_state") == "staged")
    ui.start("stage", 409, plan=plan_id)
    journals = list(state_folder.rglob("*.journal"))
    first = ui.finish("run", plan=plan_id)
    endless = ui.wait(ui.start("run", plan=plan_id, set={"web.limit": "null", "web.rate": "10"}),
                      lambda found: found["live"])
    assert ui.stop(endless)["exit_status"] == 130
    ui.process.signal(signal.SIGINT)
    assert "longpole stage" in ui.process.wait().stderr

    ui = start_ui()
    second = ui.finish("run", plan=plan_id, set={"agents": "1"})
    assert (answered(longpole, first), answered(longpole, second)) == ([40], [20])
    assert first["staged"] and second["staged"]
    assert list(state_folder.rglob("*.journal")) == journals != []
    assert ui.stop(fleet)["exit_status"] == 0
    assert list(state_folder.rglob("*.journal")) == []
    assert not ui.finish("run", plan=plan_id)["staged"]


def test_baselines_gates_and_histories_are_those_of_the_commands(longpole, start_ui, http_server,
                                                                 refusing_url):
    longpole("http", http_server().url, "--limit", "50", "-o", "good.json")
    longpole("http", refusing_url, "--limit", "50", "-o", "bad.json", status=1)
    ui = start_ui()
    good, bad = ui.id("good.json"), ui.id("bad.json")
    baseline = ui.finish("baseline", results=[good], reason="--help " + HOSTILE)["output"]
    assert ui.files()[baseline["path"]]["title"] == "--help " + HOSTILE
    for result, name in ((good, "good.json"), (bad, "bad.json")):
        direct = longpole("gate", name, "--baseline", baseline["path"], "--json", status=(0, 1, 4))
        gate = ui.finish("gate", direct.status, results=[result], against=baseline["id"])
        assert longpole.load(gate["output"]["path"])["metrics"] == direct.result["metrics"]
    assert direct.status == 1 and ui.files()[gate["output"]["path"]]["tone"] == "bad"

    history = ui.finish("history", results=[good])["output"]
    ui.start("history", 409, results=[bad])
    assert ui.call("GET", f"/report?files={history['id']}").startswith("<!DOCTYPE html>")
    assert ui.call("GET", f"/report?files={good},{bad}") == longpole(
        "report", "good.json", "bad.json", "--format", "html").stdout
    assert not (longpole.dir / "x").exists()


def await_element(browser, selector):
    wait_until(lambda: browser.texts(selector), selector, 60)


def press(browser, selector):
    await_element(browser, selector)
    browser.evaluate(f"document.querySelector({json.dumps(selector)}).click()")


def type_in(browser, selector, text):
    await_element(browser, selector)
    browser.evaluate(f"(e => (e.focus(), e.select()))(document.querySelector('{selector}'))")
    browser.call("Input.insertText", text=text)


@pytest.mark.parametrize("width, scheme", [(1200, "light"), (360, "dark")])
def test_the_page_runs_watches_overlays_and_gates(longpole, start_ui, browser, width, scheme):
    def look(name):
        """With LONGPOLE_SCREENSHOTS, keeps a picture in that folder."""
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
        assert browser.texts("img") == [] and browser.texts(".error") == []
        if folder := os.environ.get("LONGPOLE_SCREENSHOTS"):
            browser.screenshot(Path(folder) / f"ui-{name}-{width}-{scheme}.png")

    longpole.plan(plan(http_job(rate=200, limit=40), duration="10min", name=HOSTILE),
                  HOSTILE + ".yaml")
    ui = start_ui()
    browser.open(ui.url, width=width, scheme=scheme)
    press(browser, "#plans a")
    type_in(browser, '[name="web.limit"]', "1M")
    assert browser.texts("h1") == [HOSTILE + ".yaml"]
    dark = browser.evaluate("getComputedStyle(document.body).backgroundColor") != (
        "rgb(255, 255, 255)")
    assert dark == (scheme == "dark")
    look("plan")
    press(browser, "#run")
    await_element(browser, "#live")
    live = "document.querySelector('#live').contentDocument"
    wait_until(lambda: browser.evaluate(f"!!{live}.querySelector('svg path')"), "a live chart", 60)
    look("live")
    browser.evaluate(f"{live}.querySelector('#stop').click()")
    await_element(browser, "#report")
    assert browser.texts(".tag") == ["stopped"]

    press(browser, "#plan")
    type_in(browser, '[name="web.limit"]', "30")
    press(browser, "#run")
    await_element(browser, "#report")
    last = ui.call("GET", "/api/v1/processes")["processes"][0]
    assert last["set"] == {"web.limit": "30"} and answered(longpole, last) == [30]

    press(browser, "nav a")
    press(browser, "#results li:first-child input")
    type_in(browser, "#reason", HOSTILE)
    press(browser, "#baseline")
    wait_until(lambda: browser.texts(".tag") == ["done"], "the baseline")
    press(browser, "nav a")
    press(browser, "#results li:first-child input")
    press(browser, "#results li:last-child input")
    assert HOSTILE in browser.texts("#references")[0]
    look("overview")
    press(browser, "#overlay")
    await_element(browser, "#report")
    assert browser.texts("h1") == ["2 results"]
    press(browser, "nav a")
    press(browser, "#results li:last-child input")
    press(browser, "#gate")
    await_element(browser, "#report")
    assert [file["kind"] for file in ui.files().values() if "kind" in file].count("gate") == 1

    origin = ui.url.split("?")[0]
    assert [url for url in browser.requests if not url.startswith((origin, "data:"))] == []
    # The live frame goes on asking for a moment after its run has ended.
    assert [complaint for complaint in browser.complaints
            if "/live/" not in complaint.get("entry", {}).get("url", "")] == []

    browser.open(origin, width=width, scheme=scheme)
    press(browser, "#plans a")
    await_element(browser, "#run:disabled")
    assert "can only read" in browser.texts("#notice")[0]
    browser.open("about:blank")
