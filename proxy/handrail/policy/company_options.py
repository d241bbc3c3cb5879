"""The options of a policy's keys, teams, admins and history."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, ValidationInfo

from handrail.api.options import Duration, Globs, HeaderValue, JsonObject, NonEmptyText, Options, folder_of
from handrail.periods import span_of
from handrail.records.address import check_database
from handrail.records.entries import USUAL_KEEP
from handrail.sessions.keys import Key, hash_of

Role = Literal["viewer", "approver", "admin"]  # Each may do all that those before it may.
Expiry = Annotated[str, AfterValidator(lambda text: span_of(text) and text)]
DatabaseUrl = Annotated[str, AfterValidator(lambda url, info: check_database(url, folder_of(info)))]


class KeyOptions(Options):
    name: NonEmptyText
    """Stands for the caller in conditions, logs and the store."""
    key: HeaderValue = Field(repr=False)
    """What the client sends as its API key."""
    metadata: JsonObject = {}
    """For conditions, as `key.metadata`."""
    team: NonEmptyText | None = None
    """One of `teams`."""
    models: Globs | None = None
    """Globs of the models that it may name, among those of its team."""
    expires: Expiry | None = None
    """Its last day in UTC, or the moment at which it stops working."""

    def as_key(self, text: str) -> Key:
        expires = span_of(self.expires)[1] if self.expires else None
        return Key(self.name, hash_of(text), self.team or "", self.models, expires, self.metadata)


class TeamOptions(Options):
    models: Globs | None = None
    """Globs of the models and aliases that its keys may name. Default: all."""
    stages: list[Any] = []
    """More stages for its keys, beside the policy's own."""


class AdminOptions(Options):
    name: NonEmptyText
    """Stands in the log for what this person decides or changes."""
    key: HeaderValue = Field(repr=False)
    """Their bearer token for the admin API and the console."""
    role: Role
    """A viewer reads, an approver also decides calls, and an admin also makes and revokes keys and erases users."""


class HistoryOptions(Options):
    keep: Duration = USUAL_KEEP
    """How long a request's record is kept."""


def _history(value: Any, info: ValidationInfo) -> HistoryOptions | Literal[False]:
    if isinstance(value, str | bool) and (word := str(value).lower()) in ("true", "false"):
        return word == "true" and HistoryOptions()
    if not isinstance(value, dict | HistoryOptions):
        raise ValueError("must be false, or say how long to keep requests, as in {keep: 30d}")
    return HistoryOptions.model_validate(value, context=info.context)


History = Annotated[
    HistoryOptions | Literal[False], PlainValidator(_history, json_schema_input_type=HistoryOptions | bool)
]
Team = Annotated[TeamOptions, BeforeValidator(lambda value: {} if value is None else value)]
