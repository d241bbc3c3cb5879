from typing import Literal

from handrail import jsonio
from handrail.api import Call, ModelHandler, Phase, Reply, Stage, cache_marks

_KEY = "prompt_cache_key"


class PromptCache(Stage, use="prompt_cache", phase=Phase.HINT, can_refuse=False, needs_history=True):
    """Lets the provider cache the start of a prompt: cache marks for Anthropic, a cache key for OpenAI."""

    ttl: Literal["5m", "1h"] = "5m"
    """How long Anthropic keeps what is marked. An hour costs more to write."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        wants_marks = call.upstream_dialect == "messages"
        hinted, action = (_with_marks(call, self.ttl), "mark") if wants_marks else (_with_key(call), "key")
        if hinted is not call:
            self.decide(call, action)
        return await proceed(hinted)


def _with_marks(call: Call, ttl: str) -> Call:
    if call.route != "responses":
        return call.edited(cache_marks(call.view.body, ttl))
    # Its items have no place for a mark, so the provider is asked to put one at the end.
    return (
        call
        if call.view.body.get("cache_control")
        else call.with_fields(cache_control={"type": "ephemeral", "ttl": ttl})
    )


def _with_key(call: Call) -> Call:
    """The call with a cache key. Requests that open alike share a key, and so reach the machine that cached them."""
    body, session = call.view.body, call.request.session
    if body.get(_KEY) or _KEY in call.target.drop or call.upstream_dialect != call.route:
        return call
    opening = jsonio.dumps(["prompt_cache", session.scope, call.system, sorted(call.tools)])
    return call.edited({(_KEY,): f"handrail-{session.keyring.digest(opening)}"})
