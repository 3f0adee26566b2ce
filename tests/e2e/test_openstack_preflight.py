"""Images, flavors and volumes: what Glance, Nova and Cinder would refuse is found out first."""

import re

import pytest

from harness.cloud import cloud, no_cloud  # noqa: F401
from harness.cloud_plans import fleet_plan, grow, operation

# flake8: noqa: F811

ADMIN = {"OS_USERNAME": "admin"}
DISK = {"name": "disk", "type": "randread"}
EPHEMERAL = "OS-FLV-EXT-DATA:ephemeral"


def dry_run(longpole, status=0, env=None, **fleet):
    return longpole("run", longpole.plan(fleet_plan(DISK, **fleet)), "--dry-run", status=status,
                    env=env)


def test_hidden_and_community_images_are_found_as_openstacksdk_finds_them(longpole, cloud):
    hidden = cloud.add_image("retired", os_hidden=True)
    community = cloud.add_image("theirs", visibility="community", owner="stranger")

    for image in "retired", hidden["id"], community["id"]:
        dry_run(longpole, image=image)
    assert f"of project stranger; if you trust that project, give the image's id, {community['id']}" \
        in dry_run(longpole, status=2, image="theirs").stderr


def test_an_image_cannot_pose_as_another_by_taking_its_id_as_a_name(longpole, cloud):
    wanted = cloud.add_image("wanted", visibility="community")
    cloud.add_image(wanted["id"])

    grow(longpole, operation("server_create", network="public", image=wanted["id"],
                             flavor="m1.tiny"))

    assert cloud.calls("POST .*/servers$")[0].body["server"]["imageRef"] == wanted["id"]


def booted_by_admin(longpole, cloud, **names):
    grow(longpole, operation("server_create", **{"network": "public", "image": "lab",
                                                 "flavor": "m1.tiny", **names}), env=ADMIN)
    return cloud.calls("POST .*/servers$")[-1].body["server"]


@pytest.mark.parametrize("visibility", ["shared", "private"])
def test_a_name_never_finds_a_tenants_image(longpole, cloud, visibility):
    theirs = cloud.add_image("debian", visibility=visibility, owner="stranger")
    assert f"is a {visibility} image of project stranger" in dry_run(
        longpole, status=2, env=ADMIN, image="debian").stderr
    assert "debian" not in dry_run(longpole, status=2, env=ADMIN, image="debain").stderr

    ours = cloud.add_image("debian", os_hidden=True)

    assert booted_by_admin(longpole, cloud, image="debian")["imageRef"] == ours["id"]
    assert re.search(r"image +\S+, of project stranger", dry_run(
        longpole, env=ADMIN, image=theirs["id"], clients={"project": "admin"}).stdout)
    assert "of project" not in dry_run(longpole, env=ADMIN, image="debian").stdout


def test_an_image_that_is_shared_counts_once_it_is_accepted(longpole, cloud):
    image = cloud.add_image("offered", visibility="shared", owner="stranger")
    cloud.members.add((image["id"], cloud.images[0]["owner"]))
    dry_run(longpole, status=2, env=ADMIN, image="offered")

    cloud.accepted |= cloud.members

    assert "offered, of project stranger" in dry_run(longpole, env=ADMIN, image="offered").stdout


@pytest.mark.parametrize("flags", [{}, {"shared": True}])
def test_a_name_never_finds_a_tenants_network_for_an_admin(longpole, cloud, flags):
    theirs = cloud.add_stock("network", name="rack", project_id="stranger", **flags)
    cloud.policies.append({"object_id": theirs["id"], "target_tenant": cloud.images[0]["owner"]})
    assert f"give the network's id, {theirs['id']}" in dry_run(
        longpole, status=2, env=ADMIN, clients={"network": "rack"}).stderr

    everyones = cloud.add_stock("network", name="rack", project_id="service", shared=True)
    cloud.policies.append({"object_id": everyones["id"], "target_tenant": "*"})

    for name, wanted in ("rack", everyones), (theirs["id"], theirs):
        assert booted_by_admin(longpole, cloud, network=name)["networks"] == [
            {"uuid": wanted["id"]}]


def test_a_tenants_external_network_is_not_the_default(longpole, cloud):
    [public] = cloud.things["network"]
    cloud.add_stock("network", id="0-listed-first", name="public", project_id="stranger",
                    **{"router:external": True})

    grow(longpole, operation("router_create", "router"),
         operation("router_gateway_set", router="{router}"), env=ADMIN)

    assert public in str(cloud.calls("PUT .*/routers/")[0].body)


def test_a_users_own_quota_is_checked(longpole, cloud):
    assert "quota of user" not in dry_run(longpole).stdout
    cloud.user_quotas["instances"] = 1
    assert '2 servers (1 free in the quota of user "demo")' in dry_run(longpole, status=2).stderr
    cloud.user_quotas["instances"] = 2
    dry_run(longpole)


@pytest.mark.parametrize("groups, rules, status", [
    ((0, 2), (0, 10), 2), ((0, 3), (0, 9), 2), ((0, 3), (0, 10), 0), ((1, 3), (4, 10), 0)])
def test_the_default_group_counts_until_the_project_has_it(longpole, cloud, groups, rules, status):
    quotas = cloud.replies["neutron quotas"]["body"]["quota"]
    for key, (used, limit) in ("security_group", groups), ("security_group_rule", rules):
        quotas[key].update(used=used, limit=limit)

    dry_run(longpole, status=status)


def members_at_each_boot(cloud):
    seen = []
    cloud.watch = lambda request: "server" in request.body and seen.append(set(cloud.members))
    return seen


def test_a_new_project_is_a_member_of_a_shared_image_until_it_is_cleaned_up(longpole, cloud,
                                                                           state_folder):
    cloud.boot = "ERROR"
    image, seen = cloud.add_image("uploaded", visibility="shared"), members_at_each_boot(cloud)
    result = longpole("run", longpole.plan(fleet_plan(DISK, image="uploaded", keep=True)), "-o",
                      "result.json", status=3, env=ADMIN).result
    assert seen == [{(image["id"], project) for project in cloud.things["project"]}] != [set()]
    for journal in state_folder.glob("*.journal"):
        journal.unlink()

    longpole("cleanup", result["run_id"], env=ADMIN)

    assert (cloud.members, cloud.left()) == (set(), [])


def test_grow_shares_an_image_once_with_each_new_project(longpole, cloud, monkeypatch):
    monkeypatch.setenv("OS_USERNAME", "admin")
    cloud.add_image("uploaded", visibility="shared")
    seen = members_at_each_boot(cloud)
    server = operation("server_create", network="public", image="uploaded", flavor="m1.tiny",
                       project="{project}")

    grow(longpole, operation("project_create", "project"), server, {**server, "name": "second"})

    assert [len(each) for each in seen] == [1, 1] and len(cloud.calls("POST .*/members")) == 1
    assert cloud.members == set()


@pytest.mark.parametrize("image, flavor, message", [
    ({}, {"disk": 0}, '"odd" has no root disk'),
    ({"min_disk": 21}, {}, '"odd" has a disk of 20 GiB, and the image needs 21'),
    ({"virtual_size": (20 << 30) + 1}, {}, '"odd" has a disk of 20 GiB, and the image needs 21'),
    ({"min_ram": 2049}, {}, '"odd" has 2048 MiB, and the image needs 2049')])
@pytest.mark.parametrize("fleet", [{"clients": {"flavor": "odd"}},
                                   {"clients": {"flavor": "big"}, "redis_flavor": "odd"}])
def test_a_flavor_that_cannot_boot_the_image_is_refused(longpole, cloud, image, flavor, message,
                                                        fleet):
    cloud.images[0].update(image)
    cloud.add_stock("flavor", **{"name": "odd", "ram": 2048, "disk": 20, **flavor})
    cloud.add_stock("flavor", name="big", ram=2049, disk=21)

    stderr = dry_run(longpole, status=2, **fleet).stderr

    assert re.search(rf"plan.yaml:\d+:\d+: \w*flavor: {message}", stderr)


def test_only_a_user_who_is_an_admin_boots_a_flavor_without_a_disk(longpole, cloud):
    cloud.add_stock("flavor", name="diskless", ram=2048, disk=0)

    dry_run(longpole, status=2, env=ADMIN, clients={"flavor": "diskless"})
    dry_run(longpole, env=ADMIN, clients={"flavor": "diskless", "project": "admin"})


@pytest.fixture
def ssd(cloud):
    types = cloud.replies["volume types"]["body"]["volume_types"]
    types.append({**types[0], "id": "2", "name": "ssd"})
    return types[-1]


def test_a_volume_type_must_exist_and_be_open_to_the_project(longpole, cloud, ssd):
    ssd["is_public"] = False

    assert "of type ssd" in dry_run(longpole, clients={"volume_type": "2"}).stdout
    assert 'volume_type: the cloud has no volume type "sdd"; the nearest is "ssd"' in dry_run(
        longpole, status=2, clients={"volume_type": "sdd"}).stderr
    assert "closed to a new project" in dry_run(
        longpole, status=2, env=ADMIN, clients={"volume_type": "ssd"}).stderr


@pytest.mark.parametrize("key, limit, type, message", [
    ("per_volume_gigabytes", 9, {}, "10 GiB in one volume (9 free"),
    ("gigabytes_ssd", 20, {"volume_type": "ssd"}, "20 GiB of volumes of type ssd (19 free"),
    ("volumes___DEFAULT__", 2, {}, "2 volumes of type __DEFAULT__ (1 free")])
def test_cinders_finer_quotas_are_checked(longpole, cloud, ssd, key, limit, type, message):
    quotas = cloud.replies["cinder quotas"]["body"]["quota_set"]
    quotas[key] = {"limit": limit, "in_use": 1, "reserved": 0}

    assert message in dry_run(longpole, status=2, agents=2, clients=type).stderr
    quotas[key]["limit"] += 1
    dry_run(longpole, agents=2, clients=type)


@pytest.mark.parametrize("env, flavor, wanted", [
    ({}, {}, "m1.small: 1 vCPU, 2048 MiB, 20 GiB"),
    ({}, {"flavor": "scratch"}, "m1.small: 1 vCPU, 2048 MiB, 20 GiB"),
    (ADMIN, {"flavor": {"vcpus": 2}}, "a new one: 2 vCPU, 2048 MiB, 1 GiB")])
def test_the_redis_host_has_no_ephemeral_disk(longpole, cloud, env, flavor, wanted):
    cloud.add_stock("flavor", name="scratch", ram=2048, disk=20, **{EPHEMERAL: 500})

    text = dry_run(longpole, env=env, clients={"ephemeral": "500GiB", **flavor}).stdout

    clients, redis = re.findall(r"flavor +(.*)\n", text)
    assert clients.endswith("and 500 ephemeral") and redis == wanted


def test_the_networks_of_a_whole_cloud_are_never_listed(longpole, cloud):
    dry_run(longpole, status=2, clients={"network": "none"})

    assert all(each.query.keys() & {"id", "name"} for each in cloud.calls("/networks$"))
    assert cloud.calls("/networks$")
