"""`python3 -m alone MODULE...` runs the methods whose names begin with "alone". Those need a CPU to
be free, so no other test runs beside them."""

import unittest

loader = unittest.TestLoader()
loader.testMethodPrefix = "alone"
unittest.main(None, testLoader=loader)
