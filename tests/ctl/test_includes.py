"""The check on includes refuses what it is there to refuse, and runtimes stay in their files."""

import re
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

    def test_no_runtime_is_named_in_more_than_three_files(self):
        files = [path for top in ("plan", "shim") for path in (ROOT / top).rglob("*.*")]
        texts = {path.name: path.read_text().lower() for path in files if path.suffix != ".pyc"}
        rows = re.findall(r"^runtime\((\w+),", texts["runtime_list.h"], re.M)
        self.assertIn("pytorch", rows)
        for row in rows:
            word = re.compile("(?<![a-z])" + row.replace("_", "."))
            named = [name for name, text in texts.items() if word.search(text)]
            self.assertLessEqual(len(named), 3, (row, named))

    def test_circle(self):
        circle = {"shim/placer/a.c": "shim/placer/b.h", "shim/placer/b.c": "shim/placer/a.h"}
        self.assertIn("loop", self.complaint(circle))
