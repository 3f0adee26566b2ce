"""`longpole scale` on traces, Rally, Google Benchmark and longpole's own results."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from harness.scripted import answer
from harness.scale_inputs import (DATA, by_path, codes, expected, left_out, lines_ms,
                                  needs_real_files, refusal, scale_of, totals_s)

EPOCH_NS = 1_700_000_000_000_000_001  # A double cannot hold it.


def assert_fit(operation, fit, unit_s=1):
    assert operation["samples"] == fit["n"]
    assert (operation["slope_s"] / unit_s, operation["intercept_s"] / unit_s, operation["r"]) == (
        pytest.approx((fit["slope"], fit["intercept"], fit["r"]), rel=1e-9))


def span(trace, id, parent, name, start_ms, ms, scale=None, **more):
    start_ns = EPOCH_NS + trace * 10**9 + start_ms * 10**6
    attributes = [{"key": "password", "value": {"stringValue": "hunter2"}}]
    if scale is not None:
        attributes.append({"value": {"intValue": str(scale)}, "key": "ports"})
    return {"traceId": f"{trace:032x}", "spanId": id, "parentSpanId": parent, "name": name,
            "startTimeUnixNano": str(start_ns), "endTimeUnixNano": start_ns + ms * 10**6,
            "attributes": attributes, **more}


def export(spans, service="api"):
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]}
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}],
                                          "resource": resource}]}) + "\n"


def test_spans_inherit_the_scale_and_own_time_is_what_no_child_covers(longpole):
    text = '{"resourceMetrics": []}\n'
    for n in range(1, 7):  # Children come first, run side by side, and one outlasts its parent.
        text += export([span(n, "b1", "AA", "query", 0, 2 * n), span(n, "b2", "aa", "query", 0, n),
                        span(n, "c1", "aa", "notify", 9 + 5 * n, 50)], "db")
        text += export([span(n, "aa", "", f"GET /ports/{n}?token=hunter2", 0, 10 + 5 * n, n)])
    result = scale_of(longpole, text, "--scale=ports")
    root = "GET /ports/{id}"
    assert lines_ms(result) == {root: (6, 10, 5), f"{root} > query": (6, 0, 2),
                                "notify": (6, 50, 0)}
    assert "asynchronous" in codes(result)
    assert by_path(result)[root]["own_slope_s"] == pytest.approx(0.003)
    assert left_out(result) == {"not_a_timing": 1}
    assert "hunter2" not in json.dumps(result)


def test_a_child_that_a_run_skips_costs_that_run_nothing(longpole):
    spans = [span(n, "a", "", "root", 0, 50, n) for n in (1, 2, 3)] + [span(3, "b", "a", "x", 0, 6)]
    assert lines_ms(scale_of(longpole, export(spans), "--scale=ports"))["root > x"] == (3, -4, 3)


def test_spans_with_their_own_scales_leave_a_parent_that_has_none(longpole):
    spans = [span(1, f"b{n}", "a", "step", 10 * n, n, n) for n in (1, 2, 3)]
    result = scale_of(longpole, export([span(1, "a", "", "all", 0, 99), *spans]), "--scale=ports")
    assert (lines_ms(result), left_out(result)) == ({"step": (3, 0, 1)}, {"no_scale": 1})


@pytest.mark.parametrize("code", [2, 2.0, "STATUS_CODE_ERROR"])
def test_tempos_batches_and_each_spelling_of_a_failure(longpole, code):
    spans = [span(n, "a", "", "root", 0, 3 + 2 * n, n, status={"code": 1}) for n in (1, 2, 3)]
    spans.append(span(4, "a", "", "root", 0, 99, 4, status={"code": code}))
    batches = {"batches": [{"resource": {}, "instrumentationLibrarySpans": [{"spans": spans}]}]}
    result = scale_of(longpole, batches, "--scale=ports")
    assert (lines_ms(result), left_out(result)) == ({"root": (3, 3, 2)}, {"failed": 1})


def test_two_services_spans_of_one_name_are_two_operations(longpole):
    text = "".join(export([span(n + 9 * cost, "a", "", "GET", 0, cost * n, n)], f"s{cost}")
                   for n in (1, 2, 3) for cost in (1, 2))
    assert lines_ms(scale_of(longpole, text, "--scale=ports")) == {"s1: GET": (3, 0, 1),
                                                                   "s2: GET": (3, 0, 2)}


def test_bad_spans_are_counted(longpole):
    spans = [span(n, "a", "", "root", 0, n, n) for n in (1, 2, 3)]
    spans += [spans[0], span(4, "a", "b", "x", 0, 1, 4), span(4, "b", "a", "y", 0, 1),
              span(5, "a", "", "root", 5, -1, 5),
              span(6, "a", "", "root", 0, 1, 6, status={"code": 2}),
              span(7, "a", "", "root", 0, 1, 7, endTimeUnixNano="soon")]
    result = scale_of(longpole, export(spans), "--scale=ports")
    assert lines_ms(result) == {"root": (3, 0, 1)}
    assert left_out(result) == {"duplicate": 1, "parent_cycle": 2, "negative_time": 1, "failed": 1,
                                "no_time_stamp": 1}
    assert "input:1:" in refusal(longpole, export(spans)[:-30])


def test_a_chain_of_spans_too_deep_is_counted(longpole):
    spans = [span(n, "1", "", "root", 0, n, n) for n in (1, 2, 3)]
    spans += [span(1, f"{i + 1:x}", f"{i:x}", "deeper", 0, 1) for i in range(1, 30000)]
    assert left_out(scale_of(longpole, export(spans), "--scale=ports"))["too_deep"] == 1


@needs_real_files
@pytest.mark.parametrize("name", ["otlp/otel-demo-traces.jsonl.gz", "otlp/evergreen-service.jsonl"])
def test_every_real_span_is_used(longpole, name):
    result, totals = totals_s(longpole, DATA / name, "--keep-failed")
    want = expected(name)
    assert result["inputs"][0]["records"]["used"] == want["spans"]
    traced = longpole.measure("trace", DATA / name)
    assert len(traced["traces"]) == want["traces"]
    assert sum(each["total_s"] for each in traced["operations"] if each["calls"]) * 1e9 == (
        pytest.approx(want["sum_duration_ns"], rel=1e-9))
    assert sum(total for path, (_, total) in totals.items() if " > " not in path) == pytest.approx(
        sum(each["critical_s"] + each["unawaited_s"] for each in traced["operations"]), rel=1e-9)


def node(category, details, start_us, us, children=(), stops=True):
    def stamp(offset_us):
        return f"{datetime(2024, 1, 1) + timedelta(microseconds=offset_us):%FT%T.%f}"
    info = {"name": category, "started": start_us // 1000,
            "finished": (start_us + us * stops) // 1000,
            f"meta.raw_payload.{category}-start": {"info": details, "timestamp": stamp(start_us)}}
    if stops:
        info[f"meta.raw_payload.{category}-stop"] = {"timestamp": stamp(start_us + us)}
    return {"children": list(children), "info": info}


def test_osprofiler_names_come_from_payloads_and_times_from_their_stamps(longpole):
    sql = "SELECT 'from hunter2' FROM ports WHERE password = 'hunter2'"
    for n in range(1, 5):
        children = [node("db", {"db": {"statement": sql, "params": "hunter2"}}, 100, 100 * n),
                    node("db", {"db.statement": sql}, 1000, 100 * n),
                    node("rpc", {"function": {"name": "plug", "args": "hunter2"}}, 2000, 300,
                         stops=n != 2)]
        request = {"method": "GET", "path": f"/v2/{n:032x}/ports", "query": "hunter2"}
        trace = {"info": {"name": "total", "started": 0, "finished": 5 + n},
                 "children": [node("wsgi", {"request": request}, 0, 4500 + 250 * n, children)]}
        (longpole.dir / f"trace-{n}.json").write_text(json.dumps(trace))
    result = longpole.measure("scale", *longpole.files(), "--scale-from=filename")
    wsgi = "total > wsgi GET /v2/{id}/ports"
    assert lines_ms(result) == {"total": (4, 5, 1), wsgi: (4, 4.5, 0.25),
                                f"{wsgi} > db SELECT ports": (4, 0, 0.2),
                                f"{wsgi} > rpc plug": (3, 0.3, 0)}
    assert result["inputs"][1]["records"]["left_out"] == {"unmatched_entry": 1}
    assert "hunter2" not in json.dumps(result)


@needs_real_files
@pytest.mark.parametrize("name", ["osprofiler/keystone-token-issue.json",
                                  "osprofiler/nova-server-create.json.gz"])
def test_real_osprofiler_spans_are_all_there(longpole, name):
    result, totals = totals_s(longpole, DATA / name)
    calls = {}
    for operation in by_path(result).values():
        category = operation["name"].split(": ")[-1].split()[0]
        calls[category] = calls.get(category, 0) + operation["calls"] * operation["samples"] / 3
    assert calls == pytest.approx({"total": 1, **expected(name)["by_name"]})
    assert totals["total"] == (1, pytest.approx(expected(name)["total_ms"] / 1000))


def action(name, start_s, ms, *children):
    return {"name": name, "started_at": start_s, "finished_at": round(start_s + ms / 1000, 6),
            "children": children}


def report(*workloads):
    return {"info": {"format_version": "1.2"}, "tasks": [{"subtasks": [{"workloads": workloads}]}]}


def test_rally_iterations_are_numbered_by_time_and_a_failed_one_keeps_its_place(longpole):
    data = [{"timestamp": 1.7e9 + n, "error": ["Timeout"] if n == 2 else [], "atomic_actions": [
        action("list", 1.7e9 + n, 10 + 2 * n, action("fetch", 1.7e9 + n, n))]}
        for n in (5, 2, 1, 4, 3)]
    result = scale_of(longpole, report({"data": data, "scenario": {"Nets.create_and_list": {}}}))
    assert lines_ms(result) == {"list": (4, 10, 2), "list > fetch": (4, 0, 1)}
    assert left_out(result) == {"failed": 2}


def test_a_rally_setting_can_be_the_scale(longpole):
    workloads = [{"result": [{"timestamp": 1, "error": [], "atomic_actions": {
        "port": n / 1000, "port (2)": n / 1000}}],
        "key": {"name": "Ports.create", "kw": {"args": {"ports": n}}}} for n in (10, 20, 40)]
    assert lines_ms(scale_of(longpole, workloads, "--scale=ports")) == {"port": (6, 0, 1)}


@needs_real_files
def test_real_rally_results(longpole):
    name = "rally/create-and-list-networks-2017.json.gz"
    result = longpole.measure("scale", DATA / name)
    for operation in ("neutron.create_network", "neutron.list_networks"):
        assert_fit(by_path(result)[operation], expected(name)[operation])
    assert result["long_pole"][0].startswith("neutron.list_networks")
    level = longpole.measure("scale", DATA / "rally/boot-and-delete-2016.json")
    assert "scale_assumed" in codes(level)


def test_a_benchmark_with_two_arguments_is_a_series_for_each_value_of_the_other(longpole):
    rows = [{"name": f"Sort<a/b>/fast/rows:{n}/width:{w}/7/repeats:2/real_time", "cpu_time": 1,
             "real_time": n * w * (1000 if n == 2 else 1), "time_unit": "us" if n == 2 else "ms"}
            for n in (1, 2, 4) for w in (1, 3, 5)]
    rows += [{"name": "Sort/8_mean", "real_time": 9}, {"name": "Sort/8", "error_occurred": True},
             {"name": "Plain", "real_time": 1}, {"name": "Sort/9", "real_time": float("nan")}]
    result = scale_of(longpole, {"benchmarks": rows})
    assert {name: line for name, line in lines_ms(result).items() if line[0]} == {
        f"Sort<a/b>/fast/width:{w}": (3, 0, w) for w in (1, 3, 5)}
    assert left_out(result) == {"aggregate": 1, "failed": 1, "no_scale": 1, "non_numeric_time": 1}
    assert lines_ms(scale_of(longpole, {"benchmarks": rows}, "--scale=width")) == {
        f"Sort<a/b>/fast/rows:{n}": (3, 0, n) for n in (1, 2, 4)}


@needs_real_files
def test_real_benchmarks(longpole):
    name = "google-benchmark/complexity-known-truth.json"
    operations = by_path(longpole.measure("scale", DATA / name, "--time=cpu_time"))
    assert len(operations) == 4
    for family, operation in operations.items():
        assert_fit(operation, expected(name)[family], 1e-9)
    name = "google-benchmark/memcpy-host-to-gpu.json"
    for flags, fit in (((), "against_first_argument"),
                       (("--scale=bytes",), "against_bytes_counter")):
        result = longpole.measure("scale", DATA / name, *flags)
        assert_fit(by_path(result)["NUMA_Memcpy_HostToGPU"], expected(name)[fit], 1e-9)
        assert ("scale_assumed" in codes(result)) == (not flags)


@pytest.mark.parametrize("flags, field", [((), "mean_ns"), (("--time=p90",), "p90_ns")])
def test_a_progression_is_scaling_data(longpole, flags, field):
    stats = pytest.importorskip("scipy.stats")
    load = longpole.run({
        "duration": "50s", "shards": 1, "jobs": [{"name": "web", "type": "http", "limit": 200}],
        "steps": {"vary": "web.parallelism", "values": [1, 2, 4, 8]}}, "-o", "load.json")
    points = [(step["value"], step["jobs"][0]["latency"][field] / 1e9) for step in load["steps"]]
    web = by_path(longpole.measure("scale", "load.json", *flags))["web"]
    assert web["slope_s"] == pytest.approx(stats.linregress(*zip(*points)).slope, abs=1e-9)


def test_a_job_that_ends_by_count_can_fall_behind_too(longpole, http_server):
    """Twenty answers of 100 ms each take 2 s, where the rates allow 40 ms or less."""
    job = {"name": "web", "type": "http", "url": http_server(answer(delay_s=0.1)).url,
           "parallelism": 1, "limit": 20, "timeout": "50s"}
    longpole.run({"duration": "50s", "shards": 1, "jobs": [job],
                  "steps": {"vary": "web.rate", "values": [500, 1000]},
                  "limits": {"backlog": "none"}}, "-o", "load.json")
    assert "2 fell behind" in longpole("scale", "load.json", status=2).stderr


def test_steps_that_fell_behind_their_rate_are_named_and_not_fitted(longpole):
    load = json.loads((Path(__file__).with_name("saved") / "load-v1.json").read_text())
    load["steps"] = [json.loads(json.dumps(step)) for step in load["steps"] * 3]
    for step in load["steps"][-2:]:
        step["jobs"][2]["sent_in_window"] = 7
    result = scale_of(longpole, load, "--part=steps")
    assert (by_path(result)["web"]["samples"], left_out(result)) == (4, {"fell_behind": 2})
    behind = [warning for warning in result["warnings"] if warning["code"] == "fell_behind"]
    assert len(behind) == 1 and "web fell behind its rate at " in behind[0]["message"]


def test_staging_records_are_scaling_data(longpole):
    load = json.loads((Path(__file__).with_name("saved") / "load-v1.json").read_text())
    assert "has no staging records" in refusal(longpole, load, "--part=staging")
    load["staging"] = [{"id": f"r{n}", "operation": "router_create", "scale": n, "start_s": n,
                        "finish_s": n + (3 + 2 * n) / 1000, "failed": n == 5} for n in range(1, 6)]
    result = scale_of(longpole, load, "--part=staging")
    assert (lines_ms(result), left_out(result)) == ({"router_create": (4, 3, 2)}, {"failed": 1})
    assert "maybe_queueing" not in codes(result)


def test_staging_calls_that_overlap_draw_a_warning(longpole):
    """Four calls are sent at once to a service that takes a second over each; then a fifth."""
    load = json.loads((Path(__file__).with_name("saved") / "load-v1.json").read_text())
    spans = [("port_create", 0, n) for n in range(1, 5)]
    spans += [("port_create", 4, 5), ("server_wait", 1, 9)]
    load["staging"] = [{"id": f"r{n}", "operation": name, "scale": n, "start_s": start_s,
                        "finish_s": finish_s}
                       for n, (name, start_s, finish_s) in enumerate(spans, 1)]
    [message] = [each["message"] for each in scale_of(longpole, load, "--part=staging")["warnings"]
                 if each["code"] == "maybe_queueing"]
    assert "3 of 5 staging calls began before an earlier one had ended" in message
