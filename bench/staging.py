#!/usr/bin/python3
"""Times the staging and teardown of an east-west fleet against the same calls made one at a time.

    tests/lab/openstack-lab exec /usr/bin/python3 bench/staging.py [--pairs N] [--rounds N]

Outside the lab it needs --cloud and --image, and makes real resources there.
"""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import DEFAULT_BINARY, interleave, machine, markdown_table, ratios, run, spread


@dataclass(frozen=True)
class Times:
    staging_s: float
    teardown_s: float
    records: int


def measure(options: argparse.Namespace, concurrency: int) -> Times:
    plan = {
        "duration": "200ms",
        "jobs": [{"name": "web", "type": "http", "rate": 10, "parallelism": 1, "timeout": "30s"}],
        "limits": {"shortfall": "none"},
        "fleet": {"provider": "openstack", "cloud": options.cloud, "image": options.image,
                  "agents": options.pairs, "concurrency": concurrency, "timeout": "2min",
                  "servers": {"routers": options.routers}},
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "plan.yaml")
        path.write_text(json.dumps(plan))
        output = run([options.binary, "run", path, "--json", "-o", Path(folder, "result.json")])
    records = json.loads(output.stdout)["staging"]

    def span_s(teardown: bool) -> float:
        part = [record for record in records if record["teardown"] == teardown]
        return float(max(record["finish_s"] for record in part)
                     - min(record["start_s"] for record in part))
    return Times(span_s(False), span_s(True), len(records))


def main() -> None:
    in_lab = os.environ.get("OS_CLIENT_CONFIG_FILE", "").startswith("/run/lab/")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--binary", type=Path, default=DEFAULT_BINARY)
    parser.add_argument("--cloud", default="lab", required=not in_lab)
    parser.add_argument("--image", default="lab", required=not in_lab)
    parser.add_argument("--pairs", type=int, default=4)
    parser.add_argument("--routers", type=int, default=1, help="of the servers")
    parser.add_argument("--concurrency", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()

    samples = interleave({"together": partial(measure, options, options.concurrency),
                          "one at a time": partial(measure, options, 1)}, options.rounds)
    together, serial = samples["together"], samples["one at a time"]
    counts = {times.records for times in together + serial}
    if len(counts) > 1:
        print(f"the runs did not make the same calls: {sorted(counts)}", file=sys.stderr)

    rows = []
    for name in "staging", "teardown":
        ours, theirs = ([getattr(times, f"{name}_s") for times in side]
                        for side in (together, serial))
        rows.append([name.capitalize(), f"{spread(ours):.1f}", f"{spread(theirs):.1f}",
                     f"{ratios(theirs, ours):.2f}"])
    print(f"{options.pairs} pairs, {max(counts)} calls and waits; {machine()}\n")
    print(markdown_table(["", f"Concurrency {options.concurrency}, s", "One at a time, s",
                          "Times as fast"], rows))


if __name__ == "__main__":
    main()
