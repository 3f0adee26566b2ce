"""Writes a made-up Evergreen export: ten days at 100,000 tasks a day, or any other amount.

Versions arrive with a daily rhythm. Each has one to thirty builds, and a build has a compile task,
tests that need it, and at times a generator, a one-host task group and a display task. One pool
has a host cap that it reaches every afternoon, and one test in fifty is run again. The documents
have the fields, and the ids the length, of what mongoexport writes.
"""

import argparse
import heapq
import itertools
import math
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

TASKS_A_DAY = 100_000
MEAN_VERSION_TASKS = 200
DAY_S = 86_400
FIRST_S = 1_596_499_200  # 2020-08-04
CAPPED_POOL, CAP = "rhel62-large", 250
POOLS = [CAPPED_POOL] * 10 + ["rhel62-small"] * 5 + [
    f"{system}-{size}" for system in ("ubuntu1804", "windows-64-vs2019", "amazon2", "debian10",
                                      "suse15", "macos-1014", "rhel80")
    for size in ("small", "large", "build")]


@dataclass
class Task:
    id: str
    name: str
    shared: str  # The fields that its whole build has in common, as JSON.
    pool: str
    scheduled_s: float
    run_s: float
    extra: str = ""
    needs: list["Task"] = field(default_factory=list)  # Stated in depends_on.
    dependants: list["Task"] = field(default_factory=list)  # Stated or not; each has one parent.
    execution: int = 0


def date(at_s: float) -> str:
    whole_s, ms = divmod(round(at_s * 1000), 1000)
    return f'{{"$date":"{time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(whole_s))}.{ms:03}Z"}}'


def make_build(rng: random.Random, version: str, number: int, at_s: float) -> Task:
    """The build's compile task, from which the others hang."""
    pool = rng.choice(POOLS)
    variant = f"enterprise_{pool.replace('-', '_')}_{number}"
    stamp = time.strftime("%y_%m_%d_%H_%M_%S", time.gmtime(at_s))
    requester = "gitter_request" if version[-1] in "0123" else "patch_request"
    shared = (f'"version":"{version}","build_variant":"{variant}",'
              f'"build_id":"mongo_{variant}_{version}_{stamp}","r":"{requester}",'
              f'"priority":{rng.choice((0, 0, 0, 50))},"create_time":{date(at_s - 60)}')

    def task(name: str, parent: Optional[Task], stated: bool = True, extra: str = "") -> Task:
        made = Task(f"mongo_{variant}_{name}_{version}_{stamp}", name, shared, pool, at_s,
                    rng.lognormvariate(6.1, 0.8), extra or '"task_group":""')
        if parent:
            parent.dependants.append(made)
            made.needs = [parent] if stated else []
        return made

    compile_task = task("compile", None)
    for test in range(rng.randint(5, 30)):
        task(f"jstests_suite_{test}", compile_task)
    if rng.random() < 0.3:
        generator = task("fuzzer_gen", compile_task)
        for part in range(8):
            task(f"fuzzer_{part}", generator, False,
                 f'"task_group":"","generated_by":"{generator.id}"')
    if rng.random() < 0.2:
        before = compile_task
        for order in range(1, 5):
            before = task(f"unittests_{order}", before, False, '"task_group":"unittests",'
                          f'"task_group_max_hosts":1,"task_group_order":{order}')
            before.needs = [compile_task]
    return compile_task


def arrivals(rng: random.Random) -> Iterator[float]:
    at_s = float(FIRST_S)
    while True:
        at_s += rng.expovariate(1.5 * TASKS_A_DAY / MEAN_VERSION_TASKS / DAY_S)
        if rng.random() < (1 - 0.5 * math.cos(2 * math.pi * at_s / DAY_S)) / 1.5:
            yield at_s


def document(task: Task, start_s: float, failed: bool, rerun: bool) -> str:
    archived = f'"{task.id}_{task.execution}","old_task_id":"{task.id}"'
    identity = archived if rerun else f'"{task.id}"'
    needs = ",".join(f'{{"_id":"{need.id}","status":"success","unattainable":false}}'
                     for need in task.needs)
    return (f'{{"_id":{identity},{task.shared},"display_name":"{task.name}","distro":"{task.pool}",'
            f'"scheduled_time":{date(task.scheduled_s)},"dispatch_time":{date(start_s - 0.4)},'
            f'"start_time":{date(start_s)},"finish_time":{date(start_s + task.run_s)},'
            f'"depends_on":[{needs}],{task.extra},"execution":{task.execution},'
            f'"status":"{"failed" if failed else "success"}",'
            f'"time_taken":{round(task.run_s * 1e9)}}}\n')


def display_document(generator: Task) -> str:
    members = ",".join(f'"{member.id}"' for member in generator.dependants)
    return (f'{{"_id":"{generator.id}_display",{generator.shared},"display_name":"fuzzer",'
            f'"distro":"","display_only":true,"execution_tasks":[{members}]}}\n')


def documents(seed: int) -> Iterator[str]:
    """Without end, in the order that tasks became ready."""
    rng = random.Random(seed)
    order = itertools.count()
    ready: list[tuple[float, int, Task]] = []
    capped_hosts = [0.0] * CAP  # When each is next free.
    for next_s in arrivals(rng):
        while ready and ready[0][0] < next_s:
            ready_s, _, task = heapq.heappop(ready)
            start_s = ready_s + rng.lognormvariate(3.5, 1)
            if task.pool == CAPPED_POOL:
                start_s = max(ready_s + rng.uniform(1, 10), capped_hosts[0] + rng.uniform(1, 5))
                heapq.heapreplace(capped_hosts, start_s + task.run_s)
            rerun = not task.dependants and rng.random() < 0.02
            yield document(task, start_s, rerun or rng.random() < 0.02, rerun)
            if task.name == "fuzzer_gen":
                yield display_document(task)
            if rerun:
                task.execution += 1
                task.scheduled_s = start_s + task.run_s + rng.uniform(30, 1800)
                heapq.heappush(ready, (task.scheduled_s, next(order), task))
            for dependant in task.dependants:
                heapq.heappush(ready, (start_s + task.run_s, next(order), dependant))
        version = f"{rng.getrandbits(160):040x}"
        for number in range(min(30, 1 + int(rng.expovariate(1 / 9)))):
            heapq.heappush(ready, (next_s, next(order), make_build(rng, version, number, next_s)))


def write_export(path: Path, count: int, seed: int = 1) -> None:
    with path.open("w") as out:
        out.writelines(itertools.islice(documents(seed), count))


def write_chain(path: Path, count: int) -> None:
    """A table in which each task needs the one before, with the last one first."""
    with path.open("w") as out:
        out.write("id,version,pool,scheduled,start,finish,depends_on\n")
        out.writelines(f"t{i},deep,p,0,{2 * i + 1},{2 * i + 2},{f't{i - 1}' if i else ''}\n"
                       for i in reversed(range(count)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--tasks", type=int, default=10 * TASKS_A_DAY)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    write_export(options.path, options.tasks, options.seed)
