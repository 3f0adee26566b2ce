"""Plain time, replies, few samples, and runs that are no evidence."""

import json
import subprocess
import sys
from collections import Counter

import pytest

from harness.binary import BINARY, REPOSITORY
from harness.gates import (direction, fio_file, fio_job, gate, load_file, load_row, load_step,
                           metric, plain_baseline, read, record, save, verdicts)
from harness.hdr import encode


def histogram(counts):
    return {"count": sum(counts.values()), "hdr": encode(counts)}


def row_of(*intervals):
    """A row with an interval of a second for each {latency: count}."""
    whole = histogram(sum(map(Counter, intervals), Counter()))
    return {**load_row(whole["count"] / len(intervals), count=whole["count"]), "latency": whole,
            "service": whole, "active_s": len(intervals),
            "intervals": [{"start_s": i, "length_s": 1, "errors": 0, "latency": histogram(each)}
                          for i, each in enumerate(intervals)]}


def run_of(longpole, row, **step):
    return load_file(longpole, {**load_step(row), **step})


def without(longpole, *names):
    """Makes the baseline one that has neither these metrics nor more than runs in its spread."""
    baseline = read(longpole, "baseline.json")
    for job, figures in baseline["jobs"].items():
        baseline["jobs"][job] = {key: value for key, value in figures.items() if key not in names}
    for spreads in baseline["spread"].values():
        for name, spread in spreads.items():
            spreads[name] = {key: spread[key] for key in ("runs", "few_samples") if key in spread}
    save(longpole, "baseline.json", baseline)


# In runs of one length, k slow requests against none have a chance of about 2^-k.
@pytest.mark.parametrize("slow, status, verdict", [
    (2, 0, "unmeasured"), (3, 4, "inconclusive"), (6, 4, "inconclusive"), (8, 1, "fail"),
    (45, 1, "fail")])
def test_few_samples_are_judged_by_their_counts(longpole, slow, status, verdict):
    record(longpole, run_of(longpole, row_of({20: 440, 30: 10})))
    result = gate(longpole, run_of(longpole, row_of({20: 450 - slow, 1000: slow})), status=status)
    assert verdicts(result)["http_p99_9_ms"] == verdict


@pytest.mark.parametrize("old", [False, True])
def test_a_tenth_of_the_requests_in_one_stall_fail_any_baseline(longpole, old):
    record(longpole, run_of(longpole, row_of(*[{20: 45}] * 10)))
    if old:
        without(longpole)
    stalled = row_of(*[{20: 45}] * 4, {1000: 45}, *[{20: 45}] * 5)
    assert verdicts(gate(longpole, run_of(longpole, stalled), status=1))["http_p99_ms"] == "fail"


@pytest.mark.parametrize("before, after, status", [
    ([100] * 8, [140] * 8, 1),
    ([100] * 8, [70, 140, 280, 140] * 2, 4),
    ([50, 100, 200, 100] * 2, [140] * 8, 4),
    ([50, 100, 200, 100] * 2, [1400] * 8, 1),
])
def test_one_run_fails_only_beyond_the_noise_of_the_intervals(longpole, before, after, status):
    record(longpole, run_of(longpole, row_of(*({ns: 2000} for ns in before))))
    result = gate(longpole, run_of(longpole, row_of(*({ns: 2000} for ns in after))),
                  "--band=*_p99*=off", status=status)
    assert metric(result, "http_p50_ms")["reason"] == ("noisy_run" if status == 4 else "bands")


def replying(statuses, size=2000, name="web"):
    count, failed = sum(statuses.values()), statuses.get("503", 0)
    return {**load_row(count=count, failed=failed), "name": name, "statuses": statuses,
            "reply_bytes": size * (count - failed)}


@pytest.mark.parametrize("before, after, size, failing", [
    ({"200": 1000}, {"302": 1000}, 2000, {"http_status_302"}),
    ({"200": 1000}, {"200": 1000}, 0, {"http_reply_bytes"}),
    ({"200": 1000}, {"200": 1000}, 5000, {"http_reply_bytes"}),
    ({"200": 900, "404": 100}, {"200": 500, "404": 500}, 2000, {"http_status_404"}),
    ({"200": 900, "404": 100}, {"200": 895, "404": 105}, 2100, set()),
    ({"200": 800, "503": 200}, {"200": 1000}, 2000, set()),
])
def test_other_replies_fail(longpole, before, after, size, failing):
    record(longpole, run_of(longpole, replying(before)))
    result = gate(longpole, run_of(longpole, replying(after, size)), status=int(bool(failing)))
    assert {name for name, verdict in verdicts(result).items() if verdict == "fail"} == failing


def test_a_status_that_one_repeat_lacks_is_zero_there(longpole):
    record(longpole, run_of(longpole, replying({"200": 1000})))
    steps = [load_step(replying(statuses), repeat=i + 1) for i, statuses in enumerate(
        [{"200": 1000}, {"200": 998, "302": 2}, {"200": 1000}])]
    assert metric(gate(longpole, load_file(longpole, *steps)), "http_status_302")["got"] == 0


@pytest.mark.parametrize("key, job", [("requests", "web / b"), ("phases", "web / phase b")])
def test_each_request_and_phase_is_gated(longpole, key, job):
    def divided(ns):
        parts = [{**load_row(latency_ns=each, count=count), "name": name}
                 for name, each, count in (("a", 1000, 99_950), ("b", ns, 50))]
        return run_of(longpole, {**load_row(), key: parts})
    record(longpole, divided(100))
    result = gate(longpole, divided(900), status=1)
    assert {each["job"] for each in result["metrics"] if each["verdict"] == "fail"} == {job}
    gate(longpole, "run.json", "--band=web:*_ms=off")


@pytest.mark.parametrize("ns", [100, 2000])
def test_a_paused_run_neither_passes_nor_fails(longpole, ns):
    record(longpole, run_of(longpole, load_row()))
    paused = {**load_step(load_row(latency_ns=ns), broken=ns > 1000), "disturbed": "paused"}
    result = gate(longpole, load_file(longpole, paused), status=4)
    assert {each["reason"] for each in result["metrics"]} == {"disturbed"}
    record(longpole, "run.json", status=3)
    beside_another = load_file(longpole, paused, load_step(load_row(), repeat=2))
    assert metric(gate(longpole, beside_another), "http_p50_ms")["got"] == 0.001


@pytest.mark.parametrize("options, status", [
    ({"size": "64M", "runtime": "4"}, 3), ({"size": "64M"}, 3), ({"size": "4000k"}, 0),
    ({"size": "64M", "runtime": "1"}, 0), ({"size": "64M", "number_ios": "1000"}, 0)])
def test_fio_that_reached_neither_its_size_nor_its_runtime_was_killed(longpole, options, status):
    plain_baseline(longpole, j={"read_iops": 1000})
    job = fio_job(read={**direction(samples=1000), "runtime": 1000}, eta=2**31 - 1,
                  **{"job options": options})
    gate(longpole, fio_file(longpole, job), status=status)


def timed(longpole, seconds, scales):
    rows = [f"get,{n},{seconds(n)}" for n in scales]
    longpole("scale", "-", "-o", "scale.json", input="\n".join(["operation,scale,seconds", *rows]))
    return "scale.json"


@pytest.mark.parametrize("scales, factor, scale, status", [
    ([16, 32, 64], 10, 64, 1), ([16, 32, 64, 128], 1, 64, 0), ([8, 16, 32], 2, 32, 1),
    ([12, 24, 48], 1, 48, 0)])
def test_time_is_compared_at_the_largest_scale_of_both(longpole, scales, factor, scale, status):
    record(longpole, timed(longpole, lambda n: n / 1000, [16, 32, 64]))
    result = gate(longpole, timed(longpole, lambda n: factor * n / 1000, scales), status=status)
    time = metric(result, "time_s")
    assert (time["scale"], time["want"], time["got"]) == pytest.approx(
        (scale, scale / 1000, factor * scale / 1000))


def test_an_older_baseline_gives_the_time_on_its_line_or_is_said_to_lack_it(longpole):
    scales = range(10, 201, 10)
    record(longpole, timed(longpole, lambda n: 0.1 + n / 1000, scales))
    without(longpole, "time_s")
    result = gate(longpole, timed(longpole, lambda n: 1 + n / 1000, scales), status=1)
    assert metric(result, "time_s")["want"] == pytest.approx(0.3)
    record(longpole, timed(longpole, lambda n: 0.1, scales))
    without(longpole, "time_s")
    outcome = longpole("gate", "scale.json", "--baseline=baseline.json", "--junit=j.xml",
                       "-o", "gate.json", status=3)
    assert outcome.stdout.startswith("UNMEASURED")
    assert "Not checked: time_s of get (the baseline is too old)" in outcome.stdout
    assert 'errors="1"' in (longpole.dir / "j.xml").read_text()
    assert longpole("report", "gate.json", "--format=junit").stdout.count("<error") == 1
    gate(longpole, "scale.json", "--band=time_s=off")


@pytest.mark.parametrize("fixed_s, status", [(0, 0), (1, 3)])
def test_an_older_line_without_its_fixed_cost_can_pass_but_not_fail(longpole, fixed_s, status):
    scales = range(10, 201, 10)
    record(longpole, timed(longpole, lambda n: n / 1000, scales))
    without(longpole, "time_s")
    gate(longpole, timed(longpole, lambda n: fixed_s + n / 1000, scales), status=status)


@pytest.mark.parametrize("statuses, ns, status", [
    ({"200": 1000}, 1000, 0), ({"302": 1000}, 1000, 3), ({"200": 1000}, 100, 3)])
def test_replies_that_an_older_baseline_lacks_must_look_usual(longpole, statuses, ns, status):
    record(longpole, run_of(longpole, load_row(count=1000)))
    row = {**replying(statuses), **load_row(latency_ns=ns, count=1000)}
    gate(longpole, run_of(longpole, row), status=status)


def test_a_figure_that_the_run_no_longer_gives_does_not_pass(longpole):
    record(longpole, run_of(longpole, replying({"200": 1000})))
    result = gate(longpole, run_of(longpole, load_row(count=1000)), status=3)
    assert metric(result, "http_status_200")["required"]


@pytest.mark.parametrize("count, status", [(3, 3), (200, 0)])
def test_a_far_shorter_run_does_not_pass_a_tail_that_it_cannot_have_met(longpole, count, status):
    record(longpole, run_of(longpole, load_row(count=1000)))
    gate(longpole, run_of(longpole, load_row(count=count)), status=status)


@pytest.mark.parametrize("held, said", [(512, True), (999, False)])
def test_connections_that_were_not_held_are_in_the_first_sentence(longpole, held, said):
    row = {**load_row(), "connections": {"asked": 1000, "held": held, "opened": 0, "resent": 0}}
    name = load_file(longpole, load_step(row), load_step(row, repeat=2))
    first = " ".join(longpole("report", name).stdout.split("\n\n")[0].split())
    assert (f"with only {held} of 1000 connections open" in first) == said


@pytest.mark.parametrize("per_second, status", [(3000, 4), (1050, 0), (500, 1)])
def test_another_disk_is_never_called_better(longpole, per_second, status):
    def on(model, rate):
        return run_of(longpole, {**load_row(rate), "op": "read", "storage": {"model": model}})
    record(longpole, on("old", 1000))
    outcome = longpole("gate", on("new", per_second), "--baseline=baseline.json", status=status)
    assert "better" not in outcome.stdout


@pytest.mark.parametrize("start, status", [("01T10:00:30", 1), ("02T10:00:00", 4)])
def test_many_runs_do_not_rule_out_drift_since_another_day(longpole, start, status):
    def runs(factor, time):
        steps = [load_step(load_row(factor * rate), repeat=i + 1)
                 for i, rate in enumerate([1000, 1150, 870, 1100, 910] * 2)]
        return load_file(longpole, *steps, origin={"start_time": f"2026-01-{time}Z"})
    record(longpole, runs(1, "01T10:00:00"))
    without(longpole, "http_p99_ms", "http_p99_9_ms")
    outcome = longpole("gate", runs(0.5, start), "--baseline=baseline.json", status=status)
    assert ("compare" in outcome.stdout) == (status == 4)


def test_a_copy_of_a_noisy_run_does_not_make_it_certain(longpole):
    record(longpole, run_of(longpole, row_of(*[{100: 2000}] * 8)))
    noisy = load_step(row_of(*({ns: 2000} for ns in [70, 140, 280, 140] * 2)))
    name = load_file(longpole, noisy, origin={"start_time": "2026-01-01T10:00:00Z"})
    result = gate(longpole, name, name, name, "--band=*_p99*=off", status=4)
    assert len(metric(result, "http_p50_ms")["got_from"]["runs"]) == 1


def test_ranges_of_scale_that_do_not_meet_do_not_pass(longpole):
    record(longpole, timed(longpole, lambda n: 0.01, [1, 2, 4, 8]))
    result = gate(longpole, timed(longpole, lambda n: 1, [16, 32, 64, 128]), status=3)
    assert metric(result, "time_s")["reason"] == "no_shared_scale"


@pytest.mark.parametrize("slow, status, scale", [
    ({128}, 1, 128), ({8, 16, 32}, 1, 8), ({1, 2}, 1, 1), ({16}, 0, 128)])
def test_a_hundredfold_fails_at_the_end_or_over_any_stretch(longpole, slow, status, scale):
    scales = [2**i for i in range(8)]
    record(longpole, timed(longpole, lambda n: 0.01, scales))
    result = gate(longpole, timed(longpole, lambda n: 1 if n in slow else 0.01, scales),
                  "--band=rise=off", "--band=growth=off", status=status)
    assert metric(result, "time_s")["scale"] == scale


@pytest.mark.parametrize("old", [False, True])
def test_a_cliff_fails_whatever_its_class(longpole, old):
    scales = range(1, 25)
    record(longpole, timed(longpole, lambda n: 0.02 + n % 3 / 5000, scales))
    if old:
        without(longpole, "time_s")
    gate(longpole, timed(longpole, lambda n: 0.02 + n % 3 / 5000 + 2 * max(n - 21, 0), scales),
         status=1)


def pipeline(longpole, build_s, test_s):
    longpole("tasks", "-", "-o", "tasks.json", input=(
        "id,version,pool,scheduled,start,finish,depends_on\n"
        f"build,v,p,0,0,{build_s},\ntest,v,p,0,{build_s},{build_s + test_s},build\n"))
    return "tasks.json"


@pytest.mark.parametrize("old_result", [False, True])
def test_turnaround_and_each_jobs_run_time_are_gated(longpole, old_result):
    before = read(longpole, pipeline(longpole, 500, 100))
    if old_result:
        del before["turnaround"], before["jobs"]
    record(longpole, save(longpole, "before.json", before))
    result = gate(longpole, pipeline(longpole, 500, 400), status=1)
    assert {(each["job"], each["name"], each["want"], each["got"]) for each in result["metrics"]
            if each["verdict"] == "fail"} == {
        ("versions", "turnaround_p50_s", 600, 900), ("versions", "turnaround_mean_s", 600, 900),
        ("job test", "run_mean_s", 100, 400)}


def test_an_older_baseline_does_not_pass_a_pipeline_whose_time_it_lacks(longpole):
    record(longpole, pipeline(longpole, 500, 100))
    without(longpole, "turnaround_p50_s", "turnaround_mean_s", "run_mean_s")
    result = gate(longpole, pipeline(longpole, 1500, 300), status=3)
    assert metric(result, "turnaround_p50_s")["reason"] == "old_baseline"


@pytest.mark.parametrize("cell", ["", "n/a", "1"])
def test_one_unreadable_attempt_does_not_make_reruns_of_the_rest(longpole, cell):
    rows = [f"t{i},v,p,0,1,2,{attempt}" for i, attempt in enumerate([cell, 1, 1, 1, 2])]
    outcome = longpole("tasks", "-", "--json", input="\n".join(
        ["id,version,pool,scheduled,start,finish,attempt", *rows]))
    assert json.loads(outcome.stdout)["reruns"]["tasks"] == 1
    assert (":2: the attempt is not a number" in outcome.stdout) == (cell != "1")


@pytest.mark.parametrize("kind", ["load", "fio", "hlog", "scale", "tasks"])
def test_a_slice_of_the_planted_faults_is_judged_rightly(longpole, kind):
    done = subprocess.run([sys.executable, "-B", REPOSITORY / "bench/planted_faults.py",
                           "--binary", BINARY, "--rounds=1", "--kind", kind],
                          capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("| met |") == 4
