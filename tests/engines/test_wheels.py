"""The count of each runtime in pip's wheels, judged by the threads that the kernel saw compute."""

import time
import unittest

import loads
import servers
from checks import RUN
from engines import program
from support import cpu_times, run

DEFAULTS = ("numpy", "scipy", "openvino", "ctranslate2", "faiss", "lightgbm")
UPPER_BOUNDS = ("openvino", "ctranslate2")
BLAS = """
import time, numpy
matrix = numpy.ones((400, 400))
matrix @ matrix
began = time.process_time()
time.sleep(0.3)
print(time.process_time() - began)
"""


def computing_threads(server):
    """Those with at least a tenth of the busiest one's CPU time, once that is long enough."""
    before, used = cpu_times(server.pid), [0]
    while max(used) < 0.2:
        server.requests(time.monotonic() + 0.3)
        used = [now - before.get(tid, 0) for tid, now in cpu_times(server.pid).items()]
    return sum(each > max(used) / 10 for each in used)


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

    def test_openblas_spins_briefly_unless_its_user_says_otherwise(self):
        for env, spins in (({}, False), ({"OPENBLAS_THREAD_TIMEOUT": 30}, True)):
            spun = float(run([*RUN, program("wheels", "python"), "-c", BLAS], env).stdout)
            self.assertEqual(spun > 0.008, spins, spun)
