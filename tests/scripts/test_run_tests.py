"""scripts/run_tests.py: no way of going wrong may be counted as a pass."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

runner = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).resolve().parents[2] / "scripts/run_tests.py")))


@pytest.mark.parametrize("shell, summary", [
    ("echo 'ok 1 - a'; echo 'ok 2 - b'; echo '# ok - group'", "2 passed, 0 failed"),
    ("echo 'not ok 1 - a'; echo 'not ok 2 - b'; exit 2", "0 passed, 2 failed"),
    ("echo 'ok 1 - a'; echo 'not ok 2 # SKIP b'", "1 passed, 0 failed, 1 skipped"),
    ("echo 'ok 1 - a'; kill -KILL $$", "1 passed, 1 failed"),
    ("echo 'ok 1 - a'; exit 23", "1 passed, 1 failed"),
    ("true", "0 passed, 1 failed"),
], ids=["passes", "fails", "skips", "crashes", "leaks", "runs nothing"])
def test_a_unit_program_is_counted_by_its_lines_and_its_end(tmp_path, shell, summary):
    assert runner.summary(runner.run_unit_program(program(tmp_path, shell))) == summary


def test_a_unit_program_that_hangs_fails(tmp_path):
    tally = runner.run_unit_program(program(tmp_path, "exec sleep 60"), timeout_s=0.1)
    assert runner.summary(tally) == "0 passed, 1 failed"


@pytest.mark.parametrize("source, summary", [
    ("import pytest\n"
     "def test_passes(): pass\n"
     "def test_fails(): assert False\n"
     "def test_cannot_start(no_such_fixture): pass\n"
     "def test_skips(): pytest.skip('no reason')\n", "1 passed, 2 failed, 1 skipped"),
    ("", "0 passed, 1 failed"),
], ids=["of each kind", "none"])
def test_pytest_is_counted_by_its_report(tmp_path, source, summary):
    (tmp_path / "test_sample.py").write_text(source)
    assert runner.summary(runner.run_pytest(Path("unused"), [str(tmp_path)])) == summary


def program(folder, shell):
    path = folder / "program"
    path.write_text(f"#!/bin/sh\n{shell}\n")
    path.chmod(0o755)
    return path
