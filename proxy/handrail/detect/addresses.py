"""Street addresses in Latin, Greek and Cyrillic script.

A candidate is a run of capitalised words, numbers and the few small words of addresses, so a stream is held
over names and no further. In it a street is found first, and then what belongs to it on either side.
"""

import re
from collections.abc import Iterator

from handrail.detect import address_words as words
from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.rules import Rule, Span, labelled
from handrail.detect.surroundings import before, is_word_character, skip_escape, starts_word

ENTITY = "STREET_ADDRESS"

_CAPITAL = "A-ZÀ-ÖØ-ÞĀ-ɏΆ-ΫЀ-Я∆"
_LETTER = f"{_CAPITAL}a-zß-öø-ÿά-ώа-џ"
_EDGE = rf"(?![{_LETTER}\d_])"
_WORD = f"[{_CAPITAL}][{_LETTER}'’-]*"
_SMALL = f"{words.PARTICLES}|{words.BEFORE_NAME}|{words.AFTER_NAME}|{words.UNITS}|{words.STREETS}"
_TOKEN = (
    rf"(?:[{_CAPITAL}\d#(][{_LETTER}\d'’/)°ºª#.-]*(?:,[A-Z]{{2}})?|(?:{_SMALL}|[ap]l|and|&|-)\.?|[dl]['’]{_WORD}"
    r"|[a-z]{2,3}\s+(?:[A-Z][a-z]+ )?\d{4,5})"  # A state in lower case.
)
_BREAK = r"(?:,? {1,4}|,? ?(?:\r?\n[ \t>?]*){1,2}(?:, )?)"
_RUN = rf"(?:(?:the )?corner of )?(?:{_TOKEN}{_BREAK})*#?\d[{_LETTER}\d/°ºª.-]*(?:{_BREAK}{_TOKEN})*"

_NUMBER = rf"\d{{1,6}}(?:[A-Za-z]|[-/]\d{{1,4}}[A-Za-z]?| 1/2)?{_EDGE}(?![.,:/-]\d)"
_NAME = (
    rf"(?!(?:{words.NOT_NAMES}){_EDGE}(?! (?i:{words.STREETS})\b)|(?i:{words.UNITS})\.? ?#?\d)"
    rf"(?:(?:St|Ste|Mt|Ft|Dr|Jr|Av|Gen)\.|(?:[A-Z]\.){{1,3}}|(?:[dl]['’])?[{_CAPITAL}][{_LETTER}'’-]{{0,40}}{_EDGE})"
)
_NAMES = rf"(?:(?:{words.PARTICLES}) ){{0,2}}{_NAME}(?: (?:(?:{words.PARTICLES}) ){{0,2}}{_NAME}){{0,4}}"
_ORDINAL = r"\d{1,3}(?i:st|nd|rd|th)"
_ENGLISH_NAME = rf"(?:{_NUMBER},?|One) (?!(?:{words.MONTHS}) (?:Dr|St)\b)(?:(?:{_NAME}|{_ORDINAL}) ){{1,4}}"
_QUADRANT = r"(?:\.? (?:[NS][EW]?|[EW]|North|South|East|West)\b)?"
_UNIT = (
    rf"(?:(?:(?i:{words.UNITS})\b\.? ?#?|# ?)(?:[A-Z]?-?\d{{1,5}}[A-Za-z]{{0,2}}|[A-Z])|{_ORDINAL} (?i:floor|fl))"
    rf"{_EDGE}"
)
_STREETS = {
    "sure": (
        rf"(?i:(?:p\.? ?o\.? ?box|post office box|gpo box|postfach|postbus|private bag) #?\d{{1,6}})"
        rf"|{_ENGLISH_NAME}(?i:{words.STREETS}){_EDGE}{_QUADRANT}"
        rf"|{_NUMBER},? (?i:{words.BEFORE_NAME})(?:\. ?| ){_NAMES}(?: {_NUMBER})?"
        rf"|(?:(?i:{words.BEFORE_NAME})(?:\. ?| )|[ap]l\. ){_NAMES},? (?:n[º°o]\.? ?)?{_NUMBER}"
        rf"|(?:{_NAME} ){{0,2}}(?:{_NAME} (?i:{words.AFTER_NAME})|[{_CAPITAL}][{_LETTER}-]{{2,40}}(?:{words.ENDINGS}))"
        rf"\.? {_NUMBER}"
    ),
    "likely": rf"{_ENGLISH_NAME}(?i:{words.PLACES}){_EDGE}{_QUADRANT}|{_NUMBER} (?:[NSEW] )?(?:Broadway|Highway \d+)",
    "possible": rf"{_NUMBER},? {_NAMES}(?: {_NUMBER})?|{_NAMES},? {_NUMBER}|{_UNIT}{_BREAK}{_NAMES}",
}
_START = rf"(?<![{_LETTER}\d_$£€.:/#-])"
_LEAD = rf"(?:{_UNIT}{_BREAK})?(?:\d{{1,6}} )?"
_EACH_STREET = {kind: re.compile(f"{_LEAD}(?:{street})") for kind, street in _STREETS.items()}
_LEADING_UNIT = re.compile(_UNIT)
_TOKEN_START = re.compile(rf"{_START}[{_LETTER}\d#]")

_POSTCODE = (
    r"[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{4} ?[A-Z]{2}"  # Britain, Canada, the Netherlands
    r"|\d{5}-\d{3,4}|\d\d-\d{3}|\d{4}-\d{3}|\d{3} \d\d|\d{4,6}"
)
_PART = re.compile(
    rf"(?P<gap>\.?{_BREAK}(?:- )?|,(?=[A-Z]{{2}} \d))(?:(?P<unit>{_UNIT})"
    rf"|(?P<postcode>(?:{_POSTCODE}){_EDGE}(?![.-]\d)(?:(?<=\d{{5}})|(?! \d\d)))"
    rf"|(?P<place>{_NAMES}(?: \({_WORD}\))?|\([A-Z]{{2}}\))"
    rf"|(?P<region>(?!(?:{words.NOT_IN_STREET_NAMES})\b)(?:\d\d?|[a-z]{{2,3}})(?=\s+(?:[A-Z][a-z]+ )?\d{{4,5}}\b)))"
)
_STATE_AND_CODE = re.compile(rf"\b(?:{words.STATES}),?\s+\d{{4,5}}\b|\b[A-Z]{{1,2}}\d[A-Z\d]? ?\d[A-Z][A-Z\d]\b")
_TOWN = re.compile(rf"[,\n] ?(?:\d{{5}}|\d\d-\d{{3}}|\d{{4}} ?[A-Z]{{2}}),? {_WORD}|[,\n] ?{_WORD},?\s+\d{{5}}\b")
_COUNTRY = re.compile(f"(?i:{words.COUNTRIES})")
_CROSS_STREET = re.compile(rf"\.? (?:and|&) (?:{_NUMBER} )?{_NAMES}")
_CORNER = re.compile(rf"(?:the )?corner of (?:{_NAMES} (?:and|&) )?\Z")
_ABBREVIATED = re.compile(rf"(?:\d|\b(?i:{words.ABBREVIATIONS}))\Z")
_CUE = re.compile(
    rf"(?:{words.CUES})(?:[^\w.,]|\b(?:is|was|to|with|as|of|line|the corner of)\b|[12]\b|[是为]){{0,24}}\Z"
)
_PREPOSITION = re.compile(r"(?:\b(?:at|to|on|from|in|is|of|for|near)|[:\n一-鿿])\W{0,3}\Z|\A\Z")
_YEAR = re.compile(r"(?:19|20)\d\d ")
_MOST_PARTS = 9


def _addresses(text: str, start: int, end: int) -> Iterator[Span]:
    reached = skip_escape(text, start, end)
    run = text[start : end + 1]  # Lookarounds must not see more than a stream would.
    for token in _TOKEN_START.finditer(run, 0, end - start):
        stop_if_cancelled()
        low = start + token.start()
        if low < reached or not starts_word(text, low):
            continue
        if high := _address_end(run, token.start(), end - start, before(text, low)):
            corner = _CORNER.search(text, max(reached, low - 48), low)
            if corner and (cross := _CROSS_STREET.match(run, high, end - start)):
                high = cross.end()
            yield Span(corner.start() if corner else low, start + high, ENTITY)
            reached = start + high


def _address_end(run: str, start: int, end: int, context: str) -> int | None:
    longest = None
    for kind, pattern in _EACH_STREET.items():
        street = pattern.match(run, start)
        if not street or street.end() > end:
            continue
        high, parts = _parts_after_street(run, street.end(), end)
        has_unit = "unit" in parts or _LEADING_UNIT.match(street[0])
        has_postcode = "postcode" in parts and "place" in parts
        is_supported = (
            (has_unit and (len(parts) > 1 or "place" in parts or kind == "likely" or street[0][0].isdigit()))
            or ("place" in parts and _STATE_AND_CODE.search(run, street.end(), high))
            or (has_postcode and (kind == "likely" or _TOWN.search(run, street.end(), high)))
            or _CUE.search(context.lower())
        )
        follows_preposition = kind == "likely" and _PREPOSITION.search(context[-8:]) and not _YEAR.match(street[0])
        if kind == "possible" and street[0][-1].isdigit() and _is_name_before_street(run, street):
            continue
        if is_supported or ((kind == "sure" or follows_preposition) and not street[0].startswith("One ")):
            longest = max(high, longest or 0)
    return longest


def _is_name_before_street(run: str, street: re.Match[str]) -> bool:
    """Whether the match is a name before an address: in "Ann Lee, 12 Oak Road" the number goes with what follows."""
    if street[0][0].isdigit() or _LEADING_UNIT.match(street[0]):
        return False
    number = run.rfind(" ", *street.span()) + 1
    kinds = _EACH_STREET if run[number - 2] == "," and run.startswith(" ", street.end()) else ("sure", "likely")
    return any(_EACH_STREET[kind].match(run, number) for kind in kinds)


def _parts_after_street(run: str, position: int, end: int) -> tuple[int, list[str]]:
    """Where the units, places and postcode after a street end, and the kind of each."""
    kinds: list[str] = []
    kept, count = position, 0
    while len(kinds) < _MOST_PARTS and (part := _PART.match(run, position)) and part.end() <= end:
        kind, gap, following = part.lastgroup or "", part["gap"], run[part.end() : part.end() + 1]
        ends_sentence = gap[0] == "." and (gap == ". " or not _ABBREVIATED.search(run[max(0, position - 5) : position]))
        if (ends_sentence and kind != "unit") or following in (":", "：", "@") or _is_past_the_end(kinds, kind, part):
            break
        if _EACH_STREET["sure"].match(run, part.end("gap")) and ("\n" in gap or "place" in kinds) and kind != "unit":
            break
        kinds.append(kind)
        position = part.end()
        # Without a postcode to follow, a word after a blank line or at the head of a sentence is no place.
        starts_sentence = "\n" in gap and following == " " and not _COUNTRY.fullmatch(part[kind])
        if kind != "region" and (kind != "place" or not (starts_sentence or gap.count("\n") > 1)):
            kept, count = position, len(kinds)
    return kept, kinds[:count]


def _is_past_the_end(kinds: list[str], kind: str, part: re.Match[str]) -> bool:
    """Whether `part` is past the address. Only a country, or a town that was not given yet, follows a postcode."""
    if "postcode" not in kinds or (kind == "place" and _COUNTRY.fullmatch(part[kind])):
        return False
    if kind != "place" or "\n" in part["gap"]:
        return True
    is_town = kinds[-1] == "postcode" and (part["gap"] == " " or "place" not in kinds)
    return not is_town and part[kind][0] != "("


# In lower case only the kind of street shows an address, and only commas show how far it goes.
_LOWER_STREET = rf"\b\d{{1,6}}[a-z]? (?:[a-z0-9'.-]+ ){{1,3}}(?:{words.STREETS})\b"
_LOWER_REST = (
    rf"(?:\.?,?\s+(?:{words.UNITS})\.? ?#?\d+[a-z]?\b)?"
    rf"(?:\.?[,\s]\s*(?:[a-z]+,? ){{1,3}}(?:\d{{5}}(?:-\d{{4}})?|[a-z]{{1,2}}\d[a-z\d]? \d[a-z]{{2}})\b)?"
)
_MILITARY = (
    r"(?i:\b(?:psc \d{1,5},? box \d{1,5}|(?:unit|cmr) \d{1,5},? box \d{1,5}|us(?:s|ns|nv|cgc) [^\s,]+(?: [a-z]+)?)"
    r"[,\s]{1,8}[adf]po,? a[aep] \d{5}(?:-\d{4})?)"
)
_PLAIN_WORD = re.compile(rf" (?:{words.NOT_IN_STREET_NAMES}) ")


def _lower_case(text: str, start: int, end: int) -> Iterator[Span]:
    context = before(text, start).lower()
    street = re.match(_LOWER_STREET, text[start:end], re.ASCII)
    if not street or _PLAIN_WORD.search(street[0]) or is_word_character(text[end : end + 1]):
        return
    if street.end() < end - start or _CUE.search(context) or _PREPOSITION.search(context[-8:]):
        yield Span(start, end, ENTITY)


RULES = [
    Rule(_RUN, _addresses),
    Rule(_LOWER_STREET + _LOWER_REST, _lower_case),
    Rule(_MILITARY, labelled(ENTITY)),
]
