"""Regions, interfaces and versions: a run goes where openstacksdk would, and says where."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec

import pytest
import yaml

from harness.cloud import PASSWORD, cloud, no_cloud  # noqa: F401
from harness.cloud_plans import fleet_plan, grow, operation

# flake8: noqa: F811

DISK = {"name": "disk", "type": "randread"}
PORTS = {"compute": 8774, "network": 9696, "image": 9292, "block-storage": 8776}
BOTH = {"regions": ["east", "west"]}
# A cloud's settings, the region asked for, where Nova is then, and where the other services are.
CHOICES = [
    ({}, None, "east-public", "east-public"),
    ({}, "west", "west-public", "west-public"),
    ({"regions": ["west", "east"]}, None, "west-public", "west-public"),
    (BOTH, "west", "west-public", "west-public"),
    ({"region_name": "west,east"}, None, "west-public", "west-public"),
    ({"regions": ["east", {"name": "west", "values": {"interface": "internal"}}]}, "west",
     "west-internal", "west-internal"),
    ({"interface": ["admin", "internal", "public"]}, None, "east-internal", "east-internal"),
    ({"interface": "public", "endpoint_type": "internalURL"}, None, "east-internal",
     "east-internal"),
    ({"endpoint-type": "internal", "compute-endpoint-type": "internal"}, None, "east-public",
     "east-public"),
    ({"region-name": "west", "compute-interface": "internal"}, None, "west-internal",
     "west-public"),
    ({"compute_endpoint_type": "internal"}, None, "east-internal", "east-public"),
    ({"compute_endpoint_type": "public", "compute_interface": "internal"}, None, "east-internal",
     "east-public"),
    ({"compute_interface": "internal"}, None, "east-internal", "east-public"),
    ({"region_name": "east", "compute_region_name": "west"}, None, "west-public", "east-public"),
    ({"region_name": "west", "compute_endpoint_override": "URL/@own-{region_name}/8774/v2.1"},
     None, "own-west", "west-public"),
]
ASK_THE_SDK = """
import json, sys, openstack.config
loader = openstack.config.OpenStackConfig(config_files=["clouds.yaml"], load_envvars=False)
clouds = [loader.get_one(name, region_name=region) for name, region in json.loads(sys.argv[1])]
print(json.dumps([[each.get_session_endpoint(name) for name in sys.argv[2:]] for each in clouds]))
"""


def rewrite_catalog(cloud, change):
    for user in "admin", "demo":
        for service in cloud.replies[f"token of {user}"]["body"]["token"]["catalog"]:
            service["endpoints"] = change(service["endpoints"][0])


@pytest.fixture
def regions(cloud):
    """Each service is at /@REGION-INTERFACE/PORT."""
    rewrite_catalog(cloud, lambda endpoint: [
        {**endpoint, "region": region, "region_id": region, "interface": interface,
         "url": endpoint["url"].replace("http://198.19.0.1:", f"{cloud.url}/@{region}-{interface}/")}
        for region in ("east", "west") for interface in ("public", "internal")])


def write_clouds(longpole, cloud, user="demo", **clouds):
    auth = {"auth_url": cloud.auth_url, "username": user, "project_name": user,
            "password": PASSWORD, "user_domain_id": "default", "project_domain_id": "default"}
    text = yaml.safe_dump({"clouds": {name: {**each, "auth": {**auth, **each.get("auth", {})}}
                                      for name, each in clouds.items()}})
    (longpole.dir / "clouds.yaml").write_text(text.replace("URL/", f"{cloud.url}/"))


def dry_run(longpole, status=0, env=None, job=DISK, **fleet):
    return longpole("run", longpole.plan(fleet_plan(job, **fleet)), "--dry-run", status=status,
                    env=env)


def places(cloud, port, method=""):
    return {each.path.split("/")[1][1:] for each in cloud.calls(f"{method} /@[^/]*/{port}")}


@pytest.mark.parametrize("settings, region, nova, others", CHOICES)
def test_the_settings_pick_each_services_endpoint(longpole, cloud, regions, settings, region, nova,
                                                  others):
    write_clouds(longpole, cloud, mine=settings)

    text = dry_run(longpole, env={"OS_CLOUD": "mine", "OS_REGION_NAME": region or ""}).stdout

    assert [places(cloud, port) for port in PORTS.values()] == [{nova}, *[{others}] * 3]
    assert re.search(r"region +(\w+)", text)[1] in nova


@pytest.mark.skipif(not find_spec("openstack"), reason="openstacksdk is not installed")
def test_those_are_the_endpoints_that_openstacksdk_picks(longpole, cloud, regions):
    write_clouds(longpole, cloud, **{f"c{i}": each[0] for i, each in enumerate(CHOICES)})
    asked = json.dumps([(f"c{i}", each[1]) for i, each in enumerate(CHOICES)])

    urls = json.loads(subprocess.check_output([sys.executable, "-c", ASK_THE_SDK, asked, *PORTS],
                                              cwd=longpole.dir, timeout=60))

    assert [[re.search("/@([^/]*)", url)[1] for url in each] for each in urls] == [
        [nova, *[others] * 3] for _, _, nova, others in CHOICES]


@pytest.mark.parametrize("named", [{}, {"cloud": "mine"}, {"cloud": "./rc"}])
def test_the_plans_region_overrides_all_else_and_is_in_the_result(longpole, cloud, regions, named):
    cloud.boot = "ERROR"
    write_clouds(longpole, cloud, mine=BOTH)
    (longpole.dir / "rc").write_text("".join(f"export {key}='{value}'\n" for key, value in {
        **cloud.variables(), "OS_REGION_NAME": "east"}.items()))

    result = longpole("run", longpole.plan(fleet_plan(DISK, region="west", **named)), "-o",
                      "result.json", status=3, env={"OS_REGION_NAME": "east"}).result

    assert places(cloud, "") == {"west-public"}
    assert [(each["side"], each["region"]) for each in result["clouds"]] == [("clients", "west")]
    longpole("report", "result.json", "-o", "page.html", status=(0, 3))
    assert "region west (clients)" in (longpole.dir / "page.html").read_text()


def test_grow_names_its_region(longpole, cloud, regions):
    assert grow(longpole, operation("network_create")).result["clouds"] == [
        {"side": "operations", "name": cloud.auth_url, "region": "east"}]


def test_os_interface_chooses_within_a_named_cloud(longpole, cloud, regions):
    write_clouds(longpole, cloud, mine={"interface": "public"})

    dry_run(longpole, cloud="mine", env={"OS_INTERFACE": "internal"})

    assert places(cloud, "") == {"east-internal"}


def test_a_url_may_hold_the_region_but_no_secret(longpole, cloud):
    write_clouds(longpole, cloud, **{
        name: {"region_name": "RegionOne", "auth": {"auth_url": "URL/@{%s}/5000" % name}}
        for name in ("region_name", "password")})

    assert "no setting to put in place of {password}" in dry_run(
        longpole, status=2, cloud="password").stderr
    dry_run(longpole, cloud="region_name")
    assert [each.path for each in cloud.calls("tokens")] == ["/@RegionOne/5000/v3/auth/tokens"]


def test_a_region_that_the_cloud_does_not_list_is_refused(longpole, cloud, regions):
    write_clouds(longpole, cloud, mine=BOTH)

    stderr = dry_run(longpole, status=2, cloud="mine", env={"OS_REGION_NAME": "West"}).stderr

    assert re.search(r'clouds.yaml:\d+:\d+: "West", .* the nearest is "west"', stderr)
    assert not cloud.requests


def test_two_regions_are_two_clouds_with_one_keystone(longpole, cloud, regions):
    cloud.boot = "ERROR"
    fleet = {"clients": {"region": "east"}, "servers": {"region": "west"}}
    assert "two clouds or regions need" in dry_run(longpole, status=2, job=None, **fleet).stderr

    result = longpole("run", longpole.plan(fleet_plan(topology="north-south", **fleet)), "-o",
                      "result.json", status=3, env={"OS_USERNAME": "admin"}).result

    assert [each["region"] for each in result["clouds"]] == ["east", "west"]
    for deleted in cloud.calls("DELETE .*/projects/"):
        assert cloud.calls(f"DELETE /@west.*/9696/v2.0/quotas/{deleted.path.split('/')[-1]}")
    assert cloud.made["project"] and cloud.left() == []


def test_cleanup_goes_to_the_runs_region_whatever_the_variables_say(longpole, cloud, regions):
    cloud.boot = "ERROR"
    write_clouds(longpole, cloud, mine={"regions": ["east", "west"]})
    longpole("run", longpole.plan(fleet_plan(DISK, cloud="mine", region="west", keep=True)), "-o",
             "result.json", status=3)
    assert cloud.left()

    longpole("cleanup", env={"OS_REGION_NAME": "east"})

    assert places(cloud, "") == {"west-public"} and cloud.left() == []


@pytest.mark.parametrize("ending", ["", "/", "/v1"])
def test_an_endpoint_without_a_usable_version_is_asked_for_its_versions(longpole, cloud, ending):
    """The documents' links name another host, as they do behind a proxy."""
    rewrite_catalog(cloud, lambda endpoint: [{**endpoint, "interface": "public", "url": re.match(
        r"http://[\d.]+:\d+", endpoint["url"])[0] + ending}])
    for version in cloud.replies["versions at 8774"]["body"]["versions"]:
        link = version["links"][0]
        link["href"] = link["href"].replace("198.19.0.1:8774", "127.0.0.1:0")
    project = cloud.replies["token of demo"]["body"]["token"]["project"]["id"]

    dry_run(longpole)

    assert {"/8774/", "/8774/v2.1/limits", f"/8776/v3/{project}/limits", "/9292/v2/images",
            "/9696/v2.0/networks"} <= {each.path for each in cloud.requests}
