"""The columns of a table, and what their headers say about the cells below."""

import re
from collections.abc import Sequence

from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.rules import Span
from handrail.detect.structure.syntax import Syntax
from handrail.detect.structure.values import ENTITIES, judged
from handrail.detect.structure.vocabulary import Kind, is_about_person, is_device, is_label, is_prose, kind_of

Cell = tuple[int, int]

_LONGEST_HEADER = 64
_PATIENCE = 2
_NUMBERS = (Kind.PHONE, Kind.ID, Kind.SSN, Kind.CARD, Kind.BIRTH, Kind.GOODS)
_FILE_OR_CALL = re.compile(r"\d\.[a-z]{1,4}$|^\d+\.\d|[a-z_]\([a-z_]*\)[;:]?$|^[#*/]")


def _is_header(text: str) -> bool:
    return len(text) <= _LONGEST_HEADER and not _FILE_OR_CALL.search(text) and (is_label(text) or not is_prose(text))


class Columns:
    def __init__(self, headers: Sequence[str]) -> None:
        kinds = [kind_of(each) if _is_header(each) else None for each in headers]
        if Kind.PHONE in kinds and any(map(is_device, headers)):
            kinds = [None if kind is Kind.PHONE else kind for kind in kinds]
        # Under `pass` alone, a number or a plain word is a test's result.
        kinds = [Kind.SECRET if header.lower() == "pass" else kind for kind, header in zip(kinds, headers, strict=True)]
        self._rows_without_values = 0
        self.count = len(headers)
        self.labelled = [(at, kind) for at, kind in enumerate(kinds) if kind in ENTITIES and kind]
        # A product's `supplier_phone` says nothing about its name.
        own = [
            kind
            for kind, header in zip(kinds, headers, strict=True)
            if kind is Kind.PERSON or (kind and is_label(header))
        ]
        self.known = len(own)
        self._is_about_people = is_about_person(own)
        self._addresses = [at for at, kind in self.labelled if kind is Kind.ADDRESS]

    def keep_numbers_only(self) -> None:
        """For a line that may be no header. Under it, words could be anything, while such numbers could not."""
        self.labelled = [(at, kind) for at, kind in self.labelled if kind in _NUMBERS]

    def spans(self, text: str, cells: Sequence[Cell], syntax: Syntax = Syntax.CELL) -> list[Span]:
        stop_if_cancelled()
        if not self._is_about_people:
            addresses = (cells[at] for at in self._addresses if at < len(cells))
            self._is_about_people = any(judged(Kind.ADDRESS, text, *cell, syntax) for cell in addresses)
        spans: list[Span] = []
        for at, kind in self.labelled:
            if at < len(cells) and (kind is not Kind.NAME or self._is_about_people):
                spans += judged(kind, text, *cells[at], syntax)
        self._rows_without_values += not spans
        if self._rows_without_values > _PATIENCE and all(kind is Kind.GOODS for _, kind in self.labelled):
            self.labelled = []  # Its numbers are short, so a stream need not wait for the rest.
        return spans
