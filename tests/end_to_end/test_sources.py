"""What a report quotes or names is what ran, although files change."""

import os
import shutil
import subprocess
import time

from support import PROGRAMS, Case, warnings

EDIT = "/* edited later */"


class NewerSource(Case):
    def build(self, name):
        self.source = self.folder / name
        shutil.copy(PROGRAMS / name, self.source)
        return self.compile(self.source)

    def edit(self):
        self.source.write_text("".join(f"{EDIT} {line}\n" for line in self.source.read_text().splitlines()))
        later = time.time() + 2
        os.utime(self.source, (later, later))

    def test_it_is_quoted_nowhere_and_the_report_says_why(self):
        program = self.build("inlined.c")
        fresh = self.diagnose(program)
        self.assertTrue(fresh["findings"][0]["cause"]["source"])
        self.assertNotIn("newer than", warnings(fresh))
        self.edit()
        result = self.diagnose(program, options=["--html", "page.html"])
        said = "newer than its binary is not quoted: inlined.c changed after inlined was built"
        cause = result["findings"][0]["cause"]
        self.assertEqual((cause["line"], cause["source"]), (fresh["findings"][0]["cause"]["line"], None))
        stored = self.culprit("diagnose", result["run"]["id"]).stdout
        for text in (self.report, stored, self.culprit("explain").stdout, (self.folder / "page.html").read_text()):
            self.assertNotIn(EDIT, text)
            self.assertIn(said, " ".join(text.split()))

    def test_a_program_that_is_edited_and_rebuilt_while_it_runs(self):
        program = self.build("endless.c")
        running = subprocess.Popen([program], stdout=subprocess.PIPE)
        self.addCleanup(running.communicate)
        self.addCleanup(running.kill)
        running.stdout.readline()
        self.edit()
        os.unlink(program)
        self.compile(self.source)
        os.utime(program, (time.time() + 4,) * 2)
        done = self.culprit("diagnose", "--pid", str(running.pid), "--for", "1s", "--json", "result.json")
        self.assertNotIn(EDIT, done.stdout + (self.folder / "result.json").read_text())
        self.assertIn("newer than its binary", warnings(self.result()))


class ReusedInodes(Case):
    def test_a_new_file_is_not_taken_for_the_deleted_one(self):
        result = self.diagnose(self.compile("replaced_file.c"))
        if self.output != "reused\n":
            self.skipTest("this file system gave the new file another inode")
        names = [os.path.basename(finding["cause"]["object"] or "") for finding in result["findings"]]
        self.assertIn("second.dat", names)
        self.assertNotIn("first.dat", names)
