"""What Culprit answers on the frozen recordings, and the files in which that is kept."""

import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parent
sys.path.insert(0, str(FOLDER.parents[1] / "benchmarks"))
from measure import CULPRIT, patterns_in  # noqa: E402

# The name of the fixed twin's recording. The others are named for their samplers.
TWIN = "fixed"
LARGEST_ROWS = 4
DIGITS = 6


def subjects() -> list[str]:
    return sorted(str(truth.parent.relative_to(FOLDER)) for truth in FOLDER.glob("*/*/truth.json"))


def recordings(subject: str) -> list[Path]:
    return sorted(manifest.parent for manifest in (FOLDER / subject).glob("*/recording.json"))


def public_traces() -> dict[Path, Path]:
    """The file of expected answers for each trace in the folder that CULPRIT_CORPUS names."""
    corpus = Path(os.environ.get("CULPRIT_CORPUS", "/nonexistent"))
    notes = [
        file for kind in ("otf2", "chrome", "paraver", "csv") for file in sorted(corpus.glob(f"{kind}/*/expected.json"))
    ]
    return {
        FOLDER / "public" / f"{note.parts[-3]}-{note.parts[-2]}.expected.json": note.with_name(read(note)["file"])
        for note in notes
    }


def diagnose(trace: Path, partitions: int = 1) -> Any:
    with tempfile.TemporaryDirectory() as store:
        command = [CULPRIT, "diagnose", "--json", "-", "--partitions", str(partitions), str(trace)]
        environment = os.environ | {"CULPRIT_STORE": f"{store}/store"}
        return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def pick(record: Any, *keys: str) -> Any:
    return record and {key: record[key] for key in keys}


def rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: rounded(part) for key, part in value.items()}
    if isinstance(value, list):
        return [rounded(part) for part in value]
    return float(f"{value:.{DIGITS}g}") if isinstance(value, float) else value


def essence(result: Any) -> Any:
    """What is kept of a diagnosis: its conclusions, and the largest rows of the tables that they rest on."""
    findings = [
        pick(finding, "kind", "summary", "advice", "lost_s", "gain_s", "gain_low_s", "gain_high_s", "when")
        | {"cause": pick(finding["cause"], "function", "line", "object", "locations")}
        | {"symptom": pick(finding["symptom"], "function", "line")}
        for finding in result["findings"]
    ]
    patterns = [
        {"name": pattern["name"], "explanations": [pick(one, "kind", "lost_s") for one in pattern["explanations"]]}
        for pattern in patterns_in(result)
    ]
    waits = [pick(wait, "kind", "seconds") | pick(wait["site"], "function") for wait in result["waits"][:LARGEST_ROWS]]
    return rounded(
        pick(result["run"], "wall_s", "locations", "events", "overhead")
        | pick(result, "verdict", "combined_gain_s", "warnings")
        | pick(result["efficiency"], "parallel", "load_balance")
        | {"findings": findings, "patterns": patterns, "waits": waits}
        | {"dismissed": [pick(one, "what", "seconds", "explained") for one in result["dismissed"][:LARGEST_ROWS]]}
        | {"core_time": {row["use"]: row["seconds"] for row in result["core_time"]}}
        | {
            table: [pick(row, "function", "seconds") for row in result[table][:LARGEST_ROWS]]
            for table in ("blame", "critical_path")
        }
    )


def differences(found: Any, expected: Any, place: str = "") -> list[str]:
    """Numbers may differ in their last digit, as they do between compilers."""
    if isinstance(found, dict) and isinstance(expected, dict) and found.keys() == expected.keys():
        return [one for key in found for one in differences(found[key], expected[key], f"{place}.{key}")]
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return [one for at, pair in enumerate(zip(found, expected)) for one in differences(*pair, f"{place}[{at}]")]
    if isinstance(found, float) and isinstance(expected, float):
        found = expected if math.isclose(found, expected, rel_tol=2 * 10 ** (1 - DIGITS), abs_tol=1e-12) else found
    return [] if found == expected else [f"{place}: {found!r}, not {expected!r}"]


def read(file: Path) -> Any:
    return json.loads(file.read_text())


def write(file: Path, record: dict[str, Any]) -> None:
    """A line for each field, or for each row of a table, so that a change shows as a short diff."""

    def text(value: Any) -> str:
        if isinstance(value, list) and value:
            return "[\n" + ",\n".join(f"  {json.dumps(row)}" for row in value) + "\n ]"
        return json.dumps(value)

    file.parent.mkdir(exist_ok=True)
    file.write_text("{\n" + ",\n".join(f" {json.dumps(key)}: {text(value)}" for key, value in record.items()) + "\n}\n")


def expected_file(recording: Path) -> Path:
    return recording.with_name(f"{recording.name}.expected.json")
