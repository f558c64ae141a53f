"""Forks four ranks that set no variable, as multiprocessing does. All plan for the same CPU, and
must end up pinned to one each. Which that is, the kernel chooses."""

import ctypes
import os
import sys
import time


def launch():
    driver, job = ctypes.CDLL("/test/libcuda.so.1"), (ctypes.c_long * 16)()
    while True:
        driver.cuGraphLaunch(job, None)


ranks = [os.fork() or launch() for _ in range(4)]
deadline = time.monotonic() + 100
while time.monotonic() < deadline:
    masks = [os.sched_getaffinity(rank) for rank in ranks]
    if all(len(mask) == 1 for mask in masks) and len(set.union(*masks)) == len(ranks):
        sys.exit()
    time.sleep(0.1)
sys.exit(f"the ranks' masks are {masks}")
