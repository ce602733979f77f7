#!/usr/bin/env python3
"""Measures what recording costs, beside eztrace and uftrace in the same run."""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Callable, NamedTuple

from measure import BUILD, CULPRIT, interleave, lammps_script, median_interval, timed, verdict

TOOLS: dict[str, list[str]] = {
    "alone": [],
    "culprit": [CULPRIT, "record", "-o", "recording", "--json", "run.json", "--"],
    "eztrace": ["eztrace", "-t", "pthread"],
    "uftrace": ["uftrace", "record", "--force"],
}
INPUT_BYTES = 256 << 20
TWO_RANKS = ["mpirun.openmpi", "--allow-run-as-root", "-n", "2"]


class Job(NamedTuple):
    seconds: float
    output: str


def write_hpcc_input(folder: Path) -> None:
    """Debian's example, on a grid of 1 by 2 processes."""
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines(keepends=True)
    (folder / "hpccinf.txt").write_text("".join("1  Ps\n" if line.endswith(" Ps\n") else line for line in lines))


def program(name: str) -> str:
    return str(BUILD / "benchmarks" / name)


def run_under(tool: str, command: list[str]) -> tuple[float, str, int]:
    """The program's wall time, its output, and the bytes that the tool left."""
    with tempfile.TemporaryDirectory() as folder:
        seconds, output = timed([*TOOLS[tool], *command], folder)
        if tool == "culprit":
            seconds = json.loads((Path(folder) / "run.json").read_text())["run"]["wall_s"]
        return seconds, output, sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())


def slowdown(times: dict[str, list[float]], tool: str) -> tuple[float, float, float]:
    return median_interval([measured / alone for measured, alone in zip(times[tool], times["alone"])])


def lock_pair(rounds: int) -> bool:
    def cost(tool: str) -> float:
        found = re.search(r"ns_per_pair ([\d.]+)", run_under(tool, [program("lock_pairs"), "2000000"])[1])
        return float(found[1]) if found else sys.exit(f"lock_pairs printed no time under {tool}")

    costs = interleave(min(rounds, 7), {tool: partial(cost, tool) for tool in TOOLS})
    alone = statistics.median(costs.pop("alone"))
    added = {tool: statistics.median(values) - alone for tool, values in costs.items()}
    share = added["culprit"] / min(added["eztrace"], added["uftrace"])
    listed = ", ".join(f"{tool} {value:+.0f}" for tool, value in added.items())
    print(f"lock pair: {alone:.0f} ns alone; {listed} ns; {share:.3f} of the cheaper peer  {verdict(share <= 0.1)}")
    return share <= 0.1


def pigz(rounds: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        headers = subprocess.run(["tar", "-cf", "-", "-C", "/usr", "include"], capture_output=True, check=True).stdout
        source = Path(folder) / "big.tar"
        source.write_bytes((headers * (INPUT_BYTES // len(headers) + 1))[:INPUT_BYTES])

        def seconds(tool: str) -> float:
            return run_under(tool, [shutil.which("pigz") or "pigz", "-kf", "-p2", str(source)])[0]

        times = interleave(rounds, {tool: partial(seconds, tool) for tool in TOOLS})
    for tool in ("eztrace", "uftrace", "culprit"):
        ratio, low, high = slowdown(times, tool)
        judged = f"  {verdict(ratio <= 1.03)}" if tool == "culprit" else ""
        alone = statistics.median(times["alone"])
        print(f"pigz: {alone:.2f} s alone; {tool} {ratio:.3f} times ({low:.3f} to {high:.3f}){judged}")
    return slowdown(times, "culprit")[0] <= 1.03


def start_up(rounds: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        seconds = statistics.median(timed([CULPRIT, "diagnose", "--", "/bin/true"], folder)[0] for _ in range(rounds))
    print(f"diagnosing /bin/true: {seconds:.3f} s  {verdict(seconds < 0.2)}")
    return seconds < 0.2


def hot(name: str, rounds: int) -> bool:
    sizes = []

    def seconds(tool: str) -> float:
        wall, _, size = run_under(tool, [program(name)])
        sizes.append(size)
        return wall

    times = interleave(rounds, {tool: partial(seconds, tool) for tool in ("alone", "culprit")})
    ratio, low, high = slowdown(times, "culprit")
    passed = ratio < 2 and max(sizes) < 20 << 20
    print(
        f"{name}: {statistics.median(times['alone']):.2f} s alone; culprit {ratio:.2f} times "
        f"({low:.2f} to {high:.2f}), {max(sizes) / (1 << 20):.1f} MB  {verdict(passed)}"
    )
    return passed


def run_job(
    tool: str, launch: list[str], command: list[str], module: str, prepare: Callable[[Path], object] | None = None
) -> Job:
    with tempfile.TemporaryDirectory() as folder:
        if prepare:
            prepare(Path(folder))
        if tool != "culprit":
            return Job(*timed([*launch, *(["eztrace", "-t", module] if tool == "eztrace" else []), *command], folder))
        output = timed([*TOOLS[tool], *launch, *command], folder)[1]
        result = json.loads((Path(folder) / "run.json").read_text())
        if result["warnings"]:
            sys.exit(f"{command[0]}: {result['warnings']}")
        return Job(result["run"]["wall_s"], output)


def operation(name: str, launch: list[str], command: list[str], module: str, rounds: int) -> bool:
    def cost(tool: str) -> float:
        found = re.search(r"ns_each ([\d.]+)", run_job(tool, launch, command, module).output)
        return float(found[1]) if found else sys.exit(f"{command[0]} printed no time under {tool}")

    costs = interleave(rounds, {tool: partial(cost, tool) for tool in ("alone", "culprit", "eztrace")})
    # A virtual machine's cores may be near or far apart from one run to the next, and a median jumps between the two.
    alone, culprit, eztrace = (statistics.quantiles(values, n=4)[0] for values in costs.values())
    share = (culprit - alone) / (eztrace - alone)
    print(
        f"{name}: {alone:.0f} ns alone; culprit {culprit - alone:+.0f}, eztrace {eztrace - alone:+.0f} ns; "
        f"{share:.2f} of eztrace's  {verdict(share <= 0.5)}"
    )
    return share <= 0.5


def application(command: list[str], limit: float, rounds: int, prepare: Callable[[Path], object] | None = None) -> bool:
    def seconds(tool: str) -> float:
        return run_job(tool, TWO_RANKS, command, "openmpi", prepare).seconds

    times = interleave(rounds, {tool: partial(seconds, tool) for tool in ("alone", "culprit", "eztrace")})
    with tempfile.TemporaryDirectory() as folder:
        if prepare:
            prepare(Path(folder))
        timed([CULPRIT, "diagnose", "--json", "result.json", "--", *TWO_RANKS, *command], folder)
        result = json.loads((Path(folder) / "result.json").read_text())
    each = result["search"]["data_bytes"] / result["run"]["events"]
    passed = bool(slowdown(times, "culprit")[0] <= limit and each <= 6)
    listed = "; ".join(
        "{} {:.3f} times ({:.3f} to {:.3f})".format(tool, *slowdown(times, tool)) for tool in ("culprit", "eztrace")
    )
    print(
        f"{Path(command[0]).name}: {statistics.median(times['alone']):.2f} s alone; {listed}; "
        f"{each:.1f} bytes an event  {verdict(passed)}"
    )
    return passed


def lammps(rounds: int) -> bool:
    script = lammps_script()
    return script is None or application([shutil.which("lmp") or "lmp", "-in", str(script)], 1.03, rounds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("names", nargs="*", help="the cases to run, as docs/measurements.md names them (default: all)")
    arguments = parser.parse_args()
    if missing := [tool for tool in ("eztrace", "uftrace", "pigz", "lmp", "hpcc") if not shutil.which(tool)]:
        sys.exit(f"Missing: {', '.join(missing)}. Run scripts/setup benchmarks.")
    cases: dict[str, Callable[[], bool]] = {
        "lock_pair": lambda: lock_pair(arguments.rounds),
        "start_up": lambda: start_up(arguments.rounds),
        "hot_lock": lambda: hot("hot_lock", min(arguments.rounds, 11)),
        "barriers": lambda: hot("barriers", min(arguments.rounds, 5)),
        "pigz": lambda: pigz(arguments.rounds),
        "message": lambda: operation("message", TWO_RANKS, [program("ping_pong")], "openmpi", arguments.rounds),
        "region": lambda: operation("region", [], [program("regions"), "500000"], "openmp", arguments.rounds),
        "lammps": lambda: lammps(arguments.rounds),
        "hpcc": lambda: application([shutil.which("hpcc") or "hpcc"], 1.25, arguments.rounds, write_hpcc_input),
    }
    return 0 if all([case() for name, case in cases.items() if name in (arguments.names or [name])]) else 1


if __name__ == "__main__":
    sys.exit(main())
