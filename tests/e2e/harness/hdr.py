"""HdrHistogram's files, written from the format's description, and its Java tools."""

import base64
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import pytest

JAR = Path("/usr/share/java/hdrhistogram.jar")
needs_java = pytest.mark.skipif(
    not (JAR.exists() and shutil.which("javac")),
    reason="needs libhdrhistogram-java and default-jdk-headless")


def encode(counts):
    """{value: count} in the V1 encoding. Values are below 2048, where a slot is its value."""
    payload = b"".join(struct.pack(">q", counts.get(v, 0)) for v in range(max(counts) + 1))
    header = struct.pack(">IIIIqqd", 0x1C849381, len(payload), 0, 3, 1, 1 << 40, 1)
    packed = zlib.compress(header + payload)
    return base64.b64encode(struct.pack(">II", 0x1C849382, len(packed)) + packed).decode()


def interval(start, length, counts, tag=None):
    return f"{f'Tag={tag},' if tag else ''}{start:.3f},{length:.3f},0.001,{encode(counts)}"


def write_log(longpole, name, *lines, start=1_700_000_000):
    heading = [f"#[StartTime: {start:.3f} (seconds since epoch)]"] if start else []
    (longpole.dir / name).write_text("".join(f"{line}\n" for line in (*heading, *lines)))
    return name


def java(*args):
    answer = subprocess.run(
        ["java", "-cp", JAR, *args], capture_output=True, text=True, timeout=120)
    assert answer.returncode == 0, answer.stderr
    return answer.stdout


def java_listing(path, *args):
    """HistogramLogProcessor's listing, without the comments above it."""
    text = java("org.HdrHistogram.HistogramLogProcessor", "-i", path, *args)
    return text[text.index("       Value"):]
