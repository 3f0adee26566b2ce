#!/usr/bin/env python3
"""What templates, checks, scripts and sessions cost, in requests for each CPU-second of the client.

The server is nginx with canned replies, on one CPU; the client has another. The last lines send one
session to the example shop with both longpole and k6, to compare their percentiles. The binary is
$LONGPOLE.
"""

import argparse
import json
import os
import re
import resource
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import (DEFAULT_BINARY, Command, Run, interleave, machine, markdown_table, ratios,
                     require, run, spread)
from http_servers import free_port, nginx, running
from http_speed import found

BINARY = Path(os.environ.get("LONGPOLE", DEFAULT_BINARY))
SHOP = Path(__file__).resolve().parents[1] / "examples/http-shop/shop.py"
CLIENT_CPU, SERVER_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
USERS, MANY_USERS, ROWS = 100, 10_000, 10_000

NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events { worker_connections 12000; }
http {
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    keepalive_requests 1000000000;
    default_type application/json;
    server {
        listen 127.0.0.1:PORT backlog=16384;
        location /items { return 200 '{"id": 7, "name": "tent", "price": 120.5, "stock": true}'; }
        location /login {
            add_header Set-Cookie "visit=0123456789abcdef; Path=/; HttpOnly";
            return 200 '{"auth": {"token": "fedcba9876543210"}}';
        }
        location /cart {
            if ($cookie_visit != 0123456789abcdef) { return 403; }
            if ($http_x_token != fedcba9876543210) { return 403; }
            return 200 '{"count": 1}';
        }
    }
}
"""

K6_SESSION = """
import http from 'k6/http';
import {check, sleep} from 'k6';
import {SharedArray} from 'k6/data';
const users = new SharedArray('users', () => open('users.csv').trim().split('\\n').slice(1));
export default function () {
    const [id, name] = users[(__VU + __ITER) % users.length].split(',');
    const login = http.post(`${__ENV.URL}/login`, JSON.stringify({user: name}));
    const params = {headers: {'X-Token': login.json('auth.token')}, tags: {name: 'browse'}};
    check(http.get(`${__ENV.URL}/items/${id}`, params), {id: reply => reply.json('id') === 7});
    if (+__ENV.PAUSE_S) sleep(+__ENV.PAUSE_S);
    http.post(`${__ENV.URL}/cart`, '{"item": 7}', params);
    check(http.get(`${__ENV.URL}/cart`, params), {ok: reply => reply.status === 200});
}
export function handleSummary(data) { return {stdout: JSON.stringify(data.metrics)}; }
"""

K6_CHECKOUT = """
import http from 'k6/http';
export const options = {summaryTrendStats: ['p(50)', 'p(90)', 'p(99)']};
export default function () {
    const login = http.post(`${__ENV.SHOP}/login`, '{"user": "ann", "password": "nna"}');
    http.post(`${__ENV.SHOP}/checkout`, '{}', {headers: {'X-Token': login.json('auth.token')}});
}
export function handleSummary(data) { return {stdout: JSON.stringify(data.metrics)}; }
"""

REQUEST = """
local serial = 0
function request()
    serial = serial + 1
    wrk.headers["X-Serial"] = serial
    return wrk.format("GET", "/items/" .. serial)
end
"""
RESPONSE = """
function response(status, headers, body)
    assert(status == 200 and headers["Server"] and #body == 2)
end
"""

SAVE_TOKEN = {"token": {"json": "auth.token"}}
TEMPLATED = {"urls": [{"url": "/items/{{user.id}}?r={{n}}",
                       "headers": {"X-Request-Id": "{{uuid}}"},
                       "expect": {"status": 200, "body": "tent", "json": {"id": 7}}}]}


def session(pause_s: float) -> dict[str, Any]:
    return {"cookies": True, "headers": {"X-Token": "{{token}}"}, "session": [
        {"url": "/login", "body": '{"user": "{{user.name}}"}', "save": SAVE_TOKEN},
        {"url": "/items/{{user.id}}", "expect": {"json": {"id": 7}}, "think_time": f"{pause_s}s"},
        {"url": "/cart", "body": '{"item": 7}'},
        {"url": "/cart", "expect": {"status": 200}}]}


@dataclass(frozen=True)
class Cost:
    per_cpu_s: float
    peak_bytes: int


def cost_of(done: Run) -> Cost:
    row = json.loads(done.stdout)["steps"][0]["jobs"][0]
    if row["ok"] != row["due"]:
        sys.exit(f"only {row['ok']} of {row['due']} requests succeeded: {row['errors']}")
    return Cost(row["ok"] / done.cpu_s, done.peak_bytes)


@dataclass(frozen=True)
class Bench:
    folder: Path
    url: str
    backend: str

    def plan(self, keys: dict[str, Any], **top: Any) -> Command:
        path = self.folder / "plan.json"
        path.write_text(json.dumps({"shards": 1, "backend": self.backend, **top,
                                    "jobs": [{"name": "web", "type": "http", **keys}]}))
        return ["run", path, "--json", "-o", self.folder / "result.json"]

    def longpole(self, binary: Path, users: int, seconds: float, keys: dict[str, Any]) -> Cost:
        data = {"data": {"user": str(self.folder / "users.csv")}} if keys else {}
        job = {"url": f"{self.url}/items/7", "parallelism": users, **keys}
        (self.folder / "result.json").unlink(missing_ok=True)
        return cost_of(run([binary, *self.plan(job, duration=f"{seconds}s", **data)], CLIENT_CPU))

    def k6_command(self, script: str, *flags: Any) -> Command:
        (self.folder / "script.js").write_text(script)
        return ["k6", "run", "-q", "--no-usage-report", "--address", "127.0.0.1:0", *flags,
                self.folder / "script.js"]

    def k6(self, users: int, seconds: float, pause_s: float) -> Cost:
        done = run(self.k6_command(K6_SESSION, "-u", users, "-d", f"{seconds}s", "-e",
                                   f"URL={self.url}", "-e", f"PAUSE_S={pause_s}"), CLIENT_CPU)
        metrics = json.loads(done.stdout)
        if metrics["checks"]["values"]["fails"]:
            sys.exit("k6's checks failed")
        return Cost(metrics["http_reqs"]["values"]["count"] / done.cpu_s, done.peak_bytes)


@contextmanager
def prepared(backend: str) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        (folder / "nginx.conf").write_text(NGINX_CONFIG.replace("PORT", str(port)))
        (folder / "users.csv").write_text(
            "id,name\n" + "".join(f"{i},user{i}\n" for i in range(ROWS)))
        command: Command = [require("nginx", "nginx-light"), "-p", folder, "-c", "nginx.conf"]
        with running(command, port, SERVER_CPU):
            yield Bench(folder, f"http://127.0.0.1:{port}", backend)


def compare(work: str, ours: Callable[[], Cost], peer: str, theirs: Callable[[], Cost],
            rounds: int) -> list[str]:
    costs = interleave({"ours": ours, "theirs": theirs}, rounds)
    a, b = ([cost.per_cpu_s / 1000 for cost in costs[side]] for side in ("ours", "theirs"))
    return [work, f"{spread(a).median:.1f}k", f"{peer}: {spread(b).median:.1f}k",
            f"{ratios(a, b):.2f}"]


def script_row(bench: Bench, work: str, script: str, seconds: int, rounds: int) -> list[str]:
    def ours() -> Cost:
        done = run([BINARY, "http", "--json", "--backend", bench.backend, *flags], CLIENT_CPU)
        return cost_of(done)

    def theirs() -> Cost:
        done = run([require("wrk", "wrk"), *flags], CLIENT_CPU)
        return Cost(int(found(r"(\d+) requests in", done.stdout)[0]) / done.cpu_s, done.peak_bytes)

    path = bench.folder / "script.lua"
    path.write_text(script)
    with nginx(2, SERVER_CPU) as server:
        flags: Command = ["-t1", f"-c{USERS}", f"-d{seconds}s", "-s", path, server.url]
        return compare(work, ours, "wrk", theirs, rounds)


def memory_row(bench: Bench) -> list[str]:
    ours = bench.longpole(BINARY, MANY_USERS, 4, session(2)).peak_bytes / 2**20
    theirs = bench.k6(MANY_USERS, 4, 2).peak_bytes / 2**20
    return [f"Peak memory, {MANY_USERS:,} users", f"{ours:.0f} MiB", f"k6: {theirs:.0f} MiB",
            f"{ours / theirs:.3f}"]


def percentile_rows(bench: Bench) -> list[list[str]]:
    job = {"url": "{{env.SHOP}}", "parallelism": 2, "limit": 200, "cookies": True, "redirects": 1,
           "session": [{"url": "/login", "body": '{"user": "ann", "password": "nna"}',
                        "save": SAVE_TOKEN},
                       {"url": "/checkout", "body": "{}", "headers": {"X-Token": "{{token}}"}}]}
    shop: Command = [sys.executable, SHOP]
    result = json.loads(run([*shop, BINARY, *bench.plan(job, duration="1m")]).stdout)
    ours = result["steps"][0]["jobs"][0]["sessions"]["latency"]
    metrics = json.loads(run([*shop, *bench.k6_command(K6_CHECKOUT, "-u", 2, "-i", 200)]).stdout)
    pairs = {p: (ours[f"p{p}_ns"] / 1e6, metrics["iteration_duration"]["values"][f"p({p})"])
             for p in ("50", "90", "99")}
    return [[f"p{p} of a session in the shop", f"{a:.1f} ms", f"k6: {b:.1f} ms", f"{a / b:.2f}"]
            for p, (a, b) in pairs.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--earlier", type=Path, help="the longpole to compare plain requests with")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=2, help="of each run")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--only", default="", help="a regular expression for the parts to measure: "
                                                   "plain, templates, request, response and k6")
    options = parser.parse_args()
    seconds, rounds = options.seconds, options.rounds
    _, files_max = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files_max, files_max))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.

    with prepared(options.backend) as bench:
        def longpole(keys: dict[str, Any], binary: Path = BINARY) -> Callable[[], Cost]:
            return lambda: bench.longpole(binary, USERS, seconds, keys)

        parts: dict[str, Callable[[], list[list[str]]]] = {
            "plain": lambda: [compare("Plain", longpole({}), "earlier",
                                      longpole({}, options.earlier), rounds)],
            "templates": lambda: [compare("Templated and checked", longpole(TEMPLATED), "plain",
                                          longpole({}), rounds)],
            "request": lambda: [script_row(bench, "`request()`", REQUEST, seconds, rounds)],
            "response": lambda: [script_row(bench, "`request()` and `response()`",
                                            REQUEST + RESPONSE, seconds, rounds)],
            "k6": lambda: [compare("Log in and browse", longpole(session(0)), "k6",
                                   lambda: bench.k6(USERS, 2 * seconds, 0), rounds),
                           memory_row(bench), *percentile_rows(bench)],
        }
        lacks = {"plain": "" if options.earlier else "--earlier",
                 "k6": "" if shutil.which("k6") else "k6"}
        print(f"{machine()}\n\n{markdown_table(['Work', 'longpole', 'Against', 'Ratio'], [])}")
        for name in filter(re.compile(options.only).search, parts):
            if lacks.get(name):
                print(f"{name}: left out, since it needs {lacks[name]}", file=sys.stderr)
                continue
            for row in parts[name]():
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
