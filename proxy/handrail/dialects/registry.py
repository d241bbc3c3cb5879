"""The guarded routes."""

import re

from handrail.dialects.base import Dialect
from handrail.dialects.chat.common import Completions, Embeddings, Moderations
from handrail.dialects.chat.dialect import Chat
from handrail.dialects.messages.dialect import CountTokens, Messages
from handrail.dialects.responses.dialect import Compaction, InputTokens, Responses, StoredResponse
from handrail.dialects.vllm import Rerank, Score, Tokenize

MODELS_PATH = "/v1/models"
CHAT, EMBEDDINGS, MESSAGES, MODERATIONS = Chat(), Embeddings(), Messages(), Moderations()

_STORED_RESPONSE = StoredResponse()
_STORED_RESPONSE_PATH = re.compile(r"/v1/responses/[\w-][\w.:=-]*", re.ASCII)

# A policy may list these under `passthrough`, which then counts.
PASSABLE: dict[str, Dialect] = {dialect.path: dialect for dialect in (Rerank(), Score(), Tokenize())}
DIALECTS: list[Dialect] = [
    *(CHAT, Completions(), EMBEDDINGS),
    *(Responses(), Compaction(), InputTokens(), _STORED_RESPONSE),
    *(MESSAGES, CountTokens()),
    *PASSABLE.values(),
]
BY_PATH = {each.path: each for each in DIALECTS if each is not _STORED_RESPONSE and each.path not in PASSABLE}
ROUTES = (*dict.fromkeys(dialect.route for dialect in DIALECTS), "models")


def dialect_for(method: str, path: str) -> Dialect | None:
    if dialect := BY_PATH.get(path) or PASSABLE.get(path):
        return dialect if method == "POST" else None
    return _STORED_RESPONSE if method == "GET" and _STORED_RESPONSE_PATH.fullmatch(path) else None
