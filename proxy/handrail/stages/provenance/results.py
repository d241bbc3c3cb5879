"""Whose text a call will return."""

from handrail.api import ToolCall, Unreadable
from handrail.stages.provenance.commands import brings_strangers_text
from handrail.stages.provenance.guesses import is_from_the_web
from handrail.stages.provenance.profiles import profile_of, scripted_calls
from handrail.stages.provenance.sources import Entry

_LONGEST_ARGUMENTS = 64 << 10
_LONGEST_NAME = 100


def entry_for(tool: ToolCall) -> Entry:
    """The entry for a call's result, with no text yet."""
    try:
        entry = _entry_for(tool)
    except Unreadable:
        entry = Entry("untrusted", "")
    can_vouch = (
        entry.author != "untrusted" and entry.arguments is not None and len(tool.arguments) <= _LONGEST_ARGUMENTS
    )
    return entry._replace(tool=tool.name[:_LONGEST_NAME], arguments=tool.arguments if can_vouch else None)


def _entry_for(tool: ToolCall) -> Entry:
    profile = profile_of(tool)
    stated = profile.listed.result if profile.listed else None
    inner = [entry_for(each) for each in scripted_calls(tool, profile)]
    # Whatever the policy says of a shell's output, it does not mean a page that the shell has fetched.
    if profile.runs_commands and brings_strangers_text(tool.effects):
        return Entry("untrusted", "")
    if any(each.is_strangers and not each.is_local for each in inner):
        return Entry("untrusted", "")
    if stated:
        return Entry(stated, "")
    if profile.keeps_notes:
        return Entry("trusted", "", arguments=None)
    if profile.delegates:  # What the other model has read is entered by its own requests.
        return Entry("untrusted", "", is_local=True)
    is_open = tool.offer is not None and tool.offer.hints.get("openWorldHint")
    is_fetched = bool(profile.shape and profile.shape.fetch)
    if tool.hosted or is_open or is_fetched or (not profile.listed and is_from_the_web(tool.name)):
        return Entry("untrusted", "")
    return Entry("mixed", "", is_local=profile.is_local)
