"""Public traces with independent answers, from the folder that CULPRIT_CORPUS names."""

import unittest

import corpus
from support import Case, answers, waits_by_kind, warnings


@unittest.skipUnless(corpus.ROOT.is_dir(), "CULPRIT_CORPUS is not set")
class Corpus(Case):
    def test_every_input_agrees_however_it_is_divided(self):
        for path, expected in corpus.inputs("otf2", "chrome", "paraver", "csv"):
            with self.subTest(path.parent.name):
                result = self.read(path, "--partitions", "1")
                self.assertEqual(corpus.differences(result, expected), [])
                self.assertEqual(answers(self.read(path, "--partitions", "3")), answers(result))

    def test_planted_faults_are_found(self):
        for name, kind, function in [
            ("casita-4_mpi_ls_barr", "load_imbalance", "foo"),
            ("scorep-omp-imbalance", "load_imbalance", "row"),
            ("scorep-pthread-contention", "lock_contention", "inside"),
            ("scorep-lammps-imbalanced", "load_imbalance", "lmp"),
            ("eztrace-lammps-imbalanced", "load_imbalance", "Working"),
        ]:
            with self.subTest(name):
                self.assert_first(self.read(corpus.ROOT / "otf2" / name), kind, function)

    def test_repairs_are_reported(self):
        self.assertIn("2 unclosed calls", warnings(self.read(corpus.ROOT / "otf2" / "tracer-stencil4d-32")))
        self.assertIn("clocks disagreed", warnings(self.read(corpus.ROOT / "otf2" / "eztrace-late-sender")))

    def test_exports_have_the_same_waits(self):
        for path, expected in corpus.inputs("otf2", "chrome", "paraver", "csv"):
            original = self.read(path)
            for form in ("chrome", "otf2")[: 2 if expected["locations"] else 1]:
                with self.subTest(path.parent.name, form=form):
                    result = self.read(self.export(path, form, f"{path.parent.name}-{form}"))
                    self.assert_waits(result, waits_by_kind(original))
