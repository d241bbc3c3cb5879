"""Writes batches of requests and their totals, and deletes what has expired."""

import hashlib
import time
from collections.abc import Iterable, Mapping
from datetime import timedelta

from sqlalchemy import Connection, Table, select

from handrail import jsonio
from handrail.records.entries import Batch, Kind, day_of
from handrail.records.sql import tables
from handrail.records.sql.names import UserNames
from handrail.records.sql.upsert import upsert
from handrail.telemetry.request_ids import first_id_at

_DELETED_AT_ONCE = 5000
_WRITERS_KEPT_SECONDS = 30 * 86400
# Another user's request can keep a shared item alive, and a request with no `user` a session.
_HOLDINGS_MARGIN_SECONDS = 30 * 86400


def write(connection: Connection, names: UserNames, batch: Batch, writer: str) -> None:
    now, writers = time.time(), tables.writers
    upsert(connection, writers, [{"id": writer, "batch": -1, "written": now}])
    is_new = (writers.c.id == writer) & (writers.c.batch < batch.number)
    if not connection.execute(writers.update().where(is_new).values(batch=batch.number, written=now)).rowcount:
        return
    named = {*(each.user for each in batch.requests), *(owner[3] for owner in batch.by_user)}
    users = names.keep(connection, named | {each.user for each in batch.holdings})
    _write_requests(connection, names, batch, users)
    _add_totals(connection, tables.spend, ((*owner, *sums) for owner, sums in batch.by_model.items()))
    by_user = ((*owner[:3], users.get(owner[3], b""), *sums) for owner, sums in batch.by_user.items())
    _add_totals(connection, tables.user_spend, by_user)
    holdings = [
        {**each._asdict(), "user": users[each.user], "expires": now + ttl + _HOLDINGS_MARGIN_SECONDS}
        for each, ttl in batch.holdings.items()
    ]
    upsert(connection, tables.holdings, holdings, "replace")


def _write_requests(connection: Connection, names: UserNames, batch: Batch, users: Mapping[str, bytes]) -> None:
    numbers, today = {kind: _number(kind) for kind in {each.kind for each in batch.requests}}, day_of(time.time())
    kinds = [
        {"kind": number, "stage": stage, "action": action, "last_day": today}
        | {"key": kind.key, "team": kind.team, "model": kind.model, "status": kind.status}
        for kind, number in numbers.items()
        for stage, action in {("", ""), *kind.decisions}
    ]
    upsert(connection, tables.kinds, kinds, "replace")
    rows = [
        (
            *(each.id, numbers[each.kind], users.get(each.user), each.session or None),
            *(names.hash(each.session_name) if each.session_name else None, each.fields),
        )
        for each in batch.requests
    ]
    if rows:  # Straight to the driver, which halves the cost of recording a request.
        marks = ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * len(rows[0]))
        connection.exec_driver_sql(f"INSERT INTO {tables.requests.name} VALUES ({marks}) ON CONFLICT DO NOTHING", rows)


def _number(kind: Kind) -> int:
    return int.from_bytes(hashlib.sha256(jsonio.dumps(list(kind))).digest()[:8], "big", signed=True)


def _add_totals(connection: Connection, table: Table, rows: Iterable[tuple[object, ...]]) -> None:
    upsert(connection, table, [dict(zip(table.c.keys(), row, strict=True)) for row in rows], "add")


def prune(connection: Connection, oldest: float, most_requests: int | None) -> bool:
    """Deletes some of the requests from before `oldest`, and says whether there are more. Totals stay."""
    requests, now, first = tables.requests, time.time(), first_id_at(oldest)
    if most_requests:
        last_kept = select(requests.c.id).order_by(requests.c.id.desc()).offset(most_requests - 1).limit(1)
        first = max(first, connection.scalar(last_kept) or b"")
    expired = select(requests.c.id).where(requests.c.id < first).order_by(requests.c.id)
    end = connection.scalar(expired.offset(_DELETED_AT_ONCE).limit(1))
    connection.execute(requests.delete().where(requests.c.id < (end or first)))
    if end is None:
        connection.execute(tables.kinds.delete().where(tables.kinds.c.last_day < day_of(oldest) - timedelta(1)))
        connection.execute(tables.holdings.delete().where(tables.holdings.c.expires < now))
        connection.execute(tables.writers.delete().where(tables.writers.c.written < now - _WRITERS_KEPT_SECONDS))
    return end is not None
