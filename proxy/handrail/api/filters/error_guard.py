"""Keeps what a stage forbids out of an upstream's error.

Matches are redacted whatever the stage's action: a refusal would hide the failure from retry, fallback and the client.
"""

import asyncio
from collections.abc import Callable
from functools import partial

from handrail.api.filters.holdback import HoldBack, MatchAction
from handrail.api.reply import Reply
from handrail.detect.reading import Hit
from handrail.detect.scanner import Scanner
from handrail.dialects.error_text import edited_answer
from handrail.dialects.events import Channel, End, Text
from handrail.errors import UpstreamError

_HEAVY_BODY = 32_000


async def redacted_error(
    error: UpstreamError, scanner: Scanner, replace: Callable[[Hit], str | MatchAction], on_redact: Callable[[], None]
) -> UpstreamError:
    if error.answer is None:  # The words are ours.
        return error
    is_redacted = False

    def edit(text: str) -> str:
        nonlocal is_redacted
        new = text
        # An error can quote JSON in the middle of a sentence, so a backslash is read both ways.
        for is_json in (True, False) if "\\" in text else (None,):
            (new,) = HoldBack(scanner, replace, is_json=is_json).feed([new], final=True)
        is_redacted |= new != text
        return new

    work = partial(edited_answer, error.answer, edit)
    answer = await asyncio.to_thread(work) if len(error.answer.body) > _HEAVY_BODY else work()
    if is_redacted:
        on_redact()
    return error if answer == error.answer else error.with_answer(answer)


def error_as_reply(error: UpstreamError) -> Reply:
    """The error's texts as a reply, for a detector that must read all of them first."""
    texts: dict[str, str] = {}
    if error.answer:
        edited_answer(error.answer, lambda text: texts.setdefault(text, text))
    return Reply.of([*(Text(None, (), False, Channel(0, "other"), text) for text in texts), End(None, (), False)], {})
