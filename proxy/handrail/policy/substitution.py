"""`${NAME}` and `${NAME:-default}` in a policy's values."""

import re
from collections.abc import Mapping
from typing import Any

_VARIABLE = re.compile(r"\$\$\{|\$\{(?:(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\})?")


def substituted(text: str, environment: Mapping[str, str]) -> tuple[str, list[str]]:
    """The text with its variables filled in, and what is wrong with those that could not be."""
    mistakes = []

    def fill(match: re.Match[str]) -> str:
        if match[0] == "$${":
            return "${"
        if not match["name"]:
            mistakes.append("write ${NAME} or ${NAME:-default}, or $${ for a literal ${")
            return ""
        value = environment.get(match["name"]) or match["default"]
        if value is None:
            mistakes.append(f"the environment variable {match['name']} is unset or empty")
        return value or ""

    return _VARIABLE.sub(fill, text), mistakes


def variables_in(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [name for item in (value.values() if isinstance(value, dict) else value) for name in variables_in(item)]
    return [match["name"] for match in _VARIABLE.finditer(value or "") if match["name"]]
