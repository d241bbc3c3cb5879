"""A turn in its two forms: as the client is shown it, and as the model's history has it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from handrail.api.arguments import Unreadable, exact_arguments, read_arguments
from handrail.api.tool_call import Result
from handrail.dialects.tools import Answer, Tools, WireCall
from handrail.engine.tool_chain import Settled
from handrail.jsonio import Json


class TurnStep(NamedTuple):
    """One turn, with its calls settled."""

    shown: Json  # The reply, with only the calls that were released.
    said: list[Json]  # Its items, with all of its calls.
    results: list[Json]  # Of the calls that were not released.
    own: bool  # We made this reply, so no provider knows it.
    has_notices: bool = False  # In `shown`, and not in `said`.


def changed_step(
    tools: Tools, body: Json, whole: Json, outcomes: Sequence[Settled], reviews: Sequence[Mapping[str, Json]], own: bool
) -> TurnStep:
    """The step for a turn whose calls were changed. `whole` is the reply to `body`; each call has an outcome."""
    shown, true, answers = [], [], []
    for call, outcome, review in zip(tools.calls_of(whole), outcomes, reviews, strict=True):
        call = tools.with_id(call)
        if (name := review.get("tool", call.name)) != call.name:
            call = call._replace(item=tools.with_name(call, name), name=name)
        if isinstance(outcome, Result):
            answers.append(Answer(call, outcome.text, outcome.failed))
            if edited := outcome.edited_arguments or review.get("arguments"):  # The result is that call's.
                call = call._replace(item=tools.with_arguments(call, exact_arguments(edited)), arguments=edited)
        elif outcome.tool.arguments != call.arguments:
            arguments = exact_arguments(outcome.tool.arguments)
            call = call._replace(item=tools.with_arguments(call, arguments), arguments="")
        shown.append(None if isinstance(outcome, Result) else call.item)
        # Providers refuse a history whose arguments do not parse.
        true.append(call.item if _parses(call) else tools.with_arguments(call, {}))
    said = tools.said(tools.with_calls(whole, true), body)
    return TurnStep(tools.with_calls(whole, shown), said, tools.results(answers), own)


def _parses(call: WireCall) -> bool:
    try:
        read_arguments(call.arguments)
    except Unreadable:
        return False
    return True
