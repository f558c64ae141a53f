"""ONNX Runtime, unmodified."""

import unittest

from engines import check_roles, python_workload
from support import ALL_AUTO, live_stub, run, stub_report


class OnnxTest(unittest.TestCase):
    def test_output(self):
        plain, placed = (run(python_workload("onnx"), env) for env in ({}, ALL_AUTO))
        self.assertEqual(*(stub_report(r.stdout)["checksum"] for r in (plain, placed)))

    def test_roles(self):
        with live_stub(program=python_workload("onnx"), env=ALL_AUTO) as engine:
            check_roles(engine.pid)
