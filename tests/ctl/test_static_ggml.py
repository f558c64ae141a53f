"""A ggml that is linked into the program, on both OpenMP runtimes."""

import tempfile
import unittest

from support import PRELOAD, ROOT, run

SOURCES = (ROOT / "tests/ctl/static_ggml.c", ROOT / "tests/stub/ggml.c")
FLAGS = ("-O2", "-fopenmp", "-D_GNU_SOURCE", "-DPLAN_PADDING=40", f"-I{ROOT}")


class StaticGgmlTest(unittest.TestCase):
    def check(self, compiler, options, ggml_threads):
        with tempfile.TemporaryDirectory() as folder:
            program = f"{folder}/engine"
            run([compiler, *FLAGS, *options, *SOURCES, "-o", program])
            plain = run([program]).stdout.split()
            placed = run([program], PRELOAD | {"PLACE_THREADS": 2}).stdout.split()
        self.assertEqual(plain[:2], ["4", "4"])
        self.assertEqual(placed, [str(ggml_threads), *plain[1:]])

    def test_only_ggmls_region_is_resized(self):
        for compiler in ("gcc", "clang"):
            for options in ((), ("-no-pie",), ("-rdynamic", "-Wl,-z,now")):
                with self.subTest(compiler=compiler, options=options):
                    self.check(compiler, options, 2)

    def test_stripped_program_runs_untouched(self):
        self.check("gcc", ("-s",), 4)

    def test_ik_llama_runs_untouched(self):
        self.check("gcc", ("-DIK",), 4)
