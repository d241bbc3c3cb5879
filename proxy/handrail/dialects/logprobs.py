"""The text that log probabilities give away."""

from handrail.dialects.view import mapping, sequence, string
from handrail.jsonio import Json


def tokens_of(logprobs: Json) -> tuple[str, str]:
    """What the model wrote, and what else it weighed."""
    fields = mapping(logprobs)
    entries = [mapping(entry) for key in ("content", "refusal") for entry in sequence(fields.get(key))]
    chosen = [*(entry.get("token") for entry in entries), *sequence(fields.get("tokens"))]
    others = [mapping(other).get("token") for entry in entries for other in sequence(entry.get("top_logprobs"))]
    others += [token for options in sequence(fields.get("top_logprobs")) for token in mapping(options)]
    return "".join(map(string, chosen)), "\n".join(map(string, others))
