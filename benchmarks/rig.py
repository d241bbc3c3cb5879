"""What the parts of one run share: the mock, the policy, the size of the run and its targets."""

import secrets
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from benchmarks.report import Targets
from benchmarks.servers import HERE, Server, serving_policy
from benchmarks.workloads import WORKLOADS, Workload


def policy() -> dict[str, Any]:
    """A copy of `policy.yaml` for a part to change."""
    return yaml.safe_load((HERE / "policy.yaml").read_text())


def stage_of(content: dict[str, Any], use: str) -> dict[str, Any]:
    (stage,) = (each for each in content["stages"] if each["use"] == use)
    return stage


def policy_on(redis: Server) -> dict[str, Any]:
    return policy() | {"store": f"redis://127.0.0.1:{redis.port}/0", "secret": secrets.token_hex(32)}


@dataclass(frozen=True)
class Rig:
    mock: Server
    folder: Path
    share: float = 1
    only: frozenset[str] = frozenset()
    targets: Targets = field(default_factory=Targets)

    def handrail(
        self, content: dict[str, Any] | None = None, workers: int = 1, source: Path | None = None
    ) -> AbstractContextManager[Server]:
        path = self.folder / f"{secrets.token_hex(4)}.yaml"
        path.write_text(yaml.safe_dump(content or policy()))
        return serving_policy(path, self.mock, workers, source)

    def workloads(self, names: Iterable[str] = WORKLOADS) -> dict[str, Workload]:
        return {name: WORKLOADS[name].times(self.share) for name in names if name in (self.only or WORKLOADS)}
