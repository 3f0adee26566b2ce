"""Sessions, cookies, redirects and the setup, judged by what the server saw."""

import json
import shutil
import subprocess
import sys
import time
from collections import Counter

import pytest

from harness.binary import BINARY
from harness.exchanges import by_name, counted
from harness.fleet import REDIS
from harness.results import MS, only_row, warning_codes
from harness.scripted import answer, response
from harness.shop import FOLDER, buying, shop  # noqa: F401

needs_redis = pytest.mark.skipif(REDIS is None, reason="redis-server is not installed")


def purchases(count):
    return {("POST", "/login", 200): count, ("GET", "/items", 200): count,
            ("POST", "/cart", 201): count, ("POST", "/checkout", 303): count,
            ("GET", "/receipt", 200): count}


@pytest.mark.parametrize("agents", [0, pytest.param(2, marks=needs_redis)])
def test_users_log_in_and_buy(longpole, shop, backend, agents):  # noqa: F811
    fleet = {"fleet": {"provider": "local", "agents": agents}} if agents else {}
    row = only_row(longpole.run({**buying(rate=100, limit=12), **fleet, "backend": backend}))
    count = 12 * max(agents, 1)
    assert shop.seen == purchases(count)
    assert set(Counter(user for user, _ in shop.orders).values()) == {count // 6}
    assert row["statuses"] == {"200": 3 * count, "201": count, "303": count}
    assert {name: step["ok"] for name, step in by_name(row).items()} == dict.fromkeys(
        ["login", "item", "add", "pay"], count)
    assert row["sessions"]["completed"] == row["sessions"]["latency"]["count"] == count
    assert row["sessions"]["latency"]["min_ns"] >= 70 * MS  # The pause, and the checkout.


def test_the_example_runs_with_no_set_up(longpole):
    done = subprocess.run([sys.executable, FOLDER / "shop.py", BINARY, "run", FOLDER / "plan.yaml",
                           "--set=duration=500ms", "--set=limits={shortfall: none, backlog: none}",
                           "-o", longpole.dir / "r.json"], cwd=longpole.dir, capture_output=True,
                          text=True)
    assert done.returncode == 0 and "10  303 POST /checkout" in done.stderr, done.stderr


@pytest.mark.parametrize("fault, failed, timed_out", [
    (answer(500), 3, 0), (answer(body=b"{}"), 3, 0), (lambda request: None, 0, 3)])
def test_a_session_that_fails_stops(longpole, http_server, fault, failed, timed_out):
    server = http_server(lambda request: fault(request) if request.path == "/b" else response())
    session = ["/a", {"url": "/b", "save": {"x": {"json": "x"}}}, "/c/{{x}}", "/d"]
    row = only_row(longpole.run(counted(server.url, 3, session=session, parallelism=3,
                                        timeout="1s" if timed_out else "30s"), status=1))
    assert Counter(request.path for request in server.requests) == {"/a": 3, "/b": 3}
    assert (row["ok"], row["failed"], row["timed_out"]) == (3, failed, timed_out)
    assert {key: row["sessions"][key] for key in ("started", "failed", "skipped_steps")} == {
        "started": 3, "failed": 3, "skipped_steps": 6}


def test_saved_values_and_cookies_stay_with_their_user(longpole, http_server):
    def script(request):
        user = request.path.split("/")[2]
        return response(200, f'<input value="r{user}">'.encode(),
                        [f"X-Id: h{user}", f"Set-Cookie: id=c{user}; Path=/"])

    server = http_server(script)
    save = {"a": {"regex": 'value="(.*?)"'}, "b": {"header": "x-id"}}
    session = [{"url": "/first/{{session}}", "save": save, "think_time": "2ms"},
               {"url": "/second/{{session}}/{{a}}/{{b}}", "headers": {"Cookie": "own=1"}}]
    longpole.run(counted(server.url, 30, shards=2, parallelism=6, session=session, cookies=True))
    assert {(request.path, request.headers.get("cookie")) for request in server.requests} == {
        pair for i in range(1, 31)
        for pair in [(f"/first/{i}", None), (f"/second/{i}/r{i}/h{i}", f"own=1; id=c{i}")]}


@pytest.mark.parametrize("status, method, body", [
    (301, "GET", b""), (302, "GET", b""), (303, "GET", b""), (307, "POST", b"a=b"),
    (308, "POST", b"a=b")])
def test_a_redirect_is_followed_as_a_browser_does(longpole, http_server, status, method, body):
    server = http_server(lambda request: response() if "new" in request.path else response(
        status, b"moved", ["Location: ../new place?a=b#c", "Set-Cookie: a=b; Path=/"]))
    row = only_row(longpole.run(counted(server.url + "x/y/old", 1, body="a=b", redirects=1,
                                        cookies=True, headers={"Authorization": "Bearer t"})))
    _, second = server.requests
    assert (second.method, second.path, second.body) == (method, "/x/new%20place?a=b", body)
    assert (second.headers["cookie"], second.headers["authorization"]) == ("a=b", "Bearer t")
    assert (row["ok"], row["statuses"]) == (1, {str(status): 1, "200": 1})


def test_credentials_do_not_follow_a_redirect_to_another_origin(longpole, http_server, backend):
    other = http_server()
    first = http_server(lambda request: response(302, b"", [f"Location: {other.url}there"]))
    headers = {"Cookie": "a=b", "X-Api-Key": "k", "Accept": "text/html", "Host": "shop.test"}
    plan = counted(first.url.replace("//", "//ann:pw@"), 3, redirects=1, headers=headers)
    assert only_row(longpole.run({**plan, "backend": backend}))["ok"] == 3
    assert "authorization" in first.requests[0].headers
    assert [sorted(request.headers) for request in other.requests] == [
        ["accept", "host", "user-agent"]] * 3
    assert other.requests[0].headers["host"] == f"127.0.0.1:{other.port}"
    assert len(other.connections) == 1


@pytest.mark.parametrize("location, count", [("/again", 4), ("ftp://a/", 1), ("http://[/", 1)])
def test_a_redirect_that_cannot_be_followed_fails(longpole, http_server, location, count):
    server = http_server(lambda request: response(302, b"", [f"Location: {location}"]))
    row = only_row(longpole.run(counted(server.url, 1, redirects=3), status=1))
    assert (row["errors"], len(server.requests)) == ({"redirect": 1}, count)


@needs_redis
def test_an_agent_follows_a_redirect_only_where_it_may_send_load(longpole, http_server,
                                                                 start_nginx):
    """Local agents are allowed the plan's own addresses, and so not 127.0.0.2."""
    other = start_nginx(host="127.0.0.2")
    server = http_server(lambda request: response(302, b"", [f"Location: {other.url}"]))
    plan = {**counted(server.url, 2, redirects=1), "fleet": {"provider": "local", "agents": 1}}
    assert only_row(longpole.run(plan, status=1))["errors"] == {"redirect": 2}
    assert other.stop_and_read_log() == []


def with_setup(http_server, accepts, **keys):
    """Gives a server of tokens 0, 1, ..., the server under load, and the plan."""
    tokens = http_server(lambda request: response(200, b'{"token": "t%d"}' % request.number,
                                                  ["Set-Cookie: from=setup"]))
    server = http_server(lambda request: response(200 if accepts(request) else 401))
    setup = [{"url": tokens.url, "body": "a=b", "save": {"token": {"json": "token"}}}]
    return tokens, server, counted(server.url, shards=2, setup=setup, cookies=True,
                                   headers={"X-Token": "{{token}}"}, **keys)


def test_the_setup_runs_once_for_all_users(longpole, http_server, backend):
    tokens, server, plan = with_setup(http_server, lambda request: True, parallelism=6, count=30)
    row = only_row(longpole.run({**plan, "backend": backend}))
    assert len(tokens.connections) == len(tokens.requests) == 1
    assert "x-token" not in tokens.requests[0].headers
    assert [(r.headers["x-token"], r.headers["cookie"]) for r in server.requests] == [
        ("t0", "from=setup")] * 30
    assert (row["ok"], row["statuses"]) == (30, {"200": 30})


@pytest.mark.parametrize("keys, accepted", [({"renew_every": "20ms"}, "t0"), ({}, "t1")],
                         ids=["by time", "after a 401"])
def test_the_setup_is_renewed(longpole, http_server, keys, accepted):
    _, server, plan = with_setup(http_server, lambda r: r.headers["x-token"] >= accepted,
                                 count=10**6, rate=200, **keys)
    process = longpole.start("run", longpole.plan(plan))
    process.wait_until(lambda: any(r.headers["x-token"] != "t0" for r in list(server.requests)),
                       "a new token")


def test_a_renewal_that_fails_keeps_the_values_and_warns(longpole, http_server):
    def script(request):
        logins = [r for r in list(server.requests) if r.path == "/login"]
        if request.path == "/login":
            return response(200 if len(logins) == 1 else 503, b"first")
        while sum(r.path == "/login" for r in list(server.requests)) < 3:
            time.sleep(0.01)
        return response()

    server = http_server(script)
    setup = [{"url": "/login", "save": {"token": {"regex": ".+"}}}]
    result = longpole.run(counted(server.url + "{{token}}", 2, setup=setup, renew_every="10ms"))
    assert [request.path for request in server.requests].count("/first") == 2
    assert "setup" in warning_codes(result)


def test_no_load_follows_a_setup_that_fails(longpole, http_server):
    server = http_server(answer(403, body=b"go away"))
    outcome = longpole("run", longpole.plan(counted(server.url, setup=["/login"])), status=3)
    assert "setup" in outcome.stderr and "403 go away" in outcome.stderr
    assert [request.path for request in server.requests] == ["/login"]


K6_SCRIPT = """
import http from 'k6/http';
import {sleep} from 'k6';
export const options = {vus: 3, iterations: 30};
export default function () {
    const post = (path, form, params) => http.post(__ENV.SHOP + path, JSON.stringify(form), params);
    const headers = {'X-Token': post('/login', {user: 'ann', password: 'nna'}).json('auth.token')};
    const item = http.get(`${__ENV.SHOP}/items/${__ITER % 100 + 1}`).json('id');
    sleep(0.1);
    post('/cart', {item}, {headers});
    post('/checkout', {}, {headers});
}
export function handleSummary(data) { return {stdout: JSON.stringify(data.metrics)}; }
"""


@pytest.mark.skipif(not shutil.which("k6"), reason="k6 is not installed")
def test_k6_and_longpole_agree_on_the_same_session(longpole, shop):  # noqa: F811
    (longpole.dir / "buy.js").write_text(K6_SCRIPT)
    k6 = json.loads(subprocess.run(
        ["k6", "run", "-q", "--no-usage-report", "--address", "127.0.0.1:0", "buy.js"],
        cwd=longpole.dir, capture_output=True, check=True).stdout)
    seen_from_k6 = shop.seen.copy()
    shop.seen.clear()
    plan = buying(parallelism=3, limit=30)
    del plan["jobs"][0]["rate"]
    plan["jobs"][0]["session"][1]["think_time"] = "100ms"
    row = only_row(longpole.run(plan))

    assert shop.seen == seen_from_k6 == purchases(30)
    assert sum(row["statuses"].values()) == k6["http_reqs"]["values"]["count"]
    assert row["sessions"]["completed"] == k6["iterations"]["values"]["count"]
    # The best session is the one that a busy machine disturbs least.
    assert row["sessions"]["latency"]["min_ns"] / MS == pytest.approx(
        k6["iteration_duration"]["values"]["min"], rel=0.25)


@needs_redis
def test_a_slow_setup_takes_nothing_from_a_fleets_window(longpole, http_server):
    server = http_server(lambda request: answer(delay_s=1.5 * (request.path == "/login"))(request))
    plan = counted(server.url, 1000, rate=50, setup=["/login"])
    row = only_row(longpole.run({**plan, "duration": "200ms",
                                 "fleet": {"provider": "local", "agents": 2}}))
    assert Counter(request.path for request in server.requests) == {"/login": 2, "/": 20}
    assert row["ok"] == 20


@pytest.mark.parametrize("protocol", ["http1", "h2"])
def test_a_session_is_the_same_in_either_protocol(longpole, start_nginx, protocol):
    nginx = start_nginx(http2=protocol == "h2", directives="""
        location /login { add_header Set-Cookie "id=$arg_id"; return 303 /home; }
        location /home { add_header X-Id $cookie_id; return 200 '{"id": $cookie_id}'; }
        location /cart { if ($http_x_token != $cookie_id) { return 403; } return 200 $cookie_id; }
    """)
    session = [{"url": "/login?id={{session}}", "body": "a={{n}}",
                "expect": {"header": {"X-Id": "{{session}}"}}, "save": {"id": {"json": "id"}}},
               {"url": "/cart", "headers": {"X-Token": "{{id}}"}, "expect": {"body": "{{id}}"}}]
    streams = {"streams": 4} if protocol == "h2" else {}
    row = only_row(longpole.run(counted(nginx.url, 40, parallelism=8, session=session, cookies=True,
                                        redirects=1, protocol=protocol, **streams)))
    assert row["sessions"]["completed"] == 40
    assert Counter((line.status, line.path[:5]) for line in nginx.stop_and_read_log()) == {
        (303, "/logi"): 40, (200, "/home"): 40, (200, "/cart"): 40}
