"""The servers in tests/e2e/grpc, which run on Node."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from .waiting import wait_until

FOLDER = Path(__file__).resolve().parents[1] / "grpc"


class NodeServer:
    def __init__(self, log, script, *arguments):
        self._log = log
        with open(log, "w") as out:
            self._process = subprocess.Popen(["node", FOLDER / script, *arguments], stdout=out)

    def await_port(self):
        wait_until(lambda: "\n" in self._log.read_text(), "Node to listen")
        self.url = f"http://127.0.0.1:{self._log.read_text().split()[0]}"

    def seen(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()[1:]]

    def stop(self):
        self._process.kill()
        self._process.wait()


@pytest.fixture
def start_node(tmp_path_factory):
    if not shutil.which("node"):
        pytest.skip("Node is not installed")
    with ExitStack() as stack:
        def start(script, *arguments):
            server = NodeServer(tmp_path_factory.mktemp("node") / "log", script, *arguments)
            stack.callback(server.stop)
            server.await_port()
            return server
        yield start
