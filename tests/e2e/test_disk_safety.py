"""What longpole will not write to, and what it reports when a disk fails or hangs."""

import ctypes
import hashlib
import os
import signal
import struct
import time

import pytest

from harness.loop_devices import MIB, attached, device_counters, frozen, mounted, tool
from harness.results import SECOND, only_row, warning_codes

WRITE = ("--type=seqwrite", "--data-size=4M", "--reqsize=64k", "--limit=64", "--shards=1",
         "--duration=50")


def digest(path):
    return hashlib.sha256(path.read_bytes()).digest()


def has_holes(path):
    with open(path, "rb") as file:
        return os.lseek(file.fileno(), 0, os.SEEK_HOLE) < path.stat().st_size


def test_a_device_is_written_only_when_named_again(loop_device, longpole):
    device, other = loop_device(), loop_device()
    assert f"--destroy {device}" in longpole("disk", device, *WRITE, status=2).stderr
    longpole("disk", device, *WRITE, "--destroy", other, status=2)
    assert "OVERWRITE" in longpole("disk", device, *WRITE, "--destroy", device, "--dry-run").stdout
    assert not any(device.read_bytes())

    longpole("disk", device, *WRITE, "--destroy", device)
    data = device.read_bytes()
    assert all(any(data[at:at + 512]) for at in range(0, 4 * MIB, 512))
    assert not any(data[4 * MIB:])


def test_a_device_is_read_without_consent_and_with_a_warning(loop_device, longpole, backend):
    device = loop_device()
    result = longpole.measure("disk", device, "--limit=100", "--backend", backend)
    assert only_row(result)["ok"] == 100
    assert "holes" in warning_codes(result)


def test_jobs_must_fit_on_the_device(loop_device, longpole):
    error = longpole("disk", loop_device(), "--data-size=33M", status=2).stderr
    assert "holds only 32 MiB" in error


def test_a_mounted_device_is_refused_regardless(file_system, longpole):
    _, device = file_system("ext4")
    assert "in use" in longpole("disk", device, *WRITE, "--destroy", device, status=2).stderr


def test_a_device_with_a_mounted_partition_is_refused(loop_device, longpole):
    device = loop_device(32 * MIB, "--partscan")
    with open(device, "r+b") as disk:  # A partition table with one entry, from 1 MiB to 17.
        disk.seek(446)
        disk.write(struct.pack("<4xB3xII48xH", 0x83, 2048, 32768, 0xAA55))
    tool("partx", "--update", device)
    partition = device.with_name(device.name + "p1")
    tool("mkfs.ext4", "-q", partition)
    with mounted(partition):
        assert "in use" in longpole("disk", device, *WRITE, "--destroy", device, status=2).stderr


def test_a_device_that_something_else_holds_is_refused(loop_device, longpole):
    device = loop_device()
    held = os.open(device, os.O_RDONLY | os.O_EXCL)
    try:
        assert "in use" in longpole("disk", device, *WRITE, "--destroy", device, status=2).stderr
    finally:
        os.close(held)
    with attached(device):
        assert "in use" in longpole("disk", device, *WRITE, "--destroy", device, status=2).stderr


def test_a_request_smaller_than_the_sector_is_refused(loop_device, longpole):
    device = loop_device(32 * MIB, "--sector-size=4096")
    assert "multiple of 4 KiB" in longpole("disk", device, "--reqsize=512", status=2).stderr


@pytest.mark.parametrize("flags", [("--keep-files=true",), ("--file=test-disk",)])
def test_another_programs_file_is_written_only_when_named_again(longpole, storage, flags):
    file = storage / "test-disk"
    file.write_bytes(b"precious" * MIB)
    assert "--destroy" in longpole("disk", storage, *WRITE, *flags, status=2).stderr
    assert file.read_bytes() == b"precious" * MIB
    longpole("disk", storage, *WRITE, *flags, "--destroy", file)
    assert b"precious" not in file.read_bytes()[:4 * MIB]


def test_a_kept_file_is_reused_until_it_has_holes(longpole, storage):
    def read():
        return longpole("disk", storage, "--keep-files=true", "--data-size=4M", "--limit=10",
                        "--json")
    file = storage / "test-disk"
    read()
    try:
        os.getxattr(file, "user.longpole")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    first = digest(file)
    assert "filling" not in read().stderr
    assert digest(file) == first

    with open(file, "r+b") as opened:
        punch_hole_keeping_size = 3
        assert ctypes.CDLL(None).fallocate(opened.fileno(), punch_hole_keeping_size,
                                           ctypes.c_long(MIB), ctypes.c_long(MIB)) == 0
    assert has_holes(file)
    assert "holes" not in warning_codes(read().result)
    assert not has_holes(file)


def test_a_once_kept_file_is_left_as_it_is_without_keep_files(longpole, storage):
    longpole("disk", storage, "--keep-files=true", "--file=table", "--data-size=1M", "--limit=1")
    (storage / "table").write_bytes(b"precious" * 1024)
    longpole("disk", storage, "--file=table", "--data-size=1M", "--limit=1", status=2)
    longpole("disk", storage, "--file=table", "--limit=1")
    assert (storage / "table").read_bytes() == b"precious" * 1024


def test_the_image_of_a_loop_device_is_refused_regardless(loop_device, longpole):
    image = tool("losetup", "--noheadings", "--output=BACK-FILE", loop_device())
    assert "in use" in longpole("disk", image, *WRITE, "--destroy", image, status=2).stderr


def test_two_jobs_cannot_append_to_one_file(longpole):
    jobs = [{"name": name, "type": "append", "file": "log"} for name in "ab"]
    assert "appends to it too" in longpole("run", longpole.plan({"jobs": jobs}), status=2).stderr


def test_finding_a_cost_writes_no_further_than_the_job_would(loop_device, longpole):
    device = loop_device()
    jobs = [{"name": "w", "type": "seqwrite", "reqsize": "1M", "limit": 1, "shares": 10},
            {"name": "r", "type": "randread", "limit": 1}]
    longpole.run({"storage": str(device), "shards": 1, "jobs": jobs}, "--destroy", device)
    assert not any(device.read_bytes()[MIB:])


def test_an_interrupted_fill_leaves_no_file_to_be_mistaken_for_a_full_one(longpole, storage):
    process = longpole.start("disk", storage, "--keep-files=true", "--data-size=2G")
    process.wait_until(lambda: "filling" in process.stderr, "the fill")
    process.signal(signal.SIGKILL)
    process.wait(-signal.SIGKILL)
    for file in storage.iterdir():  # There is one only if the fill ended before the signal came.
        assert file.stat().st_size == 2048 * MIB and not has_holes(file)


@pytest.mark.parametrize("kind", ["ext4", "xfs"])
def test_a_full_disk_ends_with_a_valid_result(file_system, longpole, backend, kind):
    folder, _ = file_system(kind)
    outcome = longpole("disk", folder, "--type=append", "--reqsize=1M", "--duration=50",
                       "--backend", backend, "-o", "r.json", status=3)
    assert outcome.result["status"] == "incomplete"
    row = only_row(outcome.result)
    assert row["ok"] > 10
    assert row["failed"] == 1 and set(row["errors"]) <= {"no_space", "short"}
    longpole("report", "r.json")


def test_an_io_error_ends_with_a_valid_result(file_system, longpole, backend):
    # A device whose backing file has no room to grow fails its writes.
    folder, _ = file_system("ext4", 16 * MIB)
    with open(folder / "backing", "wb") as backing:
        backing.truncate(64 * MIB)
    with attached(folder / "backing") as device:
        result = longpole.measure("disk", device, "--type=seqwrite", "--reqsize=1M", "--destroy",
                                  device, "--duration=50", "--backend", backend, status=3)
    assert result["status"] == "incomplete"
    assert only_row(result)["failed"] == 1
    assert "disk" in result["error"]


def start_writing(longpole, folder, device, backend, *flags):
    """Returns early in a window that leaves seconds for a slow machine to freeze the disk in."""
    process = longpole.start("disk", folder, "--type=randwrite", "--data-size=4M", "--rate=500",
                             "--duration=5", "--parallelism=4", "--backend", backend,
                             "-o", "r.json", *flags)
    process.wait_until(process.shards, "the shards")
    filled = device_counters(device)["written_bytes"]
    process.wait_until(lambda: device_counters(device)["written_bytes"] > filled, "a write")
    return process


@pytest.mark.parametrize("kind", ["ext4", "xfs"])
def test_a_frozen_file_system_does_not_hold_up_the_result(file_system, longpole, backend, kind):
    folder, device = file_system(kind)
    process = start_writing(longpole, folder, device, backend, "--timeout=300ms")
    with frozen(folder):
        path = longpole.dir / "r.json"  # Until the end it holds only a checkpoint.
        process.wait_until(lambda: path.exists() and "never answered" in path.read_text(),
                           "the result")
        result = longpole.load("r.json")
    process.wait(3)

    row = only_row(result)
    assert result["status"] == "incomplete"
    assert row["due"] == 2500
    assert row["timed_out"] > 0 and row["unsent"] > 0
    assert row["latency"]["at_least_ns"] is not None


def test_a_freeze_that_ends_shows_in_the_latency(file_system, longpole, backend):
    folder, device = file_system("ext4")
    process = start_writing(longpole, folder, device, backend, "--set", "limits.shortfall=none",
                            "--set", "limits.backlog=none")
    with frozen(folder):
        time.sleep(1)
    row = only_row(process.wait().result)
    assert row["ok"] == 2500
    # 500 writes fell due in that second, and the slowest 125 waited for three quarters of it.
    assert row["latency"]["p95_ns"] > 0.7 * SECOND
