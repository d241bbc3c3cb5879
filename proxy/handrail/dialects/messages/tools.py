"""Tool calls in Messages. An `input` that is text, not an object, was streamed and could not be read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from handrail.dialects.blocks import find_blocks
from handrail.dialects.messages.splice import MessagesSplice
from handrail.dialects.parts import mapping, sequence, string
from handrail.dialects.tools import Answer, Tools, WireCall, after_notice, as_text, sorted_by_call, unversioned
from handrail.jsonio import Json, Path

_CLIENT_RUN = ("custom", "bash", "text_editor", "computer", "browser", "memory")


class MessagesTools(Tools):
    blocks_key = "content"

    def splice(self) -> MessagesSplice:
        return MessagesSplice()

    def declaration(self, name: str, description: str, schema: dict[str, Json]) -> Json:
        return {"name": name, "description": description, "input_schema": schema}

    def said(self, whole: Json, body: dict[str, Json]) -> list[Json]:
        blocks = [block for block in sequence(whole.get("content")) if block.get("type") != "text" or block.get("text")]
        return [{"role": "assistant", "content": blocks}] if blocks else []

    def carried_over(self, whole: Json, body: dict[str, Json]) -> dict[Path, Json]:
        id, given = mapping(whole.get("container")).get("id"), body.get("container")
        return {("container",): {**given, "id": id} if isinstance(given, dict) else id} if id else {}

    def cut_short(self, whole: Json) -> bool:
        stopped = whole.get("stop_reason") in ("max_tokens", "model_context_window_exceeded", "refusal")
        return stopped and any(map(self.read_call, sequence(whole.get("content"))[-1:]))

    def blocks_in(self, item: Json) -> Sequence[Json]:
        return [block for block in sequence(item.get("content")) if isinstance(block, dict)]

    def read_call(self, block: Json) -> WireCall | None:
        if block.get("type") != "tool_use":
            return None
        return WireCall(string(block.get("id")), string(block.get("name")), as_text(block.get("input")), block)

    def with_arguments(self, call: WireCall, arguments: Mapping[str, Json]) -> Json:
        return {**call.item, "input": arguments}

    def is_function(self, call: WireCall) -> bool:
        return not call.item.get("toolset_name")

    def functions(self, body: dict[str, Json]) -> list[str]:
        declared = map(mapping, sequence(body.get("tools")))
        return [string(tool["name"]) for tool in declared if tool.get("name") and not self.hosted_names(tool)]

    def with_name(self, call: WireCall, name: str) -> Json:
        return {**call.item, "name": name}

    def with_call_replaced(self, item: Json, call: WireCall, block: Json) -> Json:
        new = {**call.item, "name": block["name"], "input": block["input"]}  # The client may have added a cache mark.
        return {**item, "content": [new if each == call.item else each for each in item["content"]]}

    def with_notice(self, item: Json, id: str, notice: str) -> list[Json]:
        blocks = [
            {**each, "content": after_notice(notice, each.get("content"))}
            if mapping(each).get("tool_use_id") == id
            else each
            for each in item["content"]
        ]
        return [{**item, "content": blocks}]

    def text_block(self, text: str) -> Json:
        return {"type": "text", "text": text}

    def results(self, answers: Sequence[Answer]) -> list[Json]:
        blocks = [
            {"type": "tool_result", "tool_use_id": call.id, "content": text}
            | ({"is_error": True} if failed else {})
            | ({"toolset_name": call.item["toolset_name"]} if call.item.get("toolset_name") else {})
            for call, text, failed in answers
        ]
        return [{"role": "user", "content": blocks}] if blocks else []

    def results_in(self, item: Json) -> Sequence[tuple[str, Json]]:
        results = (block for block in self.blocks_in(item) if block.get("type") == "tool_result")
        return [(string(block.get("tool_use_id")), block.get("content")) for block in results]

    def in_order(self, results: Sequence[Json], ids: Sequence[str]) -> list[Json]:
        """The results in the order of their calls, at the start of one message, as Anthropic requires."""
        blocks = [block for item in results for block in item["content"]]
        ordered = sorted_by_call(blocks, ids, lambda block: string(mapping(block).get("tool_use_id")))
        return [{**results[-1], "content": ordered}] if results else []

    def hosted_names(self, tool: dict[str, Json]) -> Sequence[str]:
        kind = string(tool.get("type"))
        if kind == "mcp_toolset":
            return ["mcp", string(tool.get("mcp_server_name"))]
        return () if not kind or kind.startswith(_CLIENT_RUN) else [*unversioned(kind), string(tool.get("name"))]

    def definitions(self, body: dict[str, Json]) -> Iterator[tuple[Path, dict[str, Json]]]:
        yield from super().definitions(body)
        for path, change in _tool_changes(body):
            if definition := mapping(mapping(change.get("tool")).get("definition")):
                yield path, definition

    def references(self, body: dict[str, Json], gone: Sequence[Sequence[str]]) -> Iterator[Path]:
        servers = {names[-1] for names in gone if names[0] == "mcp"}
        tools = {names[-1] for names in gone if names[0] != "mcp"} - {""}
        for path, change in _tool_changes(body):
            tool = mapping(change.get("tool"))
            if string(tool["server_name"]) in servers if "server_name" in tool else string(tool.get("name")) in tools:
                yield path
        found = find_blocks(body.get("messages") if tools else (), ("messages",), lambda block: "tool_name" in block)
        for path, block in found:  # What a tool search has found.
            if block.get("type") == "tool_reference" and string(block["tool_name"]) in tools:
                yield path

    def emptied(self, path: Path, holder: dict[str, Json]) -> Path | None:
        is_empty_message = len(path) == 3 and path[-1] == "content" and not holder.get("output_config")
        return path[:-1] if is_empty_message else super().emptied(path, holder)

    def hosted(self, body: dict[str, Json]) -> dict[Path, Sequence[str]]:
        servers = enumerate(map(mapping, sequence(body.get("mcp_servers"))))
        return super().hosted(body) | {("mcp_servers", at): ["mcp", string(each.get("name"))] for at, each in servers}

    def hosted_calls(self, item: Json) -> Iterable[Sequence[str]]:
        for block in self.blocks_in(item):
            name = string(block.get("name"))
            if block.get("type") == "server_tool_use":
                yield ["code_execution", name] if name.endswith("code_execution") else [name]
            elif block.get("type") == "mcp_tool_use":
                yield ["mcp", string(block.get("server_name")), name]


def _tool_changes(body: dict[str, Json]) -> Iterator[tuple[Path, dict[str, Json]]]:
    """The blocks that add or withdraw a tool in the middle of a conversation. A compaction keeps a list of them."""
    for at, message in enumerate(sequence(body.get("messages"))):
        for place, block in enumerate(map(mapping, sequence(message.get("content")))):
            if block.get("type") in ("tool_addition", "tool_removal"):
                yield ("messages", at, "content", place), block
            for number, change in enumerate(sequence(block.get("tool_changes"))):
                yield ("messages", at, "content", place, "tool_changes", number), mapping(change)
