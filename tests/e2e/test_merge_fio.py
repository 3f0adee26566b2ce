"""`longpole merge` on what real fio prints, and on the layouts of its older versions."""

import json
import re
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from harness.results import only_row
from harness.waiting import wait_until

needs_fio = pytest.mark.skipif(not shutil.which("fio"), reason="fio is not installed")
JOB = ["--name=j", "--ioengine=null", "--size=4m"]


def fio(longpole, name, *args, form="json+"):
    """Saves fio's output, and returns its last document."""
    text = subprocess.run(["fio", f"--output-format={form}", *args], cwd=longpole.dir,
                          capture_output=True, text=True, timeout=60).stdout
    (longpole.dir / name).write_text(text)
    return json.JSONDecoder().raw_decode(text, text.rindex('{\n  "fio version"'))[0]


@needs_fio
@pytest.mark.parametrize("option, op, kind", [
    ("--iodepth=1", "read", "clat"), ("--lat_percentiles=1", "read", "lat"),
    ("--unified_rw_reporting=1", "mixed", "clat"), ("--unified_rw_reporting=both", "read", "clat")])
def test_the_figures_are_fios_own(longpole, option, op, kind):
    theirs = fio(longpole, "a", *JOB, option, form="normal,json+")["jobs"][0][op]
    result = longpole.measure("merge", "a")
    row, wanted = only_row(result), theirs[f"{kind}_ns"]
    assert (row["op"], row["ok"], row["bytes"]) == (op, 1024, 4 << 20)
    assert row["per_second"] == pytest.approx(theirs["iops"])
    assert (row["latency"]["min_ns"], row["latency"]["max_ns"]) == (wanted["min"], wanted["max"])
    for p in (50, 90, 99):
        assert row["latency"][f"p{p}_ns"] == pytest.approx(
            wanted["percentile"][f"{p}.000000"], rel=1 / 128)
    assert result["inputs"][0]["latency"] == kind


@needs_fio
def test_clones_and_files_add_up(longpole):
    fio(longpole, "a", *JOB, "--numjobs=3")
    fio(longpole, "b", *JOB, "--numjobs=2", "--group_reporting")
    row = only_row(longpole.measure("merge", "a", "b"))
    assert [(s["agent"], s["ok"]) for s in row["sources"]] == [("a", 3072), ("b", 2048)]

    (longpole.dir / "both").write_text("".join((longpole.dir / n).read_text() for n in "ab"))
    assert "another run starts here" in longpole("merge", "both", status=2).stderr


@needs_fio
def test_only_the_last_status_counts(longpole):
    last = fio(longpole, "a", "--status-interval=1", *JOB, "--rate_iops=400")["jobs"][0]
    result = longpole.measure("merge", "a")
    assert only_row(result)["ok"] == last["read"]["total_ios"] == 1024
    assert result["inputs"][0]["records"]["left_out"]["earlier_status"] >= 1
    cut = (longpole.dir / "a").read_text()[:-100]
    assert "ends inside a status" in longpole("merge", "-", input=cut, status=3).stderr


@needs_fio
def test_a_run_killed_between_status_reports_is_incomplete(longpole):
    output = longpole.dir / "a"
    with output.open("w") as file, subprocess.Popen(
            ["fio", "--output-format=json+", "--status-interval=1", *JOB, "--thread",
             "--rate_iops=2"], cwd=longpole.dir, stdout=file) as running:
        try:
            found = wait_until(lambda: re.match(r'(?s).*"eta" : [1-9]\d{0,5},.*?\n}\n',
                                                output.read_text()), "a report with an estimate")
        finally:
            running.kill()
    assert "still to run" in longpole("merge", "-", input=found[0], status=3).stderr


@needs_fio
def test_clients_are_sources_and_their_total_is_left_out(longpole):
    (longpole.dir / "j.fio").write_text("[j]\nioengine=null\nsize=4m\nnumjobs=2\n")
    with ExitStack() as stack:
        for host in "xy":
            server = stack.enter_context(subprocess.Popen(
                ["fio", f"--server=sock:{host}"], cwd=longpole.dir, stdout=subprocess.DEVNULL))
            stack.callback(server.kill)
            wait_until((longpole.dir / host).exists, "fio's socket")
        fio(longpole, "a", "--client=sock:x", "j.fio", "--client=sock:y", "j.fio")
    result = longpole.measure("merge", "a")
    assert {s["agent"]: s["ok"] for s in only_row(result)["sources"]} == {"a:x": 2048, "a:y": 2048}
    assert result["inputs"][0]["records"] == {"read": 5, "used": 4, "left_out": {"all_clients": 1}}


@needs_fio
@pytest.mark.parametrize("form, option, cure", [
    ("json", "--iodepth=1", "--output-format=json+"), ("json+", "--gtod_reduce=1", "gtod_reduce"),
    ("json+", "--clat_percentiles=0", "--clat_percentiles=1")])
def test_without_bins_the_cure_is_named(longpole, form, option, cure):
    fio(longpole, "a", *JOB, option, form=form)
    assert cure in longpole("merge", "a", status=2).stderr


def document(read, version="3.33", **job):
    read = {"io_bytes": 8, "iops": 2, "runtime": 1000, **read}
    jobs = [{"jobname": "j", "error": 0, "read": read, **job}]
    return json.dumps({"fio version": f"fio-{version}", "timestamp": 1_700_000_000, "jobs": jobs})


def clat(bins, low, high):
    return {"min": low, "max": high, "mean": (low + high) / 2, "bins": bins}


# Bucket 200 is the ninth from 256, each 4 wide: 288 to 291, with the middle 290.
@pytest.mark.parametrize("version, bins", [
    ("2.17", {"0": 0, "100": 1, "200": 2, "FIO_IO_U_PLAT_BITS": 6, "FIO_IO_U_PLAT_VAL": 64}),
    ("2.20", {"100": 1, "290": 2})])
def test_older_layouts_count_microseconds_and_kibibytes(longpole, version, bins):
    text = document({"clat": clat(bins, 100, 291)}, version)
    row = only_row(longpole.measure("merge", "-", input=text))
    assert (row["ok"], row["bytes"], row["latency"]["min_ns"]) == (3, 8192, 100_000)
    assert row["latency"]["p50_ns"] == pytest.approx(290_000, rel=1 / 1024)


@pytest.mark.parametrize("later_bins, ok, left_out", [
    ({"100": 3, "101": 1}, 4, {"earlier_status": 1}), ({"100": 1, "101": 3}, 6, {})])
def test_a_clients_status_is_told_from_a_clone(longpole, later_bins, ok, left_out):
    entries = [json.loads(document({"clat_ns": clat(bins, 100, 101)}, hostname="h"))["jobs"][0]
               for bins in ({"100": 2}, later_bins)]
    result = longpole.measure("merge", "-", input=json.dumps({"client_stats": entries}))
    assert (only_row(result)["ok"], result["inputs"][0]["records"]["left_out"]) == (ok, left_out)


def test_the_last_bucket_is_a_lower_bound(longpole):
    text = document({"clat_ns": clat({"100": 1, "17112760320": 9}, 100, 40 * 10**9)})
    latency = only_row(longpole.measure("merge", "-", input=text))["latency"]
    assert (latency["at_least_ns"], latency["max_ns"]) == (17112760320, 40 * 10**9)
    assert "p99 at least 17.1 s" in longpole("merge", "-", input=text).stdout


@pytest.mark.parametrize("before, job, cause", [
    ("fio: terminating on signal 2\n", {}, "ended by a signal"),
    ("fio: io_u error on file hunter2\n", {"error": 5}, "Input/output error"),
    ("", {"job options": {"time_based": "1", "runtime": "30", "http_pass": "hunter2"}}, "of 30 s")])
def test_a_run_that_did_not_finish_is_incomplete(longpole, before, job, cause):
    text = before + document({"clat_ns": clat({"100": 2}, 100, 100)}, **job)
    outcome = longpole("merge", "-", "--json", input=text, status=3)
    assert cause in outcome.result["error"] and "hunter2" not in outcome.stdout + outcome.stderr
    assert only_row(outcome.result)["failed"] == (None if "error" in job else 0)


@pytest.mark.parametrize("latency", [
    clat({"x": 2}, 1, 1), clat({"1": -2}, 1, 1), {**clat({"1": 2}, 1, 1), "N": 4}])
def test_damaged_bins_are_refused_with_their_place(longpole, latency):
    stderr = longpole("merge", "-", input="\n" + document({"clat_ns": latency}), status=2).stderr
    assert "standard input:2: jobs[0].read.clat_ns" in stderr


def test_an_early_status_taken_in_the_middle_of_a_sample_costs_nothing(longpole):
    reports = [{**clat({"100": 2}, 100, 100), "N": 3}, clat({"100": 5}, 100, 100)]
    text = "\n".join(document({"clat_ns": latency}) for latency in reports)
    assert only_row(longpole.measure("merge", "-", input=text))["ok"] == 5


def test_an_earlier_copy_of_a_status_file_would_count_twice(longpole):
    def save(name, reports, first=100):
        (longpole.dir / name).write_text("".join(
            document({"clat_ns": clat({str(first): n, "120": n}, first, 120)}) + "\n"
            for n in range(1, reports + 1)))
        return name

    late = save("late", 3)
    for reports in 1, 2:
        stderr = longpole("merge", save("early", reports), late, status=2).stderr
        assert "same measurement as early" in stderr
    assert only_row(longpole.measure("merge", save("other", 2, first=101), late))["ok"] == 4 + 6
