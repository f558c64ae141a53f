"""placectl trace, with the real program in the running kernel."""

import json
import os
import shutil
import tempfile
import unittest

import loads
from support import (
    HELD,
    LIBRARY,
    PLACECTL,
    STUB,
    ctl,
    ctl_json,
    eventually,
    live_stub,
    mask_of,
    run,
    started,
    use_two_cores,
)

A, B = use_two_cores()


def count(trace, wanted):
    return sum(row["count"] for row in trace["preemptors"] if wanted(row))


class TraceTest(unittest.TestCase):
    def needs_bpf(self, trace):
        self.assertNotIn("did not take", trace["missing"])
        if trace["method"] != "bpf":
            self.skipTest(trace["missing"])
        self.assertEqual(trace["lost"], 0)
        return trace

    def trace(self, pid, *options):
        return self.needs_bpf(ctl_json("trace", pid, "--duration", 1, *options))

    def test_helpers_with_placement_off_and_on(self):
        with live_stub(env=HELD) as stub:
            eventually(lambda: all(mask_of(tid) == [B] for tid in stub.tids["helper"]))
            on = self.trace(stub.pid)
            ctl("off", stub.pid)
            off = self.trace(stub.pid)
            text = ctl("trace", stub.pid, "--duration", 0.5).stdout
        helpers = stub.tids["helper"] + stub.tids["driver"]
        by_helpers = count(off, lambda row: row["tid"] in helpers)
        self.assertAlmostEqual(off["preemptions"] / off["involuntary_switches"], 1, delta=0.1)
        self.assertGreater(by_helpers, 0.9 * count(off, lambda row: row["pid"] == stub.pid))
        self.assertLess(count(on, lambda row: row["pid"] == stub.pid), by_helpers / 20)
        totals = [row["total_us"] for row in off["preemptors"]]
        self.assertEqual(totals, sorted(totals, reverse=True))
        self.assertEqual(sum(bucket["count"] for bucket in off["histogram"]), off["preemptions"])
        self.assertRegex(text, r"(?s)helper \d+, stub-engine\+0x.*###.*interrupts.*placectl on")

    def alone_foreign_process(self):
        with (
            live_stub() as stub,
            started(["taskset", "-c", A, "sh", "-c", "while :; do :; done"]) as hog,
        ):
            trace = self.trace(stub.pid)
        foreign = [row for row in trace["preemptors"] if row["pid"] != stub.pid]
        self.assertIn((hog.pid, "sh"), [(row["pid"], row["name"]) for row in foreign])
        self.assertGreater(trace["stalls_over_100us"], 0)
        self.assertIn(f"{foreign[0]['name']} (pid {foreign[0]['pid']})", " ".join(trace["advice"]))

    def test_quota_is_named(self):
        with loads.quota(0.5) as quota, live_stub(program=(*quota, STUB)) as stub:
            advice = " ".join(ctl_json("trace", stub.pid, "--duration", 1)["advice"])
        self.assertIn("quota of 0.5 CPUs", advice)
        self.assertNotIn("swapper", advice)

    def test_idle_engine_proves_nothing(self):
        with tempfile.TemporaryDirectory() as folder, live_stub("--serve", f"{folder}/s") as stub:
            self.assertIn("idle", ctl_json("trace", stub.pid, "--duration", 0.5)["advice"][0])

    def test_workers(self):
        with live_stub("--pool", 1, "--pin-pool") as stub:
            self.assertEqual(self.trace(stub.pid, "--workers")["cpus"], [B])

    def test_inside_a_pid_namespace(self):
        box = ["unshare", "--pid", "--fork", "--mount-proc"]
        if run([*box, "true"], status=None).returncode:
            self.skipTest("namespaces are not allowed here")
        script = 'LD_PRELOAD=$2 PLACE_LOG=warn "$1" --tokens 99999 >&2 &'
        script += 'until "$0" status $! 2>&1 | grep -q cuda-Evt; do sleep 0.1; done;'
        script += '"$0" trace $! --duration 1 --json'
        trace = self.needs_bpf(
            json.loads(run([*box, "sh", "-c", script, PLACECTL, STUB, LIBRARY]).stdout)
        )
        self.assertGreater(count(trace, lambda row: row["pid"] == trace["pid"] and row["site"]), 0)

    @unittest.skipIf(os.geteuid(), "needs root, to give it up")
    def test_without_the_privilege(self):
        bare = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        with tempfile.TemporaryDirectory() as folder, live_stub() as stub:
            ctl("off", stub.pid)
            result = run(
                [*bare, shutil.copy(PLACECTL, folder), "trace", stub.pid, "--duration", 0.5]
            )
        self.assertRegex(result.stderr, "(needs root|libbpf|BTF).*/proc")
        self.assertRegex(result.stdout, r"(?s)/proc: [1-9]\d* involuntary.*stub-engine +helper")

    @unittest.skipIf(os.geteuid(), "needs root, to give it up")
    def test_neighbour_without_the_privilege(self):
        bare = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        with live_stub() as stub, started(["taskset", "-c", A, "sh", "-c", "while :; do :; done"]):
            result = run([*bare, PLACECTL, "trace", stub.pid, "--duration", 0.7, "--json"])
        self.assertRegex(" ".join(json.loads(result.stdout)["advice"]), "Another program.*doctor")
