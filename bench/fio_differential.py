#!/usr/bin/env python3
"""Random fio jobs under fio and under longpole, compared by what reaches a disk with set delays.

usage: bench/fio_differential.py [--jobs N] [--seed S] [--at-once N] [--rounds N] [--only NUMBER]

It needs root, fio and libfuse3-dev, and writes only to disks that tests/slow_disk makes. A job
agrees if each figure is within 10% of fio's. One that does not is run again, up to --rounds times,
and then agrees if the medians are within 10%, or no further apart than fio's own runs are.
The exit status is 1 if any job differs.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import harness

SLOW_DISK = Path(__file__).resolve().parent.parent / "tests/slow_disk/on-slow-disk"
BINARY = Path(os.environ.get("LONGPOLE", harness.DEFAULT_BINARY)).resolve()
DELAYS_US = "8000 8000 12000"
KIB = 1024
INCONCLUSIVE = 4  # longpole was kept from running for a moment, as fio may have been.
CACHED = {"invalidate", "norandommap", "random_distribution"}  # These let blocks be read again.
# A file system's own few requests: a new file's inode, a commit of the journal.
SLACK = {"reads": 3, "writes": 8, "flushes": 3, "read KiB": 16, "written KiB": 48, "depth": 0.25,
         "per second": 0}

Figures = dict[str, float]


@dataclass(frozen=True)
class Job:
    options: dict[str, object]
    place: str  # The variable that names its folder.
    exists: bool  # Whether fio lays the files out beforehand.
    second: str = ""  # The options of another section.

    def text(self) -> str:
        first = " ".join(f"{name}={value}" for name, value in self.options.items())
        return f"{first} [k] {self.second}" if self.second else first


def draw_shape(dice: random.Random) -> dict[str, object]:
    rw = dice.choice(["read", "write", "rw", "randread", "randwrite", "randrw"])
    block = dice.choice([4, 4, 8, 16, 64])
    options: dict[str, object] = {
        "rw": rw, "bs": f"{block}k", "size": f"{block * dice.choice([48, 64, 96])}k",
        "direct": dice.choice([0, 1, 1]),
        "ioengine": dice.choice(["psync", "sync", "pvsync", "pvsync2", "libaio", "libaio",
                                 "io_uring", "io_uring", "posixaio"]),
    }
    if options["ioengine"] in ("libaio", "io_uring", "posixaio"):
        options["iodepth"] = dice.choice([1, 2, 4, 8])
    if rw.endswith("rw"):
        # fio draws the mix, so it takes many requests to come near it.
        options |= {dice.choice(["rwmixread", "rwmixwrite"]): dice.choice([30, 50, 70]),
                    "size": f"{block * 256}k"}
    return options


def draw(seed: int, number: int) -> Job:
    dice = random.Random(f"{seed} {number}")
    options = draw_shape(dice)
    rw = str(options["rw"])
    block, size = (int(str(options[name])[:-1]) for name in ("bs", "size"))
    writes, reads = "read" not in rw, "write" not in rw

    def sometimes(chance: float, *choices: dict[str, object]) -> None:
        if dice.random() < chance:
            options.update(dice.choice(choices))

    sometimes(0.3, {"numjobs": 2}, {"numjobs": 2, "group_reporting": 1},
              {"numjobs": 2, "flow": 1, "flow_sleep": 1000},
              {"numjobs": 2, "filename": "shared", "offset_increment": f"{size}k"},
              {"nrfiles": 4}, {"nrfiles": 2, "file_service_type": "sequential"},
              {"filesize": f"{2 * size}k"}, {"filename_format": "f$jobnum"})
    sometimes(0.15, {"offset": "64k"})
    sometimes(0.15, {"invalidate": 0})
    sometimes(0.15, {"rate_iops": 60}, {"rate_iops": 1000}, {"rate": "2m"},
              {"rate_iops": 300, "rate_process": "poisson"})
    sometimes(0.12, {"thinktime": "4ms"}, {"thinktime": "20ms", "thinktime_blocks": 8})
    sometimes(0.1, {"prioclass": 2, "prio": 6}, {"startdelay": "50ms"}, {"randrepeat": 0})
    if rw.startswith("rand"):
        sometimes(0.3, {"norandommap": 1}, {"random_distribution": "zipf:1.2"},
                  {"random_distribution": "zoned:60/20:40/80"}, {"blockalign": "4k"})
    elif options["direct"] and rw != "rw":
        sometimes(0.2, {"rw": f"{rw}:{block}k"}, {"iodepth_batch_submit": 0},
                  {"zonemode": "strided", "zonesize": f"{4 * block}k", "zoneskip": f"{4 * block}k"})
    if writes:
        sometimes(0.5, {"fsync": 1}, {"fsync": 8}, {"fdatasync": 1}, {"fdatasync": 4}, {"sync": 1},
                  {"sync": "dsync"}, {"end_fsync": 1}, {"fsync_on_close": 1})
        if {"fsync", "fdatasync"} & set(options):
            options.pop("rate_process", None)  # fio 3.33 divides by zero.
        sometimes(0.25, {"overwrite": 1}, {"fallocate": "none"})
        sometimes(0.15, {"zero_buffers": 1}, {"buffer_compress_percentage": 50},
                  {"dedupe_percentage": 30}, {"buffer_pattern": "0xabcd"})
    sometimes(0.3, {"loops": 2}, {"io_size": f"{size // 2}k"}, {"number_ios": 40},
              {"runtime": "400ms"})
    job = Job(options, dice.choice(["FS", "FS", "FUSE"]),
              reads or "overwrite" in options or dice.random() < 0.3)
    if is_paced_by_the_disk(job):
        sometimes(0.3, {"time_based": 1, "runtime": 1},
                  {"time_based": 1, "runtime": 1, "ramp_time": "300ms"})
    return draw_rarer(dice, job)


def draw_rarer(dice: random.Random, job: Job) -> Job:
    """At most one of the options that suit only some jobs."""
    options = job.options
    block = int(str(options["bs"])[:-1])
    is_timed = bool({"runtime", "number_ios"} & set(options))
    choices: list[dict[str, object]] = [{"refill_buffers": 1}, {"max_latency": "20s"}]
    if options["direct"] and not {"zonemode", "blockalign"} & set(options):
        choices += [{"bssplit": f"{block}k/70:{2 * block}k/30"},
                    {"bsrange": f"{block}k-{2 * block}k"}]
        if options["ioengine"] in ("libaio", "io_uring"):
            choices += [{"cmdprio_percentage": 50, "cmdprio_class": 2, "cmdprio": 1}]
        if options["rw"] in ("write", "randwrite") and not is_timed and not (
                (CACHED | {"loops", "buffer_pattern"}) & set(options)):
            choices += [{"verify": "crc32c", "verify_state_save": 0}] * 4
    if options["direct"] and "time_based" in options:
        choices += [{"steadystate": "iops:90%", "ss_dur": 2, "runtime": 8}]
    chance = dice.random()
    if chance < 0.3:
        return replace(job, options=options | dice.choice(choices))
    if chance < 0.4 and options["direct"] and not {"ramp_time", "filename_format"} & set(options):
        order = dice.choice(["stonewall", "exitall", "startdelay=100ms"]
                            + ["wait_for=j"] * ("numjobs" not in options))
        return replace(job, second=f"rw=write size=256k direct=1 {order}")
    return job


def is_paced_by_the_disk(job: Job) -> bool:
    """Otherwise the page cache answers, and the rate is that of the program's own code."""
    options = job.options
    return bool(options["direct"] or {"fsync", "fdatasync", "sync"} & set(options) or (
        options["rw"] == "randread" and not CACHED & set(options)))


def fio(path: Path) -> float:
    output = subprocess.check_output(["fio", "--output-format=json", path], text=True,
                                     stderr=subprocess.DEVNULL)
    jobs = json.loads(output[output.index("{"):])["jobs"]
    return float(sum(job[op]["iops"] for job in jobs for op in ("read", "write")))


def longpole(path: Path, files: list[Path]) -> float:
    # fio's jobs are sessions of their own, which on a busy machine gets them more of the CPU.
    output = subprocess.run(
        [BINARY, "run", path, "--json", "--set", "keep_files=true",
         *(f"--destroy={file}" for file in files)], capture_output=True, text=True,
        start_new_session=True)
    if output.returncode not in (0, INCONCLUSIVE):
        sys.exit(f"{path.read_text()}{output.stderr}")
    rows = json.loads(output.stdout)["steps"][0]["jobs"]
    return float(sum(row["per_second"] for row in rows if row["op"] != "sync"))


def flush(files: list[Path]) -> None:
    for file in files:
        with file.open("rb") as opened:
            os.fsync(opened.fileno())
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure(job: Job, program: str, seed: int) -> Figures:
    """On a slow disk. What the job leaves in the page cache is written, and counts."""
    folder, delays, log = (Path(os.environ[name]) for name in (job.place, "DELAYS", "LOG"))
    folder /= "job"
    path = delays.with_name("job.fio")
    # With one seed fio draws the same mix in every round, which would hide its scatter.
    lines = [f"directory={folder}", f"randseed={seed}", "[j]", *job.text().split()]
    path.write_text("\n".join(["[global]", *lines, ""]))
    folder.mkdir(exist_ok=True)
    delays.write_text("0 0 0")
    for file in folder.iterdir():
        file.unlink()
    if job.exists:
        subprocess.run(["fio", "--create_only=1", "--overwrite=1", path], check=True,
                       capture_output=True)
    files = list(folder.iterdir())
    flush(files)
    subprocess.run(["sync", "--file-system", os.environ["FS"]], check=True)
    delays.write_text(DELAYS_US)
    log.write_text("")
    rate = fio(path) if program == "fio" else longpole(path, files)
    flush(list(folder.iterdir()))
    requests = [line.split() for line in log.read_text().splitlines()]
    sizes = {op: [int(r[2]) for r in requests if r[0] == op] for op in "RWF"}
    figures = {"reads": len(sizes["R"]), "read KiB": sum(sizes["R"]) / KIB,
               "writes": len(sizes["W"]), "written KiB": sum(sizes["W"]) / KIB,
               "flushes": len(sizes["F"])}
    if "verify" in job.options:
        # longpole flushes, keeps a record, and reads back in large requests outside its window.
        return {name: figures[name] for name in ("read KiB", "writes", "written KiB")}
    if is_paced_by_the_disk(job):
        figures |= {"depth": statistics.fmean(int(r[3]) for r in requests), "per second": rate}
    return figures


def differences(theirs: list[Figures], ours: list[Figures]) -> list[str]:
    found = []
    for name in theirs[0]:
        values = [figures[name] for figures in theirs]
        expected, got = statistics.median(values), statistics.median(f[name] for f in ours)
        if abs(got - expected) > max(expected / 10, max(values) - min(values), SLACK[name]):
            found.append(f"{name} {got:.4g} against {expected:.4g}")
    return found


def compare(seed: int, number: int, rounds: int) -> bool:
    job = draw(seed, number)
    theirs: list[Figures] = []
    ours: list[Figures] = []
    for turn in range(1, rounds + 1):
        theirs.append(measure(job, "fio", turn))
        ours.append(measure(job, "longpole", turn))
        if len(ours) == 1 and not differences(theirs, ours):
            return True
    found = differences(theirs, ours)
    if found:
        print(f"{number}: {job.text()} ({'existing' if job.exists else 'new'}, on {job.place}): "
              f"{'; '.join(found)}", flush=True)
    return not found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--at-once", type=int, default=12)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", type=int, action="append", help="the number of a job")
    options = parser.parse_args()
    numbers = options.only or list(range(options.jobs))
    if "DELAYS" in os.environ:
        return sum(not compare(options.seed, number, options.rounds) for number in numbers)

    def run_share(first: int) -> int:
        share = numbers[first::options.at_once]
        done = subprocess.run(
            [SLOW_DISK, "0", "0", "0", sys.executable, __file__, f"--seed={options.seed}",
             f"--rounds={options.rounds}", *(f"--only={number}" for number in share)],
            stdout=subprocess.PIPE, text=True)
        print(done.stdout, end="", flush=True)
        if done.returncode != len(done.stdout.splitlines()):
            sys.exit("a share of the jobs could not be run")
        return done.returncode

    harness.require("fio", "fio")
    with ThreadPoolExecutor(options.at_once) as pool:
        differing = sum(pool.map(run_share, range(min(options.at_once, len(numbers)))))
    print(f"{len(numbers) - differing} of {len(numbers)} jobs agree with fio")
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
