"""Virtual machines that boot with cloud-init, and get their addresses by DHCP."""

import base64
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.binary import REPOSITORY
from harness.waiting import wait_until
from lab_api import GLANCE, NEUTRON, NOVA
from lab_plans import LAB_WAIT_S, assert_all_served, await_journal, example, operations, start

pytestmark = pytest.mark.skipif(not os.environ.get("LAB_VMS"),
                                reason="needs virtual machines: set LAB_VMS=1")
HERE = "198.18.0.1"  # The tests' own address, on the lab's outside network.
SLOW = {"image": "debian", "ready_timeout": "20min", "boot_retries": 0}


def test_a_stock_image_installs_redis_admits_a_key_and_serves_east_west(longpole, admin):
    key = longpole.dir / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    process = start(longpole, example("east-west", **SLOW, public_key=f"{key}.pub", dns=HERE))
    await_journal(longpole, process, "server", 3, answered=True)
    [address] = [each["floating_ip_address"] for each in admin.list(f"{NEUTRON}/floatingips")]

    def name_servers():
        return subprocess.run(
            ["ssh", "-F", "none", "-i", key, "-o", "BatchMode=yes", "-o", "ConnectTimeout=60",
             "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null",
             f"debian@{address}", "cat /etc/resolv.conf"], capture_output=True, text=True).stdout
    resolv_conf = wait_until(name_servers, "a login", timeout=LAB_WAIT_S)
    result = process.wait(timeout=LAB_WAIT_S).result

    assert f"nameserver {HERE}\n" in resolv_conf
    assert_all_served(result["steps"][0], 1)
    assert (operations(result)["server_create"], operations(result)["guest_wait"]) == (3, 3)


@pytest.mark.parametrize("disk, files", [("volume", "volumes/*"),
                                         ("ephemeral", "servers/{id}/ephemeral")])
def test_disk_jobs_run_in_a_file_system_on_the_disk(longpole, admin, disk, files):
    plan = example("storage", **SLOW, clients={disk: "1GB"})
    plan["jobs"][0]["data_size"] = "64MB"
    process = start(longpole, plan)
    await_journal(longpole, process, "server", 2, answered=True)
    files = files.format(id=admin.by_role()["client-1"]["id"])
    [path] = wait_until(lambda: list(Path("/run/lab").glob(files)), "the disk", timeout=300)
    with path.open("rb") as held:  # It outlasts its name while it is open.
        result = process.wait(timeout=LAB_WAIT_S).result
        found = subprocess.run(["blkid", "--probe", "-o", "value", "-s", "TYPE", "/dev/stdin"],
                               stdin=held, capture_output=True, text=True)
        written_bytes = os.fstat(held.fileno()).st_blocks * 512

    assert_all_served(result["steps"][0], 1)
    assert found.stdout == "ext4\n"
    assert written_bytes > 64 << 20


UNIT = (REPOSITORY / "packaging/longpole-agent.service").read_text()
INSTALL_UNIT = f"""#!/bin/bash
python3 -c 'import urllib.request as u; u.urlretrieve("http://{HERE}:8000/longpole-agent", "got")'
install got /usr/bin/longpole
cat >/etc/systemd/system/longpole-agent.service <<'END'
{UNIT}END
mkdir /etc/longpole
install -m 600 /dev/stdin /etc/longpole/agent.env <<END
LONGPOLE_REDIS=redis://{HERE}:6379
LONGPOLE_REDIS_PASSWORD=of-the-test
LONGPOLE_FLAGS=--fleet lab --allow {HERE}/32 --storage /var/lib/longpole-agent
END
systemctl enable --now longpole-agent
journalctl --follow --unit longpole-agent >/dev/console &
"""


@pytest.fixture
def machine_with_the_unit(provider_network, admin, tmp_path):
    with ExitStack() as stack:
        for command in ([sys.executable, "-m", "http.server", "--bind", HERE, "8000", "--directory",
                         Path(os.environ["LONGPOLE_AGENT_BUILD"]).parent],
                        ["redis-server", "--bind", HERE, "--requirepass", "of-the-test"]):
            stack.callback(stack.enter_context(subprocess.Popen(command, cwd=tmp_path)).kill)
        [image] = admin("GET", f"{GLANCE}/images?name=debian")["images"]
        [flavor] = [each for each in admin.list(f"{NOVA}/flavors") if each["name"] == "m1.small"]
        [network] = admin.list(f"{NEUTRON}/networks?name={provider_network}")
        server = admin("POST", f"{NOVA}/servers", {"server": {
            "name": "with-unit", "imageRef": image["id"], "flavorRef": flavor["id"],
            "networks": [{"uuid": network["id"]}], "config_drive": True,
            "user_data": base64.b64encode(INSTALL_UNIT.encode()).decode()}})["server"]
        stack.callback(wait_until, lambda: not admin.servers(), "the server to go", timeout=300)
        stack.callback(admin, "DELETE", f"{NOVA}/servers/{server['id']}")
        yield


def test_the_systemd_unit_lets_an_agent_load_a_disk_and_a_server(machine_with_the_unit, longpole):
    target = longpole.start("serve", "--listen", f"{HERE}:0")
    url = target.wait_until(lambda: re.search(r"(http://\S+)\s", target.stdout), "its URL")[1]
    paced = {"rate": 20, "timeout": "30s"}
    result = start(longpole, {
        "duration": "2s", "warmup": 0, "shards": 1,
        "jobs": [{"name": "web", "type": "http", "url": url, **paced},
                 {"name": "disk", "type": "randwrite", "data_size": "8MB", **paced},
                 {"name": "files", "type": "create", **paced}],
        "fleet": {"provider": "static", "name": "lab", "agents": 1, "join_timeout": "20min",
                  "timeout": "2min", "redis": f"redis://:of-the-test@{HERE}:6379"},
    }).wait(timeout=LAB_WAIT_S).result

    [step] = result["steps"]
    assert {row["name"]: row["ok"] for row in step["jobs"]} == {"web": 40, "disk": 40, "files": 40}
    assert [each["name"] for each in step["agents"]["roll"]] == ["with-unit"]
    assert not {"no_journal", "fallback"} & {each["code"] for each in result["warnings"]}
