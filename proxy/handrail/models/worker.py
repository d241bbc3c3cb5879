"""Runs one model on a thread of its own, in batches.

A request has one small job in the queue at a time, so a long text takes turns with short ones.
"""

import asyncio
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Full, Queue
from typing import Generic, NamedTuple, TypeVar

from handrail.errors import Unavailable
from handrail.fingerprint import fingerprint
from handrail.recent import RecentCache

T = TypeVar("T")

MAX_WAITING = 256
MAX_CHARACTERS = 2_000_000

_BATCH_CHARACTERS = 2000
_REMEMBERED_TEXTS = 40_000


class _Job(NamedTuple, Generic[T]):
    scope: str
    texts: Sequence[str]
    done: Future[list[T]]


class Worker(Generic[T]):
    def __init__(self, name: str, run: Callable[[Sequence[str]], Sequence[T]]) -> None:
        self._name = name
        self._run = run
        self._jobs: Queue[_Job[T]] = Queue(MAX_WAITING)
        self._thread = ThreadPoolExecutor(1, "model")
        # A client that gave up on a long text and sends it again goes on from where it was.
        self._results: RecentCache[T] = RecentCache(_REMEMBERED_TEXTS)

    async def results(self, texts: Collection[str], scope: str) -> dict[str, T]:
        """Each text's result. They are cached per `scope`, so that timing cannot reveal another caller's texts."""
        distinct = sorted(dict.fromkeys(texts), key=len)
        if sum(map(len, distinct)) > MAX_CHARACTERS:
            raise Unavailable(f"the model '{self._name}' reads at most {MAX_CHARACTERS:,} new characters a request")
        results: dict[str, T] = {}
        for job_texts in _in_jobs(distinct):
            job: _Job[T] = _Job(scope, job_texts, Future())
            try:
                self._jobs.put_nowait(job)
            except Full:
                raise Unavailable(f"{MAX_WAITING} requests are waiting for the model '{self._name}'") from None
            self._thread.submit(self._work)
            results.update(zip(job_texts, await asyncio.wrap_future(job.done), strict=True))
        return results

    def _work(self) -> None:
        jobs: list[_Job[T]] = []
        size = 0
        while size < _BATCH_CHARACTERS and not self._jobs.empty():
            job = self._jobs.get()
            if job.done.set_running_or_notify_cancel():
                jobs.append(job)
                size += sum(map(len, job.texts))
        self._answer(jobs)

    def _answer(self, jobs: Sequence[_Job[T]]) -> None:
        keys = [[fingerprint(f"{job.scope}:{text}".encode()) for text in job.texts] for job in jobs]
        texts = {
            key: text for job, own in zip(jobs, keys, strict=True) for key, text in zip(own, job.texts, strict=True)
        }
        known = {key: result for key in texts if (result := self._results.get(key)) is not None}
        new = {key: text for key, text in texts.items() if key not in known}
        try:
            for key, result in zip(new, self._run(list(new.values())) if new else (), strict=True):
                known[key] = result
                self._results.set(key, result)
        except Exception as error:
            for job in jobs:  # A library's message may quote the text.
                job.done.set_exception(Unavailable(f"the model '{self._name}' failed ({type(error).__name__})"))
        else:
            for job, own in zip(jobs, keys, strict=True):
                job.done.set_result([known[key] for key in own])


def _in_jobs(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text)
        if size >= _BATCH_CHARACTERS or end == len(texts):
            yield texts[start:end]
            start, size = end, 0
