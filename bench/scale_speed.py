#!/usr/bin/env python3
"""How long `longpole scale` takes to analyse a large CSV, beside the time that Python's csv module
needs only to read it; its memory for each sample; and how both grow with ten times the input."""

import argparse
import json
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import harness

READ_ONLY = """
import csv, sys
with open(sys.argv[1], newline="") as file:
    for row in csv.reader(file):
        pass
"""


def tree(rng: random.Random, samples: int) -> Iterator[str]:
    """A root, eight sub-operations and a control, at rising scales."""
    for n in range(1, samples // 10 + 1):
        times = [(0.002 + step * 1e-9 * n) * (0.9 + 0.2 * rng.random()) for step in range(8)]
        yield from (f"step_{step},create,{n},{time:.6f}\n" for step, time in enumerate(times))
        yield f"create,,{n},{sum(times):.6f}\n"
        yield f"control,,{n},{0.001 * (0.9 + 0.2 * rng.random()):.6f}\n"


def shuffled(operations: int, rng: random.Random, samples: int) -> Iterator[str]:
    for _ in range(samples):
        n = 1 + int(rng.random() * 50_000)
        time = (0.01 + 1e-6 * n) * (0.9 + 0.2 * rng.random())
        yield f"op_{int(rng.random() * operations)},,{n},{time:.6f}\n"


SHAPES: dict[str, Callable[[random.Random, int], Iterator[str]]] = {
    "tree": tree, "one": partial(shuffled, 1), "thousand": partial(shuffled, 1000)}


def write(path: Path, shape: str, samples: int) -> Path:
    with path.open("w") as out:
        out.write("operation,parent,scale,seconds\n")
        out.writelines(SHAPES[shape](random.Random(1), samples))
    return path


def measure(binary: Path, shape: str, samples: int, rounds: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        large = write(Path(folder, "large.csv"), shape, samples)
        small = write(Path(folder, "small.csv"), shape, samples // 10)
        runs = harness.interleave({
            "ours": partial(harness.run, [binary, "scale", large, "--json"]),
            "python": partial(harness.run, [sys.executable, "-c", READ_ONLY, large]),
            "tenth": partial(harness.run, [binary, "scale", small, "--json"]),
        }, rounds)
    result = json.loads(runs["ours"][0].stdout)
    if result["inputs"][0]["records"]["used"] != samples or not result["long_pole"]:
        sys.exit(f"{shape}: the analysis did not use every sample, or found no long pole")

    cpu_s = {name: [run.cpu_s for run in runs[name]] for name in runs}
    wall_s = {name: [run.wall_s for run in runs[name]] for name in runs}
    peak = {name: max(run.peak_bytes for run in runs[name]) for name in runs}
    return [shape, f"{harness.spread(cpu_s['ours']).median:.2f}",
            f"{harness.spread(cpu_s['python']).median:.2f}",
            f"{harness.ratios(cpu_s['ours'], cpu_s['python']):.2f}",
            f"{harness.ratios(wall_s['ours'], wall_s['python']):.2f}",
            f"{peak['ours'] / samples:.1f}",
            f"{harness.ratios(cpu_s['ours'], cpu_s['tenth']):.1f}",
            f"{peak['ours'] / peak['tenth']:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=harness.DEFAULT_BINARY)
    parser.add_argument("--samples", type=int, default=10_000_000, help="a multiple of 100")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=SHAPES, action="append")
    options = parser.parse_args()

    print(f"{options.samples:,} samples; {harness.machine()}; Python {sys.version.split()[0]}\n")
    print(harness.markdown_table(
        ["Input", "longpole, CPU s", "csv.reader, CPU s", "CPU ratio", "Wall ratio",
         "Bytes a sample", "CPU at 10x", "Memory at 10x"],
        [measure(options.binary, shape, options.samples, options.rounds)
         for shape in options.only or SHAPES]))


if __name__ == "__main__":
    main()
