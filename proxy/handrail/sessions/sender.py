"""What tells apart the people who share one key: who a request says it is for, and its system prompt."""

import hashlib
import re
from collections.abc import Mapping

from handrail import jsonio
from handrail.dialects.parts import mapping, string
from handrail.dialects.view import View
from handrail.fingerprint import fingerprint
from handrail.jsonio import utf8
from handrail.recent import RecentCache
from handrail.sessions.clocks import without_clocks

_NAMES_A_PERSON = re.compile(
    r"(?:.*[-_])?(?:(?:user|customer|tenant|account)[-_]?(?:id|email|name)?|email|identity)", re.IGNORECASE
)
# Headers that a client, or a proxy on the way, sets afresh for each try of one request.
_PER_TRY_HEADER = re.compile(
    r"retr(?:y|ies)|attempt|trace|span-?id|(?:^|-)b3(?:-|$)|request-(?:id|start)|correlation|timeout|log-?id$"
    r"|^x-(?:datadog|envoy|instana)-|^x-(?:amz-cf|vercel)-id$|^x-azure-ref$"
    r"|^(?:baggage|sw8|newrelic|amz-sdk-request|cf-ray|(?:x-amz-|x-ms-)?date)$"
)
# These depend on the way that a try takes, so they count only if a prompt reads them.
_NETWORK_HEADER = re.compile(
    r"host|via|connection|keep-alive|content-length|forwarded|x-forwarded-(?:for|port|host|server)|x-real-ip"
)
# These say which program is calling, and with which key. The caller is known without them.
_CLIENT_HEADER = re.compile(r"accept(?:-encoding)?|content-(?:type|encoding)|user-agent|authorization|x-stainless-.*")

_prompts: RecentCache[bytes] = RecentCache(4096)


def person_of(view: View, headers: Mapping[str, str], templates: str) -> bytes:
    """The user, and any header or metadata that names a person or that the policy's prompt `templates` mention."""

    def identifies(name: str) -> bool:
        if _NAMES_A_PERSON.fullmatch(name):
            return True
        is_read = templates and re.search(rf"""[.'"]{re.escape(name.lower())}(?![\w-])""", templates)
        return bool(is_read and not _PER_TRY_HEADER.search(name))

    body, metadata = view.body, mapping(view.body.get("metadata"))
    fields = [(name, headers[name]) for name in sorted(filter(identifies, headers))]
    fields += [(name, metadata[name]) for name in sorted(filter(identifies, metadata)) if name != "user_id"]
    own = (name for name in sorted(body) if name == "safety_identifier" or _NAMES_A_PERSON.fullmatch(name))
    fields += [(name, body[name]) for name in own if body[name] and body[name] != view.user]
    return utf8(view.user + (without_clocks(jsonio.dumps(fields).decode(errors="replace")) if fields else ""))


def system_prompt_of(view: View) -> bytes:
    """A hash of what comes before the first answer, without the user's words or any clock. Empty if nothing does."""
    texts, has_user_spoken = [], False
    for part in view.parts:
        if part.role == "assistant" and has_user_spoken:
            break
        if part.role == "system":
            texts.append(view.message(part).text)
        elif part.role == "user" and not has_user_spoken:
            has_user_spoken = True
            texts += filter(None, [string(mapping(part.value).get("name"))])
    if kept := mapping(view.body.get("prompt")):  # A prompt that the provider keeps.
        texts.append(jsonio.canonical([kept.get("id"), kept.get("variables")]).decode())
    if not (text := utf8("\n".join(texts).strip())):
        return b""
    if (known := _prompts.get(key := fingerprint(text))) is None:
        _prompts.set(key, known := hashlib.sha256(utf8(without_clocks(text.decode(errors="replace")))).digest())
    return known


def stable_headers(headers: Mapping[str, str]) -> bytes:
    """The headers that stay the same when the request is retried."""
    names = [
        name for name in sorted(headers) if not (_NETWORK_HEADER.fullmatch(name) or _CLIENT_HEADER.fullmatch(name))
    ]
    return jsonio.dumps([(name, headers[name]) for name in names if not _PER_TRY_HEADER.search(name)])
