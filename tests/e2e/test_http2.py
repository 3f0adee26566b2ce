"""HTTP/2 and the choices of TLS, against nginx, Node and a server that misbehaves."""

import hashlib
import json
import os
import shutil
import socket
import struct
import subprocess
import threading
from contextlib import suppress

import pytest

from harness.certificates import Certificate
from harness.nginx import BODY
from harness.node_servers import start_node  # noqa: F401
from harness.plans import plan
from harness.results import MS, only_row, warning_codes


def load(longpole, url, count, status=0, backend="auto", **keys):
    job = {"name": "web", "type": "http", "url": url, "protocol": "h2", "parallelism": 1,
           "shards": [0], "limit": count, "timeout": "30s", **keys}
    return longpole.run(plan(job, duration="60s", backend=backend), status=status)


@pytest.fixture
def certificate(tmp_path):
    return Certificate(tmp_path, "DNS:shop.test,IP:127.0.0.1")


@pytest.mark.parametrize("tls", [False, True])
def test_an_nginx_that_renews_its_connections_shows_no_errors(
        longpole, start_nginx, certificate, backend, tls):
    nginx = start_nginx(http2=True, keepalive_requests=7, certificate=tls and certificate)
    row = only_row(load(longpole, nginx.url, 200, backend=backend, parallelism=40, streams=20,
                        method="POST", body="x", insecure=True))
    assert row["ok"] == len(nginx.stop_and_read_log()) == 200
    assert row["connections"]["resent"] > 0
    assert row["reply_bytes"] == 200 * len(BODY)


@pytest.mark.parametrize("protocol", ["http1", "h2"])
def test_an_nginx_that_closes_idle_connections_shows_no_errors(longpole, start_nginx, protocol):
    nginx = start_nginx(http2=protocol == "h2", directives="keepalive_timeout 20ms;")
    row = only_row(load(longpole, nginx.url, 400, protocol=protocol, parallelism=20,
                        think_time="20ms"))
    assert row["ok"] == len(nginx.stop_and_read_log()) == 400


def test_a_large_upload_obeys_a_small_window(longpole, start_node, backend):  # noqa: F811
    node = start_node("http2_server.js", '{"initialWindowSize": 5000, "headerTableSize": 0}')
    body = os.urandom(300_000)
    (longpole.dir / "body").write_bytes(body)
    row = only_row(load(longpole, node.url, 6, backend=backend, parallelism=3, streams=3,
                        body_file="body", headers={"Long": "v" * 20_000, "Upgrade": "no"}))
    assert row["ok"] == 6
    assert [(seen["sha256"], seen["headers"]["long"]) for seen in node.seen()] == [
        (hashlib.sha256(body).hexdigest(), "v" * 20_000)] * 6


def test_the_wait_for_a_stream_is_in_the_latency(longpole, start_node):  # noqa: F811
    node = start_node("http2_server.js", '{"maxConcurrentStreams": 2}')
    row = only_row(load(longpole, node.url + "/slow", 10, parallelism=10, streams=10))
    assert row["ok"] == len(node.seen()) == 10
    assert max(seen["open"] for seen in node.seen()) <= 2
    assert row["latency"]["max_ns"] >= 5 * 19 * MS


def test_a_timeout_resets_one_stream(longpole, start_node):  # noqa: F811
    node = start_node("http2_server.js", "{}")
    row = only_row(load(longpole, node.url, 4, status=1, urls=["/hang", "/"], timeout="1s"))
    assert (row["ok"], row["timed_out"]) == (2, 2)
    assert {seen["session"] for seen in node.seen()} == {0}


def test_a_session_keeps_cookies_and_saved_values(longpole, start_node):  # noqa: F811
    node = start_node("http2_server.js", "{}")
    load(longpole, node.url, 2, cookies=True, session=[
        {"url": "/login", "save": {"token": {"json": "token"}}},
        {"url": "/cart", "headers": {"X-Token": "{{token}}"}}])
    assert [(seen["headers"].get("cookie"), seen["headers"].get("x-token"))
            for seen in node.seen()] == [(None, None), ("id=7", "t1")] * 2


@pytest.mark.parametrize("speaks, asked, tls", [
    ("http1", "h2", False), ("http1", "h2", True), ("h2", "http1", False)])
def test_a_server_of_the_other_protocol_is_named(longpole, start_nginx, certificate, speaks, asked,
                                                 tls):
    nginx = start_nginx(http2=speaks == "h2", certificate=tls and certificate)
    result = load(longpole, nginx.url, 3, status=1, protocol=asked, insecure=True)
    assert only_row(result)["errors"] == {"wrong_protocol": 3}
    assert "protocol" in warning_codes(result)


@pytest.mark.parametrize("http2, version", [(True, "HTTP/2.0"), (False, "HTTP/1.1")])
def test_auto_takes_what_the_server_offers(longpole, start_nginx, certificate, http2, version):
    nginx = start_nginx(http2=http2, certificate=certificate,
                        directives="location /v { return 200 $server_protocol; }")
    result = load(longpole, nginx.url + "v", 3, protocol="auto", streams=4, insecure=True,
                  expect={"body": version})
    assert only_row(result)["connections"]["protocol"] == ("h2" if http2 else "http1")


def test_a_client_certificate_and_the_name_reach_each_address(
        longpole, start_nginx, certificate, tmp_path_factory):
    client = Certificate(tmp_path_factory.mktemp("client"), "DNS:client")
    directives = f"""ssl_verify_client on; ssl_client_certificate {client.path};
        location /v {{ return 200 "$ssl_server_name $host $ssl_client_verify"; }}"""
    servers = [start_nginx(certificate=certificate, directives=directives) for _ in range(2)]
    addresses = [f"127.0.0.1:{server.port}" for server in servers]
    result = load(longpole, "https://shop.test/v", 20, protocol="http1", parallelism=2,
                  connect_to=addresses, ca_file=str(certificate.path), cert_file=str(client.path),
                  key_file=str(client.key_path), expect={"body": "shop.test shop.test SUCCESS"})
    assert {use["address"]: use["answered"]
            for use in only_row(result)["connections"]["addresses"]} == {
        address: len(server.stop_and_read_log()) for address, server in zip(addresses, servers)}
    assert client.key_path.read_text().splitlines()[1] not in json.dumps(result)


@pytest.mark.parametrize("keys, seen", [
    ({"tls_version": "1.2"}, "TLSv1.2"),
    ({"tls_ciphers": "TLS_CHACHA20_POLY1305_SHA256"}, "TLSv1.3 TLS_CHACHA20_POLY1305_SHA256"),
    ({"tls_ciphers": "ECDHE-ECDSA-AES128-GCM-SHA256"}, "TLSv1.2 ECDHE-ECDSA-AES128-GCM-SHA256"),
])
def test_versions_ciphers_and_resumption(longpole, start_nginx, certificate, keys, seen):
    nginx = start_nginx(certificate=certificate, directives="""ssl_protocols TLSv1.2 TLSv1.3;
        location /v { return 200 "$ssl_protocol $ssl_cipher"; }""")
    row = only_row(load(longpole, nginx.url + "v", 5, protocol="http1", insecure=True,
                        keep_alive=False, tls_resume=True, expect={"body": seen}, **keys))
    assert (row["ok"], row["connections"]["resumed"]) == (5, 4)


@pytest.mark.skipif(not shutil.which("h2load"), reason="h2load is not installed")
def test_serve_speaks_both_protocols_over_tls(longpole):
    server = longpole.start("serve", "--listen", "127.0.0.1:0", "--tls", "--shards", "1",
                            "--body-size", "300000")
    url = server.wait_until(lambda: server.stdout.strip(), "its URL")
    for protocol in ("h2", "http1"):
        row = only_row(load(longpole, url, 4, protocol=protocol, insecure=True))
        assert row["reply_bytes"] == 4 * 300_000
    report = subprocess.run(["h2load", "-n8", "-m4", url], capture_output=True, text=True).stdout
    assert "protocol: h2" in report and "8 succeeded" in report and "(2400000) data" in report


DATA, HEADERS, RESET, SETTINGS, PUSH, PING, GOAWAY, CONTINUATION = 0, 1, 3, 4, 5, 6, 7, 9
END, WHOLE, PADDED = 1, 4, 8
STATUS_200, STATUS_103, LENGTH_5 = b"\x88", b"\x08\x03103", b"\x0f\x0d\x015"


def frame(kind, flags, stream, payload=b""):
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


@pytest.fixture
def raw_server():
    """Answers each HEADERS frame with script(stream), a byte at a time if that is short."""
    def converse(connection, script):
        with suppress(OSError, struct.error), connection, connection.makefile("rb") as file:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.sendall(frame(SETTINGS, 0, 0))
            file.read(24)
            while True:
                word, _, stream = struct.unpack(">IBI", file.read(9))
                file.read(word >> 8)
                reply = script(stream) if word & 255 == HEADERS else b""
                for piece in [reply] if len(reply) > 200 else [bytes([byte]) for byte in reply]:
                    connection.sendall(piece)

    def accept(script):
        with suppress(OSError):
            while True:
                threading.Thread(target=converse, args=(listener.accept()[0], script),
                                 daemon=True).start()

    def start(script):
        threading.Thread(target=accept, args=(script,), daemon=True).start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}/"

    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield start
        listener.shutdown(socket.SHUT_RDWR)


def test_every_lawful_ornament_is_passed_over(longpole, raw_server):
    url = raw_server(lambda s: b"".join([
        frame(0x42, 0, 0, b"?"), frame(PING, 0, 0, bytes(8)), frame(HEADERS, WHOLE, s, STATUS_103),
        frame(HEADERS, PADDED, s, b"\x02" + STATUS_200 + LENGTH_5[:2] + b"\0\0"),
        frame(CONTINUATION, WHOLE, s, LENGTH_5[2:]), frame(DATA, PADDED, s, b"\x01he\0"),
        frame(DATA, 0, s), frame(DATA, 0, s, b"llo"), frame(HEADERS, END | WHOLE, s, b"\0\1a\1b")]))
    row = only_row(load(longpole, url, 3, expect={"body": "hello"}))
    assert (row["ok"], row["reply_bytes"], row["statuses"]) == (3, 15, {"200": 3})


def test_the_same_bytes_are_read_anew_once_the_table_has_changed(longpole, raw_server):
    """Entry 62 is the newest in the table: first the status 200, and then 503."""
    blocks = iter([b"\x48\x03200", b"\xbe", b"\xbe", b"\x48\x03503", b"\xbe", b"\xbe"])
    url = raw_server(lambda s: frame(HEADERS, END | WHOLE, s, next(blocks)))
    assert only_row(load(longpole, url, 6, status=1))["statuses"] == {"200": 3, "503": 3}


FAULTS = {
    "no status": (lambda s: frame(HEADERS, END | WHOLE, s, LENGTH_5), "malformed"),
    "data first": (lambda s: frame(DATA, END, s, b"x"), "malformed"),
    "short body": (lambda s: frame(HEADERS, END | WHOLE, s, STATUS_200 + LENGTH_5), "truncated"),
    "long body": (lambda s: frame(HEADERS, WHOLE, s, STATUS_200 + LENGTH_5)
                  + frame(DATA, END, s, bytes(6)), "malformed"),
    "bad index": (lambda s: frame(HEADERS, END | WHOLE, s, b"\xfe"), "malformed"),
    "other stream": (lambda s: frame(HEADERS, END | WHOLE, s + 2, STATUS_200), "malformed"),
    "push": (lambda s: frame(PUSH, WHOLE, s, bytes(4)), "malformed"),
    "huge frame": (lambda s: frame(DATA, 0, s, bytes(20_000)), "malformed"),
    "endless head": (lambda s: frame(HEADERS, 0, s, STATUS_200)
                     + frame(CONTINUATION, 0, s, b"\x90" * 16_000), "oversized"),
    "reset": (lambda s: frame(RESET, 0, s, b"\0\0\0\2"), "stream_reset"),
    "always refused": (lambda s: frame(RESET, 0, s, b"\0\0\0\7"), "stream_refused"),
    "always away": (lambda s: frame(GOAWAY, 0, 0, bytes(8)), "stream_refused"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_counted_by_cause(longpole, raw_server, fault):
    script, cause = FAULTS[fault]
    assert only_row(load(longpole, raw_server(script), 3, status=1))["errors"] == {cause: 3}


def test_a_refused_stream_is_resent_and_counted(longpole, raw_server):
    url = raw_server(lambda s: frame(RESET, 0, s, b"\0\0\0\7") if s % 4 == 1
                     else frame(HEADERS, END | WHOLE, s, STATUS_200))
    row = only_row(load(longpole, url, 5, method="POST"))
    assert (row["ok"], row["connections"]["resent"]) == (5, 5)


def test_a_connection_that_has_gone_silent_is_replaced(longpole, raw_server):
    streams = []
    url = raw_server(lambda s: streams.append(s) or b"")
    assert only_row(load(longpole, url, 5, status=1, timeout="200ms"))["timed_out"] == 5
    assert streams.count(1) > 1
