"""The guarded routes."""

from handrail.dialects.base import Dialect
from handrail.dialects.openai.chat import Chat
from handrail.dialects.openai.common import Completions, Embeddings

_ALL: list[Dialect] = [Chat(), Completions(), Embeddings()]

BY_PATH = {dialect.path: dialect for dialect in _ALL}
MODELS_PATH = "/v1/models"
ROUTES = ("chat", "completions", "embeddings", "responses", "messages", "models")
