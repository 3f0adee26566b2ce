"""The rules of measuring, in order. The first is also checked on every result, by the harness;
the signals of the eighth are in test_interrupt.py."""

import base64
import json
import os
import signal
import time

import pytest

from harness.hdr import samples
from harness.plans import disk_job, http_job, plan
from harness.results import MS, only_row, warning_codes
from harness.scratch import scratch_files
from harness.scripted import answer, in_turn, never_answer, response
from harness.stalls import counted, suspend

ONE_REQUEST = ("-d", "50s", "-t", 1, "--limit", 1)


class TestEveryRequestHasOneOutcome:
    def test_answers_failures_and_silence_are_told_apart(self, longpole, http_server, backend):
        server = http_server(in_turn(answer(), answer(500), never_answer))
        job = http_job(server.url, parallelism=30, rate=150, timeout="3s")
        row = only_row(longpole.run(plan(job, backend=backend), status=1))

        assert len(server.requests) == row["due"] == 30
        assert (row["ok"], row["failed"], row["timed_out"], row["unsent"]) == (10, 10, 10, 0)

    def test_a_hang_up_fails_a_post_that_is_not_sent_again(self, longpole, http_server, backend):
        def hang_up(request):
            raise ConnectionError

        server = http_server(hang_up)
        job = http_job(server.url, rate=50, method="POST")
        row = only_row(longpole.run(plan(job, backend=backend), status=1))
        assert len(server.requests) == row["failed"] == row["due"] == 10

    def test_what_the_warm_up_owes_is_dropped_and_counted_apart(self, longpole, http_server):
        server = http_server(answer(delay_s=0.05))
        job = http_job(server.url, parallelism=1, rate=100)
        row = only_row(longpole.run(plan(job, warmup="300ms", duration="100ms")))

        assert row["ok"] == row["due"] == 10
        assert row["warmup"]["sent"] + row["warmup"]["dropped"] == 30
        assert row["warmup"]["sent"] <= 7, "no more fit in 300 ms, one after another"
        assert len(server.requests) == row["warmup"]["sent"] + 10


class TestLatencyStartsWhenDue:
    def test_waiting_for_a_turn_counts(self, longpole, http_server, backend):
        server = http_server(answer(delay_s=0.03))
        row = only_row(longpole.run(plan(http_job(server.url, parallelism=1, rate=100),
                                         backend=backend)))

        assert len(server.requests) == row["latency"]["count"] == 20, "no sample is invented"
        # The last was due at 190 ms, and was answered only when all twenty had been served.
        all_service_ns = row["service"]["mean_ns"] * 20
        assert row["service"]["min_ns"] >= 30 * MS
        assert row["latency"]["max_ns"] >= all_service_ns - 191 * MS

    def test_a_stall_of_the_generator_itself_counts(self, longpole, http_server, backend):
        server = http_server()
        job = http_job(server.url, parallelism=4, rate=200)
        process = longpole.start("run", longpole.plan(plan(job, duration="1s", backend=backend)))
        process.wait_until(lambda: server.requests, "the first request")
        suspend(process, 0.5)

        row = only_row(process.wait(4).result)
        assert row["ok"] == row["due"] == 200
        assert row["latency"]["p90_ns"] > 350 * MS  # Twenty fell due in its first 100 ms.

    def test_in_a_closed_loop_a_request_is_due_when_sent(self, longpole):
        row = only_row(longpole.run(counted(disk_job(parallelism=2), 1000)))
        assert row["ok"] > 0
        assert row["latency"] == row["service"]


class TestTroubleCannotImproveAPercentile:
    def test_the_unanswered_and_the_unsent_enter_at_their_age(self, longpole, http_server, backend):
        server = http_server(never_answer)
        job = http_job(server.url, parallelism=1, rate=20, timeout="1s")
        row = only_row(longpole.run(plan(job, duration="1500ms", backend=backend), status=1))

        assert (row["due"], row["ok"], row["failed"]) == (30, 0, 0)
        assert 1 <= row["timed_out"] <= 3
        assert row["unsent"] == 30 - row["timed_out"]
        assert row["latency"]["min_ns"] >= 1000 * MS
        assert row["latency"]["at_least_ns"] <= row["latency"]["p50_ns"]

    def test_a_percentile_among_them_is_shown_as_at_least(self, longpole, http_server):
        job = http_job(http_server(never_answer).url, rate=50, timeout="100ms")
        outcome = longpole("run", longpole.plan(plan(job)), status=1)
        assert "at least" in outcome.stdout

    def test_with_no_trouble_nothing_is_at_least(self, longpole):
        outcome = longpole("run", longpole.plan(plan(http_job(rate=100))))
        assert only_row(outcome.result)["latency"]["at_least_ns"] is None
        assert "at least" not in outcome.stdout

    def test_what_is_out_when_the_window_closes_is_waited_for(self, longpole, http_server, backend):
        server = http_server(answer(delay_s=2))
        job = http_job(server.url, parallelism=3, timeout="30s")
        row = only_row(longpole.run(plan(job, duration="1500ms", backend=backend)))

        assert row["ok"] == row["due"] == 3
        assert row["latency"]["min_ns"] >= 2000 * MS
        assert 0 < row["per_second"] <= 3 / 2, "three answers took two seconds or more"


def test_percentiles_are_merged_and_never_averaged(longpole, http_server):
    """One shard has twice the requests of the other, and one connection has slow answers."""
    def slow_on_the_first_connection(request):
        if request.connection is server.connections[0]:
            time.sleep(0.05)
        return response()

    server = http_server(slow_on_the_first_connection)
    job = http_job(server.url, parallelism=3, rate=300, timeout="30s")
    row = only_row(longpole.run(counted(job, 60, shards=2)))

    merged, parts = row["latency"], [source["latency"] for source in row["sources"]]
    assert [part["count"] for part in parts] == [40, 20]
    every = sorted(value for part in parts for value in samples(part))
    assert [merged[f"p{percent}_ns"] for percent in (50, 90, 95)] == [
        every[rank - 1] for rank in (30, 54, 57)]
    assert merged["min_ns"] == min(part["min_ns"] for part in parts)
    assert merged["max_ns"] == max(part["max_ns"] for part in parts)
    assert merged["mean_ns"] == pytest.approx(
        sum(part["mean_ns"] * part["count"] for part in parts) / 60, abs=1)


class TestTheRunJudgesItself:
    def test_a_missed_rate(self, longpole, http_server):
        job = http_job(http_server(answer(delay_s=0.03)).url, parallelism=1, rate=100)
        result = longpole.run(plan(job))
        assert only_row(result)["sent_in_window"] <= 7
        assert "rate_missed" in warning_codes(result)

    def test_a_generator_that_is_the_limit(self, longpole):
        """The file is in the page cache, so the shard has no disk to wait for; and a stall does
        not reach every repeat."""
        (longpole.dir / "cached").write_bytes(b"x" * (4 << 20))
        job = disk_job(parallelism=32, rate=20_000_000, timeout="50ms", options={"direct": False})
        result = longpole.run(plan(job, storage="cached", duration="300ms", repeat=6),
                              status=(4, 1))
        assert {"generator_limit", "rate_missed"} <= warning_codes(result)

    def test_reads_through_the_page_cache(self, longpole):
        result = longpole.run(plan(disk_job(rate=100, options={"direct": False})))
        assert "cache" in warning_codes(result)

    def test_reads_of_a_file_with_holes(self, longpole):
        with open(longpole.dir / "sparse", "wb") as file:
            file.truncate(4 << 20)
        assert "holes" in warning_codes(longpole.run(plan(disk_job(rate=100), storage="sparse")))

    def test_too_few_samples(self, longpole):
        outcome = longpole("run", longpole.plan(plan(http_job(rate=100))))
        messages = {warning["code"]: warning["message"] for warning in outcome.result["warnings"]}
        assert messages["few_samples"] in outcome.stderr

    @pytest.mark.parametrize("kind", ["randread", "seqread"])
    def test_reads_meet_no_hole_and_no_cache(self, longpole, storage, kind):
        job = disk_job(type=kind, rate=50)
        process = longpole.start("run", longpole.plan(plan(
            job, storage="storage", duration="100ms",
            steps={"vary": "duration", "values": ["100ms", "30s"]})))
        process.wait_until(lambda: "step 1/2" in process.stderr and "done" in process.stderr,
                           "the first step")

        with scratch_files(process, storage) as files:
            data = b"".join(file.read() for file in files.values())
        blocks = {data[at:at + 4096] for at in range(0, len(data), 4096)}
        assert len(data) == 4 << 20
        assert len(blocks - {bytes(4096)}) == 1024, "no block is empty or like another"
        reading = process.wait_until(lambda: flags_of_readers(process, storage),
                                     "the second step to open its file")
        assert all(flags & os.O_DIRECT for flags in reading)

        process.signal(signal.SIGINT)
        assert "holes" not in warning_codes(process.wait(130).result)


def open_flags(link):
    lines = (link.parents[1] / "fdinfo" / link.name).read_text().splitlines()
    return int(dict(line.split(":", 1) for line in lines)["flags"], 8)


def flags_of_readers(process, storage):
    """Leaves out the descriptor that filled the file, which keeps an O_DIRECT of its own."""
    every = (open_flags(link) for link, target in process.open_files().items()
             if target.startswith(str(storage)))
    return [flags for flags in every if flags & os.O_ACCMODE == os.O_RDONLY]


class TestUnknownIsNotZero:
    def test_no_answer_gives_no_latency(self, longpole, refusing_url):
        outcome = longpole("run", longpole.plan(counted(http_job(refusing_url), 10)), status=1)

        row = only_row(outcome.result)
        assert (row["latency"]["count"], row["latency"]["p99_ns"], row["rate"]) == (0, None, None)
        assert " 0 ns" not in outcome.stdout

    def test_a_latency_limit_with_no_samples_is_broken(self, longpole, refusing_url):
        limits = {"errors": "100%", "web.p99": "1h"}
        result = longpole.run(plan(http_job(refusing_url, rate=50), limits=limits), status=1)
        (broken,) = result["steps"][0]["broken_limits"]
        assert "p99" in broken


@pytest.mark.parametrize("bad_repeats, status", [({1}, 0), ({0, 2}, 1)])
def test_one_bad_repeat_in_three_is_not_a_finding(longpole, http_server, bad_repeats, status):
    server = http_server(lambda request: response(503 if request.number // 5 in bad_repeats
                                                  else 200))
    result = longpole.run(plan(http_job(server.url, rate=50), duration="100ms", repeat=3),
                          status=status)
    assert {n for n, step in enumerate(result["steps"]) if step["broken_limits"]} == bad_repeats


class TestNothingIsLostAndNothingIsLeft:
    def test_a_step_is_on_disk_before_the_next_starts(self, longpole, http_server):
        path, saved = longpole.dir / "out.json", []

        def look_at_the_result(request):
            saved.append(len(json.loads(path.read_text())["steps"]) if path.exists() else 0)
            return response()

        job = http_job(http_server(look_at_the_result).url, rate=20)
        longpole.run(plan(job, duration="100ms", repeat=3), "-o", path)
        assert saved == [0, 0, 1, 1, 2, 2]

    def test_the_result_is_replaced_and_not_written_over(self, longpole):
        longpole.run(plan(http_job(rate=50), duration="100ms"), "-o", "out.json")
        earlier = (longpole.dir / "out.json").read_text()

        with open(longpole.dir / "out.json") as reader:
            longpole.run(plan(http_job(rate=50), duration="100ms"), "-o", "out.json")
            assert reader.read() == earlier
        assert (longpole.dir / "out.json").read_text() != earlier

    def test_a_run_leaves_only_its_result(self, longpole):
        result = longpole.run(plan(disk_job(type="randwrite", rate=100)))
        assert longpole.files() == [f"longpole-{result['run_id']}.json", "plan.yaml"]

    def test_files_in_the_storage_folder_are_left_alone(self, longpole, storage):
        names = ["0", "disk", "disk.0", "test-disk-0"]
        for name in names:
            (storage / name).write_text("precious")
        longpole.measure("disk", storage, "--type", "seqwrite", "--data-size", "4MiB",
                         "--limit", 100, "--duration", "50s")
        assert {path.name: path.read_text() for path in storage.iterdir()} == dict.fromkeys(
            names, "precious")


@pytest.mark.parametrize("command", ["run", "http"])
def test_secrets_reach_the_server_and_nothing_else(longpole, http_server, command):
    server = http_server()
    url = server.url.replace("//", "//alice:pass-s3cret@")
    if command == "run":
        job = http_job(url, headers=["Cookie: id=cookie-s3cret"])
        args = [longpole.plan(counted(job, 1))]
    else:
        args = [url, *ONE_REQUEST, "-H", "Cookie: id=cookie-s3cret"]
    outcome = longpole(command, *args, "-o", "out.json", "--html", "out.html")
    dry_run = longpole(command, *args, "--dry-run")

    credentials = base64.b64encode(b"alice:pass-s3cret").decode()
    assert server.requests[0].headers["cookie"] == "id=cookie-s3cret"
    assert server.requests[0].headers["authorization"] == f"Basic {credentials}"
    for text in (outcome.stdout, outcome.stderr, dry_run.stdout, dry_run.stderr,
                 *((longpole.dir / name).read_text() for name in ("out.json", "out.html"))):
        assert "s3cret" not in text and credentials not in text


def test_an_authorization_header_stays_out_of_the_result(longpole, http_server):
    server = http_server()
    outcome = longpole("http", server.url, *ONE_REQUEST, "-HAuthorization: Bearer s3cret", "--json")
    assert server.requests[0].headers["authorization"] == "Bearer s3cret"
    assert "s3cret" not in outcome.stdout + outcome.stderr
