import re
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from handrail import Call, ModelHandler, Reply, Stage, Unavailable, jsonio
from handrail.errors import UpstreamError
from handrail.jsonio import Json
from handrail.pipeline.expressions.variables import TOP_NAMES
from handrail.pipeline.options import Delay, Duration, Headers, Misspelt, Words, check_url
from handrail.pipeline.own_calls.remote import hidden_json
from handrail.pipeline.own_calls.shelf import Shelf
from handrail.pipeline.veil import veiled

if TYPE_CHECKING:
    from handrail.pipeline.expressions.templates import Template

_LONGEST_URL = 8000


def _template(source: str, *, is_url: bool = False) -> "Template":
    from handrail.pipeline.expressions.templates import Template  # Jinja takes memory that few policies need.

    return Template(source, is_url=is_url)


def _checked(source: str) -> str:
    _template(source)
    return source


def _fixed_host(url: str) -> str:
    origin = re.match(r"[^/]*//[^/?]*|", url)
    assert origin
    if "{" in check_url(origin[0]):
        raise ValueError("must have a fixed host; only its path and query can hold variables")
    return url


def _empty_segments(url: str) -> int:
    return url.partition("?")[0].split("/").count("")


class Prompt(Stage):
    """Adds to the system prompt, or replaces it, from a template."""

    use = "prompt"
    can_refuse = False
    needs_history = True

    system: Annotated[Words, AfterValidator(_checked)]
    """A Jinja template over the variables of conditions, and those that `lookup` gives."""
    position: Literal["append", "prepend", "replace"] = "append"
    """Where it goes, next to the client's own system prompt."""
    lookup: Annotated[str, AfterValidator(_checked), AfterValidator(_fixed_host)] | None = Field(None, repr=False)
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
            raise Misspelt("variable", unknown[0], sorted(TOP_NAMES))
        return self

    @property
    def follows_sessions(self) -> bool:
        return any("session" in template.names for template in self.templates)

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
        values, _ = await veiled(call, partial(hidden_json, await template.variables(call)), trusted=self.trusted)
        url = template.render(values)
        if len(url) > _LONGEST_URL or {".", ".."}.intersection(urlsplit(url).path.split("/")):
            raise Unavailable("a value makes its lookup's URL too long, or would lead it to another path")
        if _empty_segments(url) > _empty_segments(self.lookup or ""):  # With no id, it would ask for a collection.
            return {}
        if not self.ttl:
            return await self._fetch(call, url)
        shelf = Shelf(call, self.name, self.ttl)
        return await shelf.once(shelf.key(url), partial(self._fetch, call, url), self.timeout)

    async def _fetch(self, call: Call, url: str) -> Json:
        with call.request.record.helping(self.name):
            try:
                found = jsonio.loads(await call.request.webhooks.get(url, self.timeout, self.headers))
            except UpstreamError as error:
                raise Unavailable(f"its lookup {error.problem}") from None
            except ValueError:
                found = None
            if not isinstance(found, dict):
                raise Unavailable("its lookup did not answer with a JSON object")
        return found
