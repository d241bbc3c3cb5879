from typing import Literal

from handrail import Call, ModelHandler, Reply, Stage
from handrail.pipeline.caching.hints import wants_marks, with_key, with_marks
from handrail.pipeline.stage import Phase


class PromptCache(Stage):
    """Lets the provider cache the start of a prompt: cache marks for Anthropic, a cache key for OpenAI."""

    use = "prompt_cache"
    phase = Phase.HINT
    can_refuse = False
    needs_history = True

    ttl: Literal["5m", "1h"] = "5m"
    """How long Anthropic keeps what is marked. An hour costs more to write."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        hinted, action = (with_marks(call, self.ttl), "mark") if wants_marks(call) else (with_key(call), "key")
        if hinted is not call:
            self.decide(call, action)
        return await proceed(hinted)
