"""HTTP jobs, against servers that keep their own count."""

import signal
import time

import pytest

from harness.nginx import BODY
from harness.plans import disk_job, http_job, plan
from harness.results import MS, SECOND, only_row, row_of
from harness.scripted import answer, in_turn
from harness.stalls import counted, freeze_at


@pytest.mark.parametrize("shards", [1, 3])
def test_nginx_logs_what_a_closed_loop_counts(longpole, nginx, backend, shards):
    result = longpole.run(counted(http_job(nginx.url, parallelism=7), 1000, shards=shards,
                                  backend=backend))

    row, log = only_row(result), nginx.stop_and_read_log()
    assert result["steps"][0]["backend"] == backend
    assert len(log) == row["ok"] == row["due"] == 1000
    assert len({line.connection for line in log}) == 7, "connections are kept alive"
    assert [source["shard"] for source in row["sources"]] == list(range(shards))


@pytest.mark.parametrize("shards", [1, 3])
def test_nginx_logs_exactly_rate_times_duration(longpole, nginx, backend, shards):
    job = http_job(nginx.url + "a/b?c=d", parallelism=7, rate=1000)
    row = only_row(longpole.run(plan(job, shards=shards, backend=backend)))

    log = nginx.stop_and_read_log()
    assert len(log) == row["ok"] == row["due"] == 200
    assert {(line.status, line.method, line.path) for line in log} == {(200, "GET", "/a/b?c=d")}


def test_nginx_logs_the_warm_up_and_every_step(longpole, nginx, backend):
    result = longpole.run(plan(
        http_job(nginx.url), warmup="50ms", duration="100ms", shards=2, backend=backend,
        steps={"vary": "web.parallelism", "values": [1, 8]}, repeat=2, limits={"errors": "none"}))

    rows = [row_of(step, "web") for step in result["steps"]]
    assert [row["due"] - row["ok"] for row in rows] == [0] * 4
    assert len(nginx.stop_and_read_log()) == sum(r["ok"] + r["warmup"]["sent"] for r in rows)


def test_a_server_that_closes_connections_politely_loses_nothing(longpole, start_nginx, backend):
    nginx = start_nginx(keepalive_requests=5)
    row = only_row(longpole.run(plan(http_job(nginx.url, parallelism=2, rate=500),
                                     backend=backend)))

    log = nginx.stop_and_read_log()
    assert len(log) == row["ok"] == row["due"] == 100
    assert len({line.connection for line in log}) >= 20


def test_a_freeze_shows_in_latency_and_not_in_service(longpole, http_server):
    came_s, freeze = [], freeze_at(4000, length_s=2)

    def note_and_answer(request):
        came_s.append(time.time())
        return freeze(request)

    server = http_server(note_and_answer)
    begun_s = time.monotonic()
    row = only_row(longpole.measure("http", server.url, "-t", 1, "-c", 10, "-R", 1000, "-d", "10s",
                                    "--timeout", 30, "--set", "limits.shortfall=none",
                                    "--set", "limits.backlog=none"))
    elapsed_s = time.monotonic() - begun_s

    assert server.answered == row["ok"] == row["due"] == 10_000
    # 2000 requests fell due in the freeze, evenly; the worst 100 of them waited 1.9 s or more.
    assert row["latency"]["p99_ns"] > 1.85 * SECOND
    # And no longer than the server saw them come behind their schedule, which a stall adds to.
    # One shard sends them in the order in which they fell due.
    start_s = row["ran"][0]["start_s"]
    behind_s = sorted(at_s - start_s - number / 1000 for number, at_s in enumerate(came_s))
    assert row["latency"]["p99_ns"] < (behind_s[-50] + 0.3) * SECOND
    assert row["latency"]["p90_ns"] > 0.95 * SECOND
    # The waiting adds up to 2000 s. None of it is service, which ten connections do in turn.
    assert int(row["service"]["sum_ns"]) < 10 * elapsed_s * SECOND
    assert row["service"]["max_ns"] > 1.5 * SECOND


def test_a_job_with_no_url_gets_its_own_target(longpole, backend):
    row = only_row(longpole.run(plan(http_job(parallelism=4, rate=500), backend=backend)))
    assert row["op"] == "http"
    assert row["ok"] == row["due"] == 100


def test_disk_and_http_jobs_run_together(longpole, backend):
    result = longpole.run(plan(
        disk_job(rate=100), disk_job(name="log", type="seqwrite", rate=50), http_job(rate=200),
        shards=2, backend=backend))

    (step,) = result["steps"]
    assert [(row["name"], row["op"], row["ok"]) for row in step["jobs"]] == [
        ("reads", "read", 20), ("log", "write", 10), ("web", "http", 40)]


def test_serve_is_a_target_for_another_process(longpole):
    server = longpole.serve()
    row = only_row(longpole.run(plan(http_job(server.url, parallelism=4, rate=500))))
    assert row["ok"] == 100

    server.signal(signal.SIGINT)
    server.wait(status=130)


def test_the_http_command_takes_wrk_s_flags(longpole, http_server):
    server = http_server()
    row = only_row(longpole.measure("http", "-t2", "-c4", "-d50s", "-H", "X-Tag: a b",
                                    "--limit=40", server.url))

    assert (row["name"], row["parallelism"], len(row["sources"])) == ("http", 4, 2)
    assert len(server.connections) == 4
    assert len(server.requests) == row["ok"] == 40
    assert {(r.headers["host"], r.headers["x-tag"]) for r in server.requests} == {
        (f"127.0.0.1:{server.port}", "a b")}


def test_throughput_is_what_ended_inside_the_window(longpole, nginx):
    result = longpole.run(plan(http_job(nginx.url, parallelism=4), limits={"errors": "none"}))

    row, window_s = only_row(result), result["steps"][0]["window_s"]
    assert len(nginx.stop_and_read_log()) == row["ok"] == row["due"]
    ended_inside = round(row["per_second"] * window_s)
    assert window_s == 0.2
    assert row["ok"] - 4 <= ended_inside <= row["ok"]
    assert row["bytes"] >= ended_inside * len(BODY)


@pytest.mark.parametrize("pace", [{}, {"rate": 100}], ids=["closed loop", "at a rate"])
def test_a_refusing_target_is_a_measurement(longpole, refusing_url, backend, pace):
    result = longpole.run(counted(http_job(refusing_url, **pace), 20, backend=backend), status=1)

    row = only_row(result)
    assert result["status"] == "complete"
    assert (row["due"], row["errors"]) == (20, {"refused": 20})
    assert "errors" in result["steps"][0]["broken_limits"][0]


def test_quick_503s_stay_out_of_latency(longpole, http_server, backend):
    server = http_server(in_turn(answer(503), answer(delay_s=0.05)))
    row = only_row(longpole.run(plan(http_job(server.url, parallelism=10, rate=100),
                                     backend=backend), status=1))

    assert (row["ok"], row["errors"]) == (10, {"http_503": 10})
    assert row["latency"]["count"] == 10
    assert row["latency"]["min_ns"] >= 50 * MS
