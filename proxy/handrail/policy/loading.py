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
from handrail.dialects.parts import mapping, sequence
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
from handrail.policy.stage_set import StageSet
from handrail.policy.upstream_options import UpstreamOptions
from handrail.policy.user_stages import UserStages
from handrail.stages.webhook.webhook import Webhook

DEFAULT_POLICY = Path(__file__).with_name("default.yaml")

COMMAND_LINE_UPSTREAM = "default"
ADMIN_KEY_VARIABLE = "HANDRAIL_ADMIN_KEY"


@dataclass(frozen=True)
class Policy:
    options: PolicyFile
    stage_sets: Mapping[str, StageSet]  # By team. The shared stages are under "".
    digest: str  # Of the file, as `sha256sum` gives it.
    redactor: Redactor  # For whatever shows a part of the policy.

    @property
    def stages(self) -> Sequence[Stage]:
        """The shared ones, in effective order."""
        return self.stage_sets[""].stages

    @property
    def teams(self) -> list[str]:
        return list(filter(None, self.stage_sets))

    @property
    def all_stages(self) -> list[Stage]:
        return [stage for each in self.stage_sets.values() for stage in each.stages]

    def stages_for(self, team: str) -> StageSet:
        return self.stage_sets[""].around(self.stage_sets[team]) if team else self.stage_sets[""]

    @property
    def reads_effects(self) -> bool:
        specs = list(map(spec_of, self.all_stages))
        conditions = [condition for each in self.stage_sets.values() for condition in each.conditions.values()]
        conditions += (Condition(each) for spec in specs for _, each in spec.conditions)
        return any(spec.reads_effects for spec in specs) or any(each.reads_effects for each in conditions)

    @property
    def warnings(self) -> list[str]:
        options, warnings = self.options, []
        for stage in self.all_stages:
            if spec_of(stage).tool_phase is ToolPhase.APPROVE and stage.mode == "enforce" and not options.has_approver:
                cause = "without an admin_key, nobody can decide its approvals"
                warnings.append(f"'{stage.name}' can only time out: {cause}.")
        for stage in self.all_stages:
            if isinstance(stage, Webhook) and not (options.webhook_secret or options.admin_key):
                warnings.append(f"'{stage.name}' cannot have its signature checked: the policy has no webhook_secret.")
        if options.teams and options.uses_redis and not options.database:
            warnings.append("Without a 'database', replicas share no keys, history or spend.")
        if options.database_url.startswith("postgresql:") and not options.secret:
            warnings.append("Without a 'secret', replicas cannot find or erase each other's users.")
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
        for stage in policy.all_stages:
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
        user_stages, files = UserStages(folder, self.stages_given()), FileReader(folder, self.files)
        aliases, denies = mapping(value.get("models")), value.get("unknown_models") == "deny"
        context = {"folder": str(folder), "aliases": aliases, "denies_unknown_models": denies, "files": files}
        options = options and self.completed(options)
        stage_sets: dict[str, StageSet] = {}
        for team, holder in {**mapping(value.get("teams")), "": value}.items():
            own: list[Problem] = []
            stages = stages_in(sequence(mapping(holder).get("stages")), team, user_stages, own, **context)
            if options:
                written = redactor.written["teams"][team] if team else redactor.written
                stage_sets[team] = self._stage_set(options, stages, sequence(mapping(written).get("stages")), own)
            problems += (each._replace(path=("teams", team, *each.path)) if team else each for each in own)
        if options is None:
            return None
        problems += [
            *checks.upstream_problems(options),
            *checks.model_problems(options),
            *checks.state_problems(options, self.workers),
            *checks.key_problems(options),
            *checks.team_problems(options, stage_sets),
            *checks.exposure_problems(options, self.host),
            *(checks.extra_problems(options) if self.checks_machine else ()),
        ]
        return Policy(options, {"": stage_sets[""], **stage_sets}, hashlib.sha256(content).hexdigest(), redactor)

    def _stage_set(
        self, options: PolicyFile, stages: Mapping[int, Stage], listed: Sequence[Any], problems: list[Problem]
    ) -> StageSet:
        possible = {"upstream": [*options.upstreams, COMMAND_LINE_UPSTREAM, "echo"], "key.team": ["", *options.teams]}
        if "teams" not in options.model_fields_set:  # A company's keys are made as it goes.
            possible["key.name"] = ["", *(key.name for key in options.keys)]
        conditions = conditions_of(stages, possible, problems)
        problems += [
            *checks.price_problems(options, stages),
            *checks.asking_problems(options, stages),
            *(checks.machine_problems(stages) if self.checks_machine else ()),
        ]
        written = {stage.name: listed[index] for index, stage in stages.items()}
        ordered = [_with_when(stage, written[stage.name].get("when")) for stage in stages.values()]
        return StageSet(sorted(ordered, key=lambda stage: spec_of(stage).phase), conditions, written)


def _with_when(stage: Stage, written: str | None) -> Stage:
    """The stage with `when` as written. Once compiled it is only shown, so it keeps `${NAME}` in place of the value."""
    return stage.model_copy(update={"when": str(written)}) if written and written != stage.when else stage


def _can_append_to(path: str) -> bool:
    """Whether the file can be written. It is not opened, because opening a pipe would wait for a reader."""
    return not os.path.isdir(path) and os.access(path if os.path.exists(path) else os.path.dirname(path), os.W_OK)
