"""Servers of one dialect differ in which tuning fields they take. One that refuses a field is asked again without it.

The client wrote its request for another API, so it could not have known. Nothing here changes what is asked.
"""

import re

from handrail.dialects.output_limits import OUTPUT_LIMITS, lower_limit_in
from handrail.dialects.parts import mapping
from handrail.dialects.translate.messages.schemas import with_schemas_within_subset
from handrail.dialects.translate.request import filled
from handrail.jsonio import Json

# By field: the words by which an error names it.
_OPTIONAL = {
    "stream_options": "stream_options|include_usage",
    "reasoning_effort": "reasoning|think",
    "reasoning": "reasoning",
    "include": "'include'|encrypted content",
    "cache_control": "cache_control",
    "temperature": "temperature",
    "top_p": "top_p",
    "top_k": "top_k",
    "user": r"""["'`]user["'`]|: user\b""",
}
_NOT_TAKEN = re.compile(
    r"unsupported|not support|unrecognized|unknown|unexpected|not (?:permitted|allowed)|extra_forbidden|deprecated"
    r"|(?:should|must) be (?:one of|')|must be verified|invalid value"
)
_ONE_SYSTEM_MESSAGE = re.compile(r"system (?:message|role)|role .system.|roles must alternate")
_SCHEMA = re.compile(r"additionalproperties|(?:schema|format|tools\.\d).*not supported")
_PROMPT_AND_WINDOW = re.compile(r"(\d{1,9}) \+ \d{1,9} > (\d{1,9})")
_LEAST_ROOM = 1024
_LEAST_OUTPUT_TOKENS = 16


def after_refusal(route: str, body: dict[str, Json], message: str, *, is_overflow: bool) -> dict[str, Json] | None:
    """The body to send next, or None if the error is about anything else."""
    message = message.lower()
    if route == "chat" and "max_tokens" in body and "max_completion_tokens" in message and "instead" in message:
        return filled({**body, "max_tokens": None, "max_completion_tokens": body["max_tokens"]})
    for name in (name for name in OUTPUT_LIMITS if type(body.get(name)) is int):
        if (limit := _fitting_limit(route, body[name], message, is_overflow=is_overflow)) != body[name]:
            return filled({**body, name: limit})
    if route == "messages" and _SCHEMA.search(message) and (adapted := with_schemas_within_subset(body)) != body:
        return adapted
    if route == "chat" and _ONE_SYSTEM_MESSAGE.search(message):
        return _with_one_system_message(body)
    if not _NOT_TAKEN.search(message):
        return None
    if "effort" in message and "effort" in mapping(config := body.get("output_config")):
        return filled({**body, "output_config": filled({**mapping(config), "effort": None})})
    refused = {name: None for name, words in _OPTIONAL.items() if name in body and re.search(words, message)}
    return filled(body | refused) if refused else None


def _fitting_limit(route: str, limit: int, message: str, *, is_overflow: bool) -> int | None:
    """The limit to send instead. It is lowered or left out only where the model cannot write that much in any case."""
    if is_overflow:  # The prompt may fit, with less room for the reply.
        if route != "messages":
            return None if limit >= _LEAST_ROOM and re.search(rf"\b{limit}\b", message.replace(",", "")) else limit
        room = int(sums[2]) - int(sums[1]) if (sums := _PROMPT_AND_WINDOW.search(message)) else 0
        return room if _LEAST_ROOM <= room < limit else limit
    if not any(name in message for name in OUTPUT_LIMITS):
        return limit
    if route == "responses" and limit < _LEAST_OUTPUT_TOKENS:
        return _LEAST_OUTPUT_TOKENS
    if lower := lower_limit_in(message, limit):
        return lower if route == "messages" else None
    return limit


def _with_one_system_message(body: dict[str, Json]) -> dict[str, Json] | None:
    """The body for a chat template that takes a system message only at the start."""
    messages = body["messages"]
    system = [each["content"] for each in messages if each["role"] == "system"]
    if not any(each["role"] == "system" for each in messages[1:]) or not all(isinstance(each, str) for each in system):
        return None
    others = (each for each in messages if each["role"] != "system")
    return {**body, "messages": [{"role": "system", "content": "\n\n".join(system)}, *others]}
