"""The rules around a name model: names that a label gives away, and matches that cannot be names."""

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
# In JSON the quotes have been read as line breaks.
_LABELLED = re.compile(
    r"(?i:(?<![a-z])(?:(?:full|first|last|given|family|middle|customer|patient|employee|recipient|legal|real)[_-]?|sur)name)"
    rf"""[\n"']? ?[:=] ?[\n"']([{LATIN}{HAN}][{LATIN}{HAN}·. -]{{1,40}})(?=[\n"'])"""
    rf"""|(?:姓名|联系人|聯絡人|收件人|收货人|寄件人|负责人|户名)[\n"']? ?[:：] ?[\n"']?([{HAN}]{{2,4}})(?![{HAN}])"""
)
_DUMMIES = re.compile(r"(?i:.*name|string|str|text|unknown|none|null|test|required)|.*(?:姓名|必填|未知|信息|输入).*")


def entity_of(label: str) -> str | None:
    """Our entity for a label of a model, since every model has its own labels."""
    return _LABELS.get(label.upper())


def labelled_names(text: str) -> Iterator[Span]:
    """Names after a label such as `first_name`. Outside a sentence, a model takes Hope or 高峰 for a plain word."""
    for match in _LABELLED.finditer(text):
        if not _DUMMIES.fullmatch(name := match[match.lastindex or 0].rstrip()):
            start = match.start(match.lastindex or 0)
            yield Span(start, start + len(name), "PERSON")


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
