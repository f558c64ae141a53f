"""The lint check on includes refuses what it is there to refuse."""

import tempfile
import unittest
from pathlib import Path

from support import ROOT, run


class IncludesTest(unittest.TestCase):
    def complaint(self, includes):
        with tempfile.TemporaryDirectory() as tree:
            for folder in ("plan/base", "shim/placer"):
                Path(tree, folder).mkdir(parents=True)
            for file, header in includes.items():
                Path(tree, file).write_text(f'#include "{header}"\n')
            return run([ROOT / "scripts/check-includes.sh", tree], status=1).stderr

    def test_wrong_direction(self):
        self.assertIn("may not include", self.complaint({"plan/base/a.c": "shim/placer/b.h"}))

    def test_circle(self):
        circle = {"shim/placer/a.c": "shim/placer/b.h", "shim/placer/b.c": "shim/placer/a.h"}
        self.assertIn("loop", self.complaint(circle))
