"""Reads a policy and checks all of it. Nothing here opens a connection or loads a detector."""

import hashlib
import os
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from handrail import jsonio
from handrail.dialects.registry import ROUTES
from handrail.dialects.view import mapping
from handrail.errors import NotInstalled
from handrail.pipeline.call import CREDENTIAL
from handrail.pipeline.chain import in_effective_order
from handrail.pipeline.conditions import Condition
from handrail.pipeline.stage import Stage, ToolPhase
from handrail.policy.decoding import decode
from handrail.policy.document import MAX_BYTES, Document
from handrail.policy.exposure import is_loopback
from handrail.policy.own_stages import OwnStages, with_typed_values
from handrail.policy.problems import PolicyError, Problem, described
from handrail.policy.schema import PolicyFile, UpstreamOptions
from handrail.spelling import nearest, with_hint
from handrail.stages.budget import Budget
from handrail.stages.registry import STAGES
from handrail.stages.webhook import Webhook

DEFAULT_POLICY = Path(__file__).with_name("default.yaml")

_COMMAND_LINE_UPSTREAM = "default"
_NOT_FOR_ALIASES = ("model", "stream", "messages", "prompt", "input")


@dataclass(frozen=True)
class Policy:
    options: PolicyFile
    stages: Sequence[Stage]  # In effective order.
    conditions: Mapping[str, Condition]  # By stage name.
    digest: str  # Of the file, as `sha256sum` gives it.

    @property
    def warnings(self) -> list[str]:
        if self.options.admin_key:
            return []
        asking = (stage for stage in self.stages if stage.tool_phase is ToolPhase.APPROVE and stage.mode == "enforce")
        unsigned = (stage for stage in self.stages if isinstance(stage, Webhook) and not self.options.webhook_secret)
        return [
            *(
                f"'{each.name}' can only time out: without an admin_key, nobody can decide its approvals."
                for each in asking
            ),
            *(
                f"'{each.name}' cannot have its signature checked: the policy has no webhook_secret."
                for each in unsigned
            ),
        ]


@dataclass(frozen=True)
class Source:
    """A policy file, and what the command line adds to it."""

    path: Path = DEFAULT_POLICY
    upstream: str | None = None
    workers: int = 1
    host: str = "127.0.0.1"
    checks_machine: bool = True

    @property
    def name(self) -> str:
        return "the default policy" if self.path == DEFAULT_POLICY else str(self.path)

    def read(self) -> bytes:
        try:
            with self.path.open("rb") as file:
                return file.read(MAX_BYTES + 1)
        except OSError as error:
            raise PolicyError(str(self.path), [Problem((), f"cannot be read: {error.strerror}")]) from None

    def load(self) -> Policy:
        return self.parse(self.read())

    def parse(self, content: bytes) -> Policy:
        document = Document(content, os.environ)
        policy = None if document.value is None else self._check(document.value, content, document.problems)
        return document.checked(policy, self.name)

    def prepare(self, policy: Policy) -> None:
        if (audit := policy.options.audit) and not _can_append_to(audit.path):
            raise PolicyError(self.name, [Problem(("audit", "path"), f"cannot be written: {audit.path}")])
        for stage in policy.stages:
            try:
                stage.prepare()
            except Exception as error:
                cause = f"stage '{stage.name}' could not start: {described(error)}"
                raise PolicyError(
                    self.name, [Problem((), cause, not_installed=isinstance(error, NotInstalled))]
                ) from None

    def stages_given(self) -> Mapping[str, type[Stage]]:
        """For the test kit, whose stages need be in no module."""
        return {}

    def _check(self, value: dict[str, Any], content: bytes, problems: list[Problem]) -> Policy | None:
        options = decode(PolicyFile, value, (), problems, folder=str(self.path.absolute().parent))
        listed, own_stages = value.get("stages"), OwnStages(self.path.absolute().parent, self.stages_given())
        stages = _stages(listed if isinstance(listed, list) else [], own_stages, mapping(value.get("models")), problems)
        if options is None:
            return None
        if self.upstream:
            # A new upstream, so that no key or trust meant for another server goes to this one.
            upstreams = {**options.upstreams, _COMMAND_LINE_UPSTREAM: UpstreamOptions(url=self.upstream)}
            options = options.model_copy(update={"upstreams": upstreams, "default_upstream": _COMMAND_LINE_UPSTREAM})
        conditions = _conditions(options, stages, problems)
        problems += [
            *_upstream_problems(options),
            *_model_problems(options, stages),
            *_price_problems(options, stages),
            *self._state_problems(options),
            *self._exposure_problems(options),
            *(self._machine_problems(options, stages) if self.checks_machine else ()),
        ]
        return Policy(
            options, in_effective_order(list(stages.values())), conditions, hashlib.sha256(content).hexdigest()
        )

    def _exposure_problems(self, options: PolicyFile) -> Iterator[Problem]:
        is_open = not (options.keys or options.allow_anonymous or is_loopback(self.host))
        for name, upstream in options.upstreams.items() if is_open else ():
            if upstream.api_key or any(CREDENTIAL.search(header.lower()) for header in upstream.headers):
                yield Problem(
                    ("upstreams", name),
                    f"anyone who can reach {self.host or 'this machine'} could spend its key; add 'keys', or "
                    "'allow_anonymous: true' if something else keeps strangers out",
                )

    def _machine_problems(self, options: PolicyFile, stages: Mapping[int, Stage]) -> Iterator[Problem]:
        if options.tracing and not _has_otel():
            yield Problem(
                ("tracing",), 'needs the extra handrail[otel], as in: pip install ".[otel]"', not_installed=True
            )
        for index, stage in stages.items():
            try:
                stage.check_machine()
            except NotInstalled as error:
                yield Problem(("stages", index), str(error), not_installed=True)
            for path, model in stage.local_models().items():
                try:
                    model.locate()
                except ValueError as error:
                    yield Problem(("stages", index, *path), str(error), not_installed=isinstance(error, NotInstalled))

    def _state_problems(self, options: PolicyFile) -> Iterator[Problem]:
        if options.store != "memory" and not options.secret:
            yield Problem(("store",), "Redis needs a 'secret', which encrypts what is stored; all replicas share it")
        if options.audit and options.audit.traffic and not options.secret:
            yield Problem(("audit", "traffic"), "needs a 'secret', which encrypts what is recorded")
        if options.store == "memory" and self.workers > 1:
            yield Problem(
                ("store",),
                f"--workers {self.workers} needs a policy with a Redis store: in memory, each worker would keep "
                "its own counts and sessions, so limits would not hold",
            )
        for field in ("name", "key"):
            seen = set()
            for index, key in enumerate(options.keys):
                if getattr(key, field) in seen:
                    yield Problem(("keys", index, field), "is the same as an earlier entry's")
                seen.add(getattr(key, field))


def _can_append_to(path: str) -> bool:
    """Without opening it, which for a pipe would wait for a reader."""
    return not os.path.isdir(path) and os.access(path if os.path.exists(path) else os.path.dirname(path), os.W_OK)


def _has_otel() -> bool:
    try:
        return find_spec("opentelemetry.exporter.otlp.proto.http") is not None
    except ModuleNotFoundError:
        return False


def _stages(
    listed: list[Any], own_stages: OwnStages, aliases: Container[str], problems: list[Problem]
) -> dict[int, Stage]:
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
        elif kind := _kind(use, own_stages, ("stages", index, "use"), problems):
            unnamed[use] += "name" not in fields
            own = {"name": use if unnamed[use] == 1 else f"{use}_{unnamed[use]}", **fields}
            del own["use"]
            if stage := decode(
                kind,
                own if use in STAGES else with_typed_values(kind, own),
                ("stages", index),
                problems,
                folder=str(own_stages.folder),
                aliases=aliases,
            ):
                if any(other.name == stage.name for other in stages.values()):
                    problems.append(Problem(("stages", index, "name"), f"another stage is named '{stage.name}'"))
                stages[index] = stage
    return stages


def _kind(use: str, own_stages: OwnStages, path: jsonio.Path, problems: list[Problem]) -> type[Stage] | None:
    try:
        if ":" not in use and use not in STAGES:
            cause = f"unknown stage '{use}'"
            raise ValueError(
                f"{cause}; write your own as module:Class" if "." in use else with_hint(cause, use, STAGES)
            )
        return STAGES.get(use) or own_stages.find(use)
    except ValueError as error:
        problems.append(Problem(path, str(error), not_installed=isinstance(error, NotInstalled)))
        return None


def _conditions(options: PolicyFile, stages: Mapping[int, Stage], problems: list[Problem]) -> dict[str, Condition]:
    possible = {"route": ROUTES, "upstream": [*options.upstreams, _COMMAND_LINE_UPSTREAM, "echo"]}
    conditions: dict[str, Condition] = {}
    for index, stage in stages.items():
        for path, source in stage.conditions().items():
            try:
                condition = Condition(source, possible)
                if condition.is_about_tools and not stage.wraps_tool_calls:
                    raise ValueError(f"reads a tool call, and '{stage.use}' does not judge those")
            except ValueError as error:
                problems.append(Problem(("stages", index, *path), str(error)))
            else:
                conditions |= {stage.name: condition} if path == ("when",) else {}
    return conditions


def _upstream_problems(options: PolicyFile) -> Iterator[Problem]:
    if options.default_upstream is None and len(options.upstreams) > 1:
        yield Problem(("upstreams",), "there are several, so 'default_upstream' is required")
    named = {("models", alias, "upstream"): each.upstream for alias, each in options.models.items()}
    for path, name in (*named.items(), (("default_upstream",), options.default_upstream)):
        if name is not None and name not in options.upstreams:
            yield Problem(path, with_hint(f"unknown upstream '{name}'", name, options.upstreams))


def _price_problems(options: PolicyFile, stages: Mapping[int, Stage]) -> Iterator[Problem]:
    unpriced = [
        alias for alias, each in options.models.items() if options.prices.keys().isdisjoint((alias, each.model))
    ]
    for index, stage in stages.items():
        if not isinstance(stage, Budget) or stage.cost is None:
            continue
        if not options.prices:
            yield Problem(("stages", index, "cost"), "needs each model's price, and the policy has no 'prices'")
        elif unpriced and not stage.when:
            yield Problem(("stages", index, "cost"), f"the model '{unpriced[0]}' has no price under 'prices'")


def _model_problems(options: PolicyFile, stages: Mapping[int, Stage]) -> Iterator[Problem]:
    if options.unknown_models == "deny" and not options.models:
        yield Problem(("unknown_models",), "is 'deny' and 'models' is empty, so every request would be refused")
    for alias, each in options.models.items():
        for key, fields in (("drop", each.drop), ("set", each.set)):
            if fixed := next((field for field in fields if field in _NOT_FOR_ALIASES), None):
                yield Problem(("models", alias, key), f"cannot change '{fixed}'")
    for index, stage in stages.items():
        for path, model in stage.models_named().items():
            # Any name could be a model of the default upstream, but one this close to an alias is a slip.
            suspect = options.unknown_models == "deny" or nearest(model, options.models, cutoff=0.8)
            if model not in options.models and suspect:
                cause = with_hint(f"'{model}' is not listed under 'models'", model, options.models)
                yield Problem(("stages", index, *path), cause)
