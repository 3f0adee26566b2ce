"""The JSON Schemas, against real plans and real results."""

import json
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import yaml

from harness.binary import REPOSITORY
from harness.fleet import needs_redis

jsonschema = pytest.importorskip("jsonschema")

SAVED = Path(__file__).with_name("saved")
PLANS = {path.name: plan for path in sorted(REPOSITORY.glob("examples/*.yaml"))
         if isinstance(plan := yaml.safe_load(path.read_text()), dict)
         and {"jobs", "add"} & set(plan)}


def read_schema(name):
    return json.loads((REPOSITORY / f"schemas/{name}.schema.json").read_text())


def faults(schema, document):
    return [f"{error.json_path}: {error.message[:200]}"
            for error in jsonschema.Draft202012Validator(schema).iter_errors(document)]


@pytest.mark.parametrize("name", ["plan", "result", "baseline"])
def test_a_schema_is_well_formed(name):
    jsonschema.Draft202012Validator.check_schema(read_schema(name))


def test_the_plans_schema_is_the_key_tables(longpole):
    assert longpole("help", "plan-schema").stdout == (
        REPOSITORY / "schemas/plan.schema.json").read_text(), (
        "longpole help plan-schema > schemas/plan.schema.json")


@pytest.mark.parametrize("name", PLANS)
def test_an_example_fits_the_schema(name):
    assert faults(read_schema("plan"), PLANS[name]) == []


def test_a_resolved_plan_fits_the_schema(longpole):
    resolved = longpole("run", REPOSITORY / "examples/compaction.yaml", "--dry-run").stdout
    assert faults(read_schema("plan"), yaml.safe_load(resolved)) == []


@pytest.mark.parametrize("plan", [
    {},
    {"jobs": [{"name": "a", "type": "randred"}]},
    {"jobs": [{"name": "a", "type": "randread", "options": {"drect": True}}]},
    {"jobs": [{"name": "a", "type": "http"}], "fleet": {"agent": 2}},
    {"jobs": [{"name": "a", "type": "http"}], "duration": ["1s"]},
    {"count": 2, "add": [{"name": "a", "steps": [{"run": ["true"]}]}]},
])
def test_the_schema_refuses_what_longpole_does(longpole, plan):
    longpole("grow" if "add" in plan else "run", longpole.plan(plan), "--dry-run", status=2)
    assert faults(read_schema("plan"), plan) != []


def closed(schema):
    """The schema with each object held to the fields that it describes."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: closed(value) for key, value in schema.items()}
    if "object" in schema.get("type", ()) and {"properties", "$ref"} & set(schema):
        quick = not {"$ref", "allOf"} & set(schema)
        schema["additionalProperties" if quick else "unevaluatedProperties"] = False
    return schema


def check(document, name="result"):
    assert faults(closed(read_schema(name)), document) == []
    return document


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.json")), ids=lambda path: path.name)
def test_a_saved_file_fits_its_schema(path):
    check(json.loads(path.read_text()), "baseline" if "baseline" in path.name else "result")


@pytest.mark.parametrize("name, place", [
    ("load", []), ("load", ["steps", 0, "jobs", 0, "service"]), ("scale", ["inputs", 0, "records"]),
    ("tasks", ["pools", 0]), ("gate", ["metrics", 0, "got_from"]),
])
def test_a_new_field_is_allowed_by_the_schema_and_caught_by_these_tests(name, place):
    result = json.loads((SAVED / f"{name}-v1.json").read_text())
    reduce(getitem, place, result)["novel"] = 1
    assert faults(read_schema("result"), result) == []
    assert faults(closed(read_schema("result")), result) != []


@pytest.mark.parametrize("key, value", [("ok", -1), ("ok", None), ("due", "3"), ("latency", {})])
def test_the_schema_refuses_a_result_that_longpole_does(longpole, key, value):
    result = json.loads((SAVED / "load-v1.json").read_text())
    result["steps"][0]["jobs"][0][key] = value
    longpole("report", longpole.plan(json.dumps(result), "result.json"), status=2)
    assert faults(read_schema("result"), result) != []


def small_plan(**more):
    limits = {"shortfall": "none", "backlog": "none"}
    return {"duration": "200ms", "shards": 1, "limits": limits, "jobs": [
        {"name": "web", "type": "http", "rate": 100, "timeout": "30s"}], **more}


def counted_plan(limit, **more):
    """A gate needs successes inside the window, which a stall could cover if it were short."""
    plan = small_plan(duration="50s", **more)
    plan["jobs"][0]["limit"] = limit
    return plan


def test_a_run_its_merge_its_baseline_and_its_verdict_fit(longpole):
    probes = [{"name": "up", "run": ["true"], "within": "30s"}]
    plan = counted_plan(10, repeat=2, probes=probes, steps=[
        {"vary": "web.rate", "values": [100]}, {"vary": "web.arrivals", "values": ["even"]}])
    plan["jobs"].append({"name": "disk", "type": "randread", "data_size": "1MiB", "limit": 20})
    for name in "a.json", "b.json":
        assert check(longpole.run(plan, "-o", name))["probes"]
    assert check(longpole.measure("merge", "a.json", "b.json"))["inputs"]
    longpole("baseline", "a.json", "--reason=new", "--band=*_p99_ms=off", "-o", "baseline.json")
    assert check(json.loads((longpole.dir / "baseline.json").read_text()), "baseline")["spread"]
    verdict = longpole.measure("gate", "b.json", "--baseline=baseline.json", status=(0, 1, 4))
    assert check(verdict)["metrics"]


def test_a_comparison_fits(longpole):
    verdict = longpole.measure("compare", longpole.plan(counted_plan(5)), "--pairs=2",
                               status=(0, 1, 4))
    assert check(verdict)["compared"]


def test_a_merge_of_another_tools_file_fits(longpole):
    log = longpole("report", SAVED / "load-v1.json", "--format=hlog").stdout
    assert check(longpole.measure("merge", longpole.plan(log, "a.hlog")))["steps"]


@needs_redis
def test_a_fleets_result_and_the_analyses_of_its_staging_fit(longpole):
    plan = small_plan(fleet={"provider": "local", "agents": 3, "interval": "100ms"})
    row = check(longpole.run(plan, "-o", "fleet.json"))["steps"][0]["jobs"][0]
    assert row["intervals"] and "tail" in row
    assert check(longpole.measure("scale", "fleet.json"))["operations"]
    assert check(longpole.measure("tasks", "fleet.json"))["versions"]


def test_a_growth_experiment_fits(longpole):
    plan = {"count": 8, "add": [{"name": "add", "steps": [{"name": "a", "run": ["true"]}]}]}
    assert check(longpole.measure("grow", longpole.plan(plan)))["samples"]


def test_a_scaling_analysis_fits(longpole):
    table = "operation,scale,seconds\n" + "".join(
        f"list,{n},{1 + n / 10 + n % 3 / 100}\nonce,1,1\n" for n in range(1, 40))
    assert check(longpole.measure("scale", longpole.plan(table, "t.csv")))["long_pole"] == ["list"]


def test_an_analysis_of_tasks_fits(longpole):
    # One host, and two tasks a minute that take a minute each: the pool is at its cap.
    table = "id,version,pool,scheduled,start,finish\n" + "".join(
        f"t{n},v{n // 4},linux,{30 * n},{60 * n},{60 * n + 60}\n" for n in range(120))
    result = check(longpole.measure(
        "tasks", longpole.plan(table, "t.csv"), "--by=version", "--what-if=hosts:linux=2",
        "--compare=0..1800", "--compare=1800..3600", "--max-tasks=5", "--max-versions=3"))
    assert all(result[key] for key in ("breakdowns", "what_ifs", "comparisons", "events"))
    check(longpole.measure("tasks", REPOSITORY / "examples/ci-tasks.csv"))


def test_a_trace_result_and_its_baseline_fit(longpole):
    spans = [{"traceId": f"{n:x}", "id": "1", "name": "get", "timestamp": 1, "duration": n}
             for n in range(1, 21)]
    check(longpole.measure("trace", longpole.plan(json.dumps(spans), "t.json"), "-o", "r.json"))
    longpole("baseline", "r.json", "-o", "base.json", "--reason", "first")
    check(json.loads((longpole.dir / "base.json").read_text()), "baseline")
