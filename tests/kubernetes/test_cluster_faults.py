"""What is reported, and what is left, when things go wrong. conftest.py checks the second."""

import json
import signal
import subprocess
import time

import pytest

from lab_cluster import create, inventory, items, kubectl, on_node, plan, pods


def measuring(longpole, staged, **options):
    run = longpole.start("run", longpole.plan(staged), "-o", "r.json", **options)
    deadline = time.monotonic() + 90
    while "step 1/" not in run.stderr and '"due"' not in saved(longpole):
        assert run.popen.poll() is None and time.monotonic() < deadline, run.stderr
        time.sleep(0.1)
    return run


def saved(longpole):
    path = longpole.dir / "r.json"
    return path.read_text() if path.exists() else ""


def evict(pod):
    name = pod["metadata"]["name"]
    kubectl("create", "--raw", f"/api/v1/namespaces/tenant/pods/{name}/eviction", "-f", "-",
            input=json.dumps({"apiVersion": "policy/v1", "kind": "Eviction",
                              "metadata": {"name": name}}))


@pytest.mark.parametrize("fleet, words", [
    ({"clients": {"node_selector": {"rack": "none"}}}, "didn't match Pod's node affinity/selector"),
    ({"clients": {"image": "lab/absent:1"}}, "lab/absent:1"),
    ({"clients": {"memory_limit": "6Mi"}}, "ran out of memory (OOMKilled); its limit is 6Mi"),
    ({"image": "lab/busybox:1"}, "the image has no redis-server"),
    ({"clients": {"storage_class": "absent"}}, 'storageclass.storage.k8s.io "absent" not found'),
])
def test_a_pod_that_cannot_start_is_reported_quickly(longpole, fleet, words):
    job = {"name": "disk", "type": "randread", "data_size": "1MiB"}
    staged = plan(job, agents=1, schedule_timeout="3s", **fleet)
    assert words in longpole("run", longpole.plan(staged), status=3, timeout=45).stderr


def test_an_evicted_agent_is_named_and_the_rest_is_kept(longpole):
    run = measuring(longpole, plan(duration="8s"))
    evict(pods()["client-2"])
    result = run.wait(3).result
    assert "client-2" in result["error"] and "was evicted" in result["error"]
    kept = {source["agent"]: source["ok"] for source in result["steps"][0]["jobs"][0]["sources"]}
    assert kept["client-1"] == 800 > kept["client-2"]


def test_an_evicted_server_is_no_verdict_on_the_network(longpole):
    run = measuring(longpole, plan(duration="6s", agents=1))
    evict(pods()["server-1"])
    result = run.wait(3).result
    assert "server-1" in result["error"] and "was evicted" in result["error"]
    assert result["steps"][0]["partial"]


def test_a_lost_node_is_named_and_its_pods_are_removed(longpole):
    job = {"name": "disk", "type": "cpu", "rate": 10, "execution_time": "1ms"}
    run = measuring(longpole, plan(job, "6s", timeout="4s", redis_pod=on_node(1)))
    subprocess.run(["ip", "link", "set", "node-2", "down"], check=True)
    try:
        result = run.wait(3, timeout=90).result
    finally:
        subprocess.run(["ip", "link", "set", "node-2", "up"], check=True)
        kubectl("wait", "node/node-2", "--for", "condition=Ready", "--timeout", "120s")
    assert "its node, node-2, is lost" in result["error"]
    assert result["steps"][0]["agents"]["reported"] == 1


@pytest.mark.parametrize("moment", ["starting Redis", "starting the clients", "prepare"])
def test_ctrl_c_leaves_nothing(longpole, moment):
    before = inventory()
    run = longpole.start("run", longpole.plan(plan(duration="30s")))
    run.wait_until(lambda: moment in run.stderr, moment)
    run.signal(signal.SIGINT)
    run.wait(130)
    assert inventory() == before


@pytest.mark.parametrize("user", ["token", "admin"])
def test_cleanup_finishes_a_killed_run(longpole, user):
    before = inventory()
    run = measuring(longpole, plan(duration="30s", agents=1), user=user)
    run.signal(signal.SIGKILL)
    run.wait(-9)
    assert "-client-1" in longpole("cleanup", "--dry-run").stdout and inventory() != before
    longpole("cleanup", env={"KUBECONFIG": "/absent"})
    assert inventory() == before


@pytest.mark.parametrize("user", ["token", "admin"])
def test_the_deadline_is_put_off_while_the_run_lives_and_then_removes_it(longpole, user):
    run = measuring(longpole, plan(duration="60s", agents=1, deadline="6s"), user=user)
    time.sleep(8)
    assert [pod["status"]["phase"] for pod in pods().values()] == ["Running"] * 3
    run.signal(signal.SIGKILL)
    run.wait(-9)


def test_a_namespace_with_someone_elses_claim_is_spared(longpole):
    run = measuring(longpole, plan(duration="6s", agents=1), user="admin")
    namespace = pods()["redis"]["metadata"]["namespace"]
    create({"apiVersion": "v1", "kind": "PersistentVolumeClaim",
            "metadata": {"name": "mine", "namespace": namespace},
            "spec": {"accessModes": ["ReadWriteOnce"],
                     "resources": {"requests": {"storage": "1Mi"}}}})
    assert "persistentvolumeclaims/mine, which the run did not make" in run.wait(3).stderr
    time.sleep(5)  # For the garbage collector to do its worst.
    assert "deletionTimestamp" not in items("pvc", "-n", namespace)[0]["metadata"]
    kubectl("delete", "pvc/mine", "-n", namespace)
    longpole("cleanup")


def test_grow_says_why_a_deployment_is_not_ready(longpole):
    labels = {"app": "a"}
    manifest = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"},
                "spec": {"selector": {"matchLabels": labels}, "template": {
                    "metadata": {"labels": labels}, "spec": {"containers": [
                        {"name": "a", "image": "lab/absent:1", "imagePullPolicy": "Never"}]}}}}
    grow = {"count": 1, "add": [
        {"name": "a", "kubernetes": "manifest_create", "with": {"manifest": manifest}}]}
    assert "ErrImageNeverPull" in longpole("grow", longpole.plan(grow), user="admin",
                                           status=3).stderr
