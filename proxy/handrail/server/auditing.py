"""A request's line in the audit log."""

from starlette.types import Scope

from handrail.api.call import Call
from handrail.jsonio import Json
from handrail.policy.runtime import Runtime
from handrail.server.recorded_request import RecordedRequest
from handrail.sessions.callers import Caller
from handrail.telemetry.metrics import safe_label
from handrail.telemetry.record import Record
from handrail.telemetry.recording import Recording


def audit_request(
    runtime: Runtime,
    record: Record,
    caller: Caller | None,
    call: Call | None,
    scope: Scope,
    recording: Recording | None,
) -> None:
    assert runtime.audit
    keyring, user = runtime.sessions.keyring, call.user if call else ""
    fields: dict[str, Json] = {
        **record.summary(),
        "started": record.started,
        "policy": runtime.policy.digest,
        "caller": caller.scope if caller else None,
        "user": keyring.user_hash(user) if user else None,
        "decisions": decisions_of(record),
        "estimated_tokens": dict(record.unreported or {}),
        "approvals": record.approvals,
    }
    if not (recording and call and recording.is_whole):
        runtime.audit.write("request", fields)
        return
    query = scope["query_string"].decode("latin-1")
    recorded = RecordedRequest(scope["method"], scope["path"], query, call.headers, call.raw or b"", recording)
    size = len(recorded.body) + recording.size
    runtime.audit.write("request", fields, lambda: {"traffic": recorded.sealed(keyring, fields["request_id"])}, size)


def decisions_of(record: Record) -> list[dict[str, Json]]:
    return [{**each, "tools": list(map(safe_label, record.tools_of(each)))} for each in record.decisions]
