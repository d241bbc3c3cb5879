"""Inserts rows that may be there already, in the words of either database."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any, Literal

from sqlalchemy import Connection, Executable, Table

Merge = Literal["keep", "replace", "add"]


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]], merge: Merge = "keep") -> None:
    """`merge` says what becomes of the other columns of a row that is there."""
    if rows:
        # In one order for all writers, or two could each wait for a row that the other holds.
        key = [column.name for column in table.primary_key]
        ordered = sorted(rows, key=lambda row: [row[name] for name in key])
        connection.execute(_statement(connection.dialect.name, table, merge), ordered)


@cache
def _statement(dialect: str, table: Table, merge: Merge) -> Executable:
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    new = {column: insert.excluded[column.name] for column in table.c if not column.primary_key}
    changes = {column.name: column + value if merge == "add" else value for column, value in new.items()}
    if merge == "keep":
        statement: Executable = insert.on_conflict_do_nothing()
    else:
        statement = insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes)
    return statement
