"""Characters that a person cannot see and a model can read."""

import re

_ZERO_WIDTH = "[\u180e\u200b-\u200d\u2060-\u2064\ufeff]"
_TAG_LETTER, _TAG_DIGIT = "\U000e0061-\U000e007a", "\U000e0030-\U000e0039"

_HARMLESS = re.compile(
    f"\U0001f3f4[{_TAG_LETTER}]{{2}}[{_TAG_LETTER}{_TAG_DIGIT}]{{1,3}}\U000e007f"  # The flag of a region, as Wales.
    "|\u202d[\\d\\s()+.\u2010-\u2013-]{1,30}\u202c"  # Address books put this around a number that is copied.
)
_HIDING = re.compile(
    "[\U000e0000-\U000e007f\u202d\u202e]"  # Tags spell out ASCII, and overrides show text backwards.
    "|[\ufe00-\ufe0d\U000e0100-\U000e01ef]{3}"  # One selector picks a glyph; a row of them is data.
    f"|{_ZERO_WIDTH}{{8}}"  # So is a row of these. Emoji and Persian need one at a time.
    f"|(?:{_ZERO_WIDTH}{{1,7}}[A-Za-z]){{5}}"
)


def hides_text(text: str) -> bool:
    return not text.isascii() and bool(_HIDING.search(_HARMLESS.sub(" ", text)))
