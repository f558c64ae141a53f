"""A small pod on a large node: the runtimes with pools of their own, programs that count CPUs, and
pools that libplace cannot fit."""

import json
import shlex
import sys
import tempfile
import time
import unittest
from pathlib import Path

import pods
import servers
from checks import computing_threads
from engines import program
from support import PLACECTL, ROOT, RUN, eventually, read_until, run, started

FITTED = ("numba-workqueue", "numba-omp", "numba-tbb", "ncnn", "paddle", "litert", "tesseract")
SHOWN = {"PLACE_WORKER_COUNT": "auto"}
COUNTS = """import multiprocessing, os, subprocess
print(os.cpu_count(), multiprocessing.cpu_count(), len(os.sched_getaffinity(0)))
print(getattr(os, "process_cpu_count", os.cpu_count)(), subprocess.getoutput("nproc"))"""
PINS = """import ctypes, os
shown, mask = os.sched_getaffinity(0), ctypes.c_uint64()
os.sched_setaffinity(0, shown)
ctypes.CDLL("libc.so.6").sched_getaffinity(0, 8, ctypes.byref(mask))
print(min(shown), mask.value.bit_count(), flush=True)
input()"""
NUMBA = """import sys, threading, numba, numpy
numba.config.THREADING_LAYER = sys.argv[1]
@numba.njit(parallel=True)
def strided(out):
    for first in numba.prange(numba.get_num_threads()):
        out[first :: numba.get_num_threads()] += 1
    return out.sum()
@numba.njit(parallel=True)
def by_id(out):
    for _ in numba.prange(len(out)):
        out[numba.get_thread_id()] = 1
    return out.all()
@numba.guvectorize("f8[:], f8[:]", "(n)->()", target="parallel")
def row_sums(row, out):
    out[0] = row.sum()
def ask(count):
    if count:
        numba.set_num_threads(count)
    table = numpy.arange(303.0).reshape(101, 3)
    assert by_id(numpy.zeros(numba.get_num_threads())) and (row_sums(table) == table.sum(1)).all()
    print(strided(numpy.zeros(1000)), numba.get_num_threads())
for count in 0, 20, 3:
    ask(count)
threading.Thread(target=ask, args=[0]).start()"""
UNKNOWN = """import ctypes, sys, numpy
ctypes.CDLL(sys.argv[1]).start_pool()
print("ready", flush=True)
sys.stdin.read()"""
WORKERS = """import os, sys, numpy
children = [os.fork() or sys.stdin.read() or os._exit(0) for _ in range(os.cpu_count())]
print(len(children), "\\nready", flush=True)
sys.stdin.read()"""


def with_doctor(code, *arguments, before=()):
    """Runs the code, and doctor for each line of input, so that both see the same node."""
    command = shlex.join(map(str, [*before, program("pools", "python"), "-c", code, *arguments]))
    ask = f"{PLACECTL} doctor --json $! | tr -d '\\n'; echo"
    return ["sh", "-c", f"sleep 100 | {command} & while read -r _; do {ask}; done"]


def findings(process):
    print(file=process.stdin, flush=True)
    return {it["id"]: it for it in json.loads(process.stdout.readline())["findings"]}


class RuntimesTest(unittest.TestCase):
    def test_one_thread_computes_in_a_pod_of_one_cpu(self):
        for name in (*FITTED, "numexpr"):
            with (
                self.subTest(name),
                pods.pod(1, 32) as pod,
                servers.workload(
                    "pools", name, None, (*pod, *RUN), {"PLACE_LOG": "info"}
                ) as server,
            ):
                self.assertEqual(computing_threads(server), 1)
                log = server.process.stderr.read()
                self.assertRegex(log, rf"(?i)using 1 \({name.partition('-')[0]}")
                self.assertNotRegex(log, "OpenVINO|give it")

    def test_numba_reads_back_its_own_counts(self):
        for layer in "workqueue", "omp":
            with self.subTest(layer), pods.pod(2, 32) as pod:
                output = run([*pod, *RUN, program("pools", "python"), "-c", NUMBA, layer]).stdout
                self.assertEqual(output, "1000.0 32\n1000.0 20\n1000.0 3\n1000.0 32\n")


class CountingTest(unittest.TestCase):
    def test_every_way_to_count_gives_the_quota(self):
        for cpus, env, expected in (1, SHOWN, "1"), (2, SHOWN, "2"), (2, {}, "32"):
            for python in sys.executable, "/usr/bin/python3", program("pytorch", "python"):
                with self.subTest(cpus=cpus, python=python), pods.pod(cpus, 32) as pod:
                    output = run([*pod, *RUN, python, "-c", COUNTS], env).stdout
                    self.assertEqual(output.split(), [expected] * 5)

    def test_pods_are_shown_different_cpus_and_a_pin_to_all_of_them_is_none(self):
        firsts = set()
        for _ in range(8):
            pod = self.enterContext(pods.pod(2, 32))
            process = self.enterContext(started([*pod, *RUN, sys.executable, "-c", PINS], SHOWN))
            first, allowed = process.stdout.readline().split()
            firsts.add(first)
            self.assertEqual(allowed, "32")
        self.assertGreater(len(firsts), 1)

    def test_doctor_recommends_it_for_a_worker_a_cpu_and_then_stops(self):
        with pods.pod(2, 16) as pod, started([*pod, *with_doctor(WORKERS)]) as service:
            self.assertEqual(read_until(service, "ready").strip(), "16")
            fix = findings(service)["too-many-workers"]["fix"]
        self.assertEqual(fix, "PLACE_WORKER_COUNT=auto placectl run -- COMMAND")
        with (
            pods.pod(2, 16) as pod,
            started([*pod, *with_doctor(WORKERS, before=RUN)], SHOWN) as service,
        ):
            self.assertEqual(read_until(service, "ready").strip(), "2")
            self.assertNotIn("too-many-workers", findings(service))


class UnknownPoolTest(unittest.TestCase):
    def test_log_and_doctor_name_its_library(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        library, log = folder / "libown.so", folder / "log"
        run(["cc", "-shared", "-fPIC", ROOT / "tests/programs/own_pool.c", "-o", library])
        with (
            pods.pod(1, 32) as pod,
            started(
                [*pod, *with_doctor(UNKNOWN, library, before=RUN)], {"PLACE_LOG_FILE": log}
            ) as it,
        ):
            read_until(it, "ready")
            eventually(lambda: log.exists() and log.read_text())
            time.sleep(1)
            (line,) = log.read_text().splitlines()
            self.assertRegex(line, "libown.so runs 32 threads under a quota of 1 CPU.*give it 1")
            advice = eventually(lambda: findings(it).get("throttled"))["advice"]
            self.assertIn("1 thread for libown.so", advice)
