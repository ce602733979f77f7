"""What the benchmarks share: running programs, and comparing noisy times."""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("CULPRIT_BUILD", ROOT / "build" / "release"))
CULPRIT = str(BUILD / "bin" / "culprit")

sys.path.insert(0, str(ROOT / "examples"))
import catalogue as catalogue  # noqa: E402

MPIRUN = catalogue.MPIRUN
# As a share of the run time: how far a prediction may be off, and the largest gain that counts as none.
TOLERANCE = 0.05


def tolerance(kind: str) -> float:
    """The cost of moving a cache line, or of a retry, varies more from run to run than a wait does."""
    return {"false_sharing": 0.15, "true_sharing": 0.15, "transaction_conflict": 0.10}.get(kind, TOLERANCE)


def patterns_in(result: Any) -> Iterator[Any]:
    """A diagnosis's pattern, and then those nested in it."""
    pattern = result["pattern"]
    while pattern:
        yield pattern
        pattern = pattern["inner"]


def example(name: str) -> list[str]:
    """The command that runs it."""
    return [*catalogue.launcher(name), str(BUILD / "examples" / name)]


def install(prefix: Path) -> None:
    """Copies the built Culprit, so that other users can run it and its recordings name no folder of this clone."""
    (prefix / "bin").mkdir()
    shutil.copy(CULPRIT, prefix / "bin")
    for part in ("lib", "share"):
        shutil.copytree(BUILD / part / "culprit", prefix / part / "culprit")


def timed(command: Sequence[str], folder: str | None = None) -> tuple[float, str]:
    """The wall time and the standard output."""
    begin = time.perf_counter()
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, check=False)
    seconds = time.perf_counter() - begin
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed with status {done.returncode}:\n{done.stderr}")
    return seconds, done.stdout


def culprit(command: str, *arguments: str) -> Any:
    """Its result, with a store of its own."""
    with tempfile.TemporaryDirectory() as folder:
        timed([CULPRIT, command, "--json", "result.json", *arguments], folder)
        return json.loads((Path(folder) / "result.json").read_text())


def diagnose(command: Sequence[str], options: Sequence[str] = ()) -> Any:
    return culprit("diagnose", *options, "--", *command)


def lammps_script() -> Path | None:
    """An unbalanced input for two ranks, from the corpus that CULPRIT_CORPUS names."""
    script = Path(os.environ.get("CULPRIT_CORPUS", "")) / "lammps" / "in.slab"
    if script.is_file():
        return script.resolve()
    print("lammps: skipped, since CULPRIT_CORPUS has no lammps/in.slab")
    return None


def interleave(rounds: int, ways: dict[str, Callable[[], float]]) -> dict[str, list[float]]:
    """Measures each way once a round, in a shuffled order, so that drift in the machine hits all alike."""
    order = random.Random(1)
    results: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(rounds):
        for name in order.sample(list(ways), len(ways)):
            results[name].append(ways[name]())
    return results


def median_interval(values: Sequence[float]) -> tuple[float, float, float]:
    """The median, and its 95% bootstrap interval."""
    draw = random.Random(1)
    medians = sorted(statistics.median(draw.choices(values, k=len(values))) for _ in range(2000))
    return statistics.median(values), medians[50], medians[-51]


def verdict(passed: bool) -> str:
    return "ok" if passed else "MISS"
