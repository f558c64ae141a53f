"""ollama, unmodified: ggml's own pool, called from Go."""

import unittest

import servers
from checks import Resizing


class OllamaTest(Resizing, unittest.TestCase):
    serve = staticmethod(servers.ollama)
