"""Judges calls as the shipped policy does."""

import json
from pathlib import Path

from handrail.effects.matching import PACKS, Matcher
from handrail.effects.reading import effects_of
from handrail.effects.tools import ToolTable

PROJECT = "/home/dev/app"
TOOLS = ToolTable({})
MATCHERS = {name: Matcher(pack=[name]) for name in PACKS} | {"opaque": Matcher(opaque=True)}


def of_command(command, project=PROJECT):
    return effects_of("Bash", json.dumps({"command": command}), TOOLS, project)


def label(effects):
    """The first pack that matches, else "opaque" or "released"."""
    held = (name for name, each in MATCHERS.items() if any(each.match(e, True) is not None for e in effects.all))
    return next(held, "released")


def labelled():
    """Each command's label, its text, and the projects to judge it in."""
    for line in (Path(__file__).parent / "data/commands.txt").read_text().splitlines():
        if line[:1] == "[" and line[1:-1].isalpha():
            expected = line[1:-1]
        elif line and not line.startswith("#"):
            yield expected, line.removeprefix("@ ").replace("⏎", "\n"), [PROJECT] + [""] * (line[:2] != "@ ")
