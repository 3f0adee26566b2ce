"""`longpole compare`: shuffled pairs of real runs."""

import itertools
import math
import signal
import statistics

import pytest

from harness.gates import metric
from harness.plans import disk_job, http_job, plan
from harness.scripted import answer

NOISY = (0, 1, 4)  # On a busy machine, short runs may come to any verdict.


def short(job, limit=5):
    """It ends by count, since a busy machine can leave a short window without any answer."""
    return plan({**job, "limit": limit}, duration="20s")


def log_ratios(judged):
    pairs = zip(judged["want_from"]["runs"], judged["got_from"]["runs"])
    return [math.log(b / a) for a, b in pairs]


def test_the_arms_alternate_in_a_shuffled_order(longpole, http_server):
    paths = []

    def script(request):
        paths.append(request.path)
        return answer()(request)
    url = http_server(script).url
    name = longpole.plan(short(http_job(url + "A")))
    result = longpole.measure("compare", name, "--set-b", f"web.url={url}B", "--pairs=6",
                              status=NOISY)
    first = result["compared"]["first"]
    assert sorted(first) == list("AAABBB") and first not in ("ABABAB", "AAABBB")
    runs = itertools.chain.from_iterable("AB" if arm == "A" else "BA" for arm in first)
    assert paths == [f"/{arm}" for arm in runs for _ in range(5)]

    judged = metric(result, "http_per_second")
    ratios = log_ratios(judged)
    assert judged["regression"] == pytest.approx(1 - math.exp(statistics.median(ratios)))


def test_a_slower_b_fails_and_the_job_may_have_another_name(longpole):
    # A rate caps the successes, whatever the machine's speed.
    a = longpole.plan(short(http_job(parallelism=16), limit=500), "a.yaml")
    b = longpole.plan(short(http_job(rate=3, name="site"), limit=2), "b.yaml")
    result = longpole.measure("compare", a, b, "--pairs=5", "--junit=c.xml", status=1)
    assert metric(result, "http_per_second", "web")["verdict"] == "fail"
    assert "<failure" in (longpole.dir / "c.xml").read_text()


def test_a_plan_against_itself_tells_what_can_be_resolved(longpole):
    outcome = longpole("compare", longpole.plan(short(disk_job())), "--pairs=3", "-o", "c.json",
                       status=NOISY)
    assert "smallest change that this machine can resolve is" in " ".join(outcome.stdout.split())
    judged = metric(outcome.result, "read_iops")
    pairs = log_ratios(judged)
    half = 1.1 * 4.302653 * statistics.stdev(pairs) / math.sqrt(3)  # t(0.975, 2)
    assert judged["resolution"] == pytest.approx(1 - math.exp(-half), rel=1e-5)
    assert longpole.files() == ["c.json", "plan.yaml"]


def test_a_b_that_breaks_its_limits_or_a_probe_fails(longpole, refusing_url):
    name = longpole.plan(short(http_job(rate=100)))
    for change, cause in [(f"web.url={refusing_url}", "no step held its limits in 2 of B's 2 runs"),
                          ("probes=[{name: alive, run: ['false']}]", 'probe "alive"')]:
        result = longpole.measure("compare", name, "--set-b", change, "--pairs=2", status=(1, 3))
        assert result["verdict"] == "fail" and cause in result["failures"][0]


def test_each_run_has_its_own_fleet_and_its_probes(longpole):
    probes = [{"name": "alive", "run": ["sh", "-c", "echo . >> calls"], "within": "30s",
               "every": "1h"}]
    document = {**short(disk_job()), "duration": "1h", "probes": probes,
                "fleet": {"provider": "local", "agents": 2}}
    result = longpole.measure("compare", longpole.plan(document), "--pairs=2", status=NOISY)
    assert (result["status"], result["failures"]) == ("complete", [])
    assert len(log_ratios(metric(result, "read_iops"))) == 2
    assert len((longpole.dir / "calls").read_text().split()) == 8, "before and after each load"


def test_an_interrupted_comparison_keeps_its_pairs_and_gives_no_verdict(longpole):
    process = longpole.start("compare", longpole.plan(short(http_job(rate=100))), "--pairs=500",
                             "-o", "c.json")
    process.wait_until((longpole.dir / "c.json").exists, "the first pair to be saved")
    process.signal(signal.SIGINT)
    result = process.wait(128 + signal.SIGINT).result
    assert (result["status"], result["verdict"]) == ("interrupted", "unmeasured")
    judged = metric(result, "http_per_second")
    assert len(judged["got_from"]["runs"]) == len(judged["want_from"]["runs"]) == len(
        result["compared"]["first"]) >= 1


def test_secrets_given_to_one_arm_stay_out(longpole):
    outcome = longpole("compare", longpole.plan(short(http_job(rate=100))), "--pairs=2", "--json",
                       "--set-b", "web.headers=['X-Key: hunter2']", status=NOISY)
    assert "hunter2" not in outcome.stdout + outcome.stderr
    assert not outcome.result["compared"]["same"]


@pytest.mark.parametrize("flags, cause", [
    (["--pairs=1"], "--pairs: 1 is not from 2"),
    (["--set-b", "web.rat=1"], "rate"),
    (["two.yaml"], "no job of the same name"),
    (["--markdown", "plan.yaml"], "is also an input"),
])
def test_bad_usage_is_refused_before_any_load(longpole, http_server, flags, cause):
    asked = []
    name = longpole.plan(short(http_job(http_server(asked.append).url)))
    longpole.plan(plan(http_job(name="x"), http_job(name="y")), "two.yaml")
    assert cause in longpole("compare", name, *flags, status=2).stderr
    assert asked == []


def test_a_dry_run_prints_both_plans(longpole):
    yaml = pytest.importorskip("yaml")
    text = longpole("compare", longpole.plan(short(disk_job())), "--set", "reads.parallelism=3",
                    "--set-b", "reads.reqsize=8k", "--dry-run").stdout
    jobs = [document["jobs"][0] for document in yaml.safe_load_all(text)]
    assert [(job["parallelism"], job["reqsize"]) for job in jobs] == [(3, "4KiB"), (3, "8KiB")]
