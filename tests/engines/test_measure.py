"""tune --pid and ab --pid on real runtimes, whose settings are not all live."""

import time
import unittest

import loads
import servers
from support import RUN, ctl, ctl_json

LOAD = ("--metric", "([0-9]+) tok/s", "echo", "5 tok/s")


def searched(server):
    """The values that tune tries, by variable."""
    server.requests(time.monotonic() + 0.5)
    trials = ctl_json("tune", "--pid", server.pid, *LOAD)["trials"]
    return {name: {it["settings"][name] for it in trials} for name in trials[0]["settings"]}


class MeasureTest(unittest.TestCase):
    def test_count_that_was_set_at_the_start(self):
        with (
            loads.one_cpu() as one,
            servers.workload("wheels", "onnx", 4, (*one, *RUN), {"PLACE_WAIT": "off"}) as server,
        ):
            tried = searched(server)
            self.assertEqual((tried["PLACE_THREADS"], tried["PLACE_WAIT"]), ({"auto"}, {"off"}))
            result = ctl("ab", "--rounds", 2, "--pid", server.pid, *LOAD, status=1)
            self.assertRegex(
                result.stderr, "(?s)PLACE_THREADS.* took effect when.*--serve.*no verdict"
            )
            self.assertEqual(result.stdout, "")

    def test_waiting_that_is_live(self):
        for name in "lightgbm", "onnx":
            with self.subTest(name), servers.workload("wheels", name, None, RUN) as server:
                tried = searched(server)
                result = ctl_json("ab", "--rounds", 2, "--pid", server.pid, *LOAD)
                self.assertEqual(result["unswitched"], [])
                self.assertEqual(tried["PLACE_THREADS"], {"auto"})
                self.assertEqual(tried["PLACE_WAIT"], {"auto", "sleep", "off"})

    def test_width_that_is_live(self):
        with servers.workload("pytorch", "pytorch", 8, RUN) as server:
            self.assertLessEqual({"auto", "1"}, searched(server)["PLACE_THREADS"])
            result = ctl_json("ab", "--rounds", 2, "--pid", server.pid, *LOAD)
            self.assertEqual(result["unswitched"], [])
