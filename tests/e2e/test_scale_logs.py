"""`longpole scale` on logs. The made-up logs lie on exact lines, so each fit is known by hand."""

import gzip
import json
import re
from datetime import datetime, timedelta

import pytest

from harness.scale_inputs import (DATA, by_path, codes, expected, left_out, lines_ms,
                                  needs_real_files, refusal, scale_of, totals_s)

START = datetime(2024, 3, 28, 12, 0)
SOURCE = "process /opt/stack/neutron/agent.py:469"
FORMS = {
    "oslo": lambda t, c, m: f"{t:%F %T.%f} 395 DEBUG neutron.agent [{c}] {m} {SOURCE}",
    "journald": lambda t, c, m: (f"{t:%b %d %T.%f} host q-l3[395]: DEBUG neutron.agent [{c}] {m} "
                                 f"{{{{(pid=395) {SOURCE}}}}}"),
    "coarse journald around oslo": lambda t, c, m: (
        f"{t:%b %d %T} host q-l3[395]: {t:%F %T.%f} 395 INFO neutron.agent [{c}] {m}"),
    "container": lambda t, c, m: (
        f"{t:%FT%T}.999999999Z stderr F {t:%F %T.%f} 395 INFO neutron.agent [{c}] {m}"),
    "file name and CRLF": lambda t, c, m: f"l3.log {t:%F %T.%f} 395 INFO agent [{c}] {m}\r",
    "colours": lambda t, c, m: (f"{t:%F %T.%f} \033[00;32mDEBUG agent [\033[01;36m{c}\033[00;32m] "
                                f"\033[01;35m{m}\033[00m"),
    "copied from a page": lambda t, c, m: FORMS["oslo"](t, c, m).replace(" ", "\xa0"),
    "epoch": lambda t, c, m: f"{t.timestamp():.6f} host q-l3[395]: [{c}] {m}",
    "journal JSON": lambda t, c, m: journal(t, f"DEBUG agent [{c}] {m}"),
    "journal JSON in colour": lambda t, c, m: journal(t, list(f"[{c}] \033[35m{m}".encode())),
}


def journal(time, message):
    us = round(time.timestamp() * 1e6)
    return json.dumps({"__REALTIME_TIMESTAMP": str(us // 50_000 * 50_000), "MESSAGE": message,
                       "_SOURCE_REALTIME_TIMESTAMP": str(us), "_HOSTNAME": "host", "_PID": "395"})


def log(events, form="oslo", start=START):
    """From (milliseconds, message) or (milliseconds, message, context)."""
    return "".join(FORMS[form](start + timedelta(milliseconds=at), (*context, "-")[0], text) + "\n"
                   for at, text, *context in sorted(events, key=lambda event: event[0]))


def call(name, at, ms, extra="", context="-", tag="instrument"):
    return [(at, f"{tag}: enter {name} {extra}", context),
            (at + ms, f"{tag}: exit {name} {extra}", context)]


@pytest.mark.parametrize("form", FORMS)
def test_interleaved_requests_do_not_cross(longpole, form):
    events = []
    for n in range(1, 11):  # All ten are open at once.
        context = f"req-global req-{n} user project - - -"
        events += call("add router", n, 100 + 5 * n, f"scale={n}", context)
        for i in range(n):
            events += call("iptables", n + 10 + 4 * i, 3, "", context, "instrument2")
    result = scale_of(longpole, log(events, form))
    assert lines_ms(result) == {"add router": (10, 100, 5), "add router > iptables": (10, 0, 3)}
    operations = by_path(result)
    assert operations["add router"]["own_slope_s"] == pytest.approx(0.002)
    assert operations["add router > iptables"]["calls_slope"] == pytest.approx(1)
    assert result["inputs"][0]["records"] == {"read": 65, "used": 65, "left_out": {}}


@pytest.mark.parametrize("extra, flags", [
    ("key=r{n} n={n}", ()),
    ("for 7a68fa89-1558-4255-ae0b-c6635293bd{n:02}, scale={n}", ()),
    ("router=r{n} routers={n}", ("--key=router", "--scale=routers")),
    ("with <r{n}>", ("--key=<(.*)>", "--scale-from=ordinal")),
])
def test_a_key_pairs_lines_that_have_no_context(longpole, extra, flags):
    events = [event for n in range(1, 7) for event in call("add", n, 50 - 2 * n, extra.format(n=n))]
    assert lines_ms(scale_of(longpole, log(events), *flags)) == {"add": (6, 50, -2)}


def test_overlapping_calls_without_a_key_are_left_out(longpole):
    events = [event for n in range(1, 6) for event in call("add", 100 * n, 10 + n, f"n={n}")]
    events += call("add", 1000, 30, "n=6") + call("add", 1010, 40, "n=7")
    result = scale_of(longpole, log(events))
    assert lines_ms(result) == {"add": (5, 10, 1)}
    assert left_out(result) == {"unmatched_entry": 1, "overlapping_calls": 1, "unmatched_exit": 1}


def test_bad_lines_are_counted_and_bend_no_fit(longpole):
    events = [event for n in range(1, 9) for event in (
        call("add", 100 * n, 20 + n, f"n={n}") + call("inner", 100 * n + 1, 2 * n))]
    del events[4 * 5 + 3]  # The exit of the sixth inner call.
    del events[4 * 2 + 1]  # The exit of the third add.
    events += [(50, "instrument: exit add"), (51, "instrument: hello"), (52, "chatter"),
               (53, "instrument: add took -1ms n=1"), (54, "instrument: add took ages n=1"),
               (55, "instrument: add took 1ms")]
    result = scale_of(longpole, log(events))
    assert lines_ms(result) == {"add": (7, 20, 1), "add > inner": (6, 0, 2)}
    assert left_out(result) == {
        "unmatched_entry": 2, "unmatched_exit": 1, "parent_left_out": 1, "unknown_syntax": 1,
        "not_a_timing": 1, "negative_time": 1, "non_numeric_time": 1, "no_scale": 1}
    assert "unmatched exit (at input:1)" in result["warnings"][0]["message"]


def test_a_running_count_keeps_the_slope_of_removal_rising(longpole):
    events = [event for n in range(1, 7) for event in (
        call("create", 100 * n, 10 + n) + call("delete", 2000 - 100 * n, 5 + 3 * n))]
    counted = scale_of(longpole, log(events), "--creates=^create", "--deletes=^delete")
    assert lines_ms(counted) == {"create": (6, 10, 1), "delete": (6, 5, 3)}
    assumed = scale_of(longpole, log(events))
    assert lines_ms(assumed)["delete"] == (6, 26, -3)
    assert "scale_assumed" in codes(assumed) - codes(counted)


def test_a_scale_for_each_file(longpole):
    for n in (10, 20, 40):
        text = log(call("a", 0, 7 + n))
        (longpole.dir / f"v2-{n}.log.gz").write_bytes(gzip.compress(text.encode()))
    files = longpole.files()
    for flag in ("--scale-from=filename", "--scale-values=10,20,40"):
        assert lines_ms(longpole.measure("scale", *files, flag)) == {"a": (3, 7, 1)}


@pytest.mark.parametrize("tail", ["for r1", "7a68fa89-1558-4255-ae0b-c6635293bd01", "millis"])
def test_only_a_unit_is_taken_for_a_durations_unit(longpole, tail):
    events = [(100 * n, f"instrument: add scale={n} took {3 + 2 * n} {tail}") for n in (1, 2, 3)]
    assert lines_ms(scale_of(longpole, log(events), "--unit=ms")) == {"add": (3, 3, 2)}


@pytest.mark.parametrize("spelling", ["1m {}s", "1m{}s,", "1 min {} s.", "6{}s 2 times", "6{}e6µs"])
def test_a_duration_may_have_several_parts(longpole, spelling):
    events = [(10**5 * n, f"instrument: add took {spelling.format(n)} scale={n}")
              for n in (1, 2, 3)]
    assert lines_ms(scale_of(longpole, log(events))) == {"add": (3, 60_000, 1000)}


def test_a_scale_with_grouped_digits_is_not_cut_at_the_comma(longpole):
    events = [(n, f"instrument: add took {n}ms routers={n},up=1") for n in (1, 2, 3)]
    events.append((9, "instrument: add took 1000ms routers=1,000"))
    result = scale_of(longpole, log(events), "--scale=routers")
    assert (lines_ms(result), left_out(result)) == ({"add": (3, 0, 1)}, {"no_scale": 1})


@pytest.mark.parametrize("spelling, slope_ms, at_zero_ms", [
    ("{}.5", 1000, 500), ("{}e-03.", 1, 0), ("{} ms", 1, 0), ("{}ms,", 1, 0),
    ("{}m30s", 60_000, 30_000), ("{} min 30 s", 60_000, 30_000), ("{} m_helper", 1000, 0)])
def test_an_elapsed_time_keeps_its_own_unit(longpole, spelling, slope_ms, at_zero_ms):
    events = [(n * 10**6, "Sync done. Time elapsed: " + spelling.format(n)) for n in (1, 2, 3)]
    assert lines_ms(scale_of(longpole, log(events))) == {"Sync done": (3, at_zero_ms, slope_ms)}


@pytest.mark.parametrize("message", [
    "Sync done. Time elapsed: 1,5", "Sync done. Time elapsed: 0:00:01.5",
    "Time-cost: call 1 function b took 1,5s", "instrument: add took 1 500 ms"])
def test_the_start_of_a_time_does_not_pass_for_the_time(longpole, message):
    assert "1 non numeric time" in refusal(longpole, log([(0, message)]))


def test_stated_durations_nest_by_level(longpole):
    text = "".join(f"instrument2: query took {n * 1000} us\ninstrument2: query took 0.001\n"
                   f"instrument: list took {10 + 2 * n}ms n={n}\n" for n in range(1, 6))
    assert lines_ms(scale_of(longpole, text)) == {"list": (5, 10, 2), "list > query": (5, 1, 1)}


def test_a_call_whose_parent_is_ever_in_doubt_stays_at_the_top(longpole):
    events = []
    for n, at in enumerate((0, 100, 200, 300, 301), 1):
        events += call("add", at, 50, f"key=r{n} n={n}")
        events += call("query", at + 5 * n, 2, f"n={n}", tag="instrument2")
    result = scale_of(longpole, log(events))
    assert lines_ms(result) == {"add": (5, 50, 0), "query": (5, 2, 0)}
    assert "unknown_parent" in codes(result)


def test_patterns_read_any_other_syntax(longpole):
    text = "".join(f"t={10 * n}.000 >> job{n} build size {n}\nsaved in {3 * n} msec, size {n}\n"
                   f"t={10 * n}.{100 + n} << job{n} build\n" for n in range(1, 6))
    result = scale_of(longpole, text,
                      r"--entry=t=(?<time>\S+) >> (?<key>\S+) (?<name>\w+) size (?<scale>\d+)",
                      r"--exit=t=(?<time>\S+) << (?<key>\S+) (?<name>\w+)",
                      r"--duration=(?<name>\w+) in (?<duration>\d+) (?<unit>\w+), .* (?<scale>.*)")
    assert lines_ms(result) == {"build": (5, 100, 1), "saved": (5, 0, 3)}


@pytest.mark.parametrize("midnight", [datetime(2025, 1, 1), datetime(2025, 3, 1),
                                      datetime(2024, 2, 29)])
def test_stamps_without_a_year_pass_midnight(longpole, midnight):
    events = [event for n in range(1, 6) for event in call("a", 100 * n - 305, 10 + n)]
    assert lines_ms(scale_of(longpole, log(events, "journald", midnight))) == {"a": (5, 10, 1)}


@pytest.mark.parametrize("text, flags, message", [
    (log([(0, "chatter")]), (), "describe its lines with --entry and --exit"),
    (log([(0, "chatter")]), ("--duration=x(?<duration>1)",), "no line matches the patterns"),
    (log([(0, "instrument: enter a")]), (), "no usable timing; left out: 1 unmatched entry"),
    ("instrument: enter a\ninstrument: exit a\n", (), "1 no time stamp (at input:1)"),
    ("01/02/2024 10:00:00 instrument: enter a\n", (), "input:1: the date could have the day"),
    ("x\n", ("--entry=(", "--exit=b"), "--entry: missing closing parenthesis"),
    ("x\n", ("--entry=a",), "--entry and --exit need each other"),
    ("x\n", ("--entry=(?<key>a)", "--exit=b"), 'one of --entry and --exit has the group "key"'),
    ("x\n", ("--duration=took",), "needs a group"),
    (log(call("a", 0, 1)), ("--creates=b",), '"b" matches no top-level operation'),
    (log(call("a", 0, 1)), ("--scale=routers",), 'no record gives a number for "routers"'),
    (log(call("a", 0, 1)), ("--scale-values=1,2",), "2 given for 1 file"),
    (log(call("a", 0, 1)), ("--scale-from=filename",), "no plain whole number"),
    (log(call("a", 0, 1)), ("--scale=n", "--creates=a"), "the scale has one source"),
], ids=lambda value: value if isinstance(value, str) and "\n" not in value else "")
def test_what_cannot_be_read_is_refused_with_the_cause(longpole, text, flags, message):
    assert message in refusal(longpole, text, *flags)


@needs_real_files
@pytest.mark.parametrize("flags", [(), (r"--entry=Starting router update for (?<key>[\w-]+)",
                                        r"--exit=Finished a router update for (?<key>[\w-]+)")])
def test_a_real_l3_agent_log_pairs_by_router(longpole, flags):
    name = "oslo-log/neutron-l3-agent.log.gz"
    result, totals = totals_s(longpole, DATA / name, *flags)
    assert sum(count for count, _ in totals.values()) == expected(name)["pairs"]
    assert sum(total for _, total in totals.values()) == pytest.approx(expected(name)["sum_s"])
    assert left_out(result)["unmatched_entry"] == expected(name)["starts_without_finish"]


@needs_real_files
def test_neutrons_stock_lines_need_no_flags(longpole):
    path = DATA / "oslo-log/lab-l3-agent-40-routers.log.gz"
    text = gzip.decompress(path.read_bytes()).decode()
    _, totals = totals_s(longpole, path)
    for name, pattern in {"router_update": r"router update .* Time elapsed: (\S+)",
                          "router_delete": r"router delete .* Time elapsed: (\S+)",
                          "router_update > get_routers": r"get_routers took (\S+)s"}.items():
        times = [float(time) for time in re.findall(pattern, text)]
        assert totals[name] == (len(times), pytest.approx(sum(times)))
    deletes = by_path(longpole.measure("scale", path))["router_delete"]
    assert (deletes["min_scale"], deletes["max_scale"]) == (1, 40)
