"""The rules around a name model: what its labels mean, and which matches cannot be names."""

import re
from collections.abc import Iterator

from handrail.detect.rules import Span

ENTITIES = ("PERSON", "LOCATION", "ORGANIZATION")
HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
ACCENTS = "\u0300-\u036f"  # In decomposed text, each is a character of its own.
LATIN = "A-Za-zÀ-ÖØ-öø-ɏ"
HAS_HAN = re.compile(f"[{HAN}]")

_LABELS = {
    **dict.fromkeys(("PER", "PERSON", "NAME", "PRIVATE_PERSON", "FIRSTNAME", "GIVENNAME", "SURNAME"), "PERSON"),
    **dict.fromkeys(("LOC", "LOCATION", "GPE", "FAC", "CITY", "ADDRESS", "PRIVATE_ADDRESS"), "LOCATION"),
    **dict.fromkeys(("ORG", "ORGANIZATION", "COMPANY"), "ORGANIZATION"),
}
_EDGES = re.compile(rf"[\W_]*(.*?[{ACCENTS}]*)(?: ?['’]s)?[\W_]{{0,8}}", re.DOTALL)
_SEPARATE = re.compile(r"[^\n\r\t,;，；、|\"]+")
_JOINED_BEFORE = re.compile(r"(?:[A-Za-z0-9\\$]|[A-Za-z0-9]_|[a-z]\.|::)\Z")
_JOINED_AFTER = re.compile(r"_*[A-Za-z0-9]|\(\)|\.[a-z_]{2}|::")
_DOUBLE_BARREL = re.compile(r"-[A-Z][a-zß-ÿ]+\b")


def entity_of(label: str) -> str | None:
    """Our entity for a label of a model, since every model has its own labels."""
    return _LABELS.get(label.upper())


def plausible(text: str, span: Span, *, chinese: bool, in_code: bool) -> Iterator[Span]:
    """The parts of a model's match that can be names, without punctuation at their edges."""
    for piece in _SEPARATE.finditer(text, span.start, span.end):
        edges = _EDGES.fullmatch(text, *piece.span())
        assert edges
        name, (start, end) = edges[1], edges.span(1)
        if chinese:
            is_name = bool(HAS_HAN.search(name))
        else:
            has_one_case = name.islower() or (name.isupper() and " " not in name)
            is_name = sum(map(str.isalpha, name)) > 1 and not (HAS_HAN.search(name) or (in_code and has_one_case))
        if is_name and (chinese or not _is_identifier(text, start, end)):
            barrel = _DOUBLE_BARREL.match(text, end) if span.entity == "PERSON" and not chinese else None
            yield Span(start, barrel.end() if barrel else end, span.entity)


def _is_identifier(text: str, start: int, end: int) -> bool:
    name, before = text[start:end], text[max(0, start - 2) : start]
    is_joined = before not in ("\\n", "\\r", "\\t") and _JOINED_BEFORE.search(before)
    return "_" in name or (" " not in name and bool(is_joined or _JOINED_AFTER.match(text, end)))
