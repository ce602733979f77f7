"""Numbers and headers as people write them give the right values in every table, or a message that names the cause."""

import json

from support import Case, region

THOUSANDS = [1000, 2000, 4000, 8000, 16000]


def table(header, *columns, separator=","):
    return header + "\n" + "".join(separator.join(map(str, row)) + "\n" for row in zip(*columns))


def grouped(mark, quote=""):
    return [f"{quote}{n:,}{quote}".replace(",", mark) for n in THOUSANDS]


class Tables(Case):
    def assert_fails(self, command, content, *words):
        done = self.culprit(*command, str(self.write("bad.csv", content)))
        self.assertEqual((done.returncode, done.stderr.count("\n")), (2, 1), done.stdout + done.stderr)
        for word in ("bad.csv", *words):
            self.assertIn(word, done.stderr)

    def answer(self, command, content, *options):
        done = self.culprit(*command, str(self.write("table.csv", content)), "--json", "-", *options)
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)


class Measurements(Tables):
    SCALE = ("scale", "--from")

    def measured(self, content, *options):
        model = self.answer(self.SCALE, content, *options)["models"][0]
        return model["name"], [(one["at"], one["value"]) for one in model["measured"]]

    def test_other_numbers_show_which_mark_is_the_decimal_one(self):
        times = [1.5, 2.5, 4.5, 8.5, 16.5]
        commas = [str(time).replace(".", ",") for time in times]
        expected = ("time", [({"n": n}, time) for n, time in zip(THOUSANDS, times)])
        for content in (
            table("n,time", grouped(",", '"'), times),
            table("n\ttime", grouped(","), times, separator="\t"),
            table("n;time", grouped("."), commas, separator=";"),
            table("n,time", grouped("."), [f'"{time}00"' for time in commas[:-1]] + ['"16,5"']),
            table("n;time", grouped("\u202f"), commas, separator=";"),
            table("n,time", grouped("'"), [f"{time:.3f}" for time in times]),
            table("n;time", THOUSANDS, [time + "00" for time in commas], separator=";"),
        ):
            with self.subTest(content):
                self.assertEqual(self.measured(content), expected)

    def test_a_column_follows_its_own_numbers(self):
        content = table("n;time", [1, 2, 3], ["1,024", "2,048", "1,048,576"], separator=";")
        self.assertEqual([value for _, value in self.measured(content)[1]], [1024, 2048, 1048576])

    def test_what_could_be_read_in_two_ways_is_refused(self):
        small = [1, 2, 4, 8, 16]
        self.assert_fails(self.SCALE, table("n,time", grouped(",", '"'), small), "line 2", "'1,000'", "1000 or 1.000")
        self.assert_fails(self.SCALE, table("n;time", grouped("."), small, separator=";"), "line 2", "'1.000'")
        self.assert_fails(self.SCALE, "n;bytes\n1;512\n2;1,024\n", "line 3", "'1,024'")
        self.assert_fails(self.SCALE, table("n,time,note", grouped(","), small), "line 2", "'1,000'")
        self.assert_fails(self.SCALE, "n;time\n1;2\n1 2;3\n", "line 3", "'1 2'")

    def test_the_formats_of_extra_p_have_no_commas(self):
        self.assert_fails(self.SCALE, "PARAMETER n\nPOINTS 1,000 2,000\nDATA 1\nDATA 2\n", "line 2", "'1,000'")
        self.assert_fails(self.SCALE, "PARAMETER n\nPOINTS 1 2\nDATA 1.5, 1.6\nDATA 2\n", "line 3", "'1.5,'")
        self.assert_fails(self.SCALE, '{"params": {"n": "1,000"}, "value": 1}\n', "line 1", "'1,000'")

    def test_a_prediction_at_thousands_is_refused(self):
        done = self.culprit(*self.SCALE, self.write("t.csv", "n,time\n1,2\n2,4\n"), "--predict", "n=32,000")
        self.assertEqual(done.returncode, 2)
        self.assertIn("Write 1000 for 1,000", done.stderr)

    def test_a_row_of_units_is_no_header(self):
        for header, name in (
            ("n,time\nelements,seconds", "time"),
            ("n,time\ncells,jiffies", "time"),
            ("n,time\n1,s", "time"),
            ("n,memory\nranks,MB", "memory"),
            ("n,load\ncount,%", "load"),
            ("n,load\nranks,(a.u.)", "load"),
            ("Runs of the solver, Monday\nn,time\ncount,s", "time"),
            ("Runs of the solver, Monday\nn,seconds", "seconds"),
            ("Author,Ada\nn,time", "time"),
        ):
            with self.subTest(header):
                self.assertEqual(self.measured(header + "\n2,3\n4,5\n"), (name, [({"n": 2}, 3), ({"n": 4}, 5)]))

    def test_two_rows_that_could_each_be_the_header(self):
        content = "n,t\nranks,seconds\n2,3\n4,5\n"
        self.assert_fails(self.SCALE, content, "line 2", "ranks,seconds", "n,t")
        self.assertEqual(self.measured(content, "--predict", "n=8")[0], "t")
        self.assertEqual(self.measured(content, "--predict", "ranks=8")[0], "seconds")


class States(Tables):
    def holding(self, content):
        return {state["name"]: state["mean_holding_s"] for state in self.answer(["model"], content)["states"]}

    def test_thousands_and_units(self):
        for content in (
            'time (ms),state\n0.0,a\n"1,000",b\n"3,000",end\n',
            "time (ms);state\n0,0;a\n1.000;b\n3.000;end\n",
            "time;state\n0,000;a\n1,000;b\n3,000;end\n",
            "time,state\nmilliseconds,\n0,a\n1000,b\n3000,end\n",
        ):
            with self.subTest(content):
                self.assertEqual(self.holding(content), {"a": 1, "b": 2})

    def test_what_could_be_read_in_two_ways_is_refused(self):
        self.assert_fails(["model"], 'time (ms),state\n0,a\n"1,000",b\n"3,000",end\n', "line 3", "'1,000'")
        self.assert_fails(["model"], "time (1/100 s),state\n0,a\n1,b\n3,end\n")


class Traces(Tables):
    def trace(self, title, begin, end):
        return f"{title},Event Type,Name\n{begin},Enter,solve\n{end},Leave,solve\n"

    def test_thousands_and_units(self):
        for content in (
            self.trace("Timestamp (us)", '"1,000"', '"2,001,000"'),
            self.trace("Timestamp (s)", '"1,000"', '"3,0"'),
            self.trace("Timestamp", 1, 3).replace("Name\n", "Name\ns,,\n"),
        ):
            with self.subTest(content):
                self.assertEqual(region(self.answer(["diagnose"], content), "solve")["inclusive_s"], 2)

    def test_what_could_be_read_in_two_ways_is_refused(self):
        self.assert_fails(["diagnose"], self.trace("Timestamp (ms)", 0, '"2,000"'), "line 3", "'2,000'")

    def test_unreadable_rows_are_not_passed_over(self):
        self.assert_fails(["diagnose"], self.trace("Timestamp", "1 s", "3 s"), "line 2", "no unit")
        result = self.answer(["diagnose"], self.trace("Timestamp", "#DIV/0!", 3))
        self.assertIn("1 unreadable record", " ".join(result["warnings"]))
