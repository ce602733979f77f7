"""Patterns are recognised with no annotation, and injected faults are explained in their terms."""

import sys

from support import MPIS, ROOT, Case, example, manual, mpirun, warnings

sys.path.insert(0, str(ROOT / "benchmarks"))
import faults  # noqa: E402


def patterns_in(result):
    pattern = result["pattern"]
    return [pattern, *patterns_in({"pattern": pattern["inner"]})] if pattern else []


def farm(way="threads", **options):
    return faults.command("farm", way, {"members": 3, "task": 12, "setup": 4, "tasks": 40, **options})


class PatternCase(Case):
    def until_undisturbed(self, check):
        """Sleeps stand in for work, and a loaded machine can stretch a few of them into a fault of their own."""
        for tries_left in (2, 1, 0):
            try:
                return check()
            except AssertionError:
                if tries_left == 0:
                    raise


class Faults(PatternCase):
    def check(self, trial):
        result = self.diagnose(*faults.command(trial.program, trial.way, trial.options))
        found = patterns_in(result)
        with self.ranking(result):
            self.assertEqual(tuple(pattern["name"] for pattern in found), trial.patterns)
            for pattern in found:
                self.assertAlmostEqual(sum(one["share"] for one in pattern["explanations"]), 1)
            if not trial.fault:
                return self.assert_healthy(result)
            causes = [one for pattern in found for one in pattern["explanations"]]
            first = max(causes, key=lambda one: one["lost_s"])
            self.assertEqual(first["kind"], trial.fault)

    def test_each_fault_of_each_pattern_in_one_way(self):
        seeds = {}
        for seed, (family, fault, _) in enumerate(faults.KINDS):
            seeds.setdefault((family.patterns, fault), []).append(seed)
        for number, ways in enumerate(seeds.values()):
            trial = faults.draw(ways[number % len(ways)], held_out=False)
            with self.subTest(trial.patterns, fault=trial.fault, way=trial.way):
                self.until_undisturbed(lambda: self.check(trial))


class Shapes(PatternCase):
    def test_programs_that_resemble_another_pattern(self):
        program = self.compile("mpi/patterns.c", compiler="mpicc.openmpi")
        cases = [
            ("halo", 4, "bulk_synchronous"),
            ("rounds", 5, "master_worker"),
            ("token", 4, None),
            ("random", 6, None),
            ("reduce", 4, "divide_and_conquer"),
            ("fan", 5, "pipeline"),
            ("octants", 6, "wavefront"),
        ]
        for shape, ranks, name in cases:
            with self.subTest(shape):
                self.until_undisturbed(
                    lambda: self.assertEqual(
                        (self.diagnose(*mpirun(ranks), program, shape)["pattern"] or {}).get("name"), name
                    )
                )

    def test_a_program_that_fits_none_gets_none(self):
        for name in ("guilty_lock", "serial_setup", "idle_pool"):
            self.assertIsNone(self.diagnose(example(name))["pattern"], name)

    def test_pigz_is_a_pipeline_or_a_farm(self):
        self.write("data", b"".join(b"%d," % (number * number % 1000003) for number in range(2_000_000)))
        self.assertIn(self.diagnose("pigz", "-k", "-p2", "data")["pattern"]["name"], ("pipeline", "master_worker"))

    def test_threads_inside_ranks_have_their_own_pattern(self):
        result = self.diagnose(*MPIS["openmpi"], "-n", "2", example("hybrid_lock"))
        self.assertEqual([pattern["name"] for pattern in patterns_in(result)], ["bulk_synchronous"] * 2)


class Explanations(PatternCase):
    def test_the_explanation_is_part_of_the_finding(self):
        def check():
            result = self.diagnose(*farm(members=10, tasks=80))
            first = result["pattern"]["explanations"][0]
            self.assertEqual((first["kind"], first["finding"]), ("too_many_workers", 0))
            self.assertEqual(result["findings"][0]["summary"], first["text"])
            self.assertEqual(result["findings"][0]["cause"]["function"], "prepare_task")
            self.assertIn("so it can feed only 4 workers", " ".join(self.report.split()))
            self.assertIn("time = serial + tasks x", self.report)
            advice = {one["parameter"]: one["best"] for one in result["pattern"]["recommendations"]}
            self.assertIn(advice["workers"], (4, 5))

        self.until_undisturbed(check)
        self.assertIn("Its inference tree:", self.culprit("explain", "last", "1").stdout)

    def test_each_level_measures_only_what_it_needs(self):
        result = self.diagnose(*farm(), options=["--methodology", "hercule"])
        nodes = result["pattern"]["inference"]
        self.assertEqual((nodes[0]["level"], nodes[0]["measured"]), (1, ["task"]))
        self.assertEqual([node["level"] for node in nodes if "master_idle" in node["measured"]], [4])
        levels = [step["subject"] for step in result["search"]["steps"] if step["goal"] == "infer"]
        self.assertEqual(levels, [f"master_worker/{level}" for level in (1, 2, 3, 4)])
        self.assertEqual(len(result["tables"]["master_worker"]), len(nodes))

    def test_the_user_names_the_pattern(self):
        result = self.diagnose(*farm(), options=["--pattern", "pipeline"])
        self.assertEqual((result["pattern"]["name"], result["pattern"]["given"]), ("pipeline", True))
        self.assertIn("a pipeline of 2 stages", self.culprit("explain").stdout)
        self.assertIsNone(self.read("last", "--pattern", "none")["pattern"])
        self.assertIn(
            "does not look like divide_and_conquer", warnings(self.read("last", "--pattern", "divide_and_conquer"))
        )
        done = self.culprit("diagnose", "--pattern", "spiral", "last")
        self.assertEqual(done.returncode, 2)
        self.assertIn("master_worker", done.stderr)

    def test_every_pattern_can_be_forced_on_any_program(self):
        for command in (["true"], [example("guilty_lock")], [example("even_tasks")], farm("mpi")):
            self.diagnose(*command)
            for family in faults.FAMILIES:
                self.assertEqual(
                    self.read("last", "--pattern", family.patterns[0])["pattern"]["name"], family.patterns[0]
                )

    def test_the_manuals_variant_adds_a_cause(self):
        self.write("variant.clp", manual("patterns.md", "clips")[0])

        def check():
            causes = self.diagnose(*farm(), options=["--knowledge", "variant.clp"])["pattern"]["explanations"]
            self.assertEqual((causes[0]["kind"], causes[0]["finding"]), ("late_preparation", 0))
            self.assertAlmostEqual(sum(one["share"] for one in causes), 1)

        self.until_undisturbed(check)

    def test_a_mistake_in_a_model_is_named(self):
        self.diagnose(*farm())
        for formula, word in (("nothing.total", "nothing.total"), ("1 +", "no formula"), ("efficiency", "itself")):
            self.write(
                "bad.clp", f'(deffacts bad (model-metric (model "master_worker") (name "efficiency") (is "{formula}")))'
            )
            done = self.culprit("diagnose", "--knowledge", "bad.clp", "last")
            self.assertEqual((done.returncode, done.stderr.count("\n")), (2, 1), done.stderr)
            self.assertIn(word, done.stderr)
