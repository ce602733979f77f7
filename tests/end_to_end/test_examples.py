"""Today's recorder gives the analysis what it needs. test_golden ranks the same examples on frozen recordings."""

import itertools

from support import SAMPLERS, Case, catalogue, example, frozen, needs_two_cores, region


def command(name):
    return [*catalogue.launcher(name), example(name)]


class Frozen(Case):
    def test_a_finding_is_complete(self):
        for name, faults in catalogue.faulty().items():
            result = self.read(frozen(f"examples/{name}"))
            self.assertGreaterEqual(len(result["findings"]), len(faults), name)
            for finding in result["findings"][: len(faults)]:
                with self.subTest(name):
                    cause = finding["cause"]
                    lines = (catalogue.FOLDER / cause["file"].partition("examples/")[2]).read_text().splitlines()
                    self.assertIn("planted", lines[cause["line"] - 1])
                    self.assertTrue(cause["source"])
                    self.assertTrue(
                        finding["symptom"]["function"] and finding["advice"] and finding["cause"]["locations"]
                    )
                    self.assertTrue(0 <= finding["gain_low_s"] <= finding["gain_s"] <= finding["gain_high_s"])
                    self.assertTrue(0 <= finding["when"]["from_s"] < finding["when"]["to_s"] <= result["run"]["wall_s"])

    def test_the_guilty_lock_is_named(self):
        self.assertEqual(self.read(frozen("examples/guilty_lock"))["findings"][0]["cause"]["object"], "cache_lock")


@needs_two_cores
class Live(Case):
    def test_planted_faults(self):
        for (name, faults), sampler in zip(catalogue.faulty().items(), itertools.cycle(SAMPLERS)):
            with self.subTest(name=name, sampler=sampler):
                result = self.diagnose(*command(name), options=["--sampler", sampler])
                self.assertTrue(result["run"]["complete"] and all(region(result, fault.function) for fault in faults))
                waited = sum(wait["seconds"] for wait in result["waits"])
                self.assertAlmostEqual(sum(row["seconds"] for row in result["blame"]), waited, places=6)
                first = {(f["kind"], f["cause"]["function"]): f["cause"] for f in result["findings"][: len(faults)]}
                with self.given_the_cores():
                    self.assertEqual(set(first), {(fault.kind, fault.function) for fault in faults}, self.report)
                for fault in faults:
                    self.assertIn(first[fault.kind, fault.function]["line"], fault.lines)

    def test_healthy_programs(self):
        for name in catalogue.healthy():
            with self.subTest(name=name):
                self.assert_healthy(self.diagnose(*command(name)))
