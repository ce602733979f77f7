"""The program gets its own signals, once each, and all the memory that its limits allow."""

import os
import resource
import signal
import subprocess
import threading
import unittest

from support import Case, region

WAYS = "iso sysv bsd sigset sigwait signalfd handled-sigwait handled-signalfd".split()


class Signals(Case):
    def test_no_way_of_taking_signals_sees_the_timers(self):
        program = self.compile("every_signal.c")
        for way in WAYS:
            with self.subTest(way):
                self.assertEqual(self.run_program(program, way).stdout, f"0 {signal.SIGURG}\n")
                self.diagnose(program, way, options=["--sampler", "timer"])
                self.assertEqual(self.output, f"0 {signal.SIGURG}\n")

    def received(self, send, number, *before):
        process = self.start("record", "--", *before, self.compile("count_signals.c"), stdin=subprocess.PIPE)
        self.assertEqual(process.stdout.readline(), "ready\n")
        # A signal that is lost must fail the test, and not leave it waiting.
        watchdog = threading.Timer(60, process.stdin.close)
        watchdog.start()
        self.addCleanup(watchdog.cancel)
        send(process.pid, number)
        numbers = [int(process.stdout.readline())]
        # This one goes through Culprit, so a second copy of the first would come before it.
        os.kill(process.pid, signal.SIGTERM)
        while (line := int(process.stdout.readline())) != signal.SIGTERM:
            numbers.append(line)
        process.stdin.close()
        process.stdin = None
        self.assertEqual(process.wait(60), 0)
        return numbers

    def test_each_signal_arrives_once(self):
        for send in (os.killpg, os.kill):
            for number in (signal.SIGINT, signal.SIGUSR1, signal.SIGPWR, signal.SIGRTMIN):
                with self.subTest(send=send.__name__, number=number):
                    self.assertEqual(self.received(send, number), [number])

    def test_program_that_makes_a_group_of_its_own(self):
        leave = ["python3", "-c", "import os, sys; os.setpgid(0, 0); os.execv(sys.argv[1], sys.argv[1:])"]
        self.assertEqual(self.received(os.killpg, signal.SIGINT, *leave), [signal.SIGINT])


class MemoryLimits(Case):
    def setUp(self):
        super().setUp()
        self.program = self.compile("fill_memory.c")

    def assert_same_room(self, *command):
        alone = int(self.run_program(*command).stdout)
        self.assertIn(alone, range(50, 201))
        for sampler in ("auto", "timer"):
            result = self.diagnose(*command, options=["--sampler", sampler])
            self.assertIn(int(self.output) - alone, range(3))
            self.assertEqual(region(result, "usleep")["calls"], 1)

    def test_limit_set_by_a_shell(self):
        for option in ("-v", "-S -v", "-d"):
            with self.subTest(option):
                self.assert_same_room("bash", "-c", f"ulimit {option} 200000; env {self.program}; true")

    def test_limit_set_by_the_program_itself(self):
        self.assert_same_room(self.program, "100")

    def test_limit_set_by_prlimit(self):
        self.assert_same_room("prlimit", f"--as={150 << 20}", self.program)

    def test_the_program_reads_the_limits_that_it_set(self):
        script = (
            "ulimit -v 300000; ulimit -S -v 200000; sh -c 'ulimit -S -v; ulimit -H -v; ulimit -v 100000; ulimit -v'"
        )
        self.unchanged("bash", "-c", script)
        self.assertEqual(self.output, "200000\n300000\n100000\n")

    @unittest.skipIf(resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] in range(8 << 20), "ulimit -l is under 8 MB")
    def test_locking_all_memory(self):
        self.unchanged(self.compile("lock_memory.c"))
        self.assertEqual(self.output, "0 -1\n")
