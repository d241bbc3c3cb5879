"""Keeps the policy in step with its file.

The file is polled by content, which sees an editor's rename and Kubernetes' swap of a symlink alike.
"""

import asyncio

from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.policy.runtime import Pools, Runtime
from handrail.telemetry import log
from handrail.telemetry.metrics import Metrics

_POLL = 0.2


class LivePolicy:
    def __init__(self, source: Source, metrics: Metrics) -> None:
        self._source = source
        self._metrics = metrics
        self._pools = Pools()
        self._content: bytes | None = source.read()
        self.current = self._build(self._content)

    async def watch(self) -> None:
        previous = self._content
        while True:
            await asyncio.sleep(_POLL)
            content = await asyncio.to_thread(self._read)
            # Half a save can be a valid policy with fewer stages, so wait until two reads agree.
            if content == previous != self._content:
                self._content = content
                await self._reload(content)
            previous = content

    async def close(self) -> None:
        await self._pools.close()

    def _read(self) -> bytes | None:
        try:
            return self._source.read()
        except PolicyError:
            return None

    def _build(self, content: bytes | None) -> Runtime:
        return self._pools.build(self._source.load() if content is None else self._source.parse(content))

    async def _reload(self, content: bytes | None) -> None:
        result = "error"
        try:
            self.current = await asyncio.to_thread(self._build, content)
        except PolicyError as error:
            log.warning("policy_reload_failed", problems=str(error).splitlines(), kept="the previous policy")
        except Exception as error:
            log.crash("policy_reload_failed", error, kept="the previous policy")
        else:
            result = "ok"
            log.info("policy_reloaded", file=str(self._source.path))
        self._metrics.reloads(result).inc()
        self._metrics.policy_valid.set(result == "ok")
