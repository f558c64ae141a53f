"""llama.cpp, unmodified, on both OpenMP runtimes."""

import unittest

import servers
from checks import Diagnosis, Resizing


class LlvmTest(Resizing, Diagnosis, unittest.TestCase):
    serve = staticmethod(servers.llama)


class GnuTest(Resizing, unittest.TestCase):
    serve = staticmethod(servers.llama_gomp)
