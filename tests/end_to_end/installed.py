"""For tests of an installation, which is made from the existing build."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from support import BUILD, Case, example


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
