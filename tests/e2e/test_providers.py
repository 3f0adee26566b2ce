"""The local and netns providers: what they make, how it is guarded, and that it goes again."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.binary import BINARY
from harness.fleet import REDIS, needs_redis
from harness.journals import (await_processes, command_line, journal_lines, processes, runs)
from harness.namespaces import kernel_refusal
from harness.stalls import HoldLoad
from harness.waiting import wait_until

pytestmark = needs_redis

BODY_BYTES = 20000
NOBODY = 65534


def web_plan(provider, agents=2, duration="500ms", **job):
    return {"duration": duration, "shards": 1, "limits": {"shortfall": "none"},
            "fleet": {"provider": provider, "agents": agents},
            "jobs": [{"name": "web", "type": "http", "rate": 100, "parallelism": 2,
                      "timeout": "30s", "body_size": BODY_BYTES, **job}]}


@pytest.fixture(params=["local", "netns"])
def provider(request):
    if request.param == "netns":
        request.getfixturevalue("namespaces")
    return request.param


def test_a_redis_6_gets_rules_that_it_understands(longpole, tmp_path, provider):
    """The Redis at hand says that it is 6.2 and, as that does, refuses rules for reading alone."""
    program = tmp_path / "bin/redis-server"
    program.parent.mkdir()
    program.write_text(f"""#!/bin/sh
        [ "$1" != --version ] || exec echo Redis server v=6.2.7 sha=00000000:0
        ! grep %R "$1" && exec {REDIS} "$@"
    """)
    program.chmod(0o755)

    result = longpole.run(web_plan(provider, duration="100ms"),
                          env={"PATH": f"{program.parent}:{os.environ['PATH']}"})

    assert result["steps"][0]["agents"]["reported"] == 2


def test_a_dry_run_says_what_would_be_made_and_makes_nothing(longpole, state_folder, provider):
    outcome = longpole("run", longpole.plan(web_plan(provider, 3)), "--dry-run")
    assert "private Redis" in outcome.stdout
    assert re.search(r"3 (agent processes|servers in 10\.2)", outcome.stdout)
    assert not list(state_folder.iterdir()) and longpole.files() == ["plan.yaml"]


def test_the_largest_fleet_is_staged_once_and_removed_in_reverse(longpole, state_folder, provider):
    plan = {**web_plan(provider, 1, "100ms"), "steps": {"vary": "agents", "values": [1, 2, 3]}}
    records = {record["id"]: record for record in longpole.run(plan)["staging"]}
    starts = [each for each in records.values() if each["operation"] == "agent_start"]
    assert [each["scale"] for each in starts] == [1, 2, 3]
    for record in records.values():
        assert not record["failed"]
        assert record["ready_s"] <= record["start_s"] <= record["finish_s"]
        assert all(records[id]["finish_s"] <= record["ready_s"] for id in record["depends_on"])
    stops = [each["operation"] for each in records.values() if each["teardown"]]
    servers = ["server_stop"] * 3 if provider == "netns" else []
    assert stops == ["agent_stop"] * 3 + servers + ["redis_stop"]
    assert not list(state_folder.iterdir())


def test_ctrl_c_leaves_nothing(longpole, state_folder, provider):
    process = longpole.start("run", longpole.plan(web_plan(provider, duration="10min")))
    pids = await_processes(process, state_folder, "agent-2" if provider == "local" else "client-2")
    process.signal(signal.SIGINT)
    assert process.wait(130).result["status"] == "interrupted"
    assert not any(map(runs, pids.values())) and not list(state_folder.iterdir())


def ask(port, *commands):
    """The first line of the reply to each inline command, on one connection."""
    with socket.create_connection(("127.0.0.1", port)) as link, link.makefile("rw") as stream:
        replies = []
        for command in commands:
            print(command, end="\r\n", file=stream, flush=True)
            replies.append(stream.readline().split()[0])
        return replies


def listening_addresses(port):
    rows = [line.split() for name in ("tcp", "tcp6") if Path("/proc/net", name).exists()
            for line in Path("/proc/net", name).read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")]


def test_the_private_redis_is_closed_to_all_but_its_two_users(longpole, state_folder):
    process = longpole.start("run", longpole.plan(web_plan("local", 1, "10min")),
                             env={"OS_PASSWORD": "of-the-cloud"})
    pids = await_processes(process, state_folder, "agent-1")
    port = int(re.search(r"127\.0\.0\.1:(\d+)", " ".join(command_line(pids["agent-1"])))[1])
    variables = Path(f"/proc/{pids['agent-1']}/environ").read_text()
    password = re.search(r"LONGPOLE_REDIS_PASSWORD=(\w{48})", variables)[1]

    assert listening_addresses(port) == [f"0100007F:{port:04X}"]
    assert ask(port, "PING", f"AUTH coordinator {password}") == ["-NOAUTH", "-WRONGPASS"]
    assert ask(port, f"AUTH agent {password}", "GET longpole:down:x", "SET longpole:down:x 1",
               "XADD longpole:down:x * a b") == ["+OK", "$-1", "-NOPERM", "-NOPERM"]
    assert "of-the-cloud" not in variables
    written = "".join(path.read_text() for path in state_folder.rglob("*") if path.is_file())
    assert password not in written + "".join(command_line(pids["agent-1"]))
    process.signal(signal.SIGTERM)
    process.wait(143)


@pytest.mark.parametrize("login, variable, shown", [
    (":p%40ss@", "", ""), ("default:p%40ss@", "", "default@"), ("p%40ss@", "", ""),
    ("default@", "p@ss", "default@"), ("default:@", "p@ss", "default@"), ("", "p@ss", "")])
def test_local_agents_get_the_users_redis_without_its_password_showing(
        longpole, state_folder, tmp_path, login, variable, shown):
    path, held = tmp_path / "s", HoldLoad(tmp_path)
    with subprocess.Popen([REDIS, "--port", "0", "--unixsocket", path, "--save", "",
                           "--requirepass", "p@ss"], stdout=subprocess.DEVNULL) as redis:
        try:
            wait_until(path.exists, "Redis")
            plan = {**web_plan("local", 1, "100ms"), "probes": [held.probe]}
            plan["fleet"]["redis"] = f"redis://{login}localhost?socket={path}"
            process = longpole.start("run", longpole.plan(plan),
                                     env={"LONGPOLE_REDIS_PASSWORD": variable})
            pids = await_processes(process, state_folder, "agent-1")
            assert list(pids) == ["agent-1"]
            # As it starts, the agent hides a login that could be a password.
            assert {f"redis://{each}localhost?socket={path}" for each in (shown, shown and "***@")
                    } & set(command_line(pids["agent-1"]))
            held.release()
            assert process.wait().result["steps"][0]["jobs"][0]["ok"] == 10
        finally:
            redis.kill()


def test_a_missing_or_failing_redis_is_named(longpole, state_folder, tmp_path):
    plan = longpole.plan(web_plan("local"))
    only_here = {"PATH": str(tmp_path)}
    assert "nor valkey-server" in longpole("run", plan, env=only_here, status=(2, 3)).stderr
    (tmp_path / "valkey-server").write_text("#!/bin/sh\necho no such directive\nexit 1\n")
    (tmp_path / "valkey-server").chmod(0o755)
    outcome = longpole("run", plan, env=only_here, status=3)
    assert "redis exited with status 1, saying: no such directive" in outcome.stderr
    assert not list(state_folder.iterdir())


def test_a_killed_agent_is_explained_and_its_folder_removed(longpole, state_folder, storage):
    plan = {"storage": str(storage), "duration": "10min", "shards": 1,
            "fleet": {"provider": "local", "agents": 1, "timeout": "4s"},
            "jobs": [{"name": "make", "type": "create", "rate": 100}]}
    process = longpole.start("run", longpole.plan(plan))
    process.wait_until(lambda: list(storage.glob("longpole-*/*/*")), "a file")
    os.kill(processes(state_folder)["agent-1"], signal.SIGKILL)
    assert "killed by signal 9" in process.wait(3).stderr
    assert not list(storage.iterdir()) and not list(state_folder.iterdir())


def port_counters(text):
    """{device: (bytes received, bytes sent)} from /proc/net/dev."""
    rows = [line.replace(":", " ").split() for line in text.splitlines()[2:]]
    return {row[0]: (int(row[1]), int(row[9])) for row in rows}


def test_the_routers_counters_show_each_pairs_traffic(longpole, state_folder, namespaces):
    # The second step has a second pair, so the first pair carries twice as much.
    load = HoldLoad(longpole.dir)
    plan = {**web_plan("netns", duration="1s"), "steps": {"vary": "agents", "values": [1, 2]},
            "probes": [load.probe]}
    process = longpole.start("run", longpole.plan(plan))
    pids = await_processes(process, state_folder, "client-2")
    with ExitStack() as held:  # An open namespace, and its links, outlast the run.
        spaces = {os.fstat(held.enter_context(open(f"/proc/{pid}/ns/net")).fileno()).st_ino
                  for pid in [os.getpid(), *pids.values()]}
        devices = held.enter_context(open(f"/proc/{pids['redis']}/net/dev"))
        snmp = held.enter_context(open(f"/proc/{pids['redis']}/net/snmp"))
        load.release()
        result = process.wait().result
        ports = port_counters(devices.read())
        ip = dict(zip(snmp.readline().split(), snmp.readline().split()))

    assert len(spaces) == 6  # This test's, the router's, and one for each host.
    assert not set(port_counters(Path("/proc/net/dev").read_text())) & {"client-1", "server-1"}
    assert [step["jobs"][0]["ok"] for step in result["steps"]] == [100, 200]
    for pair, replies in ((1, 200), (2, 100)):
        from_server, to_client = ports[f"server-{pair}"][0], ports[f"client-{pair}"][1]
        assert replies * BODY_BYTES < from_server <= to_client < 1.2 * replies * BODY_BYTES
    assert int(ip["ForwDatagrams"]) >= 2 * 300


def test_netns_changes_nothing_of_the_machines_own_network(longpole, namespaces):
    """The machine here is a namespace of the test's, in which nothing else changes anything."""
    look = ("ip -d link; ip address; ip route show table all; ip rule; ip neighbour; "
            "grep -r . /proc/sys/net/ipv4/conf /proc/sys/net/ipv4/ip_forward")
    (longpole.dir / "look").write_text(look)
    plan = {**web_plan("netns", duration="100ms"), "probes": [
        {"name": "look", "run": ["sh", "-c", "sh look >during"], "within": "30s", "every": "1h"}]}
    subprocess.run(["unshare", "-Urn", "sh", "-ec", 'sh look >before; "$@"; sh look >after', "sh",
                    BINARY, "run", longpole.plan(plan)], cwd=longpole.dir, timeout=60, check=True)
    before, during, after = ((longpole.dir / name).read_text()
                             for name in ("before", "during", "after"))
    assert "ip_forward" in before and before == during == after


def test_a_killed_netns_run_leaves_no_process_to_hold_a_namespace(longpole, state_folder,
                                                                  namespaces):
    process = longpole.start("run", longpole.plan(web_plan("netns", duration="10min")))
    pids = await_processes(process, state_folder, "client-2")
    assert set(pids) == {"redis", "server-1", "server-2", "client-1", "client-2"}
    process.signal(signal.SIGKILL)
    wait_until(lambda: not any(map(runs, pids.values())), "the orphans to end by themselves")
    assert longpole("cleanup").stdout.startswith("Removed 1 thing")  # The folder of logs.
    assert not list(state_folder.iterdir())


def test_netns_needs_no_root(namespaces):
    if os.geteuid() != 0:
        pytest.skip("the other tests of netns already ran without root")
    nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    if refusal := kernel_refusal(**nobody):
        pytest.skip(f"users may not make namespaces here: {refusal}")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chown(folder, NOBODY, NOBODY)
        outcome = subprocess.run(
            [shutil.copy(BINARY, folder), "run", "-", "--json"], input=str(web_plan("netns")),
            env={**os.environ, "LONGPOLE_STATE_DIR": f"{folder}/state"}, cwd=folder,
            capture_output=True, text=True, timeout=60, **nobody)
        assert outcome.returncode == 0, outcome.stderr
        assert re.search(r'"ok": 100,', outcome.stdout)
        assert not journal_lines(Path(folder, "state"))


def test_netns_says_what_it_needs_where_namespaces_are_forbidden(longpole, state_folder):
    if kernel_refusal():
        command = []
    else:  # The limit is the new user namespace's own.
        command = ["unshare", "-Ur", "sh", "-c",
                   'echo 0 >/proc/sys/user/max_net_namespaces && exec "$@"', "sh"]
    command += [BINARY, "run", longpole.plan(web_plan("netns")), "--dry-run"]
    outcome = subprocess.run(command, cwd=longpole.dir, capture_output=True, text=True, timeout=60)
    if "Read-only" in outcome.stderr or (command[0] == BINARY and outcome.returncode == 0):
        pytest.skip("namespaces cannot be forbidden here")
    assert outcome.returncode in (2, 3)
    assert "either root or a kernel that lets users make namespaces" in outcome.stderr


def test_netns_refuses_a_url_that_its_clients_cannot_reach(longpole, refusing_url):
    plan = {**web_plan("netns"), "jobs": [{"name": "web", "type": "http", "url": refusing_url}]}
    outcome = longpole("run", longpole.plan(plan), status=2)
    assert "netns clients reach only their own servers" in outcome.stderr


def test_redis_has_a_session_of_its_own_so_that_agents_cannot_starve_it(longpole, state_folder):
    run = longpole.start("run", longpole.plan(web_plan("local", duration="60s")))
    pids = await_processes(run, state_folder, "agent-2")
    assert os.getsid(pids["redis"]) == pids["redis"] != os.getsid(pids["agent-2"])
    run.signal(signal.SIGINT)
    run.wait(130)
