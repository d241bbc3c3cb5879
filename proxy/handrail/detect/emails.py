"""E-mail addresses."""

import re
from functools import lru_cache

from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.credentials import PORT
from handrail.detect.rules import Rule, Span
from handrail.detect.suffixes import has_public_suffix
from handrail.detect.surroundings import before, skip_escape

# Latin, Greek and Cyrillic, but not Chinese, whose sentences run straight into an address.
_LETTER = "A-Za-zÀ-ÖØ-öø-ɏΆ-ӿ"
_NAME = f"[{_LETTER}0-9._%+-]"
# After most letters a straight one opens a string, as in `b'ann@x.org'`. SQL doubles it, and source code escapes it.
_UP_TO_APOSTROPHE = rf"{_NAME}*(?:(?:[OoDdLl]|\.[{_LETTER}])(?:''?|\\')|[{_LETTER}][’ʼ])"
_AT = re.compile("@")
_DOMAIN = re.compile(f"(?:[{_LETTER}0-9][{_LETTER}0-9-]{{0,62}}\\.){{1,8}}(?:xn--[a-z0-9-]+|[{_LETTER}]{{2,24}})")
_LONGEST_DOMAIN = 253
_ENCODED_GAP = re.compile("%(?:0[9AD]|2[0289CF]|3[A-F])", re.IGNORECASE)
_URL_USER = re.compile(rf"://[^\s/@:]*:(?!{PORT})[!#-&(-.0-;=?-~]*\Z")
# Real suffixes that are also what code calls or names: `x@w.to(device)`.
_CODE = re.compile(r"this@.*|.*\.(?:to|dot|map|run)\(|\w@\w+\.(?:data|to|dot|id|name).?|.*@\dx\.\w+.?", re.DOTALL)
# After these a capital starts a sentence, though words such as "Call" and "Best" are suffixes too.
_LAST_LABELS = frozenset({"com", "org", "net", "edu", "gov"})
_PRIVATE_SUFFIXES = frozenset({"corp", "example", "internal", "intranet", "invalid", "lan", "local", "test"})


def _addresses(text: str, start: int, end: int) -> list[Span]:
    context = before(text, start)
    if "://" in context and _URL_USER.search(context):  # scheme://user:password@host
        return []
    spans = []
    start = skip_escape(text, start, end)
    for at in _AT.finditer(text, start, end):
        stop_if_cancelled()
        name_end, domain_start = at.span()
        name = text[start:name_end]
        name = (_ENCODED_GAP.split(name)[-1] if "%" in name else name).lstrip(".%+-")
        start = domain_start + _domain_length(text[domain_start : min(end, domain_start + _LONGEST_DOMAIN)])
        if name.startswith("_") and text[start : start + 1] == "_":  # Markdown's emphasis.
            name = name.lstrip("_")
        is_address = start > domain_start and name not in ("", "git")  # git@host is an SSH remote.
        if is_address and not _CODE.fullmatch(text, name_end - len(name), start + 1):
            spans.append(Span(name_end - len(name), start, "EMAIL_ADDRESS"))
    return spans


@lru_cache(maxsize=1024)  # Saves 9% of the `history` workload.
def _domain_length(text: str) -> int:
    """The length of the longest real domain that `text` starts with: in `x.org.Thanks`, that of `x.org`."""
    domain = _DOMAIN.match(text)
    labels = domain[0].split(".") if domain else []
    if len(labels) > 2 and labels[-1].istitle() and labels[-2] in _LAST_LABELS:
        labels.pop()
    while len(labels) > 1:
        if labels[-1].lower() in _PRIVATE_SUFFIXES or has_public_suffix(".".join(labels[-2:]).lower()):
            return len(".".join(labels))
        labels.pop()
    return 0


RULE = Rule(
    f"(?:{_UP_TO_APOSTROPHE})?{_NAME}+(?:@{_NAME}+)+\\.[{_LETTER}]{_NAME}+",
    _addresses,
    holds=f"@{_NAME}+\\.[{_LETTER}]",
)
