"""Checks that a folder of src/ includes only its own headers and those of lower layers.

    check_layers.py SRC_DIR
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Optional

# From the bottom up. docs/architecture.md gives each folder's job.
LAYERS = (
    "base", "stats", "text", "net", "result", "report", "plan", "command", "load", "engine",
    "workloads", "providers", "fleet", "web", "run", "scale", "tasks", "gate", "history",
    "compat", "cli",
)

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def folder_of(src: Path, path: Path) -> str:
    return path.resolve().relative_to(src.resolve()).parts[0]


def find_header(src: Path, source: Path, quote: str, name: str) -> Optional[Path]:
    """Searches as the compiler does. None for a system header, such as <net/if.h>."""
    for start in (source.parent, src) if quote == '"' else (src,):
        if (start / name).is_file():
            return start / name
    return None


def check_file(src: Path, source: Path) -> Iterator[str]:
    home = folder_of(src, source)
    if home not in LAYERS:
        yield f"{source}:1: {home} has no layer; see LAYERS in scripts/check_layers.py"
        return
    for number, line in enumerate(source.read_text().splitlines(), 1):
        match = INCLUDE.match(line)
        header = find_header(src, source, match[1], match[2]) if match else None
        if header is None:
            continue
        if not header.resolve().is_relative_to(src.resolve()):
            yield f"{source}:{number}: {header.name} is outside {src}"
            continue
        other = folder_of(src, header)
        if other not in LAYERS[:LAYERS.index(home) + 1]:
            yield f"{source}:{number}: {home} may not import from {other}, which is above it"


def main(src: Path) -> int:
    sources = sorted(src.rglob("*.[ch]"))
    faults = [fault for source in sources for fault in check_file(src, source)]
    if not sources:
        faults.append(f"{src}: no C files")
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
