#!/usr/bin/env python3
"""How often compare, scale, --verify and the check for perturbation are right on this machine."""

import argparse
import statistics
import tempfile
from collections import Counter
from typing import Sequence

from measure import BUILD, catalogue, culprit, diagnose, example, interleave, timed, verdict

TORUS = str(BUILD / "examples" / "torus")
HEAVY = '(deffacts heavy (plan (experiment "main") (samples-per-s 10000) (burst 1e9) (calls-per-s 1e9)))'


def identical(trials: int) -> None:
    commands = [f"{TORUS} 4 2", f"{TORUS} 3 0", f"{TORUS} 6 1"]
    verdicts = Counter(
        culprit("compare", "--before", commands[trial % 3], "--after", commands[trial % 3])["verdict"]
        for trial in range(trials)
    )
    wrong = verdicts["faster"] + verdicts["slower"]
    print(f"identical commands: {dict(verdicts)}  {verdict(wrong <= 0.05 * trials)}")


def sweeps(_: int) -> None:
    cases: list[tuple[Sequence[str], str, int]] = [
        ([TORUS, "{N}", "2"], "2,4,8,12,16", 32),
        ([TORUS, "8", "{N}"], "4,8,16,24,32", 64),
        (["sh", "-c", "seq {N} | pigz -p2 >/dev/null"], "250000,500000,1000000,2000000,3000000", 6_000_000),
        ([str(BUILD / "benchmarks" / "pipeline-threads"), "members=4", "items={N}"], "10,20,40,60,80", 160),
    ]
    for command, sizes, far in cases:
        wall = culprit("scale", "--param", f"N={sizes}", "--repeat", "5", "--", *command)["models"][0]
        filled = [word.replace("{N}", str(far)) for word in command]

        def run(words: list[str] = filled) -> float:
            return timed(words)[0]

        measured = statistics.median(interleave(9, {"far": run})["far"])
        predicted = wall["predictions"][0]["value"]
        print(
            f"{' '.join(command)}: {wall['formula']}; at {far} predicted {predicted:.3f} s, measured {measured:.3f} s, "
            f"{predicted / measured - 1:+.1%}  {verdict(abs(predicted / measured - 1) <= 0.1)}",
            flush=True,
        )


def causes(_: int) -> None:
    verdicts: Counter[str] = Counter()
    for name in catalogue.faulty():
        for finding in diagnose(example(name), ["--verify"])["findings"][: len(catalogue.faulty()[name])]:
            check = finding["verified"]
            verdicts[check["verdict"]] += 1
            predicted, measured = check["predicted_s"] or 0, check["measured_s"] or 0
            print(f"{name}: {check['verdict']}, predicted {predicted:.2f} s, measured {measured:.2f} s", flush=True)
    print(f"planted causes: {dict(verdicts)}")


def perturbation(trials: int) -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".clp") as rules:
        rules.write(HEAVY)
        rules.flush()
        plans: dict[str, list[str]] = {"default": [], "heavy": ["--knowledge", rules.name]}
        for title, more in plans.items():
            flagged = 0
            for trial in range(trials // 6):
                command = (
                    example(("balanced", "even_ranks")[trial % 2])
                    if not more
                    else [str(BUILD / "benchmarks" / "private_locks")]
                )
                check = diagnose(command, ["--methodology", "chitra", "--max-runs", "2" if more else "6", *more])[
                    "perturbation"
                ]
                flagged += bool(check["disturbed"] or check["rejected"])
            print(f"{title} plan: flagged in {flagged} of {trials // 6}", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (identical, sweeps, causes, perturbation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--trials", type=int, default=60)
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options.trials)


if __name__ == "__main__":
    main()
