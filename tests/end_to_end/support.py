"""Builds small programs, runs them with and without Culprit, and holds all of its JSON against the schemas."""

import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import load
import pages
import schemas

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
GOLDEN = ROOT / "tests" / "golden"
BUILD = Path(os.environ.get("CULPRIT_BUILD", ROOT / "build" / "release"))
CULPRIT = str(BUILD / "bin" / "culprit")
SAMPLERS = ("auto", "timer")

needs_two_cores = unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "nothing is gained on one core")


sys.path.insert(0, str(ROOT / "examples"))
import catalogue  # noqa: E402

# The compiler's suffix, and the command that starts ranks.
MPIS = {"openmpi": catalogue.MPIRUN, "mpich": ["mpirun.mpich"]}


def mpirun(ranks, kind="openmpi"):
    return [*MPIS[kind], "-n", str(ranks)]


def example(name):
    return str(BUILD / "examples" / name)


def frozen(name):
    """The path of a frozen recording, by its name in tests/golden/subjects.py."""
    return str(GOLDEN / name / "perf")


def warnings(result):
    return " ".join(result["warnings"])


def region(result, name):
    return next((row for row in result["regions"] if row["name"] == name), None)


def longest_on_path(result):
    """Other programs may leave the path without a core for longer than it spends in any function."""
    return next(row["function"] for row in result["critical_path"] if row["function"] != "(waiting for a core)")


def waits_by_kind(result):
    sums = {}
    for wait in result["waits"]:
        sums[wait["kind"]] = sums.get(wait["kind"], 0) + wait["seconds"]
    return sums


def manual(page, language):
    """The blocks of one language in a page of the manual."""
    return [block.text for block in pages.blocks(pages.DOCS / page) if block.language == language]


def answers(result):
    """All but what names the file or the stored run."""
    return {**result, "run": {**result["run"], "id": None}, "search": {**result["search"], "data_bytes": None}}


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.environment = {name: value for name, value in os.environ.items() if name != "CULPRIT_STORE"}
        self.witness = load.Witness()

    def compile(self, source, *flags, name=None, debug="-g", compiler=None):
        source = PROGRAMS / source
        output = str(self.folder / (name or source.stem))
        is_cpp = source.suffix == ".cpp"
        compiler = [compiler or ("c++" if is_cpp else "cc"), "-std=c++20" if is_cpp else "-D_GNU_SOURCE"]
        options = [
            "-O2",
            debug,
            "-pthread",
            "-fno-optimize-sibling-calls",
            f"-I{ROOT / 'examples'}",
            f"-I{ROOT / 'include'}",
        ]
        subprocess.run([*compiler, *options, source, "-o", output, *flags], check=True, cwd=self.folder)
        return output

    def run_program(self, *command, **options):
        options = {"cwd": self.folder, "env": self.environment, "timeout": 120, **options}
        output = schemas.Output(command, options["cwd"])
        if {"--", "--pid", "--before"} & set(command):
            self.witness.begin()
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False, **options)
        self.witness.end()
        output.check(done.stdout)
        return done

    def culprit(self, *arguments, **options):
        return self.run_program(CULPRIT, *arguments, **options)

    def result(self):
        return json.loads((self.folder / "result.json").read_text())

    def diagnose(self, *command, options=(), status=0, inside=()):
        """`inside` is a command that runs Culprit, such as a sandbox."""
        run = functools.partial(self.run_program, *inside, CULPRIT) if inside else self.culprit
        done = run("diagnose", "--json", "result.json", *options, "--", *command)
        self.assertEqual(done.returncode, status, done.stderr)
        self.output, self.report = done.stdout, done.stderr
        return self.result()

    def read(self, recording, *options):
        done = self.culprit("diagnose", "--json", "-", *options, str(recording))
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def generate(self, pattern, ranks, events):
        """An OTF2 trace in which rank 0 has more work."""
        folder = self.folder / f"{pattern}-{ranks}"
        subprocess.run([BUILD / "benchmarks" / "generate", folder, pattern, str(ranks), str(events)], check=True)
        return folder / "traces.otf2"

    def export(self, trace, form, name):
        done = self.culprit("export", "--format", form, "-o", name, str(trace))
        self.assertEqual(done.returncode, 0, done.stderr)
        if form == "otf2":
            anchor = name if name.endswith(".otf2") else f"{name}/traces.otf2"
            check = self.run_program("otf2-print", "-Werror", "--silent", anchor)
            self.assertEqual((check.returncode, check.stderr), (0, ""))
        return self.folder / name

    def assert_waits(self, result, expected, places=9):
        found = waits_by_kind(result)
        self.assertEqual(found.keys(), expected.keys(), found)
        for kind, seconds in expected.items():
            self.assertAlmostEqual(found[kind], seconds, places, kind)

    def assert_refused(self, trace, *words):
        done = self.culprit("diagnose", str(trace))
        self.assertEqual((done.returncode, done.stdout, done.stderr.count("\n")), (2, "", 1), done.stderr)
        for word in (Path(trace).name, *words):
            self.assertIn(word, done.stderr)

    def unchanged(self, *command):
        """Checks that the program behaves as it does alone under each sampler, and returns the diagnoses."""
        alone = self.run_program(*command)
        results = []
        for sampler in SAMPLERS:
            results.append(self.diagnose(*command, options=["--sampler", sampler], status=alone.returncode))
            self.assertEqual(self.output, alone.stdout, sampler)
        return results

    def start(self, *arguments, **options):
        """Starts Culprit in a process group of its own, which is ended with the test."""
        output = schemas.Output([CULPRIT, *arguments], self.folder)
        self.witness.begin()
        process = subprocess.Popen(
            [CULPRIT, *arguments],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
            **options,
        )
        process.stdout = schemas.Overheard(process.stdout)

        def end():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
            output.check(process.stdout.text)

        self.addCleanup(end)
        return process

    @contextlib.contextmanager
    def given_the_cores(self):
        """For what a live run shows only if it had the cores. If the kernel says that it had not, a miss is a skip.

        A test that has only read traces or frozen recordings has shown the witness nothing, and never skips.
        """
        try:
            yield
        except AssertionError:
            if self.witness.saw_rivals():
                self.skipTest(f"other programs left it only {self.witness.fewest_cores:.1f} cores")
            raise

    def assert_first(self, result, kind, function):
        found = [(finding["kind"], finding["cause"]["function"]) for finding in result["findings"]]
        with self.given_the_cores():
            self.assertEqual(found[:1], [(kind, function)], found)
        return result["findings"][0]

    def assert_healthy(self, result):
        large = [f["summary"] for f in result["findings"] if f["gain_s"] > 0.05 * result["run"]["wall_s"]]
        with self.given_the_cores():
            self.assertEqual(large, [])
