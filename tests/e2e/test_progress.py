"""A terminal gets progress that is redrawn in place; anything else gets plain lines."""

import json
import re
import signal

from harness.plans import http_job, plan
from harness.terminal import Terminal

TWO_STEPS = plan(http_job(), duration="300ms", steps={"vary": "web.rate", "values": [100, 200]})
CONTROL = re.compile(r"[\r\x1b]")
XTERM = {"TERM": "xterm"}


def test_a_terminal_shows_the_step_while_it_runs(longpole):
    name = longpole.plan({**TWO_STEPS, "duration": "50s"})
    with Terminal() as terminal:
        process = longpole.start("run", name, stdout=terminal.fd, stderr=terminal.fd, env=XTERM)
        process.wait_until(lambda: len(re.findall(r"p99 +[\d.]+ ?.?s", terminal.text)) >= 3,
                           "three redraws with a p99")
        live = terminal.text
        process.signal(signal.SIGINT)
        process.wait(status=130)

    assert CONTROL.search(live)
    for part in (r"1/2|1 of 2", r"rate 100", r"[45]\d(\.\d)? ?s left", r"\d/s", r"errors"):
        assert re.search(part, live)


def test_live_progress_fits_a_narrow_terminal(longpole):
    """A line that wraps is not erased by the next redraw."""
    with Terminal(columns=30) as terminal:
        process = longpole.start("run", longpole.plan({**TWO_STEPS, "duration": "9s"}),
                                 stderr=terminal.fd, env=XTERM)
        process.wait_until(lambda: terminal.text.count(" left") >= 3, "three redraws")
        process.signal(signal.SIGINT)
        process.wait(status=130)

    pieces = re.split(r"[\r\n]", re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", terminal.text))
    live = [piece for piece in pieces if " left" in piece]
    assert live
    assert max(map(len, live)) <= 30


def test_a_pipe_gets_plain_lines(longpole):
    outcome = longpole("run", longpole.plan(TWO_STEPS), env=XTERM)

    assert not CONTROL.search(outcome.stdout + outcome.stderr)
    assert outcome.stderr.endswith("\n")
    assert re.search(r"rate 100.*\n(.*\n)*.*rate 200", outcome.stderr)


def test_a_dumb_terminal_gets_plain_lines(longpole):
    with Terminal() as terminal:
        longpole("run", longpole.plan(TWO_STEPS), stdout=terminal.fd, stderr=terminal.fd,
                 env={"TERM": "dumb"})
    assert "rate 200" in terminal.text
    assert not CONTROL.search(terminal.text)


def test_progress_stays_out_of_standard_output(longpole):
    with Terminal() as terminal:
        outcome = longpole("run", longpole.plan(TWO_STEPS), "--json", stderr=terminal.fd,
                           env=XTERM)
    assert len(json.loads(outcome.stdout)["steps"]) == 2
    assert "rate 200" in terminal.text
