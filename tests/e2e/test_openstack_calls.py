"""The client against an API that misbehaves: it persists, and makes nothing twice."""

import pytest

from harness.cloud import (GARBLED, GATEWAY, HANG_UP, PASSWORD, TOO_MANY, UNAVAILABLE,  # noqa: F401
                           cloud, no_cloud)
from harness.cloud_plans import fleet_plan, grow, operation

# flake8: noqa: F811

NETWORK = operation("network_create", save="network")
SERVER = operation("server_create", network="public", image="lab", flavor="m1.tiny")


@pytest.mark.parametrize("reply", [GATEWAY, HANG_UP, GARBLED], ids=["504", "hang-up", "garbled"])
def test_what_was_made_though_its_answer_was_lost_is_not_made_again(longpole, cloud, reply):
    cloud.fail("POST .*/networks", reply, after_doing=True)

    grow(longpole, NETWORK, operation("subnet_create", network="{network}"))

    assert (cloud.made["network"], cloud.made["subnet"], cloud.left()) == (1, 1, [])


def test_an_interface_is_not_added_twice(longpole, cloud):
    cloud.fail("add_router_interface", HANG_UP, after_doing=True)

    grow(longpole, NETWORK, operation("subnet_create", "subnet", network="{network}"),
         operation("router_create", "router"),
         operation("router_interface_add", router="{router}", subnet="{subnet}"))

    assert (cloud.made["port"], cloud.left()) == (1, [])


def test_what_was_not_made_is_asked_for_again(longpole, cloud):
    cloud.fail("POST .*/servers", UNAVAILABLE)

    grow(longpole, SERVER)

    assert (len(cloud.calls("POST .*/servers$")), cloud.made["server"]) == (2, 1)


@pytest.mark.parametrize("reply, least_pauses_s", [(TOO_MANY, [1]), ("in use", [0.25, 0.5])])
def test_it_backs_off(longpole, cloud, reply, least_pauses_s):
    cloud.fail("POST .*/networks", reply, times=len(least_pauses_s))

    grow(longpole, NETWORK)

    times_s = [request.time_s for request in cloud.calls("POST .*/networks")]
    for earlier_s, later_s, least_s in zip(times_s[:-1], times_s[1:], least_pauses_s, strict=True):
        assert later_s - earlier_s >= least_s
    assert cloud.made["network"] == 1


def test_retries_are_bounded(longpole, cloud):
    cloud.fail("GET .*/images", UNAVAILABLE, times=100)

    outcome = longpole("run", longpole.plan(fleet_plan(retries=2)), status=3)

    assert "after 3 tries: Glance: GET /images/lab: 503 503 Service Unavailable" in outcome.stderr
    assert len(cloud.calls("/images")) == 3


def test_a_login_waits_as_long_and_as_often_as_keystone_asks(longpole, cloud):
    cloud.fail("auth/tokens", TOO_MANY, times=3)

    longpole("run", longpole.plan(fleet_plan()), "--dry-run")

    first, second, *_ = logins = cloud.calls("auth/tokens")
    assert len(logins) == 4 and second.time_s - first.time_s >= 1


def test_an_expired_token_is_renewed(longpole, cloud):
    def expire(request):
        with cloud.lock:
            if cloud.made["network"] == len(cloud.issued):
                cloud.tokens.clear()
    cloud.watch = expire

    grow(longpole, NETWORK, count=2)

    assert (len(cloud.issued), cloud.made["network"], cloud.left()) == (3, 2, [])


def test_a_token_is_renewed_at_half_its_life(longpole, cloud):
    cloud.replies["token of demo"]["body"]["token"].update(
        issued_at="2001-01-01T00:00:00.000000Z", expires_at="2001-01-01T00:00:01.000000Z")

    grow(longpole, {"name": "pause", "run": ["sleep", "0.6"]}, NETWORK)

    assert cloud.calls("POST .*/networks")[0].headers["X-Auth-Token"] != cloud.issued[0]


@pytest.mark.parametrize("entry, reply, message", [
    (SERVER, "nova over quota", "Nova: POST /servers: 403 Quota exceeded for instances"),
    (operation("volume_create"), "cinder over quota", "413 VolumeSizeExceedsAvailableQuota"),
    (NETWORK, "bad request", "Neutron: POST /networks: 400 Attribute 'tags' not allowed in POST"),
    (NETWORK, "page of HTML", "404 Not Found No image found with ID none"),
    (NETWORK, {"status": 302, "body": "", "headers": {"Location": "/wrong"}}, "/networks: 302"),
])
def test_a_refusal_is_told_in_the_services_words_and_not_repeated(longpole, cloud, entry, reply,
                                                                  message):
    cloud.fail("POST /(8774|8776|9696)", reply, times=100)

    assert message in grow(longpole, entry, status=3).result["error"]
    assert len(cloud.calls("POST /(8774|8776|9696)")) == 1 and not cloud.calls("wrong")


def test_an_error_that_quotes_a_secret_is_shown_without_it(longpole, cloud):
    def quote(request):
        if request.path.endswith("/networks") and request.method == "POST":
            text = f"bad {request.headers['X-Auth-Token']} of {PASSWORD}\x1b[2J"
            cloud.fail("POST", {"status": 400, "body": {"error": {"message": text}}})
    cloud.watch = quote

    assert "400 bad *** of ***?[2J" in grow(longpole, NETWORK, status=3).result["error"]


@pytest.mark.parametrize("oldest, newest, sent", [
    ("2.1", "2.93", "compute 2.60"), ("2.1", "2.38", "compute 2.38"), ("", "", None)])
def test_it_asks_for_a_microversion_that_nova_has(longpole, cloud, oldest, newest, sent):
    cloud.replies["nova version"]["body"]["version"].update(min_version=oldest, version=newest)

    grow(longpole, SERVER)

    assert {each.headers["OpenStack-API-Version"] for each in cloud.calls("/servers")} == {sent}


def test_an_operation_deletes_only_what_its_run_made(longpole, cloud):
    theirs = cloud.add("network", name="theirs")

    outcome = grow(longpole, operation("network_delete", network=theirs["id"]), status=3)

    assert "is not the id of a network that this run has made" in outcome.result["error"]
    assert cloud.left() == [("network", "theirs")]


@pytest.mark.parametrize("entry, message", [
    (operation("ruoter_create"), 'the nearest is "router_create"'),
    (operation("subnet_create"), 'subnet_create needs the argument "network"'),
    (operation("router_create", zone="a"), 'has no argument "zone"; it takes: project'),
])
def test_a_bad_operation_is_refused_before_any_call(longpole, cloud, entry, message):
    assert message in grow(longpole, entry, status=2).stderr
    assert not cloud.requests
