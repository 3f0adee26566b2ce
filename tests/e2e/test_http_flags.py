"""`longpole http` takes wrk's and wrk2's command lines, and refuses what it cannot do."""

import shlex

import pytest
import yaml

URL = "http://127.0.0.1:9/"  # No test here sends anything.


@pytest.mark.parametrize("line, wanted", [
    ("-t2 -c100 -d30s -R2000 -L", {"shards": 2, "parallelism": 100, "duration": "30s",
                                   "rate": 2000}),
    ("-t 1 -c 10 -d 30 --timeout 2 --latency", {"duration": "30s", "timeout": "2s"}),
    ("-t1 -c100 -d1m -R1000 --timeout 5s -U -B", {"duration": "1min", "timeout": "5s"}),
    ("--threads=3 --connections=30 --duration=2h --rate=1M --u_latency --batch_latency",
     {"shards": 3, "parallelism": 30, "duration": "2h", "rate": 1_000_000}),
    ("-R1m -c5 -d1M -T3S", {"rate": 1_000_000, "duration": "1min", "timeout": "3s"}),
    ("-R2K -d1H -v", {"rate": 2000, "duration": "1h"}),
    ("-H 'Accept: a, b' --header 'Host: c'", {"headers": ["Accept: ***", "Host: ***"]}),
])
def test_a_wrk_command_line_means_the_same(longpole, line, wanted):
    plan = yaml.safe_load(longpole("http", *shlex.split(line), URL, "--dry-run").stdout)
    keys = {**plan["jobs"][0], **plan}
    assert {key: keys[key] for key in wanted} == wanted


def test_several_urls_weigh_the_same(longpole):
    plan = yaml.safe_load(longpole("http", URL + "a", URL + "b", "--dry-run").stdout)
    assert plan["jobs"][0]["urls"] == [URL + "a", URL + "b"]


def test_v_alone_prints_the_version(longpole):
    assert longpole("http", "-v").stdout == longpole("--version").stdout


@pytest.mark.parametrize("line, words", [
    ("-s post.lua -- argument", ["post.lua", "No such file"]),
    ("--method 'GET /'", ["--method", "one word"]),
    ("--method CONNECT", ["tunnel"]),
    ("--body a --body-file input", ["not both"]),
    ("--body-file missing", ["--body-file", "missing"]),
    ("--body-file input -o input", ["input", "overwritten"]),
    ("--body abc -H 'Content-Length: 2'", ["Content-Length", "3"]),
    ("--ca-file missing", ["--ca-file", "missing"]),
    ("--ca-file input", ["input", "no certificate"]),
    ("--ca-file input --insecure", ["insecure"]),
    ("--source-addresses localhost", ["localhost", "not an address"]),
    ("--source-addresses 127.0.0.2,::1", ["mixed"]),
    ("--set 'http.urls=[/a]' --set 'http.session=[/a]'", ["not both"]),
    ("--set http.url=null --set 'http.urls=[]'", ["at least one"]),
    (f"--set http.url=null --set 'http.urls=[{{url: \"{URL}\", weight: 0}}]'", ["weight"]),
    (f"--set http.url=null --set 'http.urls=[{{url: \"{URL}\", wieght: 2}}]'", ['"weight"?']),
])
def test_bad_input_is_refused_with_its_cause(longpole, line, words):
    (longpole.dir / "input").write_text("text")
    stderr = longpole("http", URL, "--dry-run", *shlex.split(line), status=2).stderr
    assert [word for word in words if word not in stderr] == [], stderr
