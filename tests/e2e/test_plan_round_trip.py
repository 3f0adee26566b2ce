"""Random plans: the resolved plan keeps what was asked for, and resolves to itself."""

import random
import re
from fractions import Fraction

import pytest
import yaml

from harness.fleet import needs_redis

UNITS = {"": 1, "%": Fraction(1, 100), "k": 10**3, "M": 10**6, "B": 1, "kB": 10**3, "MB": 10**6,
         "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9,
         "m": 60 * 10**9, "min": 60 * 10**9, "h": 3600 * 10**9}
AWKWARD = ["null", "~", "yes", "010", "1e3", "a: b", "# c", " edge ", "été", "it's \"so\"", "[x]",
           "*star", "back\\slash", "-", "12:30", "{a}", "true", "Off", "0x1F", "1_000", ".5",
           "-7", ".inf", "2024-02-29", "="]


def some(rng, **keys):
    return {key: value for key, value in keys.items() if rng.random() < 0.5}


def time(rng):
    return rng.choice([f"{rng.randint(500, 99999)}ms", f"{rng.randint(500_000, 9_999_999)}us",
                       f"{rng.randint(1, 600)}.{rng.randint(1, 999)}s", f"{rng.randint(1, 59)}min"])


def job(rng, number):
    kind = rng.choice(["http", "cpu", "randread", "randrw", "seqwrite"])
    keys = some(rng, parallelism=rng.randint(4, 999), timeout=time(rng), duration=time(rng))
    if rng.random() < 0.5:
        keys.update(rate=rng.randint(100, 10**7) / 100, arrivals=rng.choice(["even", "poisson"]))
    else:
        keys.update(some(rng, think_time=time(rng)))
    if number:
        keys.update(some(rng, after=f"j{rng.randrange(number)}"))
    if kind == "http":
        keys.update(some(rng, keep_alive=False, body_size=rng.randint(0, 10**6)))
    elif kind == "cpu":
        keys.update(some(rng, execution_time=f"{rng.randint(100, 10**6)}ns"))
    else:
        keys.update(some(rng, reqsize=f"{4 * rng.randint(1, 64)}KiB", options={"direct": False}),
                    data_size=f"{rng.randint(4, 30)}MiB")
    if kind == "randrw":
        keys.update(some(rng, read_share=f"{rng.randint(1, 9999) / 100}%", offsets="zipf"))
    return {"name": f"j{number}", "type": kind, **keys}


def probe(rng, number):
    kind = rng.choice([{"tcp": "127.0.0.1:1"}, {"http": "http://127.0.0.1:1/"},
                       {"run": [rng.choice(AWKWARD)]}])
    return {"name": f"p{number}", **kind,
            **some(rng, within=time(rng), every=time(rng), expect=rng.choice(AWKWARD))}


def random_plan(rng):
    return {"jobs": [job(rng, number) for number in range(rng.randint(1, 4))], **some(
        rng, name=rng.choice(AWKWARD), duration=time(rng), shards=rng.randint(1, 4),
        seed=rng.randint(0, 2**53), repeat=rng.randint(1, 9), backend="epoll",
        steps={"vary": "warmup", "values": [f"{n}ms" for n in sorted(rng.sample(range(999), 3))]},
        limits={"p99": time(rng), **some(rng, errors=f"{rng.randint(1, 999) / 100}%")},
        probes=[probe(rng, number) for number in range(rng.randint(1, 3))],
        fleet={"provider": "local", **some(rng, agents=rng.randint(1, 5), timeout=time(rng),
                                           interval=time(rng), join_timeout=time(rng))})}


def meaning(value):
    quantity = re.fullmatch(r"([0-9.]+)([a-zA-Z%]*)", str(value))
    return Fraction(quantity[1]) * UNITS[quantity[2]] if quantity else str(value).lower()


def assert_kept(asked, resolved, key=""):
    if isinstance(asked, dict):
        for name, value in asked.items():
            assert_kept(value, resolved[name], name)
    elif isinstance(asked, list):
        for pair in zip(asked, resolved, strict=True):
            assert_kept(*pair, key)
    elif key in ("name", "expect", "run"):
        assert resolved == asked
    else:
        assert meaning(resolved) == meaning(asked), key


def resolve(longpole, plan):
    text = longpole("run", longpole.plan(plan), "--dry-run").stdout
    return text, yaml.safe_load(text)


@needs_redis
@pytest.mark.parametrize("seed", range(4))
def test_a_resolved_plan_keeps_every_value_and_resolves_to_itself(longpole, seed):
    rng = random.Random(seed)
    for _ in range(15):
        plan = random_plan(rng)
        text, resolved = resolve(longpole, plan)
        assert_kept(plan, resolved)
        assert resolve(longpole, text)[1] == resolved


def test_text_that_was_written_without_quotes_is_still_text(longpole):
    plan = """
        name: 2024
        jobs: [{name: 1, type: cpu}, {name: no, type: cpu, after: 1}]
        probes: [{name: on, run: [true], expect: 200, insecure: true}]
    """
    resolved = resolve(longpole, plan)[1]
    assert (resolved["name"], resolved["repeat"]) == ("2024", 1)
    assert [(job["name"], job.get("after")) for job in resolved["jobs"]] == [("1", None),
                                                                             ("no", "1")]
    assert resolved["probes"] == [
        {"name": "on", "run": ["true"], "expect": "200", "insecure": True}]


def test_the_commands_of_a_grow_plan_are_text(longpole):
    plan = "{count: 3, control: [true], add: [{name: 1, steps: [{name: b, run: [sleep, 0.1]}]}]}"
    resolved = yaml.safe_load(longpole("grow", longpole.plan(plan), "--dry-run").stdout)
    assert (resolved["count"], resolved["control"]) == (3, ["true"])
    assert resolved["add"] == [{"name": "1", "steps": [{"name": "b", "run": ["sleep", "0.1"]}]}]
