"""A full disk or kill -9 while saving leaves the earlier file whole, and no draft. A command that
measures has set that file aside."""

import json
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness.binary import BINARY, REPOSITORY
from harness.strace import environment_for_tracing

SAVED = Path(__file__).with_name("saved")
RESULT = SAVED / "load-v1.json"
MERGED = SAVED / "merged-probes-v1.json"
BASELINE = SAVED / "baseline-v1.json"

# The command up to the name of its output, and what that file held before.
SAVES = {
    "run": (["run", "plan.yaml", "-o"], RESULT),
    "grow": (["grow", "grow.yaml", "-o"], SAVED / "grow-v1.json"),
    "merge": (["merge", RESULT, "-o"], MERGED),
    "scale": (["scale", SAVED / "grow-v1.json", "-o"], SAVED / "scale-v1.json"),
    "tasks": (["tasks", REPOSITORY / "examples/ci-tasks.csv", "-o"], SAVED / "tasks-v1.json"),
    "gate": (["gate", RESULT, "--baseline", BASELINE, "-o"], SAVED / "gate-v1.json"),
    "baseline": (["baseline", RESULT, "--reason=again", "-o"], BASELINE),
    "report": (["report", RESULT, "--format=html", "-o"], None),
}


@pytest.fixture(params=SAVES)
def save(request, longpole):
    """Gives the arguments that replace the file "out", and a check that it is untouched."""
    longpole.plan({"duration": "20ms", "shards": 1, "backend": "epoll",
                   "jobs": [{"name": "a", "type": "cpu"}]})
    longpole.plan({"count": 3, "add": [{"name": "a", "run": ["true"]}]}, "grow.yaml")
    command, earlier = SAVES[request.param]
    earlier = earlier.read_bytes() if earlier else b"<!DOCTYPE html><title>longpole</title>"
    (longpole.dir / "out").write_bytes(earlier)
    return [*command, "out"], lambda: any(
        path.read_bytes() == earlier for path in longpole.dir.glob("out*"))


def fill_the_disk():
    """As on a full disk, a write is cut short and the next one fails."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (700, 700))


def test_a_full_disk_is_reported_and_leaves_the_earlier_file(longpole, save):
    args, is_untouched = save
    before = longpole.files()
    # The harness keeps output in files, which the limit would cut too.
    outcome = subprocess.run([BINARY, *args], cwd=longpole.dir, preexec_fn=fill_the_disk,
                             capture_output=True, text=True, timeout=60)
    assert outcome.returncode in (2, 3), outcome.stderr
    assert "write out: file too large" in outcome.stderr.lower()
    assert is_untouched()
    assert {name.removesuffix(".previous") for name in longpole.files()} == set(before)


def with_fault(longpole, args, call, fault):
    """Runs the command, with strace putting the fault in place of a system call."""
    env = environment_for_tracing()
    try:
        os.close(os.open(longpole.dir, os.O_WRONLY | os.O_TMPFILE))
    except OSError:
        pytest.skip("this file system has no O_TMPFILE")
    return subprocess.run(
        ["strace", "-e", f"trace={call}", "-e", f"inject={call}:{fault}", BINARY, *args],
        cwd=longpole.dir, env=env, capture_output=True, text=True, timeout=60)


def drafts(longpole):
    return list(longpole.dir.glob(".longpole*"))


@pytest.mark.parametrize("call", ["fsync", "linkat"], ids=["draft written", "draft flushed"])
def test_a_kill_while_saving_leaves_the_earlier_file_and_no_draft(longpole, save, call):
    args, is_untouched = save
    outcome = with_fault(longpole, args, call, "signal=KILL")
    assert outcome.returncode == -signal.SIGKILL, outcome.stderr
    assert is_untouched() and drafts(longpole) == []


def test_a_kill_at_the_last_moment_leaves_both_files_whole(longpole):
    shutil.copyfile(MERGED, longpole.dir / "out")
    outcome = with_fault(longpole, ["merge", RESULT, "-o", "out"], "/^rename", "signal=KILL")
    assert outcome.returncode == -signal.SIGKILL, outcome.stderr
    assert (longpole.dir / "out").read_bytes() == MERGED.read_bytes()
    assert [json.loads(draft.read_text())["kind"] for draft in drafts(longpole)] == ["load"]


def test_a_new_file_never_has_another_name(longpole):
    outcome = with_fault(longpole, ["merge", RESULT, "-o", "out"], "/^rename", "signal=KILL")
    assert outcome.returncode == 0, outcome.stderr
    assert json.loads((longpole.dir / "out").read_text())["kind"] == "load"


def test_where_a_file_cannot_be_linked_it_is_saved_through_a_named_draft(longpole):
    shutil.copyfile(MERGED, longpole.dir / "out")
    outcome = with_fault(longpole, ["merge", RESULT, "-o", "out"], "linkat", "error=ENOENT")
    assert outcome.returncode == 0 and "INJECTED" in outcome.stderr, outcome.stderr
    assert json.loads((longpole.dir / "out").read_text())["kind"] == "load"
    assert drafts(longpole) == []
