from bisect import bisect_left

from pydantic import Field

from handrail.api import Call, ModelHandler, NonEmptyText, Reply, Stage, named_by
from handrail.stages.history.conversation import Conversation, size_of
from handrail.stages.history.trigger import DEFAULT_TRIGGER, Size, Trigger


class ContextEdit(Stage, use="context_edit", can_refuse=False, needs_history=True):
    """Replaces old tool results with a placeholder."""

    trigger: Trigger = DEFAULT_TRIGGER
    """The size past which old results are cleared."""
    keep_results: int = Field(3, ge=0)
    """The least number of recent results that stay. Those that the model has not read yet always do."""
    exclude_tools: list[NonEmptyText] = []
    """Globs of the tools whose results are never cleared."""
    placeholder: NonEmptyText = "[cleared]"
    """What stands in a result's place."""
    clear_arguments: bool = False
    """Also empty the arguments of the calls whose results are cleared."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        conversation = Conversation(call)
        cleared, made_at = self._last_cut(conversation)
        if not cleared:
            return await proceed(call)
        self.decide(call, "clear", len(cleared))
        return await proceed(
            conversation.cleared(cleared, made_at, self.placeholder, arguments_too=self.clear_arguments)
        )

    def _last_cut(self, conversation: Conversation) -> tuple[list[int], int]:
        """The results to clear, and the history's length at that cut. Replaying earlier cuts needs no store."""
        messages, results = conversation.messages, self._clearable(conversation)
        placeholder = Size(size_of(self.placeholder), 1)
        saved, count, made_at, replied = Size(), 0, 0, 0
        for length in [*(at for at, each in enumerate(messages) if each.role == "assistant"), len(messages)]:
            old = min(bisect_left(results, length) - self.keep_results, bisect_left(results, replied))
            replied = length
            size = conversation.setup.plus(conversation.size(0, length)).plus(saved, -1)
            if old <= count or not self.trigger.is_passed_by(size):
                continue
            gained = conversation.size(results[count - 1] + 1, results[old - 1] + 1) if count else None
            if gained is None or self.trigger.is_worth_a_cut(gained):
                for at in results[count:old]:
                    saved = saved.plus(conversation.size(at, at + 1)).plus(placeholder, -1)
                count, made_at = old, length
        return results[:count], made_at

    def _clearable(self, conversation: Conversation) -> list[int]:
        names: dict[str, str] = {}
        results = []
        for at, message in enumerate(conversation.messages):
            names |= {use.id: use.name for use in message.tool_calls}
            answered = [names.get(id, "") for id in message.answers]
            if message.role == "tool" and not named_by(self.exclude_tools, answered):
                results.append(at)
        return results
