"""Long work shows its stage on a terminal. Ctrl-C says what was kept, and leaves nothing else behind."""

import contextlib
import os
import pty
import signal
import subprocess
import time

from support import BUILD, CULPRIT, Case, frozen

BAR = rb"\[[#-]{16}\] +\d+% "


class Interrupts(Case):
    def on_terminal(self, *arguments):
        reader, terminal = pty.openpty()
        process = subprocess.Popen(
            [CULPRIT, *arguments], cwd=self.folder, env=self.environment, stdout=subprocess.DEVNULL, stderr=terminal
        )
        os.close(terminal)
        self.addCleanup(os.close, reader)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process, reader

    def read_until(self, reader, text=None):
        """Or until the terminal is closed."""
        shown = b""
        with contextlib.suppress(OSError):
            while text is None or text not in shown:
                shown += os.read(reader, 4096)
        return shown

    def test_each_command_shows_its_stages_and_then_clears_the_line(self):
        trace = str(self.generate("ring", 4, 20_000))
        for words, stage in (
            (["diagnose", trace], b"reading the trace"),
            (["explain", frozen("examples/early_excess")], b"analysing the waits"),
            (["export", "--format", "chrome", "-o", "out.json", trace], b"writing the export"),
            (["model", trace], b"fitting the model"),
            (["compare", trace, trace], b"pricing the fixes"),
            (["record", "--", "true"], b"closing the recording"),
        ):
            with self.subTest(words[0]):
                shown = self.read_until(self.on_terminal(*words)[1])
                self.assertRegex(shown, BAR + stage)
                self.assertNotRegex(shown.rpartition(b"\b")[2], BAR)
        self.assertNotRegex(self.culprit("diagnose", trace).stderr.encode(), BAR)

    def test_repeated_runs_have_a_bar_on_each_line(self):
        for words, stage in (
            (["compare", "--max-runs", "8", "--before", "true", "--after", "true"], b"Pair 2 of"),
            (["scale", "--param", "N=1,2,3,4,5", "--", "true", "{N}"], b"Run 2 of"),
        ):
            with self.subTest(words[0]):
                self.assertRegex(self.read_until(self.on_terminal(*words)[1]), BAR + stage)

    def test_a_run_that_was_being_analysed_is_kept(self):
        # Nobody opens the pipe, so the command cannot end before the signal comes.
        os.mkfifo(self.folder / "never")
        program = [str(BUILD / "benchmarks" / "live_threads"), "50"]
        process, reader = self.on_terminal("diagnose", "--json", "never", "--", *program)
        self.read_until(reader, b"linking the calls")
        process.send_signal(signal.SIGINT)
        self.assertIn(b"kept as run 1. Diagnose it:  culprit diagnose 1", self.read_until(reader))
        self.assertEqual(process.wait(), -signal.SIGINT)
        self.assertEqual(sorted(os.listdir(self.folder / ".culprit/runs")), ["1"])
        self.assertEqual(self.read("1")["run"]["locations"], 501)

    def test_half_an_export_is_removed(self):
        trace = str(self.generate("ring", 4, 3_000_000))
        for form, name in (("chrome", "out.json.gz"), ("otf2", "out.otf2")):
            with self.subTest(form):
                before = set(os.listdir(self.folder))
                process, reader = self.on_terminal("export", "--format", form, "-o", name, trace)
                while set(os.listdir(self.folder)) == before and process.poll() is None:
                    time.sleep(0.002)
                process.send_signal(signal.SIGTERM)
                shown = self.read_until(reader)
                with self.given_the_cores():
                    self.assertIn(b"Interrupted. Nothing new was kept.", shown)
                    self.assertEqual((process.wait(), set(os.listdir(self.folder))), (-signal.SIGTERM, before))
