"""`longpole cleanup`, on journals written here and on those of runs that were killed."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness.fleet import needs_redis
from harness.journals import (await_processes, journal_lines, no_cloud,  # noqa: F401
                              runs, stat_fields)
from harness.binary import BINARY
from harness.waiting import wait_until

pytestmark = pytest.mark.usefixtures("no_cloud")

RUN = "20250131-235959-1a2b3c"
HEADER = {"format": "longpole-journal", "version": 1, "run_id": RUN, "owner": "local",
          "start_time": "2025-01-31T23:59:59Z"}
BOOT = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
SAVED = Path(__file__).with_name("saved") / "journal-v1.jsonl"


@pytest.fixture
def write_journal(state_folder):
    def write(*entries, tail="", **header):
        lines = [{**HEADER, **header},
                 *({"entry": index, "kind": kind, "fields": fields}
                   for index, (kind, fields) in enumerate(entries))]
        path = state_folder / f"{lines[0]['run_id']}.journal"
        path.write_text("".join(json.dumps(line) + "\n" for line in lines) + tail)
        return path
    return write


@pytest.fixture
def sleeper():
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        process.kill()


def process_entry(pid, boot=BOOT, ticks_off=0):
    started = f"{boot}/{int(stat_fields(pid)[19]) + ticks_off}"
    return "agent", {"name": "agent-1", "pid": str(pid), "started": started}


def folder_entry(parent, name="longpole-0123456789"):
    (parent / name / "inner").mkdir(parents=True)
    return "folder", {"path": str(parent / name)}


def test_with_no_journal_there_is_nothing_to_do_and_nothing_is_made(longpole, state_folder):
    outcome = longpole("cleanup", env={"LONGPOLE_STATE_DIR": str(state_folder / "absent")})
    assert outcome.stdout == "Nothing to remove.\n"
    assert not list(state_folder.iterdir())


def test_a_dry_run_lists_last_first_and_the_real_one_removes(longpole, write_journal, sleeper):
    path = write_journal(folder_entry(longpole.dir), process_entry(sleeper.pid), tail='{"entr')
    before = path.read_text()
    listing = [f"run {RUN} (local)", f"  agent          agent-1 (process {sleeper.pid})",
               f"  folder         {longpole.dir}/longpole-0123456789"]
    assert longpole("cleanup", "--dry-run").stdout.splitlines() == [
        "Would remove 2 things that 1 run left.", "", *listing]
    assert (path.read_text(), sleeper.poll(), len(longpole.files())) == (before, None, 2)

    assert longpole("cleanup").stdout.splitlines() == [
        "Removed 2 things that 1 run left.", "", *listing]
    assert (path.exists(), sleeper.poll(), longpole.files()) == (False, -signal.SIGTERM, [])


@pytest.mark.parametrize("other", [{"ticks_off": -1}, {"boot": "an-earlier-boot"}])
def test_a_process_that_only_has_the_same_id_is_left(longpole, write_journal, sleeper, other):
    path = write_journal(process_entry(sleeper.pid, **other))
    assert longpole("cleanup").stdout == "Nothing to remove.\n"
    assert sleeper.poll() is None and not path.exists()


def test_only_folders_of_its_own_kind_go_and_no_link_is_followed(longpole, write_journal):
    users = folder_entry(longpole.dir, "photos")
    ours = folder_entry(longpole.dir)
    (longpole.dir / "longpole-0123456789/link").symlink_to(longpole.dir / "photos")
    (longpole.dir / "longpole-link").symlink_to("photos")
    write_journal(users, ours, ("folder", {"path": str(longpole.dir / "longpole-link")}))
    longpole("cleanup")
    assert longpole.files() == ["longpole-link", "photos", "photos/inner"]


def test_a_run_id_leaves_other_runs_alone(longpole, write_journal):
    write_journal(folder_entry(longpole.dir, "longpole-a"))
    write_journal(folder_entry(longpole.dir, "longpole-b"), run_id=RUN + "d")
    longpole("cleanup", RUN)
    assert longpole.files() == ["longpole-b", "longpole-b/inner"]
    assert "No journal of that run" in longpole("cleanup", RUN).stdout
    assert "is not a run id" in longpole("cleanup", "../x", status=2).stderr


@pytest.mark.parametrize("change, message", [
    ({"tail": "not json\n{}\n"}, ".journal:3: the journal is damaged"),
    ({"tail": '{"entry": 7, "gone": true}\n'}, ".journal:3: the journal is damaged"),
    ({"version": 2}, ".journal:1: the journal's version is 2; use a newer longpole"),
    ({"format": "other"}, "not a journal of longpole's"),
    ({"owner": "later"}, "has no later provider"),
])
def test_a_journal_that_cannot_be_followed_stays_and_stops_no_other(longpole, write_journal,
                                                                    change, message):
    path = write_journal(folder_entry(longpole.dir, "longpole-a"), **change)
    write_journal(folder_entry(longpole.dir, "longpole-b"), run_id=RUN + "d")
    outcome = longpole("cleanup", status=3)
    assert outcome.stdout.startswith("Something of 1 run may remain.")
    assert message in outcome.stderr
    assert path.exists() and longpole.files() == ["longpole-a", "longpole-a/inner"]


def test_the_static_agent_follows_this_machines_journals_and_leaves_a_clouds(longpole,
                                                                             write_journal):
    build = BINARY.with_name("longpole-agent")
    if not build.exists():
        pytest.skip("this build has no longpole-agent")
    write_journal(folder_entry(longpole.dir, "longpole-a"))
    write_journal(folder_entry(longpole.dir, "longpole-b"), run_id=RUN + "d", owner="netns")
    clouds = write_journal(folder_entry(longpole.dir, "longpole-c"), run_id=RUN + "e",
                           owner="openstack")

    done = subprocess.run([build, "cleanup"], cwd=longpole.dir, capture_output=True, text=True)

    assert done.returncode == 3 and "has no openstack provider; use the `longpole`" in done.stderr
    assert clouds.exists() and longpole.files() == ["longpole-c", "longpole-c/inner"]


def test_a_huge_journal_is_refused_unread(longpole, write_journal):
    path = write_journal(folder_entry(longpole.dir, "longpole-a"))
    with path.open("r+b") as sparse:
        sparse.truncate((256 << 20) + 1)
    assert f"{path.name}: larger than the limit, 256 MiB" in longpole("cleanup", status=3).stderr
    assert path.exists() and longpole.files() == ["longpole-a", "longpole-a/inner"]


def test_a_journal_that_anyone_could_have_written_is_not_obeyed(longpole, write_journal, sleeper):
    write_journal(process_entry(sleeper.pid)).chmod(0o666)
    assert "cannot be trusted" in longpole("cleanup", status=3).stderr
    assert sleeper.poll() is None


def test_a_journal_of_version_1_opens_whole(longpole, state_folder):
    run_id = json.loads(SAVED.read_text().splitlines()[0])["run_id"]
    shutil.copy(SAVED, state_folder / f"{run_id}.journal")
    assert longpole("cleanup").stdout == "Nothing to remove.\n"
    assert not list(state_folder.iterdir())


def slow_creates(storage, **more):
    return {"storage": str(storage), "duration": "10min", "shards": 1,
            "jobs": [{"name": "make", "type": "create", "rate": 100}], **more}


def test_a_create_job_is_left_while_it_runs_and_removed_once_killed(longpole, storage,
                                                                    state_folder):
    process = longpole.start("run", longpole.plan(slow_creates(storage)))
    process.wait_until(lambda: list(storage.glob("longpole-*/*/*")), "a file")
    run_id = next(state_folder.iterdir()).name.split(".")[0]
    assert f"run {run_id} is still going, and was left alone" in longpole("cleanup").stdout
    assert "still going" in longpole("cleanup", run_id, status=2).stderr
    assert list(storage.iterdir())

    process.signal(signal.SIGKILL)
    process.wait(-signal.SIGKILL)
    wait_until(lambda: "Would remove 1 thing" in longpole("cleanup", "--dry-run").stdout,
               "the kernel to drop the lock")
    longpole("cleanup", run_id)
    assert not list(storage.iterdir()) and not list(state_folder.iterdir())


def test_a_create_job_runs_with_a_warning_where_no_journal_can_be_kept(longpole, storage):
    plan = slow_creates(storage, duration="100ms", limits={"shortfall": "none"})
    result = longpole.run(plan, env={"LONGPOLE_STATE_DIR": "/dev/null/state"})
    assert "no_journal" in [warning["code"] for warning in result["warnings"]]
    assert not list(storage.iterdir())


@needs_redis
def test_what_a_killed_fleet_leaves_is_removed(longpole, storage, state_folder):
    plan = slow_creates(storage, fleet={"provider": "local", "agents": 2})
    process = longpole.start("run", longpole.plan(plan))
    pids = await_processes(process, state_folder, "agent-2")
    process.wait_until(lambda: len(list(storage.iterdir())) == 2, "both agents' folders")
    run_id = journal_lines(state_folder)[0]["run_id"]
    assert "still going" in longpole("cleanup").stdout
    assert all(map(runs, pids.values()))

    os.kill(pids["agent-1"], signal.SIGKILL)
    process.signal(signal.SIGKILL)
    process.wait(-signal.SIGKILL)
    wait_until(lambda: not any(map(runs, pids.values())), "the orphans to end by themselves")
    assert len(list(storage.iterdir())) == 1
    assert longpole("cleanup", run_id).stdout.startswith("Removed 2 things")
    assert not list(storage.iterdir()) and not list(state_folder.iterdir())


@needs_redis
@pytest.mark.parametrize("lines", [1, 2, 3, 5, 9])
def test_nothing_stays_after_a_kill_at_any_point_of_staging(longpole, state_folder, lines):
    plan = {"duration": "10min", "shards": 1, "fleet": {"provider": "local", "agents": 8},
            "jobs": [{"name": "web", "type": "http", "rate": 1}]}
    process = longpole.start("run", longpole.plan(plan))
    while len(journal_lines(state_folder)) < lines:  # No pause: staging takes milliseconds.
        assert process.popen.poll() is None, process.stderr
    process.signal(signal.SIGKILL)
    process.wait(-signal.SIGKILL)
    seen = journal_lines(state_folder)
    wait_until(lambda: "still going" not in longpole("cleanup").stdout, "the lock to be dropped")
    assert not list(state_folder.iterdir())
    assert not [line for line in seen[1:] if runs(line["fields"].get("pid", 0))]
