"""Two fields in which a provider cannot use a placeholder: a message's `name`, and a link that it must load."""

import re
from collections.abc import Sequence
from functools import reduce
from operator import getitem

from handrail.api import Slot, mapping
from handrail.detect.reading import Edit, Hit, apply_edits
from handrail.jsonio import Json
from handrail.stages.privacy.placeholders import placeholders_in

_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_MEDIA_LINKS = ("image_url", "file_url", "audio_url", "video_url")
_UP_TO_QUERY = re.compile(r"(?i)https?://[^\s/?#@]+(?:/[^\s?#]*)?\?(?=\S+\Z)")
_SIGNATURE = re.compile(r"(?i)(?:signature|token|hmac|[?&](?:sig|sign|jwt|auth_key|hm))=[^&#]{8}")


def as_name(name: str, replacements: Sequence[Edit]) -> str | None:
    """The name with bare placeholders. None if that is no valid name, or could be another speaker's too."""
    if not all(placeholders_in([new]) for _, _, new in replacements):
        return None
    masked = apply_edits(name, [(start, end, new[1:-1]) for start, end, new in replacements])
    return masked if _NAME.fullmatch(masked) else None


def is_signed_media_link(slot: Slot, value: Json, hits: Sequence[Hit]) -> bool:
    """Whether the provider loads this link, and its query grants the access. Any change would break it."""
    path = slot.path
    if slot.form != "text" or not path or not (head := _UP_TO_QUERY.match(slot.text)):
        return False
    if path[-1] == "url" and path[-2:-1] == ("source",):
        is_media = mapping(reduce(getitem, path[:-1], value)).get("type") == "url"
    else:
        is_media = path[-2 if path[-1] == "url" and path[1:] else -1] in _MEDIA_LINKS
    has_secret = any(hit.entity == "SECRET" and hit.start >= head.end() for hit in hits)
    return is_media and (has_secret or _SIGNATURE.search(slot.text, head.end() - 1) is not None)
