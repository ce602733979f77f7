"""A case: a program that we did not write, a slow way to run it, its fix, and the right answer."""

import hashlib
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "cases"
AREAS = ("mpi", "openmp", "threads", "pipeline", "server", "python", "java", "node")


@dataclass(frozen=True)
class Case:
    """The fields after `name` are the keys of its TOML file, which CONTRIBUTING.md describes."""

    name: str
    about: str
    area: str
    packages: list[str]
    slow: str
    fixed: str
    kinds: list[str]
    at_fault: str
    changes_work: bool = False
    is_remedy: bool = False
    further: dict[str, str] = field(default_factory=dict)
    prepare: str = ""
    reset: str = ""
    healthy: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)

    @property
    def is_set_aside(self) -> bool:
        """It depends on the name alone, so that a new case moves no other one into view."""
        return int(hashlib.sha256(self.name.encode()).hexdigest(), 16) % 3 == 0

    def is_named_by(self, kind: str, function: str | None, culprit_object: str | None) -> bool:
        """Whether a finding of this kind, with that cause, is the right answer."""
        return kind in self.kinds and any(re.search(self.at_fault, name) for name in (function, culprit_object) if name)


def read(path: Path) -> Case:
    try:
        case = Case(path.stem, **tomllib.loads(path.read_text(encoding="utf-8-sig")))
        re.compile(case.at_fault)
        if case.area not in AREAS:
            raise ValueError(f"its area is none of {', '.join(AREAS)}")
        return case
    except (TypeError, ValueError, re.error) as error:
        raise SystemExit(f"{path} is not a case: {error}. CONTRIBUTING.md lists the keys.") from error


def read_all(folder: Path = FOLDER) -> list[Case]:
    cases = [read(path) for path in folder.glob("*.toml")]
    return sorted(cases, key=lambda case: (AREAS.index(case.area), case.name))
