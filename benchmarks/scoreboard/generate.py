#!/usr/bin/python3
"""Writes a seeded input to standard output. A case's `prepare` script calls it as `generate`."""

import argparse
import itertools
import random
import string
from pathlib import Path
from typing import Callable, Iterator

BASES = "ACGT"


def text(dice: random.Random, megabytes: int) -> Iterator[str]:
    """Lines of words whose frequencies follow Zipf's law, so that they compress much as prose does."""
    words = ["".join(dice.choices(string.ascii_lowercase, k=dice.randint(2, 10))) for _ in range(30_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    left = megabytes << 20
    while left > 0:
        line = " ".join(dice.choices(words, cum_weights=weights, k=12))
        left -= len(line) + 1
        yield line


def sequence(length: int) -> str:
    """Always the same, so that reads can be drawn from a genome that another call wrote."""
    return "".join(random.Random(0).choices(BASES, k=length))


def mutated(dice: random.Random, bases: str, rate: float) -> str:
    changed = list(bases)
    for place in dice.sample(range(len(bases)), int(rate * len(bases) + dice.random())):
        changed[place] = dice.choice(BASES)
    return "".join(changed)


def genome(_dice: random.Random, length: int) -> Iterator[str]:
    yield f">chromosome\n{sequence(length)}"


def reads(dice: random.Random, genome_length: int, count: int, length: int, errors_in_1000: int) -> Iterator[str]:
    source = sequence(genome_length)
    for number in range(count):
        start = dice.randrange(genome_length - length)
        yield f">read{number}\n{mutated(dice, source[start : start + length], errors_in_1000 / 1000)}"


def alignment(dice: random.Random, species: int, length: int) -> Iterator[str]:
    """Each species descends from an earlier one."""
    family = [sequence(length)]
    for number in range(species):
        family.append(mutated(dice, dice.choice(family), 0.1))
        yield f">species{number}\n{family[-1]}"


def argon(_dice: random.Random, side: int) -> Iterator[str]:
    """GROMACS's coordinates of a cube of atoms, in a box whose other half is empty. Its other inputs go to files."""
    topology = (
        "[defaults]\n1 2\n[atomtypes]\nAR 39.948 0 A 0.34 0.996\n[moleculetype]\nAR 1\n[atoms]\n1 AR 1 AR AR 1 0\n"
    )
    Path("topol.top").write_text(f"{topology}[system]\nargon\n[molecules]\nAR {side**3}\n")
    Path("grompp.mdp").write_text("nsteps = 700\ndt = 0.002\ngen-vel = yes\ngen-temp = 90\ngen-seed = 1\n")
    spacing = 0.37
    yield f"argon\n{side**3}"
    for number, place in enumerate(itertools.product(range(side), repeat=3), start=1):
        yield f"{number:5}AR      AR{number:5}" + "".join(f"{(index + 0.5) * spacing:8.3f}" for index in place)
    yield f"{2.2 * side * spacing:.3f} {side * spacing:.3f} {side * spacing:.3f}"


def main() -> None:
    makers: list[Callable[..., Iterator[str]]] = [text, genome, reads, alignment, argon]
    kinds = {maker.__name__: maker for maker in makers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=kinds)
    parser.add_argument("sizes", type=int, nargs="+", help="the arguments of the function of that name")
    arguments = parser.parse_args()
    for line in kinds[arguments.kind](random.Random(1), *arguments.sizes):
        print(line)


if __name__ == "__main__":
    main()
