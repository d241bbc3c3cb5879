"""The models that a passthrough request names, which a key's list must allow."""

import codecs
import re
from collections.abc import Mapping
from urllib.parse import parse_qsl

from handrail import jsonio
from handrail.dialects.parts import mapping, string
from handrail.dialects.registry import EMBEDDINGS
from handrail.dialects.view import View

_FORM_MODEL = re.compile(
    rb'(?i); *name="?model"?(?:;[^\n]{0,200})?\r?\n(?:[^\r\n]{1,200}\r?\n){0,8}\r?\n([^\r\n]{0,256})'
)


def models_in(query: str, headers: Mapping[str, str], body: bytes) -> list[str]:
    """The names in its query, and in its JSON or form. An empty one stands for a name that cannot be told."""
    return _in_query(query) + _in_body(body, headers.get("content-type", "").lower())


def _in_query(query: str) -> list[str]:
    return [value for name, value in parse_qsl(query) if name.casefold() == "model"]


def _in_body(body: bytes, content_type: str) -> list[str]:
    if "multipart/" in content_type:
        return [each.decode(errors="replace") for each in _FORM_MODEL.findall(body)]
    try:
        fields = mapping(jsonio.loads(body.removeprefix(codecs.BOM_UTF8), strict=True))
    except ValueError:
        # curl calls any body a form, and some servers read JSON in UTF-16.
        if "urlencoded" in content_type and b"{" not in body:
            return _in_query(body.decode(errors="replace"))
        return [""] if b"model" in body.replace(b"\0", b"").lower() else []
    holders = (fields, mapping(fields.get("session")))
    named = [string(value) for holder in holders for key, value in holder.items() if key.casefold() == "model"]
    return [*named, *View(EMBEDDINGS, fields).other_models.values()]
