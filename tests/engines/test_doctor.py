"""placectl doctor on real runtimes that do not have the library."""

import contextlib
import json
import time
import unittest

import loads
import servers
from support import ctl_json, eventually, use_two_cores

use_two_cores()


@contextlib.contextmanager
def at_work(name, before=(), env=None):
    with servers.workload("wheels", name, 2, before, env) as engine:
        request = ["requests", time.monotonic() + 600, 0]
        print(json.dumps(request), file=engine.process.stdin, flush=True)
        yield engine.process.pid


def find(pid, expected, words=""):
    def look():
        found = ctl_json("doctor", pid)["findings"]
        return [it for it in found if it["id"] == expected and words in it["evidence"]]

    return eventually(look, 60)[0]


class DoctorTest(unittest.TestCase):
    def test_spinning_is_named_beside_a_neighbour(self):
        for name, setting in (
            ("onnx", "allow_spinning=0"),
            ("lightgbm", "OMP_WAIT_POLICY=passive"),
        ):
            with self.subTest(name), at_work(name) as pid, loads.neighbour():
                self.assertIn(setting, find(pid, "busy-neighbour", "spin")["advice"])

    def test_workers_that_sleep_are_not_told_to(self):
        with at_work("onnx", env={"OMP_WAIT_POLICY": "passive"}) as pid, loads.neighbour():
            self.assertNotIn("spin", json.dumps(find(pid, "busy-neighbour")))

    def test_ctranslate2_under_a_quota(self):
        with loads.quota(2) as quota, at_work("ctranslate2", quota) as pid:
            quota.set(0.2)
            self.assertIn("each call of CTranslate2", find(pid, "throttled", "2 busy")["advice"])
