"""Children are followed, and a run that ends badly is still diagnosed."""

import os
import resource
import signal
import time
from pathlib import Path

from support import CULPRIT, Case, example, longest_on_path, needs_two_cores, region, warnings

WAYS = "fork raw-fork exec vfork spawn failed-exec chain empty-environment clearenv".split()


def wait_until_blocked(process):
    """Until every thread has been asleep for a while."""
    quiet = 0
    while quiet < 10:
        states = [
            (task / "stat").read_text().rsplit(")")[-1].split()[0] for task in Path(f"/proc/{process}/task").iterdir()
        ]
        quiet = quiet + 1 if set(states) == {"S"} else 0
        time.sleep(0.04)


class Children(Case):
    def test_every_way_to_start_a_child(self):
        program = self.compile("children.c")
        for way in WAYS:
            with self.subTest(way=way):
                for result in self.unchanged(program, way):
                    self.assertEqual(self.output, "child status 7\n")
                    self.assertEqual(result["run"]["locations"], 2)
                    self.assertEqual(longest_on_path(result), "child_work")
                    self.assertGreaterEqual(region(result, "usleep")["calls"], 1)

    @needs_two_cores
    def test_shell_wrapper(self):
        result = self.diagnose("sh", "-c", f"cd /; {example('early_excess')}; exit 5", status=5)
        self.assert_first(result, "load_imbalance", "refine_mesh")
        self.assertEqual(result["run"]["exit_status"], 5)

    @needs_two_cores
    def test_a_build_whose_longest_job_starts_last(self):
        self.compile("one_job.c")
        jobs = "".join(f"build {name}: job\n" for name in "abcd") + "build e: job\n  size = long\n"
        self.write("build.ninja", "rule job\n  command = exec ./one_job $size\n" + jobs)
        self.assert_first(self.diagnose("ninja", "-j2"), "load_imbalance", "long_job")

    def test_daemon_outlives_its_parent(self):
        script = "(while [ ! -e go ]; do sleep 0.1; done; echo alive) & sleep 0.1"
        process = self.start("diagnose", "--json", "result.json", "--", "sh", "-c", script)
        self.assertEqual(process.wait(60), 0)
        self.assertIn("outlived", warnings(self.result()))
        (self.folder / "go").touch()
        self.assertEqual(process.stdout.readline(), "alive\n")

    def test_descriptors_folder_signals_and_no_eintr(self):
        for result in self.unchanged(self.compile("rude.c")):
            self.assertEqual(self.output, "0\n1\n1 urgent, 0 interrupted, next descriptor 3\n")
            self.assertEqual(region(result, "usleep")["calls"], 300)
            self.assertGreater(region(result, "work_and_wait")["exclusive_s"], 0)

    def test_inherited_state_is_unchanged(self):
        self.unchanged("sh", "-c", "ls /proc/$$/fd; ulimit -n; umask; grep -E '^Sig(Blk|Ign)' /proc/self/status")

    def test_thousands_of_threads_with_small_stacks(self):
        for result in self.unchanged(self.compile("many_threads.c")):
            self.assertEqual(self.output, "3000\n")
            self.assertGreater(result["run"]["locations"], 2900)

    def test_no_thread_is_lost_while_the_launcher_stands_still(self):
        script = f"kill -STOP $PPID; {self.compile('many_threads.c')}; kill -CONT $PPID"
        result = self.diagnose("sh", "-c", script, options=["--sampler", "timer"])
        self.assertEqual(result["run"]["locations"], 3002)


@needs_two_cores
class BadEnds(Case):
    def start_bad_end(self, ending, *command):
        process = self.start(*command, "--", self.compile("bad_end.c"), ending)
        return process, int(process.stdout.readline().split()[1])

    def assert_partial(self, result):
        self.assertFalse(result["run"]["complete"])
        self.assert_first(result, "load_imbalance", "extra_work")

    def test_crash(self):
        self.assert_partial(self.diagnose(self.compile("bad_end.c"), "crash", status=128 + signal.SIGSEGV))

    def test_signal_to_the_group_or_to_culprit_alone(self):
        for send, number in ((os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)):
            process, _ = self.start_bad_end("go-on", "diagnose", "--json", "result.json")
            send(process.pid, number)
            self.assertEqual(process.wait(60), 128 + number)
            self.assert_partial(self.result())

    def test_sigkill_takes_the_launcher_too(self):
        process, _ = self.start_bad_end("go-on", "record", "-o", "killed")
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        result = self.read("killed")
        self.assert_partial(result)
        self.assertGreaterEqual(region(result, "pthread_barrier_wait")["calls"], 79)
        self.assertIsNone(result["run"]["exit_status"])

    def test_deadlock_says_who_waits_for_whom(self):
        for number in (signal.SIGINT, signal.SIGKILL):
            process, program = self.start_bad_end("deadlock", "record", "-o", f"stuck{number}")
            wait_until_blocked(program)
            os.killpg(process.pid, number)
            process.wait()
            text = warnings(self.read(f"stuck{number}"))
            self.assertIn("Deadlock", text)
            self.assertRegex(text, r"Thread 1 [^,]* at transfer [^,]* accounts\[1\], which thread 2 holds")
            self.assertRegex(text, r"Thread 2 [^,]* at transfer [^,]* accounts\[0\], which thread 1 holds")

    def test_window_leaves_the_program_running(self):
        process, program = self.start_bad_end(
            "go-on", "diagnose", "--json", "result.json", "--delay", "0.3s", "--for", "1s"
        )
        self.assertEqual(process.wait(60), 0)
        os.kill(program, 0)
        self.assertTrue(self.result()["run"]["complete"])
        self.assert_first(self.result(), "load_imbalance", "extra_work")
        self.assertGreater(self.result()["run"]["wall_s"], 0.5)


class FullDisk(Case):
    def test_file_size_limit(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

        done = self.culprit("record", "-o", "small", "--", example("guilty_lock"), preexec_fn=limit)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("cannot reserve space", " ".join(done.stderr.split()))

    def test_nothing_can_be_written(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

        done = self.culprit("diagnose", "-o", "none", "--", "sh", "-c", "sleep 0.3; echo ran; exit 4", preexec_fn=limit)
        self.assertEqual((done.returncode, done.stdout), (4, "ran\n"), done.stderr)
        self.assertIn("stopped early", done.stderr)

    def test_disk_fills_during_the_run(self):
        if self.run_program("unshare", "-rm", "true").returncode != 0:
            self.skipTest("no private mounts here")
        program = f"cat /dev/zero > ../disk/ballast; {example('tiny_requests')} && echo finished"
        script = "mkdir disk; mount -t tmpfs -o size=8m none disk; mkdir work; cd work; "
        script += f'"$0" record -o ../disk/run -- sh -c "{program}"'
        done = self.run_program("unshare", "-rm", "sh", "-c", script, CULPRIT)
        self.assertEqual((done.returncode, done.stdout), (0, "finished\n"), done.stderr)
        self.assertIn("stopped early: No space left", " ".join(done.stderr.split()))
