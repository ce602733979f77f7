"""Weak and strong hypotheses, verifying a cause, and whether measuring disturbs a run."""

import json
import shutil

from support import BUILD, ROOT, Case, example, frozen, mpirun, needs_two_cores, warnings

HEAVY = '(deffacts heavy (plan (experiment "main") (samples-per-s 10000) (burst 1e9) (calls-per-s 1e9)))'


class HypothesisCase(Case):
    def compare(self, *arguments, status=0):
        done = self.culprit("compare", "--json", "result.json", *arguments)
        self.assertEqual(done.returncode, status, done.stderr)
        self.report = done.stdout + done.stderr
        return self.result()

    def chain(self):
        return json.loads(self.culprit("runs", "--json", "-", "hypotheses").stdout)["hypotheses"]

    def assert_verdict(self, verdict, expected):
        """A wrong verdict fails on any machine. Only a loaded one may leave the question open."""
        self.assertIn(verdict, (expected, "inconclusive"))
        with self.given_the_cores():
            self.assertEqual(verdict, expected)

    def assert_faster(self, comparison):
        """A fix that only lets threads run side by side truly gains nothing while other programs have the cores."""
        self.assertNotEqual(comparison["verdict"], "slower")
        with self.given_the_cores():
            self.assertEqual(comparison["verdict"], "faster")


class Weak(HypothesisCase):
    def test_claims_are_confirmed_refuted_or_untested(self):
        claims = {
            "sync_wait > 5%": "confirmed",
            "time_in(refine_mesh) > 0.05 and io_wait < 0.1": "confirmed",
            "lock_wait > 0.3": "refuted",
            "calls_per_s(pthread_barrier_wait) > 1": "confirmed",
            "calls_per_s(refine_mesh) > 1": "confirmed",
            "value(none) > 1": "untested",
        }
        result = self.diagnose(
            example("early_excess"), options=[word for claim in claims for word in ("--hypothesis", claim)]
        )
        self.assertEqual({one["statement"]: one["verdict"] for one in result["hypotheses"]}, claims)
        self.assertEqual({one["why"]: one["verdict"] for one in result["search"]["hypotheses"][-6:]}, claims)
        self.assertEqual(result["search"]["runs"], 1)

    def test_variables(self):
        claim = "value(level) > 0.5 && value(level) < 2 && rate(rounds) > 1"
        self.assertEqual(
            self.diagnose(self.compile("modes.c"), options=["--hypothesis", claim])["hypotheses"][0]["verdict"],
            "confirmed",
        )

    def test_variables_are_read_as_their_declared_types(self):
        claims = ["value(brightness) > 199", "value(total) > 2e9", "value(offset) < -4", "value(delay) < 1"]
        options = [word for claim in claims for word in ("--hypothesis", claim)]
        result = self.diagnose(self.compile("declared_types.c"), options=options)
        self.assertEqual([one["verdict"] for one in result["hypotheses"]], ["confirmed"] * len(claims))

    def test_a_bad_claim_is_refused_before_the_run(self):
        for claim, word in (
            ("speed > 1", "no measure"),
            ("cpu >", "no formula"),
            ("cpu", "compares nothing"),
            ("time_in(f > 1", "never closed"),
        ):
            done = self.culprit("diagnose", "--hypothesis", claim, "--", "echo", "ran")
            self.assertEqual((done.returncode, done.stdout), (125, ""))
            self.assertIn(word, done.stderr)

    def test_the_store_keeps_the_chain_and_one_can_be_tried_again(self):
        program = self.compile("steps.c")
        self.diagnose(
            program, "20", "2", "0", options=["--sampler", "timer", "--hypothesis", "time_in(extra_work) > 0.1"]
        )
        self.diagnose("true", options=["--hypothesis", "wall > 100"])
        self.assertEqual(
            self.culprit("runs", "--json", "result.json", "retry", "1", "--", program, "20", "2").returncode, 0
        )
        self.assertEqual(self.result()["run"]["sampler"], "timer")
        chain = self.chain()
        self.assertEqual(
            [(one["parent"], one["verdict"]) for one in chain],
            [(None, "confirmed"), ("1", "refuted"), ("1", "refuted")],
        )
        self.assertIn("samples a second", chain[0]["instrumentation"])
        self.assertEqual(self.culprit("runs", "retry", "9").returncode, 2)

    def test_store_of_version_3(self):
        shutil.copytree(ROOT / "tests" / "fixtures" / "store-v3", self.folder / ".culprit")
        self.assertEqual([(one["statement"], one["verdict"]) for one in self.chain()], [("wall > 100", "refuted")])

    def test_phases_give_a_finding_its_time(self):
        when = self.assert_first(self.read(frozen("shapes/late_excess")), "load_imbalance", "extra_work")["when"]
        self.assertTrue(0.25 < when["from_s"] < when["to_s"] - 0.1, when)

    def test_a_serial_section_is_placed_apart_from_the_barrier_on_its_line(self):
        when = {finding["kind"]: finding["when"] for finding in self.read(frozen("examples/pairs"))["findings"]}
        self.assertGreater(when["serial_section"]["to_s"], when["load_imbalance"]["to_s"] + 0.03)


class Strong(HypothesisCase):
    @needs_two_cores
    def test_a_fix_is_faster_and_its_finding_is_gone(self):
        result = self.compare(
            "--before", example("guilty_lock"), "--after", example("guilty_lock-fixed"), "--max-runs", "40"
        )
        self.assert_faster(result)
        self.assertTrue(0 < result["gain_low_s"] <= result["gain_s"] <= result["gain_high_s"])
        self.assertEqual(result["findings"]["gone"][0]["kind"], "lock_contention")
        self.assertGreater(result["predicted_gain_s"], 0)
        self.assertEqual([(one["kind"], one["verdict"]) for one in self.chain()], [("strong", "confirmed")])

    @needs_two_cores
    def test_the_next_bottleneck(self):
        result = self.compare(
            "--before", example("two_faults"), "--after", example("two_faults-fixed"), "--max-runs", "40"
        )
        self.assert_faster(result)
        self.assertEqual(result["next_bottleneck"]["kind"], "load_imbalance")

    def test_the_gate(self):
        slower = self.compare("--fail-slower", "5%", "--before", "sleep 0.05", "--after", "sleep 0.2", status=1)
        self.assertEqual((slower["verdict"], slower["gate"]["passed"]), ("slower", False))
        self.assertTrue(
            self.compare("--fail-slower", "5%", "--before", "sleep 0.2", "--after", "sleep 0.05")["gate"]["passed"]
        )
        failed = self.compare("--fail-slower", "5%", "--before", "true", "--after", "exit 3", status=3)
        self.assertEqual((failed["verdict"], failed["gain_s"], failed["gate"]["passed"]), ("inconclusive", None, False))
        self.assertEqual(self.culprit("compare", "--before", "no-such-program", "--after", "true").returncode, 127)

    def test_one_command_is_no_different_from_itself(self):
        self.assertIn(
            self.compare("--before", "sleep 0.05", "--after", "sleep 0.05", "--max-runs", "20")["verdict"],
            ("same", "inconclusive"),
        )

    def test_recordings_of_different_lengths_are_compared_per_iteration(self):
        short, long = frozen("shapes/few_long_steps"), frozen("shapes/many_short_steps")
        result = self.compare(short, long)
        self.assertEqual((result["iterations"]["before"], result["iterations"]["after"]), (20, 150))
        self.assertEqual(result["verdict"], "faster")
        self.assertEqual(self.compare(long, long)["gain_s"], 0)


@needs_two_cores
class Verifying(HypothesisCase):
    def assert_confirms(self, *command):
        result = self.diagnose(*command, options=["--verify", "--max-runs", "31"])
        with self.given_the_cores():
            self.assertTrue(result["findings"])
        self.assert_verdict(result["findings"][0]["verified"]["verdict"], "confirmed")
        self.assertIn("not the size of the gain", " ".join(self.report.split()))
        self.assertLessEqual(result["search"]["runs"], 31)

    def test_threads(self):
        self.assert_confirms(example("early_excess"))

    def test_a_blocking_call(self):
        self.assert_confirms(example("sleeping_checkpoint"))

    def test_openmp(self):
        self.assert_confirms(example("triangular_loop"))

    def test_mpi(self):
        self.assert_confirms(*mpirun(2), example("uneven_reduction"))

    def test_a_function_off_the_critical_path_is_refuted(self):
        result = self.diagnose(self.compile("side_job.c"), options=["--suspect", "short_job", "--max-runs", "31"])
        with self.given_the_cores():
            self.assert_verdict(result["suspects"][0]["verified"]["verdict"], "refuted")

    def test_a_trace_cannot_be_verified(self):
        self.diagnose("true")
        self.assertIn("cannot be run", self.culprit("diagnose", "--verify", "last").stderr)


class Perturbation(HypothesisCase):
    def test_a_single_run_says_that_it_was_not_checked(self):
        result = self.diagnose(example("balanced"), options=["--methodology", "chitra"])
        self.assertEqual((result["perturbation"]["checked"], result["search"]["runs"]), (False, 1))
        self.assertRegex(self.report, r"Measuring added .* to the run time")
        self.assertNotIn("disturb", self.report)
        self.assertEqual(result["tables"]["state_model"][0]["state"], "compute")

    def test_light_measuring_is_not_flagged(self):
        result = self.diagnose(
            self.compile("steps.c"),
            "40",
            "10",
            options=["--methodology", "chitra", "--max-runs", "6", "--max-overhead", "30%"],
        )
        self.assertEqual((result["perturbation"]["disturbed"], result["perturbation"]["rejected"]), (False, []))

    def test_heavy_measuring_is_flagged_and_then_lightened(self):
        program = str(BUILD / "benchmarks" / "private_locks")
        options = ["--methodology", "chitra", "--knowledge", self.write("heavy.clp", HEAVY), "--max-overhead", "60%"]
        self.assertTrue(self.diagnose(program, options=[*options, "--max-runs", "2"])["perturbation"]["disturbed"])
        self.assertIn("has disturbed it", " ".join(self.report.split()))
        check = self.diagnose(program, options=[*options, "--max-runs", "14"])["perturbation"]
        self.assertEqual((check["disturbed"], check["rejected"][0][:4]), (False, "main"))

    def test_down_to_one_thread(self):
        rule = """(defrule touchy (footprint (experiment ?name&~"one-thread"))
          => (assert (disturbed (experiment ?name) (is-plain 1))))"""
        options = ["--max-overhead", "100%", "--max-runs", "8", "--knowledge", self.write("touchy.clp", rule)]
        for command in ([example("early_excess")], [example("triangular_loop")], [*mpirun(2), example("hybrid_lock")]):
            with self.subTest(command[-1]):
                result = self.diagnose(*command, options=options)
                self.assertEqual(
                    ([one["name"] for one in result["search"]["experiments"]], result["findings"]),
                    (["main", "lighter", "one-thread"], []),
                )
                self.assertIn("Only one thread was traced", warnings(result))
                self.assertTrue(result["tables"]["state_model"])


@needs_two_cores
class CaseStudy(HypothesisCase):
    def test_barriers_are_the_symptom_and_granularity_the_cause(self):
        torus = example("torus")
        claim = self.diagnose(torus, "6", "0", options=["--hypothesis", "barrier_wait + barrier_cost > 0.5"])[
            "hypotheses"
        ][0]
        self.assertEqual(claim["verdict"], "confirmed")
        self.assertEqual(self.output, self.run_program(torus, "6", "2", "tidy").stdout)
        cosmetic = self.compare("--before", f"{torus} 6 0", "--after", f"{torus} 6 0 tidy", "--max-runs", "12")
        self.assertLess(cosmetic["gain_low_s"], 0.1 * cosmetic["before_s"])
        self.assert_faster(self.compare("--before", f"{torus} 6 0", "--after", f"{torus} 6 2"))
        self.culprit("scale", "--json", "result.json", "--param", "P=2,8,32", "--repeat", "1", "--", torus, "8", "{P}")
        cost = next(model["measured"] for model in self.result()["models"] if model["name"] == "state: barrier itself")
        self.assertGreater(cost[-1]["value"], cost[0]["value"])
