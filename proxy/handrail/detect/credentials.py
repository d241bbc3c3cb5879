"""API keys, tokens, private keys and passwords in URLs: the SECRET entity."""

import re
from collections.abc import Iterator

from handrail.detect.patterns import any_of
from handrail.detect.scanner import Rule, Span
from handrail.detect.surroundings import before, starts_word

_TOKENS = [
    r"sk-[\w-]{20,}",  # OpenAI, Anthropic, DeepSeek, DashScope, OpenRouter
    r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}",  # Stripe
    r"(?:gh[pousr]|hf|npm|gsk|r8)_[A-Za-z0-9]{30,}",  # GitHub, Hugging Face, npm, Groq, Replicate
    r"(?:xai|pplx)-[A-Za-z0-9]{40,}",
    r"(?:github_pat_|glpat-|pypi-AgE|GOCSPX-|ya29\.)[\w-]{20,}",
    r"AIza[\w-]{35,}",  # Google
    r"(?:AKIA|ASIA)[A-Z0-9]{16,}",  # AWS
    r"LTAI[A-Za-z0-9]{12,}|AKID[A-Za-z0-9]{32,}",  # Alibaba Cloud, Tencent Cloud
    r"(?:xox[abeprs]|xapp)-\d[\w-]{10,}",  # Slack
    r"SG\.[\w-]{22}\.[\w-]{43,}",  # SendGrid
    r"T[A-Z0-9]{8,12}/B[A-Z0-9]{8,12}/[A-Za-z0-9]{24,}",  # A Slack webhook's path
]
# It can fail after any length. Among the others, each of their matches would have to wait for that.
_JWT = r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*"
_NAMED_KEY = r"""(?i:secret_?access_?key|AccountKey)[\s"':=]{1,8}[A-Za-z0-9/+]{40,}={0,2}"""
_URL_PASSWORD = r"""://[^\s/:"'<>]{0,64}:[!#-&(-.0-;=?-~]{1,128}@"""

_RANDOM_LOOKING = re.compile(r"[A-Za-z0-9]{16}|[A-Z].*[0-9]|[0-9].*[A-Z]")
_SIGNED_URL_FIELD = re.compile(r"(?:Credential|AccessKeyId)=\Z")
_TEMPLATE = re.compile(r"^\$(?:[A-Z_0-9]+$|[a-z_]+$|\()|[{}]|^%[s(]|^[*.xX]+$|^\[.*\]$")
# What follows a host's colon, when an address further on makes it look like a password.
PORT = r"\d{1,5}[?#,;)|]"
_STAND_INS = frozenset({"pass", "passwd", "password", "pwd", "secret", "test", "token", "changeme"})

_BASE64 = "[A-Za-z0-9+/=]"
_ARMOUR = "[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# Between a key's lines there may be escapes, quotes, line numbers or diff marks.
_GAP = "(?:[^-]|-[^-])"
_KEY_LINE = re.compile(f"{_BASE64}{{40}}")
_ONLY_BASE64 = re.compile(rf"-----\s*(?:{_BASE64}|\s|\\[rn]){{8,}}-----END")


def _token(text: str, start: int, end: int) -> Iterator[Span]:
    found = text[start:end]
    if found.startswith("://"):
        user, _, password = found[3:-1].partition(":")
        if (
            password != user
            and password.lower() not in _STAND_INS
            and not (_TEMPLATE.search(password) or re.match(PORT, password))
        ):
            yield Span(end - 1 - len(password), end - 1, "SECRET")
    elif found[:6].lower() in ("secret", "accoun"):
        yield Span(end - len(re.split(r"""[\s"':=]+""", found, maxsplit=1)[1]), end, "SECRET")
    elif (
        starts_word(text, start)
        and _RANDOM_LOOKING.search(found[:200])
        and not _SIGNED_URL_FIELD.search(before(text, start))  # There the key's id is public by design.
    ):
        yield Span(start, end, "SECRET")


def _private_key(text: str, start: int, end: int) -> Iterator[Span]:
    # Code that parses keys names the first and last lines too, with no key between them.
    if _KEY_LINE.search(text, start, end) or _ONLY_BASE64.search(text, start, end):
        yield Span(start, end, "SECRET")


RULES = [
    Rule(any_of([*_TOKENS, _NAMED_KEY, _URL_PASSWORD]), _token),
    Rule(_JWT, _token),
    Rule(
        f"-----BEGIN {_ARMOUR}(?:"
        f"{_GAP}{{0,100}}{_BASE64}{{16,}}(?:{_GAP}{{1,24}}{_BASE64}{{16,}})*(?:{_GAP}{{0,60}}-?-----END {_ARMOUR})?"
        rf"|[A-Za-z0-9+/=\s\\]{{8,100}}-----END {_ARMOUR})",
        _private_key,
    ),
]
