"""Measures one cell. Every arm stays loaded, and the arms compute in short, shuffled turns, since a
shared machine's speed drifts within seconds."""

import contextlib
import itertools
import math
import os
import random
import signal
import statistics
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import servers
from cells import ARMS, Arm, Row, Scene, by_hand, count_for
from figures import percentile_99
from shield import hide_other_engines
from support import RUN, cpu_times
from workload import timed_requests

LEAD_IN = (
    0.1  # not counted: a turn starts with cold caches, and with a whole period's quota unspent
)
TRIAL_ROUNDS, CLOSE_LOOK = 3, 20
CONTENDER, HOPELESS, STUCK = 0.9, 0.2, 0.05
GRACE = 0.5  # after an open turn, for the requests that still wait


def cpu_seconds(pid: int) -> float:
    """The clock of clock_getcpuclockid(3), which includes the threads that have ended."""
    return time.clock_gettime(~pid << 3 | 2)


class Engines:
    """An arm's processes. They are stopped between turns, or their spinning would slow the next.
    A stopped engine still shows itself to others, so each arm has a network namespace where that is
    allowed, and a thread in it to start and ask its servers."""

    def __init__(
        self,
        stack: contextlib.ExitStack,
        row: Row,
        scene: Scene,
        arm: Arm,
        keeps_asking: bool = False,
    ) -> None:
        """With `keeps_asking`, a variable does not take the place of a count that the program
        sets."""
        self.row, self.scene, self.turns = row, scene, []
        before = (*stack.enter_context(scene.limit()), *RUN * arm.preloaded)
        count = (arm.threads or scene.asked) if keeps_asking else count_for(arm, scene)
        serve = partial(row.serve, count, before, arm.env)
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
        if self.scene.callers:
            return server.concurrent_requests(self.scene.callers, *pace)
        return server.requests(*pace)

    def all_requests(self, until: float) -> list[tuple[float, float]]:
        with ThreadPoolExecutor(len(self.servers)) as pool:
            return sum(pool.map(partial(self.requests, until), self.servers), [])

    def closed_turn(self, seconds: float) -> dict:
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
        return {"rate": done / seconds, "cpu": cost, "latencies": latencies}

    def open_turn(self, seconds: float, offered: float, seed: int) -> dict:
        """Each process has its own queue, whose arrivals depend only on the seed and the rate. A
        request that is never served counts with the time that it had waited. The turn's "rate" is
        the reciprocal of its mean latency, so that more is better here too."""
        count = len(self.servers)
        offsets = [arrivals(f"{seed}/{i}", offered / count, seconds) for i in range(count)]
        cpu = self.cpu()
        self.send(signal.SIGCONT)
        start = time.monotonic()
        queues = [[start + offset for offset in queue] for queue in offsets]
        deadline = max(queue[-1] for queue in queues) + GRACE
        with ThreadPoolExecutor(len(self.servers)) as pool:
            serve = partial(servers.Workload.scheduled_requests, deadline=deadline)
            ends = list(pool.map(serve, self.servers, queues))
        self.send(signal.SIGSTOP)
        latencies = [
            round(end - arrival, 6)
            for queue, served in zip(queues, ends, strict=True)
            for arrival, end in itertools.zip_longest(queue, served, fillvalue=deadline)
            if arrival >= start + LEAD_IN
        ]
        done = sum(map(len, ends))
        return {
            "rate": 1 / statistics.fmean(latencies),
            "cpu": (self.cpu() - cpu) / max(done, 1),
            "latencies": latencies,
            "unserved": sum(map(len, queues)) - done,
        }

    def take_turn(self, seconds: float, offered: float, seed: int = 0) -> None:
        turn = self.open_turn(seconds, offered, seed) if offered else self.closed_turn(seconds)
        self.turns.append(turn)

    def threads_that_ran(self) -> int:
        """How many threads of one process have used more CPU time than starting and stopping do."""
        pids = [pid for server in self.servers for pid in server.engine_pids()]
        return max(sum(used > 5e-4 for used in cpu_times(pid).values()) for pid in pids)

    def rate(self) -> float:
        return statistics.median(turn["rate"] for turn in self.turns)


def arrivals(seed: str, rate: float, seconds: float) -> list[float]:
    """The times of a Poisson process, from the lead-in's start. The counted part is never empty."""
    gaps, times = random.Random(seed), [0.0]
    while times[-1] < LEAD_IN + seconds:
        times.append(times[-1] + gaps.expovariate(rate))
    return times[1:-1] if times[-2] >= LEAD_IN else times[1:]


def capacity(arm: Engines) -> float:
    """The requests a second that all its processes serve when they never rest."""
    return statistics.median(arm.closed_turn(0.3)["rate"] for _ in range(3))


def behind(arms: dict[str, Engines], share: float) -> list[str]:
    """The arms without libplace that have less than this share of the best speed by hand. In an
    open loop they must be as far behind in the 99th percentile too."""
    tuned = [arms[name] for name in by_hand(arms)]
    peers = [name for name in arms if name in ARMS and not ARMS[name].preloaded]
    rate, tail = max(arm.rate() for arm in tuned), min(percentile_99(arm.turns) for arm in tuned)
    return [
        name
        for name in peers
        if arms[name].rate() < share * rate
        and (not arms[name].scene.offered or share * percentile_99(arms[name].turns) > tail)
    ]


def measure(row: Row, scene: Scene, names: list[str], rounds: int, seconds: float) -> dict:
    """Returns each arm's turns, and the name of the arm that "again" repeats. An arm without
    libplace leaves early if it is well behind the best by hand, except in a close look."""
    if (scene.callers and not row.takes_callers) or (scene.offered and not row.takes_arrivals):
        raise unittest.SkipTest("this row cannot take its requests in that way")
    seconds = scene.period * math.ceil(round(seconds / scene.period, 6))
    with contextlib.ExitStack() as stack:
        start = partial(Engines, stack, row, scene)
        alone = names[:1] if row.request else []  # the first such server may convert the model
        arms = {name: start(ARMS[name]) for name in alone}
        with ThreadPoolExecutor(2) as pool:
            others = names[len(alone) :]
            arms |= zip(others, pool.map(start, map(ARMS.get, others)), strict=True)
        stack.enter_context(scene.neighbour())
        offered = scene.offered and scene.offered * capacity(arms["1-thread"])
        warm_up = 0.5 if offered else 0.2
        for arm in arms.values():
            arm.take_turn(warm_up, offered)
        cell = {"offered": offered, "threads_that_ran": arms["plain"].threads_that_ran()}
        repeated = max(by_hand(names), key=lambda name: arms[name].rate())
        # An arm that takes seconds for a request keeps its warm-up as its only turn.
        stuck = [] if rounds >= CLOSE_LOOK else behind(arms, STUCK)
        stuck = [name for name in stuck if min(arms[name].turns[0]["latencies"]) > 1]
        arms["again"] = start(ARMS[repeated])
        arms["again"].take_turn(warm_up, offered)
        playing = {name: arm for name, arm in arms.items() if name not in stuck}
        for arm in playing.values():
            arm.turns.clear()

        for played in range(1, rounds + 1):
            for name in random.sample(list(playing), len(playing)):
                arms[name].take_turn(seconds, offered, played)
            if rounds < CLOSE_LOOK:
                for name in behind(playing, CONTENDER if played >= TRIAL_ROUNDS else HOPELESS):
                    if name != repeated:
                        del playing[name]
    return cell | {"repeated": repeated, "arms": {name: arm.turns for name, arm in arms.items()}}
