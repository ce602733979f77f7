#!/usr/bin/env python3
"""The scoreboard: holds Culprit's answers on other people's programs against what their real fixes gain."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from measure import CULPRIT
from scoreboard import case, scores, tables, trial

CORES = 2


def describe(one: case.Case) -> str:
    marks = [mark for mark, has in (("set aside", one.is_set_aside), ("changes work", one.changes_work)) if has]
    return f"{one.name:24} {one.area:9} {one.about}" + (f" [{', '.join(marks)}]" if marks else "")


def missing_packages(one: case.Case) -> list[str]:
    def is_installed(package: str) -> bool:
        query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
        return subprocess.run(query, capture_output=True, text=True, check=False).stdout == "installed"

    return [package for package in one.packages if not is_installed(package)]


def keep_reports(one: case.Case, runs: trial.Trial, folder: Path) -> None:
    """Nobody may read those of a case that is set aside, or it would no longer test what has not been seen."""
    if one.is_set_aside:
        return
    folder.mkdir(parents=True, exist_ok=True)
    for way, diagnoses in (("slow", runs.of_slow), ("fixed", runs.of_fixed)):
        for number, diagnosis in enumerate(diagnoses, start=1):
            (folder / f"{one.name}-{way}{number}.txt").write_text(diagnosis.report)
            (folder / f"{one.name}-{way}{number}.json").write_text(json.dumps(diagnosis.result))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--list", action="store_true", help="print a line for each case, and run none")
    parser.add_argument("--pairs", type=int, default=5, help="how often to time each command (default: 5)")
    parser.add_argument("--reports", type=Path, metavar="FOLDER", help="keep the reports of the cases not set aside")
    parser.add_argument("--cases", type=Path, default=case.FOLDER, metavar="FOLDER", help="read the cases from there")
    parser.add_argument("--max-overhead", metavar="SHARE", help="record with this budget, to see what the usual costs")
    parser.add_argument("names", nargs="*", help="cases, or areas such as mpi (default: all)")
    arguments = parser.parse_args()
    cases = case.read_all(arguments.cases)
    if unknown := set(arguments.names) - {one.name for one in cases} - set(case.AREAS):
        parser.error(f"no case or area is called {', '.join(sorted(unknown))}. --list shows them.")
    cases = [one for one in cases if not arguments.names or {one.name, one.area} & set(arguments.names)]
    if arguments.list:
        print("\n".join(map(describe, cases)))
        return 0
    if arguments.pairs < 1:
        parser.error("--pairs must be 1 or more.")
    if not Path(CULPRIT).is_file():
        parser.error(f"{CULPRIT} is missing. Build it with scripts/demo, or set CULPRIT_BUILD.")

    # The cases are made for two cores, and their gains would be others on more.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    options = ("--max-overhead", arguments.max_overhead) if arguments.max_overhead else ()
    scored, problems = [], []
    print(tables.header(tables.COLUMNS), flush=True)
    for one in cases:
        try:
            if missing := missing_packages(one):
                raise trial.Failure(f"it needs {', '.join(missing)}. Run scripts/setup benchmarks.")
            runs = trial.run(one, arguments.pairs, options)
        except (trial.Failure, OSError) as failure:
            problems.append(f"{one.name} is not counted: {failure}")
            continue
        if arguments.reports:
            keep_reports(one, runs, arguments.reports)
        scored.append(scores.score(one, runs))
        print(tables.row(scored[-1]), flush=True)
    print("\n" + tables.totals(scored), flush=True)
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
