"""The images, audio, video and files in a request, by kind."""

import re
from collections.abc import Collection
from functools import reduce
from operator import getitem
from typing import Literal, get_args

from handrail.dialects.parts import mapping, string, strings
from handrail.dialects.view import View
from handrail.jsonio import Json, Path

MediaKind = Literal["image", "audio", "video", "file"]

_MEDIA_TYPE = re.compile(r"(?i)(?:data:)?(image|audio|video)/")


def without_media(view: View, kinds: Collection[MediaKind], note: str) -> dict[Path, Json]:
    """The edits that replace each attachment of these kinds with `note`, in which `{kind}` stands for its kind."""
    edits: dict[Path, Json] = {}
    body: Json = view.body
    for path, block in view.media(view.parts, note).items():
        if (kind := _kind_of(reduce(getitem, path, body))) in kinds:
            edits[path] = {**block, "text": note.replace("{kind}", kind)} if "text" in block else block
    return edits


def _kind_of(block: Json) -> MediaKind:
    name = string(block.get("type")) or " ".join(mapping(block))  # vLLM takes a part with no type.
    kinds: tuple[MediaKind, ...] = get_args(MediaKind)
    if "file" in name or name == "document":  # It may hold an image or a recording all the same.
        texts = (text for path, text in strings(block, ()) if path[-1] in ("file_data", "media_type"))
        name = next((found[1].lower() for text in texts if (found := _MEDIA_TYPE.match(text))), name)
    return "image" if "screenshot" in name else next((kind for kind in kinds if kind in name), "file")
