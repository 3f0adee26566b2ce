"""Ways for a test to hold when the machine stops for a second, or its disk or CPU is busy."""

import signal
import threading
import time
from pathlib import Path

from .plans import plan
from .scripted import response
from .waiting import wait_until


def counted(job, limit, **keys):
    """A plan that ends by count. A closed loop sends nothing if a stall covers its window."""
    return plan({**job, "limit": limit}, duration="50s", **keys)


def suspend(process, length_s):
    """Keeps every thread stopped for this long. The others run on until the one that takes the
    signal gets a CPU, or is back from the disk, so the time starts when all have stopped."""
    def all_stopped():
        try:
            return all(stat.read_text().rsplit(")", 1)[1].split()[0] in "TZ"
                       for stat in Path(f"/proc/{process.pid}/task").glob("*/stat"))
        except OSError:  # A thread has just ended.
            return False

    process.signal(signal.SIGSTOP)
    wait_until(all_stopped, "every thread to stop")
    time.sleep(length_s)
    process.signal(signal.SIGCONT)


def freeze_at(number, length_s):
    """A script that answers at once, but nothing for length_s from the request of this number on.
    By count, so that no stall can carry the load past the freeze."""
    began_s = []

    def script(request):
        if request.number >= number:
            if not began_s:
                began_s.append(time.monotonic())
            time.sleep(max(began_s[0] + length_s - time.monotonic(), 0))
        return response()
    return script


class HoldFirstAnswer:
    """A script that keeps a step from ending: its first answer waits for release()."""

    def __init__(self):
        self._released = threading.Event()
        self.release = self._released.set

    def __call__(self, request):
        if request.number == 0:
            self._released.wait(50)
        return response()


class HoldLoad:
    """A `probe` that keeps a run staged, and its load from starting, until release()."""

    def __init__(self, folder):
        flag = folder / "released"
        self.release = flag.touch
        self.probe = {"name": "gate", "within": "50s", "every": "1h", "run": [
            "timeout", "50", "sh", "-c", 'until [ -e "$0" ]; do sleep 0.02; done', str(flag)]}
