"""`longpole history`, and the gate against a history."""

import csv
import io
import json
import os
import random
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from harness.binary import BINARY, REPOSITORY

SAVED = Path(__file__).with_name("saved")
DB = "longpole-history.db"


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch, disk_folder):
    """Neither the variables of the CI job that runs the tests nor its checkout may show."""
    for name in list(os.environ):
        if re.match(r"(GITHUB|CI|RUNNER|BUILDKITE|CIRCLE|TRAVIS|GIT|BUILD|BRANCH|CHANGE)_", name):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(Path(disk_folder).resolve()))


def noisy(levels, noise=0.01, seed=1):
    """A value for each level. The noise is bounded, so no seed makes a spike."""
    rng = random.Random(seed)
    return [level * (1 + noise * max(-2, min(2, rng.gauss(0, 1)))) for level in levels]


def table(longpole, name="runs.csv", first=0, **columns):
    rows = [[f"c{first + i:03}", *row] for i, row in enumerate(zip(*columns.values()))]
    (longpole.dir / name).write_text(
        "\n".join(",".join(map(str, row)) for row in [["commit", *columns], *rows]) + "\n")
    return name


def show(longpole, *args):
    return json.loads(longpole("history", "show", *args, "--json").stdout)


def by_name(result):
    return {series["name"]: series for series in result["series"]}


def store(longpole, **columns):
    longpole("history", "add", table(longpole, **columns))


def judge(longpole, status, *args, env=None, **figures):
    (longpole.dir / "now.csv").write_text(
        ",".join(figures) + "\n" + ",".join(map(str, figures.values())) + "\n")
    return longpole("gate", "now.csv", "--history", DB, "--json", *args, status=status,
                    env=env).result


def hyperfine(longpole, name, seconds):
    (longpole.dir / name).write_text(json.dumps(
        {"results": [{"command": "work", "times": [seconds], "exit_codes": [0]}]}))
    return name


def git(longpole, *words, **env):
    return subprocess.check_output(["git", "-c", "user.name=t", "-c", "user.email=t@t.test",
                                    *words], cwd=longpole.dir, text=True,
                                   env={**os.environ, **env}).strip()


def commit(longpole, day):
    git(longpole, "commit", "-q", "--allow-empty", "--no-gpg-sign", "--no-verify", "-m", "work",
        GIT_COMMITTER_DATE=f"2020-01-{day:02}T00:00:00Z")
    return git(longpole, "rev-parse", "HEAD")


def stored_runs(longpole):
    with closing(sqlite3.connect(longpole.dir / DB)) as db:
        return db.execute("SELECT commit_id, branch, labels FROM runs ORDER BY id").fetchall()


def test_a_step_is_named_and_a_spike_is_not(longpole):
    levels = [1] * 62 + [1.15] * 38
    levels[30] = 1.6
    result = show(longpole, table(longpole, seconds=noisy(levels, 0.02)))
    (series,) = result["series"]
    (change,) = series["changes"]
    assert (series["runs"], change["index"], change["commit"], change["previous_commit"]) == (
        100, 62, "c062", "c061")
    assert change["regression"] and change["confirmed"] and change["open"]
    assert change["change_low"] < 0.15 < change["change_high"] < 0.17
    assert (change["before"], change["after"]) == pytest.approx((1, 1.15), rel=0.01)


def test_one_cause_is_one_finding_and_each_metric_has_its_direction(longpole):
    name = table(longpole, latency_ms=noisy([5] * 20 + [6] * 20),
                 throughput=noisy([900] * 20 + [750] * 20, seed=2),
                 memory=noisy([80] * 30 + [60] * 10, seed=3), flat_s=noisy([1] * 40, seed=4))
    assert [(group["commit"], group["regressions"], group["improvements"])
            for group in show(longpole, name)["groups"]] == [("c020", 2, 0), ("c030", 0, 1)]
    longpole("history", "show", name, "--markdown", "h.md", "--html", "h.html", "-o", "h.json")
    first = (longpole.dir / "h.md").read_text().split("\n\n")[1]
    assert first.startswith("Regression at commit c020") and "c019..c020" in first
    assert "throughput fell" in first and "latency\\_ms rose" in first
    assert (longpole.dir / "h.html").read_text().count("<svg") >= 4
    assert longpole("report", "h.json").stdout == longpole("history", "show", name).stdout


def test_drift_noise_and_a_late_change_are_told_from_steps(longpole):
    found = by_name(show(longpole, table(
        longpole, drift_s=noisy([1 + i / 600 for i in range(120)]),
        noise_s=noisy([1] * 60) + noisy([1] * 60, 0.06, seed=2),
        late_s=noisy([1] * 117 + [1.2] * 3), size=[4096] * 50 + [4100] * 70)))
    assert found["drift_s"]["changes"] == found["noise_s"]["changes"] == []
    assert found["drift_s"]["drifts"][0]["change"] == pytest.approx(0.2, abs=0.03)
    assert [abs(change["index"] - 60) <= 3 for change in found["noise_s"]["noise_changes"]] == [
        True]
    assert [(change["index"], change["confirmed"]) for change in found["late_s"]["changes"]] == [
        (117, False)]
    assert [change["index"] for change in found["size"]["changes"]] == [50]


def test_a_long_table_is_ordered_by_its_dates(longpole):
    rows = [f"2026-03-{day:02},{name},{value},{unit}" for day in range(1, 21)
            for name, value, unit in [("parse", 2 if day < 11 else 3, "ms"), ("put", 7, "ops/s")]]
    (longpole.dir / "t.csv").write_text("\n".join(["date,name,value,unit", *reversed(rows)]))
    found = by_name(show(longpole, "t.csv"))
    assert [(change["index"], change["before"], change["after"])
            for change in found["time_s"]["changes"]] == [
        (10, pytest.approx(0.002), pytest.approx(0.003))]
    assert found["ops_per_second"]["higher_is_better"]


def test_adding_again_changes_nothing(longpole):
    longpole("history", "add", hyperfine(longpole, "a.json", 1), "--commit", "one")
    store(longpole, seconds=[1, 2, 3])
    before = (longpole.dir / DB).read_bytes()
    longpole("history", "add", "a.json", "runs.csv", env={"GITHUB_SHA": "later"})
    assert (longpole.dir / DB).read_bytes() == before
    store(longpole, seconds=[1, 2, 3, 4])
    assert [run[0] for run in stored_runs(longpole)] == ["one", "c000", "c001", "c002", "c003"]


def test_a_result_records_its_commit_and_the_store_keeps_it(longpole):
    job = {"CI_COMMIT_SHA": "abc", "CI_COMMIT_REF_NAME": "main", "LONGPOLE_LABELS": "arch=arm"}
    (longpole.dir / "t.csv").write_text("n,seconds\n1,1\n2,2\n4,4\n8,8\n")
    origin = longpole("scale", "t.csv", "-o", "r.json", env=job).result["origin"]
    assert (origin["commit"], origin["branch"], origin["labels"]) == (
        "abc", "main", {"arch": "arm"})
    longpole("history", "add", "r.json", "--label", "os=linux", env={"GITHUB_SHA": "other"})
    assert stored_runs(longpole) == [("abc", "main", '{"arch":"arm","os":"linux"}')]


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_the_commit_comes_from_git(longpole):
    git(longpole, "init", "-q", "-b", "trunk")
    first = commit(longpole, 1)
    longpole("history", "add", hyperfine(longpole, "a.json", 1))
    assert stored_runs(longpole) == [(first, "trunk", None)]


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_runs_are_in_the_order_of_their_commits(longpole):
    git(longpole, "init", "-q")
    commits = [commit(longpole, day) for day in range(1, 11)]
    for n in [0, 1, 2, 3, 6, 7, 8, 9, 5, 4]:
        longpole("history", "add", hyperfine(longpole, "a.json", 1 + n // 5), "--commit",
                 commits[n])
    (longpole.dir / "export.csv").write_text(longpole("history", "export").stdout)
    for source in ([], ["export.csv"]):
        assert [(change["previous_commit"], change["commit"]) for change in
                show(longpole, *source)["series"][0]["changes"]] == [(commits[4], commits[5])]


def test_machines_and_labels_form_series_but_build_numbers_do_not(longpole):
    for night in range(6):
        for number, flag in enumerate(["--machine=small", "--machine=large", "--label=arch=arm"]):
            longpole("history", "add", hyperfine(longpole, "a.json", 1 + number + night / 1000),
                     flag, f"--label=build={night}-{number}", f"--commit=c{night}")
    assert [(series["runs"], round(series["level"]), series["changes"])
            for series in show(longpole)["series"]] == [(6, 1, []), (6, 2, []), (6, 3, [])]


def test_devices_form_series(longpole):
    for device in ("sda", "sdb"):
        (longpole.dir / device).write_text(json.dumps({
            "jobs": [{"jobname": "j", "read": {"io_bytes": 4096, "total_ios": 1, "iops": 9}}],
            "disk_util": [{"name": device}]}))
    longpole("history", "add", "sda", "sdb")
    assert [series["setup"] for series in show(longpole)["series"]] == ["sda", "sdb"]


def test_jobs_add_at_once(longpole):
    jobs = [longpole.start("history", "add", hyperfine(longpole, f"{n}.json", 1 + n % 8))
            for n in range(12)]
    for job in jobs:
        job.wait()
    assert len(stored_runs(longpole)) == 8


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_full_disk_or_a_kill_loses_nothing(longpole, is_killed):
    """At the limit on a file's size, a write fails or, by default, the kernel ends the writer in
    the middle of its commit."""
    store(longpole, seconds=noisy([1] * 10))
    before = show(longpole)["series"]
    limit = (longpole.dir / DB).stat().st_size + 8192

    def confine():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)
    longpole("history", "add", table(longpole, first=10, seconds=noisy([2] * 900)),
             preexec_fn=confine, status=-signal.SIGXFSZ if is_killed else 3)
    assert show(longpole)["series"] == before
    longpole("history", "add", "runs.csv")
    assert len(stored_runs(longpole)) == 910


def run_sql(sql):
    def change(path):
        with closing(sqlite3.connect(path)) as db:
            db.executescript(sql)
    return change


def overwrite(start, end, filler):
    def change(path):
        data = bytearray(path.read_bytes())
        data[start:end] = filler
        path.write_bytes(data)
    return change


@pytest.mark.parametrize("change, message", [
    (run_sql("PRAGMA user_version = 2"), "version 2 is newer"),
    (run_sql("PRAGMA application_id = 0"), "not a longpole history"),
    (overwrite(0, 16, b"x" * 16), "not a longpole history"),
    (overwrite(10000, None, b""), "is damaged"),
    (overwrite(4096, 8192, b"\x55" * 4096), "is damaged"),
])
def test_a_damaged_or_newer_store_is_left_untouched(longpole, change, message):
    store(longpole, seconds=noisy([1] * 10))
    change(longpole.dir / DB)
    before = (longpole.dir / DB).read_bytes()
    for words in (["history", "add", hyperfine(longpole, "a.json", 1)], ["history", "show"],
                  ["gate", "a.json", "--history", DB]):
        assert message in longpole(*words, status=2).stderr
    assert (longpole.dir / DB).read_bytes() == before


def test_a_figure_that_was_altered_is_noticed(longpole):
    store(longpole, seconds=noisy([1] * 10))
    run_sql("UPDATE points SET value = 2 WHERE run = 4")(longpole.dir / DB)
    assert "run 4 fails its checksum" in longpole("history", "show", status=2).stderr
    run_sql("DELETE FROM runs WHERE id = 4")(longpole.dir / DB)
    assert show(longpole)["series"][0]["runs"] == 9


def test_the_saved_store_opens_and_its_export_gives_the_same_changes(longpole):
    shutil.copy(SAVED / "history-v1.db", longpole.dir / DB)
    (change,) = by_name(show(longpole))["seconds"]["changes"]
    assert (change["commit"], change["accepted"], change["open"]) == ("c010", "checksums", False)
    text = longpole("history", "export").stdout
    assert [float(row["value"]) for row in csv.DictReader(io.StringIO(text))] == [2] * 10 + [3] * 6
    (longpole.dir / "export.csv").write_text(text)
    assert by_name(show(longpole, "export.csv"))["seconds"]["changes"][0]["commit"] == "c010"
    assert "also an input" in longpole("history", "export", "-o", DB, status=2).stderr


def test_a_quiet_metric_catches_5_percent_and_a_noisy_one_does_not_cry_wolf(longpole):
    store(longpole, quiet_s=noisy([1] * 40, 0.005), noisy_s=noisy([1] * 40, 0.15, seed=2),
          iops=noisy([1000] * 40, 0.005, seed=3), allocations=[0] * 40)
    usual = {"quiet_s": 1, "noisy_s": 1.3, "iops": 1000, "allocations": 0}
    assert judge(longpole, 0, **usual)["verdict"] == "ok"
    for name, value in [("quiet_s", 1.05), ("iops", 950), ("noisy_s", 2.5), ("allocations", 1)]:
        metrics = judge(longpole, 1, **{**usual, name: value})["metrics"]
        assert [metric["name"] for metric in metrics if metric["verdict"] == "fail"] == [name]
    judge(longpole, 0, "--band", "quiet_s=10%,20%", **{**usual, "quiet_s": 1.05})


def test_the_reference_follows_an_improvement_but_a_regression_only_once_accepted(longpole):
    store(longpole, seconds=noisy([2] * 20 + [1] * 20 + [1.1] * 60 + [1.3] * 20))
    assert judge(longpole, 1, seconds=1.3)["metrics"][0]["want"] == pytest.approx(1, rel=0.01)
    assert "--reason" in longpole("history", "accept", status=2).stderr
    longpole("history", "accept", "--commit", "c010", "--reason", "x", status=2)
    longpole("history", "accept", "--commit", "c040", "--reason", "checksums")
    judge(longpole, 0, seconds=1.1)
    judge(longpole, 1, seconds=1.3)
    longpole("history", "accept", "--reason", "encryption")
    judge(longpole, 0, seconds=1.3)
    judge(longpole, 1, seconds=1.45)
    assert [change["accepted"] for change in show(longpole)["series"][0]["changes"]] == [
        None, "checksums", "encryption"]


def test_a_drift_does_not_carry_the_reference_along(longpole):
    store(longpole, seconds=noisy([1 + i / 500 for i in range(100)]))
    judge(longpole, 1, seconds=1.2)


def test_one_failed_run_can_be_accepted(longpole):
    store(longpole, seconds=noisy([1] * 30) + [1.055])
    judge(longpole, 1, seconds=1.055)
    longpole("history", "accept", "--reason", "meant")
    judge(longpole, 0, seconds=1.055)


def test_a_branch_is_judged_against_its_target(longpole):
    longpole("history", "add", table(longpole, seconds=noisy([1] * 10)), "--branch", "main")
    longpole("history", "add", table(longpole, first=10, seconds=noisy([2] * 12)), "--branch=slow")
    judge(longpole, 1, env={"GITHUB_HEAD_REF": "slow", "GITHUB_BASE_REF": "main"}, seconds=2)
    judge(longpole, 1, seconds=2)
    judge(longpole, 0, "--branch", "slow", seconds=2)


def spiky():
    levels = [1] * 60
    levels[15], levels[40] = 1.4, 1.5
    return noisy(levels, 0.005)


def test_a_run_like_earlier_spikes_is_inconclusive_until_it_repeats(longpole):
    store(longpole, seconds=spiky())
    assert "spike" in [warning["code"] for warning in judge(longpole, 4, seconds=1.45)["warnings"]]
    judge(longpole, 1, seconds=1.05)
    judge(longpole, 1, seconds=3)
    judge(longpole, 1, "--band", "seconds=5%,10%", seconds=1.45)
    names = [table(longpole, f"{n}.csv", seconds=[value])
             for n, value in enumerate([1.45, 1.44, 1.46, 1.001, 0.999])]
    longpole("gate", *names[:3], "--history", DB, status=1)
    longpole("gate", names[0], *names[3:], "--history", DB, status=0)
    longpole("history", "add", table(longpole, first=60, seconds=[1.45]))
    judge(longpole, 1, seconds=1.45)


def test_a_time_of_zero_neither_passes_nor_becomes_the_reference(longpole):
    store(longpole, seconds=noisy([1] * 20), pause_ms=[0, 1] * 10)
    judge(longpole, 3, seconds=0, pause_ms=0)
    judge(longpole, 3, seconds=-1, pause_ms=0)
    longpole("history", "add", table(longpole, first=20, seconds=[0] * 6, pause_ms=[0, 1] * 3))
    assert {metric["verdict"] for metric in judge(longpole, 0, seconds=1, pause_ms=0)["metrics"]
            } == {"ok"}
    judge(longpole, 1, seconds=1.5, pause_ms=0)


def test_a_figure_of_unknown_direction_never_passes_as_a_gain(longpole):
    store(longpole, widgets=noisy([100] * 20))
    judge(longpole, 0, widgets=100)
    judge(longpole, 1, widgets=120)
    judge(longpole, 1, widgets=70)
    longpole("baseline", "runs.csv", "--reason", "x", "-o", "b.json")
    longpole("gate", "now.csv", "--baseline", "b.json", status=1)
    falling = noisy([100] * 20 + [80] * 20)
    for name, word in [("widgets", "Change"), ("widgets (lower is better)", "Improvement"),
                       ("widgets (higher is better)", "Regression"), ("goodput", "Regression")]:
        assert longpole("history", "show", table(longpole, **{name: falling})).stdout.startswith(
            f"{word} at commit c020")


def test_full_width_digits_are_read_and_other_text_is_reported(longpole):
    result = show(longpole, table(longpole, seconds=[1] * 6 + ["\uff11\uff0e\uff15"] * 7,
                                  broken_s=[1] * 6 + ["error"] * 7))
    assert [change["after"] for change in by_name(result)["seconds"]["changes"]] == [
        pytest.approx(1.5)]
    assert [warning["message"] for warning in result["warnings"]] == [
        'runs.csv:8: "broken_s" is not a number here, and is left out in 7 rows']


def test_what_the_history_cannot_judge_does_not_pass(longpole):
    store(longpole, seconds=[1, 1, 1])
    assert judge(longpole, 3, seconds=1)["verdict"] == "unmeasured"
    judge(longpole, 1, seconds=1.2)
    store(longpole, seconds=[1] * 9)
    judge(longpole, 0, seconds=1)
    judge(longpole, 3, "--machine", "another", seconds=1)
    longpole("gate", hyperfine(longpole, "a.json", 1), "--history", "none.db", status=2)
    assert not (longpole.dir / "none.db").exists()


def test_a_report_of_many_runs_is_their_trend(longpole):
    names = [hyperfine(longpole, f"{n:02}.json", seconds)
             for n, seconds in enumerate(noisy([1] * 8 + [2] * 8))]
    assert longpole("report", *names).stdout.startswith("Regression at 08.json")
    assert longpole("report", *names, "--each").stdout.count("wall_time_s") == 16


def test_many_runs_without_a_trend_are_all_drawn(longpole):
    for n in range(14):
        (longpole.dir / f"{n:02}.csv").write_text(f"name,seconds\njob{n:02},1\n")
    report = longpole("report", *(f"{n:02}.csv" for n in range(13)), "-",
                      input="name,seconds\njob13,1\n").stdout
    assert [n for n in range(14) if f"job{n:02}" not in report] == []


def recipe_steps(system):
    """The shell of the manual's recipe for that system, but for installing."""
    page = (REPOSITORY / "docs/history.md").read_text()
    recipe = yaml.safe_load(re.search(rf"### {system}\n.*?```yaml\n(.*?)```", page, re.S)[1])
    if system == "GitLab":
        return ["\n".join(recipe["benchmark"]["script"])]
    return [step["run"] for step in recipe["jobs"]["benchmark"]["steps"]
            if "run" in step and step["name"] != "Install"]


@pytest.mark.parametrize("system, main, request_, summary", [
    ("GitHub Actions", {"GITHUB_REF_NAME": "main", "GITHUB_EVENT_NAME": "push"},
     {"GITHUB_HEAD_REF": "topic", "GITHUB_BASE_REF": "main", "GITHUB_EVENT_NAME": "pull_request"},
     "summary.md"),
    ("GitLab", {"CI_COMMIT_REF_NAME": "main", "CI_COMMIT_BRANCH": "main"},
     {"CI_COMMIT_REF_NAME": "topic", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"}, "history.md"),
])
def test_the_manuals_recipe_runs(longpole, system, main, request_, summary):
    script = longpole.dir / "bench.sh"
    script.write_text("#!/bin/sh\ncat next.json\n[ ! -e then.json ] || mv then.json next.json\n")
    script.chmod(0o755)

    def job(commit, seconds, variables):
        hyperfine(longpole, "next.json", seconds)
        env = {**os.environ, **variables, "PATH": f"{BINARY.parent}:{os.environ['PATH']}",
               "GITHUB_SHA" if system != "GitLab" else "CI_COMMIT_SHA": commit,
               "CI_DEFAULT_BRANCH": "main", "GITHUB_STEP_SUMMARY": "summary.md"}
        return max(subprocess.run(["bash", "-eo", "pipefail", "-c", step], cwd=longpole.dir,
                                  env=env, capture_output=True).returncode
                   for step in recipe_steps(system))
    assert [job(f"c{n}", seconds, main) for n, seconds in enumerate(noisy([1] * 6))] == [0] * 6
    assert job("topic", 1.5, request_) == 1
    assert job("c6", 1.5, main) == 1
    assert [run[0] for run in stored_runs(longpole)] == [f"c{n}" for n in range(7)]
    assert "Regression at commit c6" in (longpole.dir / summary).read_text()

    (longpole.dir / DB).unlink()
    (longpole.dir / "old.csv").write_text("run,job,wall_time_s\n" + "".join(
        f"{n},work,{seconds}\n" for n, seconds in enumerate(spiky())))
    longpole("history", "add", "old.csv", "--branch", "main")
    assert job("topic", 1.45, request_) == 1
    hyperfine(longpole, "then.json", 1)
    assert job("topic", 1.45, request_) == 0
