"""Sends each recorded request through the real gateway, with its recording in place of the network."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from starlette.types import Message

from handrail.api.retrying import RetryingStage
from handrail.api.stage import Stage
from handrail.errors import NotRecorded
from handrail.policy.loading import Policy
from handrail.policy.runtime import Runtime, SharedResources
from handrail.policy.upstream_options import BreakerOptions
from handrail.replay.logs import LoggedDecision, LogLine, UnreadableLog
from handrail.replay.outcomes import RequestOutcome
from handrail.replay.playback import Playback
from handrail.server.admission import Admission
from handrail.server.auditing import decisions_of
from handrail.server.connection import ClientConnection
from handrail.server.feed import Feed
from handrail.server.handler import RequestHandler, WorkerState
from handrail.server.recorded_request import RecordedRequest
from handrail.sessions.callers import Caller, Callers
from handrail.sessions.keyring import Keyring
from handrail.sessions.keys import Key
from handrail.store.memory import MemoryStore
from handrail.testing.stand_ins import StandIns

_ENCODING_HEADERS = ("content-encoding", "content-length")  # The recorded body is decoded.


class Comparison(NamedTuple):
    before: str
    after: str
    changes: list[str]
    not_recorded: list[str]


class Replayer:
    def __init__(self, policy: Policy, secrets: Sequence[str]) -> None:
        """`policy` must come from an OfflineSource."""
        self._playback = Playback()
        self._now = 0.0
        self._store = MemoryStore(clock=lambda: self._now)
        # Placeholders in a recorded reply can be restored only with the secret that made them in front.
        self._keyrings = [(Keyring([secret]), Keyring([secret, *secrets])) for secret in secrets]
        self._shared = SharedResources(self._playback, StandIns(self._playback.tools, self._playback.specs))
        runtime = self._shared.build(self._without_waits(policy))
        services = runtime.services._replace(recorded_decisions=self._playback.decision_on)
        self._runtime = runtime = replace(runtime, services=services)
        metrics = self._shared.metrics
        self._worker = WorkerState(metrics, Feed(lambda: runtime.sessions), Admission(lambda: runtime.options, metrics))

    async def compare(self, line: LogLine) -> Comparison:
        recorded, runtime = self._decrypted(line)
        self._now = line.started
        headers = {name: value for name, value in recorded.headers.items() if name not in _ENCODING_HEADERS}
        scope = {
            "method": recorded.method,
            "path": recorded.path,
            "query_string": recorded.query.encode("latin-1"),
            "server": ("127.0.0.1", 0),
            "state": {"headers": headers},
        }
        (client := ClientConnection()).attach(scope)

        async def receive() -> Message:
            return {"type": "http.request", "body": recorded.body}

        has_left = line.error in ("client_left", "shutting_down")
        self._playback.load(recorded.recording, client.notify_lost if has_left else None)
        record = await RequestHandler(runtime, self._worker, scope, receive, _discard).serve()

        unknown = {stage for stage, error in record.failures if isinstance(error, NotRecorded)}
        before = RequestOutcome.of(line.error, line.decisions, line.entities, unknown)
        decisions = [LoggedDecision(**each) for each in decisions_of(record)]
        after = RequestOutcome.of(record.error, decisions, record.summary()["entities"], unknown)
        # Where the client left, nobody knows what the rest of the request would have brought.
        is_moot = has_left and after.outcome == before.outcome
        changes = [] if is_moot else list(after.changes_since(before))
        return Comparison(before.outcome, after.outcome, changes, [] if is_moot else list(self._playback.gaps))

    async def close(self) -> None:
        await self._shared.close()

    def _decrypted(self, line: LogLine) -> tuple[RecordedRequest, Runtime]:
        options = self._runtime.options
        for own, keyring in self._keyrings:
            if recorded := RecordedRequest.opened(line.traffic, own, line.request_id):
                key = next((key for key in options.keys if key.name == line.key), None)
                caller = Caller(line.caller, "", {})
                if key or line.team in options.teams:  # Only the log knows of a key that an admin made.
                    known = key.as_key("") if key else Key(line.key or "", "", line.team or "")
                    known.expires = None
                    caller = self._runtime.callers.caller_for(known)._replace(scope=line.caller)
                is_known = caller.key_name or not options.requires_key
                callers = _RecordedCallers(caller) if is_known else self._runtime.callers
                sessions = replace(self._runtime.sessions, store=self._store, keyring=keyring)
                return recorded, replace(self._runtime, callers=callers, sessions=sessions)
        raise UnreadableLog(
            f"The traffic of {line.request_id} cannot be decrypted: it was recorded under another secret, or altered."
        )

    def _without_waits(self, policy: Policy) -> Policy:
        """The policy with no wait for a backoff. Only the recording says which upstream was down."""

        def adapted(stage: Stage) -> Stage:
            return stage.model_copy(update={"backoff": 0}) if isinstance(stage, RetryingStage) else stage

        one_server = {"urls": [], "breaker": BreakerOptions(failures=10**9)}
        upstreams = {
            name: each.model_copy(update={"url": each.servers[0], **one_server})
            for name, each in policy.options.upstreams.items()
        }
        options = policy.options.model_copy(update={"upstreams": upstreams})
        sets = {team: replace(each, stages=list(map(adapted, each.stages))) for team, each in policy.stage_sets.items()}
        return replace(policy, options=options, stage_sets=sets)


class _RecordedCallers(Callers):
    """Identifies every request as the recorded caller, since credentials are not recorded."""

    def __init__(self, caller: Caller) -> None:
        super().__init__([])
        self._caller = caller

    def identify(self, headers: Mapping[str, str]) -> Caller:
        return self._caller


async def _discard(_: Message) -> None:
    """Drops the response: all that is compared is in the request's record."""
