"""The manual's commands run, and give what it says."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import unittest

import pages
import schemas
from support import BUILD, CULPRIT, MPIS, ROOT, Case, needs_two_cores, warnings

END = "end of block"


def script_of(blocks):
    """One shell for a page, as its reader has. Each block must end with its status, and no command before may fail."""
    script = "set -eo pipefail\n"
    for block in blocks:
        if "file" in block.marks:
            script += f"printf %s {shlex.quote(block.text)} >{block.marks['file']}\n"
        elif block.language == "sh" and "not-run" not in block.marks:
            text = block.text
            if "status" in block.marks:
                text = f"set +e; (set -e\n{text}); status=$?; set -e\n[ $status = {block.marks['status']} ]\n"
            script += f"echo {shlex.quote(block.text)}\n{text}echo {END}\n"
    return script


class Reader(Case):
    def follow(self, page):
        """Runs the page in a folder like the one that the manual's index describes. Returns all that was printed."""
        for path in (BUILD / "examples").iterdir():
            if path.is_file() and os.access(path, os.X_OK):
                (self.folder / path.name).symlink_to(path)
        for name in ("examples", "tests"):
            (self.folder / name).symlink_to(ROOT / name)
        self.write("bin/mpirun", f'#!/bin/sh\nexec {shlex.join(MPIS["openmpi"])} "$@"\n').chmod(0o755)
        path = os.pathsep.join([str(self.folder / "bin"), os.path.dirname(CULPRIT), self.environment["PATH"]])
        script = script_of(pages.blocks(page))
        with open(self.folder / "printed", "w+", errors="replace") as log:
            self.witness.begin()
            shell = subprocess.Popen(
                ["bash", "-c", script],
                cwd=self.folder,
                env=self.environment | {"PATH": path},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                status = shell.wait(timeout=400)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
            log.seek(0)
            printed = log.read()
        self.assertEqual((status, printed.count(END)), (0, script.count(END)), printed.split(END)[-1])
        for file in self.folder.glob("*.json"):
            if file.read_text().startswith('{\n  "schema"'):
                schemas.check(json.loads(file.read_text()), *schemas.ANY)
        for file in self.folder.glob("*.html"):
            self.assertIn("<html", file.read_text()[:1000], file.name)
        return printed

    def ask(self, *arguments):
        return json.loads(self.culprit(*arguments, "--json", "-").stdout)

    def assert_named(self, result, text, *kinds):
        """The run's first findings are of these kinds, and the text names the function that causes each."""
        first = result["findings"][: len(kinds)]
        with self.given_the_cores():
            self.assertCountEqual([finding["kind"] for finding in first], kinds, warnings(result))
            for finding in first:
                self.assertIn(finding["cause"]["function"], text)


def samples(page):
    return [block.text for block in pages.blocks(page) if block.language == "text"]


@needs_two_cores
@unittest.skipUnless(shutil.which("lmp"), "LAMMPS is not installed")
class Tutorial(Reader):
    def test_the_samples_name_the_real_cause_and_each_fix_works(self):
        page = pages.DOCS / "tutorial.md"
        printed = self.follow(page)
        diagnosis, comparison = samples(page)
        self.assertEqual({file.name for file in self.folder.glob("*.html")}, {"drop.html"})
        answers = [line for line in printed.split("\n") if "close pairs" in line]
        self.assertEqual(answers, [answers[0]] * 2)
        runs = {run["command"]: run["id"] for run in self.ask("runs")["runs"]}
        drop, balanced, pairs, fixed = (self.ask("explain", run) for run in runs.values())
        (claim,) = self.ask("runs", "hypotheses")["hypotheses"]
        self.assertIn("faster", comparison)
        for sample in (diagnosis, samples(ROOT / "README.md")[0]):
            self.assertIn(next(iter(runs)), sample)
            self.assert_named(drop, sample, "load_imbalance")
        self.assert_named(pairs, pages.spans(page), "serial_section", "load_imbalance")
        self.assert_healthy(fixed)
        with self.given_the_cores():
            self.assertLess(balanced["combined_gain_s"] or 0, drop["combined_gain_s"])
            self.assertNotEqual(claim["verdict"], "refuted")


@needs_two_cores
class Findings(Reader):
    def check(self, page):
        self.follow(page)
        self.assert_named(self.ask("explain", "last"), pages.spans(page), page.stem)


class Others(Reader):
    def check(self, page):
        self.follow(page)


def add_test(page):
    name = "_".join(page.relative_to(ROOT).with_suffix("").parts)
    suite = Findings if page.parent.name == "findings" and page.stem != "README" else Others
    setattr(suite, f"test_{name}", lambda self: self.check(page))


for each in pages.ALL:
    if each.stem != "tutorial" and END in script_of(pages.blocks(each)):
        add_test(each)


class Faults(Reader):
    def test_a_block_that_fails_or_has_another_status_is_noticed(self):
        for block in ("sh\nculprit runs show 7\ntrue", "sh\nfalse | cat", "sh status=1\nculprit runs show 7"):
            with self.subTest(block=block):
                self.setUp()
                self.assertRaises(AssertionError, self.follow, self.write("page.md", f"```{block}\n```\n"))
