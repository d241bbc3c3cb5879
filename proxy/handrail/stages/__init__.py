"""The built-in stages, with one folder for each feature. `STAGES` has them by their `use`."""

from handrail.api import Stage, spec_of
from handrail.stages.history.context_edit import ContextEdit
from handrail.stages.history.repair_history import RepairHistory
from handrail.stages.history.summarize import Summarize
from handrail.stages.history.trim import Trim
from handrail.stages.limits.budget import Budget
from handrail.stages.limits.model_call_limit import ModelCallLimit
from handrail.stages.limits.rate_limit import RateLimit
from handrail.stages.limits.tool_call_limit import ToolCallLimit
from handrail.stages.privacy.pii import Pii
from handrail.stages.provenance.provenance import Provenance
from handrail.stages.requests.cache import Cache
from handrail.stages.requests.deny import DenyStage
from handrail.stages.requests.prompt import Prompt
from handrail.stages.requests.prompt_cache import PromptCache
from handrail.stages.requests.replace_media import ReplaceMedia
from handrail.stages.requests.respond import Respond
from handrail.stages.requests.tool_selector import ToolSelector
from handrail.stages.requests.validate import Validate
from handrail.stages.routing.fallback import Fallback
from handrail.stages.routing.model_refusal import ModelRefusal
from handrail.stages.routing.resume_turn import ResumeTurn
from handrail.stages.routing.retry import Retry
from handrail.stages.routing.route import Route
from handrail.stages.screening.judge import Judge
from handrail.stages.screening.moderation import Moderation
from handrail.stages.screening.prompt_injection import PromptInjection
from handrail.stages.screening.response_filter import ResponseFilter
from handrail.stages.screening.tool_judge import ToolJudge
from handrail.stages.tool_policy.approval import Approval
from handrail.stages.tool_policy.flow_guard import FlowGuard
from handrail.stages.tool_policy.loop_guard import LoopGuard
from handrail.stages.tool_policy.tool_args import ToolArgs
from handrail.stages.tool_policy.tool_rules import ToolRules
from handrail.stages.toolsets.file_search import FileSearch
from handrail.stages.toolsets.mcp import Mcp
from handrail.stages.toolsets.shell import Shell
from handrail.stages.toolsets.todo_list import TodoList
from handrail.stages.toolsets.tool_emulator import ToolEmulator
from handrail.stages.toolsets.tool_retry import ToolRetry
from handrail.stages.toolsets.tool_search import ToolSearch
from handrail.stages.webhook.webhook import Webhook

_ALL: list[type[Stage]] = [
    *(Budget, RateLimit, Fallback, ModelCallLimit, Pii, Respond, ResponseFilter, Retry, Validate, Webhook),
    *(Judge, Moderation, PromptInjection),
    *(Cache, ContextEdit, DenyStage, Prompt, PromptCache, Route, Summarize, ToolSelector, Trim),
    *(Approval, FlowGuard, LoopGuard, Provenance, ToolArgs, ToolCallLimit, ToolRules),
    *(Mcp, Shell, TodoList, ToolEmulator, ToolRetry),
    *(FileSearch, ModelRefusal, RepairHistory, ReplaceMedia, ResumeTurn, ToolJudge, ToolSearch),
]

STAGES: dict[str, type[Stage]] = {spec_of(stage).use: stage for stage in _ALL}
