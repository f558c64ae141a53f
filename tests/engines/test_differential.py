"""No program can tell but by its speed: real ones run with `placectl run` and without it while the
load changes, and must see the same results, counts and environment, and exit alike. Where a runtime
has a width, the low bits of its results may follow the load, except under PLACE_THREADS=steady."""

import contextlib
import os
import signal
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

import loads
import servers
from support import RUN, use_two_cores

use_two_cores()
REPRODUCIBLE = {"MKL_CBWR": "AUTO"}  # or MKL's last bits may depend on where the arrays lie
LOADS = (None, False), (None, True), (1, False), (None, False)  # a quota, and a neighbour


def own_environments(program):
    """Without what `placectl run` sets, and LLVM OpenMP's record of its own process."""
    foreign = ("PLACE_", "LD_PRELOAD", "ASAN_OPTIONS", "__KMP_REGISTERED_LIB_")
    return [
        {name: value for name, value in environment.items() if not name.startswith(foreign)}
        for environment in program.environments()
    ]


class Pair(unittest.TestCase):
    ENGINE, NAME = "wheels", None
    HAS_WIDTH = False
    maxDiff = None

    def observe(self, program):
        return program.observe() | ({"result": None} if self.HAS_WIDTH else {})

    def watch(self, program, seconds, observe=None):
        """Keeps it computing. Returns what it saw, without repeats."""
        seen, end = [], time.monotonic() + seconds
        while not seen or time.monotonic() < end:
            if (observation := (observe or self.observe)(program)) not in seen:
                seen.append(observation)
        return seen

    def start(self, cpus=None, preloaded=False, threads=None, env=None):
        """In a cgroup of its own, which is its `quota`."""
        quota = self.enterContext(loads.quota(cpus))
        before = (*quota, *RUN * preloaded)
        env = ({} if self.HAS_WIDTH else REPRODUCIBLE) | (env or {})
        program = self.enterContext(servers.workload(self.ENGINE, self.NAME, threads, before, env))
        program.quota = quota
        return program

    def start_all(self, *options):
        with ThreadPoolExecutor() as pool:
            return list(pool.map(lambda keywords: self.start(**keywords), options))

    def check_ending(self, plain, *others):
        """Names what differs and no more, since an environment may hold secrets."""
        expected = own_environments(plain)
        for program in others:
            for ours, theirs in zip(own_environments(program), expected, strict=True):
                self.assertEqual({name for name, _ in ours.items() ^ theirs.items()}, set())
        for program in (plain, *others):
            self.assertEqual(program.finish(), 0)


class Differential:
    SECONDS = 0.25  # under each load

    def test_loads_come_and_go(self):
        plain, single, free, limited = self.start_all(
            {}, {"threads": 1}, {"preloaded": True}, {"preloaded": True, "cpus": 1}
        )
        expected = self.observe(plain)
        for cpus, neighbour in LOADS:
            plain.quota.set(cpus)
            free.quota.set(cpus)
            with loads.neighbour() if neighbour else contextlib.nullcontext():
                self.assertEqual(self.watch(free, self.SECONDS), [expected], (cpus, neighbour))
                self.assertEqual(self.observe(plain), expected)

        # A quota at the start may lower the count, for good. A count of 0 is one that is hidden.
        first, own = self.observe(limited), [expected, self.observe(single)]
        alike = [run for run in own if run["counts"] == first["counts"] and all(run["counts"])]
        self.assertIn(first["result"], [run["result"] for run in alike or own])
        self.assertEqual(first["cpus"], expected["cpus"])
        for cpus in 1, None:
            limited.quota.set(cpus)
            self.assertEqual(self.watch(limited, self.SECONDS), [first], cpus)
        self.check_ending(plain, free, limited)


class Settable(Differential):
    """A runtime whose count can be set and read back."""

    SECONDS = 0.7

    def test_count_that_was_set_stays(self):
        limited = {"preloaded": True, "cpus": 1}
        by_program, by_user = self.start_all(
            limited | {"threads": 2}, limited | {"env": {"OMP_NUM_THREADS": 2}}
        )
        for program in by_program, by_user:
            (seen,) = self.watch(program, 0.3)
            self.assertEqual(set(seen["counts"]), {2})


class Narrowed(Differential):
    HAS_WIDTH = True

    def test_bits_stay_under_steady(self):
        program, seen = self.start(preloaded=True, env={"PLACE_THREADS": "steady"}), []
        for cpus, neighbour in LOADS:
            program.quota.set(cpus)
            with loads.neighbour() if neighbour else contextlib.nullcontext():
                seen += self.watch(program, self.SECONDS, servers.Workload.observe)
        self.assertEqual(seen, [seen[0]] * len(LOADS))


class Tracing:
    """PyTorch refuses a count that changes while it traces, and compiles again after any other."""

    ENGINE, HAS_WIDTH = "pytorch", True

    def test_neighbour_ends_while_it_traces(self):
        plain, placed = self.start_all({}, {"preloaded": True})
        plain.process.send_signal(signal.SIGUSR1)
        expected = self.observe(plain)
        with contextlib.ExitStack() as neighbour:
            neighbour.enter_context(loads.neighbour())
            self.watch(placed, 1.5)
            ending = threading.Timer(0.3, neighbour.close)
            ending.start()
            self.addCleanup(ending.join)
            placed.process.send_signal(signal.SIGUSR1)
            self.assertEqual(self.watch(placed, 1), [expected])
        with loads.neighbour():
            self.assertEqual(self.watch(placed, 1), [expected])
        self.check_ending(plain, placed)


class PytorchTest(Settable, Narrowed, Pair):
    ENGINE, NAME = "pytorch", "pytorch"


class CompileTest(Tracing, Pair):
    NAME = "late-compile"


class ExportTest(Tracing, Pair):
    NAME = "late-export"


class DataLoaderTest(Differential, Pair):
    ENGINE, NAME, HAS_WIDTH = "pytorch", "data-loader", True


class MklBesidePytorchTest(Narrowed, Pair):
    ENGINE, NAME = "pytorch", "numpy-pytorch"


@unittest.skipUnless("TORCH_PREFIX" in os.environ, "needs PyTorch's wheel: need_engine torch")
class InductorTest(Differential, Pair):
    """On GNU OpenMP, and with one cache for the kernels of every count."""

    ENGINE, NAME, HAS_WIDTH = "torch", "pytorch-compiled", True


@unittest.skipUnless("XLA_PREFIX" in os.environ, "needs TensorFlow: need_engine xla")
class TensorflowTest(Differential, Pair):
    ENGINE, NAME = "xla", "tensorflow"


class NumpyTest(Settable, Narrowed, Pair):
    NAME = "numpy"


class FaissTest(Settable, Narrowed, Pair):
    NAME = "faiss-one-query"


class OnnxTest(Differential, Pair):
    NAME, SECONDS = "onnx", 0.7


class OldOnnxTest(Differential, Pair):
    ENGINE, NAME = "onnx-old", "onnx"


class OpenvinoTest(Differential, Pair):
    NAME = "openvino"


class Ctranslate2Test(Narrowed, Pair):
    NAME = "ctranslate2"


class XgboostTest(Narrowed, Pair):
    NAME = "xgboost"


class LightgbmTest(Differential, Pair):
    NAME = "lightgbm"


class SklearnTest(Narrowed, Pair):
    NAME = "sklearn"


class ArrowTest(Settable, Pair):
    NAME = "arrow"


class ScipyTest(Narrowed, Pair):
    NAME = "scipy"


class NumbaTest(Narrowed, Pair):
    ENGINE, NAME = "pools", "numba-workqueue"


class NumbaOnOpenmpTest(Narrowed, Pair):
    ENGINE, NAME = "pools", "numba-omp"


class NumbaOnTbbTest(Narrowed, Pair):
    ENGINE, NAME = "pools", "numba-tbb"


class NcnnTest(Differential, Pair):
    ENGINE, NAME = "pools", "ncnn"


class TesseractTest(Differential, Pair):
    ENGINE, NAME = "pools", "tesseract"


class PaddleTest(Differential, Pair):
    ENGINE, NAME = "pools", "paddle"


class LitertTest(Differential, Pair):
    ENGINE, NAME = "pools", "litert"


class NumexprTest(Settable, Pair):
    ENGINE, NAME = "pools", "numexpr"
