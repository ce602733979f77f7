#!/usr/bin/env python3
"""Runs `diagnose --try` on the scoreboard's cases whose fix is one of its remedies, and on their fixed twins."""

import argparse
import os
import shlex
import tempfile
from pathlib import Path
from typing import Any

from scoreboard import case, trial
from truth import CORES


def claim_of(diagnosis: trial.Diagnosis) -> str:
    """The gain of the best command that it found, as a share of the original's time."""
    result: Any = diagnosis.result
    if result is None:
        return "failed"
    trials = [finding["tried"] for finding in result["findings"] if finding["tried"]]
    if not trials:
        return "none"
    best = max(trials, key=lambda one: (one["same_output"], one["gain_s"]))
    wall_s = next(row["wall_s"] for row in result["tables"]["tried"] if row["command"] == best["command"])
    share = best["gain_s"] / (best["gain_s"] + wall_s)
    return f"{share:.0%}" + ("" if best["same_output"] else ", with other output")


def repeatable(one: case.Case, command: str) -> str:
    """A program that will not write over its results needs them removed before each run."""
    return shlex.join(["sh", "-c", f"{one.reset}; {command}"]) if one.reset else command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="cases (default: all that have such a fix)")
    names = parser.parse_args().names
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    print("| Case | Found | On its fixed twin |\n|---|---|---|")
    for one in case.read_all():
        if one.name not in names if names else not one.is_remedy:
            continue
        with tempfile.TemporaryDirectory(prefix="remedies-", dir=os.environ.get("TMPDIR", "/var/tmp")) as top:
            bench = trial.Bench(one, Path(top), ("--try",))
            bench.shell(one.prepare)
            claims = [claim_of(bench.diagnose(repeatable(one, command))) for command in (one.slow, one.fixed)]
        print(f"| `{one.name}` | {' | '.join(claims)} |", flush=True)


if __name__ == "__main__":
    main()
