"""Reads the token counts that providers report, so that each token is counted once."""

from typing import NamedTuple

from handrail.dialects.parts import mapping, sequence
from handrail.jsonio import Json

MOST_TOKENS = 10**13
_ANTHROPIC_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Tokens(NamedTuple):
    input: int
    output: int
    cache_read: int = 0  # These two are among the input.
    cache_written: int = 0


def openai_tokens(usage: Json, input_name: str, output_name: str) -> Tokens:
    """The counts in OpenAI's format. OpenAI counts reasoning as output; Gemini and xAI only in the total."""
    prompt, output = _count(usage, input_name), _count(usage, output_name)
    reasoning = reasoning_tokens(usage, output_name)
    beside = max(_count(usage, "total_tokens") - prompt - output, reasoning if reasoning > output else 0)
    cached = mapping(usage).get(f"{input_name}_details")
    return Tokens(prompt, output + beside, _count(cached, "cached_tokens"), _count(cached, "cache_write_tokens"))


def reasoning_tokens(usage: Json, output_name: str) -> int:
    return _count(mapping(usage).get(f"{output_name}_details"), "reasoning_tokens")


def anthropic_tokens(usage: Json) -> Tokens:
    """The counts in Anthropic's format. `iterations` lists every step, while the top level leaves out compactions."""
    steps = sequence(mapping(usage).get("iterations"))
    fresh, output, read, written = (
        min(MOST_TOKENS, max(_count(usage, name), sum(_count(step, name) for step in steps)))
        for name in _ANTHROPIC_COUNTS
    )
    return Tokens(fresh + read + written, output, read, written)


def _count(usage: Json, name: str) -> int:
    """One count, kept in range: a negative one would be a refund, and an unbounded one cannot be priced."""
    count = usage.get(name) if isinstance(usage, dict) else 0
    return min(count, MOST_TOKENS) if type(count) is int and count > 0 else 0
