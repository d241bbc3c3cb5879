"""US social security numbers and Chinese resident IDs."""

import re
from datetime import date

from handrail.detect.labels import Label, mentions

RESIDENT_ID = r"[1-8]\d{5}[ -]?(?:19|20)\d\d[ -]?[01]\d[0-3]\d[ -]?\d{3}[\dXx]"
SSN = r"\d{3}-\d\d-\d{4}"

_SSN_SPELLINGS = re.compile(r"\d{3}( - |[ .-]?)\d\d( - |[ .-]?)\d{4}")
# A group of zeros, the area 666, or one digit throughout.
_IMPOSSIBLE = re.compile(r"000|666|...00|.{5}0000|(.)\1{8}")
# Nobody's number, but the first thing that people try, so they count where they are called an SSN.
_EXAMPLES = frozenset({"123456789", "987654320", "078051120"})
# No SSN starts with 9, but the taxpayer numbers that stand in for one do.
_UNISSUED = re.compile(r"9\d\d(?:[0-4]\d|6[6-9]|89|93)")


def is_resident_id(number: str) -> bool:
    """Whether it fits GB 11643: a real date of birth, and a check character by ISO 7064 MOD 11-2."""
    try:
        date(int(number[6:10]), int(number[10:12]), int(number[12:14]))
    except ValueError:
        return False
    return sum((10 if char == "X" else int(char)) << (17 - place) for place, char in enumerate(number)) % 11 == 1


def is_ssn(written: str, digits: str, label: Label, context: str) -> bool:
    spelling = _SSN_SPELLINGS.fullmatch(written)
    if not spelling:
        return False
    if label is Label.SSN or (label is Label.NONE and mentions(Label.SSN, context)):
        return not _IMPOSSIBLE.match(digits)
    is_plain = spelling[1] == spelling[2] != "" and not _UNISSUED.match(digits)
    is_named_otherwise = label is Label.PHONE or (label is Label.IMPERSONAL and "id" not in context[-12:].lower())
    return is_plain and not is_named_otherwise and not (digits in _EXAMPLES or _IMPOSSIBLE.match(digits))
