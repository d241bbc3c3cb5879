"""Web addresses. Presidio's pattern stops at a port or a query, and takes `os.system` and `run.py` for hosts."""

import re
from collections.abc import Iterator

from handrail.detect.rules import Rule, Span
from handrail.detect.suffixes import has_public_suffix
from handrail.detect.surroundings import is_word_character, skip_escape

_REST = r"[!#-&(-;=?-\[\]_a-z~]"
_HOST = r"(?:[A-Za-z0-9][A-Za-z0-9-]*\.)+[A-Za-z]{2,}"
_BARE = re.compile(rf"(?P<host>{_HOST})(?::\d+)?(?P<path>/)?")
_COMMON_SUFFIXES = frozenset({"com", "org", "net", "edu", "gov", "mil", "biz", "info", "dev", "xyz", "online", "tech"})
# Countries' suffixes that are more often those of files, or attributes in code.
_NOT_COUNTRIES = frozenset(
    {"py", "sh", "md", "rs", "so", "cc", "pm", "ps", "mk", "tf", "ml", "am", "in", "id", "to", "do"}
)
_CLOSERS = {")": "(", "]": "["}


def _urls(text: str, start: int, end: int) -> Iterator[Span]:
    start = skip_escape(text, start, end)
    url = _without_punctuation(text[start:end])
    bare = _BARE.match(url)
    is_attribute = text[start - 1 : start] in ("@", ".", "_") or text[end : end + 1] in ("(", "_", "@")
    if "://" in url[:8] or (bare and not (is_attribute or is_word_character(text[end : end + 1])) and _is_site(bare)):
        yield Span(start, start + len(url), "URL")


def _is_site(bare: re.Match[str]) -> bool:
    labels = bare["host"].lower().split(".")
    if bare["host"].rpartition(".")[2].istitle() or labels[0] in ("self", "this"):
        return False
    suffix = labels[-1]
    is_country = len(suffix) == 2 and (suffix not in _NOT_COUNTRIES or labels[-2] in ("co", "com", "org", "gov"))
    is_likely = labels[0] == "www" or bare["path"] or suffix in _COMMON_SUFFIXES or is_country
    return bool(is_likely) and has_public_suffix(".".join(labels[-2:]))


def _without_punctuation(url: str) -> str:
    """The URL without the sentence's punctuation at its end. A closing bracket stays if the URL opened it."""
    unopened = {closer: url.count(closer) - url.count(opener) for closer, opener in _CLOSERS.items()}
    end = len(url)
    while end and (url[end - 1] in ".,;:!?*" or unopened.get(url[end - 1], 0) > 0):
        end -= 1
        if url[end] in unopened:
            unopened[url[end]] -= 1
    return url[:end]


RULE = Rule(rf"(?i:https?|ftps?|wss?)://[\w\[]{_REST}*|{_HOST}(?::\d+)?(?:/{_REST}*|\?\w+={_REST}*)?", _urls)
