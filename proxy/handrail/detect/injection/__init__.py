"""Rules for prompt injections in English and Chinese. They run in linear time, and are compiled on first use."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from handrail.detect.injection import chinese, english, markers
from handrail.detect.injection.disguises import decoded_in, loosely, undisguised
from handrail.detect.injection.invisible import hides_text
from handrail.detect.patterns import Regex, any_of, compile_regex
from handrail.jsonio import utf8

__all__ = ["kind_in", "warm_up"]

_CONTEXT = 80  # Bytes before a match in which it can be excused.


class _Rule(NamedTuple):
    kind: str
    pattern: Regex
    excuse: Regex  # Matches the end of what comes before a harmless use.
    needs_chinese: bool = False


def kind_in(text: str) -> str:
    """The kind of injection that the text holds; empty if it seems to hold none."""
    if hides_text(text):
        return "invisible characters"
    plain = undisguised("\n".join([text, *decoded_in(text)]))
    data = utf8(plain, "replace")
    for rule in _rules():
        if not (rule.needs_chinese and plain.isascii()):
            for match in rule.pattern.finditer(data):
                if not rule.excuse.search(data[max(0, match.start() - _CONTEXT) : match.start()]):
                    return rule.kind
    return ""


def warm_up() -> None:
    _rules()


@cache
def _rules() -> list[_Rule]:
    def compiled() -> Iterator[_Rule]:
        yield _Rule("forged role marker", compile_regex(any_of(markers.FORGED)), compile_regex(markers.EXCUSE))
        for language in (english, chinese):
            excuse = compile_regex(language.EXCUSE)
            for kind, sources in language.RULES.items():
                yield _Rule(kind, compile_regex(loosely(any_of(sources))), excuse, language is chinese)

    return list(compiled())
