"""Reads the manual: its pages, their fenced blocks, and the Culprit commands in them.

After its language, a fence may say `not-run`, `status=N` for a block that is meant to fail, or `file=NAME` for one that
the page's commands read.
"""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
ALL = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
FENCE = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


@dataclass
class Block:
    language: str
    marks: dict
    text: str


def blocks(page):
    found = []
    for fence, text in FENCE.findall(page.read_text()):
        language, *marks = fence.split() or [""]
        found.append(Block(language, dict(mark.partition("=")[::2] for mark in marks), text))
    return found


def prose(page):
    return FENCE.sub("", page.read_text())


def spans(page):
    """What the prose sets as code."""
    return re.findall("`([^`]+)`", prose(page))


def links(page):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub("`[^`]+`", "", prose(page)))


def headings(page):
    return re.findall("^#+ (.*)", prose(page), re.MULTILINE)


def anchors(page):
    """As GitHub makes them."""
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings(page)}


def options(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))


def commands(page):
    """Each Culprit command in a shell block or a span, as its name and the options before any '--'."""
    lines = [
        line for block in blocks(page) if block.language == "sh" for line in block.text.replace("\\\n", "").split("\n")
    ]
    for line in lines + [span for span in spans(page) if span.startswith("culprit ")]:
        for command in re.findall(r"(?:^|[\s/])culprit ([a-z]+(?!\S)(?:'[^']*'|[^|;&#])*)", line):
            name, *words = shlex.split(command) + ["--"]
            yield name, {word.split("=")[0] for word in words[: words.index("--")] if re.match("--?[a-z]", word)}
