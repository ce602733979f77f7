"""Culprit measures less to stay within its budget, reads a large recording by windows, and still tells the truth.
What it costs is for benchmarks/budget.py to say."""

import json
import os
import signal
import time

from support import BUILD, CULPRIT, Case, mpirun, needs_two_cores, region, warnings


def benchmark(name):
    return str(BUILD / "benchmarks" / name)


@needs_two_cores
class Messages(Case):
    def setUp(self):
        super().setUp()
        self.command = [*mpirun(2), self.compile("rapid_messages.c", compiler="mpicc.openmpi")]

    def test_windows_have_exact_totals_between_them(self):
        result = self.diagnose(*self.command, "1")
        run = result["run"]
        self.assertEqual((run["messages"], run["lost_records"]), (int(self.output), 0))
        calls = region(result, "MPI_Send")["calls"] + region(result, "MPI_Recv")["calls"]
        # Rapid calls between windows count for the site of the next one that is timed, which may be another function.
        self.assertAlmostEqual(calls, 2 * run["messages"], delta=run["messages"] / 50)
        self.assertAlmostEqual(sum(use["seconds"] for use in result["core_time"]), run["cores"] * run["wall_s"], 4)
        self.assert_first(result, "fine_granularity", "exchange")
        with self.given_the_cores():
            self.assertEqual(run["overhead_method"], "measured")
            self.assertIn("in detail", warnings(result))

    def test_the_budget_moves_within_one_run(self):
        def recorded(budget):
            result = self.diagnose(*self.command, "0.6", options=["--max-overhead", budget, "--memory-limit", "2G"])
            self.assertEqual(result["search"]["runs"], 1)
            return result["search"]["data_bytes"] / result["run"]["messages"]

        tight, loose = recorded("1%"), recorded("100%")
        with self.given_the_cores():
            self.assertLess(tight, loose / 3)

    def test_one_stall_among_millions_of_messages_is_in_the_totals(self):
        result = self.diagnose(*self.command, "2", "stall")
        self.assertEqual((result["run"]["complete"], result["hang"]), (True, None))
        # It lasts half a second by the clock, of which other programs may take most.
        with self.given_the_cores():
            self.assertGreater(region(result, "rebuild_table")["inclusive_s"], 0.25)

    def test_a_hang_that_begins_between_windows_is_the_headline(self):
        process = self.start("diagnose", "--json", "result.json", "--", *self.command, "1", "hang")
        rank = int(process.stdout.readline())
        time.sleep(1)
        os.kill(rank, signal.SIGKILL)
        process.wait(60)
        result = self.result()
        self.assertEqual(result["verdict"], "hung")
        self.assertEqual({wait["site"]["function"] for wait in result["hang"]["waits"]}, {"await_nothing", "exchange"})

    def test_launchers_of_one_job_keep_the_same_windows(self):
        done = self.run_program(*mpirun(2), CULPRIT, "record", "-o", "job", "--", self.command[-1], "2")
        self.assertEqual(done.returncode, 0, done.stderr)
        result = self.read("job")
        self.assertEqual(result["run"]["messages"], int(done.stdout))
        self.assert_first(result, "fine_granularity", "exchange")


class Windows(Case):
    def test_windows_keep_the_totals_and_the_phase_of_a_late_fault(self):
        self.assertEqual(self.culprit("record", "-o", "run", "--", benchmark("late_fault"), "6").returncode, 0)
        whole, part = self.read("run", "--memory-limit", "2G"), self.read("run", "--memory-limit", "64M")
        self.assertEqual(whole["run"]["coverage"], 1)
        for name in ("pthread_barrier_wait", "usleep"):
            self.assertEqual(region(part, name)["calls"], region(whole, name)["calls"])
        with self.given_the_cores():
            self.assertLess(part["run"]["coverage"], 0.5)
            first = self.assert_first(part, "load_imbalance", "refine_cells")
            self.assertAlmostEqual(first["when"]["from_s"], 4, delta=0.5)
            self.assertGreater(first["when"]["to_s"], 5.5)
            self.assertAlmostEqual(first["gain_s"], whole["findings"][0]["gain_s"], delta=0.2)

    def test_threads_that_live_between_windows_are_left_out(self):
        self.assertEqual(self.culprit("record", "-o", "run", "--", benchmark("request_threads"), "4000").returncode, 0)
        whole, part = self.read("run", "--memory-limit", "2G"), self.read("run", "--memory-limit", "64M")
        self.assertEqual((whole["run"]["locations"], part["run"]["complete"], part["hang"]), (4001, True, None))
        self.assertLess(part["run"]["locations"], 2000)
        self.assertEqual(region(part, "pthread_join")["calls"], 4000)


class Records(Case):
    def test_starting_python_ranks_loses_none_and_shows_nothing_of_culprits(self):
        result = self.diagnose(*mpirun(2), "/usr/bin/python3", "-c", "from mpi4py import MPI; import numpy")
        self.assertEqual(result["run"]["overhead_method"], "estimated")
        self.assertEqual([row["name"] for row in result["regions"] if "culprit::" in row["name"]], [])
        with self.given_the_cores():
            self.assertEqual(result["run"]["lost_records"], 0)

    def test_sixteen_busy_threads_lose_none(self):
        result = self.diagnose(benchmark("barriers"), "4000", "16", "20")
        self.assertEqual(region(result, "pthread_barrier_wait")["calls"], 64000)
        self.assertEqual(result["run"]["lost_records"], 0)

    def test_unbound_ranks_pin_no_ring_for_each_core(self):
        self.environment.update(
            OMPI_COMM_WORLD_RANK="0", OMPI_COMM_WORLD_SIZE="4096", OMPI_COMM_WORLD_LOCAL_SIZE="4096"
        )
        done = self.culprit("record", "-o", "job", "--", "sh", "-c", "grep -c perf_event /proc/$PPID/maps")
        self.assertEqual(done.stdout, "0\n")
        self.assertEqual(
            json.loads((self.folder / "job/rank-0/recording.json").read_text())["plan"]["sampler"], "timer"
        )


class BriefPrograms(Case):
    def preloads(self, script, *options):
        result = self.diagnose("sh", "-c", f"for _ in $(seq 400); do {script}; done", options=options)
        return result, (self.folder / "seen").read_text().count("libculprit-runtime")

    def test_most_of_their_runs_go_without_the_runtime(self):
        result, preloads = self.preloads("env >>seen")
        self.assertNotIn("did not record", warnings(result))
        self.assertNotIn("page_faults", [finding["kind"] for finding in result["findings"][:1]])
        self.assertEqual((self.folder / "seen").read_text().count("\nPATH="), 400)
        if result["run"]["sampler"] == "perf":
            self.assertLess(preloads, 200)

    def test_but_not_under_the_timer(self):
        self.assertEqual(self.preloads("env >>seen", "--sampler", "timer")[1], 400)

    def test_nor_if_they_use_a_pipe(self):
        self.assertEqual(self.preloads("env | cat >>seen")[1], 400)
