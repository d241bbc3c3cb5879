"""What a policy's `pii` stages would do to a text, whatever their `when` says."""

import asyncio
from typing import NamedTuple

from handrail.detect.reading import Hit, apply_edits, edits_for, reading_of
from handrail.jsonio import Json
from handrail.policy.loading import Policy
from handrail.sessions.callers import Callers
from handrail.sessions.keyring import Keyring
from handrail.stages.privacy.pii import Pii
from handrail.stages.privacy.placeholders import ValueOwner


class Preview(NamedTuple):
    masked: str
    enforced: bool
    denied: list[str]  # The entities for which a new message would be refused.


def masked(policy: Policy, keyring: Keyring, text: str) -> Preview:
    owner = ValueOwner(keyring, Callers([]).identify({}).scope)
    stages = [stage for stage in _on_input(policy) if stage.mode == "enforce"]
    denied: set[str] = set()
    for stage in stages:
        hits = _hits(stage, text)
        denied.update(hit.entity for hit in hits if stage.action_for(hit.entity) == "deny")
        text = apply_edits(text, edits_for([(hit, stage.stand_in(owner.value(hit))) for hit in hits]))
    return Preview(text, bool(stages), sorted(denied))


def spans(policy: Policy, text: str) -> list[Json]:
    found = sorted({(hit.start, hit.end, hit.entity) for stage in _on_input(policy) for hit in _hits(stage, text)})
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


def _on_input(policy: Policy) -> list[Pii]:
    return [stage for stage in policy.stages if isinstance(stage, Pii) and stage.masks_requests]
