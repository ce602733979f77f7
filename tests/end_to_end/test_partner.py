"""The user's rules, scripts, answers and notes, and the store that keeps them."""

import json
import random
import signal
import sqlite3
import time

from support import CULPRIT, ROOT, Case, manual

RECORDING = ROOT / "tests" / "fixtures" / "two-faults-v2"
FINDING, _, CONTROL, BUILDING = manual("rules.md", "clips")


class Knowledge(Case):
    def test_the_manuals_example_adds_a_kind_of_finding(self):
        result = self.read(
            RECORDING, "--knowledge", self.write("logging.clp", "\ufeff" + FINDING.replace("\n", "\r\n"))
        )
        (finding,) = (one for one in result["findings"] if one["kind"] == "costly_logging")
        self.assertEqual(finding["cause"]["function"], "format_log")
        self.assertGreater(finding["gain_s"], 0.2 * result["run"]["wall_s"])
        self.assertIn("The rule costly-logging", self.culprit("explain", "--knowledge", "logging.clp").stdout)

    def test_a_new_requirement_and_hypothesis(self):
        rules = self.write(
            "more.clp", CONTROL + '(deffacts extra (why (name "queueing") (metrics "lock") (threshold 0.01)))'
        )
        self.assertIn(
            "weighted_time", self.read(RECORDING, "--knowledge", rules, "--require", "show-idleness")["tables"]
        )
        hypotheses = self.read(RECORDING, "--knowledge", rules, "--methodology", "w3")["search"]["hypotheses"]
        self.assertIn(("queueing", "confirmed"), [(row["why"], row["verdict"]) for row in hypotheses])

    def test_a_script_and_a_question_before_the_run(self):
        self.write("build.sh", '#!/bin/sh\necho "$1 $CULPRIT_ANSWER" >built\n').chmod(0o755)
        arguments = ("diagnose", "--knowledge", self.write("build.clp", BUILDING), "--", "cat", "built")
        self.assertEqual(self.culprit(*arguments, input="$(all)\n").stdout, "--quiet $(all)\n")
        self.write("build.sh", "#!/bin/sh\nexit 4\n")
        self.assertIn("'build' failed", self.culprit(*arguments, input="all\n").stderr)

    def test_a_script_can_make_the_recording(self):
        self.write("submit", f'eval "{CULPRIT} record -o $CULPRIT_OUTPUT -- $CULPRIT_COMMAND"')
        rules = """(deffacts batch (transformation (name "submit") (makes "recording") (script "sh" "submit"))
                                   (method (goal "obtain") (name "batch") (steps "do submit")))"""
        result = self.diagnose("echo", "a b", options=["--knowledge", self.write("batch.clp", rules)])
        self.assertEqual((result["run"]["command"], result["search"]["runs"]), (["echo", "a b"], 1))

    def test_a_mistake_is_named_and_harms_nothing(self):
        self.read(RECORDING)
        before = self.culprit("runs").stdout
        for rules, words in [
            ("\n\n(defrule open (run) =>\n (assert (note (text 1)))", "bad.clp:4"),
            ("; fine\n(defrule slot (run (colour 1)) =>)", "bad.clp:2"),
            ("(defrule spin (run) => (while TRUE do))", "rule spin of"),
            ("(defrule leave (run) => (exit 0))", "rule leave of"),
            (
                "(defrule again ?n <- (note (order ?o)) => (modify ?n (order (+ ?o 1))))"
                "(defrule start => (assert (note)))",
                "rule again of",
            ),
            ("(deffunction down (?n) (+ 1 (down ?n))) (defrule dive (run) => (down 1))", "rule dive of"),
            ("(deffunction ever () (while TRUE do)) (defrule stuck (run (wall ?w&:(ever))) =>)", "stuck"),
            ('(deffacts ring (method (goal "describe") (name "ring") (steps "goal describe")))', "'describe' keeps"),
        ]:
            with self.subTest(rules):
                done = self.culprit("diagnose", "--knowledge", self.write("bad.clp", rules), RECORDING)
                self.assertEqual((done.returncode, done.stderr.count("\n")), (2, 1), done.stderr)
                self.assertIn(words, done.stderr)
        self.assertEqual(self.culprit("runs").stdout, before)


class Interactive(Case):
    def converse(self, answers, *options):
        done = self.culprit("diagnose", "--interactive", "--json", "-", *options, RECORDING, input=answers)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.dialogue = done.stderr
        return json.loads(done.stdout)["search"]

    def test_a_choice_is_shown_and_can_be_overridden(self):
        first = self.converse("nonsense\n2\n")["steps"][0]
        self.assertEqual((first["method"], first["rule"]), ("w3", "user"))
        self.assertIn("1. waiting-time-analysis (one-run-explains-most)", self.dialogue)
        self.assertIn("'accept' ends", self.dialogue)

    def test_posting_a_goal_choosing_intervals_and_accepting(self):
        search = self.converse("when 0.05 0.15\ngoal prepare extra\ngo\n", "--methodology", "w3")
        self.assertIn(("prepare", "users-goal-first"), [(step["goal"], step["ordered_by"]) for step in search["steps"]])
        self.assertTrue(any(abs(row["when"]["from_s"] - 0.05) < 1e-9 for row in search["hypotheses"]))
        verdicts = [row["verdict"] for row in self.converse("\n\naccept\n", "--methodology", "w3")["hypotheses"]]
        self.assertEqual(verdicts, ["confirmed", "untested", "untested", "untested"])


class Store(Case):
    def listed(self, *filters):
        return [run["id"] for run in json.loads(self.culprit("runs", "--json", "-", *filters).stdout)["runs"]]

    def test_notes_filters_and_links(self):
        self.read(RECORDING)
        self.diagnose("true")
        self.culprit("runs", "note", "moved", "to the new file system")
        self.assertIn("moved to the new file system", self.culprit("explain").stdout)
        self.assertEqual(
            [
                self.listed("--kind", "lock_contention"),
                self.listed("--matching", "true"),
                self.listed("--since", "2999-01-01"),
            ],
            [["1"], ["2"], []],
        )
        with sqlite3.connect(self.folder / ".culprit" / "store.sqlite") as database:
            query = """SELECT programs.name, count(DISTINCT metrics.name) > 5 FROM runs JOIN builds ON build = builds.id
                       JOIN programs ON program = programs.id
                       JOIN machines ON machine = machines.id JOIN metrics ON run = runs.id"""
            self.assertEqual(database.execute(query).fetchall(), [("true", 1)])
            self.culprit("runs", "remove", "1", "2")
            self.assertEqual(
                database.execute("SELECT (SELECT count(*) FROM steps) + (SELECT count(*) FROM metrics)").fetchone(),
                (0,),
            )

    def test_a_kill_at_any_moment_leaves_a_store_that_opens(self):
        draw = random.Random(1)
        for attempt in range(30):
            self.environment["CULPRIT_STORE"] = f"store{attempt // 3}"
            process = self.start("diagnose", "--fresh", "--param", "N=1,2", "--", "true")
            time.sleep(draw.uniform(0, 0.15))
            process.send_signal(signal.SIGKILL)
            process.wait()
            self.assertEqual(self.culprit("runs").returncode, 0)
        self.diagnose("true")
