"""Compares a diagnosis with the expected.json beside a public trace."""

import json
import math
import os
from pathlib import Path

from support import waits_by_kind

ROOT = Path(os.environ.get("CULPRIT_CORPUS", "/nonexistent"))
POP = {
    "load_balance": "load_balance",
    "communication_efficiency": "communication",
    "parallel_efficiency": "parallel",
    "serialization_efficiency": "serialisation",
    "transfer_efficiency": "transfer",
}


def inputs(*kinds):
    """Each trace's path, with its expected answers."""
    for kind in kinds:
        for answers in sorted((ROOT / kind).glob("*/expected.json")):
            expected = json.loads(answers.read_text())
            yield answers.with_name(expected["file"]), expected


def comparisons(result, expected):
    """Each is a name, our value, the expected one, and the relative and absolute tolerances."""
    for key in ("locations", "messages"):
        if key in expected:
            yield key, result["run"][key], expected[key], 0, 0
    regions = {region["name"]: region for region in result["regions"]}
    for name, wanted in expected.get("regions", {}).items():
        for key in wanted.keys() - {"unclosed"}:
            # Each of a call's two times is rounded to a nanosecond.
            yield f"{name} {key}", regions.get(name, {}).get(key), wanted[key], 1e-9, 1e-9 * wanted["calls"]
    waits = waits_by_kind(result)
    for kind, seconds in expected.get("waits_s", {}).items():
        yield kind, waits.get(kind), seconds, 0.02, 0
    for key, value in expected.get("pop", {}).items():
        yield key, result["efficiency"][POP[key]], value, 0, 5e-5
    for key, value in expected.get("pop_published", {}).items():
        yield f"published {key}", result["efficiency"][POP[key]], value, 0, 0.01
    scalasca = expected.get("scalasca_2_6", {}).get("per_location", {})
    for ours, prefix in (("blame_s", "delay_"), ("critical_path_s", "critical_path")):
        columns = [values for key, values in scalasca.items() if key.startswith(prefix) and "activities" not in key]
        wanted = [sum(values) for values in zip(*columns)]
        found = [location[ours] for location in result["by_location"]]
        if wanted:
            yield ours, sum(found), sum(wanted), 0.05, 0
        for index, value in enumerate(wanted):
            # Scalasca charges nobody for the waits in MPI_Finalize.
            room = 0.01 * sum(wanted) + (waits.get("start_stop", 0) if ours == "blame_s" else 0)
            yield f"{ours} of location {index}", found[index], value, 0.05, room


def differences(result, expected):
    return [
        f"{name}: {found}, not {wanted}"
        for name, found, wanted, relative, absolute in comparisons(result, expected)
        if found is None or not math.isclose(found, wanted, rel_tol=relative, abs_tol=absolute)
    ]
