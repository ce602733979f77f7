"""Attaching to other runtimes, with and without probes, harms none.

CULPRIT_ATTACHES says how often each is attached to in each of the two ways.
"""

import itertools
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from live import LiveCase
from support import PROGRAMS, warnings

SOURCES = PROGRAMS / "live" / "runtimes"
ATTACHES = int(os.environ.get("CULPRIT_ATTACHES", "2"))
READING = (["diagnose", "--for", "0.2s"], ["watch", "--for", "50ms"])


class Runtimes(LiveCase):
    def need(self, program):
        if not shutil.which(program):
            self.skipTest(f"{program} is not installed")

    def counts(self):
        rounds, wrong = map(int, self.ask().split())
        return rounds, wrong

    def assert_unharmed(self, arguments):
        before, _ = self.counts()
        deadline = time.monotonic() + 30
        while self.counts()[0] == before and time.monotonic() < deadline:
            time.sleep(0.005)
        rounds, wrong = self.counts()
        self.assertEqual((rounds > before, wrong), (True, 0), arguments)

    def attach_often(self, pid, *functions):
        """Returns the results of watching the functions."""
        metrics = [f"--metric={kind}({name})" for name in functions for kind in ("calls_per_s", "time_in")]
        probing = (["diagnose", "--probes", "--for", "0.2s"], ["watch", "--for", "0.15s", *metrics])
        watched = []
        for ways in (READING, probing):
            for arguments in itertools.islice(itertools.cycle(ways), ATTACHES):
                done = self.culprit(*arguments, "--pid", pid, "--json", "result.json")
                self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
                self.assertIsNone(self.result()["run"]["death"])
                self.assert_unharmed(arguments)
                if arguments is probing[1]:
                    watched.append(self.result())
        self.program.stdin.close()
        self.program.stdin = None
        self.assertEqual(self.program.wait(), 0)
        return watched

    def assert_counted(self, watched, function):
        probes = [probe for result in watched for probe in result["probes"]]
        self.assertGreater(sum(one["calls"] for one in probes if one["name"] == f"{function} (count)"), 0, probes)

    def test_node(self):
        self.need("node")
        watched = self.attach_often(self.launch("node", SOURCES / "rounds.js"), "uv_async_send", "pthread_mutex_lock")
        self.assert_counted(watched, "uv_async_send")

    def test_java(self):
        self.need("javac")
        subprocess.run(["javac", "-d", self.folder, SOURCES / "Rounds.java"], check=True)
        pid = self.launch("java", "-Xmx64m", "Rounds")
        watched = self.attach_often(pid, "JVM_Sleep", "JVM_handle_linux_signal", "pthread_cond_timedwait")
        self.assert_counted(watched, "pthread_cond_timedwait")

    def test_python(self):
        pid = self.launch(sys.executable, SOURCES / "rounds.py")
        watched = self.attach_often(pid, "PyEval_SaveThread", "PyObject_Str", "_PyEval_EvalFrameDefault")
        self.assert_counted(watched, "PyEval_SaveThread")

    def test_go(self):
        self.need("go")
        settings = {"GOCACHE": str(self.folder / "cache"), "GOPATH": str(self.folder / "go"), "GOFLAGS": ""}
        build = ["go", "build", "-o", self.folder / "rounds", SOURCES / "rounds.go"]
        subprocess.run(build, check=True, cwd=self.folder, env={**self.environment, **settings})
        watched = self.attach_often(self.launch("./rounds"), "main.descend", "malloc")
        self.assertIn("since Go's runtime allows no code that it does not know", warnings(watched[0]))

    def test_redis(self):
        self.need("redis-server")
        client = self.launch(sys.executable, SOURCES / "redis_rounds.py")
        server = Path(f"/proc/{client}/task/{client}/children").read_text().strip()
        self.assert_counted(self.attach_often(server, "processCommand", "epoll_wait", "zfree"), "processCommand")
