"""How much of the text under a label such as `surname` or `passport` is the value, if any of it is."""

import re
from collections.abc import Callable

from handrail.detect import cards, phones
from handrail.detect.structure.secret_values import TEMPLATE
from handrail.detect.structure.syntax import DELIMITED, Syntax
from handrail.detect.structure.vocabulary import CJK, Kind, is_label, is_prose, is_stand_in, kind_of

Extent = tuple[int, int] | None

# JSON inside other text keeps its escapes, and a byte that is not UTF-8 stands as a surrogate.
_LETTER = r"(?:[^\W\d_]|[\u0300-\u036f\udc80-\udcff]|\\+u[0-9a-fA-F]{4})"
_NAME_WORD = (
    rf"{_LETTER}++(?:(?:[·・’.-]|\\?'{{1,2}}){_LETTER}++){{0,4}}+(?:\.|\\?'{{1,2}}(?= )|(?<=[a-z])\([a-z]\)\.?)?"
)
_NAME = re.compile(rf"{_NAME_WORD}(?:(?:,? {{1,2}}|,|\+|%20| '{{1,2}}){_NAME_WORD}){{0,7}}")
_PARTICLE = "(?:[dv][aeiou]s?|de[lnr]|della|van|von|zu|ten?|ter|l[ae]s?|los|e|y|al|el|bin|het|die|'t|in|op)"
_CAPITALISED = rf"(?:d['’] ?)?(?![a-zß-ÿ]){_NAME_WORD}"
_BARE_NAME = re.compile(
    rf"(?:{_PARTICLE} ){{0,3}}{_CAPITALISED}(?:(?: |\+|%20)(?:{_PARTICLE} ){{0,3}}{_CAPITALISED}){{0,6}}"
)
_SURNAME_FIRST = re.compile(r"[^\s,]+, [^\s,]+(?: \w\.?)?")
_AFTER_BARE_NAME = re.compile(rf"""$|\s*[,|#/&，；。、)}}"']|;.| +[(<\d+-]|\t|  | [\w{CJK}]+ ?[:=：]|[.!?](?: |$)""")
_NEXT_LABEL = re.compile(r"[:=：]")
_IDENTIFIER = re.compile(r"[a-z]+[A-Z]\w*|(?:[A-Z][a-z]{2,}){3,}|(?:[A-Z][a-z]{3,}){2,}|\S*[a-z]{3}\.[A-Za-z]{2}\S*")
_COMPANY = re.compile(r"\b(?:Inc|LLC|Ltd|Corp|GmbH|AG|PLC|Co|Team|Support|Group|Foundation|Authors|Developers)\b")
_HAS_CJK = re.compile(f"[{CJK}]|\\\\u[3-9]")
_LONGEST_NAME, _LONGEST_CJK_NAME = 80, 5

_NOT_A_STREET = re.compile(
    r"^[#*]|://|@|\b0x[0-9a-fA-F]|\d\.\d+\.\d+\.\d|\w:[\w:]|[={}<>\[\]$%_]|`|/\*|\w\(\w*[ ,)'\"]|^[/.~]"
)
_BARE_STREET_END = re.compile(
    rf"""[|\t；。"&]| #\s|  |;|[,，]? (?:[A-Z]\w* )?[^\W\d]+ ?[:=：]"""
    rf"""|[,，][{CJK}]|(?<=\w{{5}})\.(?= [A-Z]|$)|[,，]?\s*$"""
)
_ENDS_IN_NAME = re.compile(r"^\w[^\WA-Z]*[ .].*\b[^\Wa-z][^\WA-Z]+$")
_CJK_STREET = re.compile("[省市区區县縣镇鎮乡村路街道巷号號都府町丁]|\\d-\\d|\\\\u[3-9]")

_MONTH = r"[^\W\d_]{3,12}\.?"
_YEAR = r"(?:1[89]|20)\d\d"
_DAY = r"[0-3]?\d(?:st|nd|rd|th|er|º|\.)?"
_DATE = re.compile(
    r"""(?:[\w. ]{0,20}(?i:date|datetime|timestamp|of|parse)[ (]{1,2}['"]?)?"""
    rf"(?P<date>{_YEAR}([./-]|, ?|\. | )[01]?\d\2[0-3]?\d|[0-3]?\d([./-]|\. | )[0-3]?\d\3(?:{_YEAR}|\d\d)"
    rf"|{_YEAR}[01]\d[0-3]\d|[0-3]\d[0-3]\d{_YEAR}|--[01]\d-?[0-3]\d"
    rf"|{_DAY}[ /-]?(?:de |of )?{_MONTH},?[ /-]?(?:de )?(?:{_YEAR}|(?<=-)\d\d)"
    rf"|{_MONTH} {_DAY},? {_YEAR}|{_YEAR}[ -]{_MONTH}[ -]{_DAY}"
    rf"|(?:{_YEAR}|[明大昭平令]\w\d\d?) ?[年년] ?\d\d? ?[月월](?: ?\d\d? ?[日号일])?"
    rf"|[〇零一二三四五六七八九]{{4}}年\w{{1,2}}月\w{{1,3}}日"
    rf"|{_YEAR}\\+u5e74\d\d?\\+u6708\d\d?\\+u65e5)(?!\d)"
)

_GROUP = r"[A-Za-z0-9]++(?:[./*-][A-Za-z0-9]++)*+"
_ID = re.compile(
    rf"(?:[#第]|普通|当座)? ?(?!0x|[a-z]+ )(?P<id>(?:[A-Z]{{1,4}} ){{0,2}}{_GROUP}"
    rf"(?: (?=[A-Z]*\d|[A-Z] \d)[A-Z0-9]++(?:[./-][A-Z0-9]++)*+(?![a-z:])){{0,8}}"
    r"(?:(?<=\d) [A-Z]{1,2}(?=$|[.,;)]| [a-z])|\([\dA]\))?)(?![A-Za-z0-9_(\[])"
)
_PHONE = re.compile(
    rf"(?:tel:|')?(?P<phone>(?:\(?\+ ?)?\(?\d(?:(?:[ .-]|\) ?-?|[ -]?\(| ?[/-] ?)?\d){{3,19}}{phones.EXTENSION}?)"
    r"(?![A-Za-z0-9_%]|:\d)"
)
_FIGURE = re.compile(r"[1-9]\d*\.\d{1,2}|0\.\d+|(?:19|20)\d\d|[1-9]\d?0{3,}")
_ARTICLE_NUMBER = re.compile(r"\d[\d.-]{7,}\d")
_ANOTHER = re.compile(r" ?(?:[,;/、，；]| or | and |或) ?")


def extents(kind: Kind, text: str, syntax: Syntax) -> list[tuple[int, int]]:
    """Where the values are in `text`. Unless it is DELIMITED, other things may follow them."""
    found: list[tuple[int, int]] = []
    start = 0
    while extent := _FINDERS[kind](kind, text[start : start + 400], syntax):
        found.append((start + extent[0], start + extent[1]))
        if kind is not Kind.PHONE or not (gap := _ANOTHER.match(text, found[-1][1])):
            break
        start, syntax = gap.end(), Syntax.LOOSE
    return [] if found and TEMPLATE.search(text[: found[-1][1] + 1]) else found


def _name(kind: Kind, text: str, syntax: Syntax) -> Extent:
    if syntax in DELIMITED or (syntax is Syntax.SETTING and _SURNAME_FIRST.fullmatch(text) and text.istitle()):
        name = text if _NAME.fullmatch(text) else ""
    else:
        name = _bare_name(text)
    if not name or len(name) > _LONGEST_NAME or is_stand_in(name) or _IDENTIFIER.fullmatch(name):
        return None
    if is_prose(name) or _is_heading(name):
        return None
    is_unsure = kind is Kind.NAME or syntax is Syntax.ARGUMENT
    if is_unsure and (_COMPANY.search(name) or (name.islower() and " " not in name)):
        return None
    is_sentence = name.endswith(".") and name.count(" ") > 1 and name.rpartition(" ")[2].islower() and name[0].isupper()
    return None if is_sentence else (0, len(name))


def _is_heading(name: str) -> bool:
    """Whether it is a label. "Rue" and "Key" are labels of other things, and surnames too."""
    return kind_of(name) in (Kind.NAME, Kind.PERSON) or (is_label(name) and (" " in name or not name.istitle()))


def _bare_name(text: str) -> str:
    match = _BARE_NAME.match(text)
    if not match:
        return ""
    name = match[0]
    if _NEXT_LABEL.match(text, len(name)):
        name = name.rpartition(" ")[0]
    if name.endswith(".") and len(name.rpartition(" ")[2]) > 3:
        name = name[:-1]
    if _HAS_CJK.match(name) and name.isalpha() and len(name) > _LONGEST_CJK_NAME:
        return ""
    is_whole = _AFTER_BARE_NAME.match(text, len(name)) or (" " in name and text[len(name)] == " ")
    return name if is_whole else ""


def _street(kind: Kind, text: str, syntax: Syntax) -> Extent:
    if syntax not in DELIMITED and (end := _BARE_STREET_END.search(text)):
        text = text[: end.start()]
    plain = text.replace("<br>", ", ").replace("%20", " ").replace("%2C", ",").replace("+", " ")
    if len(plain) < 3 or _NOT_A_STREET.search(plain) or not any(map(str.isalpha, plain)):
        return None
    has_number, has_words = any(map(str.isdigit, plain)), " " in plain
    if _HAS_CJK.search(plain):
        is_street = (kind is Kind.STREET or _CJK_STREET.search(plain)) and (has_number or not is_prose(plain))
    elif has_number:
        is_written_out = plain[0].isdigit() or not plain.islower() or kind is Kind.STREET
        is_street = has_words and is_written_out and re.search(r"[^\W\d_]{2}", plain) and not _is_sentence(plain)
    elif kind is Kind.STREET:
        is_word = syntax is not Syntax.LOOSE and plain.istitle()
        is_street = (is_word or (has_words and not plain[1:].islower())) and not is_prose(plain)
    else:
        is_street = has_words and syntax is not Syntax.LOOSE and _ENDS_IN_NAME.search(plain) and not is_prose(plain)
    return (0, len(text)) if is_street and not (is_label(plain) or is_stand_in(plain)) else None


def _is_sentence(text: str) -> bool:
    return is_prose(text) and sum(word.islower() for word in text.split()) > 2


def _birth_date(kind: Kind, text: str, syntax: Syntax) -> Extent:
    date = _DATE.match(text)
    return date.span("date") if date else None


def _id_number(kind: Kind, text: str, syntax: Syntax) -> Extent:
    match = _ID.match(text)
    if not match:
        return None
    number = match["id"]
    digits, size = sum(map(str.isdigit, number)), sum(map(str.isalnum, number))
    is_code = digits >= 5 or (digits and size >= 8 and number.isupper())
    is_date = _DATE.fullmatch(number) and not number.replace(" ", "").replace("-", "", 1).isdigit()
    is_other = (is_date and re.search(_YEAR, number)) or _FIGURE.fullmatch(number) or len(set(number) - set(" -.")) < 2
    return match.span("id") if is_code and 6 <= size <= 34 and not is_other else None


def _card(kind: Kind, text: str, syntax: Syntax) -> Extent:
    run = re.match(r"\d[\d -]{10,22}\d", text)
    length = cards.labelled_card_length(run[0]) if run else 0
    return (0, length) if length else None


def _phone(kind: Kind, text: str, syntax: Syntax) -> Extent:
    match = _PHONE.match(text)
    if not match:
        return None
    start, end = match.span("phone")
    number = match["phone"]
    if number.endswith(".0") and len(number) > 8:  # A spreadsheet has taken it for a figure.
        number, end = number[:-2], end - 2
    digits = sum(map(str.isdigit, number))
    is_followed = text[end : end + 2].strip().isalpha()
    is_short = digits < 7 and (is_followed or (syntax is Syntax.LOOSE and digits < 5) or set(number) <= {"0"})
    is_date = _DATE.fullmatch(number) and re.match(rf"{_YEAR}[./-]\d\d?[./-]|\d\d?[./-]\d\d?[./-]{_YEAR}", number)
    is_figure = _FIGURE.fullmatch(number) and (digits < 7 or "." in number)
    return None if is_short or is_date or is_figure or digits > 22 else (start, end)


def _article_number(kind: Kind, text: str, syntax: Syntax) -> Extent:
    return (0, len(text)) if _ARTICLE_NUMBER.fullmatch(text) else None


_FINDERS: dict[Kind, Callable[[Kind, str, Syntax], Extent]] = {
    Kind.PERSON: _name,
    Kind.NAME: _name,
    Kind.STREET: _street,
    Kind.ADDRESS: _street,
    Kind.BIRTH: _birth_date,
    Kind.ID: _id_number,
    Kind.SSN: _id_number,
    Kind.CARD: _card,
    Kind.PHONE: _phone,
    Kind.GOODS: _article_number,
}
