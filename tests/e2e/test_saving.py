"""A full disk or kill -9 while saving leaves the earlier file as it was."""

import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness.binary import BINARY, REPOSITORY

SAVED = Path(__file__).with_name("saved")
RESULT = SAVED / "load-v1.json"
BASELINE = SAVED / "baseline-v1.json"

# The command up to the name of its output, and what that file held before.
SAVES = {
    "run": (["run", "plan.yaml", "-o"], RESULT),
    "grow": (["grow", "grow.yaml", "-o"], RESULT),
    "merge": (["merge", RESULT, "-o"], RESULT),
    "scale": (["scale", SAVED / "grow-v1.json", "-o"], RESULT),
    "tasks": (["tasks", REPOSITORY / "examples/ci-tasks.csv", "-o"], RESULT),
    "gate": (["gate", RESULT, "--baseline", BASELINE, "-o"], SAVED / "gate-v1.json"),
    "baseline": (["baseline", RESULT, "--reason=again", "-o"], BASELINE),
    "report": (["report", RESULT, "--format=html", "-o"], RESULT),
}


@pytest.fixture(params=SAVES)
def save(request, longpole):
    """Gives the arguments that replace the file "out", and a check that it is untouched."""
    longpole.plan({"duration": "20ms", "shards": 1, "backend": "epoll",
                   "jobs": [{"name": "a", "type": "cpu"}]})
    longpole.plan({"count": 3, "add": [{"name": "a", "run": ["true"]}]}, "grow.yaml")
    command, earlier = SAVES[request.param]
    shutil.copyfile(earlier, longpole.dir / "out")
    return [*command, "out"], lambda: (longpole.dir / "out").read_bytes() == earlier.read_bytes()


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
    assert is_untouched() and longpole.files() == before


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
@pytest.mark.parametrize("call", ["fchmod", "/^rename"], ids=["draft empty", "draft written"])
def test_a_kill_while_saving_leaves_the_earlier_file(longpole, save, call):
    if subprocess.run(["strace", "true"], capture_output=True).returncode != 0:
        pytest.skip("strace may not trace here")
    args, is_untouched = save
    outcome = subprocess.run(
        ["strace", "-e", f"trace={call}", "-e", f"inject={call}:signal=KILL", BINARY, *args],
        cwd=longpole.dir, capture_output=True, text=True, timeout=60)
    assert outcome.returncode == -signal.SIGKILL, outcome.stderr
    assert len(list(longpole.dir.glob(".longpole-*.tmp"))) == 1, "killed before it began to save"
    assert is_untouched()
