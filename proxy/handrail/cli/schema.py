import json
from argparse import Namespace

from handrail.policy.schema import json_schema


def run(_: Namespace) -> None:
    print(json.dumps(json_schema(), indent=2))
