"""Past each limit on an input, the refusal is clear, and comes within a cap on memory and
processor time. And the whole-file readers take files however they were saved."""

import gzip
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.binary import BINARY
from harness.hdr import interval
from harness.task_files import put

MIB = 1 << 20
TASKS = b"id,start,finish\n"
TIMINGS = b"operation,scale,seconds\n"
EVERGREEN = b'{"_id": "a", "distro": "d", "x": '
ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
ONE_SAMPLE = interval(0, 1, {7: 1})
DRY_RUN = ("run", "--dry-run", "-o", "result.json")


@pytest.fixture(scope="module")
def capped():
    """Options of a start. AddressSanitizer reserves terabytes, so there only time is capped."""
    sanitized = b"__asan_init" in BINARY.read_bytes()

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30) if sanitized else (5, 5))
        if not sanitized:
            resource.setrlimit(resource.RLIMIT_AS, (400 * MIB, 400 * MIB))
    return {"preexec_fn": cap}


def bomb(head, megabytes):
    return gzip.compress(head) + gzip.compress(b" " * (MIB - 1) + b"\n") * megabytes


PAST = {
    "row": (["tasks"], lambda: TASKS + b"x" * 17 * MIB, "f:2: this row is longer than the limit"),
    "open quote": (["scale"], lambda: TIMINGS + b'a,1,2\n"' + b"a,1,2\n" * 3 * MIB,
                   "f:3: this row is longer than the limit"),
    "log line": (["scale"], lambda: b"2024-03-15 14:07:09.123 1 INFO a [-] instrument: a entry\n"
                 + b"x" * 17 * MIB, "f:2: this line is longer than the limit"),
    "string": (["tasks"], lambda: EVERGREEN + b'"' + b"x" * 17 * MIB,
               "f:1: this value is longer than the limit"),
    "fields": (["tasks"], lambda: TASKS + b"," * 20000 + b"x\n", "f:2: this row has more fields"),
    "keys": (["tasks"], lambda: b'{"id": 1, "start": 1, "finish": 2}\n'
             + b"".join(b'{"k%d": 1}\n' % n for n in range(5000)), "more different keys"),
    "title": (["tasks"], lambda: b"title\n" * 101 + TASKS, "f: found no tasks"),
    "streamed depth": (["tasks"], lambda: EVERGREEN + b"[" * MIB, "nested deeper than the limit"),
    "whole depth": (["report"], lambda: b"[" * MIB, "depth"),
    "values": (["report"], lambda: b"[" + b"[]," * 26 * MIB, "more values than the limit"),
    "fio's values": (["merge"], lambda: b'{"jobname": [' + b"[]," * 26 * MIB,
                     "more values than the limit"),
    "fio's entries": (["merge"], lambda: {"jobs": [{"jobname": "a"}] * 100001},
                      "jobs: more entries than the limit"),
    "tags": (["merge"], lambda: "".join(f"Tag={n},{ONE_SAMPLE}\n" for n in range(10001)),
             "f:10001: more tags than the limit"),
    "streamed bomb": (["tasks"], lambda: bomb(EVERGREEN, 4096), "expands more than the limit"),
    "whole bomb": (["report"], lambda: bomb(b"{", 4096), "expands more than the limit"),
    "plan bomb": (DRY_RUN, lambda: bomb(b"#", 4096), "larger than the limit"),
    "aliases": (DRY_RUN, lambda: ALIASES, "expands to more than 64 MiB"),
    "yaml depth": (DRY_RUN, lambda: "a: " + "[" * MIB, "nested more than 64 deep"),
    "yaml keys": (DRY_RUN, lambda: "".join(f"k{n}: 1\n" for n in range(5000)), "more than 4096"),
    "anchors": (DRY_RUN, lambda: "".join(f"- &a{n} x\n" for n in range(5000)),
                "more than 4096 anchors"),
    "ini lines": (DRY_RUN, lambda: "[a]\n" + "bs=4k\n" * 200000, "more than 100000 lines"),
}


@pytest.mark.parametrize("limit", PAST)
def test_past_a_limit_the_refusal_is_clear_and_cheap(longpole, capped, limit):
    command, content, message = PAST[limit]
    assert message in longpole(*command, put(longpole, "f", content()), status=2, **capped).stderr


@pytest.mark.parametrize("command", [["report"], ["merge"], DRY_RUN])
def test_a_huge_file_is_refused_unread(longpole, capped, command):
    with open(longpole.dir / "f", "wb") as sparse:
        sparse.truncate(2048 * MIB)
    assert "f: larger than the limit" in longpole(*command, "f", status=2, **capped).stderr


@pytest.mark.parametrize("command", ["report", "merge", "tasks", "scale"])
def test_endless_zeros_are_refused(longpole, capped, command):
    assert "/dev/zero" in longpole(command, "/dev/zero", status=2, **capped).stderr


def zstd(data):
    if not shutil.which("zstd"):
        pytest.skip("zstd is not installed")
    return subprocess.check_output(["zstd", "-c"], input=data)


WAYS = {
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16 in gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "zstd": lambda text: zstd(text.encode()),
}
WHOLE_FILES = {
    "plan": (DRY_RUN, "name: été\nshards: 1\njobs:\n  - name: a\n    type: cpu\n"),
    "fio job": (DRY_RUN, "; été\n[a]\nrw=randread\nsize=1m\nruntime=1\ntime_based\n"),
    "result": (["report"], (Path(__file__).parent / "saved/load-v1.json").read_text()),
}


@pytest.mark.parametrize("kind", WHOLE_FILES)
@pytest.mark.parametrize("way", WAYS)
def test_a_whole_file_reads_the_same_however_it_was_saved(longpole, kind, way):
    command, text = WHOLE_FILES[kind]
    clean = longpole(*command, put(longpole, "f", text)).stdout
    assert longpole(*command, put(longpole, "f", WAYS[way](text))).stdout == clean
