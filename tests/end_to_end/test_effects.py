"""Cache lines that move between cores, page faults, and transactions that are made again."""

import os
import sys

from support import PROGRAMS, ROOT, SAMPLERS, Case, example, needs_two_cores, warnings

PYTHON_CLIENTS = """
import sqlite3, threading, time
def run():
    connection, retries = sqlite3.connect("orders.db", timeout=0, isolation_level=None), 0
    for sql in ["BEGIN IMMEDIATE", "INSERT INTO orders VALUES(1)", "COMMIT"] * 10:
        while True:
            try:
                connection.execute(sql)
                break
            except sqlite3.OperationalError:
                retries += 1
                time.sleep(0.001)
        time.sleep(0.004)
    counts.append(retries)
sqlite3.connect("orders.db").execute("CREATE TABLE orders(price)")
counts, threads = [], [threading.Thread(target=run) for _ in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(*counts)
"""


def effects(result, kind):
    return [effect for effect in result["effects"] if effect["kind"] == kind]


@needs_two_cores
class Sharing(Case):
    def first_effect(self, result, kind):
        with self.given_the_cores():
            self.assertEqual([finding["kind"] for finding in result["findings"][:1]], [kind], self.report)
        return effects(result, kind)[0]

    def assert_no_sharing(self, result):
        self.assertEqual([f["summary"] for f in result["findings"] if "sharing" in f["kind"]], [])

    def test_fields_blocks_and_elements_are_named(self):
        for name, owner, parts in [
            ("shared_statistics", "statistics", {"statistics.received", "statistics.sent"}),
            ("small_blocks", "allocated in main (small_blocks.cpp:", {"offset 0", "offset 8"}),
            ("sums_by_thread", "sums", {"sums[0]", "sums[1]"}),
        ]:
            with self.subTest(name=name):
                effect = self.first_effect(self.diagnose(example(name)), "false_sharing")
                self.assertTrue(effect["object"].startswith(owner), effect["object"])
                self.assertEqual({use["part"] for use in effect["uses"]}, parts)
                self.assertEqual({len(use["locations"]) for use in effect["uses"]}, {1})
                self.assertEqual(effect["pattern"], "multiple producers")
                self.assertIn("56 more", " ".join(self.report.split()))

    def test_a_counter_and_a_histogram_are_truly_shared(self):
        for command, name in [([example("one_counter")], "events"), ([self.lines(), "histogram"], "histogram")]:
            with self.subTest(name=name):
                effect = self.first_effect(self.diagnose(*command), "true_sharing")
                self.assertEqual((effect["object"], effect["pattern"]), (name, "migratory"))

    def lines(self, *flags):
        return self.compile("effects/lines.c", *flags)

    def test_a_reader_beside_a_writer(self):
        result = self.diagnose(self.lines(), "reader")
        # The writer also outlasts the reader. Which of the two costs more depends on the processor.
        result["findings"] = [finding for finding in result["findings"] if finding["kind"] != "load_imbalance"]
        effect = self.first_effect(result, "false_sharing")
        uses = {(use["part"], use["site"]["function"], use["writes"]) for use in effect["uses"]}
        self.assertEqual(uses, {("settings.written", "count", True), ("settings.limit", "check_limit", False)})
        self.assertEqual(effect["pattern"], "single producer, single consumer")

    def test_several_readers(self):
        result = self.diagnose(self.lines(), "three", "reader")
        with self.given_the_cores():
            patterns = [effect["pattern"] for effect in effects(result, "false_sharing")]
            self.assertEqual(patterns, ["single producer, multiple consumers"])

    def test_a_line_that_is_handed_over_is_a_cold_start(self):
        result = self.diagnose(self.lines(), "handed-over")
        self.assert_no_sharing(result)
        with self.given_the_cores():
            self.assertEqual([effect["pattern"] for effect in effects(result, "false_sharing")], ["cold start"])

    def test_without_optimisation(self):
        effect = self.first_effect(self.diagnose(self.lines("-O0"), "neighbours"), "false_sharing")
        self.assertEqual(effect["object"], "counters")

    def test_a_mapping_that_processes_share(self):
        effect = self.first_effect(self.diagnose(self.lines(), "processes"), "false_sharing")
        self.assertEqual(effect["allocation"]["function"], "map_counters")

    def test_harmless_uses(self):
        program = self.lines()
        for mode in ("padded", "read-only", "in-turn", "forked-copies"):
            with self.subTest(mode=mode):
                self.assert_no_sharing(self.diagnose(program, mode))

    def test_threads_on_one_core(self):
        pin = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
        for sampler in SAMPLERS:
            self.assert_no_sharing(self.diagnose(*pin, example("shared_statistics"), options=["--sampler", sampler]))


class PageFaults(Case):
    def test_first_touch_and_memory_taken_again(self):
        program = self.compile("effects/pages.c")
        for arguments, pattern in [([], "first touch"), (["again"], "returned and taken again")]:
            with self.subTest(pattern=pattern):
                effect = effects(self.diagnose(program, *arguments), "page_fault")[0]
                self.assertEqual((effect["pattern"], effect["allocation"]["function"]), (pattern, "make_field"))
                self.assertEqual(effect["links"][0]["victim"]["function"], "clear")


@needs_two_cores
class Transactions(Case):
    def assert_counted(self, result):
        with self.given_the_cores():
            self.assertNotIn("records were lost", warnings(result))
        own = sum(map(int, self.output.split()))
        self.assertEqual(sum(effect["retries"] for effect in effects(result, "abort")), own)

    def test_retries_are_counted_and_explained(self):
        program = self.compile("effects/retries.c", "-lsqlite3")
        threads = [(mode, "threads") for mode in ("handler", "loop", "flock", "fcntl", "trylock", "spin", "marks")]
        for arguments in threads + [(mode, "processes") for mode in ("handler", "loop", "flock", "lockf")]:
            with self.subTest(arguments=arguments):
                result = self.diagnose(program, *arguments)
                self.assert_counted(result)
                is_mutex = arguments[0] in ("trylock", "spin")
                finding = self.assert_first(result, "lock_contention" if is_mutex else "transaction_conflict", "settle")
                self.assertIn("ledger", finding["cause"]["object"])

    def test_marks_in_fortran_are_counted_and_shown_at_their_caller(self):
        sources = [ROOT / "include" / "culprit.f90", PROGRAMS / "effects" / "optimistic.f90"]
        for debug, function in [("-g", "books::update"), ("-g0", "__books_MOD_update")]:
            with self.subTest(debug):
                built = self.run_program("gfortran", "-O1", debug, "-fno-inline", "-fopenmp", *sources)
                self.assertEqual(built.returncode, 0, built.stderr)
                self.assertEqual(self.run_program("./a.out").returncode, 0)
                result = self.diagnose("./a.out")
                self.assert_counted(result)
                [effect] = effects(result, "abort")
                self.assertEqual((effect["object"], effect["pattern"]), ("ledger", "conflict"))
                self.assertEqual({link["victim"]["function"] for link in effect["links"]}, {function})

    def test_the_built_in_busy_handler(self):
        result = self.diagnose(self.compile("effects/retries.c", "-lsqlite3"), "timeout")
        self.assert_first(result, "transaction_conflict", "settle")
        effect = effects(result, "abort")[0]
        self.assertEqual((effect["aborts"], effect["pattern"]), (0, "conflict"))

    def test_aborts_with_no_rival_are_an_overloaded_server(self):
        result = self.diagnose(self.compile("effects/retries.c", "-lsqlite3"), "refusals")
        effect = effects(result, "abort")[0]
        self.assertEqual((effect["pattern"], effect["aborts"]), ("overloaded server", 90))
        self.assertEqual({link["victim"]["function"] for link in effect["links"]}, {"update_with_marks"})
        self.assertGreater(effect["undone_s"], 0.5 * effect["seconds"])

    def test_a_crowd_of_clients_is_an_overloaded_server(self):
        result = self.diagnose(self.compile("effects/retries.c", "-lsqlite3"), "handler", "crowd")
        self.assertIn("overloaded server", [link["reason"] for link in effects(result, "abort")[0]["links"]])
        self.assert_counted(result)

    def test_transactional_memory(self):
        program = self.compile("effects/memory_transactions.c", "-fgnu-tm")
        for method in ("ml_wt", "gl_wt"):
            with self.subTest(method=method):
                self.environment["ITM_DEFAULT_METHOD"] = method
                self.assert_counted(self.diagnose(program))

    def test_sqlite_in_an_interpreter(self):
        self.assert_counted(self.diagnose(sys.executable, "-c", PYTHON_CLIENTS))
