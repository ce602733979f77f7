"""The commands, their statuses and their messages."""

import json
import os
import pty
import subprocess

from support import BUILD, CULPRIT, ROOT, Case, example, needs_two_cores, region, warnings

FIXTURES = ROOT / "tests" / "fixtures"
RECORDING = str(FIXTURES / "two-faults-v2")


class Commands(Case):
    def test_program_keeps_its_streams_and_status(self):
        done = self.culprit("diagnose", "--", "sh", "-c", "cat; echo oops >&2; exit 9", input="hello\n")
        self.assertEqual((done.returncode, done.stdout), (9, "hello\n"))
        self.assertTrue(done.stderr.startswith("oops\n"))

    def test_each_failure_is_one_line_with_its_status(self):
        (self.folder / "plain").write_text("text")
        cases = [
            (127, "not found", "diagnose -- no-such-program"),
            (126, "Permission denied", "record -- ./plain"),
            (125, "is not a time", "record --for soon -- true"),
            (125, "is not a size", "record --max-size big -- true"),
            (125, "is not a share", "diagnose --fail-above 10 -- true"),
            (125, "is not a sampler", "diagnose --sampler magic -- true"),
            (125, "is not empty", "record -o . -- true"),
            (125, "cannot write", "diagnose --json no/such/folder.json -- true"),
            (125, "--frobnicate", "diagnose --frobnicate -- true"),
            (2, "nothing to diagnose", "diagnose"),
            (2, "put '--' before", "diagnose plain"),
            (2, "is not a recording", "diagnose ."),
            (2, "no run '99'", "explain 99"),
            (2, "is not a command", "profile"),
        ]
        for status, cause, arguments in cases:
            with self.subTest(arguments=arguments):
                done = self.culprit(*arguments.split())
                self.assertEqual((done.returncode, done.stdout, done.stderr.count("\n")), (status, "", 1), done.stderr)
                self.assertIn(cause, done.stderr)
        self.assertEqual(json.loads(self.culprit("runs", "--json", "-").stdout)["runs"], [])

    def test_help(self):
        for command in ("diagnose", "record", "explain", "runs", "doctor"):
            self.assertIn(command, self.culprit("--help").stdout)
            self.assertIn(f"Usage: culprit {command}", self.culprit(command, "--help").stdout)

    def test_json_has_the_promised_fields(self):
        result = self.read(RECORDING)
        finding = result["findings"][0]
        site = "function file line stack"
        for value, fields in [
            (result, "schema run warnings efficiency regions waits blame critical_path findings pattern search gate"),
            (result["run"], "id wall_s locations events messages complete exit_status"),
            (result["efficiency"], "parallel load_balance communication serialisation transfer"),
            (result["regions"][0], "name calls inclusive_s exclusive_s"),
            (result["waits"][0], "kind site seconds"),
            (result["blame"][0], "function seconds"),
            (result["critical_path"][0], "function seconds"),
            (finding, "kind summary advice symptom cause when lost_s gain_s gain_low_s gain_high_s verified"),
            (finding["symptom"], site),
            (finding["cause"], site + " locations object"),
            (result["search"], "methodology runs data_bytes hypotheses steps"),
            (result["search"]["hypotheses"][0], "why where when verdict"),
            (result["search"]["steps"][0], "goal method rule"),
        ]:
            self.assertEqual(set(fields.split()) - set(value), set())

    def test_report_is_one_screen_and_coloured_only_on_a_terminal(self):
        plain = self.culprit("diagnose", RECORDING).stdout
        self.assertNotIn("\x1b", plain)
        self.assertLessEqual(len(plain.splitlines()), 33)
        self.assertRegex(plain.splitlines()[0], "took .* It could take about")
        self.assertIn("| COMPUTE(6000);", plain)
        reader, terminal = pty.openpty()
        environment = {name: value for name, value in self.environment.items() if name != "NO_COLOR"} | {
            "TERM": "xterm"
        }
        subprocess.run(
            [CULPRIT, "diagnose", RECORDING], stdout=terminal, stderr=terminal, cwd=self.folder, env=environment
        )
        shown = os.read(reader, 65536)
        os.close(reader)
        os.close(terminal)
        self.assertIn(b"\x1b[1m", shown)
        self.assertIn(b"analysing", shown)

    def test_gate(self):
        self.assertEqual(self.culprit("diagnose", "--fail-above", "10%", RECORDING).returncode, 1)
        self.assertTrue(self.read(RECORDING, "--fail-above", "90%")["gate"]["passed"])
        self.assertIn("failed", self.diagnose("false", options=["--fail-above", "90%"], status=1)["gate"]["reason"])

    def test_runs_and_explain(self):
        run = self.read(RECORDING)["run"]["id"]
        note = 'it\'s "quoted"); DROP TABLE runs'
        self.culprit("runs", "note", run, note)
        shown = json.loads(self.culprit("runs", "show", run, "--json", "-").stdout)["runs"][0]
        self.assertEqual((shown["note"], shown["findings"][0]["kind"]), (note, "lock_contention"))
        self.assertIn("The rule load-imbalance", self.culprit("explain", run, "2").stdout)
        self.assertIn("What they are blamed on", self.culprit("explain").stdout)
        self.assertEqual(self.culprit("explain", run, "9").returncode, 2)
        self.assertEqual(self.culprit("runs", "remove", run, "77").returncode, 2)
        self.assertEqual(self.culprit("runs", "remove", run).returncode, 0)
        self.assertIn("No runs yet", self.culprit("runs").stdout)
        self.assertTrue(os.path.exists(RECORDING))

    def test_runs_at_the_same_time_share_a_store(self):
        processes = [self.start("diagnose", "--", "true") for _ in range(6)]
        self.assertEqual([process.wait(120) for process in processes], [0] * 6)
        self.assertEqual(len(json.loads(self.culprit("runs", "--json", "-").stdout)["runs"]), 6)

    @needs_two_cores
    def test_max_size_keeps_totals_and_windows(self):
        result = self.diagnose(self.compile("busy_barrier.c"), options=["-o", "run", "--max-size", "160K"])
        self.assertLessEqual(sum(file.stat().st_size for file in (self.folder / "run").iterdir()), 160 << 10)
        self.assertLess(result["run"]["coverage"], 0.9)
        self.assertIn("coverage", warnings(result))
        self.assertEqual(region(result, "pthread_barrier_wait")["calls"], 8000)
        self.assert_first(result, "load_imbalance", "extra_work")

    @needs_two_cores
    def test_installation_works_from_anywhere(self):
        prefix = self.folder / "a place: here"
        self.assertEqual(self.run_program("cmake", "--install", str(BUILD), "--prefix", str(prefix)).returncode, 0)
        installed = str(prefix / "bin" / "culprit")
        self.assertIn(
            str(prefix), json.loads(self.run_program(installed, "doctor", "--json", "-").stdout)["checks"][0]["detail"]
        )
        self.assertIn("refine_mesh", self.run_program(installed, "diagnose", "--", example("early_excess")).stderr)

    def test_pigz(self):
        data = self.folder / "data"
        data.write_bytes(b"".join(b"%d " % (number * number) for number in range(1_500_000)))
        result = self.diagnose("pigz", "-k", "-p2", "data")
        self.assertEqual(self.run_program("sh", "-c", "gzip -dc data.gz | cmp - data").returncode, 0)
        self.assertGreater(region(result, "deflate")["inclusive_s"], result["run"]["wall_s"] / 10)
        self.assertIn("deflate", self.report)
