"""The kubernetes provider against recorded replies. tests/kubernetes/ has the real cluster."""

import json
import signal
import socket

import pytest
import yaml

from harness.binary import REPOSITORY
from harness.cluster import REPLIES, cluster, status  # noqa: F401
from harness.fleet import needs_redis, web

pytestmark = [needs_redis, pytest.mark.usefixtures("cluster")]


@pytest.fixture
def api(request):
    return request.getfixturevalue("cluster")


def plan(duration="500ms", job=None, **fleet):
    return {"duration": duration, "shards": 1, "jobs": [job or web(body_size="1kB")],
            "limits": {"shortfall": "none", "backlog": "none"},
            "fleet": {"provider": "kubernetes", "agents": 2, "timeout": "30s", **fleet}}


def dry_run(longpole, status=0, env=None, **fleet):
    outcome = longpole("run", longpole.plan(plan(**fleet)), "--dry-run", status=status, env=env)
    return outcome.stdout + outcome.stderr


def joined(longpole, staged):
    run = longpole.start("run", longpole.plan(staged), "-o", "r.json")
    saved = longpole.dir / "r.json"
    run.wait_until(lambda: saved.exists() and '"due"' in saved.read_text(), "the load")
    return run


def test_a_fleet_is_staged_measured_and_removed_through_faults(longpole, api, state_folder):
    api.fail(r"POST .*/pods\?field", "throttle")
    api.fail(r"POST .*/pods\?field", "lose the answer")
    api.fail(r"POST .*/secrets\?field", status(503, "ServiceUnavailable"))
    api.fail("watch=1", "end early", 2)
    api.fail("watch=1", "expire")
    result = longpole.run(plan())
    row = result["steps"][0]["jobs"][0]
    assert (row["ok"], [source["host"] for source in row["sources"]]) == (100, ["node-1", "node-2"])
    assert len([event for event in api.events if event[1] == "ADDED"]) == 7
    [throttled] = [each for each in result["staging"] if each["operation"] == "pod_throttled"]
    assert throttled["finish_s"] - throttled["start_s"] >= 1
    assert api.objects == {} and list(state_folder.iterdir()) == []
    assert api.token not in json.dumps(result)


def test_a_cut_port_forward_is_opened_again_and_the_deadline_is_put_off(longpole, api):
    run = joined(longpole, plan("4s", agents=1, deadline="5s"))
    api.forwarded[0].shutdown(socket.SHUT_RDWR)
    assert run.wait(0).result["steps"][0]["jobs"][0]["ok"] == 400 and len(api.forwarded) > 1
    assert [call for call in api.calls if call[0] == "PATCH" and "/jobs/" in call[1]]


@pytest.mark.parametrize("subject", ["client-2", "server-2"])
def test_an_evicted_pod_is_named_and_the_rest_is_kept(longpole, api, subject):
    run = joined(longpole, plan("5s"))
    api.evict(subject)
    result = run.wait(3).result
    assert subject in result["error"] and "node-2 was evicted: EvictionByEvictionAPI" in result[
        "error"]
    assert result["steps"][0]["partial"]
    assert result["steps"][0]["jobs"][0]["sources"][0]["ok"] == 500 and api.objects == {}


@pytest.mark.parametrize("state, words", [
    ("unschedulable", "cannot start: Unschedulable: 0/2 nodes are available"),
    ("no-image", "lab/absent:1"),
    ("failed", "ended with status 1: it broke"),
])
def test_a_pod_that_cannot_start_gives_the_clusters_reason(longpole, api, state, words):
    api.stuck["redis"] = state
    assert words in longpole("run", longpole.plan(plan(schedule_timeout="1s")), status=3).stderr
    assert api.objects == {}


def test_an_agent_that_is_not_the_one_sent_is_not_run(longpole, api):
    api.fail("POST .*/secrets.field", "throttle")
    run = longpole.start("run", longpole.plan(plan(agents=1, job={"name": "a", "type": "cpu"},
                                                   join_timeout="4s")))
    run.wait_until(lambda: any("/secrets?field" in call[1] for call in api.calls), "the Secret")
    api.build.write_text(api.build.read_text().replace("exec", "exec ", 1)[:-1])
    assert "0 of 1 agents came" in run.wait(3).stderr


def test_cleanup_removes_a_killed_runs_objects_and_no_namesake(longpole, api):
    run = joined(longpole, plan("30s", agents=1))
    run.signal(signal.SIGKILL)
    run.wait(-9)
    namesake = api.pod("server-1")
    api.objects[namesake]["metadata"]["uid"] = "someone else's"
    assert "Would remove 4 things" in longpole("cleanup", "--dry-run").stdout
    longpole("cleanup", env={"KUBECONFIG": "/absent"})
    assert list(api.objects) == [namesake]


def test_cleanup_refuses_a_context_that_now_leads_elsewhere(longpole, api):
    run = joined(longpole, plan("30s", agents=1))
    run.signal(signal.SIGKILL)
    run.wait(-9)
    config = api.folder / "config"
    config.write_text(config.read_text().replace(api.url, f"{api.url}/other"))
    assert "now leads to" in longpole("cleanup", status=3).stderr


def test_a_dry_run_makes_nothing_and_shows_the_quota(longpole, api):
    assert "requests.cpu: needs 0.5, and the quota tenant has 2 free" in dry_run(longpole)
    assert "pods: needs 21, and the quota tenant has 20 free" in dry_run(longpole, 2, agents=10)
    api.denied = set()
    assert "in the new namespace longpole-" in dry_run(longpole)
    api.denied = {"secrets", "namespaces"}
    assert "may not: create, get, delete secrets" in dry_run(longpole, 2)
    assert api.events == []


@pytest.mark.parametrize("refusal, words", [("security", "violates PodSecurity"),
                                            ("quota", "exceeded quota")])
def test_admission_is_quoted(longpole, api, refusal, words):
    api.fail(r"POST .*/pods\?dryRun", REPLIES["refusals"][refusal])
    assert words in dry_run(longpole, 2)


@pytest.mark.parametrize("fleet, words", [
    ({"clients": {"cpu": "two"}}, "cpu: expected a number of CPUs"),
    ({"servers": {"volume": "1GB"}}, "volume"),
    ({"clients": {"node_selector": "rack=a"}}, "expected a map such as {rack: a}"),
    ({"namespace": "a/b"}, "namespace: a name has small letters"),
    ({"context": "tset"}, 'the nearest is "test"'),
    ({"allow": ["10.1.2.3/8"]}, "is not the first address of its range"),
])
def test_a_bad_key_is_named(longpole, fleet, words):
    assert words in dry_run(longpole, 2, **fleet)


def test_of_several_kubeconfigs_the_first_wins_and_paths_start_at_each(longpole, api):
    (api.folder / "sub").mkdir()
    (api.folder / "sub/token").write_text(f"{api.token}\n")
    (api.folder / "sub/user").write_text(json.dumps(
        {"users": [{"name": "u", "user": {"tokenFile": "token"}}]}))
    text = yaml.safe_dump(api.config(token="overruled")).replace("\n", "\r\n")
    (api.folder / "config").write_text(f"\ufeff{text}")
    paths = f"/absent::{api.folder}/sub/user:{api.folder}/config"
    assert "by the context test" in dry_run(longpole, env={"KUBECONFIG": paths})
    refused = dry_run(longpole, 2)
    assert "Unauthorized" in refused and "overruled" not in refused


def test_a_plugin_is_run_once_and_again_after_a_401(longpole, api):
    version = "client.authentication.k8s.io/v1"
    plugin = api.folder / "plugin"
    plugin.write_text(f"""#!/bin/sh
echo "$1 $WHO $KUBERNETES_EXEC_INFO" >>{api.folder}/runs
echo '{{"apiVersion": "{version}", "kind": "ExecCredential", "status": {{"token": "{api.token}"}}}}'
""")
    plugin.chmod(0o755)
    (api.folder / "config").write_text(yaml.safe_dump(api.config(exec={
        "apiVersion": version, "command": "./plugin", "args": ["get"], "installHint": "Install it.",
        "env": [{"name": "WHO", "value": "me"}], "provideClusterInfo": True})))
    api.fail("resourcequotas", REPLIES["refusals"]["token"])
    dry_run(longpole)
    runs = (api.folder / "runs").read_text().splitlines()
    assert len(runs) == 2 and runs[0].startswith("get me {") and api.url in runs[0]
    plugin.unlink()
    assert "no such program. Install it." in dry_run(longpole, 2)


def test_a_server_that_the_authority_did_not_sign_gets_no_token(longpole, api):
    config = api.config()
    del config["clusters"][0]["cluster"]["certificate-authority-data"]
    (api.folder / "config").write_text(yaml.safe_dump(config))
    assert "certificate" in dry_run(longpole, 2) and api.calls == []


@pytest.mark.parametrize("name", ["pod-to-pod", "storage"])
def test_an_example_fits_the_labs_quota(longpole, name):
    longpole("run", REPOSITORY / f"examples/kubernetes/{name}.yaml", "--dry-run")


def test_grow_fills_in_manifests_and_removes_them(longpole, api):
    (longpole.dir / "m.yaml").write_text(
        'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: "a-{n}"}\ndata: {text: "{n}"}\n'
        "immutable: yes\nmode: 0644\n---\n"
        "apiVersion: v1\nkind: Secret\nmetadata:\n  name: b-{n}\n"
        "  labels: {app.kubernetes.io/instance: mine}\nnumber: {n}\n"
        "stringData: {key: hunter2}\n")
    name = longpole.plan({"count": 3, "add": [
        {"name": "files", "kubernetes": "manifest_create", "with": {"file": "m.yaml"}},
        {"name": "pod", "kubernetes": "pod_create", "with": {"image": "a:1"}, "save": "pod"}],
        "remove": [{"name": "end", "kubernetes": "pod_delete", "with": {"pod": "{pod}"}}]})
    assert "hunter2" not in longpole("grow", name, "--dry-run").stdout
    result = longpole.measure("grow", name, status=(0, 4))
    added = {item["metadata"]["name"]: item for _, kind, item in api.events if kind == "ADDED"}
    assert (added["a-3"]["data"], added["b-3"]["number"]) == ({"text": "3"}, 3)
    assert (added["a-1"]["immutable"], added["a-1"]["mode"]) == (True, 420)
    assert added["b-1"]["metadata"]["labels"]["app.kubernetes.io/instance"] == "mine"
    assert result["status"] == "complete" and "pod_create wait" in json.dumps(result)
    assert api.objects == {}


def test_grow_deletes_only_what_it_made(longpole, api):
    name = longpole.plan({"count": 1, "add": [
        {"name": "end", "kubernetes": "namespace_delete", "with": {"namespace": "tenant"}}]})
    assert "is no namespace that this run made" in longpole("grow", name, status=3).stderr
    assert not [call for call in api.calls if call[:2] == ("DELETE", "/api/v1/namespaces/tenant")]


def test_grow_checks_rights_first_and_bounds_its_waits(longpole, api):
    example = REPOSITORY / "examples/kubernetes/tenants.yaml"
    assert "may not: create namespaces" in longpole("grow", example, "--dry-run", status=2).stderr
    name = longpole.plan({"count": 1, "add": [
        {"name": "a", "kubernetes": "service_create", "with": {"wait": "Never"}, "timeout": "1s"}]})
    assert "was not ready after 1 s" in longpole("grow", name, status=3).stderr
    assert api.objects == {}
