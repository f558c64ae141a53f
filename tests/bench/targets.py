"""What libplace has to reach in each cell, and whether it did."""

from dataclasses import dataclass

import figures
from cells import ROWS, SCENES

MET, UNRESOLVED, MISSED = "met", "unresolved", "MISSED"
IDLE, BY_HAND, CLOSE, LATENCY = 0.98, 0.9, 0.95, 1.1
GGML = {"llama", "llama-prompt", "llama-gomp", "ollama", "whisper"}
PYTORCH_AND_NUMPY = {"pytorch", "pytorch-conda", "numpy", "numpy-mkl"}
# How far two runs of one arm may differ in a cell that counts as resolved.
NOISE = {"rate": 0.03, "mean": 0.05, "tail": 0.1}


@dataclass
class Target:
    """Every figure is a speed, so a latency counts by its reciprocal."""

    words: str
    value: float
    floor: float
    control: float  # the same figure between two runs of one arm
    noise: float

    def verdict(self) -> str:
        """In a noisy cell, only a shortfall beyond the noise is a miss, and nothing is met."""
        if abs(self.control - 1) <= self.noise:
            return MET if self.value >= self.floor else MISSED
        benefit = max(self.control, 1 / self.control)
        return MISSED if self.value * benefit < self.floor else UNRESOLVED


def floors(name: str, scene_name: str) -> dict[str, float]:
    """The least share of plain's rate, and of the best by hand, for a row in a scene."""
    row, scene = ROWS[name], SCENES[scene_name]
    if row.engine == "retrieval":
        return {"plain": IDLE} if scene.one_client else {"best": CLOSE}
    if scene.idle and row.engine != "http":
        return {"plain": 1 / 1.03 if name == "pytorch-tiny" else IDLE}
    close = name in GGML or (name in PYTORCH_AND_NUMPY and scene.crowded)
    found = {"best": CLOSE if close else BY_HAND}
    if row.engine == "stencil" or scene_name == "tenth-0.5":
        found["plain"] = CLOSE
    return found


def of_cell(cell: dict) -> list[Target]:
    arms = cell["arms"]
    ours, twins = arms["libplace"], (arms["again"], arms[cell["repeated"]])
    if SCENES[cell["scene"]].offered:
        return [
            Target(
                f"{key} within {LATENCY} of the best",
                speed(ours, arms[figures.best_fixed(cell, speed)]),
                1 / LATENCY,
                speed(*twins),
                NOISE[key],
            )
            for key, speed in (("mean", figures.ratio), ("tail", figures.tail_ratio))
        ]
    others = {"plain": arms["plain"], "best": arms[figures.best_by_hand(cell)]}
    return [
        Target(
            f"{floor:.2f} of {other}",
            figures.ratio(ours, others[other]),
            floor,
            figures.ratio(*twins),
            NOISE["rate"],
        )
        for other, floor in floors(cell["row"], cell["scene"]).items()
    ]


def resolved(cell: dict) -> bool:
    return all(abs(target.control - 1) <= target.noise for target in of_cell(cell))


def with_verdict(cells: list[dict], verdict: str) -> list[str]:
    return [
        f"{cell['row']}, {cell['scene']}: {target.words}"
        for cell in cells
        for target in of_cell(cell)
        if target.verdict() == verdict
    ]
