"""Families of pattern programs whose work computes, and that never need more than two cores at once.

Sleeping members escape the rules' guards against busy cores, uneven cores and spinning. These meet them, as real
programs do. No rule was written with them, so each parameter has one range.
"""

from faults import ALL, LINKED, Dice, Family, Options, kinds_of

SHARED_MEMORY = ("threads", "openmp")
COMPUTES: Options = {"compute": 1}


def farm(dice: Dice, fault: str, way: str) -> Options:
    """Two workers. The master runs only while one of them waits for it, and under OpenMP it is one of the two."""
    between = dice.random.uniform
    task, tasks = between(6, 12), 2 * dice.random.randint(40, 60)
    options: Options = {"members": 2 if way == "openmp" else 3, "task": task, "tasks": tasks}
    if fault == "master_serial":
        options["tail" if dice.index(2) else "head"] = task * tasks * between(0.2, 0.4)
    if fault == "task_setup":
        options["setup"] = task * between(0.25, 0.4)
    if fault == "uneven_finish":
        options["last"] = task * tasks * between(0.2, 0.4)
    return COMPUTES | options


def pipeline(dice: Dice, fault: str, way: str) -> Options:
    between = dice.random.uniform
    options: Options = {"members": 2, "item": between(3, 5), "items": 140}
    if fault == "slow_stage":
        options |= {"slow": dice.index(2), "factor": between(2, 3), "items": 70}
    if fault == "queue_too_small":
        options |= {"room": 1, "spell": dice.random.randint(8, 12)}
    if fault == "fill_and_drain":
        options |= {"items": dice.random.randint(4, 6), "item": between(80, 120)}
    return COMPUTES | options


def wavefront(dice: Dice, fault: str, way: str) -> Options:
    """Tiles as OpenMP tasks. A grid of two ranks or threads would be a pipeline."""
    between = dice.random.uniform
    options: Options = {"members": 2, "blocks": dice.random.randint(18, 22), "block": between(2.5, 3.5)}
    if fault == "fill_and_drain":
        options |= {"blocks": 3, "block": between(80, 120)}
    if fault == "uneven_load":
        options |= {"blocks": 10, "factor": between(16, 24)}
    return COMPUTES | options


def tree(dice: Dice, fault: str, way: str) -> Options:
    """Subtrees as OpenMP tasks. With a rank or a thread for each, two cores would allow only one split."""
    between = dice.random.uniform
    leaves = between(800, 1200)
    options: Options = {"members": 2, "depth": dice.random.randint(3, 4), "leaves": leaves, "split": 1, "merge": 1}
    if fault in ("narrow_root", "costly_merges"):
        options |= {"leaves": leaves / 4, "split" if fault == "narrow_root" else "merge": leaves * between(0.15, 0.25)}
    if fault == "uneven_splits":
        options |= {"leaves": leaves * 0.7, "left": between(0.94, 0.97)}
    return COMPUTES | options


def supersteps(dice: Dice, fault: str, way: str) -> Options:
    between = dice.random.uniform
    options: Options = {
        "members": 2,
        "halo": dice.index(2),
        "step": between(8, 12),
        "steps": dice.random.randint(40, 50),
    }
    if fault in ("static_imbalance", "moving_imbalance"):
        options |= {"heavy": dice.index(2), "factor": between(1.6, 2.5)}
    if fault == "moving_imbalance":
        options |= {"moves": 1, "halo": 0}
    if fault == "exchange_cost":
        options |= {"halo": 0, "bytes": int(between(20e6, 30e6)), "step": 3}
    return COMPUTES | options


KINDS = kinds_of(
    (
        Family(
            ("master_worker",),
            "farm",
            farm,
            {"task_setup": ("threads",)} | dict.fromkeys(("", "master_serial", "uneven_finish"), SHARED_MEMORY),
        ),
        Family(
            ("pipeline",),
            "pipeline",
            pipeline,
            dict.fromkeys(("", "slow_stage", "queue_too_small", "fill_and_drain"), LINKED),
        ),
        Family(
            ("wavefront",), "wavefront", wavefront, dict.fromkeys(("", "fill_and_drain", "uneven_load"), ("openmp",))
        ),
        Family(
            ("divide_and_conquer",),
            "tree",
            tree,
            dict.fromkeys(("", "narrow_root", "uneven_splits", "costly_merges"), ("openmp",)),
        ),
        Family(
            ("bulk_synchronous",),
            "supersteps",
            supersteps,
            dict.fromkeys(("", "static_imbalance", "moving_imbalance"), ALL) | {"exchange_cost": ("mpi",)},
        ),
    )
)
