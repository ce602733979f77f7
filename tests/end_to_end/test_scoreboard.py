"""The scoreboard's cases are sound, and it judges answers as docs/measurements.md says."""

import dataclasses
import shlex
import sys
import unittest

from support import ROOT, Case

sys.path.insert(0, str(ROOT / "benchmarks"))
from scoreboard import case, scores, tables, trial  # noqa: E402

TRUTH = [sys.executable, "-B", str(ROOT / "benchmarks" / "truth.py")]
OPEN = case.Case("lammps_slab", "", "mpi", [], "slow", "fixed", ["load_imbalance"], "^compute$|^grid_lock$")
NAP = """
about = "A nap"
area = "pipeline"
packages = []
slow = "LENGTH=1 sh nap.sh"
fixed = "LENGTH=0 sh nap.sh"
kinds = ["blocking_call"]
at_fault = "."
prepare = "generate genome 10 >input"
files = { "nap.sh" = 'test "$(id -u)" != 0 && test -s input && sleep "$LENGTH"' }
"""


def diagnosis(*findings, verdict="losses"):
    """Of a run that took 2.2 s, of which each finding is a kind, a function and a gain as a share."""
    rows = [
        {"kind": kind, "cause": {"function": function, "object": None}}
        | {"gain_s": 2.2 * gain, "gain_low_s": 2.2 * (gain - 0.03), "gain_high_s": 2.2 * (gain + 0.03)}
        for kind, function, gain in findings
    ]
    result = {"run": {"wall_s": 2.2, "overhead": 0.02}, "verdict": verdict, "findings": rows}
    return trial.Diagnosis(result, "", program_s=2.2, answer_s=0.5)


def score(*of_slow, fixed_s=1.2, twin=(), subject=OPEN, **further_gains):
    runs = trial.Trial([2, 2, 2], [fixed_s] * 3, list(of_slow), [diagnosis(*twin)], further_gains)
    return scores.score(subject, runs)


def total(title, *scored):
    row = next(line for line in tables.totals(list(scored)).split("\n") if title in line)
    return row.strip("| ").split(" | ")[1:]


class Judging(unittest.TestCase):
    def test_a_row(self):
        right, wrong = ("load_imbalance", "compute", 0.42), ("load_imbalance", "compute_more", 0.2)
        scored = score(diagnosis(right), diagnosis(wrong, right), diagnosis(right), twin=[wrong, right])
        self.assertEqual(
            tables.row(scored),
            "| `lammps_slab` | 2.0 s | 40% (40 to 40) | `load_imbalance in compute` | 2/3 | 0 | +2 | 2/3; 6 | 2/2 "
            "| 10%; 2% | 0.5 s |",
        )

    def test_a_twins_finding_is_false_unless_a_fix_of_its_kind_gains_half_as_much(self):
        right, left = ("load_imbalance", "compute", 0.42), ("blocking_call", "save", 0.2)
        for gains, expected in (
            ({}, "1 of 1 (100%)"),
            ({"slow_stage": [0.2]}, "1 of 1 (100%)"),
            ({"blocking_call": [0.02, 0.09, 0.3]}, "1 of 1 (100%)"),
            ({"blocking_call": [0.02, 0.11, 0.3]}, "0 of 1 (0%)"),
        ):
            self.assertEqual(total("bears out", score(diagnosis(right), twin=[left], **gains))[0], expected)

    def test_the_kind_and_the_place_must_both_be_right(self):
        self.assertTrue(OPEN.is_named_by("load_imbalance", "other", "grid_lock"))
        self.assertFalse(OPEN.is_named_by("serial_section", "compute", None))
        self.assertFalse(OPEN.is_named_by("load_imbalance", None, None))

    def test_silence_is_a_miss_and_only_clear_is_a_false_all_clear(self):
        crash = trial.Diagnosis(None, "", 2.2, 0.5)
        scored = score(diagnosis(verdict="clear"), diagnosis(verdict="unexplained"), crash)
        self.assertEqual((scored.right, scored.false_all_clears, scored.intervals), (0, 1, []))
        self.assertEqual(total("Median error", scored)[0], "40")

    def test_a_fix_that_gains_nothing_is_marked_and_counted_apart(self):
        scored = score(diagnosis(("load_imbalance", "compute", 0.13)), diagnosis(verdict="clear"), fixed_s=1.98)
        self.assertIn("(no gain)", tables.row(scored))
        self.assertEqual((scored.false_all_clears, total("First finding right", scored)[0]), (0, "-"))
        self.assertEqual(total("promise a gain", scored)[0], "1 of 2 (50%)")

    def test_a_fix_that_changes_the_work_is_marked_and_left_out_of_the_error(self):
        scored = score(diagnosis(), subject=dataclasses.replace(OPEN, changes_work=True))
        self.assertIn("(work)", tables.row(scored))
        self.assertEqual(total("Median error", scored)[0], "-")

    def test_a_case_that_is_set_aside_has_its_own_totals_and_shows_no_finding(self):
        right = diagnosis(("load_imbalance", "compute", 0.4))
        aside = score(right, subject=dataclasses.replace(OPEN, name="petsc_rows"))
        self.assertNotIn("compute", tables.row(aside))
        self.assertEqual(
            total("First finding right", aside, score(diagnosis())), ["1 of 2 (50%)", "0 of 1 (0%)", "1 of 1 (100%)"]
        )


class Cases(Case):
    def test_there_are_enough_in_every_area_and_about_a_third_are_set_aside(self):
        cases = case.read_all()
        self.assertEqual(len(self.run_program(*TRUTH, "--list").stdout.splitlines()), len(cases))
        self.assertGreaterEqual(len(cases), 30)
        self.assertEqual({one.area for one in cases}, set(case.AREAS))
        self.assertAlmostEqual(sum(one.is_set_aside for one in cases) / len(cases), 1 / 3, delta=0.1)
        for one in cases:
            self.assertNotEqual(shlex.split(one.slow), shlex.split(one.fixed), one.name)

    def test_a_mistake_in_a_case_is_named(self):
        for mistake, word in (
            (("kinds", "kind"), "kind"),
            (("pipeline", "pipe"), "area"),
            (('"."', '"("'), "missing )"),
        ):
            self.write("cases/nap.toml", NAP.replace(*mistake))
            done = self.run_program(*TRUTH, "--cases", "cases", "--list")
            self.assertEqual((done.returncode, done.stderr.count("\n")), (1, 1), done.stderr)
            self.assertIn(word, done.stderr)

    def test_a_whole_run_keeps_only_open_reports_and_names_a_case_that_fails(self):
        self.write("cases/lammps_slab.toml", NAP)
        self.write("cases/petsc_rows.toml", NAP.replace("LENGTH=1", "LENGTH=0.1"))
        self.write("cases/broken.toml", NAP.replace("sleep", "false"))
        done = self.run_program(*TRUTH, "--cases", "cases", "--pairs", "1", "--reports", "reports")
        self.assertEqual(done.returncode, 1)
        self.assertIn("broken is not counted", done.stderr)
        self.assertRegex(done.stdout, r"\| Cases whose fix gains \| \d of 2 ")
        self.assertNotIn("no answer", done.stdout)
        kept = {f"lammps_slab-{run}.txt" for run in ("slow1", "slow2", "slow3", "fixed1")}
        self.assertEqual({file.name for file in self.folder.glob("reports/*.txt")}, kept)
