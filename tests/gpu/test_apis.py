"""Launches through the real loaders: Vulkan and OpenCL on software drivers, and Level Zero and HIP
with no device."""

import itertools
import sys
import tempfile
import unittest
from pathlib import Path

import servers
from checks import B, decoding
from support import PRELOAD, ROOT, RUN, ctl_json, eventually, run, started, stub_report

HERE = Path(__file__).parent
# With no sweep, a pin is kept however busy its CPU is.
PINNED = PRELOAD | {"PLACE_DEFAULT": "auto", "PLACE_HOST_CPUS": B, "PLACE_SWEEP_MS": 0}


def roles(pid):
    """The hosts' reasons, and the drivers' threads' roles."""
    threads = ctl_json("status", pid)["threads"]
    drivers = [t for t in threads if t["site"].startswith(("libpocl", "libvulkan_"))]
    drivers += [t for t in threads if t["name"].startswith("llvmpipe")]
    # After a comma comes what became of the pin, which depends on the load.
    reasons = [t["why"].partition(",")[0] for t in threads if t["role"] == "host"]
    return reasons, {t["role"] for t in drivers}


class ApisTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.program = Path(folder.name) / "program"

    def compile(self, *words):
        run(["cc", "-O1", "-pthread", f"-I{ROOT}", "-o", self.program, *words])

    def check_launch_is_seen(self, *command):
        plain, inert, placed = (run(command, env).stdout for env in ({}, PRELOAD, PINNED))
        self.assertEqual(inert, plain)
        self.assertEqual(placed.split(), [*plain.split()[:3], str(B)])

    def test_loaders_with_no_device(self):
        mangled = "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_t"
        entries = [
            ("libze_loader.so.1", "zeCommandQueueExecuteCommandLists"),
            ("libze_loader.so.1", "zeCommandListAppendLaunchKernel"),
            ("libamdhip64.so.5", "hipModuleLaunchKernel"),
            ("libamdhip64.so.5", mangled + "PPvS4_P11ihipEvent_tS6_j"),
            ("libOpenCL.so.1", "clEnqueueNDRangeKernel"),
        ]
        for (library, name), way in itertools.product(entries, ("lazy", "no-plt", "dlsym")):
            with self.subTest(name=name, way=way):
                flags = {"lazy": [], "no-plt": ["-fno-plt"]}.get(way, [f"-DLIBRARY={library}"])
                self.compile(HERE / "call_once.c", f"-DNAME={name}", *flags, f"-l:{library}")
                self.check_launch_is_seen(self.program)

    def test_vulkan_loaded_as_volk_does(self):
        self.compile("-shared", "-fPIC", HERE / "vulkan_loader.c")
        source = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).submit_once())"
        self.check_launch_is_seen(sys.executable, "-c", source, self.program)

    def test_opencl_on_pocl(self):
        self.compile(HERE / "opencl_engine.c", "-lOpenCL")
        plain, placed = (
            stub_report(run([*before, self.program, 50]).stdout) for before in ((), RUN)
        )
        self.assertEqual(placed["checksum"], plain["checksum"])
        with started([*RUN, self.program, 0]) as engine:
            eventually(lambda: "libplace" in run(["ps", "-T", "-p", engine.pid]).stdout)
            eventually(lambda: roles(engine.pid) == (["launches GPU work"], {"helper"}))

    def test_llama_on_vulkan(self):
        with servers.llama_vulkan(2) as plain:
            expected = plain.text(4)
        for _ in range(2):
            with servers.llama_vulkan(2, RUN) as server, decoding(server, 4) as answers:
                for _ in range(3):
                    self.assertEqual(roles(server.pid), (["launches GPU work"], {"helper"}))
            self.assertEqual(set(answers), {expected})
