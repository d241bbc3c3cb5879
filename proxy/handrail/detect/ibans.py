"""International bank account numbers. Presidio's table of countries lacks many, and has others wrong."""

import re
import string
from collections.abc import Iterator

from handrail.detect.blobs import is_value_in_blob
from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.rules import Rule, Span
from handrail.detect.surroundings import before, is_word_character, starts_word

_COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "AX DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE GG IE IM JE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "AO CV GW LY MZ PT ST",
    26: "DZ IR IS TR",
    27: "BI BL CF CG CM DJ FR GA GF GP GQ GR IT KM MC MF MG MQ MR NC PF PM RE SM TD TF WF YT",
    28: "AL AZ BF BJ BY CI CY DO GT HN HU LB MA ML NE NI PL SN SV TG",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_LENGTHS = {country: length for length, countries in _COUNTRIES.items() for country in countries.split()}
_AS_DIGITS = {ord(letter): str(value) for value, letter in enumerate(string.ascii_uppercase, 10)}
_START = re.compile(r"([A-Za-z]{2}) ?[0-9]{2}")
_HASH = re.compile(r"[A-F]{2}\d+[A-F][0-9A-F]*")
_CODES = {length: re.compile(f"(?:[ .-]?+[A-Za-z0-9]){{{length}}}") for length in _COUNTRIES}
_SEPARATORS = dict.fromkeys(map(ord, " .-"))
_LONGEST = 48  # With separators.


def _ibans(text: str, start: int, end: int) -> Iterator[Span]:
    # A candidate may run on into the next words, or into the next number.
    reached = start
    for head in _START.finditer(text, start, end):
        stop_if_cancelled()
        low, length = head.start(), _LENGTHS.get(head[1].upper())
        if not length or low < reached or not (starts_word(text, low) or before(text, low).endswith("IBAN")):
            continue
        if not (code := _CODES[length].match(text, low, min(end, low + _LONGEST))):
            continue
        high = code.end()
        if not is_word_character(text[high : high + 1]) and _is_valid(code[0].translate(_SEPARATORS).upper()):
            if code[0].isupper() or not is_value_in_blob(text, low, high):
                yield Span(low, high, "IBAN_CODE")
            reached = high


def _is_valid(code: str) -> bool:
    """Whether the code passes ISO 7064 MOD 97-10 and does not look like a hash."""
    return int((code[4:] + code[:4]).translate(_AS_DIGITS)) % 97 == 1 and not _HASH.fullmatch(code)


RULE = Rule(
    r"[A-Z]{2} ?\d\d(?:[ .-]?[A-Z0-9]){11,}"
    # In lower case any words could be one, so the groups must be regular.
    r"|[A-Za-z][a-z]\d\d(?:[ -]?[A-Za-z0-9]{4}){2,}(?:[ -]?[A-Za-z0-9]{1,3})?",
    _ibans,
    ends_soon=True,
    holds=r"[A-Z]{2} ?\d\d[ .-]?[A-Z0-9]|[A-Za-z][a-z]\d\d[ -]?[A-Za-z0-9]{4}",
)
