"""doctor's first fix can be followed as printed, and then doctor asks for no more.
`scripts/bench.sh --doctor` does the same for any cell, and measures the gain too."""

import sys
import unittest

from support import ROOT, use_two_cores

sys.path.append(f"{ROOT}/tests/bench")
import advice
from cells import ROWS, SCENES

use_two_cores()


class AdviceTest(unittest.TestCase):
    def alone_first_fix_is_the_library_and_is_the_last(self):
        for row, scene in (
            ("pytorch", "asks-8-threads"),
            ("onnx", "two-copies"),
            ("numpy", "neighbour"),
            ("paddle", "pod-1-32"),
        ):
            with self.subTest(row=row, scene=scene):
                outcome = advice.follow(ROWS[row], SCENES[scene], rounds=0)
                self.assertEqual(outcome.before["fix"], "placectl run -- COMMAND")
                self.assertIsNone(outcome.after)
