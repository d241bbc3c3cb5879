"""Handrail and its peers, each as a function from texts to their hits."""

import json
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.reach.scoring import Hit
from benchmarks.stock import MODELS, Stock
from handrail.policy import preview
from handrail.policy.loading import Source

Found = list[list[Hit]]


class Peer(NamedTuple):
    find: Callable[[Sequence[str]], Found] | None  # None if it is not installed.
    note: str = ""


def handrail(texts: Sequence[str]) -> Found:
    policy = Source().load()
    return [[Hit(**span) for span in preview.spans(policy, text)] for text in texts]


def gitleaks(texts: Sequence[str]) -> Found:
    found: Found = [[] for _ in texts]
    with _as_files(texts) as folder, TemporaryDirectory() as reports:
        report = Path(reports, "report.json")
        options = ["--no-banner", "--log-level=error", "--exit-code=0", "--report-format=json"]
        subprocess.run(["gitleaks", "dir", *options, f"--report-path={report}", folder], check=True)
        for leak in json.loads(report.read_bytes()):
            index = int(Path(leak["File"]).stem)
            found[index] += _places(leak["Secret"], texts[index])
    return found


def detect_secrets(texts: Sequence[str]) -> Found:
    from detect_secrets.core.scan import scan_file
    from detect_secrets.settings import default_settings

    with _as_files(texts) as folder, default_settings() as settings:
        # With this filter on, it would send what it finds to the vendors.
        settings.disable_filters("detect_secrets.filters.common.is_ignored_due_to_verification_policies")
        return [
            [hit for each in scan_file(f"{folder}/{index}.txt") for hit in _places(each.secret_value, text)]
            for index, text in enumerate(texts)
        ]


def presidio(texts: Sequence[str]) -> Found:
    """Links are left out: it reports every one, and most dotted names in code."""
    stock = Stock("en", texts)
    return [[Hit(*span[:3]) for span in spans] for spans in stock.spans(sorted(stock.entities - {"URL"}))]


def peers() -> dict[str, Peer]:
    model = MODELS["en"]
    return {
        "gitleaks": Peer(gitleaks)
        if shutil.which("gitleaks")
        else Peer(None, "is not installed. Put its program, 8.19 or later, on PATH or in .tools/bin."),
        "detect-secrets": Peer(detect_secrets)
        if find_spec("detect_secrets")
        else Peer(None, "is not installed. Run: pip install detect-secrets"),
        "Presidio": Peer(presidio)
        if find_spec(model)
        else Peer(presidio, f"ran without its model for names and dates. Run: python -m spacy download {model}"),
    }


def _places(value: str, text: str) -> list[Hit]:
    """Scanners report a value, or only its prefix. They get credit to the end of the word, wherever it stands."""
    return [Hit(*each.span(), "SECRET") for each in re.finditer(re.escape(value) + r"[\w-]*", text, re.ASCII)]


@contextmanager
def _as_files(texts: Sequence[str]) -> Iterator[str]:
    with TemporaryDirectory() as folder:
        for index, text in enumerate(texts):
            Path(folder, f"{index}.txt").write_bytes(text.encode())
        yield folder
