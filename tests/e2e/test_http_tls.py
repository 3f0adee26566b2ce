"""https: verified unless told otherwise, and as exact as plain HTTP."""

import os
import ssl
from contextlib import ExitStack

import pytest

from harness.certificates import Certificate
from harness.exchanges import COUNT, exchange
from harness.loopback import needs_ipv6
from harness.results import only_row
from harness.scripted import ScriptedServer, response, send_and_close


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("tls"), "DNS:localhost,IP:127.0.0.1,IP:::1")


@pytest.fixture
def tls_server(certificate):
    with ExitStack() as stack:
        def start(script):
            server = ScriptedServer(script, certificate)
            stack.callback(server.stop)
            return server
        yield start


def tls_warning(result):
    (message,) = (w["message"] for w in result["warnings"] if w["code"] == "tls")
    return message


@pytest.mark.parametrize("version", ["TLSv1.2", "TLSv1.3"])
def test_handshakes_come_before_the_window(longpole, start_nginx, certificate, backend, version):
    nginx = start_nginx(certificate=certificate, directives=f"ssl_protocols {version};")
    row = only_row(exchange(longpole, nginx.url, backend, count=200, parallelism=80,
                            ca_file=str(certificate.path)))
    assert row["ok"] == len(nginx.stop_and_read_log()) == 200
    assert row["connections"] == {"asked": 80, "held": 80, "opened": 0, "resent": 0}


@pytest.mark.parametrize("host, name", [("localhost", "localhost"), ("127.0.0.1", "")])
def test_only_a_name_is_sent_as_the_server_s(longpole, start_nginx, certificate, host, name):
    nginx = start_nginx(certificate=certificate,
                        directives=f'if ($ssl_server_name != "{name}") {{ return 421; }}')
    result = exchange(longpole, f"https://{host}:{nginx.port}/", ca_file=str(certificate.path))
    assert only_row(result)["ok"] == COUNT


@needs_ipv6
def test_over_ipv6(longpole, start_nginx, certificate):
    nginx = start_nginx(certificate=certificate, host="[::1]")
    assert only_row(exchange(longpole, nginx.url, ca_file=str(certificate.path)))["ok"] == COUNT


def test_an_unknown_certificate_fails_unless_insecure(longpole, start_nginx, certificate, backend):
    nginx = start_nginx(certificate=certificate)
    result = exchange(longpole, nginx.url, backend, status=1)
    assert only_row(result)["errors"] == {"tls": COUNT}
    assert "signed" in tls_warning(result)

    assert only_row(exchange(longpole, nginx.url, backend, insecure=True))["ok"] == COUNT
    assert len(nginx.stop_and_read_log()) == COUNT


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_a_trusted_certificate_for_another_host_fails(longpole, start_nginx, tmp_path, host):
    other = Certificate(tmp_path, "DNS:other.invalid")
    nginx = start_nginx(certificate=other)
    result = exchange(longpole, f"https://{host}:{nginx.port}/", status=1, ca_file=str(other.path))
    assert only_row(result)["errors"] == {"tls": COUNT}
    assert "mismatch" in tls_warning(result)


def test_a_server_without_tls_fails(longpole, nginx, backend):
    result = exchange(longpole, nginx.url.replace("http", "https"), backend, 1, insecure=True)
    assert only_row(result)["errors"] == {"tls": COUNT}


def test_large_bodies_go_both_ways(longpole, tls_server, backend):
    body = os.urandom(1_000_000)
    (longpole.dir / "body").write_bytes(body)
    server = tls_server(lambda request: response(body=request.body))
    row = only_row(exchange(longpole, server.url, backend, insecure=True, body_file="body"))

    assert row["ok"] == COUNT
    assert [request.body == body for request in server.requests] == [True] * COUNT
    assert len(server.connections) == 1


@pytest.mark.parametrize("keys", [{}, {"keep_alive": False}], ids=["by nginx", "by longpole"])
def test_renewed_connections_lose_nothing(longpole, start_nginx, certificate, backend, keys):
    nginx = start_nginx(certificate=certificate, keepalive_requests=2)
    row = only_row(exchange(longpole, nginx.url, backend, insecure=True, **keys))
    log = nginx.stop_and_read_log()
    assert row["ok"] == len(log) == COUNT
    assert len({line.connection for line in log}) == (COUNT if keys else COUNT / 2)


def test_a_reply_that_comes_with_the_session_tickets_keeps_the_connection(
        longpole, start_nginx, certificate, backend):
    """TLS 1.3 sends them after the handshake, so a quick server's reply is read in the same turn
    in which its request was written."""
    nginx = start_nginx(certificate=certificate, keepalive_requests=2,
                        directives="ssl_protocols TLSv1.3;")
    exchange(longpole, nginx.url, backend, count=100, insecure=True)
    assert len({line.connection for line in nginx.stop_and_read_log()}) == 50


def test_a_body_ended_by_close_needs_the_closing_alert(longpole, tls_server, backend):
    """RFC 9112, section 9.8: without it, anyone on the way may have cut the body."""
    reply = b"HTTP/1.1 200 OK\r\n\r\nbody"

    def alert_on_every_other(request):
        if request.number % 2:
            send_and_close(reply)(request)
        request.connection.sendall(reply)
        try:
            request.connection.unwrap()
        except ssl.SSLError:
            pass
        raise ConnectionError

    server = tls_server(alert_on_every_other)
    row = only_row(exchange(longpole, server.url, backend, status=1, insecure=True))
    assert (row["ok"], row["errors"]) == (COUNT / 2, {"truncated": COUNT / 2})


def test_no_output_may_name_the_ca_file(longpole, certificate):
    outcome = longpole("http", "https://127.0.0.1:9/", "--ca-file", certificate.path,
                       "-o", certificate.path, "--dry-run", status=2)
    assert "overwritten" in outcome.stderr
