"""Runs a build's cmocka programs and then pytest, and ends with one count over both.

    run_tests.py BUILD_DIR [PYTEST_ARGUMENT]...
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

UNIT_TIMEOUT_S = 300
CPUS = len(os.sched_getaffinity(0))

Tally = Counter[str]  # Of "passed", "failed" and "skipped".


def charge_silent_failure(tally: Tally, status: int) -> Tally:
    """A crash, a leak found at exit or a run of no test fails without naming a test."""
    if not tally["failed"] and (status != 0 or not any(tally.values())):
        tally["failed"] = 1
    return tally


def count_tap(output: str) -> Tally:
    tally: Tally = Counter()
    for verdict, rest in re.findall(r"^(ok|not ok) \d+(.*)", output, re.MULTILINE):
        if "# SKIP" in rest:
            tally["skipped"] += 1
        else:
            tally["passed" if verdict == "ok" else "failed"] += 1
    return tally


def count_junit(report: Path) -> Tally:
    tally: Tally = Counter()
    for case in ElementTree.parse(report).iter("testcase"):
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            tally["failed"] += 1
        else:
            tally["skipped" if "skipped" in tags else "passed"] += 1
    return tally


def summary(tally: Tally) -> str:
    skipped = f", {tally['skipped']} skipped" if tally["skipped"] else ""
    return f"{tally['passed']} passed, {tally['failed']} failed{skipped}"


def unit_programs(build: Path) -> list[Path]:
    """Asks CTest, since the folder also holds programs whose source has since been removed."""
    listing = subprocess.check_output(["ctest", "--show-only=json-v1"], cwd=build)
    return [build / "unit" / test["name"] for test in json.loads(listing)["tests"]]


def run_unit_program(program: Path, timeout_s: float = UNIT_TIMEOUT_S) -> Tally:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            status = subprocess.call([program], stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                     env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"},
                                     timeout=timeout_s)
            ending = f"exit status {status}"
        except subprocess.TimeoutExpired:
            status, ending = 1, f"still running after {timeout_s} s"
        log.seek(0)
        output = log.read()
    tally = charge_silent_failure(count_tap(output), status)
    if tally["failed"]:
        print(f"{output}{program.name} FAILED ({ending})", flush=True)
    else:
        print(f"{program.name} ({summary(tally)})", flush=True)
    return tally


def run_pytest(binary: Path, arguments: list[str]) -> Tally:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "junit.xml")
        status = subprocess.call(
            [sys.executable, "-m", "pytest", *arguments, f"--junitxml={report}"],
            env={**os.environ, "LONGPOLE": str(binary)})
        return charge_silent_failure(count_junit(report) if report.exists() else Counter(), status)


def main(build: Path, pytest_arguments: list[str]) -> int:
    tally: Tally = Counter()
    with ThreadPoolExecutor(CPUS) as pool:
        tally = sum(pool.map(run_unit_program, unit_programs(build)), tally)
    if find_spec("xdist"):  # The tests mostly wait. A later -n wins.
        pytest_arguments = ["-n", str(min(3 * CPUS, 12)), *pytest_arguments]
    tally += run_pytest(build / "longpole", pytest_arguments)
    print(summary(tally))
    return 1 if tally["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
