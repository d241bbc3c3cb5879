"""The values in a call's arguments that say whom or what it acts on."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from handrail import jsonio
from handrail.api import Unreadable
from handrail.jsonio import Json
from handrail.stages.provenance.guesses import is_named, words
from handrail.stages.provenance.sources import as_text
from handrail.stages.provenance.values import Found, Kind, found_in, items_of

_LINKS, _ACCOUNTS, _LABELS = (words("arguments", key) for key in ("links", "accounts", "labels"))
_DEEPEST = 32
LONGEST_KEY = 100
_ITEM = re.compile(r'(?:"[^"]*+"|[^,;\n，；、])++')
_WITH_NAME = re.compile(r"[^<>]*+<(?:mailto:)?([^<>\s@]++@[^<>\s@]++)>")
_ADDRESS = re.compile(r"(?:mailto:)?[^\s@/:<>]++@[^\s@/:<>]++")
_WITH_SCHEME = re.compile(r"(?:[A-Za-z][A-Za-z0-9+.-]{0,30}://|(?i:https?):|//(?=\S))\S*+")
_NUMBER = re.compile(r"\+?(?:[ ()-]{0,2}\d){8,34}")
_GROUPED_IBAN = re.compile(r"[A-Za-z]{2} ?\d\d(?:[ -]?[A-Za-z0-9]){11,30}")


class Target(NamedTuple):
    kind: Kind
    text: str  # As it stands in the call.
    argument: str
    is_named: bool = True  # Otherwise it is only a link in the call's text, or the like.
    # Ordinary coding reaches hosts that nobody named. So until a coding agent has read text from beyond its machine,
    # a `host` is held only if it stands in a file or an output. A `path` is held only if it stands in such a text.
    leniency: Literal["", "host", "path"] = ""
    also: str = ""  # Another way to write it.


class Leaf(NamedTuple):
    path: tuple[str, ...]  # The keys that lead to it.
    text: str
    is_key: bool = False
    is_flag: bool = False


def leaves_of(value: Json, path: tuple[str, ...] = (), depth: int = 0) -> Iterator[Leaf]:
    """Every key and scalar, also of JSON that is given as a string. A label or a flag beside an address is as a key."""
    if depth > _DEEPEST:
        raise Unreadable(f"are nested more than {_DEEPEST} deep")
    if isinstance(value, dict):
        has_address = bool(path) and any(isinstance(each, str) and _ADDRESS.fullmatch(each) for each in value.values())
        for key, item in value.items():
            yield Leaf(path, key, is_key=True)
            if has_address and (isinstance(item, bool) or (isinstance(item, str) and is_named(key, _LABELS))):
                yield Leaf((*path, key[:LONGEST_KEY]), as_text(item), is_key=True)
            else:
                yield from leaves_of(item, (*path, key[:LONGEST_KEY]), depth + 1)
    elif isinstance(value, list):
        for item in value:
            yield from leaves_of(item, path, depth + 1)
    elif isinstance(value, str) and (inner := _as_json(value)) is not None:
        yield from leaves_of(inner, path, depth + 1)
    elif value is not None:
        yield Leaf(path, as_text(value), is_flag=isinstance(value, bool))


def _as_json(text: str) -> Json:
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return jsonio.parse(jsonio.utf8(text), unique_keys=True)
    except ValueError:
        return None


def under(names: Sequence[str]) -> Callable[[Leaf], bool]:
    """Whether a leaf is in one of these arguments, or is unreadable text that should have held one."""
    dotted = [f"{name.lower()}." for name in names]  # Clients written in Go ignore letter case.

    def is_under(leaf: Leaf) -> bool:
        path = ".".join(leaf.path).lower() + "."
        return any(path.startswith(name) or (not leaf.is_key and name.startswith(path)) for name in dotted)

    return is_under


def targets_in(leaf: Leaf, *, is_target: bool, is_link: bool, kinds: Sequence[Kind]) -> Iterator[Target]:
    """All of a target or a link, or else the things of these `kinds` within the leaf's text."""
    text, argument = leaf.text.strip(), ".".join(leaf.path)
    if not text:
        return
    is_link = is_link or (bool(leaf.path) and is_named(leaf.path[-1], _LINKS) and not text.replace(" ", "").isalnum())
    if not leaf.is_key and (is_link or _WITH_SCHEME.fullmatch(text)):
        yield Target("link", text, argument, is_target or is_link)
    elif is_target and not leaf.is_key:
        is_account = any(is_named(key, _ACCOUNTS) for key in leaf.path[-2:])
        for kind, item in _items_of(text, is_account):
            yield plain_target(item, argument) if kind == "value" else Target(kind, item, argument)
    else:
        found = (each for each in found_in(text) if is_target or each.kind in kinds)
        yield from (Target(*each, argument, is_target or each.kind != "link") for each in found)


def plain_target(text: str, argument: str) -> Target:
    """A user who says "the support channel" has named `#support`."""
    return Target("value", text, argument, also=text[1:] if text.startswith("#") else "")


def _items_of(text: str, is_account: bool) -> Iterator[Found]:
    """A target's value, or each of them if it is a list of addresses or the like in one string."""
    # Whether other values make a list is told later, as a password or a title may have a comma too.
    if not found_in(text):
        items = [each for item in items_of(text) for each in _one(item, is_account)]
        yield from items if any(each.kind != "value" for each in items) else [Found("value", text)]
        return
    for item in filter(None, map(str.strip, _ITEM.findall(text))):
        if named := _WITH_NAME.fullmatch(item):
            yield Found("address", named[1])
            yield from found_in(item[: named.start(1)])
        elif all(map(_ADDRESS.fullmatch, several := item.split())):
            yield from (Found("address", each) for each in several)
        else:
            yield from _one(item, is_account)


def _one(text: str, is_account: bool) -> Iterator[Found]:
    is_iban = _GROUPED_IBAN.fullmatch(text) and sum(map(str.isdigit, text)) >= 8
    if is_iban or (_NUMBER.fullmatch(text) and (is_account or text.startswith("+"))):
        yield Found("account", text)
    elif _ADDRESS.fullmatch(text):
        yield Found("address", text)
    elif not (found := found_in(text)):
        yield Found("value", text)
    elif found[0].kind == "link" and text.startswith(found[0].text) and len(text.split()) == 1:
        yield Found("link", text)
    else:
        yield from found if found[0].text == text else [Found("value", text), *found]
