"""What takes CPUs away from an engine. Each yields the words to put before the engine's command."""

import contextlib
import itertools
import os
import shlex
import sys
import time
import unittest
from pathlib import Path

from support import started

BURSTS = """import sys, time
busy, period = map(float, sys.argv[1:])
while True:
    while time.monotonic() % period < busy: pass
    time.sleep(period - time.monotonic() % period)"""
GROUP_NUMBERS = itertools.count()


@contextlib.contextmanager
def busy_with(script, before=()):
    """The script ends with its standard input, so it does not outlive a test that is killed."""
    with started([*before, "sh", "-c", f"{script} read -r _; kill 0"]):
        yield ()


def neighbour(loops=1, before=()):
    return busy_with("while :; do :; done & " * loops, before)


def bursts(busy, period):
    """A neighbour that is busy for the first seconds of each period."""
    return busy_with(f"{shlex.join([sys.executable, '-c', BURSTS])} {busy} {period} &")


@contextlib.contextmanager
def light_neighbour():
    """A neighbour with a tenth of the usual cpu.weight."""
    with quota(None) as words:
        words.write({"cpu.weight": 10, "cpu.shares": 102})
        with neighbour(before=words):
            yield ()


@contextlib.contextmanager
def niced_neighbour():
    """In a cgroup of its own, so that it looks as if it would yield, and does not."""
    with quota(None) as words, neighbour(before=(*words, "nice", "-n", 19)):
        yield ()


def one_cpu():
    return contextlib.nullcontext(("taskset", "-c", min(os.sched_getaffinity(0))))


def own_cpu_group():
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    for controllers, path in groups.items():
        if "cpu" in controllers.split(","):
            return Path(f"/sys/fs/cgroup/{controllers}{path}")
    return Path(f"/sys/fs/cgroup{groups.get('', '')}")


def remove_group(group):
    deadline = time.monotonic() + 10  # killed processes take a moment to leave it
    while group.exists() and time.monotonic() < deadline:
        try:
            group.rmdir()
        except OSError:
            time.sleep(0.02)


class Quota(tuple):
    """A child of our own cgroup. As a tuple, it is the words that run a command in it."""

    def write(self, values):
        """Takes the file and value for each version of cgroups."""
        name = next((name for name in values if (self.group / name).exists()), None)
        if not name:
            raise FileNotFoundError(f"{self.group} has no {' or '.join(values)}")
        (self.group / name).write_text(str(values[name]))

    def set(self, cpus):
        """None lifts the quota."""
        limit = cpus and int(cpus * 100000)
        self.write({"cpu.max": f"{limit or 'max'} 100000", "cpu.cfs_quota_us": limit or -1})


@contextlib.contextmanager
def quota(cpus):
    group = own_cpu_group() / f"libplace-test-{os.getpid()}-{next(GROUP_NUMBERS)}"
    words = Quota(("sh", "-c", 'echo $$ >"$0" && exec "$@"', group / "cgroup.procs"))
    words.group = group
    try:
        try:
            group.mkdir()
            words.set(cpus)
        except OSError as error:
            raise unittest.SkipTest(f"cannot make a cgroup with a CPU quota: {error}") from error
        yield words
    finally:
        remove_group(group)
