"""A running process's scratch files. They have no name, so only /proc shows them."""

import os
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def scratch_files(process, storage):
    """Opens, for reading, each file that the process holds in `storage`: {inode: file}."""
    with ExitStack() as stack:
        files = {}
        for link, target in process.open_files().items():
            if target.startswith(f"{storage}/"):
                with suppress(FileNotFoundError):
                    file = stack.enter_context(open(link, "rb", buffering=0))
                    files[os.fstat(file.fileno()).st_ino] = file
        yield files
