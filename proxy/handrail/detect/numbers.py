"""Cards, phone numbers, US social security numbers and Chinese resident IDs.

They share one candidate, a run of digits and separators. Code and logs are full of such runs, so a
number counts only if its shape gives it away, or if the words just before it say what it is.
"""

import re
import string
from collections.abc import Collection, Iterator
from datetime import date
from functools import cache, partial

import phonenumbers

from handrail.detect import presidio
from handrail.detect.patterns import compile_regex, loosened
from handrail.detect.scanner import Rule, Span
from handrail.detect.surroundings import before, is_word_character, past_escape, starts_word
from handrail.jsonio import utf8

ENTITIES = frozenset({"CREDIT_CARD", "PHONE_NUMBER", "US_SSN", "CN_RESIDENT_ID"})

_EXTENSION = r"(?: ?(?:x|ext\.? ?|转)\d{1,6})"
_GAP = r"(?:[ .-]|[ .-]?\(|\)[ .-]?| - )"
_NEXT = rf"(?:{_GAP}?\d)"
# Seven digits or more. The short forms are spelled out to leave 2026-12-25 out, which is in every log line.
_HEAD = (
    rf"\d{_NEXT}{{8}}|\d{{7}}|\b(?:\d{_GAP}\d{_NEXT}{{5}}|\d\d{_GAP}\d{_NEXT}{{4}}|\d{{3}}{_GAP}\d{_NEXT}{{3}})"
    rf"|\d{{4}}{_GAP}\d{{3}}|\d{{4}} \d\d \d|\d{{5}}[ -]\d\d|\d{{6}}[ -]\d"
)
_RUN = rf"\+?\(?\+?(?:{_HEAD}){_NEXT}*(?:[Xx]|{_EXTENSION})?"

# Shapes that speak for themselves, each tried where a group of digits starts.
_SHAPES = {
    "resident_id": r"[1-8]\d{5}[ -]?(?:19|20)\d\d[ -]?[01]\d[0-3]\d[ -]?\d{3}[\dXx]",
    "long_card": r"62\d\d(?:[ -]\d{4}){3}[ -]\d{1,3}",
    "card": r"[1-6]\d{12,18}|[2-6]\d{3}(?:[ .-]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5}",
    "ssn": r"\d{3}-\d\d-\d{4}",
    "mobile": r"(?:(?:\(\+?86\)|(?:\+|00)?86)[ -]?)?1[3-9]\d(?:\d{8}|[ .-]\d{4}[ .-]?\d{4})",
    "phone": r"(?:(?:\+|00)?1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|(?:[2-9]\d\d|123)-\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4}"
    rf"{_EXTENSION}?|(?:0[1-9]\d{{1,2}}-|\(0[1-9]\d{{1,2}}\) ?)[1-9]\d{{2,3}}[ -]?\d{{4}}{_EXTENSION}?",
    "international": rf"(?:\((?=\+\d{{1,3}}\)))?\+\(?[1-9](?:[ .()-]{{0,2}}\d){{6,15}}{_EXTENSION}?",
}
# A dot or a hyphen joins digits into something longer, unless they are many and unbroken.
_SHAPE_START = r"(?<!\d)(?<!\d\.)(?:(?<!\d-)|(?=\d{11}))"
_SHAPE_END = r"(?!\.?\d)(?:(?!-\d)|(?<=\d{11})|(?<=\d{4}-\d{4}-\d{4}-\d{4})(?=-\d{3}(?!\d)))"
_EACH_SHAPE = {name: re.compile(f"(?:{shape}){_SHAPE_END}", re.ASCII) for name, shape in _SHAPES.items()}
_ANY_SHAPE = re.compile(rf"{_SHAPE_START}(?:{'|'.join(_SHAPES.values())}){_SHAPE_END}", re.ASCII)

_CARD_NETWORKS = re.compile(
    r"4(?:\d{12}|\d{15})|(?:5\d|2[2-7]|35|6\d)\d{14}|62\d{15,17}|(?:3[47]\d\d|1800|2131)\d{11}|3[0689]\d{12}"
)
_NOT_PERSONAL = re.compile(
    r"(?:19|20)\d\d([.-])[01]?\d\1[0-3]?\d(?: \d\d?)?|[0-3]?\d([.-])[0-3]?\d\2(?:19|20)\d\d(?: \d\d?)?"
    r"|\d+\.\d+|\d{1,3}(?:\.\d{1,3}){3}"  # Dates, decimals, IP addresses.
)
_GROUPED_NATIONAL = re.compile(
    rf"(?:\(0[1-9]\d{{0,3}}\) ?|0[1-9]\d{{0,3}}[ .-])\d{{2,8}}(?:[ .-]\d{{2,4}}){{0,3}}{_EXTENSION}?"
)
_SPACED_AMERICAN = re.compile(r"(?:1 )?[2-9]\d\d [2-9]\d\d[ -]\d{4}")
_SSN_DIGITS = re.compile(r"\d{3}([ .-]?)\d\d\1\d{4}")
_UUID_SO_FAR = re.compile(r"(?<![a-z])[0-9a-f]{4}-\Z", re.IGNORECASE)
_LABEL = re.compile(
    r"(?:(?P<CREDIT_CARD>(?<![a-z])(?:(?:credit|debit|bank|master)?card|visa|amex|maestro|cc)|卡)"
    r"|(?P<US_SSN>(?<![a-z])(?:ssn|social security)|社会安全|社保)"
    r"|(?P<PHONE_NUMBER>phones?|(?<![a-z])(?:tel|mobile|cell|fax|whatsapp|(?:call|text|reach|ring) (?:me|us|him|her)"
    r"|(?:call|dial) )|电话|手机|座机|传真|致电|拨打|联系方式))"
    r"(?:[\W_]|\\[nrt]|numbers?|num|no|is|at|on|号码?|是|为){0,12}\Z"
)
_MAYBE_LABEL = compile_regex(loosened(_LABEL.pattern).replace(r"\Z", r"\z"))  # RE2 reads from the end: far quicker.
_EXTENSION_AT_END = re.compile(rf"{_EXTENSION}\Z")
_NOT_DIGITS = re.compile(r"\D")
_SHORT_RUN = 48
_IN_HASHES = string.hexdigits + "-Ln"  # With the suffixes of long integers.
_QUANTITY = re.compile(r"[=:*额计] ?\Z")


def rule_for(entities: Collection[str]) -> Rule:
    return Rule(_RUN, partial(_wanted, frozenset(entities)))


def _wanted(entities: frozenset[str], text: str, start: int, end: int) -> list[Span]:
    if _NOT_PERSONAL.fullmatch(text, start, end):
        return []
    return [span for span in _numbers(text, start, end) if span.entity in entities]


def _numbers(text: str, start: int, end: int) -> Iterator[Span]:
    context = before(text, start)
    words = context[-32:].lower()
    label = _LABEL.search(words) if _MAYBE_LABEL.search(utf8(words)) else None
    if not label and end - start <= 10 and text[start:end].isdigit():  # An id or a timestamp.
        return
    start = past_escape(text, start, end)
    # Digits that touch a letter may belong to a hash or an id.
    touches_start = not (label or text[start] in "+(" or starts_word(text, start)) or _UUID_SO_FAR.search(context[-6:])
    touches_end = is_word_character(text[end : end + 1]) and text[end - 1] not in "Xx"
    hex_before = touches_start and text[start - 1] in _IN_HASHES
    hex_after = touches_end and not label and text[end] in _IN_HASHES
    run = text[start:end]
    if not label and run.endswith("000000") and run.isdigit() and _QUANTITY.search(context[-4:]):
        return

    found = False
    position = 0
    while shape := _ANY_SHAPE.search(run, position):
        low = shape.start()
        entity, high = _identify(run, low)
        in_hash = (hex_before and low == 0) or (hex_after and high == len(run))
        if entity and (not in_hash or entity == "CN_RESIDENT_ID"):
            yield Span(start + low, start + high, entity)
            found, position = True, high
        else:  # In a long table of figures, trying every offset would find cards by chance.
            position = low + 1 if len(run) <= _SHORT_RUN else shape.end()

    if not (found or touches_start or touches_end) and len(run) <= _SHORT_RUN:
        run = run.rstrip("Xx")
        if run.startswith("(") and ")" not in run:
            start, run = start + 1, run[1:]
        if entity := _identify_whole(run, label.lastgroup if label else None):
            yield Span(start, start + len(run), entity)


def _identify(run: str, start: int) -> tuple[str | None, int]:
    for name, shape in _EACH_SHAPE.items():
        if not (match := shape.match(run, start)):
            continue
        number = match[0]
        digits = _NOT_DIGITS.sub("", number)
        if name == "resident_id" and _is_resident_id(digits + number[-1].upper().strip("0123456789")):
            return "CN_RESIDENT_ID", match.end()
        if name.endswith("card") and _CARD_NETWORKS.fullmatch(digits) and presidio.passes_luhn(digits):
            return "CREDIT_CARD", match.end()
        if name == "ssn" and presidio.is_ssn(number):
            return "US_SSN", match.end()
        if name == "phone" or (name == "mobile" and not _is_size_in_bytes(int(digits))):
            return "PHONE_NUMBER", match.end()
        if name == "international" and (length := _international_length(number)):
            return "PHONE_NUMBER", start + length
    return None, start


def _identify_whole(run: str, label: str | None) -> str | None:
    """What a run is when no shape inside it spoke for itself."""
    digits = _NOT_DIGITS.sub("", _EXTENSION_AT_END.sub("", run))
    if label == "CREDIT_CARD" and 12 <= len(digits) <= 19 and presidio.passes_luhn(digits):
        return label
    if (ssn := _SSN_DIGITS.fullmatch(run)) and (label == "US_SSN" or (ssn[1] == " " and not label)):
        # Presidio rules out the textbook example, which is the first thing that people try.
        return "US_SSN" if presidio.is_ssn(run) or (label and digits == "123456789") else None
    if label == "PHONE_NUMBER" and 7 <= len(digits) <= 15:
        return label
    if (10 <= len(digits) <= 12 and _GROUPED_NATIONAL.fullmatch(run)) or _SPACED_AMERICAN.fullmatch(run):
        return None if set(digits) <= {"0", "1"} or digits[:3] == digits[3:6] else "PHONE_NUMBER"  # Bits, or sizes.
    return None


def _is_resident_id(number: str) -> bool:
    """GB 11643: a real date of birth, and a check character by ISO 7064 MOD 11-2."""
    try:
        date(int(number[6:10]), int(number[10:12]), int(number[12:14]))
    except ValueError:
        return False
    return sum((10 if char == "X" else int(char)) << (17 - place) for place, char in enumerate(number)) % 11 == 1


def _is_size_in_bytes(number: int) -> bool:
    return (number + 1) % 2**20 <= 1


def _international_length(number: str) -> int:
    """How much of `number` is a phone number; its last group may belong to what follows."""
    if _NOT_PERSONAL.fullmatch(number.lstrip("(+")):
        return 0
    if number[1:].isdigit() and len(number) < 12:  # As likely a signed integer, or a line of a diff.
        return len(number) if len(number) == 11 and _fits_its_plan(number[1:]) else 0
    for attempt in (number, number.rpartition(" ")[0]):
        if _has_possible_length(_NOT_DIGITS.sub("", _EXTENSION_AT_END.sub("", attempt))):
            return len(attempt)
    return 0


def _has_possible_length(digits: str) -> bool:
    for split in (1, 2, 3):
        if plan := _plan(digits[:split]):
            return len(digits[split:].removeprefix("0")) in plan.possible_length
    return False


@cache
def _plan(country_code: str) -> phonenumbers.PhoneNumberDesc | None:
    code = int(country_code or 0)
    regions = phonenumbers.COUNTRY_CODE_TO_REGION_CODE.get(code)
    region = regions and phonenumbers.PhoneMetadata.metadata_for_region_or_calling_code(code, regions[0])
    return region.general_desc if region else None


def _fits_its_plan(digits: str) -> bool:
    """By the country's general pattern: parsing, and trying each of its regions, takes a hundred times as long."""
    for split in (1, 2, 3):
        if plan := _plan(digits[:split]):
            return re.fullmatch(plan.national_number_pattern or "", digits[split:]) is not None
    return False
