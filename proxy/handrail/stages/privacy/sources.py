"""Reads a hit in the light of where it stands, so that restoring can later write it as it was."""

from collections.abc import Iterator, Sequence

from handrail import jsonio
from handrail.detect.entities import INERT
from handrail.detect.reading import Hit, Reading
from handrail.detect.rules import Span
from handrail.detect.structure.margins import lines_of
from handrail.stages.privacy import json_strings
from handrail.stages.privacy.links import Links

Facts = list[tuple[str, str]]  # The kind and the detail of each Origin.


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
    return [("escaped", "")] if json_strings.depth_at(text, hit.start, in_string=hit.in_json_string) else []


def hosts_of(reading: Reading, spans: Sequence[Span]) -> Iterator[tuple[str, str]]:
    """Each value that stands in a link, and the link's host."""
    if links := Links(reading.plain):
        for span in spans:
            if span.entity != INERT and (host := links.host_at(span.start)):
                yield from ((hit.value, host.lower()) for hit in reading.hits([span]))
