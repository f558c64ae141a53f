"""Programs that are no engines do under `placectl run` what they do without it."""

import json
import sys
import tempfile
import unittest
from pathlib import Path

import loads
from support import PRELOAD, RUN, ctl, run, use_two_cores

use_two_cores()
HERE = Path(__file__).parent
UNMOUNT = """import ctypes, threading, time
libc = ctypes.CDLL(None, use_errno=True)
assert not libc.mount(b"proc", b"/proc", b"proc", 0, None)
threading.Thread(target=time.sleep, args=(9,), daemon=True).start()
time.sleep(0.3)
print(libc.umount(b"/proc"))"""


class NoEnginesTest(unittest.TestCase):
    def build(self, compiler, source, *flags):
        program = Path(self.enterContext(tempfile.TemporaryDirectory())) / "program"
        run([compiler, "-O1", "-D_GNU_SOURCE", "-pthread", *flags, HERE / source, "-o", program])
        return program

    def check(self, expected, *command, before=()):
        for words, env in ((), {}), (RUN, {}), ((), PRELOAD | {"PLACE_DEFAULT": "auto"}):
            self.assertEqual(run([*before, *words, *command], env).stdout, expected, (words, env))

    def test_openmp_has_a_thread_for_each_processor_that_it_shows(self):
        for compiler, source in ("gcc", "parts.c"), ("clang", "parts.c"), ("gfortran", "parts.f90"):
            with self.subTest(compiler), loads.quota(1) as quota:
                self.check("6000\n", self.build(compiler, source, "-fopenmp"), before=quota)

    def test_threads_stay_on_the_cpu_that_their_program_chose(self):
        for flags in (), ("-fopenmp",):
            with self.subTest(flags):
                self.check("0\n", self.build("gcc", "one_cpu.c", *flags))

    def test_naming_a_variable_makes_the_same_program_an_engine(self):
        program = self.build("gcc", "one_cpu.c")
        for env in {"PLACE_AUX_CPUS": "auto"}, {"PLACE_PROCESS": "program"}:
            log = run([*RUN, program], env | {"PLACE_LOG": "info"}).stderr
            self.assertIn("this process is an engine", log)

    def test_forking_server_has_only_its_own_threads(self):
        self.check("master 1\n" + "worker 2 0\n" * 3, sys.executable, HERE / "forking_server.py")

    def test_proc_can_be_unmounted(self):
        if run(["unshare", "-m", "true"], status=None).returncode:
            self.skipTest("cannot make a mount namespace")
        self.check("0\n", sys.executable, "-c", UNMOUNT, before=("unshare", "-m"))

    def test_only_a_replica_reads_of_gpus_before_it_uses_one(self):
        program = self.build("gcc", "parts.c", "-fopenmp")
        for env, reads in ({}, False), ({"PLACE_REPLICA": "0/2"}, True):
            command = ["strace", "-f", "-e", "openat", "env", f"LD_PRELOAD={PRELOAD['LD_PRELOAD']}"]
            opened = run([*command, program], env | {"PLACE_DEFAULT": "auto"}).stderr
            self.assertIn("system/cpu/online", opened)
            self.assertEqual("bus/pci" in opened or "nvidia" in opened, reads)

    def test_variables_of_a_kubernetes_service_are_no_settings(self):
        names = "SERVICE_HOST SERVICE_PORT SERVICE_PORT_HTTP PORT PORT_80_TCP_ADDR API_SERVICE_HOST"
        env = {f"PLACE_{name}": "1" for name in names.split()}
        self.assertEqual(ctl("run", "true", env=env).stderr, "")
        self.assertIn("host", json.loads(ctl("plan", "--json", env=env).stdout))
        self.assertIn("unknown", ctl("run", "true", env={"PLACE_THREAD": "1"}, status=2).stderr)
