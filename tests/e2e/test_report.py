"""`longpole report` on a real run, read back by Python's own parsers and held against the JSON."""

import csv
import io
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

from harness.large_fleet import histogram, step_with_agents
from harness.plans import disk_job, http_job, plan

NAME = '<b>"web", & co'
COUNTS = ("due", "ok", "failed", "timed_out", "unsent", "bytes")
UNITS_NS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}


@pytest.fixture
def result(longpole):
    """Two jobs at two settings, saved as result.json."""
    jobs = disk_job(rate=100), http_job(name=NAME, rate=50)
    steps = {"vary": "reads.reqsize", "values": ["4k", "8k"]}
    return longpole.run(plan(*jobs, steps=steps), "-o", "result.json")


class Page(HTMLParser):
    VOID = {"meta", "br", "hr", "link", "img", "input", "col"}

    def __init__(self, text):
        super().__init__()
        self.open, self.tags, self.attributes, self.tables = [], set(), [], []
        self.feed(text)
        self.close()
        assert self.open == []

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs
        if tag not in self.VOID:
            self.open.append(tag)
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append("")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        if {"td", "th"} & set(self.open):
            self.tables[-1][-1][-1] += data


def rows_of(result):
    return [(step, row) for step in result["steps"] for row in step["jobs"]]


def shown_ns(cell):
    number, unit = re.search(r"([\d.]+)\s(ns|us|ms|s)\b", cell).groups()
    return float(number) * UNITS_NS[unit]


def test_csv_has_the_figures_of_every_row(longpole, result):
    text = longpole("report", "result.json", "--format", "csv").stdout
    lines = list(csv.DictReader(io.StringIO(text), strict=True))
    assert [line["value"] for line in lines] == ["4096", "4096", "8192", "8192"]
    for line, (_, row) in zip(lines, rows_of(result)):
        assert (line["run_id"], line["job"], line["op"]) == (
            result["run_id"], row["name"], row["op"])
        assert [int(line[key]) for key in COUNTS] == [row[key] for key in COUNTS]
        assert float(line["per_second"]) == pytest.approx(row["per_second"])
        for key in ("min_ns", "p50_ns", "p99_9_ns", "max_ns"):
            assert int(line[key]) == row["latency"][key]
            assert int(line[f"service_{key}"]) == row["service"][key]


def test_several_results_share_one_csv_header(longpole, result):
    longpole("report", "result.json", "result.json", "-o", "both.csv")
    with open(longpole.dir / "both.csv", newline="") as file:
        assert [line["job"] for line in csv.DictReader(file)] == ["reads", NAME] * 4


def test_the_page_has_each_rows_median(longpole, result):
    page = Page(longpole("report", "result.json", "--format", "html").stdout)
    shown = [dict(zip(head, cells)) for head, *body in page.tables
             if {"p50", "errors"} <= set(head) for cells in body]
    assert sorted(shown_ns(line["p50"]) for line in shown) == pytest.approx(
        sorted(row["latency"]["p50_ns"] for _, row in rows_of(result)), rel=0.01)


def test_the_page_stands_alone_and_a_name_is_only_text(longpole, result):
    longpole("report", "result.json", "-o", "page.html")
    text = (longpole.dir / "page.html").read_text()
    page = Page(text)
    assert "svg" in page.tags
    assert not page.tags & {"script", "link", "img", "iframe", "object", "embed", "b"}
    assert [value for name, value in page.attributes
            if re.search("src|href|action", name) and not value.startswith("#")] == []
    assert not re.search(r"@import|url\((?!#)", text)


def test_the_text_has_each_rows_median(longpole, result):
    text = longpole("report", "result.json").stdout
    # Two spaces end a cell. A sentence may wrap before a size too, but has only one after it.
    shown = [shown_ns(line) for line in text.splitlines() if re.match(r" *[48] ?KiB  ", line)]
    assert sorted(shown) == pytest.approx(
        sorted(row["latency"]["p50_ns"] for _, row in rows_of(result)), rel=0.01)
    assert NAME in text


def test_a_saved_result_draws_what_its_run_drew(longpole):
    path = longpole.plan(plan(disk_job(rate=100)))
    ran = longpole("run", path, "-o", "r.json", "--html", "ran.html")
    assert "p99" in ran.stdout
    # A run sends its warnings to standard error; a report ends with them.
    assert longpole("report", "r.json").stdout.startswith(ran.stdout)
    drawn = longpole("report", "-", "--format", "html", input=(longpole.dir / "r.json").read_text())
    assert drawn.stdout == (longpole.dir / "ran.html").read_text()


def test_a_bad_file_is_exit_2_and_nothing_is_written(longpole, result):
    whole = json.dumps(result)
    for text in ("", "jobs: []", "[]", "{}", whole[:len(whole) // 2],
                 json.dumps({**result, "version": 2}), json.dumps({**result, "steps": 3})):
        (longpole.dir / "bad.json").write_text(text)
        outcome = longpole("report", "result.json", "bad.json", "-o", "page.html", status=2)
        assert "bad.json" in outcome.stderr
    assert "none.json" in longpole("report", "none.json", status=2).stderr
    assert "pdf" in longpole("report", "result.json", "--format", "pdf", status=2).stderr
    assert "page.html" not in longpole.files()


def test_the_output_cannot_be_an_input(longpole, result):
    longpole("report", "result.json", "-o", "./result.json", status=2)
    assert longpole.load("result.json") == result


def test_the_tail_is_of_the_last_setting_that_has_samples(longpole):
    saved = json.loads((Path(__file__).with_name("saved") / "fleet-v1.json").read_text())
    steps = [step_with_agents(saved["steps"][0], agents) for agents in (4, 8, 12)]
    slow, empty = steps[1]["jobs"][0], steps[2]["jobs"][0]
    slow["sources"][6]["latency"] = histogram({2000: 64})
    slow.update(latency=histogram({500: 7 * 64, 2000: 64}), lateness=None, intervals=[])
    empty.update(latency=histogram({0: 0}), sources=[], intervals=[])

    def report(**keys):
        (longpole.dir / "r.json").write_text(json.dumps({**saved, "steps": steps}))
        return longpole("report", "r.json", **keys)

    assert "at agents 8 (2 us and up): agent agent-7 had 100% of it" in " ".join(
        report().stdout.split())
    slow["sources"][2]["ok"] = -1
    assert "steps[1].jobs[0].sources[2].ok: -1 is negative" in report(status=2).stderr
