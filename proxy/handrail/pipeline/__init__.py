"""The path of a call through the stages, and everything that a stage works with."""

from handrail.dialects.base import Traffic
from handrail.dialects.events import Channel
from handrail.pipeline.call import Call
from handrail.pipeline.reply import Reply
from handrail.pipeline.stage import ModelHandler, Phase, RefusingStage, Stage
from handrail.pipeline.tools.call import End, Release, Result, ToolCall, ToolHandler, ToolOutcome
from handrail.pipeline.tools.stage import ToolAction, ToolGuard, ToolPhase, ToolStage

__all__ = [
    "Call",
    "Channel",
    "End",
    "ModelHandler",
    "Phase",
    "RefusingStage",
    "Release",
    "Reply",
    "Result",
    "Stage",
    "ToolAction",
    "ToolCall",
    "ToolGuard",
    "ToolHandler",
    "ToolOutcome",
    "ToolPhase",
    "ToolStage",
    "Traffic",
]
