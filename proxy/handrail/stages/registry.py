"""Every stage that a policy can `use`."""

from handrail import Stage
from handrail.stages.approval import Approval
from handrail.stages.budget import Budget
from handrail.stages.cache import Cache
from handrail.stages.context_edit import ContextEdit
from handrail.stages.fallback import Fallback
from handrail.stages.flow_guard import FlowGuard
from handrail.stages.judge import Judge
from handrail.stages.loop_guard import LoopGuard
from handrail.stages.mcp import Mcp
from handrail.stages.model_call_limit import ModelCallLimit
from handrail.stages.moderation import Moderation
from handrail.stages.pii import Pii
from handrail.stages.prompt import Prompt
from handrail.stages.prompt_cache import PromptCache
from handrail.stages.prompt_injection import PromptInjection
from handrail.stages.rate_limit import RateLimit
from handrail.stages.respond import Respond
from handrail.stages.response_filter import ResponseFilter
from handrail.stages.retry import Retry
from handrail.stages.route import Route
from handrail.stages.shell import Shell
from handrail.stages.summarize import Summarize
from handrail.stages.todo_list import TodoList
from handrail.stages.tool_args import ToolArgs
from handrail.stages.tool_call_limit import ToolCallLimit
from handrail.stages.tool_emulator import ToolEmulator
from handrail.stages.tool_retry import ToolRetry
from handrail.stages.tool_rules import ToolRules
from handrail.stages.tool_selector import ToolSelector
from handrail.stages.trim import Trim
from handrail.stages.validate import Validate
from handrail.stages.webhook import Webhook

_GUARDS = (Budget, RateLimit, Fallback, ModelCallLimit, Pii, Respond, ResponseFilter, Retry, Validate, Webhook)
_SCREENS = (Judge, Moderation, PromptInjection)
_SHAPERS = (Cache, ContextEdit, Prompt, PromptCache, Route, Summarize, ToolSelector, Trim)
_TOOL_STAGES = (Approval, FlowGuard, LoopGuard, ToolArgs, ToolCallLimit, ToolRules)
_TOOL_RUNNERS = (Mcp, Shell, TodoList, ToolEmulator, ToolRetry)

STAGES: dict[str, type[Stage]] = {
    stage.use: stage for stage in (*_GUARDS, *_SCREENS, *_SHAPERS, *_TOOL_STAGES, *_TOOL_RUNNERS)
}
