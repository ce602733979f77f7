"""OpenMP programs behave as they do alone and are understood, under libgomp and libomp."""

import json

from support import PROGRAMS, ROOT, Case, catalogue, frozen, needs_two_cores, waits_by_kind, warnings

COMPILERS = {"gcc": "g++", "clang-14": "clang++-14"}

# The kinds of finding that fit, and what the advice must name.
UNEVEN = ("load_imbalance", "serial_section")
FAULTS = {
    "runtime": (["load_imbalance"], "schedule("),
    "dynamic": (["load_imbalance"], "schedule(dynamic)"),
    "sections": (["load_imbalance"], "section"),
    "single": (["serial_section"], "omp single"),
    "ordered": (["lock_contention"], "omp ordered"),
    "lock": (["lock_contention"], "outside the lock"),
    "chain": (UNEVEN, "depend"),
    "taskwait": (UNEVEN, "task"),
    "nested": (["load_imbalance"], "schedule("),
    "rapid": (["load_imbalance"], "schedule("),
}


@needs_two_cores
class OpenMp(Case):
    def setUp(self):
        super().setUp()
        self.environment |= {"OMP_NUM_THREADS": "2", "OMP_SCHEDULE": "static"}

    def set_policy(self, policy):
        self.environment.pop("OMP_WAIT_POLICY", None)
        self.environment |= {"OMP_WAIT_POLICY": policy} if policy else {}

    def assert_no_outlined_names(self, result):
        self.assertNotRegex(json.dumps(result), r"_omp_fn|omp_outlined|omp_task_entry")

    def test_every_construct_keeps_its_result(self):
        for compiler in COMPILERS.values():
            program = self.compile("openmp/constructs.cpp", "-fopenmp", "-latomic", compiler=compiler)
            for policy in ("passive", ""):
                with self.subTest(compiler, policy=policy):
                    self.set_policy(policy)
                    for result in self.unchanged(program):
                        self.assert_no_outlined_names(result)
                        self.assertLessEqual({"barrier", "idle"}, {wait["kind"] for wait in result["waits"]})

    def test_teams_on_the_host(self):
        self.set_policy("passive")
        result = self.diagnose(self.compile("openmp/teams.c", "-fopenmp", compiler="clang-14"))
        self.assertGreater(waits_by_kind(result)["barrier"], 0.1)
        self.assertNotIn("fine_granularity", [finding["kind"] for finding in result["findings"]])
        self.assertIn("fill_block", [row["function"] for row in result["blame"]])

    def test_faults_in_each_construct(self):
        for compiler in COMPILERS:
            for way, (kinds, clause) in FAULTS.items():
                with self.subTest(compiler, way=way):
                    first = self.read(frozen(f"openmp/{way}-{compiler}"))["findings"][0]
                    self.assertEqual(first["cause"]["function"], "guilty")
                    self.assertIn(first["kind"], kinds)
                    self.assertIn(clause, first["advice"])

    def test_the_waits_of_each_construct_are_recorded(self):
        for compiler in COMPILERS:
            program = self.compile("openmp/faults.c", "-fopenmp", compiler=compiler)
            # On a loaded machine, each of the many barriers of `rapid` would spin for a whole time slice.
            for way in sorted(FAULTS.keys() - {"rapid"}):
                with self.subTest(compiler, way=way):
                    blamed = [row["function"] for row in self.diagnose(program, way)["blame"]]
                    with self.given_the_cores():
                        self.assertEqual(blamed[:1], ["guilty"])

    def test_pieces_that_are_too_small(self):
        for compiler in COMPILERS:
            for way, clause in (("regions", "if clause"), ("chunks", "chunk size")):
                with self.subTest(compiler, way=way):
                    result = self.read(frozen(f"openmp/{way}-{compiler}"))
                    self.assertIn(clause, self.assert_first(result, "fine_granularity", way)["advice"])

    def test_a_section_too_brief_to_time(self):
        for compiler in COMPILERS:
            with self.subTest(compiler):
                result = self.read(frozen(f"openmp/brief-{compiler}"))
                self.assertIn("reduction clause", self.assert_first(result, "lock_contention", "brief")["advice"])
                self.assertNotIn("faults+0x", json.dumps(result["findings"]))

    def test_examples_under_libomp_and_with_passive_waits(self):
        for compiler, policy in (("clang-14", ""), ("clang-14", "passive"), ("gcc", "passive")):
            self.set_policy(policy)
            for source in sorted((ROOT / "examples" / "openmp").glob("*.c")):
                with self.subTest(compiler, policy=policy, example=source.stem):
                    fault = catalogue.faults_in(source)[0]
                    result = self.diagnose(self.compile(source, "-fopenmp", compiler=compiler))
                    self.assertIn(self.assert_first(result, fault.kind, fault.function)["cause"]["line"], fault.lines)
                    self.assert_no_outlined_names(result)

    def test_names_without_debug_information(self):
        source = ROOT / "examples" / "openmp" / "triangular_loop.c"
        for compiler in COMPILERS:
            with self.subTest(compiler):
                result = self.diagnose(self.compile(source, "-fopenmp", debug="-g0", compiler=compiler))
                self.assert_first(result, "load_imbalance", "eliminate")

    def test_a_stripped_region_takes_its_callers_name(self):
        source = ROOT / "examples" / "openmp" / "triangular_loop.c"
        for compiler in COMPILERS:
            with self.subTest(compiler):
                program = self.compile(
                    source, "-fopenmp", "-s", "-rdynamic", "-Dnoinline=always_inline", "-w", compiler=compiler
                )
                self.assert_first(self.diagnose(program), "load_imbalance", "main")

    def test_deadlock(self):
        for compiler in COMPILERS:
            with self.subTest(compiler):
                said = warnings(
                    self.diagnose(self.compile("openmp/deadlock.c", "-fopenmp", compiler=compiler), status=142)
                )
                self.assertIn("Deadlock", said)
                self.assertIn("the OpenMP lock right, which thread 1 holds", said)

    def test_fortran(self):
        built = self.run_program("gfortran", "-O1", "-g", "-fopenmp", PROGRAMS / "openmp" / "triangle.f90")
        self.assertEqual(built.returncode, 0, built.stderr)
        self.assert_first(self.diagnose("./a.out"), "load_imbalance", "mesh::sweep")

    def test_entry_points_of_old_compilers(self):
        self.assert_first(
            self.diagnose(self.compile("openmp/old_entry_points.c", "-fopenmp")), "load_imbalance", "body"
        )

    def test_two_libraries_in_one_process(self):
        plugins = [
            self.compile(
                PROGRAMS / "plugin.c",
                "-shared",
                "-fPIC",
                "-fopenmp",
                "-Wl,-z,nodelete",
                name=compiler,
                compiler=compiler,
            )
            for compiler in COMPILERS
        ]
        for result in self.unchanged(self.compile("plugin_host.c"), *plugins, *plugins):
            self.assertEqual(sum(row["calls"] for row in result["regions"] if row["name"] == "omp barrier"), 8)

    def test_gcc_program_on_llvms_library(self):
        source = ROOT / "examples" / "openmp" / "triangular_loop.c"
        program = self.compile(source, "-fopenmp", "-Wl,--as-needed", "-l:libomp.so.5")
        self.assert_first(self.diagnose(program), "load_imbalance", "eliminate")
