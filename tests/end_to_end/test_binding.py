"""Each call reaches the function that it reaches without Culprit, and a name that is absent stays absent."""

import subprocess
from pathlib import Path

from support import BUILD, ROOT, Case, mpirun, region, warnings

SUMS = f"{3 * 500500}\n"
OPTIONAL_NAMES = """MPI_Init PMPI_Comm_rank MPI_Bcast_c GOMP_parallel GOMP_task omp_set_lock __kmpc_dispatch_init_4
    _ITM_beginTransaction sqlite3_step sqlite3_busy_handler""".split()


class Binding(Case):
    def setUp(self):
        super().setUp()
        self.environment["OMP_WAIT_POLICY"] = "passive"
        self.loader = self.compile("binding/loader.c")

    def private_copy(self, name):
        """The system's library under another name, as a Python wheel carries it."""
        path = subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()
        other = name.replace("lib", "own")
        return str(self.write(other, Path(path).read_bytes().replace(name.encode(), other.encode())))

    def plugin(self, source, library, *flags, name="plugin.so"):
        flags = ["-shared", "-fPIC", "-Wl,-z,lazy,--as-needed", f"-Wl,-rpath,{self.folder}", *flags]
        return self.compile(source, library, *flags, name=name)

    def test_plugin_with_its_own_libgomp_beside_a_global_one(self):
        plugin = self.plugin("binding/sums.c", self.private_copy("libgomp.so.1"), "-fopenmp")
        orders = {
            "bound before the global one comes": ["local", plugin, "global", "libgomp.so.1", "run", plugin],
            "bound at the first call": ["lazy", plugin, "global", "libgomp.so.1", "run", plugin],
            "called before it comes": ["lazy", plugin, "run", plugin, "global", "libgomp.so.1", "run", plugin],
            "its own comes first": ["global", "libgomp.so.1", "deep", plugin, "run", plugin],
        }
        for order, steps in orders.items():
            with self.subTest(order):
                for result in self.unchanged(self.loader, *steps):
                    self.assertEqual(self.output, SUMS * steps.count("run"))
                    self.assertIsNotNone(region(result, "omp barrier"))

    def test_region_in_a_constructor(self):
        plugin = self.plugin("binding/sums.c", "-lgomp", "-fopenmp", "-DAT_LOAD")
        for result in self.unchanged(self.loader, "lazy", plugin):
            self.assertIsNotNone(region(result, "omp barrier"))

    def test_program_built_for_gprof(self):
        loader = self.compile("binding/loader.c", "-pg", "-rdynamic", name="profiled")
        plugin = self.plugin("binding/sums.c", "-lgomp", "-fopenmp")
        result = self.diagnose(loader, "local", plugin, "run", plugin)
        self.assertEqual(self.output, SUMS)
        self.assertIsNotNone(region(result, "omp barrier"))
        self.assertTrue((self.folder / "gmon.out").exists())

    def test_two_copies_of_sqlite(self):
        private = self.plugin("binding/query.c", self.private_copy("libsqlite3.so.0"))
        shared = self.plugin("binding/query.c", "-lsqlite3", name="other.so")
        self.unchanged(self.loader, "local", private, "global", shared, "run", private, "run", shared)
        self.assertEqual(self.output, "42\n42\n")

    def test_library_that_is_loaded_again_and_again(self):
        query = self.plugin("binding/query.c", "-lsqlite3")
        sums = self.plugin("binding/sums.c", "-lgomp", "-fopenmp", name="sums.so")
        again = ["local", query, "run", query, "close", query] * 100
        result = self.diagnose(self.loader, *again, "local", sums, "run", sums)
        self.assertEqual(self.output, "42\n" * 100 + SUMS)
        self.assertIsNotNone(region(result, "omp barrier"))

    def test_serial_stand_in_beside_a_real_mpi(self):
        stubs = self.compile("mpi/serial_stubs.c", "-shared", "-fPIC", name="stubs.so")
        real = self.compile("mpi/plugin.c", "-shared", "-fPIC", name="real.so", compiler="mpicc.mpich")
        for first, second in ((stubs, real), (real, stubs)):
            with self.subTest(first=first):
                steps = ["local", stubs, "global", real, "run", first, "run", second]
                result = self.diagnose(*mpirun(2, "mpich"), self.loader, *steps)
                self.assertEqual(sorted(self.output.split()), ["1", "1", "42", "42"])
                self.assertEqual(result["run"]["messages"], 2)
                self.assertNotIn("no shim", warnings(result))

    def test_absent_names_stay_absent(self):
        self.unchanged(self.compile("binding/absent.c"), *OPTIONAL_NAMES)
        self.assertEqual(self.output, "")

    def test_an_mpi_gains_no_function_that_it_lacks(self):
        program = self.compile("binding/absent.c", "-Wl,--no-as-needed", compiler="mpicc.openmpi")
        self.unchanged(program, *OPTIONAL_NAMES, "MPI_Send_c", "MPI_Psend_init")
        self.assertIn("weak MPI_Init\n", self.output)

    def test_the_runtime_exports_only_its_own_names(self):
        listed = self.run_program("nm", "-D", "--defined-only", BUILD / "lib" / "culprit" / "libculprit-runtime.so")
        names = {line.split()[-1] for line in listed.stdout.splitlines()}
        self.assertEqual(names - {"ompt_start_tool"}, {"__gmon_start__", "culprit_mark_v1"})

    def test_library_with_other_uses_for_glibcs_names(self):
        library = self.compile("binding/namesakes.c", "-shared", "-fPIC", "-fno-builtin", name="libnamesakes.so")
        subprocess.run(["cc", library, "-o", "namesakes"], cwd=self.folder, check=True)
        for result in self.unchanged("./namesakes"):
            self.assertEqual(result["run"]["exit_status"], 42)

    def test_addresses_of_functions(self):
        self.unchanged(self.compile("binding/addresses.c", "-lsqlite3"))
        self.assertEqual(self.output.splitlines()[:3], ["/libsqlite3.so.0 1", "/libc.so.6 1", "1 1"])

    def test_every_way_of_linking(self):
        ways = ["-fno-plt", "-no-pie", "-Wl,-z,now,-z,relro", "-Wl,--hash-style=sysv", "-Wl,-z,noseparate-code"]
        for way in ways:
            with self.subTest(way):
                result = self.diagnose(self.compile("binding/versions.c", way))
                self.assertEqual(region(result, "pthread_cond_signal")["calls"], 1)

    def test_program_that_uses_musl(self):
        self.unchanged(self.compile("binding/versions.c", compiler="musl-gcc"))
        self.assertEqual(self.output.splitlines()[1:], ["42"])

    def test_address_sanitizer_inside_the_executable(self):
        program = self.compile("binding/versions.c", "-fsanitize=address", "-static-libasan")
        for result in self.unchanged("setarch", "-R", program):
            self.assertEqual(region(result, "usleep")["calls"], 1)


class OldestGlibc(Case):
    """scripts/setup gets it from conda-forge, if micromamba is installed."""

    version = "2.17"

    def setUp(self):
        super().setUp()
        self.prefix = ROOT / "build" / "glibc" / self.version
        self.sysroot = self.prefix / "x86_64-conda-linux-gnu" / "sysroot"
        if not self.sysroot.exists():
            self.skipTest(f"glibc {self.version} is not installed: get micromamba, and run scripts/setup")

    def build(self, source, *flags):
        libraries = self.sysroot / "lib64"
        return self.compile(
            source,
            *["-nostdinc", "-isystem", self.sysroot / "usr" / "include"],
            *["-isystem", subprocess.check_output(["cc", "-print-file-name=include"], text=True).strip()],
            *[f"--sysroot={self.sysroot}", f"-B{self.sysroot}/usr/lib64", f"-L{libraries}", f"-L{self.prefix}/lib"],
            f"-Wl,--dynamic-linker={libraries}/ld-linux-x86-64.so.2",
            f"-Wl,--disable-new-dtags,-rpath={libraries}:{self.prefix}/lib,--no-as-needed",
            *flags,
            "-ldl",
        )

    def test_newer_functions_stay_absent_and_each_keeps_its_version(self):
        script = self.write("script", "echo the shell ran it\n")
        script.chmod(0o755)
        for result in self.unchanged(self.build("binding/versions.c"), str(script)):
            self.assertEqual(self.output, "0000\n42\n")
            self.assertEqual(region(result, "pthread_cond_signal")["calls"], 1)

    def test_jemalloc(self):
        for result in self.unchanged(self.build("binding/versions.c", "-ljemalloc")):
            self.assertEqual(self.output, "0000\n42\n")
            self.assertEqual(region(result, "pthread_cond_signal")["calls"], 1)

    def test_openmp(self):
        self.environment["OMP_WAIT_POLICY"] = "passive"
        plugin = self.build("binding/sums.c", "-fopenmp", "-shared", "-fPIC")
        for result in self.unchanged(self.build("binding/loader.c"), "lazy", plugin, "run", plugin):
            self.assertEqual(self.output, SUMS)
            self.assertIsNotNone(region(result, "omp barrier"))


class OlderGlibc(OldestGlibc):
    version = "2.28"
