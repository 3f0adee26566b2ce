"""`longpole baseline`, and what the gate makes of the origin that it records."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.binary import BINARY, REPOSITORY
from harness.gates import (direction, fio_file, fio_job, fio_runs, gate, load_file, load_row,
                           load_step, metric, plain_baseline, read, record, save)
from harness.plans import disk_job, http_job, plan
from harness.results import warning_codes

SAVED = Path(__file__).with_name("saved")


@pytest.mark.parametrize("flags, cause", [
    (["-o", "b.json"], "needs --reason"),
    (["-o", "b.json", "--reason", " "], "needs --reason"),
    (["--reason", "why"], "needs -o"),
    (["--reason", "why", "-o", "fio.json"], "is also an input"),
])
def test_a_reason_and_a_file_are_required(longpole, flags, cause):
    run = fio_file(longpole, fio_job(read=direction()))
    assert cause in longpole("baseline", run, *flags, status=2).stderr
    assert longpole.files() == [run]


def test_the_same_runs_give_the_same_bytes_in_spinifexs_shape(longpole):
    jobs = [fio_job("k10", direction(1, 2)), fio_job("k9", write=direction(3, 4))]
    record(longpole, fio_file(longpole, *jobs), "--origin", "rack 7")
    first = (longpole.dir / "baseline.json").read_text()
    record(longpole, fio_file(longpole, *reversed(jobs)), "--origin", "rack 7")
    assert (longpole.dir / "baseline.json").read_text() == first
    baseline = json.loads(first)
    assert (baseline["version"], baseline["origin"], baseline["reason"]) == (1, "rack 7", "a test")
    assert list(baseline["jobs"].items()) == [("k9", {"write_iops": 3, "write_p99_9_ms": 4}),
                                              ("k10", {"read_iops": 1, "read_p99_9_ms": 2})]
    assert (baseline["build"], baseline["machine"]["host"]) == ("fio-3.33", os.uname().nodename)


def test_it_records_the_spread_and_shows_what_changes(longpole):
    plain_baseline(longpole, j={"read_iops": 1000}, gone={"write_iops": 5})
    runs = fio_runs(longpole, "run", [direction(iops, 2) for iops in (810, 700, 800)])
    lines = [" ".join(line.split()) for line in record(longpole, *runs).stdout.splitlines()]
    assert "Against the old file: 1 worse by more than the warn band, 1 added, 1 removed." in lines
    assert "j read_iops 1k/s 800/s 20% worse 700/s to 810/s" in lines
    assert "gone write_iops 5/s - removed -" in lines
    assert read(longpole, "baseline.json")["spread"]["j"]["read_iops"] == {"runs": [810, 700, 800]}


def test_bands_are_stored_and_outlive_a_new_recording(longpole):
    record(longpole, fio_file(longpole, fio_job(read=direction(1000))), "--band=read_iops=40%,60%")
    record(longpole, fio_file(longpole, fio_job(read=direction(2000))))
    slow = fio_file(longpole, fio_job(read=direction(1000)))
    assert gate(longpole, slow)["verdict"] == "warn"
    gate(longpole, slow, "--band=*=1%,2%", status=1)


@pytest.mark.parametrize("text, cause", [('{"version": 2, "jobs": {}}', "2 is newer"),
                                         ("my notes", "not valid JSON")])
def test_only_a_baseline_that_can_be_read_is_replaced(longpole, text, cause):
    (longpole.dir / "baseline.json").write_text(text)
    assert cause in record(longpole, fio_file(longpole, fio_job(read=direction())), status=2).stderr
    assert (longpole.dir / "baseline.json").read_text() == text


def test_another_machine_is_a_warning(longpole):
    def run(cpu):
        return load_file(longpole, load_step(load_row()), origin={"cpu": cpu, "cpus": 2})
    record(longpole, run("old"))
    assert gate(longpole, run("old"))["warnings"] == []
    result = gate(longpole, run("new"))
    assert (result["verdict"], warning_codes(result)) == ("ok", {"machine_differs"})
    assert "the CPU is new, not old" in result["warnings"][0]["message"]


def test_another_workload_is_refused_but_another_place_or_length_is_not(longpole, storage):
    longpole.run(plan(disk_job(limit=5), duration="20s"), "-o", "before.json")
    record(longpole, "before.json")
    longpole.run(plan(disk_job(reqsize=4096, limit=9), duration="9s", storage=str(storage)),
                 "--set", "seed=9", "-o", "same.json")
    gate(longpole, "same.json", status=(0, 1, 4))
    longpole.run(plan(disk_job(reqsize="8k", limit=5), duration="20s"), "-o", "other.json")
    for files in (["other.json"], ["same.json", "other.json"]):
        error = longpole("gate", *files, "--baseline=baseline.json", status=2).stderr
        assert 'in "reads", reqsize is 8KiB, not 4KiB' in error
    assert "the workload differs" in record(longpole, "other.json").stderr


def test_addresses_and_secrets_stay_out_of_a_baseline(longpole, http_server):
    url = http_server().url.replace("//", "//me:hunter2@") + "page?q=hunter2"
    job = http_job(url, limit=5, headers=["X-Key: hunter2"])
    longpole.run(plan(job, duration="20s"), "-o", "run.json")
    record(longpole, "run.json")
    assert read(longpole, "baseline.json")["workload"]["web"]["url"] == "/page"
    assert not re.search(r"hunter2|127\.0\.0\.1", (longpole.dir / "baseline.json").read_text())


def test_fios_workload_is_compared_by_value(longpole):
    def run(**options):
        return fio_file(longpole, fio_job(read=direction(), **{"job options": options}))
    record(longpole, run(bs="4k", size="1G", filename="/mnt/a"))
    gate(longpole, run(size="1024m", iodepth="1", filename="/mnt/b", runtime="9"))
    other = longpole("gate", run(size="1G", iodepth="32"), "--baseline=baseline.json", status=2)
    assert "iodepth is 32, not 1" in other.stderr


def test_a_version_1_baseline_and_verdict_open_whole(longpole):
    shutil.copy(SAVED / "baseline-v1.json", longpole.dir / "baseline.json")
    saved = read(longpole, "baseline.json")
    result = gate(longpole, SAVED / "load-v1.json", status=(0, 1))
    assert {(each["job"], each["name"]): each["want"] for each in result["metrics"]} == {
        (job, name): value for job in saved["jobs"] for name, value in saved["jobs"][job].items()
        if not name.endswith("_p99_ms")}  # Its own band switches those off.
    name = "web @ mixed.reqsize=4KiB"
    assert metric(result, "http_p50_ms", name)["want_from"]["runs"] == (
        saved["spread"][name]["http_p50_ms"]["runs"])
    assert result["baseline"]["reason"] == saved["reason"]

    verdict = json.loads((SAVED / "gate-v1.json").read_text())
    save(longpole, "gate.json", verdict)
    rows = longpole("report", "gate.json", "--format=csv").stdout.splitlines()[1:]
    assert len(rows) == len(verdict["metrics"])
    for row, each in zip(rows, verdict["metrics"]):
        assert f'{each["job"]},{each["name"]},{each["verdict"]},{each["reason"]}' in row


def test_the_ci_recipe_in_the_docs_runs(longpole):
    recipe = (REPOSITORY / "docs/gate.md").read_text().split("## In CI")[1].split("\n## ")[0]
    document, once, each_time = re.findall(r"```(?:yaml|sh)\n(.*?)```", recipe, re.S)[:3]
    # Only smaller, so that the test is short.
    document = re.sub(r"data_size: \w+", "data_size: 4MB, limit: 50", document)
    (longpole.dir / "perf.yaml").write_text(re.sub(r"warmup: \w+", "warmup: 0s", document))

    def shell(script):
        environment = {**os.environ, "PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
        return subprocess.run(["sh", "-ec", script], cwd=longpole.dir, env=environment).returncode

    def expect(factor):
        baseline = read(longpole, "perf-baseline.json")
        save(longpole, "perf-baseline.json",
             {**baseline, "jobs": {"reads": {"read_iops": factor * measured}}, "spread": {}})

    assert shell(once) == 0
    measured = read(longpole, "perf-baseline.json")["jobs"]["reads"]["read_iops"]
    expect(1e-6)
    assert shell(each_time) == 0
    expect(1e6)
    assert shell(each_time) == 1
    assert "<failure" in (longpole.dir / "gate.xml").read_text()
    assert "FAIL" in (longpole.dir / "gate.md").read_text()
