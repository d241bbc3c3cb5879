"""The tracing interface. These classes do nothing; otel.py has the subclasses that export spans."""

from collections.abc import Mapping, MutableMapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any


class AttemptSpan:
    def inject_headers(self, headers: MutableMapping[str, str]) -> None:
        """Adds the headers that make the upstream's spans children of this one."""

    def used(self, input_tokens: int, output_tokens: int) -> None:
        """Records the tokens that the upstream reported."""

    def end(self, error: str = "") -> None:
        """Ends the span. Only the first call counts."""


class Trace:
    id: str | None = None

    def stage(self, name: str, use: str, mode: str, tool: str = "") -> AbstractContextManager[object]:
        return _NOTHING

    def attempt(self, route: str, model: str, upstream: str, api: str, url: str) -> AttemptSpan:
        return _NO_SPAN

    def end(self, summary: Mapping[str, Any]) -> None:
        """Ends the trace. `summary` is the request's log line."""


_NOTHING = nullcontext()
_NO_SPAN = AttemptSpan()
NO_TRACE = Trace()
