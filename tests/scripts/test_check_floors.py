"""scripts/check_floors.py, on small trees."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / "scripts/check_floors.py"
HEADERS = ("base/error.h", "net/socket.h", "model/plan.h", "load/shard.h", "load/disk/file.h",
           "report/view.h", "cli/flags.h", "../tests/unit.h")


def run_check(folder):
    done = subprocess.run([sys.executable, CHECK, "src"], cwd=folder, capture_output=True,
                          text=True)
    assert done.stderr == ""
    return done.returncode, done.stdout


@pytest.fixture
def check(tmp_path):
    def check_source(name, line):
        for path, text in {**dict.fromkeys(HEADERS, ""), name: f"/* Top. */\n{line}\n"}.items():
            (tmp_path / "src" / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "src" / path).write_text(text)
        return run_check(tmp_path)
    return check_source


@pytest.mark.parametrize("source, line", [
    ("cli/main.c", '#include "base/error.h"'),
    ("load/disk/file.c", '#include "load/shard.h"'),
    ("load/shard.c", '#include "disk/file.h"'),
    ("base/error.c", "#include <net/if.h>"),
    ("base/error.c", '/* Never #include "cli/flags.h" here. */'),
])
def test_its_own_folder_lower_floors_and_the_system_are_allowed(check, source, line):
    assert check(source, line) == (0, "")


@pytest.mark.parametrize("line", [
    '#include "cli/flags.h"',
    '#include "../cli/flags.h"',
    "#include <cli/flags.h>",
    '  #  include"cli/flags.h"',
])
def test_a_higher_floor_is_refused_however_it_is_spelt(check, line):
    assert check("model/result.h", line) == (
        1, "src/model/result.h:2: model (floor 3) may not import from cli (floor 7)\n")


def test_a_neighbour_on_the_same_floor_is_refused(check):
    assert check("load/disk/file.c", '#include "report/view.h"') == (
        1, "src/load/disk/file.c:2: load (floor 4) may not import from report (floor 4)\n")


def test_a_header_from_outside_is_refused(check):
    assert check("cli/main.c", '#include "../../tests/unit.h"') == (
        1, "src/cli/main.c:2: unit.h is outside src\n")


def test_a_new_folder_must_be_given_a_floor(check):
    status, output = check("utils/misc.c", "")
    assert status == 1
    assert "utils has no floor" in output


def test_a_tree_with_nothing_to_check_does_not_pass(tmp_path):
    assert run_check(tmp_path) == (1, "src: no C files\n")
