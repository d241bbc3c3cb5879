"""OpenAI, and the servers that copy its API, such as vLLM and llama.cpp."""

from handrail.dialects.base import Dialect
from handrail.providers.base import Provider


class OpenAI(Provider):
    def key_headers(self, api_key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {api_key}"}

    def speaks(self, dialect: Dialect) -> bool:
        return True  # Several of them serve Anthropic's Messages too.
