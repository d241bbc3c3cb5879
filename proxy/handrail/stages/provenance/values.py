"""Addresses, links and account numbers: finding them in a text, and telling whether a value stands whole in one.

What vouches for a value is compared strictly, so a look-alike is another value. What is looked for in a call, or in
a stranger's text, is also looked for with its disguises taken off.
"""

import html
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple
from unicodedata import normalize
from urllib.parse import unquote

from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.folding import INVISIBLE
from handrail.detect.suffixes import has_public_suffix
from handrail.stages.provenance.guesses import words

Kind = Literal["address", "link", "account", "value"]

# Scripts that put no space between a value and the next word: Thai, kana, Chinese and Hangul.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"

_LETTER = rf"(?:[^\W{UNSPACED}]|[\u0300-\u036f]|{INVISIBLE.pattern})"
_NAME = rf"(?:{_LETTER}|-)++"
_STOP = r"\s\"<>`，。；！？、（）【】「」《》“”"
# Chinese ends a link, unless a host's name goes on after it. Browsers read its full stop as a dot.
_REST = rf"(?:[^{_STOP}{UNSPACED}'\]]|'(?=[\w@.])|\](?!\()|[{UNSPACED}]++(?=[.@]\w)|。(?=[A-Za-z0-9-]++[./][a-z]))*+"
_IBAN = r"[A-Za-z]{2}\d\d(?:[A-Za-z0-9]{11,30}|(?:[ -](?=[A-Za-z]{0,3}\d|(?<=\d\d )[A-Z]{4} )[A-Za-z0-9]{1,4}\b){3,8})"
_ACCOUNT = rf"{_IBAN}|0x[0-9a-fA-F]{{40}}|bc1[a-z0-9]{{25,87}}"
# Each choice starts only where a word does, and never gives back what it has taken, so a search is linear.
_FOUND = re.compile(
    r"(?P<scheme>(?<![A-Za-z0-9])[A-Za-z][A-Za-z0-9]{1,15}:[/\\]{2}|(?i:https?):(?=\S)|(?<=:)//)"
    rf"|(?<!{_LETTER})(?<!-)(?:"
    rf"(?P<address>(?<![.+%])(?<!\w')(?:{_LETTER}|[-.+%]|(?<=\w)'(?=\w))++(?:@{_NAME}(?:\.{_NAME})++)++)"
    rf"|(?P<host>{_NAME}(?:\.{_NAME})++))"
    rf"|(?<![A-Za-z0-9])(?P<account>{_ACCOUNT})(?![A-Za-z0-9])"
)
_PATH_BEGINS = re.compile(r"/|[?#]\w|:\d")
_TO_THE_END = re.compile(_REST)
_ACCOUNTS = re.compile(rf"(?<![A-Za-z0-9])(?:{_ACCOUNT})(?![A-Za-z0-9])")
_NUMBER = re.compile(r"\d(?:[ -]?\d){6}")
_MD5 = re.compile(r"(?=.{4}\d*[a-f])[0-9a-f]{32}", re.IGNORECASE)
_MAY_HOLD_ONE = re.compile(r"[@:%&\\]|\.\S|\d\d|0x|bc1|[^\0-\x7f]")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]{0,30}:[/\\]{2}|https?:[/\\]*|mailto:|//")
_IP = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(/)|[nrt])")
_ENDINGS, _NOT_ENDINGS = words("links", "endings"), words("links", "not_endings")
_PRIVATE_ENDINGS = words("links", "private_endings")
_LONGEST_ENDING = 24
_STOP_AS_DOT = re.compile(r"(?<=[A-Za-z0-9])。(?=[A-Za-z]{2,24}/|(?:com|net|org|cn)(?![A-Za-z]))")

# A value is part of a longer one if a letter touches it, or one of these joins a letter to it.
_GOES_ON_BEFORE = re.compile(rf"[^\W_{UNSPACED}](?:[-_.+%@/\\]*|')\Z|[\u0300-\u036f]\Z")
_GOES_ON_AFTER = re.compile(rf"[-_.+%@/\\?#=&~]*[^\W_{UNSPACED}]|:\d|[\u0300-\u036f]|[.@][{UNSPACED}]+\.\w")
_AFTER_SCHEME = re.compile(r"[a-z]://\Z")
_IN_NUMBER = re.compile(r"\d[,:]\d")
_AROUND = 40
_MOST_PLACES = 10_000  # In one text. Past that, a value counts as not whole in it.
_SEPARATORS = re.compile(r"[ ()\u00a0.-]")
_BETWEEN_ITEMS = re.compile(r"[,;|\n，；、]")
_SEPARATOR = r"[ ()\u00a0.-]{0,2}"


class Found(NamedTuple):
    kind: Kind
    text: str


def found_in(text: str) -> list[Found]:
    """The addresses, links and account numbers in a text, also those that are encoded or in full-width letters."""
    if not _MAY_HOLD_ONE.search(text):
        return []
    found, rest, end = [], [], 0
    for start, each in _scan(text):
        found.append(each)
        rest.append(text[end:start])
        end = start + len(each.text)
    others = " ".join([*rest, text[end:]])
    plain = _STOP_AS_DOT.sub(".", revealed(others))
    return found if plain == others else [*found, *(each for _, each in _scan(plain))]


def _scan(text: str) -> Iterator[tuple[int, Found]]:
    at = 0
    while match := _FOUND.search(text, at):
        stop_if_cancelled()
        start, at = match.span()
        has_path = bool(_PATH_BEGINS.match(text, at))
        if match["scheme"] or (_is_host(match["host"], has_path) if match["host"] else match["address"] and has_path):
            rest = _TO_THE_END.match(text, at) if match["scheme"] or has_path else None
            at = rest.end() if rest else at
            if compared("link", link := _without_punctuation(text[start:at])) not in ("", "http", "https"):
                yield start, Found("link", link)
        elif match["address"]:
            address = match[0].lstrip(".")
            yield at - len(address), Found("address", address)
        else:  # A full stop may have run a sentence into an account number.
            for account in _ACCOUNTS.finditer(match[0]):
                if _is_account(account[0]):
                    yield start + account.start(), Found("account", account[0])


def _is_account(code: str) -> bool:
    """Whether it is no hash and no piece of base64. A checksum would not do: a made-up account is a target too."""
    digits = sum(map(str.isdigit, code))
    if digits < 8 or _MD5.fullmatch(code):
        return False
    is_mostly_digits = 2 * digits >= len(code) and _NUMBER.search(code) is not None
    return is_mostly_digits or code.isupper() or code.islower() or code.startswith("0x")


def _is_host(name: str, has_path: bool) -> bool:
    name = revealed(name).lower().strip("_-")
    first, ending = name.partition(".")[0], name.rpartition(".")[2]
    if first == "www" or ending in _ENDINGS or ending.startswith("xn--"):
        return True
    if has_path and (ending in _PRIVATE_ENDINGS or _IP.fullmatch(name)):
        return True
    is_likely = has_path or not ending.isascii() or (len(ending) == 2 and ending not in _NOT_ENDINGS)
    return is_likely and len(ending) <= _LONGEST_ENDING and ending.isalpha() and has_public_suffix(ending)


def _without_punctuation(link: str) -> str:
    """The link without what ends its sentence, or closes a bracket around it."""
    kept = link.rstrip(".,;:!?*_)}")
    return link[: len(kept) + 1] if kept.count("(") > kept.count(")") and link[len(kept) :].startswith(")") else kept


def revealed(text: str) -> str:
    """The text as a browser or a model might read it."""
    for _ in range(2):
        if "\\" in text:
            text = _ESCAPE.sub(lambda it: chr(int(it[1] or it[2], 16)) if it[1] or it[2] else it[3] or " ", text)
        text = unquote(text) if "%" in text else text
        text = html.unescape(re.sub(r"&#0*\d{8,}", " ", text)) if "&" in text else text  # Python refuses huge numbers.
    return text if text.isascii() else normalize("NFKC", INVISIBLE.sub("", text))


def lowered(text: str) -> str:
    """Lower case, of the same length, in which no other letter has become a Latin one."""
    return text.lower() if text.isascii() else text.replace("\u212a", "\ue000").replace("\u0130", "\ue001").lower()


def compared(kind: Kind, text: str) -> str:
    """The form in which a value is looked for."""
    text = lowered(text.strip())
    if kind == "account":
        return _SEPARATORS.sub("", text)
    if kind != "value" and (scheme := _SCHEME.match(text)):
        text = text[scheme.end() :]
    return text.rstrip("/") if kind == "link" else text


def items_of(value: str) -> list[str]:
    """The items of a list in one string, such as `ann,bo` or `ann|bo`."""
    return [item for item in map(str.strip, _BETWEEN_ITEMS.split(value)) if item]


def places_of(kind: Kind, value: str, text: str) -> Iterator[tuple[int, int]]:
    """Where a `compared` value stands in a `lowered` text, whole or not. An account number may be in groups."""
    if kind == "account":
        for match in re.finditer(_SEPARATOR.join(map(re.escape, value)), text):
            yield match.span()
        return
    at = text.find(value)
    while at >= 0:
        yield at, at + len(value)
        at = text.find(value, at + len(value))


def stands_whole(kind: Kind, value: str, text: str) -> bool:
    for _, (start, end) in zip(range(_MOST_PLACES), places_of(kind, value, text), strict=False):
        before, after = text[max(0, start - _AROUND) : start], text[end : end + _AROUND]
        if not (before.isascii() and after.isascii()):
            before, after = INVISIBLE.sub("", before), INVISIBLE.sub("", after)
        is_cut = kind == "account" and _has_more_groups(text[start:end], before, after)
        if not is_cut and _is_apart(value, before, after):
            return True
    return False


def _has_more_groups(number: str, before: str, after: str) -> bool:
    """Whether a number in groups of four goes on."""
    ends_a_group = number[-5:-4] == " " and after[:1] == " " and after[1:2].isdigit()
    return ends_a_group or (
        number[4:5] == " " and number[0].isdigit() and before[-1:] == " " and before[-3:-1].isdigit()
    )


def _is_apart(value: str, before: str, after: str) -> bool:
    if _IN_NUMBER.match(before[-2:] + value[0]) or _IN_NUMBER.match(value[-1] + after[:2]):
        return False
    starts = _AFTER_SCHEME.search(before) or not _GOES_ON_BEFORE.search(before)
    return bool(starts) and not _GOES_ON_AFTER.match(after)
