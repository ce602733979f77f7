"""What MPI 4 added is recorded, and time in the MPI calls that are not is never taken for work."""

import re
import shutil
import subprocess

from support import BUILD, MPIS, PROGRAMS, ROOT, Case, mpirun, needs_two_cores, region, warnings


class MpiCase(Case):
    def build(self, source, kind, *flags, **options):
        return self.compile(f"mpi/{source}", *flags, "-w", compiler=f"mpicc.{kind}", **options)


@needs_two_cores
class Version4(MpiCase):
    def test_every_call_is_unchanged_and_gives_its_kind_of_wait(self):
        table = (ROOT / "src" / "wire" / "mpi_functions.hpp").read_text()
        persistent = re.findall(r"X\(prefix##(\w+),", table)
        for kind, prefix, messages in (("mpich", "MPI_", 12), ("openmpi", "MPIX_", 0)):
            job = [*mpirun(2, kind), self.build("version4.c", kind)]
            result = self.diagnose(*job)
            self.assertEqual(self.output, self.run_program(*job).stdout)
            self.assertEqual((result["run"]["messages"], result["run"]["unmatched_messages"]), (messages, 0))
            called = {row["name"] for row in result["regions"] if row["calls"]}
            self.assertLessEqual({prefix + name for name in persistent}, called)
            cases = self.output.split()[:-1]
            self.assertEqual(len(cases), 12 if kind == "mpich" else 7)
            for case in cases:
                with self.subTest(kind, case=case):
                    sites = [w for w in result["waits"] if case in w["site"]["stack"]]
                    waits = [w for w in sites if w["site"]["function"] != "dawdle" and case.startswith(w["kind"])]
                    self.assertGreater(sum(w["seconds"] for w in waits), 0.01, sites)

    def test_counts_beyond_32_bits_arrive(self):
        result = self.diagnose(*mpirun(2, "mpich"), self.build("huge_counts.c", "mpich"))
        for name in ("MPI_Bcast", "MPI_Allgatherv", "MPI_Bcast_init"):
            self.assertEqual(region(result, name)["calls"], 2)

    def test_fortran_bindings_start_persistent_collectives(self):
        for kind, binding in (("mpich", 0), ("mpich", 1), ("openmpi", 0), ("openmpi", 1)):
            with self.subTest(kind, binding=binding):
                flags = ["-g", "-w", f"-DBINDING={binding}", f"-DEXTENSION={int(kind == 'openmpi')}"]
                source = PROGRAMS / "mpi" / "persistent.F90"
                subprocess.run([f"mpifort.{kind}", *flags, source, "-o", "app"], check=True, cwd=self.folder)
                result = self.diagnose(*mpirun(2, kind), "./app")
                self.assertEqual(self.output.split(), ["3"])
                self.assertGreater(sum(w["seconds"] for w in result["waits"] if w["kind"] == "all_to_all"), 0.1)


@needs_two_cores
class Unfollowed(MpiCase):
    def assert_inconclusive(self, job, call):
        result = self.diagnose(*job, options=["--fail-above", "90%"], status=1)
        self.assertRegex(warnings(result), f"MPI calls that Culprit does not follow, above all in {call}")
        return result

    def test_a_wait_in_a_function_with_no_wrapper(self):
        for kind in MPIS:
            with self.subTest(kind):
                job = [*mpirun(2, kind), self.build("unfollowed.c", kind), "detach"]
                result = self.assert_inconclusive(job, "(MPI_Buffer_detach|the MPI library)")
                self.assertLess(result["efficiency"]["load_balance"], 0.8)

    def test_a_request_that_no_wrapper_made(self):
        job = [*mpirun(1, "mpich"), self.build("unfollowed.c", "mpich"), "request"]
        result = self.assert_inconclusive(job, "MPI_Wait")
        self.assertNotIn("communication", [finding["kind"] for finding in result["findings"]])

    def test_a_program_with_only_a_session(self):
        self.assert_inconclusive([*mpirun(2, "mpich"), self.build("unfollowed.c", "mpich"), "session"], "")

    def test_a_library_with_no_shim(self):
        bare = self.folder / "bare"
        shutil.copytree(BUILD / "lib", bare / "lib", ignore=shutil.ignore_patterns("libculprit-mpi-*", "*.a"))
        shutil.copytree(BUILD / "share", bare / "share")
        (bare / "bin").mkdir()
        culprit = shutil.copy(BUILD / "bin" / "culprit", bare / "bin")
        job = [*mpirun(2, "mpich"), self.build("unfollowed.c", "mpich"), "barrier"]
        self.run_program(culprit, "diagnose", "--json", "result.json", "--", *job)
        self.assertRegex(warnings(self.result()), "no shim.*does not follow, above all in MPI_Barrier")

    def test_a_reduction_operator_is_the_programs_own_work(self):
        for kind in MPIS:
            with self.subTest(kind):
                result = self.diagnose(*mpirun(2, kind), self.build("unfollowed.c", kind), "operator")
                self.assertNotIn("does not follow", warnings(result))
                self.assertIn("combine", [row["function"] for row in result["critical_path"]])
