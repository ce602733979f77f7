"""Judges Culprit's answers on a case against what its fix really gained. Gains are shares of the run time."""

from dataclasses import dataclass
from statistics import median
from typing import Any

from measure import TOLERANCE
from scoreboard.case import Case
from scoreboard.trial import Diagnosis, Trial, large_findings


@dataclass(frozen=True)
class Answer:
    """One diagnosis of the slow command, by its first finding. With no finding it predicts a gain of 0."""

    first: str
    is_right: bool
    is_clear: bool
    gain: float
    interval: tuple[float, float] | None
    stated_overhead: float | None
    true_overhead: float
    answer_s: float


@dataclass(frozen=True)
class Score:
    case: Case
    slow_s: float
    real_gains: list[float]
    answers: list[Answer]
    # The fixed twin's findings of over TOLERANCE: all of them, those that still name the mended cause, and those that
    # no further fix has borne out.
    twin_findings: int
    twin_repeats: int
    twin_unproven: int

    @property
    def real_gain(self) -> float:
        return median(self.real_gains)

    @property
    def gains_nothing(self) -> bool:
        return self.real_gain < TOLERANCE

    @property
    def right(self) -> int:
        return sum(answer.is_right for answer in self.answers)

    @property
    def false_all_clears(self) -> int:
        return 0 if self.gains_nothing else sum(answer.is_clear for answer in self.answers)

    @property
    def false_promises(self) -> int:
        """The answers that expect a gain from a fix that has none."""
        return sum(self.gains_nothing and one.is_right and one.gain > TOLERANCE for one in self.answers)

    @property
    def errors(self) -> list[float]:
        return [answer.gain - self.real_gain for answer in self.answers]

    @property
    def intervals(self) -> list[tuple[float, float]]:
        return [answer.interval for answer in self.answers if answer.interval]

    @property
    def intervals_that_hold(self) -> int:
        return sum(low <= self.real_gain <= high for low, high in self.intervals)


def names_cause(case: Case, finding: Any) -> bool:
    return case.is_named_by(finding["kind"], finding["cause"]["function"], finding["cause"]["object"])


def judge(case: Case, diagnosis: Diagnosis, alone_s: float) -> Answer:
    result = diagnosis.result
    cost = (diagnosis.program_s / alone_s - 1, diagnosis.answer_s)
    if result is None:
        return Answer("no answer", False, False, 0, None, None, *cost)
    run = result["run"]
    if not result["findings"]:
        return Answer(result["verdict"], False, result["verdict"] == "clear", 0, None, run["overhead"], *cost)
    first = result["findings"][0]
    gain, low, high = (first[key] / run["wall_s"] for key in ("gain_s", "gain_low_s", "gain_high_s"))
    words = f"{first['kind']} in {first['cause']['function']}"
    return Answer(
        words, names_cause(case, first), result["verdict"] == "clear", gain, (low, high), run["overhead"], *cost
    )


def is_borne_out(trial: Trial, finding: Any, wall_s: float) -> bool:
    """Whether a further fix for the twin's finding gained at least half of what it predicts."""
    return bool(2 * median(trial.further_gains.get(finding["kind"], [0])) >= finding["gain_s"] / wall_s)


def score(case: Case, trial: Trial) -> Score:
    slow_s = median(trial.slow_s)
    large = [(one, twin.result["run"]["wall_s"]) for twin in trial.of_fixed for one in large_findings(twin)]
    return Score(
        case=case,
        slow_s=slow_s,
        real_gains=[1 - fixed / slow for slow, fixed in zip(trial.slow_s, trial.fixed_s)],
        answers=[judge(case, diagnosis, slow_s) for diagnosis in trial.of_slow],
        twin_findings=len(large),
        twin_repeats=sum(names_cause(case, finding) for finding, _ in large),
        twin_unproven=sum(not is_borne_out(trial, finding, wall_s) for finding, wall_s in large),
    )
