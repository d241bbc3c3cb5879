"""A conversation's summaries. Each is stored under a hash of all that it stands for, so any replica finds it."""

from bisect import bisect_right
from functools import partial
from typing import NamedTuple

from handrail import jsonio
from handrail.api import Helper, HelperFailed, StageCache, TextEdit, clipped, lines_of
from handrail.jsonio import Json
from handrail.stages.history.conversation import Conversation

_MAX_CALLS = 32
_TASK_LENGTH = 1500
_LOOKED_UP_AT_ONCE = 256


class Summary(NamedTuple):
    cut: int
    text: str = ""
    made_at: int = 0


class Summaries:
    def __init__(self, conversation: Conversation, helper: Helper, prompt: str) -> None:
        self.latest = Summary(conversation.start)
        self._conversation = conversation
        self._helper = helper
        self._prompt = prompt
        self._cache = StageCache(conversation.call, helper.stage)
        self._digests = conversation.digests()

    async def look_up(self, at_most: int) -> None:
        cuts = self._conversation.cuts
        for end in range(bisect_right(cuts, at_most), 0, -_LOOKED_UP_AT_ONCE):
            by_key = {self._key(cut): cut for cut in cuts[max(0, end - _LOOKED_UP_AT_ONCE) : end]}
            if found := await self._cache.get(list(by_key)):
                key = max(found, key=lambda each: by_key[each])
                self.latest = Summary(by_key[key], *jsonio.loads(found[key]))
                return

    async def extend(self, cut: int) -> None:
        """Summarises up to `cut`, in parts if the helper needs that, and stores each part. Raises HelperFailed."""
        cuts, span = self._conversation.cuts, cut - self.latest.cut
        max_length: int | None = None
        for _ in range(_MAX_CALLS):
            nearest = cuts[bisect_right(cuts, self.latest.cut)]
            end = max(nearest, self._conversation.cut_at_most(min(cut, self.latest.cut + span)))
            try:
                make = partial(self._make, end, max_length)
                made = await self._cache.once(self._key(end), make, self._helper.timeout)
            except HelperFailed as error:
                if not error.overflowed:
                    raise
                span = (end - self.latest.cut) // 2
                max_length = (max_length or self._longest(end)) // 2 if end == nearest else max_length
                continue
            self.latest, max_length = Summary(end, *made), None
            if end == cut:
                return
            span = max(span, 2)
        raise HelperFailed(f"could not read the history in {_MAX_CALLS} calls")

    async def _make(self, end: int, max_length: int | None) -> Json:
        messages, start = self._conversation.messages, self._conversation.start
        task = next((each.text for each in reversed(messages[:start]) if each.role == "user"), "")

        def write(mask: TextEdit) -> tuple[str, str]:
            lines = (line for each in messages[self.latest.cut : end] for line in lines_of(each, mask, max_length))
            sections = {
                "task": clipped(mask(task), _TASK_LENGTH),
                "summary_so_far": mask(self.latest.text),
                "messages": "\n".join(lines),
            }
            tagged = (f"<{name}>\n{text}\n</{name}>" for name, text in sections.items() if text)
            return mask(self._prompt), "\n\n".join(tagged)

        return [await self._helper.ask(write), len(messages)]

    def _longest(self, end: int) -> int:
        messages = self._conversation.messages[self.latest.cut : end]
        texts = (text for each in messages for text in (each.text, *(call.arguments for call in each.tool_calls)))
        return max(len(text) for text in texts)

    def _key(self, cut: int) -> str:
        return self._cache.key(self._helper.model or "", self._prompt, self._digests[cut])
