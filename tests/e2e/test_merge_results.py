"""`longpole merge` on longpole's own results."""

import json
import time
from pathlib import Path

import pytest

from harness.fleet import check_sums
from harness.results import only_row, warning_codes

SAVED = Path(__file__).with_name("saved")


@pytest.fixture
def run(longpole, nginx):
    """Saves a short run, after `change` has had its way with it. It has a rate, since a closed loop
    sends nothing if a stall covers its window."""
    def save(name, *flags, change=lambda result: None):
        result = longpole.measure("http", nginx.url, "-d", "100ms", "-t", "2", "-R", "1000",
                                  "--set=limits.shortfall=none", "--set=limits.backlog=none",
                                  *flags, status=(0, 4))
        for step in result["steps"]:
            step.pop("disturbed", None)  # A stall of this machine is not what is tested.
        change(result)
        (longpole.dir / name).write_text(json.dumps(result))
        return result
    return save


def test_runs_in_turn_add_their_counts_but_not_their_rates(longpole, run):
    before = time.time()
    rows = [only_row(run(name, "-c", "2")) for name in "ab"]
    assert before < rows[0]["ran"][0]["start_s"] < rows[1]["ran"][0]["start_s"] < time.time()

    result = longpole.measure("merge", "a", "b", "--html", "m.html")
    row = only_row(result)
    for key in ("due", "ok", "bytes"):
        assert row[key] == rows[0][key] + rows[1][key]
    assert row["per_second"] == pytest.approx(sum(r["per_second"] for r in rows) / 2, rel=1e-3)
    assert "overlap" in warning_codes(result) and row["parallelism"] is None
    assert [(s["agent"], s["shard"], s["latency"]) for s in row["sources"]] == [
        (name, None, part["latency"]) for name, part in zip("ab", rows)]
    assert "Inputs" in (longpole.dir / "m.html").read_text()


def test_steps_meet_by_their_value(longpole, run):
    run("a", "-c", "2,8")
    run("b", "-c", "2,4")
    result = longpole.measure("merge", "a", "b")
    assert [(s["value"], len(s["jobs"][0]["sources"])) for s in result["steps"]] == [
        (2, 2), (4, 1), (8, 1)]
    assert "uneven" in warning_codes(result)
    assert [s.get("disturbed") for s in result["steps"]][1:] == ["only 1 of 2 inputs have it"] * 2
    run("c", "-c", "2")
    assert "c: its steps vary other keys" in longpole("merge", "a", "c", status=2).stderr


def test_an_interrupted_input_makes_it_incomplete_and_unknown_fields_stay_out(longpole, run):
    def change(result):
        result["status"] = "interrupted"
        result["token"] = result["plan"]["token"] = only_row(result)["token"] = "hunter2"
    run("a", "-c", "2", change=change)
    outcome = longpole("merge", "a", "--json", status=3)
    assert (outcome.result["status"], outcome.result["error"]) == ("incomplete", "a is interrupted")
    assert "hunter2" not in outcome.stdout + outcome.stderr


def test_a_copy_is_caught_and_no_input_is_overwritten(longpole, run):
    copy = json.dumps(run("a", "-c", "2"), indent=1)
    assert "same measurement as a" in longpole("merge", "a", "-", input=copy, status=2).stderr
    assert "also an input" in longpole("merge", "a", "-o", "a", status=2).stderr


def test_a_result_is_known_in_its_exports_and_its_checkpoint(longpole, run):
    def as_checkpoint(result):
        return json.dumps({**result, "status": "incomplete", "steps": result["steps"][:1]})

    (longpole.dir / "checkpoint").write_text(as_checkpoint(run("a", "-c", "2,4", "-d", "200ms")))
    run("b", "-c", "2,4")
    longpole("merge", "a", "b", "-o", "both")
    longpole("report", "both", "-o", "both.hlog")
    for tag in "24":
        longpole("report", "a", "--tag", f"http.http.{tag}", "-o", f"{tag}.hlog")
    log = longpole("report", "a", "--format=hlog").stdout
    (longpole.dir / "a.hlog").write_text(log)
    (longpole.dir / "bare").write_text("".join(
        line for line in log.splitlines(True) if not line.startswith("#[Exported")))
    for pair in ("a checkpoint", "a a.hlog", "2.hlog a", "a.hlog both", "both.hlog a", "a bare",
                 "both.hlog a.hlog", "2.hlog a.hlog"):
        assert "count twice" in longpole("merge", *pair.split(), status=2).stderr, pair
    assert only_row(longpole.measure("merge", "2.hlog", "4.hlog"))["ok"] == 400


@pytest.mark.parametrize("text, cause", [("", "empty"), ("{}", "not a longpole result, an Hdr")])
def test_other_files_are_refused(longpole, text, cause):
    assert cause in longpole("merge", "-", input=text, status=2).stderr


@pytest.mark.parametrize("kind", ["scale", "tasks", "gate"])
def test_a_result_of_another_kind_is_refused(longpole, kind):
    outcome = longpole("merge", SAVED / "load-v1.json", SAVED / f"{kind}-v1.json", status=2)
    assert f"is a {kind} result" in outcome.stderr


def save_fleet(longpole, name, later_s=0, stretch=1):
    """The saved fleet's last step, as another run."""
    result = json.loads((SAVED / "fleet-v1.json").read_text())
    result.update(run_id=name, status="complete", error=None,
                  steps=[{**result["steps"][-1], "partial": False}])
    row = only_row(result)
    row["ran"] = [{key: at_s + later_s for key, at_s in span.items()} for span in row["ran"]]
    for part in row["intervals"]:
        part.update(start_s=part["start_s"] * stretch, length_s=part["length_s"] * stretch)
    (longpole.dir / name).write_text(json.dumps(result))
    return row


@pytest.mark.parametrize("later_s, stretch, flags, kept", [
    (0.01, 1, [], True), (0, 2, [], True), (60, 1, ["--together"], True),
    (60, 1, [], False), (0, 1.5, [], False)])
def test_fleets_keep_their_agents_and_intervals_that_match(longpole, later_s, stretch, flags, kept):
    first = save_fleet(longpole, "a")
    save_fleet(longpole, "b", later_s, stretch)
    row = only_row(longpole.measure("merge", "a", "b", *flags))
    assert [(source["agent"], source["host"]) for source in row["sources"]] == [
        (f"{name}:{source['agent']}", source["host"])
        for name in "ab" for source in first["sources"]]
    assert ("intervals" in row) == kept
    if kept:
        check_sums(row)
        counts = [part["latency"]["count"] for part in first["intervals"]]
        assert len(counts) > 1 and [part["latency"]["count"] for part in row["intervals"]] == [
            count + sum(counts[i * stretch:(i + 1) * stretch]) for i, count in enumerate(counts)]
