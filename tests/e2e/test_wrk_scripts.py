"""Scripts for wrk, judged by what a server saw from longpole and, where installed, from wrk."""

import json
import shutil
import signal
import subprocess
import textwrap

import pytest

from harness.fleet import fleet, needs_redis, start_fleet  # noqa: F401
from harness.plans import http_job, plan
from harness.results import only_row
from harness.scripted import answer, in_turn, response
from harness.waiting import wait_until

WRK = shutil.which("wrk")
COMPARED = 12

STOP = f"""
    local answers = 0
    local inner = response
    function response(...)
        if inner then inner(...) end
        answers = answers + 1
        if answers == {COMPARED} then wrk.thread:stop() end
    end
"""

SCRIPTS = {
    "table": """
        wrk.method, wrk.body = "PUT", "a\\0b"
        wrk.headers["X-Flag"] = true
        wrk.path = wrk.path .. "&" .. wrk.scheme .. "=" .. type(wrk.port)
    """,
    "request": """
        local n = 0
        function request()
            n = n + 1
            if n % 2 == 0 then return wrk.format("POST", "/" .. n, {["X-N"] = n / 4}, n) end
            return n % 3 == 0 and wrk.request() or wrk.format(nil, "/" .. math.random(1000))
        end
    """,
    "response": """
        local last = "none"
        function request() return wrk.format(nil, "/after/" .. last) end
        function response(status, headers, body)
            last = status .. "-" .. headers["x-Serial"] .. "-" .. body
        end
    """,
    "pipeline": """
        function init() both = wrk.format("POST", "/a", nil, "x") .. wrk.format(nil, "/b") end
        function request() return both end
    """,
    "setup": """
        function setup(thread)
            thread:set("given", 1.5)
            thread.addr = wrk.lookup(wrk.host, wrk.port)[1]
            thread:set("open", wrk.connect(thread.addr))
        end
        function init(args)
            wrk.path = table.concat({"", #args, args[1], args[2], given,
                tostring(open), args[0]:sub(1, 4), tostring(wrk.thread.addr):match("^[%d.]+")}, "/")
        end
        function delay() return 1 end
    """,
}


def write(longpole, *parts):
    (longpole.dir / "s.lua").write_text("".join(textwrap.dedent(part).lstrip() for part in parts))
    return "s.lua"


def run(longpole, url, *flags, **options):
    return longpole("http", "-t1", "-c1", "-d8s", "-s", "s.lua", url, *flags, **options)


def serial(request):
    return (b"HTTP/1.1 201 Made\r\nx-Serial: %d\r\nTransfer-Encoding: chunked\r\n\r\n"
            b"1\r\no\r\n1\r\nk\r\n0\r\n\r\n" % request.number)


def seen_by(server):
    return [(request.method, request.path, request.body,
             {name: value.replace(str(server.port), "PORT")
              for name, value in request.headers.items()})
            for request in server.requests[:COMPARED]]


@pytest.mark.skipif(WRK is None, reason="wrk is not installed")
@pytest.mark.parametrize("name", SCRIPTS)
def test_the_server_sees_what_it_sees_from_wrk(longpole, http_server, name):
    write(longpole, SCRIPTS[name], STOP)
    ours, theirs = http_server(serial), http_server(serial)
    tail = ["-H", "X-Given: yes", "--", "one", "--two"]
    with subprocess.Popen([WRK, "-t1", "-c1", "-d60s", "-s", "s.lua", theirs.url + "p?q", *tail],
                          cwd=longpole.dir, stdout=subprocess.DEVNULL) as wrk:
        try:
            run(longpole, ours.url + "p?q", *tail)
            wait_until(lambda: len(theirs.requests) >= COMPARED, "wrk's requests")
        finally:
            wrk.kill()
    assert len(ours.requests) == COMPARED
    assert seen_by(ours) == seen_by(theirs)


def test_each_pipelined_reply_is_counted(longpole, start_nginx, backend):
    nginx = start_nginx(directives="location /b { return 404; }", keepalive_requests=7)
    write(longpole, """
        function request()
            return wrk.format(nil, "/a") .. wrk.format(nil, "/b") .. wrk.format(nil, "/c")
        end
    """)
    job = http_job(nginx.url, script="s.lua", parallelism=3)
    row = only_row(longpole.run(plan(job, shards=1, backend=backend, limits={"errors": "none"})))

    statuses = [line.status for line in nginx.stop_and_read_log()]
    assert row["ok"] == statuses.count(200) > 0
    assert row["errors"]["http_404"] == statuses.count(404)
    assert row["due"] % 3 == 0


def test_a_pipeline_that_is_never_answered_times_out_whole(longpole, http_server):
    server = http_server(lambda request: response() if request.number == 0 else None)
    write(longpole, "function request() return wrk.request():rep(4) end")
    job = http_job(server.url, script="s.lua", parallelism=1, timeout="1s")
    row = only_row(longpole.run(plan(job, shards=1), status=1))
    assert (row["due"], row["ok"], row["timed_out"]) == (4, 1, 3)


def test_tables_pass_between_threads(longpole, nginx):
    """Debian's wrk 4.1.0 crashes on this, so it cannot be asked."""
    write(longpole, """
        function setup(thread) first = thread thread:set("given", {1.5, deep = {"a\\0b"}}) end
        function init() given.deep[2] = #given.deep[1] end
        function done() local got = first:get("given") print("got", got[1], got.deep[2]) end
    """, STOP)
    assert "got\t1.5\t3\n" in run(longpole, nginx.url).stdout


def test_a_delay_is_waited_and_is_no_latency(longpole, http_server):
    write(longpole, "function delay() return 400 end")
    job = http_job(http_server().url, script="s.lua", parallelism=2)
    row = only_row(longpole.run(plan(job, shards=1, duration="1s")))
    assert 0 < row["ok"] <= 4
    assert row["latency"]["min_ns"] < 400e6


def test_done_gets_the_figures_of_the_result_and_each_thread(longpole, http_server):
    server = http_server(in_turn(answer(), answer(503), answer(delay_s=0.01)))
    write(longpole, """
        local threads = {}
        function setup(thread) threads[#threads + 1] = thread end
        function done(summary, latency, rates)
            local samples, heard = 0, 0
            for i = 1, #latency do samples = samples + select(2, latency(i)) end
            for _, thread in ipairs(threads) do heard = heard + thread:get("heard") end
            print(("[%d, %d, %d, %d, %d, %d, %d, %d, %f]"):format(#threads, heard,
                summary.requests, summary.errors.status, samples, latency.min, latency.max,
                latency:percentile(50), latency.mean))
        end
        heard = 0
        function response() heard = heard + 1 end
    """, STOP)
    outcome = longpole("http", "-t2", "-c2", "-d8s", "-s", "s.lua", server.url, "--json", status=1)

    row = only_row(json.loads(outcome.stdout))
    printed = json.loads(next(line for line in outcome.stderr.splitlines() if line[:1] == "["))
    latency = row["latency"]
    assert printed[:5] == [2, 24, 24, 8, 16]
    assert printed[5:8] == [latency[key] // 1000 for key in ("min_ns", "max_ns", "p50_ns")]
    assert printed[8] == pytest.approx(latency["mean_ns"] / 1000, abs=0.01)


@pytest.mark.parametrize("code, message, loaded", [
    ("\nfunction request(", "s.lua:2:", False),
    ("\nlocal x = nil + 1", "s.lua:2: attempt to perform arithmetic", False),
    ("\nfunction setup(t) t:set('f', print) end", "s.lua:2: thread:set: a function", False),
    ("\nfunction setup(t) local a = {} a[1] = a t:set('a', a) end", "holds itself", False),
    ("\nfunction init() error({}) end", "s.lua:2: an error whose value is a table", False),
    ("\nfunction init() os.exit(0) end", "s.lua:2: the script called os.exit(0)", False),
    ("\nfunction request() end", "s.lua:2: request() must return a string", False),
    ("\nfunction request() return 'GET / HTTP/1.1\\r\\n' end", "s.lua:2: the script gave", False),
    ("n = 0\nfunction request() n = n + 1 assert(n < 5, 'five') return wrk.request() end",
     "s.lua:2: five", True),
    ("\nfunction response() error('wrong', 0) end", "s.lua:2: wrong", True),
    ("\nfunction delay() return {} end", "s.lua:2: delay() must return a number", None),
    ("function response() wrk.thread:stop() end\nfunction done() os.exit(1) end",
     "s.lua:2: the script called os.exit(1)", True),
])
def test_an_error_names_its_line_and_is_no_pass(longpole, http_server, code, message, loaded):
    (longpole.dir / "s.lua").write_text(code)
    server = http_server()
    assert message in run(longpole, server.url, status=2 if loaded is False else 3).stderr
    assert bool(server.requests) == bool(loaded)


def test_a_script_that_never_returns_ends_the_run(longpole, http_server):
    write(longpole, "function response() while true do end end")
    job = http_job(http_server().url, script="s.lua", parallelism=1, timeout="1s")
    outcome = longpole("run", longpole.plan(plan(job, shards=1)), status=3)
    assert "the script's response() did not return" in outcome.stderr


def test_a_signal_ends_an_init_that_never_returns(longpole, refusing_url):
    write(longpole, "function init() print('in') io.flush() while true do end end")
    process = longpole.start("http", "-t1", "-s", "s.lua", refusing_url)
    process.wait_until(lambda: "in" in process.stdout, "init()")
    process.signal(signal.SIGINT)
    assert "s.lua:1: the script was interrupted" in process.wait(130).stderr


def on_fleet(longpole, fleet, url, agents=1, **options):  # noqa: F811
    job = http_job(url, script="s.lua", parallelism=1)
    return longpole("run", longpole.plan(fleet.plan(agents, [job], duration="5s")), **options)


@needs_redis
def test_each_agent_runs_the_script_and_its_done(longpole, http_server, fleet):  # noqa: F811
    write(longpole, "function done(summary) print('done', summary.requests) end\n", STOP)
    server = http_server()
    agents = [fleet.agent(name, "--allow-scripts") for name in "ab"]
    on_fleet(longpole, fleet, server.url, agents=2)
    assert len(server.requests) == 2 * COMPARED
    assert all(f"done\t{COMPARED}\n" in agent.stdout for agent in agents)


@needs_redis
@pytest.mark.parametrize("flags, code, message", [
    ([], "", "--allow-scripts"),
    (["--allow-scripts"], "io.open('made', 'w')", "io.open is not allowed on an agent"),
    (["--allow-scripts"], "os.execute('touch made')", "os.execute is not allowed on an agent"),
    (["--allow-scripts"], "require('ffi')", "module 'ffi' not found"),
    (["--allow-scripts", "--allow", "127.0.0.1"],
     "function setup(t) t.addr = wrk.lookup('127.0.0.2', wrk.port)[1] end",
     "s.lua:1: thread.addr: 127.0.0.2:"),
])
def test_an_agent_keeps_its_limits(longpole, http_server, fleet, flags, code,  # noqa: F811
                                   message):
    write(longpole, code)
    server = http_server()
    fleet.agent("a", *flags)
    assert message in on_fleet(longpole, fleet, server.url, status=(2, 3)).stderr
    assert server.requests == [] and "made" not in longpole.files()
