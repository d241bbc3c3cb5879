"""Holds a call that has no output limit of its own to what its budget has left."""

from collections.abc import Awaitable, Callable

from handrail.api.call import Call
from handrail.api.reply import Reply
from handrail.dialects.output_limits import lower_limit_in
from handrail.errors import UpstreamError

_REASONING_FIELD = "max_completion_tokens"


async def send_capped(call: Call, tokens: int, send: Callable[[Call], Awaitable[Reply]]) -> Reply:
    """Sends a call with an output limit. Many servers ignore Chat's newer field, so that is used only on demand."""
    field = "max_output_tokens" if call.route == "responses" else "max_tokens"
    each = max(1, tokens // call.view.choices)
    while True:
        try:
            return await send(call.edited({(field,): each}))
        except UpstreamError as error:
            said = error.answer.payload.decode(errors="replace") if error.answer and error.kind == "bad_request" else ""
            if call.route == "chat" and field != _REASONING_FIELD and _REASONING_FIELD in said:
                field = _REASONING_FIELD
            elif error.kind == "context_overflow" or ("tokens" in said.lower() and lower_limit_in(said, each)):
                break  # The model cannot write that much, so it needs no limit.
            else:
                raise
    return await send(call)
