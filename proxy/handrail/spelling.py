"""The nearest valid spelling of a name, for error messages."""

import difflib
from collections.abc import Iterable


def nearest(given: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(given.strip().casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[close[0]] if close else None


def with_hint(cause: str, given: str, known: Iterable[str]) -> str:
    known = list(known)
    if spelling := nearest(given, known):
        return f"{cause}; did you mean '{spelling}'?"
    return f"{cause}; use one of: {', '.join(known)}" if 0 < len(known) <= 20 else cause
