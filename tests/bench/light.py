"""Light loads and awkward neighbours, with the process taken for an engine: never slower."""

import contextlib
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import rounds
from arms import CPUS, on_two_cpus
from rounds import interleave, ratio, report
from support import ALL_AUTO, BUILD, ROOT, run, started

REQUESTS, SECONDS = BUILD / "bench-requests", 1
PLACED = ALL_AUTO | {"PLACE_THREADS": "auto", "PLACE_PROCESS": "*"}
ARMS = {"none": {}, "placed": PLACED, "again": {}}
FLOORS = {"rate": 0.97, "median": 0.97, "p99": 0.9}
# Where autogroups are on, a nice value counts only within one session.
OUR_SESSION = {"start_new_session": False, "process_group": 0}

BUSY = "while True: pass"
A_SEVENTH = """import time
while True:
    end = time.monotonic() + 0.01
    while time.monotonic() < end: pass
    time.sleep(0.06)"""


def on_first_cpu(source):
    command = ["timeout", 600, "taskset", "-c", CPUS[0], sys.executable, "-c", source]
    return started(command, **OUR_SESSION)


def serve(command, engines, env):
    """Each figure is turned so that more is better. Rates add up, and the worst latency counts."""
    once = partial(run, [*command, SECONDS], env, **OUR_SESSION)
    with ThreadPoolExecutor(engines) as pool:
        outputs = pool.map(lambda _: once().stdout, range(engines))
        rates, medians, tails = zip(*(map(float, text.split()) for text in outputs), strict=True)
    return {"rate": sum(rates), "median": 1 / max(medians), "p99": 1 / max(tails)}


def row(name, command, neighbour=None, engines=1):
    with on_first_cpu(neighbour) if neighbour else contextlib.nullcontext():
        results = interleave({n: partial(serve, command, engines, env) for n, env in ARMS.items()})
    cells = ""
    for key, floor in FLOORS.items():
        ours, control = (ratio(results[arm], results["none"], key) for arm in ("placed", "again"))
        floor = 0.98 if engines > 1 and key == "rate" else floor
        cells += f"{ours:8.2f} ({control:.2f}){'!' if ours < floor else ' '}"
        rounds.missed += [f"{name}: {key}"] * (ours < floor)
    print(f"  {name:<36}{cells}", flush=True)


@on_two_cpus
def light():
    """Light loads on two CPUs, as speed against no preload, with A/A in brackets."""
    print(f"  {'':<36}{'throughput':>16}{'median':>16}{'99th pct':>16}")
    row("a sleeping pool of four", [REQUESTS, "fan-out"])
    row("two new threads a request", [REQUESTS, "new-threads"])
    row("a busy host that waits for helpers", [REQUESTS, "sampler"])
    row("an unpinned host that waits for four", ["env", "PLACE_HOST_CPUS=off", REQUESTS, "pool"])
    row("replies of 0.1 s, with pauses", [REQUESTS, "replies"])
    row("nice 19 beside a busy process", ["nice", "-n", 19, REQUESTS, "steady"], BUSY)
    row("SCHED_IDLE beside the same", ["chrt", "--idle", 0, REQUESTS, "steady"], BUSY)
    row("beside a seventh of the first CPU", [REQUESTS, "steady"], A_SEVENTH)
    with tempfile.TemporaryDirectory() as folder:
        run(["go", "build", "-o", f"{folder}/go", ROOT / "tests/programs/requests.go"])
        row("Go with cgo", [f"{folder}/go"])
    for engines in (2, 3, 4):
        row(f"{engines} engines", [REQUESTS, "steady"], engines=engines)


def stress_once(stressor, env):
    command = ["stress-ng", f"--{stressor}", 1, "--timeout", SECONDS, "--metrics-brief"]
    result = run(command, env, cwd=tempfile.gettempdir())
    return {"rate": int(re.search(rf"\] {stressor} +(\d+)", result.stdout + result.stderr)[1])}


@on_two_cpus
def stress():
    """stress-ng, as operations against no preload."""
    for name in ("fork", "affinity", "pthread"):
        results = interleave({arm: partial(stress_once, name, env) for arm, env in ARMS.items()})
        ours, control = (ratio(results[a], results["none"], "rate") for a in ("placed", "again"))
        report(name, ours, 0.9, control=control)
