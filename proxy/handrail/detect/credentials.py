"""Private keys, and credentials in URLs."""

import re
from collections.abc import Iterator

from handrail.detect.patterns import any_of
from handrail.detect.rules import Rule, Span
from handrail.detect.structure.margins import lines_of
from handrail.detect.structure.randomness import is_random
from handrail.detect.structure.secret_values import is_reference

_URL_PASSWORD = r"""://[^\x00-\x7f]{0,8}[!#-&(-.0-9;=?-~]{0,64}:[!#-&(-;=?-~]{1,128}@"""

_MASK = re.compile(r"[{}]|^%[s(]|^[*.xX]+$|^x-oauth-basic$")
_SHORTEST_TOKEN = 20
# What follows a host's colon, when an address further on makes it look like a password.
PORT = r"\d{1,5}[/?#,;)|]"

_BASE64 = "[A-Za-z0-9+/=]"
_ARMOUR = "[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# Between a key's lines there may be escapes, quotes, line numbers or diff marks.
_GAP = "(?:[^-]|-[^-])"
_KEY_LINE = re.compile(f"{_BASE64}{{40}}")
# Escapes and quotes stay outside a piece, so that the model can move a key from one kind of file to another.
_KEY_PIECE = re.compile(
    rf"-----(?:BEGIN|END) {_ARMOUR}"
    rf"|(?:(?<=\\[nr])|(?<!\\)(?<!{_BASE64}))(?!\+(?!{_BASE64})){_BASE64}+"
)
_ONLY_BASE64 = re.compile(rf"-----\s*(?:{_BASE64}|\s|\\[rn]){{8,}}-----END")


def _url_credentials(text: str, start: int, end: int) -> Iterator[Span]:
    user, colon, password = text[start + 3 : end - 1].partition(":")
    if is_random(user) and len(user) >= _SHORTEST_TOKEN and not is_reference(user):  # A token in the user's place.
        yield Span(start + 3, start + 3 + len(user), "SECRET")
    is_stand_in = password == user or "//" in password or is_reference(password) or _MASK.search(password)
    if colon and not is_stand_in and not re.match(PORT, password):
        yield Span(end - 1 - len(password), end - 1, "SECRET")


def _private_key(text: str, start: int, end: int) -> Iterator[Span]:
    # Code that parses keys names the first and last lines too, with no key between them.
    if _KEY_LINE.search(text, start, end) or _ONLY_BASE64.search(text, start, end):
        for low, high in lines_of(text, start, end):
            for piece in _KEY_PIECE.finditer(text[low:high]):
                yield Span(low + piece.start(), low + piece.end(), "SECRET")


RULES = [
    Rule(any_of([_URL_PASSWORD, r"://\w{20,128}@"]), _url_credentials, ends_soon=True),
    Rule(
        f"-----BEGIN {_ARMOUR}(?:"
        f"{_GAP}{{0,100}}{_BASE64}{{16,}}(?:{_GAP}{{1,24}}{_BASE64}{{16,}})*(?:{_GAP}{{0,60}}-?-----END {_ARMOUR})?"
        rf"|[A-Za-z0-9+/=\s\\]{{8,100}}-----END {_ARMOUR})",
        _private_key,
        opening="-----BEGIN ",
    ),
]
