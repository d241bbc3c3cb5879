"""Which tools a policy's globs name."""

import fnmatch
import re
from collections.abc import Sequence
from functools import lru_cache


def named_by(globs: Sequence[str], names: Sequence[str]) -> bool:
    """Some clients find a tool whatever its letter case, or the space around its name."""
    pattern = _pattern(*globs)
    return any(pattern.match(name.strip()) for name in names)


@lru_cache(maxsize=1024)
def _pattern(*globs: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)", re.IGNORECASE)
