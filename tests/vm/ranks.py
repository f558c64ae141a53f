"""Usage: ranks.py [SECONDS]. Forks four ranks that no launcher numbers, as multiprocessing does.

With no argument, the machine has no GPUs. All ranks plan for the same CPU, and must end up pinned
to one each. With an argument, each rank has a GPU of the machine in PLACE_SYSROOT, and must keep a
core near it for that long.
"""

import ctypes
import os
import sys
import time

ADDRESSES = [f"0000:0{bus}:00.0" for bus in range(1, 5)]


def launch(address):
    if sys.argv[1:]:
        os.environ["STAND_IN_GPU"] = address
    driver, job = ctypes.CDLL("/test/libcuda.so.1"), (ctypes.c_long * 16)()
    while True:
        driver.cuGraphLaunch(job, None)


def masks():
    return [os.sched_getaffinity(rank) for rank in ranks]


def are_apart(found):
    return all(len(mask) == 1 for mask in found) and len(set.union(*found)) == len(found)


ranks = [os.fork() or launch(address) for address in ADDRESSES]
deadline = time.monotonic() + 100
# As the emulated machine starts, its kernel can make a rank wait, and libplace then drops that pin
# for a second. So the ranks count as settled once 20 checks in a row have found them apart.
checks_passed = 0
while checks_passed < 20:
    checks_passed = checks_passed + 1 if are_apart(masks()) else 0
    if time.monotonic() > deadline:
        sys.exit(f"the ranks' masks are {masks()}")
    time.sleep(0.1)
deadline = time.monotonic() + float(sys.argv[1] if sys.argv[1:] else 0)
while time.monotonic() < deadline:
    if (found := masks()) != [{0}, {4}, {8}, {12}]:
        sys.exit(f"with {deadline - time.monotonic():.0f} s to go, the masks are {found}")
    time.sleep(0.1)
