"""One Chat stream from the streams of several turns."""

from collections import defaultdict
from collections.abc import Sequence

from handrail.dialects.blocks import text_of
from handrail.dialects.chat.numbering import CallNumbers
from handrail.dialects.chat.reader import ENVELOPE
from handrail.dialects.parts import OPAQUE, mapping, sequence, string
from handrail.dialects.tools import as_text
from handrail.jsonio import Json

BETWEEN_TURNS = "\n\n"  # Chat has one text for a reply, where the other dialects have blocks.
CALL_KEYS = frozenset({"tool_calls", "function_call"})


class _Turn:
    def __init__(self) -> None:
        self.top: dict[str, Json] = {}
        self.finish_reason: Json = None
        self.is_unambiguous = True
        self.texts: dict[str, list[str]] = defaultdict(list)
        self._others: dict[str, Json] = {}
        self._numbers = CallNumbers()
        self._calls: list[dict[str, Json]] = []
        self._arguments: dict[tuple[int, str, str], list[str]] = defaultdict(list)

    def add(self, delta: dict[str, Json]) -> None:
        for key, value in delta.items():
            if key in OPAQUE or not (value or (key, value) == ("reasoning_content", "")):
                continue
            if isinstance(value, str) or key == "content":
                self.texts[key].append(text_of(value, ""))
            elif key == "tool_calls":
                for piece in sequence(value):
                    self._add_call(mapping(piece))
            elif key == "function_call":
                self._add_call({key: value, "index": 0})
            else:
                known = self._others.get(key)
                self._others[key] = [*known, *value] if isinstance(known, list) and isinstance(value, list) else value

    def _add_call(self, piece: dict[str, Json]) -> None:
        kinds = [key for key in ("function", "custom", "function_call") if isinstance(piece.get(key), dict)]
        name = next(filter(None, (string(piece[kind].get("name")) for kind in kinds)), "")
        number = self._numbers.number_of(piece.get("index"), string(piece.get("id")), name)
        if number == len(self._calls):
            self._calls.append({})
        call = self._calls[number]
        # A client goes by the index, and appends every piece of a name.
        repeats_name = bool(name) and any(kind in call and call[kind].get("name") for kind in kinds)
        self.is_unambiguous = self.is_unambiguous and piece.get("index") == number and not repeats_name
        for key, value in piece.items():
            if key in kinds:
                call[key] = {**call.get(key, {}), **value, "name": self._numbers.names[number]}
                for field in value.keys() & {"arguments", "input"}:
                    self._arguments[number, key, field].append(as_text(value[field]))
            elif value and key != "index":
                call.setdefault(key, value)

    def whole(self) -> Json:
        for (number, kind, field), pieces in self._arguments.items():
            self._calls[number][kind][field] = "".join(pieces)
        message: Json = {"role": "assistant", "content": None, **self._others}
        message |= {key: "".join(pieces) for key, pieces in self.texts.items()}
        for call in self._calls:
            if "function_call" in call:
                message["function_call"] = call["function_call"]
            else:
                message.setdefault("tool_calls", []).append({"type": "function", **call})
        choice = {"index": 0, "message": message, "finish_reason": self.finish_reason or "stop"}
        return {**self.top, "object": "chat.completion", "choices": [choice]}


class ChatSplice:
    def __init__(self) -> None:
        self._turn = _Turn()
        self._envelope: dict[str, Json] | None = None  # The first turn's, once that is over.
        self._last_envelope: dict[str, Json] = {}
        self._needs_separator = False

    def feed(self, data: Json) -> Sequence[Json]:
        turn = self._turn
        if not turn.top.get("id"):
            turn.top |= {key: data[key] for key in ENVELOPE if key in data}
        if data.get("usage"):
            turn.top["usage"], data = data["usage"], {**data, "usage": None}
        out = []
        for choice in data.get("choices") or ():
            # Calls in another choice, or in a `message` beside the delta, would not be judged.
            if "message" in choice:
                turn.is_unambiguous = turn.is_unambiguous and not any(map(mapping(choice["message"]).get, CALL_KEYS))
            if choice.get("index"):
                turn.is_unambiguous = False
            elif kept := self._without_calls(choice):
                same = kept is choice and len(data["choices"]) == 1
                out.append(data if same else {**data, **(self._envelope or {}), "choices": [kept]})
        return out

    def _without_calls(self, choice: dict[str, Json]) -> Json:
        delta = mapping(choice.get("delta"))
        self._turn.add(delta)
        if choice.get("finish_reason"):
            self._turn.finish_reason = choice["finish_reason"]
        elif self._envelope is None and CALL_KEYS.isdisjoint(delta) and "message" not in choice:
            return choice
        if any(map(delta.get, CALL_KEYS)) or "message" in choice:  # Its logprobs would spell the call out.
            choice = {"index": 0}
        delta = {key: delta[key] for key in delta if key not in CALL_KEYS and (key != "role" or self._envelope is None)}
        if self._needs_separator and (text := text_of(delta.get("content"), "")):
            delta["content"], self._needs_separator = BETWEEN_TURNS + text, False
        return {**choice, "delta": delta, "finish_reason": None} if any(delta.values()) else None

    def end_turn(self) -> tuple[Json, bool]:
        turn, self._turn = self._turn, _Turn()
        if self._envelope is None:
            self._envelope = {key: turn.top[key] for key in ("id", "created") if key in turn.top}
        self._last_envelope = {key: turn.top[key] for key in ENVELOPE if key in turn.top} | self._envelope
        self._needs_separator = self._needs_separator or "content" in turn.texts
        return turn.whole(), turn.is_unambiguous

    def insert(self, block: Json) -> Sequence[Json]:
        text, self._needs_separator = BETWEEN_TURNS * self._needs_separator + block, True
        choice = {"index": 0, "delta": {"content": text}, "finish_reason": None}
        return [{**self._last_envelope, "object": "chat.completion.chunk", "choices": [choice]}]

    def ending(self, joined: Json) -> Sequence[Json]:
        (choice,) = joined["choices"]
        message = choice["message"]
        envelope = {**{key: joined[key] for key in ENVELOPE if key in joined}, "object": "chat.completion.chunk"}
        deltas = [{"tool_calls": [{**call, "index": at}]} for at, call in enumerate(message.get("tool_calls", ()))]
        deltas += [{"function_call": message["function_call"]}] if "function_call" in message else []
        choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]})
        usage = [{**envelope, "choices": [], "usage": joined["usage"]}] if "usage" in joined else []
        return [*({**envelope, "choices": [each]} for each in choices), *usage]
