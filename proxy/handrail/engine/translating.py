"""Sends a call to an upstream that speaks another dialect."""

import base64
from collections.abc import Awaitable, Callable

from handrail.api.call import Call
from handrail.api.reply import Reply
from handrail.dialects.base import Traffic
from handrail.dialects.seals import OWN_PREFIX, is_ours
from handrail.dialects.translate.request import Untranslatable
from handrail.dialects.translate.translation import Translation
from handrail.errors import CannotServe, UpstreamError
from handrail.jsonio import Json

_MOST_ADAPTATIONS = 5
_REFUSALS = (400, 422, 500)  # llama.cpp answers 500 when a chat template refuses the messages.


class _Sealer:
    """Its tokens open only for the same caller and upstream. They are encrypted, as guards cannot read them."""

    def __init__(self, call: Call) -> None:
        session = call.request.session
        self._keyring = session.keyring
        self._purpose = f"state:1:{session.scope}:{call.target.upstream.name}:{call.upstream_dialect}"

    def seal(self, state: Json) -> str:
        return OWN_PREFIX + base64.urlsafe_b64encode(self._keyring.seal_json(state, self._purpose)).decode()

    def open(self, token: str) -> Json:
        try:
            sealed = base64.urlsafe_b64decode(token.removeprefix(OWN_PREFIX)) if is_ours(token) else None
            return sealed and self._keyring.open_json(sealed, self._purpose)
        except ValueError:  # The client has cut it short.
            return None


async def send_translated(call: Call, send: Callable[[Call, Translation], Awaitable[Reply]]) -> Reply:
    dialect, target, route = call.view.dialect, call.target, call.upstream_dialect
    if route is None:
        raise CannotServe(target.upstream.name, f"speaks an API to which {dialect.path} is not translated")
    if dialect.traffic is Traffic.REQUEST:  # It asks for a count of tokens, for which the upstream has no route.
        count = {"object": "response.input_tokens"} if dialect.route == "responses" else {}
        return call.reply_of({**count, "input_tokens": call.view.tokens})
    try:
        translation = Translation(dialect, call.view.body, route, _Sealer(call), set=target.set, drop=target.drop)
    except Untranslatable as error:
        raise CannotServe(target.upstream.name, f"speaks {route.title()}, which has no place for {error}") from None
    for _ in range(_MOST_ADAPTATIONS):
        try:
            return await send(call, translation)
        except UpstreamError as error:
            if not (error.answer and error.answer.status in _REFUSALS and translation.adapt()):
                raise
    return await send(call, translation)
