"""Which of a client's headers go on to an upstream."""

import re
from collections.abc import Mapping

from handrail.upstream.routing import Upstream

# Headers can carry personal data that no stage reads, so only these go on.
_FORWARDED = ("accept", "user-agent", "openai-beta", "anthropic-version", "anthropic-beta")
_CREDENTIALS = ("authorization", "x-api-key", "api-key", "openai-organization", "openai-project")
_TRACEPARENT = re.compile("00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")


def headers_for(upstream: Upstream, received: Mapping[str, str]) -> dict[str, str]:
    names = _FORWARDED + _CREDENTIALS if upstream.takes_client_credential else _FORWARDED
    headers = {name: received[name] for name in names if name in received and received[name].isascii()}
    if _TRACEPARENT.fullmatch(received.get("traceparent", "")):
        headers["traceparent"] = received["traceparent"]
    return upstream.provider.client_headers(headers)
