"""HdrHistogram's own test logs give the values that its tests assert.

They are not part of this project: put them in data/hlog/ under $LONGPOLE_SHARED, or ../shared.
"""

import os
from pathlib import Path

import pytest

from harness.binary import REPOSITORY
from harness.results import only_row

LOGS = Path(os.environ.get("LONGPOLE_SHARED", REPOSITORY.parent / "shared")).resolve() / "data/hlog"
V0, V1, V2, V3 = (f"jHiccup-2.0.{name}.hlog"
                  for name in ("1.logV0", "6.logV1", "7S.logV2", "7S.logV3"))
YCSB, TAGGED = "ycsb.logV1.hlog", "tagged-Log.logV2.hlog"

pytestmark = pytest.mark.skipif(not LOGS.is_dir(), reason=f"no {LOGS}; set LONGPOLE_SHARED")


@pytest.mark.parametrize("name, seconds, intervals, count, p99_9, highest", [
    (V0, (), 81, 61256, 1510998015, 1569718271),
    (V0, (20, 45), 25, 18492, 459007, 623103),
    (V0, (46, 80), 34, 25439, 1209008127, 1234173951),
    (V1, (), 88, 65964, 1829765119, 1888485375),
    (V1, (5, 20), 15, 11213, 1019740159, 1032323071),
    (V1, (50, 80), 29, 22630, 1871708159, 1888485375),
    (V2, (), 62, 48761, 1745879039, 1796210687),
    (V2, (5, 20), 15, 11664, 1536163839, 1544552447),
    (V2, (40, 60), 20, 15830, 1779433471, 1796210687),
    (V3, (), 62, 48761, 1745879039, 1796210687),
    (YCSB, (), 602, 300056, 1214463, 1546239),
    (YCSB, (0, 180), 180, 90033, 1375231, 1546239),
    (YCSB, (180, 700), 421, 209686, 530, 17775),
    (TAGGED, (), 42, 32290, 1536163839, 1544552447),
])
def test_the_figures_are_the_references(longpole, name, seconds, intervals, count, p99_9, highest):
    flags = [f"--{flag}={value}" for flag, value in zip(("from", "to"), seconds)]
    result = longpole.measure("merge", LOGS / name, "--job", "all", *flags)
    latency = only_row(result)["latency"]
    assert result["inputs"][0]["records"]["used"] == intervals
    assert (latency["count"], latency["p99_9_ns"], latency["max_ns"]) == (count, p99_9, highest)


@pytest.mark.parametrize("name, start_time, first_interval", [
    (V0, 1438869961.225, 0.116), (V1, 1438867590.285, 0.133), (V2, 1441812279.474, 0.127),
    (V3, 1441812279.474, 0.127), (YCSB, 1438613579.295, -0.005), (TAGGED, 1441812279.474, 0.127)])
def test_intervals_are_dated_from_the_start_time(longpole, name, start_time, first_interval):
    ran = only_row(longpole.measure("merge", LOGS / name, "--job", "all"))["ran"]
    assert ran[0]["start_s"] == pytest.approx(start_time + first_interval, abs=1e-4)


def test_the_tagged_half_equals_the_untagged(longpole):
    untagged, tagged = longpole.measure("merge", LOGS / TAGGED)["steps"][0]["jobs"]
    assert untagged["latency"] == tagged["latency"] and tagged["ok"] == 16145
