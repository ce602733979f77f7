"""Visual reports that several tests open. Each is made once, from a trace or a frozen recording."""

import functools
import json
import subprocess
import tempfile
from pathlib import Path

from archive import WORLD, Archive
from support import CULPRIT, GOLDEN

EXCESS = GOLDEN / "examples" / "early_excess"
RANKS, SLOW, STEPS = 64, 41, 12


@functools.cache
def made_by(command, *arguments):
    """The page and the JSON."""
    with tempfile.TemporaryDirectory() as folder:
        words = [CULPRIT, command, "--html", "-", "--json", "result.json", *arguments]
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=True)
        return done.stdout, json.loads((Path(folder) / "result.json").read_text())


def write_ring(folder):
    """In each step a rank computes for 1 ms, or 4 if it is slow, sends to the next and receives from the one before."""
    archive = Archive(folder, RANKS)
    now = [0] * RANKS
    for _ in range(STEPS):
        sent = [time + (4 if rank == SLOW else 1) for rank, time in enumerate(now)]
        for rank, location in enumerate(archive.locations):
            before, after = (rank - 1) % RANKS, (rank + 1) % RANKS
            location.call(now[rank], sent[rank], "compute")
            location.call(sent[rank], sent[rank] + 0.01, "MPI_Send", ("MpiSend", after, WORLD, 0, 8))
            now[rank] = max(sent[rank], sent[before]) + 0.02
            location.call(sent[rank] + 0.01, now[rank], "MPI_Recv", ("MpiRecv", before, WORLD, 0, 8))
    return archive.close()


@functools.cache
def ring():
    """One rank is slow, and its delay passes from each rank to the next."""
    with tempfile.TemporaryDirectory() as folder:
        return made_by("diagnose", write_ring(Path(folder)))


def excess():
    return made_by("diagnose", EXCESS / "perf")


# These add to the data of that page what only a live run, or a device, would give.


def add_latency(data):
    result = data["run"]["result"]
    finding = result["findings"][0]
    finding.update(p99_gain_s=0.007, gain_low_s=0)
    held = {"share": 0.9, "text": "in a lock", "site": finding["symptom"], "cause": finding["cause"]}
    slowest = [held, {"share": 0.1, "text": "at work", "site": None, "cause": None}]
    times = {"p50_s": 0.001, "p99_s": 0.008, "max_s": 0.016, "own_p99_s": 0.002}
    result["latency"] = {"function": "serve", "calls": 3000, "queued": 92, "slowest": slowest, **times}


def add_trial(data, difference=None):
    command = "env OMP_SCHEDULE=dynamic ./solver --input <b>a-very-long-name-of-a-file-that-cannot-be-broken.dat"
    gain = {"gain_s": 0.05, "gain_low_s": 0.04, "gain_high_s": 0.06}
    trial = {"command": command, "same_output": not difference, "difference": difference, **gain}
    data["run"]["result"]["findings"][0]["tried"] = trial
    rows = [["as it is", 0.39, "./solver"], ["faster, in 3 pairs of runs", 0.34, command]]
    columns = ["outcome", "wall_s", "command"]
    data["run"]["tables"].append({"name": "tried", "title": "Remedies:", "columns": columns, "rows": rows})


def add_devices(data):
    result = data["run"]["result"]
    idle = [{"cause": "waiting for a copy", "seconds": 0.04}, {"cause": "the host loads data", "seconds": 0.2}]
    kernels = [{"name": "void gemm<float, 128>(" + "float const*, " * 12 + "int)", "seconds": 0.06}]
    result["devices"] = [
        {"name": "GPU 0", "busy_s": 0.1, "span_s": 0.4, "idle": idle, "kernels": kernels, "halving_gain_s": 0.03},
        {"name": "GPU 1", "busy_s": 0, "span_s": 0, "idle": [], "kernels": [], "halving_gain_s": None},
    ]
    result["findings"][0].update(kind="starved_device", step={"now_s": 0.04, "fixed_s": 0.03})


def add_everything(data):
    for add in (add_latency, add_trial, add_devices):
        add(data)
