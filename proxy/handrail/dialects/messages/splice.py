"""One Messages stream from the streams of several turns."""

from collections import defaultdict
from collections.abc import Sequence

from handrail import jsonio
from handrail.dialects.messages.writer import block_events
from handrail.dialects.parts import mapping, sequence, string
from handrail.jsonio import Json


class MessagesSplice:
    def __init__(self) -> None:
        self._started = False
        self._count = 0
        self._last_delta: Json = {}
        self._begin_turn()

    def _begin_turn(self) -> None:
        self._message: dict[str, Json] = {}
        self._blocks: list[dict[str, Json]] = []
        # By the upstream's index: the block's position in `_blocks`, and the client's index.
        self._open: dict[int, tuple[int, int | None]] = {}
        self._texts: dict[tuple[int, str], list[str]] = defaultdict(list)
        self._is_unambiguous = True

    def feed(self, data: Json) -> Sequence[Json]:
        kind, index = data.get("type"), data.get("index")
        if kind == "message_start":
            return self._start(data)
        if kind == "message_delta":
            counted = {name: count for name, count in mapping(data.get("usage")).items() if count}
            self._message |= {**mapping(data.get("delta")), "usage": mapping(self._message.get("usage")) | counted}
            self._last_delta = data
        if not isinstance(index, int):
            self._is_unambiguous = self._is_unambiguous and "content_block" not in data
            return () if kind in ("message_delta", "message_stop") or "content_block" in data else [data]
        if kind == "content_block_start":
            block = dict(mapping(data.get("content_block")))
            self._is_unambiguous = self._is_unambiguous and index not in self._open
            is_call = block.get("type") == "tool_use"
            self._open[index] = len(self._blocks), None if is_call else self._count
            self._blocks.append(block)
            self._count += not is_call
        elif index not in self._open:
            self._is_unambiguous = False
            return ()
        position, client_index = self._open[index]
        for key, value in mapping(data.get("delta")).items():
            if key == "citation":
                self._blocks[position]["citations"] = [*sequence(self._blocks[position].get("citations")), value]
            elif key != "type" and isinstance(value, str):
                self._texts[position, key].append(value)
        return () if client_index is None else [data if client_index == index else {**data, "index": client_index}]

    def _start(self, data: Json) -> Sequence[Json]:
        self._message = dict(mapping(data.get("message")))
        given = sequence(self._message.get("content"))
        head = [] if self._started else [{**data, "message": {**self._message, "content": []}} if given else data]
        self._started = True
        events = (event for index, block in enumerate(given) for event in block_events(block, index))
        return [*head, *(each for event in events for each in self.feed(event))]

    def end_turn(self) -> tuple[Json, bool]:
        for (position, key), pieces in self._texts.items():
            block, text = self._blocks[position], "".join(pieces)
            if key != "partial_json":
                block[key] = string(block.get(key)) + text
            elif text:
                self._is_unambiguous = self._is_unambiguous and not block.get("input")
                block["input"] = _object_or_text(text)
        turn = {**self._message, "content": self._blocks}, self._is_unambiguous
        self._begin_turn()
        return turn

    def insert(self, block: Json) -> Sequence[Json]:
        self._count += 1
        return block_events(block, self._count - 1)

    def ending(self, joined: Json) -> Sequence[Json]:
        calls = (block for block in joined["content"] if block.get("type") == "tool_use")
        stop = {key: joined.get(key) for key in ("stop_reason", "stop_sequence")}
        delta = mapping(self._last_delta.get("delta")) | stop
        usage = {"output_tokens": 0, **mapping(joined.get("usage"))}
        return [
            *(event for index, block in enumerate(calls, self._count) for event in block_events(block, index)),
            {**self._last_delta, "type": "message_delta", "delta": delta, "usage": usage},
            {"type": "message_stop"},
        ]


def _object_or_text(text: str) -> Json:
    try:
        value = jsonio.loads_exactly(jsonio.utf8(text, "backslashreplace"), strict=True)
    except ValueError:
        return text
    return value if isinstance(value, dict) else text
