"""The schema as it is today. A change to it needs a step in `migrations.py`.

A request is found by its kind: a hash of the key, model, status and decisions that it shares with many others. The
few kinds that match a search are looked up first. So one index serves every mix of those filters, and a write
updates few indexes. A user stands only as a keyed hash.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Date,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
)
from sqlalchemy.sql.schema import SchemaItem

metadata = MetaData()
SUMS = ("requests", "input_tokens", "output_tokens", "cost")


def _table(name: str, *items: SchemaItem) -> Table:
    return Table(f"handrail_{name}", metadata, *items, sqlite_with_rowid=name == "requests")


def _totals(name: str, subject: Column[str] | Column[bytes]) -> Table:
    owner = Column("day", Date), Column("team", Text), Column("key", Text), subject
    sums = (Column(each, BigInteger, nullable=False) for each in SUMS)
    return _table(name, *owner, *sums, PrimaryKeyConstraint(*(column.name for column in owner)))


# `schema` is the version of the schema, and `keys` changes with every change of a key.
versions = _table("versions", Column("name", Text, primary_key=True), Column("version", BigInteger, nullable=False))
writers = _table(
    "writers",
    Column("id", Text, primary_key=True),
    Column("batch", BigInteger, nullable=False),
    Column("written", Double, nullable=False),
)
# The keys that hash and encrypt users' names, each encrypted with a policy's `secret`.
data_keys = _table(
    "data_keys", Column("id", Integer, primary_key=True, autoincrement=False), Column("sealed", LargeBinary)
)
keys = _table(
    "keys",
    Column("hash", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("team", Text, nullable=False),
    Column("models", JSON(none_as_null=True)),
    Column("expires", Double),
    Column("metadata", JSON, nullable=False),
    Column("created", Double),
    Column("created_by", Text, nullable=False),
    Column("revoked", Double),
    Column("revoked_by", Text, nullable=False),
)
requests = _table(
    "requests",
    Column("id", LargeBinary, primary_key=True),
    Column("kind", BigInteger, nullable=False),
    Column("user", LargeBinary),
    Column("session", Text),
    Column("session_name", LargeBinary),
    Column("fields", LargeBinary, nullable=False),
)
Index("handrail_requests_by_kind", requests.c.kind, requests.c.id)
for _name in ("user", "session", "session_name"):
    _given = requests.c[_name].is_not(None)
    Index(
        f"handrail_requests_by_{_name}", requests.c[_name], requests.c.id, sqlite_where=_given, postgresql_where=_given
    )
# A row for each decision of a kind, and one with no stage.
kinds = _table(
    "kinds",
    Column("kind", BigInteger, primary_key=True, autoincrement=False),
    Column("stage", Text, primary_key=True),
    Column("action", Text, primary_key=True),
    Column("key", Text, nullable=False),
    Column("team", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("status", Integer, nullable=False),
    Column("last_day", Date, nullable=False),
)
spend = _totals("spend", Column("model", Text))
user_spend = _totals("user_spend", Column("user", LargeBinary))
users = _table("users", Column("user", LargeBinary, primary_key=True), Column("name", LargeBinary, nullable=False))
holdings = _table(
    "holdings",
    Column("user", LargeBinary, primary_key=True),
    Column("scope", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("expires", Double, nullable=False),
)
