"""What can be wrong with a policy whose every value is valid: between its parts, or with where it is to run."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec

from handrail.api.call import CREDENTIAL
from handrail.api.stage import Stage, spec_of
from handrail.errors import NotInstalled
from handrail.hosts import is_loopback
from handrail.policy.problems import Problem
from handrail.policy.schema import PolicyFile
from handrail.policy.stage_set import StageSet
from handrail.records.address import IN_MEMORY
from handrail.sessions.callers import KEY_HEADER
from handrail.spelling import with_hint
from handrail.stages.limits.budget import Budget

_NOT_FOR_ALIASES = ("model", "stream", "messages", "prompt", "input")


def upstream_problems(options: PolicyFile) -> Iterator[Problem]:
    if options.default_upstream is None and len(options.upstreams) > 1:
        yield Problem(("upstreams",), "there are several, so 'default_upstream' is required")
    named = {("models", alias, "upstream"): each.upstream for alias, each in options.models.items()}
    for path, name in (*named.items(), (("default_upstream",), options.default_upstream)):
        if name is not None and name not in options.upstreams:
            yield Problem(path, with_hint(f"unknown upstream '{name}'", name, options.upstreams))


def price_problems(options: PolicyFile, stages: Mapping[int, Stage]) -> Iterator[Problem]:
    priced = options.prices.keys()
    unpriced = [alias for alias, each in options.models.items() if priced.isdisjoint((alias, each.model))]
    for index, stage in stages.items():
        if not isinstance(stage, Budget) or stage.cost is None:
            continue
        if not options.prices:
            yield Problem(("stages", index, "cost"), "needs each model's price, and the policy has no 'prices'")
        elif unpriced and not stage.when:
            yield Problem(("stages", index, "cost"), f"the model '{unpriced[0]}' has no price under 'prices'")


def model_problems(options: PolicyFile) -> Iterator[Problem]:
    if options.unknown_models == "deny" and not options.models:
        yield Problem(("unknown_models",), "is 'deny' and 'models' is empty, so every request would be refused")
    for alias, each in options.models.items():
        for key, fields in (("drop", each.drop), ("set", each.set)):
            if fixed := next((field for field in fields if field in _NOT_FOR_ALIASES), None):
                yield Problem(("models", alias, key), f"cannot change '{fixed}'")


def exposure_problems(options: PolicyFile, host: str) -> Iterator[Problem]:
    is_open = not (options.requires_key or options.allow_anonymous or is_loopback(host))
    for name, upstream in options.upstreams.items() if is_open else ():
        has_key = any(CREDENTIAL.search(each) or each == KEY_HEADER for each in map(str.lower, upstream.headers))
        if upstream.api_key or upstream.signing_cloud or has_key:
            yield Problem(
                ("upstreams", name),
                f"anyone who can reach {host or 'this machine'} could spend its key; add 'keys', or "
                "'allow_anonymous: true' if something else keeps strangers out",
            )


def extra_problems(options: PolicyFile) -> Iterator[Problem]:
    if options.tracing and not _is_installed("opentelemetry.exporter.otlp.proto.http"):
        yield Problem(("tracing",), 'needs the extra handrail[otel], as in: pip install ".[otel]"', not_installed=True)
    for name, upstream in options.upstreams.items():
        if (cloud := upstream.signing_cloud) and not all(map(_is_installed, cloud.modules)):
            cause = f'needs an api_key, or the extra handrail[{cloud.extra}], as in: pip install ".[{cloud.extra}]"'
            yield Problem(("upstreams", name), cause, not_installed=True)


def machine_problems(stages: Mapping[int, Stage]) -> Iterator[Problem]:
    for index, stage in stages.items():
        try:
            for resource in spec_of(stage).resources:
                resource.check()
        except NotInstalled as error:
            yield Problem(("stages", index), str(error), not_installed=True)
        for path, model in spec_of(stage).local_models:
            try:
                model.locate()
            except ValueError as error:
                yield Problem(("stages", index, *path), str(error), not_installed=isinstance(error, NotInstalled))


def state_problems(options: PolicyFile, workers: int) -> Iterator[Problem]:
    if options.uses_redis and not options.secret:
        yield Problem(("store",), "Redis needs a 'secret', which encrypts what is stored; all replicas share it")
    if options.audit and options.audit.traffic and not options.secret:
        yield Problem(("audit", "traffic"), "needs a 'secret', which encrypts what is recorded")
    if options.database == IN_MEMORY and workers > 1:
        yield Problem(("database",), f"--workers {workers} needs a database that the workers share")
    if options.store == "memory" and workers > 1:
        yield Problem(
            ("store",),
            f"--workers {workers} needs the local store or Redis: in memory, each worker would keep "
            "its own counts and sessions, so limits would not hold",
        )


def key_problems(options: PolicyFile) -> Iterator[Problem]:
    for field in ("name", "key"):
        first_admin = {getattr(each, field) for each in options.all_admins[: bool(options.admin_key)]}
        for section, entries, seen in (("keys", options.keys, set()), ("admins", options.admins, first_admin)):
            for index, entry in enumerate(entries):
                if getattr(entry, field) in seen:
                    yield Problem((section, index, field), "is the same as an earlier entry's")
                seen.add(getattr(entry, field))
    for index, admin in enumerate(options.admins):
        if any(admin.key == key.key for key in options.keys):
            yield Problem(("admins", index, "key"), "is also a client's key, so that client would be an admin")


def team_problems(options: PolicyFile, stage_sets: Mapping[str, StageSet]) -> Iterator[Problem]:
    for index, key in enumerate(options.keys):
        if key.team and key.team not in options.teams:
            yield Problem(("keys", index, "team"), with_hint(f"unknown team '{key.team}'", key.team, options.teams))
    for team in options.teams:
        for index, name in enumerate(stage_sets[team].written):
            if name in stage_sets[""].written:
                cause = f"a shared stage is named '{name}', and a team cannot replace it"
                yield Problem(("teams", team, "stages", index, "name"), cause)


def asking_problems(options: PolicyFile, stages: Mapping[int, Stage]) -> Iterator[Problem]:
    for index, stage in stages.items():
        if spec_of(stage).asks_people and stage.mode == "enforce" and not options.has_approver:
            cause = "asks a person, and without an 'admin_key' nobody could answer; set one, or use `handrail run`"
            yield Problem(("stages", index), cause)


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:
        return False
