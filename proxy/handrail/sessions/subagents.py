"""How clients show that a request is a subagent's. docs/reference/sessions.md has a row for each client."""

from collections.abc import Mapping
from typing import NamedTuple

from handrail import jsonio
from handrail.dialects.parts import Message, mapping, sequence, string
from handrail.dialects.view import View

PARENT_HEADERS = ("x-parent-session-id", "x-opencode-parent-session-id", "x-codex-parent-thread-id")

_TASK_TOOLS = ("agent", "task")
_MIN_TASK_LENGTH = 32  # Anyone might type a shorter one.
_MAX_TASKS = 32
_MAX_OPENING = 4  # The messages up to a subagent's task. Qwen Code describes the folder first.


class Subagent(NamedTuple):
    """What a request's headers say of its place among agents. Both fields are empty for a main agent."""

    id: str = ""  # Which subagent of its named session it is,
    parent: str = ""  # or else the name of the other session that started it.


def subagent_in(headers: Mapping[str, str], session: str | None) -> Subagent:
    if not session:
        return Subagent()
    if id := headers.get("x-claude-code-agent-id"):
        return Subagent(id)
    if not (parent := parent_name_in(headers)):
        return Subagent()
    if (thread := headers.get("thread-id", session)) != session:  # Codex gives all its threads one session.
        return Subagent(thread)
    return Subagent(parent) if parent == session else Subagent(parent=parent)


def parent_name_in(headers: Mapping[str, str]) -> str | None:
    return next(filter(None, map(headers.get, PARENT_HEADERS)), None)


def tasks_given(reply: Message) -> list[str]:
    """The tasks that a reply hands to subagents."""
    calls = [call for call in reply.tool_calls if call.name in _TASK_TOOLS][:_MAX_TASKS]
    prompts = (string(mapping(jsonio.parse_leniently(call.arguments)).get("prompt")).strip() for call in calls)
    return [prompt for prompt in prompts if len(prompt) >= _MIN_TASK_LENGTH]


def task_received(view: View) -> str:
    """The text that would be the request's task, if it were a subagent's first. Empty if it cannot be."""
    turns = view.turns
    if not 0 < len(turns) <= _MAX_OPENING or turns[-1].role != "user":
        return ""
    parts = sequence(mapping(turns[-1].value).get("content"))  # A client's reminders come in earlier parts.
    task = (string(mapping(parts[-1]).get("text")) if parts else view.message(turns[-1]).text).strip()
    return task if len(task) >= _MIN_TASK_LENGTH else ""
