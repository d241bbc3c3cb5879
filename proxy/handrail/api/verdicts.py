"""What a hook can return in place of going on. The runner counts it, and acts on it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class End:
    """Ends the run: the client gets a last assistant message, and no tool call."""

    message: str


@dataclass(frozen=True)
class Deny:
    """Refuses the request, with a 403 or, once a stream has begun, an error event."""

    message: str


@dataclass(frozen=True)
class Skip:
    """Withholds one tool call. The model is told this, and goes on."""

    message: str


@dataclass(frozen=True)
class Ask:
    """Holds one tool call until a person decides, unless a later stage refuses it. The person is told this."""

    message: str
    passage: str = ""  # Text from the conversation that the person should see with it.


ToolAction = Literal["skip", "ask", "end", "deny"]
VERDICTS: dict[ToolAction, type[Skip | Ask | End | Deny]] = {"skip": Skip, "ask": Ask, "end": End, "deny": Deny}


def unreadable(field: str) -> Deny:
    return Deny(f"'{field}' holds token ids or embeddings, which cannot be checked. Send text instead.")
