"""fio's job files: the same file under fio and under longpole, on files of the test's own."""

import json
import re
import shutil
import subprocess
from collections import Counter

import pytest

from harness.binary import REPOSITORY, TIMEOUT_S
from harness.results import only_row, row_of, warning_codes

KIB = 1024


def job_file(lines):
    """Words become lines, below the header of one section unless they bring their own."""
    return "\n".join((lines if lines.startswith("[") else f"[job] {lines}").split()) + "\n"


@pytest.fixture
def fio(longpole):
    """Runs fio in a folder of its own, and returns its jobs."""
    if not shutil.which("fio"):
        pytest.skip("fio is not installed")
    folder = longpole.dir / "fio"
    folder.mkdir()

    def run(lines):
        (folder / "jobs.fio").write_text(job_file(lines))
        output = subprocess.check_output(["fio", "--output-format=json", "jobs.fio"], cwd=folder,
                                         text=True, timeout=TIMEOUT_S)
        jobs = json.loads(output[output.index("{"):])["jobs"]
        assert not any(job["error"] for job in jobs)
        return jobs
    run.dir = folder
    return run


def run(longpole, lines, *args, **options):
    return longpole.measure("run", longpole.plan(job_file(lines), "jobs.fio"), *args, **options)


def fio_total(jobs, key):
    return +Counter({op: sum(job[op][key] for job in jobs) for op in ("read", "write")})


def our_total(result, key):
    total = Counter()
    for row in result["steps"][0]["jobs"]:
        total[row["op"]] += row[key]
    return +total


@pytest.mark.parametrize("lines", [
    "size=256k",
    "size=100000 rw=write",
    "size=100KiB bs=1KiB rw=randread",
    "size=100k bs=1k kb_base=1000 rw=randwrite loops=3",
    "size=0x40000 bs=$pagesize rw=randread norandommap",
    "size=256k bs=4k,16k rw=write direct=1 ioengine=libaio iodepth=8",
    "size=256k numjobs=3 rw=write group_reporting",
    "size=128k numjobs=3 filename=shared offset=64k offset_increment=128k rw=randwrite",
    "size=64k io_size=100000",
    "size=64k io_size=50% rw=write",
    "size=256k number_ios=5 loops=2 rw=randread",
    "filesize=256k size=64k rw=randread",
    "filesize=256k offset=64k",
    "size=256k filename=a:b rw=write",
    "filesize=64k filename=a:b:c ioengine=libaio iodepth=4",
    "size=256k rw=read:4k",
    "size=256k rw=randread blockalign=512",
    "size=256k rw=write end_fsync=1 buffer_compress_percentage=50 dedupe_percentage=10",
    "[global] size=64k [a] rw=write startdelay=50ms [b] [c] wait_for=a",
    "size=256k ioengine=null rw=randwrite",
    "size=256k rw=randread random_distribution=zipf:1.2 thinktime=100",
    "[global] filename=f [fill] rw=write size=256k bs=64k [query] stonewall rw=randread",
    "[global] size=64k [a] rw=write sync=1 [b] bs=8k numjobs=2 [c] stonewall rw=randwrite",
])
def test_requests_and_bytes_are_fios(longpole, fio, lines):
    theirs, ours = fio(lines), run(longpole, lines)
    assert our_total(ours, "ok") - Counter(sync=1) == fio_total(theirs, "total_ios")
    assert our_total(ours, "bytes") == fio_total(theirs, "io_bytes")


@pytest.mark.parametrize("lines", ["", "size=25% offset=50%", "numjobs=2 offset_increment=25%"])
def test_an_existing_file_gives_the_size(longpole, fio, lines):
    for folder in (longpole.dir, fio.dir):
        (folder / "data").write_bytes(b"x" * 256 * KIB)
    lines = f"filename=data {lines}"
    assert our_total(run(longpole, lines), "bytes") == fio_total(fio(lines), "io_bytes")


def test_clones_write_the_blocks_that_fios_do(longpole, fio):
    lines = "filename=data rw=randwrite numjobs=2 size=32k offset=16k offset_increment=64k"
    blank = b"x" * 4 * KIB
    for folder in (longpole.dir, fio.dir):
        (folder / "data").write_bytes(blank * 32)
    fio(lines)
    run(longpole, lines, "--destroy", "data")

    def written(folder):
        data = (folder / "data").read_bytes()
        return [n for n in range(32) if data[n * len(blank):][:len(blank)] != blank]
    assert written(longpole.dir) == written(fio.dir) == [*range(4, 12), *range(20, 28)]


@pytest.mark.parametrize("lines", [
    "rw=rw", "rw=rw randseed=0", "rw=randrw rwmixread=85 randseed=5000000000 numjobs=2",
    "rw=rw rwmixwrite=70 loops=3 randseed=7"])
@pytest.mark.parametrize("syncs", [0, 100])
def test_a_job_draws_the_very_mix_that_fio_does(longpole, fio, lines, syncs):
    lines = f"size=1m fsync={syncs} {lines}"
    ours = our_total(run(longpole, lines), "ok")
    del ours["sync"]
    assert ours == fio_total(fio(lines), "total_ios")


def translation(longpole, lines):
    outcome = longpole("run", "--dry-run", longpole.plan(job_file(lines), "jobs.fio"))
    return outcome.stdout + outcome.stderr


def test_a_delayed_job_starts_when_fio_would_start_it(longpole):
    """fio looks every 100 ms, and 200 ms after it has started a job."""
    text = translation(longpole, "[global] size=4k [a] [b] startdelay=50ms [c] startdelay=210ms "
                                 "[d] startdelay=730ms [e] startdelay=2")
    assert re.findall(r"start_after: (\w+)", text) == ["200ms", "400ms", "800ms", "2s"]


def test_trimwrite_is_buffered_and_unsynced_as_in_fio(longpole):
    text = translation(longpole, "size=64k rw=trimwrite direct=1 fsync=4")
    assert "direct: false" in text and "sync_every" not in text
    assert all(f"{name} is ignored with rw=trimwrite" in text for name in ("direct", "fsync"))


def test_the_mix_is_fios(longpole, fio):
    lines = "size=16m rw=randrw rwmixwrite=30"
    assert our_total(run(longpole, lines), "ok") == pytest.approx(
        fio_total(fio(lines), "total_ios"), rel=0.1)


@pytest.mark.parametrize("sizes", ["bssplit=4k/50:8k/:32k", "bsrange=4k-32k", "bsrange=8k-32k"])
def test_the_mean_request_size_is_fios(longpole, fio, sizes):
    lines = f"size=16m io_size=64m rw=randread norandommap {sizes}"
    (theirs,), ours = fio(lines), only_row(run(longpole, lines))
    assert ours["bytes"] / ours["ok"] == pytest.approx(
        theirs["read"]["io_bytes"] / theirs["read"]["total_ios"], rel=0.1)


@pytest.mark.parametrize("lines", ["size=92000 bs=2300 fdatasync=1", "size=256k fsync=8",
                                   "size=256k fsync=4 ioengine=libaio direct=1"])
def test_syncs_are_fios(longpole, fio, lines):
    lines = f"rw=write ioengine=sync {lines}"
    (theirs,) = fio(lines)
    assert our_total(run(longpole, lines), "ok") == {
        "write": theirs["write"]["total_ios"], "sync": theirs["sync"]["lat_ns"]["N"]}


@pytest.mark.parametrize("lines, rates", [
    ("rate_iops=50 numjobs=2", {"read": 100}),
    ("rw=write bs=8k rate=400k", {"write": 50}),
    ("rw=randrw rwmixread=90 rate_iops=50", {"read": 50, "write": 50}),
    ("rw=rw bs=4k,8k rate=240k,160k", {"read": 60, "write": 20}),
])
def test_rates_are_fios(longpole, fio, lines, rates):
    """What is sent under a cap depends on the machine. So fio also runs a plain job at each
    expected rate, which a busy machine holds back alike."""
    common = "size=64k time_based runtime=1"
    ours = our_total(run(longpole, f"{common} {lines}"), "due")
    plain = " ".join(f"[plain] rw={op} rate_iops={rate}" for op, rate in rates.items())
    jobs = fio(f"[global] {common} ioengine=null [job] {lines} {plain}")
    theirs, expected = (fio_total([job for job in jobs if job["jobname"] == name], "total_ios")
                        for name in ("job", "plain"))
    for sent in (ours, theirs):
        assert all(expected[op] * 0.6 <= sent[op] <= rates[op] + 2 for op in rates), jobs


def test_every_option_of_fio_is_in_the_table(longpole, fio):
    listing = subprocess.check_output(["fio", "--cmdhelp=all"], text=True)
    listing += "".join(subprocess.run(["fio", f"--enghelp={engine}"], text=True,
                                      capture_output=True).stdout
                       for engine in ("libaio", "io_uring", "pvsync2"))
    names = set(re.findall(r"^\s*([a-z][\w-]+)\s*:", listing, re.MULTILINE))
    assert len(names) > 200
    # An empty value gets past every known option, and each leaves a warning of its own.
    outcome = longpole("run", "--dry-run", longpole.plan(
        job_file(" ".join(f"{name}=" for name in sorted(names)) + " size=4k"), "jobs.fio"))
    assert "unknown" not in outcome.stderr
    assert outcome.stderr.count("value is empty") == len(names)


def test_ramp_time_is_added_to_the_runtime(longpole):
    result = run(longpole, "size=64k time_based runtime=200ms ramp_time=200ms rate_iops=100")
    row = only_row(result)
    assert result["steps"][0]["window_s"] == pytest.approx(0.2)
    assert 0 < row["due"] <= 20 and 0 < row["warmup"]["sent"] <= 20


def test_runtime_ends_a_pass_early(longpole):
    assert 0 < only_row(run(longpole, "size=1m runtime=200ms rate_iops=100"))["due"] <= 20


def test_sections_run_on_shards_of_their_own(longpole):
    (step,) = run(longpole, "[global] size=64k [a/b(x=1,y)] numjobs=2 [c]")["steps"]
    assert [source["shard"] for source in row_of(step, "a/b(x=1,y)")["sources"]] == [0, 1]
    assert [source["shard"] for source in row_of(step, "c")["sources"]] == [2]


def test_a_named_file_is_scratch_unless_kept(longpole, storage):
    lines = "directory=storage filename=data size=64k rw=randwrite"
    run(longpole, lines)
    assert list(storage.iterdir()) == []
    run(longpole, lines, "--set", "keep_files=true")
    assert (storage / "data").stat().st_size >= 64 * KIB


def test_an_existing_file_is_not_written_without_destroy(longpole):
    data = longpole.dir / "data"
    data.write_bytes(b"x" * 64 * KIB)
    name = longpole.plan(job_file("filename=data rw=write"), "jobs.fio")
    assert "--destroy" in longpole("run", name, status=2).stderr
    assert data.read_bytes() == b"x" * 64 * KIB


def test_an_existing_default_name_is_reused(longpole):
    (longpole.dir / "job.0.0").write_bytes(b"x" * 64 * KIB)
    name = longpole.plan(job_file("size=64k"), "jobs.fio")
    outcome = longpole("run", "--dry-run", name)
    assert "read ./job.0.0" in outcome.stdout + outcome.stderr


@pytest.mark.parametrize("rw", ["read", "write"])
def test_a_short_file_is_laid_out_anew_but_only_with_destroy(longpole, rw):
    data = longpole.dir / "data"
    data.write_bytes(b"x" * 4 * KIB)
    lines = f"filename=data size=64k rw={rw}"
    assert "--destroy" in longpole("run", longpole.plan(job_file(lines), "j.fio"), status=2).stderr
    assert data.read_bytes() == b"x" * 4 * KIB
    assert only_row(run(longpole, lines, "--destroy", "data"))["ok"] == 16
    assert data.stat().st_size == 64 * KIB


def test_the_lack_of_space_is_that_of_all_clones(longpole):
    name = longpole.plan(job_file("rw=randwrite size=100t numjobs=4"), "jobs.fio")
    assert "need 400 TiB" in longpole("run", "--dry-run", name, status=2).stderr


def test_a_dry_run_names_the_job_that_overwrites(longpole):
    (longpole.dir / "data").write_bytes(b"x" * 64 * KIB)
    name = longpole.plan(job_file("[global] filename=data [reads] [writes] rw=write"), "jobs.fio")
    outcome = longpole("run", "--dry-run", name, "--destroy", "data")
    assert 'data, for job "writes"' in outcome.stdout + outcome.stderr


def test_a_refusal_names_the_option_and_its_line(longpole):
    name = longpole.plan(job_file("size=64k rw=write zonemode=zbd"), "jobs.ini")
    assert "jobs.ini:4:10: zonemode: zbd is not supported" in longpole("run", name, status=2).stderr
    assert longpole.files() == [name]


def test_an_ignored_option_is_a_warning_in_the_result(longpole):
    result = longpole.measure("run", "-", input=job_file("size=${SIZE} write_hist_log=bw"),
                              env={"SIZE": "64k"})
    assert only_row(result)["ok"] == 16
    assert "ignored" in warning_codes(result)


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("examples/*.fio")), ids=lambda p: p.name)
def test_an_example_is_valid_for_both(longpole, fio, path):
    subprocess.run(["fio", "--parse-only", path], cwd=fio.dir, check=True)
    assert longpole("run", "--dry-run", path).stderr == ""


def test_an_output_cannot_replace_an_included_file(longpole):
    (longpole.dir / "sizes").write_text("size=64k\n")
    (longpole.dir / "job.fio").write_text("[job]\ninclude sizes\n")
    assert "also an input" in longpole("run", "job.fio", "-o", "sizes", status=2).stderr
    assert (longpole.dir / "sizes").read_text() == "size=64k\n"
