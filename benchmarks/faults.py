"""Draws a program of a pattern, with one injected fault or none, from a seed. The work of these families is sleep."""

import random
from dataclasses import dataclass
from typing import Callable

from measure import BUILD, MPIRUN

Options = dict[str, float]
ALL = ("mpi", "threads", "openmp")
LINKED = ("mpi", "threads")


class Dice:
    """Each parameter has two ranges: the one that the rules were written with, and one that is kept for validation."""

    def __init__(self, seed: int, held_out: bool) -> None:
        self.random = random.Random(seed)
        self.held_out = held_out

    def real(self, known: tuple[float, float], unseen: tuple[float, float]) -> float:
        return self.random.uniform(*(unseen if self.held_out else known))

    def whole(self, known: tuple[int, int], unseen: tuple[int, int]) -> int:
        return self.random.randint(*(unseen if self.held_out else known))

    def index(self, count: int) -> int:
        return self.random.randrange(count)


def farm(dice: Dice, fault: str, way: str) -> Options:
    task = dice.real((5, 8), (8, 12))
    workers = dice.whole((3, 5), (6, 9))
    rounds = dice.whole((40, 50), (32, 40))
    options: Options = {"task": task, "ahead": dice.index(2) if way == "threads" else 0}
    if fault == "master_serial":
        options["tail" if dice.index(2) else "head"] = task * rounds * dice.real((0.5, 0.8), (0.3, 0.5))
    if fault == "task_setup":
        workers = dice.whole((2, 2), (2, 3))
        options |= {"setup": task * dice.real((0.3, 0.4), (0.2, 0.3)), "ahead": 0}
    if fault in ("slow_master", "too_many_workers"):
        is_slow = fault == "slow_master"
        fed = dice.real((1.1, 1.4), (2.1, 2.4)) if is_slow else dice.real((2, 3), (3, 5))
        workers = int(fed) + 3 if is_slow else int(fed) + dice.whole((7, 8), (9, 11))
        rounds = 20 if is_slow else 10
        options["setup"] = task / fed
    if fault == "request_bursts":
        workers = dice.whole((5, 7), (8, 10))
        options |= {
            "beat": 1,
            "ahead": 0,
            "task": 3 * task,
            "setup": 3 * task * dice.real((0.3, 0.4), (0.4, 0.5)) / workers,
        }
        rounds += 10
    if fault == "uneven_finish":
        options["last"] = task * rounds * dice.real((0.6, 1), (0.35, 0.6))
    return options | {"members": workers + 1, "tasks": workers * rounds}


def pipeline(dice: Dice, fault: str, way: str) -> Options:
    stages = 3 if way == "openmp" else dice.whole((3, 4), (5, 7))
    options: Options = {"members": stages, "item": dice.real((2.5, 3), (3, 4)), "items": 40 * stages}
    if fault == "slow_stage":
        options |= {"slow": dice.index(stages), "factor": dice.real((2.5, 4), (1.7, 2.5)), "items": 20 * stages}
    if fault == "queue_too_small":
        options |= {"room": 1, "spell": dice.whole((6, 8), (9, 12)), "items": 30 * stages}
    if fault == "fill_and_drain":
        options |= {"items": dice.whole((4, 5), (6, 8)), "item": dice.real((40, 60), (25, 40))}
    return options


def wavefront(dice: Dice, fault: str, way: str) -> Options:
    rows, columns = dice.whole((2, 2), (2, 3)), dice.whole((2, 3), (3, 4))
    options: Options = {"rows": rows, "columns": columns, "members": rows * columns}
    options |= {"block": dice.real((2.5, 3), (3, 4)), "blocks": 40 * (rows + columns - 1)}
    if way == "openmp":
        options |= {"members": dice.whole((3, 3), (3, 4)), "blocks": dice.whole((22, 24), (25, 28))}
    if fault == "fill_and_drain":
        options |= {"blocks": dice.whole((4, 5), (6, 7)), "block": dice.real((40, 50), (25, 40))}
        options["members"] += 3 if way == "openmp" else 0
    if fault == "handshake_delay":
        options |= {"lockstep": 1, "blocks": dice.whole((50, 60), (60, 80))}
    if fault == "direction_change":
        options |= {"turn": dice.whole((4, 5), (6, 8)), "blocks": dice.whole((70, 90), (90, 110))}
    if fault == "uneven_load":
        factor = dice.real((2.5, 3), (1.8, 2.5)) * (6 if way == "openmp" else 1)
        options |= {"heavy": dice.index(rows * columns), "factor": factor, "blocks": 16 if way == "openmp" else 70}
    return options


def tree(dice: Dice, fault: str, way: str) -> Options:
    depth = dice.whole((2, 3), (3, 4))
    members = 2**depth
    leaves = members * dice.real((250, 300), (180, 250))
    options: Options = {"depth": depth, "members": members, "leaves": leaves, "split": 1, "merge": 1}
    if fault in ("narrow_root", "costly_merges"):
        options["split" if fault == "narrow_root" else "merge"] = leaves / members * dice.real((0.6, 0.9), (0.35, 0.6))
    if fault == "uneven_splits":
        options["left"] = dice.real((0.75, 0.8), (0.8, 0.88))
        options["leaves"] = leaves / 2
    if fault == "cutoff_too_low":
        depth = dice.whole((17, 17), (18, 19)) if way == "openmp" else dice.whole((10, 10), (11, 11))
        options = {"depth": depth, "members": 2, "compute": 1, "leaves": dice.real((20, 30), (10, 20))}
    return options


def supersteps(dice: Dice, fault: str, way: str) -> Options:
    members = dice.whole((3, 5), (6, 8))
    options: Options = {"members": members, "halo": dice.index(2), "step": dice.real((7, 9), (9, 13))}
    options["steps"] = dice.whole((35, 45), (25, 35))
    if fault in ("static_imbalance", "moving_imbalance"):
        options |= {"heavy": dice.index(members), "factor": dice.real((2, 3), (1.6, 2))}
    if fault == "moving_imbalance":
        options |= {"moves": 1, "halo": 0}
    if fault == "exchange_cost":
        options |= {"members": 2, "halo": 0, "bytes": int(dice.real((12e6, 20e6), (20e6, 30e6))), "step": 3}
    return options


def farm_of_wavefronts(dice: Dice, fault: str, way: str) -> Options:
    groups = dice.whole((2, 2), (2, 3))
    options: Options = {"groups": groups, "members": 1 + 4 * groups, "rounds": dice.whole((3, 3), (2, 4))}
    options |= {"block": dice.real((2, 2.4), (2.4, 3)), "blocks": 80}
    if fault == "master_serial":
        options["head"] = dice.real((300, 400), (200, 300))
    if fault == "uneven_load":
        options |= {"heavy": dice.index(4), "factor": dice.real((2.5, 3), (1.8, 2.5)), "blocks": 40}
    return options


@dataclass(frozen=True)
class Family:
    patterns: tuple[str, ...]
    program: str
    draw: Callable[[Dice, str, str], Options]
    faults: dict[str, tuple[str, ...]]


FAMILIES = (
    Family(
        ("master_worker",),
        "farm",
        farm,
        {
            "": ALL,
            "master_serial": ALL,
            "task_setup": LINKED,
            "slow_master": ALL,
            "too_many_workers": ALL,
            "request_bursts": LINKED,
            "uneven_finish": ALL,
        },
    ),
    Family(
        ("pipeline",),
        "pipeline",
        pipeline,
        {"": ALL, "slow_stage": ALL, "queue_too_small": LINKED, "fill_and_drain": ALL},
    ),
    Family(
        ("wavefront",),
        "wavefront",
        wavefront,
        {"": ALL, "fill_and_drain": ALL, "handshake_delay": LINKED, "direction_change": LINKED, "uneven_load": ALL},
    ),
    Family(
        ("divide_and_conquer",),
        "tree",
        tree,
        {
            "": ALL,
            "narrow_root": ALL,
            "uneven_splits": ALL,
            "costly_merges": ALL,
            "cutoff_too_low": ("threads", "openmp"),
        },
    ),
    Family(
        ("bulk_synchronous",),
        "supersteps",
        supersteps,
        {"": ALL, "static_imbalance": ALL, "moving_imbalance": ALL, "exchange_cost": ("mpi",)},
    ),
    Family(
        ("master_worker", "wavefront"),
        "wavefront",
        farm_of_wavefronts,
        {"": LINKED, "master_serial": LINKED, "uneven_load": LINKED},
    ),
)
Kind = tuple[Family, str, str]


def kinds_of(families: tuple[Family, ...]) -> list[Kind]:
    """Each family with each of its faults, in each way."""
    return [(family, fault, way) for family in families for fault, ways in family.faults.items() for way in ways]


KINDS = kinds_of(FAMILIES)


@dataclass(frozen=True)
class Trial:
    patterns: tuple[str, ...]
    fault: str
    way: str
    program: str
    options: Options


def arguments(options: Options) -> list[str]:
    return [f"{name}={value:.9g}" for name, value in options.items()]


def command(program: str, way: str, options: Options) -> list[str]:
    launcher = [*MPIRUN, "-n", str(int(options["members"]))] if way == "mpi" else []
    return [*launcher, str(BUILD / "benchmarks" / f"{program}-{way}"), *arguments(options)]


def draw(seed: int, held_out: bool, kinds: list[Kind] = KINDS) -> Trial:
    """Consecutive seeds go through every pattern, fault and way in turn."""
    family, fault, way = kinds[seed % len(kinds)]
    dice = Dice(seed, held_out)
    options: Options = {"seed": seed, "jitter": dice.real((0.01, 0.02), (0.02, 0.03)), "one_function": dice.index(2)}
    return Trial(family.patterns, fault, way, family.program, options | family.draw(dice, fault, way))
