"""A faulty link between two ports of a bridge, for kernels without netem. Run it in the router's
namespace as `relay.py FROM TO FAULTS`. It prints a line when it is ready.

Packets of FAULTS["size"] bytes that come from FROM are numbered as they come, from 0. It reads
nothing of their payload. FAULTS["delay"] holds each for so many seconds, and these are lists of
numbers: "drop", "copy", "shorten", "swap" (goes after the next) and "hold" (goes after
FAULTS["held"] seconds). With "cut", nothing at all passes after that number, for FAULTS["cut_for"]
seconds or for ever. All else passes at once.
"""

import heapq
import itertools
import json
import select
import socket
import subprocess
import sys
import time
from contextlib import suppress

ETH_P_IP = 0x0800
UDP_AT = 14 + 20


def open_port(name):
    subprocess.run(["ip", "link", "set", name, "nomaster"], check=True)
    port = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    port.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
    port.bind((name, ETH_P_IP))
    return port


def read_frame(port):
    """A veth leaves the UDP checksum undone, and 0 says that there is none."""
    frame = port.recv(65536)
    is_udp = frame[23] == socket.IPPROTO_UDP
    return frame[:UDP_AT + 6] + bytes(2) + frame[UDP_AT + 8:] if is_udp else frame


def shorten(frame):
    """Takes a byte off the end. The IP header's checksum rises as its length falls."""
    frame = bytearray(frame[:-1])
    for at, change in ((16, -1), (24, 1), (UDP_AT + 4, -1)):
        value = int.from_bytes(frame[at:at + 2], "big") + change
        frame[at:at + 2] = (value % 0xffff).to_bytes(2, "big")
    return bytes(frame)


def relay(near, far, faults):
    queue, order, number, swapped = [], itertools.count(), -1, []
    mended_at = None
    while True:
        wait = max(queue[0][0] - time.monotonic(), 0) if queue else None
        for port in select.select([near, far], [], [], wait)[0]:
            frame = read_frame(port)
            if number >= faults.get("cut", float("inf")):
                mended_at = mended_at or time.monotonic() + faults.get("cut_for", float("inf"))
                if time.monotonic() < mended_at:
                    continue
            if port is far or len(frame) != UDP_AT + 8 + faults["size"]:
                (near if port is far else far).send(frame)
                continue
            number += 1
            if number in faults.get("shorten", []):
                frame = shorten(frame)
            if number in faults.get("swap", []):
                swapped.append(frame)
            elif number not in faults.get("drop", []):
                delay = faults["held"] if number in faults.get("hold", []) else faults["delay"]
                for each in [frame] * (1 + (number in faults.get("copy", []))) + swapped:
                    heapq.heappush(queue, (time.monotonic() + delay, next(order), each))
                swapped = []
        while queue and queue[0][0] <= time.monotonic():
            far.send(heapq.heappop(queue)[2])


if __name__ == "__main__":
    ports = [open_port(name) for name in sys.argv[1:3]]
    print("ready", flush=True)
    with suppress(OSError):  # The ports go when the run ends.
        relay(*ports, json.loads(sys.argv[3]))
