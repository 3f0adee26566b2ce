"""Runs a program with chosen system calls failing with EPERM, as a container's filter does.

    python3 seccomp.py io_uring_setup,io_setup PROGRAM [ARGUMENT]...
"""

import ctypes
import errno
import os
import platform
import signal
import struct
import sys

IO_URING_CALLS = {"io_uring_setup": 425, "io_uring_enter": 426, "io_uring_register": 427}
CALLS = {
    "x86_64": {"io_setup": 206, **IO_URING_CALLS},
    "aarch64": {"io_setup": 0, **IO_URING_CALLS},
    "riscv64": {"io_setup": 0, **IO_URING_CALLS},
}.get(platform.machine())

PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
BPF_LOAD_WORD, BPF_JUMP_IF_EQUAL, BPF_RETURN = 0x20, 0x15, 0x06
SECCOMP_RET_ERRNO, SECCOMP_RET_ALLOW = 0x0005_0000, 0x7FFF_0000

libc = ctypes.CDLL(None, use_errno=True)


class FilterProgram(ctypes.Structure):
    _fields_ = [("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p)]


def launcher(names):
    """What to put before a command to run it without these calls. It keeps its process id."""
    return [sys.executable, "-I", __file__, ",".join(names)] if names else []


def io_uring_refusal():
    """Why this process cannot have an io_uring, or None if it can."""
    parameters = ctypes.create_string_buffer(120)
    fd = libc.syscall(IO_URING_CALLS["io_uring_setup"], 1, parameters)
    if fd < 0:
        return os.strerror(ctypes.get_errno())
    os.close(fd)
    return None


def instruction(code, operand, skip_if_false=0):
    return struct.pack("HBBI", code, 0, skip_if_false, operand)


def prctl(*args):
    if libc.prctl(*(ctypes.c_ulong(arg) for arg in (*args, 0, 0, 0)[:5])) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def forbid(names):
    code = [instruction(BPF_LOAD_WORD, 0)]  # The call's number comes first in seccomp_data.
    for name in names:
        code.append(instruction(BPF_JUMP_IF_EQUAL, CALLS[name], skip_if_false=1))
        code.append(instruction(BPF_RETURN, SECCOMP_RET_ERRNO | errno.EPERM))
    code.append(instruction(BPF_RETURN, SECCOMP_RET_ALLOW))
    program = FilterProgram(len(code), b"".join(code))
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(program))


if __name__ == "__main__":
    forbid(sys.argv[1].split(","))
    # Python ignores these two, and an ignored signal stays so across exec.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(sys.argv[2], sys.argv[2:])
