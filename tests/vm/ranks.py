"""Forks four ranks that set no variable, as multiprocessing does, and then kills one."""

import ctypes
import os
import sys
import time


def launch():
    driver, job = ctypes.CDLL("/test/libcuda.so.1"), (ctypes.c_long * 16)()
    while True:
        driver.cuGraphLaunch(job, None)


def await_pins(ranks, count):
    """Waits until `count` ranks are pinned, each to a core of its own, and returns them."""
    deadline = time.monotonic() + 80
    while time.monotonic() < deadline:
        masks = {rank: os.sched_getaffinity(rank) for rank in ranks}
        cores = {rank: min(mask) // 2 for rank, mask in masks.items() if len(mask) == 1}
        if len(set(cores.values())) == len(cores) == count:
            return list(cores)
        time.sleep(0.1)
    sys.exit(f"the ranks' masks are {masks}")


ranks = [os.fork() or launch() for _ in range(4)]
for rank in await_pins(ranks, 4):
    os.kill(rank, 9)

# On three cores one rank has none, until it takes over that of a rank that is killed.
os.sched_setaffinity(0, range(6))
ranks = [os.fork() or launch() for _ in range(4)]
killed = await_pins(ranks, 3)[0]
os.kill(killed, 9)
await_pins(set(ranks) - {killed}, 3)
