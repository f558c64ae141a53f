"""Forks four ranks that set no variable, as multiprocessing does. Each asks for 8 threads of the 8
cores that they share."""

import ctypes
import os
import sys
import time


def decode():
    compute = ctypes.CDLL("/test/libggml-cpu.so").ggml_backend_compute
    graph = (ctypes.c_int * 16)(100, 2400, 1)  # struct graph: steps, microseconds, yields
    while True:
        compute(graph, 8, None)


def pins(pid):
    """The CPUs that the rank has a thread pinned to."""
    try:
        masks = [os.sched_getaffinity(int(tid)) for tid in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []
    return [cpu for mask in masks if len(mask) == 1 for cpu in mask]


def await_split(ranks, sizes):
    deadline = time.monotonic() + 80
    while time.monotonic() < deadline:
        found = [set(pins(rank)) for rank in ranks]
        if sorted(map(len, found)) == sizes and len(set().union(*found)) == 8:
            return
        time.sleep(0.2)
    sys.exit(f"the ranks are pinned to {found}")


ranks = [os.fork() or decode() for _ in range(4)]
await_split(ranks, [2, 2, 2, 2])
os.kill(ranks.pop(0), 9)
await_split(ranks, [2, 3, 3])
