"""The examples and the manual stay true. test_manual.py runs the manual's commands."""

import re

import pytest
import yaml

from harness.binary import REPOSITORY
from harness.fleet import REDIS
from harness.scripted import answer

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]
PLANS = {path.name: plan for path in sorted(REPOSITORY.glob("examples/*.yaml"))
         if isinstance(plan := yaml.safe_load(path.read_text()), dict) and "jobs" in plan}


@pytest.mark.parametrize("name", PLANS)
def test_an_example_plan_runs(longpole, http_server, name):
    """As it is, but small and aimed at a server of the test's own. Its jobs end by count, so that
    no stall can leave one without a request."""
    settings = ["duration=30s", "warmup=0", "repeat=1"]
    if "fleet" in PLANS[name]:
        if REDIS is None:
            pytest.skip("redis-server is not installed")
        settings += ["fleet={provider: local, agents: 2}", "steps=null"]
    elif isinstance(PLANS[name].get("steps"), list):  # A grid is long, and has a test of its own.
        settings.append("steps=null")
    for job in PLANS[name]["jobs"]:
        if job["type"] == "multicast":  # It cannot end by count, and owes what a stall delays.
            settings.append(f"{job['name']}.duration=300ms")
            continue
        settings.append(f"{job['name']}.limit=50")
        if job["type"] not in ("http", "cpu"):
            settings.append(f"{job['name']}.data_size=8MB")
        elif "url" in job or "urls" in job:
            url = http_server(answer()).url
            settings += [f"{job['name']}.urls=null", f"{job['name']}.url={url}"]
    result = longpole.measure("run", REPOSITORY / "examples" / name, "--html", "r.html",
                              *(f"--set={setting}" for setting in settings),
                              status=(0, 1, 4), timeout=300)
    assert result["status"] == "complete"
    assert {row["name"] for row in result["steps"][0]["jobs"] if row["ok"] > 0} == {
        job["name"] for job in PLANS[name]["jobs"]}
    assert "<svg" in (longpole.dir / "r.html").read_text()


def test_a_map_skips_what_lies_beyond_a_broken_cell(longpole):
    """The simulated disk does 1000 requests a second. Before their timeouts it can serve a quarter
    of what 100k a second asks for, and only a stall of seconds could break another cell."""
    result = longpole.measure(
        "run", REPOSITORY / "examples/disk-map.yaml", "--html", "map.html",
        "--set=storage=/dev/null", "--set=duration=200ms", "--set=warmup=0", "--set=shards=1",
        "--set=limits={shortfall: none, errors: 25%}", "--set=reads.arrivals=even",
        "--set=reads.timeout=5s", "--set=writes.timeout=5s",
        "--set=reads.parallelism=16", "--set=writes.parallelism=16",
        "--set=io_properties={read_iops: 1k, write_iops: 1k, read_bandwidth: 1G, "
        "write_bandwidth: 1G}",
        "--set=steps=[{vary: writes.rate, values: [100, 200, 100k, 200k]}, "
        "{vary: reads.rate, values: [100, 100k, 200k]}]")
    assert [(step["value"], bool(step["broken_limits"])) for step in result["steps"]] == [
        ([100, 100], False), ([100, 100000], True), ([200, 100], False), ([100000, 100], True)]
    assert result["skipped"] == 8
    assert "<svg" in (longpole.dir / "map.html").read_text()


def test_the_manual_lists_every_page():
    readme = (REPOSITORY / "README.md").read_text()
    assert [page.name for page in REPOSITORY.glob("docs/*.md")
            if f"(docs/{page.name})" not in readme] == []


def test_the_reference_is_the_key_tables(longpole):
    page = (REPOSITORY / "docs/plan-keys.md").read_text()
    assert longpole("help", "plan").stdout == page, "longpole help plan > docs/plan-keys.md"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
                          for text in headings], target
