"""What a provider has made on this machine, seen from outside: its journal and its processes."""

import json
import os
from pathlib import Path

import pytest


@pytest.fixture
def no_cloud(monkeypatch):
    """Keeps a test from any cloud that the user's environment names."""
    for name in [name for name in os.environ if name.startswith("OS_")]:
        monkeypatch.delenv(name)


def journal_lines(state_folder):
    """The whole lines of the provider's journal; empty before there is one."""
    for path in state_folder.glob("*.journal"):
        if path.name.count(".") == 1:
            return [json.loads(line) for line in path.read_text().split("\n")[:-1]]
    return []


def processes(state_folder):
    """{name: pid} of the processes in that journal."""
    fields = [line.get("fields", {}) for line in journal_lines(state_folder)]
    return {each["name"]: int(each["pid"]) for each in fields if "pid" in each}


def await_processes(process, state_folder, last):
    """The same, once the one named `last` runs its own program and not the coordinator's copy."""
    def started():
        pids = processes(state_folder)
        return last in pids and last in command_line(pids[last]) and pids
    return process.wait_until(started, f"the start of {last}")


def command_line(pid):
    return Path(f"/proc/{pid}/cmdline").read_text().split("\0")


def stat_fields(pid):
    """Those of /proc/PID/stat after the name, the state first."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()


def runs(pid):
    """The first thread shows as a zombie while others are still ending."""
    try:
        fields = stat_fields(pid)
    except OSError:
        return False
    return fields[0] not in "ZX" or int(fields[17]) > 1
