#!/usr/bin/env python3
"""Measures requests for each CPU-second beside wrk and h2load, in each protocol, as a table.

The client has one CPU and the server another, on loopback. Where the server is
http_truth_server.c, the table also says by how much each client overstated the median.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Optional
from urllib.request import ProxyHandler, build_opener

import harness
from harness import interleave, ratios, spread
from http_servers import Server, free_port, running

KIB, MIB = 1024, 1024 * 1024
UNITS_US = {"us": 1, "ms": 1e3, "s": 1e6}


@dataclass(frozen=True)
class Case:
    name: str
    peer: str
    target: float
    body_bytes: int = 2
    connections: int = 100
    server: str = "truth"  # Or "serve", or "tls" for that with TLS.
    spin_us: int = 0
    protocol: str = "http1"  # Or "h2" or "grpc".
    streams: int = 1
    rate: int = 0
    flags: Sequence[str] = ()


CASES = [
    Case("2 B", "wrk", 1.25),
    Case("32 KiB", "wrk", 1.5, 32 * KIB),
    Case("2 B, a slow server", "wrk", 2, spin_us=20),
    Case("1 MiB", "h2load", 5, MIB, 10, "serve"),
    Case("TLS, 2 B", "wrk", 1.4, server="tls"),
    Case("TLS, 1 MiB", "wrk", 1.4, MIB, 10, "tls"),
    Case("TLS, a resumed connection each", "wrk", 1, connections=10, server="tls",
         flags=["-H", "Connection: close"]),
    *(Case(f"{name}, {connections} x {streams} streams", "h2load", target, 2, connections, "serve",
           protocol=protocol, streams=streams)
      for name, protocol in [("HTTP/2", "h2"), ("gRPC", "grpc")]
      for connections, streams, target in [(100, 1, 1.3), (10, 10, 2), (4, 100, 3)]),
    Case("1,000 a second", "earlier longpole", 1.4, rate=1000),
    Case("20,000 a second", "earlier longpole", 1, rate=20_000),
]


@dataclass(frozen=True)
class Sample:
    per_cpu_s: float
    error_us: Optional[float]


@dataclass(frozen=True)
class Bench:
    binary: Path
    earlier: Optional[Path]
    backend: str
    seconds: int
    folder: Path
    client_cpu: int
    server_cpu: int

    @contextmanager
    def server(self, case: Case) -> Iterator[Server]:
        port = free_port()
        command: harness.Command = [self.folder / "truth", port, case.body_bytes, case.spin_us]
        if case.server != "truth":
            command = [self.binary, "serve", "--listen", f"127.0.0.1:{port}", "--shards", 1,
                       "--body-size", case.body_bytes, *(["--tls"] if case.server == "tls" else [])]
        with running(command, port, self.server_cpu) as server:
            scheme = "https" if case.server == "tls" else "http"
            yield Server(f"{scheme}://127.0.0.1:{port}/bench.Target/Get", server.pid)

    def longpole(self, binary: Path, case: Case, url: str) -> Sample:
        job: dict[str, object] = {"name": "load", "type": "http", "url": url,
                                  "parallelism": case.connections * case.streams}
        if case.protocol != "http1":
            job |= {"type": "grpc"} if case.protocol == "grpc" else {"protocol": "h2"}
            job["streams"] = case.streams
        if case.server == "tls":
            job |= {"insecure": True, "tls_resume": True, "keep_alive": not case.flags}
        if case.rate:
            job["rate"] = case.rate
        plan = self.folder / "plan.yaml"
        plan.write_text(json.dumps({"duration": f"{self.seconds}s", "shards": 1,
                                    "backend": self.backend, "jobs": [job]}))
        run = harness.run([binary, "run", plan, "--json", "-o", self.folder / "result.json"],
                          self.client_cpu)
        (self.folder / "result.json").unlink()
        row = json.loads(run.stdout)["steps"][0]["jobs"][0]
        if row["ok"] != row["due"]:
            sys.exit(f"only {row['ok']} of {row['due']} requests succeeded: {row['errors']}")
        return Sample(row["ok"] / run.cpu_s, error_us(case, url, row["service"]["p50_ns"] / 1e3))

    def wrk(self, case: Case, url: str) -> Sample:
        run = harness.run([harness.require("wrk", "wrk"), "-t1", f"-c{case.connections}",
                           f"-d{self.seconds}s", "--latency", *case.flags, url], self.client_cpu)
        median, unit = found(r"50%\s+([\d.]+)(\w+)", run.stdout)
        return Sample(int(found(r"(\d+) requests in", run.stdout)[0]) / run.cpu_s,
                      error_us(case, url, float(median) * UNITS_US[unit]))

    def h2load(self, case: Case, url: str) -> Sample:
        (self.folder / "empty.grpc").write_bytes(bytes(5))
        flags = ["--h1"] if case.protocol == "http1" else []
        if case.protocol == "grpc":
            flags = ["-d", str(self.folder / "empty.grpc"), "-H", "te: trailers",
                     "-H", "content-type: application/grpc"]
        run = harness.run([harness.require("h2load", "nghttp2-client"), f"-c{case.connections}",
                           f"-m{case.streams}", f"-D{self.seconds}", *flags, url], self.client_cpu)
        return Sample(int(found(r"(\d+) succeeded, 0 failed", run.stdout)[0]) / run.cpu_s, None)

    def row(self, case: Case, rounds: int) -> list[str]:
        peers: dict[str, Callable[[Case, str], Sample]] = {
            "wrk": self.wrk, "h2load": self.h2load,
            "earlier longpole": partial(self.longpole, self.earlier or self.binary)}
        with self.server(case) as server:
            samples = interleave({"ours": partial(self.longpole, self.binary, case, server.url),
                                  "peer": partial(peers[case.peer], case, server.url)}, rounds)
        ours, theirs = ([sample.per_cpu_s for sample in side] for side in samples.values())
        ratio = ratios(ours, theirs)
        return [case.name, case.peer, f"{spread(ours).median:,.0f}",
                f"{spread(theirs).median:,.0f}", f"{ratio:.2f}", f"{case.target:g}",
                "yes" if ratio.median >= case.target else "no", *map(errors, samples.values())]


def found(pattern: str, text: str) -> Sequence[str]:
    match = re.search(pattern, text)
    if match is None:
        sys.exit(f"the peer did not succeed\n{text}")
    return match.groups()


def error_us(case: Case, url: str, median_us: float) -> Optional[float]:
    if case.server != "truth":
        return None
    with build_opener(ProxyHandler({})).open(url.replace("bench.Target/Get", "median")) as reply:
        return median_us - int(reply.read()) / 1e3


def errors(samples: Sequence[Sample]) -> str:
    known = [sample.error_us for sample in samples if sample.error_us is not None]
    return f"{spread(known).median:+.0f} us" if known else "not measured"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=1)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--earlier", type=Path, help="the longpole to compare paced jobs with")
    parser.add_argument("--only", default="", help="a regular expression for the rows to measure")
    options = parser.parse_args()
    cpus = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        harness.run(["cc", "-O2", "-o", Path(folder, "truth"),
                     Path(__file__).with_name("http_truth_server.c")])
        bench = Bench(Path(os.environ.get("LONGPOLE", harness.DEFAULT_BINARY)), options.earlier,
                      options.backend, options.seconds, Path(folder), cpus[0], cpus[-1])
        rows = [bench.row(case, options.rounds) for case in CASES
                if re.search(options.only, case.name) and (options.earlier or not case.rate)]
    print(harness.machine(), end="\n\n")
    print(harness.markdown_table(["Work", "Peer", "longpole", "Peer's", "Ratio", "Target", "Met",
                                  "Our error", "Peer's error"], rows))


if __name__ == "__main__":
    main()
