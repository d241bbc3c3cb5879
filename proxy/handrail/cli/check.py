from argparse import Namespace

from handrail.pipeline import Phase
from handrail.policy.loading import Source


def run(options: Namespace) -> None:
    policy = Source(options.policy).load()
    print(f"{options.policy}: OK")
    print("Stages, outermost first:" if policy.stages else "No stages: traffic passes unchanged.")
    for number, stage in enumerate(policy.stages, 1):
        notes = [
            stage.use if stage.name != stage.use else "",
            "shadow" if stage.mode == "shadow" else "",
            "on_error: allow" if stage.on_error == "allow" else "",
            f"when: {' '.join(stage.when.split())}" if stage.when else "",
            "on every attempt" if stage.phase is Phase.UPSTREAM else "",
        ]
        print(f"  {number}. {stage.name}" + (f" ({'; '.join(filter(None, notes))})" if any(notes) else ""))
