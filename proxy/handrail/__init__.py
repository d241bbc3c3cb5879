"""Handrail: a reverse proxy that enforces guardrails on AI agents.

The names here, and those of `handrail.testing`, are for writing stages. Every other module is internal.
"""

from handrail.dialects.view import Message, ToolUse
from handrail.errors import NotInstalled, Unavailable
from handrail.pipeline.call import Call
from handrail.pipeline.plugins.decorators import (
    after_agent,
    after_model,
    after_tool,
    before_agent,
    before_model,
    before_tool,
    dynamic_prompt,
    wrap_model_call,
    wrap_tool_call,
)
from handrail.pipeline.reply import Reply
from handrail.pipeline.stage import ModelHandler, ModelOutcome, Stage
from handrail.pipeline.tools.call import Result, ToolCall, ToolHandler, ToolOutcome
from handrail.pipeline.verdicts import Deny, End, Skip

__all__ = [
    "Call",
    "Deny",
    "End",
    "Message",
    "ModelHandler",
    "ModelOutcome",
    "NotInstalled",
    "Reply",
    "Result",
    "Skip",
    "Stage",
    "ToolCall",
    "ToolHandler",
    "ToolOutcome",
    "ToolUse",
    "Unavailable",
    "after_agent",
    "after_model",
    "after_tool",
    "before_agent",
    "before_model",
    "before_tool",
    "dynamic_prompt",
    "wrap_model_call",
    "wrap_tool_call",
]
