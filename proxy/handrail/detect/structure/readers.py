"""The readers that a set of entities needs."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import lru_cache, partial

from handrail.detect.blobs import is_label_in_blob
from handrail.detect.rules import HARMLESS, Found, Reader
from handrail.detect.source import Source
from handrail.detect.structure import commands, fields, html_tables, manifests, tables, tuples, vcards
from handrail.detect.structure.anchors import labels_for
from handrail.detect.structure.syntax import Syntax
from handrail.detect.structure.values import ENTITIES, judged
from handrail.detect.structure.vocabulary import Kind


@lru_cache(8)
def readers_for(entities: frozenset[str]) -> list[Reader]:
    if entities.isdisjoint(ENTITIES.values()):
        return []
    entities |= {HARMLESS}
    kinds = [kind for kind, entity in ENTITIES.items() if entity in entities]
    labels = labels_for(kinds)
    readers = [*fields.readers(labels), tables.reader(labels), tuples.READER, html_tables.READER, vcards.READER]
    if "SECRET" in entities:
        readers += [*commands.READERS, manifests.READER]
    return [replace(each, read=partial(_only, entities, each.read)) for each in readers]


def _only(
    entities: Collection[str], read: Callable[[Source, int, int], Found], source: Source, start: int, end: int
) -> Found:
    if is_label_in_blob(source, start, end):
        return Found()
    found = read(source, start, end)
    return found._replace(spans=[span for span in found.spans if span.entity in entities]) if found.spans else found


def _date_after(source: Source, start: int, end: int) -> Found:
    return Found(judged(Kind.BIRTH, source.text, end, source.line_end(end, 40), Syntax.LOOSE))


# The default set leaves this out, as it is more often history than a customer's record.
BORN_ON = Reader(r"\b[Bb]orn (?:on )?(?:the )?|生于", _date_after)
