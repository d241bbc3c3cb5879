"""Reads a tool call's effects, and finds the project that it works in."""

import re

from handrail import jsonio
from handrail.effects import paths
from handrail.effects.model import Effect, Effects
from handrail.effects.tools import ToolTable

_FOLDER = r"""[`"']?((?:/|[A-Za-z]:[\\/])[^\n<`"']{0,1024})"""
_PROJECT = re.compile(
    rf"<cwd>\s*{_FOLDER}"
    rf"|(?:[Ww]orking [Dd]irectory|Workspace (?:Directory|Path)|working in the directory)(?::| is:?) *{_FOLDER}"
    rf"|Current (?:Working|Workspace) Directory \(([^\n)]{{1,1024}})\)"
    rf"|working in the following directories:\s*- {_FOLDER}"
    rf"|(?:\*\*Workspace Directories:\*\*|workspace with the following folders:)\s*- {_FOLDER}"
)


def load_parsers() -> None:
    """Loads the parsers and the tables now, which the first call would otherwise wait for."""
    effects_of("exec", "tools.exec_command({cmd: 'python -c pass'})", ToolTable())


def effects_of(name: str, arguments: str, tools: ToolTable, project: str = "") -> Effects:
    """What a call does. An unknown tool has no effects, and what cannot be read is opaque."""
    if (shape := tools.shape_of(name)) is None:
        return Effects()
    from handrail.effects import calls

    project = paths.resolve(project, "") if project else ""
    parsed, doubts = arguments, []
    if arguments.lstrip()[:1] in ("{", "[", '"', ""):
        try:
            parsed = jsonio.parse(jsonio.utf8(arguments.strip() or "{}"), unique_keys=True)
        except ValueError:
            parsed = jsonio.parse_leniently(arguments)
            if not isinstance(parsed, str):
                doubts.append(Effect("opaque", "an argument is given twice"))
    reading = calls.read(shape, parsed, tools, project)
    return Effects(reading.effects + doubts, reading.scripted)


def project_in(text: str) -> str:
    """The working directory that a client's system prompt or environment message names, or ""."""
    found = _PROJECT.search(text)
    return paths.resolve(found[found.lastindex or 0].strip(), "") if found else ""
