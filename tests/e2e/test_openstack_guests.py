"""Staging past the Redis host, which is played by a real Redis with the user-data's own files."""

import base64
import os
import re
import shlex
import socket
import subprocess

import pytest

from harness.cloud import REDIS_PORT, cloud, no_cloud, ok  # noqa: F401
from harness.cloud_plans import fleet_plan
from harness.fleet import REDIS, needs_redis
from harness.waiting import wait_until

# flake8: noqa: F811

DISK = {"name": "disk", "type": "randread"}
READY, FAILED = "longpole: ready", "longpole: boot failed: as the test wants"
ONLY_THE_BOOT_LOADER = "Loading Linux ...\nhost login: "


def script_of(server):
    return base64.b64decode(server["user_data"]).decode()


def booted(cloud, role):
    return [each.body["server"] for each in cloud.calls("POST .*/servers$")
            if re.search(rf"-{role}(-\d+)?$", each.body["server"]["name"])]


def run(longpole, job=DISK, **fleet):
    return longpole("run", longpole.plan(fleet_plan(job, **fleet)), "-o", "result.json",
                    status=3).result


class Guests:
    """Redis and the servers get ready. The first client gives up, which ends the run."""

    def __init__(self, cloud, folder):
        self.cloud, self.folder, self.redis = cloud, folder, None
        self.has_console = True
        self.failing = "-client-1"
        self.then = lambda request: None
        cloud.watch = self._watch

    def _start_redis(self, script):
        for name, text in re.findall(r"cat >(\S+) <<'END'\n(.*?)^END\n", script, re.S | re.M):
            (self.folder / name).write_text(text.replace("/opt/longpole", str(self.folder)))
        is_6 = b" v=6." in subprocess.check_output([REDIS, "--version"])
        self.redis = subprocess.Popen(
            [REDIS, "redis6.conf" if is_6 else "redis.conf", "--bind", self.cloud.address,
             "--port", "0"], cwd=self.folder, stdout=subprocess.DEVNULL)

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex((self.cloud.address, REDIS_PORT)) == 0
        wait_until(listens, "Redis")

    def _watch(self, request):
        cloud = self.cloud
        if request.body.get("server", {}).get("name", "").endswith("-redis"):
            self._start_redis(script_of(request.body["server"]))
        if "os-getConsoleOutput" in request.body and self.has_console:
            name = cloud.things["server"][request.path.split("/")[-2]]["name"]
            cloud.fail(request.path, ok({"output": FAILED if self.failing in name else READY}))
        self.then(request)


@pytest.fixture
def guests(cloud, tmp_path):
    (tmp_path / "guest").mkdir()
    playing = Guests(cloud, tmp_path / "guest")
    yield playing
    if playing.redis:
        playing.redis.kill()
        playing.redis.wait()


@needs_redis
def test_a_volume_is_made_in_its_servers_zone_where_cinder_has_that(longpole, cloud, guests):
    zones = cloud.replies["volume zones"]["body"]["availabilityZoneInfo"]
    zones.append({**zones[0], "zoneName": "az2"})

    def schedule(request):
        if "availability_zone" in request.body.get("server", {}):
            fields = request.body["server"]
            fields["OS-EXT-AZ:availability_zone"] = fields["availability_zone"]
    guests.then = schedule
    result = run(longpole, agents=2, clients={"zones": ["az1", "az2"]})

    assert {each.body["volume"]["name"][-1]: each.body["volume"].get("availability_zone")
            for each in cloud.calls("POST .*/volumes$")} == {"1": None, "2": "az2"}
    [message] = [each["message"] for each in result["warnings"]
                 if each["code"] == "volume_in_other_zone"]
    assert 'zone "az1" have volumes in zone "nova"' in message


@needs_redis
@pytest.mark.parametrize("concurrency", [1, 8])
def test_on_a_routed_network_addresses_are_used_once_the_servers_have_them(longpole, cloud, guests,
                                                                          concurrency):
    network = cloud.add_stock("network", name="routed")
    cloud.add_stock("subnet", network_id=network["id"], cidr="192.0.2.0/24")
    addresses = {"redis": cloud.address, "server-1": "192.0.2.11", "client-1": "192.0.2.21"}

    def bind_late(request):
        if "port" in request.body:
            request.body["port"].update(fixed_ips=[], ip_allocation="deferred")
        if "server" in request.body:
            port = cloud.things["port"][request.body["server"]["networks"][0]["port"]]
            port["fixed_ips"] = [{"ip_address": addresses[port["name"].split("-", 4)[4]]}]
    guests.then = bind_late
    result = run(longpole, job=None, coordinator="203.0.113.0/24", concurrency=concurrency,
                 clients={"network": "routed"}, servers={"network": "routed"})

    assert result["error"].endswith(FAILED) and cloud.left() == []
    rules = [each.body["security_group_rule"] for each in cloud.calls("POST .*-rules")]
    assert sorted((rule["port_range_min"], rule["remote_ip_prefix"]) for rule in rules) == [
        (6380, "192.0.2.11/32"), (6380, "192.0.2.21/32"), (6380, "203.0.113.0/24"),
        (8080, "192.0.2.21/32")]
    assert "--target http://192.0.2.11:8080/" in script_of(booted(cloud, "client")[0])
    assert "--listen 0.0.0.0:8080" in script_of(booted(cloud, "server")[0])


@needs_redis
def test_the_hosts_of_urls_reach_the_agent_as_they_are(longpole, cloud, guests):
    host = "it's$(false)&.example"

    run(longpole, job={"name": "web", "type": "http", "url": f"http://{host}:81/"})

    [line] = re.findall(".*--allow-host.*", script_of(booted(cloud, "client")[0]))
    assert subprocess.check_output(["bash", "-c", line + '; printf "<%s>" "${flags[@]}"'],
                                   text=True) == f"<--allow-host={host}>"


@needs_redis
def test_a_redis_that_answers_is_ready_whatever_the_console_shows(longpole, cloud, guests):
    cloud.console, guests.has_console = ONLY_THE_BOOT_LOADER, False

    result = run(longpole, ready_timeout="1s", boot_retries=2)

    assert len(booted(cloud, "client")) == 1 and cloud.made["server"] == 2
    assert "client-1" in result["error"] and "failed to boot" not in result["error"]


def test_a_console_without_the_script_is_no_reason_to_boot_again(longpole, cloud):
    cloud.console = ONLY_THE_BOOT_LOADER

    error = run(longpole, ready_timeout="1s", boot_retries=2)["error"]

    assert f"{cloud.address}:{REDIS_PORT} takes no connection" in error
    assert error.endswith("Loading Linux ... | host login: ") and cloud.made["server"] == 1


def test_a_script_that_begins_and_does_not_finish_is(longpole, cloud):
    cloud.console = "longpole: starting"

    error = run(longpole, ready_timeout="1s", boot_retries=1)["error"]

    assert "failed to boot 2 times: its script did not finish" in error


@pytest.fixture
def redis_script(longpole, cloud):
    cloud.boot = "ERROR"
    run(longpole)
    return script_of(booted(cloud, "redis")[0])


@pytest.mark.parametrize("consoles, on_serial", [
    ("ttyS0 tty0", True), ("tty1", True), ("tty0 ttyS0", False)])
def test_the_script_writes_to_the_serial_port_if_the_console_is_a_screen(redis_script, tmp_path,
                                                                        consoles, on_serial):
    """Only the lines that define its messages are run, with a folder in place of /dev."""
    ours, port = os.openpty()
    (tmp_path / "ttyS0").symlink_to(os.ttyname(port))
    (tmp_path / "active").write_text(consoles + "\n")
    lines = re.search(r"^for serial.*?^say starting$", redis_script, re.S | re.M)[0]
    lines = lines.replace("/dev/$serial", "./$serial").replace("/sys/class/tty/console/", "./")

    assert subprocess.check_output(["bash", "-c", lines], cwd=tmp_path) == b"longpole: starting\n"
    os.write(port, b"end")
    seen = b""
    while not seen.endswith(b"end"):
        seen += os.read(ours, 100)
    os.close(ours), os.close(port)
    assert (b"longpole: starting" in seen) == on_serial


def test_the_script_picks_the_rules_that_its_redis_understands(redis_script):
    choice = re.search(r"^config=redis.conf$.*?^esac$", redis_script, re.S | re.M)[0]

    def config_for(version):
        return subprocess.check_output(["bash", "-c", (
            f"version() {{ echo {shlex.quote(version)} sha=0:0; }}; redis=version\n"
            f"fail() {{ echo refused; exit; }}\n{choice}\necho $config")], text=True).strip()

    assert [config_for(each) for each in (
        "Redis server v=6.0.16", "Redis server v=6.2.7", "Redis server v=7.0.15",
        "Server v=7.2.5", "Valkey server v=8.0.1", "Redis server v=10.0.0")] == [
            "refused", "redis6.conf", *["redis.conf"] * 4]


def reserve(cloud, volume, server_id):
    volume["status"] = "reserved"
    cloud.attachments.append({"id": f"of-{volume['id']}", "volume_id": volume["id"],
                              "instance": server_id})


@needs_redis
def test_a_volume_that_a_failed_server_left_reserved_goes_to_its_replacement(longpole, cloud,
                                                                            guests):
    def leave_reserved(request):
        if "block_device_mapping_v2" in request.body.get("server", {}):
            [volume] = cloud.things["volume"].values()
            assert volume["status"] == "available"
            reserve(cloud, volume, "gone")
    guests.then = leave_reserved

    result = run(longpole, boot_retries=1, ready_timeout="1s")

    assert "client-1: failed to boot 2 times" in result["error"]
    assert (cloud.left(), cloud.attachments) == ([], [])


def stick(guests, change):
    """Changes the volume when the run is torn down."""
    def watch(request):
        if request.path.endswith("/volumes/detail"):
            for volume in guests.cloud.things["volume"].values():
                if volume["status"] == "available":
                    change(volume)
    guests.then = watch


@needs_redis
def test_a_volume_reserved_with_no_attachment_is_deleted_by_force(longpole, cloud, guests):
    stick(guests, lambda volume: volume.update(status="reserved"))

    run(longpole, ready_timeout="1s")

    assert cloud.made["volume"] == 1 and cloud.left() == []


@needs_redis
def test_a_volume_that_cannot_be_forced_is_waited_for_once(longpole, cloud, guests):
    stick(guests, lambda volume: volume.update(status="reserved"))
    cloud.fail("DELETE .*/volumes/", "forbidden", times=100)

    result = run(longpole, ready_timeout="1s")

    assert "the volume stays reserved with no server" in result["error"]
    assert [each["operation"] for each in result["staging"]].count("volume_detach_wait") == 1
    assert [kind for kind, _ in cloud.left()] == ["volume"]


@needs_redis
def test_a_volume_that_somebody_elses_server_holds_is_left_alone(longpole, cloud, guests):
    theirs = cloud.add_stock("server", name="theirs")
    stick(guests, lambda volume: reserve(cloud, volume, theirs["id"]))

    result = run(longpole, ready_timeout="1s")

    assert f"attached to the server {theirs['id']}" in result["error"]
    assert not cloud.calls("DELETE .*/(volumes|attachments)/")


@needs_redis
def test_multicast_clients_accept_udp_from_each_other_and_are_allowed_only_its_groups(
        longpole, cloud, guests):
    run(longpole, job={"name": "feed", "type": "multicast", "rate": 100, "groups": 3}, agents=2)

    rules = [each.body["security_group_rule"] for each in cloud.calls("POST .*-rules")]
    (subnet,) = (each.body["subnet"]["cidr"] for each in cloud.calls("POST .*/subnets$"))
    assert {rule["protocol"]: rule["remote_ip_prefix"] for rule in rules
            if rule["protocol"] != "tcp"} == {"udp": subnet, "igmp": "0.0.0.0/0"}
    script = script_of(booted(cloud, "client")[0])
    assert re.findall(r"--allow (\S+)\)", script) == ["239.255.76.1/32", "239.255.76.2/31"]
    assert "--multicast-interface auto" in script


@needs_redis
@pytest.mark.parametrize("role, change, message", [
    ("server-1", None, r"the HTTP server server-1 \(.*\) has been deleted; and "),
    ("server-1", {"status": "SHUTOFF"}, r"the HTTP server server-1 \(.*\) is SHUTOFF; and "),
    ("server-1", {"updated": "later"}, r"the HTTP server server-1 \(.*\) has been restarted"),
    ("redis", None, r"the Redis host \(.*\) has been deleted; and "),
    ("server-1", {"name": "renamed", "status": "MIGRATING"}, "0 of 1 agents came")])
def test_a_failure_is_put_down_to_a_host_that_nova_has_lost(longpole, cloud, guests, role, change,
                                                            message):
    """No agent runs here, so the run fails once all have booted."""
    guests.failing = "none of them"
    cloud.actions = [{"action": "reboot", "message": None}, {"action": "create", "message": None}]

    def lose(request):
        servers = cloud.things["server"]
        if request.path.endswith("/servers/detail"):
            for id in [id for id in servers if servers[id]["name"].endswith(role)]:
                servers[id].update(change) if change else servers.pop(id)
    guests.then = lose

    error = run(longpole, {"name": "web", "type": "http"}, join_timeout="1s")["error"]

    assert re.match(message, error) and cloud.left() == []
