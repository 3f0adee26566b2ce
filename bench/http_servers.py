"""The servers of the HTTP benchmarks, each one process on one CPU.

They listen on loopback, or at the far end of a veth pair between two namespaces of their own.
"""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from harness import Command, pinned, require, run

# nginx at its fastest: no log, no limit on keep-alive, a tiny body from memory, and a larger one
# from a file that stays open.
NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{ worker_connections 12000; }}
http {{
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    keepalive_requests 1000000000;
    sendfile on;
    tcp_nopush on;
    open_file_cache max=10;
    server {{
        listen 127.0.0.1:{port} backlog=16384;
        location / {{ {answer} }}
    }}
}}
"""
INLINE_BYTES_MAX = 1024
NEAR_ADDRESS, FAR_ADDRESS = "192.0.2.1", "192.0.2.2"


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    # How long the server took for the median request since the last call, if it knows.
    median_us: Optional[Callable[[], float]] = None
    prefix: Command = ()  # Runs a client where it can reach the server.


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command: Command, port: int, cpu: int) -> Iterator[Server]:
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(
            pinned(command, cpu), stdout=log, stderr=log) as process:
        try:
            while not listens(port):
                if process.poll() is not None:
                    log.seek(0)
                    sys.exit(f"{command[0]} did not start\n{log.read()}")
                time.sleep(0.01)
            yield Server(f"http://127.0.0.1:{port}/bench.Target/Get", process.pid)
        finally:
            process.terminate()


@contextmanager
def nginx(body_bytes: int, cpu: int) -> Iterator[Server]:
    port, body = free_port(), "x" * body_bytes
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bench.Target").mkdir()
        Path(folder, "bench.Target/Get").write_text(body)
        answer = f"return 200 {body};" if body_bytes <= INLINE_BYTES_MAX else f"root {folder};"
        Path(folder, "nginx.conf").write_text(NGINX_CONFIG.format(port=port, answer=answer))
        command = [require("nginx", "nginx-light"), "-p", folder, "-c", "nginx.conf"]
        with running(command, port, cpu) as server:
            yield server


@contextmanager
def serve(binary: Path, backend: str, body_bytes: int, cpu: int) -> Iterator[Server]:
    port = free_port()
    with running([binary, "serve", "--listen", f"127.0.0.1:{port}", "--body-size", body_bytes,
                  "--shards", 1, "--backend", backend], port, cpu) as server:
        yield server


def build_truth(folder: Path) -> None:
    run(["cc", "-O2", "-o", folder / "truth", Path(__file__).with_name("http_truth_server.c"),
         "-lssl", "-lcrypto"])
    run([require("openssl", "openssl"), "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
         "ec_paramgen_curve:P-256", "-subj", "/CN=localhost", "-keyout", folder / "truth.pem",
         "-out", folder / "truth.pem"])


@contextmanager
def answering(command: Command) -> Iterator[tuple[int, Callable[[], str]]]:
    """A process that answers each line with one, and ends with its input. It has answered once."""
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        def ask() -> str:
            assert process.stdin and process.stdout
            print(file=process.stdin, flush=True)
            return str(process.stdout.readline()) or sys.exit(f"{command[0]} ended")

        ask()
        yield process.pid, ask


@contextmanager
def truth(folder: Path, body_bytes: int, spin_us: int, tls: bool, cpu: int) -> Iterator[Server]:
    port = free_port()
    command: Command = [folder / "truth", "127.0.0.1", port, body_bytes, spin_us,
                        *([folder / "truth.pem"] if tls else [])]
    with answering(pinned(command, cpu)) as (pid, ask):
        yield Server(f"{'https' if tls else 'http'}://127.0.0.1:{port}/bench.Target/Get", pid,
                     lambda: int(ask()) / 1e3)


def may_make_namespaces() -> bool:
    return subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0


@contextmanager
def truth_over_veth(folder: Path, body_bytes: int, cpu: int) -> Iterator[Server]:
    """The far end receives on the server's CPU, as if the client had a machine to itself."""
    ip = require("ip", "iproute2")
    command = pinned(["unshare", "--net", folder / "truth", "0.0.0.0", 80, body_bytes, 0], cpu)
    with answering(command) as (far, ask), answering(["unshare", "--net", "cat"]) as (near, _):
        def inside(pid: int) -> Command:
            return ["nsenter", "--target", pid, "--net"]

        run([*inside(near), ip, "link", "add", "pair", "type", "veth", "peer", "pair",
             "netns", far])
        for pid, address in (near, NEAR_ADDRESS), (far, FAR_ADDRESS):
            run([*inside(pid), ip, "address", "add", f"{address}/24", "dev", "pair"])
            run([*inside(pid), ip, "link", "set", "pair", "up"])
        mask = f"{1 << cpu % 32:x}" + ",00000000" * (cpu // 32)
        run([*inside(far), "unshare", "--mount", "sh", "-c", "mount -t sysfs sysfs /sys && "
             f"echo {mask} | tee /sys/class/net/pair/queues/rx-*/rps_cpus"])
        yield Server(f"http://{FAR_ADDRESS}/bench.Target/Get", far, lambda: int(ask()) / 1e3,
                     inside(near))
