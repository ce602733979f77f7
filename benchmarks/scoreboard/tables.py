"""The scoreboard's two tables, in Markdown: a row for each case, and the totals."""

from statistics import median, mode
from typing import Iterable

from measure import TOLERANCE
from scoreboard.scores import Score

COLUMNS = (
    "Case",
    "Time",
    "Real gain",
    "First finding",
    "Right",
    "False all-clear",
    "Error",
    "Interval holds; width",
    "Twin",
    "Overhead; stated",
    "Answer",
)


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def header(columns: tuple[str, ...]) -> str:
    return line(columns) + "\n" + "|---" * len(columns) + "|"


def share(values: list[float]) -> str:
    return f"{round(100 * median(values))}%" if values else "-"


def points(values: list[float]) -> str:
    return f"{100 * median(values):.0f}" if values else "-"


def count(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})" if whole else "-"


def row(score: Score) -> str:
    """Of a case that is set aside it gives the figures, but not what Culprit found."""
    answers = score.answers
    marks = [mark for mark, has in (("work", score.case.changes_work), ("no gain", score.gains_nothing)) if has]
    # A pipe in a C++ name would end the cell.
    found = "`" + mode(answer.first for answer in answers).replace("|", r"\|") + "`"
    stated = [answer.stated_overhead for answer in answers if answer.stated_overhead is not None]
    widths = [high - low for low, high in score.intervals]
    return line(
        (
            f"`{score.case.name}`" + (f" ({', '.join(marks)})" if marks else ""),
            f"{score.slow_s:.1f} s",
            f"{share(score.real_gains)} ({round(100 * min(score.real_gains))} to {round(100 * max(score.real_gains))})",
            "set aside" if score.case.is_set_aside else found,
            "-" if score.gains_nothing else f"{score.right}/{len(answers)}",
            str(score.false_all_clears),
            f"{round(100 * median(score.errors)):+}",
            f"{score.intervals_that_hold}/{len(widths)}; {points(widths)}" if widths else "-",
            f"{score.twin_unproven}/{score.twin_findings}",
            f"{share([answer.true_overhead for answer in answers])}; {share(stated)}",
            f"{median(answer.answer_s for answer in answers):.1f} s",
        )
    )


def accuracy(scores: list[Score]) -> dict[str, str]:
    gaining = [score for score in scores if not score.gains_nothing]
    runs = sum(len(score.answers) for score in gaining)
    close = sum(
        answer.is_right and abs(error) <= TOLERANCE for one in gaining for answer, error in zip(one.answers, one.errors)
    )
    same_work = [score for score in gaining if not score.case.changes_work]
    widths = [high - low for score in same_work for low, high in score.intervals]
    return {
        "Cases whose fix gains": count(len(gaining), len(scores)),
        "First finding right, in runs": count(sum(score.right for score in gaining), runs),
        "Right, and its gain within 5 points": count(close, runs),
        "Cases right in every run": count(sum(score.right == len(score.answers) for score in gaining), len(gaining)),
        "False all-clears, in runs": count(sum(score.false_all_clears for score in gaining), runs),
        "Median error in points, same work": points([abs(error) for score in same_work for error in score.errors]),
        "Intervals that hold, same work": count(sum(score.intervals_that_hold for score in same_work), len(widths)),
        "Their median width, in points": points(widths),
        "Runs that promise a gain where there is none": count(
            sum(score.false_promises for score in scores),
            sum(len(score.answers) for score in scores if score.gains_nothing),
        ),
        "Twins that still get the mended cause": count(sum(score.twin_repeats > 0 for score in scores), len(scores)),
        "Twins with any finding over 5%": count(sum(score.twin_findings > 0 for score in scores), len(scores)),
        "Twins with one that no further fix bears out": count(
            sum(one.twin_unproven > 0 for one in scores), len(scores)
        ),
    }


def cost(scores: list[Score]) -> dict[str, str]:
    """Each case counts once, by the median of its runs."""
    true = [median(answer.true_overhead for answer in score.answers) for score in scores]
    stated = [[one.stated_overhead for one in score.answers if one.stated_overhead is not None] for score in scores]
    said = [median(values) for values in stated if values]
    waits = [median(answer.answer_s for answer in score.answers) for score in scores]
    return {
        "True overhead: median, worst": f"{share(true)}, {max(true):.0%}" if true else "-",
        "Stated overhead: median, worst": f"{share(said)}, {max(said):.0%}" if said else "-",
        "Time to the answer: median, worst": f"{median(waits):.2f} s, {max(waits):.1f} s" if waits else "-",
    }


def totals(scores: list[Score]) -> str:
    groups = {
        "All": scores,
        "Open": [score for score in scores if not score.case.is_set_aside],
        "Set aside": [score for score in scores if score.case.is_set_aside],
    }
    columns = [accuracy(group) | cost(group) for group in groups.values()]
    rows = [line((title, *(column[title] for column in columns))) for title in columns[0]]
    return "\n".join((header(("Total", *groups)), *rows))
