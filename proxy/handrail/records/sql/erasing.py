"""Erases a user. What they spent stays, under nobody's name."""

from sqlalchemy import Connection, select

from handrail.records.entries import Holding
from handrail.records.sql import tables
from handrail.records.sql.names import UserNames
from handrail.records.sql.upsert import upsert


def holdings_of(connection: Connection, names: UserNames, user: str) -> list[Holding]:
    columns = tables.holdings.c
    found = select(columns.scope, columns.kind, columns.id).where(columns.user.in_(names.hashes(user)))
    return [Holding(user, *row) for row in connection.execute(found)]


def erase(connection: Connection, names: UserNames, user: str) -> int:
    """Says how many requests there were."""
    hashes, totals = names.hashes(user), tables.user_spend
    spent = connection.execute(totals.delete().where(totals.c.user.in_(hashes)).returning(totals)).mappings().all()
    upsert(connection, totals, [{**row, "user": b""} for row in spent], "add")
    for table in (tables.users, tables.holdings):
        connection.execute(table.delete().where(table.c.user.in_(hashes)))
    return connection.execute(tables.requests.delete().where(tables.requests.c.user.in_(hashes))).rowcount
