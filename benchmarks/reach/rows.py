"""The rows of the table: each one's set, measure and target."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.reach import credentials, harmless, people
from benchmarks.reach.layouts import Layouts
from benchmarks.reach.phones import phones
from benchmarks.reach.samples import Sample
from benchmarks.reach.scoring import HIDDEN, HITS_A_MB, HITS_IN_CELLS, TOUCHED, Measure

SECRETS = {
    "env": "env files",
    "yaml": "YAML",
    "json": "JSON",
    "toml": "TOML",
    "ini": "INI",
    "xml": "XML",
    "docker": "Dockerfiles",
    "code": "source code",
    "commands": "command lines",
    "connections": "connection strings",
    "http": "HTTP traces",
    "notes": "notes",
}


class Row(NamedTuple):
    title: str
    measure: Measure
    target: float
    samples: list[Sample]


def make_rows(folder: Path, seed: int, code: Sequence[Path]) -> list[Row]:
    random = Random(seed)
    layouts, languages = Layouts(folder), people.read_languages(folder, random)
    planted = [
        *(
            (f"Secrets in {title}", 95, credentials.labelled(folder / f"secrets/{name}.txt", random, 10))
            for name, title in SECRETS.items()
        ),
        ("Vendors' tokens, unlabelled", 95, credentials.vendor_tokens(folder, random, 4)),
        *((f"Records in {name}", 97, people.tables(name, languages, layouts, random, 10)) for name in layouts.formats),
        ("Records in vCards", 97, people.vcards(folder, languages, random)),
        ("Id numbers after a label", 98, people.id_numbers(languages, layouts, random, 2)),
        ("Phones of every region", 98.5, phones(folder, layouts, random, 2)),
    ]
    rows = [Row(title, HIDDEN, target, list(samples)) for title, target, samples in planted]
    return [
        *rows,
        Row("False hits a MB of source code", HITS_A_MB, 1, list(harmless.source_code(code))),
        Row("False hits in 1,000 harmless cells", HITS_IN_CELLS, 1, list(harmless.tables(folder, layouts, random, 3))),
        Row("Look-alikes masked", TOUCHED, 2, credentials.look_alikes(folder, random, 3)),
        Row("Texts masked beyond the value", TOUCHED, 2, [sample for row in rows for sample in row.samples]),
    ]
