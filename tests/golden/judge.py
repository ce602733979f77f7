"""Holds an answer, as answers.essence gives it, against its program's truth.json. Gains are shares of the run time."""

import re
import tomllib
from pathlib import Path
from statistics import median
from typing import Any, Callable

import answers
from measure import TOLERANCE, tolerance

# A check returns what is wrong, or nothing.
Check = Callable[[Any, Any], str]


def gain(answer: Any, finding: Any) -> float:
    return float(finding["gain_s"] / answer["wall_s"])


def naming(answer: Any, fault: Any) -> list[Any]:
    """The findings that have the fault's kind and function."""
    right = [(cause["kind"], cause["function"]) for cause in fault["causes"]]
    return [finding for finding in answer["findings"] if (finding["kind"], finding["cause"]["function"]) in right]


def errors(answer: Any, truth: Any) -> list[float]:
    """Predicted less measured gain, for each fault. A fault that no finding names is predicted to gain nothing."""
    return [
        max((gain(answer, finding) for finding in naming(answer, fault)), default=0) - median(fault["measured_gains"])
        for fault in truth.get("faults", [])
    ]


def large_findings(answer: Any) -> list[str]:
    return [finding["summary"] for finding in answer["findings"] if gain(answer, finding) > TOLERANCE]


def unexplained(answer: Any) -> list[str]:
    large = [one for one in answer["dismissed"] if one["seconds"] > TOLERANCE * answer["wall_s"]]
    return [one["what"] for one in large if not one["explained"]]


def check_cause(answer: Any, truth: Any) -> str:
    first = answer["findings"][: len(truth["faults"])]
    for fault in truth["faults"]:
        lines = [line for cause in fault["causes"] for line in cause["lines"]]
        if not any(finding in first and finding["cause"]["line"] in lines for finding in naming(answer, fault)):
            found = [f"{one['kind']} in {one['cause']['function']}:{one['cause']['line']}" for one in first]
            return ", ".join(found) or f"no finding, and {answer['verdict']}"
    return ""


def check_gain(answer: Any, truth: Any) -> str:
    for fault, error in zip(truth["faults"], errors(answer, truth)):
        if abs(error) > tolerance(fault["causes"][0]["kind"]):
            return f"{100 * error:+.1f} points from the measured {median(fault['measured_gains']):.0%}"
    return ""


def check_advice(answer: Any, truth: Any) -> str:
    advice = str(answer["findings"][0]["advice"]) if answer["findings"] else "none"
    return "" if re.search(truth["advice"], advice) else advice


def check_overhead(answer: Any, truth: Any) -> str:
    """The stated figure is within 5 points of the true one, or a third of it."""
    true = answer["wall_s"] / truth["alone_s"] - 1
    is_near = abs(answer["overhead"] - true) <= max(TOLERANCE, true / 3)
    return "" if is_near else f"states {answer['overhead']:.0%} for {true:.0%}"


def check_healthy(answer: Any, _truth: Any) -> str:
    return " ".join(large_findings(answer) + unexplained(answer))


def check_verdict(answer: Any, _truth: Any) -> str:
    """A program with a fault is never clear, whether or not the fault is named."""
    return "clear" if answer["verdict"] == "clear" else ""


def check_mended(answer: Any, truth: Any) -> str:
    left = [one["summary"] for one in naming(answer, truth["faults"][0]) if gain(answer, one) > TOLERANCE]
    return " ".join(left + unexplained(answer))


def check_patterns(answer: Any, truth: Any) -> str:
    names = [pattern["name"] for pattern in answer["patterns"]]
    return "" if names == truth["patterns"] else " of ".join(names) or "no pattern"


def check_explanation(answer: Any, truth: Any) -> str:
    explanations = [one for pattern in answer["patterns"] for one in pattern["explanations"]]
    first = max(explanations, key=lambda one: float(one["lost_s"]), default={"kind": "none"})["kind"]
    if not large_findings(answer):
        return "no finding"
    return "" if first == truth["explanation"] else str(first)


# Each check's name, the key of truth.json that asks for it, and its function.
CHECKS: list[tuple[str, str, Check]] = [
    ("cause", "faults", check_cause),
    ("gain", "faults", check_gain),
    ("verdict", "faults", check_verdict),
    ("advice", "advice", check_advice),
    ("overhead", "overhead", check_overhead),
    ("healthy", "healthy", check_healthy),
    ("patterns", "patterns", check_patterns),
    ("explanation", "explanation", check_explanation),
]


def truth_of(recording: Path) -> Any:
    return answers.read(recording.with_name("truth.json"))


def checks_of(recording: Path) -> dict[str, Check]:
    if recording.name == answers.TWIN:
        return {"mended": check_mended}
    return {name: check for name, key, check in CHECKS if truth_of(recording).get(key)}


def name_of(recording: Path) -> str:
    return str(recording.relative_to(answers.FOLDER))


def known_misses() -> dict[str, dict[str, str]]:
    """For each recording, the checks that are known to fail, with what Culprit says instead."""
    return tomllib.loads((answers.FOLDER / "known_misses.toml").read_text())
