"""Loop devices on files of the test's own, and file systems on those. They need root."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from .waiting import wait_until

MIB = 1 << 20


def tool(*command):
    """Runs a system tool for its output; skips the test if it is missing or may not do this."""
    program = shutil.which(command[0], path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    if program is None:
        pytest.skip(f"{command[0]} is not installed")
    done = subprocess.run([program, *map(str, command[1:])], capture_output=True, text=True)
    if done.returncode != 0:
        pytest.skip(f"{command[0]} does not work here: {done.stderr.strip()}")
    return done.stdout.strip()


def undo(*command):
    """The kernel may hold on to a device for a moment after its last user has gone."""
    env = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    wait_until(lambda: subprocess.run(list(map(str, command)), env=env,
                                      capture_output=True).returncode == 0, " ".join(command[:1]))


@contextmanager
def attached(backing, *options):
    device = tool("losetup", "--find", "--show", *options, backing)
    try:
        yield Path(device)
    finally:
        undo("losetup", "--detach", device)


@contextmanager
def mounted(device):
    with tempfile.TemporaryDirectory(prefix="longpole-mount-") as folder:
        tool("mount", device, folder)
        try:
            yield Path(folder)
        finally:
            undo("umount", folder)


@contextmanager
def frozen(folder):
    tool("fsfreeze", "--freeze", folder)
    try:
        yield
    finally:
        undo("fsfreeze", "--unfreeze", folder)


def device_counters(device):
    """The kernel's own count of what the device has done."""
    numbers = Path("/sys/class/block", device.name, "stat").read_text().split()
    return {"reads": int(numbers[0]) + int(numbers[1]), "read_bytes": int(numbers[2]) * 512,
            "written_bytes": int(numbers[6]) * 512, "flushes": int(numbers[15])}


@pytest.fixture
def loop_device(disk_folder):
    """Makes a device of zeros, with losetup's options; gives its path."""
    if os.geteuid() != 0:
        pytest.skip("loop devices need root")
    with ExitStack() as stack:
        def make(size=32 * MIB, *options):
            backing = stack.enter_context(tempfile.NamedTemporaryFile(dir=disk_folder))
            backing.truncate(size)
            return stack.enter_context(attached(backing.name, *options))
        yield make


@pytest.fixture
def file_system(loop_device):
    """Makes and mounts "ext4" or "xfs" on a new loop device; gives the folder and the device."""
    with ExitStack() as stack:
        def make(kind, size=None, *options):
            device = loop_device(size or (320 if kind == "xfs" else 64) * MIB, *options)
            # Or ext4 writes its tables at some moment after mounting, which tests would count.
            eager = ["-E", "lazy_itable_init=0,lazy_journal_init=0"] if kind == "ext4" else []
            tool(f"mkfs.{kind}", "-q", *eager, device)
            return stack.enter_context(mounted(device)), device
        yield make
