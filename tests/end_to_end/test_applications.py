"""Shapes that real programs have, and that the examples are too tidy for."""

import os
import subprocess

from support import Case, example, frozen, mpirun, needs_two_cores, warnings


@needs_two_cores
class Applications(Case):
    def test_a_second_pool_of_the_same_kind_is_not_among_the_workers(self):
        self.assertEqual(self.read(frozen("shapes/two_pools"))["pattern"]["roles"]["worker"], [2, 3])

    def test_threads_in_which_a_library_calls_back_are_not_nested(self):
        pool = self.compile("two_pools.c", "-DPOOL_ONLY", "-shared", "-fPIC", name="libpool.so")
        self.assertNotIn("nested", warnings(self.diagnose(self.compile("two_pools.c", "-DPROGRAM_ONLY", pool))))

    def test_an_unrolled_spin_wait_with_fences_is_no_work(self):
        self.assertIn("spin wait in await_event", warnings(self.diagnose(self.compile("fenced_spin.c"))))

    def test_a_barrier_that_is_mostly_passed_by_yielding_is_no_stream(self):
        pattern = self.diagnose("taskset", "-c", str(min(os.sched_getaffinity(0))), example("two_faults"))["pattern"]
        self.assertNotIn(pattern and pattern["name"], ("pipeline", "wavefront"))

    def test_nobody_is_told_to_rewrite_a_librarys_loop(self):
        first = self.read(frozen("shapes/openmp_save"))["findings"][0]
        self.assertEqual(first["kind"], "serial_section")
        self.assertIn("is in libz", first["advice"])

    def test_a_library_that_is_loaded_through_a_link_can_be_delayed(self):
        library = self.compile("plugin.c", "-shared", "-fPIC", "-Wl,-soname,libkernel.so.1", name="libkernel.so.1.2")
        (self.folder / "libkernel.so.1").symlink_to(library)
        source = self.write("host.c", "int run(void);\nint main(void) { return run() - 1; }\n")
        program = self.compile(source, library, f"-Wl,-rpath,{self.folder}")
        result = self.diagnose(program, options=["--suspect", "kernel", "--max-runs", "4"])
        self.assertGreater(result["suspects"][0]["verified"]["predicted_s"] or 0, 0)

    def test_barriers_that_are_slow_for_want_of_cores(self):
        findings = self.read(frozen("shapes/openmp_crowd"))["findings"]
        self.assertEqual([finding["kind"] for finding in findings], ["oversubscription"])

    def test_a_cause_that_is_waited_for_in_three_places_has_the_whole_run(self):
        result = self.read(frozen("shapes/openmp_three_places"))
        when = self.assert_first(result, "load_imbalance", "uneven")["when"]
        self.assertGreater(when["to_s"] - when["from_s"], 0.75 * result["run"]["wall_s"])

    def test_ranks_that_are_bound_to_busy_cores_are_told_so(self):
        for core in sorted(os.sched_getaffinity(0))[:2] * 2:
            rival = subprocess.Popen(["taskset", "-c", str(core), "sh", "-c", "while :; do :; done"])
            self.addCleanup(rival.wait)
            self.addCleanup(rival.kill)
        bind = ["sh", "-c", 'shift "$OMPI_COMM_WORLD_RANK"; exec taskset -c "$1" "$0"', example("uneven_reduction")]
        cores = [str(core) for core in sorted(os.sched_getaffinity(0))[:2]]
        self.assertIn("machine was busy", warnings(self.diagnose(*mpirun(2), *bind, *cores)))

    def test_explain_takes_the_recording_that_was_diagnosed_last(self):
        for name, program in (("first", "true"), ("second", "echo")):
            self.culprit("record", "-o", name, "--", program)
        ids = [self.read(name)["run"]["id"] for name in ("first", "second", "first", "last")]
        self.assertEqual(ids[3], ids[0])

    def test_two_ranks_that_answer_each_other_are_no_pipeline_or_front(self):
        result = self.read(frozen("shapes/mpi_ghosts"))
        self.assertEqual(result["pattern"]["name"], "bulk_synchronous")
        self.assertIn("(starting and stopping MPI)", [row["function"] for row in result["critical_path"]])
