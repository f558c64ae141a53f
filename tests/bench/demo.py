"""Measures one row of the benchmark, as it comes and under `placectl run`."""

import sys
import unittest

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
    # The row is the round with the median gain, so that the gain is the ratio of its two rates.
    pairs = [(a["rate"], b["rate"]) for a, b in zip(arms["plain"], arms["libplace"], strict=True)]
    middle = sorted(pairs, key=lambda pair: pair[1] / pair[0])[len(pairs) // 2]
    plain, placed = (f"{rate:.{1 if rate >= 10 else 3}f}" for rate in middle)
    gain = float(placed) / float(plain)
    print(f"{scene.title:<18}{plain:>8}{placed:>14}{gain:7.2f}", flush=True)
