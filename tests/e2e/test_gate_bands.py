"""One run against a baseline: the bands, what is not gated, and what never passes."""

import os
import xml.etree.ElementTree as xml

import pytest

from harness.gates import (direction, fio_file, fio_job, gate, load_file, load_row, load_step,
                           metric, plain_baseline, read, record, save, verdicts)
from harness.plans import http_job, plan
from harness.results import warning_codes

STATUS = {"ok": 0, "warn": 0, "unmeasured": 0, "fail": 1, "inconclusive": 4}
# How far a figure moved the bad way, in thousandths of the baseline.
EDGES = [(-900, "ok"), (-251, "ok"), (-101, "ok"), (0, "ok"), (99.999, "ok"), (100, "ok"),
         (100.001, "warn"), (249.999, "warn"), (250, "warn"), (250.001, "fail"), (900, "fail")]


@pytest.mark.parametrize("moved, verdict", EDGES)
@pytest.mark.parametrize("op", ["read", "write"])
@pytest.mark.parametrize("figure, sign", [("iops", -1), ("p99_9_ms", 1)])
def test_each_band_edge_is_exclusive_in_both_directions(longpole, figure, sign, op, moved, verdict):
    want = {"iops": 1000, "p99_9_ms": 1}
    got = {**want, figure: want[figure] * (1000 + sign * moved) / 1000}
    plain_baseline(longpole, j={f"{op}_{name}": value for name, value in want.items()})
    result = gate(longpole, fio_file(longpole, fio_job(**{op: direction(**got)})),
                  status=STATUS[verdict])
    judged = metric(result, f"{op}_{figure}")
    assert (result["verdict"], judged["verdict"]) == (verdict, verdict)
    assert judged["regression"] == pytest.approx(moved / 1000)
    assert (judged["got"], judged["want"]) == pytest.approx((got[figure], want[figure]))
    assert len(result["metrics"]) == 2, "the idle direction is left out"


@pytest.mark.parametrize("before, failed, verdict", [
    (0, 0, "ok"), (0, 100, "ok"), (0, 101, "warn"), (0, 1000, "warn"), (0, 1001, "fail"),
    (0.5, 50_100, "ok"), (0.5, 51_001, "fail"), (0.5, 0, "ok"),
])
def test_the_bands_of_errors_are_absolute(longpole, before, failed, verdict):
    plain_baseline(longpole, web={"http_errors": before})
    run = load_file(longpole, load_step(load_row(failed=failed)))
    (judged,) = gate(longpole, run, status=STATUS[verdict])["metrics"]
    assert (judged["verdict"], judged["absolute"]) == (verdict, True)
    assert judged["regression"] == pytest.approx(failed / 100_000 - before)


@pytest.mark.parametrize("bands, iops, tail", [
    (["read_iops=20%,40%"], "warn", "fail"),
    (["*=0.3,0.5"], "ok", "ok"),
    (["*=0.3,0.5", "j:*_p99_9_ms=5%,10%"], "ok", "fail"),
    (["other:*=50%,60%"], "fail", "fail"),
    (["read_p99_9_ms=off", "read_iops=30%,30%"], "ok", None),
])
def test_bands_can_be_set_for_each_metric(longpole, bands, iops, tail):
    plain_baseline(longpole, j={"read_iops": 1000, "read_p99_9_ms": 10})
    run = fio_file(longpole, fio_job(read=direction(700, 13)))
    result = gate(longpole, run, *(f"--band={band}" for band in bands), status=(0, 1))
    assert (verdicts(result)["read_iops"], verdicts(result).get("read_p99_9_ms")) == (iops, tail)
    assert ("ignored" in warning_codes(result)) == bands[0].startswith("other")


def test_a_baseline_of_zeros_gates_nothing_and_says_so(longpole):
    zeros = dict.fromkeys(["read_iops", "write_iops", "read_p99_9_ms", "write_p99_9_ms"], 0)
    plain_baseline(longpole, **{"randwrite-4k": zeros, "randrw-70-30-4k": zeros})
    run = fio_file(longpole, fio_job("randwrite-4k", write=direction(5000, 2)))
    outcome = longpole("gate", run, "--baseline", "baseline.json", "-o", "gate.json")
    assert outcome.stdout.startswith("UNMEASURED: NOTHING WAS GATED")
    assert "NOTHING WAS GATED" in outcome.stderr
    assert outcome.result["verdict"] == "unmeasured"
    assert [(each["got"], each["regression"]) for each in outcome.result["metrics"]] == [
        (5000, None), (2, None)]
    gate(longpole, run, "--strict", status=3)


@pytest.mark.parametrize("want, got, reason", [
    (None, direction(1000, 50), "no_baseline"),
    (0, direction(1000, 50), "no_baseline"),
    (1, direction(1000), "not_reported"),
    (1, direction(1000, 0), "not_reported"),
    (1, direction(1000, 50, samples=1_500), "few_samples"),
    (20_000, direction(1000, 17112.760320), "lower_bound"),
])
def test_what_cannot_be_compared_is_unmeasured(longpole, want, got, reason):
    plain_baseline(longpole, j={"read_iops": 1000, "read_p99_9_ms": want})
    run = fio_file(longpole, fio_job(read=got))
    result = gate(longpole, run)
    tail = metric(result, "read_p99_9_ms")
    assert (result["verdict"], tail["verdict"], tail["reason"]) == ("ok", "unmeasured", reason)
    headline = longpole("gate", run, "--baseline=baseline.json").stdout.split("Not checked")[0]
    assert "1 metric was not checked" in " ".join(headline.split())
    gate(longpole, run, "--strict", status=3)


def test_ten_samples_beyond_a_percentile_are_enough(longpole):
    plain_baseline(longpole, j={"read_iops": 1000, "read_p99_9_ms": 1})
    run = fio_file(longpole, fio_job(read=direction(1000, 50, samples=10_000)))
    gate(longpole, run, "--strict", status=1)
    gate(longpole, fio_file(longpole, fio_job(read=direction(1000, 50, samples=9_999))), status=4)


def test_a_missing_job_never_passes_unless_its_bands_are_off(longpole):
    figures = {"read_iops": 1000, "read_p99_9_ms": 1}
    plain_baseline(longpole, j=figures, k=figures)
    j, k = (fio_file(longpole, fio_job(job, direction(1000, 1)), name=f"{job}.json")
            for job in "jk")
    result = gate(longpole, j, "--junit=g.xml", status=3)
    assert (result["verdict"], result["missing_jobs"]) == ("unmeasured", ["k"])
    root = xml.parse(longpole.dir / "g.xml").getroot()
    assert root.attrib == {"name": "longpole", "tests": root.get("tests"), "failures": "1",
                           "errors": "0"}, "Jenkins's schema allows no count of the skipped here"
    gate(longpole, j, "--band=k:*=off", "--strict")
    slow = fio_file(longpole, fio_job(read=direction(500, 1)))
    assert gate(longpole, slow, "--strict", status=1)["missing_jobs"] == ["k"]
    gate(longpole, j, k, "--strict")


def test_an_idle_direction_is_left_out_with_a_warning(longpole):
    plain_baseline(longpole, j={"read_iops": 9, "write_iops": 1000, "write_p99_9_ms": 1})
    result = gate(longpole, fio_file(longpole, fio_job(write=direction(1000, 1))), "--strict")
    assert set(verdicts(result)) == {"write_iops", "write_p99_9_ms"}
    assert "idle" in warning_codes(result)


def test_a_rate_of_zero_fails_only_if_we_measured_it(longpole):
    plain_baseline(longpole, j={"read_iops": 1000})
    theirs = gate(longpole, fio_file(longpole, fio_job(read=direction(0))))
    assert metric(theirs, "read_iops")["verdict"] == "unmeasured"
    plain_baseline(longpole, web={"http_per_second": 1000})
    ours = gate(longpole, load_file(longpole, load_step(load_row(per_second=0))), status=1)
    assert metric(ours, "http_per_second")["regression"] == 1


def test_latency_is_gated_and_not_service_time(longpole):
    record(longpole, load_file(longpole, load_step(load_row(latency_ns=1000))))
    run = load_file(longpole, load_step(load_row(latency_ns=2000, service_ns=1000)))
    assert metric(gate(longpole, run, status=1), "http_p99_ms")["got"] == 0.002


@pytest.mark.parametrize("step, fields, status, verdict", [
    ({}, {"status": "interrupted"}, 3, "unmeasured"),
    ({}, {"status": "incomplete", "error": "a disk error"}, 3, "unmeasured"),
    ({"reported": 0}, {}, 3, "unmeasured"),
    ({"broken": True}, {}, 1, "fail"),
])
def test_a_run_that_failed_never_passes_nor_becomes_a_baseline(longpole, step, fields, status,
                                                               verdict):
    good = load_file(longpole, load_step(load_row()), name="good.json")
    bad = load_file(longpole, load_step(load_row(), **step), **fields)
    record(longpole, good)
    before = read(longpole, "baseline.json")
    assert gate(longpole, good, bad, status=status)["verdict"] == verdict
    record(longpole, bad, status=status)
    assert read(longpole, "baseline.json") == before


def test_a_breached_probe_fails_whatever_the_figures(longpole):
    probes = [{"name": "alive", "run": ["false"]}]
    longpole.run(plan(http_job(rate=50), probes=probes), "-o", "run.json", status=1)
    plain_baseline(longpole, web={"http_per_second": 0.001})
    result = gate(longpole, "run.json", status=(1, 3))
    assert result["verdict"] == "fail"
    assert 'probe "alive"' in result["failures"][0]


def progression(longpole, values, broken=None, slow=None):
    steps = [load_step(load_row(value * 100, 2000 if value == slow else 1000), value,
                       broken=value == broken) for value in values]
    return load_file(longpole, *steps, vary=[{"key": "web.parallelism", "unit": "count"}])


def test_steps_are_matched_by_value(longpole):
    record(longpole, progression(longpole, [1, 4, 16, 64], broken=64))
    assert list(read(longpole, "baseline.json")["jobs"]) == [
        "steps", "web @ parallelism=1", "web @ parallelism=4", "web @ parallelism=16"]
    gate(longpole, progression(longpole, [1, 4, 16, 64], broken=64), "--strict")
    result = gate(longpole, progression(longpole, [4, 8, 16, 64], broken=64, slow=16), status=1)
    assert {each["job"] for each in result["metrics"] if each["verdict"] == "fail"} == {
        "web @ parallelism=16"}
    assert result["missing_jobs"] == ["web @ parallelism=1"]


@pytest.mark.parametrize("values, broken, got, verdict", [
    ([1, 4, 16], 16, 4, "fail"),
    ([1, 4, 16, 64], None, 64, "ok"),
    ([1, 4], None, 4, "unmeasured"),  # It stopped before it found its limit.
])
def test_the_last_step_that_held_is_gated(longpole, values, broken, got, verdict):
    record(longpole, progression(longpole, [1, 4, 16, 64], broken=64))
    result = gate(longpole, progression(longpole, values, broken),
                  status=STATUS[verdict] if 16 in values else 3)
    last = metric(result, "last_held_step")
    assert (last["want"], last["got"], last["verdict"]) == (16, got, verdict)


def test_every_output_tells_the_same_and_is_redrawn_from_the_result(longpole):
    plain_baseline(longpole, **{"a<&|b": {"read_iops": 1000, "read_p99_9_ms": 1, "write_iops": 10}})
    run = fio_file(longpole, fio_job("a<&|b", direction(500, 1.2), direction(10, 1)))
    files = {"html": "g.html", "junit": "g.xml", "markdown": "g.md"}
    outcome = longpole("gate", run, "--baseline", "baseline.json", "-o", "g.json",
                       *(f"--{flag}={name}" for flag, name in files.items()), status=1)
    assert outcome.stdout.startswith("FAIL: 1 of 3 gated metrics is clearly worse")
    assert "read_iops of a<&|b is 50% worse (500/s against 1k/s)" in outcome.stdout
    cases = xml.parse(longpole.dir / "g.xml").iter("testcase")
    own = (case for case in cases if case.get("classname") == "a<&|b")
    assert {case.get("name"): case[0].tag for case in own} == {
        "read_iops": "failure", "read_p99_9_ms": "system-out", "write_iops": "system-out",
        "write_p99_9_ms": "skipped"}
    assert "| **read\\_iops** | **1k/s** | **500/s** |" in (longpole.dir / "g.md").read_text()
    assert "Regression against the bands" in (longpole.dir / "g.html").read_text()
    for form, name in files.items():
        again = longpole("report", "g.json", "--format", form).stdout
        assert again == (longpole.dir / name).read_text()


@pytest.mark.parametrize("name, text, cause", [
    ("fio.json", None, "No such file"),
    ("fio.json", "", "the file is empty"),
    ("fio.json", '{"fio version": "fio-3.33", "jobs": [{"jobname": "j", "rea', "truncated"),
    ("fio.json", '{"fio ver', "truncated"),
    ("fio.json", '{"format": "longpole-result", "version": 1, "ki', "truncated"),
    ("fio.json", "read: IOPS=10", "nor the output of fio"),
    ("fio.json", '{"jobs": [{"jobname": "j", "read": {"io_bytes": 1, "iops": "x"}}]}',
     "jobs[0].read.iops: expected a number"),
    ("baseline.json", None, "No such file"),
    ("baseline.json", '{"version": 1, "jobs": {', "truncated"),
    ("baseline.json", '{"version": 2, "jobs": 7}', "version: 2 is newer than this longpole"),
    ("baseline.json", '{"version": 1}', "jobs: missing"),
    ("baseline.json", "[]", "expected an object"),
    ("baseline.json", '{"jobs": {"j": {"read_iops": -1}}}', "jobs.j.read_iops: -1 is negative"),
    ("baseline.json", '{"jobs": {"j": {"read_iops": "9"}}}', "jobs.j.read_iops: expected a number"),
    ("baseline.json", '{"fio version": "fio-3.33", "jobs": []}', "a result, not a baseline"),
])
def test_a_bad_file_is_refused_with_its_cause(longpole, name, text, cause):
    plain_baseline(longpole, j={"read_iops": 1000})
    fio_file(longpole, fio_job(read=direction()))
    (longpole.dir / name).unlink()
    if text is not None:
        (longpole.dir / name).write_text(text)
    error = longpole("gate", "fio.json", "--baseline=baseline.json", "--junit=g.xml",
                     status=2).stderr
    assert name in error and cause in error
    assert "g.xml" not in longpole.files()


@pytest.mark.parametrize("band, cause", [
    ("read_iops", "METRIC=WARN,FAIL"), ("read_iops=10%", "WARN,FAIL"), ("x=10,25", "write 10%"),
    ("x=30%,20%", "above the fail band"), ("x=nan,1", "not a share"), ("x=-1%,1", "not a share"),
])
def test_a_bad_band_is_refused(longpole, band, cause):
    plain_baseline(longpole, j={"read_iops": 1000})
    run = fio_file(longpole, fio_job(read=direction()))
    refused = longpole("gate", run, "--baseline=baseline.json", "--band", band, status=2)
    assert cause in refused.stderr


def test_the_gate_never_changes_a_file_that_it_reads(longpole):
    inputs = [plain_baseline(longpole, j={"read_iops": 1}),
              fio_file(longpole, fio_job(read=direction()))]
    os.link(longpole.dir / "baseline.json", longpole.dir / "linked.json")

    def state():
        return [((longpole.dir / name).read_bytes(), (longpole.dir / name).stat().st_mtime_ns)
                for name in inputs]
    before = state()
    gate(longpole, "fio.json")
    for flag in ("--output", "--html", "--junit", "--markdown"):
        for name in (*inputs, "linked.json"):
            refused = longpole("gate", "fio.json", "--baseline=baseline.json", flag, name, status=2)
            assert "is also an input" in refused.stderr
    assert state() == before


def test_unknown_fields_of_a_baseline_stay_out_of_the_output(longpole):
    save(longpole, "baseline.json", {"token": "hunter2",
                                     "jobs": {"j": {"read_iops": 1000, "hunter2": "hunter2"}}})
    result = gate(longpole, fio_file(longpole, fio_job(read=direction())))
    assert "hunter2" not in str(result)
    assert "ignored" in warning_codes(result)
