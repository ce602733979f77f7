"""Runs a case alone and under Culprit. All times come from this process's clock, and none from Culprit."""

import contextlib
import itertools
import json
import os
import random
import re
import select
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Iterator

from measure import TOLERANCE, install
from scoreboard.case import Case

NOBODY = 65534
SLOW_DIAGNOSES = 3
TIME_LIMIT_S = 180


class Failure(Exception):
    """The case itself does not run, which says nothing about Culprit."""


@dataclass
class Diagnosis:
    """`result` is Culprit's JSON, or None if it gave no answer or the program failed under it."""

    result: Any
    report: str
    program_s: float
    answer_s: float
    peak_bytes: int = 0


@dataclass
class Trial:
    slow_s: list[float] = field(default_factory=list)
    fixed_s: list[float] = field(default_factory=list)
    of_slow: list[Diagnosis] = field(default_factory=list)
    of_fixed: list[Diagnosis] = field(default_factory=list)
    # By kind of finding: what the case's further fix gains over the twin, in each pair.
    further_gains: dict[str, list[float]] = field(default_factory=dict)


def large_findings(diagnosis: Diagnosis) -> list[Any]:
    result = diagnosis.result
    return [one for one in result["findings"] if one["gain_s"] > TOLERANCE * result["run"]["wall_s"]] if result else []


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def wait_for_end(process: int, limit_s: float) -> float:
    """The time at which it ended, or at which the time limit did."""
    with contextlib.suppress(ProcessLookupError):
        handle = os.pidfd_open(process)
        select.select([handle], [], [], limit_s)
        os.close(handle)
    return time.perf_counter()


def wait_for_program(culprit: subprocess.Popen[bytes], culprit_file: Path) -> int:
    """The id of Culprit's child that has become another program. Culprit's own, if it ended with no such child."""
    while culprit.poll() is None:
        with contextlib.suppress(OSError):
            for children in Path(f"/proc/{culprit.pid}/task").glob("*/children"):
                for child in children.read_text().split():
                    if not culprit_file.samefile(f"/proc/{child}/exe"):
                        return int(child)
        time.sleep(0.001)
    return culprit.pid


class Bench:
    """A folder with a case's inputs and a copy of Culprit. Commands run there as an ordinary user, even for root."""

    def __init__(self, case: Case, top: Path, options: tuple[str, ...] = ()) -> None:
        self.case = case
        self.options = options  # Of each diagnosis.
        self.folder = top / "work"
        self.log = top / "messages"
        self.culprit = top / "bin" / "culprit"
        self.answer = top / "result.json"
        self.time_limit_s: float = TIME_LIMIT_S
        self.peak_bytes = 0  # Of the last command, or of the largest process that it waited for.
        self.folder.mkdir()
        install(top)
        shutil.copy(Path(__file__).with_name("generate.py"), top / "bin" / "generate")
        for name, text in case.files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.user: dict[str, Any] = {}
        if os.geteuid() == 0:
            self.user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for path in (top, *top.rglob("*")):
                os.chown(path, NOBODY, NOBODY)
        self.environment = {
            "PATH": f"{top / 'bin'}:/usr/bin:/bin",
            "HOME": str(self.folder),
            "LC_ALL": "C.UTF-8",
            "CULPRIT_STORE": str(top / "store"),
        }

    @contextlib.contextmanager
    def started(self, words: list[str], before: tuple[str, ...] = ()) -> Iterator[subprocess.Popen[bytes]]:
        """Leading words like NAME=VALUE are variables, as in a shell. Whatever the command leaves running is ended."""
        variables = [word.split("=", 1) for word in itertools.takewhile(re.compile(r"\w+=").match, words)]
        environment = self.environment | {"PORT": str(free_port())} | {name: value for name, value in variables}
        with self.log.open("w") as log:
            process = subprocess.Popen(
                [*before, *words[len(variables) :]],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
                **self.user,
            )
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            if process.returncode is None:
                _, status, usage = os.wait4(process.pid, 0)
                process.returncode, self.peak_bytes = os.waitstatus_to_exitcode(status), usage.ru_maxrss << 10

    def messages(self) -> str:
        return self.log.read_text(errors="replace")

    def seconds(self, words: list[str]) -> float:
        with self.started(words) as process:
            begin = time.perf_counter()
            end = wait_for_end(process.pid, self.time_limit_s)
        if process.returncode != 0:
            raise Failure(f"{shlex.join(words)} ended with status {process.returncode}:\n{self.messages()[-2000:]}")
        return end - begin

    def shell(self, script: str) -> None:
        self.seconds(["bash", "-euc", script])

    def alone(self, command: str) -> float:
        self.shell(self.case.reset)
        return self.seconds(shlex.split(command))

    def diagnose(self, command: str) -> Diagnosis:
        self.shell(self.case.reset)
        self.answer.unlink(missing_ok=True)
        before = (str(self.culprit), "diagnose", "--json", str(self.answer), *self.options, "--")
        with self.started(shlex.split(command), before) as culprit:
            program = wait_for_program(culprit, self.culprit)
            begin = time.perf_counter()
            end = wait_for_end(program, self.time_limit_s)
            answered = wait_for_end(culprit.pid, self.time_limit_s)
        result = json.loads(self.answer.read_text()) if culprit.returncode == 0 else None
        return Diagnosis(result, self.messages(), end - begin, answered - end, self.peak_bytes)


def run(case: Case, pairs: int, options: tuple[str, ...] = ()) -> Trial:
    """The runs of each round are shuffled, and the diagnoses lie among them, so that drift hits all alike."""
    # /tmp may be in memory, where the cases that wait for a disk would lose nothing.
    with tempfile.TemporaryDirectory(prefix="truth-", dir=os.environ.get("TMPDIR", "/var/tmp")) as top:
        bench = Bench(case, Path(top), options)
        bench.shell(case.prepare)
        # The first run pays for reading the program from disk.
        bench.alone(case.fixed)
        trial = Trial()
        order = random.Random(case.name)
        for number in range(pairs):
            steps: list[Callable[[], None]] = [
                lambda: trial.slow_s.append(bench.alone(case.slow)),
                lambda: trial.fixed_s.append(bench.alone(case.fixed)),
            ]
            steps += [lambda: trial.of_slow.append(bench.diagnose(case.slow))] * len(
                range(number, SLOW_DIAGNOSES, pairs)
            )
            for step in order.sample(steps, len(steps)):
                step()
        trial.of_fixed.append(twin := bench.diagnose(case.fixed))
        for kind in {finding["kind"] for finding in large_findings(twin)} & case.further.keys():
            trial.further_gains[kind] = [
                1 - bench.alone(case.further[kind]) / bench.alone(case.fixed) for _ in range(pairs)
            ]
        return trial
