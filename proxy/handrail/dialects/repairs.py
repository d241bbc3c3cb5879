"""Edits to the tool calls in a history, and to where their results stand."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from handrail import jsonio
from handrail.dialects.parts import Part, mapping, sequence
from handrail.dialects.tools import Answer, Tools, WireCall
from handrail.dialects.view import View
from handrail.jsonio import Json

_FUNCTIONS = (None, "function", "function_call", "tool_use")  # Other kinds of call have fields that must stay.
_CLIENTS_RESULTS = (None, "function_call_output", "custom_tool_call_output")  # Others may answer a hosted call.


def without_arguments(view: View, piece: Part, is_wanted: Callable[[WireCall], bool]) -> Part:
    """A reply in which the wanted function calls have `{}` for their arguments."""
    tools = view.dialect.tools
    assert tools
    calls = (call for call in _calls_in(tools, piece) if call.item.get("type") in _FUNCTIONS and is_wanted(call))
    emptied = {id(call.item): tools.with_arguments(call, {}) for call in calls}
    older = next((item for item in emptied.values() if "function_call" in item), None)  # Chat's, which is in no list.
    if older:
        return piece._replace(value=piece.value | older)
    return piece._replace(value=_replaced(piece.value, emptied)) if emptied else piece


def repaired(view: View, no_result: str, no_call: str) -> View:
    """The view with each call's result straight after it, and with arguments that parse. A sound one stays as it is.

    `no_result` answers a call that has none, and `no_call` stands in for a result whose call is gone.
    """
    tools, pieces = view.dialect.tools, view.pieces
    assert tools
    unanswered, results = _paired(tools, pieces)
    paired = {at for places in results.values() for at in places}
    calls_are_here = not view.dialect.needs_providers_history(view.body)
    new: list[Part] = []
    for at, piece in enumerate(pieces):
        if piece.role == "assistant":
            new.append(without_arguments(view, piece, _is_malformed))
            given = [pieces[place] for place in results[at]]
            if unanswered[at] or results[at] != list(range(at + 1, at + 1 + len(given))):
                added = tools.results([Answer(call, no_result, True) for call in unanswered[at]])
                ids = [call.id for call in _calls_in(tools, piece)]
                ordered = tools.in_order([*(each.value for each in given), *added], ids)
                given = [Part((), "tool", item) for item in ordered]
            new += given
        elif at not in paired:
            is_orphan = piece.role == "tool" and calls_are_here and piece.value.get("type") in _CLIENTS_RESULTS
            # Its text is left out: as a user's message, a tool's words would count as the user's own.
            new.append(Part((), "user", view.dialect.history.new("user", no_call)) if is_orphan else piece)
    is_sound = len(new) == len(pieces) and all(a is b for a, b in zip(new, pieces, strict=True))
    return view if is_sound else view.with_pieces(new, synthetic=True)


def _paired(tools: Tools, pieces: Sequence[Part]) -> tuple[dict[int, list[WireCall]], dict[int, list[int]]]:
    """By each reply's place: its calls that have no result, and the places of its results."""
    waiting: dict[str, list[tuple[int, WireCall]]] = defaultdict(list)  # Ids can repeat. The latest reply is last.
    unanswered: dict[int, list[WireCall]] = defaultdict(list)
    results: dict[int, list[int]] = defaultdict(list)
    for at, piece in enumerate(pieces):
        for call in _calls_in(tools, piece) if piece.role == "assistant" else ():
            waiting[call.id].append((at, call))
        for id, _ in tools.results_in(piece.value) if piece.role == "tool" else ():
            if waiting[id]:
                results[waiting[id].pop()[0]].append(at)
    for at, call in (each for calls in waiting.values() for each in calls):
        unanswered[at].append(call)
    return unanswered, results


def _calls_in(tools: Tools, piece: Part) -> list[WireCall]:
    return tools.calls_in(sequence(piece.value) or [piece.value])


def _is_malformed(call: WireCall) -> bool:
    return not isinstance(jsonio.parse_leniently(call.arguments), dict)


def _replaced(value: Json, new_by_id: dict[int, Json]) -> Json:
    """A reply's items or message, with these of its calls replaced."""
    if isinstance(value, list):
        return [new_by_id.get(id(each), each) for each in value]
    return {key: _replaced(each, new_by_id) if sequence(each) else each for key, each in mapping(value).items()}
