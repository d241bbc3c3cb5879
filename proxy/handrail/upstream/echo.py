"""The built-in model, for when there is no upstream: it answers with what it was sent."""

import hashlib

from handrail import jsonio
from handrail.dialects.base import Traffic
from handrail.dialects.registry import BY_PATH, MODELS_PATH
from handrail.dialects.view import View
from handrail.jsonio import Json
from handrail.upstream.stand_in import Answer

_MODELS = {"object": "list", "data": [{"id": "echo", "object": "model", "created": 0, "owned_by": "handrail"}]}
_NO_SUCH_ROUTE = {"error": {"message": "The echo model has no such route.", "type": "invalid_request_error"}}


async def echo_model(path: str, body: bytes) -> Answer:
    if path == MODELS_PATH:
        return Answer.of(200, _MODELS)
    dialect = BY_PATH.get(path)
    if dialect is None or dialect.traffic is Traffic.REPLY_TEXT:
        return Answer.of(404, _NO_SUCH_ROUTE)
    view = View(dialect, jsonio.loads(body))
    if dialect.traffic is Traffic.MODEL_TURN:
        return Answer.of(200, dialect.answer(view.body, _echo(view)))
    return Answer.of(200, _vectors(view) if dialect.route == "embeddings" else {"input_tokens": view.tokens})


def _echo(view: View) -> str:
    """The reply's text: only the new messages, as echoing earlier echoes would double the conversation each turn."""
    new = [part for part in view.parts if part.role == "system" and not view.answered] + view.turns[view.answered :]
    lines = [f"{part.role}: {view.message(part).text}" for part in new]
    return "\n".join(["[echo] A model would have been sent:", *lines])


def _vectors(view: View) -> Json:
    texts = [view.message(part).text for part in view.turns]
    data = [
        {
            "object": "embedding",
            "index": index,
            "embedding": [byte / 128 - 1 for byte in hashlib.sha256(jsonio.utf8(text)).digest()],
            "echo": text,
        }
        for index, text in enumerate(texts)
    ]
    return {"object": "list", "data": data, "model": "echo", "usage": {"prompt_tokens": 0, "total_tokens": 0}}
