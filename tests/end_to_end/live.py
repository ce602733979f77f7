"""Starts programs to watch and steer, and asks them how they are."""

import contextlib
import json
import os
import subprocess
import time
from pathlib import Path

from support import Case


def open_files(process):
    """A descriptor may be closed between being listed and being read."""
    for link in Path(f"/proc/{process}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            yield os.readlink(link)


class LiveCase(Case):
    def launch(self, *command, **options):
        """Starts a program that says 'ready', and answers each line of its input."""
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=self.folder, **options
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        self.assertEqual(process.stdout.readline(), "ready\n")
        self.program = process
        time.sleep(0.05)
        return str(process.pid)

    def subject(self, *flags, **options):
        return self.launch(self.compile("live/subject.c", *flags, **options))

    def ask(self):
        self.program.stdin.write("\n")
        self.program.stdin.flush()
        return self.program.stdout.readline().strip()

    def state(self):
        return json.loads(self.ask())

    def attach(self, command, *options, **more):
        done = self.culprit(command, "--pid", str(self.program.pid), "--json", "result.json", *options, **more)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.report, self.log = done.stdout, done.stderr
        return self.result()

    def means(self, *metrics, options=("--for", "1s")):
        result = self.attach("watch", *options, *(f"--metric={metric}" for metric in metrics))
        self.assertEqual([row["name"] for row in result["metrics"]], list(metrics))
        return [row["mean"] for row in result["metrics"]]

    def assert_refuses(self, arguments, *words, status=2):
        done = self.culprit(*arguments)
        self.assertEqual((done.returncode, done.stdout, done.stderr.count("\n")), (status, "", 1), done.stderr)
        for word in words:
            self.assertIn(word, done.stderr)
