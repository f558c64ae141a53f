#!/usr/bin/env python3
"""Usage: shield.py COMMAND... Runs tests apart from whatever else the machine is doing.

libplace undoes a move that makes a thread wait, and shares the CPUs with the engines that it sees.
placectl finds processes by name. So where it is allowed, the command gets a cgroup that goes before
other programs, and namespaces in which it sees no other process.
"""

import contextlib
import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys

from loads import own_cpu_group, remove_group

WEIGHT = 30
CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1
# The shell stays, to wait for orphans. LLVM's OpenMP names a file in /dev/shm by its pid.
HIDE_PROCESSES = (
    *("unshare", "--pid", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'mount -t tmpfs shm /dev/shm && "$@"; exit', "sh"),
)


def hide_other_engines():
    if not ctypes.CDLL(None).unshare(CLONE_NEWNET):
        with socket.socket() as handle:
            fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


@contextlib.contextmanager
def precedence():
    group = own_cpu_group() / f"libplace-shield-{os.getpid()}"
    with contextlib.suppress(OSError):
        group.mkdir()
        name, usual = (
            ("cpu.shares", 1024) if (group / "cpu.shares").exists() else ("cpu.weight", 100)
        )
        (group / name).write_text(str(usual * WEIGHT))
        (group / "cgroup.procs").write_text("0")
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            (group.parent / "cgroup.procs").write_text("0")
        remove_group(group)


def main(command):
    hide_other_engines()
    if not subprocess.run([*HIDE_PROCESSES, "true"], capture_output=True).returncode:
        command = [*HIDE_PROCESSES, *command]
    with precedence():
        return subprocess.call(command) != 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
