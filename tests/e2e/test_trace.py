"""`longpole trace`: the critical path, its five formats, and its reports."""

import base64
import json
import random
from collections import Counter, namedtuple

import pytest

from harness.scale_inputs import by_path, codes, left_out, lines_ms

EPOCH_US = 1_700_000_000_000_000
KINDS = ["internal", "server", "client", "producer", "consumer"]
Span = namedtuple("Span", "id parent name start_ms end_ms service kind trace",
                  defaults=["api", "internal", 1])


def us(ms):
    return round(ms * 1000)


def otlp(spans):
    return "".join(json.dumps({"resourceSpans": [{
        "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": s.service}}]},
        "scopeSpans": [{"spans": [{
            "traceId": f"{s.trace:032x}", "spanId": f"{s.id:016x}", "name": s.name,
            "parentSpanId": f"{s.parent:016x}" if s.parent else "", "kind": KINDS.index(s.kind) + 1,
            "startTimeUnixNano": str((EPOCH_US + us(s.start_ms)) * 1000),
            "endTimeUnixNano": str((EPOCH_US + us(s.end_ms)) * 1000)}]}]}]}) + "\n" for s in spans)


def jaeger(spans):
    services = sorted({s.service for s in spans})
    return json.dumps({"data": [{"spans": [{
        "traceID": f"{s.trace:x}", "spanID": f"{s.id:x}", "operationName": s.name,
        "references": [{"refType": "CHILD_OF", "spanID": f"{s.parent:X}"}] if s.parent else None,
        "startTime": EPOCH_US + us(s.start_ms), "duration": us(s.end_ms - s.start_ms),
        "tags": [{"key": "span.kind", "value": s.kind}],
        "processID": f"p{services.index(s.service)}"} for s in spans],
        "processes": {f"p{i}": {"serviceName": name} for i, name in enumerate(services)}}]})


def zipkin(spans):
    return json.dumps([{
        "traceId": f"{s.trace:016x}", "id": f"{s.id:016x}", "name": s.name, "kind": s.kind.upper(),
        "parentId": f"{s.parent:016x}" if s.parent else None,
        "timestamp": EPOCH_US + us(s.start_ms), "duration": us(s.end_ms - s.start_ms),
        "localEndpoint": {"serviceName": s.service}} for s in spans], indent=1)


def traced(longpole, *texts, flags=()):
    for number, text in enumerate(texts):
        (longpole.dir / f"{number}.json").write_text(text)
    return longpole.measure("trace", *(f"{n}.json" for n in range(len(texts))), *flags)


def own_ms(result, field="critical_s"):
    return {each["name"]: round(each[field] * 1000, 6) for each in result["operations"]
            if each[field]}


def random_traces(count, seed):
    """Spans on whole tens of milliseconds, which is beyond any tolerance, with distinct ends."""
    draw, spans = random.Random(seed), []

    def add(trace, parent, start, end, depth):
        id = len(spans) + 1
        name = draw.choice(["a", "b", "c", 'q"]}', "back\\"])
        spans.append(Span(id, parent, f"{name}{depth}", 10 * start, 10 * end, trace=trace))
        ends = draw.sample(range(start + 1, end + 1), min(draw.randrange(5), end - start))
        for child_end in ends if depth < 3 else []:
            add(trace, id, draw.randrange(start, child_end), child_end, depth + 1)

    for trace in range(1, count + 1):
        add(trace, 0, 0, draw.randrange(20, 90), 0)
    draw.shuffle(spans)
    return spans


def ticked_ms(spans):
    """Another way to the same path: a clock that runs backwards, and a stack of who is waiting."""
    ends, own = {(s.parent, s.end_ms): s for s in spans if s.parent}, Counter()
    for root in (s for s in spans if not s.parent):
        stack = [root]
        for now in range(root.end_ms, root.start_ms, -10):
            while stack[-1].start_ms == now:
                stack.pop()
            while (stack[-1].id, now) in ends:
                stack.append(ends[stack[-1].id, now])
            own[stack[-1].name] += 10
    return dict(own)


@pytest.mark.parametrize("write", [otlp, jaeger, zipkin])
def test_random_traces_have_the_path_that_another_method_finds(longpole, write):
    spans = random_traces(600, seed=1)
    text = write(spans)
    assert len(text) > 1 << 20, "it has to be read in batches"
    result = traced(longpole, text)
    assert own_ms(result) == ticked_ms(spans)
    assert sum(each["share"] for each in result["operations"]) == pytest.approx(1)
    assert {int(each["id"], 16): round(each["duration_s"] * 1000) for each in result["traces"]} == {
        s.trace: s.end_ms for s in spans if not s.parent}

    at = text.index('"', len(text) * 2 // 3)
    at = text.index(', "' if write is not zipkin else ',\n', at)
    (longpole.dir / "bad.json").write_text(text[:at] + ";" + text[at + 1:])
    line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
    assert f"bad.json:{line}:{column}: " in longpole("trace", "bad.json", status=2).stderr


def test_a_trace_is_joined_across_files_formats_and_spellings(longpole):
    spans = random_traces(20, seed=2)
    requests = [json.loads(line) for line in otlp(spans[::3]).splitlines()]
    for request in requests:
        span = request["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
        for key in "traceId", "spanId", "parentSpanId":
            span[key] = base64.b64encode(bytes.fromhex(span[key])).decode()
    result = traced(longpole, json.dumps(requests), jaeger(spans[1::3]), zipkin(spans[2::3]))
    assert (own_ms(result), len(result["traces"]), codes(result)) == (ticked_ms(spans), 20, set())


ROOT = Span(1, 0, "root", 0, 100)
CALL = Span(2, 1, "call", 10, 90, kind="client")


@pytest.mark.parametrize("spans, critical, unawaited", [
    pytest.param([Span(2, 1, "a", 10, 60), Span(3, 1, "b", 10, 90)], {"root": 20, "b": 80}, {},
                 id="side by side"),
    pytest.param([Span(2, 1, "a", 0, 50.2), Span(3, 1, "b", 50, 100.3)], {"a": 50, "b": 50}, {},
                 id="in turn, by a coarse clock"),
    pytest.param([Span(2, 1, "mail", 90, 400), Span(3, 2, "smtp", 100, 300)], {"root": 100},
                 {"mail": 110, "smtp": 200}, id="outlives its parent"),
    pytest.param([Span(2, 1, "send", 10, 50, kind="producer"),
                  Span(3, 2, "take", 3000, 3020, "worker", "consumer")], {"root": 60, "send": 40},
                 {"take": 20}, id="a consumer is not skewed"),
    *(pytest.param([CALL, Span(3, 2, "serve", 20 + skew, 80 + skew, "db", "server"),
                    Span(4, 3, "scan", 30 + skew, 75 + skew, "db")],
                   {"root": 20, "call": 20, "serve": 15, "scan": 45}, {}, id=f"skew of {skew} ms")
      for skew in (-5000, -30, 30, 5000)),
    pytest.param([Span(2, 1, "a", -500, -470, "db"), Span(3, 1, "b", -470, -430, "db")],
                 {"root": 30, "a": 30, "b": 40}, {}, id="skewed siblings keep their order"),
    pytest.param([CALL, Span(3, 2, "serve", 20, 900, "db", "server")],
                 {"root": 20, "call": 10, "serve": 70}, {}, id="a client gives up"),
    pytest.param([CALL, Span(2, 1, "serve", 20, 80, "db", "server"),
                  Span(4, 2, "scan", 30, 70, "db")],
                 {"root": 20, "call": 20, "serve": 20, "scan": 40}, {}, id="a shared id"),
    pytest.param([Span(3, 2, "orphan", 20, 50)], {"root": 70, "orphan": 30}, {}, id="an orphan"),
    pytest.param([Span(2, 0, "again", 150, 200)], {"root": 100, "(no span)": 50, "again": 50}, {},
                 id="two roots"),
])
def test_the_path_of_a_small_trace(longpole, spans, critical, unawaited):
    result = traced(longpole, zipkin([ROOT, *spans]))
    assert (own_ms(result), own_ms(result, "unawaited_s")) == (critical, unawaited)


def test_jaegers_follows_from_is_not_waited_for(longpole):
    text = jaeger([ROOT, Span(2, 1, "audit", 10, 30)]).replace("CHILD_OF", "FOLLOWS_FROM")
    assert own_ms(traced(longpole, text)) == {"root": 100}


def test_a_jaeger_reference_to_another_trace_is_no_parent(longpole):
    text = jaeger([ROOT._replace(parent=9)]).replace('"refType"', '"traceID": "2", "refType"')
    result = traced(longpole, text)
    assert (own_ms(result), len(result["traces"]), codes(result)) == ({"root": 100}, 1, set())


def test_bad_spans_are_counted_and_their_children_kept(longpole):
    result = traced(longpole, otlp([
        ROOT, ROOT, Span(2, 1, "back", 50, 40), Span(3, 2, "kept", 5, 9), Span(4, 5, "x", 1, 2),
        Span(5, 4, "y", 1, 2)]))
    assert own_ms(result) == {"root": 96, "kept": 4}
    assert left_out(result) == {"duplicate": 1, "negative_time": 1, "parent_cycle": 2}


@pytest.mark.parametrize("text, cause", [
    ("", "empty"), ("a,b\n1,2\n", "--input-format"), ('{"traceEvents": []}', "no usable span"),
    (zipkin([ROOT])[:-9], "cut short")])
def test_a_file_without_spans_is_refused_with_the_cause(longpole, text, cause):
    (longpole.dir / "input").write_text(text)
    assert cause in longpole("trace", "input", status=2).stderr


def event(name, start_ms, ms, tid=1, **more):
    return {"name": name, "ph": "X", "ts": us(start_ms), "dur": us(ms), "pid": 1, "tid": tid,
            **more}


def test_chrome_events_nest_by_time_and_clangs_totals_are_dropped(longpole):
    events = [event("Parse", 0, 30), event("Frontend", 0, 60), event("ExecuteCompiler", 0, 100),
              {"ph": "E", "ts": 90000, "pid": 1, "tid": 1}, event("Backend", 60, 0, ph="B"),
              event("Source", 5, 0, ph="b", cat="Source", id=0),
              event("Source", 15, 0, ph="e", cat="Source", id=0),
              event("Total Frontend", 0, 60, tid=2), event("Total Parse", 0, 130, tid=3),
              event("thread_name", 0, 0, ph="M")]
    for text in json.dumps({"traceEvents": events}), json.dumps(events)[:-1] + ",\n":
        result = traced(longpole, text)
        assert own_ms(result) == {"ExecuteCompiler": 10, "Frontend": 30, "Parse": 20, "Source": 10,
                                  "Backend": 30}
        assert left_out(result) == {"aggregate": 2, "not_a_timing": 1}


def test_bazels_own_path_chooses_among_its_actions(longpole):
    step = {"tid": 0, "cat": "critical path component"}
    result = traced(longpole, json.dumps({"traceEvents": [
        event("buildTargets", 0, 100), event("Compiling a", 10, 50, tid=2),
        event("Compiling b", 10, 55, tid=3), event("Linking", 70, 25, tid=3),
        event("action 'Compiling a'", 10, 50, **step), event("action 'Linking'", 70, 25, **step)]}))
    assert own_ms(result) == {"buildTargets": 25, "Compiling a": 50, "Linking": 25}


def test_osprofilers_total_lasts_until_a_cast_ends(longpole):
    def node(name, started, finished, *children):
        return {"info": {"name": name, "started": started, "finished": finished},
                "children": children}
    tree = node("total", 0, 500, node("wsgi", 0, 100, node("db", 10, 40), node("rpc", 90, 500)))
    assert own_ms(traced(longpole, json.dumps(tree))) == {"wsgi": 60, "db": 30, "rpc": 410}


def mostly_quick():
    spans = []
    for n in range(1, 201):
        lock_ms = 300 if n % 100 == 0 else 1
        spans += [Span(1, 0, "get", 0, 60 + lock_ms, trace=n), Span(2, 1, "query", 0, 50, trace=n),
                  Span(3, 1, "<b>lock</b>", 50, 50 + lock_ms, trace=n)]
    return otlp(spans)


def test_the_slowest_hundredth_is_compared_with_the_median(longpole):
    result = traced(longpole, mostly_quick())
    assert result["operations"][0]["name"] == "query"
    assert result["summary"]["tail"][0] == pytest.approx(
        {"name": "<b>lock</b>", "service": "api", "median_s": 0.001, "slow_s": 0.3})
    one = traced(longpole, mostly_quick(), flags=["--id", "C8"])
    assert own_ms(one) == {"get": 10, "query": 50, "<b>lock</b>": 300}
    assert "no trace" in longpole("trace", "0.json", "--root", "put", status=2).stderr


def test_a_saved_result_gives_the_same_report_and_can_be_gated(longpole):
    (longpole.dir / "quick").write_text(mostly_quick())
    text = longpole("trace", "quick", "-o", "a.json", "--html", "a.html").stdout
    assert longpole("report", "a.json").stdout == text
    page = (longpole.dir / "a.html").read_text()
    assert "Flame graph" in page and page.count('class="rows waterfall"') == 2
    assert "<b>" not in page
    longpole("baseline", "a.json", "-o", "base.json", "--reason", "first")
    slow = [Span(1, 0, "get", 0, 200, trace=n) for n in range(1, 99)]
    (longpole.dir / "slow").write_text(otlp(slow))
    longpole("trace", "slow", "-o", "b.json")
    longpole("gate", "b.json", "--baseline", "base.json", status=1)


def test_scale_fits_time_on_the_path_across_files(longpole):
    pages = [Span(1, 0, "page", 1000 * n, 1000 * n + 40 + 10 * n, trace=n) for n in range(1, 8)]
    below = [Span(id, 1, name, s.start_ms, end_ms, "db", trace=s.trace) for s in pages
             for id, name, end_ms in [(2, "query", s.end_ms - 5), *(
                 (3 + i, "thumbnail", s.start_ms + 30) for i in range(s.trace))]]
    (longpole.dir / "api").write_text(jaeger(pages))
    (longpole.dir / "db").write_text(zipkin(below))
    result = longpole.measure("scale", "api", "db", "--scale-from=ordinal")
    assert lines_ms(result) == {"page": (7, 40, 10), "page > query": (7, 35, 10),
                                "page > thumbnail": (7, 0, 0)}
    assert by_path(result)["page"]["own_slope_s"] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("checkout_ms_each, long_pole", [(0, []), (5, ["checkout"])])
def test_work_that_nobody_waits_for_is_not_the_long_pole(longpole, checkout_ms_each, long_pole):
    spans = [span for n in range(1, 13) for at in [10_000 * n] for span in (
        Span(1, 0, "checkout", at, at + 10 + checkout_ms_each * n, trace=n),
        Span(2, 1, "mail", at + 3000, at + 3000 + 100 * n, kind="consumer", trace=n),
        Span(3, 2, "smtp", at + 3000, at + 3000 + 90 * n, trace=n))]
    (longpole.dir / "t").write_text(otlp(spans))
    result = longpole.measure("scale", "t", "--scale-from=ordinal")
    assert result["long_pole"] == long_pole
    assert {path: each["growth"] for path, each in by_path(result).items()
            if each.get("asynchronous")} == {"mail": "linear", "mail > smtp": "linear"}


def test_a_span_of_zipkins_version_1_holds_both_sides_of_a_call(longpole):
    def notes(service, **times_ms):
        return [{"value": value, "timestamp": EPOCH_US + us(ms),
                 "endpoint": {"serviceName": service}} for value, ms in times_ms.items()]

    def tag(key, value, service):
        return {"key": key, "value": value, "endpoint": {"serviceName": service}}

    result = traced(longpole, json.dumps([
        {"traceId": "a", "id": "1", "name": "page", "annotations": notes("web", sr=0, ss=100)},
        {"traceId": "a", "id": "2", "parentId": "1", "name": "get", "timestamp": EPOCH_US + us(10),
         "duration": us(80), "annotations": notes("web", cs=10, cr=90) + notes("db", ss=85, sr=15)},
        {"traceId": "a", "id": "3", "parentId": "2", "name": "scan", "timestamp": EPOCH_US + us(20),
         "duration": us(45), "binaryAnnotations": [tag("sa", True, "disk"), tag("error", "", "db")]}
    ]))
    assert [(each["service"], each["name"], round(each["critical_s"] * 1000, 6), each["failed"])
            for each in result["operations"]] == [
        ("db", "scan", 45, 1), ("db", "get", 25, 0), ("web", "page", 20, 0), ("web", "get", 10, 0)]


def test_chrome_events_nest_in_whatever_order_they_are_written(longpole):
    events = [each for at in range(0, 1010, 10) for each in (
        event("outer", at, 10, tid=at % 3), event("middle", at + 1, 0, tid=at % 3, ph="B"),
        event("inner", at + 2, 2, tid=at % 3), event("middle", at + 8, 0, tid=at % 3, ph="E"))]
    for order in events, events[::-1], random.Random(1).sample(events, len(events)):
        assert own_ms(traced(longpole, json.dumps(order))) == {
            "outer": 303, "middle": 505, "inner": 202}
