"""Where text sits in a Responses request, and the side routes that share its shapes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby

from handrail import jsonio
from handrail.dialects.base import Dialect, Traffic
from handrail.dialects.blocks import add_slots, find_blocks, text_of, tool_slots
from handrail.dialects.events import Batch
from handrail.dialects.parts import ROLES, Message, Part, Role, Slot, ToolUse, mapping, sequence, string
from handrail.dialects.repeats import ReplyCaching
from handrail.dialects.responses import own_replies
from handrail.dialects.responses.history import ResponsesHistory
from handrail.dialects.responses.items import (
    WITH_OPTIONAL_ID,
    blank_screenshot,
    compaction_token,
    is_client_call,
    is_reference,
    response_key_in,
    tool_name,
)
from handrail.dialects.responses.reader import ResponsesReader
from handrail.dialects.responses.repeats import ResponsesRepeats, original_ids
from handrail.dialects.responses.tools import ResponsesTools
from handrail.dialects.responses.writer import ResponsesWriter, with_settings
from handrail.dialects.seals import Seal, token_of
from handrail.errors import BadRequest
from handrail.jsonio import REMOVE, Json, Path

_MODELS_OWN = frozenset(
    {"reasoning", "compaction", "item_reference", "mcp_list_tools", "mcp_approval_request", "program"}
)
ECHOED: dict[str, Json] = {"instructions": None, "tools": [], "text": None, "previous_response_id": None}
_MEDIA = ("input_image", "input_file", "input_audio", "input_video", "computer_screenshot")


class Responses(Dialect):
    route = "responses"
    path = "/v1/responses"
    input_field = "input"
    text_type = "input_text"
    has_history = True
    history = ResponsesHistory()
    tools = ResponsesTools()
    repeats: ReplyCaching | None = ResponsesRepeats()

    def _check_input(self, body: dict[str, Json]) -> None:
        if body.get("background"):
            message = "A background response cannot be guarded, as it outlives its request. Leave 'background' out."
            raise BadRequest(message, "background_unsupported")
        given = body.get("input")
        if not isinstance(given, str | list | None) or not all(isinstance(item, dict) for item in sequence(given)):
            raise BadRequest("'input' must be a string or a list of objects.")
        if given is None and not (body.get("prompt") or self.needs_providers_history(body)):
            raise BadRequest("'input' is required, unless there is a 'prompt', 'conversation' or previous response.")
        if not isinstance(body.get("previous_response_id"), str | None):
            raise BadRequest("'previous_response_id' must be a string.")
        if body.get("conversation") and not self.conversation(body):
            raise BadRequest("'conversation' must be an id, or an object with one.")

    def _input_parts(self, given: Json) -> list[Part]:
        if not isinstance(given, list):
            return super()._input_parts(given)
        return [Part(("input", index), _role(item), item) for index, item in enumerate(given)]

    def turns(self, parts: Sequence[Part]) -> list[Part]:
        """The conversation's turns. One reply is several items, which make one turn with a list for its value."""
        turns = []
        for is_reply, group in groupby(super().turns(parts), lambda part: part.role == "assistant"):
            items = list(group)
            turns += [Part(items[0].path, "assistant", [item.value for item in items])] if is_reply else items
        return turns

    def slots(self, part: Part) -> Sequence[Slot]:
        if len(part.path) == 1:
            return tool_slots(part.value) if part.path == ("tools",) else super().slots(part)
        slots: list[Slot] = []
        add_slots(slots, part.value, (), part.role)
        return slots

    def message(self, part: Part) -> Message:
        if isinstance(part.value, str):
            return super().message(part)
        items = [mapping(item) for item in sequence(part.value) or [part.value]]
        if part.role != "assistant":
            text = text_of(items[0].get("content") or items[0].get("output"), "\n")
            return Message(part.role, text, (), [string(items[0].get("call_id"))] if part.role == "tool" else ())
        calls = [
            ToolUse(string(item.get("call_id")), tool_name(item), string(item.get("arguments") or item.get("input")))
            for item in items
            if is_client_call(item)
        ]
        text = "".join(text_of(item.get("content"), "") for item in items if "role" in item)
        return Message("assistant", text, calls)

    def media(self, part: Part, note: str) -> Mapping[Path, Json]:
        return {
            path: blank_screenshot() if block["type"] == "computer_screenshot" else {"type": "input_text", "text": note}
            for path, block in find_blocks(part.value, part.path, lambda block: block.get("type") in _MEDIA)
        }

    def seals(self, body: dict[str, Json]) -> Sequence[Seal]:
        items = enumerate(sequence(body.get("input")))
        found = (Seal(token_of(item), ("input", at)) for at, item in items if item.get("type") == "reasoning")
        return [seal for seal in found if seal.token]

    def without_seals(self, body: dict[str, Json], seals: Sequence[Seal]) -> Mapping[Path, Json]:
        """Also removes the ids that a translation made, and those that would ask for the reasoning before them."""
        edits: dict[Path, Json] = {seal.path: REMOVE for seal in seals}
        follows_removed = False
        for at, item in enumerate(sequence(body.get("input"))):
            follows_removed = ("input", at) in edits or (follows_removed and _role(item) == "assistant")
            if item.get("type") in WITH_OPTIONAL_ID and (id := string(item.get("id"))):
                edits |= {("input", at, "id"): REMOVE} if follows_removed or response_key_in(id) else {}
        return edits

    def is_same_reply(self, item: Json, following: Json) -> bool:
        return _role(item) == _role(following) == "assistant"

    def history_token(self, body: dict[str, Json]) -> str | None:
        if not self.needs_providers_history(body):
            return None
        body = self.without_own_replies(body)
        items = reversed(sequence(body.get("input")))
        last: Json = next(filter(_stands_for_history, items), {})
        return string(body.get("previous_response_id")) or token_of(last) or string(last.get("id"))

    def has_answer(self, whole: dict[str, Json]) -> bool:
        return "output" in whole

    def previous_reply_id(self, body: dict[str, Json]) -> str | None:
        if body.get("previous_response_id"):
            return str(body["previous_response_id"])
        last: Json = next((item for item in reversed(sequence(body.get("input"))) if _role(item) == "assistant"), {})
        return compaction_token(last)

    def conversation(self, body: dict[str, Json]) -> str | None:
        given = body.get("conversation")
        return string(given) or string(mapping(given).get("id")) or None

    def needs_providers_history(self, body: dict[str, Json]) -> bool:
        opaque = any(map(_stands_for_history, sequence(body.get("input"))))
        return bool(opaque or own_replies.origin(body).previous or body.get("conversation"))

    def without_own_replies(self, body: dict[str, Json]) -> dict[str, Json]:
        for edits_of in (own_replies.edits_for_upstream, original_ids):
            body = jsonio.patch(body, edits) if (edits := edits_of(body)) else body
        return body

    def echo_filter(self, asked: dict[str, Json], sent: dict[str, Json]) -> Callable[[Batch], Batch] | None:
        own = {key: asked.get(key, unset) for key, unset in ECHOED.items() if sent.get(key) is not asked.get(key)}
        return partial(with_settings, own) if own else None

    def reader(self) -> ResponsesReader:
        return ResponsesReader()

    def writer(self, model: str) -> ResponsesWriter:
        return ResponsesWriter()

    def answer(self, body: dict[str, Json], text: str) -> Json:
        return own_replies.response(body, text)

    def as_stream(self, body: dict[str, Json], whole: Json) -> list[bytes]:
        return own_replies.as_stream(whole)


class Compaction(Responses):
    path = "/v1/responses/compact"
    traffic = Traffic.REPLY_TEXT
    repeats = None


class InputTokens(Responses):
    path = "/v1/responses/input_tokens"
    traffic = Traffic.REQUEST
    is_billed = False
    repeats = None

    def _check_input(self, body: dict[str, Json]) -> None:
        super()._check_input({"input": "", **body})


class StoredResponse(Responses):
    """Fetching a stored response. The server gives the request a body that names the response as the previous one."""

    method = "GET"
    path = "/v1/responses/{id}"
    traffic = Traffic.REPLY_TEXT
    is_billed = False
    repeats = None
    has_history = False

    def reader(self) -> ResponsesReader:
        return ResponsesReader(stored=True)


def _stands_for_history(item: dict[str, Json]) -> bool:
    return item.get("type") == "compaction" or is_reference(item)


def _role(item: dict[str, Json]) -> Role:
    kind = string(item.get("type"))
    if kind in ("message", "") and "role" in item:
        return ROLES.get(string(item["role"]), "user")
    if kind.endswith("_output") or kind == "mcp_approval_response":
        return "tool"
    return "assistant" if kind.endswith("_call") or kind in _MODELS_OWN else "other"
