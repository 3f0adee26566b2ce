"""However a run ends, the cloud is left as it was found: conftest.py compares it."""

import shutil
import signal
from contextlib import ExitStack

import pytest

from lab_api import NEUTRON
from lab_plans import LAB_WAIT_S, await_journal, example, operations, start


def both_loads():
    plan = example("east-west", servers={"flavor": {"ram": "256MiB"}}, clients={"volume": "1GB"})
    plan["jobs"].append({"name": "disk", "type": "randread", "data_size": "8MB"})
    return plan


@pytest.mark.parametrize("kind, count, keeps_journal", [
    ("project", 1, True),
    ("network", 1, True),
    ("router_interface", 1, True),
    ("server", 1, False),
    ("server", 3, True),
])
def test_cleanup_after_a_kill(longpole, kind, count, keeps_journal):
    """The kill comes as the request for the thing goes out, or with no journal just after it."""
    process = start(longpole, both_loads())
    run_id = await_journal(longpole, process, kind, count, answered=not keeps_journal)
    process.signal(signal.SIGKILL)
    process.popen.wait()
    longpole.check_for_secrets()
    if not keeps_journal:
        shutil.rmtree(longpole.dir / "state")

    longpole("cleanup", *([] if keeps_journal else [run_id, "--cloud", "lab"]), timeout=LAB_WAIT_S)

    assert not list(longpole.dir.glob("state/*.journal"))


def test_cleanup_spares_what_only_looks_like_the_runs(longpole, demo):
    process = start(longpole, example("storage", cloud="lab-demo", clients={"volume": "1GB"}))
    run_id = await_journal(longpole, process, "network", answered=True)
    process.signal(signal.SIGKILL)
    process.popen.wait()
    with ExitStack() as stack:
        for name, description in [(f"longpole-{run_id}-mine", "my own"),
                                  ("a-copy", f"longpole run {run_id}"),
                                  (f"longpole-{run_id}0-client", f"longpole run {run_id}0")]:
            made = demo("POST", f"{NEUTRON}/networks",
                        {"network": {"name": name, "description": description}})
            # This fails if it has gone.
            stack.callback(demo, "DELETE", f"{NEUTRON}/networks/{made['network']['id']}")

        assert f"longpole-{run_id}-client-network-1" in longpole("cleanup", "--dry-run").stdout
        assert f"longpole-{run_id}-client-network-1" in longpole(
            "cleanup", timeout=LAB_WAIT_S).stdout


def test_ctrl_c_during_staging_tears_down(longpole):
    process = start(longpole, example("storage", cloud="lab-demo", clients={"volume": "1GB"}))
    await_journal(longpole, process, "server", answered=True)
    process.signal(signal.SIGINT)
    result = process.wait(status=130, timeout=LAB_WAIT_S).result

    assert result["status"] == "interrupted"
    assert operations(result)["server_delete"] == 1


def test_a_guest_that_keeps_failing_ends_the_run_with_its_console(longpole):
    (longpole.dir / "broken").write_text("#!/bin/sh\necho 'no such CPU'; exit 1\n")
    plan = example("storage", cloud="lab-demo", agent_build="broken", boot_retries=1,
                   clients={"volume": "1GB"})
    result = start(longpole, plan).wait(status=3, timeout=LAB_WAIT_S).result

    assert "client-1: failed to boot 2 times" in result["error"]
    assert "no such CPU | longpole: boot failed: the agent build does not run" in result["error"]
    assert operations(result)["server_create"] == 3


def test_a_run_that_cannot_fit_is_refused(longpole):
    plan = longpole.plan(example("east-west", cloud="lab-demo", agents=5))

    assert 'needs 11 servers (10 free in project "demo")' in longpole("run", plan, status=2).stderr
