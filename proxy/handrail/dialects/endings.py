"""Why a model stopped, in any dialect."""

from functools import reduce
from operator import getitem

from handrail.dialects.events import Batch, Event, Finish, Text
from handrail.dialects.parts import mapping, string
from handrail.jsonio import Json

_DECLINED = ("refusal", "content_filter")


def stop_reason(finish: Finish) -> str:
    """The provider's own word for the end of a choice, or "" if it gave none."""
    data: Json = mapping(finish.frame and finish.frame.data)
    if finish.path:
        return string(reduce(getitem, finish.path, data))
    return string(mapping(mapping(data.get("response", data)).get("incomplete_details")).get("reason"))


def is_refusal(events: Batch) -> bool:
    """Whether the provider marks a reply as declined, by the model or by its filter. The wording does not count."""
    return any(map(_declines, events))


def _declines(event: Event) -> bool:
    if type(event) is Text and event.channel.kind == "other":
        return "refusal" in (*event.channel.address[-1:], *event.path[-1:])
    return type(event) is Finish and stop_reason(event) in _DECLINED
