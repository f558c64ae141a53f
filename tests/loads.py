"""What takes CPUs away from an engine. Each yields the words to put before the engine's command."""

import contextlib
import os
import time
import unittest
from pathlib import Path

from support import ROOT, started


@contextlib.contextmanager
def neighbour():
    with started(["timeout", 3000, "sh", "-c", "while :; do :; done"]):
        yield ()


@contextlib.contextmanager
def visitor():
    """A neighbour that is busy for 3 s and then gone for 3 s."""
    script = "while :; do timeout --foreground 3 sh -c 'while :; do :; done'; sleep 3; done"
    with started(["timeout", 3000, "sh", "-c", script]):
        yield ()


@contextlib.contextmanager
def compile_job():
    """This project's sources, again and again, with a compiler for each CPU."""
    one = f"cc -O2 -D_GNU_SOURCE -I. -S -o {os.devnull}"
    script = f"while :; do find plan -name '*.c' | xargs -n 1 -P $(nproc) {one}; done"
    with started(["timeout", 3000, "sh", "-c", script], cwd=ROOT):
        yield ()


def own_cpu_group():
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    for controllers, path in groups.items():
        if "cpu" in controllers.split(","):
            return Path(f"/sys/fs/cgroup/{controllers}{path}")
    return Path(f"/sys/fs/cgroup{groups.get('', '')}")


class Quota(tuple):
    """A child of our own cgroup. As a tuple, it is the words that run a command in it."""

    def set(self, cpus):
        if (self.group / "cpu.max").exists():
            (self.group / "cpu.max").write_text(f"{int(cpus * 100000)} 100000")
        else:
            (self.group / "cpu.cfs_quota_us").write_text(str(int(cpus * 100000)))


@contextlib.contextmanager
def quota(cpus):
    group = own_cpu_group() / f"libplace-test-{os.getpid()}"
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
        deadline = time.monotonic() + 10  # killed processes take a moment to leave it
        while group.exists() and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                group.rmdir()
            time.sleep(0.02)
