"""API keys, tokens, private keys and passwords in URLs: the SECRET entity."""

import re
from collections.abc import Iterator

from handrail.detect.patterns import any_of
from handrail.detect.scanner import Rule, Span
from handrail.detect.surroundings import before, skip_escape, starts_word

_TOKENS = [
    r"sk-[\w-]{20,}",  # OpenAI, Anthropic, DeepSeek, DashScope, OpenRouter
    r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}",  # Stripe
    r"(?:gh[pousr]|hf|npm|gsk|r8)_[A-Za-z0-9]{30,}",  # GitHub, Hugging Face, npm, Groq, Replicate
    r"(?:xai|pplx|csk)-[A-Za-z0-9]{40,}",  # xAI, Perplexity, Cerebras
    r"(?:github_pat_|pypi-AgE|GOCSPX-|dckr_pat_|sb_secret_|hv[sb]\.|sq0(?:atp|csp)-)[\w-]{20,}",
    r"gl(?:pat|ptt|rt|dt)-[\w-]{20,}(?:(?:\.[0-9a-z]{2})?\.[0-9a-z]{9})?",  # GitLab
    r"(?:ya29\.(?:[a-z]\.)?|1//0)[\w-]{20,}",  # Google's OAuth tokens
    r"(?:nvapi-|tvly-|pcsk_|lsv2_(?:pt|sk)_)[\w-]{30,}",  # NVIDIA, Tavily, Pinecone, LangSmith
    r"(?:do[opr]_v1_|shp(?:at|ca|pa|ss)_|sbp_|dapi|rubygems_)[0-9a-f]{32,}",  # DigitalOcean, Shopify, Databricks
    r"(?:lin_api_|ntn_|glsa_|dp\.(?:pt|ct|sa)\.|AKCp)\w{40,}",  # Linear, Notion, Grafana, Doppler, Artifactory
    r"(?:ATATT3|PMAK-|sntry[su]_|AGE-SECRET-KEY-1)[\w=-]{50,}",  # Atlassian, Postman, Sentry, age
    r"(?:ABSK|bedrock-api-key-|glc_|ops_eyJ)[A-Za-z0-9+/]{60,}={0,3}",  # Bedrock, Grafana Cloud, 1Password
    r"(?:SK|key-)[0-9a-f]{32}\b",  # Twilio, Mailgun
    r"AIza[\w-]{35,}",  # Google
    r"(?:AKIA|ASIA)[A-Z0-9]{16,}",  # AWS
    r"LTAI[A-Za-z0-9]{12,}|AKID[A-Za-z0-9]{32,}",  # Alibaba Cloud, Tencent Cloud
    r"(?:xox[abeprs]|xapp)-\d[\w-]{10,}",  # Slack
    r"SG\.[\w-]{22}\.[\w-]{43,}",  # SendGrid
    r"T[A-Z0-9]{8,12}/B[A-Z0-9]{8,12}/[A-Za-z0-9]{24,}",  # A Slack webhook's path
]
# It can fail after any length. Among the others, each of their matches would have to wait for that.
_JWT = r"eyJ[\w-]{8,}\.(?:e[yw][\w-]{5,}|e30)\.[\w-]*"
_UNPREFIXED = [
    r"\d{8,}:AA[\w-]{33,}",  # Telegram
    r"[MNO][DTjz][AEIMQUYcgk][A-Za-z0-9]{21,23}\.[\w-]{6}\.[\w-]{27,}",  # Discord
    r"[\w~.-]{3}[78]Q~[\w~.-]{30,33}[\w~-]",  # Microsoft Entra
]
_KEY_NAME = (
    r"(?i:(?:api|secret|access|account|subscription)[_ -]?key|(?:client|app|api|access_?key)[_-]?secret"
    r"|(?:access|auth|api|refresh|session)[_-]?token|bearer)"
)
_KEY_GAP = r"""[\s"':=]{1,8}"""
_NAMED_KEY = rf"{_KEY_NAME}{_KEY_GAP}[\w/+-]{{24,}}(?:\.[\w/+-]{{6,}})*={{0,2}}"
_URL_PASSWORD = r"""://[^\x00-\x7f]{0,8}[!#-&(-.0-9;=?-~]{0,64}:[!#-&(-.0-;=?-~]{1,128}@"""

_RANDOM_LOOKING = re.compile(r"[A-Za-z0-9]{16}|[A-Z].*[0-9]|[0-9].*[A-Z]")
_NAME_AND_GAP = re.compile(_KEY_NAME + _KEY_GAP)
# A key changes between letters and digits, or between cases, more often than a name in code does.
_CHANGE = re.compile(r"[A-Za-z](?=[0-9])|[0-9](?=[A-Za-z])|[a-z](?=[A-Z]{2})|[A-Z][a-z](?=[A-Z])")
_SIGNED_URL_FIELD = re.compile(r"(?:Credential|AccessKeyId)=\Z")
_TEMPLATE = re.compile(r"^\$(?:[A-Z_0-9]+$|[a-z_]+$|\()|[{}]|^%[s(]|^[*.xX]+$|^\[.*\]$")
# What follows a host's colon, when an address further on makes it look like a password.
PORT = r"\d{1,5}[?#,;)|]"
_PLACEHOLDERS = frozenset({"pass", "passwd", "password", "pwd", "secret", "test", "token", "changeme"})

_BASE64 = "[A-Za-z0-9+/=]"
_ARMOUR = "[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# Between a key's lines there may be escapes, quotes, line numbers or diff marks.
_GAP = "(?:[^-]|-[^-])"
_KEY_LINE = re.compile(f"{_BASE64}{{40}}")
_ONLY_BASE64 = re.compile(rf"-----\s*(?:{_BASE64}|\s|\\[rn]){{8,}}-----END")


def _token(text: str, start: int, end: int) -> Iterator[Span]:
    if text[start].isdigit():
        start = skip_escape(text, start, end)
    found = text[start:end]
    if found.startswith("://"):
        user, _, password = found[3:-1].partition(":")
        is_placeholder = password == user or password.lower() in _PLACEHOLDERS or _TEMPLATE.search(password)
        if not is_placeholder and not re.match(PORT, password):
            yield Span(end - 1 - len(password), end - 1, "SECRET")
    elif name := _NAME_AND_GAP.match(found):
        if len(_CHANGE.findall(found[name.end() :][:200])) >= 4:
            yield Span(start + name.end(), end, "SECRET")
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
    Rule(any_of([*_TOKENS, *_UNPREFIXED, _NAMED_KEY, _URL_PASSWORD]), _token, ends_soon=True),
    Rule(_JWT, _token),
    Rule(
        f"-----BEGIN {_ARMOUR}(?:"
        f"{_GAP}{{0,100}}{_BASE64}{{16,}}(?:{_GAP}{{1,24}}{_BASE64}{{16,}})*(?:{_GAP}{{0,60}}-?-----END {_ARMOUR})?"
        rf"|[A-Za-z0-9+/=\s\\]{{8,100}}-----END {_ARMOUR})",
        _private_key,
        opening="-----BEGIN ",
    ),
]
