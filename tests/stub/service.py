"""A GPU service in the shape of vLLM's. It knows nothing of libplace.

An API process tokenizes prompts on a pool of threads. A scheduler and the ranks pass each step of
decoding through shared memory, which they poll with sched_yield. The first rank spins until the
stand-in GPU is done, as CUDA does by default.
"""

import argparse
import ctypes
import hashlib
import mmap
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import torch
from support import BUILD

SCHEDULING, LAUNCHING, ON_GPU = 0.0003, 0.001, 0.003  # seconds in each step
PROMPT_PERIOD, PROMPT = 0.1, [bytes(1 << 19)] * 32

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--ranks", type=int, default=2)
parser.add_argument("--tokenizers", type=int, default=32, help="threads in the API's pool")
parser.add_argument("--tokens", type=int, default=250)
parser.add_argument("--sleep", action="store_true", help="poll with short sleeps, as a patch would")
options = parser.parse_args()
WARM_UP = 100
STEPS = range(1, WARM_UP + options.tokens + 1)
# The scheduler's latest step, and then the latest that each rank has finished.
steps = memoryview(mmap.mmap(-1, 4096)).cast("q")


def poll(slot, step):
    while steps[slot] < step:
        time.sleep(1e-4) if options.sleep else os.sched_yield()


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def run_rank(slot):
    driver, job = ctypes.CDLL(BUILD / "stand-in/libcuda.so.1"), (ctypes.c_long * 16)()
    driver.cuInit(0)
    for step in STEPS:
        poll(0, step)
        done = time.monotonic() + ON_GPU
        compute(LAUNCHING)
        driver.cuGraphLaunch(job, None)
        while slot == 1 and time.monotonic() < done:
            pass
        steps[slot] = step


def run_scheduler(_):
    threading.Thread(target=threading.Event().wait, daemon=True).start()  # for its sockets
    times, state = [], torch.zeros(1)
    for step in STEPS:
        compute(SCHEDULING)
        state += step
        steps[0] = step
        for slot in range(1, options.ranks + 1):
            poll(slot, step)
        times.append(time.monotonic())
    gaps = torch.tensor(times[WARM_UP - 1 :], dtype=torch.float64).diff()
    print(f"decode {1 / gaps.mean():.2f} tok/s\np99 {1e3 * gaps.quantile(0.99):.3f} ms")
    print(f"checksum {int(state):x}", flush=True)


def start(role, slot):
    if not (child := os.fork()):
        role(slot)
        os._exit(0)
    return child


children = [start(run_rank if slot else run_scheduler, slot) for slot in range(options.ranks + 1)]
with ThreadPoolExecutor(options.tokenizers) as pool:
    while steps[0] < STEPS[-1]:
        list(pool.map(hashlib.sha256, PROMPT))
        time.sleep(PROMPT_PERIOD - time.monotonic() % PROMPT_PERIOD)
assert not any(os.waitpid(child, 0)[1] for child in children)
