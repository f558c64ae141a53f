"""What scripts and stored files rely on. A release may add to these, and may take nothing away."""

import unittest
from pathlib import Path

from support import ctl, ctl_json, live_stub, use_two_cores

use_two_cores()
CAPTURES = sorted(Path(__file__).with_name("released").glob("capture-*.txt"))
PROFILES = sorted(Path(__file__).with_name("released").glob("profile-*.txt"))

COMPARISON = "ratio low high control_ratio verdict"
FIELDS = {
    "plan": {"": "host workers aux threads cpus warnings", "cpus": "cpu core node class role why"},
    "list": {"processes": "pid name enabled engine"},
    "status": {
        "": "pid enabled engine threads",
        "threads": "tid name role heavy why site symbol cpus load wait preemptions",
    },
    "trace": {
        "": "pid enabled role duration_s cpus method missing involuntary_switches wait_us "
        "preemptions stalls_over_100us lost preemptors histogram interrupts advice",
        "preemptors": "pid tid name count total_us max_us",
        "histogram": "from_us count",
        "interrupts": "irq count name",
    },
    "ab": {
        "": f"{COMPARISON} rounds confidence metrics",
        "metrics": f"{COMPARISON} metric lower_is_better on off control",
    },
}


class ReleasedTest(unittest.TestCase):
    def test_captures_open_whole(self):
        self.assertTrue(CAPTURES)
        for capture in CAPTURES:
            stored = capture.read_text().splitlines()[1:]
            again = ctl("capture", "--sysroot", capture).stdout.splitlines()
            self.assertLessEqual(set(stored), set(again))
            self.assertEqual(ctl_json("plan", "--sysroot", capture)["host"], [4])

    def test_profiles_open_whole(self):
        self.assertTrue(PROFILES)
        for profile in PROFILES:
            stored = {line for line in profile.read_text().splitlines() if line[0] != "#"}
            found = ctl("run", "--profile", profile, "env").stdout.splitlines()
            self.assertLessEqual(stored, set(found))

    def test_json_fields(self):
        with live_stub() as stub:
            ctl("off", stub.pid)
            answers = {
                "plan": ctl_json("plan"),
                "list": ctl_json("status"),
                "status": ctl_json("status", stub.pid),
                "trace": ctl_json("trace", stub.pid, "--duration", 0.3),
                "ab": ctl_json("ab", "--rounds", 2, "true"),
            }
        for command, parts in FIELDS.items():
            for part, fields in parts.items():
                for row in answers[command][part] if part else [answers[command]]:
                    self.assertLessEqual(set(fields.split()), set(row), (command, part))
