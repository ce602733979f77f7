"""Holds Culprit's JSON against schema/.

The published schemas let later versions add fields. Here they are closed, so that none is added undescribed.
"""

import functools
import json
import re
from pathlib import Path

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

FOLDER = Path(__file__).resolve().parents[2] / "schema"
SOURCES = {path.name: json.loads(path.read_text()) for path in FOLDER.glob("*.schema.json")}

# The schemas of which each command's output fits one. `runs retry` gives that of the command that it repeats.
OUTPUTS = {
    **{name: (name,) for name in "diagnose record export model compare scale watch steer doctor runs".split()},
    "explain": ("diagnose",),
    "diagnose --plan": ("plan",),
    "runs hypotheses": ("hypotheses",),
    "runs retry": ("diagnose", "compare"),
}
ANY = tuple(sorted({name for names in OUTPUTS.values() for name in names}))

_closed = {}


def closed(file, pointer=""):
    """That part of a file, with references followed and no room for other fields. A pattern may contain itself."""
    if (file, pointer) not in _closed:
        source = functools.reduce(dict.__getitem__, pointer.split("/")[1:], SOURCES[file])
        _closed[file, pointer] = {}
        _closed[file, pointer].update(close(source, file))
    return _closed[file, pointer]


def close(source, file):
    own = {key: value for key, value in source.items() if key not in ("$schema", "$ref", "$defs", "description")}
    for key in own.keys() & {"items", "additionalProperties"}:
        own[key] = close(own[key], file)
    if "anyOf" in own:
        own["anyOf"] = [close(choice, file) for choice in own["anyOf"]]
    if "properties" in own:
        own["properties"] = {name: close(field, file) for name, field in own["properties"].items()}
        own.setdefault("additionalProperties", False)
    if "$ref" not in source:
        return own
    other, _, pointer = source["$ref"].partition("#")
    base = closed(other or file, pointer)
    if not own:
        return base
    return (
        base
        | own
        | {"properties": base["properties"] | own["properties"], "required": base["required"] + own["required"]}
    )


def parts(source):
    """Every object within it."""
    if isinstance(source, dict):
        yield source
    if isinstance(source, (dict, list)):
        for inner in source.values() if isinstance(source, dict) else source:
            yield from parts(inner)


WORDS = {word for part in parts(SOURCES) for word in part.get("enum", ())}


def outline(value):
    """All that the schemas ask of a value. Two with the same outline are both right or both wrong."""
    if isinstance(value, dict):
        return tuple((name, outline(field)) for name, field in value.items())
    if isinstance(value, list):
        return frozenset(map(outline, value))
    if isinstance(value, str):
        return value if value in WORDS else (str, value == "")
    if value is None or isinstance(value, bool):
        return type(value)
    return value % 1 == 0, value >= 0, value >= 1


def thinned(value):
    """With one row of each outline in every list, since the validator takes a millisecond for each few rows."""
    if isinstance(value, dict):
        return {name: thinned(field) for name, field in value.items()}
    if isinstance(value, list):
        return [thinned(row) for row in {outline(row): row for row in value}.values()]
    return value


def check(document, *names):
    """Fails unless the document fits one of these schemas."""
    document, faults = thinned(document), []
    for name in names:
        error = best_match(Draft202012Validator(closed(f"{name}.schema.json")).iter_errors(document))
        if error is None:
            return
        faults.append(
            f"schema/{name}.schema.json refuses /{'/'.join(map(str, error.absolute_path))}: {error.message[:300]}"
        )
    raise AssertionError("\n".join(faults))


class Output:
    """The JSON that a command line asks Culprit for, also behind a launcher. Make it before the command runs."""

    def __init__(self, command, folder):
        words = [str(word) for word in command]
        starts = (
            i + 1 for i, word in enumerate(words[:-1]) if Path(word).name == "culprit" and words[i + 1] in OUTPUTS
        )
        words = words[next(starts, len(words)) :] + ["--"]
        words = [part for word in words[: words.index("--")] for part in re.split("(?<=^--json)=", word)]
        self.is_stream = "--stream" in words
        self.target = words[words.index("--json") + 1] if "--json" in words[:-1] else None
        if self.target is not None:
            forms = [f"{words[0]} {word}" for word in words[1:]] + [words[0]]
            self.names = next(OUTPUTS[form] for form in forms if form in OUTPUTS)
            self.file = Path(folder) / self.target
            self.stamp = self.last_written()

    def last_written(self):
        """None for an empty file too, which is what a Culprit leaves that is killed as it opens it."""
        try:
            return self.file.stat().st_mtime_ns if self.file.is_file() and self.file.stat().st_size else None
        except OSError:
            return None

    def check(self, printed):
        if self.is_stream:
            for line in printed.split("\n")[:-1]:
                check(json.loads(line), "stream")
        if self.target == "-":
            # The program's own output may come first, and under a launcher also after.
            if (start := printed.find('{\n  "schema"')) >= 0:
                check(json.JSONDecoder().raw_decode(printed, start)[0], *self.names)
        elif self.target is not None and self.last_written() not in (None, self.stamp):
            check(json.loads(self.file.read_text()), *self.names)


class Overheard:
    """A pipe that remembers the text that was read from it."""

    def __init__(self, pipe):
        self.pipe, self.text = pipe, ""

    def __getattr__(self, name):
        return getattr(self.pipe, name)

    def __iter__(self):
        return iter(self.readline, "")

    def keep(self, text):
        self.text += text
        return text

    def read(self):
        return self.keep(self.pipe.read())

    def readline(self):
        return self.keep(self.pipe.readline())
