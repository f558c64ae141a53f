"""Real CUDA programs on NVIDIA's own driver library, which starts its thread with no device.
scripts/test-gpu-apis.sh installs it, and scripts/gpu-check.sh is for a machine with a GPU."""

import os
import unittest
from pathlib import Path

from engines import program
from support import BUILD, RUN, cores, ctl_json, eventually, live_stub, mask_of, run

HOST = cores()[-1]
STATIC, SHARED = BUILD / "cuda-engine-static", BUILD / "cuda-engine-shared"
DRIVER = {"LD_LIBRARY_PATH": os.environ["CUDA_DRIVER_DIR"], "CUDA_VISIBLE_DEVICES": ""}
# Asks for a launch function as the static runtime does, and calls it with nothing to launch.
LAUNCH = """import ctypes, os, sys
driver, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
started = driver.cuInit(0)
driver.cuGetProcAddress_v2(b"cuGraphLaunch", ctypes.byref(address), 12000, ctypes.c_uint64(0), None)
launch = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(address.value)
print("results", started, launch(None, None), "\\nready", flush=True)
sys.stdin.read()"""


class DriverTest(unittest.TestCase):
    def test_shared_runtimes_launch_is_seen(self):
        env = DRIVER | {"PLACE_HOST_CPUS": HOST, "PLACE_SWEEP_MS": 0}  # so the pin is kept
        with live_stub("--host-cpu", -1, program=[*RUN, SHARED], env=env) as engine:
            self.assertEqual(mask_of(engine.tids["host"][0]), [HOST])

    def test_static_runtime_takes_its_launches_through_the_library(self):
        for folder in BUILD / "stand-in", DRIVER["LD_LIBRARY_PATH"]:
            env = DRIVER | {"PLACE_LOG": "debug", "LD_LIBRARY_PATH": folder}
            log = run([*RUN, STATIC], env).stderr
            for name in ("cuGetProcAddress_v2", "cuLaunchKernel", "cuGraphLaunch"):
                self.assertIn(f"watching {name}\n", log)

    def test_launch_through_the_drivers_pointer_makes_a_host_and_its_thread_is_a_helper(self):
        command = [program("torch", "python"), "-c", LAUNCH]
        self.assertEqual(run([*RUN, *command], DRIVER).stdout, run(command, DRIVER).stdout)
        with live_stub(program=[*RUN, *command], env=DRIVER) as engine:

            def roles():
                threads = ctl_json("status", engine.pid)["threads"]
                return {(it["role"], it["why"].partition(",")[0]) for it in threads}

            expected = {("host", "launches GPU work"), ("helper", "driver or allocator")}
            expected.add(("helper", "libplace's own thread"))
            eventually(lambda: roles() == expected, 20)

    def test_frameworks_start_as_they_do_without_the_library(self):
        for engine, name in ("torch", "pytorch"), ("torch", "triton"), ("cupy", "cupy"):
            with self.subTest(name):
                command = [program(engine, "python"), Path(__file__).with_name("decoders.py"), name]
                plain, placed = run(command, DRIVER), run([*RUN, *command], DRIVER)
                self.assertIn("checksum", plain.stdout)
                self.assertEqual(placed.stdout, plain.stdout)
