"""Markdown tables from measured cells."""

import math
import statistics
from collections.abc import Iterable

from cells import ARMS, ROWS, SCENES, by_hand

Turns = list[dict]
NOISE = 0.03
COLUMNS = ["Runtime", "Scene", "Plain, requests/s", "libplace / plain", "Best by hand"]
COLUMNS += ["libplace / best", "A/A"]


def ratios(ours: Turns, theirs: Turns) -> list[float]:
    """Round by round, for as long as both took part."""
    return sorted(a["rate"] / b["rate"] for a, b in zip(ours, theirs, strict=False))


def ratio(ours: Turns, theirs: Turns) -> float:
    return statistics.median(ratios(ours, theirs))


def with_interval(ours: Turns, theirs: Turns) -> str:
    """The sign test's 95% interval of the median. Under 6 rounds it is only the range."""
    values = ratios(ours, theirs)
    count, cut = len(values), 0
    while sum(math.comb(count, i) for i in range(cut + 2)) <= 0.025 * 2**count:
        cut += 1
    return f"{ratio(ours, theirs):.2f} ({values[cut]:.2f} to {values[-1 - cut]:.2f})"


def median(turns: Turns, key: str) -> float:
    return statistics.median(turn[key] for turn in turns)


def percentile_99(turns: Turns) -> float:
    latencies = sorted(latency for turn in turns for latency in turn["latencies"])
    return latencies[math.ceil(0.99 * len(latencies)) - 1]


def control(cell: dict) -> float:
    return ratio(cell["arms"]["again"], cell["arms"][cell["repeated"]])


def resolved(cell: dict) -> bool:
    return abs(control(cell) - 1) <= NOISE


def best_by_hand(cell: dict) -> str:
    arms = cell["arms"]
    return min(by_hand(arms), key=lambda name: ratio(arms["libplace"], arms[name]))


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def heading(columns: list[str]) -> str:
    return f"{line(columns)}\n|{'---|' * len(columns)}"


def titles(cell: dict) -> list[str]:
    return [ROWS[cell["row"]].title, SCENES[cell["scene"]].title]


def summary_line(cell: dict) -> str:
    arms, best = cell["arms"], best_by_hand(cell)
    gain, share = (with_interval(arms["libplace"], arms[name]) for name in ("plain", best))
    noise = f"{control(cell):.2f}{'' if resolved(cell) else ', unresolved'}"
    return line([*titles(cell), f"{median(arms['plain'], 'rate'):.1f}", gain, best, share, noise])


def summary(cells: list[dict]) -> list[str]:
    return [heading(COLUMNS), *map(summary_line, cells)]


def by_arm(cells: list[dict]) -> list[str]:
    """Each arm as requests a second / 99th percentile in ms / CPU ms a request."""

    def figures(turns: Turns) -> str:
        tail, cpu = 1000 * percentile_99(turns), 1000 * median(turns, "cpu")
        return f"{median(turns, 'rate'):.1f} / {tail:.1f} / {cpu:.1f}"

    names = [name for name in ARMS if any(name in cell["arms"] for cell in cells)]
    lines = ["Requests a second / 99th percentile in ms / CPU ms a request\n"]
    lines.append(heading([*COLUMNS[:2], *names]))
    for cell in cells:
        arms = cell["arms"]
        lines.append(line(titles(cell) + [figures(arms[n]) if n in arms else "-" for n in names]))
    return lines


def grid(cells: list[dict]) -> list[str]:
    """A row for each runtime and a column for each scene."""

    def figures(cell: dict) -> str:
        arms = cell["arms"]
        gain, share = (ratio(arms["libplace"], arms[n]) for n in ("plain", best_by_hand(cell)))
        return f"{gain:.2f} ({share:.2f}){'' if resolved(cell) else ' ?'}"

    texts = {(cell["row"], cell["scene"]): figures(cell) for cell in cells}
    rows, scenes = (dict.fromkeys(cell[key] for cell in cells) for key in ("row", "scene"))
    return [
        "libplace / plain (libplace / best by hand); ? is unresolved\n",
        heading([COLUMNS[0], *(SCENES[scene].title for scene in scenes)]),
        *(line([ROWS[r].title, *(texts.get((r, s), "-") for s in scenes)]) for r in rows),
    ]
