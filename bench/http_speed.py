#!/usr/bin/env python3
"""Measures `longpole http` beside wrk, and `longpole serve` beside nginx, as a Markdown table.

The client has one CPU and the server another. All load stays on loopback.
"""

import argparse
import json
import os
import re
import resource
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import harness
from harness import Run, interleave, ratios, spread
from http_servers import Server, nginx, serve

BODIES = {"2 B": 2, "32 KiB": 32 * 1024}
CONNECTIONS = 100
MANY_CONNECTIONS = 10_000
HEADER = ["Figure", "longpole", "Peer", "Ratio", "Target", "Met"]

Row = list[str]


@dataclass(frozen=True)
class Bench:
    binary: Path
    backend: str
    rounds: int
    seconds: int
    client_cpu: int
    server_cpu: int

    def longpole(self, server: Server, connections: int, *flags: str) -> tuple[Any, Run]:
        """The job's row in the result, and what the whole process cost."""
        run = harness.run([self.binary, "http", "-t1", f"-c{connections}", f"-d{self.seconds}s",
                           "--backend", self.backend, "--json", *flags, server.url],
                          self.client_cpu)
        row = json.loads(run.stdout)["steps"][0]["jobs"][0]
        if row["ok"] != row["due"]:
            sys.exit(f"only {row['ok']} of {row['due']} requests succeeded: {row['errors']}")
        return row, run

    def wrk(self, server: Server, connections: int) -> tuple[int, Run]:
        """The requests that it completed, and what the whole process cost."""
        run = harness.run([harness.require("wrk", "wrk"), "-t1", f"-c{connections}",
                           f"-d{self.seconds}s", server.url], self.client_cpu)
        count = re.search(r"(\d+) requests in", run.stdout)
        if count is None or "Non-2xx" in run.stdout:
            sys.exit(f"wrk did not succeed\n{run.stdout}")
        return int(count[1]), run


def verdict(met: bool) -> str:
    return "yes" if met else "**no**"


def compare(figure: str, samples: Mapping[str, list[float]], bound: str, target: float) -> Row:
    ours, theirs = samples.values()
    ratio = ratios(ours, theirs)
    met = ratio.median >= target if bound == "at least" else ratio.median <= target
    return [figure, f"{spread(ours):.1f}", f"{list(samples)[1]} {spread(theirs):.1f}",
            f"{ratio:.2f}", f"{bound} {target}", verdict(met)]


def client_cost(bench: Bench, body: str, target: float) -> Row:
    def ours() -> float:
        row, run = bench.longpole(server, CONNECTIONS)
        return float(row["ok"]) / run.cpu_s / 1000

    def theirs() -> float:
        count, run = bench.wrk(server, CONNECTIONS)
        return count / run.cpu_s / 1000

    with nginx(BODIES[body], bench.server_cpu) as server:
        samples = interleave({"longpole": ours, "wrk": theirs}, bench.rounds)
    return compare(f"Thousand requests per client CPU-second, {body}", samples, "at least", target)


def memory(bench: Bench) -> Row:
    def ours() -> float:
        row, run = bench.longpole(server, MANY_CONNECTIONS)
        if row["connections"]["held"] != MANY_CONNECTIONS:
            sys.exit(f"only {row['connections']['held']} connections were held")
        return run.peak_bytes / 2**20

    def theirs() -> float:
        return bench.wrk(server, MANY_CONNECTIONS)[1].peak_bytes / 2**20

    with nginx(BODIES["2 B"], bench.server_cpu) as server:
        samples = interleave({"longpole": ours, "wrk": theirs}, min(bench.rounds, 3))
    return compare(f"Peak MiB at {MANY_CONNECTIONS:,} connections", samples, "at most", 0.5)


def paced_rows(bench: Bench, connections: int, rate: int) -> list[Any]:
    with nginx(BODIES["2 B"], bench.server_cpu) as server:
        return [bench.longpole(server, connections, f"-R{rate}")[0]
                for _ in range(min(bench.rounds, 3))]


def achieved_rate(bench: Bench, rate: int) -> Row:
    achieved = [row["per_second"] for row in paced_rows(bench, CONNECTIONS, rate)]
    share = spread(value / rate for value in achieved)
    return [f"Achieved at {rate:,} a second", f"{spread(achieved):.1f}", "", f"{share:.4f}",
            "within 0.5%", verdict(0.995 <= share.low and share.high <= 1.005)]


def own_delay(bench: Bench) -> Row:
    delay_us = spread((row["latency"]["p50_ns"] - row["service"]["p50_ns"]) / 1000
                      for row in paced_rows(bench, 1, 100))
    return ["Median `latency` minus median `service`, us", f"{delay_us:.0f}", "", "", "under 100",
            verdict(delay_us.median < 100)]


def server_cost(bench: Bench, body: str) -> Row:
    def cost(server: Server) -> float:
        before_s = harness.cpu_so_far_s(server.pid)
        count, _ = bench.wrk(server, CONNECTIONS)
        return count / (harness.cpu_so_far_s(server.pid) - before_s) / 1000

    size, cpu = BODIES[body], bench.server_cpu
    with serve(bench.binary, bench.backend, size, cpu) as ours, nginx(size, cpu) as theirs:
        samples = interleave({"longpole": partial(cost, ours), "nginx": partial(cost, theirs)},
                             bench.rounds)
    return compare(f"`serve`: thousand requests per server CPU-second, {body}", samples,
                   "at least", 1.2)


FIGURES: dict[str, Callable[[Bench], Row]] = {
    "client-tiny": partial(client_cost, body="2 B", target=1.3),
    "client-32k": partial(client_cost, body="32 KiB", target=1.5),
    "memory": memory,
    "rate-100": partial(achieved_rate, rate=100),
    "rate-10k": partial(achieved_rate, rate=10_000),
    "delay": own_delay,
    "serve-tiny": partial(server_cost, body="2 B"),
    "serve-32k": partial(server_cost, body="32 KiB"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", nargs="*", help=f"any of {', '.join(FIGURES)}; default: all")
    parser.add_argument("--binary", type=Path, default=harness.DEFAULT_BINARY)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=int, default=1, help="of each run")
    options = parser.parse_args()
    if unknown := set(options.figures) - set(FIGURES):
        parser.error(f"no such figure: {', '.join(sorted(unknown))}")
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        parser.error("the client and the server need a CPU each")

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    bench = Bench(options.binary, options.backend, options.rounds, options.seconds,
                  cpus[0], cpus[-1])
    rows = [FIGURES[name](bench) for name in options.figures or FIGURES]
    print(f"{harness.machine()}\n\n{harness.markdown_table(HEADER, rows)}")


if __name__ == "__main__":
    main()
