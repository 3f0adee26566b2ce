"""`longpole grow`, on commands that only make files in the test's folder."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from harness.binary import REPOSITORY
from harness.scale_inputs import by_path, codes, left_out, lines_ms


def sh(name, script, **more):
    return {"name": name, "run": ["sh", "-ec", script], **more}


def grow(longpole, plan, *flags, **options):
    return longpole("grow", longpole.plan(plan), *flags, **options)


def noted(longpole):
    return (longpole.dir / "notes").read_text().splitlines()


def test_the_reason_for_no_fit_is_given_once(longpole):
    outcome = grow(longpole, {"count": 2, "add": [sh("a", "true")]})
    assert outcome.stderr.count("too few points") == 1
    assert "no_fit" in codes(outcome.result)


def test_items_are_added_in_order_and_removed_in_reverse_with_their_own_values(longpole):
    outcome = grow(longpole, {
        "count": 3, "setup": [sh("pool", "echo p", save="pool")],
        "add": [{"name": "make", "steps": [sh("id", "echo {pool}-{n}", save="id"),
                                           sh("use", "echo add {id} >> notes")]}],
        "remove": [sh("drop", "echo remove {n} {id} >> notes")],
        "teardown": [sh("end", "echo end {pool} >> notes")]})
    assert noted(longpole) == ["add p-1", "add p-2", "add p-3", "remove 3 p-3", "remove 2 p-2",
                               "remove 1 p-1", "end p"]
    result = outcome.result  # From the file that is saved by default.
    assert (result["kind"], result["status"]) == ("scale", "complete")
    assert [(sample["operation"], sample["scale"]) for sample in result["samples"]] == [
        *((path, n) for n in (1, 2, 3)
          for path in (["control"], ["make"], ["make", "id"], ["make", "use"])),
        *((path, n) for n in (3, 2, 1) for path in (["control"], ["drop"]))]
    make, first, second = (sample["wall_s"] for sample in result["samples"][1:4])
    assert make == pytest.approx(first + second)


@pytest.mark.parametrize("run", [
    ["sh", "-c", 'printf %s "$1" > got', "sh", "{id}"],
    ["sh", "-c", "printf %s {id} > got"],
    ["sh", "-c", 'printf %s "{id}" > got'],
    ["sh", "-c", "printf %s '{id}' > got"],
    ["env", "bash", "-o", "pipefail", "-ec", 'printf %s "$(printf %s {id})" > got'],
    ["sh", "-c", "# don't keep {id}\nprintf %s {id} > got # it's \"done"],
    ["bash", "-c", "case a in a) printf %s {id} > got;; esac"],
    ["bash", "-c", 'printf %s ${unset:-{id}} > got'],
    ["sh", "-c", 'printf %s "`printf %s {id}`" > got'],
    ["sh", "-c", "head -c -1 > got <<EOF\n{id}\nEOF"],
    ["bash", "-c", "head -c -1 > got <<EOF\n{id}\nEOF"],
    ["bash", "-c", "head -c -1 > got <<'EOF'\n{id}\nEOF"],
])
def test_a_saved_value_arrives_as_data(longpole, run):
    value = "a  'b' \"c\" * {n}; touch x $(touch y) `touch z` \\ $HOME\nsecond line"
    (longpole.dir / "value").write_text(f" {value}\n")
    outcome = grow(longpole, {"count": 1, "add": [
        {"name": "read", "run": ["cat", "value"], "save": "id"}, {"name": "use", "run": run}]},
        "-o", "r.json")
    assert (longpole.dir / "got").read_text() == value
    assert longpole.files() == ["got", "plan.yaml", "r.json", "value"]
    assert "second line" not in json.dumps(outcome.result) + outcome.stdout + outcome.stderr


def test_a_saved_number_works_in_arithmetic(longpole):
    grow(longpole, {"count": 1, "add": [sh("a", "echo 41", save="v"),
                                        sh("b", "echo $(({v} + 1)) > notes")]})
    assert noted(longpole) == ["42"]


@pytest.mark.parametrize("script", ["cat > got <<'END'\n{v}\nEND", "echo `echo {v}` > got"])
def test_a_value_that_could_not_arrive_intact_is_an_error(longpole, script):
    outcome = grow(longpole, {"count": 1, "add": [
        sh("a", "echo END; echo touch x", save="v"), {"name": "b", "run": ["bash", "-c", script]}]},
        "-o", "r.json", status=3)
    assert "would not arrive intact" in outcome.result["error"]
    assert longpole.files() == ["plan.yaml", "r.json"]


def reporting(name, microseconds):
    """An entry with a part that states its time, which is exact whatever the machine does."""
    return sh(name, f"echo instrument: part took $(({microseconds}))us")


def test_a_budget_goes_on_only_as_far_as_it_may(longpole):
    plan = {"count": 2, "max_count": 11, "add": [sh("a", "echo {n} >> notes")],
            "remove": [sh("b", "echo -{n} >> notes")]}
    result = grow(longpole, plan, "--budget", "1h").result
    assert noted(longpole) == [str(n) for n in (*range(1, 12), *range(-11, 0))]
    assert "not_settled" in codes(result)
    (longpole.dir / "notes").unlink()
    grow(longpole, plan, "--set", "budget=1ms", "--set", "count=5", "-o", "r.json")
    assert len(noted(longpole)) == 10


def test_a_budget_stops_once_the_long_pole_is_settled(longpole):
    plan = {"count": 6, "max_count": 200, "control": "none",
            "add": [reporting("work", "1000 + 1000 * {n} * {n}")]}
    result = grow(longpole, plan, "--budget", "1h").result
    assert (result["settled"], result["long_pole"]) == (True, ["work", "part"])
    assert result["operations"][0]["max_scale"] == 24  # The first doubling with 20 items or more.
    assert "not_settled" not in codes(result)


@pytest.mark.parametrize("last, status", [("true", 0), ("false", 3), ("kill -9 $PPID", -9)])
def test_saved_values_are_only_in_a_private_journal_that_goes(longpole, state_folder, last, status):
    def journals():
        return [path for path in state_folder.rglob("*") if path.is_file()]
    plan = {"count": 1, "add": [sh("login", "echo hunter$((1 + 1))", save="token"), sh("b", last)],
            "remove": [sh("logout", "test {token} = hunter$((1 + 1))")]}
    outcomes = [grow(longpole, plan, "-o", "r.json", "--html", "r.html", status=status)]
    if status < 0:
        assert [path.stat().st_mode & 0o777 for path in journals()] == [0o600]
        outcomes += [longpole("cleanup", "--dry-run"), longpole("cleanup")]
    assert journals() == []
    texts = [outcome.stdout + outcome.stderr for outcome in outcomes]
    assert "hunter2" not in "".join(texts + [path.read_text() for path in longpole.dir.iterdir()])


@pytest.mark.parametrize("killer", ["add", "remove"])
def test_cleanup_undoes_a_killed_run(longpole, killer):
    def kill(phase):
        return sh(f"{phase}_kill", f"[ {phase}{{n}} != {killer}3 ] || [ -e once ] || "
                                   "{ touch once; kill -9 $PPID; }")
    plan = {"count": 4, "setup": [sh("pool", "mkdir pool; echo pool", save="pool")],
            "add": [sh("make", "touch {pool}/'a b{n}'; echo 'a b{n}'", save="id"), kill("add")],
            "remove": [kill("remove"), sh("drop", "rm {pool}/{id}; echo {n} >> notes")],
            "teardown": [sh("end", "rmdir {pool}")]}
    grow(longpole, plan, status=-signal.SIGKILL)
    assert "Would remove" in longpole("cleanup", "--dry-run").stdout
    assert len(list((longpole.dir / "pool").iterdir())) == 3
    longpole("cleanup")
    assert noted(longpole) == ["4", "3", "2", "1"][killer == "add":]
    assert not (longpole.dir / "pool").exists()
    assert "Nothing to remove" in longpole("cleanup").stdout


def test_compare_takes_grow_plans(longpole):
    for side, time in ("a", "1000 + 100 * {n}"), ("b", "1000 + 100 * {n} * {n}"):
        (longpole.dir / f"{side}.yaml").write_text(yaml.safe_dump(
            {"count": 12, "control": "none", "add": [reporting("work", time)]}))
    result = longpole("compare", "a.yaml", "b.yaml", "--pairs", "4", "--json", status=1).result
    assert result["verdict"] == "fail" and "quadratic" in json.dumps(result)
    assert "count: 5" in longpole("compare", "a.yaml", "--set-b", "count=5", "--dry-run").stdout


def test_other_braces_are_themselves(longpole):
    grow(longpole, {"count": 1, "add": [{"name": "a", "run": [
        "sh", "-c", 'echo "$@" > notes', "sh", "{{n}}", "${n}", '{"a":{n}}', "{}", "{{.Id}}"]}]})
    assert noted(longpole) == ['{n} ${n} {"a":1} {} {{.Id}}']


def test_wall_and_cpu_time_are_both_recorded(longpole):
    spin = "import time\nwhile time.process_time() < 0.1: pass"
    result = grow(longpole, {"count": 1, "control": "none", "add": [
        {"name": "nap", "run": ["sleep", "0.2"]},
        {"name": "spin", "run": ["/usr/bin/python3", "-c", spin]}]}).result
    nap, spun = result["samples"]
    assert nap["wall_s"] >= 0.2 and nap["cpu_s"] < 0.1 <= spun["cpu_s"]
    assert "no_fit" in codes(result)


def test_instrument_lines_are_sub_operations_and_the_result_can_be_judged_again(longpole):
    script = """echo instrument: enter outer at=5.000 >&2
                echo instrument2: inner took {n}ms >&2
                echo instrument: exit outer at=5.0{n}0 >&2
                echo instrument: flat took 2ms; echo id{n}"""
    result = grow(longpole, {"count": 9, "add": [sh("a", script, save="id")],
                             "remove": [sh("b", "test {id} = id{n}")]}, "-o", "r.json").result
    again = longpole.measure("scale", "r.json", "--at=1000")
    for lines in (lines_ms(result), lines_ms(again)):
        assert [lines[path] for path in ("a > outer", "a > outer > inner", "a > flat")] == [
            (9, 0, 10), (9, 0, 1), (9, 2, 0)]
    assert lines_ms(again)["b"] == pytest.approx(lines_ms(result)["b"], abs=2e-6)


def test_lines_without_stamps_are_timed_as_they_arrive(longpole):
    script = "echo instrument: enter nap; sleep 0.5; echo instrument: exit nap"
    plan = {"count": 2, "control": "none", "add": [sh("a", script)]}
    samples = grow(longpole, plan).result["samples"]
    for whole, nap in (samples[:2], samples[2:]):
        assert nap["operation"] == ["a", "nap"]
        assert 0.1 < nap["wall_s"] <= whole["wall_s"]


def files_plan(second):
    return {"count": 5, "add": [sh("one", "mkdir one{n}"), sh("two", f"{second}; mkdir two{{n}}")],
            "remove": [sh("not_two", "rmdir two{n}", undoes="two"), sh("not_one", "rmdir one{n}")]}


def test_a_failure_unwinds_the_half_made_item_and_all_before_it(longpole):
    plan = files_plan("[ {n} != 4 ] || { echo quota hunter2 >&2; exit 7; }")
    outcome = grow(longpole, plan, "-o", "r.json", status=3)
    assert longpole.files() == ["plan.yaml", "r.json"]
    result = outcome.result
    assert (result["status"], result["error"]) == (
        "incomplete", "adding item 4: two: sh exited with status 7")
    assert {path: line[0] for path, line in lines_ms(result).items() if line[0]} == {
        "control": 7, "one": 4, "two": 3, "not_one": 3, "not_two": 3}
    assert left_out(result) == {"failed": 1}
    assert "quota hunter2" in outcome.stderr and "hunter2" not in json.dumps(result)


@pytest.mark.parametrize("theirs", ["one3", "two3"])
def test_what_was_there_before_is_not_removed(longpole, theirs):
    (longpole.dir / theirs).mkdir()
    grow(longpole, files_plan("true"), "-o", "r.json", status=3)
    assert longpole.files() == sorted([theirs, "plan.yaml", "r.json"])


def test_a_failed_removal_stops_no_other_and_is_named(longpole):
    plan = files_plan("[ {n} != 4 ] || touch one4/x")
    result = grow(longpole, plan, "-o", "r.json", status=3).result
    assert longpole.files() == ["one4", "one4/x", "plan.yaml", "r.json"]
    assert "item 4 may be left behind" in result["error"]
    assert [sample["scale"] for sample in result["samples"]
            if sample["operation"] == ["not_one"]] == [5, 4, 3, 2]


@pytest.mark.parametrize("entry, error", [
    ({"run": ["sleep", "600"], "timeout": "100ms"}, "sleep did not end in time"),
    ({"run": ["true"], "save": "id"}, "it printed nothing to save"),
])
def test_a_first_command_that_fails_still_leaves_a_result(longpole, entry, error):
    plan = {"count": 2, "control": "none", "add": [{"name": "a", **entry}]}
    outcome = grow(longpole, plan, "-o", "r.json", "--html", "r.html", status=3)
    assert outcome.result["error"] == f"adding item 1: a: {error}"
    longpole("report", "r.json")


@pytest.mark.parametrize("number, wait", [(signal.SIGINT, "sleep 0.3"),
                                          (signal.SIGTERM, "sleep 600")])
def test_an_interrupt_unwinds_and_saves(longpole, number, wait):
    pause = f"touch waiting; until [ -e go ]; do sleep 0.01; done; {wait}"
    plan = files_plan(f"if [ {{n}} = 3 ]; then {pause}; fi")
    process = longpole.start("grow", longpole.plan(plan), "-o", "r.json")
    process.wait_until((longpole.dir / "waiting").exists, "the third item")
    process.signal(number)
    (longpole.dir / "go").touch()
    result = process.wait(128 + number).result
    assert longpole.files() == ["go", "plan.yaml", "r.json", "waiting"]
    assert (result["status"], by_path(result)["one"]["samples"]) == ("interrupted", 3)


def test_a_removal_that_the_interrupt_itself_ended_is_started_again(longpole):
    script = "if [ ! -e hit ]; then touch hit; kill -INT $PPID $$; fi; rm item{n}"
    plan = {"count": 2, "add": [sh("add", "touch item{n}")], "remove": [sh("drop", script)]}
    grow(longpole, plan, "-o", "r.json", status=130)
    assert longpole.files() == ["hit", "plan.yaml", "r.json"]


def test_a_result_is_on_disk_while_the_run_goes_on(longpole):
    grow(longpole, {"count": 2, "add": [sh("a", "[ {n} = 1 ] && sleep 1 || cp r.json early.json")]},
         "-o", "r.json")
    early = longpole.load("early.json")
    assert (early["status"], len(early["samples"])) == ("incomplete", 2)


def test_a_dry_run_prints_a_plan_and_runs_nothing(longpole):
    plan = files_plan("true")
    printed = yaml.safe_load(grow(longpole, plan, "--dry-run", "--set=count=2k").stdout)
    assert (printed["add"], printed["remove"]) == (plan["add"], plan["remove"])
    assert printed["count"] in (2000, "2k")
    assert longpole.files() == ["plan.yaml"]


@pytest.mark.parametrize("entry, message", [
    ("{name: b, run: touch x}", "plan.yaml:4:20: run: expected a program and its arguments"),
    ("{name: b, run: [echo, {n}]}", "put it in quotes"),
    ("{name: b, run: [echo, '{ib}']}", "no earlier entry saves {ib}; did you mean {id}?"),
    ("{name: b, run: ['{id}']}", "cannot name the program"),
    ("{name: b, run: [no-such-program]}", 'there is no program "no-such-program"'),
    ("{name: b, rnu: [echo]}", 'did you mean "run"?'),
    ("{name: b}", "needs exactly one of run, openstack, kubernetes and steps"),
    ("{name: a, run: [echo]}", 'another operation is named "a"'),
    ("{name: b, run: [echo], save: id}", "{id} has a value already"),
    ("{name: b, run: [echo], undoes: a}", "applies only in remove and teardown"),
    ("{name: b, openstack: ruoter_create}", "router_create"),
    ("{name: b, run: [echo]}\nteardown: [{name: c, run: [echo, '{id}']}]", "belongs to an item"),
])
def test_a_bad_plan_runs_nothing(longpole, entry, message):
    plan = f"count: 2\nadd:\n  - {{name: a, run: [touch, ran], save: id}}\n  - {entry}\n"
    assert message in grow(longpole, plan, status=2).stderr
    assert longpole.files() == ["plan.yaml"]


@pytest.fixture
def namespaces():
    if subprocess.run(["unshare", "-Urnm", "true"], capture_output=True).returncode != 0:
        pytest.skip("user namespaces are not allowed here")


def test_isolated_commands_have_a_network_of_their_own(longpole, namespaces):
    grow(longpole, {"count": 1, "isolate": True,
                    "add": [sh("a", "readlink /proc/self/ns/net > notes; ls -A /run >> notes")]})
    [theirs] = noted(longpole)
    assert theirs != os.readlink("/proc/self/ns/net")


def test_the_kernel_example_runs(longpole, namespaces):
    probe = "ip link add name one type veth peer name two && nft add table ip t"
    env = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    if not shutil.which("nft", path=env["PATH"]) or subprocess.run(
            ["unshare", "-Urn", "sh", "-c", probe], env=env, capture_output=True).returncode != 0:
        pytest.skip("iproute2, nftables or the kernel's support for them is missing")
    result = longpole.measure("grow", REPOSITORY / "examples/grow-kernel.yaml", "--set=count=5")
    assert {path: line[0] for path, line in lines_ms(result).items() if "_list" in path} == {
        "tenant_add > link_list": 5, "firewall_add > rule_list": 5}


def test_a_version_1_grow_result_opens_whole(longpole):
    path = Path(__file__).with_name("saved") / "grow-v1.json"
    saved = json.loads(path.read_text())
    again = longpole.measure("scale", path)
    assert again["inputs"][0]["records"]["used"] == len(saved["samples"]) == 52
    assert lines_ms(again).keys() == lines_ms(saved).keys()
    for name, line in lines_ms(saved).items():
        assert lines_ms(again)[name] == pytest.approx(line, abs=2e-6)
    assert "tenant_add" in longpole("report", path).stdout
