"""Keeps the policy in step with its file.

The file is polled by content, which sees an editor's rename and Kubernetes' swap of a symlink alike.
The files that it names can be large, so they are polled by their stamps.
"""

import asyncio
import time
from contextlib import suppress

from handrail.policy.access import Access
from handrail.policy.files import Stamps, stamp_of
from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.policy.runtime import Runtime, SharedResources
from handrail.policy.stage_names import StageNames
from handrail.store.base import StoreDown
from handrail.telemetry import log

_POLL = 0.2


class LivePolicy:
    def __init__(self, source: Source, shared: SharedResources) -> None:
        self._source = source
        self._shared = shared
        self._content: bytes | None = source.read()
        self.current = self._build(self._content)
        self._access = Access.of(self.current.policy)
        self._names = StageNames()
        self._has_stored_names = False
        self._has_served = False
        self.name = source.name
        self.loaded_at = time.time()
        self.error: str | None = None  # Why the file is not the policy in force.

    def for_request(self) -> Runtime:
        self._has_served = True
        return self.current

    async def start(self) -> None:
        self.current = await self._with_stored_names(self.current)
        self._shared.put_in_force(self.current)

    async def watch(self) -> None:
        previous = self._content, dict(self._source.files)
        while True:
            await asyncio.sleep(_POLL)
            state = await asyncio.to_thread(self._read)
            # Half a save can be a valid policy with fewer stages, so wait until two reads agree.
            if state == previous != (self._content, self._source.files):
                self._content = state[0]
                await self._reload(self._content)
            previous = state
            await self._keep_names()

    async def close(self) -> None:
        await self._shared.close()

    async def _with_stored_names(self, runtime: Runtime) -> Runtime:
        try:
            policy = await self._names.restored(runtime.policy, runtime.sessions.store)
            self._has_stored_names = True
        except StoreDown:
            policy, self._has_stored_names = self._names.restored_from_memory(runtime.policy), False
        return runtime if policy is runtime.policy else self._shared.build(policy)

    async def _keep_names(self) -> None:
        if not self._has_stored_names:
            self.current = self._access.applied_to(await self._with_stored_names(self.current))
        elif self._has_served:
            self._has_served = False
            with suppress(StoreDown):
                await self._names.renew(self.current.sessions.store)

    def _read(self) -> tuple[bytes | None, Stamps]:
        stamps = {path: stamp_of(path) for path in self._source.files}
        try:
            return self._source.read(), stamps
        except PolicyError:
            return None, {}

    def _build(self, content: bytes | None) -> Runtime:
        self._source.files.clear()
        policy = self._source.load() if content is None else self._source.parse(content)
        for warning in policy.warnings:
            log.warning("policy_warning", warning=warning)
        self._source.prepare(policy)
        runtime = self._shared.build(policy)
        if runtime.audit:
            runtime.audit.write("policy", {"policy": policy.digest, "file": self._source.name})
        return runtime

    async def _reload(self, content: bytes | None) -> None:
        try:
            runtime = await self._with_stored_names(await asyncio.to_thread(self._build, content))
            if runtime.options.requires_key:  # Or a key that was revoked there would work for a moment.
                await runtime.stored_keys.refresh()
            self.current = runtime
        except Exception as error:
            await self._apply_key_changes(content)
            if isinstance(error, PolicyError):
                self.error = str(error)
                log.warning("policy_reload_failed", problems=str(error).splitlines(), kept="the previous policy")
            else:
                self.error = f"It could not be built ({type(error).__name__}); see the log."
                log.crash("policy_reload_failed", error, kept="the previous policy")
        else:
            self._access = Access.of(self.current.policy)
            self._shared.put_in_force(self.current)
            self.error, self.loaded_at = None, time.time()
            log.info("policy_reloaded", file=str(self._source.path))
        self._shared.metrics.reloads("error" if self.error else "ok").inc()
        self._shared.metrics.policy_valid.set(not self.error)

    async def _apply_key_changes(self, content: bytes | None) -> None:
        """Applies an invalid file's changes to keys, so that a mistake elsewhere cannot keep a revoked key alive."""
        before = self._access
        self._access = await asyncio.to_thread(before.after, content or b"")
        if self._access != before:
            self.current = self._access.applied_to(self.current)
            names = [name for name, key in self._access.keys.items() if key != before.keys[name]]
            admins = [name for name, key in self._access.admins.items() if key != before.admins[name]]
            is_changed = self._access.admin_key != before.admin_key
            log.warning("policy_keys_changed", keys=names, admins=admins, admin_key=is_changed)
