"""Builds the restorer for one attempt's reply, and ties it to the session and the stage."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from handrail.api import Call, Stage, refuse
from handrail.stages.privacy.garbled import Spellings
from handrail.stages.privacy.links import KnownHosts
from handrail.stages.privacy.masking import MaskedRequest
from handrail.stages.privacy.placeholders import PlaceholderTable, Value
from handrail.stages.privacy.replies import ReplyRestorer, Written
from handrail.stages.privacy.restoring import Restorer
from handrail.stages.privacy.traces import RESTORED, Origin, Restored, Traces

_MOST_HOSTS = 200


def restorer_for(
    stage: Stage,
    call: Call,
    spellings: Spellings,
    table: PlaceholderTable,
    masked: MaskedRequest,
    traces: Traces,
    more_hosts: Sequence[str],
    restores_in: Callable[[str], bool],
) -> ReplyRestorer:
    def restored(value: Value, trace: Restored | None) -> None:
        stage.decide(call, "restore")
        written.values[value.digest] = value._replace(masked_everywhere=True, needs_full_search=True)
        if trace and trace not in written.traces:
            written.traces.add(trace)
            if stage.mode == "enforce" and call.request.session.can_be_continued:
                call.request.session.remember(traces.sealed(RESTORED, [trace]))

    def on_arguments(text: str) -> None:
        if spellings.may_be_in(text):
            written.has_placeholders = True
            if not call.turn.can_withhold and (reason := written.reason_for(text, spellings, call.view)):
                call.request.record.explain(stage.name, "deny", "A tool call in the reply cannot be restored.")
                raise refuse(stage, call, f"A tool call in the reply cannot be restored. {reason}")

    written = call.request.locals.get(stage.name, Written)
    hosts = KnownHosts(call.request.view, more_hosts, traces.named_hosts)
    restorer = Restorer(
        table, spellings, hosts, lambda: [*masked.origins(), *traces.origins()], restored, written.reasons
    )
    return ReplyRestorer(call, restorer, restores_in, partial(stage.decide, call), on_arguments, table.has_json_values)


def origins_to_keep(call: Call, masked: MaskedRequest) -> Iterator[Origin]:
    yield from masked.origins()
    view = call.request.view
    if call.route == "responses" and not view.answered:  # Later requests may leave this text to the provider.
        yield from (Origin("", "host", host) for host in sorted(KnownHosts(view, (), list).named())[:_MOST_HOSTS])
