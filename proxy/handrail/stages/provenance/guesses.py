"""What a name suggests about a tool or an argument. The words are in `guesses.toml`."""

import re
import tomllib
from functools import lru_cache
from importlib.resources import files
from typing import Literal

Verb = Literal["reading", "irreversible", "acting", "unknown"]

DATA = tomllib.loads(files(__package__).joinpath("guesses.toml").read_text("utf-8"))

_LONGEST_NAME = 200
_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
_PREFIX = re.compile(r".*(?:__|[/:])", re.DOTALL)
_BY_RISK: tuple[Verb, ...] = ("irreversible", "acting", "reading")


def words(table: str, key: str) -> frozenset[str]:
    return frozenset(DATA[table][key].split())


_VERBS = {word: verb for verb in _BY_RISK for word in words("verbs", verb)}
_PREPOSITIONS, _NOT_READING = words("verbs", "prepositions"), words("verbs", "not_reading")
_FROM_THE_WEB = words("tools", "from_the_web")
_ENDINGS = words("arguments", "endings")


def verb_of(tool: str) -> Verb:
    """What a tool's name says that it does."""
    named = _words_in(_PREFIX.sub("", tool[-_LONGEST_NAME:], count=1))
    places = [at for at, word in enumerate(named) if word in _VERBS and not _is_no_reading(named, at)]
    verbs = {_VERBS[named[at]] for at in places if at == places[0] or named[at - 1] in ("and", "then", "or")}
    return next((verb for verb in _BY_RISK if verb in verbs), "unknown")


def _is_no_reading(named: tuple[str, ...], at: int) -> bool:
    """Whether a word of reading means something else, as in `opt_in_to_list` and `check_out`."""
    is_object = not _PREPOSITIONS.isdisjoint(named[1:at])
    return _VERBS[named[at]] == "reading" and (is_object or "_".join(named[at : at + 2]) in _NOT_READING)


def is_from_the_web(tool: str) -> bool:
    return not _FROM_THE_WEB.isdisjoint(_words_in(tool[-_LONGEST_NAME:]))


def is_named(argument: str, nouns: frozenset[str]) -> bool:
    """Whether an argument is one of these things, as `newPassword`, `user_ids` and `toAddress` are."""
    return not nouns.isdisjoint(_nouns_of(argument[-_LONGEST_NAME:]))


@lru_cache(1024)
def _nouns_of(argument: str) -> frozenset[str]:
    nouns = {argument[-length:] for length in (2, 3, 4)} if not argument.isascii() else set()  # Chinese has no spaces.
    for word in reversed(_words_in(argument)):
        forms = {word, word.removesuffix("s"), word.removesuffix("es")}
        nouns |= forms | {form.removesuffix(ending) for form in forms for ending in ("id", "list")}  # As in `userid`.
        if forms.isdisjoint(_ENDINGS):
            break
    return frozenset(nouns)


@lru_cache(1024)
def _words_in(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))
