"""One file for each kind of upstream: its paths, its credentials, what it speaks, and what its errors mean."""

from handrail.providers.anthropic import Anthropic
from handrail.providers.azure import Azure
from handrail.providers.base import Provider
from handrail.providers.bedrock import Bedrock
from handrail.providers.openai import OpenAI
from handrail.providers.vertex import Vertex

# By an upstream's `api`.
PROVIDERS: dict[str, Provider] = {
    "openai": OpenAI(),
    "anthropic": Anthropic(),
    "azure": Azure(),
    "bedrock": Bedrock(),
    "vertex": Vertex(),
}
