"""The user's own function is named in Python, Java, JavaScript, Go and oneTBB, and no runtime's thread is blamed."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

from support import PROGRAMS, ROOT, SAMPLERS, Case, longest_on_path, mpirun, needs_two_cores, region, warnings

SOURCES = PROGRAMS / "languages"
PYTHON = "/usr/bin/python3"
# A "t" is for the free-threaded build.
VERSIONS = ("3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15")


def line_of(source, text):
    return next(n for n, line in enumerate((SOURCES / source).read_text().splitlines(), 1) if text in line)


def find_python(version):
    """Among those of the system, of pyenv, and of scripts/setup."""
    folders = [Path("/usr/bin"), *Path.home().glob(".pyenv/versions/*/bin"), *ROOT.glob("build/python/*/bin")]
    found = (folder / f"python{version}" for folder in folders)
    return next((str(path) for path in found if path.exists() and path.resolve().name == path.name), None)


class LanguageCase(Case):
    def expect(self, result, kind, function, source, text="the work"):
        first = self.assert_first(result, kind, function)
        self.assertEqual((Path(first["cause"]["file"]).name, first["cause"]["line"]), (source, line_of(source, text)))
        self.assertIsNone(result["pattern"])
        return first

    def attach_to(self, *command):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as program:
            time.sleep(0.2)
            done = self.culprit("diagnose", "--pid", str(program.pid), "--json", "-")
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)


@needs_two_cores
class Python(LanguageCase):
    script = str(SOURCES / "pools.py")

    def assert_work_is_named(self, result):
        self.assertGreater(region(result, "größe")["inclusive_s"], 0.3)
        places = {(row["file"], row["line"]) for row in result["critical_path"] if row["function"] == "größe"}
        self.assertLessEqual(places, {(self.script, line_of("pools.py", text)) for text in ("while", "the work")})

    def test_every_version_gives_the_function_and_line_launched_and_attached(self):
        for version in VERSIONS:
            with self.subTest(version=version):
                python = find_python(version) or self.skipTest(f"no Python {version} here")
                launched = self.diagnose(python, self.script, "interpreter")
                self.assert_work_is_named(launched)
                self.assert_work_is_named(self.attach_to(python, self.script, "interpreter", "long"))
                if not version.endswith("t"):
                    self.expect(launched, "lock_contention", "größe", "pools.py")

    def test_the_interpreters_lock_has_a_holder_and_advice_for_python(self):
        results = [self.diagnose(PYTHON, self.script, "interpreter", options=["--sampler", one]) for one in SAMPLERS]
        for result in [*results, self.attach_to(PYTHON, self.script, "interpreter", "long")]:
            first = self.expect(result, "lock_contention", "größe", "pools.py")
            self.assertIn("GIL", first["cause"]["object"])
            self.assertIn("free-threaded", first["advice"])
            self.assertIn("range(5000)", first["cause"]["source"])

    def test_a_pools_uneven_chunks_are_an_imbalance(self):
        result = self.diagnose(PYTHON, self.script, "chunks")
        first = self.expect(result, "load_imbalance", "größe", "pools.py")
        self.assertIn("chunksize", first["advice"])
        with self.given_the_cores():
            self.assertAlmostEqual(first["gain_s"], 0.5, delta=0.12)

    def test_pickling_is_one_finding_at_the_users_line(self):
        for way, kind, words in (
            ("pickles", "communication", "shared_memory"),
            ("crumbs", "fine_granularity", "chunksize"),
            ("futures", "fine_granularity", "chunksize"),
        ):
            with self.subTest(way):
                result = self.diagnose(PYTHON, self.script, way)
                self.assertIn(words, self.expect(result, kind, "main", "pools.py", f"the {way}")["advice"])
                self.assertNotIn("page_faults", [finding["kind"] for finding in result["findings"]])

    def test_a_task_is_waited_for_at_once_only_if_the_pool_has_no_other(self):
        self.expect(self.diagnose(PYTHON, self.script, "awaited"), "no_overlap", "main", "pools.py", "the awaited")
        queued = self.diagnose(PYTHON, self.script, "queued")
        self.assertNotIn("no_overlap", [finding["kind"] for finding in queued["findings"]])

    def test_a_lock_of_threading_has_a_holder(self):
        for version in ("3.11", "3.13"):
            with self.subTest(version=version):
                python = find_python(version) or self.skipTest(f"no Python {version} here")
                result = self.diagnose(python, self.script, "lock")
                self.expect(result, "lock_contention", "under_lock", "pools.py", "the hold")

    def test_mended_programs_and_importing_have_no_finding(self):
        for arguments in ([self.script, "interpreter", "fixed"], [self.script, "chunks", "fixed"]):
            self.assert_healthy(self.diagnose(PYTHON, *arguments))
        self.assertEqual(self.diagnose(PYTHON, "-c", "import numpy")["findings"], [])

    def test_a_ranks_line_has_the_native_function_beneath_it(self):
        self.environment["OPENBLAS_NUM_THREADS"] = "1"
        result = self.diagnose(*mpirun(2), PYTHON, str(SOURCES / "rows.py"))
        first = self.assert_first(result, "load_imbalance", "multiply")
        self.assertEqual(first["cause"]["line"], line_of("rows.py", "the work"))
        self.assertIn("gemm", first["cause"]["native"])

    def test_an_interpreter_that_is_loaded_late_has_frames(self):
        result = self.diagnose(self.compile("languages/embedder.c"), "libpython3.11.so.1.0")
        self.assertEqual(longest_on_path(result), "count")

    def test_an_unknown_version_gets_native_frames_and_one_sentence(self):
        python = find_python("3.7") or self.skipTest("no Python 3.7 here")
        result = self.diagnose(python, "-c", "for _ in range(10000000): pass")
        self.assertIn("Python's own functions are not named", warnings(result))
        self.assertNotIn("<module>", [row["name"] for row in result["regions"]])


@needs_two_cores
class Java(LanguageCase):
    def setUp(self):
        super().setUp()
        subprocess.run(["javac", "-d", self.folder, SOURCES / "Shop.java"], check=True)

    def test_monitors_and_locks_have_holders_and_the_program_is_unchanged(self):
        for way in ("monitor", "lock"):
            with self.subTest(way=way):
                first = self.expect(self.diagnose("java", "Shop", way), "lock_contention", "Shop.price", "Shop.java")
                self.assertEqual(first["cause"]["object"], f"the {way} that Shop.serve takes")
                self.assertEqual(self.output, "[]\n")
                self.assertNotIn("Picked up", self.report)

    def test_an_executor_is_a_team(self):
        self.expect(self.diagnose("java", "Shop", "uneven"), "load_imbalance", "Shop.price", "Shop.java")
        self.assert_healthy(self.diagnose("java", "Shop", "healthy"))

    def test_a_sleep_between_batches_is_no_polling(self):
        self.assert_first(self.diagnose("java", "Shop", "pause"), "blocking_call", "Shop.dispatch")

    def test_a_run_that_ends_in_system_exit_has_the_same_gain(self):
        result = self.diagnose("java", "Shop", "uneven", "exit")
        first = self.assert_first(result, "load_imbalance", "Shop.price")
        with self.given_the_cores():
            self.assertAlmostEqual(first["gain_s"] / result["run"]["wall_s"], 0.42, delta=0.1)

    def test_sharing_is_found_in_compiled_code(self):
        first = self.assert_first(self.diagnose("java", "Shop", "dice"), "true_sharing", "Shop.draw")
        self.assertIn("ThreadLocalRandom", first["advice"])

    def test_a_pause_for_collection_is_a_cause(self):
        findings = self.diagnose("java", "-XX:+UseSerialGC", "Shop", "collector")["findings"]
        with self.given_the_cores():
            self.assertEqual([one["cause"]["function"] for one in findings[:1]], ["(garbage collection)"])


@needs_two_cores
class Others(LanguageCase):
    def build_go(self, name):
        environment = {**os.environ, "GOCACHE": str(self.folder / "cache")}
        subprocess.run(["go", "build", "-o", self.folder / name, SOURCES / f"{name}.go"], check=True, env=environment)
        return f"./{name}"

    def test_nodes_workers_are_a_team_and_no_file_is_left(self):
        script = shutil.copy(SOURCES / "workers.js", self.folder)
        self.expect(self.diagnose("node", script), "load_imbalance", "scramble", "workers.js")
        self.assertEqual(self.output, "[] undefined\n")
        self.assertEqual(sorted(os.listdir(self.folder)), [".culprit", "result.json", "workers.js"])
        self.assert_healthy(self.diagnose("node", script, "even"))

    def test_a_worker_for_each_task_is_too_fine(self):
        result = self.diagnose("node", str(SOURCES / "errands.js"))
        self.assertIn("pool of workers", self.assert_first(result, "fine_granularity", "runErrands")["advice"])
        self.assertNotIn("GetFileMutex", json.dumps(result["findings"]))

    def test_small_messages_are_named_where_the_user_sends_them(self):
        result = self.diagnose("node", str(SOURCES / "crumbs.js"))
        first = self.assert_first(result, "fine_granularity", "(anonymous)")
        self.assertIn(first["cause"]["line"], [line_of("crumbs.js", text) for text in ("--left", "number + 1")])
        self.assertNotIn("libculprit", self.report)

    def test_a_pool_that_gets_one_job_at_a_time_is_no_lock(self):
        findings = self.diagnose("node", str(SOURCES / "singly.js"))["findings"]
        with self.given_the_cores():
            self.assertIn([one["kind"] for one in findings[:1]], (["idle_cores"], ["serial_section"]))

    def test_gos_parked_threads_do_not_hide_false_sharing(self):
        self.assert_first(self.diagnose(self.build_go("counters")), "false_sharing", "main.count")

    def test_any_runtime_can_name_its_code(self):
        program = self.compile("languages/generator.c")
        for form, expected in {"map": {"first rule": None}, "dump": {"first rule": 7, "second rule": 9}}.items():
            with self.subTest(form=form):
                result = self.diagnose(program, form)
                (self.folder / self.output.strip()).unlink()
                rules = {row["function"]: row["line"] for row in result["critical_path"] if "rule" in row["function"]}
                self.assertEqual(rules, expected)

    def test_go_gets_the_function_that_runs_one_at_a_time(self):
        result = self.diagnose(self.build_go("turns"))
        first = self.assert_first(result, "idle_cores", "main.scramble")
        self.assertGreater(first["cause"]["line"], 0)
        self.assertIn("goroutines", warnings(result))
        self.assertNotIn("dynamically", self.report)
        twin = self.diagnose("./turns", "fixed")
        with self.given_the_cores():
            self.assertEqual(twin["verdict"], "clear")

    def test_a_schedulers_tasks_are_work_and_have_no_pattern(self):
        result = self.diagnose(self.compile("languages/sorted.cpp", "-ltbb"))
        self.assertIsNone(result["pattern"])
        seconds = {row["use"]: row["seconds"] for row in result["core_time"]}
        with self.given_the_cores():
            self.assertLess(seconds["synchronising"], 0.3 * seconds["work"])

    def test_a_schedulers_sleep_is_no_lock(self):
        result = self.diagnose(self.compile("languages/partitioned.cpp", "-ltbb"))
        self.assert_first(result, "load_imbalance", "solve_row")
        self.assertNotIn("lock_contention", [finding["kind"] for finding in result["findings"]])
