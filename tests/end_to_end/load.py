"""Tells whether other programs took the cores, from the kernel's own accounts. Culprit has no say in it."""

import contextlib
import math
import os
import resource
import time

import psutil

# The tests' programs need two cores. With less than this left to them, a ranking may rightly change.
CORES_NEEDED = 1.85
# The kernel counts in ticks of 10 ms, so a difference of a few ticks for each reading means nothing.
UNCERTAINTY_S = 0.06


def own_seconds():
    """The CPU time of this process and all of its descendants, ended or not."""
    seconds = sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])
    return seconds


def available_seconds():
    """Core time that was ours or idle. What is missing went to other programs, or to the hypervisor."""
    cores = psutil.cpu_times(percpu=True)
    return own_seconds() + sum(cores[core].idle + cores[core].iowait for core in os.sched_getaffinity(0))


class Witness:
    """Watches stretches of time, and keeps the fewest cores that any of them left to this process's tree."""

    def __init__(self):
        self.fewest_cores = math.inf
        self.stretch = None

    def begin(self):
        self.end()
        self.stretch = time.monotonic(), available_seconds()

    def end(self):
        if self.stretch:
            (began, before), self.stretch = self.stretch, None
            cores = (available_seconds() - before + UNCERTAINTY_S) / (time.monotonic() - began)
            self.fewest_cores = min(self.fewest_cores, cores)

    def saw_rivals(self):
        self.end()
        return self.fewest_cores < CORES_NEEDED
