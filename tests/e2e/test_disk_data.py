"""What jobs write, in which order, and what `verify` makes of each kind of damage."""

import os
import re
import signal
import zlib
from collections import Counter

import pytest

from harness.results import only_row
from harness.slow_disk import slow_disk
from harness.strace import Trace

disk = slow_disk  # flake8 takes a fixture's use for a second definition.
BLOCK = 4096
SIZE = 64 * BLOCK


def plan(type, keys=None, **job):
    return {"duration": "50s", "shards": 1, "storage": "storage", "keep_files": True,
            "jobs": [{"name": "a", "type": type, "file": "f", "data_size": SIZE, **job}],
            **(keys or {})}


def written(longpole, storage, **job):
    longpole.run(plan("seqwrite", limit=64, **job))
    return (storage / "f").read_bytes()


def test_data_is_as_compressible_as_asked(longpole, storage):
    data = written(longpole, storage, compressible="75%")
    assert len(zlib.compress(data)) == pytest.approx(SIZE / 4, rel=0.1)


def test_duplicates_repeat_whole_blocks(longpole, storage):
    data = written(longpole, storage, duplicates="50%")
    assert 10 < len({data[at:at + BLOCK] for at in range(0, SIZE, BLOCK)}) < 54


@pytest.mark.parametrize("pattern, unit", [("0xdeadBEEF", b"\xde\xad\xbe\xef"), ("ab", b"ab")])
def test_a_pattern_is_repeated(longpole, storage, pattern, unit):
    assert written(longpole, storage, data_pattern=pattern) == unit * (SIZE // len(unit))


@pytest.mark.parametrize("keys, blocks", [
    ({"skip": 2 * BLOCK}, [0, 3, 6]), ({"backward": True}, [63, 62, 61])])
def test_the_order_of_a_sequential_job(longpole, storage, keys, blocks):
    name = longpole.plan(plan("seqread", {"backend": "epoll"}, limit=3, **keys))
    (batches,) = Trace(longpole, ["run", name], "io_submit").submissions()
    assert [request.offset // BLOCK for batch in batches for request in batch] == blocks


@pytest.mark.parametrize("end", [{"limit": 20}, {"duration": "100ms"},
                                 {"duration": "100ms", "rate": 50, "rate_cap": True}])
def test_the_last_sync_counts_in_the_time_of_the_writes(longpole, disk, end):
    disk.delay(flush_us=300_000)
    write, sync = longpole.run(plan("seqwrite", {"storage": str(disk.fuse)}, end_sync=True,
                                    options={"direct": False, "fill": False},
                                    **end))["steps"][0]["jobs"]
    assert sync["ok"] == 1 and write["per_second"] < write["ok"] / 0.3


@pytest.mark.parametrize("direct", [True, False])
def test_a_sound_disk_passes_though_requests_meet(longpole, storage, backend, direct):
    read, write = longpole.run(plan(
        "randrw", {"shards": 2, "backend": backend}, verify=True, parallelism=32, limit=3000,
        reqsize={"uniform": ["4k", "32k"]}, options={"direct": direct}))["steps"][0]["jobs"]
    assert read["ok"] + write["ok"] == 3000
    data = (storage / "f").read_bytes()
    assert len(zlib.compress(data)) >= len(data)


@pytest.mark.parametrize("damage, finding", [
    (lambda data: data[9 * BLOCK:][:100] + bytes([data[9 * BLOCK + 100] ^ 1]), "corrupt: some"),
    (lambda data: bytes([data[9 * BLOCK] ^ 1]), "corrupt: some"),
    (lambda data: b"x" * BLOCK, "corrupt: it holds data that no job"),
    (lambda data: bytes(BLOCK), "lost"),
    (lambda data: data[BLOCK:2 * BLOCK], "misplaced: it holds what was written to offset 4096"),
])
def test_a_later_run_names_the_damage(longpole, storage, damage, finding):
    data = written(longpole, storage, verify=True)
    check = plan("seqread", limit=64, verify=True)
    assert only_row(longpole.run(check))["ok"] == 64
    with open(storage / "f", "r+b") as file:
        file.seek(9 * BLOCK)
        file.write(damage(data))
    outcome = longpole("run", longpole.plan(check), "-o", "r.json", status=3)
    assert f"offset {9 * BLOCK} is {finding}" in outcome.stderr
    assert only_row(longpole.load("r.json"))["errors"] == {"verify": 1}


def test_an_old_version_is_stale(longpole, storage):
    old = written(longpole, storage, verify=True)
    process = longpole.start("run", longpole.plan(plan("seqwrite", verify=True, rate=20, limit=40)))
    process.wait_until(lambda: (storage / "f").read_bytes()[:BLOCK] != old[:BLOCK], "a write")
    with open(storage / "f", "r+b") as file:
        file.write(old[:BLOCK])
    assert re.search(r"offset 0 is stale: it holds the write of 20\d\d-", process.wait(3).stderr)


def restore_block(path, old, number):
    with open(path, "r+b") as file:
        file.seek(number * BLOCK)
        file.write(old[number * BLOCK:(number + 1) * BLOCK])


def test_a_later_run_finds_a_stale_block(longpole, storage):
    old = written(longpole, storage, verify=True)
    written(longpole, storage, verify=True)
    check = plan("seqread", verify=True, reqsize=4 * BLOCK, limit=16)
    longpole.run(check)
    restore_block(storage / "f", old, 5)
    assert f"offset {5 * BLOCK} is stale" in longpole("run", longpole.plan(check), status=3).stderr


def test_a_new_file_is_not_held_to_an_old_record(longpole, storage):
    written(longpole, storage, verify=True)
    (storage / "f").unlink()
    rows = longpole.run(plan("rw", verify=True, limit=64))["steps"][0]["jobs"]
    assert sum(row["ok"] for row in rows) == 64


@pytest.mark.parametrize("keep_files", [True, False])
def test_a_file_that_is_gone_does_not_pass(longpole, storage, keep_files):
    written(longpole, storage, verify=True)
    (storage / "f").unlink()
    check = plan("seqread", {"keep_files": keep_files}, verify=True, limit=64)
    assert "lost" in longpole("run", longpole.plan(check), status=2).stderr
    assert [path.name for path in storage.iterdir()] == ["f.verify"]


def test_what_was_cut_off_a_file_is_lost(longpole, storage):
    written(longpole, storage, verify=True)
    os.truncate(storage / "f", SIZE // 2)
    outcome = longpole("disk", "storage/f", "--type=seqread", "--verify=true", "--limit=4",
                       "--shards=1", status=3)
    assert f"offset {SIZE // 2} is lost" in outcome.stderr


def test_a_record_of_synced_writes_outlives_a_killed_run(longpole, storage):
    old = written(longpole, storage, verify=True)
    keys = {"verify": True, "verify_record": "record"}
    process = longpole.start("run", longpole.plan(plan("seqwrite", rate=50, sync_every=1, **keys)))
    record = longpole.dir / "record"
    process.wait_until(lambda: record.exists() and record.stat().st_size >= 24 + 3 * 8, "3 syncs")
    process.signal(signal.SIGKILL)
    process.wait(-signal.SIGKILL)
    check = plan("seqread", limit=64, **keys)
    longpole.run(check)
    restore_block(storage / "f", old, 2)
    assert f"offset {2 * BLOCK} is stale" in longpole("run", longpole.plan(check), status=3).stderr


def test_another_file_is_never_taken_for_a_record(longpole, storage):
    (storage / "f.verify").write_text("notes")
    written(longpole, storage, verify=True)
    assert (storage / "f.verify").read_text() == "notes"


def test_writes_are_read_back_from_the_device(longpole, disk):
    disk.delay(fault=1)
    name = longpole.plan(plan("randwrite", {"storage": str(disk.fuse)}, verify=True, limit=5,
                              options={"direct": False}))
    assert "is lost" in longpole("run", name, status=3).stderr


def test_two_users_of_one_block_are_refused(longpole, storage):
    both = plan("randwrite", verify=True)
    both["jobs"].append({"name": "b", "type": "seqwrite", "file": "f", "data_size": SIZE})
    assert "use the same blocks" in longpole("run", longpole.plan(both), status=2).stderr


def test_zones_get_their_share_of_the_requests(longpole, storage):
    name = longpole.plan(plan("randread", {"backend": "epoll"}, limit=1000, parallelism=16,
                              zones="80/25:0/25:20/"))
    (batches,) = Trace(longpole, ["run", name], "io_submit").submissions()
    quarters = Counter(request.offset * 4 // SIZE for batch in batches for request in batch)
    assert set(quarters) == {0, 2, 3} and quarters[0] == pytest.approx(800, abs=51)


@pytest.mark.parametrize("zones", ["80/10", "50/80:50/80", "50/:50/", "100", "100/10:", "a/b"])
def test_bad_zones_are_refused(longpole, storage, zones):
    assert "zones: expected" in longpole("run", longpole.plan(plan("randread", zones=zones)),
                                         status=2).stderr


def test_jobs_end_together(longpole, storage):
    both = plan("randread", limit=10, end_together=True)
    both["jobs"].append({"name": "b", "type": "randread", "data_size": SIZE, "end_together": True})
    assert longpole.run(both)["steps"][0]["window_s"] < 50  # The duration, which b would take.


@pytest.mark.parametrize("op, call, count, size", [
    ("create", "write", 50, 5000), ("read", "read", 50, 5000), ("stat", "newfstatat", 50, 0),
    ("list", "getdents64", 7, 0), ("rename", "rename", 50, 0)])
def test_small_files(longpole, storage, op, call, count, size):
    trace = Trace(longpole, ["disk", storage, "--type=create", "--shards=1", "--files-count=50",
                             "--files-per-folder=8", "--file-size=5000", f"--file-op={op}",
                             "-o", "r.json"], f"/^{call}")
    row = only_row(longpole.load("r.json"))
    assert (row["op"], row["ok"], row["bytes"]) == (op, count, count * size)
    assert len(trace.calls(call)) >= count and list(storage.iterdir()) == []
