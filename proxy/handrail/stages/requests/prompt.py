from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from handrail.api import (
    TOP_NAMES,
    Call,
    Delay,
    Duration,
    Headers,
    ModelHandler,
    NonEmptyText,
    Reply,
    SpecFromOptions,
    Stage,
    StageSpec,
    UnknownName,
    mask_outbound,
    masked_json,
)
from handrail.jsonio import Json
from handrail.stages.requests.lookup import Lookup, with_fixed_host

if TYPE_CHECKING:
    from handrail.stages.requests.templates import Template


def _template(source: str, *, is_url: bool = False) -> "Template":
    from handrail.stages.requests.templates import Template  # Jinja takes memory that few policies need.

    return Template(source, is_url=is_url)


def _checked(source: str) -> str:
    _template(source)
    return source


class Prompt(Stage, SpecFromOptions, use="prompt", can_refuse=False, needs_history=True):
    """Adds to the system prompt, or replaces it, from a template."""

    system: Annotated[NonEmptyText, AfterValidator(_checked)]
    """A Jinja template over the variables of conditions, and those that `lookup` gives."""
    position: Literal["append", "prepend", "replace"] = "append"
    """Where it goes, next to the client's own system prompt."""
    lookup: Annotated[str, AfterValidator(_checked), AfterValidator(with_fixed_host)] | None = Field(None, repr=False)
    """A template for a URL, which answers a GET with a JSON object of more variables."""
    headers: Headers = Field({}, repr=False)
    """Sent to `lookup`."""
    trusted: bool = False
    """`lookup` gets unmasked values."""
    timeout: Duration = 5
    """For `lookup`."""
    ttl: Delay = 60
    """How long the answer of `lookup` is kept."""

    @cached_property
    def templates(self) -> tuple["Template", "Template"]:
        return _template(self.system), _template(self.lookup or "", is_url=True)

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        system, lookup = self.templates
        if unknown := sorted((lookup.names if self.lookup else system.names) - TOP_NAMES):
            raise UnknownName("variable", unknown[0], sorted(TOP_NAMES))
        return self

    def adjust(self, spec: StageSpec) -> StageSpec:
        return replace(spec, needs_session=any("session" in template.names for template in self.templates))

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        if self.mode == "shadow" and self.lookup:
            self.decide(call, "prompt")
            return await proceed(call)
        system, _ = self.templates
        found = await self._look_up(call) if self.lookup else {}
        text = system.render({**found, "lookup": found, **await system.variables(call)})
        self.decide(call, "prompt")
        return await proceed(call.with_system(text, self.position))

    async def _look_up(self, call: Call) -> Json:
        _, template = self.templates
        variables = await template.variables(call)
        values, _ = await mask_outbound(call, partial(masked_json, variables), trusted=self.trusted)
        lookup = Lookup(call, self.name, self.lookup or "", self.headers, self.timeout, self.ttl)
        return await lookup.variables_at(template.render(values))
