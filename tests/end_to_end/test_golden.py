"""The frozen recordings get exactly their expected answers, and those are right but for the known misses."""

import functools
import os
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

from support import GOLDEN, catalogue

sys.path.insert(0, str(GOLDEN))
import answers  # noqa: E402
import judge  # noqa: E402
import subjects  # noqa: E402

RECORDINGS = [recording for subject in answers.subjects() for recording in answers.recordings(subject)]
diagnose = functools.cache(answers.diagnose)


def setUpModule():
    """Fills the cache on all cores."""
    traces = [*RECORDINGS, *answers.public_traces().values()]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(diagnose, traces * 2, [1] * len(traces) + [3] * len(traces)))


class Exact(unittest.TestCase):
    """After a change that is meant, run tests/golden/rewrite.py."""

    def assert_exact(self, trace, file):
        for partitions in (1, 3):
            found = answers.essence(diagnose(trace, partitions))
            self.assertEqual(answers.differences(found, answers.read(file)), [], f"in {partitions} partitions")

    def test_recordings(self):
        for recording in RECORDINGS:
            with self.subTest(judge.name_of(recording)):
                self.assert_exact(recording, answers.expected_file(recording))
                self.assertEqual(diagnose(recording, 1), diagnose(recording, 3))

    def test_a_patterns_shares_make_the_whole(self):
        patterns = [pattern for recording in RECORDINGS for pattern in answers.patterns_in(diagnose(recording, 1))]
        self.assertGreater(len(patterns), 50)
        for pattern in (one for one in patterns if one["explanations"]):
            self.assertAlmostEqual(sum(one["share"] for one in pattern["explanations"]), 1)

    def test_core_time_makes_the_whole(self):
        for recording in RECORDINGS:
            result = diagnose(recording, 1)
            whole = result["run"]["cores"] * result["run"]["wall_s"]
            self.assertAlmostEqual(sum(row["seconds"] for row in result["core_time"]), whole, 6, recording)
            self.assertGreaterEqual(min(row["seconds"] for row in result["core_time"]), 0, recording)

    @unittest.skipUnless(answers.public_traces(), "CULPRIT_CORPUS is not set")
    def test_public_traces(self):
        for file, trace in answers.public_traces().items():
            with self.subTest(file.name):
                self.assert_exact(trace, file)


class Collection(unittest.TestCase):
    def test_every_subject_is_frozen_and_nothing_else(self):
        self.assertEqual(answers.subjects(), sorted(subject.name for subject in subjects.everything()))
        self.assertLessEqual({f"examples/{name}" for name in catalogue.sources()}, set(answers.subjects()))

    def test_it_is_small(self):
        self.assertLess(sum(file.stat().st_size for file in GOLDEN.rglob("*") if file.is_file()), 15_000_000)

    def test_each_known_miss_is_of_a_check_that_is_made(self):
        made = {(judge.name_of(recording), check) for recording in RECORDINGS for check in judge.checks_of(recording)}
        self.assertLessEqual({(name, check) for name, checks in judge.known_misses().items() for check in checks}, made)


class Right(unittest.TestCase):
    """Gets a test for each check of each recording. A known miss that starts to pass fails, until it is unlisted."""


def add_test(recording, name, check):
    def test(self):
        self.assertEqual(check(answers.essence(diagnose(recording, 1)), judge.truth_of(recording)), "")

    is_known = name in judge.known_misses().get(judge.name_of(recording), {})
    title = f"test_{judge.name_of(recording)}_{name}".replace("/", "_").replace("-", "_")
    setattr(Right, title, unittest.expectedFailure(test) if is_known else test)


for frozen in RECORDINGS:
    for entry in judge.checks_of(frozen).items():
        add_test(frozen, *entry)
