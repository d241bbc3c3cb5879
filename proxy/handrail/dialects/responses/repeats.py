"""Giving a stored response again.

The provider knows the first one's ids, and a client may refer to them. So a fresh id is the old one with a
suffix, which is taken off on the way back.
"""

import re
import secrets
import time

from handrail.dialects.blocks import text_of
from handrail.dialects.parts import sequence, string
from handrail.dialects.repeats import Assembler, ReplyCaching
from handrail.dialects.responses.items import is_client_call
from handrail.dialects.responses.splice import ResponsesSplice
from handrail.jsonio import Json, Path

_MARK = "_hr1"
_SUFFIX = re.compile(rf"{_MARK}[0-9a-f]{{16}}$")
_IDS = ("id", "call_id")


class ResponsesRepeats(ReplyCaching):
    def allows(self, body: dict[str, Json]) -> bool:
        return not body.get("conversation")

    def assembler(self) -> Assembler:
        return ResponsesSplice()

    def is_complete(self, whole: Json) -> bool:
        items = sequence(whole.get("output"))
        texts = (text_of(item.get("content"), "") for item in items if item.get("type") == "message")
        says_something = any(map(str.strip, texts)) or any(map(is_client_call, items))
        return whole.get("status") == "completed" and not whole.get("error") and says_something

    def with_new_ids(self, whole: Json) -> Json:
        suffix = _MARK + secrets.token_hex(8)

        def renew(holder: Json) -> Json:
            return holder | {key: holder[key] + suffix for key in _IDS if string(holder.get(key))}

        output = list(map(renew, sequence(whole.get("output"))))
        return {**renew(whole), "created_at": int(time.time()), "output": output}


def original_ids(body: dict[str, Json]) -> dict[Path, Json]:
    """The edits that give the provider its own ids back."""
    items = enumerate(sequence(body.get("input")))
    ids: dict[Path, Json] = {("input", at, key): item[key] for at, item in items for key in _IDS if key in item}
    ids["previous_response_id",] = body.get("previous_response_id")
    return {path: _SUFFIX.sub("", id) for path, id in ids.items() if isinstance(id, str) and _MARK in id}
