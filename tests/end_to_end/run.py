"""Runs suites as `python3 -m unittest -v` does, and then prints a line for each skip, which scripts/test collects."""

import sys
import unittest

if __name__ == "__main__":
    result = unittest.main(module=None, verbosity=2, exit=False).result
    for test, reason in result.skipped:
        print(f"SKIPPED {test.id()}: {reason}")
    sys.exit(not result.wasSuccessful())
