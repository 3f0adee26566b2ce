#!/usr/bin/env python3
"""The service that scripts/demo measures, on loopback. It needs only Python.

    python3 examples/orders/service.py [--port N] [--log FILE] [--extra-query]

prints its URL and serves until it is stopped. It sleeps where a real service would work, so its
figures hardly depend on how fast or how busy the machine is:

    GET /order            takes one of 21 database connections for 100 ms: 210 a second at most
    GET /import?rows=N    checks, parses, deduplicates and stores N rows, and logs each part's time

--extra-query plants a regression: an order then takes twice as long.
"""

import argparse
import asyncio
import heapq
import re
import sys
import time
from contextlib import suppress
from typing import TextIO

CONNECTIONS = 21
QUERY_S = 0.1
EXTRA_QUERY_S = 0.1
ROWS_MAX = 2000


def import_costs_s(rows: int) -> dict[str, float]:
    """Deduplicating compares every pair of rows. Up to 1,000 rows, storing still takes longer."""
    return {"check_token": 0.08, "parse": 0.04 + 2e-4 * rows,
            "deduplicate": 0.04 + 3e-7 * rows * rows, "store": 0.04 + 6e-4 * rows}


class Service:
    def __init__(self, order_s: float, log: TextIO) -> None:
        self.order_s = order_s
        self.log = log
        self.free_at = [0.0] * CONNECTIONS  # A heap: when each connection is next free.
        self.imports = 0

    async def order(self) -> None:
        """Books a connection by the clock, so that waking late costs no capacity."""
        now = time.monotonic()
        done_at = max(now, self.free_at[0]) + self.order_s
        heapq.heapreplace(self.free_at, done_at)
        await asyncio.sleep(done_at - now)

    async def import_rows(self, rows: int) -> None:
        self.imports += 1
        fields = f"key={self.imports} scale={rows}"
        lines = [f"instrument: enter import {fields} at={time.time():.6f}"]
        for part, cost_s in import_costs_s(rows).items():
            lines.append(f"instrument: enter {part} {fields} at={time.time():.6f}")
            await asyncio.sleep(cost_s)
            lines.append(f"instrument: exit {part} {fields} at={time.time():.6f}")
        lines.append(f"instrument: exit import {fields} at={time.time():.6f}")
        print(*lines, sep="\n", file=self.log, flush=True)

    async def answer(self, path: bytes) -> bytes:
        rows = re.fullmatch(rb"/import\?rows=(\d{1,9})", path)
        if path == b"/order":
            await self.order()
        elif rows and int(rows[1]) <= ROWS_MAX:
            await self.import_rows(int(rows[1]))
        else:
            return b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
        return b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n"

    async def talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError, ConnectionError):
            while len(words := (await reader.readuntil(b"\r\n\r\n")).split()) > 1:
                writer.write(await self.answer(words[1]))
        writer.close()

    async def serve(self, port: int) -> None:
        server = await asyncio.start_server(self.talk, "127.0.0.1", port, backlog=1024)
        print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
        await server.serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=0, help="by default, a free one")
    parser.add_argument("--log", type=argparse.FileType("a"), default=sys.stderr)
    parser.add_argument("--extra-query", action="store_true")
    options = parser.parse_args()
    service = Service(QUERY_S + EXTRA_QUERY_S * options.extra_query, options.log)
    with suppress(KeyboardInterrupt):
        asyncio.run(service.serve(options.port))


if __name__ == "__main__":
    main()
