"""Milliseconds for the admin API to answer with a million requests stored, in the median of five. At most 200."""

import random
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import aiohttp
import orjson

from benchmarks.checks import Invalid
from benchmarks.report import heading, row
from benchmarks.rig import Rig, policy
from benchmarks.servers import Server, free_ports
from handrail.records.entries import Batch, Kind, RequestEntry, day_of
from handrail.records.sql.database import Database
from handrail.sessions.keyring import Keyring
from handrail.telemetry.metrics import Metrics
from handrail.telemetry.record import Record
from handrail.telemetry.request_ids import first_id_at
from tests.support.postgresql import PostgreSQL

_REQUESTS, _DAYS, _TEAMS, _KEYS, _MODELS, _USERS = 1_000_000, 29, 20, 200, 5, 5000
_IN_A_BATCH = 10_000
_MOST_MILLISECONDS = 200
_SECRET = "the secret of the benchmark, which guards nothing"
_ENDINGS = (200, ("pii", "mask")), (429, ("budget", "deny")), (502, None)
_QUERIES = (
    "requests",
    "requests?team=team-3",
    "requests?key=key-7&model=model-1",
    "requests?user=user-42",
    "requests?session=session-4242",
    "requests?stage=budget&action=deny",
    "requests?team=team-3&status=4xx&until=14d",
    "requests?stage=pii&status=5xx",
    "spend?by=team&since=30d",
    "spend?by=key&since=30d",
    "spend?by=day&since=30d",
    "spend?by=user&since=30d",
)
_EMPTY = "requests?stage=pii&status=5xx"  # Each filter matches many, and together they match none.


async def measure(rig: Rig) -> None:
    with closing(PostgreSQL(*free_ports(1))) as postgresql:
        columns, keyring = [], Keyring([_SECRET])
        for url in (f"sqlite:///{rig.folder / 'records.sqlite'}", postgresql.new_database()):
            with closing(Database(url, Path(), lambda: keyring)) as database:
                for batch in _batches(int(_REQUESTS * rig.share)):
                    database.write(batch, "benchmark")
            with rig.handrail(policy() | {"database": url, "secret": _SECRET, "admin_key": _SECRET[::-1]}) as handrail:
                await _milliseconds(handrail, "requests")  # It connects on first use.
                columns.append([await _milliseconds(handrail, query) for query in _QUERIES])
    heading("`GET /admin/`", "SQLite", "PostgreSQL")
    for query, *times in zip(_QUERIES, *columns, strict=True):
        row(f"`{query}`", *times)
        rig.targets.at_most(_MOST_MILLISECONDS, max(times), f"ms for `{query}`")


async def _milliseconds(handrail: Server, query: str) -> float:
    times = []
    async with aiohttp.ClientSession(handrail.url, headers={"authorization": f"Bearer {_SECRET[::-1]}"}) as admin:
        for _ in range(5):
            started = time.perf_counter()
            body = await (await admin.get(f"/admin/{query}", raise_for_status=True)).read()
            times.append((time.perf_counter() - started) * 1000)
    if bool(orjson.loads(body)["data"]) == (query == _EMPTY):
        raise Invalid(f"{query} gave {body[:200]!r}")
    return statistics.median(times)


def _batches(count: int) -> Iterator[Batch]:
    """Each user keeps to one key, and is active on any day."""
    draw, start, fields = random.Random(1), time.time() - _DAYS * 86400, Record(Metrics()).summary()
    for first in range(0, count, _IN_A_BATCH):
        batch = Batch(number=first + 1)
        for number in range(first, min(count, first + _IN_A_BATCH)):
            when, user = start + number * _DAYS * 86400 / count, draw.randrange(_USERS)
            status, decision = draw.choices(_ENDINGS, [97, 2, 1])[0]
            owner = f"key-{user % _KEYS}", f"team-{user % _TEAMS}", f"model-{draw.randrange(_MODELS)}"
            kind, id = Kind(*owner, status, (decision,) if decision else ()), first_id_at(when)
            decisions = [{"stage": s, "action": a, "mode": "enforce", "count": 1} for s, a in kind.decisions]
            own = {"request_id": f"req_{id.hex()}", "key": kind.key, "team": kind.team, "model": kind.model}
            own |= {"status": status, "decisions": decisions, "approvals": [], "spend": {kind.model: [900, 100, 10**6]}}
            session = f"{number // 10:032x}", f"session-{number // 10}"
            batch.requests.append(RequestEntry(id, kind, f"user-{user}", *session, orjson.dumps(fields | own)))
            for totals, name in ((batch.by_model, kind.model), (batch.by_user, f"user-{user}")):
                sums = totals.setdefault((day_of(when), kind.team, kind.key, name), [0, 0, 0, 0])
                sums[:] = [total + more for total, more in zip(sums, (1, 900, 100, 10**6), strict=True)]
        yield batch
