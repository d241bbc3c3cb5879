"""The intermediate form of a request."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Literal, Protocol

from msgspec import Struct, field

from handrail.dialects.parts import mapping, sequence
from handrail.dialects.translate.tool_names import ToolNames
from handrail.jsonio import Json

SETTINGS = ("model", "stream", "temperature", "top_p", "top_k")  # Those with one name in every dialect.
_SAFE_NAME = re.compile(r"[a-z_]{1,40}(?:_\d{8})?")

Role = Literal["system", "user", "assistant"]


class Untranslatable(Exception):
    """The other dialect has no place for something that would change the answer. The message names it."""


class Sealer(Protocol):
    """Wraps an upstream's own state in a token that a client of any dialect can hold, and only that upstream gets."""

    def seal(self, state: Json) -> str: ...

    def open(self, token: str) -> Json:
        """The state, or None if the token is not one of ours for this upstream."""


class Text(Struct):
    text: str
    mark: Json = None  # Anthropic's `cache_control`.


class Media(Struct):
    kind: Literal["image", "file"]
    url: str  # A web address, or a data URL.
    place: str  # Where the client has it, for errors.
    name: str = ""
    detail: Json = None
    mark: Json = None


class Reasoning(Struct):
    text: str
    state: Json = None  # What the upstream that wrote it needs back, in its own dialect.


class Call(Struct):
    id: str
    name: str
    arguments: str
    place: str


Content = Text | Media
Block = Content | Reasoning | Call


class Result(Struct):
    id: str
    content: list[Content]
    is_error: bool = False


class Turn(Struct):
    role: Role
    blocks: list[Block] = []
    results: list[Result] = []  # Of its calls. Every dialect wants them straight after it.


class Tool(Struct):
    name: str
    description: str
    schema: dict[str, Json]
    is_strict: bool = False
    mark: Json = None


class Format(Struct):
    """A reply in JSON. With no schema, any object will do."""

    place: str
    schema: Json = None
    name: str = "response"
    description: str = ""
    is_strict: bool | None = None  # None if the client's dialect is always strict.


class Request(Struct):
    turns: list[Turn] = []
    tools: dict[str, Tool] = {}
    names: ToolNames = field(default_factory=ToolNames)
    tool_choice: str = ""  # auto, none, required, or empty.
    forced_tool: str = ""
    parallel_calls: bool | None = None
    max_tokens: Json = None
    usual_max_tokens: int = 4096  # For an upstream that demands a limit.
    stop: Json = None
    stop_field: str = "stop"
    format: Format | None = None
    effort: Json = None
    shows_reasoning: bool = False
    user: str = ""
    settings: dict[str, Json] = {}  # Those of `SETTINGS` that are given.
    claude_settings: dict[str, Json] = {}  # Those that only Messages has, whichever client sets them.
    compacts: bool = False  # The reply is to stand for the conversation.
    _is_new_message: bool = False
    _waiting: dict[str, list[Turn]] = {}  # By the id of a call with no result yet. Ids can repeat.

    def begin_message(self) -> None:
        self._is_new_message = True

    def add(self, role: Role, blocks: Iterable[Block]) -> None:
        """Adds blocks to the conversation. They join the last turn if that is the same speaker's."""
        for block in blocks:
            if not self.turns or self.turns[-1].role != role or self.turns[-1].results:
                self.turns.append(Turn(role))
            last = self.turns[-1].blocks[-1:]
            if self._is_new_message and role == "assistant" and [Text, Text] == [*map(type, last), type(block)]:
                self.turns[-1].blocks.append(Text("\n\n"))  # The texts of one reply are joined with nothing.
            self._is_new_message = False
            self.turns[-1].blocks.append(block)
            if type(block) is Call:
                self._waiting.setdefault(block.id, []).append(self.turns[-1])

    def add_result(self, result: Result) -> None:
        if waiting := self._waiting.get(result.id):
            waiting.pop().results.append(result)
        else:  # Codex reports on a long call more than once.
            self.add("user", [Text(f"Result of the tool call {result.id}:"), *result.content])

    def add_tool(self, tool: Tool) -> None:
        self.tools[tool.name] = tool

    def allow_only(self, names: Collection[str], mode: Json) -> None:
        self.tools = {name: tool for name, tool in self.tools.items() if name in names}
        if not self.tools or mode not in ("auto", "required"):
            raise Untranslatable("this form of 'tool_choice'")
        self.tool_choice = mode


def given_fields(body: Mapping[str, Json], known: Collection[str], neutral: Mapping[str, Json]) -> dict[str, Json]:
    """The fields that say something. One that is unknown, and not at its `neutral` value, is refused."""
    fields = {key: value for key, value in body.items() if value not in (None, {}, [])}
    for key, value in body.items():
        is_said = key in fields or (key == "web_search_options" and value is not None)
        if is_said and key not in known and neutral.get(key) != value:
            raise Untranslatable(f"{_quoted(key, 'an unknown field')}, which an alias can remove with 'drop'")
    return fields


def blocks_in(content: Json, where: str) -> Iterator[tuple[dict[str, Json], str]]:
    """Each block of a content, and its place for errors. A bare text counts as a block."""
    for index, block in enumerate([content] if isinstance(content, str) else sequence(content)):
        yield {"type": "text", "text": block} if isinstance(block, str) else mapping(block), f"{where}[{index}]"


def _quoted(name: Json, otherwise: str) -> str:
    """A name for an error, unless it could be someone's data."""
    return f"'{name}'" if isinstance(name, str) and _SAFE_NAME.fullmatch(name) else otherwise


def of_type(place: str, kind: Json) -> Untranslatable:
    return Untranslatable(f"{place}, of {_quoted(kind, 'an unknown')} type")


def picked(fields: Mapping[str, Json], names: Iterable[str]) -> dict[str, Json]:
    return {name: fields[name] for name in names if name in fields}


def filled(fields: Mapping[str, Json]) -> dict[str, Json]:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}
