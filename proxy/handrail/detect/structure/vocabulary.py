"""What a label says about its value. The words come from the files in data/labels, one for each language."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Container, Sequence
from enum import StrEnum, auto
from functools import lru_cache
from importlib.resources import files

import yaml

CJK = "぀-ヺー-ヿ㐀-鿿가-힣"  # Scripts without spaces between words. Each character counts as a word.
ALPHABETS = "A-Za-zÀ-ÖØ-öø-ɏЀ-ӿ"


class Kind(StrEnum):
    PASSWORD = auto()  # Even a plain word is one.
    SECRET = auto()  # A plain word is more likely the secret's name.
    KEY = auto()  # The word has many senses, so the value must look the part.
    PERSON = auto()
    NAME = auto()  # A person's only beside a person's other details.
    STREET = auto()
    ADDRESS = auto()  # It may be a host's, or a place in memory.
    BIRTH = auto()
    ID = auto()
    SSN = auto()
    CARD = auto()
    PHONE = auto()
    DETAIL = auto()  # It shows that a record is a person's,
    TRAIT = auto()  # and so do two of these.
    GOODS = auto()  # Its number is nobody's.
    OTHER = auto()


SECRETS = frozenset({Kind.PASSWORD, Kind.SECRET, Kind.KEY})

_UNACCENTED = {
    **{code: unicodedata.normalize("NFD", chr(code))[0] for code in range(0xC0, 0x250)},
    **str.maketrans({"ß": "ss", "ł": "l", "Ł": "L", "ı": "i"}),
    **dict.fromkeys(range(0x300, 0x370), ""),
}
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_WORD = re.compile(f"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[Ѐ-ӿ]+|[{CJK}]")
_LONGEST_PHRASE = 10
_LONG_WORD = 5  # A longer label has no other sense.


def unaccented(text: str) -> str:
    return text if text.isascii() else text.translate(_UNACCENTED)


def words_of(label: str) -> list[str]:
    """The words of `first_name`, `firstName` or "Prénom", in lower case and without accents or digits."""
    return [word.lower() for word in _WORD.findall(unaccented(label))]


def _load() -> dict[str, list[str]]:
    lists: dict[str, list[str]] = defaultdict(list)
    for file in sorted((files("handrail.detect") / "data" / "labels").iterdir(), key=str):
        for name, phrases in yaml.load(file.read_bytes(), yaml.CBaseLoader).items():
            lists[name] += dict.fromkeys(each for phrase in phrases for each in (phrase, phrase.translate(_UMLAUTS)))
    return lists


LISTS = _load()


def _joined(name: str) -> frozenset[str]:
    return frozenset("".join(words_of(phrase)) for phrase in LISTS[name])


_KINDS = {phrase: kind for kind in Kind for phrase in _joined(kind)}
_PEOPLE, _LINKS, _PREPOSITIONS = _joined("people"), _joined("links"), _joined("prepositions")
_JOINED = _joined("joined")
_ACTIONS, _DEVICES = _joined("actions"), _joined("devices")
_FILLERS = _joined("fillers") | _PEOPLE
_OTHER_BEFORE, _OTHER_AFTER = _joined("other_before"), _joined("other_after")
_PARTS, _NAME_PARTS, _STAND_INS = _joined("parts"), _joined("name_parts"), _joined("stand_ins")
_LABEL_WORDS = _FILLERS | _KINDS.keys() | _PREPOSITIONS | _NAME_PARTS
_PROSE = frozenset(word for word in LISTS["prose"] if word.isascii())
_PROSE_WITHOUT_SPACES = re.compile("|".join(word for word in LISTS["prose"] if not word.isascii()))


@lru_cache(4096)
def kind_of(label: str) -> Kind | None:
    """What a label names. Its last known phrase decides, unless the words around that give it another sense."""
    words = [part for word in words_of(label) for part in _parts_of_compound(word)]
    while not _ends_in(words, _KINDS) and (count := _ends_in(words, _LINKS)):
        del words[-count:]
    for end in range(len(words), 0, -1):
        if count := _ends_in(words[:end], _KINDS):
            return _in_context(words[: end - count], "".join(words[end - count : end]), words[end:])
    return Kind.NAME if _ends_in(words, _PEOPLE) and _consists_of(words, _FILLERS) else None


def _in_context(before: list[str], phrase: str, after: list[str]) -> Kind | None:
    kind = _KINDS[phrase]
    own = next((after[:at] for at, word in enumerate(after) if word in _PREPOSITIONS), after)
    if kind in SECRETS:
        is_other = _ends_in(before, _OTHER_BEFORE) and len(phrase) <= _LONG_WORD
        if (
            is_other
            or (kind is Kind.PASSWORD and _ends_in(before, _ACTIONS))
            or _ends_in(own, _OTHER_AFTER)
            or not _OTHER_AFTER.isdisjoint(own)
        ):
            return None
        if _consists_of(own, _FILLERS):
            return kind
        return Kind.SECRET if kind is Kind.PASSWORD and len(phrase) >= _LONG_WORD else Kind.KEY
    if kind is Kind.NAME:
        others = [word for word in after if word not in _PREPOSITIONS]
        if not _consists_of(others, _FILLERS):
            return None
        if _ends_in(before, _PEOPLE) or _ends_in(others, _PEOPLE):
            return Kind.PERSON
        return kind if not before or _ends_in(before, _FILLERS) else None
    if len(phrase) == 1 and before:  # 姓 ends other words too.
        return None
    return kind if _consists_of(own, _FILLERS) and (kind is Kind.GOODS or not _ends_in(before, _OTHER_BEFORE)) else None


def _parts_of_compound(word: str) -> Sequence[str]:
    if word in _LABEL_WORDS or len(word) > 40:
        return (word,)
    for cut in range(1, len(word) - 1):
        head, tail = word[:cut], word[cut:]
        if tail in _KINDS and (tail in _JOINED or (cut > 2 and head in _FILLERS)):
            return head, tail
        if cut > 2 and head in _KINDS and tail in _FILLERS:
            return head, tail
    return (word,)


def _ends_in(words: Sequence[str], phrases: Container[str]) -> int:
    """The number of words in the longest of the phrases that `words` ends in."""
    counts = range(min(len(words), _LONGEST_PHRASE), 0, -1)
    return next((count for count in counts if "".join(words[-count:]) in phrases), 0)


def _consists_of(words: Sequence[str], phrases: Container[str]) -> bool:
    while count := _ends_in(words, phrases):
        words = words[:-count]
    return not words


def kind_of_part(kind: Kind, key: str) -> Kind | None:
    """What a key names inside an object with a label of this kind. A number, or no key at all, names the same."""
    word = "".join(words_of(key))
    if kind in (Kind.NAME, Kind.PERSON) and word in _NAME_PARTS:
        return Kind.PERSON
    return kind if not word or word in _PARTS else None


def is_about_person(kinds: Collection[Kind | None]) -> bool:
    """Whether a record with labels of these kinds is a person's. An ADDRESS shows it only by its value."""
    shown = set(kinds) - {None, Kind.NAME, Kind.ADDRESS, Kind.TRAIT, Kind.GOODS, Kind.OTHER, *SECRETS}
    return bool(shown) or sum(kind is Kind.TRAIT for kind in kinds) > 1


def is_label(value: str) -> bool:
    """Whether a value is itself a label, such as "Last name" in a form or a translation."""
    words = words_of(value)
    return bool(_ends_in(words, _KINDS) or kind_of(value)) and _consists_of(words, _LABEL_WORDS)


def is_device(label: str) -> bool:
    return "".join(words_of(label)) in _DEVICES


def is_stand_in(value: str) -> bool:
    return len(value) < 24 and "".join(words_of(value)) in _STAND_INS


def is_prose(value: str) -> bool:
    return not _PROSE.isdisjoint(value.lower().split()) or bool(_PROSE_WITHOUT_SPACES.search(value))
