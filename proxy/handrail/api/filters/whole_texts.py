"""A reply filter for texts that can be rewritten only once they are complete, such as a tool's arguments."""

from collections.abc import Callable

from handrail.api.filters.endings import Buffer
from handrail.api.filters.frames import frame_start
from handrail.dialects.events import Batch, Channel, Close, Text, is_last

# Gets the text, and its first event, whose frame shows what stands around it.
RewriteText = Callable[[str, Text], str]


class RewriteWhole:
    """Rewrites each call's arguments and, with `json_content`, content that starts as JSON does.

    Events wait while such a text is open. Those of a text that does not change go on as they came.
    """

    def __init__(self, rewrite: RewriteText, *, json_content: bool) -> None:
        self._rewrite = rewrite
        self._json_content = json_content
        self._is_wanted: dict[Channel, bool] = {}
        self._open: set[Channel] = set()
        self._waiting = Buffer()

    def __call__(self, batch: Batch) -> Batch:
        was_open, first = bool(self._open), None
        for index, event in enumerate(batch):
            if type(event) is Text:
                if (event.channel.call is not None or self._json_content) and self._wants(event):
                    self._open.add(event.channel)
                    first = index if first is None else first
            elif type(event) is Close:
                self._open.discard(event.channel)
        if first is None and not was_open:
            return batch
        if not self._open or is_last(batch):
            return self._rewritten(self._waiting.release() + batch)
        cut = 0 if was_open or first is None else frame_start(batch, first)
        self._waiting(batch[cut:])
        return batch[:cut]

    def _wants(self, event: Text) -> bool:
        channel = event.channel
        if channel not in self._is_wanted and (channel.call is not None or event.text.strip()):
            is_json = channel.kind == "content" and event.text.lstrip().startswith(("{", "["))
            self._is_wanted[channel] = channel.call is not None or is_json
        return self._is_wanted.get(channel, False)

    def _rewritten(self, batch: Batch) -> Batch:
        texts: dict[Channel, dict[int, Text]] = {}
        for index, event in enumerate(batch):
            if type(event) is Text and self._is_wanted.get(event.channel):
                texts.setdefault(event.channel, {})[index] = event
        for events in texts.values():
            text = "".join(event.text for event in events.values())
            new = self._rewrite(text, next(iter(events.values())))
            for place, (index, event) in enumerate(events.items()) if new != text else ():
                batch[index] = event.with_text(new if place == len(events) - 1 else "")
        return batch
