"""The manual covers the product, and names nothing that does not exist."""

import functools
import re
import subprocess
import unittest

import pages
from pages import DOCS, ROOT
from support import CULPRIT, catalogue

SOURCE_FOLDERS = "src knowledge examples tests benchmarks scripts schema docs cmake packaging".split()


@functools.cache
def help_of(*command):
    return subprocess.run([CULPRIT, *command, "--help"], capture_output=True, text=True, check=True).stdout


def offered(*command):
    return pages.options(" ".join(re.findall(r"^  (-\S+)", help_of(*command), re.MULTILINE)))


def described(page):
    """The options in the first column of its tables."""
    return pages.options(" ".join(re.findall(r"^\| (`-[^|]*)", pages.prose(page), re.MULTILINE)))


COMMANDS = re.findall(r"^  ([a-z]+) ", help_of(), re.MULTILINE)


def names_in(folder):
    return {page.stem for page in (DOCS / folder).glob("*.md")} - {"README"}


class Pages(unittest.TestCase):
    def each_page(self, faults_of):
        self.assertEqual([(str(page.relative_to(ROOT)), fault) for page in pages.ALL for fault in faults_of(page)], [])

    def test_each_command_has_a_page_with_exactly_its_options(self):
        self.assertEqual(names_in("commands"), set(COMMANDS))
        common = described(DOCS / "commands" / "README.md")
        self.assertLessEqual(offered(), common)
        for command in COMMANDS:
            with self.subTest(command=command):
                page = DOCS / "commands" / f"{command}.md"
                self.assertEqual(described(page), offered(command) - common)
                self.assertLessEqual({"Options", "Examples", "Exit status"}, set(pages.headings(page)))
                self.assertIn(command, [name for name, _ in pages.commands(page)])

    def test_each_kind_of_finding_has_a_page(self):
        rules = "".join(path.read_text() for path in (ROOT / "knowledge").rglob("*.clp"))
        kinds = set(re.findall(r'\(kind "(\w+)"\) \(rule', rules) + re.findall(r'\(finding "(\w+)"\)', rules))
        self.assertEqual(names_in("findings"), kinds)
        parts = ["Example", "How it is detected", "What the gain assumes", "Usual fixes", "Confused with", "Limits"]
        for kind in kinds:
            self.assertEqual(pages.headings(DOCS / "findings" / f"{kind}.md"), [kind, *parts])

    def test_commands_have_only_real_options_even_where_they_are_not_run(self):
        def faults(page):
            for name, options in pages.commands(page):
                yield from sorted(options - offered(name)) if name in COMMANDS else [name]

        self.each_page(faults)

    def test_every_block_says_what_it_is(self):
        def faults(page):
            for block in pages.blocks(page):
                if block.language in ("", "bash", "shell", "console") or block.marks.keys() - {
                    "not-run",
                    "status",
                    "file",
                }:
                    yield block.text

        self.each_page(faults)

    def test_links_lead_somewhere(self):
        def faults(page):
            for link in pages.links(page):
                path, _, anchor = link.partition("#")
                target = page.parent / path if path else page
                if "://" not in link and (not target.exists() or (anchor and anchor not in pages.anchors(target))):
                    yield link

        self.each_page(faults)

    def test_every_page_is_in_an_index(self):
        indices = [page for page in pages.ALL if page.name == "README.md"]
        listed = {(page.parent / link.partition("#")[0]).resolve() for page in indices for link in pages.links(page)}
        self.assertEqual(set(pages.ALL[1:]) - listed, set())

    def test_source_paths_exist(self):
        def faults(page):
            for word in (span.split()[0] for span in pages.spans(page)):
                if "/" in word and word.split("/")[0] in SOURCE_FOLDERS:
                    found = list(ROOT.glob(word.rstrip("/")))
                elif word.endswith(".clp") and word not in [block.marks.get("file") for block in pages.blocks(page)]:
                    found = list((ROOT / "knowledge").glob(word))
                elif page.parent.name == "findings" and re.fullmatch(r"[\w/]+\.c(pp)?", word):
                    found = (ROOT / "examples" / word).exists()
                else:
                    continue
                if not found:
                    yield word

        self.each_page(faults)

    def test_quoted_lines_are_those_of_the_examples(self):
        def faults(page):
            quotes = re.findall(r"  (\w+)\.c(?:pp)?:(\d+).*\n +\2 \| (.*?)(?:\.\.\.)?\n", page.read_text())
            for name, number, text in quotes:
                if (
                    name in catalogue.sources()
                    and text not in catalogue.sources()[name].read_text().split("\n")[int(number) - 1]
                ):
                    yield text

        self.each_page(faults)

    def test_pages_that_the_source_names_exist(self):
        files = [
            path for folder in ("src", "knowledge", "examples", "include") for path in (ROOT / folder).rglob("*.*")
        ]
        named = {name for file in files for name in re.findall(r"docs/[\w/]+\.md", file.read_text(errors="replace"))}
        self.assertEqual([name for name in named if not (ROOT / name).exists()], [])
