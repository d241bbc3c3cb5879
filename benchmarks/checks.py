"""What a reply shows about the guards that it passed. A figure counts only if they really ran."""

import re
from enum import Flag, auto

from benchmarks import dialects
from benchmarks.workloads import DOMAIN, FILTERED_TERM, MASKED, RAW_EARLIER, REPLY_LENGTH

# Masking and redaction change the length a little.
_SHORTEST_REPLY = REPLY_LENGTH - 50
_ENDING = re.compile(
    rb'"finish_reason": ?"(stop|tool_calls)"|"stop_reason": ?"'
    rb'|"type": ?"response.completed"|"status": ?"completed", ?"output"'
)


class Invalid(Exception):
    """The run cannot give a figure that means anything."""


class Guard(Flag):
    NONE = 0
    MASKS_LAST = auto()  # No address, phone number or card reached the mock in the last message.
    MASKS_EARLIER = auto()  # Nor in the others.
    RESTORES = auto()  # The client got an address back for its placeholder.
    FILTERS = auto()  # The term in the mock's reply was redacted.
    MASKS = MASKS_LAST | MASKS_EARLIER
    ALL = MASKS | RESTORES | FILTERS


_SIGNS = {
    DOMAIN: Guard.MASKS | Guard.RESTORES,
    "[EMAIL_ADDRESS_": Guard.MASKS,
    MASKED: Guard.MASKS,
    RAW_EARLIER: Guard.MASKS_LAST,
}


def text_of(status: int, reply: bytes) -> str:
    """An error or a stream cut short is cheap, so it must not be timed as if it were an answer."""
    read = dialects.whole_text if reply.startswith(b"{") else dialects.streamed_text
    if status != 200 or len(text := read(reply)) < _SHORTEST_REPLY or not _ENDING.search(reply):
        raise Invalid(f"Unexpected reply, with status {status}: {reply[-1000:].decode(errors='replace')}")
    return text


def fired(text: str) -> Guard:
    guards = next((shown for sign, shown in _SIGNS.items() if sign in text), Guard.NONE)
    if FILTERED_TERM not in text and "REDACTED]" in text:
        guards |= Guard.FILTERS
    return guards


def require(gateway: str, expected: Guard, seen: Guard) -> None:
    if missing := expected & ~seen:
        raise Invalid(f"A guard of {gateway} did not fire: {missing.name}.")
