"""`grow` with built-in operations, when it does not run to its end."""

import signal

from harness.cloud import cloud, no_cloud  # noqa: F401
from harness.cloud_plans import operation
from harness.scale_inputs import by_path, codes

# flake8: noqa: F811

ADD = [operation("network_create", "network"),
       operation("server_create", "server", network="{network}", image="lab", flavor="m1.tiny")]
REMOVE = [operation("server_delete", server="{server}"),
          operation("network_delete", network="{network}")]


def start(longpole, count):
    plan = longpole.plan({"count": count, "add": ADD, "remove": REMOVE})
    return longpole.start("grow", plan, "-o", "result.json")


def deleted(cloud):
    return [request.path.split("/")[-2] for request in cloud.calls("DELETE")]


def test_after_ctrl_c_the_items_are_removed_and_timed(longpole, cloud):
    cloud.watch = lambda _: cloud.made["server"] == 2 and setattr(cloud, "boot", "BUILD")
    process = start(longpole, 5)
    process.wait_until(lambda: cloud.made["server"] == 3, "the third server")
    process.signal(signal.SIGINT)
    result = process.wait(status=130).result

    assert deleted(cloud) == ["servers", "networks"] * 3 and cloud.left() == []
    assert [by_path(result)[entry["name"]]["samples"] for entry in REMOVE] == [2, 2]
    assert "maybe_left" not in codes(result) and not result.get("error")


def test_a_server_that_fails_to_boot_is_named_once_and_goes_before_its_network(longpole, cloud):
    cloud.boot = "ERROR"
    result = start(longpole, 1).wait(status=3).result

    assert result["error"].startswith("adding item 1: server_create: the server failed to boot: ")
    assert deleted(cloud) == ["servers", "networks"] and "maybe_left" not in codes(result)


def test_what_an_operation_could_not_remove_and_teardown_did_is_not_called_left(longpole, cloud):
    cloud.fail("DELETE .*/networks", "bad request")
    error = start(longpole, 1).wait(status=3).result["error"]

    assert error.startswith("removing item 1: network_delete: Neutron: DELETE")
    assert "left" not in error and cloud.left() == []
