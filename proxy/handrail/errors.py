"""Failures that reach a client. Each says whose fault it is, and none quotes the client's text."""

import re
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Literal

FailureKind = Literal["connection", "timeout", "rate_limit", "server_error", "context_overflow", "auth", "bad_request"]


class HandrailError(Exception):
    """Something that we answer with an error in the client's dialect."""

    def __init__(
        self, status: int, type: str, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.type = type
        self.code = code
        self.message = message
        self.headers = headers or {}


class BadRequest(HandrailError):
    def __init__(self, message: str, code: str = "invalid_request", status: int = 400) -> None:
        super().__init__(status, "invalid_request_error", code, message)


class Refusal(HandrailError):
    def __init__(self, use: str, message: str) -> None:
        super().__init__(403, "policy_violation", use, message, {"x-handrail-action": "deny"})


class StageFailed(HandrailError):
    """A stage could not do its job, and its policy does not let the request go on without it."""

    def __init__(self, use: str, message: str) -> None:
        super().__init__(503, "guard_unavailable", use, message, {"x-handrail-action": "deny"})


class Unavailable(Exception):
    """Something that a stage depends on failed. The message is safe to show and to log."""


class NotRecorded(Unavailable):
    """In a replay, a stage has asked for something that the recording does not hold. The request goes on."""


class NotInstalled(ValueError):
    """A stage's options ask for an optional package or model that is absent. `handrail test` skips such a policy."""


@dataclass(frozen=True, slots=True)
class UpstreamAnswer:
    """An upstream's own error, kept whole: agents match on its wording."""

    status: int
    headers: Mapping[str, str]
    body: bytes
    payload: bytes  # The error alone, for a stream whose headers have already gone out.

    @property
    def retry_after(self) -> float:
        """Seconds to wait; 0 if the upstream named no readable time."""
        for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
            if re.fullmatch(r"\d+(\.\d+)?", self.headers.get(name, ""), re.ASCII):
                return float(self.headers[name]) * unit
        try:
            return max(0.0, parsedate_to_datetime(self.headers.get("retry-after", "")).timestamp() - time.time())
        except (ValueError, OverflowError):
            return 0.0


class UpstreamError(HandrailError):
    def __init__(self, upstream: str, kind: FailureKind, problem: str, answer: UpstreamAnswer | None = None) -> None:
        status, code = {
            "timeout": (504, "upstream_timeout"),
            "connection": (502, "upstream_unreachable"),
        }.get(kind, (502, "upstream_error"))
        message = f"Upstream '{upstream}' {problem}."
        super().__init__(status, "upstream_error", code, message, {"x-handrail-upstream": upstream})
        self.kind = kind
        self.problem = problem
        self.answer = answer
        self.is_unsent = False  # No connection was made.

    def matches(self, kinds: Collection[str | int]) -> bool:
        """Whether its kind, or the HTTP status that the upstream gave, is among these."""
        return self.kind in kinds or (self.answer is not None and self.answer.status in kinds)

    def with_answer(self, answer: UpstreamAnswer) -> "UpstreamError":
        """A copy with another answer. A stage in shadow shares the original, so that must not change."""
        return UpstreamError(self.headers["x-handrail-upstream"], self.kind, self.problem, answer)


class UpstreamSkipped(UpstreamError):
    """All of its servers are out, and a fallback is waiting."""

    def __init__(self, upstream: str) -> None:
        super().__init__(upstream, "connection", "has been failing, so it was skipped")


class UpstreamBusy(UpstreamError):
    def __init__(self, upstream: str) -> None:
        super().__init__(upstream, "connection", "has as many calls in flight as its max_in_flight allows")
        self.status, self.code, self.headers = 503, "upstream_busy", {**self.headers, "retry-after": "1"}


class CannotServe(UpstreamError):
    """The request was not sent, as this upstream could not take it. A fallback moves on to the next."""

    def __init__(self, upstream: str, problem: str) -> None:
        super().__init__(upstream, "bad_request", problem)
        self.status, self.type, self.code = 400, "invalid_request_error", "unsupported_by_upstream"


def first_of(error: Exception) -> Exception:
    """What made a task group fail, however deeply groups were nested."""
    return first_of(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
