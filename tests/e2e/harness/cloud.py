"""An OpenStack API on loopback that can be told to misbehave.

It answers with replies recorded from the lab (tests/openstack/record_replies.py), and keeps just
enough state to list what was made. It ignores every filter that a client could get wrong, as Nova
does with those that it does not know, and gives two items a page. No server ever runs, and
every floating IP is one loopback address, whose Redis port the Cloud holds.
"""

import copy
import json
import random
import re
import socket
import sys
import threading
import time
import uuid
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode

import pytest

from .journals import no_cloud  # noqa: F401

RECORDED = json.loads(Path(__file__).with_name("cloud_replies.json").read_text())
PASSWORD, APPLICATION_SECRET = "correct-horse-battery", "staple-of-the-application"
PAGE = 2
REDIS_PORT = 6380
# What a proxy in front of a cloud says; the lab has none.
GATEWAY = {"status": 504, "body": "<html><body><h1>504 Gateway Time-out</h1></body></html>"}
UNAVAILABLE = {"status": 503, "body": "<html><body><h1>503 Service Unavailable</h1></body></html>"}
TOO_MANY = {"status": 429, "body": "slow down", "headers": {"Retry-After": "1"}}
GARBLED = {"status": 200, "body": '{"network": {"id'}
HANG_UP = None

READ_ONLY = [(r"/8774/v2.1/", "nova version"), (r"/8774/v2.1/limits", "nova limits"),
             (r"/8776/v3/\w+/limits", "cinder limits"),
             (r"/8776/.*-zone", "volume zones"), (r"/8776/.*/types", "volume types"),
             (r".*/types/default", "default volume type"),
             (r"/8776/.*/os-quota-sets/\w+", "cinder quotas"),
             (r".*/quotas/\w+/details", "neutron quotas"), (r".*/v3/roles", "roles"),
             (r".*/os-availability-zone", "zones"), (r".*-zone/detail", "zones in detail")]
KINDS = ("project user flavor network subnet port router floatingip security_group "
         "security_group_rule volume server").split()
EXACT_FILTERS = ("port_id", "device_id", "network_id", "security_group_id", "remote_ip_prefix",
                 "router:external")


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: dict
    time_s: float


@dataclass
class Fault:
    pattern: str  # Searched for in "METHOD PATH".
    reply: dict
    times: float
    after_doing: bool


def ok(body=None, status=200, **headers):
    return {"status": status, "body": "" if body is None else body, "headers": headers}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        path, _, query = self.path.partition("?")
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.cloud.serve(Request(self.command, path, dict(parse_qsl(query)),
                                                self.headers, json.loads(sent or "{}"),
                                                time.monotonic()))
        if reply is HANG_UP:
            self.close_connection = True
            return
        text = reply["body"] if isinstance(reply["body"], str) else json.dumps(reply["body"])
        text = re.sub(r"http://198\.19\.0\.1:(\d+)", rf"{self.server.cloud.url}/\1", text).encode()
        self.send_response(reply["status"])
        for name, value in {**reply.get("headers", {}), "Content-Length": len(text)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        self.cloud.errors.append(sys.exc_info()[1])


class Cloud:
    def __init__(self, certificate=None):
        self.replies = copy.deepcopy(RECORDED)
        self.things = {kind: {} for kind in KINDS}
        for kind in "network", "flavor":
            for each in self.replies[f"{kind}s"]["body"][f"{kind}s"]:
                self.things[kind][each["id"]] = each
        self._stock = {id for each in self.things.values() for id in each}
        self.requests, self.errors, self.tokens, self.issued = [], [], set(), []
        self.boot = "ACTIVE"  # Or "ERROR" or "BUILD": how a server stays.
        self.console = None  # The text of every server's log.
        self.watch = lambda request: None  # Called before each request is served.
        self.made = dict.fromkeys(KINDS, 0)
        self.images = self.replies["images"]["body"]["images"]
        self.members = set()  # (image, project)
        self.accepted = set()  # Of those.
        self.attachments = []
        self.actions = []  # Of every server.
        self.user_quotas = {}  # Nova's limits for one user, such as {"instances": 1}.
        self.policies = [{"object_id": id, "target_tenant": "*"} for id in self.things["network"]]
        self.address = f"127.{random.randrange(64, 128)}.{random.randrange(256)}.2"
        self.redis_socket = socket.socket()  # It refuses connections until a test has it listen.
        self.redis_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.redis_socket.bind((self.address, REDIS_PORT))
        self._faults, self.lock = [], threading.RLock()
        self._server = Server(("127.0.0.1", 0), Handler)
        self._server.cloud = self
        if certificate:
            self._server.socket = certificate.server_context().wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self._server.server_port}"
        self.auth_url = f"{self.url}/5000/v3"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        self.redis_socket.close()
        assert [error for error in self.errors if not isinstance(error, OSError)] == []

    def variables(self, user="demo"):
        return {"OS_AUTH_URL": self.auth_url, "OS_USERNAME": user, "OS_PROJECT_NAME": user,
                "OS_PASSWORD": PASSWORD, "no_proxy": "*"}

    def fail(self, pattern, reply, times=1, after_doing=False):
        """Answers so many matching requests with a reply, or the name of a recorded one."""
        reply = self.replies[reply] if isinstance(reply, str) else reply
        self._faults.append(Fault(pattern, reply, times, after_doing))

    def restore(self):
        self._faults.clear()

    def calls(self, pattern):
        return [each for each in self.requests if re.search(pattern, f"{each.method} {each.path}")]

    def left(self):
        """The kind and name of all that has been made and not deleted."""
        return sorted((kind, each.get("name", "")) for kind in KINDS
                      for id, each in self.things[kind].items() if id not in self._stock)

    def add(self, kind, **fields):
        recorded = self.replies.get(f"{kind} settled", self.replies[kind])["body"][kind]
        thing = {**copy.deepcopy(recorded), "id": str(uuid.uuid4()), **fields}
        self.made[kind] += 1
        if kind == "server":
            thing["status"] = self.boot
        if kind == "floatingip":
            thing["floating_ip_address"] = self.address
        if kind == "port":
            address = f"10.9.0.{self.made[kind]}"
            thing.update(status="ACTIVE",
                         fixed_ips=fields.get("fixed_ips", [{"ip_address": address}]))
        self.things[kind][thing["id"]] = thing
        return thing

    def add_stock(self, kind, **fields):
        """Something of the cloud's own, which left() leaves out."""
        thing = self.add(kind, **fields)
        self._stock.add(thing["id"])
        return thing

    def add_image(self, name, **fields):
        self.images.append({**self.images[0], "id": str(uuid.uuid4()), "name": name, **fields})
        return self.images[-1]

    def serve(self, request):
        self.watch(request)
        with self.lock:
            self.requests.append(request)
            for fault in self._faults:
                if fault.times > 0 and re.search(fault.pattern, f"{request.method} {request.path}"):
                    fault.times -= 1
                    if fault.after_doing:
                        self._route(request)
                    return fault.reply
            return copy.deepcopy(self._route(request))

    def _log_in(self, identity):
        user = identity.get("password", {}).get("user", {})
        if user.get("id") in self.things["user"]:
            good = user["password"] == self.things["user"][user["id"]]["password"]
        else:
            good = user.get("password") == PASSWORD or identity.get(
                "application_credential", {}).get("secret") == APPLICATION_SECRET
        if not good:
            return self.replies["wrong password"]
        self.issued.append(f"gAAAAA{uuid.uuid4().hex}")
        self.tokens.add(self.issued[-1])
        name = "admin" if user.get("name") == "admin" else "demo"
        return {**self.replies[f"token of {name}"], "headers": {"X-Subject-Token": self.issued[-1]}}

    def _route(self, request):
        # A test may tell endpoints apart by a first part that begins with "@".
        request = replace(request, path=re.sub(r"^/@[^/]*", "", request.path))
        if request.path == "/5000/v3/auth/tokens":
            return self._log_in(request.body["auth"]["identity"])
        if re.fullmatch(r"/\d+/?|/5000/v3/?", request.path):
            return self.replies[f"versions at {request.path.split('/')[1]}"]
        if request.headers.get("X-Auth-Token") not in self.tokens:
            return self.replies["expired token"]
        for pattern, name in READ_ONLY:
            if re.fullmatch(pattern, request.path):
                return self.replies[name]
        if re.fullmatch(r"/8774/.*/os-quota-sets/\w+/detail", request.path):
            limits = {"instances": 10, "cores": 20, "ram": 51200,
                      **(self.user_quotas if "user_id" in request.query else {})}
            return ok({"quota_set": {key: {"limit": limit, "in_use": 0, "reserved": 0}
                                     for key, limit in limits.items()}})
        if request.path.endswith("/rbac-policies"):
            return ok({"rbac_policies": self.policies})
        if re.search(r"/(quotas|os-quota-sets|roles)/", request.path):
            return ok({})
        words = re.sub(r"^/\d+/v[\d.]+(/[0-9a-f]{32})?/", "", request.path).split("/")
        if words[0] == "images":
            return self._glance(words[1:], request)
        if words[0] == "attachments":
            return self._attachments(words[1:], request)
        kind = words[0].replace("-", "_")[:-1]
        if kind not in KINDS:
            return self.replies["not found"]
        if request.method == "POST" and len(words) == 1:
            return ok({kind: self.add(kind, **request.body[kind])}, self.replies[kind]["status"])
        if words[1:] in ([], ["detail"]):
            return self._list(kind, request)
        if words[1] not in self.things[kind]:
            return self.replies["not found"]
        return self._act(kind, self.things[kind][words[1]], words[2:], request)

    def _glance(self, words, request):
        if not words:  # Hidden and community images are listed only on request.
            query = request.query
            return ok({"images": [
                each for each in self.images if query.get("name", each["name"]) == each["name"]
                and each["os_hidden"] == (query.get("os_hidden") == "true")
                and (each["visibility"] == "community") == (query.get("visibility") == "community")
            ]})
        image = next((each for each in self.images if each["id"] == unquote(words[0])), None)
        if image and request.method == "GET" and words[1:2] == ["members"]:
            pair = image["id"], words[2]
            return ok({"status": "accepted" if pair in self.accepted else "pending"}) \
                if pair in self.members else self.replies["page of HTML"]
        if image and request.method == "POST":
            self.members.add((image["id"], request.body["member"]))
        if image and request.method == "DELETE":
            self.members.discard((image["id"], words[2]))
        return ok(image) if image else self.replies["page of HTML"]

    def _attachments(self, words, request):
        if request.headers.get("OpenStack-API-Version") != "volume 3.27":
            return self.replies["not found"]
        for each in [each for each in self.attachments if [each["id"]] == words]:
            self.attachments.remove(each)
            self.things["volume"][each["volume_id"]]["status"] = "available"
        return ok({"attachments": self.attachments})

    def _list(self, kind, request):
        things = [each for each in self.things[kind].values() if all(
            str(each.get(key)).lower() == value for key, value in request.query.items()
            if key in EXACT_FILTERS)]
        things.sort(key=lambda each: each["id"])
        page = [each for each in things if each["id"] > request.query.get("marker", "")][:PAGE]
        # As behind a proxy, the link names a host that the client must not go to.
        links = [{"rel": "next", "href": "http://127.0.0.1:0/wrong?" + urlencode(
            {**request.query, "marker": page[-1]["id"]})}] if len(page) == PAGE else []
        return ok({f"{kind}s": page, f"{kind}s_links": links})

    def _act(self, kind, thing, action, request):
        if request.method == "DELETE" and thing.get("status") == "reserved" and not (
                request.query.get("force") == "true"
                and request.headers.get("OpenStack-API-Version") == "volume 3.23"):
            return self.replies["bad request"]
        if request.method == "DELETE":
            return self._delete(kind, thing["id"])
        if action == ["os-instance-actions"]:
            return ok({"instanceActions": self.actions})
        if action[:1] == ["tags"]:
            thing["tags"].append(action[1])
        if action == ["add_router_interface"]:
            port = self.things["port"].get(request.body.get("port_id")) or self.add(
                "port", name="", fixed_ips=[{**request.body, "ip_address": "10.9.1.1"}],
                network_id=self.things["subnet"][request.body["subnet_id"]]["network_id"])
            port.update(device_id=thing["id"], device_owner="network:router_interface")
            return ok({"port_id": port["id"]})
        if action == ["remove_router_interface"]:
            gone = self.things["port"].pop(request.body.get("port_id"), None)
            return ok({}) if gone else self.replies["not found"]
        if "os-getConsoleOutput" in request.body:
            return ok({"output": self.console}) if self.console else self.replies["no console"]
        thing.update(request.body.get(kind, {}))
        return ok({kind: thing})

    def _delete(self, kind, id):
        for port in self.things["port"].values():
            if kind != "server" and id in (port["network_id"], port["device_id"],
                                           *port["security_groups"]):
                return self.replies["in use"]
        del self.things[kind][id]
        for held, key in ("subnet", "network_id"), ("security_group_rule", "security_group_id"):
            self.things[held] = {k: v for k, v in self.things[held].items() if v[key] != id}
        return ok(status=204)


@pytest.fixture
def cloud(no_cloud, monkeypatch, tmp_path):  # noqa: F811
    """A Cloud, which the OS_* variables name. No clouds.yaml of the user's is in reach."""
    running = Cloud()
    for name, value in {**running.variables(), "HOME": tmp_path, "XDG_CONFIG_HOME": tmp_path,
                        "LONGPOLE_AGENT_BUILD": __file__}.items():
        monkeypatch.setenv(name, str(value))
    yield running
    running.stop()
