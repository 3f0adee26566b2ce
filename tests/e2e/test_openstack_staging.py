"""Staging as far as it goes with no guest: the preflight checks, the journal, failed boots and cleanup.
tests/openstack/ has the rest."""

import base64
import re
import shutil
import signal
import subprocess
import threading
import time

import pytest
import yaml

from harness.binary import BINARY, REPOSITORY
from harness.cloud import PASSWORD, UNAVAILABLE, cloud, no_cloud  # noqa: F401
from harness.cloud_plans import fleet_plan, grow, operation
from harness.journals import journal_lines
from harness.waiting import wait_until

# flake8: noqa: F811

ADMIN = {"OS_USERNAME": "admin"}
DISK = {"name": "disk", "type": "randread"}
EVERYTHING = {"agents": 2, "servers": {"projects": 2, "networks": 2, "flavor": {"ram": "1GiB"}}}


def writes(cloud):
    return [each for each in cloud.calls("POST|PUT|DELETE") if "/auth/" not in each.path]


def run(longpole, status=3, env=ADMIN, job=None, **fleet):
    return longpole("run", longpole.plan(fleet_plan(job, **fleet)), "-o", "result.json",
                    status=status, env=env)


def stop_at(longpole, cloud, pattern, number=signal.SIGKILL, env=ADMIN, **fleet):
    """Signals a run when its first such request has arrived and has not been answered."""
    cloud.boot = "BUILD"
    arrived, signalled = threading.Event(), threading.Event()

    def hold(request):
        if re.search(pattern, f"{request.method} {request.path}") and not arrived.is_set():
            arrived.set()
            signalled.wait()
    cloud.watch = hold
    process = longpole.start("run", longpole.plan(fleet_plan(**fleet)), "-o", "result.json",
                             env=env)
    process.wait_until(arrived.is_set, pattern)
    process.signal(number)
    if number == signal.SIGKILL:
        process.popen.wait()
    signalled.set()
    wait_until(lambda: cloud.calls(pattern), "the answer")
    return process


def test_a_dry_run_sets_the_needs_against_the_quotas(longpole, cloud):
    """3 clients and the Redis host, of m1.small; their ports, the router's and one for DHCP. Two
    groups with two rules each and two more for Redis; and the default group with its four."""
    plan = fleet_plan(DISK, agents=3, clients={"volume": "1500MB"})
    text = longpole("run", longpole.plan(plan), "--dry-run").stdout

    rows = {row[0]: row[1:] for row in re.findall(r"# +(\S.*?) +(\d+) +(\d+) +(\d+)\n", text)}
    assert {title: (int(needed), int(quota)) for title, (needed, _, quota) in rows.items()} == {
        "servers": (4, 10), "vCPUs": (4, 20), "MiB of RAM": (8192, 51200), "volumes": (3, 10),
        "GiB of volumes": (6, 1000), "routers": (1, 10), "networks": (1, 100), "subnets": (1, 100),
        "ports": (6, 500), "floating IPs": (1, 50), "security groups": (3, 10),
        "security group rules": (10, 100)}
    assert not writes(cloud)


@pytest.mark.parametrize("name", ["east-west", "rack-to-rack", "north-south", "storage"])
def test_an_example_passes_its_dry_run(longpole, cloud, name):
    text = (REPOSITORY / f"examples/openstack/{name}.yaml").read_text()
    plan = yaml.safe_load(re.sub(r"rack[123]", "az1", text.replace("debian-12", "lab")))
    for side in "clients", "servers":
        plan["fleet"].get(side, {}).pop("cloud", None)

    assert "# It would boot a Redis host" in longpole("run", longpole.plan(plan), "--dry-run",
                                                      env=ADMIN).stdout


@pytest.mark.parametrize("fleet, message", [
    ({"agents": 5}, 'it needs 11 servers (10 free in project "demo")'),
    ({"servers": {"routers": 10}}, 'it needs 11 routers (10 free in project "demo")'),
    ({"image": "lob"}, 'image: the cloud has no image "lob"; the nearest is "lab"'),
    ({"clients": {"flavor": "m1.smal"}}, 'no flavor "m1.smal"; the nearest is "m1.small"'),
    ({"clients": {"flavor": {"vcpus": 64}}}, "only an admin can make one"),
    ({"servers": {"zones": ["az3"]}}, 'zones: no zone "az3" is available'),
    ({"servers": {"zones": ["az1:compute1"]}}, "only an admin may name a host"),
    ({"servers": {"network": "none"}}, 'network: the cloud has no network "none"'),
    ({"topology": "rack-to-rack"}, "rack-to-rack needs clients.zones and servers.zones"),
    ({"private_range": "10.0.0.0/24"}, "10.0.0.0/24 is too small; the networks need a /23"),
    ({"allow": ["10.0.0.0/8; reboot"]}, "is not an IPv4 range"),
    ({"public_key": "plan.yaml"}, "is not an SSH public key"),
    ({"agent_build": "none"}, "the servers need the static build: "),
])
def test_a_fleet_that_cannot_be_staged_is_refused_before_anything_is_made(
        longpole, cloud, state_folder, fleet, message):
    stderr = run(longpole, status=2, env={}, **fleet).stderr

    assert re.search(r"plan.yaml:\d+:\d+: ", stderr) and message in stderr
    assert not writes(cloud) and not list(state_folder.iterdir())


def test_everything_is_journalled_before_it_is_asked_for(longpole, cloud, state_folder):
    cloud.boot = "ERROR"
    unjournalled = []

    def check(request):
        if request.method == "POST" and re.search(r"/[a-z-]+s$", request.path):
            names = [line["fields"].get("name") for line in journal_lines(state_folder)[1:]
                     if "fields" in line]
            unjournalled.extend(fields["name"] for fields in request.body.values()
                                if "name" in fields and fields["name"] not in names)
    cloud.watch = check
    result = run(longpole, **EVERYTHING).result

    assert unjournalled == [] and cloud.made["project"] > 0
    for request in cloud.calls(r"POST .*/(?!tokens|os-extra)[a-z-]+s$"):
        assert result["run_id"] in str(request.body)
    assert cloud.left() == [] and not list(state_folder.iterdir())


def test_a_server_that_fails_to_boot_is_replaced_so_many_times(longpole, cloud):
    cloud.boot = "ERROR"
    result = run(longpole, env={}, boot_retries=2).result

    assert re.search("redis: failed to boot 3 times: .*the host ran out of memory", result["error"])
    assert (cloud.made["server"], cloud.left()) == (3, [])
    records = {record["id"]: record for record in result["staging"]}
    second = records["redis.server_create.2"]
    assert (second["depends_on"], second["scale"]) == (["redis.server_delete_wait"], 1)
    for record in records.values():
        assert all(records[id]["finish_s"] <= record["start_s"] for id in record["depends_on"])


def test_teardowns_records_count_what_is_still_there(longpole, cloud):
    """The Redis host with its port and address; its network, router and the interface between
    them; two groups, a user and the project. The project outlasts the first round."""
    cloud.boot = "ERROR"
    staging = run(longpole, job=DISK, concurrency=1, clients={"volume": "1GB"}).result["staging"]

    assert [each["scale"] for each in staging if each["operation"] == "sweep"] == [10, 1, 1]
    assert not [each for each in staging if each["operation"].endswith("_list")]


def test_a_guest_that_gives_up_is_shown_by_its_console(longpole, cloud):
    cloud.console = f"boot\0\r\n{PASSWORD}\nlongpole: boot failed: no Redis\nlogin:"

    error = run(longpole, env={}).result["error"]

    assert error.endswith("console log: boot  | *** | longpole: boot failed: no Redis")
    script = base64.b64decode(cloud.calls("POST .*/servers$")[0].body["server"]["user_data"])
    assert subprocess.run(["bash", "-n"], input=script).returncode == 0
    assert PASSWORD.encode() not in script and b"169.254" not in script


def test_one_failed_look_at_a_console_does_not_end_the_watch(longpole, cloud):
    cloud.console = "booting"

    def falter(request):
        if "os-getConsoleOutput" in request.body and len(cloud.calls("/action")) == 1:
            cloud.fail("/action", "bad request")
            cloud.console = "longpole: boot failed: no Redis"
    cloud.watch = falter

    assert run(longpole, env={}, ready_timeout="20s").result["error"].endswith("no Redis")


def test_a_server_that_stays_in_build_is_given_up(longpole, cloud):
    cloud.boot = "BUILD"

    assert "the server is still BUILD" in run(longpole, env={}, ready_timeout="1s").result["error"]
    assert cloud.left() == []


@pytest.mark.parametrize("concurrency", [1, 3])
def test_calls_are_concurrent_and_bounded(longpole, cloud, concurrency):
    """The three projects are asked for at once, if the bound allows it."""
    cloud.boot = "ERROR"
    together, busy, peaks = threading.Barrier(concurrency, timeout=20), [], []

    def count(request):
        busy.append(None)
        peaks.append(len(busy))
        if request.method == "POST" and "/projects" in request.path:
            together.wait()
        time.sleep(0.002)
        busy.pop()
    cloud.watch = count
    run(longpole, concurrency=concurrency, **EVERYTHING)

    assert max(peaks) == concurrency


def test_ctrl_c_tears_down(longpole, cloud):
    process = stop_at(longpole, cloud, "POST .*/servers", signal.SIGINT, **EVERYTHING)

    assert process.wait(status=130).result["status"] == "interrupted"
    assert cloud.made["server"] == 1 and cloud.left() == []


@pytest.mark.parametrize("pattern", ["POST .*/projects", "POST .*/ports", "POST .*/servers"])
def test_cleanup_removes_what_a_killed_run_was_still_asking_for(longpole, cloud, pattern):
    stop_at(longpole, cloud, pattern, concurrency=1, **EVERYTHING)

    longpole("cleanup", env=ADMIN)

    assert cloud.calls(pattern) and cloud.left() == []


def test_cleanup_by_run_id_spares_all_else(longpole, cloud, state_folder):
    stop_at(longpole, cloud, "GET .*/servers/[0-9a-f]{8}", concurrency=1, **EVERYTHING)
    run_id = journal_lines(state_folder)[0]["run_id"]
    shutil.rmtree(state_folder)
    others = []
    for kind in "server", "volume", "network", "project", "flavor":
        for name, mark in [(f"longpole-{run_id}-mine", "none"), ("a-copy", run_id),
                           (f"longpole-{run_id}0-client-1", f"{run_id}0")]:
            cloud.add(kind, name=name, description=f"longpole run {mark}",
                      metadata={"longpole_run": mark})
            others.append((kind, name))
    before = cloud.left()

    assert f"longpole-{run_id}-redis" in longpole("cleanup", run_id, "--dry-run", env=ADMIN).stdout
    assert cloud.left() == before
    longpole("cleanup", run_id, env=ADMIN)
    assert cloud.left() == sorted(others)


def test_the_start_of_a_run_id_removes_no_flavor_of_a_nova_without_descriptions(longpole, cloud):
    cloud.replies["nova version"]["body"]["version"]["version"] = "2.38"
    name = "longpole-20250131-235959-1a2b3c-client-flavor"
    cloud.add("flavor", id=name, name=name)

    longpole("cleanup", "20250131", env=ADMIN)
    assert cloud.left() == [("flavor", name)]
    longpole("cleanup", "20250131-235959-1a2b3c", env=ADMIN)
    assert cloud.left() == []


def test_cleanup_follows_the_journal_to_what_was_renamed_but_not_with_other_credentials(
        longpole, cloud):
    stop_at(longpole, cloud, "GET .*/servers/[0-9a-f]{8}", concurrency=1)
    for server in cloud.things["server"].values():
        server.update(name="renamed", metadata={})

    assert "these credentials are not" in longpole("cleanup", status=3).stderr
    longpole("cleanup", env=ADMIN)
    assert cloud.left() == []


def add_foreign(cloud, case):
    """Gives its kind, the thing itself, and the kind of the run's resource that must stay."""
    network, router, group, server, project = (
        next(each for each in cloud.things[kind].values() if "longpole" in each["name"])
        for kind in ("network", "router", "security_group", "server", "project"))
    rule = {"protocol": "tcp", "created_at": "2099-01-01T00:00:00Z"}
    if case in ("subnet", "interface"):
        subnet = cloud.add("subnet", name="mine", network_id=network["id"])
        if case == "subnet":
            return "subnet", subnet, "network"
        return "port", cloud.add(
            "port", network_id=network["id"], device_id=router["id"],
            device_owner="network:router_interface", fixed_ips=[{"subnet_id": subnet["id"]}]
        ), "router"
    if case == "rule":
        return "security_group_rule", cloud.add(
            "security_group_rule", security_group_id=group["id"], **rule), "security_group"
    if case == "rule elsewhere":
        return "security_group_rule", cloud.add(
            "security_group_rule", remote_group_id=group["id"], **rule), "security_group"
    if case == "route":
        router["routes"] = [{"destination": "192.0.2.0/24", "nexthop": "198.18.0.9"}]
        return "router", router, "router"
    if case == "attached volume":
        volume = cloud.add("volume", name="mine")
        server["os-extended-volumes:volumes_attached"] = [
            {"id": volume["id"], "delete_on_termination": True}]
        return "volume", volume, "server"
    owners = dict.fromkeys(["project_id", "tenant_id", "os-vol-tenant-attr:tenant_id"],
                           project["id"])
    return case, cloud.add(case, name="mine", **owners), "project"


@pytest.mark.parametrize("case", [
    "subnet", "interface", "rule", "rule elsewhere", "route", "attached volume", "network",
    "floatingip", "server", "volume", "security_group"])
def test_what_holds_anything_of_someone_elses_is_kept(longpole, cloud, case):
    cloud.boot = "ERROR"
    run(longpole, keep=True)
    kind, thing, holder = add_foreign(cloud, case)

    for flags in ["--dry-run"], []:
        stderr = longpole("cleanup", *flags, status=3, env=ADMIN).stderr
        assert "kept for what the run did not make: " in stderr
        assert case in ("route", "interface") or thing["id"] in stderr

    assert thing["id"] in cloud.things[kind]
    assert {holder, "project"} <= {kind for kind, name in cloud.left() if "longpole" in name}
    if case == "interface":
        del cloud.things["subnet"][thing["fixed_ips"][0]["subnet_id"]]
    del cloud.things[kind][thing["id"]]
    if case == "route":
        cloud.things["port"].clear()
    longpole("cleanup", env=ADMIN)
    assert cloud.left() == []


def test_rules_that_came_with_a_group_go_with_it(longpole, cloud):
    """An operator can define them."""
    cloud.boot = "ERROR"
    run(longpole, keep=True)
    for group in cloud.things["security_group"].values():
        cloud.add("security_group_rule", security_group_id=group["id"], protocol="icmp",
                  created_at=group["created_at"])

    longpole("cleanup", env=ADMIN)

    assert cloud.left() == []


def test_grow_deletes_no_network_with_someone_elses_subnet(longpole, cloud):
    def add_subnet(request):
        if "router" in request.body:
            cloud.add("subnet", name="mine", network_id=list(cloud.things["network"])[-1])
    cloud.watch = add_subnet

    outcome = grow(longpole, operation("network_create", "network"), operation("router_create"),
                   operation("network_delete", network="{network}"), status=3)

    assert 'subnet "mine"' in outcome.stderr and ("subnet", "mine") in cloud.left()


def test_what_will_not_go_is_reported_and_stays_in_the_journal(longpole, cloud):
    cloud.boot = "ERROR"
    cloud.fail("DELETE .*/servers", UNAVAILABLE, times=100)

    outcome = run(longpole, retries=0)

    assert f"longpole cleanup {outcome.result['run_id']} removes it" in outcome.stderr
    assert {"server", "project"} <= dict(cloud.left()).keys()
    assert "router" not in dict(cloud.left())
    cloud.restore()
    longpole("cleanup", env=ADMIN)
    assert cloud.left() == []


@pytest.mark.parametrize("name, status", [("network_create", 0), ("volume_create", 3)])
def test_teardown_needs_cinder_only_if_the_run_used_it(longpole, cloud, state_folder, name, status):
    cloud.fail("GET .*/volumes/detail", {"status": 403, "body": "not for you"}, times=100)

    grow(longpole, operation(name), status=status)

    assert bool(list(state_folder.glob("*.journal"))) == bool(cloud.left()) == (status == 3)


def test_the_agent_build_needs_no_library_and_calls_no_cloud(longpole, cloud):
    build = BINARY.with_name("longpole-agent")
    if not build.exists():
        pytest.skip("this build has no longpole-agent")

    assert b"INTERP" not in subprocess.check_output(["readelf", "-l", build])
    done = subprocess.run([build, "cleanup", "20250131-235959-1a2b3c", "--cloud", "any"],
                          cwd=longpole.dir, capture_output=True, text=True)
    assert done.returncode == 3 and "use `longpole cleanup`" in done.stderr
