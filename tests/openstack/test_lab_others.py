"""What other people do in the same cloud, before a run and during it."""

import re
import signal
import time

from lab_api import GLANCE, KEYSTONE, NEUTRON, NOVA, Api, exchange
from lab_plans import LAB_WAIT_S, assert_all_served, dry_run, example, start, storage


def await_text(process, text):
    deadline = time.monotonic() + LAB_WAIT_S
    while text not in process.stdout + process.stderr:
        assert process.popen.poll() is None and time.monotonic() < deadline, process.stderr
        time.sleep(0.1)


def test_a_name_finds_a_tenants_image_only_once_it_is_accepted(upload, longpole, admin, demo):
    theirs = upload("debian", demo)
    members = f"{GLANCE}/images/{theirs['id']}/members"
    owner = f'of project "demo" ({demo.project_id})'
    plan = storage(image="debian")
    assert f"is a shared image {owner}" in dry_run(longpole, plan, status=2).stderr
    demo("POST", members, {"member": admin.project_id})
    dry_run(longpole, plan, status=2)

    upload("debian", visibility="public", os_hidden=True)
    assert re.search(r"image +debian\n", dry_run(longpole, plan).stdout)

    admin("PUT", f"{members}/{admin.project_id}", {"status": "accepted"})
    assert f"debian, {owner}" in dry_run(longpole, plan).stdout


def test_a_member_finds_an_image_that_it_has_accepted(upload, longpole, admin, demo):
    members = f"{GLANCE}/images/{upload('offered')['id']}/members"
    admin("POST", members, {"member": demo.project_id})
    demo("PUT", f"{members}/{demo.project_id}", {"status": "accepted"})

    assert f"offered, of project {admin.project_id}" in dry_run(
        longpole, storage(cloud="lab-demo", image="offered")).stdout


def test_a_tenant_cannot_offer_an_admin_its_network(stack, longpole, admin, demo):
    """Any tenant may make its network shared or external for one project, unasked."""
    network = demo("POST", f"{NEUTRON}/networks", {"network": {"name": "rack"}})["network"]
    stack.callback(demo, "DELETE", f"{NEUTRON}/networks/{network['id']}")
    for action in "access_as_shared", "access_as_external":
        demo("POST", f"{NEUTRON}/rbac-policies", {"rbac_policy": {
            "object_type": "network", "object_id": network["id"], "action": action,
            "target_tenant": admin.project_id}})
    [seen] = admin.list(f"{NEUTRON}/networks?name=rack")
    assert seen["shared"] and seen["router:external"]

    for fleet in {"external_network": "rack"}, {"clients": {"network": "rack"}}:
        assert 'is of project "demo"' in dry_run(longpole, storage(**fleet), status=2).stderr
    assert 'network "public"' in dry_run(longpole, storage()).stdout


def test_the_quotas_of_a_user_and_of_a_project_with_no_default_group(make, stack, longpole, admin,
                                                                     demo):
    project = make(KEYSTONE, "project", name="fresh", domain_id="default")["id"]
    [role] = admin.list(f"{KEYSTONE}/roles?name=member")
    admin("PUT", f"{KEYSTONE}/projects/{project}/users/{demo.user_id}/roles/{role['id']}")
    stack.callback(admin, "DELETE", f"{NOVA}/os-quota-sets/{project}")
    plan = storage(cloud="lab-demo", clients={"volume": "1GB", "project": "fresh"})

    def needed():
        return [int(count) for count in re.findall(r"security group\D+(\d+)",
                                                   dry_run(longpole, plan).stdout)]
    before = needed()
    [group] = admin.list(f"{NEUTRON}/security-groups?project_id={project}")  # This makes it.
    stack.callback(admin, "DELETE", f"{NEUTRON}/security-groups/{group['id']}")
    groups, rules = needed()
    assert before == [groups + 1, rules + len(group["security_group_rules"])]

    admin("PUT", f"{NOVA}/os-quota-sets/{project}?user_id={demo.user_id}",
          {"quota_set": {"instances": 1}})
    assert '2 servers (1 free in the quota of user "demo")' in dry_run(longpole, plan, 2).stderr


def test_teardown_keeps_what_holds_anything_of_someone_elses(longpole, admin):
    plan = {**storage(), "duration": "10min"}
    process = start(longpole, plan)
    await_text(process, "step 1/1")
    client = admin.by_role()["client-1"]
    [port] = admin.list(f"{NEUTRON}/ports?device_id={client['id']}")
    [public] = admin.list(f"{NEUTRON}/networks?name=public")

    def add(kind, **fields):
        made = admin("POST", f"{NEUTRON}/{kind.replace('_', '-')}s", {kind: fields})[kind]
        return f"{NEUTRON}/{kind.replace('_', '-')}s/{made['id']}"

    def assert_kept(outcome, urls):
        for url in urls:
            assert url.split("/")[-1] in outcome.stderr
            admin("DELETE", url)  # This fails if it has gone.

    group = add("security_group", name="mine")
    attached = [
        add("subnet", network_id=port["network_id"], ip_version=4, cidr="192.168.78.0/24"),
        add("security_group_rule", security_group_id=port["security_groups"][0],
            direction="ingress", protocol="icmp"),
        add("security_group_rule", security_group_id=group.split("/")[-1], direction="ingress",
            remote_group_id=port["security_groups"][0])]
    inside = [add("network", project_id=client["tenant_id"]),
              add("floatingip", project_id=client["tenant_id"], port_id=port["id"],
                  floating_network_id=public["id"])]
    image = admin("POST", f"{GLANCE}/images", {"name": "snapshot", "owner": client["tenant_id"]})
    inside.append(f"{GLANCE}/images/{image['id']}")
    process.signal(signal.SIGINT)

    assert_kept(process.wait(status=(3, 130), timeout=LAB_WAIT_S), attached)
    assert admin.servers() == []
    admin("DELETE", group)
    assert_kept(longpole("cleanup", status=3, timeout=LAB_WAIT_S), inside)
    longpole("cleanup", timeout=LAB_WAIT_S)


def test_a_project_is_kept_for_a_server_and_a_volume(longpole, admin, demo):
    run_id = "20250131-235959-1a2b3c"
    project = admin("POST", f"{KEYSTONE}/projects", {"project": {
        "name": f"longpole-{run_id}-client-project-1", "description": f"longpole run {run_id}",
        "domain_id": "default"}})["project"]
    [role] = admin.list(f"{KEYSTONE}/roles?name=member")
    admin("PUT", f"{KEYSTONE}/projects/{project['id']}/users/{demo.user_id}/roles/{role['id']}")
    guest = Api("demo", project["name"])
    [image] = guest.list(f"{GLANCE}/images?name=lab")
    volume = guest("POST", f"{guest.cinder}/volumes", {"volume": {"size": 1}})["volume"]["id"]
    server = guest("POST", f"{NOVA}/servers", {"server": {
        "name": "mine", "imageRef": image["id"], "networks": "none",
        "flavorRef": guest.list(f"{NOVA}/flavors")[0]["id"]}})["server"]["id"]

    stderr = longpole("cleanup", run_id, status=3, timeout=LAB_WAIT_S).stderr

    assert f'did not make: server "mine" {server}, volume {volume}' in stderr
    while guest("GET", f"{guest.cinder}/volumes/{volume}")["volume"]["status"] == "creating":
        time.sleep(0.5)
    guest("DELETE", f"{guest.cinder}/volumes/{volume}")
    guest("DELETE", f"{NOVA}/servers/{server}")
    while guest.list(f"{guest.cinder}/volumes") or guest.list(f"{NOVA}/servers"):
        time.sleep(0.5)
    longpole("cleanup", run_id, timeout=LAB_WAIT_S)


def test_a_member_spares_an_attached_volume_and_what_an_admin_has_added(longpole, admin, demo):
    def await_status(status):
        while demo("GET", url)["volume"]["status"] != status:
            time.sleep(0.5)

    process = start(longpole, {**storage(cloud="lab-demo"), "duration": "10min"})
    volume = demo("POST", f"{demo.cinder}/volumes", {"volume": {"size": 1}})["volume"]["id"]
    url = f"{demo.cinder}/volumes/{volume}"
    await_text(process, "step 1/1")
    [client] = demo.list(f"{NOVA}/servers?name=client-1")
    attachments = f"{NOVA}/servers/{client['id']}/os-volume_attachments"
    exchange("POST", attachments,
             {"volumeAttachment": {"volumeId": volume, "delete_on_termination": True}},
             {**demo.headers, "OpenStack-API-Version": "compute 2.79"}).close()
    await_status("in-use")
    [port] = admin.list(f"{NEUTRON}/ports?device_id={client['id']}")
    subnet = admin("POST", f"{NEUTRON}/subnets", {"subnet": {
        "network_id": port["network_id"], "ip_version": 4, "cidr": "192.168.78.0/24"}})["subnet"]
    rule = admin("POST", f"{NEUTRON}/security-group-rules", {"security_group_rule": {
        "security_group_id": port["security_groups"][0], "direction": "ingress",
        "protocol": "icmp"}})["security_group_rule"]
    process.signal(signal.SIGINT)

    assert f"did not make: volume {volume}" in process.wait((3, 130), timeout=LAB_WAIT_S).stderr
    demo("DELETE", f"{attachments}/{volume}")
    await_status("available")
    stderr = longpole("cleanup", status=3, timeout=LAB_WAIT_S).stderr
    assert subnet["id"] in stderr and rule["id"] in stderr
    admin("DELETE", f"{NEUTRON}/subnets/{subnet['id']}")
    admin("DELETE", f"{NEUTRON}/security-group-rules/{rule['id']}")
    longpole("cleanup", timeout=LAB_WAIT_S)
    demo("DELETE", url)
    while demo.list(f"{demo.cinder}/volumes"):
        time.sleep(0.5)


def test_a_deleted_http_server_ends_the_run(longpole, admin):
    plan = {**example("east-west", cloud="lab-demo", servers={}), "duration": "12s", "repeat": 2}
    plan["jobs"][0]["timeout"] = "1s"
    process = start(longpole, plan)
    await_text(process, "step 1/2")
    server = admin.by_role()["server-1"]["id"]
    admin("DELETE", f"{NOVA}/servers/{server}")

    result = process.wait(status=3, timeout=LAB_WAIT_S).result

    assert result["error"] == f"the HTTP server server-1 ({server}) has been deleted"
    assert result["status"] == "incomplete" and result["steps"][-1]["partial"]


def test_a_deleted_redis_host_is_named(longpole, admin):
    process = start(longpole, {**storage(cloud="lab-demo", timeout="10s"), "duration": "10min"})
    await_text(process, "step 1/1")
    admin("DELETE", f"{NOVA}/servers/{admin.by_role()['redis']['id']}")

    error = process.wait(status=3, timeout=LAB_WAIT_S).result["error"]

    assert re.match(r"the Redis host \(.*\) has been deleted; and ", error)


def test_a_staged_fleet_outlasts_a_refused_plan_but_not_a_restarted_server(longpole, admin):
    plan = example("east-west", cloud="lab-demo", servers={}, clients={"volume": "1GB"})
    plan["jobs"].append({"name": "disk", "type": "randread", "data_size": "8MB", "limit": 1})
    run = "run", longpole.plan(plan), "--staged", "default"
    stage = longpole.start("stage", run[1])
    await_text(stage, "is staged")

    refusal = longpole(*run, "--set", "disk.data_size=5GB", status=3, timeout=LAB_WAIT_S).stderr
    assert "which holds only 1 GiB" in refusal and "torn down" not in refusal
    assert_all_served(longpole.measure(*run, timeout=LAB_WAIT_S)["steps"][0], 1)

    admin("POST", f"{NOVA}/servers/{admin.by_role()['server-1']['id']}/action",
          {"reboot": {"type": "HARD"}})
    assert re.search("the HTTP server server-1 .* (is HARD_REBOOT|has been restarted)",
                     stage.wait(status=3, timeout=LAB_WAIT_S).stderr)
