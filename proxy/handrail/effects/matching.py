"""Whether an effect is what a rule names."""

from collections.abc import Sequence

from handrail.effects.model import Effect
from handrail.spelling import with_hint

PACKS = ("destructive", "credentials", "downloads", "publishing")


class Matcher:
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
        from handrail.effects.globs import PathGlobs

        for name in pack:
            if name not in PACKS:
                raise ValueError(with_hint(f"there is no pack '{name}'", name, PACKS))
        self._globs = {
            "read": PathGlobs(read),
            "write": PathGlobs(write),
            "delete": PathGlobs(delete),
            "fetch": PathGlobs(fetch),
        }
        self._run, self._opaque = [each.split() for each in run], opaque

    def match(self, effect: Effect, may: bool) -> str | None:
        if effect.kind == "opaque":
            return "" if self._opaque else None
        if effect.kind == "run":
            return "" if any([effect.target, *effect.args][: len(each)] == each for each in self._run) else None
        return "" if self._globs[effect.kind].cover(effect.target) else None
