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
from handrail.stages.limits.meter import MeterStage
from handrail.stages.tool_policy.flow_guard import FlowGuard
from handrail.stages.tool_policy.loop_guard import LoopGuard
from handrail.store.base import Store

_COUNTING = (CallLimit, MeterStage, FlowGuard, LoopGuard)
_SCOPE, _KEY = "policy", "names"

Profile = dict[str, Json]  # A stage's `use` and options. Numbers stand as they are, and any text as a hash.


class StageNames:
    def __init__(self) -> None:
        self._known: dict[str, Profile] = {}
        self._ttl = self._saved_at = 0.0

    async def restored(self, policy: Policy, store: Store) -> Policy:
        """The policy with the names that its stages had before. Raises StoreDown."""
        if unnamed := _unnamed(policy):
            (stored,) = await store.fetch(_SCOPE, [_KEY], 0)
            self._known = jsonio.loads(stored) if stored else self._known
            policy = self.restored_from_memory(policy)
            windows = (each.window for each in unnamed if isinstance(each, MeterStage))
            self._ttl = max([policy.options.sessions.ttl, *windows])
            await self._save(store)
        return policy

    def restored_from_memory(self, policy: Policy) -> Policy:
        """As `restored`, but from what this process remembers, without the store."""
        profiles = {stage.name: _profile(stage) for stage in _unnamed(policy)}
        names = _matched(profiles, self._known, {stage.name for stage in policy.stages} - profiles.keys())
        self._known = {names[name]: profile for name, profile in profiles.items()}
        if all(old == new for old, new in names.items()):
            return policy
        return replace(
            policy,
            stages=[each.model_copy(update={"name": names.get(each.name, each.name)}) for each in policy.stages],
            conditions={names.get(name, name): each for name, each in policy.conditions.items()},
            written={names.get(name, name): each for name, each in policy.written.items()},
        )

    async def renew(self, store: Store) -> None:
        """Keeps the stored names from expiring before their counts. Call it after requests. Raises StoreDown."""
        if self._known and time.time() > self._saved_at + min(60, self._ttl / 2):
            await self._save(store)

    async def _save(self, store: Store) -> None:
        await store.put(_SCOPE, {_KEY: jsonio.dumps(self._known)}, self._ttl + min(60, self._ttl / 2))
        self._saved_at = time.time()


def _unnamed(policy: Policy) -> Sequence[Stage]:
    return [each for each in policy.stages if isinstance(each, _COUNTING) and "name" not in policy.written[each.name]]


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
