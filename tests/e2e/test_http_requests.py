"""What goes out: methods, bodies, URLs, addresses and schedules, as the server saw them."""

import os
import statistics
from collections import Counter

import pytest

from harness.exchanges import COUNT, UNHURRIED, exchange
from harness.loopback import needs_ipv6
from harness.plans import http_job, plan
from harness.results import only_row, warning_codes


@pytest.mark.parametrize("keys, method, length", [
    ({}, "GET", None),
    ({"body": "a=b"}, "POST", "3"),
    ({"body": "a=b", "method": "PROPFIND"}, "PROPFIND", "3"),
    ({"method": "PUT"}, "PUT", "0"),
    ({"method": "DELETE"}, "DELETE", None),
])
def test_the_method_and_the_length_follow_the_body(longpole, http_server, keys, method, length):
    server = http_server()
    exchange(longpole, server.url, **keys)
    assert [(r.method, r.headers.get("content-length"), r.body) for r in server.requests] == [
        (method, length, keys.get("body", "").encode())] * COUNT


@pytest.mark.parametrize("size", [0, 5000, 6_000_000])
def test_a_body_file_arrives_whole_every_time(longpole, http_server, backend, size):
    body, server = os.urandom(size), http_server()
    (longpole.dir / "body").write_bytes(body)
    assert only_row(exchange(longpole, server.url, backend, body_file="body"))["ok"] == COUNT
    assert [request.body == body for request in server.requests] == [True] * COUNT
    assert len(server.connections) == 1


def test_urls_are_mixed_by_weight_across_servers(longpole, http_server, backend):
    first, second = http_server(), http_server()
    urls = [{"url": first.url + "a", "weight": 6}, {"url": second.url + "b", "weight": 3},
            first.url + "c"]
    row = only_row(exchange(longpole, None, backend, count=500, parallelism=3, urls=urls))

    assert Counter(r.path for r in first.requests) == pytest.approx({"/a": 300, "/c": 50}, abs=5)
    assert Counter(r.path for r in second.requests) == pytest.approx({"/b": 150}, abs=5)
    assert row["ok"] == 500
    assert len(first.connections) == len(second.connections) == 3


@pytest.mark.parametrize("keys", [{"keep_alive": False}, {"headers": ["Connection: close"]}])
def test_without_keep_alive_each_request_has_a_connection(longpole, http_server, backend, keys):
    server = http_server()
    result = exchange(longpole, server.url, backend, parallelism=3, **keys)
    assert [request.headers["connection"] for request in server.requests] == ["close"] * COUNT
    assert only_row(result)["ok"] == len(server.connections) == COUNT
    assert "connections" not in warning_codes(result)


def test_connections_are_opened_before_the_window(longpole, http_server, backend):
    server = http_server()
    result = exchange(longpole, server.url, backend, parallelism=150)
    assert only_row(result)["connections"] == {"asked": 150, "held": 150, "opened": 0, "resent": 0}
    assert "connections" not in warning_codes(result)


def test_source_addresses_take_turns(longpole, http_server, backend):
    server = http_server()
    exchange(longpole, server.url, backend, keep_alive=False,
             source_addresses=["127.0.0.2", "127.0.0.3"])
    assert [request.client for request in server.requests] == ["127.0.0.2", "127.0.0.3"] * 5


@needs_ipv6
def test_ipv6_keeps_its_brackets_in_the_host_header(longpole, start_nginx, backend):
    nginx = start_nginx(host="[::1]", directives='if ($http_host != "[::1]:$server_port") '
                                                 '{ return 421; }')
    row = only_row(exchange(longpole, nginx.url, backend, source_addresses="::1"))
    assert row["ok"] == len(nginx.stop_and_read_log()) == COUNT


def test_a_poisson_schedule_keeps_the_rate_but_not_the_count(longpole):
    """A Poisson count's variance is its mean; an even schedule's is 0."""
    result = longpole.run(plan(http_job(rate=5000, arrivals="poisson", parallelism=4, body_size=1),
                               duration="20ms", shards=2, repeat=40, limits=UNHURRIED))
    counts = [step["jobs"][0]["ok"] for step in result["steps"]]
    assert statistics.mean(counts) == pytest.approx(100, abs=8)  # Five standard errors.
    assert 30 < statistics.variance(counts) < 250


def test_shards_take_turns_on_one_schedule(longpole):
    """Shards that each began at the start would owe four requests here, not three."""
    job = http_job(rate=10, parallelism=4)
    row = only_row(longpole.run(plan(job, duration="250ms", shards=4, limits=UNHURRIED)))
    assert [source["ok"] for source in row["sources"]] == [1, 1, 1, 0]


def test_lateness_is_measured_and_shown(longpole):
    outcome = longpole("http", "-R100", "-c2", "-d100ms", "-L", "-o", "result.json",
                       "--set", "limits={shortfall: none, backlog: none}")
    row = only_row(outcome.result)
    assert row["lateness"]["count"] == COUNT
    assert 0 < row["lateness"]["max_ns"] < row["latency"]["max_ns"]
    assert "lateness" in outcome.stdout and "Connections" in outcome.stdout


@pytest.mark.parametrize("flag", ["--body", "--set"])
def test_a_body_stays_out_of_everything_saved(longpole, http_server, flag):
    server = http_server()
    value = "s3cret" if flag == "--body" else "http.body=s3cret"
    outcome = longpole("http", server.url, "--limit=1", flag, value,
                       "-o", "r.json", "--html", "r.html")
    assert server.requests[0].body == b"s3cret"
    saved = (longpole.dir / "r.json").read_text() + (longpole.dir / "r.html").read_text()
    assert "s3cret" not in saved + outcome.stdout + outcome.stderr
