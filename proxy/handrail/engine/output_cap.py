"""Holds a call that has no output limit of its own to what its budget has left."""

import re
from collections.abc import Awaitable, Callable

from handrail.api.call import Call
from handrail.api.reply import Reply
from handrail.errors import UpstreamError

_EVERY_MODEL_TAKES = 1024  # A smaller number in an error is a status or a position, and no limit.
_REASONING_FIELD = "max_completion_tokens"


async def send_capped(call: Call, tokens: int, send: Callable[[Call], Awaitable[Reply]]) -> Reply:
    """Sends a call with an output limit. Many servers ignore Chat's newer field, so that is used only on demand."""
    field = "max_output_tokens" if call.route == "responses" else "max_tokens"
    each = max(1, tokens // call.view.choices)
    while True:
        try:
            return await send(call.edited({(field,): each}))
        except UpstreamError as error:
            said = error.answer.payload if error.answer and error.kind == "bad_request" else b""
            if call.route == "chat" and field != _REASONING_FIELD and _REASONING_FIELD.encode() in said:
                field = _REASONING_FIELD
            elif error.kind == "context_overflow" or _names_a_lower_limit(said, each):
                break  # The model cannot write that much, so it needs no limit.
            else:
                raise
    return await send(call)


def _names_a_lower_limit(error: bytes, tokens: int) -> bool:
    numbers = map(int, re.findall(rb"\b\d{4,7}\b", error.replace(b",", b"")))
    return b"tokens" in error.lower() and any(_EVERY_MODEL_TAKES <= each < tokens for each in numbers)
