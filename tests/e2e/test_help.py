"""Help, manual pages and completions: all come from the tables that the parsers use."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from harness.binary import REPOSITORY
from harness.terminal import Terminal


@pytest.fixture
def commands(longpole):
    """{command: its long flags}, as help lists them."""
    names = re.findall(r"^  ([a-z-]+) ", longpole("help").stdout, re.MULTILINE)
    return {name: re.findall(r"^  (?:-\w,|   ) (--[\w.-]+)", longpole("help", name).stdout,
                             re.MULTILINE) for name in names}


def test_every_example_uses_its_own_command_and_flags(longpole, commands):
    assert len(commands) >= 7
    for name, flags in commands.items():
        example = longpole(name, "--help").stdout.split("Example:\n")[1]
        words = shlex.split(example.replace("\\\n", " "))
        assert name in words or name.replace("-", "_") in words
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= set(flags)


def test_help_fits_a_terminal_and_parts_flags_from_their_text(longpole, commands):
    for words in [(), *((name,) for name in commands)]:
        text = longpole("help", *words).stdout.split("Example:")[0]
        assert [line for line in text.splitlines() if len(line) > 80] == []
        assert not re.search(r"^  (-\w,|   ) --\S+ [A-Z,.=]+ \S", text, re.MULTILINE)


def test_help_gives_a_setting_one_default(longpole):
    assert re.search(r"--parallelism N +The same as --connections.\n",
                     longpole("help", "http").stdout)


@pytest.mark.parametrize("line, meant", [
    ("rn", '"run"'), ("hlep", '"help"'), ("--verison", '"--version"'), ("help plna", '"plan"'),
    ("disk . --paralelism 4", "--parallelism"), ("disk . --iodepth 4", "--parallelism"),
    ("report r.json --html r.html", "--output"),
    ("xyzzy", None), ("plan.yaml", None), ("disk . --zzzzzz", None),
])
def test_only_a_near_word_is_offered(longpole, line, meant):
    offered = re.search(r"did you mean (\S+)\?", longpole(*line.split(), status=2).stderr)
    assert (offered and offered[1]) == meant


def test_a_grow_plan_is_sent_to_its_command(longpole):
    refused = longpole("run", REPOSITORY / "examples/grow-kernel.yaml", status=2)
    assert "is for longpole grow" in refused.stderr


@pytest.mark.parametrize("flags", [
    "--json --per-task /dev/stdout", "--html - --per-task -", "-o /dev/stdout --per-task -",
    "--json --html -"])
def test_only_one_output_gets_standard_output(longpole, flags):
    refused = longpole("tasks", REPOSITORY / "examples/ci-tasks.csv", *flags.split(), status=2)
    assert "standard output is already taken" in refused.stderr


def test_every_format_that_help_lists_is_drawn(longpole):
    formats = re.search(r"One of (.*?)\.", longpole("help", "report").stdout, re.S)[1]
    result = REPOSITORY / "tests/e2e/saved/load-v1.json"
    drawn = {longpole("report", result, "--format", name).stdout
             for name in re.findall(r"\w+", formats)}
    assert len(drawn) == 7


def test_a_manual_page_has_every_flag_and_no_warning(longpole, commands):
    if not shutil.which("man"):
        pytest.skip("man is not installed")
    longpole("help", "man", ".")
    for name, flags in [*((f"{name}.1", flags) for name, flags in commands.items()),
                        ("plan.5", ["parallelism", "within"])]:
        page = subprocess.run(["man", "--warnings", "-l", longpole.dir / f"longpole-{name}"],
                              env={**os.environ, "MANWIDTH": "200", "LC_ALL": "C"},
                              capture_output=True, text=True, check=True)
        assert page.stderr == ""
        assert [flag for flag in flags if flag not in page.stdout] == []


@pytest.mark.parametrize("line, offers", [
    ("re", ["report"]),
    ("disk /mnt --paral", ["--parallelism"]),
    ("disk --type rand", ["randread", "randwrite", "randrw"]),
    ("disk --direct ", ["true", "false"]),
    ("report r.json --format h", ["html", "hlog", "hgrm"]),
    ("help pl", ["plan", "plan-schema"]),
    ("run pl", []),  # Left to the shell, which offers files.
])
def test_bash_completes(longpole, line, offers):
    words = ["longpole", *line.split(" ")]
    script = (f"{longpole('help', 'bash').stdout}\n"
              f"COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}\n"
              f"_longpole longpole {shlex.join([words[-1], words[-2]])}; echo ${{COMPREPLY[@]}}")
    assert sorted(subprocess.check_output(["bash", "-c", script], text=True).split()) == sorted(
        offers)


def test_zsh_completes(longpole):
    if not shutil.which("zsh"):
        pytest.skip("zsh is not installed")
    (longpole.dir / "_longpole").write_text(longpole("help", "zsh").stdout)
    script = r"""
        zmodload zsh/zpty
        zpty shell zsh -f
        zpty -w shell 'fpath=($PWD $fpath); autoload compinit; compinit -u -D'
        zpty -w shell 'longpole() { print "got:${*}:end" }'
        zpty -w shell $'longpole dis\t--paral\t4 --type seqw\t'
        zpty -r shell seen '*got:d*:end*'
        print -r -- $seen
    """
    seen = subprocess.check_output(["zsh", "-fc", script], cwd=longpole.dir, text=True, timeout=60)
    assert "got:disk --parallelism=4 --type seqwrite:end" in seen


@pytest.mark.parametrize("env, coloured", [
    ({"TERM": "xterm", "NO_COLOR": ""}, True),
    ({"TERM": "xterm", "NO_COLOR": "1"}, False),
    ({"TERM": "dumb", "NO_COLOR": ""}, False),
])
def test_colour_is_for_terminals_that_want_it(longpole, refusing_url, env, coloured):
    piped = longpole("http", refusing_url, "-d", "20ms", "-R", "100", "-o", "r.json", status=1,
                     env=env)
    assert "\033" not in piped.stdout
    with Terminal() as terminal:
        longpole("report", "r.json", stdout=terminal.fd, env=env)
    assert ("\033[31m" in terminal.text) == coloured
