"""Phases, start_after and after, judged by what a server saw."""

import threading
import time
from collections import Counter

import pytest

from harness import fleet as fleets
from harness.fleet import needs_redis
from harness.plans import disk_job, http_job, plan
from harness.results import MS, only_row
from harness.scripted import answer, response
from harness.stalls import suspend

fleet, start_fleet = fleets.fleet, fleets.start_fleet  # The fixtures.

# Half of 200 x 0.3, then 500 x 0.1, then nothing, then half of 100 x 0.2.
PHASES = [
    {"name": "up", "duration": "300ms", "rate": {"from": 0, "to": 200}},
    {"name": "spike", "duration": "100ms", "rate": 500},
    {"name": "rest", "duration": "100ms", "rate": 0},
    {"name": "down", "duration": "200ms", "rate": {"from": 100, "to": 0}},
]
DUE = {"up": 30, "spike": 50, "rest": 0, "down": 10}
ANY_PACE = {"shortfall": "none", "backlog": "none"}


def due_by_phase(row):
    return {phase["name"]: phase["due"] for phase in row["phases"]}


def spans(result):
    """Each job's start and end, from the start of the first."""
    ran = {row["name"]: row["ran"][0] for row in result["steps"][0]["jobs"]}
    first_s = min(span["start_s"] for span in ran.values())
    return {name: (span["start_s"] - first_s, span["end_s"] - first_s)
            for name, span in ran.items()}


@pytest.mark.parametrize("shards", [1, 3])
def test_phases_keep_their_counts_and_their_connections(longpole, http_server, shards):
    server = http_server()
    job = http_job(server.url, parallelism=5, phases=PHASES)
    result = longpole.run(plan(job, shards=shards, warmup="50ms", limits=ANY_PACE))
    row = only_row(result)
    assert due_by_phase(row) == DUE
    assert (len(server.requests), len(server.connections)) == (90, 5)
    assert result["steps"][0]["window_s"] == pytest.approx(0.7)


def test_a_disk_job_has_phases_for_each_operation(longpole):
    job = disk_job(type="randrw", read_share=0.5, phases=PHASES)
    reads, writes = longpole.run(plan(job, shards=1, limits=ANY_PACE))["steps"][0]["jobs"]
    assert due_by_phase(reads) == due_by_phase(writes) == {name: due // 2
                                                           for name, due in DUE.items()}


@needs_redis
def test_a_fleet_adds_up_its_phases(longpole, fleet, http_server):
    server = http_server()
    for name in ("a1", "a2"):
        fleet.agent(name)
    jobs = [http_job(server.url, phases=PHASES, start_after="200ms")]
    row = only_row(longpole.run(fleet.plan(2, jobs, limits=ANY_PACE)))
    assert due_by_phase(row) == {name: 2 * due for name, due in DUE.items()}
    assert sum(part["latency"]["count"] for part in row["intervals"]) == len(server.requests) == 180


@needs_redis
def test_a_fleet_dates_each_job_by_its_own_start(longpole, fleet, http_server):
    url = http_server(answer(delay_s=0.1)).url
    fleet.agent("a1")
    jobs = [http_job(url, name="base", limit=1),
            http_job(url, name="first", limit=2, start_after="200ms", duration="50s"),
            http_job(url, name="last", limit=1, after="first")]
    ran = spans(longpole.run(fleet.plan(1, jobs)))
    assert ran["first"][0] == pytest.approx(0.2, abs=0.001)
    assert 0.4 <= ran["first"][1] <= ran["last"][0] < 50


@needs_redis
def test_the_intervals_of_requests_and_phases_add_up_to_them(longpole, fleet, http_server):
    server = http_server(lambda request: response(500 if request.path == "/bad" else 200))
    proxy = fleet.proxy()
    fleet.agent("a1", url=proxy.url)
    urls = [{"name": "good", "url": "/good", "weight": 2}, {"name": "bad", "url": "/bad"}]
    job = http_job(server.url, phases=PHASES, urls=urls, parallelism=4)
    row = only_row(longpole.run(fleet.plan(1, [job], shards=2)))

    sums = Counter()
    for _, packed in proxy.laps():
        interval = fleets.Packed(packed).first_row()
        for part in interval["requests"] + interval["phases"]:
            sums.update({(part["name"], key): part[key] for key in ("ok", "failed")})
    assert sums == Counter({(part["name"], key): part[key] for key in ("ok", "failed")
                            for part in row["requests"] + row["phases"]})
    seen = Counter(request.path for request in server.requests)
    assert (sums["good", "ok"], sums["bad", "failed"]) == (seen["/good"], seen["/bad"])
    assert sum(seen.values()) == 90


SPIKE = {"duration": "200ms", "rate": 200}
RECOVERY = {"duration": "300ms", "rate": 10}


@pytest.mark.parametrize("limit", ["web.recover.max", "recover.max"])
def test_the_queue_that_a_spike_leaves_breaks_the_limit_of_what_follows(longpole, limit,
                                                                        one_at_a_time):
    """The spike is 800 ms of work in 200 ms."""
    url = one_at_a_time.url
    if limit.startswith("web"):
        jobs = [http_job(url, name="web", phases=[SPIKE, {"name": "recover", **RECOVERY}])]
    else:
        jobs = [http_job(url, name="spike", **SPIKE),
                http_job(url, name="recover", after="spike", **RECOVERY)]
    result = longpole.run(plan(*jobs, limits={**ANY_PACE, limit: "200ms"}), status=(1, 4))
    row = result["steps"][0]["jobs"][-1]
    assert row.get("phases", [row])[-1]["latency"]["max_ns"] > 200 * MS
    assert result["steps"][0]["drain_s"] > 0.2


@pytest.fixture
def one_at_a_time(http_server):
    lock = threading.Lock()

    def script(request):
        with lock:
            time.sleep(0.02)
        return response()
    return http_server(script)


def test_a_job_starts_after_its_delay(longpole, http_server):
    url = http_server().url
    result = longpole.run(plan(
        http_job(url, name="base", rate=20, duration="900ms"),
        http_job(url, name="spike", rate=100, duration="500ms", start_after="300ms"),
        limits=ANY_PACE))
    assert spans(result)["spike"] == pytest.approx((0.3, 0.8), abs=0.05)
    spike = result["steps"][0]["jobs"][1]
    assert (spike["due"], len(spike["intervals"])) == (50, 2)


def test_after_waits_only_for_the_jobs_that_it_names(longpole, http_server):
    """The server answers `base` only once it has seen `last`, which waits for a count."""
    seen_last = threading.Event()

    def script(request):
        if request.path == "/last":
            seen_last.set()
        elif request.path == "/base":
            seen_last.wait(30)
        return response()

    server = http_server(script)
    longpole.run(plan(
        http_job(server.url + "base", name="base", limit=1, timeout="20s"),
        http_job(server.url + "first", name="first", limit=6, parallelism=2),
        http_job(server.url + "idle", name="idle", parallelism=0, after="first"),
        http_job(server.url + "last", name="last", limit=3, after="idle"),
        duration="50s", shards=2))
    paths = [request.path for request in server.requests if request.path != "/base"]
    assert paths == ["/first"] * 6 + ["/last"] * 3


def test_a_slow_but_steady_server_achieves_the_rate(longpole, http_server):
    job = http_job(http_server(answer(delay_s=0.4)).url, rate=40)
    row = only_row(longpole.run(plan(job, duration="1s", limits=ANY_PACE), status=(0, 4)))
    # Only 24 can end inside the window. A busy machine may make the later ones slower.
    assert 26 < row["per_second"] <= 40


def test_a_stop_of_longpole_itself_is_measured(longpole, http_server):
    server = http_server(answer(delay_s=0.01))
    process = longpole.start("run", longpole.plan(plan(http_job(server.url), duration="1500ms")))
    process.wait_until(lambda: server.requests, "the first request")
    suspend(process, 0.6)
    assert process.wait(status=(0, 3, 4)).result["steps"][0]["suspended_s"] > 0.3
