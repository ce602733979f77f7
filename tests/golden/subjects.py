"""The programs that are frozen, how to build and run each, and what is right for it."""

import re
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Iterator

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "benchmarks"))
import computing  # noqa: E402
import faults  # noqa: E402
from measure import catalogue  # noqa: E402

PROGRAMS = ROOT / "tests" / "programs"
SAMPLERS = ("perf", "timer")
WHOLE, THINNED = "2M", "200K"


@dataclass(frozen=True)
class Subject:
    """Each entry of `fixes` lists the answers that are right for one fault. Built with FIXED=N, the Nth is mended."""

    name: str
    source: Path
    arguments: tuple[str, ...] = ()
    ranks: int = 0
    compiler: str = "gcc"
    flags: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)
    samplers: tuple[str, ...] = ("perf",)
    # Past this size a recording keeps only evenly spaced windows of time.
    max_size: str = WHOLE
    fixes: tuple[tuple[catalogue.Fault, ...], ...] = ()
    # More of what is right, under the keys that judge.py reads.
    truth: dict[str, Any] = field(default_factory=dict)


def directive(source: Path, name: str) -> str:
    """The value after `NAME: ` in a source's opening comment."""
    found = re.search(rf"\b{name}:\s+(\S+?)[,.]?\s", source.read_text())
    return found[1] if found else ""


def program(name: str, source: Path, *arguments: str, **more: Any) -> Subject:
    more.setdefault("ranks", int(directive(source, "ranks") or 0))
    return Subject(name, source, arguments, **more)


def examples() -> Iterator[Subject]:
    for name, source in catalogue.sources().items():
        fixes = tuple((fault,) for fault in catalogue.faults_in(source))
        # The steering examples run for as many seconds as they are told.
        arguments = {"steering": ["0.5"], "case_study": ["6", "0"], "tutorial": ["6000"]}.get(source.parent.name, [])
        truth = {"healthy": True} if name in catalogue.healthy() else {}
        subject = program(f"examples/{name}", source, *arguments, fixes=fixes, truth=truth)
        # For want of room, those with many events are not frozen twice, and are thinned if they have no planted cause.
        is_large = subject.ranks or name.startswith("tiny_") or arguments
        yield replace(subject, samplers=("perf",) if is_large else SAMPLERS, max_size=THINNED if arguments else WHOLE)


def misses() -> Iterator[Subject]:
    """Each has one fault at most, and any of its marks is a right answer."""
    for source in sorted((PROGRAMS / "misses").glob("*.c*")):
        marks = tuple(catalogue.faults_in(source))
        truth = {key: value for key in ("advice", "overhead") if (value := directive(source, key))}
        flags = tuple(directive(source, "flags").split())
        yield program(f"misses/{source.stem}", source, flags=flags, fixes=(marks,) if marks else (), truth=truth)


def pattern_program(name: str, source: str, way: str, options: faults.Options) -> Subject:
    return program(
        name,
        ROOT / "benchmarks" / "patterns" / f"{source}.c",
        *faults.arguments(options),
        ranks=int(options["members"]) if way == "mpi" else 0,
        flags={"mpi": ("-DOVER_MPI", "-fno-openmp"), "openmp": (), "threads": ("-fno-openmp",)}[way],
    )


def patterns(group: str, kinds: list[faults.Kind]) -> Iterator[Subject]:
    """Each fault of each pattern once, taking the ways in turn."""
    seeds: dict[tuple[tuple[str, ...], str], list[int]] = {}
    for seed, (family, fault, _) in enumerate(kinds):
        seeds.setdefault((family.patterns, fault), []).append(seed)
    for number, ways in enumerate(seeds.values()):
        trial = faults.draw(ways[number % len(ways)], False, kinds)
        name = f"{group}/{'_of_'.join(trial.patterns)}-{trial.fault or 'none'}"
        truth: dict[str, Any] = {"patterns": trial.patterns}
        truth["explanation" if trial.fault else "healthy"] = trial.fault or True
        yield replace(pattern_program(name, trial.program, trial.way, trial.options), truth=truth)


def shapes() -> Iterator[Subject]:
    """Programs of the end-to-end tests, which say what is right for them."""
    farm: faults.Options = {"members": 3, "task": 12, "setup": 4, "tasks": 40}
    yield pattern_program("shapes/small_farm", "farm", "threads", farm)
    yield pattern_program("shapes/crowded_farm", "farm", "threads", farm | {"members": 10, "tasks": 80})
    jobs = {
        "patterns.c": {
            "halo": 4,
            "rounds": 5,
            "token": 4,
            "random": 6,
            "reduce": 4,
            "fan": 5,
            "octants": 6,
            "ghosts": 2,
        },
        "shapes.c": {"halves": 6, "pipeline": 3, "farm": 4, "root": 3},
    }
    for source, ways in jobs.items():
        for way, ranks in ways.items():
            yield program(f"shapes/mpi_{way}", PROGRAMS / "mpi" / source, way, ranks=ranks)
    yield program("shapes/mpi_crowded_halves", PROGRAMS / "mpi" / "shapes.c", "halves", ranks=12)
    for way in ("save", "three_places", "crowd"):
        passive = {"OMP_WAIT_POLICY": "passive"} if way == "crowd" else {}
        yield program(f"shapes/openmp_{way}", PROGRAMS / "openmp" / "applications.c", way, environment=passive)
    for name in ("two_pools", "hidden_pair", "signal_thread"):
        yield program(f"shapes/{name}", PROGRAMS / f"{name}.c")
    for name, arguments in {"late_excess": "100 5 70", "few_long_steps": "20 20", "many_short_steps": "150 5"}.items():
        yield program(f"shapes/{name}", PROGRAMS / "steps.c", *arguments.split())


def openmp_constructs() -> Iterator[Subject]:
    ways = "runtime dynamic sections single ordered lock chain taskwait nested rapid regions chunks brief".split()
    source = PROGRAMS / "openmp" / "faults.c"
    for compiler in ("gcc", "clang-14"):
        for way in ways:
            subject = program(f"openmp/{way}-{compiler}", source, way, environment={"OMP_SCHEDULE": "static"})
            yield replace(subject, compiler=compiler, max_size=THINNED if way == "rapid" else WHOLE)


def everything() -> list[Subject]:
    return [
        *examples(),
        *misses(),
        *patterns("sleeping", faults.KINDS),
        *patterns("computing", computing.KINDS),
        *shapes(),
        *openmp_constructs(),
    ]
