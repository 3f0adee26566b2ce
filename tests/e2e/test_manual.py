"""The manual's examples work. Each page's commands are run in order, in one folder, with the files
that they name and with short steps. Those that need more than this machine are only parsed."""

import gzip
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
import yaml

from harness.binary import BINARY, REPOSITORY, TIMEOUT_S
from harness.fleet import REDIS
from harness.hdr import interval, write_log
from harness.plans import http_job
from harness.stalls import counted

PAGES = {page.name: page.read_text()
         for page in [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]}

# What a command needs that a test does not have. These are never run.
ONLY_PARSED = {
    "a cloud": r"--rc |examples/openstack|fleet\.cloud|\bcleanup\b",
    "root, or namespaces": r"--provider netns|--destroy|grow-kernel|examples/multicast",
    "a peer": r"^longpole agent|--redis|--connect-to|--cert-file",
    "a browser, or a fixed port": r"^longpole ui\b|--listen (?!127\.0\.0\.1:8080 )",
}
# Where the manual aims at a server or a disk of the reader's, the test has its own.
SERVERS = r"https?://(127\.0\.0\.1:808\d|(shop|staging)\.test)"
# Steps end by count, so that no stall can leave one without a request.
UNLIMITED = "--set=limits={shortfall: none, backlog: none}"


def blocks(page, languages):
    return re.findall(rf"^ *```({languages})\n(.*?)^ *```", PAGES[page], re.S | re.M)


def scripts(page):
    """The text of each shell block, without the output that a console block shows."""
    return [text if language == "sh" else "\n".join(re.findall(r"^\$ (.*)", text, re.M))
            for language, text in blocks(page, "sh|console")]


def commands(page):
    """Each command of longpole as (text, arguments), without its pipes and redirections."""
    for script in scripts(page):
        for line in script.replace("\\\n", " ").splitlines():
            found = re.search(r"(?:^|\| )((?:longpole|io_tester) .*)", line)
            if found:
                program, *words = shlex.split(found[1], comments=True)
                words = words[:words.index(">")] if ">" in words else words
                yield found[1], ["io-tester"] * (program == "io_tester") + words


def plans(page):
    documents = (yaml.safe_load(text) for _, text in blocks(page, "yaml"))
    return [plan for plan in documents
            if isinstance(plan, dict) and isinstance(plan.get("jobs"), list)]


@pytest.mark.parametrize("page", [page for page in PAGES if scripts(page)])
def test_every_command_is_well_formed(longpole, page):
    """With --help a command checks its flags, and does nothing else."""
    for script in scripts(page):
        subprocess.run(["bash", "-n"], input=script, text=True, check=True)
        for path in re.findall(r"(?<![\w./-])(?:examples|scripts|bench|tests)/[\w./-]+", script):
            assert (REPOSITORY / path).exists(), path
    for _, words in commands(page):
        end = words.index("--") if "--" in words else len(words)
        shown = subprocess.run([BINARY, *words[:end], "--help"], cwd=longpole.dir, text=True,
                               capture_output=True, timeout=TIMEOUT_S)
        assert (shown.returncode, shown.stderr, longpole.files()) == (0, "", []), words


@pytest.mark.parametrize("page", [page for page in PAGES if plans(page)])
def test_every_plan_follows_the_schema(page):
    schema = json.loads((REPOSITORY / "schemas/plan.schema.json").read_text())
    for plan in plans(page):
        pytest.importorskip("jsonschema").validate(plan, schema)


class Reader:
    """Someone who follows a page, with the files and the server that it takes for granted."""

    def __init__(self, longpole, page, cleanup):
        self.cleanup = cleanup
        self.longpole, self.page, self._url, self.stdin = longpole, page, None, ""
        (longpole.dir / "examples").symlink_to(REPOSITORY / "examples")

    @property
    def url(self):
        self._url = self._url or self.longpole.serve("--shards", "1").url.rstrip("/")
        return self._url

    def start_orders(self):
        """The tutorial's service, in place of longpole's own."""
        service = self.cleanup.enter_context(subprocess.Popen(
            [sys.executable, "examples/orders/service.py", "--log", "service.log"],
            cwd=self.longpole.dir, stdout=subprocess.PIPE, text=True))
        self.cleanup.callback(service.kill)
        self._url = service.stdout.readline().strip()

    def aim(self, text):
        return re.sub(SERVERS, lambda _: self.url, text).replace("/mnt/data", ".")

    def put(self, text, *names):
        for name in names:
            path = self.longpole.dir / name
            path.parent.mkdir(parents=True, exist_ok=True)
            data = text.encode()
            path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)

    def plan(self, *names, plan=None):
        self.put(self.aim(yaml.safe_dump(plan or plans(self.page)[0])), *names)

    def web_plan(self, *names):
        self.plan(*names, plan=counted(http_job(self.url, rate=1000), 20))

    def measure(self, *names):
        for name in names:
            self.longpole.run(counted(http_job(self.url, rate=1000), 20), "-o", name)

    def shorten(self, words):
        """The arguments, with what makes the load small."""
        command = words[0]
        if command == "http":
            words = [word for word in words if not re.fullmatch(r"-d\d+s", word)]
            end = words.index("--") if "--" in words else len(words)
            bounds = ["-R", "200,400"] * ("--search" in words)
            return [*words[:end], "--duration=1m", "--limit=20", *bounds, UNLIMITED, *words[end:]]
        if command == "disk" and "--type" not in words:
            return [*words, "--duration=1m", "--limit=500", "--data-size=8MB"]
        if command == "fio":
            return [command, "--runtime=1", *words[1:]]
        if command == "io-tester":
            return [*words, "--duration=1"]
        if command == "grow":
            return [*words, "--set=count=12", "--set=max_count=24"]
        if command == "compare" and "--command-a" in words:
            return [*words, "--pairs=2"]
        if command in ("run", "compare") and "--dry-run" not in words:
            return [*words, *self.shorten_plan(words[1]), *["--pairs=2"] * (command == "compare")]
        return words

    def shorten_plan(self, name):
        if name.endswith(".fio"):
            return ["--set=duration=200ms"]
        plan = yaml.safe_load((self.longpole.dir / name).read_text())
        if isinstance(plan, list):
            return ["--set=duration=200ms"]
        if "jobs" not in plan:
            return []
        settings = ["duration=30s", "warmup=0", f"repeat={min(plan.get('repeat', 1), 2)}"]
        for job in plan["jobs"]:
            settings.append(f"{job['name']}.limit=20")
            settings += [f"{job['name']}.data_size=8MB"] * ("data_size" in job)
        return [UNLIMITED, *(f"--set={setting}" for setting in settings)]

    def run(self, words):
        words = [f"rack{os.getpid()}" if word == "rack1" else word for word in words]
        if words[0] == "serve":  # On a free port, beside the one that the commands are aimed at.
            port = words.index("--listen")
            self.longpole.serve(*words[1:port], *words[port + 2:])
            return
        if words[0] == "stage":
            holder = self.longpole.start(*words)
            holder.wait_until(lambda: "The fleet is staged" in holder.stdout, "staging")
            self.cleanup.callback(holder.wait, status=(0, 128 + signal.SIGINT))
            self.cleanup.callback(holder.signal, signal.SIGINT)
            return
        words = [self.aim(word) for word in words]
        assert not [word for word in words
                    if word.startswith("/") or re.search(r"://(?!127\.0\.0\.1:)", word)], (
            "the command leaves the test's folder or loopback: list it in ONLY_PARSED")
        words = [name for word in words for name in (
            sorted(path.name for path in self.longpole.dir.glob(word))
            if re.fullmatch(r"[\w-]+\*\.\w+", word) else [word])]
        # A limit that breaks and a noisy gate are findings about this machine, and no faults.
        judges = words[0] in ("run", "http", "fio", "io-tester", "gate", "compare")
        outcome = self.longpole(*self.shorten(words), status=(0, 1, 4) if judges else 0,
                                input=self.stdin, timeout=300)
        assert outcome.stdout or {"-o", "--output"} & {word.split("=")[0] for word in words}
        return outcome


def rows(header, make, count=12):
    return "\n".join([header] * bool(header) + [make(n) for n in range(1, count + 1)]) + "\n"


def fio_files(reader):
    reader.put("[reads]\nrw=randread\nsize=4m\n", "jobs.fio")


def fleet_files(reader):
    reader.web_plan("plan.yaml")
    reader.plan("fleet.yaml", plan=counted(http_job(reader.url), 20, fleet={"agents": 2}))


def tutorial_files(reader):
    reader.start_orders()
    reader.plan("perf.yaml")


def gate_files(reader):
    reader.plan("perf.yaml")
    reader.web_plan("old.yaml", "new.yaml")
    reader.measure("run.json")
    reader.web_plan("plan.yaml")
    reader.longpole("baseline", "run.json", "--reason", "test", "--band=*_p99*=off", "-o", "b.json")


def history_files(reader):
    reader.measure("result.json", "new.json")
    result = reader.longpole.load("result.json")
    for day in range(1, 21):  # The rate halves at f56ab44.
        result["origin"].update(start_time=f"2024-03-{day:02}T00:00:00Z", commit=f"f56ab{day + 33}")
        result["steps"][0]["jobs"][0]["per_second"] = (1000 if day < 11 else 500) + day % 3
        reader.put(json.dumps({**result, "run_id": f"day{day}"}), f"{day}.json")
    reader.longpole("history", "add", *(f"{day}.json" for day in range(1, 21)))
    result["origin"].update(start_time="2024-03-21T00:00:00Z", commit="f56ab54")
    reader.put(json.dumps(result), "result.json")
    reader.put(rows("time,commit,latency_ms", lambda n: f"2024-03-{n:02},c{n},{10 + n % 2}"),
               "nights.csv")
    reader.put("b\na\n", "big.txt")
    for name in ("old", "new"):
        (reader.longpole.dir / name).symlink_to(shutil.which("env"))


def http_files(reader):
    line = '::1 - - [15/Mar/2024:14:07:09 +0000] "GET /{} HTTP/1.1" 200 5'
    reader.put(rows("", line.format), "access.log.gz")
    reader.put('wrk.method = "POST"\nwrk.body = "a=1"\n', "post.lua")


def input_files(reader):
    def stamp(n, second=0):
        return f"2024-03-15 14:{n:02}:{second:02}.000 7 INFO agent [-]"

    reader.put(rows("", lambda n: f"{stamp(n)} Starting router update for r{n}\n"
                                  f"{stamp(n, n)} Finished a router update for r{n}"),
               "q-l3.log.gz")
    reader.stdin = rows("", lambda n: f"{stamp(n)} instrument: add took {n}ms")
    reader.put(rows("", lambda n: f"{stamp(n)} Took {n}.5 seconds to spawn"), "nova-compute.log")
    job = "{0}|sim|cpu|{1}:00|{1}:10|{1}:20|{1}:30|COMPLETED|1"
    reader.put(rows("JobID|JobName|Partition|Submit|Eligible|Start|End|State|NCPUS",
                    lambda n: job.format(n, f"2024-03-15T14:{n:02}")), "jobs.txt")
    reader.put("# ninja log v5\n0\t900\t1\ta.o\t1\n900\t1500\t2\tapp\t2\n", "build/.ninja_log")
    reader.put('digraph ninja {\n"0x1" [label="app"]\n"0x2" -> "0x1" [label=" link"]\n'
               '"0x2" [label="a.o"]\n}\n', "graph.dot")
    github_files(reader)


def github_files(reader):
    reader.put(json.dumps({"total_count": 2, "jobs": [
        {"id": n, "run_id": 1, "run_attempt": 1, "name": name, "workflow_name": "ci",
         "labels": ["linux"], "status": "completed", "conclusion": "success",
         "created_at": f"2024-03-15T14:0{n}:00Z", "started_at": f"2024-03-15T14:0{n}:10Z",
         "completed_at": f"2024-03-15T14:0{n}:50Z"} for n, name in ((1, "build"), (2, "test"))]}),
        "jobs.json")
    reader.put("name: ci\njobs:\n  build: {runs-on: linux}\n"
               "  test: {runs-on: linux, needs: build}\n", ".github/workflows/ci.yml")


def reports_files(reader):
    reader.measure("monday.json", "tuesday.json", "host1.json", "host2.json")
    for n in (1, 2):
        write_log(reader.longpole, f"ycsb-{n}.hlog",
                  interval(0, 60, {n: 5}), interval(60, 60, {n: 9}))


def scale_files(reader):
    reader.put(rows("operation,scale,seconds", lambda n: f"add,{n},{n * n}"), "timings.csv")
    reader.put(rows("pods,rss_bytes", lambda n: f"{n},{n * 4096}"), "memory.csv")
    reader.put(rows("clients,rps", lambda n: f"{n},{100 * n / (1 + n / 10)}"), "load.csv")
    reader.plan("plan.yaml", "old.yaml", "new.yaml",
                plan={"count": 12, "add": [{"name": "add", "run": ["true"]}]})


def trace_files(reader):
    for name, span in (("api", {"spanId": "01" * 8}),
                       ("db", {"spanId": "02" * 8, "parentSpanId": "01" * 8})):
        span.update(traceId="ab" * 16, name=name, startTimeUnixNano="1700000000000000000",
                    endTimeUnixNano="1700000001000000000")
        reader.put(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}) + "\n",
                   f"{name}.jsonl")


FILES = {
    "README.md": None,
    "fio.md": fio_files,
    "fleet.md": fleet_files,
    "gate.md": gate_files,
    "history.md": history_files,
    "http.md": http_files,
    "input.md": input_files,
    "io-tester.md": None,
    "plan.md": lambda reader: reader.plan("plan.yaml"),
    "protocols.md": None,
    "reports.md": reports_files,
    "scale.md": scale_files,
    "storage.md": None,
    "tasks.md": github_files,
    "trace.md": trace_files,
    "tutorial.md": tutorial_files,
}


@pytest.mark.parametrize("page", FILES)
def test_a_pages_commands_run(longpole, page):
    with ExitStack() as cleanup:
        reader = Reader(longpole, page, cleanup)
        if FILES[page]:
            FILES[page](reader)
        outcomes = {text: reader.run(words) for text, words in commands(page)
                    if not re.search("|".join(ONLY_PARSED.values()), text)
                    and (REDIS or "fleet" not in text)}
    assert outcomes
    for text, outcome in outcomes.items():
        if text.startswith("longpole scale"):  # It had points enough for a verdict.
            assert "too few points" not in outcome.stderr, text


def test_the_queries_of_a_result_run(longpole):
    if not shutil.which("jq"):
        pytest.skip("jq is not installed")
    mix = [{"name": "a", "url": "/a"}, {"name": "b", "url": "/b"}]
    longpole.run(counted(http_job(rate=1000, urls=mix), 20), "-o", "result.json")
    for script in scripts("result.md"):
        if script.startswith("jq "):
            cells = subprocess.check_output(shlex.split(script), cwd=longpole.dir).split()
            assert int(cells[-1]) > 0  # Each ends with a p99.
