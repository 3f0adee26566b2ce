"""`grow`'s built-in operations."""

import signal

import yaml

from harness.binary import REPOSITORY
from harness.cloud_plans import operation
from harness.scale_inputs import by_path, codes
from lab_plans import LAB_WAIT_S, await_journal

ROUTERS = (REPOSITORY / "examples/openstack/routers.yaml").read_text().replace("cirros", "lab")


def samples(result, entries):
    return [by_path(result)[entry["name"]]["samples"] for entry in entries]


def test_the_router_experiment(longpole):
    result = longpole.measure("grow", longpole.plan(ROUTERS), "--set", "count=2",
                              timeout=LAB_WAIT_S)

    plan = yaml.safe_load(ROUTERS)
    assert samples(result, plan["add"] + plan["remove"]) == [2] * 16


def test_the_router_experiment_unwinds_after_ctrl_c(longpole):
    """The signal comes while the second server boots."""
    process = longpole.start("grow", longpole.plan(ROUTERS), "-o", "result.json")
    await_journal(longpole, process, "server", 2, answered=True)
    process.signal(signal.SIGINT)
    result = process.wait(status=130, timeout=LAB_WAIT_S).result

    plan = yaml.safe_load(ROUTERS)
    assert samples(result, plan["add"]) == [2] * 6 + [1] * 2
    assert samples(result, plan["remove"]) == [1] * 8
    assert "maybe_left" not in codes(result) and not result.get("error")


def test_the_operations_that_the_router_experiment_does_not_use(longpole):
    within = {"project": "{project}"}
    add = [operation("project_create", "project"),
           operation("security_group_create", "group", **within),
           operation("volume_create", "volume", size="1GiB", **within),
           operation("network_create", "network", **within),
           operation("subnet_create", network="{network}"),
           operation("port_create", "port", network="{network}"),
           operation("server_create", "server", network="{network}", image="lab", flavor="m1.tiny",
                     zone="az2")]
    remove = [operation("server_stop", server="{server}"),
              operation("port_delete", port="{port}"),
              operation("volume_delete", volume="{volume}"),
              operation("security_group_delete", security_group="{group}")]
    plan = longpole.plan({"count": 1, "add": add, "remove": remove})

    assert samples(longpole.measure("grow", plan, timeout=LAB_WAIT_S), add + remove) == [1] * 11
