"""What conditions and templates can read of a call. Only those that are named are worked out."""

from collections.abc import Callable, Iterable

from handrail.api.call import Call
from handrail.jsonio import Json

_GETTERS: dict[str, Callable[[Call], Json]] = {
    "route": lambda call: call.route,
    "model": lambda call: call.model,
    "requested_model": lambda call: call.request.view.body.get("model", ""),
    "upstream": lambda call: call.target.upstream.name,
    "stream": lambda call: call.request.stream,
    "headers": lambda call: call.headers,
    "key.name": lambda call: call.key_name,
    "key.team": lambda call: call.key_team,
    "key.metadata": lambda call: call.key_metadata,
    "user": lambda call: call.user,
    "metadata": lambda call: call.metadata,
    "user_text": lambda call: call.user_text,
    "tokens": lambda call: call.tokens,
}
NAMES = (*_GETTERS, "session")
TOP_NAMES = frozenset(name.partition(".")[0] for name in NAMES)


async def variables(call: Call, names: Iterable[str]) -> dict[str, Json]:
    return {name: await call.request.session.name() if name == "session" else _GETTERS[name](call) for name in names}
