from collections.abc import Sequence

from handrail import jsonio
from handrail.api import (
    Call,
    ModelHandler,
    NonEmptyText,
    OfferedTool,
    Phase,
    Reply,
    Result,
    ToolCall,
    Toolset,
    ToolSpec,
    skipped,
)
from handrail.jsonio import Json
from handrail.stages.toolsets.todo_board import publish_todos

_MAX_TODOS = 100
_MAX_TODO_LENGTH = 500
_VERSIONS = 20
_STATUSES = ["pending", "in_progress", "completed"]
_TODO = {
    "type": "object",
    "properties": {"content": {"type": "string"}, "status": {"type": "string", "enum": _STATUSES}},
    "required": ["content", "status"],
}
_SPEC = ToolSpec(
    "write_todos",
    "Replaces your to-do list for this conversation. Give the whole list each time.",
    {"type": "object", "properties": {"todos": {"type": "array", "items": _TODO}}, "required": ["todos"]},
)
_GUIDANCE = """\
For work of three or more steps, keep a to-do list with write_todos. Write it before you begin, mark a step \
in_progress when you start it and completed as soon as it is done, and revise the list as you learn more. Do simple \
requests without one."""
_REMINDER = "Your to-do list, unless you have written a newer one in this conversation:"


class TodoList(Toolset, use="todo_list", phase=Phase.REMIND, needs_history=True):
    """Gives the model `write_todos`, and keeps its list in view when older messages are cut."""

    acts = False

    prompt: NonEmptyText = _GUIDANCE
    """Added to the system prompt."""
    description: NonEmptyText = _SPEC.description
    """The tool's description."""

    async def offers(self, call: Call) -> Sequence[OfferedTool]:
        return [OfferedTool(self.name, "handrail", _SPEC._replace(description=self.description))]

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        name = next((name for name, offer in call.turn.own_tools.items() if offer.stage == self.name), None)
        if name not in call.tools:
            return await proceed(call)
        uses = (use for message in call.messages for use in message.tool_calls if use.name == name)
        in_view = [_todos_in(jsonio.parse_leniently(use.arguments)) for use in uses]
        # Not simply the latest list: this one changes only at a cut, and so leaves the provider's cache alone.
        lost = next((each for each in reversed(await self._versions(call)) if each not in in_view), None)
        lines = [_REMINDER, *(f"- [{todo['status']}] {todo['content']}" for todo in lost)] if lost else []
        guidance = self.prompt.replace(_SPEC.name, name)
        return await proceed(call.with_system("\n\n".join(filter(None, (guidance, "\n".join(lines)))), "append"))

    async def run(self, tool: ToolCall, offer: OfferedTool) -> Result:
        listed = _todos_in(tool.args)
        if listed is None:
            return skipped(
                f"'todos' must be a list of at most {_MAX_TODOS} objects, each with a 'content' of at most "
                f"{_MAX_TODO_LENGTH} characters and a 'status' of {', '.join(_STATUSES)}."
            )
        notes = await tool.call.request.session.notes()
        notes.set(self._note_name(tool.call), [*await self._versions(tool.call), listed][-_VERSIONS:])
        await publish_todos(tool.call, listed)
        done = sum(todo["status"] == "completed" for todo in listed)
        return Result(f"The to-do list is saved: {done} of {len(listed)} completed.", ran=True)

    async def _versions(self, call: Call) -> list[list[Json]]:
        return list((await call.request.session.notes()).get(self._note_name(call)) or ())

    def _note_name(self, call: Call) -> str:
        """The name of the session's note. A fork copies the notes, and must not see what is written later."""
        return f"todos:{self.name}:{call.request.session.agent}"


def _todos_in(args: Json) -> list[Json] | None:
    given = args.get("todos") if isinstance(args, dict) else None
    if not isinstance(given, list) or len(given) > _MAX_TODOS or not all(map(_is_todo, given)):
        return None
    return [{"content": todo["content"], "status": todo["status"]} for todo in given]


def _is_todo(todo: Json) -> bool:
    content = todo.get("content") if isinstance(todo, dict) else None
    return isinstance(content, str) and len(content) <= _MAX_TODO_LENGTH and todo.get("status") in _STATUSES
