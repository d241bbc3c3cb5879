"""The base of a stage that judges messages. A subclass says only how a text is judged."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, ClassVar, Literal, NamedTuple

from pydantic import ConfigDict, Field

from handrail.api import (
    ROLES_AT,
    Call,
    Deny,
    Duration,
    End,
    Helper,
    ModelHandler,
    ModelName,
    ModelOutcome,
    Phase,
    Reply,
    Stage,
    TimeSlice,
    Traffic,
    Unavailable,
    report_failure,
    scan_in_thread,
    spec_of,
    unreadable,
)
from handrail.jsonio import Json, utf8
from handrail.recent import RecentCache
from handrail.stages.screening.check import Checker, ModelCheck, Subject
from handrail.stages.screening.choices import texts_by_choice, with_choices_replaced
from handrail.stages.screening.passages import NOTE, Passage, passages_of, without_flagged

Places = Annotated[list[Literal["input", "user", "tool_results", "output"]], Field(min_length=1)]
Threshold = Annotated[float, Field(gt=0, le=1)]

_ROLE_NAMES = {"system": "system prompt", "tool": "tool result", "other": "request"}
_MAX_RULE_RESULTS = 50_000
_THREAD_ABOVE = 32_000


class _RuleResult(NamedTuple):
    digest: bytes  # Of its role and texts; empty if it has no text.
    finding: str


class _Choice(NamedTuple):
    role: str
    texts: Sequence[str]


class _Item(NamedTuple):
    subject: Subject
    rule_result: _RuleResult
    is_new: bool


class ScreeningStage(
    Stage,
    phase=Phase.RUN,  # Outside `summarize` and `trim`, which would carry a flagged message's words on.
    runs_on=Traffic.REPLY_TEXT,  # A compaction also shows the history to a model.
    may_be_slow=True,
):
    model_config = ConfigDict(defer_build=True)  # Until a policy uses the stage.

    objection: ClassVar[str]  # Completes "The message was withheld because …", and may name the `{finding}`.

    apply_to: Places = ["user"]
    """What is judged. `input` is all of the request."""
    action: Literal["deny", "end", "redact"] = "deny"
    """For a new message or a reply that is flagged. An old message is always replaced by a note."""
    model: ModelName | None = None
    timeout: Duration = 30
    """For each call to `model`."""
    max_calls: int = Field(256, ge=1, le=100_000)
    """The most calls to `model` for one request, and as many again for its reply."""

    def by_rules(self, text: str) -> str:
        """What the stage's rules find in the text, or "". It needs no store, and may run in a thread."""
        return ""

    def checker(self, helper: Helper) -> Checker | None:
        """The model that judges what the rules let pass."""
        raise NotImplementedError

    def identity(self, helper: Helper, *settings: Json) -> Json:
        """The settings that a verdict depends on. A stored verdict holds until one of them changes."""
        return [spec_of(self).use, helper.target.upstream.name, helper.target.model, *settings]

    @cached_property
    def roles(self) -> frozenset[str]:
        return frozenset(role for place in self.apply_to for role in ROLES_AT.get(place, ()))

    @cached_property
    def rule_results(self) -> RecentCache[_RuleResult]:
        return RecentCache(_MAX_RULE_RESULTS)

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> ModelOutcome:
        if self.roles and call.turn.closing_message is None:
            outcome = await self._screen_request(call)
            if not isinstance(outcome, Call):
                return outcome
            call = outcome
        reply = await proceed(call)
        return await self._screen_reply(call, reply) if "output" in self.apply_to and not reply.is_own else reply

    async def _screen_request(self, call: Call) -> Call | Deny | End:
        if field := call.view.unreadable:
            return unreadable(field)
        passages = passages_of(call.view, self.roles)
        refuses = self.action != "redact" and call.view.dialect.traffic is Traffic.MODEL_TURN
        findings = await self._findings(call, await self._items(call, passages), refuses)
        flagged = {passage: finding for passage, finding in zip(passages, findings, strict=True) if finding}
        for passage, finding in flagged.items():
            if passage.is_new and refuses:
                reason = self._reason(_ROLE_NAMES.get(passage.role, "message"), finding)
                return Deny(reason) if self.action == "deny" else End(reason)
        if flagged:  # Refusing an old message too would block its conversation for good.
            self.decide(call, "redact", len(flagged))
        return without_flagged(call, list(flagged))

    async def _screen_reply(self, call: Call, reply: Reply) -> Reply | Deny:
        choices = {at: _Choice("assistant", texts) for at, texts in texts_by_choice(await reply.events()).items()}
        items = [_Item(each, await self._apply_rules(each), True) for each in choices.values()]
        findings = await self._findings(call, items, self.action == "deny")
        flagged = {at: finding for at, finding in zip(choices, findings, strict=True) if finding}
        if not flagged:
            return reply
        reason = self._reason("reply", next(iter(flagged.values())))
        if self.action == "deny":
            return Deny(reason)
        self.decide(call, self.action, len(flagged))
        return with_choices_replaced(reply, flagged, self.message or (reason if self.action == "end" else NOTE))

    def _reason(self, what: str, finding: str) -> str:
        return f"The {what} was withheld because {self.objection.format(finding=finding)}."

    async def _items(self, call: Call, passages: Sequence[Passage]) -> list[_Item]:
        items, time_slice = [], TimeSlice()
        for passage in passages:
            key = call.request.caller.scope, passage.fingerprint
            if (result := self.rule_results.get(key)) is None:
                self.rule_results.set(key, result := await self._apply_rules(passage))
                if time_slice.is_over():
                    await time_slice.let_others_in()
            items.append(_Item(passage, result, passage.is_new))
        return items

    async def _apply_rules(self, subject: Subject) -> _RuleResult:
        if not (text := "\n".join(subject.texts)):
            return _RuleResult(b"", "")
        finding = await scan_in_thread(self.by_rules, text) if len(text) > _THREAD_ABOVE else self.by_rules(text)
        return _RuleResult(hashlib.sha256(utf8(f"{subject.role}:{text}")).digest(), finding)

    async def _findings(self, call: Call, items: Sequence[_Item], refuses: bool) -> list[str]:
        """A finding or "" for each item. With `refuses`, one in a new item is enough, and the rest may go unjudged."""

        def settles(findings: Sequence[str]) -> bool:
            return refuses and any(finding and item.is_new for item, finding in zip(items, findings, strict=True))

        findings = [item.rule_result.finding for item in items]
        checker = self.checker(Helper(call, self.name, self.model, self.timeout))
        if checker is None or settles(findings):
            return findings
        passed = [item for item in reversed(items) if item.rule_result.digest and not item.rule_result.finding]
        check = ModelCheck(call, self.name, checker, self.max_calls, self.timeout)
        await check.run({item.rule_result.digest: item.subject for item in passed})

        failure = check.failure
        for at, item in enumerate(items):
            findings[at] = findings[at] or check.findings.get(item.rule_result.digest, "")
            if item.rule_result.digest not in check.too_long:
                continue
            if item.is_new or self.on_error == "allow":
                failure = Unavailable(f"a message needs over {self.max_calls} calls to its helper model (max_calls)")
            else:  # It can never be judged, and must not block what follows it.
                findings[at] = "too long"
        if failure and not settles(findings):  # If the request may go on, what is known to be flagged still stays out.
            report_failure(self, call, failure)
        return findings
