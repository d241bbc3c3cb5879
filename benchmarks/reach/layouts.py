"""Tables written out in each record format, with their labels in each usual spelling."""

import json
import re
import unicodedata
from pathlib import Path
from random import Random

from jinja2 import Environment, StrictUndefined

from benchmarks.reach.samples import CONTROLS, MARKS, read_yaml

SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss", "ł": "l"})


def spelled(label: str, style: str) -> str:
    if style == "spaced":
        return label[0].upper() + label[1:]
    words = re.findall(r"\w+", label.lower())
    plain = [re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", each.translate(SPELLED_OUT))) for each in words]
    if "".join(plain).isascii():  # Programmers drop the accents of Latin letters.
        words = plain
    return {
        "snake": "_".join(words),
        "upper": "_".join(words).upper(),
        "kebab": "-".join(words),
        "camel": words[0] + "".join(map(str.title, words[1:])),
        "pascal": "".join(map(str.title, words)),
    }[style]


def _width(cell: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in cell if each not in MARKS)


def _padded(row: list[str], widths: list[int]) -> list[str]:
    return [cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]


def _quoted(cell: str, quote: str) -> str:
    return quote + cell.replace(quote, quote * 2) + quote


class Layouts:
    spellings = ("spaced", "spaced", "snake", "snake", "camel", "pascal", "upper", "kebab")

    def __init__(self, folder: Path) -> None:
        jinja = Environment(undefined=StrictUndefined)
        jinja.filters.update(
            json=lambda value, **options: json.dumps(value, ensure_ascii=False, **options),
            padded=_padded,
            quoted=_quoted,
            csv=lambda row, by: by.join(_quoted(cell, '"') if by in cell or '"' in cell else cell for cell in row),
            sql=lambda row: ", ".join(cell if cell.isdigit() else _quoted(cell, "'") for cell in row),
            names=lambda row: ", ".join(cell if cell.isidentifier() else _quoted(cell, '"') for cell in row),
        )
        self.formats = {
            name: [jinja.from_string(each.translate(CONTROLS)) for each in templates]
            for name, templates in read_yaml(folder / "layouts.yaml").items()
        }

    def write(self, name: str, header: list[str], rows: list[list[str]], table: str, random: Random) -> str:
        widths = [max(map(_width, column)) for column in zip(header, *rows, strict=True)]
        records = [dict(zip(header, row, strict=True)) for row in rows]
        rules = ["-" * width for width in widths]
        template = random.choice(self.formats[name])
        return template.render(header=header, rows=rows, records=records, widths=widths, rules=rules, table=table)

    def any(self, header: list[str], rows: list[list[str]], table: str, random: Random) -> str:
        return self.write(random.choice(list(self.formats)), header, rows, table, random)
