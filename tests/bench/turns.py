"""Measures one cell. Every arm stays loaded, and the arms compute in short, shuffled turns, since a
shared machine's speed drifts within seconds."""

import contextlib
import math
import os
import random
import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import servers
from cells import ARMS, Arm, Row, Scene, by_hand
from shield import hide_other_engines
from support import RUN
from workload import timed_requests

LEAD_IN = (
    0.1  # not counted: a turn starts with cold caches, and with a whole period's quota unspent
)
TRIAL_ROUNDS, CONTENDER, HOPELESS, CLOSE_LOOK = 3, 0.9, 0.2, 20


def cpu_seconds(pid: int) -> float:
    """The clock of clock_getcpuclockid(3), which includes the threads that have ended."""
    return time.clock_gettime(~pid << 3 | 2)


class Engines:
    """An arm's processes. They are stopped between turns, or their spinning would slow the next.
    A stopped engine still shows itself to others, so each arm has a network namespace where that is
    allowed, and a thread in it to start and ask its servers."""

    def __init__(self, stack: contextlib.ExitStack, row: Row, scene: Scene, arm: Arm) -> None:
        self.row, self.scene, self.turns = row, scene, []
        before = (*stack.enter_context(scene.limit()), *RUN * arm.preloaded)
        serve = partial(row.serve, arm.threads or scene.asked, before, arm.env)
        self.inside = stack.enter_context(ThreadPoolExecutor(1, initializer=hide_other_engines))
        self.servers = list(
            self.inside.map(lambda _: stack.enter_context(serve()), range(scene.copies))
        )
        self.send(signal.SIGSTOP)

    def send(self, number: int) -> None:
        for server in self.servers:
            os.killpg(server.pid, number)

    def cpu(self) -> float:
        return sum(cpu_seconds(pid) for server in self.servers for pid in server.engine_pids())

    def requests(self, until: float, server: servers.Server) -> list[tuple[float, float]]:
        pace = (until, self.scene.pause, self.scene.load)
        if self.row.request:
            return timed_requests(partial(self.row.request, server), *pace)
        return server.requests(*pace)

    def all_requests(self, until: float) -> list[tuple[float, float]]:
        with ThreadPoolExecutor() as pool:
            return sum(pool.map(partial(self.requests, until), self.servers), [])

    def take_turn(self, seconds: float) -> None:
        """A request at either edge of the counted time counts by its share inside."""
        cpu, start = self.cpu(), time.monotonic() + LEAD_IN
        end = start + seconds
        self.send(signal.SIGCONT)
        spans = self.inside.submit(self.all_requests, end).result()
        self.send(signal.SIGSTOP)
        cycles = [(a, a + (b - a) / self.scene.load + self.scene.pause) for a, b in spans]
        done = sum(max(min(b, end) - max(a, start), 0) / (b - a) for a, b in cycles)
        latencies = [round(last - first, 6) for first, last in spans if last > start]
        cost = (self.cpu() - cpu) / len(spans)
        self.turns.append({"rate": done / seconds, "cpu": cost, "latencies": latencies})

    def rate(self) -> float:
        return statistics.median(turn["rate"] for turn in self.turns)


def measure(row: Row, scene: Scene, names: list[str], rounds: int, seconds: float) -> dict:
    """Returns each arm's turns, and the name of the arm that "again" repeats. An arm without
    libplace leaves early if it is well behind the best by hand, except in a close look."""
    seconds = scene.period * math.ceil(round(seconds / scene.period, 6))
    names = [name for name in names if name != "passive" or row.can_wait_passively]
    peers = [name for name in names if not ARMS[name].preloaded]
    with contextlib.ExitStack() as stack:
        start = partial(Engines, stack, row, scene)
        arms = {names[0]: start(ARMS[names[0]])}  # alone, since it may convert the model
        with ThreadPoolExecutor(2) as pool:
            arms |= zip(names[1:], pool.map(start, map(ARMS.get, names[1:])), strict=True)
        stack.enter_context(scene.neighbour())
        for arm in arms.values():
            arm.take_turn(0.2)
        repeated = max(by_hand(names), key=lambda name: arms[name].rate())
        arms["again"] = start(ARMS[repeated])
        arms["again"].take_turn(0.2)
        for arm in arms.values():
            arm.turns.clear()

        playing = list(arms)
        for played in range(1, rounds + 1):
            for name in random.sample(playing, len(playing)):
                arms[name].take_turn(seconds)
            if rounds >= CLOSE_LOOK:
                continue
            share = CONTENDER if played >= TRIAL_ROUNDS else HOPELESS
            floor = share * max(arms[name].rate() for name in by_hand(playing))
            behind = [name for name in peers if name != repeated and arms[name].rate() < floor]
            playing = [name for name in playing if name not in behind]
    return {"repeated": repeated, "arms": {name: arm.turns for name, arm in arms.items()}}
