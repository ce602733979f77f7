"""Work that perf events do not follow by themselves: under a daemon, and on other cores than Culprit's own."""

import os
import pty
import shutil
import subprocess
import sys
import unittest

from support import CULPRIT, PROGRAMS, Case, mpirun, needs_two_cores, region, warnings

STAND_IN = str(PROGRAMS / "handed_over.py")
needs_first_two_cores = unittest.skipUnless({0, 1} <= os.sched_getaffinity(0), "cores 0 and 1 are not both allowed")


def functions(rows, field="function"):
    return [row[field] for row in rows]


@needs_two_cores
class Launchers(Case):
    def client(self, name=None):
        """Starts the daemon, and returns the words that hand one task to it. `name` is the client's program."""
        daemon = subprocess.Popen(
            [sys.executable, STAND_IN, "serve", "socket"], cwd=self.folder, env=self.environment, stdout=subprocess.PIPE
        )
        self.addCleanup(daemon.communicate)
        self.addCleanup(daemon.kill)
        daemon.stdout.readline()
        python = shutil.copy(sys.executable, self.folder / name) if name else sys.executable
        return [str(python), STAND_IN, "run", "socket", "1"]

    def assert_imbalance(self, result):
        """Other programs on the machine can take the blame from the heavy share, but not its place on the path."""
        self.assertIn("heavy_share", functions(result["critical_path"]), self.report)
        self.assertIn("heavy_share", functions(result["blame"]), self.report)
        self.assertNotEqual(result["verdict"], "clear", self.report)
        self.assertNotIn("blocking_call", [finding["kind"] for finding in result["findings"]], self.report)
        self.assertNotIn("no samples", warnings(result))

    def test_threads_under_srun(self):
        command = [*self.client("srun"), self.compile("uneven_pair.c")]
        result = self.diagnose(*command, options=["--fail-above", "4%"], status=1)
        self.assert_imbalance(result)
        self.assertCountEqual(result["run"]["location_names"], ["the main thread", "thread 1", "thread 2"])

    def test_any_daemon_in_the_middle_of_a_script(self):
        script = f"/bin/true; {' '.join(self.client())} {self.compile('uneven_pair.c')}; /bin/true"
        result = self.diagnose("sh", "-c", script)
        self.assert_imbalance(result)

    def test_ranks_under_srun(self):
        program = self.compile("mpi/troubles.c", compiler="mpicc.openmpi")
        result = self.diagnose(*self.client("srun"), *mpirun(2), program, "abort", status=3)
        self.assertEqual(result["run"]["location_names"], ["rank 0", "rank 1"])
        self.assertIn("prepare", functions(result["regions"], "name"))

    def test_mpirun_is_not_the_program(self):
        result = self.diagnose(*mpirun(1), "--bind-to", "none", self.compile("uneven_pair.c"))
        self.assert_imbalance(result)
        self.assertCountEqual(result["run"]["location_names"], ["the main thread", "thread 1", "thread 2"])

    def test_rank_that_is_run_with_no_launcher(self):
        result = self.diagnose(self.compile("mpi/troubles.c", compiler="mpicc.openmpi"))
        self.assertEqual(result["run"]["ranks"], 1)
        self.assertNotIn("ranks were not recorded", warnings(result))

    def test_pool_that_is_killed_after_its_work(self):
        script = "import multiprocessing as m\nwith m.Pool(2) as pool: pool.map(sum, [range(10**7)] * 4)"
        result = self.diagnose(sys.executable, "-c", script)
        self.assertIsNone(result["hang"])
        self.assertNotIn("processes that were killed", warnings(result))

    def test_work_that_is_out_of_sight_passes_no_gate(self):
        """A static task loads no runtime, and so is as invisible as one on another host."""
        hidden = self.compile("uneven_pair.c", "-static")
        client = self.client("srun")
        for program, words in ((client[0], "ranks were not recorded"), (sys.executable, "")):
            with self.subTest(program):
                script = f"{program} {' '.join(client[1:])} {hidden}; true"
                result = self.diagnose("sh", "-c", script, options=["--fail-above", "30%"], status=1)
                self.assertNotEqual(result["verdict"], "clear")
                self.assertIn(words, warnings(result))

    def test_client_of_something_unrecorded_is_not_clear(self):
        waiting = "import select; select.select([0], [], [], 1.5)"
        reading, writing = os.pipe()
        self.addCleanup(os.close, reading)
        self.addCleanup(os.close, writing)
        self.culprit("diagnose", "--json", "result.json", "--", sys.executable, "-c", waiting, stdin=reading)
        self.assertEqual(self.result()["verdict"], "unexplained")
        self.assertIn("only waited for something outside", warnings(self.result()))

    def test_work_that_the_command_does_not_wait_for(self):
        script = f"{self.compile('bad_end.c')} go-on > said & until [ -s said ]; do sleep 0.1; done; kill $!; wait"
        result = self.diagnose("sh", "-c", script, options=["--fail-above", "99%"], status=1)
        self.assertIn("processes that were killed", warnings(result))
        self.assertIsNone(result["hang"])

    @needs_first_two_cores
    def test_cores_outside_our_own_mask(self):
        program = self.compile("uneven_pair.c")
        for command, cores in (
            (["taskset", "-c", "1", program], 1),
            (["taskset", "-c", "0,1", program], 2),
            ([program, "pin"], 2),
        ):
            with self.subTest(command):
                done = self.run_program(
                    "taskset", "-c", "0", CULPRIT, "diagnose", "--json", "result.json", "--", *command
                )
                result, self.report = self.result(), done.stderr
                self.assertEqual(result["run"]["cores"], cores)
                self.assertIn("heavy_share", functions(result["critical_path"]))
                self.assertIsNotNone(region(result, "light_share"))
                if cores == 2:
                    self.assert_imbalance(result)

    @needs_first_two_cores
    def test_rank_that_leaves_its_launchers_core(self):
        self.environment |= {"PMI_RANK": "0", "PMI_SIZE": "2"}
        program = self.compile("uneven_pair.c")
        self.run_program("taskset", "-c", "0", CULPRIT, "record", "-o", "run", "--", "taskset", "-c", "1", program)
        self.assertIn("heavy_share", functions(self.read("run")["critical_path"]))

    def test_cpu_time_without_samples_is_not_conclusive(self):
        options = ["--sampler", "timer", "--fail-above", "99%"]
        result = self.diagnose(self.compile("uneven_pair.c"), "deaf", options=options, status=1)
        self.assertFalse(result["conclusive"])
        self.assertIn("CPU time has no samples", warnings(result))

    def test_interactive_slurm_shell(self):
        """Steps that are started from `srun --pty bash` inherit its port. Only the shell reads a terminal."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        self.environment |= {"SLURM_PTY_PORT": "40000", "SLURM_STEP_NUM_TASKS": "2"}
        task = 'export SLURM_TASK_PID=$$ SLURM_PROCID=$1; "$0" record -o $2 -- true; true'
        for number in "01":
            self.run_program("sh", "-c", task, CULPRIT, number, "step", input="")
        self.assertEqual(sorted(path.name for path in (self.folder / "step").iterdir()), ["rank-0", "rank-1"])
        self.run_program("sh", "-c", task, CULPRIT, "0", "shell", stdin=theirs)
        self.assertTrue((self.folder / "shell" / "recording.json").exists())
