#!/usr/bin/env python3
"""How often the gate is right. Results of every kind are made from a seed, with regressions of many
shapes planted in them or with none, and go through `longpole baseline` and `longpole gate`.

At 5% noise, each figure of a run is multiplied by a log-normal factor with a deviation of 5%, and
each interval, sample or task within the run by another. Under recorded noise, the factors are those
of real runs of one unchanged fio job, from gate_interleaved.csv in the folder that is given."""

import argparse
import base64
import csv
import json
import math
import os
import random
import statistics
import struct
import subprocess
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import harness

NOISE = 0.05
INTERVALS = 8


@dataclass(frozen=True)
class Factors:
    """What noise multiplies one run's times by."""

    pace: float  # The time between requests, and that of operations and tasks.
    median: float
    p99: float
    p99_9: float


@dataclass(frozen=True)
class Fault:
    """What is planted. The default is nothing."""

    level: float = 1  # Every time.
    pace: float = 1  # The time between requests.
    tail: float = 1  # The slowest 1.5% of requests; the largest scale; one job.
    cliff: float = 1  # The last quarter of the run, of the scales or of the versions.
    middle: float = 1  # The middle half of the scales.
    overload: bool = False  # A queue that grows.
    errors: float = 0
    status: str = "200"
    reply_bytes: int = 2000
    missing: bool = False


@dataclass(frozen=True)
class Source:
    """All that goes into one run."""

    fault: Fault
    factors: Factors
    jitter: Callable[[], float]


def encode(counts: Counter[int]) -> str:
    """Nanoseconds and their counts, in HdrHistogram's V2 encoding."""
    slots: Counter[int] = Counter()
    for value, count in counts.items():
        shift = max(value.bit_length() - 11, 0)
        slots[shift * 1024 + (value >> shift)] += count
    payload, following = bytearray(), 0
    for slot in sorted(slots):
        for number in ([following - slot] if slot > following else []) + [slots[slot]]:
            bits = 2 * number if number >= 0 else -2 * number - 1
            while bits > 127:
                payload.append(bits & 127 | 128)
                bits >>= 7
            payload.append(bits)
        following = slot + 1
    header = struct.pack(">IIIIqqd", 0x1C849313, len(payload), 0, 3, 1, 1 << 40, 1)
    packed = zlib.compress(header + payload)
    return base64.b64encode(struct.pack(">II", 0x1C849314, len(packed)) + packed).decode()


def latencies(source: Source, requests: int) -> list[Counter[int]]:
    """The requests of each interval, of a second each, by their latency in nanoseconds."""
    fault, factors = source.fault, source.factors
    levels = [(0.3, 0.8 * factors.median), (0.4, factors.median), (0.285, 1.3 * factors.median),
              (0.0125, 8 * factors.p99 * fault.tail), (0.0025, 30 * factors.p99_9 * fault.tail)]
    intervals = []
    for index in range(INTERVALS):
        late = fault.cliff if index >= INTERVALS * 3 // 4 else 1
        queued_ms = 100 * index if fault.overload else 0
        count = requests / INTERVALS / (fault.pace * factors.pace * source.jitter())
        counts: Counter[int] = Counter()
        for share, ms in levels:
            time_ms = ms * fault.level * late * source.jitter() + queued_ms
            counts[round(time_ms * 1e6)] += round(share * count)
        intervals.append(+counts)
    return intervals


def histogram(counts: Counter[int]) -> dict[str, Any]:
    return {"count": counts.total(), "hdr": encode(counts)}


def load_row(name: str, source: Source, requests: int) -> dict[str, Any]:
    intervals = latencies(source, requests)
    whole = histogram(sum(intervals, Counter()))
    ok = whole["count"]
    failed = round(ok * source.fault.errors)
    return {"name": name, "op": "http", "due": ok + failed, "ok": ok, "failed": failed,
            "timed_out": 0, "unsent": 0, "errors": {"http_503": failed} if failed else {},
            "statuses": {source.fault.status: ok, **({"503": failed} if failed else {})},
            "bytes": ok * source.fault.reply_bytes, "reply_bytes": ok * source.fault.reply_bytes,
            "per_second": ok / INTERVALS, "active_s": INTERVALS, "latency": whole, "service": whole,
            "intervals": [{"start_s": index, "length_s": 1, "errors": 0 if index else failed,
                           "latency": histogram(each)} for index, each in enumerate(intervals)]}


def load_text(source: Source, requests: int = 40_000) -> str:
    row = load_row("other" if source.fault.missing else "web", source, requests)
    step = {"repeat": 1, "window_s": INTERVALS, "broken_limits": [], "jobs": [row],
            "agents": {"expected": 1, "reported": 1}}
    return json.dumps({"format": "longpole-result", "version": 1, "kind": "load",
                       "status": "complete", "steps": [step]})


def fio_text(source: Source) -> str:
    intervals = latencies(source, 40_000)
    bins: Counter[int] = sum(intervals, Counter())
    rates = [each.total() for each in intervals]
    read = {"io_bytes": 4096 * bins.total(), "total_ios": bins.total(), "runtime": 1000 * INTERVALS,
            "iops": statistics.mean(rates), "iops_mean": statistics.mean(rates),
            "iops_stddev": statistics.stdev(rates), "iops_samples": INTERVALS,
            "clat_ns": {"min": min(bins), "max": max(bins), "N": bins.total(), "bins": bins,
                        "mean": sum(ns * count for ns, count in bins.items()) / bins.total()}}
    job = {"jobname": "other" if source.fault.missing else "reads", "read": read,
           "error": 5 if source.fault.errors else 0}
    return json.dumps({"fio version": "fio-3.33", "jobs": [job]})


def hlog_text(source: Source) -> str:
    tag = "other" if source.fault.missing else "web"
    return "#[StartTime: 1700000000.000 (seconds since epoch)]\n" + "".join(
        f"Tag={tag},{index}.000,1.000,{max(counts) / 1e6:.3f},{encode(counts)}\n"
        for index, counts in enumerate(latencies(source, 40_000)))


def scale_text(source: Source) -> str:
    """One flat operation and one that grows, five samples at each of eight scales."""
    fault = source.fault
    scales = [100 * step for step in range(1, 9)]
    lines = ["operation,scale,seconds"]
    for _ in range(5):
        for n in scales:
            get_s = 0.005 * (fault.cliff if n > 600 else 1) * (fault.tail if n == 800 else 1)
            get_s *= fault.middle if 200 < n <= 600 else 1
            list_s = 0.01 + 2e-5 * n + (1e-7 * n * n if fault.overload else 0)
            for name, seconds in [("get", get_s), ("list", list_s)][:1 if fault.missing else 2]:
                seconds *= fault.level * source.factors.pace * source.jitter()
                lines.append(f"{name},{n},{seconds:.7f}")
    return "\n".join(lines)


def tasks_text(source: Source) -> str:
    """Eight versions of a build, and of a test and a lint that need it."""
    fault = source.fault
    lines = ["id,version,pool,scheduled,start,finish,depends_on"]
    for version in range(8):
        factor = fault.level * source.factors.pace * (fault.cliff if version >= 6 else 1)
        at_s = 100_000 * version
        wait_s = 10 + (600 * version if fault.overload else 0)
        built_s = at_s + wait_s + 600 * factor * source.jitter()
        lines.append(f"build,v{version},linux,{at_s},{at_s + wait_s},{built_s:.0f},")
        for name, run_s in [("test", 600), ("lint", 60 * fault.tail)][:1 if fault.missing else 2]:
            finish_s = built_s + 10 + run_s * factor * source.jitter()
            lines.append(f"{name},v{version},linux,{at_s},{built_s + 10:.0f},{finish_s:.0f},build")
    return "\n".join(lines)


@dataclass(frozen=True)
class Kind:
    name: str
    text: Callable[[Source], str]
    command: Optional[str]  # That makes a result of the text.
    large: dict[str, Fault]  # Changes of 2x or more.
    moderate: dict[str, Fault]  # Changes of 40%.


LARGE = {"level": Fault(level=2), "tail": Fault(tail=2), "cliff": Fault(cliff=10),
         "overload": Fault(overload=True), "missing work": Fault(missing=True)}
LARGE_LOAD = {**LARGE, "rate": Fault(pace=2)}
REPLIES = {"errors": Fault(errors=0.05), "redirects": Fault(status="302"),
           "empty replies": Fault(reply_bytes=0)}
MODERATE = {"level": Fault(level=1.4), "tail": Fault(tail=1.4)}
MODERATE_LOAD = {**MODERATE, "rate": Fault(pace=1 / 0.6)}
KINDS = [
    Kind("load", load_text, None, {**LARGE_LOAD, **REPLIES}, MODERATE_LOAD),
    Kind("load, 800 requests", lambda source: load_text(source, 800), None,
         {**LARGE_LOAD, **REPLIES}, {"level": MODERATE["level"]}),
    Kind("fio", fio_text, None, {**LARGE_LOAD, "errors": REPLIES["errors"]}, MODERATE_LOAD),
    Kind("hlog", hlog_text, "merge", LARGE_LOAD, MODERATE_LOAD),
    Kind("scale", scale_text, "scale", {**LARGE, "middle": Fault(middle=2)}, MODERATE),
    Kind("tasks", tasks_text, "tasks", LARGE, MODERATE),
]


def recorded_factors(folder: Path) -> list[Factors]:
    with (folder / "gate_interleaved.csv").open(newline="") as file:
        runs = [(1 / float(row["iops"]), float(row["p50_us"]), float(row["p99_us"]),
                 float(row["p999_us"])) for row in csv.DictReader(file) if row["arm"] != "B"]
    medians = [statistics.median(column) for column in zip(*runs)]
    return [Factors(*(value / median for value, median in zip(run, medians))) for run in runs]


class Trials:
    """Makes the runs of one kind, and puts random choices of them through the gate."""

    def __init__(self, binary: Path, kind: Kind, folder: Path, seed: int) -> None:
        self.binary, self.kind, self.folder = binary, kind, folder
        self.random = random.Random(f"{seed} {kind.name}")
        self.files = 0

    def jitter(self) -> float:
        return math.exp(self.random.gauss(0, NOISE))

    def new_path(self, ending: str) -> Path:
        self.files += 1
        return self.folder / f"{self.files}.{ending}"

    def longpole(self, *words: Any, check: bool = True) -> "subprocess.CompletedProcess[bytes]":
        done = subprocess.run([self.binary, *words], capture_output=True, check=False)
        if done.returncode not in ((0,) if check else (0, 1, 3, 4)):
            sys.exit(f"{self.kind.name}: {words[0]} gave {done.returncode}: {done.stderr.decode()}")
        return done

    def run(self, fault: Fault, factors: Optional[Factors] = None) -> Path:
        factors = factors or Factors(*(self.jitter() for _ in range(4)))
        path = self.new_path({None: "json", "merge": "hlog"}.get(self.kind.command, "csv"))
        path.write_text(self.kind.text(Source(fault, factors, self.jitter)))
        if not self.kind.command:
            return path
        result = self.new_path("json")
        self.longpole(self.kind.command, path, "-o", result)
        return result

    def baseline(self, runs: Sequence[Path]) -> Path:
        path = self.new_path("json")
        self.longpole("baseline", *runs, "--reason", "benchmark", "-o", path)
        return path

    def gate(self, runs: Sequence[Path], baseline: Path) -> str:
        """The verdict; but "passed" for any that is not `ok` and yet exits with 0."""
        done = self.longpole("gate", *runs, "--baseline", baseline, "--json", check=False)
        verdict = str(json.loads(done.stdout)["verdict"])
        return "passed" if done.returncode == 0 and verdict != "ok" else verdict

    def unchanged(self, pool: Sequence[Path], size: int, rounds: int) -> Counter[str]:
        choices = (self.random.sample(pool, 2 * size) for _ in range(rounds))
        return Counter(self.gate(runs[size:], self.baseline(runs[:size])) for runs in choices)

    def at_other_times(self, pool: Sequence[Path], size: int, rounds: int) -> Counter[str]:
        """Each side is of consecutive runs. The pool is in the order of time."""
        starts = range(len(pool) - size + 1)
        pairs = [(a, b) for a in starts for b in starts if abs(a - b) >= size]
        return Counter(self.gate(pool[b:b + size], self.baseline(pool[a:a + size]))
                       for a, b in self.random.sample(pairs, rounds))

    def changed(self, fault: Fault, baselines: Sequence[Path], size: int) -> Counter[str]:
        pool = [self.run(fault) for _ in range(max(len(baselines), size))]
        return Counter(self.gate(self.random.sample(pool, size) if size > 1 else [run], baseline)
                       for run, baseline in zip(pool, baselines))


@dataclass(frozen=True)
class Target:
    words: str
    verdicts: tuple[str, ...]
    least: float = 0
    most: float = 1

    def share(self, counts: Counter[str]) -> float:
        return sum(counts[verdict] for verdict in self.verdicts) / counts.total()

    def is_met(self, counts: Counter[str]) -> bool:
        return self.least <= self.share(counts) <= self.most


MISSED_LARGE = Target("2x or more, one run: exit 0", ("ok", "passed"), most=0)
CAUGHT_MODERATE = Target("40%, five runs: fail", ("fail",), least=0.9)
CLEAR = Target("Unchanged, five runs: `ok`", ("ok",), least=0.95)
FALSE = Target("Unchanged, five runs: fail", ("fail",), most=0.01)
FALSE_RECORDED = {size: Target(f"Recorded noise, {words} runs: fail", ("fail",), most=0.01)
                  for size, words in ((3, "three"), (5, "five"))}
FALSE_DRIFT = Target("Recorded noise, five runs in a row from two times: fail", ("fail",),
                     most=0.01)


def outcomes(trials: Trials, rounds: int,
             recorded: Sequence[Factors]) -> Iterator[tuple[Target, str, Counter[str]]]:
    """Each target with a shape and its verdicts."""
    pool = [trials.run(Fault()) for _ in range(max(4 * rounds, 10))]
    singles = [trials.baseline([run]) for run in pool[:max(rounds // 2, 1)]]
    for shape, fault in trials.kind.large.items():
        yield MISSED_LARGE, shape, trials.changed(fault, singles, 1)
    fives = [trials.baseline(trials.random.sample(pool, 5)) for _ in range(rounds)]
    for shape, fault in trials.kind.moderate.items():
        yield CAUGHT_MODERATE, shape, trials.changed(fault, fives, 5)
    verdicts = trials.unchanged(pool, 5, 4 * rounds)
    yield CLEAR, "none", verdicts
    yield FALSE, "none", verdicts
    noisy = [trials.run(Fault(), factors) for factors in recorded]
    for size, target in FALSE_RECORDED.items() if noisy else ():
        yield target, "none", trials.unchanged(noisy, size, 4 * rounds)
    if noisy:
        yield FALSE_DRIFT, "none", trials.at_other_times(noisy, 5, 4 * rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("noisy", type=Path, nargs="?", help="the folder of recorded noise")
    parser.add_argument("--binary", type=Path,
                        default=os.environ.get("LONGPOLE", harness.DEFAULT_BINARY))
    parser.add_argument("--rounds", type=int, default=50,
                        help="trials of each 40%% change; half as many of each larger one, and "
                             "four times as many of no change")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kind", action="append", choices=[kind.name for kind in KINDS])
    parser.add_argument("--shapes", action="store_true", help="print each shape's verdicts")
    options = parser.parse_args()
    recorded = recorded_factors(options.noisy) if options.noisy else []

    kinds = [kind for kind in KINDS if kind.name in (options.kind or [kind.name])]
    totals: dict[Target, dict[str, Counter[str]]] = {}
    for kind in kinds:
        with tempfile.TemporaryDirectory() as folder:
            trials = Trials(options.binary, kind, Path(folder), options.seed)
            for target, shape, counts in outcomes(trials, options.rounds, recorded):
                totals.setdefault(target, {}).setdefault(kind.name, Counter()).update(counts)
                if options.shapes:
                    print(f"{kind.name}; {shape}; {target.words}: {dict(counts)}", flush=True)

    rows = [[target.words,
             f"{target.least:.0%} or more" if target.least else f"{target.most:.0%} at most",
             *(f"{target.share(counts):.1%} of {counts.total()}" for counts in by_kind.values()),
             "met" if all(map(target.is_met, by_kind.values())) else "MISSED"]
            for target, by_kind in totals.items()]
    print(harness.markdown_table(["Trial", "Required", *(kind.name for kind in kinds), ""], rows))
    sys.exit(any(row[-1] == "MISSED" for row in rows))


if __name__ == "__main__":
    main()
