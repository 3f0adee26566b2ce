"""Seeded inputs for commands.py. Each function writes a file, or a folder of them, that holds a
given number of things."""

import bz2
import gzip
import json
import lzma
import random
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import harness
import planted_faults
import scale_speed
import trace_speed

Writer = Callable[[Path, int], object]
Json = dict[str, Any]
EPOCH_S = 1_700_000_000


def lines(make: Callable[[random.Random, int], Iterable[str]]) -> Writer:
    return lambda path, count: path.write_text("\n".join(make(random.Random(1), count)) + "\n")


def document(make: Callable[[random.Random, int], object]) -> Writer:
    return lambda path, count: path.write_text(json.dumps(make(random.Random(1), count)))


def near(rng: random.Random, value: float) -> float:
    return round(value * (0.95 + 0.1 * rng.random()), 6)


def iso(seconds: int, zone: str = "Z") -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(EPOCH_S + seconds)) + zone


# Load.

@cache
def latencies(kind: int, samples: int) -> Counter[int]:
    rng = random.Random(kind)
    return Counter(round(rng.lognormvariate(14, 0.4)) for _ in range(samples))


def histogram(counts: Counter[int]) -> Json:
    """With as many members as longpole writes. It does not read the percentiles."""
    figures = {f"p{name}_ns": max(counts) for name in ("50", "90", "95", "99", "99_9", "99_99")}
    total_ns = sum(value * count for value, count in counts.items())
    return {**planted_faults.histogram(counts), **figures, "min_ns": min(counts),
            "max_ns": max(counts), "mean_ns": total_ns // counts.total(), "sum_ns": str(total_ns),
            "at_least_ns": None}


def row(name: str, latency: Json, **more: object) -> Json:
    ok = latency["count"]
    return {"name": name, "op": "http", "due": ok, "ok": ok, "failed": 0, "timed_out": 0,
            "unsent": 0, "bytes": 2000 * ok, "per_second": ok / 8, "active_s": 8,
            "latency": latency, "service": latency, **more}


def step(rows: list[Json], value: object = None, **agents: object) -> Json:
    return {"value": value, "repeat": 1, "window_s": 8, "broken_limits": [], "jobs": rows,
            "agents": {"expected": 1, "reported": 1, **agents}}


def result(steps: list[Json], key: str = "", **more: object) -> Json:
    return {"format": "longpole-result", "version": 1, "kind": "load", "status": "complete",
            "vary": [{"key": key, "unit": "count"}] if key else [], "steps": steps, **more}


def fleet(_: random.Random, agents: int) -> Json:
    """Ten steps. Each agent has 1,000 samples in each, and four agents share a host."""
    kinds = min(agents, 20)
    own = [histogram(latencies(kind, 1000)) for kind in range(kinds)]
    whole: Counter[int] = Counter()
    for kind in range(kinds):
        times = len(range(kind, agents, kinds))
        whole.update({value: count * times for value, count in latencies(kind, 1000).items()})
    places = [(f"agent-{i + 1}", f"host-{i // 4}") for i in range(agents)]
    sources = [{"agent": name, "host": host, "shard": None, "ok": 1000, "latency": own[i % kinds]}
               for i, (name, host) in enumerate(places)]
    roll = [{"name": name, "host": host, "late_ns": 1000 * i, "clock_error_ns": 1000}
            for i, (name, host) in enumerate(places)]
    rows = [row("web", histogram(whole), sources=sources)]
    return result([step(rows, number + 1, expected=agents, reported=agents, roll=roll)
                   for number in range(10)], "web.parallelism")


def progression(_: random.Random, steps: int) -> Json:
    own = [histogram(latencies(kind, 200)) for kind in range(20)]
    return result([step([row("web", own[number % 20])], number + 1) for number in range(steps)],
                  "web.parallelism")


def write_results(folder: Path, count: int) -> None:
    """A run a day of one job, with eight intervals."""
    folder.mkdir()
    own = [histogram(latencies(kind, 200)) for kind in range(27)]
    wholes = [histogram(sum((latencies(first + i, 200) for i in range(8)), Counter()))
              for first in range(20)]
    for number in range(count):
        intervals = [{"start_s": i, "length_s": 1, "errors": 0, "latency": own[number % 20 + i]}
                     for i in range(8)]
        job = row("web", wholes[number % 20], intervals=intervals)
        (folder / f"{number:06}.json").write_text(json.dumps(result(
            [step([job])], run_id=f"{number:032x}", origin={"start_time": iso(86400 * number)})))


def hlog(tags: bool) -> Writer:
    """A line for each tag, or else for each second."""
    def make(_: random.Random, count: int) -> Iterator[str]:
        own = [planted_faults.encode(latencies(kind, 200)) for kind in range(20)]
        yield f"#[StartTime: {EPOCH_S}.000 (seconds since epoch)]"
        for number in range(count):
            yield f"{f'Tag=t{number},0' if tags else number}.000,1.000,5.000,{own[number % 20]}"
    return lines(make)


def fio_report(_: random.Random, jobs: int) -> Json:
    """fio's own buckets: 64 for each power of two."""
    bins = {(1 << 14 + i // 64) * (128 + 2 * (i % 64) + 1) // 128: 50 + i % 7 for i in range(200)}
    total = sum(bins.values())
    read = {"io_bytes": 4096 * total, "total_ios": total, "runtime": 8000, "iops": total / 8,
            "clat_ns": {"min": min(bins), "max": max(bins), "N": total, "bins": bins,
                        "mean": sum(ns * count for ns, count in bins.items()) / total}}
    return {"fio version": "fio-3.33",
            "jobs": [{"jobname": f"job{i}", "error": 0, "read": read} for i in range(jobs)]}


# Plans and recordings.

def plan(_: random.Random, steps: int) -> Iterator[str]:
    yield "storage: /dev/null\nshards: 1\njobs:"
    yield from (f"  - {{name: j{i}, type: randread, data_size: 1MB}}" for i in range(100))
    yield f"steps: {{vary: j0.parallelism, from: 1, to: {steps}, by: 1}}"


def fio_jobs(_: random.Random, jobs: int) -> Iterator[str]:
    yield "[global]\nioengine=null\nsize=1M\nrw=randread"
    yield from (f"[j{i}]\nbs={4 << i % 4}k" for i in range(jobs))


def access_log(rng: random.Random, count: int) -> Iterator[str]:
    for number in range(count):
        stamp = time.strftime("%d/%b/%Y:%H:%M:%S", time.gmtime(EPOCH_S + number // 100))
        yield (f'192.0.2.{number % 250} - - [{stamp} +0000] "GET /item/{rng.randrange(10**6)} '
               'HTTP/1.1" 200 512 "-" "Mozilla/5.0"')


def har(rng: random.Random, count: int) -> Json:
    return {"log": {"version": "1.2", "entries": [
        {"startedDateTime": iso(number // 100), "response": {"status": 200},
         "request": {"method": "GET", "url": f"http://shop.test/item/{rng.randrange(10**6)}",
                     "headers": [{"name": "Accept", "value": "*/*"}]}} for number in range(count)]}}


# Timings.

def timings(shape: str) -> Writer:
    return lambda path, count: scale_speed.write(path, shape, count)


def packed(packing: str) -> Writer:
    def write(path: Path, count: int) -> None:
        data = scale_speed.write(path, "tree", count).read_bytes()
        if packing == "zstd":
            harness.run([harness.require("zstd", "zstd"), "-qf", path, "-o", f"{path}.zst"])
            Path(f"{path}.zst").rename(path)
        else:
            path.write_bytes(gzip.compress(data, 1) if packing == "gzip" else
                             bz2.compress(data, 1) if packing == "bzip2" else
                             lzma.compress(data, preset=0))
    return write


def sweep(rng: random.Random, count: int) -> Iterator[tuple[str, int, list[float]]]:
    """Operations at ten scales each, with five times."""
    for number in range(count):
        scale = 16 << number % 10
        yield f"op{number // 10}", scale, [near(rng, 0.01 + 1e-5 * scale) for _ in range(5)]


def json_table(rng: random.Random, count: int) -> Iterator[str]:
    for number in range(count):
        yield (f'{{"operation":"op{number % 10}","scale":{number // 10 + 1},'
               f'"seconds":{near(rng, 0.01 + 1e-7 * number)}}}')


def operations(rng: random.Random, count: int) -> Iterator[str]:
    yield "operation,scale,seconds"
    for scale in 1, 2, 4, 8, 16, 32:
        yield from (f"op{number},{scale},{near(rng, 1 + scale / 10)}" for number in range(count))


def google(rng: random.Random, count: int) -> Json:
    return {"context": {"host_name": "lab"}, "benchmarks": [
        {"name": f"BM_{name}/{scale}", "run_type": "iteration", "iterations": 1000,
         "real_time": each, "cpu_time": each, "time_unit": "ms"}
        for name, scale, times in sweep(rng, count) for each in times]}


def hyperfine(rng: random.Random, count: int) -> Json:
    return {"results": [
        {"command": f"{name} {scale}", "mean": times[0], "median": times[0], "user": times[0],
         "system": 0.001, "times": times, "exit_codes": [0] * 5, "parameters": {"n": str(scale)}}
        for name, scale, times in sweep(rng, count)]}


def extrap(rng: random.Random, count: int) -> Iterator[str]:
    yield "PARAMETER n\nPOINTS " + " ".join(str(16 << i) for i in range(10))
    for name, scale, times in sweep(rng, count):
        yield from [f"REGION main->{name}\nMETRIC time"] * (scale == 16)
        yield "DATA " + " ".join(map(str, times))


def rally(rng: random.Random, count: int) -> object:
    return [{"key": {"name": "boot"}, "result": [
        {"timestamp": EPOCH_S + number, "duration": near(rng, 3 + number / count), "error": [],
         "atomic_actions": {"create": near(rng, 1), "list": near(rng, 1 + number / count)}}
        for number in range(count)]}]


def spans(form: str) -> Writer:
    def write(path: Path, count: int) -> None:
        with path.open("w") as out:
            trace_speed.WRITERS[form](
                out, trace_speed.make_traces(count // trace_speed.SPANS_IN_TRACE))
    return write


def osprofiler(rng: random.Random, count: int) -> Json:
    def span(name: str, start: int, finish: int, children: list[Json]) -> Json:
        return {"info": {"name": name, "project": "nova", "started": start, "finished": finish},
                "children": children}
    return span("total", 0, 10 * count, [
        span("rpc", at, at + 99, [span("db", at + i, at + i + rng.randint(1, 9), [])
                                  for i in range(0, 90, 10)]) for at in range(0, 10 * count, 100)])


# Other tools' benchmarks.

def go(rng: random.Random, count: int) -> Iterator[str]:
    yield "goos: linux\npkg: example.test/a"
    for number in range(5 * count):
        yield f"BenchmarkCase{number // 5}-8 \t1000\t{near(rng, 200)} ns/op\t64 B/op\t2 allocs/op"
    yield "PASS"


def jmh(rng: random.Random, count: int) -> object:
    return [{"jmhVersion": "1.37", "benchmark": f"a.Maps.case{number}", "mode": "avgt",
             "threads": 1, "primaryMetric": {"score": 3, "scoreUnit": "us/op",
                                             "rawData": [[near(rng, 3) for _ in range(5)]]}}
            for number in range(count)]


def pytest(rng: random.Random, count: int) -> Json:
    return {"machine_info": {"node": "lab"}, "commit_info": {"id": "unversioned"}, "benchmarks": [
        {"name": f"test_{number}", "fullname": f"test_a.py::test_{number}",
         "stats": {"median": 0.2, "iqr": 0.001, "rounds": 5,
                   "data": [near(rng, 0.2) for _ in range(5)]}} for number in range(count)]}


def criterion(rng: random.Random, count: int) -> Iterator[str]:
    for number in range(count):
        yield f"case/{number}            time:   [24.000 µs {near(rng, 26)} µs 28.000 µs]"


def k6(rng: random.Random, count: int) -> Json:
    return {"root_group": {"name": ""}, "metrics": {
        f"http_req_duration{{name:page{number}}}": {"med": near(rng, 20), "p(95)": near(rng, 40)}
        for number in range(count)}}


def figures(rng: random.Random, count: int) -> Iterator[str]:
    yield "name,repeat,Time (ms),req/s"
    for number in range(5 * count):
        yield f"case{number // 5},{number % 5},{near(rng, 12)},{near(rng, 800)}"


def nights(rng: random.Random, series: int) -> Iterator[str]:
    """200 runs. Every tenth series has a step."""
    yield "run," + ",".join(f"m{number}_s" for number in range(series))
    for run in range(200):
        yield f"{run}," + ",".join(str(near(rng, 1.3 if run > 120 and number % 10 == 0 else 1))
                                   for number in range(series))


# Tasks.

class Task(NamedTuple):
    number: int
    version: int
    stage: int
    needs: list[int]
    created: int
    start: int
    finish: int

    @property
    def name(self) -> str:
        return f"job{self.number % 20}"


def tasks(rng: random.Random, count: int) -> Iterator[Task]:
    """Versions of four stages of five tasks. A task needs one of the stage before."""
    for number in range(count):
        version, stage = number // 20, number % 20 // 5
        created = 300 * version + 200 * stage
        start = created + rng.randint(1, 60)
        yield Task(number, version, stage, [number - 5] * (stage > 0), created, start,
                   start + rng.randint(30, 139))


def task_table(rng: random.Random, count: int) -> Iterator[str]:
    yield "id,version,pool,scheduled,start,finish,depends_on"
    for t in tasks(rng, count):
        yield (f"t{t.number},v{t.version},p{t.stage},{t.created},{t.start},{t.finish},"
               + " ".join(f"t{need}" for need in t.needs))


def github(rng: random.Random, count: int) -> Json:
    return {"jobs": [
        {"id": t.number, "run_id": t.version + 1, "run_attempt": 1, "name": t.name,
         "labels": [f"p{t.stage}"], "conclusion": "success", "steps": [{"name": "run"}],
         "created_at": iso(t.created), "started_at": iso(t.start), "completed_at": iso(t.finish)}
        for t in tasks(rng, count)]}


def gitlab(rng: random.Random, count: int) -> object:
    return [{"id": t.number, "name": t.name, "stage": f"s{t.stage}", "tag_list": [f"p{t.stage}"],
             "pipeline": {"id": t.version + 1, "ref": "main"}, "status": "success",
             "queued_duration": t.start - t.created, "created_at": iso(300 * t.version),
             "started_at": iso(t.start), "finished_at": iso(t.finish)} for t in tasks(rng, count)]


def buildkite(rng: random.Random, count: int) -> object:
    jobs = [{"id": str(t.number), "type": "script", "name": t.name, "state": "passed",
             "agent_query_rules": [f"queue=p{t.stage}"], "created_at": iso(300 * t.version),
             "runnable_at": iso(t.created), "started_at": iso(t.start),
             "finished_at": iso(t.finish)} for t in tasks(rng, count)]
    return [{"number": first // 20 + 1, "pipeline": {"slug": "app"}, "jobs": jobs[first:first + 20]}
            for first in range(0, count, 20)]


def taskcluster(rng: random.Random, count: int) -> Json:
    return {"taskGroupId": "G", "tasks": [
        {"status": {"taskId": f"T{t.number}", "taskGroupId": "G", "provisionerId": "p",
                    "workerType": f"p{t.stage}",
                    "runs": [{"runId": 0, "state": "completed", "scheduled": iso(t.created),
                              "started": iso(t.start), "resolved": iso(t.finish)}]},
         "task": {"dependencies": [f"T{need}" for need in t.needs], "metadata": {"name": t.name}}}
        for t in tasks(rng, count)]}


def wfformat(rng: random.Random, count: int) -> Json:
    each = list(tasks(rng, count))
    return {"workflow": {
        "specification": {"tasks": [{"id": f"t{t.number}", "parents": [f"t{n}" for n in t.needs]}
                                    for t in each]},
        "execution": {"makespanInSeconds": each[-1].finish, "machines": [{"cpu": {"coreCount": 8}}],
                      "tasks": [{"id": f"t{t.number}", "runtimeInSeconds": t.finish - t.start}
                                for t in each]}}}


def slurm(rng: random.Random, count: int) -> Iterator[str]:
    yield "JobID|JobName|Partition|Submit|Start|End|State|NCPUS"
    for t in tasks(rng, count):
        yield (f"{t.number + 1}|{t.name}|p{t.stage}|{iso(t.created, '')}|{iso(t.start, '')}|"
               f"{iso(t.finish, '')}|COMPLETED|4")


def swf(rng: random.Random, count: int) -> Iterator[str]:
    yield "; MaxProcs: 64"
    for t in tasks(rng, count):
        yield (f"{t.number + 1} {t.created} {t.start - t.created} {t.finish - t.start} 4 "
               "-1 -1 -1 -1 -1 1 1 1 1 -1 -1 -1 -1")


def ninja(rng: random.Random, count: int) -> Iterator[str]:
    yield "# ninja log v5"
    for t in sorted(tasks(rng, count), key=lambda each: each.finish):
        yield (f"{t.start}\t{t.finish}\t{(1000 * EPOCH_S + t.finish) * 10**6}\t"
               f"src/file{t.number}.o\t{t.number:x}")
