"""Each MPI call behaves as it does alone and is understood, under both libraries."""

import re
import signal
import subprocess
import time
import unittest

from support import MPIS, PROGRAMS, ROOT, Case, example, frozen, mpirun, needs_two_cores, region, warnings


@needs_two_cores
class Mpi(Case):
    def each(self, source, *flags):
        """Yields the library's name and the program, built for it."""
        for kind in MPIS:
            yield kind, self.compile(f"mpi/{source}", *flags, "-Wno-stringop-overflow", compiler=f"mpicc.{kind}")

    def assert_matched(self, result, messages):
        self.assertEqual((result["run"]["messages"], result["run"]["unmatched_messages"]), (messages, 0))

    def test_every_kind_of_request_and_communicator(self):
        for kind, program in self.each("requests.c"):
            with self.subTest(kind):
                for result in self.unchanged(*mpirun(3, kind), program):
                    self.assert_matched(result, int(self.output.split()[0]))
                    self.assertEqual(result["run"]["location_names"], ["rank 0", "rank 1", "rank 2"])

    def test_every_other_call(self):
        table = (ROOT / "src" / "wire" / "mpi_functions.hpp").read_text()
        # The rows for MPI 4, which test_mpi_4 covers, stand between those for files and their macro.
        table = table[: table.index("  X(Isendrecv,")] + table[table.index("#define CULPRIT_MPI_FILE_FUNCTIONS") :]
        names = re.findall(r"^  X\(([\w#]+),", table, re.MULTILINE)
        wrapped = {
            "MPI_" + name.replace("##verb", verb).replace("##", "") for name in names for verb in ("read", "write")
        }
        elsewhere = set(
            re.findall(r"MPI_\w+", "".join((PROGRAMS / "mpi" / name).read_text() for name in ("requests.c", "late.c")))
        )
        for kind, program in self.each("every_call.c", "-Wno-stringop-overread"):
            with self.subTest(kind):
                result = self.unchanged(*mpirun(2, kind), program)[0]
                self.assert_matched(result, 22)
                seen = {row["name"] for row in result["regions"] if row["calls"]}
                self.assertLessEqual(wrapped - seen - elsewhere, {"MPI_Init_thread", "MPI_Request_get_status"})

    def test_every_kind_of_wait(self):
        source = (PROGRAMS / "mpi" / "late.c").read_text()
        cases = [*re.findall(r"^CASE\((\w+),", source, re.MULTILINE), "one_sided_lock"]
        for kind, program in self.each("late.c"):
            result = self.diagnose(*mpirun(2, kind), program)
            for case in cases:
                with self.subTest(kind, case=case):
                    waits = [
                        w for w in result["waits"] if case in w["site"]["stack"] and w["site"]["function"] != "dawdle"
                    ]
                    waited = sum(w["seconds"] for w in waits if case.startswith(w["kind"]))
                    self.assertGreater(waited, 0.01, waits)
            self.assertIn("start_stop", [wait["kind"] for wait in result["waits"]])
            self.assertEqual(result["blame"][0]["function"], "dawdle")
            self.assertEqual(region(result, "MPI_File_write_at_all")["calls"], 2)

    def test_fortran_bindings_give_equal_counts(self):
        for kind in MPIS:
            for binding in range(3):
                with self.subTest(kind, binding=binding):
                    sources = [ROOT / "include" / "culprit.f90", PROGRAMS / "mpi" / "bindings.F90"]
                    flags = ["-g", "-O1", "-fno-inline", "-w", "-fallow-argument-mismatch", f"-DBINDING={binding}"]
                    subprocess.run([f"mpifort.{kind}", *flags, *sources, "-o", "app"], check=True, cwd=self.folder)
                    result = self.diagnose(*mpirun(2, kind), "./app")
                    self.assertEqual(self.output.split(), ["3", "T"])
                    self.assert_matched(result, 20)
                    for name in ("MPI_Irecv", "MPI_Isend", "MPI_Waitall", "MPI_Allreduce"):
                        self.assertEqual(region(result, name)["calls"], 20)
                    finding = self.assert_first(result, "load_imbalance", "smooth")
                    self.assertEqual((finding["symptom"]["function"], finding["phase"]), ("bindings", "stepping"))
                    self.assertEqual(result["progress"][0]["count"], 10)

    def test_mpi4py(self):
        for result in self.unchanged(*mpirun(2), "/usr/bin/python3", str(PROGRAMS / "mpi" / "objects.py")):
            self.assert_matched(result, 5)
            self.assertTrue(result["run"]["complete"])
            self.assertIn("late_sender", [wait["kind"] for wait in result["waits"]])

    def test_plugin_that_brings_mpi_in(self):
        host = self.compile("plugin_host.c")
        for kind, plugin in self.each("plugin.c", "-shared", "-fPIC"):
            with self.subTest(kind):
                self.assert_matched(self.unchanged(*mpirun(2, kind), host, plugin)[0], 2)

    def test_the_programs_own_profiling_library(self):
        profiler = self.compile("mpi/profiler.c", "-shared", "-fPIC", name="libown.so", compiler="mpicc.openmpi")
        program = self.compile("mpi/plugin.c", "-Drun=main", profiler, compiler="mpicc.openmpi")
        result = self.diagnose(*mpirun(2), "sh", "-c", f"{program}; true")
        self.assertEqual(self.output, "seen\nseen\n")
        self.assert_matched(result, 2)

    def test_threads_and_finalizing_after_main(self):
        for kind, program in self.each("troubles.c"):
            with self.subTest(kind):
                result = self.diagnose(*mpirun(2, kind), "--bind-to", "none", program, "threads")
                self.assert_matched(result, 800)
                self.assertTrue(result["run"]["complete"])
                self.assertIn("thread 2 of rank 1", result["run"]["location_names"])

    def test_unmatched_message(self):
        result = self.diagnose(*mpirun(2), next(self.each("troubles.c"))[1], "unmatched")
        self.assertIn("1 sent and never received", warnings(result))

    def test_large_count_form_matches_the_plain_one(self):
        self.assert_matched(self.diagnose(*mpirun(2, "mpich"), dict(self.each("troubles.c"))["mpich"], "large"), 1)

    def test_library_with_no_shim_still_works(self):
        stubs = self.compile("mpi/serial_stubs.c", "-shared", "-fPIC")
        result = self.unchanged(self.compile("plugin_host.c"), stubs)[0]
        self.assertEqual(self.output, "42\n")
        self.assertIn("no shim", warnings(result))

    def test_a_stretch_from_the_middle_of_a_job(self):
        program = next(self.each("shapes.c"))[1]
        result = self.diagnose(*mpirun(2), program, "chatter", options=["--delay", "1500ms", "--for", "1s"])
        self.assertLess(result["run"]["unmatched_messages"], 5)
        self.assertIn("solve", [row["function"] for row in result["blame"]])

    def test_abort(self):
        for kind, program in self.each("troubles.c"):
            with self.subTest(kind):
                result = self.diagnose(*mpirun(2, kind), program, "abort", status=3)
                self.assertFalse(result["run"]["complete"])
                self.assert_first(result, "load_imbalance", "prepare")

    def test_interrupted_deadlock_says_who_waits_for_whom(self):
        for kind, program in self.each("troubles.c"):
            for way, call in (("deadlock", "MPI_Recv at take_first"), ("deadlock_in_barrier", "MPI_Barrier at main")):
                with self.subTest(kind, way=way):
                    job = self.start("diagnose", "--json", "result.json", "--", *mpirun(2, kind), program, way)
                    self.assertEqual(job.stdout.readline(), "stuck\n")
                    time.sleep(1)
                    job.send_signal(signal.SIGINT)
                    job.wait(60)
                    said = warnings(self.result())
                    self.assertIn("Deadlock: these ranks", said)
                    self.assertRegex(said, r"Rank 0 had been waiting [^:]* in MPI_Recv at take_first \S+ for rank 1")
                    self.assertRegex(said, rf"Rank 1 had been waiting [^:]* in {call} \S+ for rank 0")

    def test_ranks_that_behave_alike_are_one_group(self):
        finding = self.assert_first(self.read(frozen("shapes/mpi_halves")), "load_imbalance", "solve")
        self.assertEqual(finding["summary"], "Ranks 0 to 2 have more work than ranks 3 to 5.")

    @unittest.expectedFailure
    def test_twelve_ranks_on_two_cores(self):
        """The machine was idle, but Culprit takes the ranks' own spinning for a busy one, and has no finding."""
        self.assert_first(self.read(frozen("shapes/mpi_crowded_halves")), "load_imbalance", "solve")

    def test_pipeline_and_task_farm(self):
        self.assert_first(self.read(frozen("shapes/mpi_pipeline")), "slow_stage", "filter")
        self.assert_healthy(self.read(frozen("shapes/mpi_farm")))

    def test_root_that_works_alone(self):
        result = self.read(frozen("shapes/mpi_root"))
        self.assert_first(result, "serial_section", "merge")

    def test_delay_is_traced_through_three_ranks(self):
        result = self.read(frozen("examples/delayed_chain"))
        self.assertEqual(self.assert_first(result, "load_imbalance", "refine")["cause"]["locations"], [0])

    def test_hybrid_efficiencies_multiply(self):
        result = self.read(frozen("examples/hybrid_lock"))
        whole = result["efficiency"]
        self.assertAlmostEqual(whole["parallel"], whole["mpi"]["parallel"] * whole["threads"]["parallel"])
        self.assertAlmostEqual(whole["mpi"]["communication"], whole["mpi"]["serialisation"] * whole["mpi"]["transfer"])
        self.assertLess(whole["mpi"]["load_balance"], 0.9)
        self.assertEqual(result["blame"][0]["function"], "apply_boundary")

    def test_two_jobs_from_a_script(self):
        first = " ".join([*mpirun(2), example("uneven_reduction")])
        second = " ".join([*mpirun(2), example("even_ranks")])
        result = self.diagnose("sh", "-c", f"{first}; {second}; true")
        self.assert_matched(result, 200)
        self.assert_first(result, "load_imbalance", "assemble")
