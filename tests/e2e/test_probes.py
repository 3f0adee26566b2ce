"""Liveness probes: one breach fails the run, however good its figures."""

import signal
import socket
import threading
from contextlib import contextmanager, suppress

import pytest

from harness import plans
from harness.certificates import Certificate
from harness.scripted import (ScriptedServer, answer, endless, in_turn, never_answer, reset,
                              send_and_close)


def plan(*probes, duration="20s", limit=15):
    """The load ends by count and the bounds are wide, so that a busy machine breaks neither."""
    return plans.plan(plans.http_job(rate=50, limit=limit), duration=duration,
                      probes=[{"within": "30s", **probe} for probe in probes])


@contextmanager
def tcp_server(banner):
    """With no banner it never accepts, yet the kernel completes each connection."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        def serve():
            with suppress(OSError):
                while True:
                    with listener.accept()[0] as connection:
                        connection.sendall(banner)
        if banner is not None:
            threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)


def test_probes_that_hold_are_counted(longpole, http_server):
    server = http_server(answer(body=b"healthy"))
    with tcp_server(b"SSH-2.0-test\r\n") as address:
        result = longpole.run(plan(
            {"name": "ssh", "tcp": address, "expect": "SSH-", "every": "20ms"},
            {"name": "page", "http": server.url, "expect": "healthy", "every": "20ms"},
            {"name": "tool", "run": ["sh", "-c", "echo . >> calls"], "every": "20ms"}))
    ssh, page, tool = result["probes"]
    assert [probe["breaches"] for probe in result["probes"]] == [0, 0, 0]
    assert ssh["samples"] >= 2 and ssh["first_breach"] is None
    assert page["samples"] == len(server.requests)
    assert tool["samples"] == len((longpole.dir / "calls").read_text().split())


def test_an_http_probe_takes_its_secrets_from_the_environment(longpole, http_server):
    server = http_server()
    probe = {"name": "page", "http": "{{env.BASE}}/up?k={{env.KEY}}",
             "headers": {"Authorization": "Bearer {{env.KEY}}", "X-Other": "SECRET"}}
    env = {"BASE": server.url.rstrip("/"), "KEY": "SECRET&a"}
    result = longpole.run(plan(probe, limit=1), env=env)
    request = server.requests[0]
    assert request.path == "/up?k=SECRET%26a" and "SECRET" not in str(result)
    assert (request.headers["authorization"], request.headers["x-other"]) == (
        "Bearer SECRET&a", "SECRET")


@pytest.mark.parametrize("probe, words", [
    ({"http": "http://127.0.0.1:9/{{env.NOT_SET}}"}, "NOT_SET is not set"),
    ({"http": "http://127.0.0.1:9/{{n}}"}, "only {{env.NAME}}"),
    ({"http": "http://127.0.0.1:9/", "headers": ["A: 1\r\nB: 2"]}, "Name: value"),
    ({"run": ["true"], "headers": ["A: 1"]}, "only an http probe"),
    ({"run": ["true", "{{env.HOME}}"]}, "in its environment")])
def test_a_template_or_header_that_cannot_work_is_refused(longpole, probe, words):
    assert words in longpole("run", longpole.plan(plan({"name": "p", **probe})), status=2).stderr


def test_a_run_shorter_than_the_pause_is_probed_under_load(longpole):
    probe = {"name": "tool", "run": ["true"], "every": "1h"}
    result = longpole.run(plan(probe, duration="1s", limit=1000))
    assert result["probes"][0]["samples"] == 2


def test_a_load_that_ends_before_the_first_pause_does_is_probed_after_it(longpole):
    probe = {"name": "once", "run": ["mkdir", "made"], "every": "1h"}
    found = longpole.run(plan(probe, duration="1h", limit=1), status=1)["probes"][0]
    assert (found["samples"], found["breaches"]) == (2, 1)


def test_one_breach_fails_a_run_whose_limits_held(longpole, http_server):
    server = http_server(lambda request: answer(503 if request.number == 1 else 200)(request))
    outcome = longpole("run", longpole.plan(plan(
        {"name": "page", "http": server.url, "every": "20ms"})), status=1)
    probe = outcome.result["probes"][0]
    assert (probe["breaches"], probe["first_breach"]) == (1, "status 503")
    assert probe["first_breach_s"] >= 0.02
    assert outcome.result["steps"][0]["broken_limits"] == []
    assert outcome.stdout.startswith('The probe "page" failed 1 of')

    saved = longpole.default_results()[0]
    merged = longpole.measure("merge", saved.name, status=1)
    assert merged["probes"][0]["breaches"] == 1


def test_an_attempt_that_hangs_as_the_load_ends_is_waited_for(longpole, http_server):
    server = http_server(in_turn(answer(), never_answer))
    result = longpole.run(plan({"name": "page", "http": server.url, "within": "3s",
                                "every": "50ms"}), status=1)
    assert result["probes"][0]["first_breach"] == "no answer within 3 s"
    assert result["probes"][0]["max_ns"] >= 3 * 10**9


@pytest.mark.parametrize("banner, extra, cause", [
    (None, {"within": "100ms"}, "no answer within 100 ms"),
    (b"", {}, "closed without a banner"),
    (b"220 mail\r\n", {"expect": "SSH-"}, "the answer did not hold the expected text"),
])
def test_a_connection_is_not_a_banner(longpole, banner, extra, cause):
    with tcp_server(banner) as address:
        result = longpole.run(plan({"name": "ssh", "tcp": address, **extra}), status=1)
    assert result["probes"][0]["first_breach"] == cause
    assert result["probes"][0]["first_breach_s"] is None  # It failed before any load.


@pytest.mark.parametrize("probe, cause", [
    ({"run": ["sh", "-c", "exit 7"]}, "sh exited with status 7"),
    ({"run": ["sh", "-c", "kill -TERM $$"]}, "sh was killed by SIGTERM"),
    ({"run": ["sleep", "30"], "within": "100ms"}, "no answer within 100 ms"),
    ({"run": ["./absent"]}, "start ./absent: No such file or directory"),
])
def test_a_commands_failure_is_named(longpole, probe, cause):
    result = longpole.run(plan({"name": "tool", **probe}), status=1)
    assert result["probes"][0]["first_breach"] == cause


def test_each_reply_is_judged_by_its_status_and_body(longpole, http_server):
    ok = b"HTTP/1.1 200 OK\r\n"
    chunked = ok + b"Transfer-Encoding: chunked\r\n\r\n"
    missing, cut = "the answer did not hold the expected text", "closed before the reply ended"
    cases = [
        (answer(body=b"DOWN"), missing),  # "OK" is in the status line only.
        (send_and_close(chunked + b"1\r\nO\r\n1\r\nK\r\n0\r\n\r\n"), None),
        (send_and_close(b"HTTP/1.1 103 Hints\r\n\r\n" + ok + b"\r\nOK"), None),
        (answer(body=b"x" * 65534 + b"OK" + b"x" * 10**6), None),
        (answer(body=b"x" * 65535 + b"OK"), missing),
        (send_and_close(b"HTTP/1.1 302 Found\r\nLocation: /\r\n\r\nOK"), None),  # Not followed.
        (send_and_close(), cut),
        (send_and_close(ok + b"Server: x\r\n"), cut),
        (send_and_close(ok + b"Content-Length: 3\r\n\r\nOK"), cut),
        (send_and_close(b"SSH-2.0-OK\r\n"), "the reply is not HTTP"),
        (endless(ok, b"Server: x\r\n"), "the reply is not HTTP"),
        (reset, "receive: Connection reset by peer"),
    ]
    server = http_server(lambda request: cases[int(request.path[1:])][0](request))
    result = longpole.run(plan(*({"name": f"p{i}", "http": f"{server.url}{i}", "expect": "OK"}
                                 for i in range(len(cases)))), status=1)
    assert [probe["first_breach"] for probe in result["probes"]] == [want for _, want in cases]


def test_the_path_goes_as_written_and_through_no_proxy(longpole, http_server, refusing_url):
    server = http_server()
    longpole("run", longpole.plan(plan({"name": "page", "http": server.url + "a/../{b}?c[]=|"})),
             env={"http_proxy": refusing_url, "no_proxy": "", "NO_PROXY": ""})
    assert server.requests[0].path == "/a/../{b}?c[]=|"


def test_a_refused_connection_is_a_breach(longpole, refusing_url):
    result = longpole.run(plan({"name": "page", "http": refusing_url}), status=1)
    assert result["probes"][0]["first_breach"] == "connect: Connection refused"


def test_https_is_verified(longpole, tmp_path):
    certificate = Certificate(tmp_path, "IP:127.0.0.1")
    server = ScriptedServer(answer(body=b"x" * 40000), certificate)
    try:
        result = longpole.run(plan(
            {"name": "trusted", "http": server.url, "ca_file": str(certificate.path)},
            {"name": "unknown", "http": server.url}), status=1)
    finally:
        server.stop()
    assert [probe["first_breach"] for probe in result["probes"]] == [
        None, "TLS: self-signed certificate"]


def test_secrets_reach_the_target_and_not_the_result(longpole, http_server):
    server = http_server()
    outcome = longpole("run", longpole.plan(plan(
        {"name": "page", "http": server.url.replace("//", "//ann:hunter2@")},
        {"name": "tool", "run": ["echo", "hunter2"], "expect": "hunt"})), "--json")
    assert server.requests[0].headers["authorization"] == "Basic YW5uOmh1bnRlcjI="
    assert "hunter2" not in outcome.stdout + outcome.stderr


def test_ctrl_c_does_not_wait_for_an_attempt_nor_count_it(longpole, http_server):
    server = http_server(in_turn(answer(), never_answer))
    process = longpole.start("run", longpole.plan(plan(
        {"name": "page", "http": server.url, "within": "1h", "every": "10ms"}, duration="1h",
        limit=10**6)))
    process.wait_until(lambda: len(server.requests) == 2, "the second attempt")
    process.signal(signal.SIGINT)
    probe = process.wait(130).result["probes"][0]
    assert (probe["samples"], probe["breaches"]) == (1, 0)


@pytest.mark.parametrize("probe, message", [
    ({}, "needs exactly one of tcp, http and run"),
    ({"tcp": "127.0.0.1:1", "run": ["true"]}, "needs exactly one of tcp, http and run"),
    ({"tcp": "127.0.0.1"}, "tcp: expected HOST:PORT"),
    ({"run": "true && false"}, "run: expected a list of arguments"),
    ({"run": ["true"], "withn": "1s"}, 'did you mean "within"'),
])
def test_a_bad_probe_is_refused_with_its_place(longpole, probe, message):
    outcome = longpole("run", longpole.plan(plan({"name": "p", **probe})), status=2)
    assert message in outcome.stderr and "plan.yaml:" in outcome.stderr
