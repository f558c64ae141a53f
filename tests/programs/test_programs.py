"""Programs that inherit the preload, with everything on auto. A missing one is skipped."""

import ctypes.util
import os
import re
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

import foreign
from support import ALL_AUTO, HELD, LIBRARY, PLACECTL, STUB, run, stub_report, use_two_cores

A, B = use_two_cores()
HERE = Path(__file__).parent


class ProgramsTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.program = Path(folder.name) / "program"

    def need(self, name):
        if not shutil.which(name):
            self.skipTest(f"{name} is not installed")
        return name

    def check_same(self, *command, env=None, quiet=False):
        plain, placed = run(command), run(command, ALL_AUTO | (env or {}))
        self.assertTrue(plain.stdout)
        self.assertEqual(placed.stdout, plain.stdout)
        foreign = [
            line for line in placed.stderr.splitlines() if quiet or not line.startswith("libplace[")
        ]
        self.assertEqual(foreign, plain.stderr.splitlines())

    def test_shell_pipeline(self):
        self.check_same(
            "sh",
            "-c",
            "seq 200000 | sort -r | gzip | cksum; nproc; grep Cpus_all /proc/self/status",
            quiet=True,
        )

    def test_python_as_a_launcher(self):
        source = (
            "import os, subprocess, sys, threading\n"
            "engine = threading.Thread(target=subprocess.run, args=[sys.argv[1:]])\n"
            "engine.start(), engine.join()\n"
            "sys.stderr.write(open('/proc/self/status').read())"
        )
        result = run(
            [sys.executable, "-c", source, STUB, "--warmup-ms", 1500, "--tokens", 1],
            ALL_AUTO | HELD | {"PLACE_HOST_CPUS": "off"},
        )
        drivers = [
            cpus for _, kind, cpus in stub_report(result.stdout)["threads"] if kind == "driver"
        ]
        self.assertEqual(drivers, [[B], [B]])
        self.assertIn(run(["grep", "Cpus_allowed_list", "/proc/self/status"]).stdout, result.stderr)

    def test_node(self):
        self.check_same(self.need("node"), HERE / "threads.js")

    def test_jvm(self):
        self.need("javac")
        self.check_same("java", HERE / "Threads.java")

    def test_rust(self):
        run([self.need("rustc"), "-O", "-o", self.program, HERE / "threads.rs"])
        self.check_same(self.program)

    def test_go_and_its_children_count_all_cpus(self):
        run([self.need("go"), "build", "-o", self.program, HERE / "requests.go"])
        self.check_same(self.program, env={"PLACE_PROCESS": "program"})

    def build_c(self, compiler, *flags):
        source = HERE / "threads.c"
        if run(
            [self.need(compiler), "-pthread", "-o", self.program, source, *flags], status=None
        ).returncode:
            self.skipTest(f"{compiler} cannot build with {flags}")
        if run([self.program], status=None).returncode:
            self.skipTest(f"a program built with {flags} does not run here")

    def test_jemalloc_before_and_after(self):
        jemalloc = ctypes.util.find_library("jemalloc") or self.skipTest(
            "jemalloc is not installed"
        )
        self.build_c("cc")
        for preload in (f"{jemalloc}:{LIBRARY}", f"{LIBRARY}:{jemalloc}"):
            for more in ({}, {"PLACE_PROCESS": "program", "PLACE_WORKER_COUNT": "auto"}):
                self.check_same(
                    self.program,
                    env={"LD_PRELOAD": preload, "MALLOC_CONF": "background_thread:true", **more},
                )

    def test_sanitizer_builds(self):
        for compiler in ("gcc", "clang"):
            for sanitizer in ("address", "thread"):
                with self.subTest(compiler=compiler, sanitizer=sanitizer):
                    self.build_c(compiler, f"-fsanitize={sanitizer}")
                    self.check_same(self.program, env={"ASAN_OPTIONS": "verify_asan_link_order=0"})

    def test_address_sanitizer_preloaded_first(self):
        self.build_c("gcc", "-fsanitize=address")
        runtime = run(["gcc", "-print-file-name=libasan.so"]).stdout.strip()
        self.check_same(self.program, env={"LD_PRELOAD": f"{runtime}:{LIBRARY}"})

    def test_address_sanitizer_under_placectl_run(self):
        self.build_c("gcc", "-fsanitize=address")
        foreign.check_address_sanitizer(PLACECTL, self.program.parent)

    def test_musl_under_placectl_run(self):
        self.need("musl-gcc")
        foreign.check_musl(PLACECTL, self.program.parent)

    def test_32_bit_program_gets_only_a_line_from_its_loader(self):
        # The C library is a program too, and prints its version.
        libc = Path("/lib32/libc.so.6")
        if not libc.exists():
            self.skipTest("libc6-i386 is not installed")
        placed = run([PLACECTL, "run", libc])
        self.assertEqual(placed.stdout, run([libc]).stdout)
        self.assertRegex(placed.stderr, r"\AERROR: ld.so: .*wrong ELF class.*ignored.\n\Z")

    def test_gate_loads_the_library_beside_it_and_only_once(self):
        shutil.copy(LIBRARY, self.program.parent)
        for env in ({"LD_LIBRARY_PATH": self.program.parent}, {"LD_PRELOAD": LIBRARY}):
            maps = run([PLACECTL, "run", "cat", "/proc/self/maps"], env).stdout
            self.assertEqual(re.findall(r"r-xp .* (/.*/libplace\.so)\n", maps), [str(LIBRARY)])

    def test_openmp_sizes_its_pool_past_our_pin(self):
        for compiler in ("gcc", "clang"):
            with self.subTest(compiler):
                self.build_c(compiler, "-fopenmp")
                self.check_same(self.program, env={"PLACE_PROCESS": "program"})
                one = run([self.program], ALL_AUTO | {"PLACE_WORKER_COUNT": 0})
                self.assertIn("team of 1\n", one.stdout)

    def test_mpirun(self):
        mpirun = [
            self.need("mpirun"),
            "--oversubscribe",
            "-np",
            2,
            *(["--allow-run-as-root"] * (not os.geteuid())),
        ]
        rank = [PLACECTL, "run", STUB, "--host-cpu", -1, "--warmup-ms", 1500, "--tokens", 1]
        for binding in ("none", "core"):
            with self.subTest(binding):
                result = run([*mpirun, "--bind-to", binding, *rank])
                hosts = [
                    cpus
                    for _, kind, cpus in stub_report(result.stdout)["threads"]
                    if kind == "host"
                ]
                self.assertEqual(
                    (len(hosts[0]), len(hosts[1]), len(set(sum(hosts, [])))), (1, 1, 2)
                )
                self.assertNotIn("PLACE_REPLICA", result.stderr)
