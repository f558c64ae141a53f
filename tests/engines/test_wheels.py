"""The count of each runtime in pip's wheels, judged by the threads that the kernel saw compute."""

import tempfile
import time
import unittest
from pathlib import Path

import loads
import servers
from checks import computing_threads
from engines import program
from support import (
    RUN,
    ctl_json,
    eventually,
    read_until,
    run,
    started,
)

DEFAULTS = ("numpy", "scipy", "openvino", "ctranslate2", "faiss", "lightgbm", "arrow")
UPPER_BOUNDS = ("openvino", "ctranslate2")
TBB = """
import ctypes, sys
sys.modules["openvino_telemetry"] = None
limit = ctypes.CDLL(sys.argv[1])._ZN3tbb6detail2r127global_control_active_valueEi
print(limit(0))
import openvino
print(limit(0))
hasattr(ctypes.CDLL(sys.argv[2]), "anything")
print(limit(0))
"""
BLAS = """
import time, numpy
matrix = numpy.ones((400, 400))
matrix @ matrix
began = time.process_time()
time.sleep(0.3)
print(time.process_time() - began)
"""


class WheelsTest(unittest.TestCase):
    def test_one_thread_computes_under_a_quota_of_one_cpu(self):
        cases = [(name, None) for name in DEFAULTS] + [(name, 8) for name in UPPER_BOUNDS]
        for name, threads in cases:
            with (
                self.subTest(name=name, threads=threads),
                loads.quota(1) as quota,
                servers.workload("wheels", name, threads, (*quota, *RUN)) as server,
            ):
                self.assertEqual(computing_threads(server), 1)
                log = server.process.stderr.read().splitlines()
                self.assertEqual([line for line in log if not line.startswith("libplace")], [])

    def alone_team_on_every_cpu_is_not_told_that_none_is_spare(self):
        for name in ("onnx", "ctranslate2", "faiss"):
            with self.subTest(name), servers.workload("wheels", name, 2, RUN) as server:
                server.requests(time.monotonic() + 2.5)
                self.assertTrue(ctl_json("status", server.pid)["engine"])
                self.assertNotIn("no spare CPU", server.process.stderr.read())

    def test_openblas_spins_briefly_unless_its_user_says_otherwise(self):
        for env, spins in (({}, False), ({"OPENBLAS_THREAD_TIMEOUT": 30}, True)):
            spun = float(run([*RUN, program("wheels", "python"), "-c", BLAS], env).stdout)
            self.assertEqual(spun > 0.008, spins, spun)

    def test_openblas_never_spins_above_its_quota(self):
        code = "import numpy; print('ready'); input()"
        command = [*RUN, program("wheels", "python"), "-uc", code]
        with loads.quota(1.5) as quota, started([*quota, *command]) as process:
            read_until(process, "ready")
            team = eventually(lambda: ctl_json("status", process.pid)["teams"])[0]
            self.assertEqual(team["wait"], "sleep")

    def test_onetbb_is_limited_only_while_openvino_is_its_one_user(self):
        tbb = next(
            Path(program("wheels", "python")).parents[1].glob("lib/*/*/openvino/libs/libtbb.so.*")
        )
        with tempfile.TemporaryDirectory() as folder:
            other = f"{folder}/other.so"
            run(["cc", "-shared", "-Wl,--no-as-needed", tbb, "-o", other])
            command = [*RUN, program("wheels", "python"), "-c", TBB, tbb, other]
            self.assertEqual(run(command, {"PLACE_THREADS": 1}).stdout.split(), ["2", "1", "2"])
