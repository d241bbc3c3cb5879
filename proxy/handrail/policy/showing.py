"""A policy as it may be shown. An option that can hold a secret is declared with `repr=False`."""

import re
from typing import Any

from pydantic import BaseModel

from handrail.policy.loading import Policy

_HIDDEN = "(hidden)"


def without_secrets(policy: Policy) -> dict[str, Any]:
    stages = [{"use": stage.use, **_shown(stage)} for stage in policy.stages]
    return {**_shown(policy.options), "stages": stages}


def _shown(value: Any) -> Any:
    if isinstance(value, BaseModel):
        given = ((name, field) for name, field in type(value).model_fields.items() if name in value.model_fields_set)
        return {name: _shown(getattr(value, name)) if field.repr else _HIDDEN for name, field in given}
    if isinstance(value, dict):
        return {str(key): _shown(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_shown, value))
    if isinstance(value, int | float | None):
        return value
    # Some providers take their key in the URL's query.
    return re.sub(r"^(https?://[^?\s]*\?).*", rf"\1{_HIDDEN}", str(value))
