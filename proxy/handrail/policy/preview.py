"""What a policy's `pii` stages would do to a text."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from handrail.api.call import Call
from handrail.api.conditions.condition import Condition
from handrail.api.options import ROLES_AT
from handrail.detect.reading import Hit, apply_edits, edits_for, reading_of
from handrail.errors import BadRequest, Unavailable
from handrail.jsonio import Json
from handrail.policy.loading import Policy
from handrail.policy.stage_set import StageSet
from handrail.sessions.callers import ANONYMOUS
from handrail.sessions.keyring import Keyring
from handrail.stages.privacy.pii import Pii
from handrail.stages.privacy.placeholders import ValueOwner


class Preview(NamedTuple):
    masked: str
    enforced: bool
    denied: list[str]  # The entities for which a new message would be refused.


def masked(policy: Policy, keyring: Keyring, text: str) -> Preview:
    """The text after every shared stage, whatever its `when` says."""
    return masked_by(on_input(policy), keyring, text)


def masked_by(stages: Sequence[Pii], keyring: Keyring, text: str, scope: str = ANONYMOUS.scope) -> Preview:
    owner = ValueOwner(keyring, scope)
    stages = [stage for stage in stages if stage.mode == "enforce"]
    denied: set[str] = set()
    for stage in stages:
        hits = _hits(stage, text)
        denied.update(hit.entity for hit in hits if stage.action_for(hit.entity) == "deny")
        text = apply_edits(text, edits_for([(hit, stage.stand_in(owner.value(hit))) for hit in hits]))
    return Preview(text, bool(stages), sorted(denied))


def spans(policy: Policy, text: str) -> list[Json]:
    return spans_of(on_input(policy), text)


def spans_of(stages: Sequence[Pii], text: str) -> list[Json]:
    found = sorted({(hit.start, hit.end, hit.entity) for stage in stages for hit in _hits(stage, text)})
    return [{"start": start, "end": end, "type": entity} for start, end, entity in found]


def _hits(stage: Pii, text: str) -> list[Hit]:
    finder = stage.name_finder
    hits = stage.masker.hits(text, lambda plain: asyncio.run(finder.find([plain]))[0] if finder else ())
    if not stage.list_finder:
        return hits
    # As in a request, a listed value counts only as whole words, even once it has been found.
    reading = reading_of(text)
    starts = {hit.start for hit in reading.hits(stage.scanner.scan(reading.plain).spans)}
    return [hit for hit in hits if hit.start in starts or not stage.list_finder.always_finds(hit.value)]


async def for_call(listed: StageSet, call: Call, role: str) -> tuple[list[Pii], dict[str, str]]:
    """The stages that would mask a message of this role in the call, and by name why each other one would not."""
    stages = [stage for stage in listed.stages if isinstance(stage, Pii)]
    reasons = {each.name: await _why_not(each, listed.conditions.get(each.name), call, role) for each in stages}
    return [each for each in stages if not reasons[each.name]], {name: why for name, why in reasons.items() if why}


async def _why_not(stage: Pii, condition: Condition | None, call: Call, role: str) -> str:
    if call.trusted:
        return f"The upstream '{call.target.upstream.name}' is trusted."
    if not any(role in ROLES_AT.get(place, ()) for place in stage.apply_to):
        return f"It applies only to: {', '.join(stage.apply_to)}."
    try:
        if condition and not await condition(call):
            return f"Its condition does not hold: {stage.when}"
    except Unavailable as error:
        if stage.on_error == "deny" and stage.mode == "enforce":
            raise BadRequest(f"Such a call would be refused. Stage '{stage.name}' would fail: {error}.") from None
        return f"It would fail, and be passed over: {error}."
    return "It is in shadow mode." if stage.mode == "shadow" else ""


def on_input(policy: Policy) -> list[Pii]:
    return [stage for stage in policy.stages if isinstance(stage, Pii) and stage.masks_requests]
