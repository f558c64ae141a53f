"""ONNX Runtime, old and new, through Python and its C API. The kernel counts the workers."""

import json
import os
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import loads
import models
import servers
from checks import A
from engines import HERE, program
from support import RUN, cpu_times, ctl, ctl_json, eventually, eventually_if_idle, run

ONE = {"PLACE_THREADS": 1}
AFFINITIES = {"session.intra_op_thread_affinities": str(A + 1)}
ASYNC = """
import queue, threading, numpy, onnxruntime, onnxruntime.datasets
session = onnxruntime.InferenceSession(onnxruntime.datasets.get_example("mul_1.onnx"))
answers, caller = queue.Queue(), threading.get_ident()
def answer(outputs, data, error):
    answers.put(([part.tolist() for part in outputs], data, error, threading.get_ident() == caller))
for rows in (3, 4, 3):
    session.run_async(None, {"X": numpy.ones((rows, 2), numpy.float32)}, answer, rows)
    print(answers.get(timeout=60))
def outlive_main():
    global caller
    caller = threading.get_ident()
    threading.main_thread().join()
    chain([], 2000, "")
    print(answers.get(timeout=60))
def chain(outputs, left, error):
    if left:
        session.run_async(None, {"X": numpy.ones((3, 2), numpy.float32)}, chain, left - 1)
    else:
        answer(outputs, "late", error)
threading.Thread(target=outlive_main).start()
"""
SHARED = """
import concurrent.futures, onnxruntime, onnxruntime.datasets
model, options = onnxruntime.datasets.get_example("mul_1.onnx"), onnxruntime.SessionOptions()
options.intra_op_num_threads = 2
def count(_):
    return onnxruntime.InferenceSession(model, options).get_session_options().intra_op_num_threads
counts = set(concurrent.futures.ThreadPoolExecutor(4).map(count, range(200)))
print(options.intra_op_num_threads, counts)
"""
SLEEPS = """
import resource, sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 2
session = onnxruntime.InferenceSession(sys.argv[1], options)
other = session.get_session_options() if sys.argv[2] == "reused" else onnxruntime.SessionOptions()
if sys.argv[2] == "own":
    other.add_session_config_entry("session.intra_op.allow_spinning", "0")
second = onnxruntime.InferenceSession(sys.argv[1], other)
text = {it.name: numpy.ones((1, 16), numpy.int64) for it in session.get_inputs()}
for _ in range(2):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
    for _ in range(50):
        session.run(None, text)
print(resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - before)
"""
GLOBAL_POOL = """
import onnxruntime, onnxruntime.datasets
from onnxruntime.capi._pybind_state import set_global_thread_pool_sizes
set_global_thread_pool_sizes(2, 1)
options = onnxruntime.SessionOptions()
options.use_per_session_threads = False
onnxruntime.InferenceSession(onnxruntime.datasets.get_example("mul_1.onnx"), options)
"""


class Sessions:
    def session(self, api, threads, env, entries=None, before=()):
        command = [program(self.engine, "python"), HERE / "onnx_session.py", api, models.minilm()]
        return json.loads(
            run([*before, *RUN, *command, threads, json.dumps(entries or {})], env).stdout
        )

    def test_counts(self):
        for api in ("python", "c"):
            for threads, env, entries, workers in (
                (0, ONE, None, 0),
                (8, {}, None, 1),
                (1, {}, None, 0),
                (8, {"PLACE_THREADS": "off"}, None, 7),
                (2, ONE, AFFINITIES, 1),
            ):
                with self.subTest(api=api, threads=threads, env=env):
                    found = self.session(api, threads, env, entries)
                    self.assertEqual(len(found["masks"]), workers)
                    self.assertEqual(found["read_back"], [threads] * 2 * (api == "python"))

    def test_default_pool_stays_inside_the_mask(self):
        for api, masks in (("python", []), ("c", [[A]])):
            self.assertEqual(self.session(api, 0, {}, before=("taskset", "-c", A))["masks"], masks)
            for mask in self.session(api, 0, {})["masks"]:
                self.assertEqual(set(mask), os.sched_getaffinity(0))

    def test_workers_stop_spinning_in_a_pause_unless_the_program_wants_them_to(self):
        own = {"session.intra_op.allow_spinning": "1"}
        for api in ("python", "c"):
            for wait, entries, spins in (
                ("off", None, 1),
                ("auto", None, 0),
                ("sleep", None, 0),
                ("sleep", own, 1),
            ):
                with self.subTest(api=api, wait=wait, entries=entries):
                    found = self.session(api, 2, {"PLACE_WAIT": wait}, entries)
                    self.assertEqual(found["spun"] > 0.0015, spins, found)

    def test_asynchronous_runs_work_on_one_cpu(self):
        command = [program(self.engine, "python"), "-c", ASYNC]
        expected = run(command).stdout
        self.assertRegex(expected, r"(?s)6\.0.*invalid dimensions.*6\.0.*late")
        for before in ((), ("taskset", "-c", A)):
            self.assertEqual(run([*before, *RUN, *command]).stdout, expected)

    def case(self, name, before=(), env=None):
        command = [*before, program(self.engine, "python"), HERE / "onnx_cases.py", name]
        return run(command, env).stdout.strip()

    def test_program_cannot_tell_under_a_quota_of_one_cpu(self):
        for name, expected in {
            "reused_buffer": "200",
            "bad_input": self.case("bad_input"),
            "count_from_the_model": "2",
            "unhashable_options": "True",
        }.items():
            with self.subTest(name), loads.quota(1) as quota:
                self.assertEqual(self.case(name, (*quota, *RUN)), expected)

    def alone_callback_can_wait_for_another_run(self):
        for cpus, name in (
            (1, "waiting_callbacks"),
            (1, "deleted_model"),
            (None, "waiting_callbacks"),
        ):
            with self.subTest(name, cpus=cpus), loads.quota(cpus) as quota:
                self.assertEqual(self.case(name, (*quota, *RUN)), "True")

    def test_asynchronous_run_through_the_c_api_has_the_workers_that_were_asked_for(self):
        fitted, unfitted = 1, 7
        self.assertEqual(len(self.session("c-async", 8, {})["masks"]), fitted + unfitted)

    def test_child_that_is_forked_after_a_request_can_destroy_its_session(self):
        self.assertEqual(self.case("fork_after_a_request", RUN), "4")

    def test_python_is_untouched_while_the_levers_are_off(self):
        off = {"PLACE_THREADS": "off", "PLACE_WAIT": "off"}
        self.assertEqual(self.case("is_patched", RUN, off), self.case("is_patched"))
        self.assertNotEqual(self.case("is_patched", RUN), self.case("is_patched"))

    def alone_one_sessions_own_waiting_leaves_the_others_spinning(self):
        """A worker that we spin for seldom sleeps within a run."""
        command = [program(self.engine, "python"), "-c", SLEEPS, models.minilm()]
        asleep = int(run([*RUN, *command, "none"], {"PLACE_WAIT": "sleep"}).stdout)
        for other in "own", "reused":
            eventually_if_idle(lambda o=other: int(run([*RUN, *command, o]).stdout) < asleep / 4)

    def test_threads_that_share_options_read_back_their_own_count(self):
        command = [*RUN, program(self.engine, "python"), "-c", SHARED]
        self.assertEqual(run(command, ONE).stdout, "2 {2}\n")

    def test_waiting_changes_while_it_runs_and_no_bit_with_it(self):
        with servers.workload(self.engine, "onnx", 2, RUN) as server:
            expected = server.observe()
            for wait in ("sleep", "auto") * 5:
                self.assertEqual(ctl("set", server.pid, f"PLACE_WAIT={wait}").stderr, "")
                server.requests(time.monotonic() + 0.1)
                self.assertEqual(server.observe(), expected)
            ctl("set", server.pid, "PLACE_WAIT=sleep")
            self.assertEqual(ctl_json("status", server.pid)["teams"][0]["wait"], "sleep")

    def test_status_names_it_and_not_numpy(self):
        with servers.workload(self.engine, "onnx", None, RUN, ONE) as server:
            teams = ctl_json("status", server.pid)["teams"]
            self.assertEqual(
                [(team["runtime"], team["now"]) for team in teams],
                [("ONNX Runtime", 1), ("OpenBLAS", 2)],
            )
            self.assertRegex(server.process.stderr.read(), r"\A.*using 1 \(ONNX Runtime\)\n\Z")


class NewTest(Sessions, unittest.TestCase):
    engine = "wheels"

    def alone_workers_defer_to_sibling_engines_alone(self):
        def workers_share(*busy):
            """The CPU time of the first server's other threads, over that of its host."""
            end, pid = time.monotonic() + 1, busy[0].pid
            before = cpu_times(pid)
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda server: server.requests(end), busy))
            used = {tid: now - before.get(tid, 0) for tid, now in cpu_times(pid).items()}
            return (sum(used.values()) - used[pid]) / used[pid]

        serve = partial(servers.workload, self.engine, "onnx", None, RUN)
        with serve() as first:
            expected = first.observe()
            with loads.neighbour(2):
                workers_share(first)
                self.assertGreater(workers_share(first), 0.2)
            with serve() as second:
                eventually(lambda: workers_share(first, second) < 0.1)
                self.assertEqual(first.observe(), expected)
            eventually(lambda: workers_share(first) > 0.2)

    def test_count_that_is_given_as_an_entry_is_not_raised(self):
        found = self.session("c", 0, {}, {"session.intra_op_num_threads": "1"})
        self.assertEqual(found["masks"], [])

    def test_its_own_variable_wins(self):
        found = self.session("python", 0, ONE | {"ORT_INTRA_OP_NUM_THREADS": 3})
        self.assertEqual(len(found["masks"]), 2)

    def test_session_on_the_global_pool_is_left_alone(self):
        done = run([*RUN, program(self.engine, "python"), "-c", GLOBAL_POOL], ONE)
        self.assertNotRegex(done.stderr, "ONNX Runtime|ignored")


class OldTest(Sessions, unittest.TestCase):
    engine = "onnx-old"

    def test_variable_that_this_release_ignores_does_not_keep_its_count(self):
        found = self.session("python", 0, ONE | {"ORT_INTRA_OP_NUM_THREADS": 3})
        self.assertEqual(found["masks"], [])
