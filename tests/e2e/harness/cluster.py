"""A Kubernetes API server of the test's own, on loopback. Its statuses and refusals are those that
tests/kubernetes/record_replies.py recorded from a real one. A pod is its own command, run as a
process here, with a loopback address of its own."""

import base64
import copy
import json
import os
import random
import re
import select
import signal
import socket
import subprocess
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
import yaml

from .binary import BINARY
from .certificates import Certificate

REPLIES = json.loads(Path(__file__).with_name("cluster_replies.json").read_text())
PATH = re.compile(r"(/api/v1|/apis/[^/]+/v1)((?:/namespaces/[^/]+(?=/))?/\w+)(?:/([^/]+))?(/\w+)?")


def status(code, reason, message="as the test says"):
    return {"kind": "Status", "code": code, "reason": reason, "message": message}


def matches(item, query):
    key, _, value = query.get("labelSelector", "").partition("=")
    name = query.get("fieldSelector", "").partition("=")[2]
    return ((not key or item["metadata"].get("labels", {}).get(key) == value)
            and name in ("", item["metadata"]["name"]))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, answer, headers=()):
        body = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        self.send_response(429 if isinstance(answer, str) else answer.get("code", 200))
        for header in (("Content-Length", len(body)), *headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def answer(self):
        cluster, url = self.server.cluster, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        cluster.calls.append((self.command, self.path, self.headers["Authorization"]))
        fault = cluster.take_fault(f"{self.command} {self.path}")
        if self.headers["Authorization"] != f"Bearer {cluster.token}":
            self.reply(REPLIES["refusals"]["token"])
        elif fault == "throttle":
            self.reply("Too many requests, please try again later.\n", [("Retry-After", 1)])
        elif isinstance(fault, dict):
            self.reply(fault)
        elif "watch=1" in url.query:
            self.watch(cluster, url.path, dict(parse_qsl(url.query)), fault)
        elif url.path.endswith("/portforward"):
            self.forward(cluster.objects[url.path.rpartition("/")[0]]["status"]["podIP"])
        else:
            with cluster.changed:
                answer = cluster.call(self.command, url.path, dict(parse_qsl(url.query)), body)
            self.close_connection = fault == "lose the answer"
            if not self.close_connection:
                self.reply(answer)

    do_GET = do_POST = do_PATCH = do_DELETE = answer

    def watch(self, cluster, collection, query, fault):
        self.close_connection = True
        self.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
        if fault == "expire":
            gone = {"type": "ERROR", "object": status(410, "Expired")}
            self.wfile.write(json.dumps(gone).encode() + b"\n")
            return
        seen = int(query["resourceVersion"])
        while not cluster.is_closed:
            with cluster.changed:
                cluster.changed.wait_for(lambda: len(cluster.events) > seen, 0.2)
                events, seen = cluster.events[seen:], len(cluster.events)
            for path, kind, item in events:
                if path.rpartition("/")[0] == collection and matches(item, query):
                    self.wfile.write(json.dumps({"type": kind, "object": item}).encode() + b"\n")
                    if fault == "end early":
                        return

    def forward(self, address):
        def send(channel, data):
            self.wfile.write(b"\x82\x7f" + (len(data) + 1).to_bytes(8, "big") + channel + data)
        self.close_connection = True
        self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n")
        send(b"\0", b"\xeb\x18")
        send(b"\1", b"\xeb\x18")
        client, held = self.connection, b""
        with socket.create_connection((address, 6379)) as redis:
            self.server.cluster.forwarded.append(redis)
            while True:
                ready = [client] if client.pending() else select.select([client, redis], [], [])[0]
                data = ready[0].recv(65536)
                if not data:
                    return
                if ready[0] is redis:
                    send(b"\0", data)
                    continue
                held += data
                while len(held) >= 6:
                    start, size = (6, held[1] - 128) if held[1] < 254 else (
                        8, int.from_bytes(held[2:4], "big"))
                    if len(held) < start + size:
                        break
                    mask = (held[start - 4:start] * (size // 4 + 1))[:size]
                    plain = int.from_bytes(held[start:start + size], "big") ^ int.from_bytes(
                        mask, "big")
                    redis.sendall(plain.to_bytes(size, "big")[1:])
                    held = held[start + size:]


class Cluster:
    """Set `stuck` to {"client-1": NAME} for a pod to get the recorded status of that name, and
    `denied` to the resources that the user may not touch."""

    def __init__(self, folder):
        self.folder, self.token, self.is_closed = folder, "the-tenants-token", False
        self.objects, self.events, self.calls, self.forwarded = {}, [], [], []
        self.stuck, self.denied, self._faults, self._processes = {}, {"namespaces"}, [], {}
        self.changed = threading.Condition()
        self.certificate = Certificate(folder, "IP:127.0.0.1")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.socket = self.certificate.server_context().wrap_socket(
            self._server.socket, server_side=True, do_handshake_on_connect=False)
        self._server.cluster, self._server.handle_error = self, lambda *_: None
        self.url = f"https://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        self.build = folder / "build"  # The real script fetches this, and checks its hash.
        self.build.write_text(f'#!/bin/sh\nexec {BINARY} "$@"\n' + "#" * 1_500_000)

    def config(self, **user):
        authority = base64.b64encode(self.certificate.path.read_bytes()).decode()
        return {"current-context": "test",
                "clusters": [{"name": "c", "cluster": {"server": self.url,
                                                       "certificate-authority-data": authority}}],
                "contexts": [{"name": "test",
                              "context": {"cluster": "c", "user": "u", "namespace": "tenant"}}],
                "users": [{"name": "u", "user": user or {"token": self.token}}]}

    def fail(self, pattern, fault, times=1):
        """For the next calls that match: a Status, or the name of something that Handler does."""
        self._faults += [(pattern, fault)] * times

    def take_fault(self, call):
        with self.changed:
            for fault in self._faults:
                if re.search(fault[0], call):
                    self._faults.remove(fault)
                    return fault[1]

    def pod(self, subject):
        return next((path for path in list(self.objects)
                     if "/pods/" in path and path.endswith(subject)), None)

    def note(self, path, kind):
        item = self.objects.pop(path) if kind == "DELETED" else self.objects[path]
        item["metadata"]["resourceVersion"] = str(len(self.events) + 1)
        self.events.append((path, kind, copy.deepcopy(item)))
        self.changed.notify_all()

    def set_status(self, path, name, **more):
        with self.changed:
            if path in self.objects:
                self.objects[path]["status"] = {**REPLIES["statuses"][name], **more}
                self.note(path, "MODIFIED")

    def evict(self, subject):
        self.set_status(self.pod(subject), "evicted")
        os.killpg(self._processes[self.pod(subject)].pid, signal.SIGTERM)

    def call(self, method, path, query, body):
        if path in ("/version", "/api/v1"):
            return {**REPLIES["version"], "resources": REPLIES["resources"]}
        if path.endswith("/selfsubjectaccessreviews"):
            resource = body["spec"]["resourceAttributes"]["resource"]
            return {"status": {"allowed": resource not in self.denied}}
        if path.endswith("/resourcequotas"):
            return {"items": [{"metadata": {"name": "tenant"}, "status": REPLIES["quota"]}]}
        if path.endswith(("/namespaces/tenant", "/serviceaccounts/default", "/log")):
            return {}
        if method == "POST":
            return body if "dryRun" in query else self._create(path, body)
        if not PATH.fullmatch(path)[3]:
            return self._list(path, query)
        item = self.objects.get(path, REPLIES["refusals"]["absent"])
        if method == "DELETE" and path in self.objects:
            if body["preconditions"]["uid"] != item["metadata"]["uid"]:
                return status(409, "Conflict")
            self._stop(path)
            self.note(path, "DELETED")
        return item

    def _list(self, collection, query):
        """One item to a page, whatever the limit."""
        found = [item for path, item in self.objects.items()
                 if path.rpartition("/")[0] == collection and matches(item, query)]
        at = int(query.get("continue", "+0")[1:])
        return {"items": found[at:at + 1], "metadata": {
            "resourceVersion": str(len(self.events)),
            "continue": f"+{at + 1}" if at < len(found) else ""}}

    def _create(self, collection, item):
        path = f"{collection}/{item['metadata']['name']}"
        if path in self.objects:
            return REPLIES["refusals"]["exists"]
        item["metadata"].update(uid=str(uuid.uuid4()), namespace=collection.split("/")[-2])
        self.objects[path] = item
        self.note(path, "ADDED")
        if item["kind"] == "Pod":
            item["spec"]["nodeName"] = f"node-{path[-1] if path[-1].isdigit() else 0}"
            self._start(path, item["spec"])
        return copy.deepcopy(item)

    def _start(self, path, spec):
        [container] = spec["containers"]
        stuck = [name for subject, name in self.stuck.items() if path.endswith(subject)]
        if stuck or "command" not in container:
            return self.set_status(path, *stuck or ["running"])
        address = ".".join(["127", *(str(random.randrange(1, 255)) for _ in range(3))])
        home = self.folder / path.rpartition("/")[2]
        home.mkdir()
        [secret] = [item for item in self.objects.values() if item["kind"] == "Secret"]
        for name, text in secret["stringData"].items():
            (home / name).write_text(text.replace("* -::*", address))
        env = {each["name"]: each.get("value", secret["stringData"]["password"])
               for each in container.get("env", [])}
        places = {"/secrets": str(home), "/data": str(home), "0.0.0.0": address,
                  "$(NODE_NAME)": spec["nodeName"]}
        command = [re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], word)
                   for word in container["command"]]
        tools = self.folder / "tools"  # Without any longpole that the machine has.
        if not tools.exists():
            tools.mkdir()
            for folder in map(Path, reversed(os.get_exec_path())):
                for name in ("sh redis-server redis-cli valkey-server valkey-cli head timeout "
                             "sha256sum chmod sleep").split():
                    if (folder / name).exists() and not (tools / name).exists():
                        (tools / name).symlink_to(folder / name)
        self._processes[path] = subprocess.Popen(
            command, cwd=home, env={**os.environ, **env, "PATH": str(tools)},
            start_new_session=True, stdout=subprocess.DEVNULL)
        self.set_status(path, "running", podIP=address)

    def _stop(self, path):
        if process := self._processes.pop(path, None):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def close(self):
        self.is_closed = True
        self._server.shutdown()
        self._server.server_close()
        for path in list(self._processes):
            self._stop(path)


@pytest.fixture
def cluster(longpole, tmp_path_factory, monkeypatch):
    server = Cluster(tmp_path_factory.mktemp("cluster"))
    (server.folder / "config").write_text(yaml.safe_dump(server.config()))
    monkeypatch.setenv("KUBECONFIG", str(server.folder / "config"))
    monkeypatch.setenv("LONGPOLE_AGENT_BUILD", str(server.build))
    yield server
    server.close()
