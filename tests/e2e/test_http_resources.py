"""Descriptors and ports: longpole takes what it may, and names what it lacks."""

import json
import resource
import shutil
import socket
import subprocess

import pytest

from harness.binary import BINARY, TIMEOUT_S
from harness.invariants import check_result
from harness.plans import http_job
from harness.results import only_row
from harness.scripted import never_answer
from harness.stalls import counted


def limit_descriptors(soft, hard):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))}


def test_the_descriptor_limit_is_raised(longpole, nginx):
    row = only_row(longpole.run(counted(http_job(nginx.url, parallelism=200), 1000),
                                **limit_descriptors(64, 1000)))
    assert row["connections"]["held"] == 200


def test_a_limit_that_cannot_be_raised_is_named(longpole, refusing_url):
    outcome = longpole("http", "-t1", "-c200", refusing_url, "--dry-run", status=(0, 2),
                       **limit_descriptors(64, 64))
    if outcome.status == 0:
        pytest.skip("with privilege, longpole lifts even its hard limit")
    assert "ulimit -n 240" in outcome.stderr


def test_running_out_of_descriptors_is_its_own_cause(longpole, http_server, backend):
    server = http_server(never_answer)
    process = longpole.start("http", server.url, "-c1", "-R50", "-d200ms", "-T30", "--json",
                             "--method", "POST", "--backend", backend)
    process.wait_until(lambda: server.requests, "the first request")

    # Every number below this one is held by something other than the connection.
    held = {int(link.name) for link, name in process.open_files().items() if "socket:" not in name}
    fd = min(set(range(len(held) + 1)) - held)
    resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (fd, fd))
    server.connections[0].shutdown(socket.SHUT_RDWR)
    row = only_row(process.wait(status=1).result)
    assert row["errors"] == {"closed": 1, "out_of_descriptors": 9}


def with_five_ports(*args):
    """Runs against the own target, which takes a sixth, in a network namespace of its own."""
    prepare = "ip link set lo up && echo 40000 40005 >/proc/sys/net/ipv4/ip_local_port_range"
    namespace = ["unshare", "--map-root-user", "--net", "sh", "-c", prepare + ' && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*namespace, "true"]).returncode != 0:
        pytest.skip("cannot make a network namespace")
    run = subprocess.run([*namespace, BINARY, "http", "-t1", "-c8", "-R80", "-d100ms", "--json",
                          *args], capture_output=True, text=True, timeout=TIMEOUT_S)
    assert run.returncode in (0, 1), run.stderr
    result = json.loads(run.stdout)
    check_result(result)
    return only_row(result)


def test_running_out_of_ports_is_its_own_cause_and_more_sources_cure_it(backend):
    row = with_five_ports("--backend", backend)
    assert (row["ok"], row["errors"]) == (5, {"out_of_ports": 3})
    assert row["connections"]["held"] == 5

    row = with_five_ports("--backend", backend, "--source-addresses", "127.0.0.2,127.0.0.3")
    assert row["ok"] == row["connections"]["held"] == 8
