"""Finds a place on a real disk, since the temporary folder is often in memory."""

import os
import subprocess
import tempfile


def on_disk_with_direct_io(folder):
    try:
        with tempfile.NamedTemporaryFile(dir=folder) as probe:
            os.close(os.open(probe.name, os.O_RDWR | os.O_DIRECT))
    except OSError:
        return False
    kind = subprocess.check_output(["stat", "--file-system", "--format=%T", folder], text=True)
    return kind.strip() not in ("tmpfs", "ramfs")
