"""Every planted fault comes first, and healthy programs get no finding."""

from support import SAMPLERS, Case, catalogue, example, needs_two_cores


def command(name):
    return [*catalogue.launcher(name), example(name)]


@needs_two_cores
class Examples(Case):
    def test_planted_faults(self):
        for name, faults in catalogue.faulty().items():
            for sampler in SAMPLERS:
                with self.subTest(name=name, sampler=sampler):
                    self.check_faults(self.diagnose(*command(name), options=["--sampler", sampler]), faults)

    def check_faults(self, result, faults):
        first = {(f["kind"], f["cause"]["function"]): f for f in result["findings"][: len(faults)]}
        with self.ranking(result):
            self.assertEqual(set(first), {(fault.kind, fault.function) for fault in faults}, self.report)
        for fault in faults:
            finding = first[fault.kind, fault.function]
            self.assertIn(finding["cause"]["line"], fault.lines)
            self.assertIn("planted", finding["cause"]["source"])
            self.assertTrue(finding["symptom"]["function"] and finding["advice"] and finding["cause"]["locations"])
            self.assertTrue(0 <= finding["gain_low_s"] <= finding["gain_s"] <= finding["gain_high_s"])
            self.assertTrue(0 <= finding["when"]["from_s"] < finding["when"]["to_s"] <= result["run"]["wall_s"])
        waited = sum(wait["seconds"] for wait in result["waits"])
        self.assertAlmostEqual(sum(row["seconds"] for row in result["blame"]), waited, places=6)

    def test_healthy_programs(self):
        for name in catalogue.healthy():
            with self.subTest(name=name):
                self.assert_healthy(self.diagnose(*command(name)))

    def test_the_guilty_lock_is_named(self):
        self.assertEqual(self.diagnose(example("guilty_lock"))["findings"][0]["cause"]["object"], "cache_lock")

    def test_partitions_do_not_change_the_result(self):
        threads = ["two_faults", "uneven_pool", "slow_filter", "shared_histogram", "tiny_requests", "task_farm"]
        for name in [*threads, "even_tasks", "serial_stretch", "delayed_chain", "hybrid_lock"]:
            with self.subTest(name=name):
                self.assertEqual(self.culprit("record", "-o", name, "--", *command(name)).returncode, 0)
                self.assertEqual(self.read(name, "--partitions", "1"), self.read(name, "--partitions", "3"))
