"""What a release saved opens in every later one. Files in saved/ are never changed."""

import csv
import json
import subprocess
from contextlib import ExitStack
from pathlib import Path

SAVED = Path(__file__).with_name("saved")


def test_a_version_1_load_result_opens_whole(longpole):
    path = SAVED / "load-v1.json"
    rows = [row for step in json.loads(path.read_text())["steps"] for row in step["jobs"]]
    lines = csv.DictReader(longpole("report", path, "--format=csv").stdout.splitlines())
    assert [(line["job"], line["op"], int(line["ok"]), int(line["p99_ns"])) for line in lines] == [
        (row["name"], row["op"], row["ok"], row["latency"]["p99_ns"]) for row in rows]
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
