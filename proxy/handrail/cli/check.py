from argparse import Namespace
from collections.abc import Sequence

from handrail.api.spec import Phase, ToolPhase
from handrail.api.stage import Stage, spec_of
from handrail.policy.loading import Source


def run(options: Namespace) -> None:
    policy = Source(options.policy).load()
    print(f"{options.policy}: OK")
    if not policy.all_stages:
        print("No stages: traffic passes unchanged.")
    specs = [(stage, spec_of(stage)) for stage in policy.stages]
    on_tools = [stage for stage, spec in specs if spec.has_tool_hook]
    on_tools.sort(key=lambda stage: spec_of(stage).tool_phase)
    # The model hooks of the built-in tool stages only do bookkeeping.
    on_models = [stage for stage, spec in specs if spec.has_model_hook and spec.tool_phase is ToolPhase.INSPECT]
    _print("Stages, outermost first:", on_models)
    _print("Each tool call then passes:", on_tools)
    for team in policy.teams:
        _print(f"The team '{team}' adds:", policy.stage_sets[team].stages)
    for warning in policy.warnings:
        print(f"Warning: {warning}")


def _print(heading: str, stages: Sequence[Stage]) -> None:
    if stages:
        print(heading)
    for number, stage in enumerate(stages, 1):
        notes = [
            spec_of(stage).use if stage.name != spec_of(stage).use else "",
            "shadow" if stage.mode == "shadow" else "",
            "on_error: allow" if stage.on_error == "allow" else "",
            f"when: {' '.join(stage.when.split())}" if stage.when else "",
            "on every attempt" if spec_of(stage).phase >= Phase.MASK else "",
        ]
        print(f"  {number}. {stage.name}" + (f" ({'; '.join(filter(None, notes))})" if any(notes) else ""))
