"""Has a model judge texts: masked, in windows, a few calls at a time, and each text once across replicas."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from math import ceil
from typing import NamedTuple, Protocol

from handrail import jsonio
from handrail.api import Call, StageCache, Unavailable, first_of, mask_outbound

WINDOW = 8000
OVERLAP = 500
CALLS_AT_ONCE = 8


class Excerpt(NamedTuple):
    role: str
    text: str


class Checker(NamedTuple):
    # A finding for each excerpt, empty if it passes. Clients see findings, so they hold no text. Raises Unavailable.
    assess: Callable[[Sequence[Excerpt]], Awaitable[Sequence[str]]]
    identity: object  # All that a finding depends on besides its text, as JSON.
    trusted: bool  # It gets unmasked text.
    batch: int = 1  # Excerpts in one call.


class Subject(Protocol):
    @property
    def role(self) -> str: ...

    @property
    def texts(self) -> Sequence[str]: ...


def windows_of(text: str) -> list[str]:
    return [text[start : start + WINDOW] for start in range(0, max(1, len(text) - OVERLAP), WINDOW - OVERLAP)]


class ModelCheck:
    """One request's check by a model. Its findings stand even if it then fails; an unjudged text has none."""

    def __init__(self, call: Call, stage: str, checker: Checker, max_calls: int, timeout: float) -> None:
        self.findings: dict[bytes, str] = {}
        self.too_long: set[bytes] = set()  # Past the limit on their own, so no retry could judge them.
        self.failure: Unavailable | None = None
        self._call, self._checker, self._max_calls = call, checker, max_calls
        self._timeout = timeout  # For another request that is judging the same text.
        self._cache = StageCache(call, stage)
        self._identity = jsonio.canonical(checker.identity)
        self._windows: dict[bytes, list[Excerpt]] = {}
        self._groups, self._calls = asyncio.Semaphore(CALLS_AT_ONCE), asyncio.Semaphore(CALLS_AT_ONCE)

    async def run(self, subjects: dict[bytes, Subject]) -> None:
        """Judges the `subjects`, which are keyed by the digest of their texts, the most urgent first."""
        try:
            digests = {self._key(digest): digest for digest in subjects}
            stored = await self._cache.get(list(digests))
            self.findings |= {digests[key]: jsonio.loads(item) for key, item in stored.items()}
            if unjudged := {digest: each for digest, each in subjects.items() if digest not in self.findings}:
                await self._split_into_windows(unjudged)
                await self._judge_all()
        except Unavailable as error:
            self.failure = self.failure or error
        except ExceptionGroup as errors:  # A rate limit or a budget has refused a call.
            raise first_of(errors) from None

    def _key(self, digest: bytes) -> str:
        return self._cache.key(self._identity, digest)

    async def _split_into_windows(self, subjects: dict[bytes, Subject]) -> None:
        texts, _ = await mask_outbound(
            self._call,
            lambda mask: ["\n".join(map(mask, each.texts)) for each in subjects.values()],
            trusted=self._checker.trusted,
        )
        for (digest, subject), text in zip(subjects.items(), texts, strict=True):
            windows = dict.fromkeys(windows_of(text))
            if len(windows) > self._max_calls * self._checker.batch:
                self.too_long.add(digest)
            else:
                self._windows[digest] = [Excerpt(subject.role, window) for window in windows]

    async def _judge_all(self) -> None:
        left = self._max_calls
        async with asyncio.TaskGroup() as tasks:
            for group, size in self._grouped():
                if (left := left - ceil(size / self._checker.batch)) < 0:
                    break
                tasks.create_task(self._judge(group))
        if left < 0:
            raise Unavailable(
                f"the request needs over {self._max_calls} calls to its helper model (max_calls); "
                "the verdicts so far are kept, so send it again"
            )

    def _grouped(self) -> Iterator[tuple[list[bytes], int]]:
        """Groups the texts so that short ones share a call. Each group comes with its number of windows."""
        group: list[bytes] = []
        size = 0
        for digest, windows in self._windows.items():
            if group and size + len(windows) > self._checker.batch:
                yield group, size
                group, size = [], 0
            group.append(digest)
            size += len(windows)
        if group:
            yield group, size

    async def _judge(self, group: list[bytes]) -> None:
        async with self._groups, AsyncExitStack() as leases:
            try:
                ours = await self._claim(group, leases)
            except Unavailable as error:
                self.failure = self.failure or error
                return
            windows, size = [(digest, each) for digest in ours for each in self._windows[digest]], self._checker.batch
            passed = dict.fromkeys(ours, 0)
            async with asyncio.TaskGroup() as tasks:
                for start in range(0, len(windows), size):
                    tasks.create_task(self._assess(windows[start : start + size], passed))
            self.findings |= {digest: "" for digest in ours if passed[digest] == len(self._windows[digest])}
            if judged := [digest for digest in ours if digest in self.findings]:
                await self._cache.put({self._key(digest): jsonio.dumps(self.findings[digest]) for digest in judged})

    async def _claim(self, group: list[bytes], leases: AsyncExitStack) -> list[bytes]:
        """Claims the texts that no other request has judged meanwhile, and returns their digests."""
        ours = []
        for digest in () if self.failure else sorted(group):  # In one order, so that two never wait for each other.
            claim = await self._cache.claim(self._key(digest), self._timeout)
            if isinstance(claim, bytes):
                self.findings[digest] = jsonio.loads(claim)
            else:
                leases.push_async_callback(claim.release)
                ours.append(digest)
        return ours

    async def _assess(self, windows: list[tuple[bytes, Excerpt]], passed: dict[bytes, int]) -> None:
        async with self._calls:
            if self.failure or all(digest in self.findings for digest, _ in windows):
                return
            try:
                findings = await self._checker.assess([excerpt for _, excerpt in windows])
            except Unavailable as error:
                self.failure = self.failure or error
                return
        for (digest, _), finding in zip(windows, findings, strict=True):
            if finding:
                self.findings.setdefault(digest, finding)
            else:
                passed[digest] += 1
