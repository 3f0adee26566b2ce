"""`longpole kloudbuster` with each of its files, and its result in KloudBuster's format."""

import json
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from lab_api import KEYSTONE, NEUTRON
from lab_plans import LAB_WAIT_S, RATE, SECONDS

FLAVOR = {"vcpus": 1, "ram": 256, "disk": 1}
PERCENTILES = [50, 75, 90, 99, 99.9, 99.99, 99.999]
PUBLIC_KEY = "ssh-ed25519 AAAAnotakey test"


def scale_file(longpole, server=(), client=(), **top):
    http = {"connections": 4, "rate_limit": RATE, "duration": SECONDS, "timeout": 30}
    return longpole.plan({
        "image_name": "lab", **top,
        "server": {"flavor": dict(FLAVOR), "http_server_configs": {"html_size": 2048},
                   **dict(server)},
        "client": {"flavor": dict(FLAVOR), "proxy_flavor": dict(FLAVOR), "prompt_before_run": True,
                   "http_tool_configs": http, **dict(client)}}, "scale.yaml")


def openrc(longpole, user):
    """Like the one that Horizon gives, it would ask for the password."""
    return longpole.plan(f"""
        export OS_AUTH_URL={KEYSTONE}
        export OS_PROJECT_NAME="{user}"
        export OS_USERNAME="{user}"
        read -sr OS_PASSWORD_INPUT
        export OS_PASSWORD=$OS_PASSWORD_INPUT
        """, f"{user}-openrc.sh")


@contextmanager
def staged(longpole, *args):
    """Holds a run at its question, for a look at the cloud, and then lets it finish."""
    process = longpole.start("kloudbuster", "--no-env", "--json=kb.json", "-o", "own.json",
                             "--set", "fleet.timeout=2min", *args, stdin=subprocess.PIPE)
    with process.popen.stdin as keyboard:
        deadline = time.monotonic() + LAB_WAIT_S
        while "Press Enter" not in process.stderr:
            assert process.popen.poll() is None and time.monotonic() < deadline, process.stderr
            time.sleep(0.1)
        yield
        keyboard.write(b"\n")
    process.wait(timeout=LAB_WAIT_S)


def stages(longpole, mode):
    result = json.loads((longpole.dir / "kb.json").read_text())
    assert (result["test_mode"], result["status"]) == (mode, "complete")
    return result["kb_result"]


def assert_http_stages(longpole, sizes):
    for stage, vms in zip(stages(longpole, "http"), sizes, strict=True):
        assert (stage["total_client_vms"], stage["total_server_vms"]) == (vms, vms)
        assert (stage["http_rate_limit"], stage["total_connections"]) == (RATE * vms, 4 * vms)
        assert stage["http_total_req"] == RATE * SECONDS * vms
        assert [stage[key] for key in ("http_sock_err", "http_sock_timeout", "http_status_err",
                                       "timeout_vms", "broken_limits")] == [0, 0, 0, 0, []]
        assert 0 < stage["http_rps"] <= RATE * vms
        assert stage["http_throughput_kbytes"] == pytest.approx(2 * stage["http_rps"], abs=2)
        assert [percent for percent, us in stage["latency_stats"] if us > 0] == PERCENTILES


def test_a_progression_between_racks_is_kept_until_cleanup(longpole, admin):
    scale = scale_file(
        longpole, {"availability_zone": "az1", "number_tenants": 2},
        {"availability_zone": "az2", "progression": {"enabled": True}},
        cleanup_resources=False, public_key_file=longpole.plan(PUBLIC_KEY, "key.pub"))
    racks = longpole.plan({"servers_rack": ["compute1"], "clients_rack": ["compute2"]}, "topo.yaml")
    with staged(longpole, "-c", scale, "-t", racks, "--rc", openrc(longpole, "admin"),
                "--passwd", "lab"):
        pass

    assert_http_stages(longpole, [1, 2])
    run_id, servers = longpole.load("own.json")["run_id"], admin.by_role()
    assert {name: server["OS-EXT-SRV-ATTR:host"] for name, server in servers.items()} == {
        "server-1": "compute1", "server-2": "compute1",
        "client-1": "compute2", "client-2": "compute2", "redis": "compute2"}
    assert len({server["tenant_id"] for server in servers.values()}) == 3
    assert {server["flavor"]["ram"] for server in servers.values()} == {256}
    assert [source for port, _, source in admin.ingress(run_id) if port == 22] == [
        "10.224.0.0/24"] * 3 + ["198.18.0.1/32"]
    for server in servers.values():
        [keys] = Path("/run/lab/servers", server["id"], "changes").rglob("authorized_keys")
        assert keys.read_text().splitlines()[-1] == PUBLIC_KEY
    longpole("cleanup", run_id, timeout=LAB_WAIT_S)


def test_two_rc_files_make_it_north_south(longpole, admin, demo):
    with staged(longpole, "-c", scale_file(longpole, client={"use_floatingip": True}),
                "--tested-rc", openrc(longpole, "demo"), "--tested-passwd", "lab",
                "--testing-rc", openrc(longpole, "admin"), "--testing-passwd", "lab"):
        servers, rules = admin.by_role(), admin.ingress("longpole")
        floating = {each["port_details"]["device_id"]: each["floating_ip_address"]
                    for each in admin.list(f"{NEUTRON}/floatingips")}

    assert_http_stages(longpole, [1])
    assert [name for name in servers if servers[name]["tenant_id"] == demo.project_id] == [
        "server-1"]
    assert set(floating) == {server["id"] for server in servers.values()}
    assert [source for port, _, source in rules if port == 8080] == [
        floating[servers["client-1"]["id"]] + "/32"]


@pytest.fixture
def tenants(admin, demo, longpole):
    """A tenants file, with two new members of the project "demo"; and their ids."""
    [role] = admin.list(f"{KEYSTONE}/roles?name=member")
    document, ids = {"tenant_name": "demo"}, {}
    with ExitStack() as stack:
        for side in "server", "client":
            password = f"the-{side}s-own-password"
            longpole.secrets.append(password)
            ids[side] = admin("POST", f"{KEYSTONE}/users",
                              {"user": {"name": side, "password": password}})["user"]["id"]
            stack.callback(admin, "DELETE", f"{KEYSTONE}/users/{ids[side]}")
            admin("PUT", f"{KEYSTONE}/projects/{demo.project_id}/users/{ids[side]}/roles/"
                  + role["id"])
            document[f"{side}_user"] = {"username": side, "password": password}
        yield longpole.plan(document, "tenants.yaml"), ids


def test_a_tenants_file_gives_each_side_its_user(tenants, longpole, admin, demo):
    path, users = tenants
    with staged(longpole, "-c", scale_file(longpole, openrc_file=openrc(longpole, "admin")),
                "-l", path):
        servers = admin.by_role()

    assert_http_stages(longpole, [1])
    assert {name: (each["tenant_id"], each["user_id"]) for name, each in servers.items()} == {
        "redis": (demo.project_id, users["client"]), "client-1": (demo.project_id, users["client"]),
        "server-1": (demo.project_id, users["server"])}


def test_storage_cases_run_on_a_volume(longpole, admin):
    common = {"block_size": "4k", "iodepth": 2, "runtime": SECONDS}
    scale = scale_file(longpole, client={
        "storage_stage_configs": {"disk_size": 1, "io_file_size": 8 / 1024},
        "storage_tool_configs": [
            {"description": "Mixed", "mode": "randrw", "rate_iops": 50, "rwmixread": 70, **common},
            {"description": "Capped", "mode": "write", "rate": "200k", **common},
            {"description": "One pass", "mode": "read", **common, "runtime": 0}]})
    with staged(longpole, "-c", scale, "--storage", "--rc", openrc(longpole, "admin"),
                "--passwd", "lab"):
        [volume] = admin.list(f"{admin.cinder}/volumes/detail?all_tenants=1")
        assert (volume["size"], volume["status"]) == (1, "in-use")
        assert set(admin.by_role()) == {"redis", "client-1"}

    [[mixed, capped, one_pass]] = stages(longpole, "storage")
    assert (mixed["read_KB"] + mixed["write_KB"], mixed["rate_iops"]) == (4 * 50 * SECONDS, 50)
    assert mixed["read_KB"] > mixed["write_KB"] > 0
    assert (capped["write_KB"], capped["rate"], capped["write_errors"]) == (200 * SECONDS, 200, 0)
    assert (one_pass["read_KB"], one_pass["read_errors"]) == (8192, 0)
    assert [percent for percent, _ in one_pass["read_hist"]] == PERCENTILES
