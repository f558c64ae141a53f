"""The benchmark's verdicts and exit status, on made-up cells."""

import json
import sys
import tempfile
import unittest

from support import ROOT, run


def turns(rate, tail=0.01):
    return [{"rate": rate, "cpu": 0.01, "latencies": [tail], "unserved": 0}] * 3


class TargetsTest(unittest.TestCase):
    def judge(self, row, scene, ours, status, plain=50, again=100):
        """The best by hand serves 100 requests a second, with a 99th percentile of 10 ms."""
        arms = {"plain": turns(plain), "libplace": ours}
        arms |= {"1-thread": turns(100), "again": turns(again)}
        cell = {"row": row, "scene": scene, "repeated": "1-thread", "offered": 9, "arms": arms}
        with tempfile.NamedTemporaryFile("w") as saved:
            print(json.dumps(cell), file=saved, flush=True)
            command = [sys.executable, "-B", ROOT / "tests/bench/bench.py", "--tables", saved.name]
            return run(command, {"PYTHONPATH": f"{ROOT}/tests:{ROOT}/tests/engines"}, status).stdout

    def test_share_of_the_best_depends_on_the_runtime(self):
        self.judge("onnx", "two-copies", turns(92), 0)
        self.judge("pytorch", "asks-8", turns(96), 0)
        said = self.judge("pytorch", "asks-8", turns(92), 1)
        self.assertIn("Targets missed:\n  pytorch, asks-8: 0.95 of best\n", said)

    def test_plain_is_the_measure_when_idle_and_for_short_regions(self):
        self.judge("onnx", "idle", turns(50), 0)
        self.assertIn("0.98 of plain: MISSED", self.judge("onnx", "idle", turns(48), 1))
        said = self.judge("stencil", "quota-1.5", turns(100), 1, plain=110)
        self.assertIn("0.95 of plain: MISSED", said)

    def test_noisy_cell_is_unresolved_unless_it_misses_by_more_than_the_noise(self):
        for rate in 85, 100:
            said = self.judge("onnx", "neighbour", turns(rate), 3, again=110)
            self.assertIn("Unresolved:\n  onnx, neighbour: 0.90 of best\n", said)
        self.judge("onnx", "neighbour", turns(70), 1, again=110)

    def test_open_loop_judges_mean_and_tail_against_plain_too(self):
        self.judge("onnx", "load-40", turns(95, 0.0105), 0)
        said = self.judge("onnx", "load-40", turns(95, 0.012), 1)
        self.assertIn("Targets missed:\n  onnx, load-40: tail within 1.1 of the best\n\n", said)
        self.assertIn("1.26 of plain", self.judge("onnx", "load-40", turns(95), 1, plain=120))
