#!/usr/bin/env python3
"""What the gate makes of a noisy machine. The input is a table of interleaved fio runs with the
columns round, arm, iops, ios and p999_us, in which the arms A1 and A2 are one job and B is slower.
Every window of consecutive rounds goes through `longpole baseline` and `longpole gate`."""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import harness

SHARED = Path(os.environ.get("LONGPOLE_SHARED", Path(__file__).resolve().parents[2] / "shared"))
VERDICTS = ("ok", "warn", "inconclusive", "fail")
ARMS = (("A1", "A2"), ("A2", "A1"), ("A1", "B"), ("A2", "B"))


def write_runs(table: Path, folder: Path) -> dict[str, list[Path]]:
    """Each row as fio's JSON, by arm and in the order of the rounds."""
    runs: dict[str, list[Path]] = defaultdict(list)
    with table.open(newline="") as file:
        for row in sorted(csv.DictReader(file), key=lambda row: int(row["round"])):
            reads = {"io_bytes": 4096 * int(row["ios"]), "total_ios": int(row["ios"]),
                     "iops": float(row["iops"]),
                     "clat_ns": {"percentile": {"99.900000": float(row["p999_us"]) * 1000}}}
            path = folder / f"{row['arm']}-{row['round']}.json"
            path.write_text(json.dumps({"jobs": [{"jobname": "j", "read": reads}]}))
            runs[row["arm"]].append(path)
    return runs


def judge(binary: Path, before: list[Path], after: list[Path], flags: list[str]) -> str:
    """The verdict on IOPS."""
    baseline = before[0].with_name("baseline.json")
    subprocess.run([binary, "baseline", *before, "--reason", "benchmark", "-o", baseline],
                   check=True, capture_output=True)
    command: harness.Command = [binary, "gate", *after, "--baseline", baseline, "--json", *flags]
    gate = subprocess.run(list(map(str, command)), capture_output=True, check=False)
    metrics = json.loads(gate.stdout)["metrics"]
    return str(next(each["verdict"] for each in metrics if each["name"] == "read_iops"))


def shares(binary: Path, before: list[Path], after: list[Path], size: int,
           flags: list[str]) -> dict[str, float]:
    starts = range(len(before) - size + 1)
    counts = Counter(judge(binary, before[i:i + size], after[i:i + size], flags) for i in starts)
    return {verdict: counts[verdict] / len(starts) for verdict in VERDICTS}


def meets_target(arm: str, share: dict[str, float]) -> bool:
    if arm == "B":
        return share["ok"] == 0 and share["fail"] >= 0.35
    return share["fail"] <= 0.02 and share["ok"] >= 0.75


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, nargs="?",
                        default=SHARED / "data/noisy/gate_interleaved.csv")
    parser.add_argument("--binary", type=Path, default=harness.DEFAULT_BINARY)
    parser.add_argument("--pairs", type=int, default=10, help="rounds in a window")
    options = parser.parse_args()
    if not options.table.is_file():
        sys.exit(f"{options.table} does not exist; name the table, or set LONGPOLE_SHARED")

    methods: list[tuple[str, int, list[str]]] = [
        (f"{options.pairs} pairs", options.pairs, ["--paired"]),
        (f"{options.pairs} repeats", options.pairs, []), ("One run", 1, [])]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        runs = write_runs(options.table, Path(folder))
        for name, size, flags in methods:
            for before, after in ARMS:
                share = shares(options.binary, runs[before], runs[after], size, flags)
                target = "" if size == 1 else "met" if meets_target(after, share) else "MISSED"
                rows.append([name, f"{after} against {before}",
                             *(f"{share[verdict]:.0%}" for verdict in VERDICTS), target])
    print(harness.markdown_table(["Method", "Arms", *VERDICTS, "Target"], rows))
    sys.exit(any(row[-1] == "MISSED" for row in rows))


if __name__ == "__main__":
    main()
