"""Other tools' benchmarks in `baseline`, `gate`, `history` and `report`, and timed commands.

The samples in tests/fuzz/corpus/figures were written for this project, in each tool's format.
"""

import json
import shutil
import statistics
import subprocess
import sys

import pytest

from harness.binary import REPOSITORY

SAMPLES = REPOSITORY / "tests/fuzz/corpus/figures"


def record(longpole, path, status=0):
    longpole("baseline", path, "--reason", "x", "-o", "b.json", status=status)
    return json.loads((longpole.dir / "b.json").read_text()) if status == 0 else None


def altered(longpole, name, old, new):
    text = (SAMPLES / name).read_text()
    assert old in text
    (longpole.dir / name).write_text(text.replace(old, new))
    return name


@pytest.mark.parametrize("name, job, figures, repeats", [
    ("hyperfine", "sort big", {"wall_time_s": 0.2, "cpu_time_s": 0.19}, 3),
    ("google", "BM_Copy/64", {"wall_time_s": 2e-6, "cpu_time_s": 1.9e-6, "bytes_per_second": 3e7},
     3),
    ("google", "BM_Only", {"wall_time_s": 0.005, "cpu_time_s": 0.004}, 1),
    ("go", "BenchmarkParse/small-8", {"time_s": 2e-7, "bytes_per_second": 5e7,
                                      "allocated_bytes": 0, "allocations": 0}, 3),
    ("go", "example.test/b.BenchmarkOpen-8", {"time_s": 9e-6}, 1),
    ("go", "BenchmarkLoud-8", {"time_s": 7e-9}, 1),
    ("go-json", "BenchmarkPut-2", {"time_s": 4.5e-8}, 1),
    ("jmh", "a.Maps.get @ size=10", {"ops_per_second": 5500, "allocated_bytes": 24}, 3),
    ("jmh", "a.Maps.put", {"time_s": 3e-6}, 3),
    ("pytest", "test_a.py::test_sum[10]", {"time_s": 0.002}, 3),
    ("criterion", "fib 20", {"time_s": 2.6e-5}, 1),
    ("criterion", "a group/with a name that is long", {"time_s": 1.001e-3}, 1),
    ("criterion", "bench_sum", {"time_s": 1.81495e-5}, 1),
    ("criterion-json", "alu/add", {"time_s": 2e-8}, 3),
    ("criterion-estimates", "criterion", {"time_s": 1.2e-6}, 1),
    ("k6", "k6", {"http_req_duration_p50_ms": 20, "http_req_duration_p95_ms": 40,
                  "http_reqs_per_second": 100, "http_req_errors": 0.01, "checks_errors": 0.25,
                  "dropped_errors": 0}, 1),
    ("table", "load", {"Time (ms)": 12.5, "req/s": 800}, 3),
])
def test_each_tool_has_its_units_and_repeats(longpole, name, job, figures, repeats):
    baseline = record(longpole, SAMPLES / name)
    assert baseline["jobs"][job] == pytest.approx(figures)
    spread = baseline["spread"].get(job, {}).get(next(iter(figures)), {"runs": [0]})
    assert len(spread["runs"]) == repeats


@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.iterdir()))
def test_each_command_reads_each_tool(longpole, name):
    jobs = record(longpole, SAMPLES / name)["jobs"]
    longpole("gate", SAMPLES / name, "--baseline", "b.json", status=(0, 4))
    longpole("history", "add", SAMPLES / name)
    assert {series["job"] for series in longpole.measure("history", "show")["series"]} == set(jobs)
    report = longpole("report", SAMPLES / name, "--format", "csv").stdout
    assert all(job in report for job in jobs)


@pytest.mark.parametrize("name, old, new, status", [
    ("jmh", "ops/ms", "ops/s", 1),
    ("jmh", "ops/ms", "ops/us", 0),
    ("jmh", "us/op", "ms/op", 1),
    ("go", "0 allocs/op", "1 allocs/op", 1),
    ("go", "PASS", "--- FAIL: BenchmarkLoud-8", 3),
    ("hyperfine", '"exit_codes": [0, 0, 0]', '"exit_codes": [0, null, 0]', 3),
    ("k6", '"p(95)<50": false', '"p(95)<50": true', 1),
    ("k6", '"rate": 100', '"rate": 50', 1),
])
def test_worse_fails_and_a_failed_benchmark_never_passes(longpole, name, old, new, status):
    record(longpole, SAMPLES / name)
    longpole("gate", altered(longpole, name, old, new), "--baseline", "b.json", status=status)


def test_a_time_of_zero_is_no_gain(longpole):
    (longpole.dir / "old.csv").write_text("seconds\n2\n")
    (longpole.dir / "new.csv").write_text("seconds\n0\n")
    record(longpole, "old.csv")
    longpole("gate", "new.csv", "--baseline", "b.json", status=3)


def test_a_fault_in_a_file_has_its_place(longpole):
    name = altered(longpole, "jmh", '"scoreUnit": "us/op"', '"scoreUnit": 3')
    assert "jmh: [1].primaryMetric.scoreUnit" in longpole("report", name, status=2).stderr


@pytest.mark.skipif(not shutil.which("hyperfine"), reason="hyperfine is not installed")
def test_hyperfines_own_output(longpole):
    subprocess.run(["hyperfine", "-N", "-i", "-r", "3", "--export-json", "h.json", "true", "false"],
                   cwd=longpole.dir, check=True, capture_output=True)
    times = json.loads((longpole.dir / "h.json").read_text())["results"][0]["times"]
    jobs = record(longpole, "h.json")["jobs"]
    assert list(jobs) == ["true"]
    assert jobs["true"]["wall_time_s"] == pytest.approx(statistics.median(times))


@pytest.mark.skipif(not shutil.which("fio"), reason="fio is not installed")
@pytest.mark.parametrize("form, shown", [("json", "read_iops"), ("json+", "p99")])
def test_a_report_of_fios_own_output(longpole, form, shown):
    subprocess.run(["fio", "--name=j", "--ioengine=null", "--size=4M", f"--output-format={form}",
                    "--output=f.json"], cwd=longpole.dir, check=True)
    assert shown in longpole("report", "f.json").stdout


def compare(longpole, a, b, *args, status):
    return longpole.measure("compare", "--command-a", a, "--command-b", b, *args, status=status)


def metric(result, name):
    (found,) = [metric for metric in result["metrics"] if metric["name"] == name]
    return found


def test_a_comparison_stops_once_it_is_sure(longpole):
    """Memory decides, since no load on the machine changes it."""
    fill = f"{sys.executable} -S -c 'b\"x\" * (30 << 20)'"
    result = compare(longpole, "echo >> a", f"echo >> b; {fill}", "--band", "*_time_s=off",
                     status=1)
    order = result["compared"]["first"]
    assert (len(order), order.count("A")) == (8, 4)
    assert [len((longpole.dir / name).read_text()) for name in "ab"] == [9, 9]
    assert metric(result, "peak_memory_bytes")["got"] > 30 << 20


def test_a_comparison_has_wall_and_cpu_time(longpole):
    result = compare(longpole, "true", "sleep 0.05", "--pairs", "3", status=(0, 1, 4))
    assert metric(result, "wall_time_s")["got"] >= 0.05 > metric(result, "cpu_time_s")["got"]


def test_a_small_commands_memory_is_not_ours(longpole):
    """The shell reports its own peak, which the kernel counts afresh from its exec."""
    own = 'while read k v _; do [ $k != VmHWM: ] || echo $v > kib; done < /proc/$$/status'
    result = compare(longpole, own, own, "--pairs", "3", status=(0, 1, 4))
    assert metric(result, "peak_memory_bytes")["got"] == pytest.approx(
        1024 * int((longpole.dir / "kib").read_text()), abs=1 << 20)


def test_a_command_that_fails_is_never_faster(longpole):
    result = compare(longpole, "true", "echo >> n; [ $(wc -l < n) -lt 4 ] || cat none", status=1)
    assert result["metrics"] == []
    assert result["failures"][0].startswith("command B exited with status 1: cat: none")
    assert compare(longpole, "kill -9 $$", "true", status=3)["error"] == (
        "command A was killed by SIGKILL")


def test_a_commands_secrets_are_not_saved(longpole):
    result = compare(longpole, "true --token hunter2", "false", status=1)
    assert "hunter2" not in json.dumps(result)
