from collections.abc import Container, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

from pydantic import model_validator

from handrail.api import (
    Ask,
    Condition,
    Globs,
    NonEmptyText,
    OneOrMore,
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
from handrail.effects.matching import Matcher
from handrail.effects.model import COMPUTED, Effect

Action = Literal["skip", "allow", "ask", "end", "deny"]

_BY_STRICTNESS = ("allow", "ask", "skip", "end", "deny")
_MOST_REASONS = 3
_LONGEST_TARGET = 120
_DOING = {"run": "run", "read": "read", "write": "write", "delete": "delete", "fetch": "reach"}


class Rule(Options):
    tools: Globs = ["*"]
    """Globs of the tools that it is about."""
    run: OneOrMore = []
    """A program and the words that must follow it, each a glob."""
    read: OneOrMore = []
    """Globs of paths that are read."""
    write: OneOrMore = []
    """Globs of paths that are written."""
    delete: OneOrMore = []
    """Globs of paths that are deleted."""
    fetch: OneOrMore = []
    """Globs of hosts that are reached."""
    pack: OneOrMore = []
    """From `destructive`, `credentials`, `downloads` and `publishing`."""
    opaque: bool = False
    """Matches a call whose effects cannot all be read."""
    when: NonEmptyText | None = None
    """A CEL condition, which can read `tool`, `args` and `effects`."""
    action: Action = "skip"
    """What becomes of a call that matches."""
    message: NonEmptyText | None = None
    """What the model, the person or the client is told, in place of the stage's words."""

    @model_validator(mode="after")
    def _has_valid_patterns(self) -> Self:
        if self.matcher is None and "opaque" in self.model_fields_set:
            raise ValueError("has 'opaque: false', which would match every call; write: when: '!effects.opaque'")
        return self

    @cached_property
    def condition(self) -> Condition | None:
        return Condition(self.when) if self.when else None

    @cached_property
    def matcher(self) -> Matcher | None:
        patterns = self.run, self.read, self.write, self.delete, self.fetch, self.pack
        return Matcher(*patterns, opaque=self.opaque) if any(patterns) or self.opaque else None

    async def holds_for(self, tool: ToolCall) -> bool:
        return self.condition is None or await self.condition(tool.call, tool)


class _Verdict(NamedTuple):
    action: Action
    reason: str
    message: str | None = None
    cause: str = "No rule matched, so its default applies."


class ToolRules(
    Stage, SpecFromOptions, use="tool_rules", tool_phase=ToolPhase.JUDGE, sees_hosted_tools=True, quotes_text=True
):
    """Allows or refuses tool calls by their name, their arguments and what they would do."""

    rules: list[Rule] = []
    """Each effect of a call takes the first that matches, and the strictest verdict wins."""
    default: Action = "allow"
    """What becomes of a call, or an effect, that no rule matches."""

    @model_validator(mode="after")
    def _can_refuse(self) -> Self:
        if not self.rules and self.default == "allow":
            raise ValueError("needs rules, or a default other than allow")
        return self

    def adjust(self, spec: StageSpec) -> StageSpec:
        conditions = [(("rules", at, "when"), rule.when) for at, rule in enumerate(self.rules) if rule.when]
        asks = "ask" in (self.default, *(rule.action for rule in self.rules))
        reads_effects = any(rule.matcher for rule in self.rules)
        return replace(spec, conditions=conditions, asks_people=asks, reads_effects=reads_effects)

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        verdicts = await self._verdicts(tool)
        action = max((each.action for each in verdicts), key=_BY_STRICTNESS.index)
        if action == "allow":
            return await proceed(tool)
        said = dict.fromkeys(each.message or self.message or each.reason for each in verdicts if each.action == action)
        message = " ".join(list(said)[:_MOST_REASONS])
        causes = dict.fromkeys(each.cause for each in verdicts if each.action == action)
        tool.call.request.record.explain(self.name, "remove" if tool.hosted else action, " ".join(causes))
        return Ask(message) if action == "ask" else withhold(self, tool, action, message, message)

    async def _verdicts(self, tool: ToolCall) -> list[_Verdict]:
        verdicts: list[_Verdict] = []
        unmatched: Sequence[Effect] | None = None  # Nothing is parsed until a rule needs it.
        matched: set[int] = set()
        for number, rule in enumerate(self.rules, 1):
            if not tool.matches(rule.tools):
                continue
            if rule.matcher is None:
                if await rule.holds_for(tool):
                    is_left = not unmatched or _not_caused_by(unmatched, matched)
                    whole = _about_call(tool, rule.action, rule.message, bool(rule.when))._replace(
                        cause=_cause(number, rule)
                    )
                    return [*verdicts, whole] if is_left or rule.when else verdicts
                continue
            unmatched = tool.effects.all if unmatched is None else unmatched
            advice = [(each, rule.matcher.match(each, may=rule.action != "allow")) for each in unmatched]
            found = [(each, text) for each, text in advice if text is not None]
            if found and await rule.holds_for(tool):
                for each, text in found:
                    cause = _cause(number, rule, text)
                    reason = text or _reason(tool, each, rule.action, cause)
                    verdicts.append(_Verdict(rule.action, reason, rule.message, cause))
                matched.update(id(each) for each, _ in found)
                if not (unmatched := [each for each in unmatched if id(each) not in matched]):
                    return verdicts
        if not unmatched:
            return [*verdicts, _about_call(tool, self.default, None, False)]
        left = _not_caused_by(unmatched, matched)
        return [*verdicts, *(_Verdict(self.default, _reason(tool, each, self.default)) for each in left)]


def _cause(number: int, rule: Rule, advice: str = "") -> str:
    """Why a call was held, in the words of the policy and its packs alone."""
    fields = rule.model_dump(include={"tools", "pack", *_DOING}, exclude_defaults=True)
    matchers = "; ".join(f"{name}: {', '.join(values)}" for name, values in fields.items())
    return f"Rule {number}{f' ({matchers})' if matchers else ''} matched. {rule.message or advice}".strip()


def _not_caused_by(effects: Sequence[Effect], commands: Container[int]) -> list[Effect]:
    """A command that a rule allows may use its own arguments, unless another rule is about those."""
    return [each for each in effects if id(each.cause) not in commands]


def _about_call(tool: ToolCall, action: Action, message: str | None, by_arguments: bool) -> _Verdict:
    what = f"{'this use of ' * by_arguments}the tool '{tool.name}'"
    reason = f"The policy asks a person about {what}." if action == "ask" else f"The policy does not allow {what}."
    return _Verdict(action, reason, message)


def _reason(tool: ToolCall, effect: Effect, action: Action, cause: str = "") -> str:
    if action != "ask" and any(each.restored_values(tool.call) for each in tool.call.request.services.maskers):
        # A target is unquoted, resolved and cut, so masking may not know a value in it when the model is told.
        if effect.kind == "opaque":
            return "The policy cannot tell what this call does. Write the commands and paths out in full."
        return f"The policy does not allow what this call would {_DOING[effect.kind]}. {cause}".strip()
    target = " ".join([effect.target, *effect.args] if effect.kind == "run" else [effect.target])[:_LONGEST_TARGET]
    target = target.replace(COMPUTED, "…")
    if effect.kind == "opaque":
        advice = "" if action == "ask" else " Write the commands and paths out in full."
        return f"The policy cannot tell what this call does: {target}.{advice}"
    is_folder = "recursive" in effect.marks
    doing = f"{_DOING[effect.kind]} {'all that is under ' * is_folder}'{target}'"
    is_vague = effect.kind != "run" and (is_folder or COMPUTED in effect.target)
    advice = " Name the very files, hosts or subfolders that you need." * is_vague
    return f"The call would {doing}." if action == "ask" else f"The policy does not allow this call to {doing}.{advice}"
