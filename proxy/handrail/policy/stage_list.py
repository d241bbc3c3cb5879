"""Builds the stages and their conditions from a policy's `stages` list."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from handrail import jsonio
from handrail.api.conditions.condition import Condition
from handrail.api.spec import StageSpec, ToolPhase
from handrail.api.stage import Stage, spec_of
from handrail.dialects.registry import DIALECTS, ROUTES
from handrail.errors import NotInstalled
from handrail.policy.decoding import decode
from handrail.policy.problems import Problem
from handrail.policy.user_stages import UserStages, with_typed_values
from handrail.spelling import nearest, with_hint
from handrail.stages import STAGES


def stages_in(
    listed: list[Any], team: str, user_stages: UserStages, problems: list[Problem], **context: Any
) -> dict[int, Stage]:
    """The valid stages, by their index in the list. `context` is for their validators."""
    stages: dict[int, Stage] = {}
    unnamed: Counter[str] = Counter()
    for index, fields in enumerate(listed):
        if not isinstance(fields, dict):
            problems.append(Problem(("stages", index), "must be a mapping, such as '- use: pii'"))
            continue
        use = str(fields.get("use"))
        if "use" not in fields:
            spelling = nearest("use", fields)
            cause = "unknown key; did you mean 'use'?" if spelling else "is required, to say which stage this is"
            problems.append(Problem(("stages", index, spelling or "use"), cause))
        elif kind := _stage_class(use, user_stages, ("stages", index, "use"), problems):
            unnamed[use] += "name" not in fields
            name = f"{team}.{use}" if team else use
            own = {"name": name if unnamed[use] == 1 else f"{name}_{unnamed[use]}", **fields}
            del own["use"]
            options = own if use in STAGES else with_typed_values(kind, own)
            if stage := decode(kind, options, ("stages", index), problems, **context):
                if any(other.name == stage.name for other in stages.values()):
                    problems.append(Problem(("stages", index, "name"), f"another stage is named '{stage.name}'"))
                if stage.message and not spec_of(stage).can_refuse:
                    problems.append(Problem(("stages", index), "never refuses, so it takes no 'message'"))
                stages[index] = stage
    return stages


def _stage_class(use: str, user_stages: UserStages, path: jsonio.Path, problems: list[Problem]) -> type[Stage] | None:
    try:
        if ":" not in use and use not in STAGES:
            cause = f"unknown stage '{use}'"
            if "." in use:
                raise ValueError(f"{cause}; write your own as module:Class")
            raise ValueError(with_hint(cause, use, STAGES))
        return STAGES.get(use) or user_stages.find(use)
    except ValueError as error:
        problems.append(Problem(path, str(error), not_installed=isinstance(error, NotInstalled)))
        return None


def conditions_of(
    stages: Mapping[int, Stage], possible: Mapping[str, Collection[str]], problems: list[Problem]
) -> dict[str, Condition]:
    """Each stage's `when`, by its name. Its other conditions are only checked, against the `possible` values."""
    possible = {"route": ROUTES, **possible}
    conditions: dict[str, Condition] = {}
    for index, stage in stages.items():
        spec = spec_of(stage)
        for path, source in [*([(("when",), stage.when)] if stage.when else []), *spec.conditions]:
            try:
                condition = Condition(source, possible)
                if condition.is_about_tools and not spec.has_tool_hook:
                    raise ValueError(f"reads a tool call, and '{spec.use}' does not judge those")
                routes = _routes_of(spec, condition)
                if unseen := next((route for route in condition.routes_wanted if route not in routes), None):
                    raise ValueError(f"'{spec.use}' never sees the route '{unseen}'; it runs on: {', '.join(routes)}")
            except ValueError as error:
                problems.append(Problem(("stages", index, *path), str(error)))
            else:
                conditions |= {stage.name: condition} if path == ("when",) else {}
    return conditions


def _routes_of(spec: StageSpec, condition: Condition) -> list[str]:
    """The routes on which a stage has work. The model hook of a built-in tool stage only does bookkeeping."""
    only_tools = spec.has_tool_hook and (condition.is_about_tools or spec.tool_phase is not ToolPhase.INSPECT)
    routes = (
        dialect.route
        for dialect in DIALECTS
        if (spec.has_tool_hook and dialect.tools) or (spec.wraps_calls_in(dialect) and not only_tools)
    )
    return list(dict.fromkeys(routes))
