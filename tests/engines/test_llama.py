"""llama.cpp, unmodified, on both OpenMP runtimes."""

import contextlib
import time
import unittest

import loads
import servers
from checks import Diagnosis, Resizing
from support import RUN


class LlvmTest(Resizing, Diagnosis, unittest.TestCase):
    serve = staticmethod(servers.llama)


class GnuTest(Resizing, unittest.TestCase):
    serve = staticmethod(servers.llama_gomp)


class RepeatTest(unittest.TestCase):
    def test_long_prompt_gives_the_same_bits_under_steady(self):
        """Flash attention splits its sums by thread once it decodes over 512 keys."""
        request = {"prompt": [10 + i % 200 for i in range(600)], "n_predict": 8, "n_probs": 3}
        request |= {"temperature": 0, "ignore_eos": True, "cache_prompt": False}
        env, seen = {"PLACE_THREADS": "steady", "LLAMA_ARG_FLASH_ATTN": "on"}, []
        with loads.quota(None) as quota, servers.llama(2, (*quota, *RUN), env) as server:
            for cpus, neighbour in (None, False), (None, True), (1, False), (None, False):
                quota.set(cpus)
                with loads.neighbour() if neighbour else contextlib.nullcontext():
                    end = time.monotonic() + 1.5
                    while time.monotonic() < end:
                        answer = servers.ask(server.port, "/completion", request)
                        seen.append(answer["completion_probabilities"])
        self.assertTrue(seen[0])
        self.assertEqual(seen, [seen[0]] * len(seen))
