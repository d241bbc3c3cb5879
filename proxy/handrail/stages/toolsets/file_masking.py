"""Lets a search read files as `pii` would show them.

On the real text, a model could spell out a masked value from which patterns match. It could also ask for one line of
a private key or a table, which masking does not know without the lines around it.
"""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import wait

from handrail.api import PLACEHOLDER_NAME, Call, TextEdit, mask_outbound

_PLACEHOLDER = re.compile(rf"\[({PLACEHOLDER_NAME})\]")
_IN_PATTERN = re.compile(rf"\\?\[({PLACEHOLDER_NAME})\\?\]")
_ESCAPE = re.compile(r"\\(\W)")


class FileMasking:
    """The masking of one search. It is the same for a trusted model, as a fallback may get its history."""

    def __init__(self, call: Call) -> None:
        self.is_on = bool(call.request.services.maskers)
        self.has_hidden = False
        self._call, self._loop = call, asyncio.get_running_loop()
        self._restore: TextEdit = str
        self._values: dict[str, str] = {}

    async def pattern(self, source: str) -> str:
        """A glob or a regular expression for `searchable` text: each placeholder that the model wrote stays one."""
        if not self.is_on:
            return source
        restored = {value for each in self._call.request.services.maskers for value in each.restored_values(self._call)}
        values = sorted((value for value in restored if value and value in source), key=len, reverse=True)
        (whole, *stand_ins), _ = await self._masked([_ESCAPE.sub(r"\1", source), *values])
        if values:
            by_value = dict(zip(values, stand_ins, strict=True))
            source = re.sub("|".join(map(re.escape, values)), lambda match: by_value[match[0]], source)
        elif _PLACEHOLDER.fullmatch(whole):  # The model has the value itself, as `apply_to` left it unmasked.
            source = whole
        return _IN_PATTERN.sub(r"\1", source)

    def searchable(self, masked: str) -> str:
        """Without the placeholders' brackets, which would mean something else in a pattern."""
        return _PLACEHOLDER.sub(r"\1", masked) if self.is_on else masked

    def texts(self, texts: Sequence[str], check: Callable[[], None]) -> Sequence[str]:
        """Masks texts for the search's thread, which waits until they are done or `check` raises."""
        if not self.is_on:
            return texts
        masking = asyncio.run_coroutine_threadsafe(self._masked(texts), self._loop)
        try:
            while wait([masking], 0.05).not_done:
                check()
        finally:
            masking.cancel()
        masked, self._restore = masking.result()
        self.has_hidden |= masked != texts
        return masked

    def keep_values(self, line: str) -> None:
        """Notes what the placeholders stand for in a line of the latest `texts`."""
        for match in _PLACEHOLDER.finditer(line) if self.is_on else ():
            if match[0] not in self._values and (value := self._restore(match[0])) != match[0]:
                self._values[match[0]] = value

    async def restored(self, result: str) -> str:
        """The result with those values that `pii` finds again in it, so that a reply can have them too."""
        counts = _counted(result)
        values = {each: self._values[each] for each in counts if each in self._values}
        while values:
            text = _PLACEHOLDER.sub(lambda match: values.get(match[0], match[0]), result)
            (again,), _ = await self._masked([text])
            if not (missed := values.keys() & (counts - _counted(again))):
                return text
            for each in missed:
                del values[each]
        return result

    async def _masked(self, texts: Sequence[str]) -> tuple[list[str], TextEdit]:
        return await mask_outbound(self._call, lambda mask: list(map(mask, texts)), trusted=False)


def _counted(text: str) -> Counter[str]:
    return Counter(match[0] for match in _PLACEHOLDER.finditer(text))
