#!/usr/bin/python3
"""Records what the lab's API server says, for tests/e2e/harness/cluster.py to replay:

    tests/lab/kubernetes-lab exec tests/kubernetes/record_replies.py
"""

import json
import os
import subprocess
import time
from pathlib import Path

import yaml
from lab_cluster import create, kubectl

PODS = "/api/v1/namespaces/tenant/pods"
CONFIG = yaml.safe_load(Path(os.environ["LAB_KUBECONFIGS"], "token.yaml").read_text())


def ask(path, body=None, token=CONFIG["users"][0]["user"]["token"]):
    return json.loads(subprocess.check_output([
        "curl", "-s", "--cacert", f"{os.environ['LAB_STATE']}/cluster/pki/ca.crt",
        "-H", f"Authorization: Bearer {token}", "-H", "Content-Type: application/json",
        *(["-d", json.dumps(body)] if body else []),
        CONFIG["clusters"][0]["cluster"]["server"] + path]))


def pod(name, image="lab/busybox:1", command="sleep 600", cpu="1m", **spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "tenant"},
            "spec": {"restartPolicy": "Never", "terminationGracePeriodSeconds": 5,
                     "securityContext": {"runAsNonRoot": True, "runAsUser": 1000,
                                         "seccompProfile": {"type": "RuntimeDefault"}},
                     "containers": [{
                         "name": "main", "image": image, "command": ["sh", "-c", command],
                         "terminationMessagePolicy": "FallbackToLogsOnError",
                         "resources": {"requests": {"cpu": cpu, "memory": "4Mi"}},
                         "securityContext": {"allowPrivilegeEscalation": False,
                                             "capabilities": {"drop": ["ALL"]}}}], **spec}}


def main():
    pods = [pod("running"), pod("evicted"), pod("unschedulable", nodeSelector={"rack": "none"}),
            pod("no-image", "lab/absent:1"), pod("failed", command="echo it broke; exit 1")]
    create(*pods)
    time.sleep(20)
    ask(f"{PODS}/evicted/eviction",
        {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "evicted"}})
    names = [each["metadata"]["name"] for each in pods]
    replies = {"statuses": {name: ask(f"{PODS}/{name}")["status"] for name in names}}
    replies["refusals"] = {
        "exists": ask(PODS, pod("running")), "absent": ask(f"{PODS}/absent"),
        "rights": ask("/api/v1/nodes"), "token": ask(PODS, token="wrong"),
        "security": ask(PODS, pod("loose", securityContext={})),
        "quota": ask(PODS, pod("large", cpu="50")),
    }
    kubectl("delete", "pods", "-n", "tenant", "--ignore-not-found", *names)
    time.sleep(2)
    replies["version"] = ask("/version")
    replies["quota"] = ask("/api/v1/namespaces/tenant/resourcequotas/tenant")["status"]
    replies["resources"] = [{key: resource[key] for key in ("name", "kind", "namespaced")}
                            for resource in ask("/api/v1")["resources"]]
    path = Path(__file__).parents[1] / "e2e/harness/cluster_replies.json"
    path.write_text(json.dumps(replies, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
