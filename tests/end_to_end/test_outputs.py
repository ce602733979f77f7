"""No output replaces an input or data, and no rules run but those on the command line."""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess

from support import CULPRIT, ROOT, Case, manual

FIXTURES = ROOT / "tests" / "fixtures"
RECORDING = FIXTURES / "two-faults-v2"
TRACE = '{"traceEvents":[{"ph":"X","name":"a","ts":0,"dur":10}]}'


class Outputs(Case):
    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def assert_harmless(self, *arguments, **options):
        """Refused in one line, with nothing run and no file changed."""
        with self.subTest(arguments):
            before = self.files()
            done = subprocess.run(
                [CULPRIT, *arguments], cwd=self.folder, env=self.environment, capture_output=True, text=True, **options
            )
            self.assertIn(done.returncode, (2, 125), done.stderr)
            self.assertEqual((done.stdout, done.stderr.count("\n")), ("", 1), done.stderr)
            self.assertRegex(done.stderr, "does not overwrite|would both go")
            self.assertEqual(self.files(), before)

    def test_a_glob_after_json_takes_no_trace(self):
        names = [self.write(f"rank{rank}.json", TRACE).name for rank in range(3)]
        for command in ("diagnose", "explain", "compare", "model"):
            self.assert_harmless(command, "--json", *names)
        self.assert_harmless("diagnose", "--html", *names)
        self.assert_harmless("export", "--format", "chrome", "-o", *names)
        self.assert_harmless("export", "--format", "folded", "-o", *names)

    def test_data_is_known_by_its_content(self):
        shutil.copytree(RECORDING, self.folder / "run")
        shutil.copytree(FIXTURES / "paraver", self.folder / "paraver")
        self.export(RECORDING, "otf2", "archive")
        self.read(RECORDING)
        contents = {
            "packed": gzip.compress(TRACE.encode()),
            "wide": TRACE.encode("utf-16"),
            "late": json.dumps({"about": "x" * 200_000} | json.loads(TRACE)),
            "bare": '\n[{"name":"a","ph":"X","ts":0,"dur":10},',
            "times": "n,seconds\n1,2.0\n2,1.1\n",
            "spaced": "# threads time\n1 2.0\n2 1.1\n",
            "states": "time;state\n0;load\n1,5;solve\n",
            "extra-p": "PARAMETER p\nPOINTS 1 2 4\nREGION a\nMETRIC t\nDATA 1\nDATA 2\nDATA 3\n",
            "lines": '{"params": {"p": 1}, "value": 2}\n',
            "script": "#!/bin/sh\ntrue\n",
        }
        names = [self.write(name, content).name for name, content in contents.items()]
        names += ["run/events", "run/recording.json", "run/totals", "paraver/ranks.prv", "paraver/ranks.pcf"]
        names += ["archive/traces.otf2", "archive/traces.def", "archive/traces/0.evt", ".culprit/store.sqlite"]
        for name in names:
            self.assert_harmless("record", "--json", name, "--", "echo", "ran")
        for command in (["runs"], ["doctor"], ["watch", "--", "true"], ["steer", "--do", "alert", "--", "true"]):
            self.assert_harmless(command[0], "--json", "times", *command[1:])

    def test_an_input_is_known_under_any_name(self):
        notes = self.write("notes", "any text")
        (self.folder / "soft").symlink_to("notes")
        os.link(notes, self.folder / "hard")
        (self.folder / "below").mkdir()
        for name in ("notes", "soft", "hard", "below/../notes", str(notes)):
            self.assert_harmless("diagnose", "--json", name, "--", "cat", "notes")
        for arguments in (
            ["diagnose", "--knowledge", "notes", RECORDING],
            ["diagnose", "--views", "notes", "--", "true"],
            ["diagnose", "--", "sh", "-c", "cat <notes | wc"],
            ["diagnose", "--", "dd", "if=notes"],
            ["diagnose", "--", "./notes"],
            ["scale", "--from", "notes"],
            ["scale", "--param", "N=es,2", "--", "cat", "not{N}"],
            ["steer", "--policy", "notes", "--", "true"],
            ["compare", "--before", "true", "--after", "cat notes"],
        ):
            self.assert_harmless(arguments[0], "--json", "soft", *arguments[1:])
        with open(notes) as file:
            self.assert_harmless("record", "--json", "notes", "--", "cat", stdin=file)

    def test_files_that_are_yet_to_be_written(self):
        (self.folder / "link").symlink_to("page")
        self.assert_harmless("diagnose", "--json", "link", "--html", "page", RECORDING)
        self.assert_harmless("export", "--format", "chrome", "-o", "out", "--json", "./out", RECORDING)
        self.assert_harmless("record", "--json", "made", "--", "touch", "made")
        self.assert_harmless("record", "-o", "run", "--json", "run/recording.json", "--", "true")
        self.write("make", "printf 'n,t\\n1,2\\n' >late")
        self.assertEqual(self.run_program("sh", "-c", '"$0" record --json late -- sh make', CULPRIT).returncode, 125)
        self.assertEqual((self.folder / "late").read_text(), "n,t\n1,2\n")

    def test_earlier_reports_are_replaced(self):
        self.write("result.json", "")
        self.write("page.html", "stale")
        for _ in range(2):
            self.diagnose("true", options=["--html", "page.html"])
            self.export(RECORDING, "folded", "stacks")
        self.assertEqual(self.culprit("runs", "--json", "result.json").returncode, 0)

    def test_redirected_output_is_added_to(self):
        self.run_program("sh", "-c", '"$0" record --json /dev/stdout -- echo first >log', CULPRIT)
        first, rest = (self.folder / "log").read_text().split("\n", 1)
        self.assertEqual((first, json.loads(rest)["schema"]), ("first", 1))


class Rules(Case):
    SCRIPT = """(deffacts mark (transformation (name "mark") (script "touch" "marked"))
                               (method (goal "prepare") (name "marking") (steps "do mark")))"""

    def test_explain_loads_only_rules_that_are_named(self):
        rules = self.write("logging.clp", manual("rules.md", "clips")[0])
        kinds = [finding["kind"] for finding in self.read(RECORDING, "--knowledge", rules)["findings"]]
        self.assertIn("The rule costly-logging", self.culprit("explain", "--knowledge", rules).stdout)
        rules.write_text("(defrule leave (run) => (exit 0))")
        done = self.culprit("explain")
        self.assertEqual(done.returncode, 0, done.stderr)
        said = " ".join(done.stdout.split())
        self.assertIn(f"finding {kinds.index('costly_logging') + 1} (costly_logging) is missing", said)
        self.assertIn(f"culprit explain --knowledge {rules} 1", said)
        shown = self.culprit("explain", "--json", "-", "1", str(kinds.index("load_imbalance") + 1)).stdout
        self.assertEqual([finding["kind"] for finding in json.loads(shown)["findings"]], ["load_imbalance"])

    def test_explain_does_without_a_requirement_that_the_rules_define(self):
        rules = self.write("more.clp", manual("rules.md", "clips")[2])
        self.read(RECORDING, "--knowledge", rules, "--require", "show-idleness")
        self.assertIn("format_log", self.culprit("explain").stdout)

    def test_retry_runs_only_rules_that_are_named(self):
        marked = self.folder / "marked"
        self.diagnose("true", options=["--hypothesis", "wall > 9", f"--knowledge={self.write('m.clp', self.SCRIPT)}"])
        marked.unlink()
        done = self.culprit("runs", "retry", "1")
        self.assertEqual((done.returncode, marked.exists()), (2, False))
        self.assertIn("culprit runs retry 1 --knowledge", done.stderr)
        self.assertEqual(self.culprit("runs", "retry", "1", "--knowledge", "m.clp").returncode, 0)
        self.assertTrue(marked.exists())

    def test_retry_writes_to_no_file_that_the_store_names(self):
        self.diagnose("true", options=["--hypothesis", "wall > 9"])
        with sqlite3.connect(self.folder / ".culprit" / "store.sqlite") as database:
            words = ["diagnose", "--json", "a", "--html=b", "-oc", "--", "true"]
            database.execute("UPDATE claims SET arguments = ?", ["\x1f".join(words)])
        self.assertEqual(self.culprit("runs", "retry", "1").returncode, 0)
        self.assertEqual(sorted(os.listdir(self.folder)), [".culprit", "result.json"])
