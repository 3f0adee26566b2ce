"""Cases in which a run could pass, fail or blame for the wrong reason."""

import csv
import signal
import threading
import time
from xml.etree import ElementTree

import pytest

from harness.invariants import check_percentiles
from harness.results import MS, only_row, warning_codes
from harness.scripted import answer, response
from harness.stalls import suspend

SIMULATED = {"storage": "/dev/null", "shards": 1, "duration": "300ms",
             "io_properties": {"read_iops": 2000, "write_iops": 2000,
                               "read_bandwidth": "1G", "write_bandwidth": "1G"}}


def plan(job, **keys):
    return {**SIMULATED, **keys, "jobs": [{"name": "a", "type": "randread", **job}]}


def test_a_stall_that_began_in_the_warmup_is_not_passed_over(longpole, http_server):
    # The first request goes in the warm-up and holds the job's one slot through the window.
    server = http_server(answer(delay_s=3.4))
    job = {"type": "http", "url": server.url, "parallelism": 1, "timeout": "50s"}
    result = longpole.run(plan(job, warmup="3s", duration="350ms", limits={"max": "1ms"}), status=1)
    assert len(server.requests) == only_row(result)["warmup"]["sent"] == 1
    assert "warmup_stall" in warning_codes(result)
    assert only_row(result)["warmup"]["held_ns"] == 350 * MS


def test_a_limit_follows_the_schedule_over_uneven_shards(longpole):
    row = only_row(longpole.run(plan({"rate": 600, "parallelism": 3, "limit": 300}, shards=2,
                                     duration="20s")))
    assert [source["ok"] for source in row["sources"]] == [200, 100]


def test_a_rate_limit_is_for_reads_and_writes_together(longpole):
    """The writes and the syncs are about 10 a second at most, and the reads 99 times as many."""
    mixed = {"type": "randrw", "read_share": "99%", "rate": 1000, "sync_every": 1, "limit": 300}
    (step,) = longpole.run(plan(mixed, duration="50s", limits={"per_second": 20}),
                           status=(0, 1))["steps"]
    rates = {row["op"]: row["per_second"] for row in step["jobs"]}
    assert rates["write"] < 20 and rates["sync"] < 20
    assert bool(step["broken_limits"]) == (rates["read"] + rates["write"] < 20)


def test_an_operation_left_out_of_the_mix_breaks_no_limit(longpole):
    result = longpole.run(plan({"type": "randrw", "limit": 50}, duration="50s",
                               limits={"p99": "10s"},
                               steps={"vary": "a.read_share", "values": ["0%", "100%"]}))
    assert [step["broken_limits"] for step in result["steps"]] == [[], []]


def test_too_little_throughput_does_not_end_a_rising_progression(longpole):
    name = longpole.plan(plan({}, limits={"per_second": 10, "shortfall": "none", "backlog": "none"},
                              steps={"vary": "a.rate", "values": [5, 1000]}))
    outcome = longpole("run", name, "--json", status=(0, 1))
    slow, fast = outcome.result["steps"]
    assert slow["broken_limits"]
    too_slow = fast["jobs"][0]["per_second"] < 10
    assert (outcome.status, bool(fast["broken_limits"])) == (int(too_slow), too_slow)


def test_a_job_that_sent_nothing_does_not_hold(longpole):
    result = longpole.run(plan({"rate": 0.001, "arrivals": "poisson"}, duration="10ms"), status=1)
    assert only_row(result)["due"] == 0


def test_steps_over_shards_that_stay_idle_are_pointed_out(longpole):
    result = longpole.run(plan({"limit": 5}, duration="50s",
                               steps={"vary": "shards", "values": [1, 2]}))
    assert "ignored" in warning_codes(result)


def test_a_varied_key_cannot_be_set_by_another_spelling(longpole):
    name = longpole.plan(plan({}, steps={"vary": "a.parallelism", "values": [1, 2]}))
    error = longpole("run", name, "--set=a.shard_info.parallelism=4", status=2).stderr
    assert "steps vary this key" in error


@pytest.mark.parametrize("keys", [{"duration": "500ms"},
                                  {"duration": "50s", "limit": 100, "parallelism": 4}])
def test_a_server_at_four_times_its_capacity_does_not_hold(longpole, http_server, keys):
    turn = threading.Lock()

    def one_at_a_time(request):
        with turn:
            time.sleep(0.02)
        return response()

    job = {"type": "http", "url": http_server(one_at_a_time).url, "rate": 200, "timeout": "50s"}
    result = longpole.run(plan({**job, **keys}, duration=keys["duration"]), status=(1, 4))
    assert only_row(result)["backlog"]["share"] > 0.6
    check_percentiles(result)
    (step,) = result["steps"]
    assert "disturbed" in step or any("backlog" in text for text in step["broken_limits"])


def test_a_dead_endpoint_is_named_in_every_report(longpole, http_server):
    server = http_server(lambda request: response(500, b"=away") if request.path == "/pay"
                         else response())
    urls = [{"name": "browse", "url": "/", "weight": 199}, {"name": "pay", "url": "/pay"}]
    job = {"type": "http", "url": server.url, "urls": urls, "limit": 400, "timeout": "50s"}
    longpole.run(plan(job, duration="50s"), "-o", "r.json", status=1)

    def report(format):
        return longpole("report", "r.json", "--format", format).stdout

    assert "request pay: errors 100%" in report("text").splitlines()[0]
    assert all("away" in report(format) for format in ("text", "html", "markdown", "csv", "junit"))
    lines = list(csv.DictReader(report("csv").splitlines()))
    assert [(line["ok"], line["statuses"], line["part_name"], line["part_failed"])
            for line in lines] == [
        ("398", "200: 398 | 500: 2", "", ""), ("", "", "browse", "0"), ("", "", "pay", "2")]
    cases = ElementTree.fromstring(report("junit")).iter("testcase")
    assert {case.get("name"): case[0].tag for case in cases if "request" in case.get("name")} == {
        "request browse": "system-out", "request pay": "failure"}


@pytest.mark.parametrize("status, said", [(302, True), (304, False)])
def test_a_run_of_redirects_says_so_first(longpole, http_server, status, said):
    url = http_server(answer(status, body=b"")).url
    text = longpole("http", url, "-t1", "-c1", "-d50s", "--limit=5").stdout
    assert ("100% of the replies were redirects (302)" in text.splitlines()[0]) == said


def start_reading(longpole, storage, *flags):
    """Returns once the kernel has seen the load read."""
    process = longpole.start("disk", storage, "--data-size=4M", "--parallelism=2", "--json", *flags)
    process.wait_until(process.shards, "the shards")
    before = process.bytes_read_from_disk()
    process.wait_until(lambda: process.bytes_read_from_disk() > before + 50 * 4096, "50 reads")
    return process


def test_ctrl_c_with_a_backlog_does_not_blame_the_disk(longpole, storage, backend):
    process = start_reading(longpole, storage, "--rate=3M", "--duration=50s", "--backend", backend)
    time.sleep(0.3)  # The backlog grows to more than can be sent after the signal.
    process.signal(signal.SIGINT)
    result = process.wait(130).result
    row = only_row(result)
    assert row["unsent"] > 0
    if row["timed_out"] or result["error"]:  # Only for a request that was given its time.
        assert row["timed_out"] > 0 and row["service"]["at_least_ns"] >= 800 * MS


def test_being_suspended_is_reported_and_not_blamed_on_the_disk(longpole, storage):
    """The pause outlasts the window, the timeout and the 2 s after which a shard counts as hung."""
    process = start_reading(longpole, storage, "--duration=3s", "--timeout=100ms")
    suspend(process, 5.2)
    result = process.wait(4).result
    assert result["status"] == "complete"
    (step,) = result["steps"]
    assert step["disturbed"] and step["suspended_s"] > 2 and not step["broken_limits"]
