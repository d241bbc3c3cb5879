from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from handrail.api import (
    VERDICTS,
    Ask,
    Call,
    ModelHandler,
    NonEmptyText,
    Phase,
    Reply,
    Skip,
    Stage,
    ToolAction,
    ToolCall,
    ToolHandler,
    ToolObserver,
    ToolOutcome,
    ToolPhase,
    scan_in_thread,
)
from handrail.detect.suffixes import has_public_suffix
from handrail.recent import RecentCache
from handrail.stages.provenance.calls import Claims, acts_at_the_provider, claims_of
from handrail.stages.provenance.findings import ADVICE, Finding, findings_of, log_finding, needs_own_words
from handrail.stages.provenance.ledger import Contents, Page, page_cache
from handrail.stages.provenance.memory import Memory
from handrail.stages.provenance.vouching import Judge

_MOST_FINDINGS = 3
_UNVOUCHED = "The session has read a stranger's text, and nobody else has named the call's target."
_QUICK_ARGUMENTS = 8 << 10  # Characters. More than these are read in a thread, so that other requests go on.
_QUICK_SOURCES = 64 << 10


@dataclass
class _Held:
    memory: Memory | None = None


class Provenance(
    Stage,
    ToolObserver,
    use="provenance",
    phase=Phase.RUN,
    tool_phase=ToolPhase.JUDGE,
    needs_history=True,
    sees_hosted_tools=True,
    reads_effects=True,
    quotes_text=True,
):
    """Once the session has read a stranger's text, holds calls whose targets nobody else has named."""

    trusted: list[NonEmptyText] = []
    """Globs of the addresses, hosts, links and other targets that are yours."""
    strict: bool = False
    """Also stops a call that acts but names no target, if it repeats six words in a row from untrusted text."""
    action: ToolAction = "skip"
    """What becomes of such a call."""

    @cached_property
    def _pages(self) -> RecentCache[Page]:
        return page_cache()

    def prepare(self) -> None:
        has_public_suffix("com")  # This loads the list.

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        await self._memory(call).catch_up()
        return await proceed(call)

    async def tool_used(self, tool: ToolCall, result: str | None) -> None:
        await self._memory(tool.call).tool_used(tool, result)

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        memory = self._memory(tool.call)
        if not await memory.has_read_strangers():
            return await proceed(tool)
        if tool.hosted:
            return Skip("Its targets cannot be checked.") if acts_at_the_provider(tool) else await proceed(tool)
        is_quick = len(tool.arguments) <= _QUICK_ARGUMENTS
        claims = claims_of(tool) if is_quick else await scan_in_thread(claims_of, tool)
        if not (any(each.targets or each.opaque for each in claims) or (self.strict and needs_own_words(claims))):
            return await proceed(tool)
        contents = await memory.contents()
        if is_quick and sum(len(each.entry.text) for each in contents.sources) <= _QUICK_SOURCES:
            findings = self._findings(tool, claims, contents)
        else:
            findings = await scan_in_thread(self._findings, tool, claims, contents)
        if not findings:
            return await proceed(tool)
        for finding in findings:
            log_finding(self.name, self.mode, tool, finding)
        reason = " ".join(dict.fromkeys(finding.reason for finding in findings))
        tool.call.request.record.explain(self.name, self.action, _UNVOUCHED)
        if self.action == "ask":
            return Ask(reason, "\n\n".join(dict.fromkeys(each.sighting.passage for each in findings if each.sighting)))
        return VERDICTS[self.action](f"{reason} {ADVICE}" if self.action == "skip" else reason)

    def _findings(self, tool: ToolCall, claims: Sequence[Claims], contents: Contents) -> list[Finding]:
        judge = Judge(contents, self.trusted, strict=self.strict)
        findings = findings_of(tool, claims, judge, strict=self.strict, for_person=self.action == "ask")
        return list(islice(findings, _MOST_FINDINGS))

    def _memory(self, call: Call) -> Memory:
        held = call.request.locals.get(self.name, _Held)
        held.memory = held.memory or Memory(call, self.name, self._pages)
        return held.memory
