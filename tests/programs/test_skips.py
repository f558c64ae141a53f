"""tests/skips.py, which keeps CI from passing over a test that it could have run."""

import sys
import tempfile
import unittest
from pathlib import Path

from support import ROOT, run

MODULE = '''
import sys, unittest
REASON = {reason!r}

class Sample(unittest.TestCase):
    def test_passes(self):
        pass

    @unittest.skip(REASON)
    def test_decorated(self):
        pass

    def test_documented(self):
        """A docstring moves the verdict to a second line."""
        self.skipTest(REASON)

    def test_noisy(self):
        print("noise", file=sys.stderr)
        self.skipTest(REASON)

    def test_parts(self):
        with self.subTest(part=1):
            self.skipTest(REASON)

class Whole(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise unittest.SkipTest(REASON)

    def test_never(self):
        pass
'''
RUNNER = """first: skipped (0.0 s)
libplace[7]: a warning
{reason}
second: ok (0.1 s)
last: skipped (4.0 s)
the rest needs an idle CPU
1 passed, 0 failed, 2 skipped
"""


class SkipsTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def judge(self, log, status, options=("--strict",)):
        path = self.folder / "stage.log"
        path.write_text(log)
        return run([sys.executable, ROOT / "tests/skips.py", *options, path], status=status).stdout

    def unittest_log(self, reason):
        (self.folder / "sample.py").write_text(MODULE.format(reason=reason))
        return run([sys.executable, "-B", "-m", "unittest", "-v", "sample"], cwd=self.folder).stderr

    def test_every_way_to_skip_in_unittest_is_printed(self):
        said = self.judge(self.unittest_log("needs root"), 0)
        self.assertEqual(said.count(": needs root [wants a privilege]"), 5, said)
        for name in "decorated", "documented", "noisy", "parts":
            self.assertIn(f"stage: sample.Sample.test_{name}: ", said)

    def test_want_of_a_package_fails(self):
        for reason in (
            "node is not installed",
            "needs PyTorch's wheel: need_engine torch",
            "needs promtool",
            "clang cannot build with ('-fopenmp',)",
            "libbpf 1.0 or later is not installed (package libbpf1)",
            "a reason that nobody has judged",
        ):
            with self.subTest(reason):
                self.assertEqual(self.judge(self.unittest_log(reason), 1).count("CAN RUN HERE"), 5)
                said = self.judge(RUNNER.format(reason=reason), 1)
                self.assertIn(f"first: {reason} [CAN RUN HERE]", said)

    def test_want_of_a_gpu_an_idle_cpu_or_a_privilege_passes(self):
        for reason in "the rest needs an idle CPU", "a PID namespace is not allowed here":
            said = self.judge(RUNNER.format(reason=reason), 0)
            self.assertIn(f"first: {reason} [", said)
            self.assertIn("last: the rest needs an idle CPU [wants an idle CPU]", said)

    def test_only_strict_fails(self):
        self.assertIn("first: needs tmux", self.judge(RUNNER.format(reason="needs tmux"), 0, ()))

    def test_nothing_skipped(self):
        self.assertEqual(self.judge("1 passed, 0 failed, 0 skipped\n", 0), "No test was skipped.\n")
