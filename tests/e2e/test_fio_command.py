"""`longpole fio` beside fio: its command line, and its reports as scripts read them."""

import json
import os
import re
import shutil
import subprocess
import zlib

import pytest

from harness.binary import BINARY, TIMEOUT_S

KIB = 1024


def ours(longpole, line, status=0):
    return longpole("fio", *line.split(), status=status)


def our_jobs(longpole, line):
    return json.loads(ours(longpole, f"--output-format=json {line}").stdout)["jobs"]


@pytest.fixture
def fio(longpole):
    if not shutil.which("fio"):
        pytest.skip("fio is not installed")
    folder = longpole.dir / "fio"
    folder.mkdir()
    for place in (folder, longpole.dir):
        (place / "a.fio").write_text("[global]\nbs=8k\n[one]\nsize=64k\n[two]\nsize=128k\n")
        (place / "b.fio").write_text("[three]\nsize=64k\n")

    def run(line):
        return subprocess.check_output(["fio", *line.split()], cwd=folder, text=True,
                                       timeout=TIMEOUT_S)
    run.dir = folder
    return run


def summary(jobs):
    return [(job["jobname"], job["groupid"], job["sync"]["lat_ns"]["N"],
             *((job[op]["total_ios"], job[op]["io_bytes"]) for op in ("read", "write")))
            for job in jobs]


@pytest.mark.parametrize("line", [
    "--name=a --size=64k",
    "-name a -size 64k -rw write --bs 16k --fdatasync=1",
    "--size=64k --name=a --numjobs=2 --name=b --rw=randwrite --stonewall",
    "--size=64k --group_reporting --name=a --numjobs=2 --name=b --name=c --new_group",
    "a.fio b.fio",
    "--section=two --rw=write a.fio",
])
def test_entries_counts_and_files_are_fios(longpole, fio, line):
    theirs = json.loads(fio(f"--output-format=json {line}"))["jobs"]
    assert summary(our_jobs(longpole, line)) == summary(theirs)
    assert ({path.name for path in longpole.dir.glob("*.0")}
            == {path.name for path in fio.dir.glob("*.0")})


def test_json_has_fios_fields_and_types(longpole, fio):
    line = "--output-format=json+ --name=a --size=256k --rw=rw --percentile_list=99:50"
    (theirs,), (job,) = json.loads(fio(line))["jobs"], our_jobs(longpole, line)
    for op in ("read", "write", "trim"):
        assert ({key: type(value) for key, value in job[op].items()}
                == {key: type(value) for key, value in theirs[op].items()})
    latency = job["read"]["clat_ns"]
    assert list(latency["percentile"]) == list(theirs["read"]["clat_ns"]["percentile"])
    assert sum(latency["bins"].values()) == latency["N"] == theirs["read"]["clat_ns"]["N"]
    assert job["job options"]["rw"] == theirs["job options"]["rw"]
    assert job["latency_ms"].keys() == theirs["latency_ms"].keys()


def test_the_terse_fields_are_in_fios_places(longpole, fio):
    """yabs makes the file with one run, and reads fields 7, 8, 48 and 49 of the next."""
    common = "--ioengine=libaio --iodepth=64 --numjobs=2 --size=4M --gtod_reduce=1 --direct=1 " \
             "--filename=test.fio --minimal"
    ours(longpole, f"--name=setup --rw=read --bs=64k --runtime=1 {common}")
    line = f"--name=mixed --rw=randrw --bs=4k --runtime=30 --group_reporting {common}"
    fields = ["", *ours(longpole, line).stdout.strip().split(";")]
    theirs = ["", *fio(line).strip().split(";")]
    assert len(fields) == 122 <= len(theirs)
    assert fields[3] == "mixed" and (fields[6], fields[47]) == (theirs[6], theirs[47])
    for bandwidth, iops in (7, 8), (48, 49):
        assert int(fields[bandwidth]) == pytest.approx(4 * int(fields[iops]), abs=4)
    assert [n for n in range(88) if "%" in fields[n]] == [n for n in range(88) if "%" in theirs[n]]


def test_the_normal_report_reads_as_fios(longpole):
    """The patterns are of the kind that dbench applies."""
    text = ours(longpole, "--randrepeat=0 --verify=0 --name=a --size=400k --readwrite=randread "
                          "--rate_iops=500").stdout
    (line,) = re.findall(r".*read ?:.*", text)
    assert 0 < float(re.search(r"IOPS=([0-9k.]+)", line)[1]) <= 510
    assert re.search(r"BW=\d+KiB/s \(\d+kB/s\)\(400KiB/\d+msec\)", line)
    assert len(re.findall(r" lat.*avg=[0-9.]+", text)) == 1
    assert re.search(r"READ: bw=\d+KiB/s", text)


def test_our_own_gate_reads_the_json(longpole):
    ours(longpole, "--name=a --size=64k --output-format=json+ --output=f.json --result=r.json")
    merged = longpole.measure("merge", "f.json")["steps"][0]["jobs"][0]
    assert merged["ok"] == longpole.load("r.json")["steps"][0]["jobs"][0]["ok"] == 16


def test_a_link_named_fio_is_the_command(longpole):
    link = longpole.dir / "fio"
    link.symlink_to(BINARY)
    assert subprocess.check_output([link, "--version"], text=True).startswith("fio-3.")
    assert subprocess.check_output([link, "--name=a", "--size=4k", "--minimal"], cwd=longpole.dir,
                                   text=True).startswith("3;fio-3.")


def test_its_own_files_are_written_again_but_no_others(longpole):
    for _ in range(2):
        ours(longpole, "--name=a --size=64k --rw=write")
    (longpole.dir / "b.0.0").write_bytes(b"x" * 64 * KIB)
    assert "--destroy" in ours(longpole, "--name=b --size=64k --rw=write", 2).stderr
    ours(longpole, "--name=c --size=64k --rw=write --unlink=1")
    assert sorted(path.name for path in longpole.dir.glob("*.0")) == ["a.0.0", "b.0.0"]


@pytest.mark.parametrize("line, cause", [
    ("--readonly --name=a --size=64k --rw=randrw", "--rw: rw: the job writes"),
    ("--readonly --name=a --size=64k", "--readonly forbids"),
    ("--name=a --size=64k --zonemode=zbd", "zonemode: zbd is not supported"),
    ("--name=a --size=64k --client=a", "unknown flag --client"),
    ("--name=a --size=64k --output-format=xml", '"xml" is not one of'),
    ("--name=a --size=64k --section=b", "no job file has a section [b]"),
    ("--size=64k", "there is no job"),
])
def test_a_refusal_names_its_cause_and_makes_nothing(longpole, line, cause):
    assert cause in ours(longpole, line, 2).stderr
    assert longpole.files() == []


def offsets(folder, name):
    """The operation and the offset of each request in a log."""
    lines = (folder / f"{name}.log").read_text().splitlines()
    return [(int(fields[2]), int(fields[4])) for fields in (line.split(",") for line in lines)]


@pytest.mark.parametrize("options", [
    "--size=256k --zonemode=strided --zonesize=16k --zoneskip=48k --io_size=64k",
    "--size=256k --zonemode=strided --zonesize=8k --zonerange=32k --io_size=48k --rw=write",
    "--size=96k --nrfiles=3", "--size=96k --nrfiles=3 --file_service_type=sequential --rw=write",
    "--filesize=16k --nrfiles=2 --numjobs=2 --group_reporting --filename_format=f$filenum-$jobnum",
])
def test_the_order_of_requests_the_files_and_the_logs_are_fios(longpole, fio, options):
    line = f"--name=a --write_lat_log=log --log_offset=1 {options}"
    fio(line)
    ours(longpole, line)
    assert offsets(longpole.dir, "log_lat.1") == offsets(fio.dir, "log_lat.1")
    assert set(os.listdir(longpole.dir)) == {"fio", *os.listdir(fio.dir)}


def test_an_averaged_log_adds_up_to_the_report(longpole):
    (job,) = our_jobs(longpole, "--name=a --size=64k --time_based --runtime=200ms --rate_iops=500 "
                                "--write_bw_log --write_iops_log --log_avg_msec=50")
    bandwidths, rates = ([[int(field) for field in line.split(",")] for line in
                          (longpole.dir / f"a_{kind}.1.log").read_text().splitlines()]
                         for kind in ("bw", "iops"))
    assert [line[0] for line in rates] == [50, 100, 150, 200][:len(rates)]
    assert sum(line[1] for line in rates) * 0.05 == pytest.approx(job["read"]["total_ios"])
    assert [line[1] for line in bandwidths] == [4 * line[1] for line in rates]


def test_options_are_reported_under_fios_names(longpole, fio):
    line = "--name=a --size=64k --readwrite=randread --blocksize=8k --blockalign=8k --io_limit=32k"
    (theirs,) = json.loads(fio(f"--output-format=json {line}"))["jobs"]
    (job,) = our_jobs(longpole, line)
    assert {"name": "a", **job["job options"]} == theirs["job options"]


def test_a_run_that_ends_at_its_steady_state_is_complete(longpole):
    ours(longpole, "--name=a --ioengine=null --size=1m --rate_iops=1000 --time_based --runtime=50 "
                   "--ss=iops:30% --ss_dur=150ms --ss_interval=50ms --output-format=json "
                   "--output=f.json")
    (job,) = json.loads((longpole.dir / "f.json").read_text())["jobs"]
    assert job["steadystate"]["attained"] == 1 and job["job_runtime"] < 45_000
    longpole("baseline", "f.json", "-o", "baseline.json", "--reason", "first")


def test_json_is_all_that_is_printed(longpole):
    """kubestr takes anything on standard error for a failure."""
    outcome = ours(longpole, "--output-format=json --name=a --size=64k --gtod_reduce=1")
    assert outcome.stderr == ""
    assert any("gtod_reduce" in text for text in json.loads(outcome.stdout)["warnings"])


@pytest.mark.parametrize("engine, made", [("filecreate", "read"), ("filedelete", "write")])
def test_an_engine_of_small_files_counts_files(longpole, engine, made):
    (job,) = our_jobs(longpole, f"--name=a --ioengine={engine} --rw={made} --nrfiles=20 "
                                "--filesize=4k --numjob=2 --group_reporting")
    assert job[made]["total_ios"] == 40


def test_verify_only_checks_what_an_earlier_run_wrote(longpole):
    line = "--name=a --size=64k --rw=randwrite --verify=crc32c"
    ours(longpole, line)
    (job,) = our_jobs(longpole, f"{line} --verify_only")
    assert (job["read"]["total_ios"], job["write"]["total_ios"]) == (16, 0)
    with open(longpole.dir / "a.0.0", "r+b") as file:
        file.write(b"x")
    assert "offset 0 is corrupt" in ours(longpole, f"{line} --verify_only", 3).stderr


@pytest.mark.parametrize("shape", ["--rw=write", "--rw=randread --numjobs=2 --group_reporting",
                                   "--rw=write --rate_iops=1000"])
def test_a_job_that_ends_during_its_ramp_has_fios_figures(longpole, fio, shape):
    line = f"--name=a --size=64k --ramp_time=40 {shape}"
    jobs = our_jobs(longpole, line)
    assert summary(jobs) == summary(json.loads(fio(f"--output-format=json {line}"))["jobs"])
    assert jobs[0]["read"]["iops"] + jobs[0]["write"]["iops"] > 0


@pytest.mark.parametrize("option, figure", [
    ("--max_latency=50s,1us", "max"), ("--rate_iops=100 --rate_iops_min=1000", "per_second"),
    ("--rate=400k --rate_min=4m", "per_second"),
    ("--max_latency=50s", None), ("--rate_iops_min=1", None)])
def test_what_fails_a_job_in_fio_fails_it_here(longpole, option, figure):
    line = f"--output-format=json --name=a --rw=rw --size=64k --fsync=8 {option}"
    outcome = ours(longpole, line, status=1 if figure else 0)
    assert (json.loads(outcome.stdout)["jobs"][0]["error"] != 0) == bool(figure)
    assert figure in outcome.stderr if figure else outcome.stderr == ""


@pytest.mark.parametrize("shape", ["--rw=randwrite --bssplit=4k/50:64k/50",
                                   "--rw=randwrite --bsrange=4k-32k --nrfiles=3",
                                   "--rw=write --bsrange=4k-64k"])
def test_drawn_sizes_write_every_block_once(longpole, shape):
    line = f"--name=a --size=768k --verify=md5 {shape}"
    assert our_jobs(longpole, line)[0]["write"]["io_bytes"] == 768 * KIB
    assert our_jobs(longpole, f"{line} --verify_only")[0]["read"]["io_bytes"] == 768 * KIB


def test_verify_only_never_lays_out_what_it_is_to_check(longpole):
    line = "--name=a --size=64k --rw=write --verify=md5"
    assert "lost" in ours(longpole, f"{line} --verify_only", status=2).stderr
    ours(longpole, line)
    os.truncate(longpole.dir / "a.0.0", 32 * KIB)
    assert "lost" in ours(longpole, f"{line} --verify_only --destroy=a.0.0", status=2).stderr
    assert (longpole.dir / "a.0.0").stat().st_size == 32 * KIB


@pytest.mark.parametrize("option, is_fresh", [("", False), ("--refill_buffers", True)])
def test_data_is_as_fresh_as_the_job_asks(longpole, option, is_fresh):
    ours(longpole, f"--name=a --size=256k --bs=16k --rw=write {option}")
    data = (longpole.dir / "a.0.0").read_bytes()
    assert len({data[at:at + 512] for at in range(0, len(data), 512)}) == 512
    assert len(zlib.compress(data[-16 * KIB:])) >= 16 * KIB
    assert (len(zlib.compress(data)) >= len(data)) == is_fresh
