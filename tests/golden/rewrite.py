#!/usr/bin/env python3
"""Rewrites the expected answers from today's Culprit, and prints how the error against the measured gains changed.

It ends with status 1 if the change is no correction: the mean error rose, a case worsened by over 2 points, or a
healthy run gained a finding. It never edits known_misses.toml, so a new miss still fails its test.
"""

import argparse
import sys
from pathlib import Path
from statistics import mean
from typing import Any

import answers
import judge

LARGEST_WORSENING = 0.02


def rewrite(file: Path, trace: Path) -> tuple[Any, Any]:
    """The answer before and after. A new one counts as unchanged."""
    after = answers.essence(answers.diagnose(trace))
    before = answers.read(file) if file.exists() else after
    changes = answers.differences(after, before)
    if changes:
        print(f"{file.relative_to(answers.FOLDER)}: {len(changes)} changed, first {changes[0][:160]}")
    if changes or not file.exists():
        answers.write(file, after)
    return before, after


def report_checks(recording: Path, answer: Any) -> None:
    name = judge.name_of(recording)
    known = judge.known_misses().get(name, {})
    for check, wrong in judge.checks_of(recording).items():
        miss = wrong(answer, judge.truth_of(recording))
        if miss and check not in known:
            print(f"{name}: misses '{check}': {miss}")
        if check in known and not miss:
            print(f"{name}: now passes '{check}', so take that out of known_misses.toml")


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    pairs, objections = [], []
    for recording in (one for subject in answers.subjects() for one in answers.recordings(subject)):
        name, truth = judge.name_of(recording), judge.truth_of(recording)
        before, after = rewrite(answers.expected_file(recording), recording)
        report_checks(recording, after)
        is_twin = recording.name == answers.TWIN
        if (is_twin or truth.get("healthy")) and len(after["findings"]) > len(before["findings"]):
            objections.append(f"{name} is healthy or fixed, and gained a finding")
        for old, new in [] if is_twin else zip(judge.errors(before, truth), judge.errors(after, truth)):
            pairs.append((abs(old), abs(new)))
            if abs(new - old) >= 0.0005:
                print(f"{name}: error {100 * old:+.1f} -> {100 * new:+.1f} points")
            if abs(new) > abs(old) + LARGEST_WORSENING:
                objections.append(f"{name} worsened by {100 * (abs(new) - abs(old)):.1f} points")
    for file, trace in answers.public_traces().items():
        rewrite(file, trace)
    if not answers.public_traces():
        print("The public traces' answers are left alone, since CULPRIT_CORPUS names no corpus.")

    old, new = (mean(column) for column in zip(*pairs))
    print(f"Mean error over {len(pairs)} gains: {100 * old:.2f} -> {100 * new:.2f} points")
    objections += ["the mean error rose"] * (new > old + 1e-6)
    for objection in objections:
        print(f"No correction: {objection}.", file=sys.stderr)
    return 1 if objections else 0


if __name__ == "__main__":
    sys.exit(main())
