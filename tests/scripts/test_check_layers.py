"""scripts/check_layers.py, on small trees."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / "scripts/check_layers.py"
HEADERS = ("base/error.h", "net/socket.h", "plan/plan.h", "workloads/cpu.h",
           "workloads/disk/file.h", "fleet/redis.h", "cli/flags.h", "../tests/unit.h")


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
    ("workloads/disk/file.c", '#include "workloads/cpu.h"'),
    ("workloads/cpu.c", '#include "disk/file.h"'),
    ("base/error.c", "#include <net/if.h>"),
    ("base/error.c", '/* Never #include "cli/flags.h" here. */'),
])
def test_its_own_folder_lower_layers_and_the_system_are_allowed(check, source, line):
    assert check(source, line) == (0, "")


@pytest.mark.parametrize("line", [
    '#include "cli/flags.h"',
    '#include "../cli/flags.h"',
    "#include <cli/flags.h>",
    '  #  include"cli/flags.h"',
])
def test_a_higher_layer_is_refused_however_it_is_spelt(check, line):
    assert check("result/result.h", line) == (
        1, "src/result/result.h:2: result may not import from cli, which is above it\n")


def test_the_nearest_layers_above_are_refused(check):
    assert check("workloads/disk/file.c", '#include "fleet/redis.h"') == (
        1, "src/workloads/disk/file.c:2: workloads may not import from fleet, which is above it\n")


def test_a_header_from_outside_is_refused(check):
    assert check("cli/main.c", '#include "../../tests/unit.h"') == (
        1, "src/cli/main.c:2: unit.h is outside src\n")


def test_a_new_folder_must_be_given_a_layer(check):
    status, output = check("utils/misc.c", "")
    assert status == 1
    assert "utils has no layer" in output


def test_a_tree_with_nothing_to_check_does_not_pass(tmp_path):
    assert run_check(tmp_path) == (1, "src: no C files\n")
