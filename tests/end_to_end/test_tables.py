"""The formats that have a record on each line: Paraver, and Pipit's CSV."""

import gzip

from support import ROOT, Case, answers, region, warnings

PARAVER = ROOT / "tests" / "fixtures" / "paraver"
TABLE = (ROOT / "tests" / "fuzz" / "seeds" / "csv" / "two-ranks.csv").read_text()


class Paraver(Case):
    def parse(self, content, name="t.prv"):
        self.write("t.pcf", (PARAVER / "ranks.pcf").read_text())
        return self.read(self.write(name, content))

    def setUp(self):
        super().setUp()
        self.text = (PARAVER / "ranks.prv").read_text()

    def test_messages_collectives_callers_and_efficiency(self):
        result = self.parse(self.text)
        self.assert_waits(result, {"late_sender": 0.004, "late_broadcast": 0.002})
        site = result["waits"][0]["site"]
        self.assertEqual((site["function"], site["file"], site["line"]), ("exchange_halo", "halo.c", 42))
        self.assertAlmostEqual(result["efficiency"]["load_balance"], (9.85 + 3.8) / 2 / 9.85)
        self.assertAlmostEqual(result["efficiency"]["communication"], 0.985)

    def test_openmp_regions_and_locks(self):
        result = self.parse((PARAVER / "threads.prv").read_text())
        self.assert_waits(result, {"barrier": 0.006, "idle": 0.001, "lock": 0.0005})
        self.assert_first(result, "load_imbalance", "relax")

    def test_every_way_of_saving_gives_the_same(self):
        clean = answers(self.parse(self.text))
        self.assertEqual(answers(self.parse(gzip.compress(self.text.encode()), "t.prv.gz")), clean)
        self.assertEqual(answers(self.parse("\ufeff" + self.text.replace("\n", "\r\n"))), clean)
        in_microseconds = self.text.replace("000_ns", "").replace("000:", ":")
        self.assertEqual(answers(self.parse(in_microseconds)), clean)

    def test_damage_is_reported(self):
        cut = self.parse(self.text[: len(self.text) // 2])
        self.assertFalse(cut["run"]["complete"])
        self.assertIn("2 unreadable records", warnings(self.parse(self.text + "1:1:1:9:1:0:5:1\nnoise\n")))
        self.assertIn("no u.pcf", warnings(self.parse(self.text, "u.prv")))

    def test_a_huge_count_is_refused(self):
        self.assert_refused(self.write("a.prv", self.text.replace("2(1:1,", "2(4000000000:1,")), "limit")
        self.assert_refused(self.write("b.prv", self.text.replace("1:2(1:1", "1:4000000000(1:1")), "header")
        self.assert_refused(PARAVER / "ranks.pcf", ".prv")


class Csv(Case):
    def parse(self, content):
        return self.read(self.write("t.txt", content))

    def test_it_gives_the_profile_and_says_what_is_missing(self):
        result = self.parse(TABLE)
        self.assertEqual(
            [region(result, "main")[key] for key in ("calls", "inclusive_s", "exclusive_s")], [2, 10, 3.25]
        )
        self.assertEqual(region(result, "solve(int, int)")["inclusive_s"], 3)
        self.assertIn("no dependencies", warnings(result))

    def test_every_way_of_saving_gives_the_same(self):
        clean = answers(self.parse(TABLE))
        header, *rows = TABLE.splitlines()
        semicolons = TABLE.replace("int, ", "int@").replace(", ", ";").replace(".", ",").replace("@", ", ")
        for name, content in {
            "spreadsheet": "\ufeffsep=;\r\n" + semicolons.replace("\n", "\r\n") + ";;;;\r\n",
            "unquoted": TABLE.replace('"', ""),
            "by process": "\n".join([header, *sorted(rows, key=lambda row: row[-4])]),
            "indexed": "\n".join(["," + header.upper(), *(f"{i},{row}" for i, row in enumerate(rows))]),
            "titled": "Run of Monday\n\n" + TABLE,
            "milliseconds": "\n".join([header.replace("(s)", "(ms)"), *(row.replace(",", "e3,", 1) for row in rows)]),
            "utf-16": TABLE.encode("utf-16"),
        }.items():
            with self.subTest(name):
                self.assertEqual(answers(self.parse(content)), clean)

    def test_damage_is_reported(self):
        self.assertIn("1 unreadable record", warnings(self.parse(TABLE + "soon, Enter, main, 0, 0\n")))
        self.assertFalse(self.parse(TABLE[:-12])["run"]["complete"])
        self.assert_refused(self.write("a.csv", TABLE.replace("Name", "Region")), "no column 'Name'")
        self.assert_refused(self.write("b.csv", TABLE.replace("(s)", "[ticks]")), "unknown unit")
