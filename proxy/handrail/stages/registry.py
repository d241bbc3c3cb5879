"""Every stage that a policy can `use`."""

from handrail.pipeline import Stage
from handrail.stages.fallback import Fallback
from handrail.stages.model_call_limit import ModelCallLimit
from handrail.stages.pii import Pii
from handrail.stages.respond import Respond
from handrail.stages.response_filter import ResponseFilter
from handrail.stages.retry import Retry

STAGES: dict[str, type[Stage]] = {
    stage.use: stage for stage in (Fallback, ModelCallLimit, Pii, Respond, ResponseFilter, Retry)
}
