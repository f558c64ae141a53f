"""Count and waiting of both OpenMP runtimes. Waiting is judged by the kernel's CPU times."""

import re
import sys
import tempfile
import time
import unittest
from pathlib import Path

import loads
from support import (
    ALL_AUTO,
    PRELOAD,
    ROOT,
    cpu_times,
    ctl,
    ctl_json,
    eventually,
    eventually_if_idle,
    mask_of,
    read_until,
    run,
    started,
    use_two_cores,
)

use_two_cores()
SOURCE = ROOT / "tests/ctl/openmp_program.c"
COMPILERS = ("gcc", "clang")
AUTO = PRELOAD | {"PLACE_THREADS": "auto", "PLACE_WAIT": "auto"}
ONE = PRELOAD | {"PLACE_THREADS": 1}


def ask(process, line):
    print(line, file=process.stdin, flush=True)
    return read_until(process, "ready")


def worker_time(process):
    """What all threads but the host use while it serves with pauses."""

    def total():
        return sum(used for tid, used in cpu_times(process.pid).items() if tid in workers)

    ask(process, "")
    workers = [tid for tid in cpu_times(process.pid) if tid != process.pid and not is_ours(tid)]
    before = total()
    ask(process, "serve")
    return total() - before


def is_ours(tid):
    with open(f"/proc/{tid}/comm") as name:
        return name.read() == "libplace\n"


class OpenmpTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = cls.enterClassContext(tempfile.TemporaryDirectory())
        for compiler in COMPILERS:
            run(
                [
                    compiler,
                    "-O2",
                    "-fopenmp",
                    "-D_GNU_SOURCE",
                    SOURCE,
                    "-o",
                    f"{cls.folder}/{compiler}",
                ]
            )

    def output(self, env, *words, before=(), compilers=COMPILERS):
        """What the program says on each of the runtimes, which have to agree."""
        outputs = set()
        for compiler in compilers:
            with started([*before, f"{self.folder}/{compiler}", *words], env) as process:
                output, errors = process.communicate("\nfork\n", timeout=60)
            self.assertEqual(errors, "")
            outputs |= set(output.splitlines()) - {"ready"}
        self.assertEqual(len(outputs), 1, outputs)
        return outputs.pop().split()

    def serving(self, compiler, env):
        return started([f"{self.folder}/{compiler}"], env)

    def test_default_count_is_lowered_unseen(self):
        self.assertEqual(self.output(ONE), ["1", "1", "1", "unset"])
        self.assertEqual(self.output(AUTO), ["2", "2", "2", "unset"])

    def test_quota_lowers_the_count_with_or_without_our_thread(self):
        with loads.quota(1) as quota:
            for env in (AUTO, AUTO | {"PLACE_SWEEP_MS": 0}):
                self.assertEqual(self.output(env, before=quota), ["1", "1", "1", "unset"])

    def test_users_count_stays(self):
        self.assertEqual(self.output(ONE | {"OMP_NUM_THREADS": 3}), ["3", "3", "2", "set"])

    def test_bound_threads_keep_their_places(self):
        self.assertEqual(
            self.output(ONE | {"OMP_PROC_BIND": "true"}, compilers=["gcc"])[:2], ["2", "2"]
        )

    def library_with(self, entry, compiler, *more):
        library = f"{self.folder}/{entry}-{compiler}.so"
        flags = ("-fopenmp", "-D_GNU_SOURCE", "-shared", "-fPIC", f"-DENTRY={entry}", *more)
        run([compiler, *flags, SOURCE, "-o", library])
        return library

    def test_generated_code_gets_its_team_on_a_thread_that_finds_it_second(self):
        entry, program = "AOTInductorModelContainerRun", f"{self.folder}/two-callers"
        library = self.library_with(entry, "gcc")
        run(["gcc", "-pthread", SOURCE.with_name("two_callers.c"), "-ldl", "-o", program])
        for _ in range(40):
            self.assertEqual(run([program, library, entry], ONE).stdout, "2 2 2 2\n")

    def test_generated_code_gets_the_team_that_it_was_compiled_for(self):
        for entry, flags, expected in (
            ("AOTInductorModelContainerRun", (), ["2", "2", "3"]),
            ("PyInit_kernel", ("-DFROM_INDUCTOR",), ["2", "2", "3"]),
            ("PyInit_kernel", (), ["1", "1", "3"]),
            ("any_other_code", ("-DFROM_INDUCTOR",), ["1", "1", "3"]),
        ):
            for compiler in COMPILERS:
                library = self.library_with(entry, compiler, *flags)
                found = self.output(ONE, library, entry, compilers=[compiler])
                self.assertEqual(found[:3], expected, (entry, compiler))

    def test_generated_code_that_cannot_be_guarded_gets_its_count_back(self):
        """Where two libraries define a function, only the loader knows which it would bind."""
        entry, other = "AOTInductorModelContainerRun", f"{self.folder}/libother.so"
        stand_in = "void GOMP_parallel(void) {}"
        run(["sh", "-c", f"echo '{stand_in}' | gcc -shared -xc - -o {other}"])
        library = self.library_with(entry, "gcc", "-Wl,-z,lazy,--no-as-needed", other)
        with started([f"{self.folder}/gcc", library, entry], ONE) as process:
            output, errors = process.communicate("\n", timeout=60)
        self.assertEqual(output.split()[:3], ["2", "2", "3"])
        self.assertIn("cannot guard compiled code", errors)

    def test_status_has_the_count_that_the_program_reads_back(self):
        for compiler in COMPILERS:
            with self.subTest(compiler), self.serving(compiler, ONE) as process:
                self.assertEqual(ask(process, "t8").split()[0], "8")
                team = ctl_json("status", process.pid)["team"]
                self.assertEqual((team["asked"], team["now"], team["width"]), (8, 8, 8))
                self.assertEqual(
                    team["levers"], {"count": "at-start", "wait": "live", "width": "none"}
                )

    def test_spin_count_of_a_hybrid_cpu_is_not_blamed_on_the_user(self):
        """There libgomp starts with a spin count of 1. A variable gives this one the same."""
        code = """import ctypes, os, sys
os.environ["GOMP_SPINCOUNT"] = "1"
library = ctypes.CDLL("libgomp.so.1")
del os.environ["GOMP_SPINCOUNT"]
library.GOMP_parallel(ctypes.CDLL(None).getpid, None, 2, 0)
print("ready", flush=True)
sys.stdin.read()"""
        with started([sys.executable, "-c", code], AUTO) as process:
            read_until(process, "ready")
            team = ctl_json("status", process.pid)["team"]
        self.assertEqual(team["levers"]["wait"], "none")
        self.assertIn("hybrid", team["why"])
        self.assertNotIn("by hand", team["why"])

    def alone_workers_under_a_fractional_quota_do_not_sleep_between_short_regions(self):
        def sleeps(process):
            workers = [t for t in cpu_times(process.pid) if t != process.pid and not is_ours(t)]
            status = Path(f"/proc/{workers[0]}/status").read_text()
            return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.M)[1])

        def seldom_sleeps(process):
            before = sleeps(process)
            regions = int(ask(process, "many").split()[0])
            return sleeps(process) - before < regions / 50

        for compiler in COMPILERS:
            with (
                self.subTest(compiler),
                loads.quota(1.5) as quota,
                started([*quota, f"{self.folder}/{compiler}"], AUTO) as process,
            ):
                ask(process, "busy")
                eventually_if_idle(lambda p=process: seldom_sleeps(p), 10)
                self.assertIn("spare the quota", ctl_json("status", process.pid)["team"]["why"])

    def test_waiting_is_switched_in_both_directions(self):
        for compiler in COMPILERS:
            env = PRELOAD | {"PLACE_WAIT": "sleep"}
            with self.subTest(compiler), self.serving(compiler, env) as process:
                asleep = worker_time(process)
                self.assertEqual(ctl_json("status", process.pid)["teams"][0]["wait"], "sleep")
                ctl("set", process.pid, "PLACE_WAIT=off")
                spinning = eventually(lambda a=asleep: (t := worker_time(process)) > 4 * a and t)
                ctl("set", process.pid, "PLACE_WAIT=sleep")
                eventually(lambda s=spinning: worker_time(process) < s / 2)

    def alone_workers_spin_briefly_between_requests(self):
        for compiler in COMPILERS:
            with (
                self.subTest(compiler),
                self.serving(compiler, AUTO | {"PLACE_WAIT": "off"}) as process,
            ):
                spinning = worker_time(process)
                ctl("set", process.pid, "PLACE_WAIT=auto")
                eventually_if_idle(lambda s=spinning: worker_time(process) < s / 3, 10)

    def alone_requests_that_are_sweeps_apart_spin_briefly_too(self):
        def spins_briefly():
            ask(process, "request")
            time.sleep(0.9)
            return "spins briefly" in ctl_json("status", process.pid)["teams"][0]["why"]

        with self.serving("gcc", AUTO | {"PLACE_SWEEP_MS": 400}) as process:
            eventually_if_idle(spins_briefly, 6)

    def test_team_that_outgrows_its_lowered_default_spins_as_without_the_library(self):
        with self.serving("gcc", {}) as plain, self.serving("gcc", ONE) as lowered:
            spinning = worker_time(plain)
            ask(lowered, "t2")
            eventually(lambda: worker_time(lowered) > spinning / 2, 10)
            ask(lowered, "t3")
            eventually(lambda: worker_time(lowered) < spinning / 4, 10)

    def test_child_that_is_forked_after_a_region_sleeps_too(self):
        """GNU's runtime hangs there, with or without the library."""
        used = []
        for wait in ("off", "sleep"):
            with self.serving("clang", PRELOAD | {"PLACE_WAIT": wait}) as process:
                ask(process, "busy")
                used.append(int(ask(process, "worker").split()[0]))
        self.assertLess(used[1], used[0] / 4)

    def alone_neighbour_makes_workers_sleep_and_the_team_stays_whole(self):
        def sleeps(process):
            self.assertEqual(ask(process, "busy").split()[:2], ["2", "2"])
            return ctl_json("status", process.pid)["teams"][0]["wait"] == "sleep"

        for compiler in COMPILERS:
            with self.subTest(compiler), self.serving(compiler, AUTO) as process:
                with loads.neighbour(2):
                    eventually(lambda: sleeps(process), 60)
                eventually_if_idle(lambda: not sleeps(process), 15)

    def test_sweep_rests_while_nothing_runs(self):
        def turns_in_a_second(process):
            (ours,) = filter(is_ours, cpu_times(process.pid))
            before = int(Path(f"/proc/{ours}/schedstat").read_text().split()[2])
            time.sleep(1)
            return int(Path(f"/proc/{ours}/schedstat").read_text().split()[2]) - before

        with self.serving("gcc", AUTO | {"PLACE_SWEEP_MS": 10}) as process:
            ask(process, "busy")
            eventually(lambda: turns_in_a_second(process) < 5)
            eventually(lambda: ask(process, "busy") and turns_in_a_second(process) > 10)

    def test_users_policy_wins(self):
        env = PRELOAD | {"PLACE_WAIT": "sleep", "OMP_WAIT_POLICY": "active"}
        for compiler in COMPILERS:
            with self.subTest(compiler), self.serving(compiler, env) as process:
                ask(process, "")
                self.assertEqual(ctl_json("status", process.pid)["teams"][0]["wait"], "unchanged")

    def test_worker_that_confines_itself_keeps_its_pool_off_its_siblings_cpus(self):
        for compiler in COMPILERS:
            with self.subTest(compiler), self.serving(compiler, AUTO | ALL_AUTO) as process:
                ask(process, "confine")
                eventually(
                    lambda: ask(process, "busy") and ctl_json("status", process.pid)["engine"]
                )
                ask(process, "busy")
                masks = [mask_of(tid) for tid in cpu_times(process.pid) if not is_ours(tid)]
                self.assertEqual(masks, [mask_of(process.pid)] * len(masks))
                self.assertEqual(len(masks[0]), 1)

    def test_count_is_the_same_after_each_reload(self):
        code = """import ctypes, _ctypes
for _ in range(3):
    library = ctypes.CDLL("libgomp.so.1")
    print(library.omp_get_max_threads())
    _ctypes.dlclose(library._handle)"""
        env = ONE | {"OMP_WAIT_POLICY": "passive"}
        self.assertEqual(run([sys.executable, "-c", code], env).stdout.split(), ["1"] * 3)

    def test_program_may_free_a_variable_after_the_start(self):
        code = """import ctypes, mmap
libc, page = ctypes.CDLL(None), mmap.mmap(-1, 4096)
page.write(b"A=1")
libc.putenv(ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(page))))
library = ctypes.CDLL("libomp.so.5")
print(library.omp_get_max_threads())
libc.unsetenv(b"A")
page.close()
library.omp_display_env(0)"""
        self.assertEqual(run([sys.executable, "-c", code], ONE).stdout, "1\n")
