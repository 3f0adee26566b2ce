"""Runs the real binary in a folder of its own, and checks whatever comes out of it."""

import json
import os
import re
import shlex
import subprocess
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

import pytest
import yaml

from . import seccomp
from .invariants import check_result
from .waiting import wait_until

REPOSITORY = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("LONGPOLE", REPOSITORY / "build/longpole")).resolve()
TIMEOUT_S = 60

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")


@dataclass
class Outcome:
    status: int  # Negative: killed by that signal.
    stdout: str
    stderr: str
    result: Optional[dict]  # From --json, else from the file that -o named or that `run` saved.


class Process:
    """One start of the binary. Its output goes to files, so it never blocks on a full pipe."""

    def __init__(self, longpole, args, *, forbid=(), input="", env=None, **popen):
        self._longpole = longpole
        self._args = [str(arg) for arg in args]
        self._earlier_results = set(longpole.default_results())
        self._files = {name: tempfile.TemporaryFile() for name in ("stdin", "stdout", "stderr")}
        self._files["stdin"].write(input.encode())
        self._files["stdin"].seek(0)
        self.popen = subprocess.Popen(
            [*seccomp.launcher(forbid), BINARY, *self._args],
            env={**os.environ, **(env or {})},
            **{"cwd": longpole.dir, **self._files, **popen},
        )
        self.pid = self.popen.pid

    @property
    def stdout(self):
        return self._read("stdout")

    @property
    def stderr(self):
        return self._read("stderr")

    def signal(self, number):
        self.popen.send_signal(number)

    def wait_until(self, condition, what):
        """Like waiting.wait_until, but gives up at once if the process ends first."""
        def poll():
            ended = self.popen.poll() is not None
            value = condition()
            assert value or not ended, f"ended before {what}\n{self._transcript()}"
            return value
        return wait_until(poll, what)

    def shards(self):
        """The folder in /proc of each thread that a step has started."""
        try:
            return [name.parent for name in Path(f"/proc/{self.pid}/task").glob("*/comm")
                    if name.read_text().startswith("shard")]
        except OSError:  # A thread has just ended.
            return []

    def bytes_read_from_disk(self):
        return int(re.search(r"^read_bytes: (\d+)", Path(f"/proc/{self.pid}/io").read_text(),
                             re.M)[1])

    def open_files(self):
        """{/proc/PID/fd/N: what it points to}. Scratch files have no name, and show only here."""
        files = {}
        for link in Path(f"/proc/{self.pid}/fd").iterdir():
            try:
                files[link] = os.readlink(link)
            except FileNotFoundError:
                continue
        return files

    def wait(self, status=0, timeout=TIMEOUT_S):
        """Waits for the end. `status` is the exit status wanted, or a tuple of those allowed."""
        try:
            self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            self.popen.wait()
            pytest.fail(f"still running after {timeout} s\n{self._transcript()}")
        allowed = status if isinstance(status, tuple) else (status,)
        if SANITIZER_REPORT.search(self.stderr):
            pytest.fail(f"a sanitizer spoke\n{self._transcript()}")
        if self.popen.returncode not in allowed:
            pytest.fail(f"exit {self.popen.returncode}, not {status}\n{self._transcript()}")
        return Outcome(self.popen.returncode, self.stdout, self.stderr, self._result())

    def close(self):
        self.popen.kill()
        self.popen.wait()
        stderr = self.stderr
        for file in self._files.values():
            file.close()
        assert not SANITIZER_REPORT.search(stderr), stderr

    def _read(self, name):
        fd = self._files[name].fileno()
        return os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace")

    def _transcript(self):
        return f"$ longpole {shlex.join(self._args)}\n{self.stdout}{self.stderr}"

    def _result(self):
        if self.popen.returncode == 2:
            return None
        paths = set(self._longpole.default_results()) - self._earlier_results
        if "-o" in self._args and self._args[0] not in ("report", "baseline"):
            paths = {self._longpole.dir / self._args[self._args.index("-o") + 1]}
        result = None
        for path in paths:
            if path.is_file():
                result = self._longpole.load(path)
        if "--json" in self._args and "--dry-run" not in self._args and self.stdout:
            result = json.loads(self.stdout)
            check_result(result)
        return result


class Longpole:
    """The binary and the folder `dir` that it runs in, which is empty at first.

    The keyword options of a start are `forbid` (system calls that fail with EPERM), `input`
    (text for standard input), `env` (additions) and any of subprocess.Popen's.
    """

    def __init__(self, folder):
        self.dir = folder
        self._processes = []

    def __call__(self, *args, status=0, timeout=TIMEOUT_S, **options):
        """Runs a command to its end, checks its exit status and result; returns the Outcome."""
        return self.start(*args, **options).wait(status, timeout)

    def start(self, *args, **options):
        """Starts a command in the background. It is killed, at the latest, when the test ends."""
        self._processes.append(Process(self, args, **options))
        return self._processes[-1]

    def measure(self, *args, **options):
        """Runs a command with --json and returns its result."""
        return self(*args, "--json", **options).result

    def run(self, plan, *args, **options):
        """`longpole run` on a plan given as a dict or text; returns the result."""
        return self.measure("run", self.plan(plan), *args, **options)

    def plan(self, plan, name="plan.yaml"):
        """Writes a plan, from a dict or from text (dedented, from its first line that is not
        empty), and returns its name."""
        if isinstance(plan, str):
            text = textwrap.dedent(plan).lstrip("\n")
        else:
            text = yaml.safe_dump(plan, sort_keys=False)
        (self.dir / name).write_text(text)
        return name

    def serve(self, *args, **options):
        """Starts `longpole serve` on a free loopback port; the process has its `url`."""
        process = self.start("serve", "--listen", "127.0.0.1:0", *args, **options)
        process.url = process.wait_until(
            lambda: re.search(r"(http://\S+)\s", process.stdout), "the server's URL")[1]
        return process

    def load(self, path):
        """Reads and checks a saved result."""
        result = json.loads((self.dir / path).read_text())
        check_result(result)
        return result

    def default_results(self):
        return sorted(self.dir.glob("longpole-*.json"))

    def files(self):
        """Everything in the folder, hidden or not, as sorted relative paths."""
        return sorted(str(path.relative_to(self.dir)) for path in self.dir.rglob("*"))

    def close(self):
        for process in self._processes:
            process.popen.kill()
        for process in self._processes:
            process.close()
