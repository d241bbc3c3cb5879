"""Whether an effect is what a rule names."""

import re
from collections.abc import Sequence

from handrail.effects import paths
from handrail.effects.globs import PathGlobs, could_fit, fits
from handrail.effects.model import COMPUTED, Effect
from handrail.effects.packs import pack_named
from handrail.effects.patterns import RunPattern
from handrail.spelling import with_hint

PACKS = ("destructive", "credentials", "downloads", "publishing")


class Matcher:
    """A rule's `run`, `read`, `write`, `delete`, `fetch`, `pack` and `opaque`. One of them must match."""

    def __init__(
        self,
        run: Sequence[str] = (),
        read: Sequence[str] = (),
        write: Sequence[str] = (),
        delete: Sequence[str] = (),
        fetch: Sequence[str] = (),
        pack: Sequence[str] = (),
        opaque: bool = False,
    ) -> None:
        for name in pack:
            if name not in PACKS:
                raise ValueError(with_hint(f"there is no pack '{name}'", name, PACKS))
        self._packs = [pack_named(name) for name in pack]
        self._run = [RunPattern(pattern) for pattern in run]
        self._paths = {
            kind: _Paths(kind, globs) for kind, globs in (("read", read), ("write", write), ("delete", delete)) if globs
        }
        self._hosts = [_host_glob(glob) for glob in fetch]
        self._opaque = opaque

    def match(self, effect: Effect, may: bool) -> str | None:
        """None, or what to tell the model, which is "" unless a pack matched.

        With `may`, for a rule that restricts, an effect matches if it could be the thing named. Without, for a rule
        that allows, only if it surely is.
        """
        for pack in self._packs:
            for message in pack.refusals(effect):
                return message
        if effect.kind == "opaque":
            matches = self._opaque
        elif effect.kind == "run":
            matches = any(each.may_match(effect) if may else _allows(each, effect) for each in self._run)
        elif effect.kind == "fetch":
            matches = any(_is_host(glob, effect.target, may) for glob in self._hosts)
        else:
            globs = self._paths.get(effect.kind)
            matches = globs is not None and (globs.may_name(effect) if may else globs.surely_name(effect))
        return "" if matches else None


def _allows(pattern: RunPattern, command: Effect) -> bool:
    """Other options are allowed, but not those that make the command destructive in a way that the pattern is not."""
    refusals = pack_named("destructive").refusals
    return pattern.surely_matches(command) and {*refusals(command)} <= {*refusals(pattern.as_command)}


def _host_glob(glob: str) -> str:
    if not glob.strip() or re.search(r"[/@\s]|^[^:]*:\d+$", glob.strip()):
        raise ValueError(f"the fetch pattern '{glob}' must be a host alone, such as '*.example.com'")
    return glob.strip().lower().rstrip(".")


def _is_host(glob: str, host: str, may: bool) -> bool:
    if may:
        return could_fit(glob, host) or could_fit(glob.removeprefix("*."), host)
    return bool(fits(glob)(host)) and COMPUTED not in host


class _Paths:
    """A rule's globs of paths. One that starts with neither `/`, `~` nor `**` starts at the project's folder."""

    def __init__(self, kind: str, written: Sequence[str]) -> None:
        if not all(glob.strip() for glob in written):
            raise ValueError(f"a {kind} pattern is empty")
        globs = [paths.resolve(re.sub(r"^\$(?:HOME\b|\{HOME\})", "~", glob.strip()), "") for glob in written]
        full = [glob for glob in globs if glob.startswith(("/", "~", "**", ".."))]
        relative = [glob for glob in globs if glob not in full]
        self._full, self._relative = PathGlobs(full), PathGlobs(relative)
        # Some file systems ignore case, and a name alone restricts at any depth.
        anywhere = [f"**/{glob}" for glob in relative if "/" not in glob and glob != "."]
        self._may_full = PathGlobs(each.lower() for glob in full + anywhere for each in (glob, paths.from_home(glob)))
        self._may_relative = PathGlobs(glob.lower() for glob in globs if not glob.startswith(("/", "~")))
        self._unplaced = PathGlobs(f"**/{glob}".lower() for glob in relative if glob != ".")
        self._tails = PathGlobs(
            "/".join(names[at:]) for glob in globs for names in [glob.lower().split("/")] for at in range(len(names))
        )

    def may_name(self, effect: Effect) -> bool:
        target, project, holds = effect.target.lower(), effect.project.lower(), "recursive" in effect.marks
        if target.endswith(COMPUTED) and "/" not in target:
            return True
        if target.startswith(COMPUTED):
            return self._tails.may_cover(target.partition("/")[2] or target, holds)
        target = target.replace(f"/{COMPUTED}", f"/**/{COMPUTED}")
        spellings = {target, paths.from_home(target), paths.with_home_of(project, target)}
        if any(self._may_full.may_cover(each, holds) for each in spellings):
            return True
        if (within := paths.inside(target, project)) is not None:
            return self._may_relative.may_cover(within, holds)
        if not project:
            return self._unplaced.may_cover(target)
        above = project.startswith(paths.with_home_of(project, target).rstrip("/") + "/")
        return holds and above and self._may_relative.may_cover(".", holds)

    def surely_name(self, effect: Effect) -> bool:
        target, project = effect.target, effect.project
        if COMPUTED in target or "/.*" in f"/{target}":  # In some shells `.*` also gives `..`.
            return False
        target = paths.with_home_of(project, target)
        home = paths.with_home_of(project, "~")
        spellings = [target, "~" + target[len(home) :]] if f"{target}/".startswith(home + "/") else [target]
        within = paths.inside(target, project)
        return any(map(self._full.cover, spellings)) or (within is not None and self._relative.cover(within))
