"""`longpole io-tester`: Seastar's flags, the files that go with them, and the report."""

import os
import re
import subprocess

import pytest
import yaml

from harness.binary import BINARY, REPOSITORY
from harness.io_tester import disk, io_tester, job, report_of, resolved, simulated
from harness.results import only_row, warning_codes


def test_a_link_named_io_tester_is_the_command_and_reads_pipes(longpole):
    (longpole.dir / "io_tester").symlink_to(BINARY)
    script = ('./io_tester --smp=2 --storage=/dev/null --duration=1 --conf=<(echo "$0") '
              '--io-properties-file=<(echo "$1")')
    texts = yaml.safe_dump([job(limit=5)]), yaml.safe_dump({"disks": [disk()]})
    stdout = subprocess.check_output(["bash", "-c", script, *texts], cwd=longpole.dir, text=True)
    assert stdout.endswith("\n...\n")
    assert [shard["a"]["stats"]["total_requests"] for shard in report_of(stdout)] == [5, 5]
    assert longpole.files() == ["io_tester"]


def test_the_report_has_every_path_that_scripts_read(longpole):
    jobs = [job(limit=50), {**job("u", "unlink", files_count=2, shards=[1]), "storage": "."},
            job("c", "cpu", limit=3, shards=[1])]
    first, second = io_tester(longpole, jobs, "-c2", *simulated())
    assert list(first) == ["shard", "a", "statistics"]
    assert list(second) == ["shard", "a", "u", "c", "statistics"]
    assert (first["shard"], second["shard"]) == (0, 1)
    assert list(second["c"]) == ["throughput"]
    assert list(second["u"]) == ["IOPS", "latencies", "stats"]

    reads = first["a"]
    assert reads["throughput"] == pytest.approx(4 * reads["IOPS"], abs=0.01)
    rising = [reads["latencies"][key] for key in ("p0.5", "p0.95", "p0.99", "p0.999", "max")]
    assert rising == sorted(rising)
    assert all(isinstance(value, int) for value in reads["latencies"].values())
    stats = reads["stats"]
    assert stats["total_requests"] == stats["io_queue_total_operations"] == 50
    assert stats["io_queue_consumption"] == pytest.approx(50 / 2000, rel=0.01)
    assert stats["io_queue_adjusted_consumption"] == pytest.approx(50 / 2000 / 10, rel=0.01)
    assert stats["io_queue_total_exec_sec"] > 0
    assert stats["io_queue_total_exec_sec"] + stats["io_queue_total_delay_sec"] == pytest.approx(
        50 * reads["latencies"]["average"] / 1e6, rel=0.02, abs=50e-6)
    assert 1 <= stats["io_queue_activations"] <= 50
    assert stats["disk_queue_length"]["max"] <= 1


def test_the_report_agrees_with_the_saved_result(longpole):
    shards = io_tester(longpole, [job(limit=200)], "-c2", "-o", "r.json", "--html", "r.html")
    for shard, source in zip(shards, only_row(longpole.load("r.json"))["sources"], strict=True):
        assert shard["a"]["latencies"]["max"] == pytest.approx(
            source["latency"]["max_ns"] / 1000, abs=0.5)
        assert shard["a"]["stats"]["io_queue_consumption"] is None
    assert "<html" in (longpole.dir / "r.html").read_text()


def test_any_job_name_gets_a_key_of_its_own(longpole):
    names = ["shard", "shard_", "statistics", "no", "12", "it's: #1", "\u00e9t\u00e9"]
    (shard,) = io_tester(longpole, [job(name, "cpu", limit=1) for name in names])
    assert list(shard) == ["shard", "shard__", "shard_", "statistics_", *names[3:], "statistics"]
    assert shard["shard"] == 0


def test_the_text_report_numbers_the_classes_of_each_shard(longpole):
    jobs = [job("w", "overwrite", shards=[1], parallelism=3, shares=200, think_time="1ms"),
            job("c", "cpu", shares=200, execution_time="90us")]
    longpole.plan(jobs, "conf.yaml")
    stdout = longpole("io-tester", "-c", 2, "--duration", 0.1, "--format", "text").stdout
    spin = "(c: 200 shares, 90 us CPU execution time, 1 concurrent requests, NO think time)"
    assert re.findall(r"^ ?(?:Shard|Class).*", stdout, re.M) == [
        "Shard  0", f" Class 0{spin}", "Shard  1",
        " Class 0(w: 200 shares, 4096-byte SEQ WRITE, 3 concurrent requests, 1000 us think time)",
        f" Class 1{spin}"]


def test_flags_become_keys_of_the_plan(longpole, storage):
    plan = resolved(longpole, [job()], "--storage", "storage", "--duration=7", "--smp=3",
                    "--keep-files", "true", "--task-quota-ms", "0.25",
                    "--reactor-backend", "linux-aio", "--kernel-page-cache", "1")
    assert [plan[key] for key in ("storage", "duration", "shards", "keep_files", "task_quota")] == [
        "storage", "7s", 3, True, "250us"]
    assert plan["backend"] == "epoll"
    assert plan["jobs"][0]["options"]["direct"] is False
    assert longpole.files() == ["conf.yaml", "storage"]


def test_cpuset_pins_the_shards_and_counts_them(longpole):
    cpu = max(os.sched_getaffinity(0))
    longpole.plan([job(type="cpu", think_time="1ms")], "conf.yaml")
    process = longpole.start("io-tester", "--cpuset", cpu, "--duration", 60)
    process.wait_until(lambda: {cpu} in map(os.sched_getaffinity, map(
        int, os.listdir(f"/proc/{process.pid}/task"))), "a pinned thread")
    plan = resolved(longpole, [job(data_size="8MB")], "--cpuset", cpu)
    assert (plan["shards"], plan["jobs"][0]["shard_info"]["data_size"]) == (1, "8MiB")


def test_each_seastar_flag_that_means_nothing_is_warned_about(longpole):
    longpole.plan([job(limit=1)], "conf.yaml")
    result = longpole.measure("io-tester", "-c1", "-m1G", "--poll-mode", "--num-io-groups", 2)
    ignored = [each["message"] for each in result["warnings"] if each["code"] == "ignored"]
    assert [text.split()[1] for text in ignored] == ["-m,", "--poll-mode,", "--num-io-groups,"]


def test_run_takes_the_file_and_set_comes_before_the_translation(longpole):
    name = longpole.plan([{"name": "a", "type": "randread", "data_size": "1GB", "shards": [0, 2]}])
    edits = "--set", "shards=3", "--set", "a.data_size=10MB", "--set", "a.parallelism=2"
    plan = longpole("run", name, *edits, "--dry-run").stdout
    assert yaml.safe_load(plan)["jobs"][0]["shard_info"]["data_size"] == "4MiB"
    result = longpole.run(plan, "--set", "duration=100ms")
    assert only_row(result)["parallelism"] == 4
    assert [source["shard"] for source in only_row(result)["sources"]] == [0, 2]
    assert not {"ignored", "idle_job"} & warning_codes(result)


@pytest.mark.parametrize("where, iops", [("storage/inner", "2048"), ("storage2", "5"),
                                         ("/dev/null", "7")])
def test_the_nearest_mountpoint_gives_the_properties(longpole, storage, where, iops):
    (storage / "inner").mkdir()
    (longpole.dir / "storage2").mkdir()
    several = {**disk(read_iops="2k"), "mountpoints": ["/absent", str(storage)]}
    del several["mountpoint"]
    longpole.plan({"disks": [disk(mountpoint=".", read_iops=5), several,
                             disk(mountpoint="/dev", read_iops=7)]}, "disks.yaml")
    plan = {"io_properties": "disks.yaml", "jobs": [{"name": "a", "type": "randread"}]}
    stdout = longpole("run", longpole.plan(plan), "--set", f"storage={where}", "--dry-run").stdout
    device = yaml.safe_load(stdout)["io_properties"]
    assert (str(device["read_iops"]), device["read_bandwidth"]) == (iops, "1G")


@pytest.mark.parametrize("flags, message", [
    (["--io-properties", "{}", "--io-properties-file", "disks.yaml"], "not both"),
    (["--io-properties", "disks.yaml"], "a path goes to --io-properties-file"),
    (["--io-properties-file", "disks.yaml"], "disks.yaml:2:1: disks: no mountpoint holds"),
    (["--io-properties-file", "groups.yaml"], 'with the key "disks"'),
    (["--io-properties-file", "disks.yaml", "--storage", "/dev/null", "-o", "disks.yaml"],
     "also an input"),
    (["--sched-groups", "groups.yaml", "--html", "groups.yaml"], "also an input"),
    (["-o", "conf.yaml"], "also an input"),
    (["--conf", "absent.yaml"], "absent.yaml"),
    (["-c0"], "-c: shards: 0 is below the minimum"),
    (["--keep-files=maybe"], "neither true nor false"),
    (["--reactor-backend", "select"], "not one of io_uring"),
    (["--format", "xml"], "not one of yaml, text"),
    (["--set", "repeat=2"], "holds one step"),
    (["--smpp=2"], "did you mean --smp?"),
])
def test_a_bad_command_line_is_refused(longpole, flags, message):
    longpole.plan([job()], "conf.yaml")
    longpole.plan({"disks": [disk(), disk(mountpoint="/absent")]}, "disks.yaml")
    longpole.plan([{"name": "g", "shares": 1}], "groups.yaml")
    outcome = longpole("io-tester", *flags, status=2)
    assert message in outcome.stderr
    assert outcome.stdout == ""


def test_the_example_runs_on_its_simulated_disk(longpole):
    examples = REPOSITORY / "examples"
    result = longpole.measure(
        "io-tester", "--conf", examples / "io-tester.yaml", "--duration", 0.3, "-c2", "--storage",
        "/dev/null", "--io-properties-file", examples / "io-tester-properties.yaml")
    assert [row["ok"] > 0 for row in result["steps"][0]["jobs"]] == [True] * 3
    assert "ignored" not in warning_codes(result)
