"""Small files of tasks for `longpole tasks`, and what it makes of each task."""

import csv
import io
import json
from datetime import datetime, timedelta, timezone

ORIGIN = datetime(2024, 3, 15, 12, tzinfo=timezone.utc)


def moment(seconds):
    return ORIGIN + timedelta(seconds=seconds)


def iso(seconds):
    return None if seconds is None else moment(seconds).isoformat().replace("+00:00", "Z")


def put(longpole, name, content):
    """Writes bytes, text, or anything else as JSON; returns the name."""
    if not isinstance(content, (bytes, str)):
        content = json.dumps(content)
    (longpole.dir / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def analyse(longpole, *args):
    """The result, and {(id, attempt): wait in seconds or None}."""
    result = longpole.measure("tasks", *args, "--per-task", "rows.csv")
    rows = csv.DictReader(io.StringIO((longpole.dir / "rows.csv").read_text()))
    return result, {
        (row["id"], int(row["attempt"])): float(row["wait_s"]) if row["wait_s"] else None
        for row in rows}


def path_of(result):
    (version,) = result["versions"]
    return version["critical_path"]


def warnings_of(result):
    return " ".join(warning["message"] for warning in result["warnings"])
