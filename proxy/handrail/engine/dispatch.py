"""The end of the chain: picks one of the upstream's servers for an attempt."""

from collections.abc import Awaitable
from contextlib import suppress

from handrail.api.call import Call
from handrail.api.reply import Reply
from handrail.dialects.translate.translation import Translation
from handrail.engine.attempt import Attempt
from handrail.engine.output_cap import send_capped
from handrail.engine.translating import send_translated
from handrail.errors import UpstreamBusy, UpstreamError, UpstreamSkipped
from handrail.sessions.notes import Notes
from handrail.store.base import StoreDown
from handrail.telemetry.recording import RECORDING
from handrail.upstream.servers import ServerLease


def dispatch(call: Call) -> Awaitable[Reply]:
    return send_capped(call, call.output_cap, _send_for_usage) if call.output_cap else _send_for_usage(call)


async def _send_for_usage(call: Call) -> Reply:
    """Sends the call. A stream with a price or a budget is asked for usage, which the client does not get."""
    dialect = call.view.dialect
    is_needed = (call.target.price or call.needs_usage) and "stream_options" not in call.target.drop
    if is_needed and (edits := dialect.asking_for_usage(call.view.body)):
        try:
            return (await _send(call.edited(edits))).through(dialect.without_usage)
        except UpstreamError as error:
            if not (error.kind == "bad_request" and error.answer and b"stream_options" in error.answer.payload):
                raise
    return await _send(call)


def _send(call: Call) -> Awaitable[Reply]:
    return _to_a_server(call) if call.upstream_dialect == call.route else send_translated(call, _to_a_server)


async def _to_a_server(call: Call, translation: Translation | None = None) -> Reply:
    upstream, tried = call.target.upstream, call.turn.failed_servers
    # A server that has seen the conversation has its prefix cached.
    notes = await _notes(call) if upstream.urls and not call.turn.is_helper else None
    note = f"server:{upstream.name}"
    usual = (notes and notes.get(note)) or ""
    while True:
        lease = _lease(call, usual)
        is_last_resort = lease.url in tried
        try:
            reply = await Attempt(call, lease, translation).start()
            break
        except BaseException as error:
            lease.release()
            if not isinstance(error, UpstreamError):
                raise
            tried.add(lease.url)
            # After any other failure the server may have acted, so trying again is for `retry` to decide.
            if not error.is_unsent or is_last_resort or tried.issuperset(upstream.urls):
                raise
    if notes and lease.url != usual:
        notes.set(note, lease.url)
    return reply


async def _notes(call: Call) -> Notes | None:
    with suppress(StoreDown):  # Any server can answer.
        return await call.request.session.notes() if call.request.session.can_be_continued else None
    return None


def _lease(call: Call, usual: str) -> ServerLease:
    upstream = call.target.upstream
    try:
        return call.request.services.servers.lease(upstream, usual, call.turn.failed_servers, call.has_backup)
    except (UpstreamBusy, UpstreamSkipped) as error:
        call.request.record.attempted(upstream.name, "busy" if isinstance(error, UpstreamBusy) else "skipped")
        if recording := RECORDING.get():
            recording.begin(upstream.name).failure = "unsent"
        raise
