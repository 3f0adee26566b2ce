"""Replies of every shape, and servers that misbehave: each request gets the right one outcome."""

import os
import select
import socket
import struct
import threading
import time

import pytest

from harness.exchanges import COUNT, exchange
from harness.plans import http_job, plan
from harness.results import MS, only_row, warning_codes
from harness.scripted import (answer, bytewise, endless, in_turn, never_answer, reset, response,
                              send_and_close)
from harness.stalls import counted

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
LONG = 300_000

# Each with the size of its body.
WELL_FRAMED = {
    "length": (response(body=b"hello"), 5),
    "chunked": (CHUNKED + b"3;a=b\r\nabc\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n", 13),
    "103 first": (b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + response(), 2),
    "204": (b"HTTP/1.1 204 No Content\r\n\r\n", 0),
    "304": (b"HTTP/1.1 304 Not Modified\r\nContent-Length: 99\r\n\r\n", 0),
    "redirect": (response(302), 2),
}
LARGE = {
    "length": (response(body=b"x" * LONG), LONG),
    "one buffer exactly": (response(body=b"x" * 4051), 4051),
    "chunked": (CHUNKED + b"7530\r\n%s\r\n" % (b"x" * 30_000) * 10 + b"0\r\n\r\n", LONG),
    "long head": (OK + b"Padding: %s\r\nContent-Length: 1\r\n\r\nx" % (b"p" * 50_000), 1),
}


def assert_all_on_one_connection(row, server, body_size):
    assert row["ok"] == len(server.requests) == COUNT
    assert len(server.connections) == 1
    assert row["bytes"] == round(row["per_second"] * row["active_s"]) * body_size


@pytest.mark.parametrize("shape", WELL_FRAMED)
def test_a_reply_is_framed_when_it_comes_byte_by_byte(longpole, http_server, backend, shape):
    reply, body_size = WELL_FRAMED[shape]
    server = http_server(in_turn(lambda _: reply, bytewise(reply)))
    assert_all_on_one_connection(only_row(exchange(longpole, server.url, backend)), server,
                                 body_size)


@pytest.mark.parametrize("shape", LARGE)
def test_a_large_reply_is_counted_to_the_byte(longpole, http_server, backend, shape):
    reply, body_size = LARGE[shape]
    server = http_server(lambda _: reply)
    assert_all_on_one_connection(only_row(exchange(longpole, server.url, backend)), server,
                                 body_size)


def test_the_reply_to_head_has_no_body(longpole, nginx, backend):
    row = only_row(exchange(longpole, nginx.url, backend, method="HEAD"))
    log = nginx.stop_and_read_log()
    assert (row["ok"], row["bytes"]) == (COUNT, 0)
    assert [(line.method, line.connection) for line in log] == [("HEAD", log[0].connection)] * COUNT


def test_an_interim_reply_does_not_stop_the_clock(longpole, http_server):
    def hint_then_answer(request):
        request.connection.sendall(b"HTTP/1.1 103 Early Hints\r\n\r\n")
        time.sleep(0.02)
        return response()

    row = only_row(exchange(longpole, http_server(hint_then_answer).url))
    assert row["ok"] == COUNT
    assert row["service"]["min_ns"] >= 20 * MS


@pytest.mark.parametrize("size", [3, LONG])
def test_a_close_ends_a_body_that_has_no_length(longpole, http_server, backend, size):
    server = http_server(send_and_close(OK + b"\r\n" + b"x" * size))
    row = only_row(exchange(longpole, server.url, backend))
    assert row["ok"] == len(server.connections) == COUNT
    assert row["connections"]["resent"] == 0


FAULTS = {
    "503": (answer(503), "http_503"),
    "404": (answer(404), "http_404"),
    "reads, then resets": (reset, "reset"),
    "reads, then closes": (send_and_close(), "closed"),
    "cut head": (send_and_close(OK + b"Content-Le"), "truncated"),
    "cut body": (send_and_close(response(body=b"x" * LONG)[:-1]), "truncated"),
    "cut chunks": (send_and_close(CHUNKED + b"1\r\nx\r\n"), "truncated"),
    "not HTTP": (lambda _: b"SSH-2.0-", "malformed"),
    "two lengths": (lambda _: OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n", "malformed"),
    "bad chunk": (lambda _: CHUNKED + b"zz\r\n", "malformed"),
    "endless header": (endless(OK + b"Padding: ", b"p"), "oversized"),
    "endless headers": (endless(OK, b"A: b\r\n"), "oversized"),
    "endless hints": (endless(b"", b"HTTP/1.1 103 Early Hints\r\n\r\n"), "oversized"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_counted_by_cause_and_never_retried(longpole, http_server, backend, fault):
    script, cause = FAULTS[fault]
    server = http_server(in_turn(answer(), script))
    row = only_row(exchange(longpole, server.url, backend, status=1, method="POST"))

    assert len(server.requests) == COUNT
    assert (row["ok"], row["errors"]) == (COUNT / 2, {cause: COUNT / 2})
    assert row["connections"]["resent"] == 0


@pytest.mark.parametrize("fault, cause", [(reset, "reset"), (send_and_close(), "closed")])
def test_a_get_is_resent_once_when_a_reused_connection_closes(
        longpole, http_server, backend, fault, cause):
    server = http_server(in_turn(answer(), fault))
    row = only_row(exchange(longpole, server.url, backend))
    assert (row["ok"], row["connections"]["resent"]) == (COUNT, COUNT - 1)

    server = http_server(lambda request: fault(request) if request.number else response())
    row = only_row(exchange(longpole, server.url, backend, status=1))
    assert (row["errors"], row["connections"]["resent"]) == ({cause: COUNT - 1}, 1)


@pytest.mark.parametrize("script", [
    never_answer, endless(OK + b"\r\n", b"x" * 100), endless(CHUNKED, b"1\r\nx\r\n"),
], ids=["silence", "endless body", "endless chunks"])
def test_a_reply_that_never_ends_times_out(longpole, http_server, backend, script):
    job = http_job(http_server(script).url, parallelism=2, rate=20, timeout="500ms")
    row = only_row(longpole.run(plan(job, duration="100ms", backend=backend), status=1))
    assert row["timed_out"] + row["unsent"] == row["due"] == 2
    assert row["latency"]["at_least_ns"] >= 500 * MS


def test_bytes_after_a_reply_are_not_taken_for_the_next(longpole, http_server, backend):
    server = http_server(lambda _: response() + response(503))
    assert only_row(exchange(longpole, server.url, backend))["ok"] == len(server.requests) == COUNT


def send_with_close(data):
    """Sends the data and the close in one segment. A cork holds for only 200 ms, so the descriptor
    is closed at once, and not as the handler ends."""
    def script(request):
        request.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        request.connection.sendall(data)
        os.close(request.connection.detach())
        raise ConnectionError
    return script


@pytest.mark.parametrize("keys", [{}, {"body": "x" * LONG}], ids=["GET", "large POST"])
def test_a_request_that_met_a_closed_connection_is_resent_and_counted(
        longpole, http_server, backend, keys):
    server = http_server(send_with_close(response()))
    row = only_row(longpole.run(counted(http_job(server.url, **keys), 50, backend=backend)))

    assert row["ok"] == row["due"] == len(server.requests) == len(server.connections)
    if backend == "epoll":  # It reads once a turn, so it always sends before it sees the close.
        assert row["connections"]["resent"] == row["ok"] - 1


def test_a_408_is_a_failure_only_for_a_request_that_arrived(longpole, http_server):
    """After a long body, epoll sends the next request before it reads any further."""
    server = http_server(send_with_close(response(body=b"x" * 9000) + response(408)))
    row = only_row(longpole.run(counted(http_job(server.url), 50, backend="epoll")))
    assert row["ok"] == row["due"] == len(server.requests) == row["connections"]["resent"] + 1

    row = only_row(exchange(longpole, http_server(answer(408)).url, status=1))
    assert (row["errors"], row["connections"]["resent"]) == ({"http_408": COUNT}, 0)


def test_connections_that_were_not_held_are_reported(longpole, refusing_url, nginx, backend):
    """Each of the four slots wants a connection to both servers, and gets one."""
    result = exchange(longpole, None, backend, status=1, parallelism=4,
                      urls=[nginx.url, refusing_url])
    assert only_row(result)["connections"] == {"asked": 8, "held": 4, "opened": 0, "resent": 0}
    assert "connections" in warning_codes(result)


@pytest.mark.parametrize("then_resets", [False, True], ids=["stays", "resets"])
def test_a_reply_may_come_before_the_body_is_sent(longpole, backend, then_resets):
    (longpole.dir / "body").write_bytes(bytes(32 << 20))
    listener, taken = socket.create_server(("127.0.0.1", 0)), []

    def refuse_unread():
        while len(taken) < COUNT:
            taken.append(listener.accept()[0])
            select.select(taken[-1:], [], [])
            taken[-1].sendall(response(413))
            if then_resets:
                taken[-1].setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                taken[-1].close()

    threading.Thread(target=refuse_unread, daemon=True).start()
    with listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        row = only_row(exchange(longpole, url, backend, status=1, body_file="body"))
    for connection in taken:
        connection.close()
    assert row["errors"] == {"http_413": COUNT}
    assert len(taken) == COUNT, "a connection with half a request on it is not reused"


def test_a_server_that_always_closes_as_the_next_request_comes_is_not_failing(
        longpole, http_server, backend):
    """Its first three closes are orderly; the later ones meet a request, and become resets. One
    would do to show the habit, unless the shard was held up between the reply and the close."""
    first = iter([send_with_close(response())] * 3)

    def close_late(request):
        request.connection.sendall(response())
        select.select([request.connection], [], [], 30)
        request.connection.close()
        raise ConnectionError

    server = http_server(lambda request: next(first, close_late)(request))
    row = only_row(exchange(longpole, server.url, backend, count=12))
    assert row["ok"] == 12 == len(server.requests)
    assert row["connections"]["resent"] >= 8


def test_slow_failures_still_get_the_rate_that_was_asked(longpole, http_server):
    server = http_server(answer(503, delay_s=0.5))
    row = only_row(longpole.measure("http", server.url, "-t1", "-R200", "-d1", "-T30", status=1))
    assert row["errors"] == {"http_503": 200}
    assert row["parallelism"] >= 100
