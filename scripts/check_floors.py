"""Checks that a folder of src/ includes only its own headers and those of lower floors.

    check_floors.py SRC_DIR
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Optional

FLOORS = {
    "cli": 7,
    "runner": 6,
    "fleet": 5,
    "stage": 4,
    "report": 4,
    "load": 4,
    "analysis": 4,
    "formats": 4,
    "model": 3,
    "stats": 2,
    "syntax": 2,
    "net": 2,
    "base": 1,
}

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
    if home not in FLOORS:
        yield f"{source}:1: {home} has no floor; see FLOORS in scripts/check_floors.py"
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
        if other != home and FLOORS.get(other, 0) >= FLOORS[home]:
            yield (f"{source}:{number}: {home} (floor {FLOORS[home]}) may not import "
                   f"from {other} (floor {FLOORS[other]})")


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
