"""What tells apart the people who share one key: who a request says it is for, and its system prompt."""

import hashlib
import re
import time
from collections.abc import Mapping
from itertools import takewhile

import re2

from handrail import jsonio
from handrail.dialects.view import mapping
from handrail.fingerprint import fingerprint
from handrail.jsonio import utf8
from handrail.pipeline.view import View
from handrail.recent import Recent

_NAMES_A_PERSON = re.compile(r"(?:.*[-_])?(?:user|customer|tenant|account)[-_]?(?:id|email|name)?", re.IGNORECASE)
# Headers that a client, or a proxy on the way, sets afresh for each try of one request.
_CHANGES_ON_RETRY = re.compile(
    r"retr(?:y|ies)|attempt|trace|span-?id|^baggage$|(?:^|-)b3(?:-|$)|request-(?:id|start)|correlation|timeout"
    r"|^x-(?:datadog|envoy|amzn|azure)-|^(?:sw8|newrelic|amz-sdk-request|cf-ray|via|connection|keep-alive)$|date$"
    r"|^(?:host|forwarded|x-forwarded-(?:for|port|host|server)|x-real-ip|content-length)$"
)
# These say which program is calling, and with which key. The caller is known without them.
_OF_THE_CLIENT = re.compile(r"accept(?:-encoding)?|content-(?:type|encoding)|user-agent|authorization|x-stainless-.*")

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"[0-3]?\d(?:st|nd|rd|th)?", r"20[2-9]\d"  # An earlier year is more likely a customer's date of birth.
_TIME = r"[0-2]?\d:[0-5]\d(?::[0-6]\d(?:[.,]\d+)?)?(?:[\s\x{202f}]?[ap]\.?m\b)?"
_CLOCKS = (
    rf"\b{_YEAR}[-/.][01]?\d[-/.][0-3]?\d(?:T{_TIME}|\b)",
    rf"\b{_YEAR}[01]\d[0-3]\d[T_ -][0-2]\d[0-5]\d[0-6]\d",
    rf"\b[0-3]?\d[-/.][0-3]?\d[-/.]{_YEAR}\b",
    rf"\b(?:{_MONTH} +{_DAY}|{_DAY}[ -](?:of )?{_MONTH})(?:,?[ -]{_YEAR}\b| {_TIME})",
    rf"\b{_TIME}",
    r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|(?:mon|tue|wed|thu|fri|sat|sun),? +)",
    rf"{_YEAR} ?年 ?\d\d? ?月 ?\d\d? ?[日号]|\d\d? ?[时点] ?\d\d? ?分(?: ?\d\d? ?秒)?|(?:星期|周)[一二三四五六日天]",
    "[上中下]午|凌晨|[早晚]上",
    r"(?:time|timestamp|now|epoch|clock)\b[^\n\d]{0,16}1\d{9}(?:\d{3})?(?:\.\d+)?\b",
    r"(?m:^x-anthropic-billing-header:.*)",  # Claude Code's, which has a hash of each request.
)
_CLOCK = re2.compile(f"(?i){'|'.join(_CLOCKS)}".encode())
_UNIX_TIME = re2.compile(rb"\b(1\d{9})(?:\d{3})?(?:\.\d+)?\b")

_prompts: Recent[bytes] = Recent(4096)


def person_of(view: View, headers: Mapping[str, str], templates: str) -> bytes:
    """The user, and any header or metadata that names a person or that the policy's prompt `templates` mention."""

    def tells(name: str) -> bool:
        if _NAMES_A_PERSON.fullmatch(name):
            return True
        is_read = templates and re.search(rf"""[.'"]{re.escape(name.lower())}(?![\w-])""", templates)
        return bool(is_read and not _CHANGES_ON_RETRY.search(name))

    metadata = mapping(view.body.get("metadata"))
    fields = [(name, headers[name]) for name in sorted(filter(tells, headers))]
    fields += [(name, metadata[name]) for name in sorted(filter(tells, metadata)) if name != "user_id"]
    return utf8(view.user) + (_without_clocks(jsonio.dumps(fields)) if fields else b"")


def system_prompt_of(view: View) -> bytes:
    """A hash that is the same whatever date and time the prompt gives. Empty if there is no prompt."""
    opening = takewhile(lambda part: part.role != "assistant", view.parts)
    texts = [view.message(part).text for part in opening if part.role == "system"]
    if variables := mapping(view.body.get("prompt")).get("variables"):  # Of a prompt that the provider keeps.
        texts.append(jsonio.canonical(variables).decode())
    if not (text := utf8("\n".join(texts).strip())):
        return b""
    if (known := _prompts.get(key := fingerprint(text))) is None:
        _prompts.set(key, known := hashlib.sha256(_without_clocks(text)).digest())
    return known


def same_on_retry(headers: Mapping[str, str]) -> bytes:
    """The headers that a retry of the request has too."""
    names = (name for name in sorted(headers) if not (_CHANGES_ON_RETRY.search(name) or _OF_THE_CLIENT.fullmatch(name)))
    return jsonio.dumps([(name, headers[name]) for name in names])


def _without_clocks(text: bytes) -> bytes:
    now = time.time()
    rest: bytes = _UNIX_TIME.sub(lambda it: b"" if abs(int(it[1]) - now) < 86400 else it[0], _CLOCK.sub(b"", text))
    return rest
