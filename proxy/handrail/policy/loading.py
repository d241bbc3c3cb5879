"""Reads a policy and checks all of it. Nothing here opens a connection or loads a detector."""

import hashlib
import os
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from handrail.api.conditions.condition import Condition
from handrail.api.spec import ToolPhase
from handrail.api.stage import Stage, spec_of
from handrail.dialects.parts import mapping
from handrail.effects.reading import load_parsers
from handrail.errors import NotInstalled
from handrail.policy import checks
from handrail.policy.decoding import decode
from handrail.policy.document import MAX_BYTES, Document
from handrail.policy.files import FileReader, Stamps
from handrail.policy.problems import PolicyError, Problem, described
from handrail.policy.redaction import Redactor
from handrail.policy.schema import PolicyFile
from handrail.policy.stage_list import conditions_of, stages_in
from handrail.policy.upstream_options import UpstreamOptions
from handrail.policy.user_stages import UserStages
from handrail.stages.webhook.webhook import Webhook

DEFAULT_POLICY = Path(__file__).with_name("default.yaml")

COMMAND_LINE_UPSTREAM = "default"
ADMIN_KEY_VARIABLE = "HANDRAIL_ADMIN_KEY"


@dataclass(frozen=True)
class Policy:
    options: PolicyFile
    stages: Sequence[Stage]  # In effective order.
    conditions: Mapping[str, Condition]  # By stage name.
    digest: str  # Of the file, as `sha256sum` gives it.
    redactor: Redactor  # For whatever shows a part of the policy.
    written: Mapping[str, Any]  # Each stage's options before variables were filled in, by its name.

    @property
    def reads_effects(self) -> bool:
        specs = list(map(spec_of, self.stages))
        conditions = [*self.conditions.values(), *(Condition(each) for spec in specs for _, each in spec.conditions)]
        return any(spec.reads_effects for spec in specs) or any(each.reads_effects for each in conditions)

    @property
    def warnings(self) -> list[str]:
        if self.options.admin_key:
            return []
        warnings = []
        for stage in self.stages:
            if spec_of(stage).tool_phase is ToolPhase.APPROVE and stage.mode == "enforce":
                cause = "without an admin_key, nobody can decide its approvals"
                warnings.append(f"'{stage.name}' can only time out: {cause}.")
        for stage in self.stages:
            if isinstance(stage, Webhook) and not self.options.webhook_secret:
                warnings.append(f"'{stage.name}' cannot have its signature checked: the policy has no webhook_secret.")
        return warnings


@dataclass(frozen=True)
class Source:
    """A policy file, and what the command line adds to it."""

    path: Path = DEFAULT_POLICY
    upstream: str | None = None
    workers: int = 1
    host: str = "127.0.0.1"
    checks_machine: bool = True
    # For a policy that has notices and names no admin key. It is made here, so that workers and reloads share it.
    fresh_admin_key: str = field(default_factory=lambda: secrets.token_hex(16), init=False, compare=False, repr=False)
    # The files that `parse` has read or looked for, whether or not it succeeded.
    files: Stamps = field(default_factory=dict, init=False, compare=False)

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
        policy = None if document.value is None else self._check(document, content)
        return document.checked(policy, self.name)

    def prepare(self, policy: Policy) -> None:
        def refusal(problem: Problem) -> PolicyError:
            return PolicyError(self.name, [policy.redactor.problem(problem)])

        if (audit := policy.options.audit) and not _can_append_to(audit.path):
            raise refusal(Problem(("audit", "path"), f"cannot be written: {audit.path}"))
        if policy.reads_effects:
            load_parsers()
        for stage in policy.stages:
            try:
                stage.prepare()
            except Exception as error:
                cause = f"stage '{stage.name}' could not start: {described(error)}"
                raise refusal(Problem((), cause, not_installed=isinstance(error, NotInstalled))) from None

    def stages_given(self) -> Mapping[str, type[Stage]]:
        """Stage classes by their `use`. The test kit overrides this, since its stages need not be in a module."""
        return {}

    def completed(self, options: PolicyFile) -> PolicyFile:
        """The file's options, with what the command line and the environment add to them."""
        if self.upstream:
            # A new upstream, so that no key or trust meant for another server goes to this one.
            upstreams = {**options.upstreams, COMMAND_LINE_UPSTREAM: UpstreamOptions(url=self.upstream)}
            options = options.model_copy(update={"upstreams": upstreams, "default_upstream": COMMAND_LINE_UPSTREAM})
        if options.notices and not options.admin_key:
            key = os.environ.get(ADMIN_KEY_VARIABLE, "").strip() or self.fresh_admin_key
            options = options.model_copy(update={"admin_key": key})
        return options

    def _check(self, document: Document, content: bytes) -> Policy | None:
        value, problems, redactor = document.value, document.problems, document.redactor
        folder = self.path.absolute().parent
        options = decode(PolicyFile, value, (), problems, folder=str(folder))
        listed, user_stages = value.get("stages"), UserStages(folder, self.stages_given())
        aliases, denies = mapping(value.get("models")), value.get("unknown_models") == "deny"
        context = {"folder": str(folder), "aliases": aliases, "denies_unknown_models": denies}
        files = FileReader(folder, self.files)
        stages = stages_in(listed if isinstance(listed, list) else [], user_stages, problems, files=files, **context)
        if options is None:
            return None
        options = self.completed(options)
        destinations = [*options.upstreams, COMMAND_LINE_UPSTREAM, "echo"]
        conditions = conditions_of(stages, destinations, [key.name for key in options.keys], problems)
        problems += [
            *checks.upstream_problems(options),
            *checks.model_problems(options),
            *checks.price_problems(options, stages),
            *checks.state_problems(options, self.workers),
            *checks.key_problems(options),
            *checks.asking_problems(options, stages),
            *checks.exposure_problems(options, self.host),
            *(checks.machine_problems(options, stages) if self.checks_machine else ()),
        ]
        written = {stage.name: redactor.written["stages"][index] for index, stage in stages.items()}
        ordered = [_with_when(stage, written[stage.name].get("when")) for stage in stages.values()]
        ordered.sort(key=lambda stage: spec_of(stage).phase)
        return Policy(options, ordered, conditions, hashlib.sha256(content).hexdigest(), redactor, written)


def _with_when(stage: Stage, written: str | None) -> Stage:
    """The stage with `when` as written. Once compiled it is only shown, so it keeps `${NAME}` in place of the value."""
    return stage.model_copy(update={"when": str(written)}) if written and written != stage.when else stage


def _can_append_to(path: str) -> bool:
    """Whether the file can be written. It is not opened, because opening a pipe would wait for a reader."""
    return not os.path.isdir(path) and os.access(path if os.path.exists(path) else os.path.dirname(path), os.W_OK)
