"""Which tools a policy's globs name."""

import fnmatch
import re
from collections.abc import Sequence
from functools import lru_cache


def named_by(globs: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a glob matches one of the names. Case and outer spaces do not count, as some clients ignore them."""
    pattern = _pattern(*globs)
    return any(pattern.match(name.strip()) for name in names)


@lru_cache(maxsize=1024)
def _pattern(*globs: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)", re.IGNORECASE)
