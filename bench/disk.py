#!/usr/bin/env python3
"""longpole beside fio: one file and one thread, every latency recorded.

usage: bench/disk.py FOLDER [--rounds N] [--seconds S] [--only PART]

FOLDER must be on the file system to measure. CPU is user and system time of the whole process,
less what the same command takes to do a single read; fio's start-up would count against it
otherwise.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import harness

SIZE = "256m"
FIO_LEAN = ["--iomem_align=4k", "--disable_slat=1", "--disable_lat=1", "--disable_bw_measurement=1"]
FIO_REGISTERED = ["--fixedbufs", "--registerfiles", "--nonvectored=1"]
FIO_PLAIN = ["--ioengine=io_uring", "--iodepth=128"]
FIO_TUNED = [*FIO_PLAIN, "--iodepth_batch_submit=32", "--iodepth_batch_complete_min=32",
             "--iodepth_batch_complete_max=32", "--norandommap", *FIO_REGISTERED, *FIO_LEAN]


@dataclass(frozen=True)
class Sample:
    iops: float
    per_cpu_s: float
    median_us: float
    peak_bytes: int


@dataclass(frozen=True)
class Bench:
    binary: Path
    file: Path
    seconds: float
    rounds: int

    def fio(self, direct: bool, flags: list[str]) -> Sample:
        command = [harness.require("fio", "fio"), "--name=j", "--thread", "--rw=randread",
                   "--bs=4k", f"--size={SIZE}", f"--filename={self.file}", "--readonly",
                   f"--direct={int(direct)}", "--invalidate=0", "--output-format=json", *flags]
        idle = harness.run([*command, "--number_ios=1"])
        run = harness.run([*command, "--time_based", f"--runtime={self.seconds * 1000:.0f}ms"])
        read = json.loads(run.stdout)["jobs"][0]["read"]
        timed = read["lat_ns"] if "percentile" in read["lat_ns"] else read["clat_ns"]
        return Sample(read["iops"], read["total_ios"] / (run.cpu_s - idle.cpu_s),
                      timed["percentile"]["50.000000"] / 1000, run.peak_bytes)

    def longpole(self, direct: bool, depth: int, times: int = 1) -> Sample:
        command = [str(self.binary), "disk", str(self.file), "--shards=1", "--json",
                   f"--parallelism={depth}", f"--direct={direct}",
                   f"--duration={self.seconds * times}"]
        idle = harness.run([*command, "--limit=1"])
        run = harness.run(command)
        row = json.loads(run.stdout)["steps"][0]["jobs"][0]
        return Sample(row["per_second"], row["ok"] / (run.cpu_s - idle.cpu_s),
                      row["latency"]["p50_ns"] / 1000, run.peak_bytes)


def compare(title: str, ours: list[float], theirs: list[float], form: str) -> list[str]:
    return [title, f"{harness.spread(ours).median:{form}}",
            f"{harness.spread(theirs).median:{form}}", f"{harness.ratios(ours, theirs):.2f}"]


def cost(bench: Bench, direct: bool) -> list[list[str]]:
    if not direct:
        bench.file.read_bytes()
    samples = harness.interleave({
        "longpole": partial(bench.longpole, direct, 128),
        "tuned fio": partial(bench.fio, direct, FIO_TUNED),
        "plain fio": partial(bench.fio, direct, FIO_PLAIN),
    }, bench.rounds)
    ours, kind = samples.pop("longpole"), "O_DIRECT" if direct else "Cached"
    rows = [compare(f"{kind}, I/Os per CPU-second, against {name}", [s.per_cpu_s for s in ours],
                    [s.per_cpu_s for s in theirs], ",.0f") for name, theirs in samples.items()]
    return [*rows, compare(f"{kind}, IOPS, against tuned fio", [s.iops for s in ours],
                           [s.iops for s in samples["tuned fio"]], ",.0f")]


def latency(bench: Bench) -> list[list[str]]:
    # fio's `lat` runs from the submission, as ours does; its default `clat` starts after it.
    samples = harness.interleave({
        "longpole": partial(bench.longpole, True, 1),
        "fio": partial(bench.fio, True, ["--ioengine=io_uring", "--lat_percentiles=1"]),
    }, bench.rounds)
    return [compare("O_DIRECT, depth 1, median latency in us",
                    [s.median_us for s in samples["longpole"]],
                    [s.median_us for s in samples["fio"]], ".1f")]


def memory(bench: Bench) -> list[list[str]]:
    long, short = (bench.longpole(True, 128, times).peak_bytes / 2**20 for times in (10, 1))
    return [compare("Peak MiB of a run ten times as long, against longpole's own short one",
                    [long], [short], ".1f")]


def per_cpu_s(program: list[str], flags: list[str], seconds: float) -> float:
    """Both programs take fio's flags. With verify, each block is also read back and checked."""
    command = [*program, "--name=j", "--thread", f"--size={SIZE}", "--output-format=json", *flags]
    timed = [] if "--verify=crc32c" in flags else ["--time_based",
                                                   f"--runtime={seconds * 1000:.0f}ms"]
    idle = harness.run([*command, "--number_ios=1"])
    run = harness.run([*command, *timed])
    job = json.loads(run.stdout[run.stdout.index("{"):])["jobs"][0]
    return float((job["write"]["total_ios"] or job["read"]["total_ios"]) / (run.cpu_s - idle.cpu_s))


def shapes(bench: Bench) -> list[list[str]]:
    """fio has the engine and tuning that suit each shape."""
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as in_memory:
        in_memory.write(bench.file.read_bytes())
        in_memory.flush()
        cached = "--invalidate=0 --norandommap"
        rows = []
        for title, file, flags in [
            ("Buffered 4 KiB writes", bench.file, f"--rw=randwrite {cached}"),
            ("4 KiB reads of tmpfs", in_memory.name, f"--rw=randread {cached}"),
            ("1 MiB writes with O_DIRECT", bench.file,
             "--rw=write --bs=1m --direct=1 --ioengine=io_uring --iodepth=8"),
            ("1 MiB writes of fresh data", bench.file,
             "--rw=write --bs=1m --direct=1 --ioengine=io_uring --iodepth=8 --refill_buffers"),
            ("4 KiB writes with fdatasync", bench.file, "--rw=randwrite --direct=1 --fdatasync=1"),
            ("64 KiB writes, verified", bench.file,
             "--rw=write --bs=64k --direct=1 --ioengine=io_uring --iodepth=8 --verify=crc32c"),
        ]:
            words = [f"--filename={file}", *flags.split()]
            programs = {"longpole": [str(bench.binary), "fio", f"--destroy={file}"],
                        "fio": [harness.require("fio", "fio"), "--verify_state_save=0", *FIO_LEAN]}
            tuning: dict[str, list[str]] = {
                "longpole": [], "fio": FIO_REGISTERED if "io_uring" in flags else []}
            samples = harness.interleave(
                {name: partial(per_cpu_s, program, words + tuning[name], bench.seconds)
                 for name, program in programs.items()}, min(bench.rounds, 5))
            rows.append(compare(f"{title}, I/Os per CPU-second, against fio", samples["longpole"],
                                samples["fio"], ",.0f"))
    return rows


def main() -> None:
    parts = {"cached": partial(cost, direct=False), "direct": partial(cost, direct=True),
             "latency": partial(latency), "memory": partial(memory), "shapes": partial(shapes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--binary", type=Path, default=harness.DEFAULT_BINARY)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=1.5)
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        bench = Bench(options.binary, Path(folder, "data"), options.seconds, options.rounds)
        harness.run([harness.require("fio", "fio"), "--name=fill", f"--filename={bench.file}",
                     f"--size={SIZE}", "--rw=write", "--bs=1m", "--direct=1", "--refill_buffers",
                     "--end_fsync=1"])
        rows = [row for name in options.only or parts for row in parts[name](bench)]
    print(harness.machine(), end="\n\n")
    print(harness.markdown_table(["Figure", "longpole", "Peer", "Ratio (range)"], rows))


if __name__ == "__main__":
    main()
