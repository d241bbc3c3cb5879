from pydantic import Field

from handrail.api import Call, Duration, Helper, HelperFailed, ModelHandler, ModelName, Options, Reply, Stage
from handrail.stages.history.conversation import Conversation
from handrail.stages.history.last_resort import without_helper
from handrail.stages.history.recall import Recall

_HEADING = "Recalled from earlier in this conversation:\n"
_MIN_STEP = 4


class RecallOptions(Options):
    model: ModelName
    """An embeddings model."""
    top_k: int = Field(3, ge=1, le=100)
    """How many older turns come back."""
    timeout: Duration = 30
    """For each call to `model`."""


class Trim(Stage, use="trim", can_refuse=False, needs_history=True):
    """Keeps a window of recent messages, and can bring back the older turns that matter most."""

    keep_messages: int = Field(20, ge=1)
    """The least number of recent messages that stay."""
    step: int | None = Field(None, ge=1)
    """How many messages the window grows by before it is cut back. Default: `keep_messages`, and at least 4."""
    recall: RecallOptions | None = None
    """Brings back the older turns that are nearest in meaning to the user's last message."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        conversation, length = Conversation(call), len(call.messages)
        step = self.step or max(self.keep_messages, _MIN_STEP)
        made_at = length - (length - conversation.start - self.keep_messages) % step
        cut = conversation.cut_at_most(made_at - self.keep_messages)
        if cut == conversation.start:
            return await proceed(call)

        turns, asked_at = "", conversation.run_opening(length - 1)
        if self.recall and self.mode == "enforce" and asked_at is not None:
            helper = Helper(call, self.name, self.recall.model, self.recall.timeout)
            try:
                turns = await Recall(conversation, helper).nearest(cut, asked_at, self.recall.top_k)
            except HelperFailed as error:
                return await without_helper(helper, error, conversation.cut(cut, made_at), proceed)
        if turns:  # Just before the question, so that all before it stays in the provider's cache.
            self.decide(call, "recall")
            trimmed = conversation.cut(cut, made_at, _HEADING + turns, replacement_at=asked_at or 0)
        else:
            trimmed = conversation.cut(cut, made_at)
        self.decide(call, "trim")
        return await proceed(trimmed)
