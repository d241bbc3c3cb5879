"""Sandboxed Jinja templates. What they are given is only ever data: it is never parsed as a template."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NoReturn
from urllib.parse import quote

from jinja2 import ChainableUndefined, TemplateError, TemplateSyntaxError, UndefinedError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from handrail.api import NAMES, Call, Unavailable, variables
from handrail.jsonio import Json, utf8

_OF_KEY = [name for name in NAMES if name.startswith("key.")]


class _Missing(ChainableUndefined):
    """A missing variable. It can be tested and given a default, but not printed: a hole would go unnoticed."""

    def __str__(self) -> NoReturn:
        self._fail_with_undefined_error()


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Prefers a dict's key to its method, so that `metadata.items` is the key of that name."""
        return obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)


class _Headers(defaultdict[str, str]):
    def __missing__(self, name: str) -> str:
        return self.get(name.lower(), "")


def _quoted(value: object) -> str:
    return quote(utf8(str(value), "replace"), safe="")


_TEXT = _Environment(undefined=_Missing, trim_blocks=True, lstrip_blocks=True)
_URL = _Environment(undefined=_Missing, finalize=_quoted)
_URL.filters["urlencode"] = str  # Every value is escaped once already.


class Template:
    def __init__(self, source: str, *, is_url: bool = False) -> None:
        """Raises ValueError, with the cause."""
        environment = _URL if is_url else _TEXT
        try:
            self.names = meta.find_undeclared_variables(environment.parse(source))
            self._template = environment.from_string(source)
        except TemplateSyntaxError as error:
            raise ValueError(f"is not a valid template: {error.message} (its line {error.lineno})") from None
        except (RecursionError, SyntaxError):  # The latter is from Python, which Jinja compiles it to.
            raise ValueError("is not a valid template: it is nested too deeply to be compiled") from None

    async def variables(self, call: Call) -> dict[str, Json]:
        values = await variables(call, (name for name in NAMES if name.partition(".")[0] in self.names))
        if "key" in self.names:
            values["key"] = {name.removeprefix("key."): values.pop(name) for name in _OF_KEY}
        return values

    def render(self, values: Mapping[str, Json]) -> str:
        headers = {"headers": _Headers(None, values["headers"])} if "headers" in values else {}
        try:
            return self._template.render({**values, **headers}).strip()
        except UndefinedError:  # Jinja's own messages can quote the request.
            raise Unavailable("its template printed a value that this request lacks; give it a default") from None
        except (TemplateError, ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise Unavailable(f"its template failed for this request ({type(error).__name__})") from None
