"""Matches a target with the stage's `trusted` globs. A `*` never runs from a link's host into its path."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from handrail.effects.paths import hosts_of
from handrail.stages.provenance.values import Kind, compared, items_of, revealed

# Some mail servers pass on what is sent to `ann%other.net@example.com` or `other.net!ann@example.com`.
_PLAIN_ADDRESS = re.compile(r"""[^\s@%!"<>,;]+@[\w.-]+""")
_PLAIN_HOST = re.compile(r"[\w.:-]+")
_LINK = re.compile(r"([^/?#\\]*)(.*)", re.DOTALL)
_GOES_UP = re.compile(r"(?:^|[/\\])\.\.(?:[/\\]|$)")
_NUMERIC_HOST = re.compile(r"[\d.:]+")


def is_trusted(kind: Kind, value: str, globs: Sequence[str]) -> bool:
    """`value` is in its `compared` form."""
    return any(glob == "*" or _matches(kind, value, compared(kind, glob)) for glob in globs)


def _matches(kind: Kind, value: str, glob: str) -> bool:
    if kind == "address":
        return bool(_PLAIN_ADDRESS.fullmatch(value)) and _ends_as_written(value, glob)
    if kind != "link":
        is_one = len(items_of(value)) <= len(items_of(glob)) and not _GOES_UP.search(revealed(value))
        return is_one and "@" not in glob[1:] and fnmatchcase(value, glob)
    (authority, path), (host_glob, path_glob) = (_LINK.findall(each)[0] for each in (value, glob))
    if not _PLAIN_HOST.fullmatch(authority) or "@" in host_glob:
        return False
    is_ours = any(_ends_as_written(each, host_glob) for each in (authority, *hosts_of(authority)))
    fits = fnmatchcase(path or "/", path_glob) and ".." not in revealed(path)
    return is_ours and (not path_glob or fits)


def _ends_as_written(name: str, glob: str) -> bool:
    """The end of a name says whose it is, so `team-*` must not cover `team-a.other.net`."""
    is_open = glob == "*" or glob.endswith((":*", "@*")) or _NUMERIC_HOST.fullmatch(name)
    return fnmatchcase(name, glob if is_open else glob.rstrip("*"))
