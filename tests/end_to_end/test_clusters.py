"""One launcher for each rank, clocks that differ, and ranks that are missed."""

import contextlib
import json
import os
import signal
import subprocess
import time
import unittest

from support import CULPRIT, Case, example, mpirun, needs_two_cores, warnings


def shifted(seconds):
    return ["unshare", "--map-current-user", "--time", "--monotonic", str(seconds), "--fork"]


# Ranks in different user namespaces may not read one another's memory.
COPYING = ["--mca", "btl_vader_single_copy_mechanism", "none"]
needs_time_namespaces = unittest.skipIf(
    subprocess.run([*shifted(1), "true"], capture_output=True).returncode != 0, "time namespaces are refused"
)


@needs_two_cores
class Clusters(Case):
    def check(self, result):
        finding = self.assert_first(result, "load_imbalance", "sort_particles")
        self.assertEqual(finding["cause"]["locations"], [1])
        self.assertEqual((result["run"]["messages"], result["run"]["unmatched_messages"]), (40, 0))
        self.assertIn("late_receiver", [wait["kind"] for wait in result["waits"][:2]])
        self.assertLess(result["run"]["wall_s"], 100)
        self.assertTrue(result["run"]["complete"])

    def record_ranks(self, first=(), second=()):
        rank = [CULPRIT, "record", "-o", "run", "--", example("late_receiver")]
        done = self.run_program(*mpirun(1), *COPYING, *first, *rank, ":", "-n", "1", *second, *rank)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def test_each_rank_records_into_one_folder(self):
        self.assertEqual(self.record_ranks().stderr.count("culprit diagnose run\n"), 1)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["run"])
        self.check(self.read("run"))

    def test_slurm_and_hydra_name_the_rank(self):
        self.run_program(*mpirun(2, "mpich"), CULPRIT, "record", "-o", "run", "--", "true")
        step = {"SLURM_PROCID": "7", "SLURM_STEP_NUM_TASKS": "8"}
        self.culprit("record", "-o", "run", "--", "true", env=self.environment | step)
        self.assertEqual(sorted(path.name for path in (self.folder / "run").iterdir()), ["rank-0", "rank-1", "rank-7"])
        self.culprit("record", "-o", "batch", "--", "true", env=self.environment | {"SLURM_PROCID": "0"})
        self.assertTrue((self.folder / "batch" / "recording.json").exists())

    def test_ranks_never_share_the_store(self):
        for command in ("record", "diagnose"):
            done = self.run_program(*mpirun(2), CULPRIT, command, "--", "true")
            self.assertIn("culprit record -o DIR -- true", done.stderr)
            self.assertEqual(list(self.folder.iterdir()), [])

    @needs_time_namespaces
    def test_ranks_in_time_namespaces(self):
        program = example("late_receiver")
        for sampler in ("auto", "timer"):
            ranks = [*shifted(5000), program, ":", "-n", "1", *shifted(90000), program]
            self.check(self.diagnose(*mpirun(1), *COPYING, *ranks, options=["--sampler", sampler]))

    @needs_time_namespaces
    def test_launchers_in_time_namespaces(self):
        self.record_ranks(shifted(70000), shifted(300))
        self.check(self.read("run"))

    def test_host_whose_time_of_day_is_wrong(self):
        self.record_ranks()
        expected = self.read("run")
        file = self.folder / "run" / "rank-1" / "recording.json"
        manifest = json.loads(file.read_text())
        for error_ns in (-(10**12), 30_000_000):
            file.write_text(
                json.dumps(manifest | {"boot": 1, "realtime_lead_ns": manifest["realtime_lead_ns"] + error_ns})
            )
            result = self.read("run")
            self.check(result)
            self.assertAlmostEqual(result["findings"][0]["lost_s"] / expected["findings"][0]["lost_s"], 1, delta=0.2)

    def test_deadlock_after_a_schedulers_sigkill(self):
        program = self.compile("mpi/troubles.c", compiler="mpicc.openmpi")
        rank = ["sh", "-c", f"echo $$; exec {CULPRIT} record -o run -- sh -c 'echo $$; exec {program} deadlock'"]
        with subprocess.Popen(
            [*mpirun(2), *rank], cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as job:
            said = [job.stdout.readline().strip() for _ in range(5)]
            time.sleep(1)
            for process in filter(str.isdigit, said):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(process), signal.SIGKILL)
        self.assertRegex(warnings(self.read("run")), r"Rank 1 had been waiting [^:]* in MPI_Recv .*for rank 0")

    def test_missing_part(self):
        self.record_ranks()
        (self.folder / "run" / "rank-1" / "recording.json").write_text("{")
        said = warnings(self.read("run"))
        self.assertIn("rank-1/recording.json is damaged", said)
        self.assertIn("1 of 2 ranks were not recorded", said)

    def test_rank_on_another_host_is_missed_and_said_to_be(self):
        (self.folder / "late_receiver").write_text(
            f'#!/bin/sh\n[ "$OMPI_COMM_WORLD_RANK" = 1 ] && CULPRIT_ARENA=/nowhere\nexec {example("late_receiver")}\n'
        )
        (self.folder / "late_receiver").chmod(0o755)
        result = self.diagnose(*mpirun(2), "./late_receiver", options=["--fail-above", "99%"], status=1)
        self.assertIn("1 of 2 ranks were not recorded", warnings(result))
        self.assertIn("-n 2 culprit record -o DIR -- ./late_receiver", warnings(result))

    def test_windows_are_aligned_across_ranks(self):
        program = self.compile("mpi/shapes.c", compiler="mpicc.openmpi")
        rank = [CULPRIT, "record", "--max-size", "200K", "-o", "run", "--", program, "chatter"]
        self.assertEqual(self.run_program(*mpirun(2), *rank).returncode, 0)
        result = self.read("run")
        run = result["run"]
        self.assertLess(run["coverage"], 0.9)
        self.assertLess(run["unmatched_messages"], 100)
        self.assert_first(result, "load_imbalance", "solve")
