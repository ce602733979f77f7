"""doctor --build-mpi, from an installation that has no shims."""

import json
import shutil

from installed import Installed, run
from support import BUILD, MPIS, ROOT, answers, mpirun, warnings

TRACE = ROOT / "tests" / "fixtures" / "paraver" / "ranks.prv"


class BuildMpi(Installed):
    def setUp(self):
        super().setUp()
        self.prefix = self.folder / "an installation"
        run("cmake", "--install", BUILD, "--prefix", self.prefix)
        for file in (*self.prefix.glob("lib/culprit/*-openmpi.so"), *self.prefix.glob("lib/culprit/*-mpich.so")):
            file.unlink()
        self.program = self.prefix / "bin" / "culprit"

    def wrapper(self, script):
        path = self.write("bin/mpicc", f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def job(self, kind):
        program = self.compile(ROOT / "src/runtime/mpi/shim/trial.c", compiler=f"mpicc.{kind}", name=kind)
        return self.diagnose(*mpirun(2, kind), program, "run")

    def spread(self, kind):
        return self.run_program(*mpirun(2, kind), self.program, "diagnose", "--distributed", "--json=-", TRACE)

    def assert_serves(self, kind):
        result = self.job(kind)
        self.assertEqual(result["run"]["messages"], 4, warnings(result))
        done = self.spread(kind)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(answers(json.loads(done.stdout)), answers(self.read(TRACE)))

    def assert_fails(self, compiler, *words):
        done = self.culprit("doctor", "--build-mpi", compiler)
        self.assertEqual((done.returncode, done.stdout, done.stderr.count("culprit: ")), (2, "", 1), done.stderr)
        for word in words:
            self.assertIn(word, done.stderr)
        self.assertEqual([*self.folder.rglob("*-site.so"), *self.folder.rglob("building-*")], [])

    def test_each_mpi_gets_its_own_shim(self):
        self.assertEqual(self.doctor()["mpi"]["status"], "limited")
        self.assertIn("--build-mpi", self.spread("mpich").stderr)

        checks = self.doctor("--build-mpi", "mpicc.openmpi")
        self.assertEqual([check["status"] for check in checks.values()], ["ok", "ok"], checks)
        self.assertIn(str(self.prefix), checks["mpi"]["detail"])
        self.assertIn("culprit doctor --build-mpi", warnings(self.job("mpich")))

        # Now not even root can add to the installation, and the wrapper's own compiler has no C++.
        aside = (self.prefix / "lib/culprit/mpi").rename(self.folder / "aside")
        (self.prefix / "lib/culprit/mpi").touch()
        old = self.wrapper('case "$*" in *.cpp*) [ -n "$MPICH_CC" ] || exit 1;; esac; exec mpicc.mpich "$@"')
        checks = self.doctor("--build-mpi", old)
        self.assertEqual([check["status"] for check in checks.values()], ["ok", "ok"], checks)
        self.assertIn(str(self.folder / ".local/share/culprit/mpi"), checks["mpi"]["detail"])

        self.environment["CULPRIT_MPI_DIR"] = str(aside)
        self.assertEqual(self.doctor()["mpi"]["status"], "ok")
        self.assertRegex(self.doctor()["mpi"]["detail"], "(?=.*Open MPI v.*mpicc.openmpi)(?=.*MPICH [0-9])")
        for kind in MPIS:
            with self.subTest(kind):
                self.assert_serves(kind)

    def test_what_is_not_an_mpi_compiler(self):
        self.assert_fails("no-such-mpicc", "no program 'no-such-mpicc'", "module")
        self.assert_fails(self.folder, "no program")
        self.assert_fails("", "empty")
        self.assert_fails("cc", "cannot build an MPI program", "mpi.h", "failure.log")
        self.assert_fails("true", "do not run here")

    def test_no_compiler_for_the_shim(self):
        old = self.wrapper('case "$*" in *c++20*) echo "error: too old" && exit 1;; esac; exec mpicc.mpich "$@"')
        self.assert_fails(old, "cannot compile C++20", "too old", "Set CXX")

    def test_a_shim_that_does_not_work_is_not_kept(self):
        empty = self.write("empty.c", "")
        script = f'for o; do :; done; case "$*" in *shim/*.cpp*) exec cc -c {empty} -o "$o";; esac'
        self.assert_fails(self.wrapper(script + '; exec mpicc.mpich "$@"'), "fails its trial", "0 of 2 messages")

    def test_no_place_for_it(self):
        self.environment["CULPRIT_MPI_DIR"] = "relative"
        self.assert_fails("mpicc.mpich", "absolute path")
        self.environment["CULPRIT_MPI_DIR"] = str(self.write("file", "") / "folder")
        self.assert_fails("mpicc.mpich", "cannot keep a shim in", "all nodes")

    def test_no_sources(self):
        shutil.rmtree(self.prefix / "share/culprit/mpi-sources")
        self.assert_fails("mpicc.mpich", "Install Culprit again")
