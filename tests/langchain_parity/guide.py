"""docs/guides/langchain.md, from which the suite takes its pairs, its differences and its reasons."""

import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/guides/langchain.md").read_text()
_PAIR = re.compile(r"^### (.*)\n(?:(?!#|```).*\n)*```python\n((?s:.*?))```\n\n```yml\n((?s:.*?))```", re.MULTILINE)

# By their headings: the Python, and the YAML that replaces it.
PAIRS = {heading: (python, yaml) for heading, python, yaml in _PAIR.findall(PAGE)}


def _rows(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| ")][2:]


# The reason for each difference, by its name.
DIFFERENCES = {name: why for name, *_, why in _rows("Where Handrail differs on purpose")}


def _reasons():
    """In a row's first cell, `.option` belongs to the class that was last named."""
    for names, reason in _rows("What has no counterpart"):
        owner = ""
        for name in re.findall(r"`([\w.]+)`", names):
            owner = name.partition(".")[0] or owner
            yield (owner + name if name.startswith(".") else name), reason


# Why a `Class` or a `Class.option` has no scenario.
REASONS = dict(_reasons())
