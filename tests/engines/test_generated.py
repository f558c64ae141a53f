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
    def compile_then_reuse(self, *counts):
        with tempfile.TemporaryDirectory() as folder, loads.quota(1) as quota:
            env = {"TORCHINDUCTOR_CACHE_DIR": f"{folder}/cache"}
            for count in counts:
                before = (*quota, *RUN) if count == 1 else ()
                command = [*before, program("torch", "python"), HERE / "run_generated.py", folder]
                seen = json.loads(run(command, env, timeout=600).stdout)
                self.assertEqual(seen["threads"], count)
                for kind in "package", "compiled":
                    self.assertLess(seen["errors"][kind], 1e-4, (kind, count))

    def test_code_for_two_threads_under_a_quota_of_one_cpu(self):
        self.compile_then_reuse(2, 1)

    def test_code_from_under_that_quota_without_it(self):
        self.compile_then_reuse(1, 2)
