"""Records the lab's replies for tests/e2e/harness/cloud.py, which serves them without a lab:

    tests/lab/openstack-lab exec /usr/bin/python3 tests/openstack/record_replies.py
"""

import json
import time
from contextlib import ExitStack
from pathlib import Path

from lab_api import GLANCE, HOST, KEYSTONE, NEUTRON, NOVA, Api, exchange, log_in

OUTPUT = Path(__file__).resolve().parents[1] / "e2e/harness/cloud_replies.json"
admin, demo = Api("admin"), Api("demo")
replies = {}


def keep(name, response):
    with response:
        text = response.read().decode()
    is_json = "json" in response.headers.get("Content-Type", "")
    replies[name] = {"status": response.status, "body": json.loads(text) if is_json else text}
    if "Retry-After" in response.headers:
        replies[name]["headers"] = {"Retry-After": response.headers["Retry-After"]}
    return replies[name]["body"]


def record(name, method, url, body=None, user=admin):
    return keep(name, exchange(method, url, body, user.headers))


def record_reading():
    keep("token of admin", log_in("admin"))
    keep("token of demo", log_in("demo"))
    keep("wrong password", log_in("demo", "wrong"))
    keep("expired token", exchange("GET", f"{NEUTRON}/networks", None, {"X-Auth-Token": "old"}))
    for name, url in {"nova version": f"{NOVA}/", "flavors": f"{NOVA}/flavors/detail",
                      "nova limits": f"{NOVA}/limits", "zones": f"{NOVA}/os-availability-zone",
                      "cinder limits": f"{demo.cinder}/limits", "images": f"{GLANCE}/images",
                      "neutron quotas": f"{NEUTRON}/quotas/{demo.project_id}/details",
                      "networks": f"{NEUTRON}/networks?router:external=true",
                      "cinder quotas": f"{demo.cinder}/os-quota-sets/{demo.project_id}?usage=true",
                      "volume types": f"{demo.cinder}/types",
                      "default volume type": f"{demo.cinder}/types/default",
                      "volume zones": f"{demo.cinder}/os-availability-zone",
                      **{f"versions at {port}": f"{HOST}:{port}/"
                         for port in (5000, 8774, 8776, 9292, 9696)},
                      "not found": f"{NEUTRON}/networks/none",
                      "page of HTML": f"{GLANCE}/images/none",
                      "forbidden": f"{KEYSTONE}/projects"}.items():
        record(name, "GET", url, user=demo)
    record("roles", "GET", f"{KEYSTONE}/roles")
    record("zones in detail", "GET", f"{NOVA}/os-availability-zone/detail")


def record_making(stack):
    def make(base, kind, **fields):
        url = f"{base}/{kind.replace('_', '-')}s"
        made = record(kind, "POST", url, {kind: fields})[kind]
        stack.callback(admin, "DELETE", f"{url}/{made['id']}")
        return made["id"]

    def settle(url, kind):
        while record(f"{kind} settled", "GET", url)[kind]["status"] in ("BUILD", "creating"):
            time.sleep(1)

    make(KEYSTONE, "project", name="recorded")
    make(KEYSTONE, "user", name="recorded")
    flavor = make(NOVA, "flavor", name="recorded", vcpus=1, ram=64, disk=1)
    network = make(NEUTRON, "network")
    make(NEUTRON, "subnet", network_id=network, ip_version=4, cidr="10.0.0.0/24")
    make(NEUTRON, "port", network_id=network)
    make(NEUTRON, "router")
    [public] = replies["networks"]["body"]["networks"]
    make(NEUTRON, "floatingip", floating_network_id=public["id"])
    make(NEUTRON, "security_group_rule", direction="ingress",
         security_group_id=make(NEUTRON, "security_group"))
    record("in use", "DELETE", f"{NEUTRON}/networks/{network}")
    record("bad request", "POST", f"{NEUTRON}/networks", {"network": {"tags": []}})
    settle(f"{admin.cinder}/volumes/{make(admin.cinder, 'volume', size=1)}", "volume")

    Path("/run/lab/boot-faults/recorded.fault").write_text("the host ran out of memory")
    fields = {"name": "recorded", "flavorRef": flavor, "networks": "none",
              "imageRef": replies["images"]["body"]["images"][0]["id"]}
    server = f"{NOVA}/servers/{make(NOVA, 'server', **fields)}"
    settle(server, "server")
    record("no console", "POST", f"{server}/action", {"os-getConsoleOutput": {}})
    replies["server"]["body"]["server"]["adminPass"] = "recorded"

    record("nova over quota", "POST", f"{NOVA}/servers", {"server": {**fields, "min_count": 11}})
    record("cinder over quota", "POST", f"{admin.cinder}/volumes", {"volume": {"size": 2000}})
    admin("PUT", f"{NEUTRON}/quotas/{demo.project_id}", {"quota": {"router": 0}})
    stack.callback(admin, "DELETE", f"{NEUTRON}/quotas/{demo.project_id}")
    record("neutron over quota", "POST", f"{NEUTRON}/routers", {"router": {}}, user=demo)


if __name__ == "__main__":
    record_reading()
    with ExitStack() as made_here:
        record_making(made_here)
    lines = [f"{json.dumps(name)}: {json.dumps(reply)}" for name, reply in replies.items()]
    OUTPUT.write_text("{\n" + ",\n".join(lines) + "\n}\n")
