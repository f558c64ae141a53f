"""The shape of the Python workloads: a prompt phase and a decode phase, timed or without end."""

import select
import sys
import time
import zlib


def repeat(step, seconds):
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        step()
        count += 1
    return count / elapsed


def main(prompt, decode):
    """Both return an array, the same at every call. Each line of stdin has them timed again."""
    checksum = zlib.crc32(prompt().tobytes() + decode().tobytes())
    repeat(decode, 1)
    if "--forever" in sys.argv:
        print("ready", flush=True)
        while not select.select([sys.stdin], [], [], 0)[0]:
            repeat(decode, 0.1)
    while True:
        print(f"prefill {1000 / repeat(prompt, 0.2):.3f} ms")
        print(f"decode {repeat(decode, 0.15):.2f} tok/s\nchecksum {checksum:x}\nready", flush=True)
        if not sys.stdin.readline():
            return
