"""Plain tables of tasks as people save them, WfFormat, and a result's staging records."""

import gzip
import json
from pathlib import Path

import pytest

from harness.task_files import analyse, iso, moment, path_of, put

HEADER = ["id", "version", "pool", "scheduled", "start", "finish", "depends_on"]
TASKS = [("é", 0, 10, 100, ""), ("b", 0, 20, 90, ""), ("c", 0, 130, 200, "é b")]
WAITS = {("é", 0): 10, ("b", 0): 20, ("c", 0): 30}


def table(time=iso, separator=",", header=HEADER):
    rows = [[name, "v", "p", *map(time, times), needs] for name, *times, needs in TASKS]
    return "".join(separator.join(row) + "\n" for row in [header, *rows])


SAVED = {
    "seconds": table(str),
    "epoch": table(lambda s: str(moment(s).timestamp())),
    "epoch ms": table(lambda s: str(int(moment(s).timestamp() * 1000))),
    "unit in the header": table(lambda s: str(1000 * s), header=[
        f"{name} (ms)" if name in HEADER[3:6] else name for name in HEADER]),
    "units under the header": table(lambda s: str(1000 * s)).replace(
        "\n", "\n,,,ms,(ms),[ms],ids\n", 1),
    "clock": table(lambda s: moment(s).strftime("%H:%M:%S")),
    "american": table(lambda s: moment(s).strftime("%m/%d/%y %I:%M:%S %p")),
    "german excel": ("Aufgaben;;\n\n" + table(lambda s: f"{s},0", ";")).replace("\n", "\r\n")
    .encode("utf-8-sig"),
    "unicode text": table(separator="\t", header=[
        name.title().replace("_", " ") for name in HEADER]).encode("utf-16"),
    "data frame": table().replace("é b", "\"['é', 'b']\"").replace(",\n", ",nan\n"),
    "pasted": table().replace(" ", "\xa0"),
    "gzip": gzip.compress(table().encode("utf-8-sig")),
    "json lines": "".join(json.dumps(dict(zip(HEADER, [name, "v", "p", *times, needs.split()])))
                          + "\n" for name, *times, needs in TASKS),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_gives_the_same_waits_however_it_was_saved(longpole, way):
    result, waits = analyse(longpole, put(longpole, "tasks", SAVED[way]))
    assert (waits, path_of(result)) == (WAITS, ["é", "c"])


def test_day_or_month_first_is_asked_for(longpole):
    put(longpole, "t", "id,scheduled,start,finish\na,01/02/2024,02/02/2024,02/02/2024\n")
    assert "t:2: 01/02/2024 could have the day or the month first; say which with --date-order" in (
        longpole("tasks", "t", status=2).stderr)
    assert analyse(longpole, "t", "--date-order", "dmy")[1] == {("a", 0): 86400}
    assert analyse(longpole, "t", "--date-order", "mdy")[1] == {("a", 0): 31 * 86400}


def test_zero_means_unset_only_among_dates(longpole):
    text = ("id,scheduled,start,finish\na,0,0,0\nb,1700000000,1700000005,1700000009\n"
            "c,1,x,3\nd,1,2,3,4\n")
    records = analyse(longpole, put(longpole, "t", text))[0]["records"]
    assert records["left_out"] == {"missing_time": 1, "bad_time": 1, "too_many_fields": 1}
    assert records["read"] == 4


def test_attempts_may_count_from_one(longpole):
    text = "id,attempt,scheduled,start,finish\na,1,0,1,2\na,2,5,7,9\nb,1,0,3,4\n"
    assert analyse(longpole, put(longpole, "t", text))[1] == {("a", 0): 1, ("a", 1): 2, ("b", 0): 3}


def test_run_times_alone_give_a_critical_path(longpole):
    put(longpole, "t", "name,duration,needs\na,2 min,\nb,5,a\nc,9,\n")
    result, _ = analyse(longpole, "t")
    assert (path_of(result), result["versions"][0]["ideal_s"]) == (["a", "b"], 125)


@pytest.mark.parametrize("text, message", [
    ("", "t: the file is empty"),
    ("id,pool,start\na,p,1\n", 't:1: there is no column "finish"'),
    ("operation,scale,seconds\na,1,2\n", "t: found no tasks"),
    ('[{"_id": "a", "vers', "t:1:20: the file is cut short"),
    (table()[:-50], "t:4: the file is cut short"),
])
def test_what_is_no_table_of_tasks_is_refused(longpole, text, message):
    assert message in longpole("tasks", put(longpole, "t", text), status=2).stderr


@pytest.mark.parametrize("workflow", [
    {"execution": {"makespanInSeconds": 12, "tasks": [
        {"id": name, "runtimeInSeconds": run} for name, run in [("c", 1), ("b", 0), ("a", 5)]]},
     "specification": {"tasks": [{"id": "a", "name": "x", "children": ["b"]}, {"id": "b"},
                                 {"parents": ["b"], "id": "c", "name": "x"}]}},
    {"makespan": 12, "jobs": [{"name": "a", "id": "1", "runtime": 5},
                              {"name": "b", "id": "2", "runtime": 0, "parents": ["a"]},
                              {"name": "c", "id": "3", "runtime": 1, "parents": ["b"]}]},
], ids=["1.5", "earlier"])
def test_wfformat(longpole, workflow):
    result, _ = analyse(longpole, put(longpole, "trace", {"workflow": workflow}))
    assert (path_of(result), result["versions"][0]["slowdown"]) == (["a", "b", "c"], 2)


def test_a_results_staging_records_are_tasks(longpole):
    saved = json.loads((Path(__file__).parent / "saved/load-v1.json").read_text())
    assert "no staging records" in longpole("tasks", put(longpole, "r", saved), status=2).stderr
    saved["staging"] = [
        {"id": name, "operation": "make", "scale": 1, "ready_s": ready, "start_s": start,
         "finish_s": finish, "depends_on": needs}
        for name, ready, start, finish, needs in [("net", 0, 0, 2, []), ("vm", 2, 2.5, 9, ["net"])]]
    result, waits = analyse(longpole, put(longpole, "r", saved))
    assert (path_of(result), waits) == (["net", "vm"], {("net", 0): 0, ("vm", 0): 0.5})


@pytest.mark.parametrize("content", [
    'id,scheduled,start,finish,depends_on\nship,0,210,220,"test (a, b), build"\n'
    '"test (a, b)",0,110,200,build linux\nbuild linux,0,10,100,\nbuild,0,0,5,\n',
    [dict(id=name, scheduled=0, start=start, finish=finish, depends_on=needs)
     for name, start, finish, needs in [
         ("ship", 210, 220, ["test (a, b)", "build"]), ("test (a, b)", 110, 200, ["build linux"]),
         ("build linux", 10, 100, []), ("build", 0, 5, [])]]])
def test_a_dependency_may_have_spaces_and_commas_in_its_id(longpole, content):
    result, waits = analyse(longpole, put(longpole, "tasks", content))
    assert path_of(result) == ["build linux", "test (a, b)", "ship"]
    assert (waits["ship", 0], result["edges"]["given"], result["edges"]["missing"]) == (10, 3, 0)


@pytest.mark.parametrize("unit, seconds", [
    ("msec", 0.003), ("Millis", 0.003), ("usecs", 3e-6), ("minute", 180), ("min.", 180),
    ("hr", 10800), ("hrs", 10800), ("days", None), ("m", None)])
def test_a_headers_unit_is_used_or_remarked_on(longpole, unit, seconds):
    outcome = longpole("tasks", put(longpole, "t", f"id,Duration ({unit})\na,3\n"), "--json")
    assert outcome.result["versions"][0]["ideal_s"] == pytest.approx(seconds or 3)
    assert ("names no unit that is known" in outcome.stderr) == (seconds is None)


def test_times_that_a_spreadsheet_has_rounded_are_refused(longpole):
    rounded = put(longpole, "t", "id;start;finish\na;1,70963E+12;1,70964E+12\n")
    assert "t:2: 1,70963E+12 is a time that a spreadsheet" in longpole(
        "tasks", rounded, status=2).stderr
    exact = put(longpole, "t", "id,start,finish\na,1.7096292E12,1.709629260000E+12\n")
    assert longpole.measure("tasks", exact)["versions"][0]["ideal_s"] == 60
