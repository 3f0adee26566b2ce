"""The examples, made small for the lab, and ways to follow a run of one."""

import time
from collections import Counter

import pytest
import yaml

from harness.binary import REPOSITORY
from harness.journals import journal_lines

LAB_WAIT_S = 1800
RATE, SECONDS = 20, 2


def example(name, **fleet):
    plan = yaml.safe_load((REPOSITORY / f"examples/openstack/{name}.yaml").read_text())
    plan.update(duration=f"{SECONDS}s", warmup=0, shards=1)
    plan.pop("steps", None)
    plan.pop("limits", None)
    plan["jobs"][0].update(rate=RATE, parallelism=4, timeout="30s")
    plan["fleet"].update({"image": "lab", "agents": 1, "timeout": "2min", **fleet})
    return plan


def storage(**fleet):
    plan = example("storage", **{"clients": {"volume": "1GB"}, **fleet})
    plan["jobs"][0]["data_size"] = "16MB"
    return plan


def dry_run(longpole, plan, status=0, env=None):
    return longpole("run", longpole.plan(plan), "--dry-run", status=status, env=env)


def start(longpole, plan):
    return longpole.start("run", longpole.plan(plan), "-o", "result.json", "--html", "result.html")


def await_journal(longpole, process, kind, count=1, answered=False):
    """Returns once so many of the kind have been asked for, or made; gives the run's id."""
    deadline = time.monotonic() + LAB_WAIT_S
    while time.monotonic() < deadline and process.popen.poll() is None:
        lines = journal_lines(longpole.dir / "state")
        entries = {line["entry"] for line in lines if line.get("kind") == kind}
        if answered:
            entries &= {line["entry"] for line in lines if "id" in line.get("fields", {})}
        if len(entries) >= count:
            return lines[0]["run_id"]
        time.sleep(0.02)
    pytest.fail(f"no {kind} number {count}\n{process.stderr}")


def operations(result):
    return Counter(record["operation"] for record in result["staging"])


def assert_all_served(step, agents):
    """Every request of every agent succeeded, however late."""
    assert (step["agents"]["expected"], step["agents"]["reported"]) == (agents, agents)
    assert sum(row["ok"] for row in step["jobs"]) == sum(row["due"] for row in step["jobs"])
    assert sum(row["due"] for row in step["jobs"]) == pytest.approx(
        agents * RATE * SECONDS, rel=0.5)
