"""fio's JSON as fio writes it.

The files of other versions are not part of this project: put them in data/fio-json/ and
data/fio-json-generated/ under $LONGPOLE_SHARED, or ../shared.
"""

import json
import math
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness.binary import REPOSITORY
from harness.gates import direction, fio_file, fio_job, gate, metric, plain_baseline, read, record

DATA = Path(os.environ.get("LONGPOLE_SHARED", REPOSITORY.parent / "shared")).resolve() / "data"
needs_samples = pytest.mark.skipif(not (DATA / "fio-json").is_dir(),
                                   reason=f"no {DATA}/fio-json; set LONGPOLE_SHARED")


def sample(name):
    (path,) = DATA.glob(f"fio-json*/{name}")
    return path


@needs_samples
@pytest.mark.parametrize("name, job, op, iops, p99_9_ms, latency", [
    ("2.1.4-pkb-multijob.json", "random_write_test", "write", 1610, 3.216, "clat"),
    ("2.12-kloudbuster-hdr.json", "kb_storage_test", "read", 8647.33, None, None),
    ("2.17-pkb-hist.json", "rand_16k_read_100%-io-depth-1-num-jobs-2", "read", 8086.673998, 1.896,
     "clat"),
    ("3.1-fioplot-floppy.json", "iotest", "read", 3.502218, 9059.69664, "clat"),
    ("3.1-fioplot-raid5.json", "iotest", "read", 837.350702, 141.55776, "clat"),
    ("3.13-virtualclient.txt", "fiotest", "read", 35516.054735, 89.653248, "clat"),
    ("3.16-superbench.log", "rand_read_write", "write", 85066.128925, 2.605056, "lat"),
    ("3.26-virtualclient-rw.json", "disk_fill", "write", 256.606819, 202.375168, "clat"),
    ("3.29-arcaflow-jsonplus.json", "poisson-rate-submit", "read", 49.198837, 1.028096, "clat"),
    ("3.30-gcsfuse-two-jobs.json", "2_thread", "write", 34.641075, 17112.76032, "clat"),
    ("3.42-jsonplus.json", "j", "read", 496000, 0.012096, "clat"),
    ("3.42-lat-percentiles.json", "j", "read", 496000, 0.012864, "clat"),
    ("both.json", "j", "write", 528000, 0.000151, "clat"),
    ("mixed.json", "j", "mixed", 1024000, 0.000201, "clat"),
    ("grouped-jsonplus.json", "a", "read", 768000, 0.024448, "clat"),
    ("gtod-reduce.json", "j", "read", 496000, None, None),
    ("normal-and-json.txt", "j", "read", 256000, 0.009536, "clat"),
    ("numjobs-ungrouped.json", "j", "read", 496000 + 486000, None, None),
    ("percentile-list.json", "j", "read", 496000, None, "clat"),
])
def test_each_version_gives_its_own_figures(longpole, name, job, op, iops, p99_9_ms, latency):
    record(longpole, sample(name))
    baseline = read(longpole, "baseline.json")
    figures = baseline["jobs"][job]
    assert (figures[f"{op}_iops"], figures.get(f"{op}_p99_9_ms")) == pytest.approx((iops, p99_9_ms))
    assert baseline["latency"] == latency
    assert gate(longpole, sample(name))["verdict"] == "ok"


@needs_samples
def test_the_last_status_report_counts_and_a_cut_one_is_refused(longpole):
    text = sample("status-interval.txt").read_text()
    last = json.JSONDecoder().raw_decode(text, text.rindex("\n{") + 1)[0]
    plain_baseline(longpole, j={"read_iops": 100})
    result = gate(longpole, sample("status-interval.txt"))
    assert metric(result, "read_iops")["got"] == last["jobs"][0]["read"]["iops"]
    cut = longpole("gate", "-", "--baseline", "baseline.json", input=text[:-500], status=2)
    assert "truncated" in cut.stderr


@needs_samples
@pytest.mark.parametrize("name, job, cause", [
    ("3.13-virtualclient-error.txt", "fiotest", "failed"),
    ("3.34-fioplot-interrupted.txt", "FIOJOB", "signal"),
])
def test_a_failed_or_interrupted_run_never_passes(longpole, name, job, cause):
    plain_baseline(longpole, **{job: {"read_iops": 1}})
    result = gate(longpole, sample(name), status=3)
    assert (result["status"], result["verdict"]) == ("incomplete", "unmeasured")
    assert cause in result["error"]


@needs_samples
@pytest.mark.parametrize("want_ms, verdict", [(1000, "fail"), (17112.76032, "unmeasured")])
def test_a_clipped_percentile_can_fail_but_never_pass(longpole, want_ms, verdict):
    plain_baseline(longpole, **{"1_thread": {"read_p99_9_ms": want_ms}})
    result = gate(longpole, sample("3.30-gcsfuse-two-jobs.json"), status=(0, 1))
    tail = metric(result, "read_p99_9_ms")
    assert (tail["verdict"], tail["got_from"]["at_least"]) == (verdict, True)


def binned(iops, bins):
    count = sum(bins.values())
    return {**direction(iops, samples=count, bins=bins, min=1, max=max(bins), mean=1), "runtime": 1}


def test_clients_add_up_and_their_percentiles_come_from_the_bins(longpole):
    # The slow client's 100 samples are the top 0.5% of all, though its own median is 9 ms.
    clients = [fio_job(read=binned(900, {1000: 19_900}), hostname="a"),
               fio_job(read=binned(100, {9_000_000: 100}), hostname="b"),
               fio_job("All clients", direction(1000), hostname="b")]
    record(longpole, fio_file(longpole, *clients, key="client_stats"))
    assert read(longpole, "baseline.json")["jobs"] == {
        "j": {"read_iops": 1000, "read_p50_ms": 0.001, "read_p99_ms": 0.001, "read_p99_9_ms": 9}}


def test_clones_without_bins_have_no_percentiles(longpole):
    plain_baseline(longpole, j={"read_iops": 1000, "read_p99_9_ms": 1})
    result = gate(longpole, fio_file(longpole, *[fio_job(read=direction(500, 1))] * 2))
    assert metric(result, "read_iops")["got"] == 1000
    assert metric(result, "read_p99_9_ms")["reason"] == "no_bins"


def test_groups_of_one_name_are_not_added(longpole):
    plain_baseline(longpole, j={"read_iops": 1000})
    groups = [fio_job(read=direction(500), groupid=group) for group in (0, 1)]
    result = gate(longpole, fio_file(longpole, *groups), status=1)
    assert metric(result, "read_iops", "j (group 1)")["got"] == 500


@pytest.mark.parametrize("jobs", [
    [fio_job()],
    [fio_job(), fio_job("other", direction())],
    [fio_job(read={**direction(), "runtime": 2000},
             **{"job options": {"runtime": "60", "time_based": "1"}})],
    [fio_job(read=direction(), eta=40)],
])
def test_a_job_that_moved_nothing_or_ended_early_never_passes(longpole, jobs):
    plain_baseline(longpole, j={"read_iops": 1000})
    gate(longpole, fio_file(longpole, *jobs), status=3)


@pytest.mark.parametrize("eta", [0, -1, 2**31 - 1])
def test_an_estimate_that_fio_could_not_make_is_no_sign_of_an_early_end(longpole, eta):
    plain_baseline(longpole, j={"read_iops": 1000})
    assert gate(longpole, fio_file(longpole, fio_job(read=direction(1000), eta=eta)))[
        "verdict"] == "ok"


@pytest.mark.parametrize("attained, status", [(1, 0), (0, 3)])
def test_a_job_may_end_early_at_its_steady_state(longpole, attained, status):
    plain_baseline(longpole, j={"read_iops": 1000})
    job = fio_job(read={**direction(1000), "runtime": 2000}, steadystate={"attained": attained},
                  **{"job options": {"runtime": "60", "time_based": "1"}})
    gate(longpole, fio_file(longpole, job), status=status)


@pytest.mark.skipif(not shutil.which("fio"), reason="fio is not installed")
def test_this_machines_fio_agrees_on_merged_clones(longpole):
    subprocess.run(["fio", "--name=j", "--ioengine=null", "--size=80m", "--numjobs=2",
                    "--output-format=json+", "--output=fio.json"], cwd=longpole.dir, check=True)
    clones = [job["read"] for job in read(longpole, "fio.json")["jobs"]]
    bins = sum((Counter(clone["clat_ns"]["bins"]) for clone in clones), Counter())
    samples = sorted(int(value) for value in bins.elements())
    record(longpole, "fio.json")
    figures = read(longpole, "baseline.json")["jobs"]["j"]
    assert figures["read_iops"] == pytest.approx(sum(clone["iops"] for clone in clones))
    rank = math.ceil(0.999 * len(samples))
    assert figures["read_p99_9_ms"] == pytest.approx(samples[rank - 1] / 1e6)
