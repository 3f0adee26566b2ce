"""What each kind of disk job really does, as the kernel and the files themselves tell it."""

import lzma
import os
import shutil
import subprocess
import time
import zlib
from collections import Counter

import pytest

from harness.binary import BINARY
from harness.loop_devices import MIB, device_counters
from harness.results import MS, SECOND, only_row, row_of, warning_codes
from harness.strace import Trace


def plan(*jobs, **keys):
    return {"duration": "50s", "shards": 1, "storage": "storage", **keys, "jobs": list(jobs)}


def job(type, name="a", **keys):
    sized = {} if type in ("cpu", "sync", "create") else {"data_size": "4MB"}
    return {"name": name, "type": type, **sized, **keys}


def ops(result):
    return {row["op"]: row for row in result["steps"][0]["jobs"]}


def requests(longpole, *jobs, **keys):
    name = longpole.plan(plan(*jobs, backend="epoll", **keys))
    (batches,) = Trace(longpole, ["run", name], "io_submit").submissions()
    return [request for batch in batches for request in batch]


@pytest.mark.parametrize("kind", ["ext4", "xfs"])
def test_the_device_sees_every_byte(file_system, longpole, backend, kind):
    folder, device = file_system(kind)
    keys = {"storage": str(folder), "keep_files": True, "backend": backend, "shards": 2}
    longpole.run(plan(job("randread", limit=1), **keys))
    before = device_counters(device)
    rows = ops(longpole.run(plan(job("randrw", read_share="75%", parallelism=8, limit=2000,
                                     write_reqsize="16kB"), **keys)))
    after = device_counters(device)

    assert (rows["read"]["ok"], rows["write"]["ok"]) == (1500, 500)
    assert (rows["read"]["bytes"], rows["write"]["bytes"]) == (1500 * 4096, 500 * 16384)
    # The file system has a little traffic of its own.
    assert after["read_bytes"] - before["read_bytes"] == pytest.approx(1500 * 4096, abs=MIB / 8)
    assert after["written_bytes"] - before["written_bytes"] == pytest.approx(500 * 16384,
                                                                             abs=MIB / 8)


@pytest.mark.parametrize("type", ["seqwrite", "randrw", "append"])
def test_written_data_neither_compresses_nor_repeats(longpole, storage, type):
    longpole.run(plan(job(type, data_size="2MB", parallelism=2, limit=512), keep_files=True))
    data = (storage / "test-a").read_bytes()
    assert len(data) == 2 * MIB
    assert len(lzma.compress(data, preset=1)) >= len(data)
    assert len(zlib.compress(data)) >= len(data)
    assert len({data[at:at + 16] for at in range(0, len(data), 16)}) == len(data) // 16


def test_a_second_pass_writes_other_data(longpole, storage):
    passes = []
    for _ in range(2):
        longpole.run(plan(job("seqwrite", data_size="1MB", limit=256), keep_files=True))
        data = (storage / "test-a").read_bytes()
        passes.append({data[at:at + 512] for at in range(0, MIB, 512)})
    assert not passes[0] & passes[1]


def test_sizes_follow_their_distribution(longpole, storage):
    sizes = Counter(request.segments[0] for request in requests(
        longpole, job("randread", parallelism=16, limit=2000,
                      reqsize={"weighted": {"4k": 80, "64k": 20}})))
    assert set(sizes) == {4096, 65536}
    assert sizes[65536] == pytest.approx(400, abs=72)  # Four standard deviations.


def test_a_seed_repeats_sizes_and_offsets(longpole, storage):
    varied = job("randread", limit=100, offsets="zipf", reqsize={"uniform": ["4k", "32k"]})
    first = requests(longpole, varied)
    assert len(first) == 100
    assert requests(longpole, varied) == first
    assert requests(longpole, varied, seed=2) != first


def test_zipf_makes_one_block_hot(longpole, storage):
    hits = Counter(request.offset for request in requests(
        longpole, job("randread", parallelism=16, limit=2000, offsets="zipf", zipf_exponent=2)))
    # The first of 1024 ranks gets 1 / 1.644 of the requests.
    assert hits.most_common(1)[0][1] == pytest.approx(1217, abs=88)


def test_a_think_time_may_be_a_distribution(longpole, storage):
    row = only_row(longpole.run(plan(job("randread", limit=41,
                                         think_time={"uniform": ["5ms", "15ms"]}))))
    # 40 pauses of 10 ms, less four standard deviations; and none of them is latency.
    assert row["active_s"] - int(row["latency"]["sum_ns"]) / SECOND > 0.32


def test_an_execution_time_may_be_a_distribution(longpole, storage):
    result = longpole.run(plan(job(
        "cpu", limit=200, execution_time={"weighted": {"100us": 70, "2ms": 30}})))
    service = only_row(result)["service"]
    assert service["min_ns"] >= 100_000 and service["p90_ns"] >= 2 * MS
    # They spin for about 0.13 s, or less on a busy machine. Long ones alone would take 0.4 s.
    assert result["steps"][0]["cpu_s"] < 0.25


def test_job_wide_counts_are_dealt_to_the_shards(longpole, storage):
    row = only_row(longpole.run(plan(job("randread", parallelism=5, limit=100), shards=3)))
    assert [source["ok"] for source in row["sources"]] == [34, 33, 33]
    assert row["parallelism"] == 5


def test_a_rate_keeps_the_mix(longpole, storage):
    rows = ops(longpole.run(plan(job("rw", read_share="70%", rate=1000), duration="400ms",
                                 shards=2, limits={"shortfall": "none", "backlog": "none"})))
    assert (rows["read"]["due"], rows["write"]["due"]) == (280, 120)
    assert (rows["read"]["rate"], rows["write"]["rate"]) == (700, 300)


@pytest.mark.parametrize("call", ["fsync", "fdatasync"])
def test_sync_every_makes_that_call(longpole, storage, call):
    name = longpole.plan(plan(job("append", limit=40, sync_every=4, sync_type=call),
                              backend="epoll"))
    trace = Trace(longpole, ["run", name, "-o", "/dev/null"], "fsync,fdatasync")
    assert len(trace.calls("f")) == len(trace.calls(call)) == 10


def test_nothing_but_the_sync_job_flushes_an_earlier_stage(longpole, storage):
    name = longpole.plan(plan(job("append", limit=8, options={"direct": False}),
                              job("sync", "s", after="a", limit=1), backend="epoll"))
    trace = Trace(longpole, ["run", name, "-o", "/dev/null"], "fsync,fdatasync")
    assert sorted(call.split("(")[0] for call in trace.calls("f")) == ["fsync"]


def test_syncs_reach_the_device_and_have_their_own_row(file_system, longpole, backend):
    folder, device = file_system("ext4")
    before = device_counters(device)["flushes"]
    rows = ops(longpole.run(plan(job("append", limit=60, sync_every=3), storage=str(folder),
                                 backend=backend)))
    assert (rows["write"]["ok"], rows["sync"]["ok"]) == (60, 20)
    assert device_counters(device)["flushes"] - before >= 20


def test_a_sync_job_flushes_what_another_wrote(file_system, longpole, backend):
    folder, device = file_system("ext4")
    before = device_counters(device)["written_bytes"]
    result = longpole.run(plan(job("append", limit=512, options={"direct": False}),
                               job("sync", "s", after="a", limit=1),
                               storage=str(folder), backend=backend))
    assert row_of(result["steps"][0], "s")["op"] == "sync"
    assert device_counters(device)["written_bytes"] - before >= 2 * MIB


@pytest.mark.parametrize("type", ["create", "unlink"])
def test_files_are_counted_exactly_and_removed(longpole, storage, backend, type):
    row = only_row(longpole.run(plan(job(type, files_count=75, parallelism=4), shards=2,
                                     backend=backend)))
    assert (row["op"], row["due"], row["ok"]) == (type, 75, 75)
    assert row["per_second"] == pytest.approx(75 / row["active_s"])
    assert not os.listdir(storage)


def test_created_files_exist_while_the_job_runs(longpole, storage, backend):
    process = longpole.start("disk", storage, "--type=create", "--rate=200", "--duration=50",
                             "--backend", backend)
    process.wait_until(lambda: len(list(storage.glob("longpole-*/*/*"))) >= 20, "20 files")
    process.signal(2)
    process.wait(130)
    assert not os.listdir(storage)


def test_append_ends_at_its_size(longpole, storage):
    result = longpole.run(plan(job("append", data_size="1MB", reqsize="64kB"), keep_files=True))
    assert only_row(result)["ok"] == 16
    assert (storage / "test-a").stat().st_size == MIB
    assert "ended_early" in warning_codes(result)


def test_a_job_runs_after_its_preparation(longpole, storage):
    name = longpole.plan(plan(job("randread", "use", file="table", limit=50, after="load"),
                              job("seqwrite", "load", file="table", limit=50, parallelism=4),
                              backend="epoll", keep_files=True))
    load, use = sorted(Trace(longpole, ["run", name], "io_submit").submissions(),
                       key=lambda batches: batches[0][0].op, reverse=True)
    assert {request.op for batch in load for request in batch} == {"PWRITE"}
    assert os.listdir(storage) == ["table"]

    (step,) = longpole.load(longpole.default_results()[0])["steps"]
    assert [(row["name"], row["ok"]) for row in step["jobs"]] == [("load", 50), ("use", 50)]
    assert step["window_s"] == pytest.approx(sum(row["active_s"] for row in step["jobs"]))


def test_stages_do_not_overlap(longpole, storage):
    begun = time.monotonic()
    longpole.run(plan(job("cpu"), job("randread", "b", after="a"), duration="400ms",
                      limits={"errors": "none"}))
    assert time.monotonic() - begun > 0.8


def test_an_idle_job_has_a_row_of_nothing(longpole, storage):
    result = longpole.run(plan(job("randread", limit=5), job("seqwrite", "idle", parallelism=0)))
    idle = row_of(result["steps"][0], "idle")
    assert (idle["due"], idle["latency"]["p99_ns"]) == (0, None)


@pytest.mark.skipif(not shutil.which("time"), reason="GNU time is not installed")
def test_memory_does_not_grow_with_the_number_of_requests(longpole):
    # AddressSanitizer holds on to what is freed, such as each second's progress.
    env = {**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0:detect_stack_use_after_return=0"}

    def peak_kib(count):
        # GNU time is a small parent: a child's peak starts at its parent's size.
        status = subprocess.run(["time", "-qf%M", "-opeak", BINARY, "disk", "/dev/null",
                                 "--shards=1", "--parallelism=64", f"--limit={count}",
                                 "--duration=50"],
                                env=env, cwd=longpole.dir, capture_output=True).returncode
        assert status in (0, 4)  # A busy machine may starve it, which leaves no verdict.
        return int((longpole.dir / "peak").read_text())
    # Eight bytes a request would be 15 MiB.
    assert peak_kib(2_000_000) - peak_kib(20_000) < 4096
