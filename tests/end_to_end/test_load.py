"""The witness that may turn a live ranking's miss into a skip listens to the kernel, and to nothing else."""

import os
import signal
import subprocess
import sys
import time
import unittest

import load
from support import Case, frozen, needs_two_cores

BURN = "import time\nwhile time.process_time() < 0.3: pass\nprint(flush=True)\ninput()"


class Witness(Case):
    def assert_not_excused(self):
        with self.assertRaises((AssertionError, unittest.SkipTest)) as caught, self.given_the_cores():
            self.fail("a miss")
        self.assertIsInstance(caught.exception, AssertionError)

    def start_rivals(self):
        """Two for each of two cores. Their shell ends, so they are no descendants of this process."""
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, sorted(allowed)[:2])
        self.addCleanup(os.sched_setaffinity, 0, allowed)
        script = "for _ in 1 2 3 4; do timeout 60 yes >/dev/null & echo $!; done"
        for rival in subprocess.check_output(["sh", "-c", script], text=True).split():
            self.addCleanup(os.kill, int(rival), signal.SIGTERM)
        time.sleep(0.1)

    def test_a_descendants_time_is_our_own_before_and_after_it_ends(self):
        before = load.own_seconds()
        with subprocess.Popen([sys.executable, "-c", BURN], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            child.stdout.readline()
            running = load.own_seconds() - before
            child.communicate(b"\n")
        self.assertGreater(running, 0.25)
        self.assertAlmostEqual(load.own_seconds() - before, running, delta=0.15)

    @needs_two_cores
    def test_rivals_excuse_a_live_miss(self):
        self.start_rivals()
        self.diagnose("sleep", "0.5")
        with self.assertRaisesRegex(unittest.SkipTest, "other programs left it only"), self.given_the_cores():
            self.fail("a miss")

    def test_rivals_excuse_no_miss_on_a_frozen_recording(self):
        self.start_rivals()
        self.read(frozen("examples/early_excess"))
        self.assert_not_excused()
