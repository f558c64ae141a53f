"""Inductor's code gives the eager result whatever count it was compiled for.

PyTorch 2.12.0 is the release to try: at one thread, its package for two skips half of a product.
"""

import json
import tempfile
import unittest

import loads
from engines import HERE, program
from support import RUN, run, use_two_cores

use_two_cores()


class GeneratedTest(unittest.TestCase):
    def compile_then_reuse(self, *ways):
        with tempfile.TemporaryDirectory() as folder, loads.quota(1) as quota:
            for way in ways:
                before = () if way == "plain" else (*quota, *RUN)
                command = [*before, program("torch", "python"), HERE / "run_generated.py", folder]
                env = {"TORCHINDUCTOR_CACHE_DIR": f"{folder}/cache"}
                seen = json.loads(run([*command, way], env, timeout=600).stdout)
                self.assertEqual(seen["threads"], 1 if way == "openmp-first" else 2)
                for kind in "package", "compiled":
                    self.assertLess(seen["errors"][kind], 1e-4, (kind, way))

    def test_code_for_two_threads_under_a_quota_of_one_cpu(self):
        self.compile_then_reuse("plain", "narrowed", "openmp-first")

    def test_code_from_a_lowered_count_without_that_quota(self):
        self.compile_then_reuse("openmp-first", "plain")
