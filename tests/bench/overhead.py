"""What the library and the planner cost."""

import contextlib
import re
import resource
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import rounds
from engines import program
from rounds import interleave, median, ratio, report
from support import AUX, BUILD, LIBRARY, PLACECTL, RUN, cpu_times, mask_of, read_until, run, started

COSTS = BUILD / "bench-costs"
WORKERS = """
import os, sys, torch
if all(os.fork() for _ in range(199)):
    print("ready")
sys.stdin.read()"""
IMPORTS = """
import numpy, scipy.linalg, onnxruntime, openvino, ctranslate2, faiss, xgboost, lightgbm
print(open("/proc/self/status").read())"""


def timed(*words, env=None):
    return lambda: {"us": float(run([COSTS, *words], env).stdout.split()[0])}


def instructions(route, count, env):
    with tempfile.NamedTemporaryFile() as profile:
        command = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={profile.name}"]
        log = run([*command, COSTS, route, count], env).stderr
    return int(re.search(r"Collected : (\d+)", log)[1])


def launch():
    """Instructions that a hook adds to a launch, by callgrind."""
    if not shutil.which("valgrind"):
        print("  skipped: valgrind is not installed")
        return
    for route in ("by-name", "by-pointer"):
        hooked, plain = (
            (instructions(route, 200000, env) - instructions(route, 100000, env)) / 100000
            for env in (AUX | {"PLACE_SWEEP_MS": 0}, {})
        )
        report(route, round(hooked - plain), at_most=20)


def compare(name, plain, ours, limit=None):
    """A shared machine changes its speed several times a second, so runs are short and many."""
    results = interleave({"plain": plain, "ours": ours, "again": plain}, 15 * rounds.ROUNDS)
    times = f"{median(results['ours'], 'us'):.0f} / {median(results['plain'], 'us'):.0f} us"
    control = ratio(results["again"], results["plain"], "us")
    report(
        f"{name} ({times})",
        ratio(results["ours"], results["plain"], "us"),
        at_most=limit,
        control=control,
    )


def create():
    """pthread_create and join, over the plain cost."""
    for name, words, env in (
        ("not an engine", ["create"], AUX),
        ("not an engine, beside another thread", ["company"], AUX),
        ("a GPU program", ["launching", "create"], AUX),
        ("an engine", ["create"], AUX | {"PLACE_PROCESS": COSTS.name}),
    ):
        compare(name, timed(*words, 2000), timed(*words, 2000, env=env), 1.35)
    # A thread that is moved has to wake another CPU, whoever moves it.
    for name, words in (("moved", ("create", 500)), ("moved, 1 ms apart", ("paced", 50))):
        ours = timed("pinned", *words, env=AUX)
        compare(f"{name}, over a source patch's", timed("patched", *words), ours, 1.25)


def start():
    """Starting a process under the preload, over starting it through taskset."""
    true, everywhere = shutil.which("true"), ",".join(map(str, mask_of("self")))
    through_taskset = timed("spawn", 50, shutil.which("taskset"), "-c", everywhere, true)
    compare("true", through_taskset, timed("spawn", 50, true, env=AUX), 1)


def idle_cost(threads, env):
    with started([COSTS, "pinned", "idle", threads], env) as process:
        read_until(process, "ready")
        time.sleep(2.5)
        before = sum(cpu_times(process.pid).values())
        time.sleep(5)
        share = (sum(cpu_times(process.pid).values()) - before) / 5
        tasks = Path(f"/proc/{process.pid}/task").iterdir()
        ours = [task.name for task in tasks if (task / "comm").read_text() == "libplace\n"]
        beside_host = sum(set(mask_of(tid)) >= set(mask_of(process.pid)) for tid in ours)
        rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
        return 100 * share, int(re.search(r"Rss: +(\d+)", rollup)[1]), beside_host


def resting():
    """An idle engine."""
    few, many, plain = (idle_cost(*case) for case in ((64, AUX), (5000, AUX), (64, {})))
    report("% of a CPU, 64 threads", few[0], at_most=0.2)
    report("% of a CPU, 5,000 threads", many[0], at_most=2)
    report("MiB of added resident memory, 64 threads", (few[1] - plain[1]) / 1024, at_most=1)
    report(f"threads of {LIBRARY.name} on the host's CPU", few[2], at_most=0.5)


def crowd_cost(count):
    with contextlib.ExitStack() as stack:
        code = "import numpy; print('ready'); input()"
        command = [*RUN, program("wheels", "python"), "-uc", code]
        pids = []
        for _ in range(count):
            process = stack.enter_context(started(command))
            read_until(process, "ready")
            pids.append(process.pid)
        time.sleep(10)
        before = sum(sum(cpu_times(pid).values()) for pid in pids)
        time.sleep(10)
        return 100 * (sum(sum(cpu_times(pid).values()) for pid in pids) - before) / 10


def crowd():
    """Idle Python processes that have loaded numpy."""
    report("% of a CPU, 20 processes", crowd_cost(20))
    report("% of a CPU, 200 processes", crowd_cost(200), at_most=2)


def metrics():
    """placectl metrics beside 200 workers that were forked with PyTorch loaded."""
    with started([*RUN, program("pytorch", "python"), "-uc", WORKERS]) as master:
        read_until(master, "ready")
        start = time.monotonic()
        done = run([shutil.which("time"), "-f%M", PLACECTL, "metrics"])
        report("seconds", time.monotonic() - start, at_most=2)
        assert int(re.search(r"^libplace_engines (\d+)", done.stdout, re.M)[1]) >= 200
        report("MiB", int(done.stderr) / 1024, at_most=50)


def imports():
    """Starting Python and importing eight runtimes."""

    def once(*before):
        start = time.monotonic()
        status = run([*before, program("wheels", "python"), "-c", IMPORTS]).stdout
        kib = int(re.search(r"VmRSS:\s+(\d+)", status)[1])
        return {"us": 1e6 * (time.monotonic() - start), "kib": kib}

    results = interleave({"plain": once, "ours": lambda: once(*RUN), "again": once})
    ours, control = (ratio(results[arm], results["plain"], "us") for arm in ("ours", "again"))
    report("time, over plain", ours, at_most=1.02, control=control)
    added = median(results["ours"], "kib") - median(results["plain"], "kib")
    report("MiB of added resident memory", added / 1024, at_most=2)


def write_machine(root, count):
    for cpu in range(count):
        first, package = cpu - cpu % 2, cpu // 64
        for name, value in {
            f"cpu/cpu{cpu}/topology/thread_siblings_list": f"{first}-{first + 1}",
            f"cpu/cpu{cpu}/topology/physical_package_id": package,
            f"cpu/cpu{cpu}/acpi_cppc/highest_perf": 200 + first % 14,
            f"cpu/cpu{cpu}/cache/index3/shared_cpu_list": f"{package * 64}-{package * 64 + 63}",
            f"node/node{package}/cpulist": f"{package * 64}-{package * 64 + 63}",
        }.items():
            path = root / "sys/devices/system" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{value}\n")


def planning():
    """Planning for 1,280 CPUs over planning for 128, each less the cost for 2."""
    with tempfile.TemporaryDirectory() as folder:
        arms = {}
        for count in (2, 128, 1280):
            write_machine(Path(folder, str(count)), count)
            plan = (PLACECTL, "plan", "--sysroot", f"{folder}/{count}", "--print", "threads")
            arms[count] = lambda plan=plan: measure_plan(plan)
        results = interleave(arms, 5 * rounds.ROUNDS)
    for key, unit in (("ms", "time"), ("pages", "memory")):
        base, small, large = (statistics.median(r[key] for r in runs) for runs in results.values())
        growth = (large - base) / max(small - base, 1)
        # The limit has a margin for noise.
        report(f"{unit} ({small:.1f} and {large:.1f} {key}; linear is 10)", growth, at_most=13)


def measure_plan(command):
    """Page faults count the memory that is touched, more finely than the resident size does."""
    faults = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
    microseconds = float(run([COSTS, "spawn", 20, *command]).stdout.split()[-2])
    faults = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt - faults
    return {"ms": microseconds / 1000, "pages": faults / 20}
