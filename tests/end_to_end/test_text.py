"""The text report is in its reader's words, its figures agree, and its models are left to `explain`."""

import re

from support import GOLDEN, Case, frozen, warnings

# One of each pattern, and the kinds of finding whose figures a pattern also has.
SUBJECTS = (
    "examples/uneven_reduction",
    "examples/delayed_chain",
    "examples/tiny_steps",
    "examples/tiny_messages",
    "examples/two_faults",
    "examples/uneven_pool",
    "examples/one_counter",
    "computing/divide_and_conquer-narrow_root",
    "computing/divide_and_conquer-uneven_splits",
    "computing/pipeline-fill_and_drain",
    "misses/pipe_rally",
)
JARGON = "|".join(
    [
        r"perturbation|static excess|search ended",
        r"\b\d+ (members|leaves|seats)\b(?![.=])",
        r"\b(one|last|each|The) member\b",
        r"\de[+-]\d",
    ]
)
UNITS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


def flat(text):
    return " ".join(text.split())


def table_of(report):
    """The rows of the table of processes, each with its times in seconds by their headings."""
    headings, *lines = report.split("and who is waited for:\n")[1].split("\n\n")[0].splitlines()
    rows = {}
    for who, *cells in (re.split(r"  +", line.strip()) for line in lines):
        times = [0 if cell == "-" else float(cell.split()[0]) * UNITS[cell.split()[1]] for cell in cells]
        if times:
            rows[who] = dict(zip(re.split(r"  +", headings.strip()), times, strict=True))
    return rows


class TextCase(Case):
    def text(self, *arguments):
        done = self.culprit(*arguments)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def report_on(self, name, *options):
        return self.text("diagnose", "--json", "result.json", *options, frozen(name))


class Default(TextCase):
    def test_it_has_each_findings_cause_and_fix_the_cores_time_and_the_next_command_in_plain_words(self):
        for name in SUBJECTS:
            with self.subTest(name):
                report, result = flat(self.report_on(name)), self.result()
                for finding in result["findings"]:
                    for part in (finding["summary"], finding["cause"]["function"], f"Fix: {finding['advice']}"):
                        self.assertIn(part, report)
                shares = re.search(r"The time of the 2 cores: (.*?)\.", report)[1]
                self.assertEqual(sum(map(int, re.findall(r"(\d+)%", shares))), 100)
                largest = max(row["seconds"] for row in result["core_time"]) / 2 / result["run"]["wall_s"]
                self.assertAlmostEqual(int(shares.split("%")[0]) / 100, largest, delta=0.01)
                self.assertIn(f"culprit explain {result['run']['id']} 1", report)
                self.assertIn("culprit compare --before", report)
                self.assertNotRegex(report, JARGON)
                self.assertNotRegex(report, "time = |inference tree|Hypotheses")

    def test_a_third_finding_has_its_fix_too(self):
        rules = "".join(
            f"""(defrule extra-{name} (candidate (id ?id) (shape "{name}")) =>
                  (assert (finding (candidate ?id) (kind "{name}") (rule "extra") (summary "More.") (remedy "That")
                                   (explanation "Seen in {name}.") (advice "mend {name}."))))
                (defrule propose-{name} => (assert (proposal (shape "{name}") (function "work") (factor 0.95))))"""
            for name in ("first", "second")
        )
        report = flat(self.report_on("examples/two_faults", "--knowledge", self.write("more.clp", rules)))
        self.assertEqual(len(self.result()["findings"]), 4)
        for name in ("first", "second"):
            self.assertRegex(report, rf"[34]\. More\. .* Seen in {name}\. The cause is in: \w+ .* Fix: mend {name}\.")

    def test_the_headline_names_the_program_behind_a_long_launcher(self):
        self.assertRegex(
            self.report_on("examples/uneven_reduction"), r"^mpirun\S* \[...\] -n 2 ./uneven_reduction took"
        )


class Figures(TextCase):
    def test_a_call_has_one_cost(self):
        for name in ("examples/tiny_steps", "examples/tiny_messages", "misses/pipe_rally"):
            with self.subTest(name):
                self.assertEqual(len(re.findall(r"Each (costs|takes) \d", flat(self.report_on(name)))), 1)
                self.assertNotRegex(flat(self.text("explain")), r"s of each|s to each|\d steps on")

    def test_a_finding_has_one_gain_and_advice_that_wins_less_says_so(self):
        for name in ("examples/uneven_pool", "computing/divide_and_conquer-costly_merges"):
            with self.subTest(name):
                self.assertNotIn("would save", self.read(frozen(name))["findings"][0]["advice"])
        finding = self.read(frozen("shapes/mpi_octants"))["findings"][0]
        own = re.search(r"That change alone wins about (\d+) ms of the gain", finding["advice"])
        self.assertLess(int(own[1]) / 1000, finding["gain_low_s"])

    def test_measuring_has_one_share_of_the_run_and_a_large_one_has_its_check(self):
        report = flat(self.report_on("examples/tiny_steps"))
        self.assertNotIn("Culprit measures", report)
        self.assertIn(f"Measuring added about {self.result()['run']['overhead']:.0%} to the run time", report)
        self.assertIn("--max-runs 8 would check it", report)
        report = flat(self.report_on("examples/uneven_reduction"))
        self.assertIn("The rest of its share of the cores did not hold the program up.", report)
        self.assertNotIn("--max-runs", report)

    def test_a_library_whose_exports_are_listed_is_not_called_stripped(self):
        self.compile("exports_only.c", "-DLIBRARY", "-shared", "-fPIC", "-s", name="libsolve.so")
        result = self.diagnose(self.compile("exports_only.c", "-L.", "-lsolve", "-Wl,-rpath,$ORIGIN", debug="-g0"))
        self.assertNotIn("is stripped", self.report)
        with self.given_the_cores():
            self.assertRegex(self.report, r"%  solve_all  in libsolve.so")
            self.assertIn("libsolve.so names only the functions that it exports", warnings(result))

    def test_a_comparison_says_saves_or_loses_with_no_sign(self):
        slow, fast = (str(GOLDEN / "examples/one_counter" / name) for name in ("perf", "fixed"))
        self.assertRegex(flat(self.text("compare", slow, fast)), r"the change saves 0\.\d+ s \(\d+% shorter; likely \d")
        slower = flat(self.text("compare", fast, slow))
        self.assertRegex(slower, r"the change loses 0\.\d+ s \([\d.]+ times as long; likely \d")
        self.assertNotRegex(slower, r"[ (][-+]\d")
        self.assertIn("New: true sharing in count_events", slower)


class Processes(TextCase):
    def test_it_shows_who_works_who_waits_and_who_is_waited_for(self):
        report = self.report_on("examples/uneven_reduction")
        rows = table_of(report)
        self.assertEqual(list(rows), ["rank 0", "rank 1"])
        self.assertGreater(rows["rank 0"]["works"], 2 * rows["rank 1"]["works"])
        # Without MPI's start-up, in which both wait, the table has the finding's figure.
        waited = float(re.search(r"Rank 1 waits (\S+) s", report)[1])
        self.assertEqual((rows["rank 0"]["waits"], rows["rank 0"]["is waited for"]), (0, waited))
        self.assertEqual((rows["rank 1"]["waits"], rows["rank 1"]["is waited for"]), (waited, 0))
        self.assertEqual([row["who"] for row in self.result()["tables"]["processes"]], list(rows))

    def test_many_ranks_have_few_rows_which_account_for_all(self):
        rows = table_of(self.report_on("shapes/mpi_crowded_halves"))
        result = self.result()
        *single, rest = result["tables"]["processes"]
        self.assertLessEqual(len(rows), 6)
        self.assertEqual(rest["who"], f"the other {12 - len(single)} ranks, on average")
        blames = [row["blame_s"] for row in result["by_location"]]
        self.assertAlmostEqual(max(row["blame_s"] for row in single), max(blames))
        self.assertAlmostEqual(
            sum(row["blame_s"] for row in single) + rest["blame_s"] * (12 - len(single)), sum(blames)
        )

    def test_threads_of_one_process_have_no_table(self):
        self.assertNotIn("Who works", self.report_on("examples/early_excess"))

    def test_many_processes_of_one_program_are_one_row(self):
        self.write("input", bytes(range(256)) * 20_000)
        self.diagnose("sh", "-c", "for i in 1 2 3 4 5 6 7 8; do gzip -c input; sha256sum input; done >/dev/null")
        with self.given_the_cores():
            self.assertLessEqual(
                {"8 processes of gzip, in all", "8 processes of sha256sum, in all"}, table_of(self.report).keys()
            )


class Evidence(TextCase):
    def test_the_model_and_the_search_are_there_with_legends(self):
        report = self.report_on("examples/early_excess", "--methodology", "w3")
        self.assertNotIn("narrowed it down", report)
        for arguments in ([], ["last", "1"]):
            evidence = flat(self.text("explain", *arguments))
            for part, legend in (
                ("time = steps x (mean work", "That is a model of the time in the pattern"),
                ("Its inference tree:", "Each line is a cause that was tested"),
                ("narrowed it down: time spent on share from to where", "The share is of the working threads' time"),
                ("diagnose -> w3", "Each line is a goal"),
                ("Hypotheses: confirmed", "In brackets are its value"),
                ("work-share=", "Times are seconds"),
            ):
                self.assertIn(legend, evidence.partition(part)[2], part)
            self.assertNotRegex(evidence, JARGON)

    def test_a_table_that_an_option_asks_for_is_in_the_report_with_its_legend(self):
        for methodology, heading, legend in (
            ("quartz", "weighted share plain threads busy function", "Weighted time is plain time divided by"),
            ("mtool", "computing page faults I/O synchronising", "A traced function has every call timed"),
            ("chitra", "state share visits each lasts", "a visit is one stay"),
        ):
            with self.subTest(methodology):
                report = flat(self.report_on("examples/early_excess", "--methodology", methodology))
                self.assertIn(legend, report.partition(heading)[2])


class Help(TextCase):
    def test_each_methodology_has_its_question(self):
        text = self.text("diagnose", "--help")
        offered = re.split(", | or ", re.search(r"--methodology NAME +(.*) \(", text)[1])
        self.assertEqual(re.findall(r"^  (\w+)  +[A-Z].*\?", text, re.MULTILINE), offered)
        self.assertEqual(len(offered), 8)
