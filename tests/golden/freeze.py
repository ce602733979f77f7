#!/usr/bin/env python3
"""Records the programs that have no frozen recording yet, and measures their real fixes. It needs an idle machine."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import answers
from subjects import ROOT, Subject, everything

from measure import MPIRUN, install, interleave, timed

SOURCE_FOLDERS = ("examples", "include", "tests/programs", "benchmarks/patterns")
ROUNDS = 5


class Studio:
    """Holds copies of Culprit and of the sources, so that no recording names a folder of this clone."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        install(folder)
        for name in SOURCE_FOLDERS:
            shutil.copytree(ROOT / name, folder / name)

    def build(self, subject: Subject, fixed: int) -> list[str]:
        """Returns the command that runs it."""
        text = subject.source.read_text()
        is_cpp = subject.source.suffix == ".cpp"
        compiler = ["g++", "-std=c++20"] if is_cpp else ["mpicc.openmpi" if subject.ranks else subject.compiler]
        needs = {
            "#pragma omp": "-fopenmp",
            "__transaction_atomic": "-fgnu-tm",
            "sqlite3.h": "-lsqlite3",
            "zlib.h": "-lz",
        }
        flags = [
            "-O2",
            "-g",
            "-pthread",
            "-fno-optimize-sibling-calls",
            "-D_GNU_SOURCE",
            "-Iexamples",
            "-Iinclude",
            "-lm",
        ]
        flags += [f"-DFIXED={fixed}", *(flag for sign, flag in needs.items() if sign in text), *subject.flags]
        output = f"./{subject.source.stem}" + (f"-fixed{fixed}" if fixed else "")
        subprocess.run([*compiler, subject.source.relative_to(ROOT), "-o", output, *flags], cwd=self.folder, check=True)
        return [*([*MPIRUN, "-n", str(subject.ranks)] if subject.ranks else []), output, *subject.arguments]

    def seconds(self, command: list[str]) -> float:
        return timed(command, str(self.folder))[0]

    def record(self, command: list[str], sampler: str, max_size: str, target: Path) -> None:
        options = ["--sampler", sampler, "--max-size", max_size, "-o", "recording"]
        self.seconds(["bin/culprit", "record", *options, "--", *command])
        # A recording hides itself from git.
        (self.folder / "recording" / ".gitignore").unlink()
        manifest = self.folder / "recording" / "recording.json"
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"host": "example"}) + "\n")
        shutil.move(manifest.parent, target)

    def freeze(self, subject: Subject, target: Path) -> None:
        slow, *twins = (self.build(subject, fixed) for fixed in range(len(subject.fixes) + 1))
        truth: dict[str, Any] = dict(subject.truth)
        if twins or "overhead" in truth:
            ways = {str(number): partial(self.seconds, command) for number, command in enumerate([slow, *twins])}
            before, *afters = interleave(ROUNDS, dict(ways)).values()
            truth["alone_s"] = round(statistics.median(before), 4)
            truth["faults"] = [
                {
                    "causes": [{"kind": mark.kind, "function": mark.function, "lines": mark.lines} for mark in marks],
                    "measured_gains": [round(1 - fixed / alone, 4) for alone, fixed in zip(before, after)],
                }
                for marks, after in zip(subject.fixes, afters)
            ]
        shutil.rmtree(target, ignore_errors=True)
        target.mkdir(parents=True)
        for sampler in subject.samplers:
            self.record(slow, sampler, subject.max_size, target / sampler)
        if twins:
            self.record(twins[0], "perf", subject.max_size, target / answers.TWIN)
        answers.write(target / "truth.json", truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="record these again, such as misses/kernel_time, and no others")
    names = parser.parse_args().names
    subjects = everything()
    if unknown := set(names) - {subject.name for subject in subjects}:
        parser.error(f"subjects.py has no {', '.join(sorted(unknown))}")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    ordinary = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="culprit-", dir="/tmp") as folder:
        studio = Studio(Path(folder))
        for subject in subjects:
            target = answers.FOLDER / subject.name
            if subject.name in names if names else not (target / "truth.json").exists():
                print(subject.name, flush=True)
                os.environ.clear()
                os.environ.update(ordinary | subject.environment)
                studio.freeze(subject, target)
    print("Now write their answers with tests/golden/rewrite.py.")


if __name__ == "__main__":
    main()
