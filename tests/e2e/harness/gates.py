"""Small fio outputs and baselines with just the figures that a test is about."""

import json

from .hdr import encode


def direction(iops=1000, p99_9_ms=None, samples=100_000, **latency):
    """One direction of a fio job, cut down to what a gate reads."""
    if p99_9_ms is not None:
        latency["percentile"] = {"99.900000": p99_9_ms * 1e6, **latency.get("percentile", {})}
    return {"io_bytes": 4096 * samples, "iops": iops, "total_ios": samples, "clat_ns": latency}


IDLE = {"io_bytes": 0, "iops": 0, "clat_ns": {}}


def fio_job(name="j", read=IDLE, write=IDLE, **fields):
    return {"jobname": name, "read": read, "write": write, **fields}


def save(longpole, name, document):
    (longpole.dir / name).write_text(json.dumps(document))
    return name


def read(longpole, name):
    return json.loads((longpole.dir / name).read_text())


def fio_file(longpole, *jobs, name="fio.json", key="jobs"):
    return save(longpole, name, {"fio version": "fio-3.33", key: jobs})


def fio_runs(longpole, prefix, directions):
    """A file for each run of the reads of job "j"."""
    return [fio_file(longpole, fio_job(read=each), name=f"{prefix}{i}.json")
            for i, each in enumerate(directions)]


def plain_baseline(longpole, **jobs):
    """As spinifex writes one."""
    return save(longpole, "baseline.json", {"version": 1, "origin": "a test", "jobs": jobs})


def record(longpole, *arguments, **options):
    return longpole("baseline", *arguments, "--reason", "a test", "-o", "baseline.json", **options)


def gate(longpole, *arguments, **options):
    return longpole.measure("gate", *arguments, "--baseline", "baseline.json", **options)


def metric(result, name, job=None):
    (found,) = (each for each in result["metrics"]
                if each["name"] == name and job in (None, each["job"]))
    return found


def verdicts(result):
    return {each["name"]: each["verdict"] for each in result["metrics"]}


def load_row(per_second=1000, latency_ns=1000, service_ns=None, failed=0, count=100_000):
    """A row of job "web" whose requests all took the same time."""
    def histogram(ns):
        return {"count": count - failed, "hdr": encode({ns: count - failed})}
    return {"name": "web", "op": "http", "due": count, "ok": count - failed, "failed": failed,
            "timed_out": 0, "unsent": 0, "errors": {"http_503": failed} if failed else {},
            "bytes": 0, "per_second": per_second, "latency": histogram(latency_ns),
            "service": histogram(service_ns or latency_ns)}


def load_step(row, value=None, repeat=1, broken=False, reported=1):
    return {"value": value, "repeat": repeat, "broken_limits": ["p99"] if broken else [],
            "agents": {"expected": 1, "reported": reported}, "jobs": [row]}


def load_file(longpole, *steps, name="run.json", **fields):
    return save(longpole, name, {"format": "longpole-result", "version": 1, "kind": "load",
                                 "status": "complete", "steps": steps, **fields})
