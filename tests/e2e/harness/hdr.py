"""HdrHistogram's files, written from the format's description, and its Java tools."""

import base64
import shutil
import struct
import subprocess
import zlib
from collections import Counter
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


def buckets(histogram):
    """{slot: count}, from the V2 encoding as HdrHistogram describes it."""
    plain = zlib.decompress(base64.b64decode(histogram["hdr"])[8:])
    payload = iter(plain[40:40 + struct.unpack(">I", plain[4:8])[0]])
    counts, slot = Counter(), 0
    for byte in payload:
        bits, shift = byte & 0x7F, 7
        while byte & 0x80:
            byte = next(payload)
            bits, shift = bits | (byte & 0x7F) << shift, shift + 7
        number = bits >> 1 ^ -(bits & 1)
        if number > 0:
            counts[slot] = number
        slot += -number if number < 0 else 1
    return counts


def samples(histogram):
    """Each sample as the top of its bucket, at three significant digits."""
    def top(slot):
        return slot if slot < 2048 else (slot % 1024 + 1025 << slot // 1024 - 1) - 1
    return [top(slot) for slot in buckets(histogram).elements()]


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
