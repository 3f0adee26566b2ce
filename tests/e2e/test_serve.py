"""`longpole serve` under other people's clients, and under slow and malformed ones."""

import http.client
import os
import re
import resource
import select
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness.exchanges import exchange
from harness.loopback import needs_ipv6
from harness.results import only_row
from harness.waiting import wait_until

GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"


@pytest.fixture
def serve(longpole, backend):
    return lambda *args, **options: longpole.serve("--backend", backend, *args, **options)


@pytest.fixture
def connect():
    with ExitStack() as stack:
        def open_one(server, first_bytes=b""):
            url = urlsplit(server.url)
            client = stack.enter_context(socket.create_connection((url.hostname, url.port), 30))
            client.sendall(first_bytes)
            return client
        yield open_one


def read_to_end(client):
    return b"".join(iter(lambda: client.recv(1 << 20), b""))


def fetch(server):
    client = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=30)
    client.request("GET", "/")
    body = client.getresponse().read()
    client.close()
    return body


def peer(program, *args):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return subprocess.run([program, *args], check=True, capture_output=True, text=True, timeout=60)


def stop_and_count(server):
    server.signal(signal.SIGINT)
    return int(re.search(r"answered (\d+)", server.wait(status=130).stderr)[1])


def sockets_of(server):
    return sum(name.startswith("socket:") for name in server.open_files().values())


def resident_bytes(server):
    return int(Path(f"/proc/{server.pid}/statm").read_text().split()[1]) * resource.getpagesize()


@pytest.mark.parametrize("flags, size", [
    ((), 32768), (("--body-size", "0"), 0), (("--body-size", "3000001"), 3_000_001)])
def test_the_body_has_the_size_asked(serve, flags, size):
    body = fetch(serve(*flags))
    assert body == (body[:64] * (size // 64 + 1))[:size]
    assert len(body) == size


def test_large_replies_come_whole_to_a_client_that_fills_its_socket(serve, connect):
    size = 5_000_001
    client = connect(serve("--body-size", size), GET * 3 + b"GET / HTTP/1.0\r\n\r\n")
    replies = read_to_end(client).split(b"HTTP/1.1 200 OK")[1:]
    bodies = [reply.split(b"\r\n\r\n")[1] for reply in replies]
    assert bodies == [(bodies[0][:64] * (size // 64 + 1))[:size]] * 4


def test_curl_is_told_to_continue(serve, tmp_path):
    (tmp_path / "body").write_bytes(bytes(2_000_000))
    run = peer("curl", "-sv", "--noproxy", "*", "--expect100-timeout", "50", "-H",
               "Expect: 100-continue", "--data-binary", f"@{tmp_path}/body", serve().url)
    assert re.findall(r"< HTTP/1.1 (\d+)", run.stderr) == ["100", "200"]
    assert len(run.stdout) == 32768


def test_wrk_finds_no_fault(serve):
    server = serve("--shards", 2)
    report = peer("wrk", "-t1", "-c8", "-d1", "--timeout", "30", server.url).stdout
    assert "errors" not in report and "Non-2xx" not in report
    assert 0 <= stop_and_count(server) - int(re.search(r"(\d+) requests in", report)[1]) <= 8


def test_h2load_pipelines(serve):
    server = serve()
    assert "400 succeeded" in peer("h2load", "--h1", "-n400", "-c4", "-m10", server.url).stdout
    assert stop_and_count(server) == 400


def test_pipelined_requests_are_answered_in_order(serve, connect):
    client = connect(serve("--body-size", 3), GET + b"HEAD / HTTP/1.1\r\n\r\n"
                     b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"
                     b"GET / HTTP/1.0\r\n\r\n")
    replies = read_to_end(client).split(b"HTTP/1.1 200 OK")[1:]
    assert [reply.split(b"\r\n\r\n")[1] for reply in replies] == [b"lon", b"", b"lon", b"lon"]


@pytest.mark.parametrize("request_bytes", [
    b"nonsense\r\n\r\n", b"\x16\x03\x01", b"POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
    b"POST / HTTP/1.1\r\nContent-Length : 1\r\n\r\nx"])
def test_a_malformed_request_gets_400_and_a_close(serve, connect, request_bytes):
    server = serve()
    assert read_to_end(connect(server, request_bytes)).startswith(b"HTTP/1.1 400")
    assert len(fetch(server)) == 32768


def test_bad_clients_neither_stall_nor_grow_it(serve, connect):
    # AddressSanitizer's spare stacks become resident by the megabyte, as calls go by.
    options = os.environ.get("ASAN_OPTIONS", "") + ":detect_stack_use_after_return=0"
    server = serve("--shards", 1, env={"ASAN_OPTIONS": options})
    fetch(server)
    before = resident_bytes(server)
    connect(server, GET[:-5])
    connect(server, GET * 1_000_000)  # Owed 32 GB, and reads none.
    connect(server, b"PUT / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n" + bytes(50 << 20))
    with pytest.raises(ConnectionError):
        connect(server, b"GET / HTTP/1.1\r\nA: " + b"a" * (50 << 20))

    assert len(fetch(server)) == 32768
    assert resident_bytes(server) - before < 8 << 20


def test_connections_that_make_no_headway_are_closed(serve, connect):
    server = serve("--shards", 1, "--idle-timeout", "300ms")
    listeners = sockets_of(server)
    for first_bytes in (b"", GET[:-5], GET, GET * 10_000):
        with suppress(ConnectionError):  # After a stall it may be closed before all is sent.
            connect(server, first_bytes)
    dribbler = connect(server, b"GET / HTTP/1.1\r\nA: ")

    def bytewise():
        with suppress(ConnectionError):
            dribbler.send(b"a")
        return select.select([dribbler], [], [], 0)[0]

    wait_until(bytewise, "the server to hang up on a head that never ends")
    wait_until(lambda: sockets_of(server) == listeners, "the server to close the rest")


def test_idle_clients_cannot_keep_every_descriptor(serve, connect):
    server = serve("--shards", 1,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    if resource.prlimit(server.pid, resource.RLIMIT_NOFILE)[0] > 64:
        pytest.skip("with privilege, the server lifts even its hard limit")
    for _ in range(100):
        connect(server, GET[:-5])
    assert len(fetch(server)) == 32768


def test_it_holds_ten_thousand_connections(longpole, serve, backend):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 10_100:
        pytest.skip("the hard limit on open files is below 10,100")
    server = serve("--body-size", 1, "--shards", 2)
    row = only_row(exchange(longpole, server.url, backend, status=(0, 4), count=10_000,
                            parallelism=10_000))
    assert row["connections"] == {"asked": 10_000, "held": 10_000, "opened": 0, "resent": 0}
    assert row["ok"] == stop_and_count(server) == 10_000


def test_it_listens_only_where_it_is_told(serve):
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", urlsplit(serve().url).port))


@needs_ipv6
def test_it_serves_on_ipv6(serve):
    server = serve("--listen", "[::1]:0")
    assert server.url.startswith("http://[::1]:")
    assert len(fetch(server)) == 32768


def test_a_second_server_cannot_share_the_port(longpole):
    address = urlsplit(longpole.serve().url).netloc
    assert "in use" in longpole("serve", "--listen", address, status=2).stderr
