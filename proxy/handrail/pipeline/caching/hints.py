"""Asks a provider to cache a prompt, in whichever way it takes."""

from handrail import jsonio
from handrail.dialects.marks import cache_marks
from handrail.pipeline.call import Call

_KEY = "prompt_cache_key"


def wants_marks(call: Call) -> bool:
    return call.route == "messages" or call.target.upstream.api == "anthropic"


def with_marks(call: Call, ttl: str) -> Call:
    return call.edited(cache_marks(call.view.body, ttl)) if call.view.dialect.history.field == "messages" else call


def with_key(call: Call) -> Call:
    """Requests that open alike get the same key, and so reach the machine that has their opening."""
    body, session = call.view.body, call.request.session
    if body.get(_KEY) or _KEY in call.target.drop:
        return call
    opening = jsonio.dumps(["prompt_cache", session.scope, call.system, sorted(call.tools)])
    return call.edited({(_KEY,): f"handrail-{session.keyring.digest(opening)}"})
