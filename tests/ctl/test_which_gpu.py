"""Which GPU a plan takes the engine to use."""

import sys
import tempfile
import unittest
from pathlib import Path

from support import ALL_AUTO, BUILD, ROOT, ctl, ctl_json, run, use_two_cores

A, B = use_two_cores()
CPU, PCI = "sys/devices/system/cpu", "sys/bus/pci/devices"
ENGINE = """import ctypes, os, sys, time
exec(sys.argv[2])
launch, job = ctypes.CDLL(sys.argv[1]).cuGraphLaunch, (ctypes.c_long * 16)()
def mask():
    return open("/proc/self/status").read().split("Cpus_allowed_list:")[1].split()[0]
end = time.monotonic() + 60
while launch(job, None) or (not (cpus := mask()).isdigit() and time.monotonic() < end):
    pass
print(cpus)"""


def fixture(name):
    return ROOT / "fixtures" / name / "machine.txt"


class WhichGpuTest(unittest.TestCase):
    def setUp(self):
        """A machine of our two CPUs, with an NVIDIA card near each."""
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.write(f"{CPU}/online", f"{A},{B}")
        for minor, cpu in enumerate((A, B)):
            address = f"0000:0{'ab'[minor]}:00.0"
            self.write(f"{CPU}/cpu{cpu}/topology/thread_siblings_list", cpu)
            self.write(f"proc/driver/nvidia/gpus/{address}/information", f"Device Minor: {minor}")
            for name, value in {
                "class": "0x0302",
                "vendor": "0x10de",
                "local_cpulist": cpu,
            }.items():
                self.write(f"{PCI}/{address}/{name}", value)

    def write(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(f"{content}\n")

    def host(self, code="", env=None):
        command = [sys.executable, "-c", ENGINE, BUILD / "stand-in/libcuda.so.1", code]
        return int(run(command, ALL_AUTO | {"PLACE_SYSROOT": self.root} | (env or {})).stdout)

    def test_variable_that_is_set_after_load(self):
        late = "os.environ['CUDA_VISIBLE_DEVICES'] = '1'"
        self.assertEqual([self.host(), self.host(late, {"PLACE_PROCESS": "*"})], [A, B])

    def test_drivers_answer_counts_over_the_variable(self):
        env = {"STAND_IN_GPU": "0000:0B:00.0", "CUDA_VISIBLE_DEVICES": 0}
        self.assertEqual(self.host(env=env), B)

    def test_device_that_is_opened_most(self):
        (self.root / "proc/self/fd").mkdir(parents=True)
        for fd, minor in enumerate("01111"):
            (self.root / f"proc/self/fd/{fd}").symlink_to(f"/dev/nvidia{minor}")
        self.assertEqual(self.host(), B)

    def test_container_that_hides_a_device(self):
        self.write("dev/nvidia1", "")
        env = {"CUDA_VISIBLE_DEVICES": 0}
        self.assertEqual(ctl_json("plan", "--sysroot", self.root, env=env)["host"], [B])
        self.write("capture", ctl("capture", "--sysroot", self.root).stdout)
        self.assertEqual(ctl_json("plan", "--sysroot", self.root / "capture", env=env)["host"], [B])

    def test_names_that_a_capture_does_not_keep(self):
        for machine, variable, name, host in (
            ("mig-old-name", "CUDA", "MIG-GPU-00000002-1111-2222-3333-444444444444/1/0", 8),
            ("mig-old-name", "CUDA", "MIG-c6d4f1ef-42e4-5de3-91c7-45d71c87eb3f", 8),
            ("amd-kfd-order", "ROCR", "GPU-1111222233334440", 0),
            ("amd-kfd-order", "ROCR", "GPU-1111222233334441", 8),
        ):
            env = {f"{variable}_VISIBLE_DEVICES": name}
            plan = ctl_json("plan", "--sysroot", fixture(machine), env=env)
            self.assertEqual(plan["host"], [host], name)
            self.assertNotIn("GPU", " ".join(plan["warnings"]))
            self.assertNotIn("1111", ctl("capture", "--sysroot", fixture(machine)).stdout)

    def test_integrated_gpu_costs_no_core_unless_it_is_asked_for(self):
        text = fixture("ryzen-7-5800x3d").read_text().replace("0x10de", "0x1002")
        self.write("apu", text.replace("\nend", f"\n{PCI}/0000:0a:00.0/device = 0x164e\nend"))
        for env, threads in (({}, 8), ({"HIP_VISIBLE_DEVICES": 0}, 7)):
            plan = ctl_json("plan", "--sysroot", self.root / "apu", env=env)
            self.assertEqual(plan["threads"], threads)
