"""Tells the model what a person changed in its call, or wrote about it, on that turn and every later one.

The history keeps the call that really ran, so that every guard knows which tool a result is from. Only on the way to
the model is that call swapped for the one which the model wrote, and a notice put before its result. Each review is a
session note, `review:…`.
"""

from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256

from handrail import jsonio
from handrail.api.call import Call
from handrail.dialects.tools import Tools, WireCall
from handrail.jsonio import Json
from handrail.sessions.links import is_random_id
from handrail.sessions.notes import Notes
from handrail.store.base import StoreDown

_EDITED = (
    "Note: a person reviewed this call and replaced it on purpose. Your message shows the call as you wrote it, which "
    "did not run. Do not make it again. It was replaced by: {tool} with arguments {arguments}."
)
_REMARK = "The person who approved it wrote: {message}"


def keep_review(
    call: Call, notes: Notes, review: Mapping[str, Json], written: WireCall, ran: WireCall, reply_id: Json
) -> None:
    """Stores what to tell the model about `written`, which the history will show as `ran`."""
    lines = [_EDITED.format(tool=ran.name, arguments=review["arguments"])] if "arguments" in review else []
    lines += (_REMARK.format(message=each) for each in review.get("messages", {}).values())
    tools = call.view.dialect.tools
    if not (lines and tools):
        return
    key = _key(ran)
    earlier = sum(_key(each) == key for each in tools.calls_in(tools.items(call.view.body)))
    note = {"key": key, "id": ran.id, "earlier": earlier, "reply": reply_id, "notice": "\n".join(lines)}
    notes.set(f"review:{key}:{earlier}", note | ({"written": written.item} if "arguments" in review else {}))


async def with_reviews(call: Call) -> Call:
    """The call as the model should read it."""
    tools, reviews = call.view.dialect.tools, []
    with suppress(StoreDown):  # The turn loop has reported it.
        reviews = (await call.request.session.notes()).starting_with("review:")
    if not (reviews and tools and isinstance(given := call.view.body.get(tools.history_key), list)):
        return call
    items = list(given)
    calls = [(at, each) for at, item in enumerate(items) for each in tools.calls_in([item])]
    previous = call.request.view.body.get("previous_response_id")
    for review in reviews:
        same_id = [(at, each) for at, each in calls if each.id == review["id"]]
        if found := [(at, each) for at, each in same_id if _key(each) == review["key"]]:
            at, ran = found[min(review["earlier"], len(found) - 1)]  # Trimming may have taken earlier ones.
            if "written" in review:
                items[at] = tools.with_call_replaced(items[at], ran, review["written"])
            _add_notice(tools, items, at, review)
        elif not same_id and (is_random_id(review["id"]) or (previous and previous == review["reply"])):
            _add_notice(tools, items, 0, review)  # The provider holds the call, as the model wrote it.
    return call if items == given else call.edited({(tools.history_key,): items})


def _add_notice(tools: Tools, items: list[Json], start: int, review: Mapping[str, Json]) -> None:
    for at in range(start, len(items)):
        if any(id == review["id"] for id, _ in tools.results_in(items[at])):
            items[at], *more = tools.with_notice(items[at], review["id"], review["notice"])
            items += more
            return


def _key(call: WireCall) -> str:
    """What identifies a call. Some servers only number theirs, and some clients respell the arguments."""
    fields = [call.id] if is_random_id(call.id) else [call.id, call.name, jsonio.parse_leniently(call.arguments)]
    return sha256(jsonio.dumps(fields)).hexdigest()[:32]
