"""Sibling processes at a load that is too light for the sweep to see. The kernel says how many
threads compute, and who shares which memory."""

import contextlib
import os
import re
import time
import unittest
from pathlib import Path

import loads
from engines import program
from support import RUN, cpu_times, eventually, eventually_if_idle, read_until, started

# It works for 6 ms in every 60, beginning at the given millisecond. Each line of input is a
# statement for it to run.
WORKER = """import os, select, sys, time, torch
square, start = torch.ones(256, 256), int(sys.argv[1]) / 1000
print("ready", flush=True)
while True:
    if select.select([0], [], [], (start - time.monotonic()) % 0.06)[0]:
        exec(sys.stdin.readline() or "sys.exit()")
        continue
    end = time.monotonic() + 0.006
    while time.monotonic() < end:
        assert (square @ square)[0, 0] == 256"""
CHILDS_MAPS = (
    "os.fork() or (print(open('/proc/self/maps').read(), 'ready', sep='', flush=True), os._exit(0))"
)

# Runs a command as systemd does under SystemCallFilter=~@ipc.
HARDENED = """import ctypes, os, struct, sys
shmctl = {"x86_64": 31, "aarch64": 195}[os.uname().machine]
steps = (0x20, 0, 0, 0), (0x15, 0, 1, shmctl), (6, 0, 0, 0x80000000), (6, 0, 0, 0x7FFF0000)
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl, zero = ctypes.CDLL(None).prctl, ctypes.c_long(0)
assert not prctl(38, ctypes.c_long(1), zero, zero, zero)
assert not prctl(22, ctypes.c_long(2), struct.pack("HP", 4, ctypes.addressof(code)))
os.execvpe(sys.argv[1], sys.argv[1:], os.environ | {"INVOCATION_ID": "1"})"""


@contextlib.contextmanager
def worker(start=0, before=(), env=None):
    with started([*before, *RUN, program("torch", "python"), "-c", WORKER, start], env) as process:
        read_until(process, "ready")
        yield process


def tell(process, statement):
    print(statement, file=process.stdin, flush=True)


def width(process):
    """The threads with at least a third of the busiest one's CPU time."""
    before = cpu_times(process.pid)
    time.sleep(0.6)
    used = [now - before.get(tid, 0) for tid, now in cpu_times(process.pid).items()]
    return sum(each > max(used) / 3 for each in used)


def board(process):
    """The id of the System V segment that the process has attached, or None."""
    found = re.search(r" (\d+) +/SYSV", Path(f"/proc/{process.pid}/maps").read_text())
    return found and found[1]


def segments():
    heading, *rows = map(str.split, Path("/proc/sysvipc/shm").read_text().splitlines())
    return {row[1]: dict(zip(heading, row, strict=True)) for row in rows}


def await_sharing(first, second):
    eventually(lambda: board(first) and board(first) == board(second), 20)


class SiblingsTest(unittest.TestCase):
    def alone_requests_narrow_only_while_they_overlap(self):
        with worker() as first, worker(30) as second:
            await_sharing(first, second)
            eventually_if_idle(lambda: width(first) == width(second) == 2, 10)
            tell(second, "start = 0")
            eventually(lambda: width(first) == width(second) == 1, 10)
            second.kill()
            eventually_if_idle(lambda: width(first) == 2, 10)

    def alone_board_is_private_and_goes_with_its_last_process(self):
        with worker() as first, worker(30) as second:
            await_sharing(first, second)
            shared = board(first)
            self.assertEqual(segments()[shared]["perms"], "1600")
            tell(first, CHILDS_MAPS)
            maps = read_until(first, "ready")
            self.assertIn("libplace", maps)
            self.assertNotIn("SYSV", maps)
            first.kill()
            second.kill()
            eventually(lambda: shared not in segments(), 10)

    def test_service_that_may_not_share_memory_lives(self):
        with worker() as first, worker(30, ("python3", "-c", HARDENED)) as hardened:
            eventually(lambda: board(first), 20)
            self.assertTrue(width(hardened) and width(hardened))
            self.assertEqual((hardened.poll(), board(hardened)), (None, None))

    def test_strangers_share_no_board(self):
        with loads.quota(None) as cgroup, worker() as first, worker(20) as second:
            await_sharing(first, second)
            with worker(40, cgroup) as other:
                eventually(lambda: board(other), 20)
                self.assertNotEqual(board(other), board(first))
            with worker(40, env={"PLACE_THREADS": "steady"}) as other:
                self.assertTrue(width(other) and width(other))
                self.assertIsNone(board(other))
            for change in "os.nice(5)", *["os.setuid(65534)"] * (not os.geteuid()):
                with self.subTest(change), worker(40) as other:
                    await_sharing(first, other)
                    tell(other, change)
                    eventually(lambda: board(other) not in (None, board(first)), 20)
                    time.sleep(1.5)  # it searches again each second
                    self.assertNotEqual(board(other), board(first))
