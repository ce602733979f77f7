#!/usr/bin/env python3
"""Compares each example's predicted gain with what its fixed twin really gains, and looks for false findings."""

import argparse
import statistics
import sys
from pathlib import Path
from typing import Any

from measure import MPIRUN, TOLERANCE, catalogue, diagnose, example, lammps_script, timed, tolerance, verdict

LAMMPS_FAULT = ("load_imbalance", "LAMMPS_NS::PairLJCut::compute", [0])


def names_fault(finding: Any, fault: catalogue.Fault) -> bool:
    cause = finding["cause"]
    return finding["kind"] == fault.kind and cause["function"] == fault.function and cause["line"] in fault.lines


def check_faults(faults: list[catalogue.Fault], rounds: int, options: list[str]) -> bool:
    results = []
    measured: dict[str, list[float]] = {fault.twin: [] for fault in faults}
    for _ in range(rounds):
        results.append(diagnose(example(faults[0].program), options))
        before = timed(example(faults[0].program))[0]
        for fault in faults:
            measured[fault.twin].append(1 - timed(example(fault.twin))[0] / before)

    passed = True
    for fault in faults:
        predicted = [
            finding["gain_s"] / result["run"]["wall_s"]
            for result in results
            for finding in result["findings"][: len(faults)]
            if names_fault(finding, fault)
        ]
        gain = statistics.median(measured[fault.twin])
        prediction = statistics.median(predicted or [0.0])
        others = sum(len(result["findings"]) > len(faults) for result in results)
        good = len(predicted) == rounds and abs(prediction - gain) <= tolerance(fault.kind)
        passed &= good
        wall = statistics.median(result["run"]["wall_s"] for result in results)
        print(
            f"{fault.program:20} {fault.kind:17} {wall:5.2f} s {len(predicted):3}/{rounds:<3} {others:6} "
            f"{prediction:9.1%} {gain:8.1%} {100 * (prediction - gain):+6.1f}  {verdict(good)}",
            flush=True,
        )
    return passed


def check_healthy(name: str, rounds: int, options: list[str]) -> bool:
    results = [diagnose(example(name), options) for _ in range(rounds)]
    worst = max((f["gain_s"] / result["run"]["wall_s"] for result in results for f in result["findings"]), default=0)
    print(f"{name:20} largest finding in {rounds} runs: {worst:.1%}  {verdict(worst <= TOLERANCE)}", flush=True)
    return bool(worst <= TOLERANCE)


def check_lammps(script: Path, rounds: int, options: list[str]) -> bool:
    """The script must balance itself when its variable `fix` is 1."""
    command = [*MPIRUN, "-n", "2", "lmp", "-in", str(script), "-log", "none"]
    fixed = [*command, "-var", "fix", "1"]
    predicted, measured, named, left = [], [], 0, 0.0
    for _ in range(rounds):
        result = diagnose(command, options)
        first = result["findings"][0]
        named += (first["kind"], first["cause"]["function"], first["cause"]["locations"]) == LAMMPS_FAULT
        predicted.append(first["gain_s"] / result["run"]["wall_s"])
        measured.append(1 - timed(fixed)[0] / timed(command)[0])
        result = diagnose(fixed, options)
        left = max([left, *(finding["gain_s"] / result["run"]["wall_s"] for finding in result["findings"])])
    prediction, gain = statistics.median(predicted), statistics.median(measured)
    good = named == rounds and abs(prediction - gain) <= TOLERANCE and left <= 0.1
    print(
        f"lammps: named {named}/{rounds}, predicted {prediction:.1%}, measured {gain:.1%}, "
        f"largest finding after the fix {left:.1%}  {verdict(good)}"
    )
    return good


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--sampler", default="auto")
    parser.add_argument("names", nargs="*", help="the examples to run (default: all)")
    arguments = parser.parse_args()
    options = ["--sampler", arguments.sampler]

    print(f"{'example':20} {'kind':17} {'wall':7} {'named':7} {'extras':6} predicted measured  error")
    passed = [
        check_faults(faults, arguments.rounds, options)
        for name, faults in catalogue.faulty().items()
        if name in (arguments.names or [name])
    ]
    passed += [
        check_healthy(name, arguments.rounds, options)
        for name in catalogue.healthy()
        if name in (arguments.names or [name])
    ]
    if "lammps" in (arguments.names or ["lammps"]) and (script := lammps_script()):
        passed.append(check_lammps(script, arguments.rounds, options))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
