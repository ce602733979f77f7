"""The tarball and the Debian package."""

import json
import re
import shutil
import unittest

from installed import Installed, pack, run
from support import CULPRIT, MPIS, ROOT, Case, answers, mpirun

needs_debian = unittest.skipUnless(shutil.which("dpkg-shlibdeps"), "this is not Debian")
TRACE = ROOT / "tests" / "fixtures" / "paraver" / "ranks.prv"


def needed_by(file):
    return set(re.findall(r"NEEDED +(\S+)", run("objdump", "-p", file)))


class Tarball(Installed):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        archive = pack("TGZ", cls.shared)
        run("tar", "-xf", archive, "-C", cls.shared)
        cls.prefix = (cls.shared / archive.name.removesuffix(".tar.gz")).rename(cls.shared / "moved: with spaces")
        cls.program = cls.shared / "link"
        cls.program.symlink_to(cls.prefix / "bin" / "culprit")

    def each_glibc(self):
        yield "system"
        self.environment["CULPRIT_BUNDLED_GLIBC"] = "1"
        yield "bundled"

    def test_diagnoses_through_a_link_after_a_move(self):
        for glibc in self.each_glibc():
            with self.subTest(glibc):
                self.assertIn(str(self.prefix), self.doctor()["runtime"]["detail"])
                self.assert_diagnoses()

    def test_an_ordinary_user_diagnoses_threads_mpi_and_python(self):
        self.assert_serves_an_ordinary_user()

    def test_uses_its_own_libraries_and_the_program_none_of_them(self):
        # As a site's modules do. Culprit could not start with this one.
        self.environment["LD_LIBRARY_PATH"] = str(self.write("site/libstdc++.so.6", "too old").parent)
        for glibc in self.each_glibc():
            with self.subTest(glibc):
                self.diagnose("sh", "-c", "cat /proc/$PPID/maps >ours; cat /proc/self/maps >its")
                ours, its = (
                    set(re.findall(r"/.*\.so.*", (self.folder / name).read_text())) for name in ("ours", "its")
                )
                foreign = {path.rpartition("/")[2] for path in ours if not path.startswith(str(self.prefix))}
                allowed = {"libc.so.6", "libm.so.6", "ld-linux-x86-64.so.2"} if glibc == "system" else set()
                self.assertEqual(foreign, allowed)
                self.assertEqual(
                    [path for path in its if path.startswith(str(self.prefix))],
                    [str(self.prefix / "lib/culprit/libculprit-runtime.so")],
                )

    def test_adds_nothing_to_the_environment(self):
        for glibc in self.each_glibc():
            with self.subTest(glibc):
                self.diagnose("env", "-0")
                seen = dict(entry.split("=", 1) for entry in self.output.split("\0")[:-1])
                changed = {name for name in {*seen, *self.environment} if seen.get(name) != self.environment.get(name)}
                self.assertEqual(changed, {"LD_PRELOAD", "ASAN_OPTIONS", "CULPRIT_ARENA"})

    def test_what_meets_the_systems_glibc_needs_only_2_17(self):
        injected = [file for file in self.prefix.glob("lib/culprit/*.so") if "exchange" not in file.name]
        self.assertEqual(len(injected), 3)
        for file in (self.prefix / "bin" / "culprit", *injected):
            with self.subTest(file.name):
                symbols = re.findall(r"\*UND\*.*GLIBC_2\.(\d+)\S* +(\S+)", run("objdump", "-T", file))
                self.assertTrue(symbols)
                self.assertEqual([name for minor, name in symbols if int(minor) > 17], [], "see old_glibc.c")
                self.assertLessEqual(
                    needed_by(file), {"libc.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2"}
                )
                self.assertNotRegex(run("objdump", "-p", file), "RPATH|RUNPATH")

    def test_distributed(self):
        for glibc, kind in zip(self.each_glibc(), MPIS):
            with self.subTest(glibc):
                done = self.run_program(*mpirun(2, kind), self.program, "diagnose", "--distributed", "--json=-", TRACE)
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertEqual(answers(json.loads(done.stdout)), answers(self.read(TRACE)))

    def test_a_copy_of_the_program_says_what_is_wrong(self):
        copy = shutil.copy(self.program, self.folder / "culprit")
        done = self.run_program(copy, "doctor")
        self.assertEqual(done.returncode, 125)
        self.assertIn("link to bin/culprit", done.stderr)

    @needs_debian
    def test_every_library_has_its_licence(self):
        folder = self.prefix / "share/doc/culprit/licences"
        index = dict(re.findall(r"^(\S+): (\S+=\S+)$", (folder / "INDEX").read_text(), re.MULTILINE))
        self.assertLessEqual({"libc6", "libclips-dev", "libiberty-dev", "libeigen3-dev", "node-d3"}, index.keys())
        owned = run("dpkg-query", "--listfiles", *index)
        for library in self.prefix.glob("lib/culprit/*/*.so*"):
            self.assertIn(f"/{library.name}\n", owned)
        for package in index:
            self.assertGreater((folder / package).stat().st_size, 100, package)
        self.assertTrue((folder / "common-licenses" / "LGPL-2.1").exists())


@needs_debian
class Debian(Installed):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.package = pack("DEB", cls.shared)
        run("dpkg-deb", "--extract", cls.package, cls.shared / "root")
        cls.program = cls.shared / "root/usr/bin/culprit"

    def field(self, name):
        return run("dpkg-deb", "--field", self.package, name).strip()

    def test_an_ordinary_user_diagnoses_threads_mpi_and_python(self):
        self.assert_serves_an_ordinary_user()

    def test_has_the_version_of_its_program(self):
        self.assertEqual(self.culprit("--version").stdout, f"culprit {self.field('Version')}\n")

    def test_depends_on_its_libraries_and_on_no_tools_or_mpi(self):
        packages = [entry.split()[0] for entry in self.field("Depends").split(",")]
        owned = run("dpkg-query", "--listfiles", *packages)
        for library in needed_by(self.program):
            self.assertIn(f"/{library}\n", owned)
        self.assertEqual([name for name in packages if re.search(r"mpi|-dev$|^g\+\+|^gcc", name)], [])
        self.assertEqual(self.field("Recommends"), "")
        self.assertRegex(self.field("Suggests"), "libmpich.*libopenmpi")

    def test_files_are_in_the_usual_places(self):
        listing = run("dpkg-deb", "--contents", self.package)
        for path in (
            "include/culprit.h",
            "share/man/man1/culprit.1.gz",
            "share/bash-completion/completions/culprit",
            "share/zsh/vendor-completions/_culprit",
            "share/fish/vendor_completions.d/culprit.fish",
            "share/culprit/schema/diagnose.schema.json",
            "share/doc/culprit/copyright",
        ):
            self.assertRegex(listing, rf"-rw-r--r-- root/root .* \./usr/{path}\n")


class OwnLibraries(Case):
    def test_openmp_settings_are_for_the_program_alone(self):
        self.environment.update(OMP_PROC_BIND="true", GOMP_CPU_AFFINITY="0", OMP_DISPLAY_ENV="true")
        self.unchanged("sh", "-c", "grep Cpus_allowed_list /proc/self/status; env | grep OMP_ | sort")
        self.assertIn("GOMP_CPU_AFFINITY=0", self.output)
        self.assertEqual(self.run_program(CULPRIT, "--version").stderr, "")
