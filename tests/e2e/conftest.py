"""The fixtures of the end-to-end tests. The binary is $LONGPOLE, by default build/longpole."""

import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import seccomp  # noqa: E402
from harness.binary import BINARY, Longpole  # noqa: E402
from harness.browser import CHROMIUM, Browser  # noqa: E402
from harness.loop_devices import file_system, loop_device  # noqa: E402, F401
from harness.namespaces import namespaces  # noqa: E402, F401
from harness.nginx import NGINX, Nginx  # noqa: E402
from harness.scripted import ScriptedServer, answer  # noqa: E402
from harness.storage import on_disk_with_direct_io  # noqa: E402


@pytest.fixture(scope="session")
def disk_folder():
    """A folder on a disk that takes O_DIRECT."""
    if not BINARY.is_file():
        pytest.fail(f"{BINARY} does not exist: run scripts/test, or set LONGPOLE")
    candidates = (tempfile.gettempdir(), "/var/tmp", str(BINARY.parent))
    for folder in candidates:
        if on_disk_with_direct_io(folder):
            return folder
    pytest.skip(f"none of {candidates} is on a disk that takes O_DIRECT; set TMPDIR to one")


@pytest.fixture(autouse=True)
def state_folder(tmp_path_factory, monkeypatch):
    """Where journals go, so that a test's `cleanup` sees neither the user's nor another test's."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("LONGPOLE_STATE_DIR", str(folder))
    return folder


@pytest.fixture
def longpole(disk_folder):
    """The binary, in an empty folder on a disk; see harness.binary.Longpole."""
    with tempfile.TemporaryDirectory(prefix="longpole-test-", dir=disk_folder) as folder:
        runner = Longpole(Path(folder).resolve())
        yield runner
        runner.close()


@pytest.fixture
def storage(longpole):
    """The empty folder "storage" inside the one that the binary runs in."""
    folder = longpole.dir / "storage"
    folder.mkdir()
    return folder


@pytest.fixture(scope="session")
def io_uring():
    """Skips the test where io_uring cannot run. The kernel and the build are asked, not the
    binary, so that a fault in the binary cannot pass for a reason to skip."""
    if refusal := seccomp.io_uring_refusal():
        pytest.skip(f"the kernel refuses io_uring: {refusal}")
    commands = BINARY.parent / "compile_commands.json"
    if commands.exists() and "LP_HAVE_IO_URING" not in commands.read_text():
        pytest.skip("built without io_uring")


@pytest.fixture(params=["io_uring", "epoll"])
def backend(request):
    """Each value of the plan's `backend` key in turn."""
    if request.param == "io_uring":
        request.getfixturevalue("io_uring")
    return request.param


@pytest.fixture(scope="session")
def seccomp_filter():
    """Skips the test where the `forbid` option of a start cannot work."""
    if seccomp.CALLS is None:
        pytest.skip("harness/seccomp.py lacks this architecture's system call numbers")
    status = Path("/proc/self/status").read_text()
    if "Seccomp:" not in status:
        pytest.skip("the kernel has no seccomp")
    subprocess.run([*seccomp.launcher(["io_setup"]), "/bin/true"], check=True)


@pytest.fixture
def start_nginx(tmp_path_factory):
    """Starts an nginx with the options of harness.nginx.Nginx."""
    if NGINX is None:
        pytest.skip("nginx is not installed")
    with ExitStack() as stack:
        def start(**options):
            server = Nginx(tmp_path_factory.mktemp("nginx"), **options)
            stack.callback(server.stop)
            return server
        yield start


@pytest.fixture
def nginx(start_nginx):
    return start_nginx()


@pytest.fixture
def http_server():
    """Starts a server that follows a script; see harness.scripted."""
    with ExitStack() as stack:
        def start(script=answer()):
            server = ScriptedServer(script)
            stack.callback(server.stop)
            return server
        yield start


@pytest.fixture
def refusing_url():
    """A loopback port that is held for the test, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """See harness.browser.Browser."""
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    try:
        tab = Browser(tmp_path_factory.mktemp("chromium"))
    except (ChildProcessError, BrokenPipeError):
        pytest.skip("Chromium does not start here, as where its sandbox is forbidden")
    yield tab
    tab.close()
