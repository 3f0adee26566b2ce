"""Reading a scaling result in the tests of its inputs."""

import json
import os
from pathlib import Path

import pytest

from .binary import REPOSITORY

DATA = Path(os.environ.get("LONGPOLE_SHARED", REPOSITORY.parent / "shared")).resolve() / "data"
needs_real_files = pytest.mark.skipif(not (DATA / "expected.json").exists(),
                                      reason=f"no {DATA}; set LONGPOLE_SHARED")


def expected(name):
    return json.loads((DATA / "expected.json").read_text())[name]


def by_path(result):
    """{"parent > child": operation}"""
    def walk(operations, above):
        for operation in operations:
            yield above + operation["name"], operation
            yield from walk(operation["children"], f"{above}{operation['name']} > ")
    return dict(walk(result["operations"], ""))


def lines_ms(result):
    """{path: (samples, intercept, slope)}, in milliseconds, to the nanosecond."""
    def ms(seconds):
        return None if seconds is None else round(seconds * 1000, 6)
    return {path: (operation["samples"], ms(operation["intercept_s"]), ms(operation["slope_s"]))
            for path, operation in by_path(result).items()}


def left_out(result):
    return result["inputs"][0]["records"]["left_out"]


def codes(result):
    return {warning["code"] for warning in result["warnings"]}


def scale_of(longpole, content, *flags, **options):
    """The result of `longpole scale` on a file with this text, or this value as JSON."""
    text = content if isinstance(content, str) else json.dumps(content)
    (longpole.dir / "input").write_text(text)
    return longpole.measure("scale", "input", *flags, **options)


def refusal(longpole, content, *flags):
    """The message with which `longpole scale` refuses such a file."""
    scale_of(longpole, content, *flags, status=2)
    return longpole("scale", "input", *flags, status=2).stderr


def totals_s(longpole, path, *flags):
    """{path: (samples, their sum)} of one file, from a flat line through three copies of it."""
    result = longpole.measure("scale", path, path, path, "--scale-values=1,2,3", *flags)
    return result, {
        name: (operation["samples"] // 3, operation["intercept_s"] * operation["samples"] / 3)
        for name, operation in by_path(result).items()}
