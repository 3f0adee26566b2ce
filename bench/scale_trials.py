#!/usr/bin/env python3
"""How often `longpole scale` reaches the right verdict on seeded series whose truth is known.

Each row is many trials of one curve under one kind of noise. A row with a target ends in "ok" or
"MISS", and a miss makes the exit status 1."""

import argparse
import json
import math
import random
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import harness

AT = 100_000
GROWING = ("log", "linear", "nlogn", "quadratic", "cubic", "power", "step")
TERMS: dict[str, tuple[str, Callable[[float], float]]] = {
    "flat": ("", lambda n: 0), "log": (" log2 n", math.log2), "linear": ("n", lambda n: n),
    "nlogn": ("n log2 n", lambda n: n * math.log2(n)), "quadratic": ("n^2", lambda n: n ** 2),
    "cubic": ("n^3", lambda n: n ** 3), "power": ("n^1.5", lambda n: n * math.sqrt(n)),
    "step": (" beyond 200", lambda n: n > 200),
}
SIZES: dict[str, Sequence[int]] = {
    "16..1024 x5": [16 << i for i in range(7) for _ in range(5)],
    "10..640 x5": [10 << i for i in range(7) for _ in range(5)],
    "64..4096 x5": [64 << i for i in range(7) for _ in range(5)],
    "32..1024 x3": [32 << i for i in range(6) for _ in range(3)],
    "100..1000 x3": [n for n in range(100, 1001, 100) for _ in range(3)],
    "100..1000 x1": range(100, 1001, 100),
    "16..1024 in 5 sweeps": [16 << i for _ in range(5) for i in range(7)],
    "100..700 x5": [n for n in range(100, 701, 100) for _ in range(5)],
    "1..200": range(1, 201),
    "1..100 twice": [*range(1, 101)] * 2,
    "1..100..1": [*range(1, 101), *range(100, 0, -1)],
    "1..200 shuffled": random.Random(1).sample(range(1, 201), 200),
    "200..1": range(200, 0, -1),
    "1024..16 x5": [1024 >> i for i in range(7) for _ in range(5)],
}

# Each gives the factor by which the machine is slow, for every sample in turn.
Machine = Callable[[random.Random, int], list[float]]


def wandering(deviation: float) -> Machine:
    def walk(rng: random.Random, count: int) -> list[float]:
        level, levels = 0.0, []
        for _ in range(count):
            level += rng.gauss(0, deviation / math.sqrt(count))
            levels.append(math.exp(level))
        return levels
    return walk


def stepping(rng: random.Random, count: int) -> list[float]:
    at = rng.randrange(count)
    return [1.5 if i >= at else 1 for i in range(count)]


def stalling(rng: random.Random, count: int) -> list[float]:
    at = rng.randrange(count - count // 7 + 1)
    return [3 if at <= i < at + count // 7 else 1 for i in range(count)]


MACHINES: dict[str, Machine] = {
    "": lambda rng, count: [1] * count,
    "5% spikes of 3x to 50x": lambda rng, count: [
        rng.uniform(3, 50) if rng.random() < 0.05 else 1 for _ in range(count)],
    "warm-up from 4x": lambda rng, count: [1 + 3 * math.exp(-20 * i / count) for i in range(count)],
    "a stall of 3x": stalling,
    "a step of 50%": stepping,
    "a random walk of 15%": wandering(0.15),
    "a random walk of 40%": wandering(0.4),
    "a ramp of 12%": lambda rng, count: [1 + 0.12 * i / count for i in range(count)],
    "a ramp of 30%": lambda rng, count: [1 + 0.3 * i / count for i in range(count)],
    "a ramp of 80%": lambda rng, count: [1 + 0.8 * i / count for i in range(count)],
}
NOISES: dict[str, Callable[[random.Random, float], float]] = {
    "log-normal": lambda rng, size: math.exp(rng.gauss(0, size)),
    "exponential": lambda rng, size: 1 + size * (rng.expovariate(1) - math.log(2)),
    "heavy-tailed": lambda rng, size: math.exp(
        size * rng.gauss(0, 1) / math.sqrt(rng.gammavariate(1.5, 2) / 3)),
}


@dataclass(frozen=True)
class Case:
    shape: str
    base: float
    factor: float
    noise: float
    sizes: str = "16..1024 x5"
    kind: str = "log-normal"
    machine: str = ""
    control: bool = False
    line: float = 0  # The factor of a linear term beside the other.
    extra_p: str = ""  # Its published share that names the form, and that is within 2x.
    targets: dict[str, float] = field(default_factory=dict)

    def truth_s(self, n: float) -> float:
        return (self.base + self.line * n + self.factor * TERMS[self.shape][1](n)) / 1000

    def label(self) -> list[str]:
        term = f" + {self.factor:g}{TERMS[self.shape][0]}" if self.factor else ""
        term = (f" + {self.line:g}n" if self.line else "") + term
        noise = [f"{self.noise:.0%}" + ("" if self.kind == "log-normal" else f" {self.kind}"),
                 self.machine, "with a control" if self.control else ""]
        return [f"{self.base:g}{term}", self.sizes, ", ".join(filter(None, noise))]


def families(sizes: str, line: tuple[float, float], square: tuple[float, float],
             nlogn: tuple[float, float], flat: float) -> list[Case]:
    """The targets, on one set of constants."""
    covered = {"covered": 0.9}
    return [
        Case("linear", *line, 0.05, sizes, targets={"named": 0.9, "within 2x": 0.9, **covered}),
        Case("linear", *line, 0.2, sizes, targets={"within 2x": 0.85, **covered}),
        Case("quadratic", *square, 0.05, sizes, targets={"named": 0.9, **covered}),
        Case("quadratic", *square, 0.2, sizes, targets=covered),
        Case("nlogn", *nlogn, 0.05, sizes, targets=covered),
        Case("nlogn", *nlogn, 0.2, sizes, targets=covered),
        Case("flat", flat, 0, 0.05, sizes, targets={"growing": 0.01, **covered}),
        Case("flat", flat, 0, 0.2, sizes, targets={"growing": 0.01, **covered}),
    ]


def sums() -> Iterator[Case]:
    """A quadratic term beside a constant and a linear one, down to a share too small to be named;
    and the shapes that it must not be confused with."""
    named, covered = {"named": 0.9, "covered": 0.9}, {"covered": 0.9}
    for sizes in "16..1024 x5", "16..1024 in 5 sweeps":
        for base, line in (0, 0.75), (20, 0.73), (100, 0.65), (250, 0.5), (400, 0.35):
            yield Case("quadratic", base, 0.000245, 0.05, sizes, line=line, targets=named)
        yield Case("quadratic", 100, 0.002, 0.05, sizes, line=5, targets=named)
        yield Case("quadratic", 100, 0.005, 0.05, sizes, line=5, targets=named)
        for square in 0.00005, 0.0002, 0.0006:
            yield Case("quadratic", 100, square, 0.05, sizes, line=5, targets=covered)
        yield Case("cubic", 100, 5e-6, 0.05, sizes, line=5, targets=covered)
        for base in 0, 100, 1000:
            yield Case("power", base, 0.05, 0.05, sizes, targets=covered)
            yield Case("linear", base, 1.5, 0.05, sizes, targets=named)
        yield Case("nlogn", 0, 0.2, 0.05, sizes, targets=covered)
        yield Case("step", 100, 200, 0.05, sizes, targets=named)
        yield Case("flat", 500, 0, 0.05, sizes, targets={"growing": 0.01, **covered})
    yield Case("quadratic", 20, 0.0005, 0.05, "100..700 x5", line=1, targets=named)
    yield Case("linear", 20, 1, 0.05, "100..700 x5", targets=named)
    yield Case("flat", 500, 0, 0.05, "1..200", machine="a ramp of 30%", targets={"growing": 0.01})


def standard() -> list[Case]:
    cases = families("16..1024 x5", (1889, 1.56), (100, 0.002), (500, 0.2), 500)
    figures = ["13%, 78%", "3%, 24%", "96%, 100%", "46%, 62%", "", "", "80%, 86%", "80%, 85%"]
    return [*(replace(case, extra_p=text) for case, text in zip(cases, figures)),
            Case("linear", 500, 1.5, 0.05, extra_p="35%, 99%", targets=cases[0].targets),
            Case("linear", 500, 1.5, 0.2, extra_p="11%, 55%", targets=cases[1].targets)]


def other_constants() -> list[Case]:
    return [*families("10..640 x5", (40, 0.07), (3, 0.0001), (20, 0.01), 0.2),
            *families("64..4096 x5", (9000, 2), (700, 0.0002), (50, 0.3), 30000),
            *families("32..1024 x3", (12, 0.02), (5, 0.00005), (100, 0.05), 7),
            *families("100..1000 x3", (300, 0.6), (60, 0.001), (80, 0.1), 90),
            *families("1..200", (5, 0.02), (2, 0.0004), (1, 0.01), 3)]


def trouble() -> Iterator[Case]:
    for shape, factor in ("log", 40), ("cubic", 1e-6):
        yield Case(shape, 100, factor, 0.05)
    yield Case("quadratic", 1000, 0.001, 0.05)
    for base in 3000, 5000, 15000:
        yield Case("linear", base, 1.5, 0.05)
    yield Case("linear", 300, 0.6, 0.05, "100..1000 x1")
    yield Case("flat", 500, 0, 0.2, "100..1000 x1")
    for shape, factor in ("flat", 0), ("linear", 1.5):
        for kind in "exponential", "heavy-tailed":
            yield Case(shape, 500, factor, 0.2, kind=kind)
    for sizes, factor in ("16..1024 x5", 1.5), ("1..200", 7.5):
        for machine in list(MACHINES)[1:]:
            severe = machine in ("a random walk of 40%", "a ramp of 80%")
            for control in (False, True) if severe else (False,):
                yield Case("flat", 500, 0, 0.05, sizes, machine=machine, control=control)
                yield Case("linear", 500, factor, 0.05, sizes, machine=machine, control=control)
    for sizes in "1..100 twice", "1..100..1", "1..200 shuffled":
        for factor in 0, 7.5:
            yield Case("linear" if factor else "flat", 500, factor, 0.05, sizes,
                       machine="a ramp of 80%")
    for sizes in "1024..16 x5", "200..1":
        yield Case("flat", 500, 0, 0.05, sizes, machine="warm-up from 4x")


def write_trials(case: Case, trials: int, rng: random.Random, path: Path) -> dict[str, float]:
    """Each trial is an operation, with its own control right beside it. Gives each one's true
    time at AT, on the machine at its median speed."""
    sizes, noise = SIZES[case.sizes], NOISES[case.kind]
    truths = {}
    with path.open("w") as out:
        out.write("operation,scale,seconds\n")
        for trial in range(trials):
            slowness = MACHINES[case.machine](rng, len(sizes))
            truths[f"t{trial}"] = case.truth_s(AT) * statistics.median(slowness)
            for n, slow in zip(sizes, slowness):
                out.write(f"t{trial},{n},{case.truth_s(n) * slow * noise(rng, case.noise):.9g}\n")
                if case.control:
                    out.write(f"control{trial},{n},{0.001 * slow * noise(rng, case.noise):.9g}\n")
    return truths


def score(case: Case, found: list[tuple[dict[str, Any], float]]) -> dict[str, float]:
    return {
        "named": statistics.mean(op["growth"] == case.shape for op, _ in found),
        "growing": statistics.mean(op["growth"] in GROWING for op, _ in found),
        "within 2x": statistics.mean(0.5 <= op["projected_s"] / truth <= 2 for op, truth in found),
        "covered": statistics.mean(
            op["projected_low_s"] <= truth <= op["projected_high_s"] for op, truth in found),
        "upper": statistics.median(op["projected_high_s"] / truth for op, truth in found),
    }


def misses(case: Case, scores: dict[str, float]) -> list[str]:
    return [name for name, bound in case.targets.items()
            if (scores[name] > bound if name == "growing" else scores[name] < bound)]


def run_case(binary: Path, case: Case, trials: int, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trials.csv")
        truths = write_trials(case, trials, random.Random(f"{seed} {case.label()}"), path)
        control = ["--control", "control*"] if case.control else []
        result = json.loads(
            harness.run([binary, "scale", path, "--at", AT, "--json", *control]).stdout)
    return score(case, [(op, truths[op["name"]]) for op in result["operations"]
                        if not op["control"]])


def main() -> int:
    groups = {"sums": list(sums()), "standard": standard(), "constants": other_constants(),
              "trouble": list(trouble())}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=harness.DEFAULT_BINARY)
    parser.add_argument("--trials", type=int, default=1000, help="for each row")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=groups, action="append")
    options = parser.parse_args()

    missed = False
    for name in options.only or groups:
        rows = []
        for case in groups[name]:
            scores = run_case(options.binary, case, options.trials, options.seed)
            short = misses(case, scores)
            missed |= bool(short)
            rows.append([*case.label(),
                         *(f"{value:.1%}" for key, value in scores.items() if key != "upper"),
                         f"{scores['upper']:.3g}", case.extra_p,
                         f"MISS: {', '.join(short)}" if short else "ok" if case.targets else ""])
        header = ["Truth, ms", "n", "Noise", "Named", "Called growing", "Within 2x", "Covered",
                  "Upper bound / truth", "Extra-P: named, within 2x", "Targets"]
        used = [i for i in range(len(header)) if any(row[i] for row in rows)]
        print(harness.markdown_table([header[i] for i in used],
                                     ([row[i] for i in used] for row in rows)), end="\n\n")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
