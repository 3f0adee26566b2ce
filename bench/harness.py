"""What the benchmarks share: measuring a child process, interleaved rounds, and their table.

A machine's speed drifts, so two programs are compared only within a round, and a figure is the
median of the rounds' ratios with their range.
"""

import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, TypeVar, Union

T = TypeVar("T")
Command = Sequence[Union[str, int, Path]]

DEFAULT_BINARY = Path(__file__).resolve().parents[1] / "build/longpole"


def require(program: str, package: str) -> str:
    """The program's path; ends the benchmark if it is not installed."""
    path = shutil.which(program, path=os.environ.get("PATH", "") + ":/usr/sbin")
    if path is None:
        sys.exit(f"this benchmark needs {program}, from the package {package}")
    return path


def pinned(command: Command, cpu: Optional[int]) -> list[str]:
    """The command as text, confined to one CPU unless that is None."""
    return [*([] if cpu is None else ["taskset", "-c", str(cpu)]), *map(str, command)]


@dataclass(frozen=True)
class Run:
    """A finished child, with its threads and the children that it waited for."""

    stdout: str
    wall_s: float
    cpu_s: float  # User and system.
    peak_bytes: int  # Resident; kernel memory, such as socket buffers, is not in it.


def run(command: Command, cpu: Optional[int] = None, statuses: Sequence[int] = (0,)) -> Run:
    """Runs a command to its end; ends the benchmark if it fails."""
    with tempfile.TemporaryDirectory() as folder:
        stdout, stderr, peak = (Path(folder, name) for name in ("stdout", "stderr", "peak"))
        # A child's peak starts at its parent's size, so a small parent has to take it.
        words = pinned([require("time", "time"), "-f", "%M", "-o", peak, *command], cpu)
        start_s = time.monotonic()
        with stdout.open("w") as out, stderr.open("w") as err:
            child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        _, status, usage = os.wait4(child.pid, 0)
        wall_s = time.monotonic() - start_s
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in statuses:
            sys.exit(f"exit {child.returncode} from {shlex.join(map(str, command))}\n"
                     f"{stderr.read_text()}")
        return Run(stdout.read_text(), wall_s, usage.ru_utime + usage.ru_stime,
                   int(peak.read_text().split()[-1]) * 1024)


def cpu_so_far_s(pid: int) -> float:
    """The CPU time of a running process's living threads."""
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def interleave(contenders: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """Runs each contender once a round. They take turns at going first."""
    names = list(contenders)
    samples: dict[str, list[T]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(contenders[name]())
    return samples


@dataclass(frozen=True)
class Spread:
    """Formats as "median (low to high)", each with the format given."""

    median: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.median:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def spread(values: Iterable[float]) -> Spread:
    ordered = sorted(values)
    return Spread(statistics.median(ordered), ordered[0], ordered[-1])


def ratios(ours: Sequence[float], theirs: Sequence[float]) -> Spread:
    """Ours over theirs, round by round."""
    return spread(a / b for a, b in zip(ours, theirs, strict=True))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cells) + " |"
    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def machine() -> str:
    """The processor, its count and the kernel, to stand beside the figures."""
    models = [line.partition(":")[2].strip()
              for line in Path("/proc/cpuinfo").read_text().splitlines()
              if line.startswith("model name")]
    model = models[0] if models else os.uname().machine
    return f"{model}, {len(os.sched_getaffinity(0))} CPUs, Linux {os.uname().release}"
