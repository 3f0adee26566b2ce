"""Reports of every kind in a real browser, and users' text in every format."""

import csv
import io
import json
import os
import random
import re
import subprocess
from xml.etree import ElementTree

import pytest

from harness.binary import BINARY, REPOSITORY
from harness.hdr import interval, write_log
from harness.plans import http_job
from harness.stalls import counted

HOSTILE = "=1+1</script></div><img src=x onerror=alert(1)>]]>&lt;|[a](b)@all"
ESCAPE = "\x1b[31m\ufffe"


def write_table(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])
    return path.name


def write_tasks(path, rows):
    return write_table(path, "id version pool scheduled start finish depends_on", rows)


@pytest.fixture
def results(longpole):
    """A result of each kind, in which all that a user names is hostile."""
    name = HOSTILE + ESCAPE
    longpole.run(counted(http_job(name=HOSTILE, rate=200), 40, name=name,
                         steps={"vary": "seed", "values": [1, 2]}), "-o", "load.json")
    longpole("baseline", "load.json", "--reason", name, "-o", "baseline.json")
    longpole("gate", "load.json", "--baseline", "baseline.json", "-o", "gate.json")
    longpole("scale", "-o", "scale.json", write_table(
        longpole.dir / "timings.csv", "operation scale seconds",
        [(name, n, 1 + n / 10) for n in range(1, 40)]))
    longpole("tasks", "-o", "tasks.json", write_tasks(
        longpole.dir / "tasks.csv", [(name, name, name, 1700000000, 1700000700, 1700000800, "")]))
    return ["load.json", "gate.json", "scale.json", "tasks.json"]


def test_one_page_holds_every_kind_and_asks_for_nothing(longpole, results, browser):
    longpole("report", *results, "-o", "all.html")
    page = longpole.dir / "all.html"
    for options in ({}, {"width": 360, "scheme": "dark"}, {"media": "print"}, {"script": False}):
        browser.open(page, **options)
        assert browser.complaints == []
        assert browser.requests == [page.as_uri()]
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), options
        assert [HOSTILE in text for text in browser.texts("article")] == [True] * 4
        assert browser.texts("img") == []
        assert browser.evaluate("document.querySelector('.gantt .waiting').getBBox().width") > 0
        dark = browser.evaluate("getComputedStyle(document.body).backgroundColor") != (
            "rgb(255, 255, 255)")
        assert dark == ("scheme" in options)


def test_users_text_stays_text_in_every_format(longpole, results):
    drawn = {format: longpole("report", *results, "--format", format).stdout
             for format in ("text", "markdown", "csv", "junit", "html")}
    assert [format for format, text in drawn.items() if "\x1b" in text] == []

    cells = [cell for row in csv.reader(io.StringIO(drawn["csv"])) for cell in row]
    assert "'" + HOSTILE in cells and not any(cell.startswith("=") for cell in cells)

    suites = ElementTree.fromstring(drawn["junit"])
    assert [HOSTILE in ElementTree.tostring(suite, "unicode", "text") + suite.get("name")
            or any(HOSTILE in case.get("classname") for case in suite.iter("testcase"))
            for suite in suites] == [True] * 4
    assert int(suites.get("tests")) == len(list(suites.iter("testcase")))

    markdown = pytest.importorskip("markdown_it").MarkdownIt("commonmark").enable("table")
    html = markdown.render(drawn["markdown"])
    assert "<table>" in html and "]]&gt;&amp;lt;|[a](b)" in html
    assert "<img" not in html and "<a " not in html and "</script>" not in html


def test_markdown_leaves_a_forge_nothing_to_link(longpole):
    name = "https://a.test www.b.test #12 !34 @all :tada:"
    rows = [(name, n, n) for n in range(1, 9)]
    table = write_table(longpole.dir / "t.csv", "operation scale seconds", rows)
    longpole("scale", table, "-o", "r")
    text = longpole("report", "r", "--format", "markdown").stdout
    assert name in text.replace("&#8203;", "").replace("\\", "")
    assert not re.search(r"://|www\.\w|[#!]\d|@\w|:[a-z]+:", text.replace("&#8203;", " "))


def test_only_what_grows_is_projected(longpole):
    draw = random.Random(1)
    rows = [(name, n, (1 + slope * n) * draw.uniform(0.99, 1.01))
            for n in range(1, 40) for name, slope in (("grows", 0.1), ("level", 0))]
    longpole("scale", write_table(longpole.dir / "t.csv", "operation scale seconds", rows),
             "--html", "r.html")
    assert re.findall(r"<h3>(\w+), projected", (longpole.dir / "r.html").read_text()) == ["grows"]


def test_a_gates_csv_has_the_gaps_and_bounds_of_its_json(longpole):
    path = REPOSITORY / "tests/e2e/saved/gate-v1.json"
    lines = csv.DictReader(io.StringIO(longpole("report", path, "--format", "csv").stdout))
    assert [(line["repeats_needed"], line["got_at_least"]) for line in lines] == [
        (str(metric["repeats_needed"] or ""), json.dumps(metric["got_from"]["at_least"]))
        for metric in json.loads(path.read_text())["metrics"]]


@pytest.mark.parametrize("format", ["text", "markdown", "junit"])
def test_results_of_one_title_are_told_apart_by_their_files(longpole, format):
    for name in ("monday", "tuesday"):
        (longpole.dir / name).symlink_to(REPOSITORY / "tests/e2e/saved/gate-v1.json")
    text = longpole("report", "monday", "tuesday", "--format", format).stdout
    assert re.findall(r"(\w+): Performance gate", text) == ["monday", "tuesday"]


def test_junit_agrees_with_the_exit_status(longpole, refusing_url):
    longpole("http", refusing_url, "-d", "50ms", "-R", "100", "-o", "r.json", status=1)
    longpole("report", "r.json", "-o", "r.xml")
    suites = ElementTree.parse(longpole.dir / "r.xml").getroot()
    assert [case.get("name") for case in suites.iter("testcase")
            if case.find("failure") is not None] == ["limits"]


def test_results_of_one_plan_are_overlaid(longpole, browser):
    for name, rates in (("before.json", "100,200"), ("after.json", "100,200,400")):
        longpole("http", "-d", "50s", "--limit", "20", "-R", rates, "-o", name)
    longpole("report", "before.json", REPOSITORY / "tests/e2e/saved/gate-v1.json", "after.json",
             "-o", "both.html")
    browser.open(longpole.dir / "both.html")
    assert browser.texts("header figure:first-child .legend li")[:2] == [
        "before.json", "after.json"]
    hovers = browser.texts("header figure:first-child .c1 .hover")  # The second colour.
    assert sum(text.startswith("after.json") for text in hovers) == 3


def test_the_gantt_of_135000_tasks_is_small_and_zooms_to_one(longpole, browser):
    draw = random.Random(1)
    rows = []
    for i in range(135000):
        scheduled = 1700000000 + i * 0.64
        start = scheduled + (9000 if i == 67500 else draw.expovariate(1 / 120))
        rows.append((f"project_variant_{draw.getrandbits(160):x}_task_{i}", f"v{i // 300}",
                     f"pool{i % 40}", f"{scheduled:.2f}", f"{start:.2f}", f"{start + 600:.2f}", ""))
    longpole("tasks", write_tasks(longpole.dir / "day.csv", rows), "--html", "day.html",
             timeout=300)
    page = longpole.dir / "day.html"
    assert page.stat().st_size < 5_000_000

    browser.open(page)
    assert browser.texts(".gantt .names")[0] == ""
    browser.mouse("Moved", ".field", y=200.5 / 400)  # Task 67,500 is the first of row 200.
    assert "task_67500" in browser.texts(".readout")[0]
    assert "2.5 h" in browser.texts(".readout")[0]

    browser.mouse("Pressed", ".field", x=0.4, y=0.49)
    browser.mouse("Released", ".field", x=0.7, y=0.51)
    for _ in range(3):  # 2700 tasks, then a fifth as many each time.
        browser.click(".field", clicks=2)
    assert "task_67500" in browser.texts(".gantt .names")[0]
    browser.click(".readout button")
    assert browser.texts(".gantt .names")[0] == ""
    assert browser.complaints == []


def test_a_page_names_the_target_and_draws_all_jobs_against_their_limits(longpole, browser):
    url = longpole.serve().url.rstrip("/")
    longpole.run({
        "duration": "750ms",
        "jobs": [http_job(name="web", rate=100, url=f"{url}/a?token=hunter2"),
                 http_job(name="api", rate=100, url=url, urls=[{"name": "one", "url": "/1"},
                                                               {"name": "two", "url": "/2"}])],
        "limits": {"p99": "40s", "web.p99": "30s", "api.one.p50": "20s", "errors": "5%"},
    }, "--html", "r.html", "-o", "r.json", status=(0, 1, 4))
    for options in ({}, {"width": 360, "scheme": "dark"}):
        browser.open(longpole.dir / "r.html", **options)
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert browser.evaluate("[...document.querySelectorAll('.strip>svg')].filter("
                                "e => e.getBoundingClientRect().width).length") == 3
    assert browser.texts("h1+.target") == [f"Target: {url}/a?token=***; {url}"]
    assert browser.texts(".strip h3") == ["Throughput", "p99 latency", "Errors"]
    assert browser.texts(".strip:first-child .legend li")[:2] == ["web", "api"]
    assert browser.texts(".strip .narrow text.limit") == [
        "api: limit 40 s", "web: limit 30 s", "limit 5%"]
    assert "one p50: limit 20 s" in browser.texts("text.limit")
    assert any(re.fullmatch(r"\d\d:\d\d:\d\d\.\d\d", text) for text in browser.texts(".strip text"))
    assert [warning["code"] for warning in longpole.load("r.json")["warnings"]].count(
        "few_samples") == 1


def test_a_page_of_10000_tags_is_small_and_has_the_slowest(longpole):
    usual = interval(0, 1, {5: 100}).split(",", 2)[2]
    log = write_log(longpole, "tags.hlog", *(f"Tag=t{i},0,1,{usual}" for i in range(9999)),
                    interval(0, 1, {2000: 100}, tag="slowest"))
    longpole("merge", log, "--html", "r.html", timeout=300)
    page = (longpole.dir / "r.html").read_text()
    assert len(page) < 2_000_000
    assert "slowest: percentiles" in page and "9,000 of the 10,000 rows are left out" in page
    assert "finding good" not in page  # A log has no limits that could have held.


def test_a_page_of_many_results_lists_all_and_draws_the_bad_and_the_last(longpole):
    result = longpole.run(counted(http_job(rate=2000), 300), status=(0, 1, 4))
    result["steps"][0].pop("disturbed", None)
    for i in range(600):
        result["steps"][0]["broken_limits"] = ["web: slow"] * (i == 7)
        (longpole.dir / f"{i}.json").write_text(json.dumps({**result, "run_id": f"run{i}"}))
    page = longpole("report", "--each", "--format=html", *(f"{i}.json" for i in range(600)),
                    timeout=300).stdout
    assert len(page) < 5_000_000
    drawn = re.findall(r'<article id="result-(\d+)"', page)
    assert drawn == re.findall(r'href="#result-(\d+)"', page)
    assert (drawn[0], drawn[-1]) == ("8", "600") and "9" not in drawn
    assert len(re.findall(r"\d\.json(?:</a>)?: web ", page)) == 600


def test_the_demo_finds_what_was_planted(longpole):
    """The service takes 210 orders a second, and deduplicates n rows in 0.3 us times n squared."""
    shown = subprocess.run(
        [REPOSITORY / "scripts/demo"], capture_output=True, text=True, timeout=600,
        env={**os.environ, "LONGPOLE": str(BINARY), "DEMO_DIR": str(longpole.dir)})
    assert shown.returncode == 0, shown.stdout + shown.stderr
    assert "orders holds its limits up to rate 200" in shown.stdout
    assert "It breaks a limit at rate 250" in " ".join(shown.stdout.split())
    assert "The long pole is import > deduplicate. It grows quadratically" in shown.stdout
    verdicts = re.findall(r"^(OK|WARN|FAIL): ", shown.stdout, re.M)
    assert verdicts in (["OK", "FAIL"], ["WARN", "FAIL"])
    assert (longpole.dir / "report.html").read_text().count("<article") == 4
