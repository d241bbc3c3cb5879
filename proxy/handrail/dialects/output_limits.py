"""The limit on a reply's length: the fields that set it, and what an error says of it."""

import re

OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_EVERY_MODEL_TAKES = 1024  # A smaller number in an error is a status or a position, and no limit.


def lower_limit_in(error: str, tokens: int) -> int | None:
    """The greatest number in an error that could be a limit on the output, and is below `tokens`."""
    numbers = map(int, re.findall(r"\b\d{4,7}\b", re.sub(r"(?<=\d),(?=\d{3}\b)", "", error)))
    return max((each for each in numbers if _EVERY_MODEL_TAKES <= each < tokens), default=None)
