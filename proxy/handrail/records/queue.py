"""What waits to be written. Totals are summed here, so an outage that costs requests' records still costs no spend."""

import time
from collections import deque

from handrail import jsonio
from handrail.jsonio import Json
from handrail.records.entries import Batch, Holding, Kind, Owner, RequestEntry, Sums, day_of
from handrail.telemetry.record import Record
from handrail.telemetry.request_ids import id_bytes

MAX_WAITING = 50_000  # Of requests, and of each other kind of row.
IN_A_BATCH = 1000


class Queue:
    def __init__(self) -> None:
        self._requests: deque[RequestEntry] = deque()
        self._rest = Batch()
        self._batches = 0

    def __len__(self) -> int:
        return len(self._requests)

    def add(self, record: Record, fields: dict[str, Json] | None) -> bool:
        """With no `fields`, only totals are kept. False if anything had to be dropped."""
        key, team, fits = record.key or "", record.team or "", True
        if fields and (fits := len(self._requests) < MAX_WAITING):
            decisions = tuple((each["stage"], each["action"]) for each in fields["decisions"])
            kind = Kind(key, team, record.model, fields["status"], decisions)
            session = record.session or "", record.session_name
            self._requests.append(RequestEntry(id_bytes(record.id), kind, record.user, *session, jsonio.dumps(fields)))
        day = day_of(time.time())
        for model, amounts in record.spend.items():
            sums = [int(model == record.answering_model), *amounts]
            fits &= _add(self._rest.by_model, (day, team, key, model), sums)
            fits &= _add(self._rest.by_user, (day, team, key, record.user), sums)
        for scope, kind_held, id, ttl in record.left_in_store if record.user else ():
            if has_room := len(self._rest.holdings) < MAX_WAITING:
                self._rest.holdings[Holding(record.user, scope, kind_held, id)] = ttl
            fits &= has_room
        return fits

    def take(self) -> Batch:
        batch, self._rest = self._rest, Batch()
        batch.requests = [self._requests.popleft() for _ in range(min(IN_A_BATCH, len(self._requests)))]
        batch.number = self._batches = self._batches + 1
        return batch


def _add(totals: dict[Owner, Sums], owner: Owner, sums: Sums) -> bool:
    if owner in totals:
        totals[owner] = [total + more for total, more in zip(totals[owner], sums, strict=True)]
    elif len(totals) < MAX_WAITING:
        totals[owner] = sums
    return owner in totals
