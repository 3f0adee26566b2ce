"""Tests against the real OpenStack of tests/lab/. `scripts/test --openstack` runs them inside it,
one at a time, since each compares the whole cloud before and after."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness.binary import Longpole  # noqa: E402
from lab_api import GLANCE, KEYSTONE, NEUTRON, Api  # noqa: E402

# A Fernet token, a password that longpole drew, or the Redis host's key.
SECRET = re.compile(r"gAAAAA|(?<![0-9a-f])[0-9a-f]{48}(?![0-9a-f])|PRIVATE KEY")


@pytest.fixture(scope="session", autouse=True)
def inside_the_lab():
    if not os.environ.get("OS_CLIENT_CONFIG_FILE", "").startswith("/run/lab/"):
        pytest.skip("needs the OpenStack lab: run scripts/test --openstack")


@pytest.fixture
def admin():
    return Api("admin")


@pytest.fixture
def demo():
    return Api("demo")


@pytest.fixture(autouse=True)
def nothing_is_left(admin):
    # Neutron makes a project's default group when it is first asked, as Nova asks for its own.
    for project in admin.list(f"{KEYSTONE}/projects"):
        admin.list(f"{NEUTRON}/security-groups?project_id={project['id']}")
    before = admin.inventory()
    yield
    assert admin.inventory() == before


@pytest.fixture
def provider_network(admin):
    """A network of the cloud's own, routed to the outside without translation."""
    with ExitStack() as stack:
        def make(kind, **fields):
            made = admin("POST", f"{NEUTRON}/{kind}s", {kind: fields})[kind]
            stack.callback(admin, "DELETE", f"{NEUTRON}/{kind}s/{made['id']}")
            return made
        [public] = admin.list(f"{NEUTRON}/networks?name=public")
        network = make("network", name="provider", shared=True)
        subnet = make("subnet", network_id=network["id"], ip_version=4, cidr="198.19.9.0/24")
        router = make("router", external_gateway_info={"network_id": public["id"],
                                                       "enable_snat": False})
        url, interface = f"{NEUTRON}/routers/{router['id']}", {"subnet_id": subnet["id"]}
        admin("PUT", f"{url}/add_router_interface", interface)
        stack.callback(admin, "PUT", f"{url}/remove_router_interface", interface)
        gateway = router["external_gateway_info"]["external_fixed_ips"][0]["ip_address"]
        subprocess.run(["ip", "route", "add", subnet["cidr"], "via", gateway], check=True)
        stack.callback(subprocess.run, ["ip", "route", "delete", subnet["cidr"]])
        yield "provider"


@pytest.fixture
def stack(nothing_is_left):
    with ExitStack() as undo:
        yield undo


@pytest.fixture
def make(admin, stack):
    def make_one(base, kind, **fields):
        made = admin("POST", f"{base}/{kind}s", {kind: fields})[kind]
        stack.callback(admin, "DELETE", f"{base}/{kind}s/{made['id']}")
        return made
    return make_one


@pytest.fixture
def upload(admin, stack):
    def upload_one(name, user=admin, **fields):
        image = user("POST", f"{GLANCE}/images", {
            "name": name, "disk_format": "raw", "container_format": "bare", **fields})
        url = f"{GLANCE}/images/{image['id']}"
        stack.callback(admin, "DELETE", url)
        urlopen(Request(f"{url}/file", bytes(1 << 20), method="PUT", headers={
            **user.headers, "Content-Type": "application/octet-stream"})).close()
        return image
    return upload_one


class Watched(Longpole):
    """Keeps all that the binary has printed."""

    def __init__(self, folder):
        super().__init__(folder)
        self.started = []
        self.secrets = []

    def start(self, *args, **options):
        self.started.append(super().start(*args, **options))
        return self.started[-1]

    def check_for_secrets(self):
        texts = [process.stdout + process.stderr for process in self.started]
        texts += [path.read_text() for path in self.dir.rglob("*")
                  if path.suffix in (".json", ".html", ".journal")]
        for text in texts:
            assert not SECRET.search(text)
            assert not [secret for secret in self.secrets if secret in text]


@pytest.fixture
def longpole(tmp_path, monkeypatch, nothing_is_left):
    """Its journals are in the folder "state". No secret may be in anything that it writes."""
    monkeypatch.setenv("LONGPOLE_STATE_DIR", str(tmp_path / "state"))
    runner = Watched(tmp_path)
    yield runner
    try:
        runner.check_for_secrets()
    finally:
        runner.close()
        if list(tmp_path.glob("state/*.journal")):  # Spare the tests that follow a failure.
            Longpole(tmp_path)("cleanup", timeout=1800)
