"""When little can be said, the report says why and what to do."""

from support import CULPRIT, Case, example, longest_on_path, needs_two_cores, warnings


class Silence(Case):
    def test_short_run(self):
        result = self.diagnose("true")
        self.assertEqual(result["findings"], [])
        # On a loaded machine even this can take long enough to be diagnosed.
        self.assertRegex(warnings(result), "run this short|only one thread")

    def test_one_thread(self):
        result = self.diagnose(self.compile("children.c"), "child", status=7)
        self.assertIn("only one thread", warnings(result))
        self.assertEqual(longest_on_path(result), "child_work")
        self.assertIn("child_work", self.report)

    @needs_two_cores
    def test_perf_events_refused(self):
        refuse = self.compile("refuse_perf.c")
        done = self.run_program(refuse, CULPRIT, "diagnose", "--json", "result.json", "--", example("early_excess"))
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assert_first(self.result(), "load_imbalance", "refine_mesh")
        self.assertIn("Perf events were refused", warnings(self.result()))

        done = self.run_program(refuse, CULPRIT, "record", "--sampler", "perf", "--", "touch", "ran")
        self.assertEqual(done.returncode, 125)
        self.assertIn("Use --sampler timer", done.stderr)
        self.assertFalse((self.folder / "ran").exists())
        self.assertRegex(self.run_program(refuse, CULPRIT, "doctor").stdout, "limited +sampler")

    @needs_two_cores
    def test_unseen_spin_wait_fails_the_gate(self):
        result = self.diagnose(self.compile("spinning_worker.cpp"), options=["--fail-above", "50%"], status=1)
        self.assertIn("cannot see whom it waits for", warnings(result))
        self.assertIn("inconclusive", result["gate"]["reason"])
