#!/usr/bin/python3
"""Ten thousand agents against one coordinator and one Redis, beside a thousand.

The agents are the real code, a thousand to a process, each with its own connection; only their load
is made up (see many_agents.c). Two short runs then show what a large plan costs Redis. Fails if an
agent, an interval or a sample is lost, or if a cost is over its bound.
"""

import argparse
import json
import os
import re
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import harness

MIB = 1 << 20
PER_PROCESS = 1000


@dataclass
class Cost:
    agents: int
    wall_s: float = 0
    coordinator_cpu_s: float = 0
    busiest_cpus: float = 0  # The coordinator's most in any five seconds.
    coordinator_bytes: int = 0
    redis_cpu_s: float = 0
    redis_bytes: int = 0
    agents_cpu_s: float = 0
    result_bytes: int = 0
    skew_s: float = 0
    fault: str = ""


def redis_figure(port: int, name: str) -> int:
    with socket.create_connection(("127.0.0.1", port)) as line:
        line.sendall(b"INFO clients memory\r\nQUIT\r\n")
        found = re.search(rf"^{name}:(\d+)", line.makefile().read(), re.M)
    return int(found[1]) if found else 0


def start(stack: ExitStack, command: list[str], log: Path) -> "subprocess.Popen[bytes]":
    """Each has a session of its own, where the kernel divides CPU by session, as it would have a
    machine of its own."""
    output = stack.enter_context(log.open("a"))
    process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def follow(run: "subprocess.Popen[bytes]", cost: Cost) -> int:
    """Gives the coordinator's exit status."""
    start_s = time.monotonic()
    readings: list[tuple[float, float]] = []
    while True:
        pid, status, usage = os.wait4(run.pid, os.WNOHANG)
        if pid:
            break
        readings = [*readings[-10:], (time.monotonic(), harness.cpu_so_far_s(run.pid))]
        if len(readings) > 10:
            (from_s, from_cpu_s), (to_s, to_cpu_s) = readings[0], readings[-1]
            cost.busiest_cpus = max(cost.busiest_cpus, (to_cpu_s - from_cpu_s) / (to_s - from_s))
        time.sleep(0.5)
    run.returncode = os.waitstatus_to_exitcode(status)
    cost.wall_s = time.monotonic() - start_s
    cost.coordinator_cpu_s = usage.ru_utime + usage.ru_stime
    cost.coordinator_bytes = usage.ru_maxrss * 1024
    return run.returncode


def check(result: Path, options: argparse.Namespace, cost: Cost) -> None:
    cost.result_bytes = result.stat().st_size
    steps = json.loads(result.read_text())["steps"]
    samples = cost.agents * options.rate * options.duration
    for step in steps:
        row = step["jobs"][0] if step["jobs"] else {"latency": {"count": 0}}
        found = (step["agents"]["reported"], row["latency"]["count"],
                 sum(each["latency"]["count"] for each in row.get("intervals", [])))
        if found != (cost.agents, samples, samples):
            cost.fault += f"agents, samples and intervals' samples: {found}\n"
    if len(steps) != options.steps:
        cost.fault += f"{len(steps)} steps ran\n"
    cost.skew_s = max(((step["agents"]["start_skew_ns"] or 0) / 1e9 for step in steps), default=0)


def measure(options: argparse.Namespace, agents: int) -> Cost:
    cost = Cost(agents)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        url = f"redis://127.0.0.1:{port}"
        redis = start(stack, ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save",
                              "", "--maxclients", str(agents + 100), "--tcp-backlog", "4096"],
                      folder / "redis.log")
        time.sleep(0.5)
        program = str(options.binary.with_name("many-agents"))
        hosts = [start(stack, [program, url, str(first), str(min(PER_PROCESS, agents - first))],
                       folder / "log") for first in range(0, agents, PER_PROCESS)]
        deadline_s = time.monotonic() + 60
        while redis_figure(port, "connected_clients") <= agents and time.monotonic() < deadline_s:
            time.sleep(0.2)
        (folder / "body").write_bytes(os.urandom(options.body_kib << 10))
        (folder / "plan.yaml").write_text(json.dumps({
            "duration": f"{options.duration}s", "repeat": options.steps, "shards": 1,
            "jobs": [{"name": "web", "type": "http", "url": "http://127.0.0.1:9/", "method": "POST",
                      "body_file": str(folder / "body"), "rate": options.rate}],
            "fleet": {"provider": "static", "redis": url, "agents": agents}}))
        result = folder / "result.json"
        run = start(stack, [str(options.binary), "run", str(folder / "plan.yaml"), "-o",
                            str(result)], folder / "log")
        if status := follow(run, cost):
            cost.fault = f"exit {status}\n{(folder / 'log').read_text()[-3000:]}\n"
        cost.redis_cpu_s = harness.cpu_so_far_s(redis.pid)
        cost.redis_bytes = redis_figure(port, "used_memory_peak")
        for host in hosts:
            os.kill(host.pid, signal.SIGKILL)
            usage = os.wait4(host.pid, 0)[2]
            cost.agents_cpu_s += usage.ru_utime + usage.ru_stime
        check(result, options, cost)
        if options.keep:
            options.keep.write_bytes(result.read_bytes())
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=harness.DEFAULT_BINARY)
    parser.add_argument("--agents", type=int, default=10000, help="and a tenth of it, to compare")
    parser.add_argument("--rate", type=int, default=10000, help="samples a second, for each agent")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--duration", type=int, default=10, help="of a step, in seconds")
    parser.add_argument("--body-kib", type=int, default=16, help="in the plan")
    parser.add_argument("--keep", type=Path, help="where to copy the larger result")
    options = parser.parse_args()
    harness.require("redis-server", "redis-server")
    subprocess.run(["cmake", "--build", options.binary.parent, "--target", "many-agents"],
                   check=True, stdout=subprocess.DEVNULL)
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))

    print(f"{harness.machine()}\n")
    few, many = (measure(options, agents) for agents in (options.agents // 10, options.agents))
    rows = {name: (figure(few), figure(many)) for name, figure in FIGURES.items()}
    print(harness.markdown_table(
        ["", f"{few.agents} agents", f"{many.agents} agents", "Ratio"],
        ([name, f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}" if a else "-"]
         for name, (a, b) in rows.items())))
    brief = ["--binary", str(options.binary), "--steps=1", "--duration=1", "--rate=10"]
    small, large = (measure(parser.parse_args([*brief, f"--body-kib={kib}"]), 100)
                    for kib in (1, 4096))
    print(f"\nRedis's peak with 100 agents: {small.redis_bytes / MIB:.1f} MiB, and "
          f"{large.redis_bytes / MIB:.1f} MiB with a body of 4 MiB in the plan")
    bounds = {
        "the coordinator needed a whole CPU": many.coordinator_cpu_s >= many.wall_s,
        "the coordinator needed 2 GiB": many.coordinator_bytes >= 2048 * MIB,
        "its CPU grew over twelvefold": many.coordinator_cpu_s > 12 * few.coordinator_cpu_s,
        "its memory grew over twelvefold": many.coordinator_bytes > 12 * few.coordinator_bytes,
        "Redis's CPU grew over twelvefold": many.redis_cpu_s > 12 * few.redis_cpu_s,
        "Redis held ten copies of the plan": large.redis_bytes - small.redis_bytes > 40 * MIB,
    }
    faults = [f"With {cost.agents} agents: {cost.fault}" for cost in (few, many, small, large)
              if cost.fault]
    faults += [bound for bound, is_broken in bounds.items() if is_broken]
    if faults:
        sys.exit("\n".join(faults))


FIGURES: dict[str, Callable[[Cost], float]] = {
    "Whole run, s": lambda cost: cost.wall_s,
    "Coordinator's CPU, s": lambda cost: cost.coordinator_cpu_s,
    "Coordinator's CPUs, over the run": lambda cost: cost.coordinator_cpu_s / cost.wall_s,
    "Coordinator's CPUs, in its busiest 5 s": lambda cost: cost.busiest_cpus,
    "Coordinator, peak MiB": lambda cost: cost.coordinator_bytes / MIB,
    "Redis's CPU, s": lambda cost: cost.redis_cpu_s,
    "Redis, peak MiB": lambda cost: cost.redis_bytes / MIB,
    "All agents' CPU, s": lambda cost: cost.agents_cpu_s,
    "Worst start skew, ms": lambda cost: cost.skew_s * 1e3,
    "Result, MiB": lambda cost: cost.result_bytes / MIB,
}

if __name__ == "__main__":
    main()
