"""Waiting for an event instead of sleeping for a guess."""

import time

import pytest


def wait_until(condition, what, timeout=30):
    """Polls `condition` and returns its first true value; fails the test if none comes."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what}")
        time.sleep(0.01)
    return value
