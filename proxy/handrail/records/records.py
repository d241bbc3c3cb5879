"""One database, for the event loop. No request waits for it: records queue up, and are written in batches."""

import asyncio
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

import anyio

from handrail.jsonio import Json
from handrail.records.address import IN_MEMORY
from handrail.records.entries import USUAL_KEEP, Batch, DatabaseDown, Refused, Search
from handrail.records.queue import IN_A_BATCH, Queue
from handrail.sessions.keyring import Keyring
from handrail.store.local.folder import location
from handrail.telemetry import log
from handrail.telemetry.metrics import Metrics
from handrail.telemetry.record import Record
from handrail.telemetry.request_ids import first_id_at

if TYPE_CHECKING:
    from handrail.records.sql.database import Database

T = TypeVar("T")

WRITE_INTERVAL = 0.25
_RETRY_INTERVAL = 1
_TIMEOUT = 10
_CLOSING_TIMEOUT = 5
_PRUNE_INTERVAL = 600
_MOST_IN_MEMORY = 10_000


class Records:
    """Every method that asks the database raises DatabaseDown if it cannot answer."""

    def __init__(self, url: str, keyring: Keyring, metrics: Metrics) -> None:
        self.keyring = keyring
        self.keep: float | None = USUAL_KEEP  # None if requests are not recorded.
        self._url, self._state_folder, self._metrics = url, location(), metrics
        self._queue = Queue()
        self._batch = Batch()  # The one that is being written.
        self._writer = secrets.token_hex(16)
        self._writing = asyncio.Lock()
        self._opening = threading.Lock()
        self._task: asyncio.Task[None] | None = None
        self._database: Database | None = None
        self._failure = ""
        self._pruned_at = 0.0

    def add(self, record: Record, summary: dict[str, Json]) -> None:
        if not self._queue.add(record, None if self.keep is None else record.history(summary)):
            self._metrics.dropped_records().inc()
        self._task = self._task or asyncio.create_task(self._keep_writing())

    async def search(self, query: Search) -> list[dict[str, Json]]:
        if self.keep is None:
            return []
        query.first = max(query.first, first_id_at(time.time() - self.keep))
        return await self.read(lambda database: database.search(query))

    async def read(self, step: Callable[["Database"], T]) -> T:
        """As `run`, after this worker's records are written, so that an admin finds the request just made."""
        await asyncio.wait([asyncio.ensure_future(self._write_quietly())], timeout=_RETRY_INTERVAL)
        return await self.run(step)

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
        with suppress(DatabaseDown, TimeoutError):
            async with asyncio.timeout(_CLOSING_TIMEOUT):
                await self._write()
        if lost := len(self._queue) + len(self._batch.requests):
            self._metrics.dropped_records().inc(lost)
            log.warning("records_dropped", count=lost, cause=self._failure or "it did not answer")
        if self._database and not self._failure:
            self._database.close()

    async def _keep_writing(self) -> None:
        while True:
            await asyncio.sleep(_RETRY_INTERVAL if self._failure else WRITE_INTERVAL)
            await self._write_quietly()
            with suppress(DatabaseDown):
                await self._prune()

    async def _write_quietly(self) -> None:
        with suppress(DatabaseDown):  # `run` has reported it.
            await self._write()
        self._metrics.waiting_records.set(len(self._queue) + len(self._batch.requests))

    async def _write(self) -> None:
        async with self._writing:
            await self._write_batch()  # One that failed before.
            while batch := self._queue.take():
                self._batch = batch
                await self._write_batch()
                if len(batch.requests) < IN_A_BATCH:
                    break

    async def _write_batch(self) -> None:
        try:
            if batch := self._batch:
                await self.run(lambda database: database.write(batch, self._writer))
        except Refused:
            self._metrics.dropped_records().inc(len(batch.requests) or 1)
        self._batch = Batch()

    async def _prune(self) -> None:
        keep, most = self.keep or USUAL_KEEP, _MOST_IN_MEMORY if self._url == IN_MEMORY else None
        is_due = time.time() > self._pruned_at + min(_RETRY_INTERVAL if most else _PRUNE_INTERVAL, keep / 2)
        if is_due and not await self.run(lambda database: database.prune(time.time() - keep, most)):
            self._pruned_at = time.time()

    async def run(self, step: Callable[["Database"], T]) -> T:
        """Runs a step in a thread. One that hangs is left behind, and holds up neither a request nor the exit."""
        try:
            with anyio.fail_after(_TIMEOUT):
                result = await anyio.to_thread.run_sync(lambda: step(self._opened()), abandon_on_cancel=True)
        except (DatabaseDown, TimeoutError) as error:
            cause = str(error) or "it does not answer"
            self._metrics.database_errors().inc()
            if not self._failure:
                log.warning("database_error", cause=cause)
            if isinstance(error, Refused):
                raise
            self._failure = cause
            raise DatabaseDown(f"the database cannot be used: {cause}") from None
        if self._failure:
            log.info("database_back")
        self._failure = ""
        return result

    def _opened(self) -> "Database":
        with self._opening:
            from handrail.records.sql.database import Database  # SQLAlchemy is slow to import, and large.

            self._database = self._database or Database(self._url, self._state_folder, lambda: self.keyring)
        return self._database
