"""What stays the same through all of a request's calls, and the resources that it must give back."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from handrail.api.reply import Reply
from handrail.api.resources import Resource, ResourcePool, ResourceSpec
from handrail.dialects.base import Dialect
from handrail.dialects.tools import ToolSpec
from handrail.dialects.view import View
from handrail.frozen import Frozen
from handrail.jsonio import Json
from handrail.sessions.callers import Caller
from handrail.sessions.checkpoint import Checkpoint
from handrail.sessions.session import Session
from handrail.telemetry.record import Record
from handrail.upstream.client import Client
from handrail.upstream.routing import Routing, Upstream
from handrail.upstream.servers import Servers
from handrail.upstream.webhooks import Webhooks

if TYPE_CHECKING:
    from handrail.api.call import Call
    from handrail.api.masking import Masker

T = TypeVar("T", bound=Resource)

# Headers can carry personal data that no stage reads, so only these go on.
_FORWARDED = ("accept", "user-agent", "openai-beta", "anthropic-version", "anthropic-beta")
_CREDENTIALS = ("authorization", "x-api-key", "api-key", "openai-organization", "openai-project")
_TRACEPARENT = re.compile("00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_ANTHROPIC_VERSION = "2023-06-01"


class OfferedTool(NamedTuple):
    """A tool that Handrail itself runs."""

    stage: str
    owner: str  # Its MCP server, or Handrail.
    spec: ToolSpec


class RequestContext(Frozen):
    dialect: Dialect
    path: str  # With its query, if that goes on.
    headers: Mapping[str, str]
    caller: Caller
    requested_model: str
    requested_upstream: Upstream
    stream: bool
    routing: Routing
    session: Session
    record: Record
    resources: AsyncExitStack
    view: View  # As the client sent it: without hidden turns, and without any stage's edits.
    notes: dict[str, Any]  # For stages, by name.
    checkpoint: Checkpoint
    webhooks: Webhooks
    own_url: str
    client: Client
    servers: Servers
    metered: Callable[["Call"], Awaitable[Reply]]  # The end of the chain, for helper calls.
    maskers: Sequence["Masker"]
    pool: ResourcePool
    state: dict[str, Json]  # Filled in for users' stages.
    offered: dict[str, OfferedTool]  # Our own tools, by the names that the model is given.

    def kept(self, plan: ResourceSpec[T]) -> T:
        """It stays open until the request ends."""
        return self.resources.enter_context(self.pool.using(plan))


def headers_for(upstream: Upstream, received: Mapping[str, str]) -> dict[str, str]:
    names = _FORWARDED + _CREDENTIALS if upstream.takes_client_credential else _FORWARDED
    headers = {name: received[name] for name in filter(received.__contains__, names) if received[name].isascii()}
    if traceparent := received.get("traceparent"):
        headers |= {"traceparent": traceparent} if _TRACEPARENT.fullmatch(traceparent) else {}
    if upstream.api == "anthropic" and "anthropic-version" not in headers:  # The client is one of OpenAI's.
        headers["anthropic-version"] = _ANTHROPIC_VERSION
        if "authorization" in headers and "x-api-key" not in headers:
            headers["x-api-key"] = headers.pop("authorization").partition(" ")[2]
    return headers
