#!/usr/bin/env python3
"""Measures `longpole http -s` beside wrk with the same script, as a Markdown table.

The client has one CPU and nginx another. All load stays on loopback.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from pathlib import Path

import harness
from harness import interleave
from http_servers import Server, nginx
from http_speed import HEADER, Row, compare

TARGET = 1.5

REQUEST = """
local serial = 0
function request()
    serial = serial + 1
    wrk.headers["X-Serial"] = serial
    return wrk.format("GET", "/items/" .. serial)
end
"""
SCRIPTS = {
    "`request()`": REQUEST,
    "`request()` and `response()`": REQUEST + """
function response(status, headers, body)
    assert(status == 200 and headers["Server"] and #body == 2)
end
""",
}


def measure(name: str, binary: Path, server: Server, cpu: int, options: argparse.Namespace) -> Row:
    def ours() -> float:
        run = harness.run([binary, "http", "--json", *flags], cpu)
        return float(json.loads(run.stdout)["steps"][0]["jobs"][0]["ok"]) / run.cpu_s / 1000

    def theirs() -> float:
        run = harness.run([harness.require("wrk", "wrk"), *flags], cpu)
        count = re.search(r"(\d+) requests in", run.stdout)
        if count is None or "Non-2xx" in run.stdout:
            sys.exit(f"wrk did not succeed\n{run.stdout}")
        return int(count[1]) / run.cpu_s / 1000

    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        print(SCRIPTS[name], file=script, flush=True)
        flags = ["-t1", "-c100", f"-d{options.seconds}s", "-s", script.name, server.url]
        samples = interleave({"longpole": ours, "wrk": theirs}, options.rounds)
    return compare(f"Thousand requests per client CPU-second, {name}", samples, "at least", TARGET)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=int, default=1, help="of each run")
    options = parser.parse_args()
    binary = Path(os.environ.get("LONGPOLE", harness.DEFAULT_BINARY))
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        parser.error("the client and the server need a CPU each")
    with nginx(2, cpus[-1]) as server:
        rows = [measure(name, binary, server, cpus[0], options) for name in SCRIPTS]
    print(f"{harness.machine()}\n\n{harness.markdown_table(HEADER, rows)}")


if __name__ == "__main__":
    main()
