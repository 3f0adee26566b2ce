"""The lab's cluster as its administrator sees it, through kubectl."""

import json
import subprocess

import yaml

KINDS = "namespaces,jobs,pods,services,secrets,configmaps,deployments,pvc,pv,priorityclasses"


def kubectl(*args, input=None):
    return subprocess.run(["kubectl", *args], input=input, check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def items(kinds, *args):
    return json.loads(kubectl("get", kinds, "-o", "json", *args))["items"]


def inventory():
    return sorted((item["kind"], item["metadata"].get("namespace", ""), item["metadata"]["name"])
                  for item in items(KINDS, "--all-namespaces"))


def create(*objects):
    kubectl("create", "-f", "-", input=yaml.safe_dump_all(objects))


def pods():
    """The runs' pods by the end of their names: {"client-1": pod}."""
    found = items("pods", "--all-namespaces", "-l", "app.kubernetes.io/name=longpole")
    return {pod["metadata"]["name"].split("-", 4)[4]: pod for pod in found}


def plan(job=None, duration="1s", **fleet):
    return {"duration": duration, "shards": 1,
            "jobs": [job or {"name": "web", "type": "http", "rate": 100, "body_size": "1kB"}],
            "limits": {"shortfall": "100%", "backlog": "100%"},
            "fleet": {"provider": "kubernetes", "agents": 2, **fleet}}


def on_node(number):
    return {"node_selector": {"kubernetes.io/hostname": f"node-{number}"}}
