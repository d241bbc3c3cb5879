"""The files that a patch touches, in Codex's format or as a unified diff."""

import re

from handrail.effects.model import COMPUTED, Effect
from handrail.effects.scope import PLAIN, REPLACES, Scope

_HEADER = re.compile(r"^[ \t]*+\*\*\* (Add File|Update File|Delete File|Move to): *(.*)", re.MULTILINE)
_UNIFIED = re.compile(r"^--- (?:a/)?([^\t\n]++).*+\n\+\+\+ (?:b/)?([^\t\n]+)", re.MULTILINE)


def read(patch: str, scope: Scope, cause: Effect | None = None) -> None:
    scope.reading.spend(text=len(patch))
    headers, last = _HEADER.findall(patch), ""
    for action, path in headers:
        if action == "Move to":
            scope.touch("delete", last, cause, frozenset({"moved"}))
        last = path.strip()
        marks = REPLACES if action in ("Add File", "Move to") else PLAIN
        scope.touch("delete" if action == "Delete File" else "write", last, cause, marks)
    for old, new in [] if headers else (headers := _UNIFIED.findall(patch)):
        gone = new.strip() == "/dev/null"
        scope.touch("delete" if gone else "write", (old if gone else new).strip(), cause)
    if not headers or patch.startswith(COMPUTED) or any(path.startswith(COMPUTED) for _, path in headers):
        scope.opaque("the files of a patch cannot be read")
