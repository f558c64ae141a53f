#!/usr/bin/env python3
"""Usage: shield.py [--once] COMMAND... Runs tests apart from whatever else the machine is doing.

libplace undoes a move that makes a thread wait, and shares the CPUs with the engines that it sees.
So where it is allowed, the command gets a cgroup that goes before other programs, and a network
namespace in which it sees no other engine.

If it fails all the same, and the kernel says that other programs or the hypervisor had its CPUs, it
is run again. A failure on CPUs that it had to itself is final, and so is any with --once, which is
for the tests that hunt for races.
"""

import contextlib
import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys
import time

from loads import own_cpu_group, remove_group
from support import idle_seconds

ATTEMPTS, BUSY_CPUS, WEIGHT = 3, 0.05, 30
CLONE_NEWNET, PR_SET_CHILD_SUBREAPER, SIOCSIFFLAGS, IFF_UP = 0x40000000, 36, 0x8914, 1
LIBC = ctypes.CDLL(None)


def hide_other_engines():
    if not LIBC.unshare(CLONE_NEWNET):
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


def seconds_of_others():
    """A counter of the time in which our CPUs were neither idle nor ours."""
    return len(os.sched_getaffinity(0)) * time.monotonic() - idle_seconds() - sum(os.times()[:4])


def attempt(command):
    """The exit status, and how many CPUs others used meanwhile."""
    start, before = time.monotonic(), seconds_of_others()
    with subprocess.Popen(command) as tests:
        # An orphan's time counts as ours only once we have waited for it.
        while (ended := os.wait())[0] != tests.pid:
            pass
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return ended[1], (seconds_of_others() - before) / max(1, time.monotonic() - start)


def main(words):
    once = words[0] == "--once"
    LIBC.prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    hide_other_engines()
    with precedence():
        for left in reversed(range(1 if once else ATTEMPTS)):
            status, others = attempt(words[once:])
            if not status or not left or others < BUSY_CPUS:
                break
            print(f"Repeating, since others used {others:.2f} of its CPUs.", flush=True)
    return status != 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
