"""Tool calls in Responses, where each kind of call has its own arguments and its own kind of output."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from handrail.dialects.parts import mapping, sequence, string
from handrail.dialects.responses.items import WITH_OPTIONAL_ID, blank_screenshot, is_client_call, tool_name
from handrail.dialects.responses.own_replies import message_item
from handrail.dialects.responses.splice import ItemIds, ResponsesSplice
from handrail.dialects.tools import (
    Answer,
    Tools,
    WireCall,
    after_notice,
    as_text,
    joined_envelope,
    listed_tools,
    unversioned,
)
from handrail.jsonio import Json, Path

_CLIENT_RUN = ("function", "custom", "namespace", "computer", "local_shell", "shell", "apply_patch")
# These calls' arguments are fields of the item. The others have theirs in one field.
_ARGUMENT_FIELDS = {"custom_tool_call": ("input",), "computer_call": ("action", "actions")}
_TEXT_OUTPUTS = (
    "function_call_output",
    "custom_tool_call_output",
    "local_shell_call_output",
    "apply_patch_call_output",
)
_ARGUMENT_KEYS = ("arguments", "action", "operation")


class ResponsesTools(Tools):
    history_key = "input"
    blocks_key = "output"

    def splice(self) -> ResponsesSplice:
        return ResponsesSplice()

    def declaration(self, name: str, description: str, schema: dict[str, Json]) -> Json:
        return {"type": "function", "name": name, "description": description, "parameters": schema, "strict": False}

    def said(self, whole: Json, body: dict[str, Json]) -> list[Json]:
        items = sequence(whole.get("output"))
        if self.is_stored(body) or not any(map(_is_bare_reasoning, items)):
            return items
        # Nothing is stored to look that reasoning up in, and an item with an id would ask for it.
        kept = (item for item in items if not _is_bare_reasoning(item))
        return [
            {key: item[key] for key in item if key != "id" or item.get("type") not in WITH_OPTIONAL_ID} for item in kept
        ]

    def is_stored(self, body: dict[str, Json]) -> bool:
        return body.get("store") is not False

    def cut_short(self, whole: Json) -> bool:
        stopped = whole.get("status") in ("incomplete", "failed")
        return stopped and any(map(is_client_call, sequence(whole.get("output"))[-1:]))

    def blocks_in(self, item: Json) -> Sequence[Json]:
        return [item]

    def read_call(self, block: Json) -> WireCall | None:
        if not is_client_call(block):
            return None
        fields = _ARGUMENT_FIELDS.get(block["type"])
        arguments = {key: block[key] for key in fields if block.get(key)} if fields else block.get(_argument_key(block))
        return WireCall(string(block.get("call_id") or block.get("id")), tool_name(block), as_text(arguments), block)

    def with_arguments(self, call: WireCall, arguments: Mapping[str, Json]) -> Json:
        item = call.item
        if fields := _ARGUMENT_FIELDS.get(item["type"]):
            new = {key: arguments[key] for key in fields if key in arguments}
            new |= {"input": as_text(arguments.get("input"))} if "input" in fields else {}
            return {**{key: item[key] for key in item if key not in fields}, **new}
        holder = _argument_key(item)
        return {**item, holder: arguments if isinstance(item.get(holder), dict) else as_text(arguments)}

    def is_function(self, call: WireCall) -> bool:
        return bool(call.item["type"] == "function_call")

    def with_name(self, call: WireCall, name: str) -> Json:
        return {**{key: call.item[key] for key in call.item if key != "namespace"}, "name": name}

    def with_call_replaced(self, item: Json, call: WireCall, block: Json) -> Json:
        kept = {key: item[key] for key in ("id", "status") if key in item}  # Clients strip these, and for a reason.
        return {**{key: block[key] for key in block if key not in ("id", "status")}, **kept}

    def with_notice(self, item: Json, id: str, notice: str) -> list[Json]:
        kind, output = item["type"], item.get("output")
        if kind == "shell_call_output" and (runs := sequence(output)):
            first = {**mapping(runs[0]), "stdout": after_notice(notice, string(mapping(runs[0]).get("stdout")))}
            return [{**item, "output": [first, *runs[1:]]}]
        if kind in _TEXT_OUTPUTS:
            return [{**item, "output": after_notice(notice, output, "input_text")}]
        return [item, {"role": "developer", "content": f"About {id}: {notice}"}]

    def joined(self, wholes: Sequence[Json]) -> Json:
        """These responses as one. The request fields that it repeats are the first one's, as the client sent them."""
        ids = ItemIds()
        output: list[Json] = []
        for items in (sequence(each.get("output")) for each in wholes):
            output += map(ids.unique, items)
            ids.end_turn(items)
        whole = {**joined_envelope(wholes), "output": output}
        own = ("output", "usage", "status", "error", "incomplete_details", "completed_at")
        return {**wholes[0], **{key: whole[key] for key in own if key in whole}}

    def text_block(self, text: str) -> Json:
        return message_item(text)

    def results(self, answers: Sequence[Answer]) -> list[Json]:
        # An output of these kinds has no field for text.
        textless = [each for each in answers if each.call.item["type"] in ("computer_call", "tool_search_call")]
        notes = [{"role": "developer", "content": f"Result of {call.id}: {text}"} for call, text, _ in textless]
        return [*map(_output, answers), *notes]

    def results_in(self, item: Json) -> Sequence[tuple[str, Json]]:
        kind = string(item.get("type"))
        if not kind.endswith("_output") and kind != "mcp_approval_response":
            return ()
        id = item.get("call_id") or item.get("approval_request_id") or item.get("id")
        return [(string(id), item.get("output", item.get("tools")))]

    def hosted_names(self, tool: dict[str, Json]) -> Sequence[str]:
        kind, runs_in = string(tool.get("type")), string(mapping(tool.get("environment")).get("type"))
        is_clients = not kind or kind.startswith(_CLIENT_RUN) or tool.get("execution") == "client"
        if is_clients and not runs_in.startswith("container"):
            return ()
        return [*unversioned(kind), string(tool.get("server_label"))]

    def definitions(self, body: dict[str, Json]) -> Iterator[tuple[Path, dict[str, Json]]]:
        yield from super().definitions(body)
        for path, entry in _updates(body, ("add", "replace")):
            key = next((key for key in ("definition", "reference") if key in entry), None)
            tool = mapping(entry[key]) if key else entry
            yield path, tool
            yield from listed_tools(tool, (*path, key) if key else path)

    def references(self, body: dict[str, Json], gone: Sequence[Sequence[str]]) -> Iterator[Path]:
        kinds_and_labels = {(names[0], names[-1]) for names in gone}
        for path, entry in _updates(body, ("add", "replace", "remove")):
            tool = entry if "remove" in path else mapping(entry.get("reference"))
            if (unversioned(string(tool.get("type")))[0], string(tool.get("server_label"))) in kinds_and_labels:
                yield path

    def emptied(self, path: Path, holder: dict[str, Json]) -> Path | None:
        kind = holder.get("type") if len(path) > 1 else None
        if kind in ("namespace", "additional_tools"):
            return path[:-2] if path[-2] == "definition" else path[:-1]
        if kind == "configuration_update":
            return path[:-1] if holder.keys() <= {"type", "id", "tools"} else path
        # An empty `replace` still clears the tools, and a tool search still needs its output.
        return path if path[-1] in ("add", "remove") else super().emptied(path, holder)

    def hosted_calls(self, item: Json) -> Iterable[Sequence[str]]:
        kind = string(item.get("type"))
        if kind.endswith("_call") and not is_client_call(item):
            yield [kind.removesuffix("_call"), string(item.get("server_label")), string(item.get("name"))]


def _updates(body: dict[str, Json], keys: Sequence[str]) -> Iterator[tuple[Path, dict[str, Json]]]:
    """The entries with which `configuration_update` items change the tools."""
    for at, item in enumerate(sequence(body.get("input"))):
        for key in keys if isinstance(item.get("tools"), dict) else ():
            for place, entry in enumerate(sequence(item["tools"].get(key))):
                yield ("input", at, "tools", key, place), mapping(entry)


def _argument_key(item: dict[str, Json]) -> str:
    return next((key for key in _ARGUMENT_KEYS if item.get(key) is not None), _ARGUMENT_KEYS[0])


def _is_bare_reasoning(item: dict[str, Json]) -> bool:
    return item.get("type") == "reasoning" and not (item.get("encrypted_content") or item.get("content"))


def _output(answer: Answer) -> Json:
    call, text, failed = answer
    kind = call.item["type"]
    output: dict[str, Json] = {"type": f"{kind}_output", "call_id": call.id, "output": text}
    if call.item.get("caller"):  # The program that made the call is waiting for this.
        output["caller"] = call.item["caller"]
    match kind:
        case "shell_call":
            streams = {"stdout": "", "stderr": text} if failed else {"stdout": text, "stderr": ""}
            output["output"] = [{**streams, "outcome": {"type": "exit", "exit_code": int(failed)}}]
        case "local_shell_call":
            output["id"] = call.id
        case "apply_patch_call":
            output["status"] = "failed" if failed else "completed"
        case "computer_call":
            output["output"] = blank_screenshot()
        case "tool_search_call":
            return {"type": "tool_search_output", "call_id": call.id, "execution": "client", "tools": []}
        case "mcp_approval_request":
            return {"type": "mcp_approval_response", "approval_request_id": call.id, "approve": False, "reason": text}
    return output
