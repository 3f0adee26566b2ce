#!/usr/bin/env python3
"""How well shares divide a disk, and what they cost: two jobs of 4 KiB random reads at depth 128
on one shard, with and without shares, in interleaved rounds."""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

import harness

PLAN = """
shards: 1
duration: 1500ms
keep_files: true
jobs:
  - {name: a, type: randread, parallelism: 128, data_size: 256MB}
  - {name: b, type: randread, parallelism: 128, data_size: 256MB}
"""


def rates(binary: Path, folder: str, shares: int) -> list[float]:
    flags = ["--set", f"a.shares={shares}", "--set", "b.shares=100"] if shares else []
    run = harness.run([binary, "run", f"{folder}/plan.yaml", "--set", f"storage={folder}", *flags,
                       "--json", "-o", "/dev/null"])
    return [row["per_second"] for row in json.loads(run.stdout)["steps"][0]["jobs"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="on the disk to measure")
    parser.add_argument("--binary", type=Path, default=harness.DEFAULT_BINARY)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        Path(folder, "plan.yaml").write_text(PLAN)
        samples = harness.interleave({str(shares): partial(rates, options.binary, folder, shares)
                                      for shares in (0, 1000, 400, 200)}, options.rounds)
    unscheduled = [sum(pair) for pair in samples.pop("0")]
    print(harness.machine(), end="\n\n")
    print(harness.markdown_table(
        ["Shares", "Ratio of the rates (range)", "Total, against no shares (range)"],
        ([f"{shares}:100", f"{harness.spread(a / b for a, b in pairs):.2f}",
          f"{harness.ratios([sum(pair) for pair in pairs], unscheduled):.2f}"]
         for shares, pairs in samples.items())))


if __name__ == "__main__":
    main()
