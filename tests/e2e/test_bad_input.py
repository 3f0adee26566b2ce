"""Bad input is named, with its place and its cause, before any load starts or any file is made."""

import os

import pytest

# Each bad plan also has a good HTTP job, whose server shows whether any load was sent.
PLAN = """\
duration: 100ms
storage: storage
jobs:
  - name: web
    type: http
    url: {url}
  - name: reads
    type: randread
    data_size: 4MiB
    parallelism: 2
steps:
  vary: reads.reqsize
  values: [4KiB, 8KiB]
limits:
  reads.p99: 1h
"""


@pytest.fixture
def server(http_server):
    return http_server()


@pytest.fixture
def good_plan(longpole, storage, server):
    return longpole.plan(PLAN.format(url=server.url))


@pytest.fixture
def refused(longpole, server):
    """Runs a command that must be refused with no effect, and returns what it said."""
    def contents():
        paths = (longpole.dir / name for name in longpole.files())
        return {path: path.is_file() and path.read_bytes() for path in paths}

    def run(*args):
        before = contents()
        outcome = longpole(*args, status=2)
        assert outcome.stdout == ""
        assert contents() == before
        assert server.connections == []
        return outcome.stderr
    return run


def test_the_plan_that_the_others_spoil_is_good(longpole, good_plan):
    by_count = ["--set=duration=50s", "--set=web.limit=5", "--set=reads.limit=5"]
    assert len(longpole.measure("run", good_plan, *by_count)["steps"]) == 2


@pytest.mark.parametrize("good, bad, place, causes", [
    pytest.param("duration:", "duraton:", "1:1", ["duraton", "duration"], id="mistyped key"),
    pytest.param("parallelism:", "paralelism:", "10:5", ["paralelism", "parallelism"],
                 id="mistyped job key"),
    pytest.param("randread", "randraed", "8:11", ["randraed", "randread"], id="mistyped type"),
    pytest.param("reads.reqsize", "raeds.reqsize", "12:9", ["raeds"], id="steps of no job"),
    pytest.param("reads.reqsize", "reads.reqsiz", "12:9", ["reqsiz", "reqsize"],
                 id="steps of no key"),
    pytest.param("reads.p99", "raeds.p99", "15:3", ["raeds"], id="limit on no job"),
    pytest.param("100ms", "100MB", "1:11", ["duration", "100MB"], id="size for a time"),
    pytest.param("4MiB", "4ms", "9:16", ["data_size", "4ms"], id="time for a size"),
    pytest.param("8KiB", "8ms", "13:18", ["reqsize", "8ms"], id="wrong unit in a later step"),
    pytest.param("1h", "1kB", "15:14", ["1kB"], id="wrong unit in a limit"),
    pytest.param("parallelism: 2", "parallelism: -2", "10:18", ["parallelism", "-2"],
                 id="out of range"),
    pytest.param("parallelism: 2", "data_size: 8MiB", "10:5", ["data_size"], id="key given twice"),
    pytest.param("name: reads", "name: web", "7:", ["web"], id="job named twice"),
    pytest.param("url: http", "url: gopher", "6:10", ["url"], id="not an HTTP URL"),
    pytest.param("    parallelism", "\tparallelism", "10:1", ["tab"], id="not YAML"),
    pytest.param("storage: storage", "storage: nowhere", "2:10", ["nowhere", "No such"],
                 id="missing directory"),
    pytest.param("storage: storage", "storage: plan.yaml/x", "2:10", ["Not a directory"],
                 id="a file on the way to the directory"),
    pytest.param("4MiB", "900TiB", "", ["900", "free"], id="too little free space"),
])
def test_a_bad_plan(longpole, good_plan, refused, good, bad, place, causes):
    text = (longpole.dir / good_plan).read_text()
    assert text.count(good) == 1
    message = refused("run", longpole.plan(text.replace(good, bad)))

    assert f"plan.yaml:{place}" in message
    for cause in causes:
        assert cause in message


def test_too_little_space_for_a_later_step(longpole, storage, server, refused):
    text = PLAN.format(url=server.url).replace("reads.reqsize", "reads.data_size")
    message = refused("run", longpole.plan(text.replace("[4KiB, 8KiB]", "[4MiB, 900TiB]")))
    assert "plan.yaml:" in message and "free" in message


@pytest.mark.parametrize("text", ["", "duration: 1s\n", "jobs: []\n", "just words\n"])
def test_a_plan_with_no_job(longpole, refused, text):
    assert "plan.yaml" in refused("run", longpole.plan(text))


def test_a_missing_plan(refused):
    assert "absent.yaml: No such file" in refused("run", "absent.yaml")


@pytest.mark.parametrize("setting, causes", [
    ("duraton=1s", ["duraton", "duration"]),
    ("reads.data_size=4ms", ["data_size", "4ms"]),
    ("raeds.rate=5", ["raeds"]),
    ("duration", ["duration", "="]),
])
def test_a_bad_setting(good_plan, refused, setting, causes):
    message = refused("run", good_plan, "--set", setting)
    for cause in ("--set", *causes):
        assert cause in message


@pytest.mark.parametrize("flag", ["-o", "--html"])
@pytest.mark.parametrize("path", ["nowhere/out", "storage", "plan.yaml/out", "/proc/out"])
def test_an_output_that_cannot_be_written(good_plan, refused, flag, path):
    assert path in refused("run", good_plan, flag, path)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write to any folder")
@pytest.mark.parametrize("args", [["-o", "locked/out.json"], ["--set", "storage=locked"]])
def test_a_folder_without_write_permission(longpole, good_plan, refused, args):
    (longpole.dir / "locked").mkdir(mode=0o555)
    assert "Permission denied" in refused("run", good_plan, *args)


@pytest.mark.parametrize("flag", ["-o", "--html"])
def test_an_output_may_not_name_the_input(good_plan, refused, flag):
    assert good_plan in refused("run", good_plan, flag, f"storage/../{good_plan}")


def test_two_outputs_may_not_share_a_name(good_plan, refused):
    assert "both" in refused("run", good_plan, "-o", "both", "--html", "both")


def test_a_workload_never_writes_to_an_existing_file(longpole, refused):
    (longpole.dir / "data").write_bytes(b"precious" * (1 << 17))
    assert "data" in refused("disk", "data", "--type", "randwrite", "--data-size", "1MiB",
                             "--duration", "100ms")


@pytest.mark.parametrize("args, causes", [
    (["rnu"], ["rnu", "run"]),
    (["run"], ["PLAN"]),
    (["disk", "nowhere", "--data-size", "4MiB"], ["nowhere", "No such"]),
    (["disk", ".", "--paralelism", "2"], ["paralelism", "parallelism"]),
    (["disk", ".", "--reqsize", "4ms"], ["reqsize", "4ms"]),
    (["disk", ".", "--duration"], ["duration"]),
    (["http", "-c", "many"], ["-c", "many"]),
    (["serve", "--listen", "127.0.0.1:70000"], ["70000"]),
], ids=" ".join)
def test_a_bad_command_line(refused, args, causes):
    message = refused(*args)
    for cause in causes:
        assert cause in message


def test_a_flag_with_a_bad_value_is_named_once(longpole):
    outcome = longpole("disk", ".", "--data-size", "5x", status=2)
    assert outcome.stderr.startswith('longpole: --data-size: "5x" has the wrong unit')


@pytest.mark.parametrize("value, cause", [
    ("5x", '"5x" has the wrong unit'), ("{uniform: [4k]}", "uniform takes [LOW, HIGH]"),
    ("{weighted: {4k: 0}}", "every weight is 0")])
def test_a_flag_with_a_bad_distribution_is_named_once(longpole, value, cause):
    outcome = longpole("disk", ".", "--reqsize", value, status=2)
    assert outcome.stderr.startswith(f"longpole: --reqsize: {cause}")
