"""The stages of own-stages.yaml."""

from handrail import (
    Call,
    End,
    ModelHandler,
    ModelOutcome,
    Reply,
    Skip,
    Stage,
    ToolCall,
    after_tool,
    before_tool,
    wrap_model_call,
)


@wrap_model_call
async def wrapped(call: Call, proceed: ModelHandler) -> Reply:
    return (await proceed(call)).prefixed("WRAPPED:")


class Questions(Stage):
    """Ends a session's runs once its user has asked `most` questions."""

    most: int = 10

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> ModelOutcome:
        if call.messages and call.messages[-1].role == "user":
            call.state["questions"] = call.state.get("questions", 0) + 1
        if call.state.get("questions", 0) > self.most:
            return End(f"That was more than {self.most} questions. Please start a new conversation.")
        return await proceed(call)


@before_tool
def read_only_sql(tool: ToolCall) -> Skip | None:
    if tool.name == "sql" and not str(tool.args.get("query")).lstrip().lower().startswith("select"):
        return Skip("Only SELECT is allowed.")
    return None


@after_tool
def short_results(tool: ToolCall, result: str) -> str | None:
    lines = result.splitlines()
    return "\n".join([*lines[:50], f"({len(lines) - 50} more lines)"]) if len(lines) > 50 else None
