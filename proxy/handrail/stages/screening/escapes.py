"""Text as a model reads it, which is with its JSON escapes undone."""

import json
import re
from functools import partial

from handrail.detect.reading import starts_like_json

_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)("?)', re.DOTALL)
_CODE_POINTS = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
_MAX_DEPTH = 4


def unescaped(text: str) -> str:
    """Undoes JSON escapes. Outside JSON, those of invisible characters stay, since source code has to name them."""
    return _CODE_POINTS.sub(_if_visible, _with_plain_strings(text, _MAX_DEPTH)) if "\\" in text else text


def _with_plain_strings(text: str, depth: int) -> str:
    is_json = starts_like_json(text) or (text[:1] == '"' == text[-1:] and "\n" not in text)
    return _STRING.sub(partial(_plain_string, depth), text) if is_json and depth else text


def _plain_string(depth: int, string: re.Match[str]) -> str:
    if "\\" not in string[1]:
        return string[0]
    try:
        value = json.loads(f'"{string[1]}"', strict=False)
    except ValueError:
        return string[0]
    return f'"{_with_plain_strings(value, depth - 1)}{string[2]}'  # Tools often put JSON inside JSON.


def _if_visible(escapes: re.Match[str]) -> str:
    value: str = json.loads(f'"{escapes[0]}"')
    return value if "".join(value.split()).isprintable() else escapes[0]
