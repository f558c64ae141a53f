"""The figures that come from a cell's turns."""

import math
import statistics
from collections.abc import Callable

from cells import ARMS, by_hand

Turns = list[dict]


def ratios(ours: Turns, theirs: Turns) -> list[float]:
    """Round by round, for as long as both took part."""
    return sorted(a["rate"] / b["rate"] for a, b in zip(ours, theirs, strict=False))


def ratio(ours: Turns, theirs: Turns) -> float:
    return statistics.median(ratios(ours, theirs))


def median(turns: Turns, key: str) -> float:
    return statistics.median(turn[key] for turn in turns)


def percentile_99(turns: Turns) -> float:
    latencies = sorted(latency for turn in turns for latency in turn["latencies"])
    return latencies[math.ceil(0.99 * len(latencies)) - 1]


def tail_ratio(ours: Turns, theirs: Turns) -> float:
    """Their 99th percentile over ours, in the rounds in which both took part."""
    rounds = min(len(ours), len(theirs))
    return percentile_99(theirs[:rounds]) / percentile_99(ours[:rounds])


def best_by_hand(cell: dict) -> str:
    arms = cell["arms"]
    return min(by_hand(arms), key=lambda name: ratio(arms["libplace"], arms[name]))


def best_fixed(cell: dict, speed: Callable[[Turns, Turns], float]) -> str:
    """The arm without libplace, plain included, against which libplace does worst."""
    arms = cell["arms"]
    fixed = [name for name in arms if name in ARMS and not ARMS[name].preloaded]
    return min(fixed, key=lambda name: speed(arms["libplace"], arms[name]))
