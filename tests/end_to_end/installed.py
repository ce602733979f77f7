"""For tests of an installation, which is made from the existing build."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import BUILD, PROGRAMS, Case, example, mpirun, region, waits_by_kind

NOBODY = 65534


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def pack(generator, folder):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", folder)
    return next(folder.glob("culprit*"))


class Installed(Case):
    """Runs `program` in place of the build's, with a home of its own."""

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.shared = Path(folder.name)

    def setUp(self):
        super().setUp()
        for name in ("CULPRIT_MPI_DIR", "XDG_DATA_HOME", "CXX"):
            self.environment.pop(name, None)
        self.environment["HOME"] = str(self.folder)
        if os.geteuid() == 0:
            self.environment.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")

    def culprit(self, *arguments, **options):
        return self.run_program(self.program, *arguments, **{"timeout": 600, **options})

    def doctor(self, *options):
        done = self.culprit("doctor", "--json", "-", *options)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return {check["name"]: check for check in json.loads(done.stdout)["checks"]}

    def assert_diagnoses(self):
        result = self.diagnose(example("early_excess"))
        self.assertIn("refine_mesh", [row["name"] for row in result["regions"]])
        self.assertIn("barrier", [wait["kind"] for wait in result["waits"]])

    def become_ordinary(self):
        """Returns the words that run a command with no privilege, and with nothing of root's in its environment."""
        self.environment = {"HOME": str(self.folder), "PATH": "/usr/bin:/bin"}
        if os.geteuid() != 0:
            return []
        self.shared.chmod(0o755)
        os.chown(self.folder, NOBODY, NOBODY)
        return [shutil.which("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=-all"]

    def assert_serves_an_ordinary_user(self):
        """Each needs its own part of the installation: the runtime, an MPI's shim, and the reader of Python frames."""
        threaded, ranks, script = (
            shutil.copy(source, self.folder)
            for source in (example("early_excess"), example("uneven_reduction"), PROGRAMS / "languages" / "pools.py")
        )
        user = self.become_ordinary()
        for command, function, wait in (
            ([threaded], "refine_mesh", "barrier"),
            ([*mpirun(2), ranks], "assemble", "all_to_all"),
            (["/usr/bin/python3", script, "lock"], "under_lock", "lock"),
        ):
            with self.subTest(function):
                done = self.run_program(*user, self.program, "diagnose", "--json", "result.json", "--", *command)
                self.assertEqual(done.returncode, 0, done.stderr)
                result = self.result()
                self.assertIsNotNone(region(result, function), done.stderr)
                self.assertIn(wait, waits_by_kind(result), done.stderr)
                self.assertIn(f"culprit explain {result['run']['id']}", done.stderr)
        self.assertNotEqual((self.folder / ".culprit").stat().st_uid, 0)
