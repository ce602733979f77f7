"""Patterns are recognised with no annotation, and injected faults are explained in their terms."""

import sys

from support import ROOT, Case, example, frozen, manual, warnings

sys.path.insert(0, str(ROOT / "benchmarks"))
import faults  # noqa: E402
from measure import patterns_in  # noqa: E402


def farm(way="threads", **options):
    return faults.command("farm", way, {"members": 3, "task": 12, "setup": 4, "tasks": 40, **options})


class Shapes(Case):
    """test_golden has each fault of each pattern."""

    def test_programs_that_resemble_another_pattern(self):
        cases = {
            "halo": "bulk_synchronous",
            "rounds": "master_worker",
            "token": None,
            "random": None,
            "reduce": "divide_and_conquer",
            "fan": "pipeline",
            "octants": "wavefront",
        }
        for shape, name in cases.items():
            with self.subTest(shape):
                self.assertEqual((self.read(frozen(f"shapes/mpi_{shape}"))["pattern"] or {}).get("name"), name)

    def test_a_live_farm_is_recognised_in_each_way(self):
        for way in faults.ALL:
            with self.subTest(way):
                pattern = self.diagnose(*farm(way, members=5, setup=0, tasks=160))["pattern"]
                with self.given_the_cores():
                    self.assertEqual(pattern and pattern["name"], "master_worker")

    def test_a_program_that_fits_none_gets_none(self):
        for name in ("guilty_lock", "serial_setup", "idle_pool"):
            self.assertIsNone(self.read(frozen(f"examples/{name}"))["pattern"], name)

    def test_pigz_is_a_pipeline_or_a_farm(self):
        self.write("data", b"".join(b"%d," % (number * number % 1000003) for number in range(2_000_000)))
        pattern = self.diagnose("pigz", "-k", "-p2", "data")["pattern"]
        with self.given_the_cores():
            self.assertIn(pattern and pattern["name"], ("pipeline", "master_worker"))

    def test_threads_inside_ranks_have_their_own_pattern(self):
        result = self.read(frozen("examples/hybrid_lock"), "--methodology", "hercule")
        self.assertEqual([pattern["name"] for pattern in patterns_in(result)], ["bulk_synchronous"] * 2)


class Explanations(Case):
    def test_the_explanation_is_part_of_the_finding(self):
        report = self.culprit("diagnose", "--json", "result.json", frozen("shapes/crowded_farm")).stdout
        result = self.result()
        first = result["pattern"]["explanations"][0]
        self.assertEqual((first["kind"], first["finding"]), ("too_many_workers", 0))
        self.assertEqual(result["findings"][0]["summary"], first["text"])
        self.assertEqual(result["findings"][0]["cause"]["function"], "prepare_task")
        self.assertIn("so it can feed only 4 workers", " ".join(report.split()))
        self.assertNotIn("time = ", report)
        advice = {one["parameter"]: one["best"] for one in result["pattern"]["recommendations"]}
        self.assertIn(advice["workers"], (4, 5))
        evidence = self.culprit("explain", "last", "1").stdout
        self.assertIn("time = serial + tasks x", evidence)
        self.assertIn("Its inference tree:", evidence)

    def test_each_level_measures_only_what_it_needs(self):
        result = self.read(frozen("shapes/small_farm"), "--methodology", "hercule")
        nodes = result["pattern"]["inference"]
        self.assertEqual((nodes[0]["level"], nodes[0]["measured"]), (1, ["task"]))
        self.assertEqual([node["level"] for node in nodes if "master_idle" in node["measured"]], [4])
        levels = [step["subject"] for step in result["search"]["steps"] if step["goal"] == "infer"]
        self.assertEqual(levels, [f"master_worker/{level}" for level in (1, 2, 3, 4)])
        self.assertEqual(len(result["tables"]["master_worker"]), len(nodes))

    def test_the_user_names_the_pattern(self):
        result = self.read(frozen("shapes/small_farm"), "--pattern", "pipeline")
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
        causes = self.read(frozen("shapes/small_farm"), "--knowledge", "variant.clp")["pattern"]["explanations"]
        self.assertEqual((causes[0]["kind"], causes[0]["finding"]), ("late_preparation", 0))
        self.assertAlmostEqual(sum(one["share"] for one in causes), 1)

    def test_a_mistake_in_a_model_is_named(self):
        self.read(frozen("shapes/small_farm"))
        for formula, word in (("nothing.total", "nothing.total"), ("1 +", "no formula"), ("efficiency", "itself")):
            self.write(
                "bad.clp", f'(deffacts bad (model-metric (model "master_worker") (name "efficiency") (is "{formula}")))'
            )
            done = self.culprit("diagnose", "--knowledge", "bad.clp", "last")
            self.assertEqual((done.returncode, done.stderr.count("\n")), (2, 1), done.stderr)
            self.assertIn(word, done.stderr)
