"""What is known of a tool: from the policy's `tools`, from the built-in ones, from MCP's hints or from its name."""

from collections.abc import Sequence
from typing import NamedTuple

from handrail import jsonio
from handrail.api import ToolCall
from handrail.effects.tools import Shape, ToolUse
from handrail.stages.provenance.guesses import Verb, verb_of, words

_OWN_NOTES = words("tools", "own_notes")
_DELEGATING = words("tools", "delegating")


class Profile(NamedTuple):
    listed: ToolUse | None
    shape: Shape | None  # If the call's effects can be read.
    verb: Verb
    is_local: bool  # It is a coding agent's own tool, or Handrail's, and the policy has not described it anew.
    keeps_notes: bool
    delegates: bool

    @property
    def runs_commands(self) -> bool:
        shape = self.shape
        return shape is not None and bool(shape.run or shape.lines or shape.keys or shape.javascript)

    @property
    def is_guessed(self) -> bool:
        """Whether its name decides what it acts on. A `result` alone does not make `send_mail` harmless."""
        listed = self.listed
        if listed is None:
            return True
        return listed.targets is None and not listed.sets_effects and self.verb in ("acting", "irreversible")

    @property
    def is_irreversible(self) -> bool:
        if self.listed and self.listed.irreversible is not None:
            return self.listed.irreversible
        return self.is_guessed and self.verb == "irreversible"


def profile_of(tool: ToolCall) -> Profile:
    table, name = tool.call.request.services.tools, tool.name.strip().lower()
    listed = table.listing([tool.name, *tool.aliases])
    shape = None if tool.hosted else table.shape_of(name)
    is_described = listed is not None and listed.sets_effects
    if shape and not is_described and not _fits(shape, tool):
        shape = None
    is_mcp = name.startswith("mcp_") or (tool.offer is not None and tool.offer.owner != "handrail")
    is_local = shape is not None and not (is_described or is_mcp)
    return Profile(listed, shape, _verb(tool), is_local, name in _OWN_NOTES and not is_mcp, name in _DELEGATING)


def _fits(shape: Shape, tool: ToolCall) -> bool:
    """Whether the call is to the built-in tool, and not to another of that name with other arguments."""
    return shape == Shape(names=shape.names) or shape.needs_command or bool(shape.keys) or bool(tool.effects.all)


def _verb(tool: ToolCall) -> Verb:
    """A server's hints can say that a tool only reads, but not against a name that says that it destroys."""
    verb, hints = verb_of(tool.name), tool.offer.hints if tool.offer else {}
    if verb == "irreversible" or (hints.get("destructiveHint") and not hints.get("readOnlyHint")):
        return "irreversible"
    if "readOnlyHint" not in hints:
        return verb
    return "reading" if hints["readOnlyHint"] else "acting"


def scripted_calls(tool: ToolCall, profile: Profile) -> Sequence[ToolCall]:
    """The calls that Codex's script makes. One whose arguments are computed has text for them, which is unreadable."""
    if not (profile.shape and profile.shape.javascript):
        return ()
    table, calls = tool.call.request.services.tools, []
    for name, arguments in tool.effects.scripted:
        shape = table.shape_of(name)
        if not (shape and shape.javascript):  # The calls of a script within a script are listed too.
            given = {"input": arguments} if shape and isinstance(arguments, str) else arguments or {}
            calls.append(ToolCall(tool.call, tool.id, name, jsonio.dumps(given).decode(errors="replace")))
    return calls
