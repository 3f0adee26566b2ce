"""What a release saved opens in every later one, with the same figures.

Files in saved/ are never changed, and saved/reported/ has what their release reported for them.
After adding a file, write its part of that folder with `python3 test_saved.py`.
"""

import base64
import csv
import html
import json
import re
import subprocess
import zlib
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.binary import BINARY
from harness.cloud import KINDS, cloud, no_cloud  # noqa: F401
from harness.invariants import check_percentiles

SAVED = Path(__file__).with_name("saved")
REPORTED = SAVED / "reported"
RESULTS = ["load", "probes", "fleet", "merged-probes", "merged-hlog", "scale", "grow", "tasks",
           "gate", "compare"]
# The command that made each of these from other saved files, and its exit status.
DERIVED = {
    "merged-fleet": ("merge fleet-v1.json", 3),
    "merged-probes": ("merge probes-v1.json", 1),
    "merged-hlog": ("merge reported/fleet-v1.hlog", 0),
    "scale-of-staging": ("scale fleet-v1.json", 0),
    "tasks-of-staging": ("tasks fleet-v1.json", 0),
    "gate-of-load": ("gate load-v1.json --baseline baseline-v1.json", 0),
    "baseline-of-load": ("baseline load-v1.json --reason saved --origin example", 0),
}
# These describe the command's own run or, like a warning's message, may be reworded.
NOT_FIGURES = ("/run_id", "/origin", "/error", "/reason")
# The release that saved these let a percentile be the top of its bucket, above the maximum.
PERCENTILE = re.compile(r"p\d[\d_]*_ns$")
BY_BUCKET = re.compile(r"[/_]p\d[\d_]*_[nm]s\b|/intervals/.*/(max|mean|sum)_ns|"
                       r"^/metrics/\d+/(got|regression)")
FIGURE = re.compile(r"(?<![\w.])-?\d+(?:[.,]\d+)*(?:[kM%]| ?(?:[num]?s|min|h|[KMG]?i?B)\b)?")


def figures(report):
    """The numbers that a reader sees, with their units, in text or in a page and its tooltips."""
    if report.startswith("<!"):
        report = re.sub(r"<(style|script)\b.*?</\1>|<[^>]*>", " ", report, flags=re.S)
    return FIGURE.findall(" ".join(html.unescape(report).split()))


def unpacked(hdr):
    """Another zlib may compress the same histogram to other bytes."""
    return zlib.decompress(base64.b64decode(hdr)[8:])


def leaves(value, path=""):
    """Each field's path and value, in order. A list's length counts as a field."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from leaves(part, f"{path}/{key}")
    elif isinstance(value, list):
        yield path, len(value)
        for index, part in enumerate(value):
            yield from leaves(part, f"{path}/{index}")
    elif not path.startswith(NOT_FIGURES) and not path.endswith("/message"):
        yield path, unpacked(value) if path.endswith("/hdr") else value


@pytest.mark.parametrize("name", RESULTS)
def test_the_csv_of_a_saved_result_has_every_cell_that_it_had(longpole, name):
    then = list(csv.DictReader((REPORTED / f"{name}-v1.csv").read_text().splitlines()))
    text = longpole("report", SAVED / f"{name}-v1.json", "--format=csv").stdout
    for row in then:
        for key in filter(PERCENTILE.search, row):
            row[key] = row[key] and min(row[key], row[PERCENTILE.sub("max_ns", key)], key=float)
    assert [{key: row[key] for key in then[0]} for row in csv.DictReader(text.splitlines())] == then


@pytest.mark.parametrize("format", ["text", "html"])
@pytest.mark.parametrize("name", RESULTS)
def test_the_report_of_a_saved_result_shows_every_figure_that_it_showed(longpole, name, format):
    then = json.loads((REPORTED / f"{name}-v1.figures").read_text())[format]
    now = figures(longpole("report", f"{name}-v1.json", f"--format={format}", cwd=SAVED).stdout)
    assert len(then) > 10 and Counter(then) - Counter(now) == {}


def test_the_log_of_a_saved_fleet_has_the_same_intervals(longpole):
    def intervals(log):
        lines = (line.rpartition(",") for line in log.splitlines() if line.startswith("Tag="))
        return [(head.rpartition(",")[0], unpacked(hdr)) for head, _, hdr in lines]

    then = intervals((REPORTED / "fleet-v1.hlog").read_text())
    now = intervals(longpole("report", SAVED / "fleet-v1.json", "--format=hlog").stdout)
    assert len(then) == 6 and now == then


@pytest.mark.parametrize("name", DERIVED)
def test_what_was_made_from_saved_files_is_made_again_field_for_field(longpole, name):
    """Fields may be added, but those that there were keep their order."""
    command, status = DERIVED[name]
    longpole(*command.split(), "-o", longpole.dir / "again.json", status=status, cwd=SAVED)
    then = dict(leaves(json.loads((SAVED / f"{name}-v1.json").read_text())))
    again = (longpole.dir / "again.json").read_text()
    check_percentiles(json.loads(again))
    now = dict(leaves(json.loads(again.replace('"vm"', '"example"'))))  # Hosts are saved so.
    assert [path for path in now if path in then] == list(then)
    if name == "gate-of-load":  # That release did not judge a percentile with few samples.
        for path in [path for path in then if then[path] == "unmeasured"] + ["/verdict"]:
            assert now[path] in ("ok", "warn")
            del then[path]
            then.pop(path.replace("/verdict", "/reason"), None)
    for path in list(filter(BY_BUCKET.search, then)):
        if then[path] is not None:
            assert float(now[path]) == pytest.approx(
                float(then.pop(path)), rel=1 / 1024, abs=1e-3 if "regression" in path else 0), path
    assert {path: now[path] for path in then} == pytest.approx(then, rel=1e-12, abs=1e-15)


def test_a_version_1_load_result_opens_whole(longpole):
    path = SAVED / "load-v1.json"
    rows = [row for step in json.loads(path.read_text())["steps"] for row in step["jobs"]]
    lines = csv.DictReader(longpole("report", path, "--format=csv").stdout.splitlines())
    assert [(line["job"], line["op"], int(line["ok"]), int(line["p99_ns"])) for line in lines] == [
        (row["name"], row["op"], row["ok"], min(row["latency"]["p99_ns"], row["latency"]["max_ns"]))
        for row in rows]
    assert len(rows) == 6


def test_cleanup_acts_on_every_process_in_a_version_1_journal(longpole, state_folder):
    """The saved processes are long gone, so living ones take their places."""
    head, *entries = map(json.loads, (SAVED / "journal-v1.jsonl").read_text().splitlines())
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    with ExitStack() as stack:
        sleepers = []
        for fields in (entry["fields"] for entry in entries if "pid" in entry["fields"]):
            sleeper = subprocess.Popen(["sleep", "600"], start_new_session=True)
            stack.enter_context(sleeper)
            stack.callback(sleeper.kill)
            sleepers.append(sleeper)
            ticks = Path(f"/proc/{sleeper.pid}/stat").read_text().rpartition(")")[2].split()[19]
            fields.update(pid=str(sleeper.pid), started=f"{boot}/{ticks}")
        (state_folder / f"{head['run_id']}.journal").write_text(
            "".join(json.dumps(line) + "\n" for line in [head, *entries]))

        longpole("cleanup")

        assert [sleeper.wait(30) < 0 for sleeper in sleepers] == [True] * 5
    assert not list(state_folder.iterdir())


def test_cleanup_removes_all_that_a_version_1_journal_names_in_a_cloud(
        longpole, cloud, state_folder):  # noqa: F811
    """Its run was killed as it asked for its first server, whose id it therefore lacks."""
    text = (SAVED / "journal-openstack-v1.jsonl").read_text()
    head, *lines = map(json.loads, text.splitlines())
    entries = {}
    for line in lines:
        entries.setdefault(line["entry"], {"kind": line.get("kind")}).update(line["fields"])
    (network,) = (entry for entry in entries.values() if entry["kind"] == "network")
    more = {"subnet": {"network_id": network["id"]},
            "server": {"metadata": {"longpole_run": head["run_id"]}}}
    for entry in entries.values():
        if (kind := entry["kind"]) in KINDS:
            cloud.add(kind, **{key: entry[key] for key in ("name", "id") if key in entry},
                      **more.get(kind, {}))
    assert {"project", "user", "router", "network", "port", "server"} <= dict(cloud.left()).keys()
    (state_folder / f"{head['run_id']}.journal").write_text(
        text.replace("http://127.0.0.1:5000/v3", cloud.auth_url))

    longpole("cleanup", env={"OS_USERNAME": "admin"})

    assert cloud.left() == [] and not list(state_folder.iterdir())


def record(name):
    def report(format):
        return subprocess.check_output([BINARY, "report", f"{name}.json", f"--format={format}"],
                                       cwd=SAVED, text=True)

    (REPORTED / f"{name}.csv").write_text(report("csv"))
    shown = {format: figures(report(format)) for format in ("text", "html")}
    (REPORTED / f"{name}.figures").write_text(json.dumps(shown, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    for name in RESULTS:
        if not (REPORTED / f"{name}-v1.csv").exists():
            record(f"{name}-v1")
