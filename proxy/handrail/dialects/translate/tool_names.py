"""Every kind of a client's tool as a plain function, and the way back from a call of it."""

import hashlib
import re
from typing import Literal, NamedTuple

from handrail import jsonio

Kind = Literal["function", "custom", "search"]

_LONGEST = 64  # OpenAI's limit.
_FORBIDDEN = re.compile(r"[^A-Za-z0-9_-]")


class ClientTool(NamedTuple):
    name: str
    namespace: str = ""
    kind: Kind = "function"


class ToolNames:
    def __init__(self) -> None:
        self._tools: dict[str, ClientTool] = {}
        self._names: dict[tuple[str, str], str] = {}

    def function_for(self, name: str, namespace: str = "", kind: Kind = "function") -> str:
        """The name by which the model knows a tool. `functions` is the namespace of tools that have none."""
        key = "" if namespace == "functions" else namespace, name
        if key not in self._names:
            joined = "__".join(filter(None, key))
            plain = _FORBIDDEN.sub("_", joined)
            if len(plain) > _LONGEST or plain in self._tools:
                plain = f"{plain[: _LONGEST - 9]}_{hashlib.sha256(jsonio.dumps(key)).hexdigest()[:8]}"
            self._names[key], self._tools[plain] = plain, ClientTool(name, namespace, kind)
        return self._names[key]

    def tool_for(self, function: str) -> ClientTool:
        return self._tools.get(function) or ClientTool(function)
