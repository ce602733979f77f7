#!/usr/bin/env python3
"""Holds Culprit to its budget on programs that are hard to record: its overhead, what it says of that, the time from
the program's end to the answer, and its memory."""

import argparse
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

from measure import BUILD, CULPRIT, verdict
from scoreboard import trial
from scoreboard.case import Case

CORES = 2
MOST_MEMORY = 512 << 20
MOST_STORED = 200 << 20
RANKS = "mpirun.openmpi -n 2"

STARTS = 'for _ in $(seq "$1"); do /bin/true; done\n'
MAKEFILE = "all: $(shell seq $(JOBS))\n%:\n\t@sort -R /etc/services >/dev/null\n"
SOLVER = """\
import sys
from petsc4py import PETSc

grid = PETSc.DMDA().create([200, 200])
matrix, solution, load = grid.createMatrix(), grid.createGlobalVec(), grid.createGlobalVec()
matrix.setRandom()
matrix.shift(10)
load.set(1)
solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setTolerances(rtol=1e-12)
for _ in range(int(sys.argv[1])):
    solver.solve(load, solution)
"""


@dataclass(frozen=True)
class Load:
    """`command` has {size} in it, which makes the run as much longer as it is larger."""

    command: str
    size: int
    most_overhead: float | None = 0.10
    files: dict[str, str] = field(default_factory=dict)
    prepare: str = ""


LOADS = {
    "line_messages": Load(f"{RANKS} line_messages {{size}}", 2_000_000),
    "ping_pong": Load(f"{RANKS} ping_pong {{size}}", 8_000_000),
    "barriers": Load("barriers {size} 8 10", 30_000),
    "processes": Load("sh starts.sh {size}", 1000, 0.30, {"starts.sh": STARTS}),
    "make": Load("make -j2 JOBS={size}", 500, files={"Makefile": MAKEFILE}),
    "petsc": Load(
        f"PETSC_DIR=petsc {RANKS} python3 solver.py {{size}}",
        4000,
        files={"solver.py": SOLVER},
        prepare="ln -s /usr/lib/petscdir/*/*-real petsc",
    ),
    "tasks": Load("tasks {size}", 5000, None),
    "live_threads": Load("live_threads {size}", 100, None),
    "request_threads": Load("request_threads {size}", 8000, None),
}


@contextmanager
def bench_for(name: str, load: Load) -> Iterator[trial.Bench]:
    with tempfile.TemporaryDirectory(prefix="budget-", dir="/var/tmp") as top:
        bench = trial.Bench(Case(name, "", "", [], "", "", [], "", files=load.files), Path(top))
        if (BUILD / "benchmarks" / name).is_file():
            shutil.copy(BUILD / "benchmarks" / name, bench.culprit.parent)
        bench.shell(load.prepare)
        yield bench


def is_honest(stated: float, true: float) -> bool:
    return abs(stated - true) <= max(0.05, true / 3)


def is_prompt_and_small(run: trial.Diagnosis) -> bool:
    return run.answer_s <= max(1, 0.02 * run.program_s) and run.peak_bytes <= MOST_MEMORY


def measure(name: str, length: int, pairs: int) -> bool:
    load = LOADS[name]
    command = load.command.format(size=load.size * length)
    alone: list[float] = []
    runs: list[trial.Diagnosis] = []
    with bench_for(name, load) as bench:
        bench.alone(load.command.format(size=1))
        order = random.Random(name)
        for _ in range(pairs):
            for is_alone in order.sample([True, False], 2):
                if is_alone:
                    alone.append(bench.alone(command))
                else:
                    runs.append(bench.diagnose(command))
    if failed := [run for run in runs if run.result is None]:
        sys.exit(f"{name} got no answer:\n{failed[0].report}")
    true = statistics.median(run.program_s / seconds - 1 for run, seconds in zip(runs, alone))
    stated = statistics.median(run.result["run"]["overhead"] for run in runs)
    lost = sum(run.result["run"].get("lost_records", 0) for run in runs)
    methods = "/".join(sorted({run.result["run"].get("overhead_method", "") for run in runs}))
    passed = (load.most_overhead is None or true <= load.most_overhead) and is_honest(stated, true)
    passed = passed and lost == 0 and all(map(is_prompt_and_small, runs))
    print(
        f"| `{name}` | {statistics.median(alone):.1f} s | {true:.0%} | {stated:.0%}, {methods} "
        f"| {statistics.median(run.result['run']['coverage'] for run in runs):.0%} "
        f"| {max(run.answer_s for run in runs):.2f} s | {max(run.peak_bytes for run in runs) >> 20} MB | {lost} "
        f"| {verdict(passed)} |",
        flush=True,
    )
    return passed


def attached(pairs: int) -> bool:
    """redis's throughput with Culprit attached, against that just before or after."""
    port = str(trial.free_port())
    seconds = 2

    def commands() -> int:
        text = subprocess.run(["redis-cli", "-p", port, "info", "stats"], capture_output=True, text=True, check=False)
        found = re.search(r"total_commands_processed:(\d+)", text.stdout)
        return int(found[1]) if found else 0

    def throughput() -> float:
        before, begin = commands(), time.perf_counter()
        time.sleep(seconds * 0.8)
        return (commands() - before) / (time.perf_counter() - begin)

    losses, stated = [], []
    with tempfile.TemporaryDirectory() as folder:
        quiet = subprocess.DEVNULL
        serve = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
        with subprocess.Popen(serve, cwd=folder, stdout=quiet) as server:
            time.sleep(0.3)
            load = ["redis-benchmark", "-p", port, "-t", "get", "-c", "2", "-n", "2000000000"]
            with subprocess.Popen(load, stdout=quiet) as client:
                try:
                    for _ in range(pairs):
                        alone = throughput()
                        words = ["diagnose", "--pid", str(server.pid), "--for", f"{seconds}s", "--json", "result.json"]
                        with subprocess.Popen([CULPRIT, *words], cwd=folder, stdout=quiet):
                            time.sleep(seconds * 0.1)
                            losses.append(1 - throughput() / alone)
                        stated.append(json.loads((Path(folder) / "result.json").read_text())["run"]["overhead"])
                finally:
                    client.kill()
                    server.kill()
    true, says = statistics.median(losses), statistics.median(stated)
    passed = true <= 0.10 and is_honest(says, true)
    print(f"| `attached` | {seconds:.1f} s | {true:.0%} | {says:.0%} | | | | | {verdict(passed)} |", flush=True)
    return passed


def long_run(minutes: float) -> bool:
    """The fault is in the last third."""
    with bench_for("late_fault", Load("", 0)) as bench:
        bench.time_limit_s += minutes * 60
        run = bench.diagnose(f"late_fault {minutes * 60}")
    first = run.result["findings"][0]
    wall = run.result["run"]["wall_s"]
    begin, end = first["when"]["from_s"] / wall, first["when"]["to_s"] / wall
    stored = run.result["search"]["data_bytes"]
    passed = (first["kind"], first["cause"]["function"]) == ("load_imbalance", "refine_cells")
    passed = passed and abs(begin - 2 / 3) < 0.05 and end > 0.95 and is_prompt_and_small(run) and stored < MOST_STORED
    print(
        f"{wall / 60:.0f} minutes: {first['kind']} in {first['cause']['function']} from {begin:.0%} to {end:.0%} of "
        f"the run, with a gain of {first['gain_s'] / wall:.1%}. Answer after {run.answer_s:.1f} s, in "
        f"{run.peak_bytes >> 20} MB; {stored >> 20} MB on disk.  {verdict(passed)}"
    )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=7, help="how often to run each, alone and diagnosed (default: 7)")
    parser.add_argument("--length", type=int, default=1, help="make each run this many times as long")
    parser.add_argument("--long", type=float, metavar="MINUTES", help="only diagnose one run of this length")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(LOADS)} and attached (default: all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*LOADS, "attached"}:
        parser.error(f"no case is called {', '.join(sorted(unknown))}.")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    if arguments.long:
        return 0 if long_run(arguments.long) else 1
    print("| Case | Alone | Overhead | Stated | Coverage | Answer | Memory | Lost records | |\n" + "|---" * 9 + "|")
    passed = [
        attached(arguments.pairs) if name == "attached" else measure(name, arguments.length, arguments.pairs)
        for name in arguments.names or [*LOADS, "attached"]
    ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
