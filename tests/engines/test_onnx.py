"""ONNX Runtime and numpy's OpenBLAS, unmodified. Both get their count at the start."""

import select
import unittest

import servers
from checks import RUN, A, busy_threads, check_roles, decoding, team
from engines import program
from support import run

BLAS = """
import ctypes, numpy
path = next(line.split()[-1] for line in open("/proc/self/maps") if "openblas" in line)
print(ctypes.CDLL(path).scipy_openblas_get_num_threads64_())
"""


class OnnxTest(unittest.TestCase):
    def test_default_count_fits_the_mask(self):
        with servers.onnx(1) as plain, servers.onnx(None, ("taskset", "-c", A, *RUN)) as placed:
            with decoding(placed, 20) as answers:
                self.assertEqual(len(busy_threads(placed.pid)), 1)
            self.assertEqual(set(answers), {plain.text(20)})

    def test_roles_and_team(self):
        with servers.onnx(None, RUN) as server, decoding(server, 20):
            check_roles(server.pid)
            self.assertEqual(team(server.pid)[1], 2)

    def test_programs_own_count_gets_advice(self):
        with servers.onnx(4, RUN) as server, decoding(server, 20):
            self.assertTrue(select.select([server.process.stderr], [], [], 20)[0])
            self.assertIn(
                "2 threads in all (intra_op_num_threads)", server.process.stderr.readline()
            )

    def test_openblas(self):
        python = (program("onnx", "python"), "-c", BLAS)
        self.assertEqual(run([*RUN, *python]).stdout, "2\n")
        self.assertEqual(run([*RUN, *python], {"PLACE_REPLICA": "0/2"}).stdout, "1\n")
