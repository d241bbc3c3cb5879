"""What a server's error means. Servers that copy an API keep its statuses, and each has words of its own."""

import re

from handrail.errors import FailureKind

_OVERFLOW_WORDS = (
    "context_length_exceeded",  # OpenAI
    "maximum context length",  # OpenAI, vLLM, OpenRouter, Mistral
    "exceeds the context window",  # OpenAI's Responses
    "prompt is too long",  # Anthropic
    "max_tokens`? exceed context limit",  # Anthropic
    "input is too long for requested model|too many input tokens",  # Bedrock
    "exceeds the maximum number of tokens",  # Gemini
    "longer than the maximum model length|context length is only",  # vLLM
    "exceed_context_size_error|exceeds the available context size",  # llama.cpp
    r"exceeded (?:max )?context length|input length exceeds the context length",  # Ollama
    r"is longer than the model\S{1,8} context length|tokens\) exceeds the maximum allowed length",  # SGLang
    "greater than the context length|loaded with context length of only",  # LM Studio
    "range of input length should be",  # DashScope
    "maximum prompt length is",  # xAI
    "exceeded model token limit",  # Kimi
    "context window exceeds limit",  # MiniMax
    "reduce the length of the messages",  # Groq
    "ContextWindowExceededError",  # LiteLLM
)
_OVERFLOW = re.compile("|".join(_OVERFLOW_WORDS).encode(), re.IGNORECASE)
_NO_CREDIT = re.compile(rb'credit balance is too low|"(?:code|type)":\s*"(?:Arrearage|billing_error)"')
_SEARCHED = 8192


def kind_of(status: int, body: bytes) -> FailureKind:
    # An empty account is the same as a spent quota, which OpenAI answers with 429.
    if status in (402, 429) or _NO_CREDIT.search(body, 0, _SEARCHED):
        return "rate_limit"
    if _OVERFLOW.search(body, 0, _SEARCHED):
        return "context_overflow"
    if status == 408:
        return "timeout"
    if status in (401, 403):
        return "auth"
    return "bad_request" if 400 <= status < 500 else "server_error"
