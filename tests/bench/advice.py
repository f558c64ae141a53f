"""Follows doctor's advice in one cell: runs doctor, applies its first fix as printed, measures the
gain, and runs doctor again."""

import contextlib
import re
import signal
import time
from dataclasses import dataclass

from cells import ARMS, Arm, Row, Scene
from figures import ratio
from support import ctl_json
from turns import Engines

SETTLING, LOOK = 1.5, 2.3


@dataclass
class Outcome:
    before: dict | None  # doctor's first finding, if it has one
    gain: float | None = None  # None if that finding asks for no restart, or nothing was timed
    after: dict | None = None  # a finding that asks for yet another restart


def arm_for(fix: str) -> Arm | None:
    """None for a fix that concerns the machine or another program."""
    if count := re.fullmatch(r"# set it to (\d+)", fix):
        return Arm(threads=int(count[1]))
    if words := re.fullmatch(r"((?:\w+=\S+ )*)(placectl run -- )?COMMAND", fix):
        return Arm(env=dict(it.split("=") for it in words[1].split()), preloaded=bool(words[2]))
    return None


def examine(engines: Engines) -> list[dict]:
    engines.send(signal.SIGCONT)
    load = engines.inside.submit(engines.all_requests, time.monotonic() + SETTLING + LOOK)
    time.sleep(SETTLING)
    findings = ctl_json("doctor", engines.servers[0].pid)["findings"]
    load.result()
    engines.send(signal.SIGSTOP)
    return [finding for finding in findings if finding["pid"]]


def follow(row: Row, scene: Scene, rounds: int, seconds: float = 0.5) -> Outcome:
    with contextlib.ExitStack() as stack:
        plain = Engines(stack, row, scene, ARMS["plain"])
        with scene.neighbour():
            outcome = Outcome(next(iter(examine(plain)), None))
        if not (arm := outcome.before and arm_for(outcome.before["fix"])):
            return outcome
        fixed = Engines(stack, row, scene, arm, keeps_asking=True)
        stack.enter_context(scene.neighbour())
        outcome.after = next((it for it in examine(fixed) if arm_for(it["fix"])), None)
        for _ in range(rounds):
            for engines in fixed, plain:
                engines.take_turn(seconds, 0)
        outcome.gain = ratio(fixed.turns, plain.turns) if rounds else None
    return outcome


def describe(outcome: Outcome) -> list[str]:
    before, after = outcome.before, outcome.after
    return [
        f"{before['id']}: `{before['fix']}`" if before else "nothing",
        f"{outcome.gain:.2f}" if outcome.gain else "-",
        f"{after['id']}: `{after['fix']}`" if after else "no more",
    ]
