"""OpenAI, and the servers that copy its API, such as vLLM and llama.cpp."""

from handrail.providers.base import Provider


class OpenAI(Provider):
    def key_headers(self, api_key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {api_key}"}
