"""What a reply shows about the guards that it passed. A figure counts only if they really ran."""

from enum import Flag, auto

from benchmarks import dialects
from benchmarks.workloads import DOMAIN, FILTERED_TERM, MASKED, RAW, REPLY_LENGTH

# Masking and redaction change the length a little.
_SHORTEST_REPLY = REPLY_LENGTH - 50


class Invalid(Exception):
    """The run cannot give a figure that means anything."""


class Guard(Flag):
    NONE = 0
    MASKS = auto()  # No address reached the mock.
    RESTORES = auto()  # The client got an address back for its placeholder.
    FILTERS = auto()  # The term in the mock's reply was redacted.
    ALL = MASKS | RESTORES | FILTERS


def text_of(status: int, reply: bytes) -> str:
    """An error or a stream cut short is cheap, so it must not be timed as if it were an answer."""
    text = reply.decode() if reply.startswith(b"{") else dialects.streamed_text(reply)
    if status != 200 or len(text) < _SHORTEST_REPLY:
        raise Invalid(f"Unexpected reply, with status {status}: {reply[-1000:].decode(errors='replace')}")
    return text


def fired(text: str) -> Guard:
    guards = Guard.NONE
    if RAW not in text and any(sign in text for sign in (MASKED, DOMAIN, "[EMAIL_ADDRESS_")):
        guards |= Guard.MASKS | (Guard.RESTORES if DOMAIN in text else Guard.NONE)
    if FILTERED_TERM not in text and "REDACTED]" in text:
        guards |= Guard.FILTERS
    return guards


def require(gateway: str, expected: Guard, seen: Guard) -> None:
    if missing := expected & ~seen:
        raise Invalid(f"A guard of {gateway} did not fire: {missing.name}.")
