"""The servers of the HTTP benchmark, each one process on one CPU, on loopback."""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import Command, pinned, require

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


@dataclass(frozen=True)
class Server:
    url: str
    pid: int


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
            yield Server(f"http://127.0.0.1:{port}/body", process.pid)
        finally:
            process.terminate()


@contextmanager
def nginx(body_bytes: int, cpu: int) -> Iterator[Server]:
    port, body = free_port(), "x" * body_bytes
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "body").write_text(body)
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
