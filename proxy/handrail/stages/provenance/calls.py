"""What must be vouched for before a call may run."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from handrail.api import ToolCall, Unreadable
from handrail.stages.provenance.commands import changed_outside, reached_by, routed_by
from handrail.stages.provenance.guesses import is_named, words
from handrail.stages.provenance.profiles import Profile, profile_of, scripted_calls
from handrail.stages.provenance.targets import Leaf, Target, leaves_of, targets_in, under
from handrail.stages.provenance.values import Kind, compared, items_of

MOST_TARGETS = 500
LONGEST_TARGET = 8192
LONGEST_ARGUMENTS = 1 << 20

_TARGETS, _DETAILS = words("arguments", "targets"), words("arguments", "details")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?|\d\d?:\d\d")  # As in `from` and `to`.
_HOSTED_ACTING = words("tools", "hosted_acting")
_EVERY_KIND: tuple[Kind, ...] = ("address", "link", "account")
_LINKS_ONLY: tuple[Kind, ...] = ("link",)


class Claims(NamedTuple):
    targets: list[Target]
    is_irreversible: bool = False
    has_effect: bool = False
    is_local: bool = False
    opaque: str = ""  # Why a command's targets cannot be told.


def claims_of(tool: ToolCall) -> list[Claims]:
    """Those of the call, and of each call that its script makes. It raises Unreadable."""
    profile = profile_of(tool)
    inner = [each for call in scripted_calls(tool, profile) for each in claims_of(call)]
    claims = [_own_claims(tool, profile), *inner]
    if sum(_count(target) for each in claims for target in each.targets) > MOST_TARGETS:
        raise Unreadable(f"have more than {MOST_TARGETS} targets")
    return claims


def _count(target: Target) -> int:
    return max(1, len(items_of(target.text))) if target.kind == "value" else 1


def acts_at_the_provider(hosted: ToolCall) -> bool:
    listed = profile_of(hosted).listed
    if listed is None:
        return hosted.matches(sorted(_HOSTED_ACTING))
    return listed.targets is not None or bool(listed.irreversible or listed.fetch)


def _own_claims(tool: ToolCall, profile: Profile) -> Claims:
    listed, shape = profile.listed, profile.shape
    is_stated = listed is not None and (listed.targets is not None or bool(listed.irreversible))
    changes = shape is not None and bool(shape.write or shape.replace or shape.patch or shape.delete or shape.move)
    fetches = shape is not None and bool(shape.fetch)
    if not profile.is_guessed or profile.is_local or profile.keeps_notes:
        has_effect = is_stated or profile.runs_commands or changes or fetches
        if not has_effect:
            return Claims([])
    else:
        has_effect = profile.verb != "reading" or changes or profile.runs_commands
    targets = [*reached_by(tool.effects), *routed_by(tool.effects, tool.arguments)] if profile.runs_commands else []
    targets += changed_outside(tool.effects) if shape else ()
    # A link in a file or a commit's message reaches nobody.
    if is_stated or fetches or profile.is_irreversible or not profile.is_local:
        is_lenient = (profile.is_local or profile.delegates) and not is_stated and not profile.is_irreversible
        targets += (each._replace(leniency="host") if is_lenient else each for each in _in_arguments(tool, profile))
    reasons = [each.target for each in tool.effects.all if each.kind == "opaque"] if profile.runs_commands else []
    return Claims(_distinct(targets), profile.is_irreversible, has_effect, profile.is_local, next(iter(reasons), ""))


def _in_arguments(tool: ToolCall, profile: Profile) -> Iterator[Target]:
    if len(tool.arguments) > LONGEST_ARGUMENTS:
        raise Unreadable(f"are longer than {LONGEST_ARGUMENTS:,} characters")
    is_target, is_link = _chooser(profile), under(profile.shape.fetch if profile.shape else ())
    kinds = _EVERY_KIND if profile.is_guessed and profile.verb != "reading" and not profile.is_local else _LINKS_ONLY
    seen: set[tuple[Kind, str]] = set()
    for leaf in leaves_of(tool.args):
        for target in targets_in(leaf, is_target=is_target(leaf), is_link=is_link(leaf), kinds=kinds):
            if len(target.text) > LONGEST_TARGET:
                raise Unreadable(f"have a target of more than {LONGEST_TARGET:,} characters")
            if (key := (target.kind, target.text)) not in seen or target.is_named:
                seen.add(key)
                yield target
            if len(seen) > MOST_TARGETS:
                return


def _chooser(profile: Profile) -> Callable[[Leaf], bool]:
    """Which leaves are targets."""
    listed = profile.listed
    if listed and listed.targets is not None:
        return under(listed.targets)
    if profile.is_irreversible:
        return lambda leaf: bool(leaf.path) and not leaf.is_flag and not is_named(leaf.path[-1], _DETAILS)
    if listed and not profile.is_guessed:
        return under([*listed.write, *listed.delete])
    if profile.verb == "reading":
        return lambda _: False
    return _is_named_as_target


def _is_named_as_target(leaf: Leaf) -> bool:
    """It is so in `user: {id: 7}`, and not in `email: {subject: …}`."""
    return not leaf.is_flag and is_named("_".join(leaf.path[-2:]), _TARGETS) and not _MOMENT.fullmatch(leaf.text)


def _distinct(targets: list[Target]) -> list[Target]:
    """One of each value: a named one, if there is one."""
    kept: dict[tuple[Kind, str], Target] = {}
    for target in sorted(targets, key=lambda each: not each.is_named):
        kept.setdefault((target.kind, compared(target.kind, target.text)), target)
    return list(kept.values())
