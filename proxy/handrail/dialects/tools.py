"""What a dialect provides for governing tool calls.

A `whole` is a reply in its non-streamed form. `items` are entries of a request's history.
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import chain
from operator import getitem
from typing import NamedTuple, Protocol

from handrail import jsonio
from handrail.dialects import sse
from handrail.dialects.parts import as_items, mapping, sequence, string
from handrail.dialects.repeats import Assembler
from handrail.jsonio import REMOVE, Json, Path

_VERSION = re.compile(r"(?:_preview)?(?:_\d{4}_?\d\d_?\d\d)?$")


class WireCall(NamedTuple):
    id: str
    name: str
    arguments: str  # Meant to be a JSON object.
    item: Json


class Answer(NamedTuple):
    call: WireCall
    text: str
    failed: bool


class ToolSpec(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Json]


class OptionalTool(NamedTuple):
    """A tool that the client defines itself, and that can be left out of the request."""

    position: int
    name: str
    description: str


class Splice(Assembler, Protocol):
    """Reads the streams of several turns, and makes one stream of them in which no tool call has come yet."""

    def insert(self, block: Json) -> Sequence[Json]:
        """The events that add a `text_block` of ours, after a turn has ended."""

    def ending(self, joined: Json) -> Sequence[Json]:
        """The calls of `joined`, and the frames that finish the stream."""


class Tools(ABC):
    history_key = "messages"
    blocks_key: str
    terminator = b""  # What follows a stream's last event.

    @abstractmethod
    def splice(self) -> Splice: ...

    def frame(self, data: Json) -> bytes:
        return sse.typed_frame(data)

    @abstractmethod
    def said(self, whole: Json, body: dict[str, Json]) -> list[Json]:
        """The items that stand for a reply to `body` in later requests."""

    @abstractmethod
    def cut_short(self, whole: Json) -> bool: ...

    @abstractmethod
    def read_call(self, block: Json) -> WireCall | None:
        """The call in `block`, or None unless it is a call that the client would run."""

    @abstractmethod
    def with_arguments(self, call: WireCall, arguments: Mapping[str, Json]) -> Json: ...

    @abstractmethod
    def is_function(self, call: WireCall) -> bool:
        """Whether the call is an ordinary one, with a name and arguments, and so could be to any other function."""

    @abstractmethod
    def with_name(self, call: WireCall, name: str) -> Json:
        """An ordinary call, as a call to another function."""

    @abstractmethod
    def with_call_replaced(self, item: Json, call: WireCall, block: Json) -> Json:
        """An item of a history, with `block` in the place of one of its calls."""

    @abstractmethod
    def with_notice(self, item: Json, id: str, notice: str) -> list[Json]:
        """`item`, with a notice before the result of the call `id`. If that holds no text, a second item has it."""

    @abstractmethod
    def blocks_in(self, item: Json) -> Sequence[Json]: ...

    @abstractmethod
    def results(self, answers: Sequence[Answer]) -> list[Json]:
        """The items that give these answers to the model."""

    @abstractmethod
    def results_in(self, item: Json) -> Sequence[tuple[str, Json]]:
        """Each result's call id and content."""

    @abstractmethod
    def hosted_names(self, tool: dict[str, Json]) -> Sequence[str]:
        """The names by which rules match a declared tool, if the provider runs it."""

    @abstractmethod
    def hosted_calls(self, item: Json) -> Iterable[Sequence[str]]:
        """The names of each tool that the provider has run."""

    def calls_in(self, items: Iterable[Json]) -> list[WireCall]:
        return [call for item in items for block in self.blocks_in(item) if (call := self.read_call(block))]

    def calls_of(self, whole: Json) -> list[WireCall]:
        return self.calls_in(self.said(whole, {}))

    def declared(self, body: dict[str, Json]) -> set[str]:
        return set(map(_declared_name, sequence(body.get("tools") or body.get("functions"))))

    def functions(self, body: dict[str, Json]) -> list[str]:
        """The names of the client's tools that take ordinary calls."""
        declared = map(mapping, sequence(body.get("tools") or body.get("functions")))
        return [_declared_name(tool) for tool in declared if tool.get("type") in (None, "function")]

    @abstractmethod
    def declaration(self, name: str, description: str, schema: dict[str, Json]) -> Json: ...

    def declaring(self, body: dict[str, Json], specs: Sequence[ToolSpec]) -> dict[Path, Json]:
        """The edits that add these tools."""
        added = [self.declaration(*spec) for spec in specs]
        if sequence(body.get("functions")) and not body.get("tools"):  # OpenAI refuses the two together.
            return {("functions",): [*body["functions"], *map(_definition, added)]}
        return {("tools",): [*sequence(body.get("tools")), *added]}

    def definition(self, body: dict[str, Json], name: str) -> Json:
        declared = chain((tool for _, tool in self.definitions(body)), sequence(body.get("functions")))
        return next((_definition(tool) for tool in declared if _declared_name(tool) == name), None)

    def optional_tools(self, body: dict[str, Json]) -> list[OptionalTool]:
        choice = mapping(body.get("tool_choice"))
        allowed = sequence(choice.get("tools") or mapping(choice.get("allowed_tools")).get("tools"))
        forced = set(map(_declared_name, [choice, *allowed]))
        return [
            OptionalTool(position, _declared_name(tool), string(_definition(tool).get("description")))
            for position, tool in enumerate(map(mapping, sequence(body.get("tools"))))
            if tool and tool.get("type") in (None, "function", "custom") and not tool.get("defer_loading")
            if _declared_name(tool) not in forced
        ]

    def without_optional(self, body: dict[str, Json], unwanted: Sequence[OptionalTool]) -> dict[Path, Json]:
        edits = self.without(body, {("tools", tool.position): () for tool in unwanted})
        tools = body["tools"]
        kept = [at for at, tool in enumerate(tools) if ("tools", at) not in edits and isinstance(tool, dict)]
        marks = [mark for tool in unwanted if (mark := tools[tool.position].get("cache_control"))]
        if marks and kept and not tools[kept[-1]].get("defer_loading"):
            edits["tools", kept[-1], "cache_control"] = marks[-1]
        return edits

    def must_call(self, body: dict[str, Json]) -> bool:
        choice = body.get("tool_choice")
        return (string(choice) or mapping(choice).get("type")) in ("required", "any")

    def with_calls(self, whole: Json, calls: Sequence[Json]) -> Json:
        """`whole` with each of its calls replaced in turn, or dropped for None."""
        new = iter(calls)
        blocks = (next(new) if self.read_call(block) else block for block in sequence(whole.get(self.blocks_key)))
        return {**whole, self.blocks_key: [block for block in blocks if block is not None]}

    @abstractmethod
    def text_block(self, text: str) -> Json:
        """A text of ours, in the form that a reply has it."""

    def with_block(self, whole: Json, block: Json) -> Json:
        """`whole` with a `text_block` where a spliced stream has it: after all but the calls."""
        blocks = [*sequence(whole.get(self.blocks_key)), block]
        return {**whole, self.blocks_key: sorted(blocks, key=lambda each: self.read_call(each) is not None)}

    def with_id(self, call: WireCall) -> WireCall:
        """The call, with an id that its result can name."""
        return call

    def is_unambiguous(self, whole: Json) -> bool:
        """Whether `said` finds every call that a client might find in `whole`."""
        return True

    def joined(self, wholes: Sequence[Json]) -> Json:
        """These replies as one. It keeps the first one's id, which the client has already been told."""
        blocks = [block for whole in wholes for block in sequence(whole.get(self.blocks_key))]
        return {**joined_envelope(wholes), self.blocks_key: blocks}

    def in_order(self, results: Sequence[Json], ids: Sequence[str]) -> list[Json]:
        """The results in the order of their calls, since some chat templates pair them by position."""
        return sorted_by_call(results, ids, lambda item: next((id for id, _ in self.results_in(item)), ""))

    def definitions(self, body: dict[str, Json]) -> Iterator[tuple[Path, dict[str, Json]]]:
        """Each tool that the request offers, in `tools` or in its history, and the entry that offers it."""
        yield from listed_tools(body, ())
        for at, item in enumerate(sequence(body.get(self.history_key))):
            if "tools" in item and item.get("type") != "mcp_list_tools":  # That only reports what a server has.
                yield from listed_tools(item, (self.history_key, at))

    def references(self, body: dict[str, Json], gone: Sequence[Sequence[str]]) -> Iterable[Path]:
        """The entries in the history that refer to one of these hosted tools."""
        return ()

    def emptied(self, path: Path, holder: dict[str, Json]) -> Path | None:
        """The path to remove once the list or object at `path`, a field of `holder`, has lost all its entries."""
        return path if path == ("tools",) else None

    def hosted(self, body: dict[str, Json]) -> dict[Path, Sequence[str]]:
        return {path: names for path, tool in self.definitions(body) if (names := self.hosted_names(tool))}

    def without(self, body: dict[str, Json], hosted: Mapping[Path, Sequence[str]]) -> dict[Path, Json]:
        """The edits that remove these tools, and whatever a provider would then refuse."""
        removed = self._with_emptied(body, {*hosted, *self.references(body, list(filter(None, hosted.values())))})
        edits: dict[Path, Json] = dict.fromkeys(removed, REMOVE)
        gone = {name for names in hosted.values() for name in names if name}
        choice = mapping(body.get("tool_choice"))
        allowed = sequence(choice.get("tools"))
        dropped = [at for at, tool in enumerate(allowed) if gone.intersection(self.hosted_names(mapping(tool)))]
        offered = {path for path, _ in self.definitions(body)}
        if offered and offered <= removed:
            edits |= {(key,): REMOVE for key in ("tool_choice", "parallel_tool_calls") if key in body}
        elif len(dropped) < len(allowed):
            edits |= {("tool_choice", "tools", at): REMOVE for at in dropped}
        elif dropped or gone.intersection((string(choice.get("name")), string(choice.get("type")))):
            edits["tool_choice",] = REMOVE
        return edits

    def _with_emptied(self, body: dict[str, Json], removed: set[Path]) -> set[Path]:
        lost: Counter[Path] = Counter()
        waiting = list(removed)
        while waiting:
            parent = waiting.pop()[:-1]
            lost[parent] += 1
            if parent and lost[parent] == len(_at(body, parent)):
                path = self.emptied(parent, mapping(_at(body, parent[:-1])))
                if path and path not in removed:
                    removed.add(path)
                    waiting.append(path)
        return removed

    def without_forced_choice(self, body: dict[str, Json], answered: Iterable[str]) -> dict[Path, Json]:
        """The edits that let the model do something other than repeat a call that we have answered."""
        choice = body.get("tool_choice")
        edits: dict[Path, Json] = {("function_call",): REMOVE} if mapping(body.get("function_call")) else {}
        kind = string(choice) or mapping(choice).get("type")
        if self.must_call(body):
            forced = self.declared(body).issubset(answered)
        else:
            forced = kind not in (None, "auto", "none", "allowed_tools")
        return {**edits, ("tool_choice",): REMOVE} if forced else edits

    def carried_over(self, whole: Json, body: dict[str, Json]) -> dict[Path, Json]:
        """The edits to `body` that the turn after this reply needs, besides the history."""
        return {}

    def items(self, body: dict[str, Json]) -> list[Json]:
        return as_items(body.get(self.history_key) or [])

    def is_stored(self, body: dict[str, Json]) -> bool:
        """Whether the provider keeps its reply, so that a later request can continue from there."""
        return False


def listed_tools(holder: dict[str, Json], path: Path) -> Iterator[tuple[Path, dict[str, Json]]]:
    """The entries of `holder`'s `tools`, and of the namespaces among them."""
    for at, tool in enumerate(map(mapping, sequence(holder.get("tools")))):
        yield (*path, "tools", at), tool
        if tool.get("type") == "namespace":
            yield from listed_tools(tool, (*path, "tools", at))


def _at(value: Json, path: Path) -> Json:
    return reduce(getitem, path, value)


def as_text(arguments: Json) -> str:
    if isinstance(arguments, str | None):
        return arguments or ""
    return jsonio.dumps_exactly(arguments).decode()


def after_notice(notice: str, content: Json, text_type: str = "text") -> Json:
    """A result's content, in the form that it has, with a notice before it."""
    if not content:
        return notice
    heading = f"{notice}\n\nTool response:"
    return (
        [{"type": text_type, "text": heading}, *content]
        if isinstance(content, list)
        else f"{heading}\n{as_text(content)}"
    )


def unversioned(kind: str) -> list[str]:
    """A tool's type without its version, and with it: `web_search` also matches `web_search_20250305`."""
    return [_VERSION.sub("", kind, count=1), kind]


def sorted_by_call(results: Sequence[Json], ids: Sequence[str], id_of: Callable[[Json], str]) -> list[Json]:
    positions = {id: position for position, id in enumerate(ids)}
    return sorted(results, key=lambda result: positions.get(id_of(result), len(ids)))


def joined_envelope(wholes: Sequence[Json]) -> dict[str, Json]:
    first = {key: wholes[0][key] for key in ("id", "created", "created_at") if key in wholes[0]}
    usages = [whole["usage"] for whole in wholes if whole.get("usage")]
    return {**wholes[-1], **first, **({"usage": reduce(_added, usages)} if usages else {})}


def _added(one: Json, other: Json) -> Json:
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: _added(one.get(key), other.get(key)) for key in {**one, **other}}
    if {type(one), type(other)} <= {int, float} or type(one) is type(other) is list:
        return one + other
    return one if other is None else other


def _definition(tool: Json) -> dict[str, Json]:
    fields = mapping(tool)
    return mapping(fields.get("function") or fields.get("custom") or fields)


def _declared_name(tool: Json) -> str:
    return string(_definition(tool).get("name") or mapping(tool).get("type"))
