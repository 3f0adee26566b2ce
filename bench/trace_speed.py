#!/usr/bin/python3
"""`longpole trace` on a million spans in each format, against Python's json module only parsing
them."""

import argparse
import json
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, TextIO

import harness

MIB = 1 << 20
EPOCH_US = 1_700_000_000_000_000
# The quickest way that the module has: a line at a time, and with no garbage collection.
PARSE = "import gc, json, sys\ngc.disable()\nfor line in open(sys.argv[1]):\n    json.loads(line)"
SPANS_IN_TRACE = 20


class Span(NamedTuple):
    id: str
    parent: str
    name: str
    start_us: int
    duration_us: int


Traces = Iterator[tuple[str, list[Span]]]


def make_traces(count: int) -> Traces:
    """Each span lies within an earlier one of its trace."""
    draw = random.Random(1)
    for number in range(count):
        spans = [Span(f"{draw.getrandbits(64):016x}", "", f"GET /page{number % 7}",
                      EPOCH_US + number * 10**6, draw.randrange(10**5, 10**6))]
        while len(spans) < SPANS_IN_TRACE:
            parent = draw.choice(spans)
            start, end = sorted(draw.randint(0, parent.duration_us) for _ in range(2))
            spans.append(Span(f"{draw.getrandbits(64):016x}", parent.id,
                              f"step{draw.randrange(50)}", parent.start_us + start, end - start))
        yield f"{draw.getrandbits(128):032x}", spans


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def write_otlp(out: TextIO, traces: Traces) -> None:
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}
    attributes = [{"key": "http.method", "value": {"stringValue": "GET"}},
                  {"key": "http.status_code", "value": {"intValue": "200"}}]
    for trace, spans in traces:
        print(compact({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [
            {"traceId": trace, "spanId": span.id, "parentSpanId": span.parent, "name": span.name,
             "kind": 1, "startTimeUnixNano": f"{span.start_us}000",
             "endTimeUnixNano": f"{span.start_us + span.duration_us}000",
             "attributes": attributes, "status": {}} for span in spans]}]}]}), file=out)


def write_list(out: TextIO, opening: str, items: Iterator[str], closing: str) -> None:
    out.write(opening + next(items))
    out.writelines("," + item for item in items)
    out.write(closing)


def write_jaeger(out: TextIO, traces: Traces) -> None:
    tags = [{"key": "http.method", "type": "string", "value": "GET"}]
    write_list(out, '{"data":[', (compact({"traceID": trace, "spans": [
        {"traceID": trace, "spanID": span.id, "operationName": span.name,
         "references": [{"refType": "CHILD_OF", "traceID": trace, "spanID": span.parent}]
         if span.parent else [], "startTime": span.start_us, "duration": span.duration_us,
         "tags": tags, "processID": "p1"} for span in spans],
        "processes": {"p1": {"serviceName": "shop"}}}) for trace, spans in traces), "]}")


def write_zipkin(out: TextIO, traces: Traces) -> None:
    write_list(out, "[", (compact([
        {"traceId": trace, "id": span.id, "parentId": span.parent or None, "name": span.name,
         "timestamp": span.start_us, "duration": span.duration_us,
         "localEndpoint": {"serviceName": "shop"}, "tags": {"http.method": "GET"}}
        for span in spans])[1:-1] for trace, spans in traces), "]")


def write_chrome(out: TextIO, traces: Traces) -> None:
    write_list(out, '{"traceEvents":[', (compact([
        {"pid": 1, "tid": 1, "ph": "X", "ts": span.start_us - EPOCH_US, "dur": span.duration_us,
         "name": span.name, "args": {"detail": span.id}}
        for span in spans])[1:-1] for _, spans in traces), "]}")


WRITERS: dict[str, Callable[[TextIO, Traces], None]] = {
    "otlp": write_otlp, "jaeger": write_jaeger, "zipkin": write_zipkin, "chrome": write_chrome}


def measure(binary: Path, folder: Path, name: str, count: int, rounds: int) -> list[str]:
    path, saved = folder / f"{name}-{count}.json", folder / "result.json"
    if not path.exists():
        with path.with_suffix(".part").open("w") as out:
            WRITERS[name](out, make_traces(count // SPANS_IN_TRACE))
        path.with_suffix(".part").rename(path)
    runs = harness.interleave({
        "longpole": partial(harness.run, [binary, "trace", path, "-o", saved]),
        "python": partial(harness.run, [sys.executable, "-c", PARSE, path]),
    }, rounds)
    result = json.loads(saved.read_text())
    if (result["spans"] != count // SPANS_IN_TRACE * SPANS_IN_TRACE
            or abs(sum(each["share"] for each in result["operations"]) - 1) > 1e-9):
        sys.exit(f"the result is not the analysis of {count} spans")
    ours, theirs = ([run.cpu_s for run in runs[who]] for who in ("longpole", "python"))
    return [f"`{name}`", f"{path.stat().st_size / MIB:.0f}", f"{harness.spread(ours):.2f}",
            f"{harness.spread(theirs):.2f}", f"{harness.ratios(theirs, ours):.1f}",
            f"{harness.spread(run.wall_s for run in runs['longpole']):.2f}",
            f"{max(run.peak_bytes for run in runs['longpole']) / MIB:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=harness.DEFAULT_BINARY)
    parser.add_argument("--spans", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS))
    parser.add_argument("--folder", type=Path, help="keeps the inputs here, for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = [measure(options.binary, options.folder or Path(scratch), name, options.spans,
                        options.rounds) for name in options.formats]
    print(f"{options.spans:,} spans. {harness.machine()}\n")
    print(harness.markdown_table(["Format", "MiB", "longpole, CPU s", "Python, CPU s",
                                  "Times as fast", "longpole, wall s", "Peak, MiB"], rows))


if __name__ == "__main__":
    main()
