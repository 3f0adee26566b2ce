"""A real nginx on loopback, whose access log is an independent count of requests."""

import os
import shutil
import signal
import socket
import subprocess
from collections import namedtuple

from .waiting import wait_until

NGINX = shutil.which("nginx", path=os.environ.get("PATH", "") + ":/usr/sbin:/usr/local/sbin")
BODY = "Hello from nginx."

LogLine = namedtuple("LogLine", "connection status method path")

# One process and no path outside its folder, so that any user can run it.
CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{ worker_connections 1000; }}
http {{
    log_format counted '$connection $status $request_method $request_uri';
    access_log access.log counted;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    keepalive_requests {keepalive_requests};
    server {{
        listen {host}:{port} {ssl};
        location / {{ return 200 "{body}"; }}
        {directives}
    }}
}}
"""


def reserve_port(host):
    """A socket on a port that the kernel will choose for nobody else. It does not listen, so a
    server that sets SO_REUSEADDR too, as nginx does, can still ask for the port by number."""
    held = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind((host.strip("[]"), 0))
    return held


class Nginx:
    """Answers BODY at `url`. `directives` are added to the server block. With a
    harness.certificates.Certificate it speaks TLS."""

    def __init__(self, folder, directives="", keepalive_requests=1_000_000_000,
                 host="127.0.0.1", certificate=None, http2=False):
        self.dir = folder
        self._reservation = reserve_port(host)
        self.port = self._reservation.getsockname()[1]
        self.url = f"{'https' if certificate else 'http'}://{host}:{self.port}/"
        if certificate:
            directives += (f"ssl_certificate {certificate.path}; "
                           f"ssl_certificate_key {certificate.key_path};")
        (folder / "nginx.conf").write_text(CONFIG.format(
            port=self.port, body=BODY, directives=directives, host=host,
            ssl=("ssl" if certificate else "") + (" http2" if http2 else ""),
            keepalive_requests=keepalive_requests))
        with open(folder / "stderr", "w") as stderr:
            self._process = subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf"],
                                             stdin=subprocess.DEVNULL, stderr=stderr)
        wait_until(self._listening, "nginx to listen")

    def _listening(self):
        assert self._process.poll() is None, (self.dir / "stderr").read_text()
        return (self.dir / "nginx.pid").exists()  # Written once the sockets are open.

    def stop(self):
        try:
            wait_until(self._asked_to_end, "nginx to end")
        finally:
            self._process.kill()
            self._reservation.close()

    def _asked_to_end(self):
        """With no master process, nginx misses a signal that comes just before it sleeps."""
        self._process.send_signal(signal.SIGTERM)
        return self._process.poll() is not None

    def stop_and_read_log(self):
        """A line is written after its answer, so only a stopped server's log is whole."""
        self.stop()
        lines = (self.dir / "access.log").read_text().splitlines()
        return [LogLine(int(connection), int(status), method, path)
                for connection, status, method, path in map(str.split, lines)]
