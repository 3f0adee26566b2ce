"""The system calls of a run, as strace saw them. Requests show only on the epoll back end."""

import os
import re
import shutil
import subprocess
import tempfile
from collections import namedtuple
from pathlib import Path

import pytest

from . import seccomp
from .binary import BINARY, TIMEOUT_S

Request = namedtuple("Request", "op segments offset")


def environment_for_tracing():
    """Skips the test where strace cannot run."""
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    if subprocess.run(["strace", "true"], capture_output=True).returncode != 0:
        pytest.skip("this process may not trace its children")
    # LeakSanitizer cannot work in a traced process.
    return {**os.environ, "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}


class Trace:
    """Runs the binary to its end. `threads` has, for each thread, its calls as lines. The options
    are `forbid`, as for any start, and subprocess.run's."""

    def __init__(self, longpole, args, calls, forbid=(), **options):
        env = environment_for_tracing()
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(
                ["strace", "-ff", "-v", "-s0", "-o", f"{folder}/t", "-e", f"trace={calls}",
                 *seccomp.launcher(forbid), BINARY, *map(str, args)],
                cwd=longpole.dir, env=env, capture_output=True, text=True, timeout=TIMEOUT_S,
                **options)
            self.threads = [path.read_text().splitlines() for path in Path(folder).iterdir()]
        assert done.returncode == 0, done.stderr
        self.stdout = done.stdout

    def calls(self, name):
        return [line for lines in self.threads for line in lines if line.startswith(name)]

    def submissions(self):
        """For each thread that used kernel AIO, the list of requests in each io_submit."""
        threads = ([requests_in(line) for line in lines if line.startswith("io_submit")]
                   for lines in self.threads)
        return [thread for thread in threads if thread]


def requests_in(line):
    requests = []
    for block in line.split("aio_lio_opcode=IOCB_CMD_")[1:]:
        op = re.match(r"\w+", block)[0]
        sizes = re.findall(r"iov_len=(\d+)" if op.endswith("V") else r"aio_nbytes=(\d+)", block)
        offset = re.search(r"aio_offset=(\d+)", block)[1]
        requests.append(Request(op, [int(size) for size in sizes], int(offset)))
    return requests
