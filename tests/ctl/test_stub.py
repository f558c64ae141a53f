"""The main job, on the stub engine."""

import re
import shutil
import tempfile
import unittest

from support import (
    AUX,
    BUILD,
    HELD,
    PRELOAD,
    STUB,
    await_masks,
    ctl_json,
    eventually,
    live_stub,
    mask_of,
    run,
    stub_report,
    use_two_cores,
)

A, B = use_two_cores()


def sites(*command, env=AUX):
    log = run(command, {**env, "PLACE_LOG": "debug"}).stderr
    return re.findall(r"new site (\S+)", log)


class StubTest(unittest.TestCase):
    def check_placed(self, host, spare, *options):
        with live_stub("--host-cpu", host, "--warmup-ms", 0, *options) as stub:
            helpers = stub.tids["helper"] + stub.tids.get("driver", [])
            await_masks(dict.fromkeys(helpers, [spare]))
            self.assertEqual(mask_of(stub.tids["host"][0]), [host])

    def test_host_on_either_cpu_and_off_main(self):
        for host, spare in ((A, B), (B, A)):
            self.check_placed(host, spare)
            self.check_placed(host, spare, "--off-main")

    def test_no_gpu(self):
        self.check_placed(B, A, "--route", "none")

    def test_each_route_shows_an_unpinned_host(self):
        # With no sweep, no move is taken back on a busy machine.
        env = AUX | {"PLACE_HOST_CPUS": B, "PLACE_SWEEP_MS": 0}
        env |= {"PLACE_RULES": "helper:sym=*run_helper*"}
        for route in ("dlsym", "driver", "runtime", "graph", "hip"):
            options = ("--route", route, "--host-cpu", -1, "--off-main", "--helpers", 1)
            with self.subTest(route), live_stub(*options, "--warmup-ms", 0, env=env) as stub:
                await_masks({stub.tids["host"][0]: [B], stub.tids["helper"][0]: [A]})

    def test_output_is_the_same(self):
        command = [STUB, "--tokens", 20, "--prefill", "short", "--prefill-ms", 50, "--pool", 1]
        results = [run(command, env) for env in ({}, PRELOAD, AUX)]
        self.assertEqual(len({stub_report(r.stdout)["checksum"] for r in results}), 1)
        self.assertEqual(results[1].stderr, "")

    def test_worker_count_sizes_the_pool(self):
        for count in (0, 1):
            output = run(
                [STUB, "--pool", -1, "--tokens", 1, "--warmup-ms", 0],
                {**PRELOAD, "PLACE_WORKER_COUNT": count},
            )
            self.assertEqual(output.stdout.count(" worker "), count)

    def test_site_from_status_works_as_a_rule(self):
        with live_stub() as stub:
            threads = {t["tid"]: t for t in ctl_json("status", stub.pid)["threads"]}
            site = next(
                threads[tid]["site"]
                for tid in stub.tids["helper"]
                if "run_helper" in threads[tid]["symbol"]
            )
        with live_stub(
            env={**AUX, "PLACE_RULES": f"keep:site={site},{HELD['PLACE_RULES']}"}
        ) as stub:
            eventually(lambda: sorted(map(mask_of, stub.tids["helper"])) == [[A], [A], [B]])

    def test_sites_in_a_stripped_binary(self):
        for level in ("O0", "O2"):
            with self.subTest(level), tempfile.TemporaryDirectory() as folder:
                program = shutil.copy(BUILD / f"sites-{level}", folder)
                run(["strip", program])
                found = sites(program)
                self.assertEqual(len(set(found)), 9, found)
                self.assertEqual(sites(program), found)
