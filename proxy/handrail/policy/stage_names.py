"""Keeps an unnamed limit's counts with it when the list of stages changes.

Counts are stored under a stage's name, and an unnamed one is named by its place: `budget`, then `budget_2`. Adding one
above would hand it the other's counts. So the store remembers what each name stood for, and a stage gets the name of
the one most like it, after a reload or a restart and on every replica.
"""

import hashlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, product

from handrail import jsonio
from handrail.api.limit import CallLimit
from handrail.api.stage import Stage, spec_of
from handrail.jsonio import Json
from handrail.policy.loading import Policy
from handrail.policy.stage_set import StageSet
from handrail.stages.limits.meter import MeterStage
from handrail.stages.tool_policy.flow_guard import FlowGuard
from handrail.stages.tool_policy.loop_guard import LoopGuard
from handrail.store.base import Store

_COUNTING = (CallLimit, MeterStage, FlowGuard, LoopGuard)
_SCOPE, _KEY = "policy", "names"

Profile = dict[str, Json]  # A stage's `use` and options. Numbers stand as they are, and any text as a hash.


class StageNames:
    def __init__(self) -> None:
        self._known: dict[str, dict[str, Profile]] = {}  # By team.
        self._ttl = self._saved_at = 0.0

    async def restored(self, policy: Policy, store: Store) -> Policy:
        """The policy with the names that its stages had before. Raises StoreDown."""
        if unnamed := {team: stages for team, each in policy.stage_sets.items() if (stages := _unnamed(each))}:
            stored = await store.fetch(_SCOPE, list(map(_key, unnamed)), 0)
            self._known |= {team: jsonio.loads(each) for team, each in zip(unnamed, stored, strict=True) if each}
            policy = self.restored_from_memory(policy)
            meters = (each for stages in unnamed.values() for each in stages if isinstance(each, MeterStage))
            self._ttl = max([policy.options.sessions.ttl, *(each.longest_window for each in meters)])
            await self._save(store)
        return policy

    def restored_from_memory(self, policy: Policy) -> Policy:
        """As `restored`, but from what this process remembers, without the store."""
        known: dict[str, dict[str, Profile]] = {}
        renamed: dict[str, StageSet] = {}
        for team, listed in policy.stage_sets.items():
            profiles = {stage.name: _profile(stage) for stage in _unnamed(listed)}
            given = {stage.name for stage in (policy.stages_for(team).stages if team else policy.all_stages)}
            names = _matched(profiles, self._known.get(team, {}), given - profiles.keys())
            known[team] = {names[name]: profile for name, profile in profiles.items()}
            renamed |= {team: listed.renamed(names)} if any(old != new for old, new in names.items()) else {}
        self._known = {team: each for team, each in known.items() if each}
        return replace(policy, stage_sets={**policy.stage_sets, **renamed}) if renamed else policy

    async def renew(self, store: Store) -> None:
        """Keeps the stored names from expiring before their counts. Call it after requests. Raises StoreDown."""
        if self._known and time.time() > self._saved_at + min(60, self._ttl / 2):
            await self._save(store)

    async def _save(self, store: Store) -> None:
        items = {_key(team): jsonio.dumps(known) for team, known in self._known.items()}
        await store.put(_SCOPE, items, self._ttl + min(60, self._ttl / 2))
        self._saved_at = time.time()


def _key(team: str) -> str:
    return f"{_KEY}:{team}" if team else _KEY


def _unnamed(listed: StageSet) -> Sequence[Stage]:
    return [each for each in listed.stages if isinstance(each, _COUNTING) and "name" not in listed.written[each.name]]


def _profile(stage: Stage) -> Profile:
    options = stage.model_dump(exclude={"name", "message", "on_error", "action", "reserve"})
    return {
        name: value if isinstance(value, int | float) else hashlib.sha256(jsonio.dumps(value)).hexdigest()[:16]
        for name, value in {"use": spec_of(stage).use, **options}.items()
    }


def _matched(new: Mapping[str, Profile], old: Mapping[str, Profile], given: set[str]) -> dict[str, str]:
    """A name for each stage in `new`. The names in `given` are taken: the file gives them to other stages."""
    names: dict[str, str] = {}
    taken = set(given)
    pairs = [(name, earlier) for name, earlier in product(new, old) if new[name]["use"] == old[earlier]["use"]]
    for name, earlier in sorted(pairs, key=lambda pair: _distance(new[pair[0]], old[pair[1]])):
        if name not in names and earlier not in taken:
            names[name] = earlier
            taken.add(earlier)
    for name in [name for name in new if name not in names]:
        others = (f"{name.rstrip('_0123456789')}_{number}" for number in count(2))
        names[name] = next(each for each in others if each not in taken) if name in taken else name
        taken.add(names[name])
    return names


def _distance(one: Profile, other: Profile) -> float:
    """How much two stages differ. A changed number counts for less than a change of what is limited."""
    total = 0.0
    for name, value in one.items():
        if value != (earlier := other.get(name)):
            are_numbers = isinstance(value, int | float) and isinstance(earlier, int | float)
            total += abs(value - earlier) / (value + earlier) / 4 if are_numbers else 1
    return total
