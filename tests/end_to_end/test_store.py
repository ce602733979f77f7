"""The store is private, holds no secrets, can be emptied, and is not needed for an answer."""

import json
import os
import shutil
import sqlite3
import stat
import subprocess

from support import CULPRIT, ROOT, Case, warnings

FIXTURES = ROOT / "tests" / "fixtures"
RECORDING = FIXTURES / "two-faults-v2"
SECRET = "hunter2-xyzzy"
WITH_SECRETS = ["true", f"--password={SECRET}", "--token", SECRET, f"postgres://me:{SECRET}@db/shop", "--size=42"]


class StoreCase(Case):
    def setUp(self):
        super().setUp()
        self.store = self.folder / ".culprit"

    def runs(self, *arguments):
        done = self.culprit("runs", "--json", "-", *arguments)
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)["runs"]

    def sql(self, statement):
        database = sqlite3.connect(self.store / "store.sqlite", isolation_level=None)
        self.addCleanup(database.close)
        return database.execute(statement).fetchall()

    def files_with(self, text):
        files = (path for path in self.folder.rglob("*") if path.is_file())
        return [path.name for path in files if text.encode() in path.read_bytes()]


class Privacy(StoreCase):
    def open_to_others(self, folder):
        paths = [path for path in (folder, *folder.rglob("*")) if path.name != ".gitignore"]
        return [path.name for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077]

    def test_new_stores_and_recordings(self):
        self.culprit("diagnose", "--", "true", umask=0)
        self.culprit("record", "-o", "run", "--", "true", umask=0)
        self.assertEqual(self.open_to_others(self.store) + self.open_to_others(self.folder / "run"), [])

    def test_a_store_of_the_release(self):
        shutil.copytree(FIXTURES / "store-v3", self.store)
        self.assertEqual([(run["command"], run["verdict"]) for run in self.runs()], [("true", None)])
        self.assertEqual((self.open_to_others(self.store), (self.store / ".gitignore").read_text()), ([], "*\n"))
        self.assertEqual(self.diagnose("true")["run"]["id"], "2")
        self.assertEqual(len(self.runs("remove", "1", "2")), 2)

    def test_a_folder_with_other_files_keeps_them_and_its_mode(self):
        self.write("shared/runs/1/results", "mine")
        self.write("shared/notes", "mine").parent.chmod(0o755)
        self.environment["CULPRIT_STORE"] = "shared"
        self.runs("remove", self.diagnose("true")["run"]["id"])
        self.assertEqual(sorted(self.files_with("mine")), ["notes", "results"])
        self.assertEqual(stat.S_IMODE((self.folder / "shared").stat().st_mode), 0o755)
        self.assertNotIn("*", (self.folder / "shared" / ".gitignore").read_text().split())

    def test_versions_that_were_never_released(self):
        self.diagnose("true")
        manifest = self.store / "runs" / "1" / "recording.json"
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 1}))
        self.assert_refused(manifest.parent, "version 1", "Record the program again")
        self.sql("PRAGMA user_version = 2")
        self.assertRegex(self.culprit("runs").stderr, r"^culprit: .* has version 2, .*Remove it.*\n$")


class Secrets(StoreCase):
    def test_nothing_that_is_kept_or_written_has_them(self):
        line = " ".join(WITH_SECRETS)
        sleeper = subprocess.Popen(["sh", "-c", "read line", *WITH_SECRETS], stdin=subprocess.PIPE)
        self.addCleanup(sleeper.communicate)
        program = ["--", *WITH_SECRETS]
        for number, arguments in enumerate(
            (
                ["diagnose", "--html", "a.html", "--hypothesis", "wall > 9", "--param", "N=1,2", *program],
                ["diagnose", "--serial", f"PGPASSWORD={SECRET} true", "--", "sh", "-c", f"cd . && {line}"],
                ["diagnose", "--plan", *program],
                ["diagnose", "--param", f"DB=pg://me:{SECRET}@db,pg://me:{SECRET}2@db", "--", "true"],
                ["diagnose", "--pid", str(sleeper.pid), "--for", "0.3s"],
                ["record", "-o", "run", *program],
                ["compare", "--html", "b.html", "--max-runs", "8", "--before", line, f"--after={line}"],
                ["scale", "--html", "c.html", "--param", "N=1,2", "--repeat", "1", *program],
                ["scale", "--param", "N=1,2", "--", "false", *WITH_SECRETS],
                ["model", "--html", "d.html", "--states", "activities", *program],
                ["watch", *program],
                ["watch", "--pid", str(sleeper.pid), "--for", "0.1s"],
                ["explain", "2"],
                ["export", "--format", "chrome", "-o", "trace.json", "run"],
                ["runs"],
                ["runs", "hypotheses"],
                ["diagnose", *WITH_SECRETS],
            )
        ):
            done = self.culprit(arguments[0], "--json", f"{number}.json", *arguments[1:])
            self.assertNotIn(SECRET, done.stdout + done.stderr, arguments)
        self.assertEqual(self.files_with(SECRET), [])
        self.assertEqual(len(list(self.folder.glob("*.json"))), 16)
        self.assertEqual(
            self.read("run")["run"]["command"],
            ["true", "--password=***", "--token", "***", "postgres://me:***@db/shop", "--size=42"],
        )

    def test_the_program_gets_them_and_keep_command_keeps_them(self):
        self.diagnose("echo", *WITH_SECRETS)
        self.assertEqual(self.output.split(), WITH_SECRETS)
        self.assertEqual(self.diagnose(*WITH_SECRETS, options=["--keep-command"])["run"]["command"], WITH_SECRETS)
        self.assertEqual(self.read("last")["run"]["command"], WITH_SECRETS)

    def test_a_recording_of_the_release_is_masked_when_it_is_read(self):
        shutil.copytree(RECORDING, self.folder / "run")
        manifest = self.folder / "run" / "recording.json"
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"command": WITH_SECRETS}))
        said = self.culprit("diagnose", "--html", "page.html", "run").stdout
        self.assertEqual(self.files_with(SECRET), ["recording.json"])
        self.assertNotRegex(said, r"compare.*\*\*\*")

    def test_a_masked_command_is_not_run_again(self):
        self.diagnose("echo", f"--token={SECRET}", options=["--hypothesis", "wall > 9"])
        done = self.culprit("runs", "retry", "1")
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertEqual(self.culprit("runs", "retry", "1", "--", "echo", "--token=b").stdout, "--token=b\n")

    def test_runs_that_differ_in_a_secret_do_not_stand_for_each_other(self):
        for token in ("--token=one", "--token=two"):
            self.diagnose("echo", token, options=["--param", "N=1,2"])
            self.assertEqual(self.output.split(), [token] * 2)


class Removal(StoreCase):
    def test_nothing_is_left_of_a_run(self):
        self.diagnose("true", "kept")
        program = shutil.copy("/bin/true", self.folder / "telltale")
        self.diagnose(program, "telltale", options=["--param", "N=1,2", "--hypothesis", "wall > 9"])
        self.culprit("compare", "--max-runs", "8", "--before", str(program), "--after", "true")
        self.runs("note", "3", "telltale")
        os.unlink(program)
        os.unlink(self.folder / "result.json")
        self.runs("remove", "2", "3", "4")
        self.assertEqual(self.files_with("telltale"), [])
        self.assertEqual(sorted(os.listdir(self.store / "runs")), ["1", "5"])
        self.assertEqual(self.culprit("explain", "1").returncode, 0)
        self.runs("remove", "1", "5")
        tables = [name for (name,) in self.sql("SELECT name FROM sqlite_master WHERE type = 'table'")]
        self.assertEqual([name for name in tables if self.sql(f"SELECT * FROM {name}")], ["sqlite_sequence"])

    def test_sizes_and_verdicts(self):
        verdict = self.diagnose("true")["verdict"]
        self.read(RECORDING)
        size = sum(path.stat().st_size for path in (self.store / "runs" / "1").iterdir())
        self.assertEqual([(run["bytes"], run["verdict"]) for run in self.runs()], [(size, verdict), (None, "losses")])
        self.assertRegex(self.culprit("runs").stdout, r"SIZE.*\n.* \d[\d.]* KB ")

    def test_a_hang_is_listed(self):
        self.diagnose("timeout", "4", self.compile("bad_end.c"), "deadlock", status=124)
        self.assertEqual(self.runs()[0]["verdict"], "hung")
        self.assertIn("hung", self.culprit("runs").stdout)

    def test_prune(self):
        def pruned(*options):
            return [int(run["id"]) for run in self.runs("prune", *options)]

        self.assertEqual((pruned(), self.store.exists()), ([], False))
        for _ in range(14):
            self.culprit("record", "--", "true")
        self.assertEqual(pruned(), [])
        self.sql("UPDATE runs SET started = datetime('now', '-40 days') WHERE id <= 6")
        self.runs("note", "2", "the baseline")
        self.assertEqual(pruned("--dry-run"), [1, 3, 4])
        self.assertEqual(pruned(), [1, 3, 4])
        self.assertEqual(pruned("--older-than", "5w"), [5, 6])
        self.assertEqual(pruned("--keep", "6"), [7, 8])
        self.assertEqual(pruned("--max-size", str(sum(run["bytes"] for run in self.runs()) - 1)), [9])
        self.assertEqual(pruned("--max-size", "0", "--keep", "1"), [10, 11, 12, 13])
        self.assertEqual(sorted(os.listdir(self.store / "runs")), ["14", "2"])
        for arguments in (["prune", "--older-than", "30"], ["prune", "1"], ["--keep", "1"]):
            self.assertEqual(self.culprit("runs", *arguments).returncode, 2)


class NoStore(StoreCase):
    def check_answers(self, launcher, cause):
        def culprit(*arguments):
            return self.run_program(*launcher, CULPRIT, *arguments)

        before = sorted(self.folder.rglob("*"))
        for arguments in (
            ["diagnose", "--param", "N=1,2", "--", "true"],
            ["compare", "--max-runs", "8", "--before", "true", "--after", "true"],
            ["model", "--states", "activities", "--", "true"],
        ):
            done = culprit(*arguments)
            said = " ".join(done.stderr.split())
            self.assertEqual((done.returncode, said.count("Nothing was kept")), (0, 1), said)
            self.assertIn(cause, said)
            self.assertNotIn("culprit explain", said)
        result = json.loads(culprit("diagnose", "--json", "-", RECORDING).stdout)
        self.assertEqual((result["run"]["id"], len(result["findings"])), (None, 2))
        self.assertIn("Nothing was kept", warnings(result))
        done = culprit("record", "--", "echo", "ran")
        self.assertEqual((done.returncode, done.stdout), (125, ""))
        done = culprit("doctor", "--json", "-")
        checks = {check["name"]: check["status"] for check in json.loads(done.stdout)["checks"]}
        self.assertEqual((done.returncode, checks["store"], checks["locks"]), (0, "limited", "limited"))
        self.assertEqual(sorted(self.folder.rglob("*")), before)

    def test_no_locks(self):
        self.check_answers([self.compile("refuse_locks.c")], "no locks")
        self.diagnose("true")
        launcher = self.compile("refuse_locks.c", "-DCAUSE=ENOLCK")
        self.check_answers([launcher], "no locks")
        self.assertEqual(self.run_program(launcher, CULPRIT, "explain").returncode, 0)
        self.assertEqual(self.run_program(launcher, CULPRIT, "record", "-o", "run", "--", "true").returncode, 0)

    def test_a_read_only_folder(self):
        self.folder.chmod(0o555)
        self.addCleanup(self.folder.chmod, 0o700)
        as_any_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
        self.check_answers(as_any_user, "Permission denied")
