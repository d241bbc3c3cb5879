"""One Responses stream from the streams of several turns."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from handrail.dialects.parts import mapping, sequence, string
from handrail.dialects.responses.items import is_client_call, tool_name
from handrail.dialects.responses.own_replies import ending_type, item_events
from handrail.dialects.responses.reader import ENDINGS
from handrail.jsonio import Json

_ARGUMENT_EVENTS = ("response.function_call_arguments.", "response.custom_tool_call_input.")


class ItemIds:
    """Keeps the ids of a reply's items unique, although some servers give every response the same ones."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self.turn = 0

    def unique(self, holder: Json, key: str = "id") -> Json:
        id = string(holder.get(key))
        return {**holder, key: f"{id}_{self.turn}"} if id in self._taken else holder

    def end_turn(self, items: Iterable[Json]) -> None:
        self._taken.update(filter(None, (string(item.get("id")) for item in items if not is_client_call(item))))
        self.turn += 1


class ResponsesSplice:
    def __init__(self) -> None:
        self._ids = ItemIds()
        self._count = 0
        self._next_number = 0
        self._begin_turn()

    def _begin_turn(self) -> None:
        self._response: dict[str, Json] = {}
        self._done: list[Json] = []
        self._indexes: dict[int, int] = {}
        self._call_names: set[str | int] = set()  # The ids and indexes by which events refer to calls.
        self._announced: list[str] = []
        self._arguments: dict[str, list[str]] = defaultdict(list)  # By the last word of the event's type.

    def feed(self, data: Json) -> Sequence[Json]:
        kind, index = string(data.get("type")), data.get("output_index")
        if response := mapping(data.get("response")):
            self._response = response
            if kind in ENDINGS or self._ids.turn:
                return ()
            return self._numbered({**data, "response": {**response, "output": []}} if response.get("output") else data)
        item = mapping(data.get("item"))
        if item and kind.endswith(".done"):
            self._done.append(item)
        if self._belongs_to_call(kind, data, item):
            return ()
        if item and kind.endswith(".added"):
            self._indexes[index if isinstance(index, int) else -1] = self._count
            self._count += 1
        if self._ids.turn:
            data = {**data, "item": self._ids.unique(item)} if item else self._ids.unique(data, "item_id")
        moved = isinstance(index, int) and self._indexes.get(index, index) != index
        return self._numbered({**data, "output_index": self._indexes[index]} if moved else data)

    def _belongs_to_call(self, kind: str, data: Json, item: dict[str, Json]) -> bool:
        if kind.startswith(_ARGUMENT_EVENTS):
            text = data.get("delta") or data.get("arguments") or data.get("input")
            self._arguments[kind.rpartition(".")[2]].append(string(text))
            return True
        if not (item or self._call_names):
            return False
        given = (item.get("id"), item.get("call_id"), data.get("item_id"), data.get("output_index"))
        names = [name for name in given if isinstance(name, str | int) and name != ""]
        if is_client_call(item):
            self._call_names.update(names)
            self._announced += [tool_name(item)] if kind.endswith(".added") else []
            return True
        return not item and not self._call_names.isdisjoint(names)

    def _numbered(self, data: Json) -> Sequence[Json]:
        number, self._next_number = self._next_number, self._next_number + 1
        return [data if data.get("sequence_number", number) == number else {**data, "sequence_number": number}]

    def end_turn(self) -> tuple[Json, bool]:
        # Some servers leave the last event's output empty, as the items have all been sent.
        output = sequence(self._response.get("output")) or self._done
        calls = list(filter(is_client_call, output))
        written = "".join(string(call.get("arguments") or call.get("input")) for call in calls)
        is_unambiguous = (
            list(map(_call_fields, filter(is_client_call, self._done))) in ([], list(map(_call_fields, calls)))
            and self._announced in ([], list(map(tool_name, calls)))
            and all("".join(pieces) == written for pieces in self._arguments.values())
        )
        whole = {**self._response, "output": output}
        self._ids.end_turn(output)
        self._begin_turn()
        return whole, is_unambiguous

    def insert(self, block: Json) -> Sequence[Json]:
        self._count += 1
        events = ({**event, "sequence_number": 0} for event in item_events(block, self._count - 1))
        return [each for event in events for each in self._numbered(event)]

    def ending(self, joined: Json) -> Sequence[Json]:
        calls = enumerate(filter(is_client_call, joined["output"]), self._count)
        events = [event for index, call in calls for event in item_events(call, index)]
        events.append({"type": ending_type(joined), "response": joined})
        return [{**event, "sequence_number": number} for number, event in enumerate(events, self._next_number)]


def _call_fields(call: dict[str, Json]) -> list[Json]:
    return [call.get(key) for key in ("type", "name", "arguments", "input", "action", "actions", "operation")]
