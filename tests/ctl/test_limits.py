"""Limits as containers have them, on a real OpenMP program and the kernel's own cgroups."""

import json
import tempfile
import unittest

import loads
from support import (
    ALL_AUTO,
    ROOT,
    ctl,
    eventually,
    read_until,
    run,
    started,
    use_two_cores,
)

use_two_cores()
AUTO = ALL_AUTO | {"PLACE_THREADS": "auto", "PLACE_WAIT": "auto"}


def with_empty(folder, script=":"):
    """The words that run a command in a mount namespace, with `folder` as `script` fills it."""
    if run(["unshare", "--mount", "true"], status=None).returncode:
        raise unittest.SkipTest("cannot make a mount namespace")
    script = f'mount -t tmpfs none {folder}; cd {folder}; {script}; exec "$@"'
    return ("unshare", "--mount", "sh", "-ec", script, "sh")


def team_size(process):
    """Keeps the program busy for a moment. The size is what its threads counted."""
    print("busy", file=process.stdin, flush=True)
    return int(read_until(process, "ready").split()[1])


def team_after_work(process):
    """Empty until the library listens."""
    for _ in range(4):
        team_size(process)
    status = json.loads(ctl("status", "--json", process.pid, status=None).stdout or "{}")
    return (status.get("teams") or [{}])[0]


class LimitsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.program = cls.enterClassContext(tempfile.TemporaryDirectory()) + "/openmp"
        source = ROOT / "tests/ctl/openmp_program.c"
        run(["gcc", "-O2", "-fopenmp", "-D_GNU_SOURCE", source, "-o", cls.program])

    def serving(self, *before):
        words = [f"{name}={value}" for name, value in AUTO.items()]
        return started([*before, "env", *words, self.program])

    def count(self, *before):
        with self.serving(*before) as process:
            return team_size(process)

    def test_weight_is_no_limit(self):
        with loads.quota(None) as group:
            group.write({"cpu.weight": 20, "cpu.shares": 512})
            self.assertEqual(self.count(*group), 2)

    def test_burst_neither_is_a_quota_nor_adds_to_one(self):
        with loads.quota(None) as group:
            try:
                group.write({"cpu.max.burst": 100000, "cpu.cfs_burst_us": 100000})
            except FileNotFoundError:
                self.skipTest("this kernel has no bursts")
            self.assertEqual(self.count(*group), 2)
            group.set(1)
            self.assertEqual(self.count(*group), 1)

    def test_lowered_quota_changes_the_waiting_and_not_the_count(self):
        with loads.quota(None) as group, self.serving(*group) as process:
            self.assertEqual(team_size(process), 2)
            group.set(1)
            eventually(lambda: "quota" in team_after_work(process).get("why", ""))
            eventually(lambda: team_after_work(process).get("wait") == "sleep")
            self.assertEqual(team_size(process), 2)
            group.set(None)
            eventually(lambda: "quota" not in team_after_work(process).get("why", "quota"))

    def test_hidden_quota_makes_workers_sleep(self):
        for folder in ("/sys/fs/cgroup", "/sys"):
            with (
                self.subTest(folder),
                loads.quota(1) as group,
                self.serving(*group, *with_empty(folder)) as process,
            ):
                eventually(lambda: team_after_work(process).get("wait") == "sleep")
                self.assertEqual(team_size(process), 2)

    def test_odd_file_gives_one_line_and_no_limit(self):
        for script, odd in (
            ("echo max 100000 >cpu.max; echo -1 >cpu/cpu.cfs_quota_us", False),
            ("echo 100000 0 >cpu.max", True),
            ("echo 1e5 100000 >cpu.max", True),
            (": >cpu.max", True),
            ("mkdir cpu.max", True),
            ("echo 100000 >cpu/cpu.cfs_quota_us", True),
        ):
            before = with_empty("/sys/fs/cgroup", f"mkdir cpu; {script}")
            with self.subTest(script), self.serving(*before) as process:
                self.assertEqual(team_size(process), 2)
                said = process.communicate(timeout=60)[1]
                self.assertEqual(said.count("counts as no limit"), odd, said)
                self.assertEqual(process.returncode, 0)
