#!/usr/bin/env python3
"""Measures the diagnosis of large traces: OTF2 beside a pass that only decodes it, and those of GPUs."""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, Callable, Sequence

from measure import BUILD, CULPRIT, MPIRUN, interleave, median_interval, timed, verdict
from training import Job

EVENTS = 20_000_000
# Runs a command, and adds its peak resident kilobytes to a file.
PEAK = ["/usr/bin/time", "--append", "--format=%M", "--output"]


def generate(folder: Path, pattern: str, ranks: int, events: int) -> str:
    archive = folder / f"{pattern}-{ranks}-{events}"
    if not archive.exists():
        subprocess.run([BUILD / "benchmarks" / "generate", archive, pattern, str(ranks), str(events)], check=True)
    return str(archive / "traces.otf2")


def decode(trace: str) -> float:
    return timed([str(BUILD / "benchmarks" / "decode"), trace])[0]


def diagnose(trace: str, options: Sequence[str] = (), launcher: Sequence[str] = ()) -> tuple[float, list[int], Any]:
    """The wall time, each process's peak bytes, and the result."""
    with tempfile.TemporaryDirectory() as folder:
        seconds, output = timed(
            [*launcher, *PEAK, "peaks", CULPRIT, "diagnose", *options, "--json", "-", trace], folder
        )
        return seconds, [int(line) << 10 for line in (Path(folder) / "peaks").read_text().split()], json.loads(output)


def seconds_for(trace: str, *options: str) -> float:
    return diagnose(trace, options)[0]


def against_decoding(trace: str, rounds: int) -> tuple[float, str]:
    """How many times as long a diagnosis takes, and that in words."""
    times = interleave(rounds, {"decode": partial(decode, trace), "culprit": partial(seconds_for, trace)})
    ratio, low, high = median_interval([ours / theirs for ours, theirs in zip(times["culprit"], times["decode"])])
    return ratio, (
        f"decoding {statistics.median(times['decode']):.2f} s, diagnosing {statistics.median(times['culprit']):.2f} s, "
        f"{ratio:.2f} times ({low:.2f} to {high:.2f})"
    )


def check_speed(folder: Path, rounds: int) -> bool:
    results = []
    for pattern in ("ring", "halo"):
        trace = generate(folder, pattern, 64, EVENTS)
        ratio, figures = against_decoding(trace, rounds)
        _, peaks, result = diagnose(trace)
        each = peaks[0] / result["run"]["events"]
        results.append(ratio <= 2.5 and each <= 16)
        print(f"{pattern}: {figures}, {each:.1f} bytes an event  {verdict(results[-1])}")
    return all(results)


def check_growth(folder: Path, rounds: int) -> bool:
    small, large = (generate(folder, "ring", 64, events) for events in (EVENTS, 10 * EVENTS))
    base = statistics.median(seconds_for(small) for _ in range(rounds))
    free, _, whole = diagnose(large)
    seconds, peaks, spilled = diagnose(large, ["--memory-limit", "512M"])
    passed = bool(free < 12.5 * base and peaks[0] <= 512 << 20 and spilled == whole)
    print(
        f"growth: ten times the events take {free:.1f} s, {free / base:.1f} times as long; under 512M {seconds:.1f} s,",
        f"{seconds / base:.1f} times, with a peak of {peaks[0] >> 20} MB  {verdict(passed)}",
    )
    return passed


def check_locations(folder: Path, rounds: int) -> bool:
    trace = generate(folder, "halo", 10_000, EVENTS)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    _, peaks, result = diagnose(trace)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    ratio, figures = against_decoding(trace, rounds)
    passed = bool(result["run"]["locations"] == 10_000 and result["run"]["complete"] and ratio <= 5)
    print(f"locations: {figures}, in {peaks[0] >> 20} MB  {verdict(passed)}")
    return passed


def check_ranks(folder: Path, _rounds: int) -> bool:
    trace = generate(folder, "ring", 64, EVENTS)
    alone = diagnose(trace)[2]
    results = []
    before = sys.maxsize
    for ranks in (1, 2, 3, 8):
        seconds, peaks, result = diagnose(trace, ["--distributed"], [*MPIRUN, "-n", str(ranks)])
        results.append(result == alone and max(peaks) < before)
        before = max(peaks)
        print(
            f"ranks: {ranks} take {seconds:.1f} s,",
            f"and {min(peaks) >> 20} to {before >> 20} MB each  {verdict(results[-1])}",
        )
    return all(results)


def check_gpus(folder: Path, _rounds: int) -> bool:
    """A gigabyte in one file and in 256, with nothing in its events but the fields that Culprit reads."""
    results = []
    for ranks, steps in ((1, 2400), (256, 9)):
        job = Job(ranks, steps, 1000, lambda rank, _: 90.0 if rank == 5 else 60.0, 20_000.0, synchronises=ranks == 1)
        trace = job.write(folder / f"gpus-{ranks}")
        size = sum(file.stat().st_size for file in trace.iterdir())
        reading = timed(["gzip", "--fast", "--recursive", "--keep", "--suffix", ".z", str(trace)])[0]
        for file in trace.glob("*.z"):
            file.unlink()
        seconds, peaks, result = diagnose(str(trace))
        kinds = [finding["kind"] for finding in result["findings"]]
        is_right = kinds[:1] == ["starved_device" if ranks == 1 else "load_imbalance"]
        results.append(is_right and seconds <= 30 * size / 1e9 and peaks[0] <= size)
        print(
            f"gpus: {size / 1e9:.2f} GB of {ranks} ranks in {seconds:.1f} s",
            f"({seconds / reading:.1f} times 'gzip --fast')",
            f"and {peaks[0] / 1e6:.0f} MB: {', '.join(kinds)}  {verdict(results[-1])}",
        )
    return all(results)


CASES: dict[str, Callable[[Path, int], bool]] = {
    "speed": check_speed,
    "growth": check_growth,
    "locations": check_locations,
    "ranks": check_ranks,
    "gpus": check_gpus,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("names", nargs="*", help=f"the cases to run: {', '.join(CASES)} (default: all)")
    arguments = parser.parse_args()
    os.environ.pop("CULPRIT_STORE", None)
    with tempfile.TemporaryDirectory() as folder:
        results = [CASES[name](Path(folder), arguments.rounds) for name in arguments.names or CASES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
