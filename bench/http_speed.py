#!/usr/bin/env python3
"""Measures requests for each CPU-second beside wrk, h2load and nginx, as a Markdown table.

The client has one CPU and the server another. Unless a row names another, the server is
http_truth_server.c, and the row also says by how much each client overstated the median. The rows
over a veth pair need root. The binary is $LONGPOLE.
"""

import argparse
import json
import os
import re
import resource
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Optional

import harness
import http_servers
from harness import interleave, ratios, spread
from http_servers import Server

KIB, MIB = 1024, 1024 * 1024
SIZES = {"2 B": 2, "32 KiB": 32 * KIB, "1 MiB": MIB}
UNITS_US = {"us": 1, "ms": 1e3, "s": 1e6}
MEASURED = (0, 1, 4)  # Exit statuses. A stall may break a limit, which shows in the ratio of rates.
MANY_CONNECTIONS = 10_000
HEADER = ["Work", "Peer", "longpole, thousands", "Peer, thousands", "Ratio", "Rate, ratio",
          "Requests out", "Error, us", "Peer's error, us"]


@dataclass(frozen=True)
class Case:
    name: str
    peer: str
    body_bytes: int = 2
    server: str = "truth"  # Or "veth", "serve" or "nginx".
    spin_us: int = 0
    tls: bool = False
    keep_alive: bool = True
    protocol: str = "http1"  # Or "h2" or "grpc".
    streams: int = 1
    rate: int = 0
    tick: str = ""
    connections: int = 100
    length: int = 1  # In --seconds. Where the load takes little CPU, starting up would show.


def sized(name: str, peer: str, sizes: Iterable[str], **keys: Any) -> list[Case]:
    return [Case(name.format(size), peer, SIZES[size],
                 connections=10 if size == "1 MiB" else 100, **keys) for size in sizes]


CASES = [
    *sized("{}, over a veth pair", "wrk", ["2 B", "32 KiB"], server="veth", length=2),
    Case("2 B, a server that takes 20 us", "wrk", spin_us=20, length=3),
    *sized("{}, saturated", "wrk", ["2 B", "32 KiB"]),
    *sized("{} bodies", "h2load", ["1 MiB"]),
    *sized("TLS, {}", "wrk", SIZES, tls=True),
    Case("TLS, a resumed connection each", "wrk", tls=True, keep_alive=False, connections=10),
    *(Case(f"{name}, {connections} x {streams} streams", "h2load", protocol=protocol,
           streams=streams, connections=connections)
      for name, protocol in [("HTTP/2", "h2"), ("gRPC", "grpc")]
      for connections, streams in [(100, 1), (10, 10), (4, 100)]),
    Case("HTTP/2, 10 x 10 streams, to `serve`", "h2load", server="serve", protocol="h2",
         streams=10, connections=10),
    Case("1,000 a second", "earlier", rate=1000),
    Case("20,000 a second", "earlier", rate=20_000),
    Case("20,000 a second, `tick: 1ms`", "h2load", rate=20_000, tick="1ms", length=4),
    *sized("`serve`, {}", "nginx", SIZES),
]


@dataclass(frozen=True)
class Sample:
    count: int
    cpu_s: float
    peak_bytes: int
    error_us: Optional[float] = None
    share_out: Optional[float] = None  # Of a closed loop's requests.


def found(pattern: str, text: str) -> Sequence[str]:
    match = re.search(pattern, text)
    if match is None or "Non-2xx" in text:
        sys.exit(f"the peer did not succeed\n{text}")
    return match.groups()


def error_us(case: Case, server: Server, median_us: Optional[float]) -> Optional[float]:
    """A server cannot time the opening of a connection, and h2load gives no median."""
    true_us = server.median_us() if server.median_us else None
    if true_us is None or median_us is None or not case.keep_alive:
        return None
    return median_us - true_us


@dataclass(frozen=True)
class Bench:
    binary: Path
    earlier: Optional[Path]
    backend: str
    seconds: int
    folder: Path
    client_cpu: int
    server_cpu: int

    def server(self, case: Case) -> AbstractContextManager[Server]:
        size, cpu = case.body_bytes, self.server_cpu
        if case.server == "veth":
            return http_servers.truth_over_veth(self.folder, size, cpu)
        if case.server == "serve":
            return http_servers.serve(self.binary, self.backend, size, cpu)
        if case.server == "nginx":
            return http_servers.nginx(size, cpu)
        return http_servers.truth(self.folder, size, case.spin_us, case.tls, cpu)

    def longpole(self, binary: Path, case: Case, server: Server) -> Sample:
        slots = case.connections * case.streams
        job: dict[str, object] = {"name": "load", "type": "http", "url": server.url,
                                  "parallelism": slots}
        if case.protocol != "http1":
            job |= {"type": "grpc"} if case.protocol == "grpc" else {"protocol": "h2"}
            job["streams"] = case.streams
        if case.tls:
            job |= {"insecure": True, "tls_resume": True, "keep_alive": case.keep_alive}
        job |= {key: value for key, value in [("rate", case.rate), ("tick", case.tick)] if value}
        plan, result = self.folder / "plan.yaml", self.folder / "result.json"
        plan.write_text(json.dumps({"duration": f"{self.seconds}s", "shards": 1,
                                    "backend": self.backend, "jobs": [job]}))
        result.unlink(missing_ok=True)
        run = harness.run([*server.prefix, binary, "run", plan, "--json", "-o", result],
                          self.client_cpu, MEASURED)
        step = json.loads(run.stdout)["steps"][0]
        row = step["jobs"][0]
        if row["ok"] != row["due"]:
            sys.exit(f"only {row['ok']} of {row['due']} requests succeeded: {row['errors']}")
        out = None if case.rate else row.get("concurrency")
        # At a low rate, to start the process costs as much as a second of load.
        cpu_s = step["cpu_s"] if case.peer == "earlier" else run.cpu_s
        return Sample(row["ok"], cpu_s, run.peak_bytes,
                      error_us(case, server, row["service"]["p50_ns"] / 1e3), out and out / slots)

    def wrk(self, case: Case, server: Server) -> Sample:
        flags = [] if case.keep_alive else ["-H", "Connection: close"]
        run = harness.run([*server.prefix, harness.require("wrk", "wrk"), "-t1",
                           f"-c{case.connections}", f"-d{self.seconds}s", "--latency", *flags,
                           server.url], self.client_cpu)
        median, unit = found(r"50%\s+([\d.]+)(\w+)", run.stdout)
        return Sample(int(found(r"(\d+) requests in", run.stdout)[0]), run.cpu_s, run.peak_bytes,
                      error_us(case, server, float(median) * UNITS_US[unit]))

    def h2load(self, case: Case, server: Server) -> Sample:
        (self.folder / "empty.grpc").write_bytes(bytes(5))
        flags = ["--h1"] if case.protocol == "http1" else []
        if case.protocol == "grpc":
            flags = ["-d", str(self.folder / "empty.grpc"), "-H", "te: trailers",
                     "-H", "content-type: application/grpc"]
        if case.rate:
            flags.append(f"--rps={case.rate / case.connections}")
        run = harness.run([harness.require("h2load", "nghttp2-client"), f"-c{case.connections}",
                           f"-m{case.streams}", f"-D{self.seconds}", *flags, server.url],
                          self.client_cpu)
        return Sample(int(found(r"(\d+) succeeded, 0 failed", run.stdout)[0]), run.cpu_s,
                      run.peak_bytes, error_us(case, server, None))

    def server_cost(self, case: Case, server: Server) -> Sample:
        before_s = harness.cpu_so_far_s(server.pid)
        return replace(self.wrk(case, server), cpu_s=harness.cpu_so_far_s(server.pid) - before_s)

    def samples(self, case: Case, rounds: int) -> dict[str, list[Sample]]:
        if case.peer == "nginx":
            with self.server(replace(case, server="serve")) as ours, \
                    self.server(replace(case, server="nginx")) as theirs:
                return interleave({"ours": partial(self.server_cost, case, ours),
                                   "peer": partial(self.server_cost, case, theirs)}, rounds)
        peers: dict[str, Callable[[Case, Server], Sample]] = {"wrk": self.wrk,
                                                              "h2load": self.h2load}
        if self.earlier:
            peers["earlier"] = partial(self.longpole, self.earlier)
        with self.server(case) as server:
            return interleave({"ours": partial(self.longpole, self.binary, case, server),
                               "peer": partial(peers[case.peer], case, server)}, rounds)

    def row(self, case: Case, rounds: int) -> list[str]:
        ours, theirs = sides = list(self.samples(case, rounds).values())
        a, b = ([sample.count / sample.cpu_s / 1000 for sample in side] for side in sides)
        rates = ratios(*([sample.count for sample in side] for side in sides))
        return [case.name, case.peer, median(a, ".1f"), median(b, ".1f"), f"{ratios(a, b):.2f}",
                f"{rates.median:.2f}", median((sample.share_out for sample in ours), ".0%"),
                *(median((sample.error_us for sample in side), "+.0f") for side in (ours, theirs))]

    def memory(self) -> str:
        case = Case("", "wrk", server="nginx", connections=MANY_CONNECTIONS)
        ours, theirs = (side[0].peak_bytes / MIB for side in self.samples(case, 1).values())
        return (f"Peak memory at {MANY_CONNECTIONS:,} connections: {ours:.1f} MiB, "
                f"and wrk {theirs:.1f} MiB")


def median(values: Iterable[Optional[float]], spec: str) -> str:
    known = [value for value in values if value is not None]
    return format(spread(known).median, spec) if known else ""


def can_measure(case: Case, earlier: Optional[Path]) -> bool:
    if case.peer == "earlier" and not earlier:
        print(f"{case.name}: left out, since it needs --earlier", file=sys.stderr)
    elif case.server == "veth" and not http_servers.may_make_namespaces():
        print(f"{case.name}: left out, since it needs root", file=sys.stderr)
    else:
        return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=1, help="of each run")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--earlier", type=Path, help="the longpole to compare paced jobs with")
    parser.add_argument("--only", default="", help="a regular expression for the rows to measure")
    options = parser.parse_args()
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        parser.error("the client and the server need a CPU each")
    _, files_max = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files_max, files_max))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    os.environ["OPENSSL_CONF"] = os.devnull  # A machine's own may choose a far slower curve.
    cases = [case for case in CASES
             if re.search(options.only, case.name) and can_measure(case, options.earlier)]

    with tempfile.TemporaryDirectory() as folder:
        http_servers.build_truth(Path(folder))
        bench = Bench(Path(os.environ.get("LONGPOLE", harness.DEFAULT_BINARY)), options.earlier,
                      options.backend, options.seconds, Path(folder), cpus[0], cpus[-1])
        print(f"{harness.machine()}\n\n{harness.markdown_table(HEADER, [])}")
        for case in cases:
            row = replace(bench, seconds=options.seconds * case.length).row(case, options.rounds)
            print("|", " | ".join(row), "|", flush=True)
        if re.search(options.only, "memory"):
            print(f"\n{bench.memory()}")


if __name__ == "__main__":
    main()
