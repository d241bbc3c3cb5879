"""A policy as it may be shown. An option that can hold a secret is declared with `repr=False`."""

from typing import Any

from pydantic import BaseModel

from handrail.api.stage import spec_of
from handrail.dialects.parts import mapping
from handrail.policy.loading import Policy
from handrail.policy.redaction import HIDDEN, Redactor, without_url_secrets
from handrail.policy.substitution import variables_in


def without_secrets(policy: Policy) -> dict[str, Any]:
    redactor, options = policy.redactor, policy.options
    teams = {name: each.model_copy(update={"stages": []}) for name, each in options.teams.items()}
    written = {**redactor.written, "stages": []}
    written["teams"] = {name: {**mapping(each), "stages": []} for name, each in mapping(written.get("teams")).items()}
    shown = _shown(options.model_copy(update={"stages": [], **({"teams": teams} if teams else {})}), written, redactor)
    for team, listed in policy.stage_sets.items():
        (shown["teams"][team] if team else shown)["stages"] = [
            {"use": _shown(spec_of(stage).use, listed.written[stage.name]["use"], redactor)}
            | _shown(stage, listed.written[stage.name], redactor)
            for stage in listed.stages
        ]
    return dict(shown)


def _shown(value: Any, written: Any, redactor: Redactor) -> Any:
    """A value with its secrets hidden. `written` is that value before variables were filled in, or None if absent."""
    if isinstance(value, BaseModel) and not (isinstance(written, str) and variables_in(written)):
        given = ((name, field) for name, field in type(value).model_fields.items() if name in value.model_fields_set)
        return {
            name: _shown(getattr(value, name), mapping(written).get(field.alias or name), redactor)
            if field.repr
            else HIDDEN
            for name, field in given
        }
    if variables_in(written) and (isinstance(written, str) or not _has_options(value)):
        value = written
    if isinstance(value, dict):
        return {str(key): _shown(item, mapping(written).get(key), redactor) for key, item in value.items()}
    if isinstance(value, list):
        sources = written if isinstance(written, list) and len(written) == len(value) else [None] * len(value)
        return [_shown(item, source, redactor) for item, source in zip(value, sources, strict=True)]
    if isinstance(value, int | float | None):
        return value
    # A user's stage may have derived this value from a secret one.
    return without_url_secrets(str(value)) if value == written else redactor.text(str(value))


def _has_options(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_options, value.values() if isinstance(value, dict) else value))
    return isinstance(value, BaseModel)
