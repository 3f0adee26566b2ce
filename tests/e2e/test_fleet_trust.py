"""An agent does only what its own command line allows. Every address here is loopback; the rules
for the others are tested without traffic, in tests/unit/net/test_range.c."""

import hashlib
import itertools
import json
import os
from base64 import b64decode, b64encode

import pytest

from harness.binary import REPOSITORY
from harness.certificates import Certificate
from harness import fleet as fleets
from harness.fleet import needs_redis, web
from harness.scripted import ScriptedServer, answer

pytestmark = needs_redis
fleet, start_fleet = fleets.fleet, fleets.start_fleet  # The fixtures.


def disk(**keys):
    return {"name": "d", "type": "randwrite", "data_size": "1MB", "rate": 20, **keys}


def send_plan(fleet, agent, plan):
    """Plays a coordinator. Gives functions that send a command and that wait for an event."""
    down, news = "longpole:down:run:r1", "longpole:up:run:r1:news"
    numbers = itertools.count(1)
    aead = pytest.importorskip("cryptography.hazmat.primitives.ciphers.aead")
    x25519 = pytest.importorskip("cryptography.hazmat.primitives.asymmetric.x25519")
    forms = pytest.importorskip("cryptography.hazmat.primitives.serialization")
    run_key = os.urandom(32)

    def seal(key, data):
        nonce = os.urandom(12)
        return b64encode(nonce + aead.AESGCM(key).encrypt(nonce, data, None)).decode()

    def send(kind, setting=None, **fields):
        if setting is not None:
            fields["sealed"] = seal(run_key, json.dumps(setting).encode())
        fleet.redis("XADD", f"{down}:orders", "*", "m", json.dumps(
            {"protocol": 5, "type": kind, "number": next(numbers), **fields}))

    def receive(kind):
        return agent.wait_until(lambda: [
            event for event in fleet.redis.messages(news) if event["type"] == kind], kind)[0]

    fleet.redis("XADD", news, "*", "m", "")
    fleet.redis("SET", "longpole:down:fleet:default:call", json.dumps(
        {"protocol": 5, "type": "call", "run": "r1", "timeout_ns": 60 * 10**9, "beat_ns": 10**8}))
    fleet.redis("XADD", "longpole:down:fleet:default:bell", "*", "m", "r1")
    hello, ours = receive("hello"), x25519.X25519PrivateKey.generate()
    shared = ours.exchange(x25519.X25519PublicKey.from_public_bytes(b64decode(hello["key"])))
    public = b64encode(ours.public_key().public_bytes(forms.Encoding.Raw, forms.PublicFormat.Raw))
    fleet.redis("SET", f"{down}:seat:{hello['token']}",
                f"0 {public.decode()} {seal(hashlib.sha256(shared).digest(), run_key)}")
    fleet.redis("SET", f"{down}:lease", "1:1")
    bundle = json.dumps({"plan": plan, "settings": [{}], "files": {}})
    send("plan", agents=1, sealed=seal(run_key, bundle.encode()))
    return send, receive


def test_a_step_that_was_not_announced_is_prepared_for_and_run(fleet, storage):
    send, receive = send_plan(fleet, fleet.agent("a", "--storage", storage),
                              {"duration": "200ms", "shards": 1, "jobs": [disk()]})
    send("step", step=1, agents=1, seed=1, lap_ns=10**8,
         setting={"d.rate": "50", "d.data_size": "2MiB"})
    receive("ready")
    send("go", step=1, stage=0, at_ns=int(fleet.redis("TIME")[0]) * 10**9)
    (row,) = receive("report")["figures"]["jobs"]
    assert (row["rate"], row["ok"]) == (50, 10)


def test_a_step_that_was_not_announced_gets_the_same_checks(fleet, http_server):
    server = http_server()
    send, receive = send_plan(fleet, fleet.agent("a", "--allow", "127.0.0.2/32"), {"jobs": [web()]})
    receive("prepared")
    send("step", step=1, agents=1, seed=1, lap_ns=10**8, setting={"web.url": server.url})
    assert "outside the agent's --allow" in receive("bye")["error"]
    assert not server.connections


def test_a_step_that_was_altered_is_refused(fleet):
    send, receive = send_plan(fleet, fleet.agent("a"), {"jobs": [web()]})
    send("step", step=1, agents=1, seed=1, lap_ns=10**8, sealed=b64encode(bytes(40)).decode())
    assert "its setting is damaged" in receive("bye")["error"]


def test_no_secret_passes_through_redis_in_either_direction(longpole, fleet, http_server):
    server, agents, ours = http_server(), fleet.proxy(), fleet.proxy()
    (longpole.dir / "body").write_text("SECRETfile" * 3)
    fleet.agent("a", url=agents.url)
    job = web(url=server.url, headers=["X-A: SECRETheader"], body_file="body")
    steps = {"vary": "web.url", "values": [f"{server.url}?k=SECRET{n}" for n in (1, 2)]}
    result = longpole.run(fleet.plan(1, [job], {"redis": ours.url}, duration="100ms", steps=steps))
    assert {request.body for request in server.requests} == {b"SECRETfile" * 3}
    assert [step["value"] for step in result["steps"]] == [
        f"{server.url}?k=*** #{n}" for n in (1, 2)]
    for sent in (ours.sent, agents.sent, json.dumps(result).encode()):
        assert sent and b"SECRET" not in sent and b64encode(b"SECRETfil") not in sent


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
def test_load_goes_only_where_the_agent_allows(longpole, fleet, http_server, host):
    server = http_server()
    agent = fleet.agent("a", "--allow", "127.0.0.2/32")
    result = longpole.run(fleet.plan(1, [web(url=f"http://{host}:{server.port}/")]), status=3)
    assert "agent a: refused" in result["error"]
    assert "outside the agent's --allow" in result["error"]
    assert not server.connections and result["steps"] == []
    assert longpole.run(fleet.plan(1, duration="100ms"))["status"] == "complete", agent.stderr


def test_disk_jobs_touch_only_the_agents_storage(longpole, fleet, storage):
    elsewhere = longpole.dir / "elsewhere"
    elsewhere.mkdir()
    fleet.agent("bare", "--fleet", "bare")
    fleet.agent("a", "--storage", storage)
    for plan, words in (
            (fleet.plan(1, [disk()], fleet={"name": "bare"}), "the agent has no --storage"),
            (fleet.plan(1, [disk(storage=f"{storage}/../elsewhere")]), "not one of the agent's"),
            (fleet.plan(1, [disk()], storage=str(elsewhere)), "not one of the agent's"),
            (fleet.plan(1, [disk(logs={"bw": f"{elsewhere}/log"})]), "neither logs nor")):
        assert words in longpole.run(plan, status=3)["error"]

    longpole.run(fleet.plan(1, [disk(name="../d")], keep_files=True, duration="100ms"))
    assert [path.name for path in storage.iterdir()] == ["test-.._d"]
    assert list(elsewhere.iterdir()) == []


def test_each_agent_verifies_its_own_storage(longpole, fleet):
    for name in "ab":
        (longpole.dir / name).mkdir()
        fleet.agent(name, "--storage", longpole.dir / name)

    def run(type, status=0):
        job = {"name": "d", "type": type, "file": "f", "data_size": "64k", "verify": True}
        return longpole.run(fleet.plan(2, [job], keep_files=True, shards=1, duration="200ms"),
                            status=status)
    run("seqwrite")
    old = (longpole.dir / "b/f").read_bytes()
    run("seqwrite")
    run("seqread")
    with open(longpole.dir / "b/f", "r+b") as file:
        file.write(old[:4096])
    assert "offset 0 is stale" in run("seqread", status=3)["error"]


def test_only_the_agents_own_flag_lets_a_file_be_overwritten(longpole, fleet, storage):
    precious = storage / "precious"
    precious.write_bytes(b"x" * 2**20)
    (storage / "link").symlink_to(longpole.dir / "plan.yaml")
    fleet.agent("careful", "--storage", storage)
    for name, words in (("precious", "--destroy"), ("link", "never follows")):
        assert words in longpole.run(fleet.plan(1, [disk(file=name)]), status=3)["error"]
    assert precious.read_bytes() == b"x" * 2**20

    fleet.agent("told", "--fleet", "told", "--storage", storage, "--destroy", precious)
    longpole.run(fleet.plan(1, [disk(file="precious")], duration="100ms", fleet={"name": "told"}))
    assert precious.read_bytes() != b"x" * 2**20


def test_bodies_and_certificates_travel_with_the_plan(longpole, fleet, tmp_path):
    certificate = Certificate(longpole.dir, "IP:127.0.0.1")
    (longpole.dir / "body").write_bytes(bytes(range(256)))
    (tmp_path / "body").write_text("the agent's own file")
    fleet.agent("a", cwd=tmp_path)
    server = ScriptedServer(answer(), certificate)
    try:
        longpole.run(fleet.plan(1, duration="100ms", jobs=[
            web(url=server.url, body_file="body", ca_file="certificate.pem")]))
    finally:
        server.stop()
    assert [request.body for request in server.requests] == [bytes(range(256))] * 10


@pytest.mark.parametrize("plan, words", [
    ({"jobs": [web(body_file="own")]}, "reads no file of its own"),
    ({"jobs": [web(ca_file="own")]}, "reads no file of its own"),
    ({"jobs": [web()], "io_properties": "own"}, "io_properties"),
    ({"jobs": [web()], "probes": [{"name": "p", "run": ["touch", "ran"]}]}, "not for an agent"),
    ({"jobs": [disk(file="../own")]}, "not a path"),
    ("jobs", "expected"),
])
def test_a_plan_can_read_no_file_and_run_no_command(longpole, fleet, storage, plan, words):
    (longpole.dir / "own").write_text("private")
    _, receive = send_plan(fleet, fleet.agent("a", "--storage", storage), plan)
    error = receive("bye")["error"]
    assert words in error and "private" not in error
    assert longpole.files() == ["own", "storage"]


def test_the_manuals_access_rules_carry_a_run_and_keep_agents_from_writing_plans(longpole, fleet):
    if "redis_version:6" in fleet.redis("INFO", "server"):
        pytest.skip("read and write rules for keys need Redis 7")
    for line in (REPOSITORY / "docs/fleet.md").read_text().splitlines():
        if line.startswith(("user coordinator ", "user agent ")):
            fleet.redis("ACL", "SETUSER", *line.split()[1:])
    fleet.agent("a", url=fleet.redis.url.replace("//", "//agent:PASSWORD2@"))
    url = fleet.redis.url.replace("//", "//coordinator:PASSWORD1@")
    longpole.run(fleet.plan(1, duration="100ms", fleet={"redis": url}))
    assert fleet.redis("ACL", "LOG") == []
    for command in (["XADD", "longpole:down:run:r:orders", "*", "m", "{}"],
                    ["XREAD", "STREAMS", "longpole:up:run:r:news", "0"]):
        assert "no permissions" in fleet.redis("ACL", "DRYRUN", "agent", *command)


@pytest.mark.parametrize("args, words", [
    ([], "needs --redis"),
    (["--redis=redis://:se/cret@127.0.0.1:1"], "--redis"),
    (["--allow=10.1.2.3/8"], "not the first address"),
    (["--name=a/b"], "--name"),
    (["--fleet=*"], "--fleet"),
    (["--storage=absent"], "No such file"),
    (["--target=ftp://x"], "--target"),
    (["--patience=soon"], "--patience"),
])
def test_a_bad_flag_is_refused(longpole, refusing_url, args, words):
    redis = [f"--redis={refusing_url.replace('http', 'redis')}"] if args else []
    stderr = longpole("agent", *redis, *args, status=2).stderr
    assert words in stderr and "cret" not in stderr


def test_an_agent_with_patience_gives_up(longpole, refusing_url):
    outcome = longpole("agent", "--redis", refusing_url.replace("http", "redis"),
                       "--patience=100ms", status=3)
    assert "no run came: Redis at 127.0.0.1" in outcome.stderr
