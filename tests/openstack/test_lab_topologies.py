"""KloudBuster's four tests, with real traffic and real I/O."""

import base64
import re
from contextlib import ExitStack
from pathlib import Path

import pytest

from lab_api import KEYSTONE, NEUTRON
from lab_plans import (LAB_WAIT_S, assert_all_served, await_journal, example, operations, start)

BOOT_FAULTS = Path("/run/lab/boot-faults")


def test_an_east_west_progression_stages_each_server_once(longpole, admin):
    plan = example("east-west")
    plan["steps"] = {"vary": "agents", "values": [1, 2, 4, 8]}
    process = start(longpole, plan)
    run_id = await_journal(longpole, process, "server", 17, answered=True)
    servers, rules = admin.by_role(), admin.ingress(run_id)
    floating_ips = admin.list(f"{NEUTRON}/floatingips")
    result = process.wait(timeout=LAB_WAIT_S).result

    for step, agents in zip(result["steps"], [1, 2, 4, 8], strict=True):
        assert_all_served(step, agents)
    assert (len(servers), operations(result)["server_create"], len(floating_ips)) == (17, 17, 1)
    assert len({server["tenant_id"] for server in servers.values()}) == 3
    assert all(server["config_drive"] for name, server in servers.items() if name == "redis")
    assert rules == [(6379, 6379, "10.224.0.0/21"), (6380, 6380, "198.18.0.1/32"),
                     (8080, 8080, "10.224.0.0/24"), (8080, 8080, "10.224.0.0/24")]
    script = base64.b64decode(servers["client-1"]["OS-EXT-SRV-ATTR:user_data"]).decode()
    assert len(set(re.findall(r"\b[0-9a-f]{48}\b", script))) == 1
    assert not re.search("coordinator|PRIVATE|169.254", script)

    scale = longpole.measure("scale", "result.json")
    assert {"server_create", "server_wait", "port_create"} <= {
        operation["name"] for operation in scale["operations"]}
    paths = [version["critical_path"] for version in
             longpole.measure("tasks", "result.json")["versions"]]
    assert any("redis.agent_upload" in path and path[-1].endswith("guest_wait") for path in paths)


def test_rack_to_rack_places_its_hosts_and_replaces_a_failed_boot(longpole, admin):
    (BOOT_FAULTS / "server-1.fault").write_text("the hypervisor is on fire")
    process = start(longpole, example(
        "rack-to-rack", clients={"zones": ["az2"]},
        servers={"zones": ["az1:compute1"],
                 "flavor": {"vcpus": 2, "ram": "256MiB", "extra_specs": {"made": "here"}}}))
    await_journal(longpole, process, "server", 4, answered=True)
    process.wait_until(lambda: all(server["OS-EXT-SRV-ATTR:host"] for server in admin.servers()),
                       "the scheduler")
    servers = admin.by_role()
    result = process.wait(timeout=LAB_WAIT_S).result

    assert_all_served(result["steps"][0], 1)
    assert {name: server["OS-EXT-SRV-ATTR:host"] for name, server in servers.items()} == {
        "redis": "compute2", "client-1": "compute2", "server-1": "compute1"}
    flavor = servers["server-1"]["flavor"]
    assert (flavor["vcpus"], flavor["ram"], flavor["extra_specs"]) == (2, 256, {"made": "here"})
    [message] = [each["message"] for each in result["warnings"]
                 if each["code"] == "server_replaced"]
    assert "server-1" in message and "the hypervisor is on fire" in message


def test_north_south_crosses_the_outside_network(longpole, admin, demo):
    process = start(longpole, example("north-south", clients={"cloud": "lab"},
                                      servers={"cloud": "lab-demo"}))
    run_id = await_journal(longpole, process, "server", 3, answered=True)
    [served_at] = [each["floating_ip_address"] for each in demo.list(f"{NEUTRON}/floatingips")]
    [gateway] = [router["external_gateway_info"]["external_fixed_ips"][0]["ip_address"]
                 for router in admin.list(f"{NEUTRON}/routers") if "client" in router["name"]]
    rules = admin.ingress(run_id)
    result = process.wait(timeout=LAB_WAIT_S).result

    assert_all_served(result["steps"][0], 1)
    assert rules == sorted([(6379, 6379, "10.224.0.0/24"), (6380, 6380, "198.18.0.1/32"),
                            (6380, 6380, f"{served_at}/32"), (8080, 8080, f"{gateway}/32")])


def test_a_provider_network_needs_no_router_or_floating_ip(provider_network, longpole):
    side = {"cloud": "lab-demo", "network": provider_network}
    plan = example("north-south", clients=side, servers=dict(side))
    result = start(longpole, plan).wait(timeout=LAB_WAIT_S).result

    assert_all_served(result["steps"][0], 1)
    assert not {"router_create", "network_create", "floating_ip_create"} & set(operations(result))


def test_a_job_with_a_url_needs_no_servers_and_no_list_of_addresses(longpole):
    """The target is this test's own, at the lab's address on its outside network."""
    target = longpole.start("serve", "--listen", "198.18.0.1:0")
    url = target.wait_until(lambda: re.search(r"(http://\S+)\s", target.stdout), "its URL")[1]
    plan = example("east-west", cloud="lab-demo", servers={})
    plan["jobs"][0]["url"] = url
    plan["jobs"][0].pop("body_size", None)
    result = start(longpole, plan).wait(timeout=LAB_WAIT_S).result

    assert_all_served(result["steps"][0], 1)
    assert operations(result)["server_create"] == 2


@pytest.fixture
def application_credential(demo):
    url = f"{KEYSTONE}/users/{demo.user_id}/application_credentials"
    made = demo("POST", url, {"application_credential": {"name": "test"}})
    yield made["application_credential"]
    demo("DELETE", f"{url}/{made['application_credential']['id']}")


def test_storage_as_a_member_with_an_application_credential(application_credential, longpole, demo):
    longpole.secrets.append(application_credential["secret"])
    (longpole.dir / "openrc").write_text(
        f"export OS_AUTH_TYPE=v3applicationcredential OS_AUTH_URL={KEYSTONE}\n"
        f"export OS_APPLICATION_CREDENTIAL_ID={application_credential['id']}\n"
        f"export OS_APPLICATION_CREDENTIAL_SECRET='{application_credential['secret']}'\n")
    plan = example("storage", cloud="./openrc", agents=2, clients={"volume": "1GB"})
    plan["jobs"][0]["data_size"] = "64MB"
    process = start(longpole, plan)
    await_journal(longpole, process, "server", 3, answered=True)
    with ExitStack() as stack:  # On the lab a volume is a file, which outlasts its name if open.
        volumes = [stack.enter_context(open(f"/run/lab/volumes/{volume['id']}", "rb"))
                   for volume in demo.list(f"{demo.cinder}/volumes")]
        result = process.wait(timeout=LAB_WAIT_S).result
        assert [any(volume.read(4096)) for volume in volumes] == [True, True]

    assert_all_served(result["steps"][0], 2)
    assert {row["op"] for row in result["steps"][0]["jobs"] if row["ok"]} == {"read", "write"}
    assert not [each for each in result["warnings"] if "hole" in each["code"]]
    made = operations(result)
    assert (made["volume_create"], made["floating_ip_create"], made["project_create"]) == (2, 1, 0)


def test_multicast_crosses_the_clients_network_between_hosts(longpole):
    plan = example("east-west", agents=3, clients={"zones": ["az1", "az2"]})
    for key in ("topology", "servers"):
        plan["fleet"].pop(key, None)
    plan = {"duration": "1s", "limits": {"shortfall": "none"}, "fleet": plan["fleet"], "jobs": [
        {"name": "feed", "type": "multicast", "rate": 200, "groups": 2, "ports": 2}]}
    (step,) = start(longpole, plan).wait(timeout=LAB_WAIT_S).result["steps"]

    assert [(row["op"], row["due"], row["ok"]) for row in step["jobs"]] == [
        ("send", 200, 200), ("receive", 400, 400)]
