"""Cards, phone numbers, US social security numbers and Chinese resident IDs.

They share one candidate, a run of digits and separators. Code and logs are full of such runs, so a
number counts only if its shape gives it away, or if the words around it say what it is.
"""

import re
import string
from collections.abc import Collection, Iterator
from functools import partial

from handrail.detect import cards, identities, phones
from handrail.detect.blobs import is_value_in_blob
from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.labels import AFTER, Label, has_words, label_after, label_before
from handrail.detect.patterns import any_of
from handrail.detect.rules import Rule, Span
from handrail.detect.surroundings import before, is_word_character, skip_escape, starts_word

ENTITIES = frozenset({"CREDIT_CARD", "PHONE_NUMBER", "US_SSN", "CN_RESIDENT_ID"})

_GAP = r"(?:[ .—-]|[ .-]?\(|\)[ .-]?| - )"
_NEXT = rf"(?:{_GAP}?\d)"
# Seven digits or more. The short forms are spelled out to leave 2026-12-25 out, which is in every log line.
_HEAD = (
    rf"\d{_NEXT}{{8}}|\d{{7}}|\b(?:\d{_GAP}\d{_NEXT}{{5}}|\d\d{_GAP}\d{_NEXT}{{4}}|\d{{3}}{_GAP}\d{_NEXT}{{3}})"
    rf"|\d{{4}}{_GAP}\d{{3}}|\d{{4}} \d\d \d|\d{{5}}[ -]\d\d|\d{{6}}[ -]\d"
)
# Elsewhere than after an area code, a slash is that of a date, a path or a list.
_AREA_AND_SLASH = rf"(?:\b0\d{{1,4}}|\b\d{{3}}|\+\d{{1,3}}[ -]?(?:\(0\) ?)?\d{{1,4}}) ?/ ?\d\d{_NEXT}{{3}}"
_RUN = rf"(?:(?:\+ ?)?\(?\+?(?:{_HEAD})|{_AREA_AND_SLASH}|{cards.ODDLY_GROUPED}){_NEXT}*(?:{phones.EXTENSION}|[Xx])?"
_EACH_RUN = re.compile(_RUN, re.ASCII)

# The end of a long list is too far from its label to see it.
_LIST_LABEL = r"(?i:(?:phone|mobile|ssn|card)s?(?:[ _]?(?:numbers?|list))?(?: are)?|电话|手机|卡)(?:号码?)?(?:列表)?"
_LONG_LIST = rf"""{_LIST_LABEL}[\s"':：=\[*-]+[(+]*\d[\s\d,;+()."'、，；/*-]{{40,}}"""

# Shapes that need no label, each tried where a group of digits starts.
_SHAPES = [
    ("resident_id", identities.RESIDENT_ID),
    *(("card", shape) for shape in cards.SHAPES),
    ("ssn", identities.SSN),
    ("mobile", phones.CHINESE_MOBILE),
    ("national", phones.NATIONAL),
    ("international", phones.INTERNATIONAL),
]
# A dot or a hyphen joins digits into something longer, unless they are many and unbroken.
_SHAPE_START = r"(?<!\d)(?<!\d\.)(?:(?<!\d-)|(?=\d{11}))"
_SHAPE_END = r"(?!\.?\d)(?:(?!-\d)|(?<=\d{11})|(?<=\d{4}-\d{4}-\d{4}-\d{4})(?=-\d{3}(?!\d)))"
_EACH_SHAPE = [(name, re.compile(f"(?:{shape}){_SHAPE_END}", re.ASCII)) for name, shape in _SHAPES]
_ANY_SHAPE = re.compile(f"{_SHAPE_START}(?:{any_of(shape for _, shape in _SHAPES)}){_SHAPE_END}", re.ASCII)

_UUID_SO_FAR = re.compile(r"(?<![a-z])[0-9a-f]{4}-\Z", re.IGNORECASE)
_HASH_SO_FAR = re.compile("[0-9a-f]{16}", re.IGNORECASE)
_TIME_SO_FAR = re.compile(r"\d:\d\d[:,]\Z")
_REST_OF_TIME = re.compile(r"\d{2,3} ")
_LISTED_NUMBER = re.compile(r"[^ /]{7,}")
_SHORT_RUN = 48
_LONGEST_PREFIX = 5  # A country code before a national number.
_IN_HASHES = string.hexdigits + "-Ln"  # With the suffixes of long integers.
_QUANTITY = re.compile(
    r"(?:[=:*]|(?:[额计价值款]|预算|收入|营收|利润|成本|资产|资本|投资|费用|价格)[约达为是了到：]{0,3}) ?\Z"
)
_CURRENCIES = ("¥", "￥", "$", "€", "£", "¥ ", "￥ ", "RMB", "CNY", "RMB ", "CNY ", "人民币")
_UNITS = ("元", "块", "圆", "美", "港")
_PERSONAL = (Label.CARD, Label.SSN, Label.PHONE)
_MAYBE_PERSONAL = (*_PERSONAL, Label.MAYBE_PHONE)
# Too few digits for any shape, so that only words can make it personal. Skipping these bounds hostile text.
_SHAPELESS = re.compile(r"(?P<short>\+\d{7,9}|\d{7,8}|(?:[ .()-]*+\d){7,8})|\d{9,10}|[02-9]\d{10}")


def rules_for(entities: Collection[str]) -> list[Rule]:
    wanted = frozenset(entities)
    return [
        Rule(f"{_RUN}{AFTER}?", partial(_in_run, wanted)),
        Rule(_LONG_LIST, partial(_in_list, wanted), ends_soon=True),
    ]


def _in_run(entities: frozenset[str], text: str, start: int, end: int) -> list[Span]:
    context = before(text, start)
    plus = start + (text[start] == "(")
    if text[plus] == "+" and phones.is_short_international(text[plus:end], before(text, plus)):
        return [Span(plus, end, "PHONE_NUMBER")] if "PHONE_NUMBER" in entities else []
    shapeless = _SHAPELESS.fullmatch(text, start, end)
    if shapeless and context and not has_words(context):
        return []
    if phones.OTHER_NUMBER.fullmatch(text, start, end) or _is_long_id(text[start:end]):
        return []
    trailing, end = label_after(text, start, end)
    label, gap = label_before(context)
    if label is Label.CARD and _HASH_SO_FAR.fullmatch(context[-16:]):  # Its "cc" is two more digits.
        label, gap = Label.NONE, ""
    if label is Label.NONE and trailing is not Label.NONE and starts_word(text, start):
        label = trailing
    if shapeless and shapeless["short"] and label not in _MAYBE_PERSONAL and not phones.is_in_sentence(context):
        return []
    if (run := text[start:end]).isdigit() and text[start - 1 : start] != "%" and not _may_be_personal(run, label):
        return []
    spans = [span for span in _numbers(text, start, end, label, gap, context) if span.entity in entities]
    return [] if spans and not starts_word(text, start) and is_value_in_blob(text, start, end) else spans


def _is_long_id(run: str) -> bool:
    """Whether a run is too long for a phone number, and is no card or resident ID. Logs are full of these."""
    if len(run) <= 15 or not run.isdigit():
        return False
    return not (cards.passes_luhn(run) or (len(run) == 18 and identities.is_resident_id(run)))


def _in_list(entities: frozenset[str], text: str, start: int, end: int) -> Iterator[Span]:
    label, reached = None, start
    for run in _EACH_RUN.finditer(text, start, end):
        stop_if_cancelled()
        if label is None:
            label, _ = label_before(before(text, run.start()))
        elif any(map(str.isdigit, text[reached : run.start()])):  # Short numbers in between: this is a table.
            return
        reached = run.end()
        if label in _PERSONAL and not phones.OTHER_NUMBER.fullmatch(run[0]):
            spans = _numbers(text, *run.span(), label, ",", before(text, run.start()))
            yield from (span for span in spans if span.entity in entities)


def _numbers(text: str, start: int, end: int, label: Label, gap: str, context: str) -> Iterator[Span]:
    start = skip_escape(text, start, end)
    if context[-1:] in ":," and _TIME_SO_FAR.search(context[-6:]) and (rest := _REST_OF_TIME.match(text, start, end)):
        start = rest.end()
    run = text[start:end].replace("—", "-")
    is_named = label in _PERSONAL
    if not run:
        return
    if not is_named and run.isdigit() and _is_amount(run, context, text[end : end + 1]):
        return
    # Digits that touch a letter may belong to a hash or an id.
    touches_start = not (is_named or run[0] in "+(" or starts_word(text, start)) or _UUID_SO_FAR.search(context[-6:])
    touches_end = is_word_character(text[end : end + 1]) and run[-1] not in "Xx"
    hex_before = touches_start and text[start - 1] in _IN_HASHES
    hex_after = touches_end and not is_named and text[end] in _IN_HASHES

    position = reached = 0
    while position < len(run) and (shape := _ANY_SHAPE.search(run, position)):
        stop_if_cancelled()
        low = shape.start()
        entity, high = _identify(run, low, label, context + run[max(0, low - _SHORT_RUN) : low])
        in_hash = (hex_before and low == 0) or (hex_after and high == len(run))
        if entity and (not in_hash or entity == "CN_RESIDENT_ID"):
            if label is Label.PHONE and entity == "PHONE_NUMBER" and low <= _LONGEST_PREFIX:
                low = 0
            elif is_named and low > reached:
                yield from _by_label(start + reached, run[reached:low], label, gap, context)
            yield Span(start + low, start + high, entity)
            position = reached = high
        else:  # In a long table of figures, trying every offset would find cards by chance.
            position = low + 1 if len(run) <= _SHORT_RUN else shape.end()

    if reached < len(run) and not touches_end and (is_named if reached else not touches_start):
        yield from _by_label(start + reached, run[reached:], label, gap, context)


def _is_amount(digits: str, context: str, following: str) -> bool:
    """Whether it is money. Short of a currency's sign it takes two clues, as a phone number may stand by a price."""
    if context.endswith(_CURRENCIES):
        return len(digits) < 15
    clues = digits.endswith("000000"), bool(_QUANTITY.search(context[-8:])), following in _UNITS
    return sum(clues) > 1


def _may_be_personal(digits: str, label: Label) -> bool:
    if label is Label.IMPERSONAL:
        return len(digits) >= 12 and (len(digits) == 18 or cards.passes_luhn(digits))
    return label in _PERSONAL or not phones.TIMESTAMP.fullmatch(digits)


def _identify(run: str, start: int, label: Label, context: str) -> tuple[str | None, int]:
    for name, shape in _EACH_SHAPE:
        if not (match := shape.match(run, start)):
            continue
        if name == "national":
            return "PHONE_NUMBER", match.end()
        number = match[0]
        digits = phones.NOT_DIGITS.sub("", number)
        if name == "resident_id" and identities.is_resident_id(digits + number[-1].upper().strip(string.digits)):
            return "CN_RESIDENT_ID", match.end()
        if name == "card" and _is_card(run, number, digits, label, context):
            return "CREDIT_CARD", match.end()
        if name == "ssn" and identities.is_ssn(number, digits, label, context):
            return "US_SSN", match.end()
        if name == "mobile" and phones.is_chinese_mobile(number, label):
            return "PHONE_NUMBER", match.end()
        if name == "international" and (length := phones.international_length(number)):
            return "PHONE_NUMBER", start + length
    return None, start


def _is_card(run: str, number: str, digits: str, label: Label, context: str) -> bool:
    """Whether `number` is a card. A short one must be neither the start of a longer number nor labelled as a phone."""
    is_whole = number in (digits, run) or label is Label.CARD or len(number) > 15
    may_be_card = len(digits) > 15 or (is_whole and label is not Label.PHONE)
    return may_be_card and cards.is_card(number, digits, label, context)


def _by_label(start: int, run: str, label: Label, gap: str, context: str) -> Iterator[Span]:
    """Identifies a run by its label and context, when no shape inside it matched."""
    number = run.lstrip(" .-/)" if ")" in run else " .-/(")
    start += len(run) - len(number)
    number = number.rstrip("Xx .-/(")
    if label is Label.CARD and (length := cards.labelled_card_length(number)):
        yield Span(start, start + length, "CREDIT_CARD")
    elif len(number) <= _SHORT_RUN and (entity := _identify_whole(number, label, gap, context)):
        yield Span(start, start + len(number), entity)
    elif label in _PERSONAL and " " in number:
        for each in _LISTED_NUMBER.finditer(number):
            stop_if_cancelled()
            if not phones.OTHER_NUMBER.fullmatch(each[0]) and (entity := _identify_whole(each[0], label, gap, context)):
                yield Span(start + each.start(), start + each.end(), entity)


def _identify_whole(number: str, label: Label, gap: str, context: str) -> str | None:
    if len(number) >= 9 and identities.is_ssn(number, phones.NOT_DIGITS.sub("", number), label, context):
        return "US_SSN"
    is_phone = label not in (Label.CARD, Label.SSN) and phones.is_phone(number, label, gap, context)
    return "PHONE_NUMBER" if is_phone else None
