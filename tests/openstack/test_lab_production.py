"""What production clouds have and a new lab lacks. Each test adds it, and takes it away again."""

import json
import re
import signal
import subprocess
import time
import uuid

import pytest
import yaml

from harness.cloud_plans import grow, operation
from lab_api import GLANCE, HOST, KEYSTONE, NEUTRON, NOVA, exchange
from lab_plans import (LAB_WAIT_S, assert_all_served, await_journal, dry_run, example, operations,
                       start, storage)


def test_new_projects_boot_a_shared_image_and_do_not_stay_its_members(upload, longpole, admin):
    image = upload("uploaded")
    assert image["visibility"] == "shared"

    result = start(longpole, storage(image="uploaded", clients={
        "volume": "1GB", "volume_type": "__DEFAULT__", "zones": ["az2"]})).wait(
            timeout=LAB_WAIT_S).result

    assert_all_served(result["steps"][0], 1)
    assert operations(result)["image_share"] == 1
    assert admin.list(f"{GLANCE}/images/{image['id']}/members") == []
    assert result["clouds"] == [{"side": "clients", "name": KEYSTONE, "region": "RegionOne"}]
    assert "volume_in_other_zone" not in {each["code"] for each in result["warnings"]}


def test_so_does_a_project_that_grow_makes(upload, longpole, admin):
    image = upload("uploaded")

    grow(longpole, operation("project_create", "project"),
         operation("network_create", "network", project="{project}"),
         operation("subnet_create", network="{network}"),
         operation("server_create", network="{network}", image="uploaded", flavor="m1.tiny"),
         timeout=LAB_WAIT_S)

    assert admin.list(f"{GLANCE}/images/{image['id']}/members") == []


def test_a_run_on_a_staged_fleet_names_its_region(longpole):
    plan = longpole.plan(storage(cloud="lab-demo", region="RegionOne"))
    stage = longpole.start("stage", plan)
    await_journal(longpole, stage, "server", 2, answered=True)
    stage.wait_until(lambda: "is staged" in stage.stdout, "the fleet")

    result = longpole.measure("run", plan, "--staged", "default", timeout=LAB_WAIT_S)
    stage.signal(signal.SIGINT)
    stage.wait(status=(0, 130), timeout=LAB_WAIT_S)

    assert result["clouds"] == [{"side": "clients", "name": "lab-demo", "region": "RegionOne"}]


def test_images_that_a_plain_listing_leaves_out(upload, longpole):
    community = upload("theirs", visibility="community")
    hidden = upload("retired", visibility="public", os_hidden=True)

    for image in community["id"], hidden["id"], "retired":
        dry_run(longpole, storage(cloud="lab-demo", image=image))
    assert f"give the image's id, {community['id']}" in dry_run(
        longpole, storage(cloud="lab-demo", image="theirs"), status=2).stderr


@pytest.mark.parametrize("needs, disk_gib, ours, novas", [
    ({}, 0, "has no root disk", "zero disk"),
    ({"min_disk": 5}, 4, "has a disk of 4 GiB, and the image needs 5", "disk is smaller"),
    ({"min_ram": 513}, 1, "has 512 MiB, and the image needs 513", "memory is too small")])
def test_a_dry_run_refuses_the_flavors_that_nova_does(upload, make, longpole, demo, needs, disk_gib,
                                                      ours, novas):
    image = upload("needy", visibility="public", **needs)
    flavor = make(NOVA, "flavor", name="poor", vcpus=1, ram=512, disk=disk_gib)
    with exchange("POST", f"{NOVA}/servers", {"server": {
            "name": "refused", "imageRef": image["id"], "flavorRef": flavor["id"],
            "networks": "none"}}, demo.headers) as response:
        assert novas in response.read().decode()

    plan = storage(cloud="lab-demo", image="needy", clients={"flavor": "poor"})
    assert ours in dry_run(longpole, plan, status=2).stderr


@pytest.mark.parametrize("quota, words", [
    ({"per_volume_gigabytes": 1}, "2 GiB in one volume (1 free"),
    ({"gigabytes___DEFAULT__": 1}, "2 GiB of volumes of type __DEFAULT__ (1 free")])
def test_a_dry_run_refuses_the_volumes_that_cinder_does(stack, longpole, admin, demo, quota, words):
    url = f"{admin.cinder}/os-quota-sets/{demo.project_id}"
    admin("PUT", url, {"quota_set": quota})
    stack.callback(admin, "DELETE", url)
    with exchange("POST", f"{demo.cinder}/volumes", {"volume": {"size": 2}},
                  demo.headers) as response:
        assert response.status == 413

    assert words in dry_run(longpole, storage(cloud="lab-demo", clients={"volume": "2GiB"}),
                            status=2).stderr
    assert 'no volume type "sdd"' in dry_run(
        longpole, storage(cloud="lab-demo", clients={"volume_type": "sdd"}), status=2).stderr


@pytest.mark.parametrize("cloud", ["lab", "lab-demo"])
def test_a_volume_reserved_for_no_server_is_removed(longpole, demo, cloud):
    run_id = "20250131-235959-1a2b3c"
    volume = demo("POST", f"{demo.cinder}/volumes", {"volume": {
        "size": 1, "name": f"longpole-{run_id}-client-1", "metadata": {"longpole_run": run_id}}})
    url = f"{demo.cinder}/volumes/{volume['volume']['id']}"
    while demo("GET", url)["volume"]["status"] == "creating":
        time.sleep(0.5)
    demo("POST", f"{demo.cinder}/attachments", {"attachment": {
        "volume_uuid": volume["volume"]["id"], "instance_uuid": str(uuid.uuid4())}})
    assert demo("GET", url)["volume"]["status"] == "reserved"

    longpole("cleanup", run_id, "--cloud", cloud, timeout=LAB_WAIT_S)

    assert demo.list(f"{demo.cinder}/volumes") == []


def test_a_routed_provider_network_gives_addresses_only_at_boot(make, longpole, admin):
    """Each compute host has a segment of its own, and the load crosses from one to the other."""
    flat = {"provider:network_type": "flat", "provider:physical_network": "rack1"}
    network = make(NEUTRON, "network", name="routed", shared=True, **flat)
    segments = [*admin.list(f"{NEUTRON}/segments?network_id={network['id']}"), make(
        NEUTRON, "segment", network_id=network["id"], network_type="flat",
        physical_network="rack2")]
    for rack, segment in enumerate(segments, 101):
        make(NEUTRON, "subnet", network_id=network["id"], segment_id=segment["id"], ip_version=4,
             cidr=f"198.19.{rack}.0/24", enable_dhcp=False)
    process = start(longpole, example(
        "rack-to-rack", cloud="lab-demo", concurrency=1,
        clients={"network": "routed", "zones": ["az1"]},
        servers={"network": "routed", "zones": ["az2"]}))
    run_id = await_journal(longpole, process, "security_group_rule", 4, answered=True)
    ports = {port["name"].removeprefix(f"longpole-{run_id}-"): port
             for port in admin.list(f"{NEUTRON}/ports?network_id={network['id']}")}
    rules = admin.ingress(run_id)
    result = process.wait(timeout=LAB_WAIT_S).result

    assert_all_served(result["steps"][0], 1)
    assert {port["ip_allocation"] for port in ports.values()} == {"deferred"}
    client, server = (ports[name]["fixed_ips"][0]["ip_address"] + "/32"
                      for name in ("client-1", "server-1"))
    assert client.startswith("198.19.101.") and server.startswith("198.19.102.")
    assert rules == sorted([(6380, 6380, "198.19.101.1/32"), (6380, 6380, client),
                            (6380, 6380, server), (8080, 8080, client)])


@pytest.fixture
def second_region(make, admin):
    """The same services again, under URLs with no version. Only its internal endpoints exist."""
    make(KEYSTONE, "region", id="Two")
    ports = {"identity": 5000, "compute": 8774, "volumev3": 8776, "image": 9292, "network": 9696}
    for service in admin.list(f"{KEYSTONE}/services"):
        if service["type"] in ports:
            make(KEYSTONE, "endpoint", service_id=service["id"], region_id="Two",
                 interface="internal", url=f"{HOST}:{ports[service['type']]}")


@pytest.mark.parametrize("settings, env, region", [
    ({"regions": ["RegionOne", "Two"]}, {}, "RegionOne"),
    ({"regions": ["RegionOne", "Two"]}, {"OS_REGION_NAME": "Two"}, None),
    ({"regions": ["RegionOne", "Two"]}, {"OS_REGION_NAME": "Two", "OS_INTERFACE": "internal"},
     "Two"),
    ({"regions": ["RegionOne", {"name": "Two", "values": {"interface": "internal"}}]},
     {"OS_REGION_NAME": "Two"}, "Two"),
    ({"region_name": "RegionOne"}, {"OS_REGION_NAME": "Two", "OS_INTERFACE": "internal"}, None)])
def test_the_region_is_the_one_that_openstacks_client_uses(second_region, longpole, settings, env,
                                                           region):
    (longpole.dir / "mine.yaml").write_text(yaml.safe_dump({"clouds": {"mine": {
        **settings, "auth": {"auth_url": KEYSTONE, "username": "demo", "project_name": "demo",
                             "password": "lab", "user_domain_id": "default",
                             "project_domain_id": "default"}}}}))
    env = {"OS_CLOUD": "mine", "OS_CLIENT_CONFIG_FILE": str(longpole.dir / "mine.yaml"),
           "OS_REGION_NAME": "", **env}

    def client(*words):
        return subprocess.run(["/usr/bin/openstack", *words, "-f", "json"], env=env,
                              capture_output=True, text=True)

    outcome = dry_run(longpole, storage(), status=0 if region else 2, env=env)

    assert (client("flavor", "list").returncode == 0) == bool(region)
    if region:
        assert json.loads(client("configuration", "show").stdout)["region_name"] == region
        assert re.search(rf"region +{region}\n", outcome.stdout)
