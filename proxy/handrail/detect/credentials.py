"""API keys, tokens, private keys and passwords in URLs: the SECRET entity."""

import re
from collections.abc import Iterator

from handrail.detect.patterns import any_of
from handrail.detect.rules import Rule, Span

_KEY_NAME = (
    r"(?i:(?:api|secret|access|account|subscription)[_ -]?key|(?:client|app|api|access_?key)[_-]?secret"
    r"|(?:access|auth|api|refresh|session)[_-]?token|bearer)"
)
_KEY_GAP = r"""[\s"':=]{1,8}"""
_NAMED_KEY = rf"{_KEY_NAME}{_KEY_GAP}[\w/+-]{{24,}}(?:\.[\w/+-]{{6,}})*={{0,2}}"
_URL_PASSWORD = r"""://[^\x00-\x7f]{0,8}[!#-&(-.0-9;=?-~]{0,64}:[!#-&(-.0-;=?-~]{1,128}@"""

_NAME_AND_GAP = re.compile(_KEY_NAME + _KEY_GAP)
# A key changes between letters and digits, or between cases, more often than a name in code does.
_CHANGE = re.compile(r"[A-Za-z](?=[0-9])|[0-9](?=[A-Za-z])|[a-z](?=[A-Z]{2})|[A-Z][a-z](?=[A-Z])")
_TEMPLATE = re.compile(r"^\$(?:[A-Z_0-9]+$|[a-z_]+$|\()|[{}]|^%[s(]|^[*.xX]+$|^\[.*\]$")
# What follows a host's colon, when an address further on makes it look like a password.
PORT = r"\d{1,5}[?#,;)|]"
_PLACEHOLDERS = frozenset({"pass", "passwd", "password", "pwd", "secret", "test", "token", "changeme"})

_BASE64 = "[A-Za-z0-9+/=]"
_ARMOUR = "[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# Between a key's lines there may be escapes, quotes, line numbers or diff marks.
_GAP = "(?:[^-]|-[^-])"
_KEY_LINE = re.compile(f"{_BASE64}{{40}}")
_ONLY_BASE64 = re.compile(rf"-----\s*(?:{_BASE64}|\s|\\[rn]){{8,}}-----END")


def _token(text: str, start: int, end: int) -> Iterator[Span]:
    found = text[start:end]
    if found.startswith("://"):
        user, _, password = found[3:-1].partition(":")
        is_placeholder = password == user or password.lower() in _PLACEHOLDERS or _TEMPLATE.search(password)
        if not is_placeholder and not re.match(PORT, password):
            yield Span(end - 1 - len(password), end - 1, "SECRET")
    elif (name := _NAME_AND_GAP.match(found)) and len(_CHANGE.findall(found[name.end() :][:200])) >= 4:
        yield Span(start + name.end(), end, "SECRET")


def _private_key(text: str, start: int, end: int) -> Iterator[Span]:
    # Code that parses keys names the first and last lines too, with no key between them.
    if _KEY_LINE.search(text, start, end) or _ONLY_BASE64.search(text, start, end):
        yield Span(start, end, "SECRET")


RULES = [
    Rule(any_of([_NAMED_KEY, _URL_PASSWORD]), _token, ends_soon=True),
    Rule(
        f"-----BEGIN {_ARMOUR}(?:"
        f"{_GAP}{{0,100}}{_BASE64}{{16,}}(?:{_GAP}{{1,24}}{_BASE64}{{16,}})*(?:{_GAP}{{0,60}}-?-----END {_ARMOUR})?"
        rf"|[A-Za-z0-9+/=\s\\]{{8,100}}-----END {_ARMOUR})",
        _private_key,
        opening="-----BEGIN ",
    ),
]
