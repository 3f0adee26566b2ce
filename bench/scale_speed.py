#!/usr/bin/env python3
"""How fast `longpole scale` is, in CPU time, beside peers that do less: DuckDB, which only fits a
line to each operation of a table, and awk, which only pairs the lines of a log. Also its memory for
each sample, and how time and memory grow with ten times the input."""

import argparse
import json
import random
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import harness

REGRESSION = """
SELECT operation, parent, count(*), regr_slope(seconds, scale), regr_intercept(seconds, scale),
       corr(seconds, scale) FROM read_csv('{path}') GROUP BY ALL
"""
CLOCK = 'function clock() { split($2, t, ":"); return t[1] * 3600 + t[2] * 60 + t[3] }\n'
PAIRING = {
    "instrumented": CLOCK + """
        /instrument2?: enter/ { began[$6, $14] = clock() }
        /instrument2?: exit/ { n[$14]++; sum[$14] += clock() - began[$6, $14]
                               delete began[$6, $14] }
        END { for (name in n) print name, n[name], sum[name] }""",
    "neutron": CLOCK + """
        /Starting router update/ { began[$11] = clock() }
        /Finished a router update/ { n++; sum += clock() - began[$12]; delete began[$12] }
        END { print n, sum }""",
}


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


def prefix(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 3), 60)
    return f"2024-03-28 {int(minutes) // 60:02}:{int(minutes) % 60:02}:{rest:06.3f} 395 DEBUG"


def instrumented(rng: random.Random, samples: int) -> Iterator[str]:
    """Requests of one call and three nested ones. Every line is a timing."""
    now = 0.0
    for n in range(1, samples // 4 + 1):
        context = f"app.api [req-{uuid.UUID(int=rng.getrandbits(128))} admin demo - - -]"
        yield f"{prefix(now)} {context} instrument: enter create scale={n}\n"
        for step, name in enumerate(("validate", "store", "notify")):
            yield f"{prefix(now)} {context} instrument2: enter {name}\n"
            now += (0.01 + step * 0.08 * n / samples) * (0.9 + 0.2 * rng.random())
            yield f"{prefix(now)} {context} instrument2: exit {name}\n"
        yield f"{prefix(now)} {context} instrument: exit create\n"


def neutron(rng: random.Random, samples: int) -> Iterator[str]:
    """The L3 agent's stock lines. Two lines in five are timings."""
    now = 0.0
    for n in range(1, samples + 1):
        router, agent = uuid.UUID(int=rng.getrandbits(128)), "neutron.agent.l3.agent [-]"
        yield f"{prefix(now)} {agent} Starting router update for {router}, action 3, priority 1\n"
        for verb in "add", "list", "flush":
            yield (f"{prefix(now)} neutron.agent.linux.utils [-] Running command: ['ip', 'netns', "
                   f"'exec', 'qrouter-{router}', 'ip', 'route', '{verb}'] create_process\n")
        now += (0.02 + 0.04 * n / samples) * (0.9 + 0.2 * rng.random())
        yield f"{prefix(now)} {agent} Finished a router update for {router}, update_id {n}.\n"


SHAPES: dict[str, Callable[[random.Random, int], Iterator[str]]] = {
    "tree": tree, "one": partial(shuffled, 1), "thousand": partial(shuffled, 1000),
    "instrumented": instrumented, "neutron": neutron}


def write(path: Path, shape: str, samples: int) -> Path:
    with path.open("w") as out:
        out.write("" if shape in PAIRING else "operation,parent,scale,seconds\n")
        out.writelines(SHAPES[shape](random.Random(1), samples))
    return path


def measure(options: argparse.Namespace, shape: str) -> list[str]:
    samples = options.samples // 20 if shape in PAIRING else options.samples
    with tempfile.TemporaryDirectory() as folder:
        large = write(Path(folder, "large"), shape, samples)
        small = write(Path(folder, "small"), shape, samples // 10)
        peer = ([options.awk, PAIRING[shape], str(large)] if shape in PAIRING
                else [options.duckdb, "-c", REGRESSION.format(path=large)])
        runs = harness.interleave({
            "ours": partial(harness.run, [options.binary, "scale", large, "--json"]),
            "peer": partial(harness.run, peer),
            "tenth": partial(harness.run, [options.binary, "scale", small, "--json"]),
        }, options.rounds)
    result = json.loads(runs["ours"][0].stdout)
    if result["inputs"][0]["records"]["used"] != samples or not result["long_pole"]:
        sys.exit(f"{shape}: the analysis did not use every sample, or found no long pole")

    cpu_s = {name: [run.cpu_s for run in runs[name]] for name in runs}
    wall_s = {name: [run.wall_s for run in runs[name]] for name in runs}
    peak = {name: max(run.peak_bytes for run in runs[name]) for name in runs}
    return [shape, f"{samples:,}", Path(peer[0]).name,
            f"{harness.spread(cpu_s['ours']).median:.2f}",
            f"{harness.spread(cpu_s['peer']).median:.2f}",
            f"{harness.ratios(cpu_s['peer'], cpu_s['ours']):.2f}",
            f"{harness.ratios(wall_s['peer'], wall_s['ours']):.2f}",
            f"{peak['ours'] / samples:.1f}",
            f"{harness.ratios(cpu_s['ours'], cpu_s['tenth']):.1f}",
            f"{peak['ours'] / peak['tenth']:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=harness.DEFAULT_BINARY)
    parser.add_argument("--duckdb", default="duckdb", help="conda-forge has it as duckdb-cli")
    parser.add_argument("--awk", default="mawk")
    parser.add_argument("--samples", type=int, default=10_000_000,
                        help="in a table, as a multiple of 1000; a log has a twentieth")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=SHAPES, action="append")
    options = parser.parse_args()

    print(f"{harness.machine()}\n")
    print(harness.markdown_table(
        ["Input", "Samples", "Peer", "longpole, CPU s", "Peer, CPU s", "Speed by CPU",
         "Speed by wall", "Bytes a sample", "CPU at 10x", "Memory at 10x"],
        [measure(options, shape) for shape in options.only or SHAPES]))


if __name__ == "__main__":
    main()
