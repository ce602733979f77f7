"""Idleness, other languages, and limits on cores are each named as what they are."""

import json
import os
import shutil
import sys
import unittest

from support import PROGRAMS, Case, example, frozen, needs_two_cores, warnings


@needs_two_cores
class Runtimes(Case):
    def test_server_with_no_clients_is_idle(self):
        result = self.diagnose(self.compile("idle_server.c"))
        self.assertEqual(result["findings"], [])
        idle = [wait["site"]["line"] for wait in result["waits"] if wait["kind"] == "idle"]
        self.assertEqual(len(idle), 2)

    def test_spinning_worker_is_idle(self):
        for level in ("-O0", "-O2"):
            with self.subTest(level=level):
                result = self.diagnose(self.compile("spinning_worker.cpp", level))
                self.assertEqual(result["findings"], [])
                self.assertIn("own_work", [row["function"] for row in result["critical_path"][:2]])
                self.assertIn("spin wait in poll_for_jobs", warnings(result))

    @unittest.skipUnless(shutil.which("rustc"), "no rustc")
    def test_rust(self):
        for mangling in ([], ["-C", "symbol-mangling-version=v0"]):
            built = self.run_program("rustc", "-O", "-g", *mangling, str(PROGRAMS / "contended.rs"))
            self.assertEqual(built.returncode, 0, built.stderr)
            finding = self.assert_first(self.diagnose("./contended"), "lock_contention", "contended::rebalance")
            self.assertTrue(finding["symptom"]["function"].startswith("contended::main"), finding["symptom"])

    def test_python_interpreter_lock(self):
        findings = self.diagnose(sys.executable, str(PROGRAMS / "interpreter_lock.py"))["findings"]
        with self.given_the_cores():
            self.assertEqual([finding["kind"] for finding in findings[:1]], ["lock_contention"])
        finding = findings[0]
        self.assertIn("interpreter lock", finding["cause"]["object"])
        self.assertIn("multiprocessing", finding["advice"])

    def test_blas_threads_nested_in_a_pool(self):
        self.environment["OPENBLAS_NUM_THREADS"] = str(len(os.sched_getaffinity(0)))
        result = self.diagnose(self.compile("nested_blas.c", "-l:libopenblas.so.0"))
        self.assertIn("BLAS threads are nested", warnings(result))

    def test_started_on_one_core(self):
        result = self.diagnose("taskset", "-c", str(min(os.sched_getaffinity(0))), example("early_excess"))
        self.assert_healthy(result)
        self.assertEqual(result["run"]["cores"], 1)
        self.assertIn("bound to one core", warnings(result))

    def test_quota_that_throttles(self):
        """Making a control group takes root, so the quota is written into a recording."""
        shutil.copytree(frozen("examples/early_excess"), self.folder / "run")
        manifest = self.folder / "run" / "recording.json"
        manifest.write_text(
            json.dumps(json.loads(manifest.read_text()) | {"quota_cores": 0.5, "throttled_ns": 10**9})
        )
        result = self.read("run")
        self.assert_healthy(result)
        self.assertIn("quota of 0.5 cores throttled", warnings(result))

    def test_signal_thread_does_not_hide_the_loss(self):
        result = self.read(frozen("shapes/signal_thread"))
        self.assert_first(result, "load_imbalance", "work")
        self.assertIn("work", [row["function"] for row in result["critical_path"][:2]])
