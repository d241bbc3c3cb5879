"""The names by which a model knows the tools that Handrail runs."""

import re
from collections.abc import Sequence
from dataclasses import replace

from handrail.api.call import OfferedTool
from handrail.api.tool_call import ToolCall
from handrail.dialects.tools import ToolSpec
from handrail.sessions.notes import Notes

_UNFIT = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST_NAME = 64
_NOTE = "own tools"


def with_own_name(tool: ToolCall, notes: Notes) -> ToolCall:
    """The call under its tool's own name, if the tool is ours. The model may have been given another."""
    offered, called = tool.call.turn.own_tools, tool.name.strip().casefold()
    offer = offered.get(tool.name) or next((offered[name] for name in offered if name.casefold() == called), None)
    used: list[str] = notes.get(_NOTE) or []
    if offer is None:
        # The history shows the model a tool that is no longer offered, and that no client has.
        is_withdrawn = called in used and called not in map(str.casefold, tool.call.request.view.tools_declared)
        return replace(tool, offer=OfferedTool("", "", ToolSpec(tool.name, "", {}))) if is_withdrawn else tool
    if called not in used:
        notes.set(_NOTE, [*used, called])
    return replace(tool, name=offer.spec.name, aliases=[tool.name, f"{offer.owner}__{offer.spec.name}"], offer=offer)


def with_unique_names(offers: Sequence[OfferedTool], taken: Sequence[str]) -> dict[str, OfferedTool]:
    """The tools by the names to give the model. A taken name gets its owner's in front, then a number."""
    used, by_name = {name.casefold() for name in taken}, {}
    for offer in offers:
        name = _UNFIT.sub("_", offer.spec.name)[:_LONGEST_NAME] or "tool"
        if name.casefold() in used:
            name = long = _UNFIT.sub("_", f"{offer.owner}__{name}")[: _LONGEST_NAME - 5]
            for number in range(2, len(used) + 2):
                if name.casefold() not in used:
                    break
                name = f"{long}_{number}"
        used.add(name.casefold())
        by_name[name] = offer
    return by_name
