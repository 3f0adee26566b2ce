"""--listen, --metrics and --jsonl: the API, Prometheus, the page, and who is let in."""

import bisect
import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, closing
from urllib.parse import urlencode

import pytest

from harness.binary import BINARY, REPOSITORY
from harness.fleet import needs_redis
from harness.plans import http_job, plan
from harness.scripted import answer, in_turn
from harness.stalls import counted
from harness.waiting import wait_until

OPENAPI = json.loads((REPOSITORY / "schemas/live.openapi.json").read_text())
HOSTILE = '<img src=x onerror=alert(1)>"\\é'
INTERRUPTED = 128 + signal.SIGINT
ENDLESS = ["http", "-d", "1h", "-R", "50", "--shards", "1", "--set", "limits.shortfall=none"]


def request(port, path, method="GET", body=None, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request(method, path, body,
                           {name.replace("_", "-"): value for name, value in headers.items()})
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


def check_schema(name, document):
    jsonschema = pytest.importorskip("jsonschema")
    schema = {"$ref": f"#/components/schemas/{name}", "components": OPENAPI["components"]}
    jsonschema.validate(document, schema, jsonschema.Draft202012Validator)
    assert set(document) == set(OPENAPI["components"]["schemas"][name]["properties"])
    return document


class Watched:
    """A command with --listen."""

    def __init__(self, longpole, *args, address="127.0.0.1:0", **options):
        self.process = longpole.start(*args, "--listen", address, **options)
        self.url, port, self.token = self.process.wait_until(
            lambda: re.search(r"^watch it at (http://\S+:(\d+)/\?token=(\S+))\n",
                              self.process.stderr, re.M), "its address").groups()
        self.port = int(port)

    def status(self, path, method="GET", **options):
        return request(self.port, path, method, **options)[0]

    def get(self, path):
        status, body = request(self.port, path, Authorization=f"Bearer {self.token}")
        assert status == 200, body
        return json.loads(body) if path.startswith("/api/") else body

    def until(self, condition):
        def poll():
            run = self.get("/api/v1/run")
            return condition(run) and run
        return check_schema("Run", self.process.wait_until(poll, "the run to get there"))

    def until_figures(self):
        return self.until(lambda run: any(job["latest"] for job in run["jobs"]))

    def stop(self, status=INTERRUPTED):
        assert self.status("/api/v1/run/stop", "POST", Authorization=f"Bearer {self.token}") == 202
        return self.process.wait(status)


def samples(text, name):
    """{the last label's value: the figure} of one metric."""
    return {label: float(value) for label, value in
            re.findall(rf'^longpole_{name}{{.*"(\S+)"}} (\S+)$', text, re.M)}


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def mixed_plan(http_server):
    """Of 200 requests, a tenth fail and a tenth are slow."""
    server = http_server(in_turn(*([answer()] * 8 + [answer(503), answer(delay_s=0.03)])))
    return counted(http_job(server.url, name=HOSTILE, rate=400, parallelism=8), 200,
                   name=HOSTILE + "\n", limits={"errors": "50%"})


def test_stop_ends_the_run_as_ctrl_c_does(longpole):
    watched = Watched(longpole, *ENDLESS, "-o", "r.json")
    run = watched.until_figures()
    assert (run["state"], run["outcome"]) == ("measuring", None)
    assert run["jobs"][0]["latest"]["asked_per_second"] == 50
    assert watched.status("/report") == 404
    result = watched.stop().result
    assert (result["status"], result["run_id"]) == ("interrupted", run["run_id"])
    assert result["steps"][0]["jobs"][0]["ok"] >= run["jobs"][0]["ok"]
    assert watched.token not in (longpole.dir / "r.json").read_text()


def test_the_api_the_files_and_the_result_agree(longpole, http_server):
    watched = Watched(longpole, "run", longpole.plan(mixed_plan(http_server)), "--linger", "1h",
                      "--metrics", "m.prom", "--jsonl", "t.jsonl")
    end = check_schema("End", watched.get("/api/v1/run/end"))
    job, = end["run"]["jobs"]
    assert (job["name"], job["ok"], job["causes"], job["statuses"]) == (
        HOSTILE, 180, {"http_503": 20}, {"200": 180, "503": 20})
    assert end["run"]["outcome"] == {"status": "complete", "exit_status": 0, "error": None,
                                     "reason": None}
    assert end["report"] == watched.get("/report")
    timeline = check_schema("Timeline", watched.get("/api/v1/run/timeline?job=0"))
    assert [timeline] == end["timelines"] and timeline["limits"]["errors"] == 0.5
    assert watched.get("/api/v1/run/timeline?from_s=1e6")["points"] == []
    assert watched.get("/api/v1/openapi.json") == OPENAPI
    for path, methods in OPENAPI["paths"].items():
        assert watched.status(path) == (200 if "get" in methods else 405)
    served = watched.get("/metrics")
    row, = watched.stop(status=0).result["steps"][0]["jobs"]

    assert (longpole.dir / "m.prom").read_text() == served
    assert samples(served, "requests_total") == {
        outcome: row[outcome] for outcome in ("ok", "failed", "timed_out", "unsent")}
    lines = [json.loads(line) for line in (longpole.dir / "t.jsonl").read_text().splitlines()]
    assert re.fullmatch("start (point )+step end", " ".join(
        line["longpole_event"] for line in lines))
    assert [{key: line[key] for key in timeline["points"][0]} for line in lines[1:-2]] == (
        timeline["points"])
    assert [sum(line[key] for line in lines[1:-2]) for key in ("ok", "errors")] == [180, 20]
    assert (lines[-2]["verdict"], lines[-2]["p99_ns"]) == ("held", row["latency"]["p99_ns"])


def test_prometheus_gets_our_percentiles_to_within_a_bucket(longpole, http_server, tmp_path):
    promtool, prometheus = program("promtool"), program("prometheus")
    watched = Watched(longpole, "run", longpole.plan(mixed_plan(http_server)), "--linger", "1h")
    (tmp_path / "config").write_text(json.dumps({"scrape_configs": [{
        "job_name": "longpole", "scrape_interval": "1s",
        "authorization": {"credentials": watched.token},
        "static_configs": [{"targets": [f"127.0.0.1:{watched.port}"]}]}]}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def query(expression):
        try:
            status, body = request(port, "/api/v1/query?" + urlencode({"query": expression}))
        except ConnectionError:
            return []
        return json.loads(body)["data"]["result"] if status == 200 else []

    with subprocess.Popen([prometheus, "--config.file=config", "--storage.tsdb.path=data",
                           f"--web.listen-address=127.0.0.1:{port}"],
                          cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        try:
            for text in (watched.get("/metrics"), watched.get("/api/v1/run/end")
                         and watched.get("/metrics")):
                subprocess.run([promtool, "check", "metrics"], input=text.encode(), check=True)
            wait_until(lambda: query("longpole_exit_status"), "a scrape of the end", timeout=90)
            theirs = {name: query(f"histogram_quantile({share}, longpole_latency_seconds_bucket)")
                      for name, share in (("p50", 0.5), ("p90", 0.9), ("p99", 0.99))}
        finally:
            server.kill()

    row, = watched.stop(status=0).result["steps"][0]["jobs"]
    bounds = sorted(map(float, samples(text, "latency_seconds_bucket")))
    for name, (found,) in theirs.items():
        assert found["metric"]["job_name"] == HOSTILE
        ours_s = row["latency"][f"{name}_ns"] / 1e9
        # Ours is the top of a slot, which is 0.1% wide.
        assert (bisect.bisect_left(bounds, ours_s * 0.999)
                <= bisect.bisect_left(bounds, float(found["value"][1]) * (1 - 1e-9))
                <= bisect.bisect_left(bounds, ours_s)), name


GROW = {"count": 100000, "add": [{"name": "nap", "run": ["sleep", "0.01"]}]}


@pytest.mark.parametrize("command, names", [
    ("disk . --duration 1h --rate 20 --data-size 1MiB", ["disk"]),
    ("fio --name=reads --rw=randread --size=1m --time_based --runtime=1h --rate_iops=20",
     ["reads"]),
    ("io-tester --conf jobs.yaml --duration 3600 --smp 1", ["reads"]),
    ("grow grow.yaml", ["nap"]),
    ("compare --command-a true --command-b ./slow", ["A command", "B command"]),
    ("compare plan.yaml --pairs 100", ["A web", "B web"]),
])
def test_every_command_that_measures_can_be_watched_and_stopped(longpole, command, names):
    longpole.plan(GROW, "grow.yaml")
    longpole.plan(plan(http_job(rate=50)))
    longpole.plan([{"name": "reads", "type": "randread", "shards": "all", "data_size": "1MB",
                    "shard_info": {"parallelism": 1, "rps": 20, "reqsize": "4kB"}}], "jobs.yaml")
    (longpole.dir / "slow").write_text("#!/bin/sh\nsleep 0.3\n")
    (longpole.dir / "slow").chmod(0o755)
    watched = Watched(longpole, *command.split())
    watched.until(lambda run: set(names) <= {
        f"{job['arm'] or ''} {job['name']}".strip() for job in run["jobs"] if job["ok"]})
    assert samples(watched.get("/metrics"), "run_state")["finished"] == 0
    watched.stop()


def test_an_isolated_grow_is_served_outside_its_namespaces(longpole):
    if subprocess.run(["unshare", "-Urnm", "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("this user cannot make namespaces")
    watched = Watched(longpole, "grow", longpole.plan({**GROW, "isolate": True}))
    assert watched.until_figures()["progress"]["subject"] == "adding 100000 items"
    watched.stop()


def test_only_this_server_s_own_clients_are_let_in(longpole):
    watched = Watched(longpole, *ENDLESS, env={"LONGPOLE_TOKEN": "chosen-token"})
    stop, own = "/api/v1/run/stop", f"127.0.0.1:{watched.port}"
    token = {"Authorization": "Bearer chosen-token"}
    for want, path, method, options in [
        (200, "/", "HEAD", {}),
        (200, "/metrics", "GET", {"Host": "localhost:9", "Origin": "http://localhost:9"}),
        (200, "/", "GET", {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}),
        (401, stop, "POST", {}),
        (401, stop, "POST", {"Authorization": "Bearer chosen-toke"}),
        (401, stop + "?token=chosen-token", "POST", {}),
        (403, stop, "POST", {**token, "Origin": "http://other.test"}),
        (403, stop, "POST", {**token, "Origin": "null"}),
        (403, "/metrics", "GET", {"Origin": f"http://{own}0"}),
        (403, "/metrics", "GET", {"Host": f"other.test:{watched.port}"}),
        (403, "/metrics", "GET", {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "script"}),
        (405, stop, "GET", token),
        (413, stop, "POST", {**token, "Content_Length": "70000"}),
        (404, "/../plan.yaml", "GET", {}),
        (404, "/metrics%00", "GET", {}),
        (404, "/api%2Fv1/run", "GET", {}),
        (404, "/api/v1/run/timeline?job=7", "GET", {}),
        (400, "/api/v1/run/timeline?job=-1", "GET", {}),
        (400, "/api/v1/run/timeline?from_s=nan", "GET", {}),
    ]:
        assert watched.status(path, method, **options) == want, (path, options)
    assert not watched.get("/api/v1/run")["stopping"]
    watched.stop()


def test_off_loopback_reading_needs_the_token_too(longpole):
    """In a network namespace of its own, so that nothing else can reach the address."""
    program("curl"), program("ip")
    if subprocess.run(["unshare", "-Urn", "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("this user cannot make namespaces")
    script = """
        ip link set lo up && ip address add 192.0.2.1/32 dev lo || exit
        "$@" --listen 192.0.2.1:8089 >/dev/null 2>&1 &
        ask() { curl --noproxy '*' -s -o /dev/null -w '%{http_code} ' "$@"; }
        ask --retry 20 --retry-delay 1 --retry-connrefused 192.0.2.1:8089/
        ask 192.0.2.1:8089/metrics
        ask 192.0.2.1:8089/live.js
        ask "192.0.2.1:8089/metrics?token=$LONGPOLE_TOKEN"
        ask "192.0.2.1:8089/metrics?token=$LONGPOLE_TOKEN" -H 'Host: localhost'
        ask 127.0.0.1:8089/
        kill $!; wait"""
    done = subprocess.run(["unshare", "-Urn", "sh", "-c", script, "sh", BINARY, *ENDLESS],
                          env={**os.environ, "LONGPOLE_TOKEN": "chosen-token"}, cwd=longpole.dir,
                          capture_output=True, text=True, timeout=60)
    assert done.stdout.split() == ["401", "401", "200", "200", "403", "000"], done.stderr


def test_commands_are_not_given_the_token(longpole):
    entry = {"name": "check", "run": ["sh", "-c", 'test -z "$LONGPOLE_TOKEN"']}
    longpole("grow", longpole.plan({"count": 2, "add": [entry]}),
             "--listen", "127.0.0.1:0", env={"LONGPOLE_TOKEN": "chosen-token"})


def test_stuck_viewers_hold_up_neither_others_nor_the_end(longpole):
    watched = Watched(longpole, *ENDLESS)
    head = b"GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with ExitStack() as stack:
        for text in (b"", b"GET /metr", head % b"/live.js" * 1000, head % b"/api/v1/run/end"):
            viewer = stack.enter_context(socket.create_connection(("127.0.0.1", watched.port)))
            viewer.sendall(text)
        # Each of these is a page that was opened and closed.
        for _ in range(600):
            with socket.create_connection(("127.0.0.1", watched.port)) as viewer:
                viewer.sendall(head % b"/api/v1/run/end")
        before = watched.until_figures()["jobs"][0]["ok"]
        watched.until(lambda run: run["jobs"][0]["ok"] > before)
        watched.stop()


@pytest.mark.parametrize("flags, message", [
    ("--listen 8089", '--listen: "8089" is not ADDR:PORT'),
    ("--listen 8089 --dry-run", '--listen: "8089" is not ADDR:PORT'),
    ("--listen 127.0.0.1:{taken}", "Address already in use"),
    ("--linger 5s", "--linger: without --listen nothing is served"),
    ("--metrics notes", "notes holds plain text, and is not replaced"),
    ("--jsonl notes", "notes holds plain text, and is not replaced"),
    ("--jsonl a --metrics a", "both name a"),
    ("--jsonl a -o a", "-o and --jsonl both name a"),
    ("--jsonl -", "standard output is for the report"),
    ("--metrics nowhere/a", "No such file or directory"),
])
def test_bad_flags_are_refused_before_any_load(longpole, flags, message):
    (longpole.dir / "notes").write_text("mine\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        words = flags.format(taken=taken.getsockname()[1]).split()
        assert message in longpole(*ENDLESS, *words, status=2).stderr
    assert longpole.files() == ["notes"] and (longpole.dir / "notes").read_text() == "mine\n"


def test_files_replace_their_own_kind_and_one_that_fails_is_told(longpole):
    command = ["run", longpole.plan(counted(http_job(rate=500), 10)), "--metrics", "m", "--jsonl"]
    for _ in range(2):
        longpole(*command, "t")
        assert (longpole.dir / "t").read_text().count('"longpole_event":"end"') == 1
    outcome = longpole(*command, "/dev/full", status=3)
    assert "--jsonl: write /dev/full: No space left" in outcome.stderr
    assert outcome.result["status"] == "complete"


def test_a_pipe_that_is_not_read_delays_neither_the_run_nor_a_stop(longpole):
    os.mkfifo(longpole.dir / "pipe")
    with open(os.open(longpole.dir / "pipe", os.O_RDWR | os.O_NONBLOCK), "wb", 0) as pipe:
        while pipe.write(bytes(4096)):
            continue
        watched = Watched(longpole, *ENDLESS, "--jsonl", "pipe")
        watched.until_figures()
        assert "--jsonl: write pipe" in watched.stop().stderr


def test_a_pipe_with_no_reader_is_refused(longpole):
    os.mkfifo(longpole.dir / "pipe")
    assert "nothing reads the pipe" in longpole(*ENDLESS, "--jsonl", "pipe", status=2).stderr


def test_a_breach_shows_while_the_run_goes_on(longpole, http_server, browser):
    document = plan(http_job(rate=20), steps={"vary": "duration", "values": ["200ms", "1h"]},
                    probes=[{"name": "health", "http": http_server(answer(500)).url}])
    watched = Watched(longpole, "run", longpole.plan(document), "--jsonl", "lines")
    run = watched.until(lambda run: len(run["steps"]) == 2)
    probe = check_schema("Probe", run["probes"][0])
    assert (probe["first_breach"], probe["breaches"]) == ("status 500", probe["attempts"])
    assert (run["steps"][0]["verdict"], run["steps"][0]["reason"]) == (
        "broken", 'the probe "health" failed: status 500')
    assert samples(watched.get("/metrics"), "probe_attempts_total")["breach"] >= 1
    wait_until(lambda: '"longpole_event":"breach"' in (longpole.dir / "lines").read_text(),
               "the breach's line")
    browser.open(watched.url)
    wait_until(lambda: "status 500" in browser.evaluate(
        "document.querySelector('#breaches:not([hidden])')?.textContent ?? ''"), "the page")
    watched.stop()

    longpole("run", "plan.yaml", "--set", "steps=null", "--jsonl", "lines", status=1)
    end = json.loads((longpole.dir / "lines").read_text().splitlines()[-1])
    assert end["reason"] == 'the probe "health" failed: status 500'


def test_a_job_that_has_reached_its_limit_is_asked_for_nothing(longpole):
    document = plan(http_job(rate=20), http_job(name="few", rate=20, limit=3), duration="1h")
    watched = Watched(longpole, "run", longpole.plan(document))
    run = watched.until(lambda run: run["jobs"] and run["jobs"][1]["ok"] == 3)
    assert run["jobs"][1]["latest"]["per_second"] > 0
    wait_until(lambda: re.findall(r'^longpole_asked_per_second{job_name="(\w+)"',
                                  watched.get("/metrics"), re.M) == ["web"], "one asked rate")
    watched.stop()


@needs_redis
def test_kloudbuster_can_be_watched(longpole):
    scale = longpole.plan({"server": {"vms_per_network": 1}, "client": {"http_tool_configs": {
        "duration": 3600, "connections": 2, "rate_limit": 20}}})
    watched = Watched(longpole, "kloudbuster", "--provider", "local", "-c", scale)
    assert watched.until_figures()["fleet"]["reporting"] == 1
    watched.stop()


@needs_redis
def test_the_page_follows_a_fleet_stops_it_and_shows_its_report(longpole, http_server, browser):
    server = http_server(answer(503))
    phases = [{"name": "calm", "duration": "1s", "rate": 20},
              {"name": "busy", "duration": "1h", "rate": 40}]
    watched = Watched(longpole, "run", longpole.plan({
        "name": HOSTILE, "shards": 1, "limits": {"p99": "2s"},
        "fleet": {"provider": "local", "agents": 2, "interval": "250ms"},
        "jobs": [http_job(name=HOSTILE, phases=phases),
                 http_job(server.url, name="failing", rate=20, duration="1h")]}))
    run = watched.until(lambda run: run["jobs"] and run["jobs"][0]["latest"]
                        and run["jobs"][0]["latest"]["asked_per_second"] == 80)
    assert sorted(agent["name"] for agent in run["fleet"]["slowest"]) == ["agent-1", "agent-2"]
    origin = watched.url.partition("?")[0]

    def text(selector):
        return " ".join(browser.texts(selector))

    for options in ({"width": 360, "scheme": "dark"}, {}):
        browser.open(origin, **options)
        wait_until(lambda: "asked80/s" in text("#rate .legend"), "the rate's chart")
        assert browser.complaints == []
        assert all(url.startswith((origin, "data:")) for url in browser.requests)
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert (text("h1"), browser.texts("#jobs td")[0], text("img")) == (HOSTILE, HOSTILE, "")
        assert "busy" in text("#rate text") and "p99 limit 2 s" in text("#latency text")
        assert "agent-2" in text("#agents")
        assert browser.evaluate("getComputedStyle(document.body).backgroundColor "
                                "!= 'rgb(255, 255, 255)'") == ("scheme" in options)

    browser.click("#jobs tbody tr:nth-child(2) td")
    wait_until(lambda: "http_503100%" in text("#errors .legend"), "the other job's errors")
    assert "503" in text("#statuses .legend")

    browser.click("#stop")
    wait_until(lambda: "enter the token" in text("#trouble"), "the page to ask for the token")
    browser.call("Input.insertText", text=watched.token)
    browser.click("#stop")
    watched.process.wait(INTERRUPTED)
    report = "document.getElementById('report').contentDocument"
    wait_until(lambda: HOSTILE in (browser.evaluate(f"{report}.body?.textContent") or ""),
               "the report")
    assert text("#activity") == "Interrupted, with exit status 130"
    assert browser.evaluate(f"{report}.querySelectorAll('img').length") == 0
    wait_until(lambda: browser.evaluate(
        f"{report}.documentElement.scrollHeight <= {report}.defaultView.innerHeight"), "its size")


def test_the_page_says_when_its_figures_are_old(longpole, browser):
    watched = Watched(longpole, *ENDLESS)
    browser.open(watched.url)
    wait_until(lambda: browser.texts("#jobs td"), "the table")
    watched.process.signal(signal.SIGKILL)
    wait_until(lambda: "does not answer" in browser.texts("#trouble")[0], "the warning")
