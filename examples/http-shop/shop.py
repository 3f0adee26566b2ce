#!/usr/bin/env python3
"""A small shop with logins, on a free port of loopback. It needs only Python.

    python3 examples/http-shop/shop.py longpole run examples/http-shop/plan.yaml

runs the command with the shop's URL in $SHOP, and then prints what the shop saw. With no command
it prints its URL and serves until interrupted. A user's password is the name backwards.
"""

import json
import os
import secrets
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Optional

ITEMS = 100
CHECKOUT_S = 0.02


class Shop(ThreadingHTTPServer):
    """`seen` counts replies by method, first segment and status; `orders` has (user, item)."""

    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.visits: dict[str, dict[str, Any]] = {}
        self.seen: Counter[tuple[str, str, int]] = Counter()
        self.orders: list[tuple[str, int]] = []
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # The head and the body go in one send.
    server: Shop

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def reply(self, status: int, document: Any, headers: Optional[dict[str, str]] = None) -> None:
        with self.server.lock:
            self.server.seen[self.command, "/" + self.path.split("/")[1], status] += 1
        body = json.dumps(document).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": str(len(body)),
                            **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def visit(self) -> Optional[dict[str, Any]]:
        return self.server.visits.get(self.headers.get("Cookie", "").removeprefix("visit="))

    def log_in(self, form: dict[str, Any]) -> None:
        name = str(form.get("user"))
        if form.get("password") != name[::-1]:
            return self.reply(401, {"error": "no such login"})
        key, token = secrets.token_hex(16), secrets.token_hex(16)
        self.server.visits[key] = {"user": name, "token": token, "cart": []}
        self.reply(200, {"auth": {"token": token}}, {"Set-Cookie": f"visit={key}; HttpOnly"})

    def do_GET(self) -> None:
        section, _, number = self.path[1:].partition("/")
        visit = self.visit()
        if section == "items" and number.isdecimal() and 1 <= int(number) <= ITEMS:
            self.reply(200, {"id": int(number), "price": 2.5 * int(number)})
        elif section == "receipt" and visit:
            self.reply(200, {"user": visit["user"], "items": visit["cart"]})
        else:
            self.reply(404, {"error": "not found"})

    def do_POST(self) -> None:
        try:
            form = dict(json.loads(self.rfile.read(int(self.headers["Content-Length"])) or "{}"))
        except (ValueError, TypeError):
            return self.reply(400, {"error": "expected a JSON object"})
        if self.path == "/login":
            return self.log_in(form)
        visit = self.visit()
        if not visit or self.headers.get("X-Token") != visit["token"]:
            self.reply(403, {"error": "log in first"})
        elif self.path == "/cart":
            visit["cart"].append(form.get("item"))
            self.reply(201, {"count": len(visit["cart"])})
        elif self.path == "/checkout":
            time.sleep(CHECKOUT_S)
            self.server.orders += [(visit["user"], item) for item in visit["cart"]]
            self.reply(303, {}, {"Location": "/receipt"})
        else:
            self.reply(404, {"error": "not found"})


def main(command: list[str]) -> int:
    shop, status = Shop(), 0
    with suppress(KeyboardInterrupt):
        if command:
            status = subprocess.call(command, env={**os.environ, "SHOP": shop.url})
        else:
            print(shop.url, flush=True)
            threading.Event().wait()
    print("\nThe shop saw:", file=sys.stderr)
    for (method, path, code), count in sorted(shop.seen.items()):
        print(f"{count:8}  {code} {method} {path}", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
