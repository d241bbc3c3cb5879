from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pydantic import Field

from handrail import jsonio
from handrail.api import (
    Call,
    Deny,
    Duration,
    End,
    Globs,
    Headers,
    ModelHandler,
    ModelOutcome,
    Skip,
    SpecFromOptions,
    Stage,
    StageSpec,
    TextEdit,
    ToolCall,
    ToolFilter,
    ToolHandler,
    ToolOutcome,
    ToolUse,
    Url,
    asking,
    exact_arguments,
    mask_outbound,
    unreadable,
    without_rounding,
)
from handrail.jsonio import Json
from handrail.stages.webhook import webhook_format


class _Exchange(NamedTuple):
    sent: dict[str, Json]
    answer: webhook_format.Answer
    restore: TextEdit

    @property
    def reason(self) -> str:
        """The message for a refusal. Its placeholders are not restored: an error never holds a raw value."""
        return self.answer.message or "The policy does not allow this."

    @property
    def refusal(self) -> End | Deny | None:
        action = self.answer.action
        return End(self.reason) if action == "end" else Deny(self.reason) if action == "deny" else None


class Webhook(
    Stage, SpecFromOptions, ToolFilter, use="webhook", needs_session=True, may_be_slow=True, quotes_text=True
):
    """Asks a service of yours whether to allow, refuse or rewrite requests, replies and tool calls."""

    url: Url = Field(repr=False)
    """Gets a signed POST for each event."""
    events: list[webhook_format.Event] = Field(["request", "reply", "tool_call"], min_length=1)
    """What it is asked about. With `reply`, a stream waits until it is complete."""
    tools: Globs = ["*"]
    """Globs of the tools whose calls it is asked about."""
    headers: Headers = Field({}, repr=False)
    """More headers to send."""
    trusted: bool = False
    """It gets unmasked text."""
    timeout: Duration = 5
    """For each event."""

    def adjust(self, spec: StageSpec) -> StageSpec:
        return replace(spec, has_model_hook=self.events != ["tool_call"], has_tool_hook="tool_call" in self.events)

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> ModelOutcome:
        if "request" in self.events:
            if field := call.view.unreadable:
                return unreadable(field)
            asked = await self._ask(call, "request", partial(webhook_format.request_details, call))
            if asked.refusal:
                return asked.refusal
            if asked.answer.action == "rewrite":
                self.decide(call, "rewrite")
                call = webhook_format.rewritten(call, *asked)
        reply = await proceed(call)
        for choice, message in (await reply.messages() if "reply" in self.events else {}).items():
            asked = await self._ask(call, "reply", partial(webhook_format.reply_details, message))
            if asked.refusal:
                return asked.refusal
            if asked.answer.text is not None:
                self.decide(call, "rewrite")
                reply = reply.with_text(asked.restore(asked.answer.text), choice)
        return reply

    def applies_to(self, tool: ToolCall) -> bool:
        return tool.matches(self.tools)

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        _ = tool.args  # A call whose arguments cannot be read is skipped.
        given = exact_arguments(tool.arguments)
        use = ToolUse(tool.id, tool.name, jsonio.dumps(given).decode())
        asked = await self._ask(tool.call, "tool_call", partial(webhook_format.tool_call_details, use))
        if asked.answer.arguments is not None:
            self.decide(tool, "rewrite")
            answered = webhook_format.exact_json(asked.restore(jsonio.dumps(asked.answer.arguments).decode()))
            tool = replace(tool, arguments=jsonio.dumps(without_rounding(answered, given)).decode())
        return Skip(asked.reason) if asked.answer.action == "skip" else asked.refusal or await proceed(tool)

    async def _ask(self, call: Call, event: webhook_format.Event, details: webhook_format.Details) -> _Exchange:
        head = {"version": webhook_format.VERSION, "event": event, "stage": self.name, "mode": self.mode}
        session = await call.request.session.name()
        sent, restore = await mask_outbound(
            call, lambda mask: head | webhook_format.about(call, session, mask) | details(mask), trusted=self.trusted
        )
        with asking("webhook", call, self.name):
            body = await call.request.services.webhooks.post(self.url, sent, self.timeout, self.headers)
            return _Exchange(sent, webhook_format.read_answer(body, event), restore)
