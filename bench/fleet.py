#!/usr/bin/python3
"""What a fleet costs as it grows: real agent processes at a low rate, on this machine.

Each size is one `longpole run` with the local provider. Every agent has an HTTP target inside it,
so its memory includes that. Fails if an agent or a request is lost.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import harness

MIB = 1 << 20


@dataclass
class Cost:
    agents: int
    wall_s: float = 0  # From the command's start to its end.
    cpu_s: float = 0  # Of the coordinator, with all that it started.
    coordinator_cpu_s: float = 0
    redis_cpu_s: float = 0
    coordinator_bytes: int = 0  # Peak resident.
    redis_bytes: int = 0
    agent_bytes: int = 0  # Private, of the largest, while the load runs.
    all_agents_bytes: int = 0
    skew_s: float = 0
    result_bytes: int = 0
    page_bytes: int = 0
    fault: str = ""


def field_bytes(path: Path, *names: str) -> int:
    """The sum of these kB fields of a file in /proc."""
    return sum(int(line.split()[1]) * 1024 for line in path.read_text().splitlines()
               if line.startswith(names))


def children(pid: int) -> list[int]:
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_redis(pid: int) -> bool:
    return "longpole" not in Path(f"/proc/{pid}/comm").read_text()


def has_begun(pid: int) -> bool:
    """Whether an agent has the threads of a step."""
    return any(path.read_text().startswith("shard")
               for path in Path(f"/proc/{pid}/task").glob("*/comm"))


def weigh_agents(pids: list[int], cost: Cost) -> None:
    sizes = [field_bytes(Path(f"/proc/{pid}/smaps_rollup"), "Private_Clean", "Private_Dirty")
             for pid in pids]
    cost.agent_bytes, cost.all_agents_bytes = max(sizes), sum(sizes)


def watch(run: "subprocess.Popen[bytes]", cost: Cost, duration_s: float) -> None:
    """Reads /proc until the run ends; the agents once, a quarter into the window."""
    weigh_at_s = float("inf")
    while run.poll() is None:
        time.sleep(0.05)
        with suppress(OSError, IndexError):
            cost.coordinator_bytes = max(
                cost.coordinator_bytes, field_bytes(Path(f"/proc/{run.pid}/status"), "VmHWM"))
            cost.coordinator_cpu_s = max(cost.coordinator_cpu_s, harness.cpu_so_far_s(run.pid))
            redis, *agents = children(run.pid) or [run.pid]
            if not is_redis(redis):
                continue
            cost.redis_bytes = max(
                cost.redis_bytes, field_bytes(Path(f"/proc/{redis}/status"), "VmHWM"))
            cost.redis_cpu_s = max(cost.redis_cpu_s, harness.cpu_so_far_s(redis))
            if len(agents) < cost.agents or cost.agent_bytes:
                continue
            if time.monotonic() >= weigh_at_s:
                weigh_agents(agents, cost)
            elif weigh_at_s == float("inf") and has_begun(agents[-1]):
                weigh_at_s = time.monotonic() + duration_s / 4


def cpu_of_children_s() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(binary: Path, agents: int, rate: int, duration_s: int, fleet: dict[str, str]) -> Cost:
    cost = Cost(agents)
    with tempfile.TemporaryDirectory() as folder:
        plan, saved, page = (Path(folder, name) for name in ("plan.yaml", "r.json", "r.html"))
        plan.write_text(json.dumps({
            "duration": f"{duration_s}s", "shards": 1,
            "jobs": [{"name": "web", "type": "http", "rate": rate, "parallelism": 1,
                      "body_size": "1kB"}],
            "fleet": {"provider": "local", "agents": agents, **fleet}}))
        start_s, cpu_before_s = time.monotonic(), cpu_of_children_s()
        # In one session with the fleet, this script would queue behind all of its threads.
        with Path(folder, "log").open("w") as log, subprocess.Popen(
                [binary, "run", plan, "-o", saved, "--html", page], stdout=log, stderr=log,
                start_new_session=True) as run:
            try:
                watch(run, cost, duration_s)
            finally:
                run.send_signal(signal.SIGINT)  # Does nothing once it has ended.
        cost.wall_s, cost.cpu_s = time.monotonic() - start_s, cpu_of_children_s() - cpu_before_s
        if run.returncode != 0:
            cost.fault = f"exit {run.returncode}\n{Path(folder, 'log').read_text()}"
        steps = json.loads(saved.read_text())["steps"] if saved.exists() else []
        if not steps or not steps[0]["jobs"]:
            sys.exit(cost.fault)
        (step,) = steps
        cost.result_bytes, cost.page_bytes = saved.stat().st_size, page.stat().st_size
    if (step["agents"]["reported"], step["jobs"][0]["ok"]) != (agents, agents * rate * duration_s):
        cost.fault += (f"{step['agents']['reported']} reported, and "
                       f"{step['jobs'][0]['ok']} requests succeeded\n")
    if not cost.agent_bytes:
        cost.fault += "the window closed before the agents were weighed; give a longer --duration\n"
    cost.skew_s = step["agents"]["start_skew_ns"] / 1e9
    return cost


def table(costs: list[Cost], duration_s: int) -> str:
    figures = {
        "Whole run, s": [cost.wall_s for cost in costs],
        "Outside the window, s": [cost.wall_s - duration_s for cost in costs],
        "CPU of all processes, s": [cost.cpu_s for cost in costs],
        "Coordinator's CPU, s": [cost.coordinator_cpu_s for cost in costs],
        "Redis's CPU, s": [cost.redis_cpu_s for cost in costs],
        "Largest agent, private MiB": [cost.agent_bytes / MIB for cost in costs],
        "All agents, private MiB": [cost.all_agents_bytes / MIB for cost in costs],
        "Coordinator, peak MiB": [cost.coordinator_bytes / MIB for cost in costs],
        "Redis, peak MiB": [cost.redis_bytes / MIB for cost in costs],
        "Start skew, ms": [cost.skew_s * 1e3 for cost in costs],
        "Result, MiB": [cost.result_bytes / MIB for cost in costs],
        "HTML report, MiB": [cost.page_bytes / MIB for cost in costs],
    }
    return harness.markdown_table(
        ["", *(f"{cost.agents} agents" for cost in costs), "Ratio"],
        ([name, *(f"{value:.2f}" for value in values),
          f"{values[-1] / values[0]:.1f}" if values[0] else "-"]
         for name, values in figures.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=harness.DEFAULT_BINARY)
    parser.add_argument("--agents", type=int, default=1000, help="and a tenth of it, to compare")
    parser.add_argument("--rate", type=int, default=2, help="requests a second, for each agent")
    parser.add_argument("--duration", type=int, default=10, help="seconds")
    parser.add_argument("--skew-rounds", type=int, default=5, help="runs of 50 agents")
    parser.add_argument("--timeout", default="15s", help="the fleet's")
    parser.add_argument("--interval", default="1s", help="the fleet's")
    options = parser.parse_args()
    fleet = {"timeout": options.timeout, "interval": options.interval}
    harness.require("redis-server", "redis-server")

    print(f"{harness.machine()}\n")
    costs = [measure(options.binary, agents, options.rate, options.duration, fleet)
             for agents in (max(options.agents // 10, 1), options.agents)]
    print(table(costs, options.duration), flush=True)
    rounds = [measure(options.binary, 50, options.rate, 2, fleet)
              for _ in range(options.skew_rounds)]
    if rounds:
        skews = harness.spread(cost.skew_s * 1e3 for cost in rounds)
        print(f"\nStart skew with 50 agents, ms: {skews:.2f}")
    faults = [f"With {cost.agents} agents: {cost.fault}" for cost in costs + rounds if cost.fault]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
