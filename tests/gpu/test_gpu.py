"""Real CUDA programs under the library. scripts/gpu-check.sh builds them."""

import importlib.util
import shutil
import sys
import unittest
from pathlib import Path

from support import (
    ALL_AUTO,
    AUX,
    BUILD,
    cores,
    ctl,
    ctl_json,
    eventually,
    live_stub,
    mask_of,
    run,
    stub_report,
)

HOST = cores()[-1]
PINNING = {**AUX, "PLACE_HOST_CPUS": HOST}
STATIC, SHARED = BUILD / "cuda-engine-static", BUILD / "cuda-engine-shared"
HAS_GPU = shutil.which("nvidia-smi") and "GPU " in run(["nvidia-smi", "-L"], status=None).stdout


class WithoutGpuTest(unittest.TestCase):
    def test_shared_runtimes_launch_is_seen(self):
        env = {**PINNING, "CUDA_VISIBLE_DEVICES": "", "PLACE_SWEEP_MS": 0}  # so the pin is kept
        with live_stub(program=[SHARED], env=env) as engine:
            self.assertEqual(mask_of(engine.tids["host"][0]), [HOST])

    def test_static_runtime_takes_its_launches_through_the_library(self):
        env = {**AUX, "PLACE_LOG": "debug", "LD_LIBRARY_PATH": BUILD / "stand-in"}
        log = run([STATIC], env).stderr
        for name in ("cuGetProcAddress_v2", "cuLaunchKernel", "cuGraphLaunch"):
            self.assertIn(f"watching {name}\n", log)


@unittest.skipUnless(
    HAS_GPU, "no NVIDIA GPU: real launches, driver threads and results are not checked"
)
class WithGpuTest(unittest.TestCase):
    def check_threads(self, *program):
        with live_stub(program=program, env=PINNING) as engine:
            host = engine.tids["host"][0]
            eventually(lambda: mask_of(host) == [HOST])
            threads = ctl_json("status", engine.pid)["threads"]
            hosts = [(t["tid"], t["why"].partition(",")[0]) for t in threads if t["role"] == "host"]
            self.assertEqual(hosts, [(host, "launches GPU work")])
            drivers = [t for t in threads if t["site"].startswith("libcuda.so")]
            self.assertTrue(drivers)
            for thread in drivers:
                self.assertEqual(thread["role"], "helper")
                eventually(lambda tid=thread["tid"]: HOST not in mask_of(tid))
            return ctl("status", engine.pid).stdout

    def check_results(self, *program):
        checksums = {stub_report(run(program, env).stdout)["checksum"] for env in ({}, ALL_AUTO)}
        self.assertEqual(len(checksums), 1)

    def test_kernels_and_graphs_on_both_runtimes(self):
        for program in ([STATIC], [STATIC, "--graph"], [SHARED], [SHARED, "--graph"]):
            with self.subTest(program):
                table = self.check_threads(*program)
                self.check_results(*program)
        print(f"\n{table}")

    @unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
    def test_pytorch(self):
        program = [sys.executable, Path(__file__).with_name("torch_decode.py")]
        print(f"\n{self.check_threads(*program)}")
        self.check_results(*program)
