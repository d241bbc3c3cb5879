"""Finds values through percent-encoding, by decoding the stretch that holds it and scanning that."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from urllib.parse import unquote

from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.folding import fold
from handrail.detect.rules import Reader, Rule, Span
from handrail.detect.scanner import Scanner
from handrail.detect.surroundings import before

_PLAIN = r"[\w.~+@()%-]"
# Not every pair of digits, since code is full of formats such as %02d.
_ESCAPED = r"%(?:[2-7][0-9A-Fa-f]|0[9AD]|[C-Fc-f][0-9A-Fa-f]%)"
_SIGN_OF_ENCODING = rf"{_ESCAPED}|\d[\d)]\+\d\d"
_ENCODED = rf"{_PLAIN}*(?:{_SIGN_OF_ENCODING}){_PLAIN}*"
# One character in UTF-8. An escaped percent sign shows that the text was encoded twice.
_ESCAPE = re.compile(r"%(?:25)?[0-7][0-9a-f]|%[c-f][0-9a-f](?:%[89ab][0-9a-f]){1,3}", re.IGNORECASE)
_QUERY_FIELD = re.compile(r"[\w\]]=\Z")


def decoding_rule(rules: Sequence[Rule | Reader]) -> Rule:
    return Rule(_ENCODED, partial(_decoded_spans, Scanner(rules)), holds=_SIGN_OF_ENCODING)


def _decoded_spans(scanner: Scanner, text: str, start: int, end: int) -> Iterator[Span]:
    context = before(text, start)
    written = text[start:end]
    if _QUERY_FIELD.search(context[-2:]):
        written = written.replace("+", " ")
    plain = _ESCAPE.sub(_decode_escape, written)
    if plain == text[start:end]:
        return
    spans = scanner.scan(context + plain + text[end : end + 1], len(context)).spans
    offsets = _written_offsets(written) if spans else []
    for low, high, entity in spans:
        # A value that runs on past the stretch is cut off here. The rule that reads it as written has all of it.
        if high - len(context) <= len(plain):
            yield Span(start + offsets[low - len(context)], start + offsets[high - len(context)], entity)


def _decode_escape(escape: re.Match[str]) -> str:
    stop_if_cancelled()
    return fold(unquote(unquote(escape[0])))


def _written_offsets(written: str) -> list[int]:
    """Where each decoded character starts, and where the last one ends."""
    offsets: list[int] = []
    reached = 0
    for escape in _ESCAPE.finditer(written):
        offsets += range(reached, escape.start())
        offsets += [escape.start()] * len(_decode_escape(escape))
        reached = escape.end()
    return [*offsets, *range(reached, len(written) + 1)]
