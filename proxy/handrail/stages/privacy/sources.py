"""Reads a hit in the light of where it stands, so that restoring can later write it as it was."""

import re
from collections.abc import Iterator, Sequence

from handrail import jsonio
from handrail.detect.entities import INERT
from handrail.detect.reading import Hit, Reading, apply_edits
from handrail.detect.rules import Span
from handrail.detect.structure.margins import lines_of
from handrail.stages.privacy import json_strings
from handrail.stages.privacy.links import Links

Facts = list[tuple[str, str]]  # The kind and the detail of each Origin.

_OPENS_STRING = re.compile(r'[=:(]\s*"\Z')


def line_by_line(plain: str, spans: Sequence[Span]) -> Sequence[Span]:
    """The spans, with a block of lines cut into them. Line numbers and the marks of a patch then stay outside."""
    if not any(plain.count("\n", start, end) > 1 for start, end, _ in spans):
        return spans
    return [
        Span(*line, entity)
        for start, end, entity in spans
        for line in (lines_of(plain, start, end) if plain.count("\n", start, end) > 1 else [(start, end)])
    ]


def decoded(hit: Hit, text: str) -> Hit:
    """The hit without the escapes of JSON that is inside other text, or inside a string of other JSON."""
    levels = json_strings.depth_at(text, hit.start, in_string=hit.in_json_string) - hit.in_json_string
    for _ in range(levels):
        value = jsonio.parse_leniently(f'"{hit.value}"')
        hit = hit._replace(written=hit.value, value=hit.value if value == f'"{hit.value}"' else value)
    return hit


def facts_about(hit: Hit, text: str) -> Facts:
    if hit.json_number:
        return [("number", json_strings.key_before(text, hit.start))]
    if hit.value.isdigit():
        return [("string", "")] if hit.in_json_string else []
    if json_strings.depth_at(text, hit.start, in_string=hit.in_json_string):
        return [("escaped", "")]
    return [("literal", _quote_of_literal(hit, text))]


def has_facts(hit: Hit) -> bool:
    return "\\" in hit.value or "''" in hit.value or '""' in hit.value or hit.value.isdigit()


def _quote_of_literal(hit: Hit, text: str) -> str:
    """How the literal that the hit fills writes its own quote. Empty if the hit has no escapes that are sure."""
    quote = text[hit.end : hit.end + 1]
    if quote not in ("'", '"') or not text.endswith(quote, 0, hit.start):
        return ""
    if quote * 2 in hit.value and quote not in hit.value.replace(quote * 2, ""):
        return quote * 2
    return '\\"' if _OPENS_STRING.search(text[max(0, hit.start - 8) : hit.start]) else ""


def out_of_literal(text: str, escaped_quote: str) -> str:
    """What a literal of source code, SQL, YAML or CSV stands for."""
    if escaped_quote != '\\"':
        return text.replace(escaped_quote, escaped_quote[0])
    plain = jsonio.parse_leniently(literal := f'"{text}"')
    return plain if plain != literal and plain.isprintable() else text


def hosts_of(reading: Reading, spans: Sequence[Span]) -> Iterator[tuple[str, str]]:
    """Each value that stands in a link, and the link's host."""
    if not Links(plain := reading.plain):
        return
    # As the model will see it. A space in a value ends a link, but its placeholder does not.
    values = line_by_line(plain, [span for span in spans if span.entity != INERT])
    links = Links(apply_edits(plain, [(start, end, "_" * (end - start)) for start, end, _ in values]))
    for span in values:
        for host in links.hosts_at(span.start, plain):
            yield from ((hit.value, host.lower()) for hit in reading.hits([span]))
