"""Measures one row of the benchmark, as it comes and under `placectl run`."""

import sys
import unittest

import tables
import turns
from cells import ROWS, SCENES
from support import PLACECTL, use_two_cores

use_two_cores()
row = ROWS[sys.argv[1]]
print(f"{row.title}, on two cores, in requests a second, with {PLACECTL}")
print(f"{'':<18}{'plain':>8}{'placectl run':>14}{'gain':>7}")
for scene in map(SCENES.get, ("idle", "quota-1", "neighbour", "two-copies")):
    try:
        arms = turns.measure(row, scene, ["plain", "libplace"], rounds=5, seconds=0.4)["arms"]
    except unittest.SkipTest as reason:
        print(f"{scene.title:<18}skipped: {reason}")
        continue
    plain, placed = (tables.median(arms[name], "rate") for name in ("plain", "libplace"))
    gain = tables.ratio(arms["libplace"], arms["plain"])
    print(f"{scene.title:<18}{plain:8.1f}{placed:14.1f}{gain:7.2f}", flush=True)
