"""What `culprit export` writes, and what comes of reading that back."""

import gzip
import json
import os

from support import ROOT, Case, catalogue, example, waits_by_kind


class Export(Case):
    def record(self, name):
        return self.diagnose(*catalogue.launcher(name), example(name), options=["-o", name])

    def test_each_paradigm_keeps_its_waits(self):
        for name in (
            "early_excess",
            "guilty_lock",
            "slow_filter",
            "serial_setup",
            "triangular_loop",
            "hybrid_lock",
            "late_receiver",
        ):
            original = self.record(name)
            for form, output in (("chrome", f"{name}.json.gz"), ("otf2", f"{name}-copy.otf2")):
                with self.subTest(name, form=form):
                    result = self.read(self.export(name, form, output))
                    self.assert_waits(result, waits_by_kind(original))
                    self.assertEqual(result["run"]["messages"], original["run"]["messages"])
                    self.assertEqual(result["run"]["ranks"], original["run"]["ranks"])

    def test_a_wait_that_ends_during_the_releasers_next_wait_is_kept(self):
        events = [{"ph": "M", "name": "culprit_states_waits"}]
        for number, (thread, begin, end) in enumerate([(1, 10, 105), (2, 100, 300)], 1):
            mark = {"pid": 1, "tid": thread, "ts": end, "cat": "culprit"}
            events += [
                {"pid": 1, "tid": thread, "ts": 0, "dur": 400, "ph": "X", "name": "serve", "cat": "user"},
                {**mark, "ts": begin, "dur": end - begin, "ph": "X", "name": "pthread_mutex_lock", "cat": "threads"},
                {**mark, "ph": "i", "name": "acquire", "id": 3},
                {**mark, "ph": "f", "bp": "e", "name": "lock", "id": number},
                {**mark, "tid": 3 - thread, "ph": "s", "name": "lock", "id": number},
            ]
        self.assertAlmostEqual(waits_by_kind(self.read(self.write("t.json", json.dumps(events))))["lock"], 295e-6, 9)

    def test_chrome_has_flows_and_findings(self):
        self.export(self.generate("ring", 4, 2000), "chrome", "out.json.gz")
        events = json.loads(gzip.decompress((self.folder / "out.json.gz").read_bytes()))["traceEvents"]
        starts, ends = ({(e["cat"], e["id"]): e["ts"] for e in events if e["ph"] == phase} for phase in "sf")
        self.assertEqual(starts.keys(), ends.keys())
        self.assertEqual({category for category, _ in starts}, {"message", "culprit"})
        self.assertTrue(all(starts[key] <= ends[key] for key in starts))
        finding = next(e["args"] for e in events if e["ph"] == "b")
        self.assertEqual((finding["kind"], finding["function"]), ("load_imbalance", "compute"))

    def test_folded_stacks_add_up_to_the_run(self):
        trace = self.write(
            "t.json", '[{"ph":"X","name":"a","ts":0,"dur":10},{"ph":"X","name":"b;\\"c","ts":2,"dur":3}]'
        )
        self.assertEqual(self.culprit("export", "--format", "folded", "-o", "-", trace).stdout, 'a 7\na;b:"c 3\n')
        self.assertEqual(self.read(self.export(trace, "chrome", "u.json"))["regions"], self.read(trace)["regions"])
        recording = ROOT / "tests" / "fixtures" / "two-faults-v2"
        lines = self.export(recording, "folded", "out.txt").read_text().splitlines()
        main = next(row for row in self.read(recording)["regions"] if row["name"] == "main")
        inside = sum(int(line.rsplit(" ", 1)[1]) for line in lines if "main" in line.rsplit(" ", 1)[0].split(";"))
        self.assertAlmostEqual(inside / 1e6, main["inclusive_s"], 4)

    def test_nothing_is_lost_to_a_bad_request(self):
        trace = self.write("t.json", '[{"ph":"X","name":"a","ts":0,"dur":10}]')
        self.export(trace, "otf2", "out")
        for arguments, words in [
            (["--format", "otf2", "-o", "out"], "does not overwrite"),
            (["--format", "chrome", "-o", "t.json"], "is the trace itself"),
            (["--format", "chrome", "-o", "missing/x.json"], "cannot write"),
            (["--format", "chrome", "-o", "/dev/full"], "No space left"),
            (["--format", "svg", "-o", "x"], "chrome, otf2 or folded"),
            (["--format", "chrome"], "an output"),
        ]:
            done = self.culprit("export", *arguments, trace)
            self.assertEqual(done.returncode, 2, arguments)
            self.assertIn(words, done.stderr)
        self.assertEqual(sorted(os.listdir(self.folder)), ["out", "t.json"])
        self.assertEqual(self.read("out")["regions"], self.read(trace)["regions"])
