"""Draws mean latency against load as an SVG picture. It has no background, and its colours read on
both a light and a dark page."""

import math
import statistics

from cells import ROWS, SCENES

LINES = {  # each arm's label, colour and dashes
    "plain": ("All threads (the default)", "#e5534b", "2 5"),
    "1-thread": ("One thread a worker", "#b8860b", "9 5"),
    "libplace": ("libplace", "#2f81f7", "none"),
}
GREY = "#7d8590"
LEFT, RIGHT, TOP, BOTTOM = 55, 510, 55, 320


def mean_ms(cell: dict, arm: str) -> float:
    return 1000 * statistics.fmean(it for turn in cell["arms"][arm] for it in turn["latencies"])


def text(x: float, y: float, words: object, anchor: str = "start", colour: str = GREY) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def draw(cells: list[dict]) -> str:
    """Of the first row that has cells with an open loop. A line that leaves the picture is cut."""
    cells = [cell for cell in cells if SCENES[cell["scene"]].offered]
    if not cells:
        raise SystemExit("--chart needs cells of the scenes that begin with load-")
    loads = {SCENES[it["scene"]].offered: it for it in cells if it["row"] == cells[0]["row"]}
    loads = dict(sorted(loads.items()))
    highest = 1.4 * max(mean_ms(cell, "1-thread") for cell in loads.values())
    step = next(it for it in (1, 2, 5, 10, 20, 50, 100, 1000) if highest / it <= 7)
    highest = step * math.ceil(highest / step)

    def place(load: float, latency: float) -> tuple[float, float]:
        return LEFT + (RIGHT - LEFT) * load / max(loads), BOTTOM - (
            BOTTOM - TOP
        ) * latency / highest

    title = f"Mean latency in ms of two {ROWS[cells[0]['row']].title} workers on 2 CPUs"
    parts = [text(15, 25, f"{title}; lower is better")]
    for latency in range(0, highest + 1, step):
        _, y = place(0, latency)
        parts.append(f'<path d="M{LEFT} {y:.0f}H{RIGHT}" stroke="{GREY}" opacity=".35"/>')
        parts.append(text(LEFT - 8, y + 5, latency, "end"))
    parts += [text(place(load, 0)[0], BOTTOM + 20, f"{load:.0%}", "middle") for load in loads]
    axis = "Load, as a share of what one thread a worker can serve"
    parts.append(text((LEFT + RIGHT) / 2, BOTTOM + 45, axis, "middle"))
    for i, (arm, (label, colour, dashes)) in enumerate(LINES.items()):
        points = [place(load, mean_ms(cell, arm)) for load, cell in loads.items()]
        pen = f'stroke="{colour}" stroke-width="2.5" stroke-dasharray="{dashes}" fill="none"'
        path = "L".join(f"{x:.1f} {y:.1f}" for x, y in points)
        parts.append(f'<path d="M{path}" {pen} stroke-linecap="round" clip-path="url(#plot)"/>')
        dots = [(x, y) for x, y in points if y >= TOP]
        parts += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{colour}"/>' for x, y in dots]
        y = TOP + 10 + 26 * i
        parts.append(f'<path d="M{RIGHT + 20} {y}h28" {pen}/>')
        parts.append(text(RIGHT + 55, y + 5, label, colour=colour))
    plot = f'<rect x="0" y="{TOP}" width="{RIGHT + 5}" height="{BOTTOM}"/>'
    return "\n".join(
        [
            '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 750 380" width="750"'
            ' font-family="sans-serif" font-size="14">',
            f'<clipPath id="plot">{plot}</clipPath>',
            *parts,
            "</svg>\n",
        ]
    )
