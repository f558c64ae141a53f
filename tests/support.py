"""What the Python tests and the benchmark share: paths, processes, and the kernel's answers."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()
LIBRARY = BUILD / "libplace.so"
PLACECTL = Path(os.environ.get("INSTALLED_PLACECTL") or BUILD / "placectl")
RUN = (PLACECTL, "run", "--")
STUB = BUILD / "stub-engine"

PRELOAD = {"LD_PRELOAD": LIBRARY}
AUX = {**PRELOAD, "PLACE_AUX_CPUS": "auto"}
ALL_AUTO = {**AUX, "PLACE_HOST_CPUS": "auto", "PLACE_WORKER_CPUS": "auto"}
# A rule holds the stub's helpers on the spare CPU, which they otherwise leave if they have to wait.
# It would take in the host of --off-main too.
HELD = {**AUX, "PLACE_RULES": "helper:lib=stub-engine,helper:lib=libcuda*"}


def parse_list(text):
    cpus = []
    for part in filter(None, text.strip().split(",")):
        first, _, last = part.partition("-")
        cpus += range(int(first), int(last or first) + 1)
    return cpus


def cores():
    """An allowed CPU of each core."""
    found = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        found.setdefault(siblings.read_text() if siblings.exists() else cpu, cpu)
    return list(found.values())


def use_two_cores():
    """Confines this process and its children, so that a test means the same on any machine."""
    two = cores()[:2]
    if len(two) < 2:
        raise SystemExit("these tests need two cores")
    os.sched_setaffinity(0, two)
    return two


def environment(extra):
    outside = ("PLACE_", "LD_PRELOAD", "CUDA_VISIBLE", "HIP_VISIBLE", "ROCR_VISIBLE", "ZE_AFF")
    clean = {k: v for k, v in os.environ.items() if not k.startswith(outside)}
    return clean | {k: str(v) for k, v in (extra or {}).items()}


@contextlib.contextmanager
def started(command, env=None, **options):
    """A process in a group of its own, which is ended on the way out."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [str(word) for word in command],
        env=environment(env),
        encoding="utf-8",
        errors="surrogateescape",
        **(pipes | {"start_new_session": True} | options),
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run(command, env=None, status=0, timeout=120, **options):
    """Runs a command, and checks its exit status unless `status` is None."""
    with started(command, env, **options) as process:
        out, err = process.communicate(timeout=timeout)
    if status is not None and process.returncode != status:
        raise AssertionError(f"{command} exited {process.returncode}, not {status}:\n{out}{err}")
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def ctl(*words, **options):
    return run([PLACECTL, *words], **options)


def ctl_json(command, *words, **options):
    return json.loads(ctl(command, "--json", *words, **options).stdout)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def mask_of(tid):
    status = Path(f"/proc/{tid}/status").read_text(errors="replace")
    return parse_list(re.search(r"^Cpus_allowed_list:(.*)", status, re.M)[1])


def cpu_times(pid):
    """Each thread's CPU time in seconds."""
    times = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError):
            times[int(task.name)] = int((task / "schedstat").read_text().split()[0]) / 1e9
    return times


def eventually(question, seconds=60):
    deadline = time.monotonic() + seconds
    while not (answer := question()):
        if time.monotonic() > deadline:
            raise AssertionError("the condition never came true")
        time.sleep(0.05)
    return answer


def await_masks(wanted, seconds=60):
    """Waits until each thread, by its tid, has been seen with its CPUs. On a busy machine libplace
    takes moves back, so they may never all hold at one time."""
    deadline = time.monotonic() + seconds
    while wanted := {tid: cpus for tid, cpus in wanted.items() if mask_of(tid) != cpus}:
        if time.monotonic() > deadline:
            raise AssertionError(f"these threads never had these CPUs: {wanted}")
        time.sleep(0.005)


def idle_seconds():
    """The kernel's count, over the CPUs that this process may use."""
    ours = {f"cpu{cpu}" for cpu in os.sched_getaffinity(0)}
    rows = map(str.split, Path("/proc/stat").read_text().strip().splitlines())
    ticks = sum(int(row[4]) + int(row[5]) for row in rows if row[0] in ours)
    return ticks / os.sysconf("SC_CLK_TCK")


def with_others_load(pid, action):
    """The action's result, and how many of our CPUs other processes used meanwhile."""

    def seconds():
        ticks = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
        own = (int(ticks[11]) + int(ticks[12])) / os.sysconf("SC_CLK_TCK")
        return len(os.sched_getaffinity(0)) * time.monotonic() - idle_seconds() - own

    start, before, result = time.monotonic(), seconds(), action()
    return result, (seconds() - before) / (time.monotonic() - start)


def eventually_if_idle(question, seconds=20):
    """For what takes an idle CPU. Skips the test if it never happens, and the kernel says that
    there was none."""
    start, idle = time.monotonic(), idle_seconds()
    while not (answer := question()):
        span, spare = time.monotonic() - start, idle_seconds() - idle
        if span > seconds or (span > 4 and spare < 0.1 * span):
            if spare < 0.8 * span:
                raise unittest.SkipTest("the rest needs an idle CPU")
            raise AssertionError("the condition never came true, though a CPU was idle")
        time.sleep(0.05)
    return answer


def stub_report(output):
    """The stub's figures, and under "threads" its (tid, kind, cpus)."""
    report = {"threads": []}
    for words in map(str.split, output.splitlines()):
        if words and words[0] == "thread":
            report["threads"].append((int(words[1]), words[2], parse_list(words[4])))
        elif words and words[0] in ("decode", "prefill", "preemptions", "p99"):
            report[words[0]] = float(words[1])
        elif words and words[0] == "checksum":
            report["checksum"] = words[1]
    return report


@contextlib.contextmanager
def live_stub(*options, env=AUX, program=(STUB,)):
    """A stub that is ready. Its `tids` maps each kind of thread to their tids."""
    mode = () if "--serve" in options else ("--forever",)
    with started([*program, *mode, *options], env) as stub:
        stub.tids = {}
        for tid, kind, _ in stub_report(read_until(stub, "ready"))["threads"]:
            stub.tids.setdefault(kind, []).append(tid)
        yield stub


def read_until(process, word):
    lines = ""
    while (line := process.stdout.readline()).strip() != word:
        if not line:
            raise AssertionError(f"ended before '{word}':\n{lines}{process.stderr.read()}")
        lines += line
    return lines
