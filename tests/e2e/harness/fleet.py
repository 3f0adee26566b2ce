"""A Redis of the test's own, agents for it, and a proxy that can cut an agent off."""

import json
import re
import shutil
import socket
import subprocess
import threading
from collections import Counter
from contextlib import ExitStack, suppress

import pytest

from .hdr import buckets
from .waiting import wait_until

REDIS = shutil.which("redis-server") or shutil.which("valkey-server")
needs_redis = pytest.mark.skipif(REDIS is None, reason="redis-server is not installed")
HISTOGRAMS = "latency service lateness first_byte connect tls sessions.latency sessions.service"


class RedisError(Exception):
    pass


def read_reply(stream):
    line = stream.readline()
    if not line:
        raise ConnectionError
    kind, rest = line[:1], line[1:-2].decode()
    if kind == b"-":
        raise RedisError(rest)
    if kind in b"$*" and int(rest) < 0:
        return None
    if kind == b"$":
        return stream.read(int(rest) + 2)[:-2].decode(errors="replace")
    if kind == b"*":
        return [read_reply(stream) for _ in range(int(rest))]
    return int(rest) if kind == b":" else rest


class Redis:
    """Keeps nothing on disk. The test talks to it over a Unix socket, by calling it."""

    def __init__(self, folder, password=None, certificate=None):
        self._folder, self._password = folder, password
        # Bound but not listening: that keeps the port ours while Redis is down, and lets it bind.
        self._claim = socket.socket()
        self._claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._claim.bind(("127.0.0.1", 0))
        self.port = self._claim.getsockname()[1]
        self.url = f"{'rediss' if certificate else 'redis'}://127.0.0.1:{self.port}"
        self._options = ["--port", self.port] if not certificate else [
            "--port", 0, "--tls-port", self.port, "--tls-auth-clients", "no",
            "--tls-cert-file", certificate.path, "--tls-key-file", certificate.key_path]
        self._options += ["--requirepass", password] if password else []
        self.start()

    def start(self):
        self._process = subprocess.Popen(
            [REDIS, "--bind", "127.0.0.1", "--save", "", "--unixsocket", "r.sock",
             *map(str, self._options)], cwd=self._folder, stdout=subprocess.DEVNULL)

        def answers():
            assert self._process.poll() is None, "redis-server ended"
            with suppress(OSError):
                return self("PING")
        wait_until(answers, "Redis")

    def kill(self):
        self._process.kill()
        self._process.wait()

    def close(self):
        self.kill()
        self._claim.close()

    def __call__(self, *words):
        commands = [*([("AUTH", self._password)] if self._password else []), words]
        with socket.socket(socket.AF_UNIX) as line, line.makefile("rb") as stream:
            line.connect(str(self._folder / "r.sock"))
            for command in commands:
                parts = [w if isinstance(w, bytes) else str(w).encode() for w in command]
                line.sendall(b"*%d\r\n" % len(parts) + b"".join(
                    b"$%d\r\n%s\r\n" % (len(part), part) for part in parts))
                reply = read_reply(stream)
        return reply

    def key(self, ending):
        """Waits for the one key whose name ends so."""
        return wait_until(lambda: self("KEYS", f"longpole:*:{ending}"), f"the key {ending}")[0]

    def messages(self, key):
        return [json.loads(fields[1]) for _, fields in self("XRANGE", key, "-", "+") if fields[1]]


class Packed:
    """Reads the start of an interval's binary part, as src/fleet/README.md describes it."""

    def __init__(self, data):
        self._bytes = iter(data)

    def number(self):
        byte = next(self._bytes)
        return byte if byte < 128 else byte - 128 + (self.number() << 7)

    def text(self):
        return bytes(next(self._bytes) for _ in range(self.number() - 1)).decode()

    def counts(self):
        return {self.text(): self.number() for _ in range(self.number())}

    def samples(self):
        total, bins = 0, self.number()
        for _ in range(5 if bins else 0):
            self.number()
        for _ in range(bins):
            count, gap = divmod(self.number(), 8)
            total += count
            if gap == 7:
                self.number()
        return total

    def fields(self, names):
        def failures():
            return [[self.text() for _ in range(4)] for _ in range(self.number())]

        def sub_rows():
            return [self.fields("name rate due ok failed timed_out unsent errors sent_in_window "
                                "statuses reply_bytes per_second active_s latency service")
                    for _ in range(self.number())]
        readers = {"name": self.text, "op": self.text, "errors": self.counts,
                   "statuses": self.counts, "first_failures": failures, "requests": sub_rows,
                   "phases": sub_rows, **dict.fromkeys(HISTOGRAMS.split(), self.samples)}
        return {name: readers.get(name, self.number)() for name in names.split()}

    def first_row(self):
        return self.fields(
            "rows name op rate parallelism concurrency due ok failed timed_out unsent errors "
            "sent_in_window statuses reply_bytes first_failures warmup.sent warmup.dropped "
            "warmup.timed_out warmup.held_ns bytes per_second active_s latency service lateness "
            "first_byte connect tls sessions.started sessions.completed sessions.failed "
            "sessions.unfinished sessions.skipped_steps sessions.latency sessions.service "
            "requests phases")


class Proxy:
    """Passes connections on to a Redis, and keeps what the agent has `sent`."""

    def __init__(self, redis):
        self._port, self._open, self._is_cut = redis.port, [], False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        self.sent = b""
        self._hold_at, self.holding, self._restored = None, threading.Event(), threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                with suppress(OSError), ExitStack() as stack:
                    stack.callback(near.close)
                    if not self._is_cut:
                        far = socket.create_connection(("127.0.0.1", self._port))
                        stack.pop_all()
                        self._open += [near, far]
                        for ends in ((near, far, True), (far, near, False)):
                            threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink, keep):
        with suppress(OSError):
            while (data := source.recv(65536)) and not self._is_cut:
                if self._hold_at and self._hold_at in data:
                    self.holding.set()
                    self._restored.wait()
                sink.sendall(data)
                if keep:
                    self.sent += data
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def intervals(self):
        return self.sent.count(b'"type":"lap"')

    def laps(self):
        """(message, binary part) of each interval once, though it may have been sent again."""
        sent = self.sent
        found = re.finditer(rb'(\{[^\r]*"type":"lap"[^\r]*)\r\n\$1\r\np\r\n\$(\d+)\r\n', sent)
        laps = {each[1]: sent[each.end():][:int(each[2])] for each in found
                if each.end() + int(each[2]) <= len(sent)}
        return [(json.loads(message), packed) for message, packed in laps.items()]

    def cut(self):
        self._is_cut = True
        for end in self._open:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def hold_at(self, text):
        """Delays whatever has this text in it, until restore()."""
        self._hold_at = text

    def restore(self):
        self._is_cut = False
        self._restored.set()

    def close(self):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        for end in (self._listener, *self._open):
            end.close()


class Fleet:
    """A static fleet: `redis`, and whatever agents the test starts."""

    def __init__(self, longpole, stack, folder, **redis_options):
        self._longpole, self._stack = longpole, stack
        self.redis = Redis(folder, **redis_options)
        stack.callback(self.redis.close)

    def agent(self, name, *args, url=None, **options):
        """Returns once it is waiting for a run."""
        process = self._longpole.start(
            "agent", "--redis", url or self.redis.url, "--name", name, *args, **options)
        process.wait_until(lambda: "waits for a run" in process.stderr, "the agent to connect")
        return process

    def proxy(self):
        proxy = Proxy(self.redis)
        self._stack.callback(proxy.close)
        return proxy

    def plan(self, agents, jobs=None, fleet=None, **keys):
        return {"duration": "500ms", "shards": 1, **keys,
                "limits": {"errors": "none", "shortfall": "none", "backlog": "none"},
                "jobs": jobs or [web()],
                "fleet": {"provider": "static", "redis": self.redis.url, "agents": agents,
                          "interval": "100ms", "timeout": "30s", **(fleet or {})}}

    def start(self, plan, name="plan"):
        return self._longpole.start(
            "run", self._longpole.plan(plan, f"{name}.yaml"), "-o", f"{name}.json")


@pytest.fixture
def start_fleet(longpole, tmp_path_factory):
    """Takes the options of Redis."""
    with ExitStack() as stack:
        yield lambda **options: Fleet(longpole, stack, tmp_path_factory.mktemp("r"), **options)


@pytest.fixture
def fleet(start_fleet):
    return start_fleet()


def web(**keys):
    return {"name": "web", "type": "http", "rate": 100, "parallelism": 2, "timeout": "20s", **keys}


def check_sums(row):
    """The merged histogram is the sum of the sources', and of the intervals', bucket for bucket."""
    for parts in (row["sources"], row["intervals"]):
        assert sum((buckets(part["latency"]) for part in parts), Counter()) == buckets(
            row["latency"])
    assert sum(part["errors"] for part in row["intervals"]) == row["due"] - row["ok"]
