"""Each test that the provider offers, on real pods."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
import yaml

from harness.binary import REPOSITORY
from lab_cluster import items, kubectl, on_node, plan, pods

WEB = """
apiVersion: v1
kind: Pod
metadata: {name: shop, namespace: default, labels: {app: shop}}
spec:
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: lab/longpole:1
    command: [longpole-agent, serve, --listen, "0.0.0.0:8080", --body-size, "7"]
---
apiVersion: v1
kind: Service
metadata: {name: shop, namespace: default}
spec: {selector: {app: shop}, ports: [{port: 80, targetPort: 8080}]}
"""


def warnings(result):
    return {warning["code"]: warning["message"] for warning in result["warnings"]}


def hosts(step):
    return {source["agent"]: source["host"] for source in step["jobs"][0]["sources"]}


@pytest.mark.parametrize("user", ["token", "plugin", "admin"])
def test_a_progression_is_staged_once_and_every_request_arrives(longpole, user):
    staged = {**plan(), "steps": {"vary": "agents", "values": [1, 2]}}
    result = longpole.run(staged, user=user)
    assert [step["jobs"][0]["ok"] for step in result["steps"]] == [100, 200]
    assert sorted(hosts(result["steps"][1]).values()) == ["node-1", "node-2"]
    operations = [record["operation"] for record in result["staging"]]
    assert (operations.count("pod_create"), operations.count("pod_start")) == (5, 5)
    assert ("namespace_create" in operations) == (user == "admin")


def test_a_staged_fleet_serves_several_runs(longpole):
    holder = longpole.start("stage", longpole.plan(plan()), "--name", "pods")
    holder.wait_until(lambda: "The fleet is staged" in holder.stdout, "staging")
    for rate in (50, 80):
        result = longpole.measure("run", "plan.yaml", "--staged", "pods", f"--set=web.rate={rate}")
        assert result["steps"][0]["jobs"][0]["ok"] == 2 * rate
    holder.signal(signal.SIGINT)
    holder.wait((0, 130))


def test_staging_feeds_scale_and_tasks(longpole):
    longpole("run", longpole.plan(plan(agents=4)), "-o", "r.json")
    assert "pod_start" in longpole("scale", "r.json", status=(0, 4)).stdout
    assert "pod_start" in longpole("tasks", "r.json").stdout


def test_zone_to_zone_through_a_service(longpole):
    zone = "topology.kubernetes.io/zone"
    result = longpole.run(plan(clients={"node_selector": {zone: "az1"}},
                               servers={"node_selector": {zone: "az2"}, "service": True,
                                        "count": 1}))
    assert result["steps"][0]["jobs"][0]["ok"] == 200
    assert set(hosts(result["steps"][0]).values()) == {"node-1"}


def test_a_url_that_only_the_cluster_can_resolve(longpole, applied):
    applied(WEB)
    kubectl("wait", "pod/shop", "--for", "condition=Ready", "--timeout", "60s")
    time.sleep(3)  # For the nodes to learn of the endpoint.
    job = {"name": "shop", "type": "http", "url": "http://shop.default.svc/", "rate": 50}
    row = longpole.run(plan(job))["steps"][0]["jobs"][0]
    assert (row["ok"], row["reply_bytes"]) == (100, 700)


def test_each_agent_has_a_claim(longpole):
    job = {"name": "disk", "type": "randread", "rate": 50, "data_size": "4MiB"}
    result = longpole.run(plan(job, clients={"volume": "64Mi"}))
    assert result["steps"][0]["jobs"][0]["ok"] == 100
    assert [record["operation"] for record in result["staging"]].count("claim_create") == 2


@pytest.mark.parametrize("image", ["lab/busybox:1", "lab/longpole:1"])
def test_an_image_with_only_nc_or_with_longpole_itself(longpole, image):
    env = {"LONGPOLE_AGENT_BUILD": "/absent"} if "longpole" in image else {}
    result = longpole.run(plan(agents=1, image=image, redis_pod={"image": "redis:7"}), env=env)
    assert result["steps"][0]["jobs"][0]["ok"] == 100


def test_a_cpu_limit_is_named_and_is_not_blamed_on_the_target(longpole):
    job = {"name": "web", "type": "http", "rate": 8000, "parallelism": 8, "body_size": "1kB"}
    limited = {**plan(job, "3s", agents=1, clients={"cpu_limit": "20m"}), "limits": {"p99": "5ms"}}
    del limited["shards"]
    result = longpole.run(limited, status=4)
    [step] = result["steps"]
    assert "0.02 CPUs throttled 1 of 1 agent (client-1)" in warnings(result)["cpu_quota"]
    assert "CPU quota" in step["disturbed"] and step["cpu_quota"]["throttled_periods"] > 10


def test_agents_without_io_uring_are_named(longpole):
    result = longpole.run(plan(seccomp="no-io-uring.json"), user="admin")
    assert "2 of 2 agents (client-1, client-2)" in warnings(result)["no_io_uring"]


def test_it_runs_from_inside_a_pod(applied):
    text = yaml.safe_dump(plan(agents=1))
    applied(yaml.safe_dump({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "desk", "namespace": "tenant"},
        "spec": {"serviceAccountName": "tenant", "restartPolicy": "Never",
                 "securityContext": {"runAsNonRoot": True, "runAsUser": 1000,
                                     "seccompProfile": {"type": "RuntimeDefault"}},
                 "containers": [{
                     "name": "main", "image": "lab/desk:1", "workingDir": "/tmp",
                     "env": [{"name": "PLAN", "value": text},
                             {"name": "XDG_STATE_HOME", "value": "/tmp"}],
                     "command": ["sh", "-c", 'echo "$PLAN" >p.yaml; longpole run p.yaml --json '
                                 '2>log || tail -n 5 log'],
                     "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}},
                     "securityContext": {"allowPrivilegeEscalation": False,
                                         "capabilities": {"drop": ["ALL"]}}}]}}))
    kubectl("wait", "-n", "tenant", "pod/desk", "--for", "jsonpath={.status.phase}=Succeeded",
            "--timeout", "120s")
    assert json.loads(kubectl("logs", "-n", "tenant", "desk"))["steps"][0]["jobs"][0]["ok"] == 100


def test_a_dry_run_only_reads_and_rehearses(longpole):
    audit = Path(os.environ["LAB_STATE"], "cluster/log/audit.log")
    start = audit.stat().st_size
    for example in ("pod-to-pod", "storage"):
        longpole("run", REPOSITORY / f"examples/kubernetes/{example}.yaml", "--dry-run")
    calls = [json.loads(line) for line in audit.read_bytes()[start:].splitlines()]
    writes = [call["requestURI"] for call in calls if call["verb"] not in ("get", "list")
              and call.get("userAgent", "").startswith("longpole")]
    assert writes and all("dryRun=All" in uri or "accessreviews" in uri for uri in writes)


@pytest.mark.parametrize("fleet, words", [
    ({"agents": 10}, "pods: needs 21, and the quota tenant has 20 free"),
    ({"clients": {"cpu": "900m"}}, "requests.cpu: needs 2.1, and the quota tenant has 2 free"),
    ({"seccomp": "Unconfined"}, "violates PodSecurity"),
    ({"namespace": "default"}, "may not: create, get, patch, delete jobs.batch"),
    ({"clients": {"labels": {"a b": "c"}}}, "metadata.labels"),
])
def test_what_the_cluster_would_refuse_is_refused_first(longpole, fleet, words):
    assert words in longpole("run", longpole.plan(plan(**fleet)), status=2).stderr


def test_a_quota_on_limits_gets_limits(longpole, applied):
    applied("---\n{apiVersion: v1, kind: ResourceQuota, metadata: {name: limits,"
            " namespace: tenant}, spec: {hard: {limits.cpu: 3, limits.memory: 2Gi}}}")
    kubectl("wait", "-n", "tenant", "quota/limits", "--for", "jsonpath={.status.used}")
    outcome = longpole("run", longpole.plan(plan(agents=1)), "--dry-run")
    assert "limits.cpu: needs 3, and the quota limits has 3 free" in outcome.stdout


def test_a_scoped_quota_counts(longpole, applied):
    applied("---\n{apiVersion: v1, kind: ResourceQuota, metadata: {name: few, namespace: tenant},"
            " spec: {hard: {pods: 2}, scopeSelector: {matchExpressions:"
            " [{scopeName: PriorityClass, operator: DoesNotExist}]}}}")
    kubectl("wait", "-n", "tenant", "quota/few", "--for", "jsonpath={.status.used}")
    assert "the quota few has 2 free" in longpole("run", longpole.plan(plan()), status=2).stderr


def test_labels_reach_every_object(longpole):
    run = longpole.start("run", longpole.plan(plan(duration="3s", labels={"team": 7})))
    run.wait_until(lambda: "prepare" in run.stderr, "the agents")
    assert len(items("jobs,secrets,pods", "-n", "tenant", "-l", "team=7")) == 7
    run.wait()


def test_429_is_waited_out_and_timed_apart(longpole, applied):
    applied((Path(__file__).parent / "throttle.yaml").read_text())
    time.sleep(2)
    result = longpole.run(plan(agents=4), timeout=180)
    assert result["steps"][0]["jobs"][0]["ok"] == 400
    assert "429" in warnings(result)["api_throttled"]


def test_grow_makes_and_removes_each_kind(longpole):
    result = longpole.measure("grow", REPOSITORY / "examples/kubernetes/tenants.yaml", "--set",
                              "count=3", user="admin", status=(0, 4), timeout=180)
    assert result["status"] == "complete"


def test_grow_takes_a_file_of_manifests_and_leaves_none(longpole):
    (longpole.dir / "app.yaml").write_text("""
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: "class-{n}"}
value: {n}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-{n}
spec:
  replicas: {n}
  selector: {matchLabels: {app: "{n}"}}
  template:
    metadata: {labels: {app: "{n}"}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: main, image: "lab/pause:1"}]
""")
    ready = "kubectl get deployments -A -o jsonpath={.items[*].status.readyReplicas} >>ready"
    grow = {"count": 2, "add": [
        {"name": "app", "kubernetes": "manifest_create", "with": {"file": "app.yaml"}},
        {"name": "claim", "kubernetes": "claim_create", "with": {"size": "1MiB"}, "save": "claim"},
        {"name": "user", "kubernetes": "pod_create",
         "with": {"image": "lab/pause:1", "claim": "{claim}"}},
        {"name": "look", "run": ["sh", "-c", f"{ready}; echo >>ready"]}]}
    longpole("grow", longpole.plan(grow), user="admin", status=(0, 4), timeout=120)
    assert (longpole.dir / "ready").read_text() == "1\n1 2\n"


def test_grow_never_deletes_what_was_there(longpole, applied):
    mine = {"apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"name": "mine", "namespace": "tenant"}}
    applied(json.dumps(mine))
    grow = {"count": 1, "add": [
        {"name": "map", "kubernetes": "manifest_create", "with": {"manifest": mine}}]}
    assert "already exists" in longpole("grow", longpole.plan(grow), status=3).stderr
    assert "mine" in [item["metadata"]["name"] for item in items("configmaps", "-n", "tenant")]


def test_clients_keep_off_their_servers_nodes(longpole):
    run = longpole.start("run", longpole.plan(plan(duration="3s", agents=1, servers=on_node(1))))
    run.wait_until(lambda: "prepare" in run.stderr, "the agents")
    assert pods()["client-1"]["spec"]["nodeName"] == "node-2"
    run.wait()
