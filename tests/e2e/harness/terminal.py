"""A pseudo-terminal to run the binary on."""

import errno
import fcntl
import os
import pty
import struct
import termios
import threading


class Terminal:
    """Give `fd` to a process as its output. `text` grows as the process writes."""

    def __init__(self, columns=100):
        self._screen_side, self.fd = pty.openpty()
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        self._written = bytearray()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def text(self):
        return bytes(self._written).decode(errors="replace").replace("\r\n", "\n")

    def _read(self):
        try:
            while chunk := os.read(self._screen_side, 4096):
                self._written += chunk
        except OSError as error:
            if error.errno != errno.EIO:  # How Linux says that the other side has closed.
                raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        """Once the process has ended, this waits for the last of what it wrote."""
        os.close(self.fd)
        self._reader.join(10)
        os.close(self._screen_side)
