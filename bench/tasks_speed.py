#!/usr/bin/python3
"""`longpole tasks` on a million Evergreen tasks, against Python's json module only parsing them.

Also how time and memory grow from a tenth of the input, and a chain as deep as the input is long.
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import harness
from task_load import write_chain, write_export

MIB = 1 << 20
# The quickest way that the module has: it keeps nothing, so it never collects garbage.
PARSE = "import json, sys\nfor line in open(sys.argv[1]):\n    json.loads(line)"


def prepared(folder: Path, count: int) -> Path:
    path = folder / f"tasks-{count}.jsonl"
    if not path.exists():
        write_export(path.with_suffix(".part"), count)
        path.with_suffix(".part").rename(path)
    return path


def check(saved: Path, count: int) -> None:
    """The run that is timed has to be the whole analysis."""
    result = json.loads(saved.read_text())
    records = result["records"]
    if (records["read"] != count or set(records["left_out"]) != {"display"}
            or not all(version["slowdown"] >= 1 for version in result["versions"])):
        sys.exit(f"the result is not that of {count} sound tasks: {records}")


def deep_chain(binary: Path, folder: Path, count: int) -> harness.Run:
    table, saved = folder / "chain.csv", folder / "chain.json"
    write_chain(table, count)
    run = harness.run([binary, "tasks", table, "-o", saved])
    version = json.loads(saved.read_text())["versions"][0]
    if (version["ideal_s"], len(version["critical_path"])) != (count, count):
        sys.exit("the deep chain's critical path is wrong")
    return run


def measure(binary: Path, folder: Path, count: int, rounds: int) -> None:
    whole, tenth = prepared(folder, count), prepared(folder, count // 10)
    saved = folder / "result.json"
    runs = harness.interleave({
        "longpole": partial(harness.run, [binary, "tasks", whole, "-o", saved]),
        "json.loads": partial(harness.run, [sys.executable, "-c", PARSE, whole]),
        "longpole, a tenth": partial(harness.run, [binary, "tasks", tenth, "-o", folder / "t"]),
    }, rounds)
    check(saved, count)
    runs["longpole, one chain"] = [deep_chain(binary, folder, count)]

    print(f"{count:,} tasks, {whole.stat().st_size / MIB:.0f} MiB; the result takes "
          f"{saved.stat().st_size / MIB:.0f} MiB. {harness.machine()}\n")
    print(harness.markdown_table(["", "Wall, s", "CPU, s", "Peak, MiB"], [
        [name, f"{harness.spread(run.wall_s for run in each):.2f}",
         f"{harness.spread(run.cpu_s for run in each):.2f}",
         f"{max(run.peak_bytes for run in each) / MIB:.0f}"] for name, each in runs.items()]))

    def ratio(other: str, measure: str) -> harness.Spread:
        return harness.ratios([getattr(run, measure) for run in runs["longpole"]],
                              [getattr(run, measure) for run in runs[other]])
    print("\n" + harness.markdown_table(["Ratio", "Measured", "Aim"], [
        ["Wall time to json.loads", f"{ratio('json.loads', 'wall_s'):.2f}", "0.33"],
        ["CPU time to json.loads", f"{ratio('json.loads', 'cpu_s'):.2f}", "0.33"],
        ["CPU time to a tenth", f"{ratio('longpole, a tenth', 'cpu_s'):.1f}", "12"],
        ["Memory to a tenth", f"{ratio('longpole, a tenth', 'peak_bytes'):.1f}", "12"]]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=harness.DEFAULT_BINARY)
    parser.add_argument("--tasks", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keeps the inputs here, for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.binary, options.folder or Path(scratch), options.tasks, options.rounds)


if __name__ == "__main__":
    main()
