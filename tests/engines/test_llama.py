"""llama.cpp, unmodified, on both OpenMP runtimes."""

import unittest

import servers
from checks import RUN, A, B, Diagnosis, Resizing, busy_threads, decoding
from support import eventually, mask_of


class LlvmTest(Resizing, Diagnosis, unittest.TestCase):
    serve = staticmethod(servers.llama)

    def test_two_engines_pin_a_host_each(self):
        def pins():
            busy = busy_threads(first.pid) + busy_threads(second.pid)
            return sorted(map(mask_of, busy))

        with (
            self.serve(2, RUN) as first,
            self.serve(2, RUN) as second,
            decoding(first, self.TOKENS),
            decoding(second, self.TOKENS),
        ):
            eventually(lambda: pins() == [[A], [B]])


class GnuTest(Resizing, unittest.TestCase):
    serve = staticmethod(servers.llama_gomp)
