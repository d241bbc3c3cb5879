"""Every stage that a policy can `use`."""

from handrail.pipeline import Stage
from handrail.stages.approval import Approval
from handrail.stages.fallback import Fallback
from handrail.stages.flow_guard import FlowGuard
from handrail.stages.loop_guard import LoopGuard
from handrail.stages.model_call_limit import ModelCallLimit
from handrail.stages.pii import Pii
from handrail.stages.respond import Respond
from handrail.stages.response_filter import ResponseFilter
from handrail.stages.retry import Retry
from handrail.stages.tool_args import ToolArgs
from handrail.stages.tool_call_limit import ToolCallLimit
from handrail.stages.tool_rules import ToolRules

_MODEL_STAGES = (Fallback, ModelCallLimit, Pii, Respond, ResponseFilter, Retry)
_TOOL_STAGES = (Approval, FlowGuard, LoopGuard, ToolArgs, ToolCallLimit, ToolRules)

STAGES: dict[str, type[Stage]] = {stage.use: stage for stage in (*_MODEL_STAGES, *_TOOL_STAGES)}
