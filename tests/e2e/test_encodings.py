"""Every reader of a table, JSON or YAML takes a file however an editor saved it."""

import bz2
import gzip
import json
import lzma
import re
from pathlib import Path

import pytest
import yaml

from harness.binary import REPOSITORY
from harness.cloud import PASSWORD, cloud, no_cloud  # noqa: F401
from harness.hdr import interval

# flake8: noqa: F811

SAVED = Path(__file__).with_name("saved")
WAYS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16 LE and CRLF": lambda text: ("\ufeff" + text).replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16 BE": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}


def lines(document):
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def saved(name):
    return lines(json.loads((SAVED / f"{name}-v1.json").read_text()))


def example(name):
    return (REPOSITORY / "examples" / name).read_text()


TIMINGS = [{"operation": "créer", "scale": n, "seconds": 1 + n / 8} for n in range(1, 13)]
GITHUB = {"jobs": [
    {"id": n, "run_id": 1, "run_attempt": 1, "name": name, "labels": ["linux"],
     "status": "completed", "conclusion": "success", "created_at": "2024-03-05T09:00:00Z",
     "started_at": f"2024-03-05T09:{n}0:00Z", "completed_at": f"2024-03-05T09:{n}5:00Z"}
    for n, name in [(1, "build"), (2, "été")]]}
GITLAB = [{"id": 1, "name": "été", "stage": "test", "status": "success", "pipeline": {"id": 1},
           "created_at": "2024-03-05T09:00:00Z", "started_at": "2024-03-05T09:01:00Z",
           "finished_at": "2024-03-05T09:02:00Z"}]
EVERGREEN = [{"_id": f"é{n}", "version": "v", "distro": "linux", "status": "success",
              "scheduled_time": "2024-03-05T09:00:00Z", "start_time": f"2024-03-05T09:0{n}:00Z",
              "finish_time": "2024-03-05T09:09:00Z"} for n in (1, 2)]
FIO = {"fio version": "fio-3.33", "jobs": [{"jobname": "été", "error": 0, "read": {
    "io_bytes": 12288, "iops": 3, "bw": 12, "runtime": 1000, "total_ios": 3,
    "clat_ns": {"N": 3, "min": 100, "max": 120, "mean": 110, "bins": {"100": 1, "110": 1, "120": 1}}
}}]}
KLOUDBUSTER = {"test_mode": "http", "kb_result": [
    {"run_label": "été", "total_client_vms": 1, "http_rps": 9, "latency_stats": [[99, 70]]}]}
WFFORMAT = {"workflow": {
    "specification": {"tasks": [{"id": "été", "children": ["b"]}, {"id": "b"}]},
    "execution": {"makespanInSeconds": 4, "tasks": [
        {"id": "été", "runtimeInSeconds": 1.5}, {"id": "b", "runtimeInSeconds": 2}]}}}
HLOG = "#[StartTime: 1700000000.000 (seconds since epoch)]\n" + "".join(
    interval(s, 1, {7 + s: 100}, tag="été") + "\n" for s in range(3))
# For each run n: the seconds since nine o'clock, and the message.
CALLS = [(5 * n + late, f"instrument: {verb} créer scale={n}")
         for n in range(1, 10) for verb, late in [("enter", 0), ("exit", n / 8)]]
NINE = 1_709_629_200
OSLO_LOG = "".join(f"2024-03-05 09:00:{s:06.3f} 7 DEBUG l3 [-] {text}\n" for s, text in CALLS)
SYSLOG = "".join(f"Mar 05 09:00:{s:09.6f} host l3[7]: {text}\n" for s, text in CALLS)
JOURNAL = "".join(json.dumps({"__REALTIME_TIMESTAMP": f"{(NINE + s) * 1e6:.0f}", "_PID": "7",
                              "MESSAGE": text}, ensure_ascii=False) + "\n" for s, text in CALLS)
OTLP = {"resourceSpans": [{"scopeSpans": [{"spans": [
    {"traceId": f"{n:032x}", "spanId": f"{n:016x}", "name": "créer",
     "startTimeUnixNano": f"{NINE + n}000000000", "endTimeUnixNano": f"{NINE + n}{n}00000000",
     "attributes": [{"key": "scale", "value": {"intValue": n}}]} for n in range(1, 10)]}]}]}
OSPROFILER = {"info": {"name": "total", "started": 0, "finished": 100}, "children": [
    {"info": {"name": "créer", "started": 10 * n, "finished": 11 * n}, "children": []}
    for n in range(1, 10)]}
RALLY = [{"key": {"name": "Réseau.create"}, "result": [
    {"timestamp": NINE + 9 * n, "duration": n, "error": [], "atomic_actions": {"créer": n}}
    for n in range(1, 10)]}]
BENCHMARK = {"benchmarks": [
    {"name": f"créer/{n}", "real_time": 3 * n, "cpu_time": n, "time_unit": "ms"}
    for n in range(1, 10)]}
DRY_RUN = ["run", "FILE", "--dry-run"]
SCALE = ["scale", "FILE", "--json"]
TASKS = ["tasks", "FILE", "--json"]
REHEARSE = ["kloudbuster", "--provider=local", "--dry-run"]

# The command, and the text of its FILE.
READERS = {
    "plan": (DRY_RUN, "name: >-\n  en\n  été\njobs:\n- name: a\n  type: cpu\n"),
    "plan as JSON": (DRY_RUN, lines({"name": "été", "jobs": [{"name": "a", "type": "cpu"}]})),
    "io_tester jobs": (DRY_RUN, example("io-tester.yaml")),
    "io properties": (["run", REPOSITORY / "examples/compaction.yaml", "--dry-run",
                       "--set=io_properties=FILE"], example("io-tester-properties.yaml")),
    "fio job": (DRY_RUN, example("log-sync.fio")),
    "grow": (["grow", "FILE", "--dry-run"], "name: été\ncount: 2\nadd:\n- name: a\n  run: [id]\n"),
    "kloudbuster scale": ([*REHEARSE, "-c", "FILE"], "server:\n  vms_per_network: 3\n"),
    "kloudbuster result": (["kloudbuster", "--charts-from-json", "FILE"], lines(KLOUDBUSTER)),
    "timings table": (SCALE, "operation,scale,seconds\n" + "".join(
        "{operation},{scale},{seconds}\n".format(**row) for row in TIMINGS)),
    "timings as JSON Lines": (SCALE, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in TIMINGS)),
    "oslo.log": (SCALE, OSLO_LOG),
    "syslog": (SCALE, SYSLOG),
    "journal": (SCALE, JOURNAL),
    "OTLP": (SCALE, lines(OTLP)),
    "OSProfiler": ([*SCALE, "FILE", "FILE", "--scale-values=1,2,3"], lines(OSPROFILER)),
    "Rally": (SCALE, lines(RALLY)),
    "Google Benchmark": (SCALE, lines(BENCHMARK)),
    "samples": (SCALE, saved("grow")),
    "tasks table": (TASKS, example("ci-tasks.csv")),
    "Evergreen": (TASKS, lines(EVERGREEN)),
    "GitLab": (TASKS, lines(GITLAB)),
    "GitHub": (TASKS, lines(GITHUB)),
    "WfFormat": (TASKS, lines(WFFORMAT)),
    "workflow": (["tasks", "jobs.json", "--workflow", "FILE", "--json"],
                 "jobs:\n  build: {}\n  test:\n    name: été\n    needs: build\n"),
    "merged result": (["merge", "FILE", "--json"], saved("load")),
    "merged hlog": (["merge", "FILE", "--json"], HLOG),
    "merged fio": (["merge", "FILE", "--json"], lines(FIO)),
    "gated result": (["gate", "FILE", "--baseline", SAVED / "baseline-v1.json", "--json"],
                     saved("load")),
    "gated fio": (["gate", "FILE", "--baseline", "fio-baseline.json", "--json"], lines(FIO)),
    "baseline": (["gate", SAVED / "load-v1.json", "--baseline", "FILE", "--json"],
                 saved("baseline")),
    "report": (["report", "FILE"], saved("tasks")),
}


def findings(outcome):
    """All that a command gave, but for what differs from one start to the next."""
    if outcome.result is None:
        return re.sub(r"longpole-\S+\.json", "", outcome.stdout), outcome.stderr
    return {**outcome.result, "origin": None, "run_id": None}


@pytest.mark.parametrize("reader", READERS)
def test_a_file_gives_the_clean_files_result_however_it_was_saved(longpole, reader):
    command, text = READERS[reader]
    (longpole.dir / "jobs.json").write_text(json.dumps(GITHUB))
    baseline = {"jobs": {"été": {"read_iops": 3}}}
    (longpole.dir / "fio-baseline.json").write_text(json.dumps(baseline))

    def read(data, *flags):
        (longpole.dir / "FILE").write_bytes(data)
        return findings(longpole(*command, *flags))

    clean = read(text.encode())
    for way, encode in WAYS.items():
        assert read(encode(text)) == clean, way
    assert read(lzma.compress(text.encode())) == clean
    assert read(text.encode("cp1252"), "--encoding=windows-1252") == clean


def timings(*names):
    return "operation,scale,seconds\n" + "".join(
        f"{name},{n},{1 + slope * n}\n" for n in range(1, 13) for slope, name in enumerate(names))


@pytest.mark.parametrize("encoding, names, line", [
    ("cp932", ["追加", "ソート"], 2), ("cp1251", ["add", "Ђа"], 3), ("utf-16le", ["a", "é"], 1),
])
def test_other_text_is_refused_until_its_encoding_is_named(longpole, encoding, names, line):
    (longpole.dir / "FILE").write_bytes(timings(*names).encode(encoding))
    error = longpole(*SCALE, status=2).stderr
    assert f"FILE:{line}: this is not UTF-8" in error and "--encoding" in error
    operations = longpole(*SCALE, "--encoding", encoding).result["operations"]
    assert sorted(operation["name"] for operation in operations) == sorted(names)


@pytest.mark.parametrize("name", ["klingon", "", "//", "ascii//IGNORE", "cp1252//translit"])
def test_an_unknown_or_lossy_encoding_is_refused(longpole, name):
    (longpole.dir / "FILE").write_text(timings("a"))
    assert longpole(*SCALE, "--encoding", name, status=2).stderr.startswith("longpole: --encoding")


@pytest.mark.parametrize("command", ["agent", "serve"])
def test_commands_that_read_no_text_have_no_encoding(longpole, command):
    assert "--encoding" not in longpole("help", command).stdout


def test_longpoles_own_files_ignore_the_encoding(longpole):
    (longpole.dir / "in.hlog").write_text(HLOG)
    longpole("merge", "in.hlog", "-o", "own.json")
    longpole("report", "own.json", "-o", "own.hlog")
    longpole("baseline", "own.json", "--reason=a test", "-o", "baseline.json")
    for command in (["merge", "own.json"], ["merge", "own.hlog"],
                    ["gate", "own.json", "--baseline", "baseline.json"]):
        expected = findings(longpole(*command, "--json"))
        assert findings(longpole(*command, "--json", "--encoding=utf-16le")) == expected


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_members_are_all_read_and_damage_is_an_error(longpole, compress):
    def read(data, **expected):
        (longpole.dir / "FILE").write_bytes(data)
        return longpole(*SCALE, **expected)

    text = timings("a", "b").encode()
    first, second = compress(text[:99]), compress(text[99:])
    assert findings(read(first + compress(b"") + second)) == findings(read(text))
    assert "cut short" in read(first + second[:-1], status=2).stderr
    flipped = second[:-5] + bytes([second[-5] ^ 1]) + second[-4:]  # In the checksum or footer.
    for tail in (flipped, b"neither compressed nor padding" + second):
        assert "is damaged" in read(first + tail, status=2).stderr


@pytest.mark.parametrize("before", ["```json\n", "// exported today\n\n"])
@pytest.mark.parametrize("reader", ["Rally", "timings as JSON Lines", "GitLab", "report"])
def test_text_before_json_is_named_as_the_cause(longpole, reader, before):
    command, text = READERS[reader]
    (longpole.dir / "FILE").write_text(before + text)
    assert "other text stands before the JSON" in longpole(*command, status=2).stderr


@pytest.mark.parametrize("way", WAYS)
def test_a_clouds_files_give_the_same_login_and_hosts(longpole, cloud, way):
    def put(name, document):
        (longpole.dir / name).write_bytes(WAYS[way](yaml.safe_dump(document, allow_unicode=True)))
        return name

    put("clouds.yaml", {"clouds": {"mine": {"auth": {
        "auth_url": cloud.auth_url, "username": "admin", "project_name": "été"}}}})
    put("secure.yaml", {"clouds": {"mine": {"auth": {"password": PASSWORD}}}})
    zone = {"availability_zone": "az1"}
    rehearse = ["kloudbuster", "--dry-run", "--set=fleet.coordinator=192.0.2.0/24",
                "-c", put("scale", {"image_name": "lab", "server": zone, "client": dict(zone)})]
    racks = put("racks", {"servers_rack": ["compute1"], "clients_rack": ["compute1"]})
    env = {"OS_CLOUD": "mine"}

    plan = longpole(*rehearse, "-t", racks, env=env).stdout
    auth = cloud.calls("POST .*/auth/tokens")[0].body["auth"]
    assert auth["identity"]["password"]["user"]["password"] == PASSWORD
    assert auth["scope"]["project"]["name"] == "été"
    assert yaml.safe_load(plan)["fleet"]["clients"]["zones"] == ["az1:compute1"]

    user = {"username": "zoé", "password": PASSWORD}
    longpole(*rehearse, "-l", put("tenants", {"tenant_name": "demo", "server_user": user,
                                              "client_user": user}), env=env)
    sent = cloud.calls("POST .*/auth/tokens")[-1].body["auth"]["identity"]["password"]["user"]
    assert (sent["name"], sent["password"]) == ("zoé", PASSWORD)
