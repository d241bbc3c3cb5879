"""A request as passages to judge, and the request without those that were flagged."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from propcache import cached_property

from handrail import jsonio
from handrail.api import Call, Part, Role, Slot, View, strings
from handrail.fingerprint import size_and_fingerprint
from handrail.jsonio import REMOVE, Json, Path
from handrail.stages.screening.escapes import unescaped

NOTE = "[This message was removed by policy.]"

_PROSE = re.compile(r"\S\s+\S|[^\x00-\x7f]")
_LABELS = ("name", "status", "phase", "detail", "media_type", "format", "url", "image_url", "file_url", "cache_control")


def is_prose(text: str) -> bool:
    """Whether the text reads as words, unlike an id, a setting or a URL."""
    return bool(_PROSE.search(text))


def texts_to_judge(given: Iterable[str], tools_called: Sequence[str]) -> list[str]:
    """The texts to judge. They are the same for a reply and the message it becomes, so one verdict serves both."""
    texts = [unescaped(text) for text in given if text.strip() and text != NOTE]
    return [*texts, f"(Tools called: {', '.join(tools_called)})"] if tools_called else texts


@dataclass(eq=False)
class Passage:
    """A message, a tool's result or definition, or another field. One with a known `fingerprint` is not read again."""

    view: View
    part: Part
    roles: Collection[str]  # Whose words count.
    is_new: bool
    index: int | None = None  # Among the view's pieces, if it is one.

    @property
    def role(self) -> Role:
        """The role to judge it as. A provider's own tools leave their results in the assistant's message."""
        return self.part.role if self.part.role in self.roles else "tool"

    @property
    def fingerprint(self) -> bytes:
        return size_and_fingerprint((self.view.dialect.route, self.part.role, self.part.value))[1]

    @cached_property
    def texts(self) -> list[str]:
        calls = self.view.message(self.part).tool_calls if self.role == "assistant" else ()
        return texts_to_judge((slot.text for slot in self._slots(self.part)), [call.name for call in calls])

    def withheld(self) -> Json:
        """The part's value, with a note for its words. Ids stay, so that each call keeps its result."""
        part = self.part
        if self.index is not None and part.role == self.role != "other":
            part = part._replace(value=self.view.dialect.history.withheld(part, NOTE))
        edits = {slot.signed_block or slot.path: _blank(slot) for slot in self._slots(part) if slot.text}
        return jsonio.patch(part.value, edits) if edits else part.value

    def _slots(self, part: Part) -> list[Slot]:
        slots = (slot for slot in self.view.dialect.slots(part) if slot.role in self.roles)
        return [slot for slot in slots if not (slot.path and slot.path[-1] in _LABELS) or is_prose(slot.text)]


class _Setting(Passage):
    """A passage outside the messages. Its part's value holds its prose, by path in the body."""

    def _slots(self, part: Part) -> list[Slot]:
        return [Slot((path,), part.role, text) for path, text in part.value.items()]


def passages_of(view: View, roles: Collection[str]) -> list[Passage]:
    new = _newest(view)
    passages = [
        Passage(view, piece, roles, index in new, index)
        for index, piece in enumerate(view.pieces)
        if piece.role in roles or (piece.role == "assistant" and "tool" in roles)
    ]
    for part in view.parts:
        if part.role == "system" and part.role in roles and part.path[0] != view.dialect.history.field:
            passages.append(Passage(view, part, roles, not view.answered))
        elif part.role in roles and part.path[0] != view.dialect.history.field:
            passages += (_Setting(view, each, roles, not view.answered) for each in _settings(view, part))
    return passages


def without_flagged(call: Call, flagged: Sequence[Passage]) -> Call:
    pieces = list(call.view.pieces)
    edits: dict[Path, Json] = {}
    for passage in flagged:
        if passage.index is not None:
            pieces[passage.index] = passage.part._replace(value=passage.withheld())
        else:
            edits |= passage.withheld() if isinstance(passage, _Setting) else {passage.part.path: passage.withheld()}
    if any(passage.index is not None for passage in flagged):
        call = call._replace(view=call.view.with_pieces(pieces), raw=None)
    return call.edited(edits)


def _newest(view: View) -> Collection[int]:
    """The indexes of the new pieces. Not of messages: one may hold a refused result and the user's next words."""
    roles = [piece.role for piece in view.pieces]
    if not view.dialect.has_history:
        return range(len(roles))
    turns = [at for at, role in enumerate(roles) if role not in ("system", "other")]
    new = set() if view.answered else set(range(len(roles))).difference(turns)
    if turns and roles[turns[-1]] == "tool":
        answer = max((at for at in turns if roles[at] == "assistant"), default=-1)
        return new.union(at for at in turns if at > answer and roles[at] == "tool")
    return new.union(turns[-1:])


def _settings(view: View, part: Part) -> Iterator[Part]:
    """A field's prose, with a part for each item of a list, so that one flagged tool does not blank the others."""
    items: dict[Path, dict[Path, str]] = {}
    for slot in view.dialect.slots(part):
        for path, text in strings(_value_of(slot), (*part.path, *slot.path)):
            if is_prose(text):
                items.setdefault(path[:2] if isinstance(part.value, list) else part.path, {})[path] = text
    return (Part(path, part.role, prose) for path, prose in items.items())


def _value_of(slot: Slot) -> Json:
    return jsonio.loads(jsonio.utf8(slot.text)) if slot.form == "tree" else slot.text


def _blank(slot: Slot) -> Json:
    if slot.signed_block:
        return REMOVE
    if slot.form != "tree":
        return "{}" if slot.form == "json" else NOTE
    return {} if slot.path[-1:] in (("arguments",), ("input",)) else _without_prose(_value_of(slot))


def _without_prose(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _without_prose(item) for key, item in value.items() if not is_prose(key)}
    if isinstance(value, list):
        return list(map(_without_prose, value))
    return NOTE if isinstance(value, str) and is_prose(value) else value
