"""The reference HdrHistogram, in Java, finds in each `hdr` the figures that stand beside it."""

import shutil
import subprocess
from pathlib import Path

import pytest

JAR = Path("/usr/share/java/hdrhistogram.jar")
ORACLE = Path(__file__).with_name("HdrOracle.java")
PERCENTILES = {
    "p50_ns": "50",
    "p90_ns": "90",
    "p95_ns": "95",
    "p99_ns": "99",
    "p99_9_ns": "99.9",
    "p99_99_ns": "99.99",
}

pytestmark = [
    pytest.mark.skipif(not JAR.exists(), reason=f"no {JAR} (libhdrhistogram-java)"),
    pytest.mark.skipif(not shutil.which("javac"), reason="no JDK (default-jdk-headless)"),
]


def histograms(value):
    """Every histogram in a part of a result, wherever it is."""
    if isinstance(value, dict) and "hdr" in value:
        yield value
    elif isinstance(value, (dict, list)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from histograms(part)


def ask_java(encodings):
    """The count and percentiles of each encoding, named as in a result."""
    answer = subprocess.run(
        ["java", "-cp", JAR, ORACLE, *PERCENTILES.values()],
        input="\n".join(encodings), capture_output=True, text=True, timeout=120,
    )
    assert answer.returncode == 0, answer.stderr
    for line in answer.stdout.splitlines():
        count, *values = map(int, line.split())
        yield {"count": count, **{key: value if count else None
                                  for key, value in zip(PERCENTILES, values)}}


@pytest.mark.parametrize("pacing", [
    ["--limit=10000", "--duration=50s"], ["--rate=40,1000", "--duration=300ms"],
], ids=["closed_loop", "at_a_rate"])
def test_java_decodes_every_histogram_to_the_same_figures(longpole, storage, pacing):
    # A busy machine may miss the rate, which is exit 1 or 4 and still a measurement.
    result = longpole.measure("disk", storage, "--data-size", "8M", *pacing, status=(0, 1, 4))
    found = list(histograms(result["steps"]))
    assert len(found) >= 3 and found[0]["count"] > 0

    ours = [{key: histogram[key] for key in ("count", *PERCENTILES)} for histogram in found]
    # Java knows no exact maximum, so it gives the top of the last bucket.
    assert ours == [
        {key: min(value, histogram["max_ns"]) if value and key != "count" else value
         for key, value in theirs.items()}
        for histogram, theirs in zip(found, ask_java(histogram["hdr"] for histogram in found))]
