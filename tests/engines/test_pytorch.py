"""PyTorch on the CPU, unmodified, and torchrun."""

import re
import unittest

from engines import HERE, check_roles, program, python_workload
from support import ALL_AUTO, live_stub, parse_list, run, stub_report, use_two_cores

A, B = use_two_cores()


class PytorchTest(unittest.TestCase):
    def test_output_and_loader_masks(self):
        plain, placed = (run(python_workload("pytorch"), env) for env in ({}, ALL_AUTO))
        self.assertEqual(*(stub_report(r.stdout)["checksum"] for r in (plain, placed)))
        loaders = re.findall(r"^loader (\S+)", placed.stderr, re.M)
        self.assertEqual(list(map(parse_list, loaders)), [[A, B]] * 2)

    def test_roles(self):
        with live_stub(program=python_workload("pytorch"), env=ALL_AUTO) as engine:
            check_roles(engine.pid)

    def test_torchrun_ranks_get_a_core_each(self):
        torchrun = [
            program("pytorch", "torchrun"),
            "--nproc-per-node",
            2,
            "--master-addr",
            "127.0.0.1",
        ]
        output = run([*torchrun, HERE / "run_rank.py"], ALL_AUTO).stdout
        masks = dict(re.findall(r"rank (\d) cpus (\S+)", output))
        self.assertEqual(sorted(map(parse_list, masks.values())), [[A], [B]])
