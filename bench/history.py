"""`longpole history` beside Apache Otava: what each finds, and what that costs.

    history.py [--otava CHECKOUT] [--tcpd CHECKOUT] [accuracy] [real] [speed] [scale] [add]

--otava is a checkout of github.com/apache/otava, and --tcpd one of
github.com/alan-turing-institute/TCPD. Otava needs python3-numpy and python3-scipy.
"""

import argparse
import ast
import importlib
import json
import math
import random
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import harness

Series = list[float]
Finder = Callable[[Sequence[Series]], list[list[int]]]

RUNS = 200
# Those whose annotators marked shifts of level, or nothing. The rest are trends and seasons.
TCPD_SERIES = ("nile", "well_log", "seatbelts", "run_log",
               *(f"quality_control_{number}" for number in range(1, 6)))
# The changes that Otava's test draws above the data. It calls the one at 10 an anomalous drop.
TIGERBEETLE_CHANGES = (16, 71, 97)


def seeded(rng: random.Random, runs: int, freedom: int = 4,
           by_scale: bool = False) -> tuple[Series, list[int]]:
    """Up to three steps of 2 to 6 deviations, at least 15 runs apart. The noise is Student's t
    and 1 to 8% of the level, and is correlated in half of the series. A deviation is its standard
    one or, with by_scale, the t's scale, which is smaller and so makes the steps harder to see."""
    spread = freedom if by_scale else freedom - 2
    share, correlation = rng.uniform(0.01, 0.08), rng.choice([0, 0, 0.3, 0.5])
    count = rng.randint(0, 3)
    places = sorted(rng.sample(range(runs - 15 * (count + 1)), count))
    steps = [place + 15 * (number + 1) for number, place in enumerate(places)]
    values = []
    level = noise = 0.0
    for run in range(runs):
        if run in steps:
            level += rng.choice([-1, 1]) * rng.uniform(2, 6)
        fresh = rng.gauss(0, 1) / math.sqrt(rng.gammavariate(freedom / 2, 2) / spread)
        noise = correlation * noise + math.sqrt(1 - correlation**2) * fresh
        spike = rng.uniform(4, 12) if rng.random() < 0.02 else 0
        values.append(round(100 * math.exp(share * (level + noise + spike)), 4))
    return values, steps


def write_table(path: Path, columns: Sequence[Sequence[object]]) -> Path:
    with path.open("w") as out:
        print("run", *(f"m{number}_s" for number in range(len(columns))), sep=",", file=out)
        for run in range(max(map(len, columns))):
            cells = (str(column[run]) if run < len(column) else "" for column in columns)
            print(run, ",".join(cells), sep=",", file=out)
    return path


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder
        self.finders: dict[str, Finder] = {"longpole": self.ours}
        if options.otava:
            sys.path.insert(0, str(options.otava))
            self.compute = importlib.import_module("otava.analysis").compute_change_points
            self.finders["Otava"] = self.otava

    def history(self, *words: object) -> harness.Run:
        return harness.run([self.options.binary, "history", *map(str, words)])

    def ours(self, columns: Sequence[Series]) -> list[list[int]]:
        shown = self.history("show", write_table(self.folder / "t.csv", columns), "--json")
        return [[change["index"] for change in series["changes"]]
                for series in json.loads(shown.stdout)["series"]]

    def otava(self, columns: Sequence[Series]) -> list[list[int]]:
        """With its defaults."""
        return [[int(point.index) for point in self.compute(values)[0]] for values in columns]

    def sample(self, freedom: int = 4,
               by_scale: bool = False) -> tuple[list[Series], list[list[int]]]:
        rng = random.Random(self.options.seed)
        pairs = [seeded(rng, RUNS, freedom, by_scale) for _ in range(self.options.series)]
        return [values for values, _ in pairs], [steps for _, steps in pairs]

    def accuracy(self) -> None:
        rows = []
        for freedom, by_scale in [(4, False), (4, True), (3, True)]:
            columns, planted = self.sample(freedom, by_scale)
            for name, find in self.finders.items():
                found = find(columns)
                right = sum(matches(steps, own, 2)
                            for steps, own in zip(planted, found, strict=True))
                false = sum(map(len, found)) - right
                rows.append([f"t({freedom}), by {'scale' if by_scale else 'deviation'}", name,
                             f"{right / sum(map(len, planted)):.1%}",
                             f"{1000 * false / (RUNS * len(columns)):.2f}"])
        print(harness.markdown_table(["Noise", "", "Found within two runs", "False in 1,000 runs"],
                                     rows))

    def real(self) -> None:
        if not (self.options.otava and self.options.tcpd):
            sys.exit("real needs --otava and --tcpd")
        source = (self.options.otava / "tests/tigerbeetle_test.py").read_text()
        columns = [ast.literal_eval(re.findall(r"return (\[.*?\])", source, re.S)[0])]
        marks = [[list(TIGERBEETLE_CHANGES)]]
        annotations = json.loads((self.options.tcpd / "annotations.json").read_text())
        for name in TCPD_SERIES:
            data = json.loads((self.options.tcpd / f"datasets/{name}/{name}.json").read_text())
            columns.append(data["series"][0]["raw"])
            marks.append(list(annotations[name].values()))
        found = [find(columns) for find in self.finders.values()]
        scores = [list(map(f1_score, marks, own)) for own in found]
        rows = [[name, *(f"{score[i]:.2f} ({len(own[i])})" for score, own in zip(scores, found))]
                for i, name in enumerate(["TigerBeetle", *TCPD_SERIES])]
        rows.append(["Mean of the Turing series",
                     *(f"{statistics.mean(score[1:]):.2f}" for score in scores)])
        print(harness.markdown_table(["F1 (changes reported)", *self.finders], rows))
        print("TigerBeetle:", *(own[0] for own in found))

    def speed(self) -> None:
        """Ours is the whole command. Otava's is only its analysis, of series in memory."""
        if not self.options.otava:
            sys.exit("speed needs --otava")
        columns, _ = self.sample()
        table = write_table(self.folder / "speed.csv", columns)

        def otava_s() -> float:
            start_s = time.process_time()
            self.otava(columns)
            return time.process_time() - start_s
        cpu_s = harness.interleave(
            {"ours": lambda: self.history("show", table, "--json").cpu_s, "otava": otava_s},
            self.options.rounds)
        print(f"CPU seconds: longpole {harness.spread(cpu_s['ours']):.3f}, "
              f"Otava {harness.spread(cpu_s['otava']):.1f}; "
              f"ratio {harness.ratios(cpu_s['otava'], cpu_s['ours']):.0f}")

    def scale(self) -> None:
        rng = random.Random(self.options.seed)
        columns = [list(map(str, seeded(rng, 1000)[0])) for _ in range(200)]
        small = write_table(self.folder / "small.csv", columns * 5)
        large = write_table(self.folder / "large.csv", columns * 50)
        runs = harness.interleave({"small": lambda: self.history("show", small, "--json"),
                                   "large": lambda: self.history("show", large, "--json")},
                                  self.options.rounds)
        cpu_s = {name: [run.cpu_s for run in own] for name, own in runs.items()}
        print(f"10,000 series of 1,000 runs: {harness.spread(cpu_s['large']):.1f} CPU seconds, "
              f"{max(run.peak_bytes for run in runs['large']) >> 20} MiB, "
              f"{harness.ratios(cpu_s['large'], cpu_s['small']):.1f} times 1,000 series")

    def add(self) -> None:
        """Of a run with 20 metrics."""
        rng = random.Random(self.options.seed)
        full = self.folder / "full.db"
        nights = write_table(self.folder / "n.csv", [seeded(rng, 9999)[0] for _ in range(20)])
        self.history("add", nights, "--db", full)

        def add_to(store: Path) -> float:
            (self.folder / "empty.db").unlink(missing_ok=True)
            night = write_table(self.folder / "one.csv", [[rng.random()] for _ in range(20)])
            return self.history("add", night, "--db", store).cpu_s
        cpu_s = harness.interleave({"first": lambda: add_to(self.folder / "empty.db"),
                                    "last": lambda: add_to(full)}, 15)
        print(f"The 10,000th run costs {harness.ratios(cpu_s['last'], cpu_s['first']):.2f} times "
              f"the CPU of the first, which is {harness.spread(cpu_s['first']):.3f} s")


def matches(marked: Iterable[int], found: Iterable[int], margin: int) -> int:
    """How many of the marked changes were found. Each that was found counts once."""
    left = set(found)
    count = 0
    for mark in sorted(marked):
        near = [index for index in left if abs(index - mark) <= margin]
        if near:
            left.remove(min(near, key=lambda index: abs(index - mark)))
            count += 1
    return count


def f1_score(annotators: Sequence[Sequence[int]], found: Sequence[int]) -> float:
    """As the Turing benchmark defines it: within five runs, and the start counts as a change."""
    marks = [{0, *own} for own in annotators]
    precision = matches({0}.union(*marks), [0, *found], 5) / (1 + len(found))
    recall = statistics.mean(matches(own, [0, *found], 5) / len(own) for own in marks)
    return 2 * precision * recall / (precision + recall)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["accuracy", "real", "speed", "scale", "add"])
    parser.add_argument("--binary", type=Path, default=harness.DEFAULT_BINARY)
    parser.add_argument("--otava", type=Path)
    parser.add_argument("--tcpd", type=Path)
    parser.add_argument("--series", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=20)
    options = parser.parse_args()
    print(harness.machine())
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder))
        for part in options.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
