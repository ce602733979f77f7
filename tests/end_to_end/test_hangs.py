"""A hang is the headline however the run ends, and a program that merely waits is not called hung."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from support import CULPRIT, MPIS, PROGRAMS, Case, mpirun

# Well past the shortest wait that can be part of a hang.
STANDSTILL_S = 0.6
PATIENCE_S = 25


def cpu_time(process):
    return [(task / "schedstat").read_text().split()[0] for task in sorted(Path(f"/proc/{process}/task").iterdir())]


def cycle(result):
    """Each wait in the cycle: its function, its object, and the function in which the holder took that."""
    return sorted(
        (wait["site"]["function"], wait["object"], wait["taken_at"] and wait["taken_at"]["function"])
        for wait in result["hang"]["waits"]
        if wait["in_cycle"]
    )


LOCKS = [("restock", "orders", "ship"), ("ship", "stock", "restock")]


class Hangs(Case):
    def launch(self, name, *command, options=()):
        """Returns Culprit's process, and the id that the program prints once it has started."""
        process = self.start("diagnose", "--json", f"{name}.json", "-o", name, *options, "--", *command)
        return process, int(process.stdout.readline())

    def finish(self, name, process):
        process.wait(60)
        return json.loads((self.folder / f"{name}.json").read_text())

    def interrupt(self, commands, number=signal.SIGTERM, options=()):
        """Runs the commands side by side until they stand still, and signals each one's group."""
        running = {name: self.launch(name, *command, options=options)[0] for name, command in commands.items()}
        time.sleep(STANDSTILL_S)
        for process in running.values():
            os.killpg(process.pid, number)
        for process in running.values():
            # Open MPI's launcher may stall in its clean-up, and is then to be interrupted twice in quick succession.
            try:
                process.wait(PATIENCE_S)
            except subprocess.TimeoutExpired:
                for _ in range(2):
                    os.killpg(process.pid, number)
                    time.sleep(0.2)
        return {name: self.finish(name, process) for name, process in running.items()}

    def each_way(self, *ways, **how):
        program = self.compile("hangs.c")
        return self.interrupt({way: [program, way] for way in ways}, **how)

    def test_timeout_inside_the_command(self):
        program = self.compile("hangs.c")
        script = f"timeout 1.5 {program} locks; true"
        for sampler in ("auto", "timer"):
            with self.subTest(sampler):
                options = ["--sampler", sampler, "--fail-above", "90%", "--html", "page.html"]
                result = self.diagnose("sh", "-c", script, options=options, status=1)
                self.assertEqual((result["verdict"], result["hang"]["kind"]), ("hung", "deadlock"))
                self.assertEqual(cycle(result), LOCKS)
                self.assertEqual(result["gate"], {"passed": False, "reason": "the program hung."})
        explained = self.culprit("explain").stdout
        for text in (self.report, explained):
            self.assertRegex(" ".join(text.split()), r"^sh -c .{,60} hung\. Deadlock")
            self.assertIn("| pthread_mutex_lock(&orders);", text)
            self.assertEqual(text.count("Deadlock"), 1)
        page = (self.folder / "page.html").read_text()
        self.assertRegex(page, r'"opening":\[\{[^}]*hung\. Deadlock')

    def test_cycles(self):
        expected = {
            "locks": LOCKS,
            "beside_ticks": LOCKS,
            "read_write": [("browse", "stock", "reprice"), ("reprice", "catalogue", "browse")],
            "self": [("take_stock", "stock", "take_stock")],
            "self_with_handler": [("take_stock", "stock", "take_stock")],
            "join_with_lock": [("join_with_lock", "thread 1", None), ("take_stock", "stock", "take_stock")],
        }
        for way, result in self.each_way(*expected).items():
            with self.subTest(way):
                self.assertEqual(result["verdict"], "hung")
                self.assertEqual(cycle(result), expected[way])

    def test_stuck_threads(self):
        expected = {
            "holder_ended": ("take_stock", "ended without releasing it"),
            "forked_with_lock": ("take_stock", "the mutex stock"),
            "lost_wake_up": ("await_news", "the condition has_news"),
            "lost_wake_up_beside_ticks": ("await_news", "the condition has_news"),
            "short_barrier": ("attend", "the barrier roll_call"),
        }
        for way, result in self.each_way(*expected, number=signal.SIGINT).items():
            with self.subTest(way):
                self.assertEqual(result["verdict"], "hung")
                self.assertEqual(result["hang"]["kind"], "stuck")
                wait = result["hang"]["waits"][0]
                self.assertEqual(wait["site"]["function"], expected[way][0])
                self.assertIn(expected[way][1], wait["text"])

    def test_waiting_is_no_hang(self):
        ways = (
            "idle_pool",
            "idle_processes",
            "sleeper",
            "slow_holder",
            "until_signal",
            "timed_condition",
            "timed_futex",
        )
        results = self.each_way(*ways) | {"daemons": self.diagnose("./hangs", "daemons")}
        for way, result in results.items():
            with self.subTest(way):
                self.assertIsNone(result["hang"])
                self.assertNotEqual(result["verdict"], "hung")

    def test_locks_whose_takings_were_folded(self):
        process, program = self.launch("run", self.compile("hangs.c"), "hot_locks")
        used = None
        while used != (used := cpu_time(program)):
            time.sleep(STANDSTILL_S)
        os.kill(program, signal.SIGKILL)
        self.assertEqual([name for _, name, _ in cycle(self.finish("run", process))], ["orders", "stock"])

    def test_window_that_ends_in_a_hang(self):
        process, _ = self.launch("run", self.compile("hangs.c"), "locks", options=["--for", "1.5s"])
        self.assertEqual(cycle(self.finish("run", process)), LOCKS)

    def test_culprit_is_killed_too(self):
        process, _ = self.launch("run", self.compile("hangs.c"), "lost_wake_up")
        time.sleep(2 * STANDSTILL_S)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        self.assertEqual(self.read("run")["verdict"], "hung")

    def test_python_that_ctrl_c_ends(self):
        results = self.interrupt({"run": [sys.executable, str(PROGRAMS / "hang.py")]}, signal.SIGINT)
        self.assertEqual(results["run"]["verdict"], "hung")

    def test_attached(self):
        program = self.compile("hangs.c")
        for way, is_hung in (("locks", True), ("short_barrier", True), ("idle_pool", False), ("timed_futex", False)):
            with self.subTest(way), subprocess.Popen([program, way], stdout=subprocess.PIPE) as subject:
                try:
                    subject.stdout.readline()
                    time.sleep(0.2)
                    done = self.run_program(
                        CULPRIT, "diagnose", "--json", "-", "--pid", str(subject.pid), "--for", "1s"
                    )
                finally:
                    subject.kill()
                result = json.loads(done.stdout)
                self.assertEqual(result["verdict"] == "hung", is_hung)
                if way == "locks":
                    self.assertEqual(cycle(result), [(function, lock, None) for function, lock, _ in LOCKS])

    def test_openmp(self):
        for compiler in ("gcc", "clang"):
            program = self.compile("openmp/hangs.c", "-fopenmp", compiler=compiler)
            results = self.interrupt({f"{compiler}-{way}": [program, way] for way in ("lock_at_barrier", "idle")})
            with self.subTest(compiler):
                self.assertIsNone(results[f"{compiler}-idle"]["hang"])
                hang = results[f"{compiler}-lock_at_barrier"]["hang"]
                self.assertEqual(sorted(wait["call"] for wait in hang["waits"]), ["omp barrier", "omp_set_lock"])

    def test_mpi(self):
        calls = {
            "each_other": ["MPI_Recv", "MPI_Recv"],
            "any_source": ["MPI_Recv"],
            "no_sender": ["MPI_Finalize", "MPI_Recv"],
            "slow_sender": None,
        }
        for kind in MPIS:
            program = self.compile("mpi/hangs.c", compiler=f"mpicc.{kind}")
            for way, expected in calls.items():
                with self.subTest(kind, way=way):
                    name = f"{kind}-{way}"
                    hang = self.interrupt({name: [*mpirun(2, kind), program, way]}, signal.SIGINT)[name]["hang"]
                    self.assertEqual(hang and sorted(wait["call"] for wait in hang["waits"]), expected)
