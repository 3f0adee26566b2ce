"""What io_tester's types and keys do to files, as the kernel sees it."""

import os
import zlib

import pytest

from harness.io_tester import command, io_tester, job, report_of
from harness.loop_devices import tool
from harness.strace import Trace

KIB, MIB = 1024, 1024 * 1024
KEEP = "--keep-files", "true"


def trace(longpole, jobs, *flags, calls="io_submit"):
    return Trace(longpole, command(longpole, jobs, "--reactor-backend=linux-aio", *flags), calls)


def requests(traced, *segments):
    """Each shard's requests of this shape, which tells them from the writes that fill a file."""
    threads = ([request for batch in thread for request in batch
                if request.segments == list(segments)] for thread in traced.submissions())
    return [thread for thread in threads if thread]


@pytest.mark.parametrize("type, op", [("seqread", "PREAD"), ("seqwrite", "PWRITE"),
                                      ("overwrite", "PWRITE")])
def test_sequential_loops_share_a_cursor_that_wraps(longpole, type, op):
    traced = trace(longpole, [job(type=type, reqsize="64kB", parallelism=3, limit=40)])
    (sent,) = requests(traced, 64 * KIB)
    assert [(each.op, each.offset) for each in sent] == [(op, n % 16 * 64 * KIB) for n in range(40)]
    stats = report_of(traced.stdout)[0]["a"]["stats"]
    assert (stats["total_requests"], stats["file_size_overflows"]) == (40, 2)


@pytest.mark.parametrize("type, op", [("randread", "PREAD"), ("randwrite", "PWRITE")])
def test_random_offsets_stay_inside_the_file_and_differ_by_shard(longpole, type, op):
    traced = trace(longpole, [job(type=type, data_size="2MB", reqsize="128kB", limit=200)], "-c2")
    first, second = requests(traced, 128 * KIB)
    assert first[:10] != second[:10]
    for sent in first, second:
        assert {(each.op, each.offset) for each in sent} == {(op, n * 128 * KIB) for n in range(8)}


def test_append_grows_an_empty_file_and_ends_at_data_size(longpole):
    traced = trace(longpole, [job(type="append", reqsize="64kB", limit=1000)], *KEEP,
                   calls="pwrite64")
    offsets = [int(line.split(", ")[3].split(")")[0]) for line in traced.calls("pwrite64")
               if f", {64 * KIB}, " in line]
    assert offsets == list(range(0, MIB, 64 * KIB))
    assert (longpole.dir / "test-a-0").stat().st_size == MIB


def test_unlink_counts_only_the_files_that_it_removes(longpole, storage):
    jobs = [job(type="unlink", files_count=3, parallelism=2, limit=1000)]
    traced = trace(longpole, jobs, "-c2", "--storage", storage, calls="/^unlink")
    removals = [line for line in traced.calls("unlink")
                if "AT_REMOVEDIR" not in line and ".journal" not in line]
    assert sum(line.endswith("= 0") for line in removals) == 6
    assert [shard["a"]["stats"]["total_requests"] for shard in report_of(traced.stdout)] == [3, 3]
    assert list(storage.iterdir()) == []


def test_data_size_and_shards_decide_the_files(longpole, storage):
    jobs = [job(data_size="4MB", limit=1), job("b", data_size="7MB", shards=[2, 9], limit=1)]
    io_tester(longpole, jobs, "-c3", "--storage", storage)
    assert list(storage.iterdir()) == []
    io_tester(longpole, jobs, "-c3", "--storage", storage, *KEEP)
    assert {path.name: path.stat().st_size / MIB for path in storage.iterdir()} == {
        "test-a-0": 2, "test-a-1": 2, "test-a-2": 2, "test-b-2": 3}


def test_a_kept_file_is_reused_unless_it_has_holes(longpole):
    path = longpole.dir / "test-a-0"
    io_tester(longpole, [job(limit=1)], *KEEP)
    os.utime(path, (1, 1))
    io_tester(longpole, [job(limit=1)], *KEEP)
    assert path.stat().st_mtime == 1

    os.truncate(path, MIB // 2)
    os.truncate(path, MIB)
    io_tester(longpole, [job(limit=1)], *KEEP)
    assert bytes(512) not in path.read_bytes()


@pytest.mark.parametrize("type", ["overwrite", "append"])
def test_written_data_neither_compresses_nor_repeats(longpole, type):
    io_tester(longpole, [job(type=type, data_size="2MB", limit=256)], "-c2", *KEEP)
    data = b"".join(path.read_bytes() for path in longpole.dir.glob("test-a-*"))
    assert len(zlib.compress(data)) >= len(data) == 2 * MIB
    assert len({data[at:at + 4 * KIB] for at in range(0, len(data), 4 * KIB)}) == 512


@pytest.mark.parametrize("text, size", [("8KB", 8192), ("8192B", 8192), ("12k", 12288)])
def test_a_size_means_what_it_says(longpole, text, size):
    (sent,) = requests(trace(longpole, [job(reqsize=text, limit=3)]), size)
    assert len(sent) == 3


@pytest.mark.parametrize("type, op", [("randread", "PREADV"), ("randwrite", "PWRITEV")])
def test_a_vectorized_request_has_iov_count_segments(longpole, type, op):
    jobs = [job(type=type, reqsize="64kB", vectorized=True, iov_count=4, limit=3)]
    (sent,) = requests(trace(longpole, jobs), *[16 * KIB] * 4)
    assert [each.op for each in sent] == [op] * 3


def test_a_batch_reaches_the_kernel_together(longpole):
    """On /dev/null, so that all five slots are free whenever a batch falls due."""
    traced = trace(longpole, [job(rps=50, batch=5, limit=15)], "--storage", "/dev/null")
    reads = [len(batch) for thread in traced.submissions() for batch in thread
             if batch[0].op == "PREAD"]
    assert reads == [5, 5, 5]


@pytest.mark.parametrize("option, mark", [("dsync", "_DSYNC"), ("fallocate", "fallocate(")])
def test_an_option_shows_in_the_calls_only_when_it_is_on(longpole, option, mark):
    for options in {}, {option: True}:
        traced = trace(longpole, [job(type="randwrite", limit=2, options=options)],
                       calls="io_submit,openat,fallocate")
        assert any(mark in line for line in traced.calls("")) == bool(options)


def test_sloppy_size_hint_sizes_the_file_ahead_of_the_writes(longpole):
    jobs = [job(type="append", reqsize="64kB", limit=6, options={"sloppy_size_hint": "256kB"})]
    calls = trace(longpole, jobs, calls="ftruncate").calls("ftruncate")
    assert [int(line.split(", ")[1].split(")")[0]) for line in calls[-2:]] == [0, 256 * KIB]


def test_the_extent_hint_reaches_xfs_from_either_place(longpole, file_system):
    mount, _ = file_system("xfs")
    jobs = [job("new", "append", limit=1, options={"extent_allocation_size_hint": "2MB"}),
            job("old", "randread", limit=1, extent_allocation_size_hint="200kB"),
            job("none", "overwrite", limit=1, data_size="3MB")]
    io_tester(longpole, jobs, "--storage", mount, *KEEP)
    for name, size in ("new", 2 * MIB), ("old", 256 * KIB), ("none", 3 * MIB):
        assert tool("xfs_io", "-c", "extsize", mount / f"test-{name}-0").startswith(f"[{size}]")
