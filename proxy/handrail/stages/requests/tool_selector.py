import re
from collections.abc import Mapping

from pydantic import Field

from handrail import jsonio
from handrail.api import (
    Call,
    Duration,
    Helper,
    HelperFailed,
    ModelHandler,
    ModelName,
    NonEmptyText,
    Reply,
    Stage,
    TextEdit,
    clipped,
    lines_of,
    named_by,
)

_PROMPT = "Choose the tools that an assistant may need to carry out the user's last request, in all its steps."
_FORMAT = "Reply with only a JSON array of their names, the most useful first{limit}."
_RECENT_MESSAGES = 6
_LENGTH = 2000
_DESCRIPTION_LENGTH = 300
_NAME = re.compile(r'(?<=")[^"\s,\[\]]+(?=")|[\w-]+(?:[./:][\w-]+)*', re.ASCII)
_LIST = re.compile(r"\[([^][]*)\]")


class ToolSelector(Stage, use="tool_selector", can_refuse=False, needs_history=True, needs_session=True):
    """Has a small model pick the tools that a run needs, and leaves out the rest."""

    model: ModelName | None = None
    """Picks the tools. Default: the request's model."""
    max_tools: int | None = Field(None, ge=1)
    """The most that it may pick. A request with no more than this is left alone."""
    always_include: list[NonEmptyText] = []
    """Globs of the tools that always stay, and do not count towards `max_tools`."""
    prompt: NonEmptyText = _PROMPT
    """The instructions to `model`. The form of its answer is added."""
    attempts: int = Field(1, ge=1, le=20)
    """How often `model` is asked, in all, while it names no tool that the request has."""
    timeout: Duration = 15
    """For each call to `model`."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        dispensable = call.view.optional_tools
        offers = {name: about for name, about in dispensable if not named_by(self.always_include, [name])}
        if len(offers) <= (self.max_tools or 1):
            return await proceed(call)
        if self.mode == "shadow":
            self.decide(call, "select")
            return await proceed(call)

        # The choice holds for the run, even a failure to choose: a change of tools costs the provider's cache.
        names, session = sorted(offers), call.request.session
        memo, catalogue = await session.memo(), session.keyring.digest(jsonio.dumps(names))[:12]
        if memo.get(self.name, [None])[0] != catalogue:
            picked = await self._pick(call, offers)
            memo[self.name] = [catalogue, None if picked is None else [names.index(name) for name in picked]]
        if (indexes := memo[self.name][1]) is None:
            return await proceed(call)
        narrowed = call.with_tools({names[index] for index in indexes} | (call.tools - offers.keys()))
        if narrowed is call or (not narrowed.tools and call.view.needs_tools):
            return await proceed(call)
        self.decide(call, "select")
        return await proceed(narrowed)

    async def _pick(self, call: Call, offers: Mapping[str, str]) -> list[str] | None:
        messages = [each for each in call.view.messages if each.role in ("user", "assistant") and each.text]
        if not messages:  # The provider has the conversation, and we do not.
            return None

        def write(mask: TextEdit) -> tuple[str, str]:
            tools = (
                f"- {name}: {' '.join(clipped(mask(offers[name]), _DESCRIPTION_LENGTH).split())}" for name in offers
            )
            lines = (line for each in messages[-_RECENT_MESSAGES:] for line in lines_of(each, mask, _LENGTH))
            limit = f", and at most {self.max_tools} of them" if self.max_tools else ""
            system = f"{self.prompt} {_FORMAT.format(limit=limit)}"
            return system, "\n".join(["Tools:", *tools, "", "Conversation:", *lines])

        helper = Helper(call, self.name, self.model, self.timeout)
        try:
            for _ in range(self.attempts):
                answer = await helper.ask(write)
                listed = next(reversed(_LIST.findall(answer)), answer)  # Small models write prose too, or only that.
                picked = [name for name in dict.fromkeys(_NAME.findall(listed)) if name in offers]
                if picked or not listed.strip():
                    return picked[: self.max_tools]
            raise HelperFailed("named no tool that the request has")
        except HelperFailed as error:
            helper.gave_up(error)
            return None
