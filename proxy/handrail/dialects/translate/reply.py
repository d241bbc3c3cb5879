"""The intermediate form of a reply: blocks, of which one is open at a time.

A dialect's reader calls a dialect's writer as it goes, so each piece of a stream flows on at once.
"""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Literal

from msgspec import Struct

from handrail import jsonio
from handrail.dialects import sse
from handrail.dialects.events import BrokenReply, Frame
from handrail.dialects.parsing import parse, reported_error
from handrail.dialects.translate.request import Request, Sealer
from handrail.dialects.usage import Tokens
from handrail.jsonio import Json

Kind = Literal["text", "refusal", "reasoning", "call"]
Reason = Literal["stop", "tool_calls", "length", "content_filter"]


class Block(Struct, eq=False):
    kind: Kind
    id: str = ""
    name: str = ""
    pieces: list[str] = []  # Of its text, or of a call's arguments.
    state: Json = None  # For reasoning: what its upstream needs back.

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class Ending(Struct):
    reason: Reason = "stop"
    sequence: str | None = None  # The stop sequence that was met.
    tokens: Tokens = Tokens(0, 0)
    reasoning_tokens: int = 0


class Writer(ABC):
    """Writes one reply in the client's dialect: as `frames` while it goes, or `whole` at its end."""

    def __init__(self, body: dict[str, Json], request: Request, sealer: Sealer) -> None:
        """`body` is the client's request, and `request` the same in the intermediate form."""
        self.frames: list[bytes] = []
        self._body, self._request, self._sealer = body, request, sealer
        self._open: Block | None = None
        self._has_calls = False
        self._is_cut_short = False  # Known when the last block closes.

    def add(self, kind: Kind, text: str) -> None:
        """Continues the open block if it is of this kind, and otherwise opens one."""
        block = self._open if self._open and self._open.kind == kind else self.open(Block(kind))
        block.pieces.append(text)
        self._added(block, text)

    def open(self, block: Block) -> Block:
        self.close()
        self._open, self._has_calls = block, self._has_calls or block.kind == "call"
        self._opened(block)
        return block

    def close_reasoning(self, state: Json) -> None:
        """Ends the reasoning, or adds a block that has only this state."""
        block = self._open if self._open and self._open.kind == "reasoning" else self.open(Block("reasoning"))
        block.state = state
        self.close()

    def close(self) -> None:
        if self._open:
            block, self._open = self._open, None
            self._closed(block)

    def end(self, ending: Ending) -> None:
        self._is_cut_short = ending.reason in ("length", "content_filter")
        self.close()
        if ending.reason in ("stop", "tool_calls"):  # Gemini ends a turn of calls with `stop`.
            ending.reason = "tool_calls" if self._has_calls else "stop"
        self._ended(ending)

    @abstractmethod
    def start(self, id: str, model: str) -> None: ...

    @abstractmethod
    def whole(self) -> Json: ...

    @abstractmethod
    def _opened(self, block: Block) -> None: ...

    @abstractmethod
    def _added(self, block: Block, text: str) -> None: ...

    @abstractmethod
    def _closed(self, block: Block) -> None: ...

    @abstractmethod
    def _ended(self, ending: Ending) -> None: ...


class Reader(ABC):
    """Reads one reply in the upstream's dialect. Each public method may raise BrokenReply or ReportedError.

    A server may write several calls at once, and text among them. What cannot go on yet waits for the reply's end.
    """

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._ending = Ending()
        self.has_content = self._has_started = self._has_ended = False
        self._calls: dict[Hashable, Block] = {}
        self._open_call: Block | None = None
        self._unwritten: dict[Block, None] = {}
        self._is_waiting = False

    def whole(self, raw: bytes) -> bytes:
        data = jsonio.with_exact_arguments(parse(raw), raw)
        self._raise_if_error(data, raw)
        self._read_whole(data, raw)
        self._end()
        return jsonio.dumps(self._writer.whole())

    def frames(self, raw: bytes) -> list[bytes]:
        """The client's frames for one of the upstream's."""
        if self._has_ended or not (payload := sse.data_of(raw)):
            return []
        if payload == b"[DONE]":
            self._done()
        else:
            self._raise_if_error(data := parse(payload), payload)
            self._read_frame(data, payload)
        return self._take_frames()

    def end_of_stream(self) -> list[bytes]:
        return []

    @abstractmethod
    def _read_whole(self, data: dict[str, Json], raw: bytes) -> None: ...

    @abstractmethod
    def _read_frame(self, data: dict[str, Json], payload: bytes) -> None: ...

    def _done(self) -> None:  # noqa: B027
        """Reads `[DONE]`, which only Chat needs."""

    def _take_frames(self) -> list[bytes]:
        frames, self._writer.frames = self._writer.frames, []
        return frames

    def _raise_if_error(self, data: dict[str, Json], payload: bytes) -> None:
        if data.get("error") or "error" in (data.get("type"), data.get("object")):
            raise reported_error(Frame(b""), payload, data.get("error") or data)

    def _start(self, fields: dict[str, Json]) -> None:
        if not self._has_started:
            self._has_started = True
            self._writer.start(str(fields.get("id") or ""), str(fields.get("model") or ""))

    def _text(self, kind: Kind, text: Json) -> None:
        if not (text and type(text) is str):
            return
        self.has_content = True
        if self._open_call is None or self._close_call():
            self._writer.add(kind, text)
        else:
            self._unwritten[Block(kind, pieces=[text])] = None

    def _reasoning_state(self, state: Json) -> None:
        if self._close_call():
            self._writer.close_reasoning(state)
        else:
            self._unwritten[Block("reasoning", state=state)] = None

    def _call(self, key: Hashable, id: str, name: str, arguments: str) -> Block:
        """Adds a piece of a call. The call goes out with its first arguments, as only then is its name whole."""
        self.has_content = True
        if (call := self._calls.get(key)) is None:
            call = self._calls[key] = Block("call", f"call_{secrets.token_hex(12)}")
            self._unwritten[call] = None
        if call is self._open_call:
            if arguments:
                self._writer.add("call", arguments)
        elif call in self._unwritten:
            call.id, call.name = id or call.id, name or call.name
            arguments = arguments if call.pieces else arguments.lstrip()
            call.pieces += [arguments] if arguments else []
            if arguments and call.name and next(iter(self._unwritten)) is call and self._close_call():
                del self._unwritten[call]
                self._write(call)
        elif arguments.strip():
            raise BrokenReply("went on with a tool call that it had finished")
        return call

    def _close_call(self) -> bool:
        """Closes the open call if its arguments are complete. Says whether another block can be written."""
        if self._open_call and not self._is_waiting:
            self._is_waiting = not isinstance(jsonio.parse_leniently(self._open_call.text), dict)
            self._open_call = self._open_call if self._is_waiting else None
        return not self._is_waiting

    def _write(self, block: Block) -> None:
        pieces, block.pieces = block.pieces, []
        if block.kind == "call":
            self._open_call = self._writer.open(block)
            self._writer.add("call", "".join(pieces) or "{}")
        elif block.state is None:
            self._writer.add(block.kind, "".join(pieces))
        else:
            self._writer.close_reasoning(block.state)

    def _end(self) -> None:
        self._start({})
        for block in self._unwritten:
            self._write(block)
        self._has_ended = True
        self._writer.end(self._ending)
