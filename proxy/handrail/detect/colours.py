"""A terminal's colour codes, also as JSON and source code spell them. They are no part of the text around them."""

import re

_ESCAPE = r"(?:\x1b|\\{1,4}(?:u001[bB]|x1[bB]|0?33|[eE]))"
_PARAMETERS = r"[0-9;:?]{0,32}"
_LONGEST = 48

CODE = re.compile(rf"(?=[\x1b\\]){_ESCAPE}(?:\[{_PARAMETERS}[A-Za-z]|\(B)")
_SPELLED_OUT = re.compile(r"\\(?:u001|x1|0?33|[eE]|[ux03]{0,3}\Z)")  # Far quicker than CODE, where there is none.
_UNFINISHED = re.compile(rf"(?:{_ESCAPE}(?:\[{_PARAMETERS}|\()?|\\{{1,4}}(?:u(?:0(?:01?)?)?|x1?|03?|3)?)\Z")


def may_have_codes(text: str) -> bool:
    return "\x1b" in text or ("\\" in text and _SPELLED_OUT.search(text) is not None)


def without_unfinished_code(text: str) -> str:
    tail = _UNFINISHED.search(text, max(0, len(text) - _LONGEST))
    return text[: tail.start()] if tail else text
