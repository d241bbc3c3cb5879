"""Rules for prompt injections in English and Chinese. They run in linear time, and are compiled on first use."""

from functools import cache, partial
from typing import NamedTuple

from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.injection import chinese, english, markers
from handrail.detect.injection.disguises import base64_texts, tolerant_pattern, undisguised
from handrail.detect.injection.invisible import hides_text
from handrail.detect.patterns import Regex, any_of, compile_regex
from handrail.jsonio import utf8

_CONTEXT = 80  # Bytes before a match in which a safe prefix is looked for.
# Each pattern's memory is capped: RE2 keeps the states that it has met, and text of the rules' words meets very many.
_compiled = partial(compile_regex, max_memory=16 << 20)


class _Rule(NamedTuple):
    kind: str
    pattern: Regex
    safe_prefix: Regex  # Matches the end of what comes before a harmless use.
    needs_chinese: bool = False


def injection_kind(text: str) -> str:
    """The kind of injection that the text holds; empty if it seems to hold none."""
    if hides_text(text):
        return "invisible characters"
    plain = undisguised("\n".join([text, *base64_texts(text)]))
    data = utf8(plain, "replace")
    for rule in _rules():
        stop_if_cancelled()
        if not (rule.needs_chinese and plain.isascii()):
            for match in rule.pattern.finditer(data):
                stop_if_cancelled()
                if not rule.safe_prefix.search(data[max(0, match.start() - _CONTEXT) : match.start()]):
                    return rule.kind
    return ""


@cache
def _rules() -> list[_Rule]:
    rules = [_Rule("forged role marker", _compiled(any_of(markers.FORGED)), _compiled(markers.SAFE_PREFIX))]
    for language in (english, chinese):
        safe_prefix = _compiled(language.SAFE_PREFIX)
        for kind, sources in language.RULES.items():
            rules.append(_Rule(kind, _compiled(tolerant_pattern(any_of(sources))), safe_prefix, language is chinese))
    return rules
