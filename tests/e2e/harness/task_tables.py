"""Tables of tasks for `longpole tasks`, and a queue that is simple enough to trust."""

import csv
import heapq

import pytest


def task(id, scheduled, start, finish, depends_on="", version="v", pool="p", **more):
    return dict(id=id, version=version, pool=pool, scheduled=scheduled, start=start, finish=finish,
                depends_on=depends_on, **more)


def write_table(longpole, tasks):
    with open(longpole.dir / "tasks.csv", "w", newline="") as out:
        writer = csv.DictWriter(out, list(dict.fromkeys(key for row in tasks for key in row)))
        writer.writeheader()
        writer.writerows(tasks)
    return "tasks.csv"


def analyse(longpole, tasks, *flags):
    """The result, after checking what has to hold of every one."""
    result = longpole.measure("tasks", write_table(longpole, tasks), *flags)
    records = result["records"]
    assert records["read"] == len(tasks) == records["used"] + sum(records["left_out"].values())
    assert all(0 <= row["wait_s"] <= row["naive_wait_s"] for row in result["tasks"])
    for version in result["versions"]:
        parts = [version[key] for key in ("running_s", "waiting_s", "rerun_s", "other_s")]
        assert min(parts) >= 0 and sum(parts) == pytest.approx(version["turnaround_s"], rel=1e-12)
        assert sum(part["wait_s"] for part in version["waiting_by_pool"]) == pytest.approx(
            version["waiting_s"], rel=1e-12)
    return result


def by_id(items, key="id"):
    return {item[key]: item for item in items}


def waits(result):
    return {row["id"]: row["wait_s"] for row in result["tasks"]}


def serve(jobs, hosts, handover=0):
    """First come, first served: tasks for (arrival, run time) pairs, each a version of its own."""
    free = [0] * hosts
    tasks = []
    for number, (arrival, run) in enumerate(sorted(jobs, key=lambda job: job[0])):
        start = max(arrival, free[0])
        heapq.heapreplace(free, start + run + handover)
        tasks.append(task(f"t{number}", arrival, start, start + run, version=f"v{number}"))
    return tasks


def arrivals(rng, per_minute, from_s, to_s, run_s=300):
    """Poisson arrivals in whole seconds, with run times of a half to one and a half of `run_s`."""
    while (from_s := from_s + rng.expovariate(per_minute / 60)) < to_s:
        yield round(from_s), round(run_s * rng.uniform(0.5, 1.5))
