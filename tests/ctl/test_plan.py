"""placectl plan and capture, on the fixtures and on real machines' dumps."""

import os
import pty
import select
import subprocess
import tarfile
import tempfile
import time
import unittest
from pathlib import Path

from support import LIBRARY, PLACECTL, ROOT, ctl, ctl_json, eventually, parse_list, run, started

FIXTURES = sorted(path.parent for path in ROOT.glob("fixtures/*/machine.txt"))
RYZEN = ROOT / "fixtures/ryzen-7-5800x3d/machine.txt"
CPU = "sys/devices/system/cpu"

DUMPS = {
    "core-i7-1370p": "host 4\nperformance 0-11\nefficiency 12-19",
    "alder-lake-4p8e": "performance 0-7\nefficiency 8-15",
    "nvidia-gb10": "host 19\nperformance 5-9,15-19\nefficiency 0-4,10-14",
    "arm-128": "performance 0-127\nworkers 1-63\naux 64-127",
    "opteron-48-repeated-core-ids": "cores 48\nhost 0\nworkers 1-11\naux 12-47",
    "xeon-cpu0-offline": "performance 4-20\nhost 4\nworkers 6,8,10,12,14,16,18,20",
}


def look_up(plan, key):
    if key == "threads":
        return [plan[key]]
    if key == "cores":
        return [len({cpu["core"] for cpu in plan["cpus"]})]
    return plan[key] if key in plan else [c["cpu"] for c in plan["cpus"] if c["class"] == key]


class PlanTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def check_machine(self, sysroot, expected):
        """The machine gets its plan, its capture the very same one, and its picture fits."""
        capture = self.write("capture", ctl("capture", "--sysroot", sysroot).stdout)
        for block in expected.split("\n\n"):
            lines = dict(line.partition(" ")[::2] for line in block.splitlines())
            env = dict(word.split("=", 1) for word in lines.pop("with", "").split())
            plan = ctl_json("plan", "--sysroot", sysroot, env=env)
            self.assertIn(lines.pop("warning", ""), " ".join(plan["warnings"]))
            for key, value in lines.items():
                self.assertEqual(look_up(plan, key), parse_list(value), (key, env))
            self.assertTrue(all(cpu["why"] for cpu in plan["cpus"]))
            self.assertEqual(ctl_json("plan", "--sysroot", capture, env=env), plan)
            picture = ctl("plan", "--sysroot", sysroot, env=env).stdout
            self.assertLessEqual(max(map(len, picture.splitlines())), 80)

    def test_fixtures(self):
        self.assertGreaterEqual(len(FIXTURES), 14)
        for fixture in FIXTURES:
            with self.subTest(fixture.name):
                self.check_machine(fixture / "machine.txt", (fixture / "plan.txt").read_text())

    @unittest.skipUnless(os.environ.get("DUMPS_DIR"), "DUMPS_DIR names no folder of sysfs dumps")
    def test_dumps(self):
        for name, expected in DUMPS.items():
            with self.subTest(name):
                with tarfile.open(f"{os.environ['DUMPS_DIR']}/{name}.tar.gz") as archive:
                    archive.extractall(self.folder)
                self.check_machine(self.folder / name, expected)

    def test_eight_replicas_are_disjoint_and_near_their_gpus(self):
        dgx, taken = ROOT / "fixtures/dgx/machine.txt", set()
        for rank in range(8):
            env = {"LOCAL_RANK": rank, "LOCAL_WORLD_SIZE": 8}
            plan = ctl_json("plan", "--sysroot", dgx, env=env)
            mine = {cpu % 112 for cpu in plan["host"] + plan["workers"] + plan["aux"]}
            self.assertEqual({core // 56 for core in mine}, {rank // 4})
            self.assertFalse(mine & taken)
            taken |= mine
        self.assertEqual(len(taken), 112)

    def test_process_for_each_gpu_has_a_host_core_of_its_own(self):
        """gb200 has a fourth GPU, of which nothing is known."""
        for name, nodes in ("dgx", [0] * 4 + [1] * 4), ("gb200", [0, 0, 1, None]):
            machine = ROOT / "fixtures" / name / "machine.txt"
            plans = [
                ctl_json("plan", "--sysroot", machine, env={"CUDA_VISIBLE_DEVICES": gpu})
                for gpu in range(len(nodes))
            ]
            cpus = {cpu["cpu"]: cpu for cpu in plans[0]["cpus"]}
            hosts = [cpus[plan["host"][0]] for plan in plans]
            self.assertEqual(len({host["core"] for host in hosts}), len(nodes), name)
            for plan, host, node in zip(plans, hosts, nodes, strict=True):
                self.assertIn(node, (None, host["node"]))
                others = {it["core"] for it in hosts} - {host["core"]}
                first = plan["aux"] + plan["workers"][:40]
                self.assertEqual({cpus[cpu]["core"] for cpu in first} & others, set())

    def test_library_for_a_preload(self):
        self.assertEqual(ctl("plan", "--print", "library").stdout, f"{LIBRARY}\n")

    def test_this_machine(self):
        plan = ctl_json("plan")
        self.assertEqual([cpu["cpu"] for cpu in plan["cpus"]], sorted(os.sched_getaffinity(0)))
        ctl("capture", "--output", self.folder / "own")
        self.assertEqual(ctl_json("plan", "--sysroot", self.folder / "own"), plan)

    def test_one_value_for_scripts(self):
        for what, value in {"threads": "7", "worker-count": "6", "aux": "5,0-1"}.items():
            self.assertEqual(ctl("plan", "--sysroot", RYZEN, "--print", what).stdout, value + "\n")

    def test_lists_as_other_tools_spell_them(self):
        for value, expected, env in (
            ("2-9:2", "2,4,6,8", {}),
            ("0xaa", "1,3,5,7", {}),
            ("!0-11", "12-15", {}),
            ("00000000,00000012", "1,4", {}),
            ("00000c00", "10-11", {}),
            ("0,12", "0,12", {}),
            ("1-3|8-11", "1-3", {}),
            ("8-11|1-3", "1-3", {"PLACE_REPLICA": "1/2"}),
            ("1-3 | 0xf00", "8-11", {"LOCAL_RANK": 1, "LOCAL_WORLD_SIZE": 2}),
        ):
            plan = ctl_json("plan", "--sysroot", RYZEN, env={"PLACE_WORKER_CPUS": value, **env})
            self.assertEqual(plan["workers"], parse_list(expected), value)
        for value in ("0x", "0xg", "0x0", "!", "0-7:0", "1|", "1|x", "1|2"):
            env = {"PLACE_WORKER_CPUS": value, "PLACE_REPLICA": "2/3"}
            self.assertIn(value, ctl("plan", "--sysroot", RYZEN, env=env, status=2).stderr)

    def test_two_messages_never_disagree_on_the_count(self):
        for fixture in FIXTURES:
            self.assertNotIn("fewer", ctl("plan", "--sysroot", fixture / "machine.txt").stdout)

    def test_colour_only_on_a_terminal(self):
        def coloured(env):
            master, terminal = pty.openpty()
            ctl("plan", "--sysroot", RYZEN, env={"TERM": "xterm", **env}, stdout=terminal)
            os.close(terminal)
            with open(master, "rb", buffering=0) as screen:
                return b"\x1b[" in screen.read(4096)

        self.assertTrue(coloured({"NO_COLOR": ""}))
        self.assertFalse(coloured({"NO_COLOR": "1"}))
        self.assertNotIn("\x1b", ctl("plan").stdout)

    def test_capture_names_nobody(self):
        gpu = "sys/bus/pci/devices/0000:01:00.0"
        files = {
            f"{CPU}/online": "0-1",
            f"{gpu}/class": "0x030000",
            f"{gpu}/vendor": "0x10de",
            f"{gpu}/irq": "9",
            "sys/bus/pci/devices/0000:02:00.0/class": "0x02secret",
            "proc/driver/nvidia/gpus/0000:01:00.0/information": "GPU UUID: GPU-secret",
            "proc/interrupts": " CPU0 CPU1\n 8: 1 1 secret-disk\n 9: 50 0 nvidia, secret",
            "proc/self/status": "Name: secret\nCpus_allowed_list: 0-1",
            "proc/self/cgroup": "0::/secret.slice",
            "sys/fs/cgroup/secret.slice/cpu.max": "150000 100000",
        }
        for name, content in files.items():
            self.write(f"root/{name}", content + "\n")
        self.assertNotIn("secret", ctl("capture", "--sysroot", self.folder / "root").stdout)
        self.check_machine(self.folder / "root", "threads 2")

    def test_capture_as_people_save_it(self):
        text, plan = RYZEN.read_text(), ctl_json("plan", "--sysroot", RYZEN)
        for variant in (
            "\ufeff" + text.replace("\n", "\r\n"),
            text.replace("\n", "\r"),
            text.replace("\n", "  \n\n\t").replace(" = ", "="),
            f"```\n{text}```",
            text.rstrip(),
        ):
            self.assertEqual(ctl_json("plan", "--sysroot", self.write("saved", variant)), plan)
        piped = run(
            ["sh", "-c", '(sleep 0.2; cat "$1") | "$0" plan --sysroot /dev/stdin', PLACECTL, RYZEN]
        )
        self.assertIn("7 threads", piped.stdout)

    def test_what_is_no_machine(self):
        text = RYZEN.read_text()
        for cause, sysroot in {
            "no such file": self.folder / "absent",
            "no machine": self.folder,
            "not a capture": self.write("prose", "hello\n"),
            "cut short": self.write("short", text[: text.index("sys/bus")]),
            "upgrade": self.write("newer", text.replace("capture 1", "capture 2")),
            "line 2": self.write("garbled", "libplace capture 1\nonline\nend"),
            "another value": self.write("twice", text.replace("\nend", f"\n{CPU}/online = 0\nend")),
            "UTF-16": self.write("wide", text.encode("utf-16")),
            "unpack": self.write("archive", b"\x1f\x8b\x08\x00"),
            "16 MiB": "/dev/zero",
            "8191": self.write("huge", f"libplace capture 1\n{CPU}/online = 0-9000\nend"),
        }.items():
            result = ctl("plan", "--sysroot", sysroot, status=2)
            self.assertIn(cause, result.stderr)
            self.assertEqual((result.stdout, result.stderr.count("\n")), ("", 1))

    def test_files_that_never_end_count_as_missing(self):
        self.write(f"root/{CPU}/online", "0-1")
        self.write(f"root/{CPU}/cpu0/topology/thread_siblings_list", "0" * 70000)
        os.mkfifo(self.folder / f"root/{CPU}/isolated")
        (self.folder / f"root/{CPU}/cpu0/cpu_capacity").symlink_to("/dev/zero")
        plan = ctl_json("plan", "--sysroot", self.folder / "root", stdin=subprocess.DEVNULL)
        self.assertEqual((plan["host"], plan["workers"], plan["aux"]), ([0], [1], []))
        self.assertIn("missing or garbled", plan["warnings"][0])

    def test_slow_cppc_is_given_up(self):
        self.write(f"root/{CPU}/online", "0-2")
        for cpu in range(3):
            self.write(f"root/{CPU}/cpu{cpu}/topology/thread_siblings_list", str(cpu))
            self.write(f"root/{CPU}/cpu{cpu}/acpi_cppc/highest_perf", str(200 + cpu))
            self.write(f"root/{CPU}/cpu{cpu}/cpufreq/cpuinfo_max_freq", str(5000 + cpu % 2))
        command = [PLACECTL, "plan", "--sysroot", self.folder / "root", "--print", "host"]
        self.assertEqual(run(command).stdout, "2\n")

        slow = self.folder / f"root/{CPU}/cpu0/acpi_cppc/highest_perf"
        slow.unlink()
        os.mkfifo(slow)
        with open(slow, "r+b", buffering=0) as firmware, started(command) as tool:
            firmware.write(b"200")
            eventually(lambda: not select.select([firmware], [], [], 0)[0])
            time.sleep(0.3)
            firmware.close()
            self.assertEqual(tool.communicate(timeout=20)[0], "1\n")

    def test_wrong_settings(self):
        wrong = {
            "PLACE_AUX_CPUS": "99",
            "PLACE_HOST_CPUS": "x",
            "PLACE_REPLICA": "0/9",
            "PLACE_NODES": "3",
            "PLACE_X": 1,
        }
        for name, value in wrong.items():
            error = ctl("plan", "--sysroot", RYZEN, env={name: value}, status=2).stderr
            self.assertRegex(error, f"^placectl: {name}.*\n$")
            self.assertNotIn("ignored", error)
