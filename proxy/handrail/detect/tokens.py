"""Keys and tokens that show by their vendor's format, with no label. The formats are in data/tokens.toml."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from handrail.detect.blobs import is_value_in_blob
from handrail.detect.patterns import any_of, literal
from handrail.detect.rules import Rule, Span
from handrail.detect.surroundings import before, is_word_character, starts_word

_JWT = r"eyJ[\w-]{8,}\.(?:e[yw][\w-]{5,}|e30)\.[\w-]*"
_ENTRA = r"[\w~.-]{3}\dQ~[\w~.-]{30,33}[\w~-]"  # Microsoft's. It may start with a character that starts no word.

_SHAPE_PART = re.compile(r"<(?P<alphabet>\S+) (?P<length>\d+(?:\+|-\d+)?)>|.")
# These separate words too. In a candidate they come before the token.
_LEAD = re.compile(r"\\[nrt]|\\u[0-9a-fA-F]{4}|%[0-9a-fA-F]{2}|_|")
_SIGNED_URL_FIELD = re.compile(r"(?:Credential|AccessKeyId)=\Z")

_JUDGED = 256
_LEAST_NOISE = 6
_FILLER = re.compile(r"[xX]{4,}|(.)\1{7,}")
_PIECE = re.compile(r"[A-Za-z0-9]+")
_WORD = re.compile(r"(?:[a-z]{0,15}|[A-Z]{1,15}|[a-z]{0,15}(?:[A-Z][a-z]{2,15})+)\d{0,5}")
_RUN_TOGETHER = re.compile(r"(?i)[a-z]*(?:your|here|example|token|secret|placeholder|replace|redacted)[a-z]*\d*")
_UNSPEAKABLE = re.compile(r"(?i)[b-df-hj-np-tv-xz]{5}")
_SYLLABLES = re.compile(r"[A-Za-z][a-z]{2,}")
_REPEATED = re.compile(r"(.)\1{4}|AAA.*AAA")  # Zero bytes, in base64.


class _Formats:
    """One table of the data file, as a pattern."""

    def __init__(self, rows: Sequence[Sequence[str]], alphabets: Mapping[str, str]) -> None:
        by_shape: dict[str, list[str]] = defaultdict(list)  # Formats of one shape share its states in RE2.
        for _vendor, prefixes, shape in rows:
            by_shape[shape] += prefixes.split() or [""]
        formats = (f"(?:{'|'.join(map(literal, own))}){_pattern(shape, alphabets)}" for shape, own in by_shape.items())
        self.candidates = rf"(?:{_LEAD.pattern}\b)(?:{any_of(formats)})"
        self._prefixes = {prefix for own in by_shape.values() for prefix in own}
        self._lengths = sorted(set(map(len, self._prefixes)), reverse=True)

    def starts(self, text: str, start: int, end: int) -> tuple[int, int]:
        """Where a candidate's prefix starts, and where the rest does."""
        start += len(lead[0]) if (lead := _LEAD.match(text, start, end)) else 0
        lengths = (
            each for each in self._lengths if each < end - start and text[start : start + each] in self._prefixes
        )
        return start, start + next(lengths, 0)


def _pattern(shape: str, alphabets: Mapping[str, str]) -> str:
    def translated(part: re.Match[str]) -> str:
        if part["alphabet"]:
            return f"[{alphabets[part['alphabet']]}]{{{re.sub('[+-]', ',', part['length'])}}}"
        return {"(": "(?:", ")": ")?"}.get(part[0]) or literal(part[0])

    return _SHAPE_PART.sub(translated, shape)


def _is_stand_in(body: str) -> bool:
    """Whether it is only words and filler, as in `your-key-here` or `proj-xxxxxxxx`."""
    pieces = _PIECE.findall(_FILLER.sub(" ", body[:_JUDGED]))
    return sum(len(piece) for piece in pieces if not _is_word(piece)) < _LEAST_NOISE


def _is_word(piece: str) -> bool:
    return bool(_WORD.fullmatch(piece) or _RUN_TOGETHER.fullmatch(piece)) and not _UNSPEAKABLE.search(piece)


def _is_name_or_data(body: str) -> bool:
    """Whether it reads like a name in camel case, or like binary data in base64."""
    is_camel_case = body != body.lower() and sum(map(len, _SYLLABLES.findall(body))) >= 0.75 * len(body)
    return is_camel_case or _REPEATED.search(body) is not None


def _secret(text: str, start: int, body: int, end: int) -> Iterator[Span]:
    if _is_stand_in(text[body:end]) or is_value_in_blob(text, start, end):
        return
    # In a signed URL the key's id is public by design.
    if not _SIGNED_URL_FIELD.search(before(text, start)):
        yield Span(start, end, "SECRET")


def _distinct(text: str, start: int, end: int) -> Iterator[Span]:
    return _secret(text, *_DISTINCT.starts(text, start, end), end)


def _doubtful(text: str, start: int, end: int) -> Iterator[Span]:
    start, body = _DOUBTFUL.starts(text, start, end)
    after = text[end : end + 1]
    is_joined = (
        (text.endswith(tuple("+/_-."), 0, start) and text[start - 2 : start - 1] != "\n")
        or is_word_character(after)
        or after in tuple("+/_-(=")
    )
    if not is_joined and not _is_name_or_data(text[body:end][:_JUDGED]):
        yield from _secret(text, start, body, end)


def _after_prefix(text: str, start: int, end: int) -> Iterator[Span]:
    _, body = _AFTER_PREFIX.starts(text, start, end)
    return _secret(text, body, body, end)


def _whole(text: str, start: int, end: int) -> Iterator[Span]:
    if starts_word(text, start):
        yield from _secret(text, start, start, end)


_DATA = tomllib.loads((Path(__file__).parent / "data/tokens.toml").read_text("utf-8"))
_DISTINCT, _DOUBTFUL, _AFTER_PREFIX = (
    _Formats(_DATA[table], _DATA["alphabets"]) for table in ("distinct", "doubtful", "after_prefix")
)

RULES = [
    Rule(_DISTINCT.candidates, _distinct, ends_soon=True, group="tokens"),
    Rule(_DOUBTFUL.candidates, _doubtful, ends_soon=True, group="tokens"),
    Rule(_AFTER_PREFIX.candidates, _after_prefix, ends_soon=True, group="tokens"),
    Rule(_ENTRA, _whole, ends_soon=True, holds=r"\dQ~"),
    Rule(_JWT, _whole),  # It can fail after any length. Among the others, each of their matches would wait for that.
]
