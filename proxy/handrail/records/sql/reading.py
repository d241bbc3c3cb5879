"""Searches requests, and sums spend."""

from collections import defaultdict
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from handrail import jsonio
from handrail.jsonio import Json
from handrail.records.entries import Search, SpendQuery
from handrail.records.sql import tables
from handrail.records.sql.names import UserNames
from handrail.telemetry.record import COST_UNITS


def search(connection: Connection, names: UserNames, query: Search) -> list[dict[str, Json]]:
    """The matching requests, newest first."""
    requests = tables.requests.c
    conditions: list[ColumnElement[bool]] = [requests.id >= query.first, requests.id < query.before]
    if (kinds := _kinds(connection, query)) is not None:
        # Written out, as PostgreSQL then knows how common they are. They are our own numbers.
        conditions.append(requests.kind.in_(bindparam("kinds", kinds, literal_execute=True)))
    if query.user is not None:
        conditions.append(requests.user.in_(names.hashes(query.user)))
    if query.session is not None:
        by_name = requests.session_name.in_(names.hashes(query.session))
        may_be_hash = query.session.isalnum()  # A name can have a NUL, which PostgreSQL refuses in text.
        conditions.append((requests.session == query.session) | by_name if may_be_hash else by_name)
    # The ids come from the indexes alone. Only one page of rows is then read.
    ids = select(requests.id).where(*conditions).order_by(requests.id.desc()).limit(query.limit)
    page = select(requests.user, requests.fields).where(requests.id.in_(connection.scalars(ids).all()))
    rows = connection.execute(page.order_by(requests.id.desc())).all()
    users = names.of(connection, (user for user, _ in rows))
    return [{**jsonio.parse(fields), "user": users.get(user)} for user, fields in rows]


def _kinds(connection: Connection, query: Search) -> list[int] | None:
    kinds = tables.kinds.c
    given = {name: getattr(query, name) for name in ("key", "team", "model", "stage", "action")}
    conditions = [kinds[name] == value for name, value in given.items() if value is not None]
    if query.statuses:
        conditions.append(kinds.status.between(query.statuses[0], query.statuses[-1]))
    return list(connection.scalars(select(kinds.kind).where(*conditions).distinct())) if conditions else None


def spend(connection: Connection, names: UserNames, query: SpendQuery) -> list[dict[str, Json]]:
    """A row for each team, key, user, model or day. Days are in their order, and the rest start with the dearest."""
    columns = (tables.user_spend if query.by == "user" else tables.spend).c
    conditions = [columns.day.between(query.first, query.last)]
    conditions += [columns[name] == value for name in ("team", "key") if (value := getattr(query, name)) is not None]
    sums = select(columns[query.by], *(func.sum(columns[name]) for name in tables.SUMS))
    rows = connection.execute(sums.where(*conditions).group_by(columns[query.by])).all()
    users = names.of(connection, (row[0] for row in rows)) if query.by == "user" else {}
    totals: dict[str, list[Any]] = defaultdict(lambda: [0] * len(tables.SUMS))
    for owner, *counts in rows:
        name = users.get(owner, "") if query.by == "user" else str(owner)
        totals[name] = [total + int(count) for total, count in zip(totals[name], counts, strict=True)]
    order = sorted(totals)
    if query.by != "day":
        order.sort(key=lambda name: (-totals[name][3], -sum(totals[name][1:3])))
    listed = ({"name": name, **dict(zip(tables.SUMS, totals[name], strict=True))} for name in order)
    return [row | {"cost": row["cost"] / COST_UNITS} for row in listed]
