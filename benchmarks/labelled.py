"""Labelled texts: JSON lines of `text`, and `spans` of `start`, `end` (in code points) and `type`."""

import json
from pathlib import Path
from typing import NamedTuple

from handrail.detect.rules import Span

# Other sets' names for our entities.
_SYNONYMS = {"PER": "PERSON", "LOC": "LOCATION", "GPE": "LOCATION", "ORG": "ORGANIZATION"}


class Row(NamedTuple):
    text: str
    spans: list[Span]


def read(path: Path) -> list[Row]:
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        raise SystemExit(f"{path} cannot be read as UTF-8: {error}") from None
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            rows += [_row(json.loads(line))] if line.strip() else []
        except ValueError as error:
            raise SystemExit(f"{path}:{number}: {error}") from None
    if not rows:
        raise SystemExit(f"{path} has no texts.")
    return rows


def _row(fields: object) -> Row:
    if not isinstance(fields, dict) or not isinstance(text := fields.get("text"), str):
        raise ValueError('must be an object with a string under "text"')
    if not isinstance(listed := fields.get("spans", []), list):
        raise ValueError('"spans" must be a list')
    spans = []
    for span in listed:
        match span:
            case {"start": int(start), "end": int(end), "type": str(kind)} if 0 <= start < end <= len(text):
                spans.append(Span(start, end, _SYNONYMS.get(kind.upper(), kind.upper())))
            case _:
                raise ValueError('each span needs a "type", and a "start" and an "end" within the text')
    return Row(text, sorted(spans))
