"""Whether the netns provider can run here."""

import shutil
import subprocess

import pytest


def kernel_refusal(**popen):
    """Asks util-linux and iproute2, so that a fault of ours cannot pass for a reason to skip."""
    if not (shutil.which("unshare") and shutil.which("ip")):
        return "unshare or ip is not installed"
    probe = subprocess.run(["unshare", "-Urn", "ip", "link", "add", "v0", "type", "veth"],
                           capture_output=True, text=True, cwd="/", **popen)
    return probe.returncode and probe.stderr


@pytest.fixture
def namespaces():
    if refusal := kernel_refusal():
        pytest.skip(f"no namespaces with veth devices here: {refusal}")
