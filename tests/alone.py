"""`python3 -m alone MODULE...` runs the methods whose names begin with "alone". Those need a CPU to
be free, so no other test runs beside them."""

import sys
import unittest

loader = unittest.TestLoader()
loader.testMethodPrefix = "alone"
sys.exit(not unittest.main(None, testLoader=loader, exit=False).result.wasSuccessful())
