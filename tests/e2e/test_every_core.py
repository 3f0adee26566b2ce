"""A large file is parsed on every core, with the results and the errors that one core gives."""

import gzip
import json
import os
import random

import pytest

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")

FILE_BYTES = 3 << 20  # Eight batches.
PAD = "x" * 150


def one_cpu():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def alike(longpole, command, text, *flags, status=0):
    """Reads the text on one CPU and on all; gives the result, or else the error."""
    (longpole.dir / "in").write_bytes(text if isinstance(text, bytes) else text.encode())
    one, every = (longpole(command, "in", "--json", *flags, status=status, preexec_fn=limit)
                  for limit in (one_cpu, None))
    assert one.stderr == every.stderr
    if status:
        return every.stderr
    for outcome in (one, every):
        del outcome.result["origin"], outcome.result["run_id"]
    assert one.result == every.result
    return every.result


def filled(line):
    """Lines from a function of their number, until they are long enough."""
    lines, size = [], 0
    while size < FILE_BYTES:
        lines.append(line(len(lines)))
        size += len(lines[-1])
    return lines


def timing_rows():
    rng = random.Random(1)
    notes = [PAD, f'"{PAD}\n""{PAD}"""']
    return ["operation;n;time (ms);note\n", *filled(
        lambda i: f'"op ""{i % 3}""";{i};{1000 + i + rng.randrange(99)};{notes[i % 7 == 0]}\n')]


def line_of(rows, index):
    return "".join(rows[:index]).count("\n") + 1


@pytest.mark.parametrize("flags", [(), ("--scale-from", "ordinal")])
def test_a_table_of_timings(longpole, flags):
    rows = timing_rows()
    count = len(rows) - 1
    # The first shows how to read the second, many batches later.
    rows[5000], rows[14000] = "late;1;2,5;\n", "late;2;1,250;\n"
    rows[3000], rows[9000] = "op;1;soon;\n", "op;1;2;3;4\n"
    rows[7000] = 'inches;1;2;5" disk\n'
    result = alike(longpole, "scale", "".join(rows) + "total;;9;\n", *flags)
    assert result["inputs"][0]["records"]["used"] == count - 2
    late, = (op for op in result["operations"] if op["name"] == "late")
    assert late["total_s"] == pytest.approx(0.00375)
    assert f"1 non numeric time (at in:{line_of(rows, 3000)})" in str(result["warnings"])


@pytest.mark.parametrize("row, message", [
    (b'a;1;"2"3;\n', "text follows a closing quote"), (b"a;1;1,250;\n", "1,250 could have"),
    (b"a;1;2;\xff\n", "this is not UTF-8")])
def test_the_first_error_of_a_table_is_the_one_given(longpole, row, message):
    rows = timing_rows()
    text = ("".join(rows[:8000]).encode() + row + "".join(rows[8000:11000]).encode() +
            b"\0\xfe\n" + "".join(rows[11000:]).encode())
    error = alike(longpole, "scale", gzip.compress(text, 1), status=2)
    assert f"in:{line_of(rows, 8000)}: {message}" in error


@pytest.mark.parametrize("length", [300_000, 600_000])
def test_an_error_after_a_long_row_comes_before_later_bad_bytes(longpole, length):
    rows = timing_rows()
    text = ("".join(rows[:6000]) + f'a;1;2;{"y" * length}\na;1;"2"3;\n' +
            "".join(rows[6000:7000])).encode() + b"\xff\n"
    error = alike(longpole, "scale", text, status=2)
    assert f"in:{line_of(rows, 6000) + 1}: text follows a closing quote" in error


@pytest.mark.parametrize("blanks", [40_000, 600_000])
@pytest.mark.parametrize("after, left_out", [("", {"total_row": 1}), ("a;1;2;\n", {})])
def test_a_total_before_many_blank_rows(longpole, blanks, after, left_out):
    text = "".join(timing_rows()[:7000]) + "Total;5;9;\n" + ";;;\n" * blanks + after
    records = alike(longpole, "scale", text)["inputs"][0]["records"]
    # After a mebibyte of blank rows the table has ended, whatever follows.
    assert records["left_out"] == (left_out if blanks == 40_000 else {"total_row": 1})


def test_a_key_that_comes_late_in_json_rows(longpole):
    rows = filled(lambda i: json.dumps({"op": f"a{i % 2}", "n": i, "ms": i + 9, "note": PAD,
                                        **({"parent": "a0"} if i > 9000 and i % 2 else {})}))
    result = alike(longpole, "scale", "\n".join(rows))
    a0, = (op for op in result["operations"] if op["name"] == "a0")
    assert a0["children"][0]["samples"] == (len(rows) - 9000) // 2


def test_calls_pair_across_the_batches_of_a_log(longpole):
    def line(i):
        call = i // 2 if i % 2 == 0 else i // 2 - 500  # Each lasts 1,001 lines.
        verb = "\033[1mexit\033[0m" if i % 2 else "enter"
        return (f"2024-03-28 10:00:{i // 1000:02}.{i % 1000:03} 7 INFO app [-] instrument: {verb} "
                f"work key=k{call} scale={call}\n{PAD}\n")
    lines = filled(line)
    result = alike(longpole, "scale", "".join(lines))
    work, = result["operations"]
    assert work["samples"] == len(lines) // 2 - 500
    assert work["total_s"] == pytest.approx(1.001 * work["samples"])
    lines[9000] = "01/02/2024 10:00:00 7 INFO app [-] instrument: enter work\n"
    assert "in:18001: the date" in alike(longpole, "scale", "".join(lines), status=2)


def evergreen_task(i):
    def date(second):
        return {"$date": 1_700_000_000_000 + 1000 * second}
    return json.dumps({
        "_id": f"t{i}", "version": f"v{i // 1000}", "distro": "p", "display_name": f'"{i % 9}"',
        "scheduled_time": date(i - i % 1000), "start_time": date(i), "finish_time": date(i + 1),
        "depends_on": [{"_id": f"t{i - 1}"}] if i % 1000 else [], "note": f"}}]{PAD}"})


@pytest.mark.parametrize("form", ["{}\n", "[{}]"])
def test_evergreen_tasks(longpole, form):
    tasks = filled(evergreen_task)
    tasks[4000:4000] = ["7", tasks[10]]
    joint = "," if "[" in form else "\n"
    result = alike(longpole, "tasks", form.format(joint.join(tasks)))
    assert result["records"]["left_out"] == {"not_an_object": 1, "duplicate": 1}
    assert result["edges"]["given"] == sum(i % 1000 > 0 for i in range(len(tasks) - 2))
    tasks[6000] = '{"_id" 5}'
    column = len(",".join(tasks[:6000])) + 10
    assert f"in:{f'1:{column}' if joint == ',' else '6001:8'}: expected" in alike(
        longpole, "tasks", form.format(joint.join(tasks)), status=2)


def test_a_table_of_tasks(longpole):
    def name(i):
        return f"t,{i}" if i > 9000 else f"t{i}"
    rows = filled(lambda i: f'"{name(i)}",v{i // 1000},0,{i},{i + 1},'
                            f'"{name(i - 1) if i % 1000 else "-"}",{"?" if i == 5000 else 0},'
                            f'{PAD}\n')
    result = alike(longpole, "tasks",
                   "id,version,scheduled,start,finish,depends_on,attempt,note\n" + "".join(rows))
    assert result["edges"]["given"] == sum(i % 1000 > 0 for i in range(len(rows)))
    assert "in:5002: the attempt is not a number" in str(result["warnings"])
