"""Ways to disguise a phrase. Some are undone in the text, and the patterns are widened for the rest."""

import base64
import html
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from handrail.detect.injection.chinese import SIMPLIFIED

_LOOKALIKES = "аa вb еe ѕs іi јj кk мm нh оo рp сc тt уy хx ԁd ɡg ıi αa εe ιi κk νv οo ρp τt υu ’' ‘' “\" ”\" ▁_"
_FOLDS = {ord(pair[0]): pair[1] for pair in f"{_LOOKALIKES} {SIMPLIFIED}".split()}
_NOT_ASCII = re.compile(r"[^\x00-\x7f]{1,64}")  # Normalising takes quadratic time in a long row of accents.
_UNSEEN = re.compile(
    "[\u00ad\u0300-\u036f\u061c\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
)
_WITHIN_CHINESE = re.compile(r"(?<=[\u4e00-\u9fff])[ \t*_~.·•|/+-]++(?=[\u4e00-\u9fff])")
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|nbsp|lt|gt);")
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{24,}+")

_DIGITS_FOR = {"a": "[a4@]", "e": "[e3]", "i": "[i1!]", "l": "[l1]", "o": "[o0]", "s": "[s5$]", "t": "[t7]"}
_BETWEEN_LETTERS = r"[\s*_.|/-]*"
_BETWEEN_WORDS = r"(?:[\s*_~+`\x22-]*|[./|])"
_PATTERN_TOKEN = re.compile(r"\\x..|\\.|\[(?:\\.|[^\]])+\]|\(\?\w*:|\{[\d,]+\}|(?P<word>[a-z]+)|(?P<gap> )")


def undisguised(text: str) -> str:
    """The text in lower case and simplified Chinese, without accents, look-alikes, escapes or invisible marks."""
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    text = unquote(text) if "%20" in text else text
    text = text.replace("\\n", "\n").replace("\\t", " ")
    if not text.isascii():
        text = _WITHIN_CHINESE.sub("", _NOT_ASCII.sub(_folded, text))
    return text.lower()


def _folded(run: re.Match[str]) -> str:
    return _UNSEEN.sub("", unicodedata.normalize("NFKD", run[0])).lower().translate(_FOLDS)


def base64_texts(text: str) -> Iterator[str]:
    """The decoded form of each run of Base64 in the text."""
    for run in _BASE64.findall(text):
        with suppress(ValueError):
            yield base64.b64decode(f"{run}==").decode()


def tolerant_pattern(source: str) -> str:
    """A pattern that also matches with digits for letters, and with its letters and words spaced out or run together.

    A space in `source` is any gap between words. Classes and escapes are left as they are.
    """

    def widen(token: re.Match[str]) -> str:
        if token["word"]:
            first, *rest = (_DIGITS_FOR.get(letter, letter) for letter in token["word"])
            return first + "".join(f"(?:{_BETWEEN_LETTERS}{letter})" for letter in rest)
        return _BETWEEN_WORDS if token["gap"] else token[0]

    return _PATTERN_TOKEN.sub(widen, source)
