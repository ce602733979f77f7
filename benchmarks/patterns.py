#!/usr/bin/env python3
"""Black-box validation of the patterns: programs with an injected fault or none, of which Culprit sees only the run."""

import argparse
import statistics
from collections import Counter
from typing import Any

import computing
import faults
from measure import diagnose, interleave, patterns_in, timed, verdict

WORK = {"sleep": faults.KINDS, "computing": computing.KINDS}


def first_cause(result: Any) -> str:
    """The largest of the explanations that have joined the first finding, if that gains more than 5%."""
    if not result["findings"] or result["findings"][0]["gain_s"] <= 0.05 * result["run"]["wall_s"]:
        return "none"
    joined = [one for pattern in patterns_in(result) for one in pattern["explanations"] if one["finding"] == 0]
    return str(max(joined, key=lambda one: float(one["lost_s"]))["kind"]) if joined else "unexplained"


def validate(kinds: list[faults.Kind], seeds: range, held_out: bool, only: str) -> None:
    outcomes: dict[tuple[str, str], Counter[str]] = {}
    names: dict[str, Counter[str]] = {}
    worst_sum = 0.0
    for seed in seeds:
        trial = faults.draw(seed, held_out, kinds)
        expected = " of ".join(trial.patterns)
        if only not in f"{expected} {trial.fault or 'none'} {trial.way}":
            continue
        command = faults.command(trial.program, trial.way, trial.options)
        result = diagnose(command)
        found = " of ".join(pattern["name"] for pattern in patterns_in(result)) or "none"
        cause = first_cause(result)
        names.setdefault(expected, Counter())[found] += 1
        outcomes.setdefault((expected, trial.fault or "none"), Counter())[cause] += 1
        for pattern in patterns_in(result):
            worst_sum = max(worst_sum, abs(sum(one["share"] for one in pattern["explanations"]) - 1))
        if (found, cause) != (expected, trial.fault or "none"):
            print(
                f"seed {seed}: {expected} {trial.fault or 'none'} read as {found} {cause}: {' '.join(command)}",
                flush=True,
            )

    def row(counts: Counter[str]) -> str:
        return ", ".join(f"{name} {count}" for name, count in counts.most_common())

    print("\n| Program | Recognised as |\n|---|---|")
    print("\n".join(f"| {name} | {row(counts)} |" for name, counts in names.items()))
    print("\n| Program | Injected | First finding is explained by |\n|---|---|---|")
    print("\n".join(f"| {name} | {fault} | {row(counts)} |" for (name, fault), counts in outcomes.items()))
    groups = {
        "pattern right": ([(counts[name], counts.total()) for name, counts in names.items()], 0.98),
        "fault first": ([(c[fault], c.total()) for (_, fault), c in outcomes.items() if fault != "none"], 0.95),
        "healthy and silent": ([(c[fault], c.total()) for (_, fault), c in outcomes.items() if fault == "none"], 0.98),
    }
    for title, (counts, target) in groups.items():
        right, runs = sum(pair[0] for pair in counts), sum(pair[1] for pair in counts)
        print(f"{title}: {right} of {runs}  {verdict(right >= target * runs)}")
    print(f"shares differ from the whole by at most {worst_sum:.1g}")


def sweep_workers(seeds: range) -> None:
    """Runs the count of workers that was recommended from one run, and every other count."""
    for seed in seeds:
        dice = faults.Dice(seed, True)
        way = ("mpi", "threads")[seed % 2]
        task = dice.real((0, 0), (6, 12))
        options = {"task": task, "setup": task / dice.real((0, 0), (2, 8)), "tasks": 150, "jitter": 0.2, "seed": seed}
        first = dice.whole((0, 0), (2, 14))

        def command(workers: int, way: str = way, options: faults.Options = options) -> list[str]:
            return faults.command("farm", way, options | {"members": workers + 1})

        advice = diagnose(command(first))["pattern"]["recommendations"]
        best = int(next(one["best"] for one in advice if one["parameter"] == "workers"))

        def timer(workers: int) -> Any:
            return lambda: timed(command(workers))[0]

        rounds = interleave(3, {str(count): timer(count) for count in sorted({*range(1, 15), best})})
        times = {int(count): statistics.median(values) for count, values in rounds.items()}
        swept = min(times, key=lambda count: times[count])
        excess = times[best] / times[swept] - 1
        print(
            f"{way}: from {first} workers, {best} recommended: {times[best]:.3f} s; "
            f"best of the sweep {swept}: {times[swept]:.3f} s; {excess:+.1%}  {verdict(excess <= 0.1)}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=4, help="how many programs to draw of each kind")
    parser.add_argument("--work", choices=WORK, help="only the programs whose work is this (default: both in turn)")
    parser.add_argument("--known", action="store_true", help="use the ranges that the rules were written with")
    parser.add_argument("--only", default="", help="a part of 'PATTERN FAULT WAY'")
    parser.add_argument("--workers", action="store_true", help="check the recommended count of workers instead")
    options = parser.parse_args()
    if options.workers:
        sweep_workers(range(options.first_seed, options.first_seed + 6))
        return
    for work in [options.work] if options.work else WORK:
        print(f"\nWork is {work}:")
        seeds = range(options.first_seed, options.first_seed + options.rounds * len(WORK[work]))
        validate(WORK[work], seeds, not options.known, options.only)


if __name__ == "__main__":
    main()
