"""Waits through sockets, signals, spin loops, libc's locks and the kernel lead to their causes, with perf or not."""

import functools
import itertools
import os
import socket
import subprocess
import threading
import time

from support import PROGRAMS, Case, needs_two_cores


def line_of(source, text):
    return next(n for n, line in enumerate((PROGRAMS / source).read_text().splitlines(), 1) if text in line)


def two_cores():
    return ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))


def share(finding, result):
    return finding["gain_s"] / result["run"]["wall_s"]


class WaitCase(Case):
    def setUp(self):
        super().setUp()
        self.systems = {"allowed": [], "refused": [self.compile("refuse_perf.c")]}

    def attach_to(self, *command):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as program:
            done = self.culprit("diagnose", "--pid", str(program.pid), "--json", "result.json")
        self.assertEqual(done.returncode, 0, done.stderr)
        return self.result()

    def expect(self, source, ways, kind, function, gain=None):
        """Returns the first finding of each way to run the program, on each system."""
        program = self.compile(source)
        firsts = []
        for way in ways:
            for perf, inside in self.systems.items():
                with self.subTest(way=way, perf=perf):
                    result = self.diagnose(program, *way.split(), inside=inside)
                    first = self.assert_first(result, kind, function)
                    self.assertEqual(first["cause"]["line"], line_of(source, f" {function}("))
                    with self.given_the_cores():
                        self.assertAlmostEqual(share(first, result), gain or share(first, result), delta=0.1)
                    firsts.append(first)
        return firsts


@needs_two_cores
class Channels(WaitCase):
    def test_a_wait_leads_to_the_process_that_ends_it(self):
        ways = ["tcp read", "tcp epoll", "unix poll", "pair select", "pipe epoll", "eventfd read", "eventfd epoll"]
        self.expect("waits/channels.c", ways, "load_imbalance", "extra_work", 0.3)

    def test_a_wait_for_a_signal_leads_to_its_sender(self):
        self.expect("waits/channels.c", ["signal sigwait", "signal poll"], "load_imbalance", "extra_work", 0.3)

    def test_a_pipe_with_several_readers_leads_to_its_writer(self):
        self.expect("waits/shared_pipe.c", [""], "slow_stage", "make_job")

    def test_attached_the_other_end_is_inferred(self):
        program = self.compile("waits/channels.c", "-DSCALE=2")
        for way in ("tcp epoll", "unix poll", "pair select", "pipe read", "eventfd read", "signal sigwait"):
            with self.subTest(way=way):
                result = self.attach_to(program, *way.split())
                first = self.assert_first(result, "load_imbalance", "extra_work")
                self.assertEqual(first["evidence"], "inferred")
                with self.given_the_cores():
                    self.assertAlmostEqual(share(first, result), 0.3, delta=0.12)
        self.assert_first(self.attach_to(self.compile("waits/shared_pipe.c")), "slow_stage", "make_job")


@needs_two_cores
class Unwrapped(WaitCase):
    def test_a_spinning_barrier_leads_to_the_late_thread(self):
        for first in self.expect("waits/home_made.c", ["barrier"], "load_imbalance", "extra_work", 0.33):
            self.assertEqual(first["symptom"]["function"], "cross_barrier")

    def test_home_made_locks_lead_to_their_holders_and_say_that_those_are_inferred(self):
        ways = ["ticket", "swap", "test", "futex"]
        for first in self.expect("waits/home_made.c", ways, "lock_contention", "held_work"):
            self.assertEqual(first["evidence"], "inferred")

    def test_a_lock_inside_libc_is_named_for_what_it_guards(self):
        program = self.compile("waits/inside_libc.c")
        guarded = {"stream": "stdio", "rand": "rand", "zone": "time zone", "arena": "arenas", "loader": "loader"}
        for way, name in guarded.items():
            for perf, inside in self.systems.items():
                with self.subTest(way=way, perf=perf), self.given_the_cores():
                    findings = self.diagnose(program, way, inside=inside)["findings"]
                    self.assertEqual([one["kind"] for one in findings[:1]], ["lock_contention"])
                    self.assertIn(name, findings[0]["cause"]["object"])
                    self.assertEqual(findings[0]["symptom"]["function"], f"use_{way}")

    def test_a_spin_lock_that_is_always_free_is_no_wait(self):
        program = self.compile("waits/home_made.c")
        for perf, inside in self.systems.items():
            result = self.diagnose(program, "apart", inside=inside)
            self.assertNotIn("lock", [wait["kind"] for wait in result["waits"] if wait["seconds"] > 0.02])

    def test_a_long_loop_that_keeps_its_state_in_memory_is_no_spin(self):
        program = self.compile("waits/long_loop.c", "-O0")
        for perf, inside in self.systems.items():
            result = self.diagnose(program, inside=inside)
            self.assertNotIn("a spin loop", [row["name"] for row in result["regions"]])
            self.assertLess(next(row["seconds"] for row in result["core_time"] if row["use"] == "spinning"), 0.01)

    def test_adding_up_flags_again_and_again_is_a_spin(self):
        result = self.diagnose(self.compile("waits/flag_sums.c"), inside=["taskset", "-c", two_cores()])
        uses = {row["use"]: row["seconds"] for row in result["core_time"]}
        with self.given_the_cores():
            self.assertLess(uses["work"], 0.2 * uses["spinning"])

    def test_a_thread_that_libc_starts_can_hold_a_lock(self):
        self.expect("waits/callback.c", [""], "lock_contention", "held_work")

    def test_attached_such_a_thread_is_no_member_of_a_team(self):
        self.assert_first(self.attach_to(self.compile("waits/callback.c")), "lock_contention", "held_work")

    def test_time_in_the_kernel_goes_to_the_call_that_entered_it(self):
        program = self.compile("waits/in_kernel.c")
        for way, kind in {
            "wrapped": "blocking_call",
            "unwrapped": "load_imbalance",
            "inline": "load_imbalance",
            "inline apart": "load_imbalance",
        }.items():
            for perf, inside in self.systems.items():
                with self.subTest(way=way, perf=perf):
                    result = self.diagnose(program, *way.split(), inside=inside)
                    self.assert_first(result, kind, "ask_kernel")

    def test_attached_time_in_the_kernel_is_not_blamed_on_the_code_around_it(self):
        result = self.attach_to(self.compile("waits/in_kernel.c"), "unwrapped")
        self.assert_first(result, "load_imbalance", "(kernel)")

    def test_attached_a_lock_inside_libc_is_named_too(self):
        findings = self.attach_to(self.compile("waits/inside_libc.c"), "stream")["findings"]
        with self.given_the_cores():
            self.assertIn("stdio", findings[0]["cause"]["object"] if findings else "")


class Outside(WaitCase):
    def serve_slowly(self):
        """Returns the port of a service that takes 20 ms for each answer."""
        listener = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(listener.close)

        def serve():
            with listener.accept()[0] as connection:
                while connection.recv(1):
                    time.sleep(0.02)
                    connection.send(b"k")

        threading.Thread(target=serve, daemon=True).start()
        return listener.getsockname()[1]

    def test_a_slow_service_is_a_finding_with_its_address(self):
        program = self.compile("waits/client.c")
        diagnoses = {
            "launched": self.diagnose,
            "perf refused": functools.partial(self.diagnose, inside=self.systems["refused"]),
            "attached": self.attach_to,
        }
        for way, (how, diagnose) in itertools.product(("read", "poll"), diagnoses.items()):
            with self.subTest(way=way, how=how):
                port = self.serve_slowly()
                first = self.assert_first(diagnose(program, str(port), way), "blocking_call", "look_up")
                self.assertIn(f"127.0.0.1:{port}", first["summary"])


class Mapped(WaitCase):
    def test_reading_a_mapped_file_is_io_on_that_file(self):
        if self.run_program("stat", "--file-system", "--format=%T", ".").stdout.strip() == "tmpfs":
            self.skipTest("files here are never read from a disk")
        program = self.compile("waits/mapped.c")
        for perf, inside in self.systems.items():
            with self.subTest(perf=perf), self.given_the_cores():
                findings = self.diagnose(program, inside=inside)["findings"]
                faulting = [one for one in findings if one["cause"]["function"] == "touch_pages"]
                self.assertIn("table.bin", " ".join(one["summary"] for one in faulting))
