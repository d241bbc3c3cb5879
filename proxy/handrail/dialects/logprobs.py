"""The text that log probabilities give away."""

from collections import Counter
from collections.abc import Iterator

from handrail.dialects.parts import mapping, sequence, string
from handrail.jsonio import Json


def tokens_of(logprobs: Json) -> tuple[str, str]:
    """The tokens that the model wrote, and its alternatives. Text in an unknown field counts as an alternative."""
    fields = mapping(logprobs)
    entries = [mapping(entry) for key in ("content", "refusal") for entry in sequence(fields.get(key))]
    chosen = list(map(string, [*(entry.get("token") for entry in entries), *sequence(fields.get("tokens"))]))
    others = [token for options in sequence(fields.get("top_logprobs")) for token in mapping(options)]
    others += (Counter(_texts(logprobs)) - Counter(chosen)).elements()
    return "".join(chosen), "\n".join(others)


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for item in value.values() if isinstance(value, dict) else sequence(value):
        if isinstance(item, str | list | dict):
            yield from _texts(item)
