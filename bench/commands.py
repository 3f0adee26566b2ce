#!/usr/bin/python3
"""Every analysis command, reader and renderer through the command line: on a small input, a large
one and ten times that, beside a peer where there is one. Prints a table for each group."""

import argparse
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Optional

import command_inputs as make
import harness
import scale_speed
import task_load
import trace_speed
from command_inputs import document, lines

MIB = 1 << 20
HDR_JAR = Path("/usr/share/java/hdrhistogram.jar")


@dataclass(frozen=True)
class Peer:
    """`{}` in a word is the input, or each file of a folder."""

    name: str
    words: Sequence[str]


PARSE = Peer("`json.loads`", [sys.executable, "-S", "-c", trace_speed.PARSE, "{}"])
UNPACK = Peer("`json.loads`, `zlib`", [sys.executable, "-S", "-c", """
import binascii, gc, json, sys, zlib
gc.disable()
def unpack(value):
    if "hdr" in value:
        zlib.decompress(binascii.a2b_base64(value["hdr"])[8:])
for path in sys.argv[1:]:
    json.loads(open(path).read(), object_hook=unpack)
""", "{}"])
JAVA = Peer("HistogramLogProcessor", ["java", "-cp", str(HDR_JAR),
                                      "org.HdrHistogram.HistogramLogProcessor", "-i", "{}"])
FIO = Peer("fio", ["fio", "--parse-only", "{}"])


def duckdb(compression: str = "none") -> Peer:
    query = scale_speed.REGRESSION.format(path=f"{{}}', compression = '{compression}")
    return Peer("DuckDB", ["duckdb", "-c", query])


def awk(shape: str) -> Peer:
    return Peer("mawk", ["mawk", scale_speed.PAIRING[shape], "{}"])


@dataclass(frozen=True)
class Input:
    what: str  # Follows the count.
    write: make.Writer
    large: int

    @property
    def small(self) -> int:
        return max(self.large // 100, min(self.large // 10, 20))


@dataclass(frozen=True)
class Case:
    """In `words`, FILE is the input; SAVED is what `before` made of it, and OUT is thrown away."""

    words: str
    input: Input
    peer: Optional[Peer] = None
    before: str = ""
    statuses: Sequence[int] = (0,)


def report(source: Input, form: str, peer: Optional[Peer] = None, made_by: str = "") -> Case:
    return Case(f"report {'SAVED' if made_by else 'FILE'} --format {form}", source, peer,
                made_by and f"{made_by} FILE -o SAVED")


def baseline(source: Input, peer: Optional[Peer] = None) -> Case:
    return Case("baseline FILE --reason r -o OUT", source, peer)


def gate(source: Input) -> Case:
    return Case("gate FILE --baseline SAVED", source, None, "baseline FILE --reason r -o SAVED",
                statuses=(0, 4))


FLEET = Input("agents over ten steps", document(make.fleet), 1000)
STEPS = Input("steps", document(make.progression), 500)
RESULTS = Input("results", make.write_results, 300)
TAGS = Input("tags in an `.hlog`", make.hlog(tags=True), 1000)
FIO_JOBS = Input("jobs in fio's JSON", document(make.fio_report), 200)
THOUSAND = Input("rows of 1,000 operations", make.timings("thousand"), 200_000)
OPERATIONS = Input("operations of six rows", lines(make.operations), 1000)
OTLP = Input("OTLP spans", make.spans("otlp"), 10_000)
GOOGLE = Input("Google benchmarks", document(make.google), 1000)
HYPERFINE = Input("hyperfine commands", document(make.hyperfine), 1000)
GO = Input("Go benchmarks", lines(make.go), 1000)
NIGHTS = Input("series of 200 runs", lines(make.nights), 100)
TASKS = Input("tasks in CSV", lines(make.task_table), 20_000)

GROUPS = {
    "Load results": [
        Case("merge FILE -o OUT", Input("intervals in an `.hlog`", make.hlog(tags=False), 2000),
             JAVA),
        Case("merge FILE -o OUT", TAGS),
        Case("merge FILE -o OUT", FIO_JOBS, PARSE),
        Case("merge FILE -o OUT", RESULTS, UNPACK),
        Case("merge FILE -o OUT", STEPS),
        Case("merge FILE -o OUT", FLEET),
        report(FLEET, "html", UNPACK),
        gate(FLEET),
        Case("scale FILE", FLEET, UNPACK),
        Case("scale FILE", STEPS),
        report(RESULTS, "html", UNPACK),
        report(RESULTS, "csv"),
        report(TAGS, "html", made_by="merge"),
        *(report(STEPS, form) for form in ("text", "html", "markdown", "csv", "junit", "hlog")),
    ],
    "Plans and recordings": [
        Case("run FILE --dry-run", Input("steps of 100 jobs", lines(make.plan), 1000)),
        Case("fio FILE --dry-run", Input("fio jobs", lines(make.fio_jobs), 25), FIO),
        Case("http http://127.0.0.1:9/ --replay FILE --dry-run",
             Input("lines of an access log", lines(make.access_log), 20_000)),
        Case("http http://127.0.0.1:9/ --replay FILE --dry-run",
             Input("HAR entries", document(make.har), 10_000), PARSE),
    ],
    "Timings and traces": [
        *(Case("scale FILE", source, peer) for source, peer in [
            (Input("rows of 10 operations", make.timings("tree"), 100_000), duckdb()),
            (THOUSAND, duckdb()),
            (OPERATIONS, None),
            (Input("rows in gzip", make.packed("gzip"), 50_000), duckdb("gzip")),
            (Input("rows in zstd", make.packed("zstd"), 50_000), duckdb("zstd")),
            (Input("rows in xz", make.packed("xz"), 20_000), None),
            (Input("rows in bzip2", make.packed("bzip2"), 20_000), None),
            (Input("rows in JSON Lines", lines(make.json_table), 30_000), PARSE),
            (Input("calls in a log", make.timings("instrumented"), 10_000), awk("instrumented")),
            (Input("updates in a Neutron log", make.timings("neutron"), 10_000), awk("neutron")),
            (Input("Rally iterations", document(make.rally), 10_000), PARSE),
            (Input("Extra-P points", lines(make.extrap), 1000), None),
            (GOOGLE, None),
            (HYPERFINE, None)]),
        report(THOUSAND, "html", made_by="scale"),
        *(Case("trace FILE", source, PARSE) for source in [
            OTLP,
            Input("Jaeger spans", make.spans("jaeger"), 10_000),
            Input("Zipkin spans", make.spans("zipkin"), 10_000),
            Input("Chrome events", make.spans("chrome"), 10_000),
            Input("OSProfiler spans", document(make.osprofiler), 10_000)]),
        report(OTLP, "html", made_by="trace"),
    ],
    "Tasks": [
        *(Case("tasks FILE", source, peer) for source, peer in [
            (TASKS, None),
            (Input("Evergreen tasks", task_load.write_export, 10_000), PARSE),
            (Input("GitHub jobs", document(make.github), 10_000), PARSE),
            (Input("GitLab jobs", document(make.gitlab), 10_000), PARSE),
            (Input("Buildkite jobs", document(make.buildkite), 10_000), PARSE),
            (Input("Taskcluster tasks", document(make.taskcluster), 10_000), PARSE),
            (Input("WfFormat tasks", document(make.wfformat), 10_000), PARSE),
            (Input("Slurm jobs", lines(make.slurm), 10_000), None),
            (Input("SWF jobs", lines(make.swf), 10_000), None),
            (Input("Ninja commands", lines(make.ninja), 10_000), None)]),
        report(TASKS, "html", made_by="tasks"),
    ],
    "Gates and histories": [
        baseline(GO),
        baseline(GOOGLE),
        baseline(HYPERFINE),
        baseline(Input("JMH benchmarks", document(make.jmh), 1000)),
        baseline(Input("pytest benchmarks", document(make.pytest), 1000)),
        baseline(Input("criterion benchmarks", lines(make.criterion), 1000)),
        baseline(Input("k6 metrics", document(make.k6), 1000)),
        baseline(Input("jobs in a table", lines(make.figures), 1000)),
        baseline(FIO_JOBS),
        gate(GO),
        gate(STEPS),
        Case("baseline SAVED --reason r -o OUT", OPERATIONS, before="scale FILE -o SAVED"),
        report(GO, "html"),
        Case("history show FILE --html OUT", NIGHTS),
        Case("history add FILE --db OUT", RESULTS),
        Case("history show --db SAVED", NIGHTS, before="history add FILE --db SAVED"),
        Case("gate NEWEST --history SAVED", RESULTS, before="history add FILE --db SAVED",
             statuses=(0, 1, 4)),
    ],
}


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder

    def place(self, text: str, count: int) -> Path:
        return self.folder / re.sub(r"\W+", "-", f"{count} {text}")

    def files(self, source: Input, count: int) -> list[str]:
        path = self.place(source.what, count)
        if not path.exists():
            source.write(path, count)
        return sorted(map(str, path.iterdir())) if path.is_dir() else [str(path)]

    def command(self, case: Case, words: str, count: int) -> list[str]:
        files = self.files(case.input, count)
        meanings = {"FILE": files, "NEWEST": files[-1:], "OUT": [str(self.folder / "out")],
                    "SAVED": [str(self.place(f"{case.input.what} {case.before}", count))]}
        return [str(self.options.binary),
                *(each for word in words.split() for each in meanings.get(word, [word]))]

    def ours(self, case: Case, count: int) -> harness.Run:
        if case.before and not self.place(f"{case.input.what} {case.before}", count).exists():
            harness.run(self.command(case, case.before, count))
        (self.folder / "out").unlink(missing_ok=True)
        return harness.run(self.command(case, case.words, count), statuses=case.statuses)

    def theirs(self, peer: Peer, source: Input, count: int) -> harness.Run:
        files = self.files(source, count)
        return harness.run([each for word in peer.words for each in
                            (files if word == "{}" else [word.replace("{}", files[0])])])

    def measure(self, case: Case) -> list[str]:
        large = case.input.large
        contenders = {"small": partial(self.ours, case, case.input.small),
                      "large": partial(self.ours, case, large),
                      "tenfold": partial(self.ours, case, 10 * large)}
        peer = case.peer
        if peer and shutil.which(peer.words[0]) and (peer != JAVA or HDR_JAR.exists()):
            contenders["peer"] = partial(self.theirs, peer, case.input, 10 * large)
        runs = harness.interleave(contenders, self.options.rounds)
        cpu_ms = {name: [1000 * run.cpu_s for run in own] for name, own in runs.items()}
        return [f"`{label(case)}`", f"{large:,} {case.input.what}",
                *(f"{harness.spread(cpu_ms[name]).median:,.0f}"
                  for name in ("small", "large", "tenfold")),
                f"{harness.ratios(cpu_ms['tenfold'], cpu_ms['large']).median:.1f}",
                f"{max(run.peak_bytes for run in runs['tenfold']) / MIB:,.0f}",
                peer.name if peer else "",
                f"{harness.ratios(cpu_ms['peer'], cpu_ms['tenfold']):.1f}" if "peer" in runs else
                "Not installed" if peer else ""]


def label(case: Case) -> str:
    return re.sub(r"( -o| --db)? (FILE|NEWEST|SAVED|OUT|http:\S+|--reason r)", "", case.words)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="",
                        help="a regular expression, sought in 'GROUP: COMMAND: INPUT'")
    parser.add_argument("--binary", type=Path, default=harness.DEFAULT_BINARY)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keeps the inputs here, for the next run")
    options = parser.parse_args()
    print(harness.machine())
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, options.folder or Path(scratch))
        for group, cases in GROUPS.items():
            rows = [bench.measure(case) for case in cases
                    if re.search(options.filter, f"{group}: {label(case)}: {case.input.what}")]
            if rows:
                print(f"\n### {group}\n\n" + harness.markdown_table(
                    ["Command", "Large input", "Small, ms", "Large, ms", "Tenfold, ms", "Growth",
                     "Peak, MiB", "Peer", "Times as fast"], rows), flush=True)


if __name__ == "__main__":
    main()
