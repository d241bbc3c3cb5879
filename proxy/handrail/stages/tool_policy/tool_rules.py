from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

from pydantic import model_validator

from handrail.api import (
    Condition,
    Globs,
    NonEmptyText,
    Options,
    SpecFromOptions,
    Stage,
    StageSpec,
    ToolCall,
    ToolHandler,
    ToolOutcome,
    ToolPhase,
    withhold,
)

Action = Literal["skip", "allow", "end", "deny"]


class Rule(Options):
    tools: Globs = ["*"]
    """Globs of the tools that it is about."""
    when: NonEmptyText | None = None
    """A CEL condition, which can read `tool` and `args`."""
    action: Action = "skip"
    """What becomes of a call that matches."""
    message: NonEmptyText | None = None
    """What the model or the client is told, in place of the stage's words."""

    @cached_property
    def condition(self) -> Condition | None:
        return Condition(self.when) if self.when else None

    async def matches(self, tool: ToolCall) -> bool:
        return tool.matches(self.tools) and (self.condition is None or await self.condition(tool.call, tool))


class ToolRules(Stage, SpecFromOptions, use="tool_rules", tool_phase=ToolPhase.JUDGE, sees_hosted_tools=True):
    """Allows or refuses tool calls by name and arguments."""

    rules: list[Rule] = []
    """The first that matches decides."""
    default: Action = "allow"
    """What becomes of a call that no rule matches."""

    @model_validator(mode="after")
    def _can_refuse(self) -> Self:
        if not self.rules and self.default == "allow":
            raise ValueError("needs rules, or a default other than allow")
        return self

    def adjust(self, spec: StageSpec) -> StageSpec:
        conditions = [(("rules", at, "when"), rule.when) for at, rule in enumerate(self.rules) if rule.when]
        return replace(spec, conditions=conditions)

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        action, message, by_arguments = self.default, None, False
        for rule in self.rules:
            if await rule.matches(tool):
                action, message, by_arguments = rule.action, rule.message, bool(rule.when)
                break
        if action == "allow":
            return await proceed(tool)
        reason = f"The policy does not allow {'this use of ' * by_arguments}the tool '{tool.name}'."
        return withhold(self, tool, action, reason, message)
