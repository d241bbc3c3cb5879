"""Reads a tool call's effects."""

import shlex

from handrail.effects.model import Effect, Effects
from handrail.effects.tools import ToolTable


def load_parsers() -> None:
    """Loads the parsers ahead of the first call."""


def effects_of(name: str, arguments: str, tools: ToolTable, project: str = "") -> Effects:
    found = []
    for command in tools.commands_in(name, arguments):
        try:
            words = shlex.split(command.value)
            found.append(Effect("run", words[0], words[1:]))
        except Exception:
            found.append(Effect("opaque", "it cannot be read"))
    return Effects(found)


def project_in(text: str) -> str:
    return ""
