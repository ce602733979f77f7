"""Waits through sockets, signals, spin loops, libc's locks and the kernel lead to their causes, under each sampler."""

import socket
import threading
import time

from support import PROGRAMS, SAMPLERS, Case, needs_two_cores


def line_of(source, text):
    return next(n for n, line in enumerate((PROGRAMS / source).read_text().splitlines(), 1) if text in line)


def share(finding, result):
    return finding["gain_s"] / result["run"]["wall_s"]


class WaitCase(Case):
    def expect(self, source, ways, kind, function, gain=None):
        """Returns the first finding of each way to run the program, under each sampler."""
        program = self.compile(source)
        firsts = []
        for way in ways:
            for sampler in SAMPLERS:
                with self.subTest(way=way, sampler=sampler):
                    result = self.diagnose(program, *way.split(), options=["--sampler", sampler])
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
            for sampler in SAMPLERS:
                with self.subTest(way=way, sampler=sampler), self.given_the_cores():
                    findings = self.diagnose(program, way, options=["--sampler", sampler])["findings"]
                    self.assertEqual([one["kind"] for one in findings[:1]], ["lock_contention"])
                    self.assertIn(name, findings[0]["cause"]["object"])
                    self.assertEqual(findings[0]["symptom"]["function"], f"use_{way}")

    def test_a_spin_lock_that_is_always_free_is_no_wait(self):
        program = self.compile("waits/home_made.c")
        for sampler in SAMPLERS:
            result = self.diagnose(program, "apart", options=["--sampler", sampler])
            self.assertNotIn("lock", [wait["kind"] for wait in result["waits"] if wait["seconds"] > 0.02])

    def test_a_long_loop_that_keeps_its_state_in_memory_is_no_spin(self):
        program = self.compile("waits/long_loop.c", "-O0")
        for sampler in SAMPLERS:
            result = self.diagnose(program, options=["--sampler", sampler])
            self.assertNotIn("a spin loop", [row["name"] for row in result["regions"]])
            self.assertLess(next(row["seconds"] for row in result["core_time"] if row["use"] == "spinning"), 0.01)

    def test_a_thread_that_libc_starts_can_hold_a_lock(self):
        self.expect("waits/callback.c", [""], "lock_contention", "held_work")

    def test_time_in_the_kernel_goes_to_the_call_that_entered_it(self):
        program = self.compile("waits/in_kernel.c")
        for way, kind in {
            "wrapped": "blocking_call",
            "unwrapped": "load_imbalance",
            "inline": "load_imbalance",
        }.items():
            for sampler in SAMPLERS:
                with self.subTest(way=way, sampler=sampler):
                    result = self.diagnose(program, way, options=["--sampler", sampler])
                    self.assert_first(result, kind, "ask_kernel")


class Outside(Case):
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
        for way in ("read", "poll"):
            with self.subTest(way=way):
                port = self.serve_slowly()
                first = self.assert_first(self.diagnose(program, str(port), way), "blocking_call", "look_up")
                self.assertIn(f"127.0.0.1:{port}", first["summary"])


class Mapped(Case):
    def test_reading_a_mapped_file_is_io_on_that_file(self):
        if self.run_program("stat", "--file-system", "--format=%T", ".").stdout.strip() == "tmpfs":
            self.skipTest("files here are never read from a disk")
        result = self.diagnose(self.compile("waits/mapped.c"))
        faulting = [one for one in result["findings"] if one["cause"]["function"] == "touch_pages"]
        with self.given_the_cores():
            self.assertIn("table.bin", " ".join(one["summary"] for one in faulting))
