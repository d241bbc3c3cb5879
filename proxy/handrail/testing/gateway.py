"""A policy under test, and a client for it."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from unittest import mock

import httpx2
import yaml

from handrail.api.stage import Stage
from handrail.dialects.events import Batch, ReportedError
from handrail.dialects.frames import error_in
from handrail.dialects.parts import ToolUse
from handrail.dialects.registry import BY_PATH
from handrail.dialects.sse import Framer
from handrail.dialects.transcript import Transcript
from handrail.jsonio import Json
from handrail.testing.conversations import PATHS, Api, assistant, body_in, tools_in, user
from handrail.testing.offline import OfflineApp, OfflineSource, ScriptedServices
from handrail.testing.running import BackgroundServer
from handrail.testing.scripted import Script

StageSpec = type[Stage] | Mapping[str, object]


@dataclass(frozen=True)
class Answer:
    """What a client makes of a reply, streamed or whole."""

    status: int  # Of a stream that fails after its 200, the status that the failure has in a whole reply.
    text: str
    tool_calls: Sequence[ToolUse]
    error: str
    headers: Mapping[str, str]
    raw: str  # All that the client received.
    decisions: Sequence[tuple[str, str]]  # Each is a stage's name and its action.
    failures: Sequence[tuple[str, Exception]]  # Each is a stage's name and what it raised.

    @property
    def message(self) -> Json:
        """The reply as an assistant's message, to add to a history."""
        return assistant(self.text or None, *self.tool_calls)


class Gateway:
    """A policy under test, for use in a `with`. Any client can call `url`; nothing the policy names is contacted."""

    url: str
    model: Script
    embeddings: Script
    moderation: Script
    webhook: Script
    lookup: Script
    tools: dict[str, str | Callable[[dict[str, Json]], str]]

    def __init__(
        self,
        policy: str | Path | None = None,
        *,
        stages: Sequence[StageSpec] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        """Give a policy file, or `stages`: each a class, a decorated function, or options as in a policy."""
        if policy and stages:
            raise TypeError("Give a policy or stages, not both.")
        with ExitStack() as stack:
            stack.enter_context(mock.patch.dict(os.environ, env or {}))
            self.tools = {}
            self.model = services = ScriptedServices()
            stack.callback(services.stop)
            self.embeddings, self.moderation = services.embeddings, services.moderation
            self.webhook, self.lookup = services.webhook, services.lookup
            self._app = OfflineApp(OfflineSource(Path(policy)) if policy else _source_of(stages), services, self.tools)
            running = BackgroundServer(self._app)
            stack.callback(running.stop)
            self.url = running.url
            self._http = httpx2.Client(base_url=self.url, timeout=120, trust_env=False, verify=False)
            stack.enter_context(self._http)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    def ask(
        self,
        messages: str | Sequence[Json],
        *,
        stream: bool = False,
        api: Api = "chat",
        tools: Mapping[str, str] | None = None,
        key: str | None = None,
        headers: Mapping[str, str] | None = None,
        **fields: Json,
    ) -> Answer:
        """Sends a request. `tools` are descriptions by name; `key` names a key or a team, by default the first."""
        return self.post(messages, stream, api, tools, key, headers, fields)

    # `stage_names` and `post` are for `handrail test`, and are not public.

    @property
    def stage_names(self) -> list[str]:
        return [stage.name for stage in self._app.policy.all_stages]

    def post(
        self,
        messages: str | Sequence[Json],
        stream: bool,
        api: Api,
        tools: Mapping[str, str] | None,
        key: str | None,
        headers: Mapping[str, str] | None,
        fields: Mapping[str, Json],
    ) -> Answer:
        options = self._app.policy.options
        keys = {each.name: each.key for each in options.keys} or {key or "": key or "for tests"}
        body = {
            "model": next(iter(options.models)) if options.unknown_models == "deny" else "test-model",
            **body_in(api, [user(messages)] if isinstance(messages, str) else messages),
            **({"tools": tools_in(api, dict(tools))} if tools else {}),
            **({"stream": True} if stream else {}),
            **fields,
        }
        sent = {"authorization": f"Bearer {keys.get(key, key) if key else next(iter(keys.values()))}"}
        sent |= {name.lower(): value for name, value in (headers or {}).items()}
        encoded = [(name.encode(), value.encode()) for name, value in sent.items()]
        return self._answer(self._http.post(PATHS[api], content=json.dumps(body), headers=encoded), api)

    def _answer(self, response: httpx2.Response, api: Api) -> Answer:
        record = self._app.record(response.headers["x-handrail-request-id"])
        reader, transcript = BY_PATH[PATHS[api]].reader(), Transcript()
        status, error = response.status_code, ""
        events: Batch = []
        try:
            if not response.is_success:
                error = _message_in(response.content)
            elif "event-stream" in response.headers["content-type"]:
                for frame in Framer().feed(response.content):
                    reader.frame(frame, events)
            else:
                events = reader.whole(response.content)
        except ReportedError as reported:
            status, error = record.failed_with or reported.status, _message_in(reported.payload)
        transcript.add(events)
        message = transcript.message(0)
        decisions = [(each["stage"], each["action"]) for each in record.decisions]
        calls, headers = message.tool_calls, dict(response.headers)
        return Answer(status, message.text, calls, error, headers, response.text, decisions, record.failures)

    def _admin(self, method: str, path: str, body: Json = None) -> Json:
        headers = {"authorization": f"Bearer {self._app.policy.options.admin_key}"}
        return self._http.request(method, f"/admin/{path}", json=body, headers=headers).json()

    def approvals(self) -> list[Json]:
        """The calls that are waiting for a person, as the admin API lists them."""
        return list(self._admin("GET", "approvals")["data"])

    def decide(self, id: str, decision: str, **fields: Json) -> None:
        """`fields` are `arguments`, `tool` and `message`. Raises ValueError if the admin API refuses the decision."""
        if error := self._admin("POST", f"approvals/{id}", {"decision": decision, **fields}).get("error"):
            raise ValueError(error["message"])


def _source_of(stages: Sequence[StageSpec]) -> OfflineSource:
    listed: list[dict[str, object]] = [dict(each) if isinstance(each, Mapping) else {"use": each} for each in stages]
    classes: dict[str, type[Stage]] = {}
    for options in listed:
        if isinstance(kind := options.get("use"), type):
            name = kind.__name__.strip("<>")  # A lambda's has brackets.
            name += f"_{len(classes) + 1}" if f"test:{name}" in classes else ""
            classes[f"test:{name}"] = kind
            options |= {"use": f"test:{name}", "name": options.get("name", name)}
    content = yaml.safe_dump({"version": 1, "stages": listed}, sort_keys=False).encode()
    return OfflineSource(Path("stages"), content=content, classes=classes)


def _message_in(payload: bytes) -> str:
    return str(error_in(payload).get("message", ""))
