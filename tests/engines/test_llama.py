"""llama.cpp, unmodified, on both OpenMP runtimes."""

import unittest

import servers
from checks import RUN, Resizing, busy_threads, decoding
from support import eventually, mask_of


class LlvmTest(Resizing, unittest.TestCase):
    serve = staticmethod(servers.llama)

    def test_busy_threads_get_a_cpu_each(self):
        def pins():
            return {cpus[0] for cpus in map(mask_of, busy_threads(server.pid)) if len(cpus) == 1}

        with self.serve(2, RUN) as server, decoding(server, self.TOKENS):
            eventually(lambda: len(pins()) == 2)


class GnuTest(Resizing, unittest.TestCase):
    serve = staticmethod(servers.llama_gomp)
    RESIZES = 500
