"""`longpole fio` beside fio: its command line, and its reports as scripts read them."""

import json
import re
import shutil
import subprocess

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
    assert sum(latency["bins"].values()) == latency["N"] == 32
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
    assert fields[3] == "mixed" and int(fields[6]) == int(fields[47]) == 4096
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
    ("--name=a --size=64k --zonemode=zbd", "zonemode is not supported"),
    ("--name=a --size=64k --status-interval=1", "unknown flag --status-interval"),
    ("--name=a --size=64k --output-format=xml", '"xml" is not one of'),
    ("--name=a --size=64k --section=b", "no job file has a section [b]"),
    ("--size=64k", "there is no job"),
])
def test_a_refusal_names_its_cause_and_makes_nothing(longpole, line, cause):
    assert cause in ours(longpole, line, 2).stderr
    assert longpole.files() == []
