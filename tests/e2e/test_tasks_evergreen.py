"""Evergreen's exports and REST answers, in every spelling."""

import gzip
import json

import pytest

from harness.task_files import analyse, iso, moment, path_of, put

TASKS = [("compile", 0, 10, 100, []), ("test", 0, 130, 200.5, ["compile"])]
WAITS = {("compile", 0): 10, ("test", 0): 30}


def ms(seconds):
    return round(moment(seconds).timestamp() * 1000)


DATES = {
    "filtered": lambda s: f'"{iso(s)}"',
    "relaxed": lambda s: f'{{"$date": "{iso(s)}"}}',
    "canonical": lambda s: f'{{"$date": {{"$numberLong": "{ms(s)}"}}}}',
    "older": lambda s: f'{{"$date": {ms(s)}}}',
    "shell": lambda s: f'ISODate("{iso(s)}")',
    "shell date": lambda s: f"new Date({ms(s)})",
}


def document(name, scheduled, start, finish, needs=(), **more):
    return {"_id": name, "version": "v", "distro": "d", "scheduled_time": iso(scheduled),
            "start_time": iso(start), "finish_time": iso(finish),
            "depends_on": [{"_id": need, "unattainable": "false"} for need in needs], **more}


@pytest.mark.parametrize("spelling", DATES)
@pytest.mark.parametrize("layout", ["[{},\n{}]", "{}\n{}\n"])
def test_every_date_spelling_and_container(longpole, spelling, layout):
    date = DATES[spelling]
    text = layout.format(*(
        f'{{"_id": "{name}", "version": "v", "distro": "d", "scheduled_time": {date(scheduled)}, '
        f'"start_time": {date(start)}, "finish_time": {date(finish)}, '
        f'"depends_on": {json.dumps([{"_id": need} for need in needs])}}}'
        for name, scheduled, start, finish, needs in TASKS))
    result, waits = analyse(longpole, put(longpole, "tasks", text))
    assert waits == WAITS
    assert result["versions"][0]["ideal_s"] == 160.5


def test_what_mongosh_prints(longpole):
    text = (f"[ {{ _id: 'a', distro: 'd', priority: Long('5'), hash: BinData(0, 'AA=='),\n"
            f"scheduled_time: ISODate('{iso(0)}'), start_time: ISODate('{iso(7)}'),\n"
            f"finish_time: ISODate('{iso(9)}'), time_taken: NumberLong(2000000000) }} ]")
    assert analyse(longpole, put(longpole, "tasks", text))[1] == {("a", 0): 7}


def test_rest_nests_earlier_attempts(longpole):
    def task(name, scheduled, start, finish, **more):
        return {"version_id": "v", "distro_id": "d", "scheduled_time": iso(scheduled),
                "start_time": iso(start), "finish_time": iso(finish), "generated_by": "", **more,
                "task_id": name}
    page = [task("a", 50, 54, 60, execution=1, depends_on=None,
                 previous_executions=[task("a_0", 0, 1, 20, execution=0, status="failed")]),
            task("b", 0, 62, 70, depends_on=["a"]), task("c", 0, 73, 80, depends_on=[{"id": "b"}])]
    result, waits = analyse(longpole, put(longpole, "page", page))
    assert waits == {("a", 0): 1, ("a", 1): 4, ("b", 0): 2, ("c", 0): 3}
    assert path_of(result) == ["a", "b", "c"]


def test_an_archived_attempt_belongs_to_its_task(longpole):
    old = put(longpole, "old", [document("a_0", 0, 1, 20, old_task_id="a", execution=0)])
    new = put(longpole, "new", [document("a", 50, 54, 60, execution={"$numberInt": "1"})])
    assert analyse(longpole, new, old)[1] == {("a", 0): 1, ("a", 1): 4}


def test_a_dependency_outside_the_export_still_ends_the_blocked_time(longpole):
    stated = document("a", 0, 100, 200, depends_on=[{"_id": "gone", "finished_at": iso(95)}])
    met = document("b", 0, 100, 200, ["gone"], dependencies_met_time=iso(93))
    assert analyse(longpole, put(longpole, "t", [stated, met]))[1] == {("a", 0): 5, ("b", 0): 7}


def test_overridden_dependencies_hold_nothing_up(longpole):
    tasks = [document("a", 0, 0, 100), document("b", 0, 5, 50, ["a"], override_dependencies=True)]
    assert path_of(analyse(longpole, put(longpole, "t", tasks))[0]) == ["a"]


def test_every_record_is_used_or_counted(longpole):
    good = document("a", 0, 1, 2)
    tasks = [good, good, 7, {**good, "_id": "b", "finish_time": "1970-01-01T00:00:00Z"},
             {**good, "_id": "c", "finish_time": {"$date": {"$numberLong": "-62135596800000"}}},
             {**good, "_id": "d", "start_time": "soon"}, document("e", 0, 5, 4),
             {**good, "_id": "f", "display_only": True}, {**good, "_id": None}]
    records = analyse(longpole, put(longpole, "t", tasks))[0]["records"]
    assert (records["read"], records["used"]) == (9, 1)
    assert records["left_out"] == {"duplicate": 1, "not_an_object": 1, "missing_time": 2,
                                   "bad_time": 1, "finish_before_start": 1, "display": 1,
                                   "no_id": 1}


def test_only_known_and_named_fields_are_echoed(longpole):
    task = document("a", 0, 1, 2, secret="hunter2", activated_by="ann@example.org",
                    details={"type": "setup-kind", "desc": "hunter2"})
    outcome = longpole("tasks", put(longpole, "t", [task]), "--by", "details.type",
                       "-o", "r.json", "--html", "r.html")
    for text in outcome.stdout, *((longpole.dir / f).read_text() for f in ("r.json", "r.html")):
        assert "setup-kind" in text and "hunter2" not in text and "example.org" not in text


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_truncated_file_is_refused_with_the_place(longpole, pack):
    text = "".join(json.dumps(document(f"t{n}", 0, 1, 2)) + "\n" for n in range(3000))
    outcome = longpole("tasks", put(longpole, "cut", pack(text.encode())[:-9]), status=2)
    assert "cut:300" in outcome.stderr and "cut short" in outcome.stderr
