"""Globs against text that may itself be a glob, or have a computed part."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from handrail.effects.model import COMPUTED
from handrail.effects.paths import is_vague

_CLASS = re.compile(r"\[[^\[\]]+\]")
_STARS = re.compile(f"[*{COMPUTED}]+")


@lru_cache(maxsize=4096)
def fits(glob: str) -> Callable[[str], object]:
    """A test of plain text."""
    return re.compile(fnmatch.translate(glob)).match if is_vague(glob) else glob.__eq__


def could_fit(glob: str, text: str) -> bool:
    """Whether anything that `text` may stand for fits the glob."""
    if fits(glob)(text):
        return True
    if not is_vague(text):
        return False
    ours, theirs = (_STARS.sub("*", _CLASS.sub("?", each)) for each in (glob, text))
    # The places in `ours` that can be reached after each character of `theirs`.
    reached = {0}
    for char in theirs:
        reached = _past_stars(ours, reached)
        if char == "*":
            reached = set(range(min(reached), len(ours) + 1))
            continue
        here = [(at, ours[at]) for at in reached if at < len(ours)]
        reached = {at + (own != "*") for at, own in here if own in ("*", "?", char) or char == "?"}
        if not reached:
            return False
    return len(ours) in _past_stars(ours, reached)


def _past_stars(glob: str, places: set[int]) -> set[int]:
    return places | {at + 1 for at in places if glob[at : at + 1] == "*"}


class _Step:
    """A place between two names of a path glob."""

    def __init__(self, deep: bool = False) -> None:
        self.plain: dict[str, _Step] = {}
        self.wild: dict[str, _Step] = {}
        self.any_depth: _Step | None = None
        self.deep = deep
        self.ends = False

    def following(self) -> list["_Step"]:
        return [*self.plain.values(), *self.wild.values()]


class PathGlobs:
    """Path globs. `*` stays within a name, `**` is any number of folders, and a folder covers what is in it."""

    def __init__(self, globs: Iterable[str]) -> None:
        self._start = _Step()
        for glob in globs:
            step = self._start
            for name in _names(glob):
                if name != "**":
                    step = (step.wild if is_vague(name) else step.plain).setdefault(name, _Step())
                elif not step.deep:
                    step.any_depth = step = step.any_depth or _Step(deep=True)
            step.ends = True

    def cover(self, path: str) -> bool:
        """Whether a glob names the path, taken letter for letter, or a folder above it."""
        return self._walk(path, vague=False, holds=False)

    def may_cover(self, path: str, holds: bool = False) -> bool:
        """As `cover`, for anything that the path may stand for. With `holds`, also for what lies under it."""
        return self._walk(path, vague=is_vague(path), holds=holds)

    def _walk(self, path: str, vague: bool, holds: bool) -> bool:
        steps = _entered([self._start])
        named = steps if path == "." else set()
        for name in _names(path):
            if vague and name == "**":
                named = steps = _folders_from(steps)
                continue
            after = []
            for step in steps:
                if vague and is_vague(name):
                    # A shell's wildcard does not match a leading dot.
                    after += [
                        then
                        for glob, then in (*step.plain.items(), *step.wild.items())
                        if not (glob.startswith(".") and name[0] in "*?") and could_fit(glob, name)
                    ]
                else:
                    if name in step.plain:
                        after.append(step.plain[name])
                    after += [then for glob, then in step.wild.items() if name and fits(glob)(name)]
            named = _entered(after)
            steps = named | {step for step in steps if step.deep}
            if not steps:
                return False
            if any(step.ends for step in steps):
                return True
        return any(step.ends for step in steps) or (holds and bool(named))


def _names(path: str) -> list[str]:
    return [] if path == "." else path.rstrip("/").split("/")


def _entered(steps: list[_Step]) -> set[_Step]:
    return {*steps, *(step.any_depth for step in steps if step.any_depth)}


def _folders_from(steps: set[_Step]) -> set[_Step]:
    """The steps that any number of folders lead to."""
    seen, waiting = set(steps), list(steps)
    while waiting:
        new = {step for step in _entered(waiting.pop().following()) if not step.ends or step.deep} - seen
        seen |= new
        waiting += new
    return seen
