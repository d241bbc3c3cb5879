"""The options of a policy file. Each stage's options are in that stage's module."""

import os
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from handrail.api.options import (
    Count,
    Delay,
    Duration,
    Headers,
    LargeSize,
    Name,
    NonEmptyText,
    OneOrMore,
    Options,
    Size,
    Url,
    folder_of,
    text_as_list,
)
from handrail.api.stage import spec_of
from handrail.dialects.registry import BY_PATH, MODELS_PATH
from handrail.effects.tools import Trust
from handrail.policy.company_options import AdminOptions, DatabaseUrl, History, HistoryOptions, KeyOptions, Team
from handrail.policy.exposure import check_host, check_origin
from handrail.policy.upstream_options import AliasOptions, OptionalKey, Positive, PriceOptions, UpstreamOptions
from handrail.records.address import IN_MEMORY, IN_STATE_FOLDER
from handrail.stages import STAGES
from handrail.store.address import check_store

VERSION = 1

_ROUTE = re.compile(r"(?:(?:GET|POST|PUT|PATCH|DELETE) )?((?:/(?:[\w.~-]+|\*))+)", re.ASCII)


def _route(route: str) -> str:
    match = _ROUTE.fullmatch(route)
    if not match:
        raise ValueError("must be a path, or a method and a path, such as 'POST /v1/audio/speech'")
    if match[1] in (*BY_PATH, MODELS_PATH):
        raise ValueError("is a guarded route, which cannot be passed through")
    return route


Secrets = Annotated[
    list[NonEmptyText],
    Field(min_length=1),
    BeforeValidator(text_as_list),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}}),
]
Arguments = Annotated[
    list[NonEmptyText], BeforeValidator(text_as_list, json_schema_input_type=NonEmptyText | list[NonEmptyText])
]


class AuditOptions(Options):
    path: Annotated[
        NonEmptyText, AfterValidator(lambda path, info: os.path.abspath(os.path.join(folder_of(info), path)))
    ]
    """The file to append to. It may be a named pipe, or /dev/stdout."""
    traffic: bool = False
    """Also record requests and replies, encrypted with `secret`, for `handrail replay`."""


class TracingOptions(Options):
    url: Url
    """An OTLP/HTTP collector, such as http://localhost:4318."""
    headers: Headers = Field({}, repr=False)
    """To send to the collector."""
    sample: float = Field(1, ge=0, le=1)
    """The share of requests to trace, of those whose client has not decided."""
    service: NonEmptyText = "handrail"
    """The `service.name`."""


class SessionOptions(Options):
    ttl: Duration = 86400
    """How long an idle session is kept."""
    require: bool = False
    """Refuse a request that names no session."""


class ToolOptions(Options):
    """What a tool does. Each key names an argument; a dotted name reaches into nested ones."""

    run: OneOrMore = []
    """Holds a shell command, or a list of a program and its arguments."""
    read: OneOrMore = []
    """Holds a path that is read."""
    write: OneOrMore = []
    """Holds a path that is written."""
    delete: OneOrMore = []
    """Holds a path that is deleted."""
    fetch: OneOrMore = []
    """Holds a URL that is fetched."""
    result: Trust | None = None
    """For `provenance`: strangers write none of its result (`trusted`), some fields (`mixed`) or all (`untrusted`)."""
    targets: Arguments | None = None
    """For `provenance`: the arguments that say whom or what the tool acts on. `[]`: it acts, but on nobody."""
    irreversible: bool | None = None
    """For `provenance`: its targets must come from the user or the policy, never from a tool's result."""


class ApprovalOptions(Options):
    timeout: Duration = 300
    """With no decision by then, the call is rejected."""
    notify: Url | None = Field(None, repr=False)
    """Gets a signed POST, with a link to the console, for each new approval."""


class PolicyFile(Options):
    """A Handrail policy."""

    version: Annotated[int, Field(ge=1, le=VERSION)]
    """The format of this file: 1."""
    upstreams: dict[Name, UpstreamOptions] = {}
    """Model servers, by name. With none, a built-in echo model answers."""
    default_upstream: str | None = None
    """Gets every model that is not an alias. Required when there are several upstreams."""
    models: dict[NonEmptyText, AliasOptions] = {}
    """Aliases that clients and stages can name."""
    unknown_models: Literal["pass", "deny"] = "pass"
    """What happens to a model that is not an alias."""
    prices: dict[NonEmptyText, PriceOptions] = {}
    """What models cost, by alias or by an upstream's name for the model."""
    passthrough: list[Annotated[str, AfterValidator(_route)]] = []
    """Other routes to relay to the default upstream, with no stage applied."""
    store: Annotated[str, AfterValidator(check_store)] = Field("local", repr=False)
    """`local`, which is SQLite in the state folder; `memory`; or a Redis URL."""
    secret: Secrets | None = Field(None, repr=False)
    """The key for placeholders, hashes and the encryption of stored text. `[new, old]` rotates it."""
    admin_key: OptionalKey = Field("", repr=False)
    """The bearer token of an admin named "admin". With no admins, the admin API and the console are off."""
    admins: Annotated[list[AdminOptions], Field(min_length=1)] = []
    """Named people, each with a role."""
    database: DatabaseUrl | None = Field(None, repr=False)
    """For keys, requests and spend: a PostgreSQL URL. Default: SQLite in the state folder."""
    history: History = HistoryOptions()
    """How long requests are kept, or `false`."""
    notices: bool = False
    """Say in the reply that a call was withheld or waits. With no `admin_key`: $HANDRAIL_ADMIN_KEY, or a fresh one."""
    public_url: Url | None = None
    """Where people reach Handrail, for links to the console. Default: the address that it listens on."""
    webhook_secret: NonEmptyText | None = Field(None, repr=False)
    """Signs webhooks. Default: the `admin_key`."""
    keys: Annotated[list[KeyOptions], Field(min_length=1)] = []
    """Clients' API keys. If present, clients must send one."""
    teams: dict[Name, Team] = {}
    """Groups of keys, with their own models and stages. If present, clients must send a key."""
    allow_anonymous: bool = False
    """Serve beyond loopback with a provider's key and no `keys`, so that anyone who can connect can spend it."""
    allowed_origins: list[Annotated[str, AfterValidator(check_origin)]] = []
    """Web pages that may call Handrail from a browser."""
    allowed_hosts: list[Annotated[str, AfterValidator(check_host)]] = []
    """On loopback: the names that a request's Host may have, besides loopback's and that of `public_url`."""
    audit: AuditOptions | None = None
    """An audit log."""
    tracing: TracingOptions | None = None
    """OpenTelemetry traces."""
    sessions: SessionOptions = SessionOptions()
    """How sessions are kept."""
    max_body: Size = 32 << 20
    """The largest request body, before and after decompression."""
    max_in_flight: Positive = 2048
    """The most requests that one worker serves at a time."""
    max_buffered: LargeSize = 512 << 20
    """The most that the bodies of those requests may come to."""
    client_timeout: Duration = 60
    """How long a client may stall, in sending its request or in reading the reply."""
    drain_timeout: Delay = 30
    """How long open requests may go on after SIGTERM."""
    max_hidden_turns: Count = 10
    """How often one request may ask the model again after a stage has answered its tool calls."""
    max_parallel_tools: int = Field(8, ge=1, le=1000)
    """How many of one reply's calls Handrail itself runs at a time."""
    keep_alive: Duration = 15
    """How long a stream may be silent before an empty chunk is sent."""
    tools: dict[NonEmptyText, ToolOptions] = {}
    """What your own tools do, by globs of their names. Those of known coding agents are built in."""
    approvals: ApprovalOptions = ApprovalOptions()
    """How a person is asked, for `action: ask`."""
    stages: list[Any] = []
    """The first sees the request first, and the reply last."""

    @property
    def requires_key(self) -> bool:
        return bool(self.keys) or "teams" in self.model_fields_set

    @property
    def all_admins(self) -> list[AdminOptions]:
        first = [AdminOptions.model_construct(name="admin", key=self.admin_key, role="admin")] if self.admin_key else []
        return [*first, *self.admins]

    @property
    def has_approver(self) -> bool:
        return any(each.role != "viewer" for each in self.all_admins)

    @property
    def uses_redis(self) -> bool:
        return self.store not in ("local", "memory")

    @property
    def database_url(self) -> str:
        return self.database or (IN_MEMORY if self.store == "memory" else IN_STATE_FOLDER)


def json_schema() -> dict[str, Any]:
    schema = PolicyFile.model_json_schema()
    choices = []
    for use, stage in STAGES.items():
        own = stage.model_json_schema()
        schema["$defs"] |= own.pop("$defs", {})
        own["properties"] = {"use": {"const": use}, **own["properties"]}
        if not spec_of(stage).can_refuse:
            del own["properties"]["message"]
        schema["$defs"][use] = own
        choices.append({"if": {"properties": {"use": {"const": use}}}, "then": {"$ref": f"#/$defs/{use}"}})
    schema["properties"]["stages"]["items"] = schema["$defs"]["TeamOptions"]["properties"]["stages"]["items"] = {
        "$ref": "#/$defs/Stage"
    }
    schema["$defs"]["Stage"] = {
        "type": "object",
        "required": ["use"],
        "properties": {"use": {"anyOf": [{"enum": list(STAGES)}, {"type": "string", "pattern": ".:."}]}},
        "allOf": choices,
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
