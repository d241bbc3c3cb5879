"""Phone numbers. They have no check digit, so a plainer layout needs more evidence from the words around it."""

import re
from functools import cache

import phonenumbers

from handrail.detect.labels import Label, mentions

EXTENSION = r"(?:(?: ?[xX]|,? ?(?i:ext(?:ension|n)?)[.:]? ?|;ext=| x | ?(?:转|转?分机号?[:：]?) ?)\d{1,6})"

CHINESE_MOBILE = (
    r"(?:(?:\((?:\+|00)?86\)|(?:\+|00)?86)[ -]?)?1[3-9]\d(?:\d{8}|[ .-]\d{4}[ .-]?\d{4}|\d{4}[ -]\d{4}"
    r"|[ -]\d{3}[ -]\d{5})"
)
NATIONAL = (
    r"(?:(?:(?:\+|00)?1[ .-]?)?"
    r"(?:\(\d{3}\)[ .-]?\d{3}(?: - |[ .-])?|(?:[2-9]\d\d|123)[-/]\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4}"
    r"|(?:0[1-9]\d{1,2}-|\(0[1-9]\d{1,2}\)[ -]?)[1-9]\d{2,3}(?:\d{4}(?:-\d{1,4})?|[ -]\d{4})"  # Chinese landlines
    r"|\+1\.[2-9]\d\d[2-9]\d{6}"  # As domain registries write them
    r"|[48]00-\d{7}|400\d-\d{3}-\d{3}|400-\d{4}-\d{3}"  # Chinese service numbers
    r"|[78][ -]?(?:\([3489]\d\d\)|[3489]\d\d)[ -]\d{3}-\d\d-?\d\d"  # Russian
    rf"){EXTENSION}?"
)
INTERNATIONAL = (
    rf"(?:(?:\((?=\+\d{{1,3}}\)))?\+ ?\(?|00(?=[1-9]\d{{0,2}}[ (-]))[1-9](?:[ .()/-]{{0,3}}\d){{6,15}}{EXTENSION}?"
)

_DATE = r"(?:19|20)\d\d[./-][01]?\d[./-][0-3]?\d|[0-3]?\d[./-][0-3]?\d[./-](?:19|20)\d\d"
OTHER_NUMBER = re.compile(rf"(?:{_DATE})(?: \d\d?)?|\d+\.\d+|\d{{1,3}}(?:\.[12]?\d?\d){{3}}")  # Decimals, IP addresses.

_GROUPED = re.compile(
    r"(?:\(0[1-9]\d{0,3}\)[ -]?|0[1-9]\d{0,3}(?:[ .-]| ?/ ?| - ))\d{2,8}(?:[ .-]\d{2,6}){0,3}"  # After a trunk prefix
    r"|(?:1 )?[2-9]\d\d [2-9]\d\d[ -]\d{4}|400 \d{3} \d{4}"
    r"|\([1-9]\d\d?\) ?\d{3,5}[ -]\d{3,4}|\([1-9]\d\d\) ?\d{3}[ -]\d\d[ -]\d\d"
    r"|1[38]00[ -]\d{3}[ -]\d{3,4}"
)
# These layouts are also those of amounts and table rows, so they count only within a sentence.
_GROUPED_IN_PROSE = re.compile(
    r"[6-9]\d{4}[ -]\d{5}|[2-9]\d\d(?: \d\d){3}|[2-9]\d\d \d{3} \d\d \d\d|3\d\d \d{3} \d{4}|[2-9]\d\d[ -][2-9]\d{6}"
    r"|0(?:7[1-9]\d|[89]0\d|10[2-9]|2\d[2-9])\d{7}|0[467]\d{8}|09\d{8,9}"
)
_IN_PROSE = re.compile(r"(?:\A|[a-z]{2}[:,]? \(?|[一-鿿][:：，]? ?)\Z")
_UNBROKEN = re.compile(r"1?[2-9]\d\d[2-9]\d{6}|0[1-9]\d{7,10}|[48]00\d{7}")
_INTRODUCED = re.compile(r"(?: (?:at|on)|[一-鿿][:：]?) ?\Z")
_FIGURES = re.compile(
    rf"(?:19|20)\d\d[ -]+(?:19|20)\d\d|\d+0 ?- ?\d+00|.*(?:{_DATE}).*"  # Ranges and dates
    r"|\d{1,3}(?:[ .]\d{3})*[ .]000|0\d{4}-\d{4}"  # Round amounts, and ZIP codes
)
TIMESTAMP = re.compile(r"1[4-9]\d{8}(?:\d{3})?")
_NEXT_FIELD = re.compile(r",|\A\n\Z|at|on", re.IGNORECASE)
_EXTENSION_AT_END = re.compile(rf"{EXTENSION}\Z")
NOT_DIGITS = re.compile(r"\D")
_SHORT_INTERNATIONAL = re.compile(r"\+[2-9]\d\d[ -]?\d{4,6}")
# Not after an operand, nor where a diff adds a line. In JSON, a line break stands for a quote.
_OPENS_VALUE = re.compile(r"(?:\A|[\"'(:：,|\t一-鿿] ?|\w[=>]|[A-Za-z]{2} |[:,\[] ?\n)\Z")
_STARTS_WITH_DATE = re.compile(_DATE)


def is_phone(written: str, label: Label, gap: str, context: str) -> bool:
    """Whether a run of digits is a phone number, when its layout alone does not show it."""
    number, digits = _without_extension(written)
    if not 7 <= len(digits) <= 15 or label is Label.IMPERSONAL:
        return False
    if label is Label.PHONE:  # But not in `{"device": "mobile", "at": 1735142400}`.
        return not (TIMESTAMP.fullmatch(number) and _NEXT_FIELD.search(gap))
    if TIMESTAMP.fullmatch(number) or len(set(digits)) <= 2 or _FIGURES.fullmatch(number):
        return False
    is_phone_like = number != digits or number != written or _UNBROKEN.fullmatch(number)
    if label is Label.MAYBE_PHONE and is_phone_like:
        return True
    if 9 <= len(digits) <= 12 and digits[:3] != digits[3:6]:  # Not sizes, such as 512 512 1024.
        if _GROUPED.fullmatch(number) and not _is_table_row(number):
            return True
        if _GROUPED_IN_PROSE.fullmatch(number) and _IN_PROSE.search(context[-5:]):
            return True
    is_introduced = len(digits) <= 12 and _INTRODUCED.search(context[-4:])
    return bool(is_introduced or (is_phone_like and _IN_PROSE.search(context[-5:]))) and mentions(Label.PHONE, context)


def is_in_sentence(context: str) -> bool:
    """Whether a number here stands in a sentence. A short one with no label counts as a phone number only there."""
    return bool(_IN_PROSE.search(context[-5:]) or _INTRODUCED.search(context[-4:]))


def _is_table_row(number: str) -> bool:
    """Whether it looks like the bytes of a dump or the days of a calendar: 01 02 03 04 05."""
    groups = number.split(" ")
    return len(groups) >= 4 and sum(group.startswith("0") for group in groups) >= len(groups) - 1


def is_chinese_mobile(written: str, label: Label) -> bool:
    if not written.isdigit() or label is Label.PHONE:
        return True
    is_size_in_bytes = (int(written) + 1) % 2**20 <= 1
    return not is_size_in_bytes and label is not Label.IMPERSONAL


def international_length(number: str) -> int:
    """How much of `number` is a phone number; its last groups may belong to what follows."""
    bare = number.lstrip("(+ ").removeprefix("00")
    if OTHER_NUMBER.fullmatch(bare) or _STARTS_WITH_DATE.match(bare):
        return 0
    if bare.isdigit() and (len(bare) < 11 or number[1] == " "):  # As likely a sum, or a line of a diff.
        return len(number) if len(number) == 11 and _fits_numbering_plan(bare) else 0
    # Without a plus that touches it, the number must show in other ways that it is one.
    fits = _fits_numbering_plan if number.startswith(("00", "+ ")) else _has_possible_length
    attempt = number
    for _ in range(3):
        digits = _without_extension(attempt)[1].removeprefix("00")
        if len(digits) >= 8 and fits(digits):
            return len(attempt)
        attempt = attempt.rpartition(" ")[0].rstrip(" -/")
    return 0


def is_short_international(number: str, context: str) -> bool:
    """Whether it is a number of a small country. That could be a sum, so it must be one that the country issues."""
    if not _SHORT_INTERNATIONAL.fullmatch(number) or not _OPENS_VALUE.search(context[-3:]):
        return False
    digits = NOT_DIGITS.sub("", number)
    is_possible = _has_possible_length(digits) and _fits_numbering_plan(digits) and not digits.endswith("000")
    return is_possible and phonenumbers.is_valid_number(phonenumbers.parse(number))


def _without_extension(written: str) -> tuple[str, str]:
    """The number without its extension, and its digits."""
    number = _EXTENSION_AT_END.sub("", written)
    return number, NOT_DIGITS.sub("", number)


def _has_possible_length(digits: str) -> bool:
    plan, national = _plan_and_national_number(digits)
    return plan is not None and not {len(national), len(national.removeprefix("0"))}.isdisjoint(plan.possible_length)


def _fits_numbering_plan(digits: str) -> bool:
    """Whether it matches its country's general pattern. Parsing it and trying each region takes 100 times as long."""
    plan, national = _plan_and_national_number(digits)
    return plan is not None and re.fullmatch(f"0?(?:{plan.national_number_pattern})", national) is not None


def _plan_and_national_number(digits: str) -> tuple[phonenumbers.PhoneNumberDesc | None, str]:
    for length in (1, 2, 3):
        if plan := _numbering_plan(digits[:length]):
            return plan, digits[length:]
    return None, digits


@cache
def _numbering_plan(country_code: str) -> phonenumbers.PhoneNumberDesc | None:
    code = int(country_code or 0)
    regions = phonenumbers.COUNTRY_CODE_TO_REGION_CODE.get(code)
    region = regions and phonenumbers.PhoneMetadata.metadata_for_region_or_calling_code(code, regions[0])
    return region.general_desc if region else None
