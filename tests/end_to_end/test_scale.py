"""Large traces: the memory limit, many locations, and many processes."""

import json
import resource

from support import CULPRIT, MPIS, ROOT, Case, answers, mpirun, region


class Scale(Case):
    def test_spilling_changes_nothing(self):
        trace = self.generate("ring", 16, 1e6)
        result = self.read(trace)
        self.assertEqual(self.assert_first(result, "load_imbalance", "compute")["cause"]["locations"], [0])
        self.assertEqual(self.read(trace, "--memory-limit", "16M"), result)
        self.environment["TMPDIR"] = str(self.folder / "missing")
        done = self.culprit("diagnose", "--memory-limit", "16M", trace)
        self.assertEqual(done.returncode, 2)
        self.assertIn("cannot spill", done.stderr)

    def test_replaying_windows_gives_the_gain_of_the_whole(self):
        whole, sampled = self.read(self.generate("halo", 17, 2e5)), self.read(self.generate("halo", 18, 3e6))
        self.assertIn("in windows", " ".join(sampled["warnings"]))
        steps = sampled["pattern"]["metrics"]["steps"] * sampled["pattern"]["metrics"]["whole"]
        self.assertAlmostEqual(steps * 18 / region(sampled, "compute")["calls"], 1, delta=0.1)
        shares = [
            self.assert_first(one, "load_imbalance", "compute")["gain_s"] / one["run"]["wall_s"]
            for one in (whole, sampled)
        ]
        self.assertAlmostEqual(*shares, delta=0.02)

    def test_more_locations_than_descriptors(self):
        trace = self.generate("halo", 1500, 6e5)
        done = self.culprit(
            "diagnose", "--json", "-", trace, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        result = json.loads(done.stdout)
        self.assertEqual((result["run"]["locations"], result["run"]["complete"]), (1500, True))


class Distributed(Case):
    def spread(self, ranks, trace, kind="openmpi"):
        return self.run_program(*mpirun(ranks, kind), CULPRIT, "diagnose", "--distributed", "--json", "-", trace)

    def assert_same(self, ranks, trace, kind="openmpi"):
        done = self.spread(ranks, trace, kind)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(answers(json.loads(done.stdout)), answers(self.read(trace)))

    def test_any_number_of_ranks_gives_the_same(self):
        trace = self.generate("ring", 7, 1.2e6)
        for kind in MPIS:
            for ranks in (1, 2, 3, 8):
                with self.subTest(kind=kind, ranks=ranks):
                    self.assert_same(ranks, trace, kind)

    def test_every_format_gives_the_same(self):
        for name in (
            "fixtures/paraver/ranks.prv",
            "fixtures/paraver/threads.prv",
            "fuzz/seeds/chrome/flows.json",
            "fuzz/seeds/csv/two-ranks.csv",
            "fixtures/job-v2",
            "fixtures/two-faults-v2",
        ):
            with self.subTest(name):
                self.assert_same(3, ROOT / "tests" / name)

    def test_a_failure_on_one_rank_gives_one_message(self):
        self.write("ranks/0.json", '{"traceEvents":[{"ph":"X","name":"a","ts":0,"dur":1}]}')
        self.write("ranks/1.json", '{"traceEvents":[' + '{"ph":"B","name":"a","ts":0},' * 100_001 + "]}")
        for trace, words in (("ranks", "nest more than"), ("missing", "no recording or run")):
            done = self.spread(3, trace)
            self.assertEqual((done.returncode, done.stderr.count("culprit: "), done.stdout), (2, 1, ""), done.stderr)
            self.assertIn(words, done.stderr)

    def test_the_program_itself_needs_no_mpi(self):
        self.assertNotIn("libmpi", self.run_program("ldd", CULPRIT).stdout)
        trace = self.generate("ring", 2, 100)
        self.assertEqual(self.read(trace, "--distributed"), self.read(trace))
