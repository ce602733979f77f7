"""The program behaves as it does alone, whatever it does with the functions that are wrapped."""

import os
import shutil
import subprocess
import time
import unittest

from support import ROOT, Case, example, region, warnings


class Interposition(Case):
    def test_old_condition_functions(self):
        for result in self.unchanged(self.compile("old_conditions.c")):
            self.assertEqual(region(result, "pthread_cond_signal")["calls"], 40)

    def test_process_shared_condition(self):
        for result in self.unchanged(self.compile("shared_condition.c")):
            self.assertEqual(result["waits"][0]["kind"], "condition")
            self.assertIn("prepare_result", [row["function"] for row in result["blame"]])

    def test_own_malloc_and_threads_before_main(self):
        library = self.compile("own_malloc.c", "-shared", "-fPIC", "-fno-builtin", name="libown.so")
        for result in self.unchanged(self.compile("nothing.c", "-Wl,--no-as-needed", library)):
            self.assertEqual(result["run"]["locations"], 3)
            self.assertIn("warm_up", [row["function"] for row in result["critical_path"]])

    def test_plugin_that_brings_libgomp(self):
        self.compile("plugin.c", "-shared", "-fPIC", "-fopenmp", "-Wl,-z,nodelete", name="libplugin.so")
        host = self.compile("plugin_host.c", "-Wl,--enable-new-dtags,-rpath,$ORIGIN")
        for result in self.unchanged(host, "libplugin.so"):
            self.assertEqual(self.output, "2\n")
            self.assertIsNotNone(region(result, "kernel"))

    def test_fortified_and_buffered_input(self):
        program = self.compile("slow_input.c", "-D_FORTIFY_SOURCE=2")
        self.assertIn("__read_chk", self.run_program("nm", "-D", program).stdout)
        process = self.start("diagnose", "--json", "result.json", "--", program, stdin=subprocess.PIPE)
        time.sleep(1)
        print("one", file=process.stdin, flush=True)
        self.assertEqual(process.stdout.readline(), "4\n")
        time.sleep(1)
        self.assertEqual(process.communicate("two\n")[0], "two\n")
        process.stdin = None
        result = self.result()
        self.assertEqual(region(result, "__read_chk")["calls"], 1)
        found = [(finding["kind"], finding["cause"]["function"]) for finding in result["findings"]]
        self.assertIn(("blocking_call", "read_buffered"), found)

    def test_exceptions_and_cancellation(self):
        self.unchanged(self.compile("unwinding.cpp"))
        self.assertEqual(self.output, "unwound 0\ncancelled 1\n" * 2 + "from inside fread\n")

    def test_errno_and_return_codes(self):
        self.unchanged(self.compile("return_codes.c"))
        self.assertIn("pthread_mutex_lock(&robust) = 130", self.output)

    def test_users_own_preload(self):
        self.environment["LD_PRELOAD"] = self.compile("counting_preload.c", "-shared", "-fPIC", name="libcount.so")
        for result in self.unchanged(example("guilty_lock")):
            self.assertEqual(self.output, "100500 locks\n")
            self.assertIn("lock", [wait["kind"] for wait in result["waits"]])

    def test_static_program(self):
        for result in self.unchanged(self.compile(ROOT / "examples" / "serial_setup.c", "-static")):
            self.assertIn("statically linked", warnings(result))
            self.assertNotEqual(result["verdict"], "clear")
            with self.given_the_cores():
                self.assertLessEqual({one["cause"]["function"] for one in result["findings"]}, {"build_table"})

    @unittest.skipUnless(os.getuid() == 0, "only root can give a file away")
    def test_setuid_program(self):
        program = self.compile("nothing.c")
        shutil.chown(program, 65534)
        os.chmod(program, 0o4755)
        for result in self.unchanged(program):
            self.assertIn("setuid", warnings(result))

    def test_sanitizer_builds(self):
        for sanitizer in ("address", "thread"):
            with self.subTest(sanitizer=sanitizer):
                program = self.compile("inlined.c", f"-fsanitize={sanitizer}")
                # Older sanitizers do not start under some kernels' address randomisation.
                command = ["setarch", "-R", program]
                if self.run_program(*command).returncode != 0:
                    self.skipTest(f"the {sanitizer} sanitizer does not run here")
                for result in self.unchanged(*command):
                    self.assertIn("sanitizer", warnings(result))
