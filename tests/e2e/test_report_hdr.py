"""`report --format hlog` and `hgrm`, beside the Java tools."""

from pathlib import Path

import pytest

from harness.fleet import web
from harness.hdr import buckets, interval, java, java_listing, needs_java, write_log
from harness.results import only_row

WRITER = Path(__file__).with_name("HdrLogWriter.java")


@needs_java
def test_merged_java_logs_list_as_java_lists_them(longpole):
    logs = {name: java(WRITER, name) for name in "12"}
    for name, text in {**logs, "both": "".join(logs.values())}.items():
        (longpole.dir / name).write_text(text)
    assert only_row(longpole.measure("merge", *logs, "-o", "m.json"))["per_second"] == 40_000

    wanted = java_listing(longpole.dir / "both")
    assert longpole("report", "m.json", "--format", "hgrm").stdout == wanted
    longpole("report", "m.json", "-o", "m.hlog")
    assert java_listing(longpole.dir / "m.hlog") == wanted


@needs_java
def test_each_setting_has_a_tag_that_holds_its_repeats(longpole, nginx):
    result = longpole.measure("http", nginx.url, "-d", "50s", "--limit", "1000", "-c", "1,2",
                              "--repeat", "2", "-o", "r.json")
    longpole("report", "r.json", "-o", "r.hlog")
    listing = longpole("report", "r.json", "--format", "hgrm", "--tag", "http.http.2").stdout
    wanted = java_listing(longpole.dir / "r.hlog", "-tag", "http.http.2")
    # Where Java has the top of the last bucket, longpole has the exact maximum.
    max_ms = max(step["jobs"][0]["latency"]["max_ns"] for step in result["steps"][2:]) / 1e6
    lines, theirs = listing.splitlines(), wanted.splitlines()
    assert [line[12:] for line in lines[:-2]] == [line[12:] for line in theirs[:-2]]
    assert [float(line[:12]) for line in lines[2:-3]] == pytest.approx(
        [min(float(line[:12]), max_ms) for line in theirs[2:-3]], abs=0.00051)
    assert lines[-2].split()[2] == lines[-4].split()[0] + ","


def test_a_log_reads_back_as_it_was_written(longpole):
    log = write_log(longpole, "a", interval(0, 2, {5: 9}, "x"), interval(1, 2, {1500: 3}, "y"))
    merged = longpole.measure("merge", log, "-o", "m.json")
    longpole("report", "m.json", "-o", "m.hlog")
    again = longpole.measure("merge", "m.hlog")
    for step in (*merged["steps"], *again["steps"]):
        for row in step["jobs"]:
            del row["sources"]
    assert again["steps"] == merged["steps"] and again["warnings"] == []

    assert longpole("report", "m.json", "--format", "hgrm").stdout.count("#[Tag: ") == 2
    refused = longpole("report", "m.json", "--format", "hgrm", "--tag", "z", status=2)
    assert "not one of x, y" in refused.stderr


def test_a_log_has_the_rows_own_intervals(longpole):
    row = only_row(longpole.run({"duration": "600ms", "jobs": [web()],
                                 "limits": {"shortfall": "none", "backlog": "none"}},
                                "-o", "r.json", status=(0, 4)))
    longpole("report", "r.json", "-o", "r.hlog")
    lines = [line.split(",") for line in (longpole.dir / "r.hlog").read_text().splitlines()
             if line[0].isdigit()]
    assert [line[1] for line in lines] == ["0.250", "0.250", "0.100"]
    assert [buckets({"hdr": line[3]}) for line in lines] == [
        buckets(part["latency"]) for part in row["intervals"]]
    again = only_row(longpole.measure("merge", "r.hlog"))
    assert (again["ok"], round(again["active_s"], 2)) == (60, 0.6)
