"""Markdown tables from measured cells."""

import math
import statistics
from collections.abc import Callable, Iterable

import targets
from cells import ARMS, ROWS, SCENES
from figures import (
    Turns,
    best_by_hand,
    best_fixed,
    median,
    percentile_99,
    ratio,
    ratios,
    tail_ratio,
)
from targets import resolved

COLUMNS = ["Runtime", "Scene", "Plain, requests/s", "libplace / plain", "Best by hand"]
COLUMNS += ["libplace / best", "A/A", "Target"]
LATENCY_COLUMNS = ["Runtime", "Scene", "Requests/s", "libplace, mean / 99th in ms"]
LATENCY_COLUMNS += ["Mean / best fixed", "A/A", "99th / best fixed", "A/A", "Target"]


def with_interval(ours: Turns, theirs: Turns) -> str:
    """The sign test's 95% interval of the median. Under 6 rounds it is only the range."""
    values = ratios(ours, theirs)
    count, cut = len(values), 0
    while sum(math.comb(count, i) for i in range(cut + 2)) <= 0.025 * 2**count:
        cut += 1
    return f"{ratio(ours, theirs):.2f} ({values[cut]:.2f} to {values[-1 - cut]:.2f})"


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def heading(columns: list[str]) -> str:
    return f"{line(columns)}\n|{'---|' * len(columns)}"


def titles(cell: dict) -> list[str]:
    """A runtime may not start as many threads as it is asked for, and then the title says so."""
    scene, ran = SCENES[cell["scene"]], cell.get("threads_that_ran", math.inf)
    note = f" (only {ran} ran)" if ran < (scene.asked or 0) else ""
    return [ROWS[cell["row"]].title, scene.title + note]


def verdicts(cell: dict) -> str:
    return "; ".join(f"{target.words}: {target.verdict()}" for target in targets.of_cell(cell))


def summary_line(cell: dict) -> str:
    arms, best = cell["arms"], best_by_hand(cell)
    gain, share = (with_interval(arms["libplace"], arms[name]) for name in ("plain", best))
    plain, control = median(arms["plain"], "rate"), ratio(arms["again"], arms[cell["repeated"]])
    return line(
        [*titles(cell), f"{plain:.1f}", gain, best, share, f"{control:.2f}", verdicts(cell)]
    )


def summary(cells: list[dict]) -> list[str]:
    return [heading(COLUMNS), *map(summary_line, cells)]


def by_arm(cells: list[dict]) -> list[str]:
    """Each arm as requests a second / 99th percentile in ms / CPU ms a request."""

    def figures(turns: Turns) -> str:
        tail, cpu = 1000 * percentile_99(turns), 1000 * median(turns, "cpu")
        return f"{median(turns, 'rate'):.1f} / {tail:.1f} / {cpu:.1f}"

    caption = "Requests a second / 99th percentile in ms / CPU ms a request"
    return arm_table(cells, caption, figures)


def arm_table(cells: list[dict], caption: str, figures: Callable[[Turns], str]) -> list[str]:
    names = [name for name in ARMS if any(name in cell["arms"] for cell in cells)]
    lines = [f"{caption}\n", heading([*COLUMNS[:2], *names])]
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


def latency_line(cell: dict) -> str:
    arms, texts = cell["arms"], []
    for target, speed in zip(targets.of_cell(cell), (ratio, tail_ratio), strict=True):
        texts.append(f"{1 / target.value:.2f} of {best_fixed(cell, speed)}")
        texts.append(f"{1 / target.control:.2f}")
    ours = latencies(arms["libplace"])
    return line([*titles(cell), f"{cell['offered']:.0f}", ours, *texts, verdicts(cell)])


def latencies(turns: Turns) -> str:
    mean = statistics.fmean(latency for turn in turns for latency in turn["latencies"])
    sign = "> " * any(turn["unserved"] for turn in turns)
    return f"{sign}{1000 * mean:.1f} / {1000 * percentile_99(turns):.1f}"


def latency_summary(cells: list[dict]) -> list[str]:
    return [heading(LATENCY_COLUMNS), *map(latency_line, cells)]


def latency_by_arm(cells: list[dict]) -> list[str]:
    caption = (
        "Mean / 99th percentile in ms from a request's arrival; > marks an arm that fell behind"
    )
    return arm_table(cells, caption, latencies)
