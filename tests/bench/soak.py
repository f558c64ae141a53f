"""Engines under `placectl run` and a load that keeps changing: nothing may grow."""

import contextlib
import itertools
import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import loads
import servers
from arms import on_two_cpus
from rounds import report
from support import RUN, ctl
from workload import timed_requests

MINUTES, PHASE_SECONDS = 4.0, 3
NEIGHBOURS = [contextlib.nullcontext, loads.neighbour, partial(loads.bursts, 0.02, 0.1)]
QUOTAS = [None, 1, 1.5]


def holdings(pid: int) -> dict[str, float]:
    process = Path(f"/proc/{pid}")
    anonymous = re.search(r"RssAnon:\s+(\d+)", (process / "status").read_text())
    folders = {"descriptors": "task/*/fd/*", "threads": "task/*"}
    counts = {name: len({path.name for path in process.glob(at)}) for name, at in folders.items()}
    return counts | {"MiB of memory": int(anonymous[1]) / 1024}


def observe(engine: servers.Workload) -> dict:
    """The low bits of the result follow the load, so they are left out."""
    return engine.observe() | {"result": None}


@on_two_cpus
def soak() -> None:
    """llama-server and PyTorch under changing load for --minutes, and what they gather."""
    with contextlib.ExitStack() as stack:
        quota = stack.enter_context(loads.quota(None))
        before = (*quota, *RUN)
        llama = stack.enter_context(servers.llama(None, before))
        pytorch = stack.enter_context(servers.workload("pytorch", "pytorch", None, before))
        pool = stack.enter_context(ThreadPoolExecutor())
        engines = {"llama-server": llama, "PyTorch": pytorch}
        clients = [partial(timed_requests, partial(llama.text, 6), pause=0), pytorch.requests]
        phases = itertools.product(QUOTAS, NEIGHBOURS, [clients[:1], clients[1:], clients])
        samples, expected = {name: [] for name in engines}, observe(pytorch)
        end = time.monotonic() + 60 * MINUTES
        for cpus, neighbour, busy in itertools.cycle(phases):
            quota.set(cpus)
            with neighbour():
                until = time.monotonic() + PHASE_SECONDS
                for client in [pool.submit(client, until) for client in busy]:
                    client.result()
            for name, engine in engines.items():
                ctl("status", engine.pid)
                samples[name].append(holdings(engine.pid))
            if observe(pytorch) != expected:
                raise SystemExit("PyTorch's result or thread count changed")
            if until > end and len(samples["PyTorch"]) >= 4:
                break
    for name, series in samples.items():
        quarter = len(series) // 4  # the first one is for warming up
        for key in series[0]:
            early, late = (
                min(sample[key] for sample in part)
                for part in (series[quarter : 2 * quarter], series[-quarter:])
            )
            report(f"{name}: {key} gained, from {early:.0f}", late - early, at_most=1)
