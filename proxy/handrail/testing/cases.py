"""The format of a policy's test file."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from handrail.api.options import JsonObject, NonEmptyText, Options
from handrail.policy.decoding import decode
from handrail.policy.document import Document
from handrail.policy.loading import Source
from handrail.policy.problems import Problem
from handrail.testing.conversations import Api

VERSION = 1

_MAX_TEXT = 50_000_000


def _or_text(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


_OR_ONE = BeforeValidator(lambda value: value if isinstance(value, list) else [value])

Texts = Annotated[list[Annotated[str, Field(min_length=1)]], _OR_ONE]


class ToolCall(Options):
    name: NonEmptyText
    arguments: JsonObject | None = None


ToolCalls = list[Annotated[ToolCall, _or_text("name")]]


class HistoryMessage(Options):
    """One message of the history."""

    system: str | None = None
    user: str | None = None
    assistant: str | None = None
    tool: NonEmptyText | None = None
    arguments: JsonObject = {}
    result: str = ""
    times: int = Field(1, ge=1, le=100_000)

    @model_validator(mode="after")
    def _has_one_speaker(self) -> Self:
        if len(self.model_fields_set - {"arguments", "result", "times"}) != 1:
            raise ValueError("needs one of system, user, assistant and tool")
        if self.model_fields_set & {"arguments", "result"} and not self.tool:
            raise ValueError("has 'arguments' or 'result', which go with 'tool'")
        if len(self.system or self.user or self.assistant or self.result) * self.times > _MAX_TEXT:
            raise ValueError(f"comes to over {_MAX_TEXT:,} characters")
        return self


class Request(Options):
    messages: Annotated[
        list[HistoryMessage],
        Field(min_length=1),
        BeforeValidator(lambda value: [{"user": value}] if isinstance(value, str) else value),
    ]
    model: NonEmptyText | None = None
    tools: Annotated[
        dict[str, str],
        BeforeValidator(lambda value: dict.fromkeys(map(str, value), "") if isinstance(value, list) else value),
    ] = {}
    key: NonEmptyText | None = None
    headers: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")], Annotated[str, Field(pattern=r"^[^\r\n]*$")]] = {}
    body: JsonObject = {}
    repeat: int = Field(1, ge=1, le=1000)


class Reply(Options):
    text: str = ""
    tool_calls: ToolCalls = []
    status: int = Field(200, ge=200, le=599)


class ToolResult(Options):
    text: str = ""
    error: NonEmptyText | None = None


class Decision(Options):
    decision: Literal["approve", "edit", "reject", "respond"]
    tool: NonEmptyText | None = None
    arguments: JsonObject | None = None
    message: str | None = None


class UpstreamSees(Options):
    name: NonEmptyText | None = None
    model: NonEmptyText | None = None
    contains: Texts = []
    excludes: Texts = []
    tools: list[str] | None = None


class ClientSees(Options):
    status: int = 200
    text: str | None = None
    contains: Texts = []
    excludes: Texts = []
    tool_calls: ToolCalls | None = None


class Expectation(Options):
    upstream: Annotated[list[UpstreamSees], _OR_ONE] | None = None
    client: ClientSees = ClientSees()
    decisions: dict[str, Texts] = {}

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if self.upstream is None and not self.client.model_fields_set and not self.decisions:
            raise ValueError("needs upstream, client or decisions")
        return self


class Case(Options):
    name: NonEmptyText
    apis: Annotated[list[Api], Field(min_length=1), _OR_ONE] = ["chat"]
    request: Annotated[Request, _or_text("messages")]
    replies: Annotated[list[Annotated[Reply, _or_text("text")]], Field(min_length=1), _OR_ONE] = [Reply(text="ok")]
    webhook: dict[Literal["request", "reply", "tool_call"], JsonObject] = {}
    lookup: JsonObject = {}
    moderation: dict[NonEmptyText, dict[NonEmptyText, Annotated[float, Field(ge=0, le=1)]]] = {}
    results: dict[
        NonEmptyText, Annotated[list[Annotated[ToolResult, _or_text("text")]], Field(min_length=1), _OR_ONE]
    ] = {}
    approvals: Annotated[list[Annotated[Decision, _or_text("decision")]], _OR_ONE] = []
    expect: Expectation


class TestFile(Options):
    version: Annotated[int, Field(ge=1, le=VERSION)] = VERSION
    policy: NonEmptyText | None = None
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], Annotated[str, Field(pattern=r"^[^\x00]*$")]] = {}
    cases: list[Case] = Field(min_length=1)

    def policy_beside(self, path: Path) -> Path:
        """The path of the policy under test. By default, `name.test.yaml` tests `name.yaml`."""
        return Path(os.path.normpath(path.parent / (self.policy or Path(path.stem).stem + path.suffix)))


def is_test_file(path: Path) -> bool:
    return path.name.lower().endswith((".test.yaml", ".test.yml"))


def load(path: Path) -> TestFile:
    """Reads a test file, in which `${NAME}` is plain text. Raises PolicyError."""
    document = Document(Source(path).read(), None)
    value: Any = document.value
    if isinstance(value, dict) and "stages" in value and "cases" not in value:
        document.problems.append(Problem((), "is a policy, not a test file; name its test file or a folder", 1))
    tests = None if document.problems else decode(TestFile, value, (), document.problems)
    return document.checked(tests, str(path))
