#!/usr/bin/env python3
"""Measures what watching a run costs, as a Markdown table.

The load is cached 4 KiB reads, which take all the CPU that they are given. All of longpole's
threads share one CPU, so whatever its server does is taken from the load; the viewers have another.
The binary is $LONGPOLE.
"""

import argparse
import http.client
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import harness
from harness import interleave, ratios, spread

Viewer = Callable[[int, threading.Event], None]


def ask_each_second(paths: Sequence[str], port: int, ended: threading.Event) -> None:
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        while not ended.wait(1):
            for path in paths:
                connection.request("GET", path)
                reply = connection.getresponse()
                reply.read()
                assert reply.status == 200, f"{path} gave {reply.status}"


def never_read(port: int, ended: threading.Event) -> None:
    """Asks for more than the sockets can hold, and for the end."""
    head = b"GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with socket.socket() as flooded, socket.create_connection(("127.0.0.1", port)) as waiting:
        flooded.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        flooded.connect(("127.0.0.1", port))
        flooded.sendall(head % b"/live.js" * 500)
        waiting.sendall(head % b"/api/v1/run/end")
        ended.wait()


# This asks for the whole timeline each time, which is more than the page does.
PAGE = partial(ask_each_second, ["/api/v1/run", "/api/v1/run/timeline?job=0"])
PROMETHEUS = partial(ask_each_second, ["/metrics"])
WATCHED: dict[str, Sequence[Viewer]] = {
    "Nobody": [],
    "A page, and a scrape each second": [PAGE, PROMETHEUS],
    "Ten pages, and a scrape each second": [*[PAGE] * 10, PROMETHEUS],
    "A viewer that never reads": [never_read],
}


@dataclass(frozen=True)
class Sample:
    per_second: float
    other_share: float  # Of a CPU, for all the threads but the one that makes load.
    wall_s: float


def other_cpu_s(pid: int) -> float:
    return sum(int((task / "schedstat").read_text().split()[0])
               for task in Path(f"/proc/{pid}/task").iterdir()
               if not (task / "comm").read_text().startswith("shard")) / 1e9


def watch(viewer: Viewer, port: int, ended: threading.Event) -> None:
    with suppress(ConnectionError):  # The run has ended.
        viewer(port, ended)


def measure(command: list[str], seconds: int, viewers: Sequence[Viewer] = ()) -> Sample:
    ended = threading.Event()
    start_s = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as child:
        try:
            assert child.stderr
            found = re.search(r":(\d+)/", child.stderr.readline()) if viewers else None
            if viewers and not found:
                sys.exit("longpole did not say where to watch it")
            for viewer in viewers:
                assert found
                threading.Thread(target=watch, args=(viewer, int(found[1]), ended)).start()
            time.sleep(0.5)
            before_s = other_cpu_s(child.pid)
            time.sleep(seconds - 1)
            other_share = (other_cpu_s(child.pid) - before_s) / (seconds - 1)
            stdout, stderr = child.communicate()
        finally:
            ended.set()
    if child.returncode not in (0, 4):
        sys.exit(f"exit {child.returncode} from longpole\n{stderr}")
    return Sample(json.loads(stdout)["steps"][0]["jobs"][0]["per_second"], other_share,
                  time.monotonic() - start_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=int, default=5, help="of each run, from 2")
    options = parser.parse_args()
    if options.seconds < 2:
        parser.error("--seconds must be at least 2")
    print(harness.machine(), end="\n\n")
    cpus = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cpus[:1])
    with tempfile.NamedTemporaryFile(dir="/var/tmp", prefix="longpole-bench-") as file:
        file.write(os.urandom(16 << 20))
        file.flush()
        os.fsync(file.fileno())
        command = harness.pinned(
            [os.environ.get("LONGPOLE", harness.DEFAULT_BINARY), "disk", file.name, "--json",
             "--shards=1", "--parallelism=32", "--direct=false",
             f"--duration={options.seconds}s"], cpus[-1])
        contenders = {"Without `--listen`": partial(measure, command, options.seconds)}
        for name, viewers in WATCHED.items():
            contenders[name] = partial(measure, [*command, "--listen=127.0.0.1:0"],
                                       options.seconds, viewers)
        samples = interleave(contenders, options.rounds)
    plain = [each.per_second for each in next(iter(samples.values()))]
    print(harness.markdown_table(
        ["Watched by", "Reads a second, thousands", "Ratio", "Other threads, % of a CPU",
         "Whole command, s"],
        [[name, f"{spread(each.per_second / 1000 for each in runs):.0f}",
          f"{ratios([each.per_second for each in runs], plain):.3f}",
          f"{spread(100 * each.other_share for each in runs):.2f}",
          f"{spread(each.wall_s for each in runs):.2f}"] for name, runs in samples.items()]))


if __name__ == "__main__":
    main()
