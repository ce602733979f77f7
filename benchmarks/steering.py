#!/usr/bin/env python3
"""Measures probes beside uftrace, --tune against a sweep, the five steered examples, and repeated attaching.

Usage: benchmarks/steering.py [probes|tuning|examples|rounds|attached]...
"""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable

from measure import BUILD, CULPRIT, ROOT, catalogue, example, interleave, median_interval, timed, verdict


def probes(folder: str) -> None:
    program = str(BUILD / "benchmarks" / "calls")
    watch = [CULPRIT, "watch", "--max-overhead", "100%", "--metric"]

    def cost(*command: str) -> Callable[[], float]:
        return lambda: statistics.median(map(float, timed(command, folder)[1].split()))

    ways = {
        "alone": cost(program),
        "uftrace": cost("uftrace", "record", "--no-libcall", "--no-event", f"{program}-pg"),
        "count": cost(*watch, "calls_per_s(tiny)", "--", program),
        "time": cost(*watch, "time_in(tiny)", "--", program),
    }
    times = interleave(11, ways)
    added = {name: [one - alone for one, alone in zip(times[name], times["alone"])] for name in ways}
    print(
        f"a call alone: {statistics.median(times['alone']):.1f} ns; "
        f"uftrace adds {statistics.median(added['uftrace']):.1f} ns"
    )
    for name, limit in (("count", 0.1), ("time", 0.5)):
        ratio, low, high = median_interval([one / peer for one, peer in zip(added[name], added["uftrace"])])
        print(
            f"{name}: adds {statistics.median(added[name]):.1f} ns, {ratio:.3f} of that ({low:.3f} to {high:.3f}) "
            f"{verdict(ratio <= limit)}"
        )


def tuning(folder: str) -> None:
    program = str(BUILD / "benchmarks" / "knob")

    def lines(command: list[str]) -> list[list[float]]:
        return [[float(word) for word in line.split()] for line in timed(command, folder)[1].splitlines()]

    def rate(shape: int, best: int, batch: int) -> float:
        return max(row[2] for row in lines([program, str(shape), str(best), str(batch), "0.45"]))

    tune = [CULPRIT, "steer", "--tune", "batch=1:1024", "--maximize", "rate(items)", "--", program]
    for shape, best, later in (
        (0, 48, 0),
        (0, 700, 0),
        (1, 20, 0),
        (1, 300, 0),
        (2, 5, 0),
        (2, 90, 0),
        (2, 600, 0),
        (0, 400, 12),
    ):
        rows = lines([*tune, str(shape), str(best), "1", *(["21", str(later)] if later else ["10.5"])])
        goal = later or best
        kept = int(statistics.mode(row[1] for row in rows[-5:]))
        settled = max(row[0] for row in rows if row[1] != kept) - (10.5 if later else 0)
        sweep = {1, 4, 16, 64, 256, 1024, round(goal * 0.9), goal, round(goal * 1.1)}
        share = rate(shape, goal, kept) / max(rate(shape, goal, batch) for batch in sweep)
        name = f"shape {shape}, best at {best}" + (f" and then {later}" if later else "")
        print(
            f"{name}: keeps {kept} after {settled:.1f} s, {share:.0%} of the sweep's best "
            f"{verdict(share >= 0.9 and settled <= 10)}"
        )


def examples(folder: str) -> None:
    for policy in sorted((ROOT / "examples" / "steering").glob("*.toml")):
        command = example(policy.stem)
        seconds = 20 if "[tune]" in policy.read_text() else 5
        alone = int(timed([*command, "3"], folder)[1].split()[0]) / 3
        steered = (
            int(timed([CULPRIT, "steer", "--policy", str(policy), "--", *command, str(seconds)], folder)[1].split()[0])
            / seconds
        )
        print(
            f"{policy.stem}: {alone:.0f} steps a second alone, {steered:.0f} over {seconds} s steered: "
            f"{steered / alone:.2f} times"
        )


def rounds(folder: str) -> None:
    program = f"{folder}/throwing"
    timed(
        [
            "c++",
            "-std=c++20",
            "-O2",
            "-g",
            f"-I{ROOT}/examples",
            f"{ROOT}/tests/programs/live/throwing.cpp",
            "-o",
            program,
        ]
    )
    metrics = [
        f"{kind}({name})"
        for name in ("descend", "may_throw", "choose", "pass_on", "malloc")
        for kind in ("time_in", "calls_per_s")
    ]
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        time.sleep(0.3)
        for number in range(1000):
            chosen = [f"--metric={metrics[(number + i * 3) % len(metrics)]}" for i in range(3)]
            timed([CULPRIT, "watch", "--pid", str(process.pid), "--for", "20ms", *chosen], folder)
        mappings = len(Path(f"/proc/{process.pid}/maps").read_text().splitlines())
        print(f"after 1,000 rounds: {process.communicate(chr(10))[0].splitlines()[-1]}, {mappings} mappings")


def attached(folder: str) -> None:
    """The catalogue's programs are short, so this attaches just after each has started. MPI's would have ended."""
    ways: list[list[str]] = [[], ["--probes"]]
    examples = [(name, faults) for name, faults in catalogue.faulty().items() if not catalogue.launcher(name)]
    right = {" ".join(options): 0 for options in ways}
    for (name, faults), options in itertools.product(examples, ways):
        with subprocess.Popen(example(name), stdout=subprocess.DEVNULL) as process:
            time.sleep(0.01)
            done = subprocess.run(
                [CULPRIT, "diagnose", "--pid", str(process.pid), "--for", "1s", "--json", "-", *options],
                cwd=folder,
                capture_output=True,
                check=False,
            )
        found = [
            (one["kind"], one["cause"]["function"]) for one in json.loads(done.stdout or '{"findings": []}')["findings"]
        ]
        planted = [(fault.kind, fault.function) for fault in faults]
        outcome = "silent" if not found else "right" if found[0] in planted else f"{found[0]} for {planted[0]}"
        print(f"{' '.join([name, *options])}: {outcome}")
        right[" ".join(options)] += bool(found) and found[0][1] in [function for _, function in planted]
    for way, count in right.items():
        print(f"{way or 'read-only'}: the right function first in {count} of {len(examples)}")


def main() -> None:
    parts = {part.__name__: part for part in (probes, tuning, examples, rounds, attached)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](folder)


if __name__ == "__main__":
    main()
