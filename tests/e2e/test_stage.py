"""`longpole stage`, and runs on the fleet that it holds."""

import http.client
import os
import re
import signal
import subprocess
import uuid
from contextlib import closing, suppress
from pathlib import Path

import pytest

from harness.binary import BINARY
from harness.cloud import cloud, no_cloud  # noqa: F401
from harness.cloud_plans import fleet_plan
from harness.fleet import needs_redis
from harness.namespaces import namespaces  # noqa: F401
from harness.plans import disk_job, http_job, plan

pytestmark = needs_redis
FLEET = {"provider": "local", "agents": 2}


def stage(longpole, document, *flags):
    name = uuid.uuid4().hex
    holder = longpole.start("stage", longpole.plan(document), "--name", name, *flags)
    holder.wait_until(lambda: "The fleet is staged" in holder.stdout, "staging")
    holder.run = ("run", "plan.yaml", "--staged", name)
    return holder


def children(process):
    return sorted(int(pid) for task in Path(f"/proc/{process.pid}/task").iterdir()
                  for pid in (task / "children").read_text().split())


def answered(result):
    return [job["ok"] for job in result["steps"][0]["jobs"]]


def test_runs_with_their_own_values_and_environment_share_the_agents(longpole, http_server,
                                                                     state_folder):
    server = http_server()
    job = http_job(server.url + "{{env.WHO}}", limit=5, parallelism=1)
    os.environ["WHO"] = "stage"
    try:
        holder = stage(longpole, plan(job, duration="30s", fleet=FLEET))
    finally:
        del os.environ["WHO"]
    staged = children(holder)
    first = longpole.measure(*holder.run, env={"WHO": "first"})
    second = longpole.measure(*holder.run, "--set", "web.limit=7", "--set", "agents=1",
                              env={"WHO": "second"})
    assert (answered(first), answered(second)) == ([10], [7])
    assert first["run_id"] != second["run_id"]
    assert [request.path for request in server.requests] == ["/first"] * 10 + ["/second"] * 7
    assert children(holder) == staged and len(staged) == 3  # Redis and two agents.

    holder.signal(signal.SIGINT)
    holder.wait()
    assert not any(Path(f"/proc/{pid}").exists() for pid in staged)
    assert list(state_folder.rglob("*.journal")) == []


def test_what_was_not_staged_is_refused_and_the_fleet_stays(longpole, storage):
    holder = stage(longpole, plan(http_job(limit=3), duration="30s", fleet=FLEET))
    for change, words in (("agents=3", "with 2 agents, and this run needs 3"),
                          ("fleet.timeout=20s", "with other keys under fleet"),
                          ("web.url=http://127.0.0.2:1/", "send load to 127.0.0.2"),
                          ("fleet=null", "the plan has no fleet")):
        assert words in longpole(*holder.run, "--set", change, status=2).stderr
    disk = longpole.plan(plan(disk_job(), storage="storage", fleet=FLEET), "disk.yaml")
    assert "without the storage" in longpole("run", disk, *holder.run[2:], status=2).stderr
    assert "staged already" in longpole("stage", "plan.yaml", "--name", holder.run[3],
                                        status=2).stderr
    assert answered(longpole.measure(*holder.run)) == [6]


def test_a_plan_that_the_agents_refuse_leaves_the_fleet_staged(longpole, namespaces):  # noqa: F811
    """They alone can tell that the data does not fit, and they alone run the script."""
    (longpole.dir / "good.lua").write_text("")
    (longpole.dir / "bad.lua").write_text("function init() error('as the test wants') end")
    holder = stage(longpole, plan(http_job(limit=3, script="good.lua"), disk_job(limit=2),
                                  duration="30s", fleet={**FLEET, "provider": "netns"}))
    for change, words in (("reads.data_size=1000TB", "agent client-"),
                          ("web.script=bad.lua", "as the test wants")) * 2:
        stderr = longpole(*holder.run, "--set", change, status=3).stderr
        assert words in stderr and "torn down" not in stderr
        assert answered(longpole.measure(*holder.run)) == [6, 4]


def test_staging_can_be_watched(longpole):
    holder = stage(longpole, plan(http_job(limit=3), duration="30s", fleet=FLEET),
                   "--listen", "127.0.0.1:0")
    assert answered(longpole.measure(*holder.run)) == [6]
    port = re.search(r"127.0.0.1:(\d+)/", holder.stderr)[1]
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", "/api/v1/run")
        assert b"the fleet is staged" in connection.getresponse().read()
    holder.signal(signal.SIGINT)
    holder.wait()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_ends_the_run_and_not_the_fleet(longpole, http_server, number):
    server = http_server()
    holder = stage(longpole, plan(http_job(server.url, rate=50), duration="10min", fleet=FLEET))
    run = longpole.start(*holder.run, "-o", "long.json")
    run.wait_until(lambda: server.requests, "load")
    run.signal(number)
    run.popen.wait(30)
    assert run.popen.returncode == (130 if number == signal.SIGINT else -number)
    assert answered(longpole.measure(*holder.run, "--set", "web.limit=4")) == [8]
    stopped = longpole.load("long.json")
    assert stopped["status"] == "interrupted"
    assert stopped["steps"][0]["jobs"][0]["rate"] == pytest.approx(100)


def test_agents_remove_their_files_after_each_run(longpole, storage):
    holder = stage(longpole, plan(disk_job(limit=9), duration="30s", storage="storage",
                                  fleet=FLEET))

    def open_files():
        links = [link for pid in children(holder) for link in Path(f"/proc/{pid}/fd").iterdir()]
        return [link for link in links if str(storage) + "/" in os.path.realpath(link)]

    for size in ("4MiB", "8MiB"):
        assert answered(longpole.measure(*holder.run, "--set", f"reads.data_size={size}")) == [18]
        assert open_files() == []


def agent_of(holder):
    return next(pid for pid in children(holder)
                if b"--fleet" in Path(f"/proc/{pid}/cmdline").read_bytes())


def test_an_agent_lost_in_a_run_fails_it_and_ends_the_fleet(longpole, http_server):
    """The plan still asked for the load of both."""
    server = http_server()
    phases = [{"name": "low", "duration": "1s", "rate": 20},
              {"name": "high", "duration": "3s", "rate": 40}]
    document = plan(http_job(server.url, phases=phases),
                    fleet={**FLEET, "timeout": "2s", "interval": "100ms"})
    del document["duration"]
    holder = stage(longpole, document)
    run = longpole.start(*holder.run, "--json")
    run.wait_until(lambda: len(server.requests) > 15, "load")
    os.kill(agent_of(holder), signal.SIGKILL)
    result = run.wait(3).result
    assert "the staged fleet is being torn down: it lost an agent" in run.stderr
    (row,) = result["steps"][0]["jobs"]
    assert (result["status"], row["rate"]) == ("incomplete", pytest.approx(70))
    assert [phase["rate"] for phase in row["phases"]] == pytest.approx([40, 80])
    assert "torn down" in holder.wait(3).stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_fleet_that_lost_an_idle_agent_sends_no_load(longpole, http_server, number):
    server = http_server()
    timeout = "10min" if number == signal.SIGKILL else "2s"
    holder = stage(longpole, plan(http_job(server.url, rate=10),
                                  fleet={**FLEET, "timeout": timeout}))
    agent = agent_of(holder)
    os.kill(agent, number)
    refusal = longpole(*holder.run, status=(2, 3))  # 2 if the fleet noticed first.
    with suppress(ProcessLookupError):
        os.kill(agent, signal.SIGKILL)
    assert "has lost 1 of 2 agents" in refusal.stderr + holder.wait(3).stderr
    assert server.requests == []


def test_an_idle_fleet_notices_its_loss_without_a_run(longpole):
    holder = stage(longpole, plan(http_job(rate=10), fleet={**FLEET, "timeout": "10min"}))
    os.kill(agent_of(holder), signal.SIGKILL)
    assert "killed by signal 9" in holder.wait(3).stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_fleet_stays_after_a_loss_that_max_lost_allows(longpole, number):
    holder = stage(longpole, plan(http_job(limit=3), duration="30s",
                                  fleet={**FLEET, "timeout": "10min", "max_lost": "50%"}))
    agent = agent_of(holder)
    os.kill(agent, number)
    holder.wait_until(lambda: not Path(f"/proc/{agent}/cmdline").read_bytes(), "the agent's end")
    for _ in range(2):
        assert answered(longpole.measure(*holder.run, status=4)) == [3]


def test_a_run_has_its_own_umask_and_descriptors(longpole):
    holder = stage(longpole, plan(http_job(limit=3), duration="30s", fleet=FLEET))
    subprocess.run(
        ["bash", "-c", 'umask 077; "$0" run <(cat plan.yaml) --staged "$1" -o own.json '
         "--jsonl /dev/fd/3 3>&1 >/dev/null | cat >lines", BINARY, holder.run[3]],
        cwd=longpole.dir, check=True, timeout=60)
    assert answered(longpole.load("own.json")) == [6]
    assert (longpole.dir / "own.json").stat().st_mode & 0o777 == 0o600
    assert '"longpole_event":"end"' in (longpole.dir / "lines").read_text()
    for path in ("/dev/fd/3", "/dev/fd/70"):  # Neither may reach a file of the holder's.
        assert path in longpole(*holder.run, "--jsonl", path, status=2).stderr


def test_an_idle_fleet_is_torn_down(longpole):
    holder = stage(longpole, plan(http_job(), fleet=FLEET), "--idle", "1s")
    assert "no run came for 1s" in holder.wait().stderr
    assert "no fleet called" in longpole(*holder.run, status=2).stderr


def test_only_a_fleet_that_longpole_makes_can_be_staged(longpole):
    assert "has no fleet" in longpole("stage", longpole.plan(plan(http_job())), status=2).stderr
    static = plan(http_job(), fleet={"provider": "static", "redis": "redis://127.0.0.1:1"})
    assert "yours to start" in longpole("stage", longpole.plan(static), status=2).stderr


def test_staged_servers_serve_every_run(longpole, namespaces):  # noqa: F811
    holder = stage(longpole, plan(http_job(limit=5), duration="30s",
                                  fleet={**FLEET, "provider": "netns"}))
    assert [answered(longpole.measure(*holder.run)) for _ in range(2)] == [[10], [10]]
    assert "body_size" in longpole(*holder.run, "--set", "web.body_size=1", status=2).stderr
    holder.signal(signal.SIGTERM)
    holder.wait()


def test_the_live_pages_stop_ends_only_the_run(longpole):
    holder = stage(longpole, plan(http_job(rate=50), duration="10min", fleet=FLEET))
    for token in ("first-token", "second-token"):
        run = longpole.start(*holder.run, "--listen", "127.0.0.1:0", "-o", "r.json",
                             env={"LONGPOLE_TOKEN": token})
        port = run.wait_until(lambda: re.search(r"127.0.0.1:(\d+)/", run.stderr), "the address")[1]
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            connection.request("POST", "/api/v1/run/stop",
                               headers={"Authorization": f"Bearer {token}"})
            assert connection.getresponse().status == 202
        assert run.wait(130).result["status"] == "interrupted"
    assert answered(longpole.measure(*holder.run, "--set", "web.limit=4")) == [8]


def test_a_cloud_whose_servers_do_not_boot_is_left_clean(longpole, cloud,  # noqa: F811
                                                         state_folder):
    cloud.boot = "ERROR"
    outcome = longpole("stage", longpole.plan(fleet_plan()), "--name", uuid.uuid4().hex, status=3,
                       env={"OS_USERNAME": "admin"})
    assert "is staged" not in outcome.stdout
    assert cloud.calls("POST .*/servers") and cloud.calls("DELETE .*/servers")
    assert list(state_folder.rglob("*.journal")) == []
