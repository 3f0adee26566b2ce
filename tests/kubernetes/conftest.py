"""Tests against the real Kubernetes of tests/lab/. `scripts/test --kubernetes` runs them inside
it, one at a time, since each compares the whole cluster before and after."""

import ctypes
import os
import sys
import time
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness.binary import Longpole  # noqa: E402
from lab_cluster import inventory, kubectl  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def inside_the_lab():
    if "LAB_KUBECONFIGS" not in os.environ:
        pytest.skip("needs the Kubernetes lab: run scripts/test --kubernetes")


@pytest.fixture(autouse=True)
def nothing_is_left():
    """Volumes go a moment after their claims, and a test may wait for a deadline."""
    before = inventory()
    yield
    deadline = time.monotonic() + 60
    while inventory() != before and time.monotonic() < deadline:
        time.sleep(0.5)
    assert inventory() == before


@pytest.fixture
def applied():
    """Creates the objects of a YAML text, and deletes them after the test."""
    texts = []

    def apply(text):
        texts.append(text)
        kubectl("create", "-f", "-", input=text)
    yield apply
    for text in reversed(texts):
        kubectl("delete", "--ignore-not-found", "-f", "-", input=text)


def go_outside():
    pid = Path(os.environ["LAB_STATE"], "cluster/outside.pid").read_text().strip()
    assert ctypes.CDLL(None).setns(os.open(f"/proc/{pid}/ns/net", os.O_RDONLY), 0) == 0


class AtADesk(Longpole):
    """It reaches only the API server, and is by default the tenant."""

    def start(self, *args, user="token", **options):
        env = {"KUBECONFIG": f"{os.environ['LAB_KUBECONFIGS']}/{user}.yaml",
               "LONGPOLE_STATE_DIR": str(self.dir / "state"), **options.pop("env", {})}
        return super().start(*args, env=env, preexec_fn=go_outside, **options)


@pytest.fixture
def longpole(tmp_path):
    runner = AtADesk(tmp_path)
    yield runner
    runner.close()
