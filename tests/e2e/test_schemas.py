"""The JSON Schemas, against real plans and real results."""

import json

import pytest
import yaml

from harness.binary import REPOSITORY

jsonschema = pytest.importorskip("jsonschema")

PLANS = {path.name: plan for path in sorted(REPOSITORY.glob("examples/*.yaml"))
         if isinstance(plan := yaml.safe_load(path.read_text()), dict)
         and {"jobs", "add"} & set(plan)}


def read_schema(name):
    return json.loads((REPOSITORY / f"schemas/{name}.schema.json").read_text())


def faults(schema, document):
    jsonschema.Draft202012Validator.check_schema(schema)
    return [f"{error.json_path}: {error.message[:200]}"
            for error in jsonschema.Draft202012Validator(schema).iter_errors(document)]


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
