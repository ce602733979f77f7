"""The example programs, and the faults that their sources mark with 'planted: KIND in FUNCTION'."""

import re
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
MARK = re.compile(r"planted: (\w+) in ([\w:]+)")
RANKS = re.compile(r"ranks: (\d+)")
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe"]


@dataclass(frozen=True)
class Fault:
    program: str
    twin: str
    kind: str
    function: str
    lines: tuple[int, ...]


def faults_in(source: Path) -> list[Fault]:
    """In the order of the source, which is also the order of the twins."""
    lines: dict[tuple[str, str], list[int]] = {}
    for number, text in enumerate(source.read_text().splitlines(), start=1):
        if mark := MARK.search(text):
            lines.setdefault((mark[1], mark[2]), []).append(number)
    return [
        Fault(source.stem, f"{source.stem}-fixed{index + 1 if index else ''}", kind, function, tuple(numbers))
        for index, ((kind, function), numbers) in enumerate(lines.items())
    ]


def sources() -> dict[str, Path]:
    return {source.stem: source for source in sorted(FOLDER.rglob("*.c*"))}


def launcher(name: str) -> list[str]:
    """What goes before an example, or its twin, on the command line."""
    ranks = RANKS.search(sources()[name.split("-")[0]].read_text())
    return [*MPIRUN, "-n", ranks[1]] if ranks else []


def faulty() -> dict[str, list[Fault]]:
    return {name: faults for name, source in sources().items() if (faults := faults_in(source))}


def healthy() -> list[str]:
    return sorted(source.stem for source in (FOLDER / "healthy").glob("*.c*"))
