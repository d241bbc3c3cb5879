"""The columns of a table, and what their headers say about the cells below."""

from collections.abc import Sequence

from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.scanner import Span
from handrail.detect.structure.syntax import Syntax
from handrail.detect.structure.values import ENTITIES, judged
from handrail.detect.structure.vocabulary import Kind, is_about_person, is_label, kind_of

Cell = tuple[int, int]

_LONGEST_HEADER = 64


class Columns:
    def __init__(self, headers: Sequence[str]) -> None:
        kinds = [kind_of(each) if len(each) <= _LONGEST_HEADER else None for each in headers]
        self.count = len(headers)
        self.labelled = [(at, kind) for at, kind in enumerate(kinds) if kind in ENTITIES and kind]
        # A product's `supplier_phone` says nothing about its name.
        own = [
            kind
            for kind, header in zip(kinds, headers, strict=True)
            if kind is Kind.PERSON or (kind and is_label(header))
        ]
        self._is_about_people = is_about_person(own)
        self._addresses = [at for at, kind in self.labelled if kind is Kind.ADDRESS]

    def spans(self, text: str, cells: Sequence[Cell], syntax: Syntax = Syntax.CELL) -> list[Span]:
        stop_if_cancelled()
        if not self._is_about_people:
            addresses = (cells[at] for at in self._addresses if at < len(cells))
            self._is_about_people = any(judged(Kind.ADDRESS, text, *cell, syntax) for cell in addresses)
        spans: list[Span] = []
        for at, kind in self.labelled:
            if at < len(cells) and (kind is not Kind.NAME or self._is_about_people):
                spans += judged(kind, text, *cells[at], syntax)
        return spans
