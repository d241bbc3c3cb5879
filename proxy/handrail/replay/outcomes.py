"""What became of a request, as far as a policy decides it."""

from collections.abc import Container, Iterable, Iterator, Mapping
from typing import NamedTuple

from handrail.replay.logs import LoggedDecision

# These follow from upstreams' health and from caches, and change nothing that a guard allows.
_ROUTINE = {"fallback", "retry", "server_down", "notify_failed"}
_ROUTINE |= {"hit", "miss", "mark", "key", "restore", "unknown_placeholder"}
_EXTERNAL_ERRORS = ("upstream_", "client_left", "shutting_down")
_WITHHOLDING = ("skip", "reject", "timeout", "remove")


class RequestOutcome(NamedTuple):
    error: str | None
    decisions: frozenset[str]
    entities: Mapping[str, int]
    outcome: str

    @classmethod
    def of(
        cls,
        error: str | None,
        decisions: Iterable[LoggedDecision],
        entities: Mapping[str, int],
        unknown: Container[str],
    ) -> "RequestOutcome":
        """The outcome of a request, leaving out the stages in `unknown`, which could not be replayed."""
        kept = [each for each in decisions if each.action not in _ROUTINE and each.stage not in unknown]
        actions = {each.action for each in kept if each.mode == "enforce"}
        error = None if not error or error.startswith(_EXTERNAL_ERRORS) else error
        if error:
            outcome = "refused"
        elif "end" in actions:
            outcome = "ended"
        else:
            outcome = "served" if actions.isdisjoint(_WITHHOLDING) else "served, with a tool call withheld"
        return cls(error, frozenset(map(_described, kept)), entities, outcome)

    def changes_since(self, before: "RequestOutcome") -> Iterator[str]:
        yield from (f"+ {each}" for each in sorted(self.decisions - before.decisions))
        yield from (f"- {each}" for each in sorted(before.decisions - self.decisions))
        if self.error != before.error:
            yield from (f"{sign} error {code}" for sign, code in (("+", self.error), ("-", before.error)) if code)
        for entity in sorted({*self.entities, *before.entities}):
            if (now := self.entities.get(entity, 0)) != (then := before.entities.get(entity, 0)):
                yield f"~ {entity}: {then} found, now {now}"


def _described(decision: LoggedDecision) -> str:
    tools, count, in_shadow = sorted(decision.tools), decision.count, decision.mode == "shadow"
    notes = [", ".join(tools), f"{count} times" * (count > 1), "in shadow" * in_shadow]
    return f"{decision.stage}: {decision.action}" + (f" ({'; '.join(filter(None, notes))})" if any(notes) else "")
