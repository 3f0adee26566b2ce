"""An HTTP/1.1 server on loopback that behaves as a test tells it to, and keeps what it saw.

A script is a function from a Request to the bytes to send, or to None to send nothing. It runs on
the connection's own thread, so it may sleep. To hang up, it raises ConnectionError.
"""

import socket
import socketserver
import struct
import threading
import time
from contextlib import suppress
from dataclasses import dataclass


@dataclass
class Request:
    number: int  # From 0, in order of arrival over all connections.
    connection: socket.socket
    method: str
    path: str
    headers: dict  # Names in lower case.
    body: bytes
    client: str  # Its address.


def response(status=200, body=b"ok", headers=()):
    lines = "".join(f"{line}\r\n" for line in [f"Content-Length: {len(body)}", *headers])
    return b"HTTP/1.1 %d Scripted\r\n%s\r\n%s" % (status, lines.encode(), body)


def answer(status=200, delay_s=0.0, body=b"ok"):
    def script(request):
        if delay_s:
            time.sleep(delay_s)
        return response(status, body)
    return script


def never_answer(request):
    return None


def send_and_close(data=b""):
    def script(request):
        request.connection.sendall(data)
        raise ConnectionError
    return script


def reset(request):
    request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    request.connection.close()  # Takes effect as the handler ends, in place of an orderly close.
    raise ConnectionError


def bytewise(data):
    """Sends a byte at a time."""
    def script(request):
        for i in range(len(data) - 1):
            request.connection.sendall(data[i:i + 1])
            time.sleep(0.0005)
        return data[-1:]
    return script


def endless(start, again):
    def script(request):
        request.connection.sendall(start)
        while True:
            request.connection.sendall(again * 1000)
    return script


def in_turn(*scripts):
    return lambda request: scripts[request.number % len(scripts)](request)


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            while (message := self.read_message()) is not None:
                self.server.respond(self.connection, *message, self.client_address[0])

    def read_message(self):
        request_line = self.rfile.readline()
        headers = {}
        while (line := self.rfile.readline()) != b"\r\n":
            if not line:
                return None
            name, value = line.decode("latin-1").split(":", 1)
            headers[name.lower()] = value.strip()
        method, path, _ = request_line.decode("latin-1").split()
        return method, path, headers, self.rfile.read(int(headers.get("content-length", 0)))


class ScriptedServer(socketserver.ThreadingTCPServer):
    """Has `url`, the `requests` and `connections` it saw, how many requests it `answered`, and
    `most_at_once`, the most that its script was working on at one time. With a
    harness.certificates.Certificate it speaks TLS."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, script, certificate=None):
        super().__init__(("127.0.0.1", 0), Connection)
        self.port = self.server_address[1]
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.port}/"
        if certificate:
            self.socket = certificate.server_context().wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False)
        self.requests = []
        self.connections = []
        self.answered = 0
        self.most_at_once = 0
        self._script = script
        self._at_once = 0
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def process_request(self, request, client_address):
        self.connections.append(request)
        super().process_request(request, client_address)

    def respond(self, connection, *message):
        with self._lock:
            request = Request(len(self.requests), connection, *message)
            self.requests.append(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        reply = None
        try:
            reply = self._script(request)
        finally:
            # Counted before the send, so that the counts are final once the client has its answer.
            with self._lock:
                self._at_once -= 1
                self.answered += reply is not None
        if reply is not None:
            connection.sendall(reply)

    def stop(self):
        self.shutdown()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()
