"""What the library puts into, and brings into, another program."""

import re
import unittest
from pathlib import Path

from support import LIBRARY, run

C_RUNTIME = {"libc.so.6", "libdl.so.2", "libpthread.so.0"}


class ExportsTest(unittest.TestCase):
    def test_exported_symbols(self):
        rows = map(str.split, run(["nm", "-D", "--defined-only", LIBRARY]).stdout.splitlines())
        exported = sorted(name for _, kind, name in rows if kind != "A")
        self.assertEqual(exported, Path(__file__).with_name("exports.txt").read_text().split())

    def test_needed_libraries(self):
        needed = set(re.findall(r"NEEDED.*\[(.*)\]", run(["readelf", "-d", LIBRARY]).stdout))
        self.assertIn("libc.so.6", needed)
        self.assertLessEqual({name for name in needed if not name.startswith("ld-")}, C_RUNTIME)

    def test_stack_is_not_executable(self):
        self.assertRegex(run(["readelf", "-lW", LIBRARY]).stdout, r"GNU_STACK.* RW +0x")
