"""Sets with nothing to hide: real source code, and tables of things."""

import sysconfig
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from random import Random

from benchmarks.reach.layouts import Layouts, spelled
from benchmarks.reach.samples import Sample, read_yaml
from benchmarks.reach.values import shaped
from benchmarks.reach.wrappings import as_sent

ROWS = 8
SUFFIXES = {".py", ".js", ".ts", ".go", ".rs", ".java", ".kt", ".c", ".h", ".cpp", ".cs", ".rb", ".php", ".pm", ".sh"}


def default_code(folder: Path) -> list[Path]:
    listed = read_yaml(folder / "code.yaml")
    paths = [Path(sysconfig.get_path("stdlib")) / name for name in listed["standard library"]]
    for name in listed["packages"]:
        package, _, part = name.partition("/")
        paths.append(Path(find_spec(package).origin).parent / part)
    return paths


def source_code(paths: Sequence[Path]) -> Iterator[Sample]:
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.suffix in SUFFIXES and file.is_file() and (content := file.read_bytes()):
                yield Sample(content.decode(errors="replace"), str(file.relative_to(path.parent)), size=len(content))


def tables(folder: Path, layouts: Layouts, random: Random, repeats: int) -> Iterator[Sample]:
    for table, columns in read_yaml(folder / "tables.yaml").items():
        for name in list(layouts.formats) * repeats:
            labels, style = random.sample(list(columns), len(columns)), random.choice(layouts.spellings)
            rows = [[shaped(columns[label], random) for label in labels] for _ in range(ROWS)]
            text = layouts.write(name, [spelled(label, style) for label in labels], rows, table, random)
            yield as_sent(text, table, random, ROWS * len(labels))
