"""What a release saved opens in every later one. Files in saved/ are never changed."""

import csv
import json
from pathlib import Path

SAVED = Path(__file__).with_name("saved")


def test_a_version_1_load_result_opens_whole(longpole):
    path = SAVED / "load-v1.json"
    rows = [row for step in json.loads(path.read_text())["steps"] for row in step["jobs"]]
    lines = csv.DictReader(longpole("report", path, "--format=csv").stdout.splitlines())
    assert [(line["job"], line["op"], int(line["ok"]), int(line["p99_ns"])) for line in lines] == [
        (row["name"], row["op"], row["ok"], row["latency"]["p99_ns"]) for row in rows]
    assert len(rows) == 6
