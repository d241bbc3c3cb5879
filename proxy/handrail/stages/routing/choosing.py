"""Has a helper model choose the model for a run."""

import re

from pydantic import Field

from handrail import jsonio
from handrail.api import Call, Duration, Helper, HelperFailed, ModelName, NonEmptyText, Options, TextEdit, clipped

_FORMAT = "The next message is the request. Do not answer it. Reply with the name of one of these models alone:"
_LENGTH = 8000


class Choosing(Options):
    among: dict[ModelName, NonEmptyText] = Field(min_length=1)
    """What each model is good for, by its alias or its name at the default upstream."""
    model: ModelName | None = None
    """Makes the choice. Default: the request's model."""
    prompt: NonEmptyText = "Choose the model that best suits a user's request."
    """The instructions to `model`. The list of models follows them."""
    timeout: Duration = 15
    """For the call to `model`."""


async def chosen_model(call: Call, stage: str, options: Choosing) -> str | None:
    """The helper's choice, or None if it made none. Either holds for the run: another model has no cache of it."""
    names, session = list(options.among), call.request.session
    memo, listing = await session.memo(), session.keyring.digest(jsonio.dumps(names))[:12]
    if memo.get(stage, [None])[0] != listing:
        name = await _ask(Helper(call, stage, options.model, options.timeout), options) if call.user_text else None
        memo[stage] = [listing, None if name is None else names.index(name)]
    index: int | None = memo[stage][1]
    return None if index is None else names[index]


async def _ask(helper: Helper, options: Choosing) -> str | None:
    listed = "\n".join(f"- {name}: {about}" for name, about in options.among.items())

    def write(mask: TextEdit) -> tuple[str, str]:
        return f"{options.prompt}\n{_FORMAT}\n{listed}", clipped(mask(helper.call.user_text), _LENGTH)

    try:
        answer = await helper.ask(write)
        # As whole names, since one can begin another: gpt-4o and gpt-4o-mini.
        named = [name for name in options.among if re.search(rf"(?i)(?<![\w-]){re.escape(name)}(?![.:]?[\w-])", answer)]
        if len(named) != 1:
            raise HelperFailed("did not name exactly one of the models")
    except HelperFailed as error:
        helper.gave_up(error)
        return None
    return named[0]
