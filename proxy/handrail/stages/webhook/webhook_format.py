"""The `webhook` stage's format, version 1: what a service is sent, and what it may answer."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from handrail import jsonio
from handrail.api import Call, Message, TextEdit, ToolUse, Unavailable, masked_json
from handrail.jsonio import Json

VERSION = 1

Event = Literal["request", "reply", "tool_call"]
Details = Callable[[TextEdit], dict[str, Json]]

_REWRITABLE: Mapping[Event, set[str]] = {
    "request": {"system", "messages", "model"},
    "reply": {"text"},
    "tool_call": {"arguments"},
}


class _Message(BaseModel):
    """A message in a rewrite. Other fields are ignored, so that a service can send back what it got."""

    model_config = ConfigDict(strict=True)

    index: int | None = None
    role: str = ""
    text: str


class Answer(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    version: Literal[1] = 1
    action: Literal["allow", "rewrite", "deny", "end", "skip"]
    message: str | None = None
    system: str | None = None
    messages: list[_Message] | None = None
    model: str | None = None
    text: str | None = None
    arguments: dict[str, Any] | None = None


def about(call: Call, session: str, mask: TextEdit) -> dict[str, Json]:
    return {
        "request_id": call.request.record.id,
        "route": call.route,
        "model": call.model,
        "key": {"name": call.key_name, "metadata": call.key_metadata},
        "user": mask(call.user),
        "metadata": masked_json(call.metadata, mask),
        "session": mask(session),
        "user_text": mask(call.user_text),
    }


def request_details(call: Call, mask: TextEdit) -> dict[str, Json]:
    messages = [{"index": at, "role": each.role, **_message_json(each, mask)} for at, each in enumerate(call.messages)]
    return {"system": mask(call.system), "messages": messages, "tools": sorted(call.tools)}


def reply_details(message: Message, mask: TextEdit) -> dict[str, Json]:
    return {"reply": _message_json(message, mask)}


def tool_call_details(use: ToolUse, mask: TextEdit) -> dict[str, Json]:
    return {"tool_call": _tool_call_json(use, mask)}


def _message_json(message: Message, mask: TextEdit) -> dict[str, Json]:
    calls = {"tool_calls": [_tool_call_json(each, mask) for each in message.tool_calls]} if message.tool_calls else {}
    return {"text": mask(message.text), **calls, **({"tool_call_id": message.answers[0]} if message.answers else {})}


def _tool_call_json(use: ToolUse, mask: TextEdit) -> dict[str, Json]:
    return {"id": use.id, "name": use.name, "arguments": exact_json(mask(use.arguments))}


def exact_json(arguments: str) -> Json:
    """A call's arguments with every digit, or the text itself if it is not JSON."""
    try:
        return jsonio.loads_exactly(jsonio.utf8(arguments or "{}", "backslashreplace"))
    except ValueError:
        return arguments


def read_answer(body: bytes, event: Event) -> Answer:
    """Parses and checks an answer. Raises Unavailable, without quoting it: it may hold a user's text."""
    try:
        answer = Answer.model_validate(jsonio.loads_exactly(body, strict=True))
    except ValidationError as error:
        fields = [*Answer.model_fields, *_Message.model_fields]
        place = ".".join(str(step) for step in error.errors()[0]["loc"] if step in fields)
        fault = f"a missing or wrong '{place}'" if place else "an unknown field, or with no object"
        raise Unavailable(f"its webhook answered with {fault}") from None
    except ValueError:
        raise Unavailable("its webhook did not answer with JSON") from None
    given = {name for names in _REWRITABLE.values() for name in names if getattr(answer, name) is not None}
    allowed = _REWRITABLE[event]
    if (answer.action == "rewrite") != bool(given) or not given <= allowed:
        names = ", ".join(sorted(allowed))
        raise Unavailable(
            f"its webhook must answer 'rewrite' exactly when it gives one of these, and no other: {names}"
        )
    if answer.action == "skip" and event != "tool_call":
        raise Unavailable("its webhook answered 'skip', which is for tool calls")
    return answer


def rewritten(call: Call, sent: dict[str, Json], answer: Answer, restore: TextEdit) -> Call:
    """The call with the answer's changes. A text that comes back as it was sent stays as the client wrote it."""
    if answer.messages is not None:
        call = call.with_messages(_message(each, call.messages, sent["messages"], restore) for each in answer.messages)
    if answer.system is not None and answer.system != sent["system"]:
        call = call.with_system(restore(answer.system))
    return call.with_model(answer.model) if answer.model else call


def _message(given: _Message, originals: Sequence[Message], sent: list[Json], restore: TextEdit) -> Message:
    if given.index is None:
        return Message(given.role, restore(given.text))  # type: ignore[arg-type]  # The view checks the role.
    if not 0 <= given.index < len(originals):
        raise Unavailable("its webhook answered with the 'index' of no message")
    original = originals[given.index]
    return original if given.text == sent[given.index]["text"] else original.with_text(restore(given.text))
