"""Keys and tokens that show by their vendor's format, with no label."""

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

_RANDOM_LOOKING = re.compile(r"[A-Za-z0-9]{16}|[A-Z].*[0-9]|[0-9].*[A-Z]")
_SIGNED_URL_FIELD = re.compile(r"(?:Credential|AccessKeyId)=\Z")


def _token(text: str, start: int, end: int) -> Iterator[Span]:
    if text[start].isdigit():
        start = skip_escape(text, start, end)
    if (
        starts_word(text, start)
        and _RANDOM_LOOKING.search(text[start:end][:200])
        and not _SIGNED_URL_FIELD.search(before(text, start))  # There the key's id is public by design.
    ):
        yield Span(start, end, "SECRET")


RULES = [Rule(any_of([*_TOKENS, *_UNPREFIXED]), _token, ends_soon=True), Rule(_JWT, _token)]
