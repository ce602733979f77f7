#!/usr/bin/env python3
"""Measures the visual report of a large trace: its size, what it adds to the diagnosis, and how soon it opens."""

import argparse
import os
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from measure import CULPRIT, interleave, median_interval, timed, verdict
from traces import EVENTS, generate

LOCATIONS = 1000
LARGEST_BYTES = 10e6
LONGEST_S = 2
CHROMIUM = [
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--window-size=1360,1000",
]


def seconds_for(*arguments: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return timed([CULPRIT, "diagnose", *arguments], folder)[0]


def photograph(address: str) -> float:
    """The time to start a browser with a new profile, draw the page, and save a picture of it."""
    with tempfile.TemporaryDirectory() as folder:
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        options = [*CHROMIUM, *as_root, f"--user-data-dir={folder}", f"--screenshot={folder}/page.png"]
        return timed(["chromium", *options, address])[0]


def check(folder: Path, pattern: str, rounds: int) -> bool:
    trace = generate(folder, pattern, LOCATIONS, EVENTS)
    page, blank = folder / f"{pattern}.html", folder / "blank.html"
    blank.write_text("<!doctype html><title>Blank</title>")
    made = interleave(
        rounds, {"text": partial(seconds_for, trace), "page": partial(seconds_for, "--html", str(page), trace)}
    )
    opened = interleave(rounds, {one.name: partial(photograph, one.as_uri()) for one in (page, blank)})
    more = median_interval([ours - empty for ours, empty in zip(opened[page.name], opened[blank.name])])
    passed = page.stat().st_size < LARGEST_BYTES and more[0] < LONGEST_S
    print(
        f"{pattern}: {page.stat().st_size / 1e6:.1f} MB;",
        f"diagnosing {statistics.median(made['text']):.2f} s, with the page {statistics.median(made['page']):.2f} s;",
        f"a blank page {statistics.median(opened[blank.name]):.2f} s,",
        "the report {:.2f} s more ({:.2f} to {:.2f})".format(*more),
        f" {verdict(passed)}",
    )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="keep the traces and the pages here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        results = [check(folder, pattern, options.rounds) for pattern in ("ring", "halo")]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
