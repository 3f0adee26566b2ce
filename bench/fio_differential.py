#!/usr/bin/env python3
"""Random fio jobs under fio and under longpole, compared by what reaches a disk with set delays.

usage: bench/fio_differential.py [--jobs N] [--seed S] [--at-once N] [--rounds N] [--only NUMBER]

It needs root, fio and libfuse3-dev, and writes only to disks that tests/slow_disk makes. A job
agrees if each figure is within 10% of fio's. One that does not is run again, up to --rounds times,
and then agrees if the medians are within 10%, or no further apart than fio's own runs are.
The jobs from number 200 on each have a trim, or one of the options that few jobs use, in turn.
The exit status is 1 if any job differs.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import harness

SLOW_DISK = Path(__file__).resolve().parent.parent / "tests/slow_disk/on-slow-disk"
BINARY = Path(os.environ.get("LONGPOLE", harness.DEFAULT_BINARY)).resolve()
DELAYS_US = "8000 8000 12000"
KIB = 1024
INCONCLUSIVE = 4  # longpole was kept from running for a moment, as fio may have been.
# These let blocks be read again.
CACHED = {"invalidate", "norandommap", "random_distribution", "blockalign"}
# A file system's own few requests: a new file's inode, a commit of the journal.
SLACK = {"reads": 3, "writes": 8, "flushes": 3, "read KiB": 16, "written KiB": 48, "depth": 0.25,
         "per second": 0, "trims": 0, "trimmed KiB": 0}
COMMON_JOBS = 200
TARGET = "rw=randread direct=1 time_based=1 runtime=20 latency_window=500ms"
# Each is laid over a drawn shape.
LESSER = [
    "rw=trim", "rw=randtrim", "rw=trimwrite direct=1", "rw=randtrimwrite",
    "rw=trimwrite direct=1 fsync=4 end_fsync=1",
    f"{TARGET} ioengine=libaio iodepth=8 latency_target=1s",
    f"{TARGET} ioengine=posixaio iodepth=8 latency_target=48ms latency_percentile=90",
    "buffered=0 kb_base=1000 bs=4KiB size=512KiB", "buffered=1 thread=1",
    "direct=1 ioengine=libaio iodepth=4 iodepth_batch_complete_min=1 iodepth_batch_complete_max=4",
    "cpus_allowed=0 new_group=1", "rw=write direct=1 unlink=1",
    "direct=1 nrfiles=4 file_service_type=random", "rw=write create_on_open=1",
    "rw=read allow_file_create=0", "rw=write direct=1 fill_device=1",
    "rw=write direct=1 fallocate=posix", "rw=write direct=1 fallocate=keep",
    "rw=write direct=1 verify=md5 verify_only=1 verify_state_save=0",
    "rw=randwrite direct=1 verify=pattern verify_pattern=0xab verify_state_save=0",
    "rw=randread direct=1 rate_iops=60 io_submit_mode=offload",
    "direct=1 numjobs=2 exitall=1 exit_what=all",
    "direct=1 numjobs=2 flow=2 flow_id=3 flow_sleep=1000",
    "direct=1 ioengine=libaio bs=4k cmdprio_bssplit=4k/50 cmdprio_class=2",
    "rw=randread direct=1 bs=4k size=512k zonemode=strided zonesize=32k zonerange=64k",
    "rw=read:-8k direct=1 bs=4k", "rw=randrw direct=1 bs=4k,16k size=4m",
    "rw=write dedupe_percentage=50 dedupe_mode=working_set dedupe_working_set_percentage=20 "
    "dedupe_global=1",
    "rw=randread direct=1 time_based=1 runtime=8 steadystate=bw:90% ss_dur=2 ss_ramp=1",
    "direct=1 write_bw_log=l write_iops_log=l write_lat_log=l log_avg_msec=100 per_job_logs=0",
    "direct=1 write_lat_log=l log_offset=1 log_prio=1",
    "rw=read direct=1 rate_min=4k", "rw=randwrite direct=1 rate_iops_min=1",
]

Figures = dict[str, float]


@dataclass(frozen=True)
class Job:
    options: dict[str, object]
    place: str  # The variable that names its folder, or "device".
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


def draw_lesser(dice: random.Random, text: str) -> Job:
    options = draw_shape(dice)
    options.update(word.partition("=")[::2] for word in text.split())
    if "buffered" in options:
        del options["direct"]
    rw = str(options["rw"])
    if "trim" in rw:  # fio trims only a device.
        return Job(options, "device", False)
    return Job(options, dice.choice(["FS", "FS", "FUSE"]), "write" not in rw)


def draw(seed: int, number: int) -> Job:
    dice = random.Random(f"{seed} {number}")
    turn = number % (COMMON_JOBS + len(LESSER)) - COMMON_JOBS
    if turn >= 0:
        return draw_lesser(dice, LESSER[turn])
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
    if "trim" in str(options["rw"]):
        return True
    is_direct = options["direct"] if "direct" in options else options["buffered"] == "0"
    return bool(is_direct or {"fsync", "fdatasync", "sync"} & set(options) or (
        options["rw"] == "randread" and not CACHED & set(options)))


def reported_rate(output: str) -> float:
    jobs = json.loads(output[output.index("{"):])["jobs"]
    return float(sum(job[op]["iops"] for job in jobs for op in ("read", "write", "trim")))


def fio(path: Path) -> float:
    # fio can hang with posixaio, and its jobs outlive it unless their namespace ends.
    limit = ["timeout", "--signal=KILL", "100", "unshare", "--pid", "--fork", "--kill-child"]
    return reported_rate(subprocess.check_output(
        [*limit, "fio", "--output-format=json", path], text=True, stderr=subprocess.PIPE,
        cwd=path.parent))


def longpole(path: Path, files: list[Path]) -> float:
    # Only fio's command line heeds unlink, keeps fio's names, and reports a search as one job.
    is_as_fio = any(f"\n{name}=" in path.read_text()
                    for name in ("unlink", "verify_only", "latency_target"))
    command = ["fio", "--output-format=json"] if is_as_fio else [
        "run", "--json", "--set", "keep_files=true"]
    # fio's jobs are sessions of their own, which on a busy machine gets them more of the CPU.
    output = subprocess.run(
        [BINARY, *command, path, *(f"--destroy={file}" for file in files)], capture_output=True,
        text=True, start_new_session=True, cwd=path.parent)
    if output.returncode not in (0, INCONCLUSIVE):
        output.check_returncode()
    if is_as_fio:
        return reported_rate(output.stdout)
    rows = json.loads(output.stdout)["steps"][0]["jobs"]
    return float(sum(row["per_second"] for row in rows if row["op"] != "sync"))


def flush(files: list[Path]) -> None:
    for file in files:
        with file.open("rb") as opened:
            os.fsync(opened.fileno())
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextmanager
def devices_for(job: Job) -> Iterator[list[Path]]:
    """A loop device with no file system, if the job needs one."""
    if job.place != "device":
        yield []
        return
    image = Path(os.environ["FUSE"]) / "bare.img"
    with image.open("wb") as opened:
        opened.truncate(64 * KIB * KIB)
    device = subprocess.check_output(["losetup", "--find", "--show", "--direct-io=on", image],
                                     text=True).strip()
    try:
        yield [Path(device)]
    finally:
        subprocess.run(["losetup", "--detach", device], check=True)


def measure(job: Job, program: str, seed: int, devices: list[Path]) -> Figures:
    """On a slow disk. What the job leaves in the page cache is written, and counts."""
    folder = Path(os.environ["FS" if devices else job.place]) / "job"
    delays, log = (Path(os.environ[name]) for name in ("DELAYS", "LOG"))
    path = delays.with_name("job.fio")
    # With one seed fio draws the same mix in every round, which would hide its scatter. It draws
    # other offsets only without randrepeat, so just the first round keeps that default.
    lines = [f"filename={devices[0]}" if devices else f"directory={folder}",
             f"randseed={seed}", f"randrepeat={int(seed == 1)}", "[j]", *job.text().split()]
    text = "\n".join(["[global]", *lines, ""])
    folder.mkdir(exist_ok=True)
    delays.write_text("0 0 0")
    for file in folder.iterdir():
        file.unlink()

    def run(files: list[Path]) -> float:
        return fio(path) if program == "fio" else longpole(path, files)

    path.write_text(text.replace("verify_only=1", "verify_only=0")
                    .replace("file_create=0", "file_create=1"))
    if "verify_only" in job.options:  # Each program checks only blocks of its own format.
        run([])
    if job.exists:
        subprocess.run(["fio", "--create_only=1", "--overwrite=1", path], check=True,
                       capture_output=True, cwd=path.parent)
    path.write_text(text)
    files = devices or list(folder.iterdir())
    flush(files)
    subprocess.run(["sync", "--file-system", os.environ["FS"]], check=True)
    delays.write_text(DELAYS_US)
    log.write_text("")
    rate = run(files)
    flush(devices or list(folder.iterdir()))
    requests = [line.split() for line in log.read_text().splitlines()]
    sizes = {op: [int(r[2]) for r in requests if r[0] == op] for op in "RWFT"}
    figures = {"reads": len(sizes["R"]), "read KiB": sum(sizes["R"]) / KIB,
               "writes": len(sizes["W"]), "written KiB": sum(sizes["W"]) / KIB,
               "flushes": len(sizes["F"]),
               "trims": len(sizes["T"]), "trimmed KiB": sum(sizes["T"]) / KIB}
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


def run_rounds(job: Job, rounds: int, devices: list[Path]) -> list[str]:
    theirs: list[Figures] = []
    ours: list[Figures] = []
    for turn in range(1, rounds + 1):
        theirs.append(measure(job, "fio", turn, devices))
        ours.append(measure(job, "longpole", turn, devices))
        if len(ours) == 1 and not differences(theirs, ours):
            return []
    return differences(theirs, ours)


def compare(seed: int, number: int, rounds: int) -> bool:
    job = draw(seed, number)
    try:
        with devices_for(job) as devices:
            found = run_rounds(job, rounds, devices)
    except subprocess.CalledProcessError as error:
        found = [" ".join(f"{error.cmd[0]} gave {error.returncode}: {error.stderr}".split())]
    if found:
        print(f"{number}: {job.text()} ({'existing' if job.exists else 'new'}, on {job.place}): "
              f"{'; '.join(found)}", flush=True)
    return not found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=COMMON_JOBS + len(LESSER))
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
