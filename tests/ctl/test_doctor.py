"""placectl doctor, on processes that do not have the library."""

import contextlib
import os
import shlex
import sys
import tempfile
import unittest
from pathlib import Path

import loads
from support import (
    BUILD,
    ROOT,
    ctl,
    ctl_json,
    live_stub,
    mask_of,
    read_until,
    started,
    use_two_cores,
)

A, B = use_two_cores()
TEAM = """import ctypes, sys
ggml, graph = ctypes.CDLL(sys.argv[1]), (ctypes.c_int * 16)(10, 2400)
print("ready", flush=True)
while True:
    ggml.ggml_backend_compute(graph, 2, None)"""
COMMAND = [sys.executable, "-c", TEAM, str(BUILD / "stand-in/libggml-cpu.so"), "it's"]


@contextlib.contextmanager
def team(*before):
    with started([*before, *COMMAND]) as engine:
        read_until(engine, "ready")
        yield engine


def findings(*words, **options):
    """Less what the machine under the test may have."""
    found = ctl_json("doctor", *words, **options)["findings"]
    return [finding for finding in found if finding["id"] not in ("stolen-time", "power-saving")]


class DoctorTest(unittest.TestCase):
    def only(self, expected, *words):
        found = findings(*words)
        self.assertEqual([finding["id"] for finding in found], [expected], found)
        return found[0]

    def test_quiet_machine(self):
        with team() as engine:
            self.assertEqual(findings(engine.pid), [])

    def test_mask_with_no_pid_given(self):
        with team("taskset", "-c", A) as engine:
            finding = self.only("too-many-threads")
            self.assertEqual(mask_of(engine.pid), [A])
        self.assertEqual(finding["pid"], engine.pid)
        self.assertIn("2 busy threads share 1 CPU", finding["evidence"])
        script = f"placectl() {{ shift 2; printf '%s\\0' \"$@\"; }}; {finding['fix']}"
        with started(["bash", "-c", script]) as shell:
            self.assertEqual(shell.stdout.read().split("\0")[1:-1], COMMAND[1:])

    def test_worker_that_yields_while_it_waits(self):
        source = """import hashlib, os, threading
threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"", b"", 2**31 - 1)).start()
print("ready", flush=True)
while True:
    os.sched_yield()"""
        with started(["taskset", "-c", A, sys.executable, "-c", source]) as engine:
            read_until(engine, "ready")
            self.only("too-many-threads", engine.pid)

    def test_quota(self):
        with loads.quota(1) as quota, team(*quota) as engine:
            self.assertIn("quota of 1 CPU", self.only("throttled", engine.pid)["evidence"])

    def test_neighbour_by_the_launchers_pid(self):
        launcher = ["sh", "-c", '"$@"; true', "sh"]
        with loads.neighbour(), team(*launcher) as engine:
            self.assertIn("above all sh (pid", self.only("busy-neighbour", engine.pid)["evidence"])

    def test_helpers_on_the_hosts_cpu_by_name(self):
        with live_stub(env={}) as stub:
            fix = self.only("shared-cpu", "stub-engine")["fix"]
        self.assertEqual(shlex.split(fix), ["placectl", "attach", str(stub.pid)])

    def test_idle_engine_and_a_governor(self):
        machine = (ROOT / "fixtures/ryzen-7-5800x3d/machine.txt").read_text()
        governor = "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor = powersave"
        with started(["cat"]) as idle, tempfile.TemporaryDirectory() as folder:
            Path(folder, "m").write_text(machine.replace("\nend", f"\n{governor}\nend"))
            text = ctl("doctor", idle.pid, env={"PLACE_SYSROOT": f"{folder}/m"}).stdout
        self.assertRegex(text, r"(?s)1\. idle.*request.*2\. power-saving.*scaling_governor")

    def test_model_that_is_read_from_the_disk(self):
        source = """import mmap, os, sys
with open(sys.argv[1], "rb") as file:
    print("ready", flush=True)
    while True:
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as model:
            model.madvise(mmap.MADV_RANDOM)
            model[::4096]
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)"""
        with tempfile.NamedTemporaryFile(dir=BUILD) as model:
            model.write(b"x" * 2**20)
            model.flush()
            os.fsync(model.fileno())
            with started([sys.executable, "-c", source, model.name]) as engine:
                read_until(engine, "ready")
                found = [finding["id"] for finding in findings(engine.pid)]
                stat = Path(f"/proc/{engine.pid}/stat").read_text().rpartition(")")[2].split()
        if int(stat[9]) < 100:
            self.skipTest("this file system keeps its files in memory")
        self.assertEqual(found[0], "paging")

    def test_errors(self):
        self.assertIn("no process", ctl("doctor", 2**31 - 1, status=1).stderr)
        self.assertIn("no process has that name", ctl("doctor", "absent", status=2).stderr)
        with started(["cat"]) as first, started(["cat"]):
            self.assertIn(str(first.pid), ctl("doctor", "cat", status=2).stderr)
