"""Under any `ulimit -v`, a command either does its work or says that memory ran out."""

import gzip
import json
import resource
import subprocess

import pytest

from harness.binary import BINARY, REPOSITORY
from harness.hdr import interval

pytestmark = pytest.mark.skipif(b"__asan_init" in BINARY.read_bytes(),
                                reason="AddressSanitizer cannot start under ulimit -v")

KIB = 1024
SAVED = REPOSITORY / "tests/e2e/saved"
TIMINGS = "operation,scale,seconds\n" + "".join(f"a,{n},{n + 5}\n" for n in range(1, 2000))
SPANS = [{"traceId": "a", "id": f"{n + 1:x}", "parentId": "1" if n else None, "name": f"s{n}",
          "timestamp": 10**15 + n, "duration": 1 if n else 2000} for n in range(1000)]
PLAN = "storage: /dev/null\njobs:\n" + "".join(
    f"  - {{name: j{n}, type: randread, data_size: 1MB}}\n" for n in range(100))


def limited(size):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size))


def start(folder, words, size, binary=BINARY):
    return subprocess.run([binary, *words], cwd=folder, preexec_fn=limited(size), timeout=60,
                          stdin=subprocess.DEVNULL, capture_output=True, text=True)


def least_to_load(binary):
    """Below this, the kernel or the loader refuses the program before any of it runs."""
    low, high = KIB * KIB, 512 * KIB * KIB
    while high - low > 4 * KIB:
        middle = (low + high) // 2
        try:
            loads = start(".", ["--version"], middle, binary).returncode in (0, 3)
        except OSError:
            loads = False
        low, high = (low, middle) if loads else (middle, high)
    return high + 16 * KIB


@pytest.fixture(scope="module")
def sizes():
    least = least_to_load(BINARY)
    return [least + int(64 * KIB * (1.4**step - 1)) for step in range(30)]


@pytest.fixture
def folder(longpole):
    (longpole.dir / "t.gz").write_bytes(gzip.compress(TIMINGS.encode()))
    (longpole.dir / "spans").write_text(json.dumps(SPANS))
    (longpole.dir / "plan").write_text(PLAN)
    (longpole.dir / "hlog").write_text(
        "".join(f"{interval(0, 1, {7: n + 1}, f't{n}')}\n" for n in range(300)))
    return longpole.dir


@pytest.mark.parametrize("words", [
    ["merge", "hlog", "-o", "out"],
    ["scale", "t.gz", "-o", "out"],
    ["trace", "spans", "-o", "out"],
    ["tasks", REPOSITORY / "examples/ci-tasks.csv", "-o", "out"],
    ["report", SAVED / "fleet-v1.json", "--format", "html", "-o", "out"],
    ["baseline", SAVED / "load-v1.json", "--reason", "r", "-o", "out"],
    ["gate", SAVED / "load-v1.json", "--baseline", SAVED / "baseline-of-load-v1.json", "-o", "out"],
    ["history", "show", "--db", "history.db", "-o", "out"],
], ids=lambda words: words[0])
def test_a_saved_file_is_left_as_it_was_or_replaced_whole(folder, sizes, words):
    (folder / "history.db").write_bytes((SAVED / "history-v1.db").read_bytes())
    usual = start(folder, words, resource.RLIM_INFINITY).returncode
    before, names = (folder / "out").read_text(), sorted(folder.iterdir())
    for size in sizes:
        outcome = start(folder, words, size)
        if outcome.returncode == usual:
            break
        assert (outcome.returncode, outcome.stderr[-24:]) == (3, "longpole: out of memory\n")
        assert sorted(folder.iterdir()) == names
        assert (folder / "out").read_text().rstrip()[-1] == before.rstrip()[-1]
        assert len((folder / "out").read_text()) > 0.9 * len(before)
    assert sizes[0] < size < sizes[-1]
    assert (folder / "out").read_text().rstrip()[-1] == before.rstrip()[-1]


@pytest.mark.parametrize("words", [
    ["run", "plan", "--dry-run"],
    ["history", "add", SAVED / "load-v1.json"],
    ["disk", "/dev/null", "--duration", "10ms", "--shards", "1", "-o", "out"],
    ["http", "-d", "10ms", "-c", "1", "--shards", "1", "-o", "out"],
], ids=lambda words: words[0])
def test_plans_stores_and_runs_say_so_too(folder, sizes, words):
    for size in sizes:
        outcome = start(folder, words, size)
        if (folder / "out").exists():
            assert json.loads((folder / "out").read_text())["kind"] == "load"
        if outcome.returncode in (0, 1, 4):
            break
        assert outcome.returncode == 3, outcome.stderr
        assert "memory" in outcome.stdout + outcome.stderr
    assert sizes[0] < size < sizes[-1]


def test_the_static_agent_says_so(tmp_path):
    agent = BINARY.with_name("longpole-agent")
    if not agent.exists():
        pytest.skip("longpole-agent was not built")
    outcome = start(tmp_path, ["--version"], least_to_load(agent), agent)
    assert (outcome.returncode, outcome.stderr) == (3, "longpole: out of memory\n")
