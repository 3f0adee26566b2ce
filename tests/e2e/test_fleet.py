"""A plan on a fleet gives what it would give in one process, added up."""

import hashlib
import json
import signal
import ssl
from pathlib import Path

import pytest

from harness.certificates import Certificate
from harness import fleet as fleets
from harness.large_fleet import step_with_agents, staging_of
from harness.fleet import Packed, check_sums, needs_redis, web
from harness.scripted import answer, in_turn
from harness.waiting import wait_until

pytestmark = needs_redis
fleet, start_fleet = fleets.fleet, fleets.start_fleet  # The fixtures.


def test_a_progression_reuses_one_fleet_and_loses_nothing(longpole, fleet, http_server):
    server = http_server(in_turn(answer(), answer(), answer(), answer(503)))
    agents = [fleet.agent(name) for name in ("a10", "a2", "a1")]
    plan = fleet.plan(1, [web(url=server.url, rate=80)], steps={"vary": "agents", "values": [1, 3]})
    steps = longpole.run(plan)["steps"]

    for step, names in zip(steps, (["a1"], ["a1", "a2", "a10"]), strict=True):
        (row,), count = step["jobs"], len(names)
        assert step["value"] == step["agents"]["expected"] == step["agents"]["reported"] == count
        assert [source["agent"] for source in row["sources"]] == names
        assert (row["due"], row["errors"]) == (40 * count, {"http_503": 10 * count})
        check_sums(row)
        late = [entry["late_ns"] for entry in step["agents"]["roll"]]
        assert step["agents"]["start_skew_ns"] == max(late) - min(late)
        # Within a twentieth of the window, they count as having started together.
        skew_s = step["agents"]["start_skew_ns"] / 1e9
        assert row["rate"] == pytest.approx(80 * count, rel=1e-6 if skew_s <= 0.025 else 0.01)
        if skew_s <= 0.025:
            assert step["window_s"] == 0.5
        else:
            assert 0.5 < step["window_s"] <= 0.5 + skew_s + 1e-3
    assert len(server.requests) == 160
    assert all(agent.stderr.count("joined run") == 1 for agent in agents)


def test_a_local_fleet_stages_its_largest_step_once(longpole, storage):
    result = longpole.run({
        "duration": "300ms", "shards": 1, "storage": "storage", "limits": {"shortfall": "none"},
        "jobs": [{"name": "mix", "type": "randrw", "data_size": "1MB", "rate": 100},
                 {"name": "then", "type": "cpu", "after": "mix", "limit": 7, "duration": "20s"}],
        "fleet": {"provider": "local"}, "steps": {"vary": "agents", "from": 1, "to": 3, "by": 2}})
    assert [[(row["op"], row["due"]) for row in step["jobs"]] for step in result["steps"]] == [
        [("read", 15), ("write", 15), ("cpu", 7)], [("read", 45), ("write", 45), ("cpu", 21)]]
    started = [record for record in result["staging"] if record["operation"] == "agent_start"]
    assert len(started) == 3
    for row in result["steps"][1]["jobs"]:
        check_sums(row)
    assert list(storage.iterdir()) == []


def test_agents_at_a_rate_take_turns(longpole, fleet, http_server):
    """One request a second each: in lockstep both would be sent at 0; in turns, at 0 and 0.5 s."""
    server = http_server()
    fleet.agent("a"), fleet.agent("b")
    (row,) = longpole.run(fleet.plan(2, [web(url=server.url, rate=1)], duration="450ms"))[
        "steps"][0]["jobs"]
    assert [source["latency"]["count"] for source in row["sources"]] == [1, 0]


def test_each_agent_has_a_seed_of_its_own_and_keeps_it(longpole, fleet):
    for name in "abc":
        fleet.agent(name)
    plan = fleet.plan(3, [web(rate=2000, arrivals="poisson", body_size=1)], duration="200ms")
    first, second = ([source["latency"]["count"] for source in longpole.run(plan)["steps"][0][
        "jobs"][0]["sources"]] for _ in range(2))
    assert first == second and len(set(first)) > 1


def test_the_slow_tail_is_traced_to_its_agent_and_host(longpole, fleet, http_server):
    """The tail has at least 20 of the 4000 samples; 13 are enough for one agent of four to stand
    out. The slow one's last 250 wait for three others each, and so take over 3 s."""
    quick, slow = longpole.serve("--shards=1", "--body-size=1"), http_server(answer(delay_s=1))
    for number in range(3):
        fleet.agent(f"quick{number}", "--host", f"rack{number}", "--target", quick.url)
    fleet.agent("slow", "--host", "rack9", "--target", slow.url)
    plan = fleet.plan(4, [web(rate=1000, parallelism=250)], duration="1s")
    outcome = longpole("run", longpole.plan(plan), "--html", "r.html")
    tail = outcome.result["steps"][0]["jobs"][0]["tail"]
    for owners, name in ((tail["agents"], "slow"), (tail["hosts"], "rack9")):
        assert owners == [{"name": name, "samples": tail["samples"], "share": 1.0,
                           "fair_share": 0.25, "stands_out": True}]
    assert "agent slow had 100% of it, with 25% of all requests; host rack9" in " ".join(
        outcome.stdout.split())
    page = (longpole.dir / "r.html").read_text()
    assert all(title in page for title in ("latency over time", "by agent", "Start skew"))


def test_ctrl_c_keeps_what_there_is_and_frees_the_agents(longpole, fleet):
    proxy = fleet.proxy()
    agents = [fleet.agent("a", "--once", url=proxy.url), fleet.agent("b", "--once")]
    run = fleet.start(fleet.plan(2, duration="10m"))
    run.wait_until(lambda: proxy.intervals() > 2, "intervals")
    run.signal(signal.SIGINT)
    result = run.wait(130).result
    (step,) = result["steps"]
    assert result["status"] == "interrupted"
    assert (step["partial"], step["agents"]["reported"]) == (True, 2)
    assert step["jobs"][0]["due"] >= 30
    for agent in agents:
        agent.wait(0)


def test_ctrl_c_stops_the_agents_together_and_not_each_at_its_heartbeat(fleet):
    """Their heartbeats are spread over 500 ms, which is 50 requests."""
    proxy = fleet.proxy()
    for i in range(9):
        fleet.agent(f"a{i}", url=proxy.url)
    run = fleet.start(fleet.plan(9, [web(rate=100)], duration="10m"))
    run.wait_until(lambda: proxy.intervals() > 18, "intervals")
    run.signal(signal.SIGINT)
    (step,) = run.wait(130).result["steps"]
    counts = sorted(source["ok"] for source in step["jobs"][0]["sources"])
    assert min(counts[i + 5] - counts[i] for i in range(4)) <= 10, counts


def test_keys_belong_to_the_run_and_expire_and_the_plan_does_not_outlive_it(longpole, fleet):
    proxy = fleet.proxy()
    fleet.agent("a", url=proxy.url)
    run = fleet.start(fleet.plan(1, [web(headers=["Authorization: hunter2"])], duration="10m"))
    run.wait_until(proxy.intervals, "an interval")
    during = {key: fleet.redis("PTTL", key) for key in fleet.redis("KEYS", "*")}
    run.signal(signal.SIGTERM)
    run_id = run.wait(143).result["run_id"]
    assert len(during) >= 4 and all(left > 0 for left in during.values())
    assert all(run_id in key or key.endswith("default:bell") for key in during)
    (orders,) = fleet.redis("KEYS", f"*{run_id}*")
    assert fleet.redis("PTTL", orders) > 0
    assert [message["type"] for message in fleet.redis.messages(orders)] == ["end"]


def test_a_password_stays_out_of_ps_and_of_the_result(longpole, start_fleet):
    fleet = start_fleet(password="open/sesame")
    with_password = fleet.redis.url.replace("//", "//:open%2Fsesame@")
    agents = [fleet.agent("env", env={"LONGPOLE_REDIS_PASSWORD": "open/sesame"}),
              fleet.agent("url", url=with_password)]
    plan = fleet.plan(2, fleet={"redis": with_password})
    outcome = longpole("run", longpole.plan(plan), "--json")
    assert outcome.result["steps"][0]["agents"]["reported"] == 2
    seen = [outcome.stdout, outcome.stderr, *(agent.stderr for agent in agents),
            *(Path(f"/proc/{agent.pid}/cmdline").read_text() for agent in agents)]
    assert not any("sesame" in text for text in seen)


def test_tls_trusts_an_authority_or_a_pin_and_nothing_else(longpole, start_fleet, tmp_path):
    certificate = Certificate(tmp_path, "IP:127.0.0.1")
    fleet = start_fleet(certificate=certificate)
    pin = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.path.read_text())).hexdigest()
    url = fleet.redis.url
    fleet.agent("pinned", url=f"{url}?pin={pin}")
    result = longpole.run(fleet.plan(1, fleet={"redis": f"{url}?ca={certificate.path}"}))
    assert result["steps"][0]["jobs"][0]["ok"] == 50
    by_name = url.replace("127.0.0.1", "localhost")
    for bad, words in ((url, "not trusted"), (f"{url}?pin={'0' * 64}", "not the pinned one"),
                       (f"{by_name}?ca={certificate.path}", "mismatch")):
        assert words in longpole("agent", "--redis", bad, status=3).stderr


def test_a_dry_run_starts_nothing(longpole, fleet):
    plan = fleet.plan(1, steps={"vary": "agents", "from": 100, "to": 1000, "by": 100})
    before = fleet.redis("INFO", "commandstats")
    assert "1000 agents" in longpole("run", longpole.plan(plan), "--dry-run").stdout
    assert "cmdstat_time" not in before + fleet.redis("INFO", "commandstats")
    assert longpole.files() == ["plan.yaml"]


@pytest.mark.parametrize("args, words", [
    (["--set=steps={vary: agents, values: [1, 2]}"], "agents are those of a fleet"),
    (["--set=fleet.agents=2", "--set=steps={vary: fleet.timeout, values: [1s]}"], "only its"),
    (["--set=fleet.agents=2", "--set=steps={vary: agents, values: [0]}"], "below the minimum"),
    (["--set=fleet.agnets=2"], 'did you mean "agents"'),
    (["--set=fleet.redis=http://x"], "starts with redis://"),
    (["--set=fleet.agents=2", "--set=web.body_file=absent"], "body_file"),
    (["--set=fleet={provider: static, redis: 'redis://127.0.0.1:1'}", "--destroy=x", "--dry-run"],
     "its own command line"),
])
def test_a_bad_fleet_is_refused_before_anything_starts(longpole, args, words):
    assert words in longpole("run", longpole.plan({"jobs": [web()]}), *args, status=2).stderr
    assert longpole.files() == ["plan.yaml"]


def test_a_saved_fleet_result_opens_whole(longpole):
    path = Path(__file__).with_name("saved") / "fleet-v1.json"
    check_sums(longpole.load(path)["steps"][-1]["jobs"][0])
    text = " ".join(longpole("report", path).stdout.split())
    assert "Only 2 of 3 agents reported at agents 3" in text and "lost: agent-3 (silent" in text
    assert "Start skew" in text
    assert "latency over time" in longpole("report", path, "--format=html").stdout


def test_the_counts_of_every_interval_add_up_under_overload(longpole, fleet):
    proxy = fleet.proxy()
    fleet.agent("a", url=proxy.url)
    job = web(rate=1_000_000, parallelism=16, timeout="20ms")
    row = longpole.run(fleet.plan(1, [job], duration="1s"))["steps"][0]["jobs"][0]
    check_sums(row)
    wait_until(lambda: b'"type":"report"' in proxy.sent, "the proxy to note the report")
    laps = [Packed(packed).first_row() for _, packed in proxy.laps()]
    assert all(lap["service"] == lap["ok"] + lap["timed_out"] for lap in laps)
    for key in ("ok", "timed_out", "unsent"):
        assert sum(lap[key] for lap in laps) == row[key]


def test_the_report_of_a_thousand_agents_over_ten_steps_stays_under_5_mb(longpole):
    result = json.loads((Path(__file__).with_name("saved") / "fleet-v1.json").read_text())
    result.update(status="complete", error=None, warnings=[],
                  steps=[step_with_agents(result["steps"][0], agents)
                         for agents in range(100, 1001, 100)],
                  staging=staging_of(1000))
    (longpole.dir / "r.json").write_text(json.dumps(result))
    page = longpole("report", "r.json", "--format=html").stdout
    assert "agent-1000" in page and len(page.encode()) < 5_000_000


def test_each_step_reaches_the_agents_with_its_own_values(longpole, fleet, http_server):
    server = http_server()
    fleet.agent("a"), fleet.agent("b")
    result = longpole.run(fleet.plan(2, [web(url=server.url)], duration="200ms", steps=[
        {"vary": "agents", "values": [1, 2]}, {"vary": "web.rate", "values": [50, 150]}]))
    assert [step["jobs"][0]["ok"] for step in result["steps"]] == [10, 30, 20, 60]
    assert len(server.requests) == 120
