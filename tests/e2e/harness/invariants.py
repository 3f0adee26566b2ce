"""What must be true of every load result, whatever the test that made it was about."""

PERCENTILES = ("p50_ns", "p90_ns", "p95_ns", "p99_ns", "p99_9_ns", "p99_99_ns")
OUTCOMES = ("due", "failed", "timed_out", "unsent", "errors", "sent_in_window")


def check_percentiles(value):
    """In what this build writes, no percentile is above its maximum."""
    if isinstance(value, dict) and value.get("hdr") and value["count"]:
        assert value[PERCENTILES[-1]] <= value["max_ns"]
    elif isinstance(value, (dict, list)):
        for part in value.values() if isinstance(value, dict) else value:
            check_percentiles(part)


def check_result(result):
    assert result["format"] == "longpole-result"
    assert result["version"] == 1
    assert result["status"] in ("complete", "incomplete", "interrupted")
    if result["kind"] == "load":
        for step in result["steps"]:
            for row in step["jobs"]:
                check_row(row, merged="inputs" in result)


def check_outcomes(row):
    assert row["due"] == row["ok"] + row["failed"] + row["timed_out"] + row["unsent"]
    assert row["latency"]["count"] == row["ok"] + row["timed_out"] + row["unsent"]
    assert sum(row["errors"].values()) == row["failed"]
    assert row["sent_in_window"] <= row["due"] - row["unsent"]


def check_row(row, merged=False):
    """Only what was merged from another tool's file may leave its outcomes unknown, and then all
    of them."""
    unknown = merged and row["due"] is None
    if unknown:
        assert all(row[key] is None for key in OUTCOMES)
    else:
        check_outcomes(row)
        assert row["service"]["count"] == row["ok"] + row["timed_out"]
    if not unknown or row["service"] is not None:
        check_histogram(row["service"])

    for parts in filter(None, (row.get("requests"), row.get("phases"))):
        for key in ("due", "ok", "failed", "timed_out", "unsent"):
            assert merged or sum(part[key] for part in parts) == row[key], "a row is their total"
        for part in parts:
            check_outcomes(part)
            check_histogram(part["latency"])
            if part.get("service"):
                assert part["service"]["count"] == part["ok"] + part["timed_out"]
                check_histogram(part["service"])
        if not merged and all(part.get("service") for part in parts):
            assert sum(int(part["service"]["sum_ns"]) for part in parts) == int(
                row["service"]["sum_ns"]), "and so is its service"

    sources = row["sources"]
    assert sum(source["ok"] for source in sources) == row["ok"]
    assert sum(source["latency"]["count"] for source in sources) == row["latency"]["count"]

    for histogram in (row["latency"], *(s["latency"] for s in sources)):
        check_histogram(histogram)


def check_histogram(histogram):
    rising = [histogram[key] for key in ("min_ns", *PERCENTILES)]
    if histogram["count"] == 0:
        assert {*rising, histogram["mean_ns"], histogram["max_ns"]} == {None}, "unknown is null"
    else:
        assert rising == sorted(rising)
        assert rising[-1] <= histogram["max_ns"] * (1 + 1 / 1024)  # Old files reach that.
        assert histogram["min_ns"] <= histogram["mean_ns"] <= histogram["max_ns"]
