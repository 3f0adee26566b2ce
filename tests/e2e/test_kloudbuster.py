"""`longpole kloudbuster`, rehearsed on this machine. tests/unit/compat/kloudbuster/ has the
translation of each key.

KloudBuster's own files are not part of this project: put them in data/kloudbuster/ under
$LONGPOLE_SHARED, or ../shared.
"""

import csv
import json
import os
import re
import resource
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from harness.binary import BINARY, REPOSITORY
from harness.fleet import needs_redis
from harness.journals import no_cloud, processes  # noqa: F401

THEIRS = Path(os.environ.get("LONGPOLE_SHARED", REPOSITORY.parent / "shared")).resolve()
THEIRS /= "data/kloudbuster"

pytestmark = [needs_redis, pytest.mark.usefixtures("no_cloud")]
needs_their_files = pytest.mark.skipif(not THEIRS.is_dir(),
                                       reason=f"no {THEIRS}; set LONGPOLE_SHARED")

HERE = ("kloudbuster", "--provider", "local")
PERCENTILES = [50, 75, 90, 99, 99.9, 99.99, 99.999]


def http_scale(vms=1, progression=None, client=(), **tool):
    tool = {"connections": 2, "rate_limit": 100, "duration": 0.3, "timeout": 30, **tool}
    return {"server": {"vms_per_network": vms, "http_server_configs": {"html_size": 2048}},
            "client": {"http_tool_configs": tool, "progression": progression, **dict(client)}}


def run_here(longpole, scale, *args, **options):
    """Gives KloudBuster's result and ours."""
    longpole(*HERE, "-c", longpole.plan(scale), "--json=kb.json", "-o", "own.json", *args,
             **options)
    return json.loads((longpole.dir / "kb.json").read_text()), longpole.load("own.json")


def dry_run(longpole, *args):
    outcome = longpole(*HERE, "--dry-run", *args)
    return yaml.safe_load(outcome.stdout), outcome.stderr


def test_an_http_progression_gives_a_stage_for_each_size(longpole):
    theirs, own = run_here(longpole, http_scale(4, {"enabled": True}), "--label", "Tuesday")
    assert (theirs["test_mode"], theirs["status"], own["name"]) == ("http", "complete", "Tuesday")
    assert len(theirs["kb_result"]) == 3
    for number, (vms, stage, step) in enumerate(zip([1, 2, 4], theirs["kb_result"], own["steps"])):
        row = step["jobs"][0]
        assert stage["description"] == (f"-- Stage {number + 1}: {vms} VM(s), {2 * vms} "
                                        f"Connections, {100 * vms} Expected RPS --")
        assert stage["total_client_vms"] == stage["total_server_vms"] == vms
        assert (stage["http_total_req"], stage["http_sock_err"]) == (30 * vms, 0)
        assert stage["http_rps"] == pytest.approx(row["per_second"], abs=0.5)
        # Bytes are of whole replies, so each agent's may be one of 2 KiB off in the 0.3 s.
        assert stage["http_throughput_kbytes"] == pytest.approx(2 * row["per_second"],
                                                                abs=vms * 2 / 0.3)
        assert [pair[0] for pair in stage["latency_stats"]] == PERCENTILES
        assert dict(stage["latency_stats"])[90] == pytest.approx(row["latency"]["p90_ns"] / 1000,
                                                                 abs=1, rel=0.001)
    drawn = longpole("kloudbuster", "--charts-from-json", "kb.json").stdout
    assert "with 4 VMs" in drawn.splitlines()[0]


def test_the_stage_that_breaks_the_stop_limit_is_the_last_and_is_marked(longpole):
    scale = http_scale(2, {"enabled": True, "http_stop_limit": [5, 0]}, connections=50,
                       rate_limit=100, timeout=0.02, duration=1)
    # No server sends this in time, so each request that is sent waits out its timeout.
    scale["server"]["http_server_configs"]["html_size"] = 1 << 30
    theirs, _ = run_here(longpole, scale, status=1)
    [stage] = theirs["kb_result"]
    unanswered = stage["http_sock_err"] + stage["http_sock_timeout"]
    assert stage["broken_limits"] == [f"http: unanswered {unanswered} is above 5"]
    assert 99 in stage["latency_stats_at_least"]
    drawn = longpole("kloudbuster", "--charts-from-json", "kb.json").stdout
    assert "HTTP with 1 VM: the stage broke a limit." in drawn


def test_a_drawn_stage_reports_silent_vms_and_failed_requests(longpole):
    stage = {"description": "Reads", "mode": "read", "total_client_vms": 4, "timeout_vms": 3,
             "read_iops": 100, "read_errors": 17}
    saved = longpole.plan(json.dumps({"test_mode": "storage", "kb_result": [[stage]]}), "kb.json")
    drawn = longpole("kloudbuster", "--charts-from-json", saved).stdout
    assert "Reads with 4 VMs: 3 did not report" in drawn and "17" in drawn.split()


def test_storage_cases_run_in_turn_and_a_mix_keeps_its_share(longpole, storage):
    common = {"block_size": "4k", "iodepth": 2, "runtime": 0.5}
    cases = [{"description": "Mixed", "mode": "randrw", "rate_iops": 400, "rwmixread": 70,
              **common},
             {"description": "Capped", "mode": "write", "rate": "800k", **common},
             {"description": "One pass", "mode": "read", **common, "runtime": 0}]
    scale = {"client": {"storage_stage_configs": {"vm_count": 2, "io_file_size": 2 / 1024},
                        "storage_tool_configs": cases}}
    theirs, own = run_here(longpole, scale, "--storage", "--set", f"storage={storage}")
    [[mixed, capped, one_pass]] = theirs["kb_result"]
    reads, writes, paced, _ = own["steps"][0]["jobs"]
    assert (theirs["test_mode"], theirs["storage_target"]) == ("storage", "volume")
    assert (mixed["rate_iops"], mixed["rwmixread"], reads["ok"] + writes["ok"]) == (800, 70, 400)
    assert reads["ok"] == pytest.approx(280, abs=40)
    assert mixed["read_iops"] == pytest.approx(reads["per_second"], abs=0.5)
    assert (capped["rate"], paced["ok"], capped["read_iops"]) == (1600, 200, 0)
    assert capped["write_bw"] == pytest.approx(4 * paced["per_second"], abs=0.5)
    assert (one_pass["read_KB"], one_pass["timeout_vms"], one_pass["read_errors"]) == (4096, 0, 0)
    assert not list(storage.iterdir())


def test_a_write_that_fails_ends_the_progression(longpole, storage, state_folder):
    """The first run makes the files. Before the second, the agents lose the right to write them."""
    scale = case(mode="randrw", rate_iops=400, runtime=0.1)
    scale["client"].update(progression={"enabled": True},
                           storage_stage_configs={"vm_count": 2, "io_file_size": 2 / 1024})
    process = longpole.start(*HERE, "-c", longpole.plan(scale), "--storage", "--json=kb.json",
                             "--set", f"storage={storage}", "--interactive", stdin=subprocess.PIPE)
    with process.popen.stdin as keyboard:
        os.write(keyboard.fileno(), b"sound\n")
        process.wait_until(lambda: process.stderr.count("Type a label") == 2, "the first run")
        for name, pid in processes(state_folder).items():
            if "redis" not in name:
                resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, 0))
        keyboard.write(b"failing\n")
    assert "File too large" in process.wait(status=3).stderr

    stages = json.loads((longpole.dir / "kb.json").read_text())["kb_result"]
    assert [(each["run_label"], each["total_client_vms"], each["write_errors"] > 0)
            for [each] in stages] == [("sound", 1, False), ("sound", 2, False),
                                      ("failing", 1, True)]


def test_a_capped_mix_whose_requests_time_out_stops_the_progression(longpole):
    """Not even /dev/null keeps up with this. Only a plan can shorten the timeout of 30 s."""
    scale = case(mode="randrw", rate_iops=100_000_000)
    scale["client"].update(progression={"enabled": True},
                           storage_stage_configs={"vm_count": 2, "io_file_size": 2 / 1024})
    plan, _ = dry_run(longpole, "-c", longpole.plan(scale), "--storage",
                      "--set", "storage=/dev/null")
    plan["jobs"][0].update(timeout="100ms", duration="200ms")
    [step] = longpole.run(plan, status=4)["steps"]
    assert re.search(r"longpole was the limit.*read errors [\d.]+% is above 20%", step["disturbed"])


def test_interactive_runs_share_one_fleet_and_keep_their_labels(longpole):
    theirs, own = run_here(longpole, http_scale(), "--interactive", input="before\nafter\nq\n")
    assert [(stage["run_label"], stage["http_total_req"]) for stage in theirs["kb_result"]] == [
        ("before", 30), ("after", 30)]
    assert [longpole.load(path)["name"] for path in longpole.default_results()] == [
        "before", "after"]
    assert [each["operation"] for each in own["staging"]].count("agent_start") == 1


def test_the_load_waits_for_enter_for_longer_than_agents_bear_silence(longpole):
    scale = longpole.plan(http_scale(client={"prompt_before_run": True}))
    process = longpole.start(*HERE, "-c", scale, "--set", "fleet.timeout=2s", stdin=subprocess.PIPE)
    process.wait_until(lambda: "Press Enter" in process.stderr, "the question")
    time.sleep(3)
    assert "step 1/1" not in process.stderr
    with process.popen.stdin as keyboard:
        keyboard.write(b"\n")
    assert process.wait().result["steps"][0]["jobs"][0]["ok"] == 30


def test_no_password_is_in_any_output(longpole):
    tenants = longpole.plan({"tenant_name": "t", "hunter1": "",
                             "server_user": {"username": "s", "password": "hunter2"},
                             "client_user": {"username": "c", "password": "hunter3"}}, "tenants")
    outcome = longpole(*HERE, "-c", longpole.plan(http_scale()), "-l", tenants, "--passwd",
                       "hunter4", "--tested-passwd=hunter5", "--json=-", "--html", "page.html")
    assert json.loads(outcome.stdout)["status"] == "complete"
    assert "--passwd '***' '--tested-passwd=***'" in outcome.result["origin"]["command"]
    page = (longpole.dir / "page.html").read_text()
    assert "hunter" not in outcome.stdout + outcome.stderr + json.dumps(outcome.result) + page


def multicast(**keys):
    return {"client": {"multicast_tool_configs": keys}}


def test_the_multicast_test_gives_each_case_for_each_count_of_receivers(longpole):
    """1 Mbit/s of 1250-byte packets is 100 a second, on each port of each group."""
    scale = multicast(receivers=[1, 2], pktsizes=[1250], bitrates=[1], duration=0.3,
                      address_test_pattern=[1, 2], port_test_pattern=[1, 3])
    theirs, own = run_here(longpole, scale, "--multicast", "--csv", "kb.csv")
    assert [[row["ok"] for row in step["jobs"]] for step in own["steps"]] == [
        [30, 30, 180, 180], [30, 60, 180, 360]]
    assert theirs["test_mode"] == "multicast"
    cases = {key: case for stage in theirs["kb_result"] for key, case in stage.items()}
    assert list(cases) == ["1,1,1,1.000000,1250", "1,2,3,1.000000,1250",
                           "2,1,1,1.000000,1250", "2,2,3,1.000000,1250"]
    last, row = cases["2,2,3,1.000000,1250"], own["steps"][1]["jobs"][3]
    assert last["packets_recv"] == pytest.approx(row["per_second"] / 12, rel=0.001)
    assert last["mbps"] == pytest.approx(last["packets_recv"] / 100)
    assert last["latency"] == pytest.approx(row["latency"]["mean_ns"] / 1e6, rel=0.01)
    assert (last["data_loss"], last["packets_dropped"], last["packets_unsent"]) == (0, 0, 0)
    with open(longpole.dir / "kb.csv", newline="") as file:
        lines = list(csv.DictReader(file))
    assert [line["Test"] for line in lines] == list(cases)
    assert (lines[3]["receivers"], lines[3]["ports"], lines[3]["pkt_size"]) == ("2", "3", "1250")
    assert float(lines[3]["mbps"]) == pytest.approx(last["mbps"])


def test_the_default_multicast_test_has_160_cases_and_says_which_are_too_fast(longpole):
    plan, warnings = dry_run(longpole, "--multicast")
    assert len(plan["jobs"]) == 160 and plan["fleet"]["agents"] == 2
    assert float(plan["jobs"][0]["rate"]) == 100_000 / 8 / 64
    too_fast = sum(mbps * 1e6 / 8 / size * streams > 2e6 for size in (64, 1316, 4096, 9000)
                   for streams in (1, 5, 2, 10)
                   for mbps in (0.1, 1, 10, 100, 270, 500, 1000, 1500, 3000, 10000))
    assert f"{too_fast} of the 160 cases" in warnings


def case(**keys):
    return {"client": {"storage_tool_configs": [
        {"mode": "read", "block_size": "4k", "iodepth": 1, "runtime": 1, **keys}]}}


@pytest.mark.parametrize("scale, args, message", [
    ({}, ["--multicast", "--storage"], "are two tests"),
    ({}, ["--multicast", "--csv=a", "--json=a"], "--json and --csv both name"),
    (multicast(external_sender_test_mode=True), ["--multicast"], "nuttcp is not run"),
    (multicast(port_test_pattern=[1]), ["--multicast"], "they are taken in pairs"),
    (multicast(pktsizes=64), ["--multicast"], "pktsizes: expected a list"),
    (multicast(pktsizes=[8]), ["--multicast"], "plan.yaml:4:7: pktsizes"),
    (multicast(bitrates=list(range(1, 18))), ["--multicast"], "make 272 cases"),
    (multicast(multicast_address_start="224.0.0.1"), ["--multicast"], "link-local"),
    ({}, ["--csv", "x"], "--csv is for the multicast test"),
    ({}, ["--set", "http.rate=1"], "--set http.rate: here it sets only"),
    ({}, ["--json=plan.yaml"], "plan.yaml is also an input"),
    ({}, ["--json=a", "-o", "./a"], "--json and -o both name"),
    ({}, ["-t", "plan.yaml"], 'needs the key "servers_rack"'),
    ("", [], "plan.yaml: the file is empty"),
    ({"servers_rack": ["a"]}, [], "this has no key of a scale file"),
    ({"server": {"vms_per_network": "two"}}, [], "plan.yaml:2:20: server.vms_per_network"),
    ({"server": {"vms_per_network": 9999, "number_tenants": 9999}}, [], "the most is 100000"),
    (http_scale(1, {"enabled": True, "vm_start": 0}), [], "the first stage needs 2 VMs"),
    (http_scale(1, {"http_stop_limit": [1, 98]}), [], "one of 50, 75, 90"),
    (case(extra_opts="--direct=0"), ["--storage"], "extra_opts is not supported"),
    (case(mode="trim"), ["--storage"], '"trim" is not one of randread'),
    (case(block_size="100"), ["--storage"], "plan.yaml:4:17: "),
    ({"client": {"storage_stage_configs": {"io_file_size": 11}}}, ["--storage"], "disk_size, 10"),
])
def test_what_cannot_be_run_is_refused_by_name(longpole, scale, args, message):
    assert message in longpole(*HERE, "-c", longpole.plan(scale), *args, status=2).stderr
    assert longpole.files() == ["plan.yaml"]


def test_an_unknown_key_is_a_warning_with_the_nearest(longpole):
    plan, warnings = dry_run(longpole, "-c", longpole.plan(http_scale(conections=7)))
    assert 'did you mean "client.http_tool_configs.connections"' in warnings
    assert plan["jobs"][0]["parallelism"] == 2


def test_a_refused_run_gives_each_warning_once(longpole):
    scale = longpole.plan(http_scale(conections=7))
    stderr = longpole(*HERE, "-c", scale, "--set", "fleet.timeout=soon", status=2).stderr
    assert stderr.count("did you mean") == 1


def test_a_warning_about_a_file_comes_before_the_load_and_is_saved(longpole):
    scale = longpole.plan(http_scale(conections=7, client={"prompt_before_run": True}))
    outcome = longpole(*HERE, "-c", scale, input="\n")
    assert outcome.stderr.index("did you mean") < outcome.stderr.index("Press Enter")
    assert "did you mean" in outcome.result["warnings"][0]["message"]


def test_a_warning_about_a_file_is_in_the_save_after_each_stage(longpole):
    scale = longpole.plan(http_scale(3, {"enabled": True, "vm_multiple": 1}, conections=7))
    saved = longpole.dir / "own.json"
    process = longpole.start(*HERE, "-c", scale, "-o", saved.name)
    first = json.loads(process.wait_until(lambda: saved.exists() and saved.read_text(), "a save"))
    process.wait()
    assert "did you mean" in first["warnings"][0]["message"]


def test_the_plan_of_a_dry_run_is_one_that_run_takes(longpole):
    plan, _ = dry_run(longpole, "-c", longpole.plan(http_scale(2, {"enabled": True})))
    assert [step["jobs"][0]["ok"] for step in longpole.run(plan)["steps"]] == [30, 60]


def test_it_answers_to_kloudbusters_name(tmp_path):
    (tmp_path / "kloudbuster").symlink_to(BINARY)
    shown = subprocess.check_output([tmp_path / "kloudbuster", "--show-config"])
    assert yaml.safe_load(shown)["client"]["http_tool_configs"]["connections"] == 1000


def assert_within(ours, theirs):
    for key, value in ours.items():
        if isinstance(value, dict):
            assert_within(value, theirs[key])
        else:
            assert value == theirs.get(key), key


@needs_their_files
def test_the_defaults_are_those_of_kloudbusters_own_file(longpole):
    assert_within(yaml.safe_load(longpole("kloudbuster", "--show-config").stdout),
                  yaml.safe_load((THEIRS / "cfg.scale.yaml").read_text()))


@needs_their_files
def test_kloudbusters_own_files_are_read_whole(longpole):
    plan, warnings = dry_run(longpole, "-c", THEIRS / "cfg.scale.yaml",
                             "-t", THEIRS / "cfg.topo.yaml")
    assert plan == dry_run(longpole)[0]
    assert [line.split()[2] for line in warnings.splitlines()] == ["tsdb"]
    plan, warnings = dry_run(longpole, "--storage", "--set", "storage=/dev/null", "-c",
                             THEIRS / "cfg.1GB.yaml", "-l", THEIRS / "cfg.tenants.yaml")
    assert [job["type"] for job in plan["jobs"]] == ["randread", "randwrite", "seqread", "seqwrite"]
    assert warnings == ""


@needs_their_files
def test_our_http_result_has_every_field_of_kloudbusters(longpole):
    published = json.loads((THEIRS / "kloudbuster-result-http.json").read_text())
    ours, _ = run_here(longpole, http_scale(1, {"enabled": True}))
    assert set(published) <= set(ours)
    for key, value in published["kb_result"][0].items():
        assert type(ours["kb_result"][0][key]) is type(value), key


@needs_their_files
@pytest.mark.parametrize("mode, sentence", [
    ("http", "HTTP: 18.6k/s with 20 VMs, at a p99 of 10.7 ms."),  # 18621 and 10703 in the file.
    ("storage", "Random Read: 2k/s with 20 VMs, at a p99 of 796 us."),
])
def test_kloudbusters_published_results_are_drawn(longpole, mode, sentence):
    path = THEIRS / f"kloudbuster-result-{mode}.json"
    longpole("kloudbuster", "--charts-from-json", path, "--html", "page.html", "--headless")
    page = (longpole.dir / "page.html").read_text()
    assert sentence in page and "<svg" in page
