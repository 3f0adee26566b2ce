"""What reaches a disk with set delays: depth, flushes and reads that a fast disk would hide."""

import json
import statistics
import tempfile

import pytest

from harness.binary import REPOSITORY
from harness.loop_devices import MIB, mounted, tool
from harness.results import MS, only_row, row_of, warning_codes
from harness.slow_disk import slow_disk
from harness.strace import Trace

# flake8 takes a fixture's use for a second definition.
disk = slow_disk


def run_fio_job(longpole, folder, options, *args, **keys):
    text = "\n".join(["[j]", f"directory={folder}", *options.split(), ""])
    return longpole.measure("run", longpole.plan(text, "j.fio"), *args, **keys)


def ops(result):
    return {row["op"]: row for row in result["steps"][0]["jobs"]}


def plan(folder, *jobs, **keys):
    return {"duration": "50s", "shards": 1, "storage": str(folder), "jobs": list(jobs), **keys}


def test_a_new_file_is_written_once_and_at_its_depth(longpole, disk, backend):
    disk.delay(write_us=20_000)
    run_fio_job(longpole, disk.fs, "rw=write bs=64k size=4m direct=1 ioengine=libaio iodepth=8",
                "--set", f"backend={backend}")
    writes = [request for request in disk.take("W") if request.size >= 64 << 10]
    assert sum(request.size for request in writes) == pytest.approx(4 * MIB, abs=MIB / 8)
    assert statistics.mean(request.depth for request in writes) > 3


@pytest.mark.parametrize("passes", ["loops=3", "time_based runtime=300ms"])
def test_the_cache_is_dropped_for_each_pass(longpole, disk, passes):
    row = only_row(run_fio_job(longpole, disk.fs, f"rw=randread size=64k {passes}"))
    assert len(disk.take("R")) >= row["ok"] > 16


@pytest.mark.parametrize("length", ["size=160k", "size=100m time_based runtime=300ms"])
def test_a_sync_of_new_blocks_commits_the_journal(longpole, disk, length):
    """That makes two flushes, where a filled file takes one."""
    rows = ops(run_fio_job(longpole, disk.fs, f"rw=write fdatasync=1 bs=8k {length}"))
    assert len(disk.take("F")) == pytest.approx(2 * rows["sync"]["ok"], rel=0.05, abs=8)


def test_a_job_ahead_of_its_rate_empties_its_queue_and_then_sleeps(longpole, disk):
    """After a read of 30 ms and a sleep of 25, two more are due. fio's mean depth was 1.47."""
    disk.delay(read_us=30_000)
    run_fio_job(longpole, disk.fuse,
                "rw=read size=128k direct=1 ioengine=libaio iodepth=4 rate_iops=40")
    assert statistics.mean(request.depth for request in disk.take("R")[-32:]) > 1.3


def test_posixaio_sees_a_buffered_write_end_with_the_sync_before_it(longpole, disk):
    """So at depth 4 three writes take turns with four syncs. fio made 80 for these 64."""
    rows = ops(run_fio_job(longpole, disk.fuse,
                           "rw=write size=256k ioengine=posixaio iodepth=4 fsync=1"))
    assert rows["sync"]["ok"] == 80


@pytest.mark.parametrize("engine", ["ioengine=posixaio direct=1", "ioengine=libaio"])
def test_these_engines_send_one_request_at_a_time(longpole, disk, engine):
    disk.delay(read_us=2000)
    row = only_row(run_fio_job(longpole, disk.fuse, f"rw=randread size=256k iodepth=8 {engine}"))
    assert statistics.median(request.depth for request in disk.take("R")) == 1
    assert row["latency"]["p50_ns"] >= 8 * 2 * MS  # As in fio, the wait in the queue counts.


def test_a_rate_is_a_cap_and_the_load_ends_at_runtime(longpole, disk):
    disk.delay(write_us=20_000)
    row = only_row(run_fio_job(longpole, disk.fuse, "rw=write bs=64k size=4m direct=1 "
                               "rate=16m time_based runtime=400ms"))
    assert 0 < row["due"] == row["ok"] <= 21


def test_a_pass_that_ends_during_the_ramp_is_not_repeated(longpole, disk):
    name = longpole.plan(f"[j]\ndirectory={disk.fs}\nrw=write\nbs=1m\nsize=4m\ndirect=1\n"
                         "ramp_time=30\n", "j.fio")
    assert "figures are the warm-up's" in longpole("run", name).stderr
    assert sum(request.size for request in disk.take("W")) == pytest.approx(4 * MIB, abs=MIB / 4)


def test_io_uring_fills_its_queue_with_syncs_as_fio_does(longpole, disk):
    disk.delay(write_us=1000, flush_us=50_000)
    rows = ops(run_fio_job(longpole, disk.fuse, "rw=randwrite size=320k direct=1 fsync=16 "
                           "ioengine=io_uring iodepth=8"))
    assert rows["sync"]["ok"] > 4 * 4  # fio sends 8 after each 16 writes but the last.


def test_the_etcd_example_fails_a_slow_disk(longpole, disk):
    disk.delay(flush_us=6000)
    outcome = longpole("run", REPOSITORY / "examples/log-sync.fio", f"--set=storage={disk.fs}",
                       "--set=duration=500ms", "--set=log.reqsize=8000", status=1)
    assert "sync" in outcome.stdout


def test_syncs_keep_their_depth(longpole, storage, backend):
    name = longpole.plan(plan(storage, {"name": "s", "type": "sync", "parallelism": 40,
                                        "limit": 40}, backend=backend))
    trace = Trace(longpole, ["run", name, "-o", "/dev/null"], "fsync,clone,clone3")
    assert len(trace.calls("clone")) > 40 and len(trace.calls("fsync")) >= 40


def test_durable_buffered_writes_overlap(longpole, disk, backend):
    disk.delay(write_us=20_000)
    options = {"direct": False, "dsync": True, "fill": False}
    longpole.run(plan(disk.fs, {"name": "w", "type": "randwrite", "data_size": "64MiB", "limit": 64,
                                "parallelism": 16, "options": options}, backend=backend))
    assert max(request.depth for request in disk.take("W") if request.size == 4096) > 4


def test_a_blocking_write_stalls_no_other_job(longpole, disk, storage, backend):
    disk.delay(write_us=200_000)
    (step,) = longpole.run(plan(
        disk.fs, {"name": "log", "type": "append", "parallelism": 2, "limit": 4},
        {"name": "reads", "type": "randread", "storage": str(storage), "data_size": "1MiB",
         "limit": 20}, backend=backend))["steps"]
    assert row_of(step, "reads")["active_s"] < row_of(step, "log")["active_s"]


@pytest.mark.parametrize("type, call", [("seqwrite", "pwrite64"), ("randread", "pread64")])
def test_a_lone_buffered_job_makes_plain_calls_on_its_shard(longpole, storage, type, call):
    name = longpole.plan(plan(storage, {"name": "a", "type": type, "data_size": "1MiB",
                                        "limit": 50, "options": {"direct": False}}))
    trace = Trace(longpole, ["run", name, "-o", "/dev/null"], f"{call},futex")
    (shard,) = (lines for lines in trace.threads if sum(", 4096, " in c for c in lines) == 50)
    assert len(shard) < 60


def test_it_is_known_when_o_direct_is_ignored(longpole, loop_device):
    device = loop_device(64 * MIB)
    tool("mkfs.ext4", "-q", device)
    tool("tune2fs", "-o", "journal_data", device)
    with mounted(device) as folder:
        result = longpole.measure("disk", folder, "--data-size=4MiB", "--shards=1", "--limit=1000")
    assert "cache" in warning_codes(result)


def test_reads_that_the_device_never_saw_are_known(longpole, file_system):
    folder, device = file_system("ext4")
    with tempfile.NamedTemporaryFile(dir=folder) as sparse:
        sparse.truncate(8 * MIB)
        result = longpole.measure("disk", sparse.name, "--shards=1", "--limit=1000")
    assert any(f"{device.name} counted only" in w["message"] for w in result["warnings"])


def test_the_device_and_the_file_system_are_recorded(longpole, file_system):
    folder, device = file_system("ext4")
    result = longpole.measure("disk", folder, "--data-size=4MiB", "--shards=1", "--limit=1000")
    assert only_row(result)["storage"] == {"device": device.name, "model": None,
                                           "file_system": "ext4"}
    assert "cache" not in warning_codes(result)


def test_latency_target_finds_the_deepest_queue_that_keeps_it(longpole, disk):
    """posixaio makes one call at a time, so at depth N a request takes N times 20 ms."""
    disk.delay(read_us=20_000)
    outcome = longpole("fio", "--name=a", f"--directory={disk.fuse}", "--size=64k", "--direct=1",
                       "--ioengine=posixaio", "--iodepth=8", "--latency_target=59ms",
                       "--latency_window=200ms", "--latency_percentile=50", "--output-format=json",
                       status=(0, 1, 4))
    assert 1 <= json.loads(outcome.stdout)["jobs"][0]["latency_depth"] <= 2
