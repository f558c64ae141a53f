"""ollama, unmodified: ggml's own pool, called from Go."""

import unittest

import servers
from checks import Diagnosis, Resizing


class OllamaTest(Resizing, Diagnosis, unittest.TestCase):
    serve = staticmethod(servers.ollama)
