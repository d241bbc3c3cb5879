"""Events from a reply made of `choices`: Chat or Completions, streamed or whole."""

from collections.abc import Iterable

from msgspec import Struct, field

from handrail import jsonio
from handrail.dialects.chat.numbering import CallNumbers
from handrail.dialects.chat.template import Template, TemplateFrame
from handrail.dialects.events import (
    Batch,
    BrokenReply,
    CallPart,
    Channel,
    ChannelKind,
    Copy,
    End,
    Finish,
    Frame,
    Reopen,
    Text,
)
from handrail.dialects.frames import FrameReader, objects
from handrail.dialects.logprobs import tokens_of
from handrail.dialects.parsing import parse, reported_error, whole_frame
from handrail.dialects.parts import OPAQUE, mapping, string, strings
from handrail.dialects.usage import openai_tokens
from handrail.jsonio import REMOVE, Json, Path

REASONING_BLOCKS = ("reasoning_details", "thinking_blocks")
ENVELOPE = ("id", "object", "created", "model")

_NO_TEXT = frozenset({*ENVELOPE, "choices", "system_fingerprint", "service_tier", "usage", "timings", "obfuscation"})
_PROMPT_COPIES = frozenset({"prompt_token_ids", "prompt_logprobs"})
_REASONING = ("text", "thinking", "summary")
_IN_PIECES = ("content", "tool_calls", "function_call", "audio")  # As is any string.
_NOT_PROSE = ("data", "format")
_CONTENT_PATH: Path = ("choices", 0, "delta", "content")
_CONTENT_BLANKS = ((_CONTENT_PATH, ""),)
_MOST_MISSES = 16  # Some servers number or time their frames, and no template lasts.


class _Choice(Struct):
    index: int
    channels: dict[Path, Channel] = {}
    calls: CallNumbers = field(default_factory=CallNumbers)
    finished: bool = False  # At least once.
    is_open: bool = True
    has_deltas: bool = False  # Of content.


class ChoicesReader(FrameReader):
    def __init__(self, *, has_text: bool = True) -> None:
        self._has_text = has_text
        self._choices: dict[int, _Choice] = {}
        self._open_content: Channel | None = None
        self._template: Template | None = None
        self._misses = 0

    def frames(self, frames: Iterable[bytes], batch: Batch) -> None:
        for raw in frames:
            if (template := self._template) and (channel := self._open_content) and (text := template.text_of(raw)):
                frame = TemplateFrame(raw, None, 1, _CONTENT_BLANKS, True, template=template, text=text)
                batch.append(Text(frame, _CONTENT_PATH, False, channel, text))
                continue
            self.frame(raw, batch)
            if type(last := batch[-1]) is End:
                break
            if type(last) is Text and last.frame and last.frame.is_only_text and self._misses < _MOST_MISSES:
                self._template, self._misses = Template.of(last.frame, last.text), self._misses + 1

    def whole(self, raw: bytes) -> Batch:
        self._begin_frame(whole_frame(raw) if self._has_text else Frame(raw, parse(raw)))
        self._read_frame(self._frame.data, raw, whole=True)
        self._end()
        return self._end_frame()

    def end_of_stream(self, batch: Batch) -> None:
        # Some servers send no [DONE]; then only a finish reason shows that nothing was lost.
        if not all(choice.finished for choice in self._choices.values()):
            raise BrokenReply("ended its stream before the reply was complete")
        self._done(b"", batch)

    def _done(self, raw: bytes, batch: Batch) -> None:
        if not self._choices:
            raise BrokenReply("ended its stream without a reply")
        self._begin_frame(Frame(raw))
        self._end()
        batch += self._end_frame()

    def _only_text(self, raw: bytes, data: dict[str, Json]) -> Text | None:
        try:
            (choice,) = data["choices"]
            text = choice["delta"]["content"]
            (only_field,) = filter(None, choice.values())
            if len(only_field) != 1 or choice["index"] != 0 or type(text) is not str or not text:
                return None
        except (KeyError, TypeError, ValueError):
            return None
        channel = self._open_content
        if channel and _NO_TEXT.issuperset(data) and not data.get("usage") and data.get("object") != "error":
            return Text(Frame(raw, data, 1, _CONTENT_BLANKS, True), _CONTENT_PATH, False, channel, text)
        return None

    def _read_frame(self, data: dict[str, Json], payload: bytes, *, whole: bool = False) -> None:
        if data.get("error") or data.get("object") == "error":
            reported = reported_error(self._frame, payload, data.get("error") or data)
            raise reported if whole or data.get("error") else reported.with_own_status()  # SDKs look for `error`.
        for key, value in data.items() if self._has_text else ():
            if key in _PROMPT_COPIES and value:
                self._add(Copy(self._frame, (key,), False, None, value), None)
            elif key not in _NO_TEXT:
                self._whole_texts(0, value, (key,))
        for position, fields in enumerate(objects(data.get("choices"), "choices")):
            if fields.get("error"):  # What stands beside it has passed no guard.
                raise reported_error(Frame(b""), jsonio.dumps({"error": fields["error"]}), fields["error"])
            if fields.get("finish_reason") == "error":
                raise BrokenReply("ended its reply with an error")
            index = fields.get("index")
            index = index if isinstance(index, int) and not whole else position
            choice = self._choices.get(index) or self._choices.setdefault(index, _Choice(index))
            path = ("choices", position)
            self._choice(choice, fields if whole else self._without_repeat(choice, fields, path), path)
        if usage := mapping(data.get("usage")):
            self._add_usage(openai_tokens(usage, "prompt_tokens", "completion_tokens"))

    def _without_repeat(self, choice: _Choice, fields: dict[str, Json], path: Path) -> dict[str, Json]:
        """Perplexity has the text so far in a `message` beside each delta. It can end inside a match, so is a Copy."""
        choice.has_deltas = choice.has_deltas or bool(mapping(fields.get("delta")).get("content"))
        if not (choice.has_deltas and (repeated := mapping(fields.get("message")).get("content"))):
            return fields
        self._add(Copy(self._frame, (*path, "message", "content"), False, None, repeated), "")
        return {**fields, "message": {**fields["message"], "content": ""}}

    def _choice(self, choice: _Choice, fields: dict[str, Json], path: Path) -> None:
        if not choice.is_open and _says_more(fields):
            choice.is_open = True
            self._events.append(Reopen(self._frame, (), False, choice.index))
        for key, value in fields.items():
            if not value or key == "finish_reason":
                continue
            where = (*path, key)
            if key in ("delta", "message") and isinstance(value, dict):
                self._message(choice, value, where)
            elif key == "text" and isinstance(value, str):
                self._add_text(self._channel(choice, (), "content"), where, value)
            elif key in ("logprobs", "token_ids"):
                self._add(Copy(self._frame, where, False, choice.index, value, *tokens_of(value)), None)
            elif key in _PROMPT_COPIES:
                self._add(Copy(self._frame, where, False, None, value), None)
            else:
                self._whole_texts(choice.index, value, where)
        if fields.get("finish_reason"):
            self._finish(choice, (*path, "finish_reason"))

    def _message(self, choice: _Choice, fields: dict[str, Json], path: Path) -> None:
        if "role" in fields:
            self._keep_frame()
        for key, value in fields.items():
            if not value or key in OPAQUE:
                continue
            where = (*path, key)
            if key == "content" and isinstance(value, str):
                self._add_text(self._channel(choice, (), "content"), where, value)
            elif key == "content":
                self._content(choice, value, where)
            elif key == "tool_calls":
                for position, call in enumerate(objects(value, key)):
                    self._tool_call(choice, call, (*where, position))
            elif key == "function_call":
                choice.calls.add_name(0, string(_function_in(fields, key).get("name")))
                self._call_part(choice, 0, "", where)
                self._function(choice, 0, value, where, (key,))
            elif isinstance(value, str):  # Clients join the pieces of any string field, known or not.
                self._add_text(self._channel(choice, (key,), "reasoning" if "reason" in key else "other"), where, value)
            elif key in REASONING_BLOCKS:
                self._add(Copy(self._frame, where, False, choice.index, value, *_reasoning_in(value), True), None)
            elif key == "audio" and isinstance(value, dict):
                if transcript := string(value.get("transcript")):
                    channel = self._channel(choice, (key, "transcript"), "other")
                    self._add_text(channel, (*where, "transcript"), transcript)
                if value.get("data"):
                    self._add(Copy(self._frame, (*where, "data"), False, choice.index, value["data"]), "")
            else:
                self._whole_texts(choice.index, value, where)

    def _content(self, choice: _Choice, content: Json, path: Path) -> None:
        # Mistral sends a list of parts, with its reasoning nested a level deeper.
        for where, text in strings(content, path):
            depth = len(where) - len(path)
            if (depth == 1 and isinstance(content, list)) or (depth <= 2 and where[-1] == "text"):
                self._add_text(self._channel(choice, (), "content"), where, text)
            elif where[-1] in ("text", "thinking"):
                self._add_text(self._channel(choice, ("reasoning_content",), "reasoning"), where, text)
            elif where[-1] == "refusal":
                self._add_text(self._channel(choice, ("refusal",), "other"), where, text)
            else:
                self._whole_texts(choice.index, text, where)

    def _tool_call(self, choice: _Choice, call: dict[str, Json], path: Path) -> None:
        kind = "custom" if "custom" in call and not call.get("function") else "function"
        function, call_id, index = _function_in(call, kind), string(call.get("id")), call.get("index")
        calls, name = choice.calls, string(function.get("name"))
        number = calls.add_name(len(calls.names), name) if "message" in path else calls.number_of(index, call_id, name)
        self._call_part(choice, number, call_id, path)
        address = ("tool_calls", index if isinstance(index, int) else number, kind)
        self._function(choice, number, function, (*path, kind), address)
        self._whole_texts(choice.index, {key: call[key] for key in call if key != kind}, path, number)

    def _call_part(self, choice: _Choice, number: int, call_id: str, path: Path) -> None:
        self._add(CallPart(self._frame, path, False, choice.index, number, call_id, choice.calls.names[number]), REMOVE)

    def _function(self, choice: _Choice, number: int, fields: Json, path: Path, address: Path) -> None:
        tool = choice.calls.names[number]
        for key, value in fields.items():
            if key in ("arguments", "input") and value:
                channel = choice.channels.setdefault(
                    (number, key), Channel(choice.index, key, (*address, key), number, tool)
                )
                channel.tool = tool
                (self._add_text if isinstance(value, str) else self._add_object)(channel, (*path, key), value)
            elif key != "name":
                self._whole_texts(choice.index, value, (*path, key), number, tool)

    def _channel(self, choice: _Choice, address: Path, kind: ChannelKind) -> Channel:
        channel = choice.channels.setdefault(address, Channel(choice.index, kind, address))
        if not address and choice.index == 0:
            self._open_content = channel
        return channel

    def _finish(self, choice: _Choice, path: Path) -> None:
        for channel in choice.channels.values() if choice.is_open else ():
            self._close(channel)
        self._events.append(Finish(self._frame, path, False, choice.index))
        choice.finished, choice.is_open = True, False
        self._open_content = None

    def _end(self) -> None:
        for choice in self._choices.values():
            if choice.is_open:
                self._finish(choice, ())
        self._add_end()


def _says_more(choice: dict[str, Json]) -> bool:
    """Whether it continues a text or a call. A note, such as a citation or a signature, leaves a finish standing."""
    said = (*mapping(choice.get("delta")).items(), *mapping(choice.get("message")).items())
    return bool(choice.get("text")) or any(_is_piece(key, value) for key, value in said if value)


def _is_piece(key: str, value: Json) -> bool:
    if key in REASONING_BLOCKS:
        return bool(_reasoning_in(value)[0])
    return key in _IN_PIECES or (isinstance(value, str) and key not in OPAQUE)


def _function_in(holder: dict[str, Json], key: str) -> dict[str, Json]:
    function = holder.get(key) or {}
    if not isinstance(function, dict):
        raise BrokenReply(f"sent a call whose '{key}' is not an object")
    return function


def _reasoning_in(blocks: Json) -> tuple[str, str]:
    """The text of the reasoning in `blocks`, and any other readable text in them."""
    texts = [(path[-1], text) for path, text in strings(blocks, ()) if path[-1] not in _NOT_PROSE]
    reasoning = "".join(text for key, text in texts if key in _REASONING)
    return reasoning, "\n".join(text for key, text in texts if key not in _REASONING)
