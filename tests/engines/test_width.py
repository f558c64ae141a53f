"""Width on the real runtimes: the kernel says how many threads compute, and the program must not be
able to tell."""

import contextlib
import json
import tempfile
import time
import unittest
from pathlib import Path

import loads
import servers
from checks import A
from engines import HERE, program
from support import (
    BUILD,
    RUN,
    cpu_times,
    ctl,
    ctl_json,
    eventually,
    eventually_if_idle,
    read_until,
    run,
    started,
)

AT_RANDOM = {"LD_PRELOAD": BUILD / "libplace-random.so", "PLACE_DEFAULT": "auto"}
PROGRAMS = [
    ("torch", "pytorch", "PyTorch"),
    ("pytorch", "pytorch", "PyTorch"),
    ("wheels", "numpy", "OpenBLAS"),
    ("pytorch", "numpy", "MKL"),
    ("wheels", "faiss", "faiss"),
]
FOLLOWS = "The low bits of results may now follow the load; PLACE_THREADS=steady"
SUM = """import sys, torch
torch.use_deterministic_algorithms(bool(sys.argv[1:]))
torch.manual_seed(1)
values, sums = torch.randn(3000001), set()
while sys.stdin.readline():
    sums |= {values.sum().item() for _ in range(300)}
    print(len(sums), "ready", sep="\\n", flush=True)"""
OWN_MASK = """import os, resource, sys, torch
square = torch.ones(256, 256)
square @ square
os.sched_setaffinity(0, [int(sys.argv[1])])
square @ square
os.system(f"{sys.argv[2]} status --json {os.getpid()}")"""
WAITING_CALL = """import os, sys, threading, time, torch
never = torch.futures.Future()
(waiter := threading.Thread(target=never.wait)).start()
square, end = torch.ones(256, 256), time.monotonic() + 1
while time.monotonic() < end:
    square @ square
os.system(f"{sys.argv[1]} status --json {os.getpid()}")
never.set_result(0)
waiter.join()"""


def computing_threads(server, seconds=0.25):
    """Those with at least a fifth of the busiest one's CPU time."""
    before = cpu_times(server.pid)
    server.requests(time.monotonic() + seconds)
    used = [now - before.get(tid, 0) for tid, now in cpu_times(server.pid).items()]
    return sum(each > max(used) / 5 for each in used)


def team(server, runtime):
    return next(it for it in ctl_json("status", server.pid)["teams"] if it["runtime"] == runtime)


class WidthTest(unittest.TestCase):
    def check_at_random(self, engine, *words):
        command = [program(engine, "python"), HERE / "width_cases.py", *words]
        self.assertEqual(run(command, AT_RANDOM, timeout=300).stdout, "ok\n")

    def test_pytorch_is_right_at_any_width_and_python_sees_its_own_count(self):
        for engine in "torch", "pytorch":
            for case in "operators", "callbacks", "borrowed_memory":
                with self.subTest(engine=engine, case=case):
                    self.check_at_random(engine, case)

    def test_blas_and_faiss_are_right_at_any_width(self):
        self.check_at_random("wheels", "linear_algebra")
        self.check_at_random("pytorch", "linear_algebra")
        self.check_at_random("wheels", "faiss")

    def test_xgboost_and_scikit_learn_are_right_at_any_width(self):
        self.check_at_random("wheels", "models")

    def alone_models_give_way_to_a_neighbour(self):
        for name in "ctranslate2", "xgboost", "sklearn":
            with self.subTest(name), servers.workload("wheels", name, 2, RUN) as server:
                eventually_if_idle(lambda: computing_threads(server) == 2, 5)
                with loads.neighbour():
                    eventually(lambda: computing_threads(server) == 1, 20)
                    self.assertEqual(ctl_json("status", server.pid)["team"]["width"], 1)
                eventually_if_idle(lambda: computing_threads(server) == 2, 10)

    def test_child_of_a_process_that_computes_has_a_working_pool(self):
        self.check_at_random("wheels", "forks")

    def test_constructors_run_in_their_order(self):
        with tempfile.TemporaryDirectory() as folder:
            needed = ()
            for part in "LOWEST", "MIDDLE", "TOP":
                library, source = Path(folder, f"{part}.so"), HERE / "constructors.c"
                flags = ("-shared", "-fPIC", f"-D{part}", "-Wl,--no-as-needed")
                run(["cc", *flags, source, *needed, "-o", library])
                needed = (library,)
            self.check_at_random("torch", "constructors", *needed)

    def test_custom_operator_has_the_programs_count(self):
        torch = next(program("torch", "python").parents[1].glob("lib/*/site-packages/torch"))
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder, "custom.so")
            flags = ("-std=c++20", "-fopenmp", "-shared", "-fPIC", f"-I{torch}/include")
            links = (f"-L{torch}/lib", "-ltorch_cpu", "-lc10", "-o", library)
            run(["g++", *flags, HERE / "custom_operators.cpp", *links], timeout=600)
            self.check_at_random("torch", "extension", library)

    def alone_width_follows_a_quota_a_neighbour_and_the_switch(self):
        for engine, name, runtime in PROGRAMS:
            with (
                self.subTest(engine=engine, name=name),
                loads.quota(1) as quota,
                servers.workload(engine, name, 8, (*quota, *RUN)) as server,
            ):
                counts = server.observe()["counts"]
                self.assertEqual(computing_threads(server), 1)
                found = team(server, runtime)
                self.assertEqual((found["asked"], found["width"]), (max(counts), 1))
                self.assertEqual(found["levers"]["width"], "live")
                quota.set(None)
                eventually_if_idle(lambda: computing_threads(server) == 2, 5)
                with loads.neighbour():
                    eventually(lambda: computing_threads(server) == 1, 20)
                    ctl("off", server.pid)
                    self.assertEqual(server.observe()["counts"], counts)
                    self.assertEqual(team(server, runtime)["width"], max(counts))
                self.assertEqual(server.process.stderr.read().count(FOLLOWS), 1)

    def sums_under_changing_load(self, env, *words):
        """How many different results one sum has had."""
        with loads.quota(None) as quota:
            command = [*quota, *RUN, program("torch", "python"), "-c", SUM, *words]
            with started(command, env) as process:
                for cpus, neighbour in (None, False), (1, False), (None, True), (None, False):
                    quota.set(cpus)
                    with loads.neighbour(2) if neighbour else contextlib.nullcontext():
                        end = time.monotonic() + 1
                        while time.monotonic() < end:
                            print(file=process.stdin, flush=True)
                            found = int(read_until(process, "ready"))
        return found

    def test_results_repeat_wherever_that_is_asked_for(self):
        self.assertEqual(self.sums_under_changing_load({}), 2)
        self.assertEqual(self.sums_under_changing_load({}, "deterministic"), 1)
        for env in {"PLACE_THREADS": "steady"}, {"PLACE_THREADS": 2}, {"MKL_CBWR": "AUTO"}:
            self.assertEqual(self.sums_under_changing_load(env), 1, env)

    def status_after(self, code, *words):
        done = run([*RUN, program("torch", "python"), "-c", code, *words, RUN[0]])
        return json.loads(done.stdout)["team"]

    def test_mask_that_the_program_sets_counts_from_its_next_call(self):
        found = self.status_after(OWN_MASK, A)
        self.assertEqual((found["asked"], found["width"]), (2, 1))
        self.assertIn("on a mask of 1 CPU", found["why"])

    def alone_call_that_only_waits_takes_no_cpu_from_the_others(self):
        eventually_if_idle(lambda: self.status_after(WAITING_CALL)["width"] == 2)
