"""Credentials are found where OpenStack's own client finds them, and are never shown."""

import re

import pytest
import yaml

from harness.certificates import Certificate
from harness.cloud import APPLICATION_SECRET, PASSWORD, Cloud, cloud, no_cloud  # noqa: F401
from harness.cloud_plans import fleet_plan

# flake8: noqa: F811

HORIZON = """#!/usr/bin/env bash
# It's a comment; with $(things) in it.
export OS_AUTH_URL={url}
export OS_PROJECT_ID=1234
export OS_PROJECT_NAME="demo"
export OS_USER_DOMAIN_NAME="Some Domain"
if [ -z "$OS_USER_DOMAIN_NAME" ]; then unset OS_USER_DOMAIN_NAME; fi
unset OS_TENANT_ID
export OS_USERNAME="demo"
echo "Please enter your OpenStack Password for project $OS_PROJECT_NAME as user $OS_USERNAME: "
read -sr OS_PASSWORD_INPUT
export OS_PASSWORD=$OS_PASSWORD_INPUT
touch ran; export UNUSED=$(touch ran)
"""


def dry_run(longpole, status=0, env=None, **fleet):
    outcome = longpole("run", longpole.plan(fleet_plan(**fleet)), "--dry-run", status=status,
                       env=env)
    for secret in PASSWORD, APPLICATION_SECRET, "gAAAAA":
        assert secret not in outcome.stdout + outcome.stderr
    return outcome


def write_clouds(folder, name="clouds.yaml", **clouds):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(yaml.safe_dump({"clouds": clouds}))


def entry(cloud, **settings):
    return {"auth": {"auth_url": cloud.auth_url, "username": "admin", "project_name": "admin",
                     "password": PASSWORD}, **settings}


def login(cloud):
    return cloud.calls("POST .*/auth/tokens")[0].body["auth"]


def test_secure_yaml_completes_clouds_yaml_and_the_variables_are_not_mixed_in(
        longpole, cloud, tmp_path):
    write_clouds(tmp_path / "openstack", mine={"auth": {
        "auth_url": cloud.auth_url.removesuffix("v3"), "username": "admin", "password": "old",
        "project_name": "p", "user_domain_name": "people", "project_domain_id": "7"}})
    write_clouds(tmp_path / "openstack", "secure.yaml", mine={"auth": {"password": PASSWORD}})

    dry_run(longpole, env={"OS_CLOUD": "mine"})

    assert login(cloud) == {
        "identity": {"methods": ["password"], "password": {"user": {
            "name": "admin", "domain": {"name": "people"}, "password": PASSWORD}}},
        "scope": {"project": {"name": "p", "domain": {"id": "7"}}}}


@pytest.mark.parametrize("env", [{"OS_CLOUD": "envvars"}, {"OS_CLOUD": "a", "OS_CLOUD_NAME": "a"}])
def test_the_variables_have_the_name_that_openstacksdk_gives_them(longpole, cloud, env):
    write_clouds(longpole.dir, mine=entry(cloud))

    dry_run(longpole, env=env)

    assert login(cloud)["identity"]["password"]["user"]["name"] == "demo"
    write_clouds(longpole.dir, **{env["OS_CLOUD"]: entry(cloud)})
    assert "names both the OS_* variables and a cloud" in dry_run(longpole, 2, env).stderr


def test_a_sole_cloud_is_used_only_if_it_is_named(longpole, cloud, monkeypatch):
    write_clouds(longpole.dir, mine=entry(cloud))
    for name in "AUTH_URL", "USERNAME", "PROJECT_NAME", "PASSWORD":
        monkeypatch.delenv(f"OS_{name}")

    assert 'set `cloud` or OS_CLOUD to "mine"' in dry_run(longpole, status=2).stderr
    assert not cloud.requests


UNQUOTED = ["*SEKRIT", "&SEKRIT", "&SEKRIT!", "!SEKRIT", "!!SEKRIT", "!SEKRIT!x", "%SEKRIT",
            "@SEKRIT", "`SEKRIT", "|SEKRIT", ">SEKRIT", "'SEKRIT", '"\\SEKRIT"', "[SEKRIT",
            "[*SEKRIT]", "{SEKRIT,SEKRIT}", "x,SEKRIT", "x,SEKRIT,SEKRIT", "x: SEKRIT"]
KUBE_PLAN = """{jobs: [{name: a, type: http}],
               fleet: {provider: kubernetes, image: a, kubeconfig: file.yaml}}"""


@pytest.mark.parametrize("name, text, command", [
    ("clouds.yaml", "clouds:\n  a:\n    auth:\n      password: %s\n", ["run", "plan.yaml"]),
    ("secure.yaml", "clouds: {a: {auth: {password: %s }}}\n", ["run", "plan.yaml"]),
    ("file.yaml", "users:\n- name: a\n  user: {token: %s }\n", ["run", "kube.yaml"]),
    ("file.yaml", "server_user: {username: a, password: %s }\n",
     ["kloudbuster", "--tenants-list", "file.yaml"]),
    ("file.yaml", "jobs: [{name: a, type: http}]\nfleet: {provider: static, redis: %s }\n",
     ["run", "file.yaml"])], ids=["clouds", "secure", "kubeconfig", "tenants", "plan"])
def test_no_yaml_error_quotes_a_password(longpole, cloud, name, text, command):
    write_clouds(longpole.dir, a={})
    longpole.plan(fleet_plan(cloud="a"))
    (longpole.dir / "kube.yaml").write_text(KUBE_PLAN)

    for password in UNQUOTED:
        (longpole.dir / name).write_text(text % password)
        outcome = longpole(*command, "--dry-run", status=2)
        assert "SEKRIT" not in outcome.stdout + outcome.stderr, password
        if password in ("*SEKRIT", "!SEKRIT", "&SEKRIT"):
            assert re.search(rf"{name}:\d+:\d+: .* needs quotes", outcome.stderr)


def test_an_application_credential_asks_for_no_scope(longpole, cloud):
    write_clouds(longpole.dir, mine={"auth_type": "v3applicationcredential", "auth": {
        "auth_url": cloud.auth_url, "application_credential_id": "12",
        "application_credential_secret": APPLICATION_SECRET}})

    dry_run(longpole, cloud="mine")

    assert login(cloud) == {"identity": {
        "methods": ["application_credential"],
        "application_credential": {"id": "12", "secret": APPLICATION_SECRET}}}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_openrc_file_is_read_and_not_run(longpole, cloud, newline):
    (longpole.dir / "rc").write_text(HORIZON.format(url=cloud.auth_url).replace("\n", newline))

    dry_run(longpole, cloud="./rc")

    assert login(cloud)["scope"] == {"project": {"id": "1234"}}
    assert login(cloud)["identity"]["password"]["user"]["domain"] == {"name": "Some Domain"}
    assert "ran" not in longpole.files()


def test_another_users_password_is_not_borrowed(longpole, cloud):
    (longpole.dir / "rc").write_text(HORIZON.format(url=cloud.auth_url))

    outcome = dry_run(longpole, status=2, cloud="./rc", env={"OS_USERNAME": "somebody"})

    assert "no password is given" in outcome.stderr and not cloud.requests


def test_the_region_and_interface_pick_the_endpoint(longpole, cloud):
    for service in cloud.replies["token of admin"]["body"]["token"]["catalog"]:
        right = {**service["endpoints"][0], "interface": "internal", "region_id": "Two",
                 "region": "Two"}
        wrong = {**right, "url": f"{cloud.url}/wrong"}
        service["endpoints"] = [{**wrong, "interface": "public"},
                                {**wrong, "region_id": "One", "region": "One"}, right]
    write_clouds(longpole.dir, two=entry(cloud, region_name="Two", interface="internalURL"),
                 three=entry(cloud, region_name="Three"))

    dry_run(longpole, cloud="two")

    assert not cloud.calls("wrong")
    assert "no public endpoint of Nova (compute) in region Three" in dry_run(
        longpole, status=2, cloud="three").stderr


def test_tls_trusts_the_ca_file_alone(longpole, cloud, tmp_path):
    certificate = Certificate(tmp_path, "IP:127.0.0.1")
    secure = Cloud(certificate)
    write_clouds(longpole.dir, trusted=entry(secure, cacert=str(certificate.path)),
                 unknown=entry(secure), unchecked=entry(secure, verify=False))
    try:
        assert "certificate" in dry_run(longpole, status=3, cloud="unknown").stderr
        assert not secure.requests
        dry_run(longpole, cloud="trusted")
        dry_run(longpole, cloud="unchecked")
    finally:
        secure.stop()


@pytest.mark.parametrize("env, message", [
    ({"OS_PASSWORD": "wrong"}, "401 The request you have made requires authentication"),
    ({"OS_AUTH_URL": ""}, "OS_AUTH_URL is not set"),
    ({"OS_AUTH_URL": f"http://me:{PASSWORD}@127.0.0.1:0"}, "must not hold a user or password"),
    ({"OS_PROJECT_NAME": ""}, "no project_name or project_id"),
    ({"OS_AUTH_TYPE": "v3oidcpassword"}, 'auth_type "v3oidcpassword" is not supported'),
    ({"OS_CACERT": "none.pem"}, "cacert: none.pem: No such file"),
    ({"OS_CLOUD": "mien"}, 'has no cloud "mien"; the nearest is "mine"'),
])
def test_bad_credentials_are_bad_input(longpole, cloud, env, message):
    write_clouds(longpole.dir, mine=entry(cloud))

    assert message in dry_run(longpole, status=2, env=env).stderr


def test_a_cloud_that_cannot_be_reached_is_not_bad_input(longpole, cloud, refusing_url):
    assert f"log in at {refusing_url}v3" in dry_run(
        longpole, status=3, env={"OS_AUTH_URL": refusing_url}).stderr
