"""Real engines on two CPUs under each load: `placectl run` against tuning them by hand."""

import contextlib
import os
import random
import signal
import statistics
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import loads
import rounds
import servers
from arms import TWO, on_two_cpus
from support import PLACECTL

PHASES = ("prompt", "decode")
COUNTS = {"1 thread": 1, "2 threads": 2}
# A shared machine's speed drifts by a fifth within seconds, so turns are short and many.
DECODE_SECONDS, TURNS_PER_ROUND, PEER_TURNS = 0.15, 3, 3
HOPELESS_SECONDS = 2  # an arm whose first turn takes this long gets no other


@dataclass
class Load:
    limit: object = partial(contextlib.nullcontext, ())
    neighbour: object = contextlib.nullcontext
    engines: int = 1
    asked: int | None = None


LOADS = {
    "idle": Load(),
    "taskset": Load(limit=partial(contextlib.nullcontext, ("taskset", "-c", TWO[0]))),
    "quota-1": Load(limit=partial(loads.quota, 1)),
    "quota-1.5": Load(limit=partial(loads.quota, 1.5)),
    "quota-1.9": Load(limit=partial(loads.quota, 1.9)),
    "neighbour": Load(neighbour=loads.neighbour),
    "compile": Load(neighbour=loads.compile_job),
    "two-engines": Load(engines=2),
    "three-engines": Load(engines=3),
    "8-threads": Load(asked=8),
}
chosen_loads = list(LOADS)


class Arm:
    """Engines that are started once. Between their turns they are stopped, since an idle OpenMP
    worker goes on spinning for a while."""

    def __init__(self, stack, serve, load, threads, before, env=None, confined=False):
        def start(index):
            own_cpu = ("taskset", "-c", TWO[index % 2]) if confined else ()
            return stack.enter_context(serve(threads, (*own_cpu, *before), env))

        self.engines = [start(index) for index in range(load.engines)]
        self.tokens, self.speeds, self.seconds = 1, [], 0
        self.signal(signal.SIGSTOP)

    def signal(self, number):
        for engine in self.engines:
            if engine.pid:
                os.killpg(engine.pid, number)

    def together(self, request):
        with ThreadPoolExecutor(len(self.engines)) as pool:
            tokens, seconds = zip(*pool.map(request, self.engines), strict=True)
        self.seconds += max(seconds)
        return sum(tokens) / max(seconds)

    def turn(self):
        self.seconds = 0
        self.signal(signal.SIGCONT)
        speeds = {"prompt": self.together(lambda engine: engine.prompt())}
        speeds["decode"] = self.together(lambda engine: engine.decode(self.tokens))
        self.signal(signal.SIGSTOP)
        self.tokens = max(1, round(speeds["decode"] * DECODE_SECONDS / len(self.engines)))
        self.speeds.append(speeds)

    def median(self, phase):
        return statistics.median(speeds[phase] for speeds in self.speeds)

    def against(self, other, phase):
        pairs = zip(self.speeds, other.speeds, strict=False)
        return statistics.median(ours[phase] / theirs[phase] for ours, theirs in pairs)


def take_turns(arms, must_stay, turns):
    """Peers, and a count that is far behind the other, leave after PEER_TURNS."""
    slow = max(HOPELESS_SECONDS, 4 * arms["again"].seconds)
    names = [name for name, arm in arms.items() if name in must_stay or arm.seconds < slow]
    for name in names:
        arms[name].speeds.clear()
    for turn in range(turns):
        # Under a quota, an arm starts with what the one before it left of the period.
        for name in random.Random(turn).sample(names, len(names)):
            arms[name].turn()
        if turn + 1 == PEER_TURNS:
            best = {phase: max(arms[name].median(phase) for name in COUNTS) for phase in PHASES}
            near = [n for n in COUNTS if any(arms[n].median(p) > 0.7 * best[p] for p in PHASES)]
            names = list(dict.fromkeys([*must_stay, *near]))


def measure(serve, name, openmp, turns):
    load = LOADS[name]
    with contextlib.ExitStack() as stack:
        before = stack.enter_context(load.limit())
        arm = partial(Arm, stack, serve, load)
        arms = {label: arm(count, before) for label, count in COUNTS.items()}
        arms["default"] = arm(load.asked, before)
        if name != "taskset":
            arms["taskset"] = arm(load.asked, before, confined=True)
        if openmp:
            arms["passive"] = arm(load.asked, before, {"OMP_WAIT_POLICY": "passive"})
        arms["libplace"] = arm(load.asked, (*before, PLACECTL, "run", "--"))
        stack.enter_context(load.neighbour())
        for each in arms.values():
            each.turn()
        repeated = max(COUNTS, key=lambda label: arms[label].median("prompt"))
        arms["again"] = arm(COUNTS[repeated], before)
        arms["again"].turn()
        must_stay = ["libplace", "again", repeated, *(["default"] * (name == "idle"))]
        take_turns(arms, must_stay, turns)
    return arms, repeated


def table(engine, serve, target, openmp=True, turns_per_round=TURNS_PER_ROUND):
    columns = ("default", "taskset", "passive", "libplace")
    print(f"  {'':<22}{'best count':>18}{''.join(f'{c:>9}' for c in columns)}      A/A")
    for name in chosen_loads:
        try:
            arms, repeated = measure(serve, name, openmp, rounds.ROUNDS * turns_per_round)
        except unittest.SkipTest as reason:
            print(f"  {name}: skipped: {reason}")
            continue
        for phase in PHASES:
            best = max(COUNTS, key=lambda label: arms[label].median(phase))
            shares = {c: arms[c].against(arms[best], phase) for c in columns if c in arms}
            row = "".join(f"{shares[c]:9.2f}" if c in shares else f"{'-':>9}" for c in columns)
            control = arms["again"].against(arms[repeated], phase)
            missed = target and shares["libplace"] < target
            rounds.missed += [f"{engine}, {name}, {phase}"] if missed else []
            print(
                f"  {name + ', ' + phase:<22}{COUNTS[best]:>5}:{arms[best].median(phase):8.1f}/s  "
                f"{row}{control:9.2f}{'  MISSED' if missed else ''}",
                flush=True,
            )
        for phase in PHASES if name == "idle" else ():
            share = arms["libplace"].against(arms["default"], phase)
            rounds.report(f"{engine}, idle {phase}, against no preload", share, target and 0.98)


@on_two_cpus
def llama():
    """llama-server on LLVM's OpenMP, as a share of its speed at the best fixed count."""
    table("llama.cpp", servers.llama, 0.95)


@on_two_cpus
def gomp():
    """The same on GNU OpenMP."""
    table("llama.cpp on GNU OpenMP", servers.llama_gomp, 0.95)


@on_two_cpus
def ollama():
    """ollama, likewise."""
    table("ollama", servers.ollama, 0.95, openmp=False)


@on_two_cpus
def pytorch():
    """PyTorch on the CPU, likewise."""
    table("PyTorch", servers.pytorch, 0.9)


@on_two_cpus
def whisper():
    """whisper-cli, likewise; its prompt is the encoder."""
    table("whisper.cpp", servers.whisper, None, turns_per_round=1)


@on_two_cpus
def onnx():
    """ONNX Runtime, likewise; it embeds long texts and short queries."""
    table("ONNX Runtime", servers.onnx, None, openmp=False)


@on_two_cpus
def visitor():
    """llama-server beside a neighbour that comes and goes every 3 s, against each fixed count."""

    def one_period(server):
        with loads.visitor():
            start, tokens = time.monotonic(), 0
            while time.monotonic() - start < 6:
                tokens += server.decode(24)[0]
            return {"decode": tokens / (time.monotonic() - start)}

    with contextlib.ExitStack() as stack:
        starts = {label: servers.llama(count) for label, count in COUNTS.items()}
        starts |= {"again": servers.llama(2), "libplace": servers.llama(None, (PLACECTL, "run"))}
        arms = {name: partial(one_period, stack.enter_context(s)) for name, s in starts.items()}
        results = rounds.interleave(arms, min(rounds.ROUNDS, 5))
    control = rounds.speed(results["again"], results["2 threads"], "decode")
    for label in COUNTS:
        gain = rounds.speed(results["libplace"], results[label], "decode")
        rounds.report(f"llama-server, against {label}", gain, 1, control=control)
