"""Trims, priorities, pauses, weights, sets of duplicates, preconditioning and a steady state."""

import re
from collections import Counter

import pytest

from harness.results import only_row, warning_codes
from harness.strace import Trace

BLOCK = 4096
SIZE = 64 * BLOCK


def job(type, name="a", **keys):
    return {"name": name, "type": type, "file": name, "data_size": SIZE, **keys}


def plan(*jobs, **keys):
    return {"duration": "50s", "shards": 1, "storage": "storage", "keep_files": True,
            "jobs": list(jobs), **keys}


def blocks(path):
    data = path.read_bytes()
    return [data[at:at + BLOCK] for at in range(0, len(data), BLOCK)]


def test_a_trim_leaves_a_hole(longpole, storage):
    row = only_row(longpole.run(plan(job("seqwrite", trim="only", limit=10))))
    assert (row["op"], row["ok"]) == ("trim", 10)
    assert [any(block) for block in blocks(storage / "a")] == [False] * 10 + [True] * 54


def test_each_trimmed_block_is_then_written(longpole, storage):
    result = longpole.run(plan(job("randwrite", trim="before", limit=60, parallelism=4,
                                   offsets="shuffled")))
    assert [(row["op"], row["ok"]) for row in result["steps"][0]["jobs"]] == [
        ("trim", 30), ("write", 30)]
    assert all(any(block) for block in blocks(storage / "a"))


def test_requests_carry_their_priorities(longpole, storage):
    name = longpole.plan(plan(job("randread", limit=400, parallelism=8, priority="idle",
                                  priority_mix="read/4k/25/best-effort.1"), backend="epoll"))
    calls = "".join(Trace(longpole, ["run", name], "io_submit").calls("io_submit"))
    counts = Counter(re.findall(r"IOPRIO_CLASS_(\w+, \d)", calls))
    assert set(counts) == {"IDLE, 4", "BE, 1"} and counts["BE, 1"] == pytest.approx(100, abs=40)


def test_a_pause_holds_the_whole_queue(longpole, storage):
    """At most 4 + 3 requests end between two pauses, so 40 need at least five."""
    row = only_row(longpole.run(plan(job("randread", limit=40, parallelism=4, pause="20ms",
                                         pause_every=4))))
    assert row["ok"] == 40 and row["active_s"] >= 0.1


def test_jobs_keep_the_ratio_of_their_weights_until_one_ends(longpole, storage):
    def rows(**keys):
        return longpole.run(plan(job("randread", flow=1, limit=200, **keys),
                                 job("randread", "b", flow=3, limit=900, **keys),
                                 storage="/dev/null"))["steps"][0]["jobs"]
    assert [row["ok"] for row in rows(end_together=True)] == pytest.approx([200, 600], abs=8)
    assert [row["ok"] for row in rows()] == [200, 900]


def test_duplicates_come_from_the_set_of_any_job(longpole, storage):
    keys = {"limit": 64, "duplicates": "50%", "duplicate_set": "12.5%", "shared_duplicates": True}
    longpole.run(plan(job("seqwrite", **keys), job("seqwrite", "b", **keys)))
    ours, theirs = blocks(storage / "a"), blocks(storage / "b")
    repeated = [block for block, count in Counter(ours + theirs).items() if count > 1]
    assert len(repeated) <= 16 and set(ours) & set(theirs)


def test_preconditioning_writes_the_jobs_part_and_needs_leave(longpole, storage):
    (storage / "a").write_bytes(b"x" * 3 * SIZE)
    name = longpole.plan(plan(job("randread", offset=SIZE, precondition=2, limit=1)))
    assert "--destroy" in longpole("run", name, status=2).stderr
    writes = Trace(longpole, ["run", name, "--destroy", "storage/a"], "pwrite64").calls("pwrite64")
    assert sum(f"{SIZE}, {SIZE})" in line for line in writes) == 2
    assert [block == b"x" * BLOCK for block in blocks(storage / "a")] == (
        [True] * 64 + [False] * 64 + [True] * 64)


def test_a_job_ends_once_it_is_steady(longpole, storage):
    keys = {"rate": 1000, "rate_cap": True, "steady_window": "150ms", "steady_interval": "50ms"}
    result = longpole.run(plan(job("randread", steady="iops:30%", **keys), storage="/dev/null"))
    row = only_row(result)
    assert 0.15 <= row["active_s"] < 50 and "not_steady" not in warning_codes(result)
    assert row["steady"]["attained"] and row["steady"]["criterion"] < 0.3
    assert row["steady"]["bytes_per_s"] == pytest.approx(BLOCK * row["steady"]["per_second"])
    result = longpole.run(plan(job("randread", steady="iops:30%", limit=20, **keys),
                               storage="/dev/null"))
    assert "not_steady" in warning_codes(result) and not only_row(result)["steady"]["attained"]


def test_a_map_has_a_row_with_no_writes(longpole, storage):
    result = longpole.run(
        plan(job("randread", rate=100), job("seqwrite", "b", rate=100, arrivals="poisson"),
             storage="/dev/null", duration="100ms", limits={"shortfall": "none"},
             steps=[{"vary": "b.rate", "values": [0, 1000]}, {"vary": "a.rate", "values": [100]}]),
        "--html", "map.html")
    writes = [sum(row["due"] for row in step["jobs"] if row["op"] == "write")
              for step in result["steps"]]
    assert writes[0] == 0 < writes[1] and "0 B/s" in (longpole.dir / "map.html").read_text()


@pytest.mark.parametrize("keys, message", [
    ({"steady": "iops"}, "steady: expected iops, bw or lat"),
    ({"steady": "iops:1%", "steady_window": "1s"}, "a steady_window of 2"),
    ({"priority": "high"}, "is not realtime, best-effort or idle"),
    ({"priority_mix": "read/20"}, "expected OP/SIZE/PERCENT/PRIORITY"),
    ({"sequence": "1:x"}, "block numbers"),
    ({"pause": "1ms", "rate": 5}, "pause: it takes a closed loop"),
    ({"logs": {"bw": "none/log"}}, "logs"),
])
def test_a_bad_key_is_named(longpole, storage, keys, message):
    assert message in longpole("run", longpole.plan(plan(job("randread", **keys))), status=2).stderr
