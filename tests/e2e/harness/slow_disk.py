"""The disk with set delays of tests/slow_disk. It needs root, FUSE and libfuse3-dev."""

import os
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

from .binary import REPOSITORY

Request = namedtuple("Request", "op offset size depth")


class SlowDisk:
    """`fs` is ext4 on a loop device whose file is in `fuse`, the delaying file system."""

    def __init__(self, fs, fuse, delays, log):
        self.fs, self.fuse, self.delays, self.log = map(Path, (fs, fuse, delays, log))

    def delay(self, read_us=0, write_us=0, flush_us=0, fault=0):
        self.delays.write_text(f"{read_us} {write_us} {flush_us} {fault}")

    def take(self, op):
        """The requests of one kind (R, W or F) since the last call."""
        lines = [line.split() for line in self.log.read_text().splitlines()]
        self.log.write_text("")
        return [Request(kind, *map(int, numbers)) for kind, *numbers in lines if kind == op]


@pytest.fixture
def slow_disk():
    if os.geteuid() != 0:
        pytest.skip("the slow disk needs root")
    # The shell holds the disk's mount namespace until its input ends, and is the way into it.
    with subprocess.Popen(
            [REPOSITORY / "tests/slow_disk/on-slow-disk", "0", "0", "0", "sh", "-c",
             "echo $$ $FS $FUSE $DELAYS $LOG; exec cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        words = holder.stdout.readline().split()
        if not words:
            pytest.skip("the slow disk needs FUSE, libfuse3-dev, loop devices and mount namespaces")
        disk = SlowDisk(*(f"/proc/{words[0]}/root{path}" for path in words[1:]))
        disk.log.write_text("")  # Mounting reads some.
        yield disk
