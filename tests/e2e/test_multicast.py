"""Multicast jobs: on loopback, and on the netns provider's bridge with faults that are planted."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.binary import BINARY
from harness.fleet import fleet, needs_redis, start_fleet  # noqa: F401
from harness.journals import await_processes
from harness.results import MS, warning_codes
from harness.stalls import HoldLoad

SIZE = 200


def feed(**keys):
    return {"name": "feed", "type": "multicast", "rate": 400, "packet_size": SIZE, **keys}


def plan_of(provider=None, agents=2, **keys):
    plan = {"duration": "500ms", "jobs": [feed(**keys)],
            "limits": {"errors": "none", "shortfall": "none", "backlog": "none"}}
    return {**plan, "fleet": {"provider": provider, "agents": agents}} if provider else plan


def rows(result):
    sent, received = result["steps"][-1]["jobs"]
    assert (sent["op"], received["op"]) == ("send", "receive")
    return sent, received


def points(longpole, op):
    events = map(json.loads, (longpole.dir / "live.jsonl").read_text().splitlines())
    return [event for event in events if event["longpole_event"] == "point" and event["op"] == op]


def counts(row):
    return {key: row["packets"][key] for key in ("receivers", "reordered", "duplicates")}


def test_alone_it_receives_each_packet_once_and_leaves_out_the_warm_up(longpole, backend):
    plan = {**plan_of(groups=25, ports=2), "warmup": "100ms", "backend": backend}
    sent, received = rows(longpole.run(plan))
    assert sent["ok"] == received["due"] == received["ok"] == 200
    assert received["warmup"]["sent"] == sent["warmup"]["sent"]
    assert counts(received) == {"receivers": 1, "reordered": 0, "duplicates": 0}
    assert received["packets"]["clock_error_ns"] == 0 and sent["packets"] is None


def test_jobs_on_one_group_count_only_their_own_packets_and_can_wait_for_each_other(longpole):
    jobs = [feed(name="a"), feed(name="b", rate=100), feed(name="c", after="b", duration="100ms")]
    (step,) = longpole.run({**plan_of(), "jobs": jobs})["steps"]
    assert [(row["due"], row["ok"]) for row in step["jobs"]] == [
        (count, count) for count in (200, 200, 50, 50, 40, 40)]


def test_what_our_own_socket_drops_is_not_called_lost(longpole):
    """Each batch is sent before the socket is read, and is far more than it holds."""
    result = longpole.run(plan_of(rate=640, batch=64, packet_size=8000, socket_buffer="16KiB"))
    sent, received = rows(result)
    assert received["due"] == sent["ok"] and set(received["errors"]) == {"receive_overflow"}
    assert any("socket_buffer" in warning["message"] for warning in result["warnings"])


def test_our_own_overflow_is_not_the_networks_limit(longpole):
    plan = plan_of(rate=640, batch=64, packet_size=8000, socket_buffer="16KiB")
    plan["limits"]["errors"] = "1%"
    (step,) = longpole("run", longpole.plan(plan), "-o", "result.json", status=4).result["steps"]
    assert "longpole was the limit" in step["disturbed"] and not step["broken_limits"]


def test_the_csv_has_the_packets_figures(longpole):
    _, received = rows(longpole("run", longpole.plan(plan_of()), "-o", "result.json").result)
    lines = longpole("report", "result.json", "--format", "csv").stdout.splitlines()
    assert [(line["op"], line["reordered"], line["duplicates"], line["jitter_max_ns"])
            for line in csv.DictReader(lines)] == [
        ("send", "", "", ""), ("receive", "0", "0", str(received["packets"]["jitter"]["max_ns"]))]


def test_ctrl_c_invents_no_loss(longpole):
    process = longpole.start("run", longpole.plan({**plan_of(), "duration": "10min"}))
    process.wait_until(lambda: any(
        int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", (shard / "status").read_text(),
                      re.M)[1]) > 200 for shard in process.shards()), "some load")
    process.signal(signal.SIGINT)
    sent, received = rows(process.wait(130).result)
    assert 0 < received["ok"] == received["due"] == sent["ok"]


@pytest.mark.parametrize("keys, message", [
    ({"group": "224.0.0.251"}, "group: 224.0.0.251 is in 224.0.0.0/23"),
    ({"group": "127.0.0.1"}, "is not an IPv4 multicast group"),
    ({"group": "ff05::1"}, "expected an IPv4 multicast group"),
    ({"group": "239.255.255.255", "groups": 2}, "groups: 240.0.0.0 is not"),
    ({"group": "232.1.1.1"}, "is source-specific"),
    ({"port": 65534, "ports": 2}, "beyond 65535"),
    ({"groups": 100, "ports": 100}, "at most 4096"),
    ({"groups": 100, "ports": 3, "rate": 20}, "only 200 packets, so some of the 300 streams"),
    ({"ttl": 33}, "ttl"),
    ({"packet_size": 47}, "packet_size"),
    ({"rate": None}, "needs one"),
    ({"limit": 5}, "give a duration"),
    ({"parallelism": 5}, "has only a rate"),
    ({"senders": 3}, "senders: 3 need as many agents, and a step has only 1"),
])
def test_a_job_that_cannot_be_run_safely_is_refused(longpole, keys, message):
    job = {key: value for key, value in feed(**keys).items() if value is not None}
    outcome = longpole("run", longpole.plan({"jobs": [job]}), "--dry-run", status=2)
    assert message in outcome.stderr and "plan.yaml:" in outcome.stderr


def test_every_step_needs_an_agent_for_each_sender(longpole):
    def dry_run(agents, **options):
        plan = {**plan_of("local", 1, senders=3), "steps": {"vary": "agents", "values": agents}}
        return longpole("run", longpole.plan(plan), "--dry-run", **options)

    assert "a step has only 2" in dry_run([3, 2], status=2).stderr
    dry_run([3, 4])


@pytest.mark.parametrize("limits, status", [
    ({"web.reordered": "0%"}, 2),
    ({"web": {"http": {"duplicates": "0%"}}}, 2),
    ({"feed.send.reordered": "0%"}, 2),
    ({"feed.receive.backlog": "1%"}, 2),
    ({"reordered": "0%", "feed.duplicates": "0%", "feed.receive.reordered": "1%"}, 0),
    ({"web.reordered": "none"}, 0),
])
def test_a_limit_that_would_check_nothing_is_refused(longpole, limits, status):
    plan = {"jobs": [feed(), {"name": "web", "type": "http"}], "limits": limits}
    said = longpole("run", longpole.plan(plan), "--dry-run", status=status).stderr
    assert bool(re.search(r"plan.yaml:\d+.*would check nothing", said)) == (status == 2)


def test_a_limit_on_packets_needs_a_multicast_job(longpole):
    said = longpole("http", "--set", "limits.reordered=0%", "--dry-run", status=2).stderr
    assert "reordered would check nothing" in said


def test_kubernetes_refuses_it_before_it_looks_for_a_cluster(longpole):
    outcome = longpole("run", longpole.plan(plan_of("kubernetes")), "--dry-run", status=2,
                       env={"KUBECONFIG": "/dev/null"})
    assert "kubernetes cannot stage a multicast job" in outcome.stderr


@needs_redis
def test_every_agent_receives_from_the_senders_but_itself(longpole):
    result = longpole.run(plan_of("local", 3, senders=2, group="239.255.76.3", groups=6))
    sent, received = rows(result)
    assert (sent["rate"], sent["ok"], received["due"]) == (800, 400, 800)
    assert [source["ok"] for source in received["sources"]] == [200, 200, 400]


@needs_redis
@pytest.mark.parametrize("allow", [[], ["--allow", "239.255.76.1"]])
def test_an_agent_refuses_a_group_outside_its_allow(fleet, allow):  # noqa: F811
    fleet.agent("a", *allow)
    outcome = fleet.start(fleet.plan(1, [feed(groups=2)])).wait(3)
    assert f"239.255.76.{2 if allow else 1} is in no range of groups" in outcome.stderr


@needs_redis
def test_latency_holds_between_clocks_that_are_a_day_apart(fleet):  # noqa: F811
    """On loopback a packet takes microseconds, so all the rest would be the clocks' doing."""
    shifted = ["unshare", "-UrT", "--monotonic", "86400"]
    if not shutil.which("unshare") or subprocess.run([*shifted, "true"]).returncode:
        pytest.skip("no time namespaces here")
    allow = ["--allow", "239.255.76.1"]
    fleet.agent("a", *allow)
    with subprocess.Popen([*shifted, BINARY, "agent", "--redis", fleet.redis.url, "--name", "b",
                           *allow]) as agent:
        try:
            _, received = rows(fleet.start(fleet.plan(2, [feed()])).wait().result)
        finally:
            agent.kill()
    error_ns = received["packets"]["clock_error_ns"]
    assert received["ok"] == 200 and error_ns > 0
    assert received["latency"]["min_ns"] <= error_ns + MS


class Bridge:
    """A netns run that is staged and held, so that the test can plant faults in its router."""

    def __init__(self, longpole, state_folder, stack, plan):
        self._load, self._stack = HoldLoad(longpole.dir), stack
        self.run = longpole.start("run", longpole.plan({**plan, "probes": [self._load.probe]}),
                                  "-o", "result.json", "--jsonl", "live.jsonl")
        self.pids = await_processes(self.run, state_folder, f"client-{plan['fleet']['agents']}")
        router = f"/proc/{self.pids['redis']}/ns"
        if os.readlink(f"{router}/user") != os.readlink("/proc/self/ns/user"):
            pytest.skip("without root, the tools would have no privilege in the router")
        assert os.readlink(f"{router}/net") != os.readlink("/proc/self/ns/net")
        # Held open, so that the router's counters outlast the run.
        fd = stack.enter_context(open(f"{router}/net")).fileno()
        self._enter = ["nsenter", f"--net=/proc/{os.getpid()}/fd/{fd}"]

    def nft(self, rules):
        if not shutil.which("nft"):
            pytest.skip("nft is not installed")
        outcome = subprocess.run([*self._enter, "nft", rules], capture_output=True, text=True)
        if "not supported" in outcome.stderr or "No such file" in outcome.stderr:
            pytest.skip(f"this kernel cannot filter on a bridge: {outcome.stderr}")
        assert outcome.returncode == 0, outcome.stderr
        return outcome.stdout

    def drop(self, match):
        self.nft("add table bridge t; add chain bridge t c { type filter hook forward priority 0; }"
                 f"; add rule bridge t c {match} counter drop")

    def relay(self, **faults):
        process = self._stack.enter_context(subprocess.Popen(
            [*self._enter, sys.executable, Path(__file__).parent / "harness/relay.py",
             "multicast-1", "multicast-2", json.dumps({"size": SIZE, "delay": 0, **faults})],
            stdout=subprocess.PIPE))
        self._stack.callback(process.kill)
        assert process.stdout.readline() == b"ready\n"

    def release(self):
        self._load.release()

    def finish(self, status=0):
        self.release()
        return self.run.wait(status)


@pytest.fixture
def bridge(longpole, state_folder, namespaces):
    """Gives a function that stages a plan."""
    with ExitStack() as stack:
        yield lambda plan: Bridge(longpole, state_folder, stack, plan)


@needs_redis
def test_loss_is_what_the_bridge_dropped_and_is_traced_to_its_receiver(bridge, longpole):
    plan = {**plan_of("netns", 3, rate=2000, groups=2, ports=3), "limits": {"shortfall": "none"}}
    network = bridge(plan)
    network.drop(f"oifname multicast-3 udp length {SIZE + 8} numgen random mod 5 0")
    outcome = network.finish(status=1)
    result, said = outcome.result, " ".join(outcome.stdout.split())
    assert "of the packets of agent client-3 were not received" in said
    assert "Receivers waited" in said and "request" not in said and "target" not in said
    assert all(point["asked_per_second"] in (None, pytest.approx(2000, rel=0.2))
               for point in points(longpole, "send"))
    dropped = int(re.search(r"packets (\d+)", network.nft("list ruleset"))[1])
    sent, received = rows(result)
    assert dropped > 100 and received["errors"] == {"lost": dropped}
    assert [source["ok"] for source in received["sources"]] == [0, 1000, 1000 - dropped]
    assert received["failing_agents"] == ["client-3"] and not sent["failing_agents"]
    assert any("receive errors" in text for text in result["steps"][0]["broken_limits"])


@needs_redis
def test_planted_delay_loss_reordering_and_copies_are_each_found(bridge, longpole):
    """The first and last packets are among those dropped, and one comes after the timeout."""
    plan = plan_of("netns", timeout="2s")
    plan["limits"].update({"reordered": "1%", "duplicates": "1%"})
    network = bridge(plan)
    network.relay(delay=0.03, drop=[0, 1, 77, 198, 199], swap=[10, 20, 30, 40],
                  copy=[50, 60, 196], hold=[5], held=2.1)
    outcome = network.finish(status=1)
    _, received = rows(outcome.result)
    assert (received["due"], received["errors"]) == (200, {"lost": 6})
    assert counts(received) == {"receivers": 1, "reordered": 4, "duplicates": 3}
    assert received["latency"]["min_ns"] >= 30 * MS
    assert outcome.result["steps"][0]["broken_limits"] == [
        "feed: receive reordered 2.06% is above 1%", "feed: receive duplicates 1.55% is above 1%"]
    assert re.search(r"feed +1 +200 +6 +0 +4 +3 ", outcome.stdout)
    assert "clock_error" not in warning_codes(outcome.result)


@needs_redis
def test_a_packet_that_comes_short_is_no_success(bridge):
    network = bridge(plan_of("netns"))
    network.relay(shorten=[3, 4, 150])
    _, received = rows(network.finish().result)
    assert received["errors"] == {"truncated": 3} and received["ok"] == 197


@needs_redis
@pytest.mark.parametrize("keys, match, part, broken", [
    ({"groups": 128, "rate": 2560}, "ip daddr 239.255.76.128",
     ("group 239.255.76.128", 2, 20, 20, 128), "loss 100%"),
    ({"ports": 125, "rate": 2500}, "udp dport 12007", ("port 12007", 2, 20, 20, 125), "loss 100%"),
    ({"senders": 2, "rate": 1000}, "iifname multicast-2 oifname multicast-3 numgen inc mod 25 0",
     ("sender 2", 1, 500, 20, 2), "loss of at least 2%")])
def test_loss_in_one_place_is_named_and_not_hidden_by_the_total(bridge, keys, match, part, broken):
    """The total is within the limit of 1%."""
    network = bridge({**plan_of("netns", 3, **keys),
                      "limits": {"shortfall": "none", "backlog": "none"}})
    network.drop(f"udp length {SIZE + 8} {match}")
    outcome = network.finish(status=1)
    _, received = rows(outcome.result)
    assert received["errors"] == {"lost": 20} and received["due"] >= 2000
    assert received["packets"]["lossy"] == [
        dict(zip(("name", "receivers", "expected", "lost", "of"), part))]
    assert outcome.result["steps"][0]["broken_limits"] == [
        f"feed: receive {part[0]}: {broken} is above 1%"]
    assert re.search(" +".join(map(str, ("feed", *part[:4]))), outcome.stdout)


@needs_redis
def test_stopping_early_sees_the_one_receiver_that_fails(bridge):
    network = bridge({**plan_of("netns", 4), "duration": "40s", "stop_after_broken": "2s",
                      "limits": {"shortfall": "none", "backlog": "none"}})
    network.drop(f"oifname multicast-3 udp length {SIZE + 8} numgen inc mod 3 0")
    (step,) = network.finish(status=1).result["steps"]
    assert "stopped early" in step["broken_limits"][0] and step["window_s"] < 30


@needs_redis
def test_a_receiver_that_is_cut_off_ends_the_run_and_has_lost_the_rest(bridge):
    network = bridge(plan_of("netns", timeout="200ms"))
    network.relay(cut=50)
    outcome = network.finish(status=3)
    assert "the loss at the end is not known" in outcome.stderr
    _, received = rows(outcome.result)
    assert received["ok"] == 51 and received["errors"]["lost"] > 0


@needs_redis
def test_an_outage_shows_while_it_lasts_and_is_counted_exactly(bridge, longpole):
    network = bridge({**plan_of("netns", arrivals="poisson"), "duration": "3s"})
    network.relay(cut=10, cut_for=2.5)
    sent, received = rows(network.finish().result)
    assert received["errors"] == {"lost": sent["ok"] - received["ok"]}
    assert received["due"] == sent["ok"]
    silent = [point for point in points(longpole, "receive")[:2] if point["ok"] == 0]
    assert silent and all(point["errors"] > 0 for point in silent)


@needs_redis
def test_an_outage_whose_packets_all_come_in_time_loses_none(bridge):
    network = bridge(plan_of("netns", timeout="3s"))
    network.relay(delay=1)
    sent, received = rows(network.finish().result)
    assert received["due"] == received["ok"] == sent["ok"] and not received["errors"]
    assert not received["failing_agents"]
    assert not any(interval["errors"] for interval in received["intervals"])


@needs_redis
def test_a_sender_that_stalls_leaves_no_loss_in_the_timeline(bridge, longpole):
    """Loss is planted too, before the stall, and must stay where it was."""
    network = bridge({**plan_of("netns"), "duration": "7s"})
    network.relay(drop=list(range(10, 20)))
    network.release()
    network.run.wait_until(lambda: any(point["errors"] for point in points(longpole, "receive")),
                           "the planted loss")
    os.kill(network.pids["client-1"], signal.SIGSTOP)
    time.sleep(1.5)
    os.kill(network.pids["client-1"], signal.SIGCONT)
    _, received = rows(network.run.wait((0, 4)).result)
    errors = [interval["errors"] for interval in received["intervals"]]
    assert received["errors"] == {"lost": 10} and sum(errors) == 10 and any(errors[:3])
    assert sum(point["errors"] for point in points(longpole, "receive")) > 100
    assert received["packets"]["corrected_from_ns"] > 2000 * MS  # The loss was seen first.
