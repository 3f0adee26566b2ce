"""Latency over time, in a run with no fleet."""

import json
import re

from harness.fleet import check_sums, web
from harness.scripted import answer, in_turn
from harness.stalls import freeze_at


def test_a_stall_shows_in_the_interval_where_it_ended(longpole, http_server):
    server = http_server(freeze_at(10, length_s=0.9))
    result = longpole.run({"duration": "1500ms", "jobs": [web(url=server.url)],
                           "limits": {"shortfall": "none", "backlog": "none"}},
                          "--html=r.html")
    (row,) = result["steps"][0]["jobs"]
    check_sums(row)
    assert [(part["start_s"], part["length_s"]) for part in row["intervals"]] == [
        (number / 4, 0.25) for number in range(6)]
    # It began at 0.1 s and ended at 1 s or later. A boundary may come up to an interval late, so
    # what is in the first two intervals ended before 0.75 s, however busy the machine.
    slowest_s = [(part["latency"]["max_ns"] or 0) / 1e9 for part in row["intervals"]]
    assert max(slowest_s[:2]) < 0.8 < max(slowest_s[3:])
    assert "web: latency over time" in (longpole.dir / "r.html").read_text()


def test_intervals_hold_the_errors_and_leave_out_the_warmup(longpole, http_server):
    server = http_server(in_turn(answer(), answer(503)))
    result = longpole.run({"duration": "500ms", "warmup": "300ms", "jobs": [web(url=server.url)]},
                          status=1)
    (row,) = result["steps"][0]["jobs"]
    check_sums(row)
    assert (row["due"], len(row["intervals"])) == (50, 2) and row["failed"] > 0


def test_a_short_last_interval_is_charted_at_its_own_length(longpole, http_server):
    server = http_server(answer(503))
    result = longpole.run({"duration": "600ms", "jobs": [web(url=server.url)]}, status=1)
    # A stall can leave an interval empty, and so without a bar: put the errors where they fell due.
    for part, errors in zip(result["steps"][0]["jobs"][0]["intervals"], (25, 25, 10), strict=True):
        part["errors"] = errors
    (longpole.dir / "r.json").write_text(json.dumps(result))
    page = longpole("report", "r.json", "--format=html").stdout
    assert re.findall(r"\d+ errors in (\d+) ms", page) == ["250", "250", "100"]
