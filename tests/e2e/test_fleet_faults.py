"""What goes wrong between a coordinator, Redis and agents, done to real processes."""

import json
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.binary import BINARY
from harness import fleet as fleets
from harness.fleet import Packed, check_sums, needs_redis, web
from harness.results import warning_codes
from harness.stalls import HoldFirstAnswer
from harness.waiting import wait_until

pytestmark = needs_redis
fleet, start_fleet = fleets.fleet, fleets.start_fleet  # The fixtures.


@pytest.fixture
def held(http_server):
    """An agent with `--target held.url` stays in its step, sending intervals, until released."""
    script = HoldFirstAnswer()
    script.url = http_server(script).url
    yield script
    script.release()


def successes_sent(proxy):
    return sum(Packed(packed).first_row()["ok"] for _, packed in proxy.laps())


def check_whole(result, agents, due):
    (step,) = result["steps"]
    (row,) = step["jobs"]
    assert (step["agents"]["reported"], step["partial"], row["ok"]) == (agents, False, due)
    check_sums(row)


def test_an_agent_killed_mid_step_is_named_and_its_intervals_are_kept(fleet, held):
    proxy = fleet.proxy()
    fleet.agent("steady")
    victim = fleet.agent("victim", "--target", held.url, url=proxy.url)
    run = fleet.start(fleet.plan(2, duration="3s", repeat=2, fleet={"timeout": "4s"}))
    run.wait_until(lambda: successes_sent(proxy) >= 20, "intervals")
    victim.signal(signal.SIGKILL)
    outcome = run.wait(3)

    (step,) = outcome.result["steps"]
    agents, (row,) = step["agents"], step["jobs"]
    assert (agents["expected"], agents["reported"], agents["missing"]) == (2, 1, ["victim"])
    assert step["partial"] and outcome.result["status"] == "incomplete"
    assert "victim (silent for 4s)" in outcome.result["error"]
    assert "Only 1 of 2 agents reported" in outcome.stdout
    delivered = successes_sent(proxy)
    assert [source["ok"] for source in row["sources"]] == [300, delivered]
    assert 0 < delivered < 300
    check_sums(row)


def test_an_agent_that_is_stopped_says_so_at_once(fleet):
    proxy = fleet.proxy()
    agent = fleet.agent("a", url=proxy.url)
    run = fleet.start(fleet.plan(1, duration="10m", fleet={"timeout": "10m"}))
    run.wait_until(lambda: successes_sent(proxy), "an interval")
    agent.signal(signal.SIGTERM)
    agent.wait(143)
    result = run.wait(3).result
    assert "a (stopped by signal 15)" in result["error"]
    assert result["steps"][0]["agents"]["reported"] == 0 < result["steps"][0]["jobs"][0]["ok"]


def test_an_agent_that_never_comes_costs_only_the_steps_that_need_it(longpole, fleet):
    plan = fleet.plan(1, duration="200ms", steps={"vary": "agents", "values": [1, 2, 3]},
                      fleet={"join_timeout": "200ms"})
    result = longpole.run(plan, status=3)
    assert "0 of 3 agents came" in result["error"] and result["steps"] == []

    fleet.agent("only")
    result = longpole.run(plan, "--set=fleet.join_timeout=4s", status=3)
    assert [(step["agents"]["expected"], step["agents"]["reported"], step["partial"])
            for step in result["steps"]] == [(1, 1, False), (2, 1, True)]
    assert "never came" in result["error"]


def test_a_short_wait_for_agents_does_not_hurry_redis(fleet):
    proxy = fleet.proxy()
    proxy.hold_at(b"TIME")
    run = fleet.start(fleet.plan(1, fleet={"redis": proxy.url, "join_timeout": "100ms"}))
    run.wait_until(proxy.holding.is_set, "its first question")
    time.sleep(0.2)
    proxy.restore()
    assert "0 of 1 agents came" in run.wait(3).result["error"]


def test_an_agent_that_is_cut_off_returns_with_all_it_measured(fleet, held):
    proxy = fleet.proxy()
    fleet.agent("near")
    far = fleet.agent("far", "--target", held.url, url=proxy.url)
    run = fleet.start(fleet.plan(2, duration="1500ms"))
    run.wait_until(lambda: proxy.intervals() >= 2, "intervals")
    proxy.cut()
    held.release()
    far.wait_until(lambda: "retrying" in far.stderr and not far.shards(), "its step to end")
    proxy.restore()
    check_whole(run.wait(0).result, 2, 300)
    wait_until(lambda: b'"type":"report"' in proxy.sent, "the proxy to note the report")
    assert proxy.sent.count(b'"lap":0,') == 2, "sent twice, and counted once"


@pytest.mark.parametrize("trouble", ["restart", "flush"])
def test_redis_forgets_everything_mid_step_and_nothing_is_lost(fleet, held, trouble):
    proxy = fleet.proxy()
    fleet.agent("a", "--target", held.url, url=proxy.url), fleet.agent("b")
    run = fleet.start(fleet.plan(2, duration="1500ms"))
    run.wait_until(lambda: proxy.intervals() >= 2, "intervals")
    # With the coordinator held, there is news that only Redis has.
    run.signal(signal.SIGSTOP)
    seen = proxy.intervals()
    run.wait_until(lambda: proxy.intervals() >= seen + 2, "more intervals")
    if trouble == "restart":
        fleet.redis.kill()
        fleet.redis.start()
    else:
        fleet.redis("FLUSHALL")
    held.release()
    run.signal(signal.SIGCONT)
    check_whole(run.wait(0).result, 2, 300)


def test_a_report_that_outruns_lost_intervals_waits_for_them(fleet, held):
    """Redis is emptied and refilled while the report is on its way, so the agent has no warning."""
    proxy = fleet.proxy()
    fleet.agent("a", "--target", held.url, url=proxy.url)
    run = fleet.start(fleet.plan(1))
    run.wait_until(proxy.intervals, "an interval")
    run.signal(signal.SIGSTOP)
    proxy.hold_at(b'"type":"report"')
    held.release()
    run.wait_until(proxy.holding.is_set, "the report")
    fleet.redis("FLUSHALL")
    run.signal(signal.SIGCONT)
    fleet.redis.key("news")
    proxy.restore()
    check_whole(run.wait(0).result, 1, 50)


def await_delivery(run, redis):
    """Until the coordinator has read all the news so far, which it then trims away."""
    news = redis.key("news")
    marker = redis("XADD", news, "*", "m", "")
    run.wait_until(lambda: not redis("XRANGE", news, "-", marker), "the news to be read")


def test_a_redis_that_stays_away_ends_the_run_and_the_load(fleet):
    proxy = fleet.proxy()
    agent = fleet.agent("a", "--once", url=proxy.url)
    run = fleet.start(fleet.plan(1, duration="10m", fleet={"timeout": "4s"}))
    run.wait_until(lambda: successes_sent(proxy), "an interval")
    seen = proxy.intervals()
    run.wait_until(lambda: proxy.intervals() > seen, "the next, which shows that Redis took it")
    await_delivery(run, fleet.redis)
    fleet.redis.kill()
    result = run.wait(3).result
    assert "Redis at 127.0.0.1" in result["error"]
    assert result["steps"][0]["partial"] and result["steps"][0]["jobs"][0]["ok"] > 0
    assert "no sign of its coordinator" in agent.wait(3).stderr


def test_orphaned_agents_stop_their_load_and_serve_the_next_run(longpole, fleet, http_server):
    server = http_server()
    lasting, passing = fleet.agent("lasting"), fleet.agent("passing", "--once")
    run = fleet.start(fleet.plan(2, [web(url=server.url)], duration="10m", fleet={"timeout": "4s"}))
    run.wait_until(lambda: len(server.requests) > 20, "load")
    run.signal(signal.SIGKILL)
    passing.wait(3)
    lasting.wait_until(lambda: "no sign of its coordinator" in lasting.stderr, "it to give up")
    seen = len(server.requests)
    check_whole(longpole.run(fleet.plan(1)), 1, 50)
    assert len(server.requests) == seen


@pytest.mark.parametrize("second_fleet, agents", [("other", 4), ("default", 4), ("default", 2)])
def test_two_runs_on_one_redis_keep_apart(fleet, second_fleet, agents):
    """Two fleets; one fleet with agents for both; and one for which they must take turns."""
    for number in range(agents):
        fleet.agent(f"a{number}", "--fleet", "default" if number < 2 else second_fleet)
    first = fleet.start(fleet.plan(2), "first")
    second = fleet.start(fleet.plan(2, [web(rate=40)], fleet={"name": second_fleet}), "second")
    check_whole(first.wait(0).result, 2, 100)
    check_whole(second.wait(0).result, 2, 40)


def test_an_agent_of_another_version_is_named_and_left_out(fleet):
    proxy = fleet.proxy()
    proxy.hold_at(b":bell")  # The coordinator's keys are in place, and it cannot give up yet.
    run = fleet.start(fleet.plan(1, fleet={"redis": proxy.url, "join_timeout": "3s"}))
    run.wait_until(proxy.holding.is_set, "the call")
    news = fleet.redis.key("news")
    hello = {"protocol": 1, "type": "hello", "agent": "old"}
    fleet.redis("XADD", news, "*", "m", json.dumps(hello))
    proxy.restore()
    result = run.wait(3).result
    assert "agent old uses protocol version 1 and this longpole version 5" in result["error"]


def test_an_agent_declines_a_run_of_another_version_and_tells_it(fleet):
    fleet.redis("XADD", "longpole:up:run:r1:news", "*", "m", "")
    fleet.redis("SET", "longpole:down:fleet:default:call", json.dumps({"protocol": 1, "run": "r1"}))
    agent = fleet.agent("new")
    said = agent.wait_until(lambda: fleet.redis.messages("longpole:up:run:r1:news"), "its hello")
    assert said == [{"protocol": 5, "type": "hello", "agent": "new"}]
    assert "uses protocol version 1 and this agent version 5" in agent.stderr


def test_garbage_is_counted_and_changes_no_figure(fleet, held):
    proxy = fleet.proxy()
    agent = fleet.agent("a", "--target", held.url, url=proxy.url)
    run = fleet.start(fleet.plan(1, duration="2s"))
    run.wait_until(lambda: successes_sent(proxy), "an interval")
    lap, packed = proxy.laps()[-1]
    saved = json.loads((Path(__file__).with_name("saved") / "fleet-v1.json").read_text())
    step = saved["steps"][0]

    def report(**changes):
        row = {**step["jobs"][0], "name": "web", "sources": [], "intervals": [], **changes}
        figures = {**step, "value": None, "broken_limits": [], "jobs": [row]}
        return json.dumps({**lap, "type": "report", "figures": figures, "warnings": []})

    garbage = [b"\xff\x00", "[]", "{", '{"protocol": 5}', '{"protocol": 5, "type": "lap"}',
               json.dumps({**lap, "type": "go"}), report(name="other"), report(op="read"),
               report(ok=2**40), report(latency={"count": 1, "hdr": "HISTF"}),
               report(ok=0, failed=2**62, due=2**62, errors={"x": 2**62})]
    news, orders = fleet.redis.key("news"), fleet.redis.key("orders")
    for text in garbage:
        fleet.redis("XADD", news, "*", "m", text)
        fleet.redis("XADD", orders, "*", "m", text)
    damaged = [packed[:-1], packed + b"\0", b"\xff" * 40, packed.replace(b"web", b"wob", 1)]
    for part in damaged:
        fleet.redis("XADD", news, "*", "m", json.dumps({**lap, "lap": 5000}), "p", part)
    fleet.redis("XADD", news, "*", "m", json.dumps(lap), "p", packed)
    garbage += damaged
    agent.wait_until(lambda: "ignored an invalid command" in agent.stderr, "the agent to say so")
    held.release()
    result = run.wait(0).result
    check_whole(result, 1, 200)
    assert any(warning["message"].startswith(f"ignored {len(garbage)} invalid messages in Redis")
               for warning in result["warnings"])


@pytest.mark.parametrize("password, words", [("guess", "refused the user name and password"),
                                             ("", "wants a password")])
def test_a_wrong_password_fails_at_once_and_is_not_shown(longpole, start_fleet, password, words):
    fleet = start_fleet(password="right")
    env = {"LONGPOLE_REDIS_PASSWORD": password}
    for args in (["run", longpole.plan(fleet.plan(1))], ["agent", "--redis", fleet.redis.url]):
        outcome = longpole(*args, env=env, status=3)
        assert words in outcome.stderr and "guess" not in outcome.stdout + outcome.stderr


def test_an_agent_that_misses_the_start_is_reported_and_does_not_inflate_the_rate(fleet):
    proxy, open_proxy = fleet.proxy(), fleet.proxy()
    fleet.agent("prompt", url=open_proxy.url)
    late = fleet.agent("late", url=proxy.url)
    proxy.hold_at(b'"type":"go"')
    run = fleet.start(fleet.plan(2))
    run.wait_until(lambda: b'"type":"report"' in open_proxy.sent, "the other to finish")
    time.sleep(0.2)  # It may have started late itself, and finished at once.
    proxy.restore()
    result = run.wait((0, 4)).result
    check_whole(result, 2, 100)
    (step,) = result["steps"]
    skew_s = step["agents"]["start_skew_ns"] / 1e9
    assert skew_s > 0.1 and "start_skew" in warning_codes(result)
    assert skew_s < 0.5 or (run.popen.returncode == 4 and "apart" in step["disturbed"])
    assert step["window_s"] == pytest.approx(0.5 + min(skew_s, 0.5), abs=1e-3)
    (row,) = step["jobs"]
    assert row["active_s"] == pytest.approx(step["window_s"], abs=1e-3)
    assert row["per_second"] <= 100.001 / row["active_s"]
    assert (row["rate"], row["connections"]["held"]) == pytest.approx((200, 4), rel=0.01)
    assert "joined" in late.stderr


def test_the_start_is_agreed_whatever_the_clocks_say(longpole, fleet):
    """This agent's monotonic clock is a day ahead."""
    ahead = ["unshare", "--user", "--time", "--monotonic", "86400", "--fork", "--kill-child"]
    if subprocess.run([*ahead, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs unshare, and user and time namespaces")
    with subprocess.Popen([*ahead, BINARY, "agent", "--redis", fleet.redis.url, "--name", "ahead"],
                          stderr=subprocess.DEVNULL) as agent:
        try:
            fleet.agent("plain")
            begun_ns = time.monotonic_ns()
            result = longpole.run(fleet.plan(2))
        finally:
            agent.kill()
    check_whole(result, 2, 100)
    assert result["steps"][0]["agents"]["start_skew_ns"] < time.monotonic_ns() - begun_ns


@pytest.mark.parametrize("max_lost, status", [("25%", 4), ("24%", 3)])
def test_a_progression_goes_on_without_as_many_as_it_may_lose(fleet, max_lost, status):
    proxy = fleet.proxy()
    agents = [fleet.agent(name) for name in "abc"] + [fleet.agent("d", url=proxy.url)]
    run = fleet.start(fleet.plan(4, fleet={"max_lost": max_lost}, duration="2s",
                                 steps={"vary": "web.rate", "values": [50, 100]}))
    run.wait_until(proxy.intervals, "an interval")
    agents[3].signal(signal.SIGTERM)
    result = run.wait(status).result
    if status == 3:
        assert [step["partial"] for step in result["steps"]] == [True]
        return
    assert [(step["partial"], step["agents"]["missing"]) for step in result["steps"]] == [
        (False, ["d"])] * 2
    assert result["steps"][1]["jobs"][0]["due"] == 3 * 200
    assert "only 3 of 4 agents" in result["steps"][1]["disturbed"]
    assert [warning for warning in result["warnings"] if warning["code"] == "agents_lost"]


def test_redis_holds_a_large_plan_once_however_many_agents_fetch_it(longpole, fleet, http_server):
    server = http_server()
    body = random.Random(1).randbytes(2 << 20)
    (longpole.dir / "body").write_bytes(body)
    for number in range(10):
        fleet.agent(f"a{number}")
    job = web(url=server.url, method="POST", body_file="body", limit=1)
    assert longpole.run(fleet.plan(10, [job], duration="20s"))["steps"][0]["jobs"][0]["ok"] == 10
    # Sealed, the plan is 16/9 of its body, so a copy for each agent would be 37 MB.
    assert int(re.search(r"used_memory_peak:(\d+)", fleet.redis("INFO", "memory"))[1]) < 15e6
