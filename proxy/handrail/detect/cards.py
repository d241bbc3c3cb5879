"""Payment card numbers. One number in ten passes Luhn, so a rarer layout needs more evidence from its context."""

import re

from handrail.detect.labels import Label, mentions

ODDLY_GROUPED = r"[2-6]\d{3}(?:(?:  |[_/])\d{4}){3}"
# Longest first: the last group may as well be a security code.
SHAPES = [
    r"[2-9]\d{3}(?:[ .-]\d{4}){3}[ .-]\d{3}|(?:62|5[06-8]|67)\d\d(?:[ -]\d{4}){3}[ -]\d\d?(?!/)",
    r"\d{12,19}|[2-9]\d{3}(?:[ .-]\d{4}){3}|[1-6]\d{3}[ .-]\d{6}[ .-]\d{4,5}|62\d{4}[ -]\d{13}|[2-6]\d{7}[ -]\d{8}",
    rf"[2-6]\d{{3}}(?: - \d{{4}}){{3}}|{ODDLY_GROUPED}",
    r"[1-6]\d{3}(?:(?:[ -]\d{4}){2}[ -]\d{1,3}|[ -]\d{4}[ -]\d{5}|(?:[ -]\d{3}){3})",
    r"(?:[56]\d{3}|0604)(?:[ -]\d{4}){2}",
]

_COMMON = re.compile(
    r"4\d{15}"  # Visa
    r"|(?:5\d|2[2-7]|35|6\d|8[12])\d{14}"  # Mastercard, Maestro, Mir, JCB, Discover, RuPay
    r"|62\d{15,17}"  # UnionPay
    r"|(?:3[47]\d\d|1800|2131)\d{11}"  # American Express, old JCB
    r"|3[0689]\d{12}"  # Diners Club
)
_RARE = re.compile(
    r"4\d{12}|4\d{18}|9792\d{12}|3[0689]\d{14}"  # Visa, Troy, Diners Club
    r"|(?:220[0-4]|35[2-8]\d|36\d\d|6011|64[4-9]\d|65\d\d|81\d\d)\d{13,15}"  # Mir, JCB, Diners, Discover, UnionPay
    r"|(?:50\d\d|5[6-8]\d\d|6304|639\d|67\d\d|0604)\d{8,15}"  # Maestro
)
# Where tables, paths and expressions keep their numbers.
_IN_DATA = re.compile(r"""(?:[\d)\]]["'\n]?[,;]?\s+|[,;|\t/_\[-]|[|│] +|[,\[]\s\s+|[+*^%<>&] |\w\(| = )["'\n]?\Z""")
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")  # The sum of the digits of twice each digit.
_SNOWFLAKE = 17


def passes_luhn(digits: str) -> bool:
    data = digits.encode()
    return (sum(data[-1::-2]) + sum(data[-2::-2].translate(_DOUBLED)) - ord("0") * len(data)) % 10 == 0


def is_card(written: str, digits: str, label: Label, context: str) -> bool:
    common = _COMMON.fullmatch(digits)
    if not (common or _RARE.fullmatch(digits)) or not passes_luhn(digits):
        return False
    if label is Label.CARD:
        return True
    is_named_otherwise = label in (Label.IMPERSONAL, Label.PERSON_ID)
    if written != digits:
        return len(digits) >= 14 or not is_named_otherwise
    return (not is_named_otherwise and bool(common or not _is_among_data(digits, context))) or mentions(
        Label.CARD, context
    )


def _is_among_data(digits: str, context: str) -> bool:
    is_log_line = len(digits) >= _SNOWFLAKE and sum(map(str.isdigit, context)) >= 6
    return is_log_line or _IN_DATA.search(context[-24:]) is not None


def labelled_card_length(run: str) -> int:
    """The length of the card number, of any network, in a run labelled as a card. An expiry date may follow it."""
    for number in (run, run.rpartition(" ")[0]):
        digits = "".join(filter(str.isdigit, number))
        if 12 <= len(digits) <= 19 and digits.strip("0") and passes_luhn(digits):
            return len(number)
    return 0
