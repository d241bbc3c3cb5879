"""Which server has a key: the only one, the master that the sentinels name, or a cluster's master for its slot.

redis-py's own Sentinel and Cluster clients look for servers one at a time while commands wait, so that one hung
server stalls requests that do not need it. Here the map is kept up to date in the background.
"""

import asyncio
import random
from collections.abc import Iterable, Sequence
from time import monotonic
from typing import Any, NamedTuple

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from handrail.store.address import Address, Host
from handrail.store.base import StoreDown
from handrail.store.causes import code_of, unavailable
from handrail.store.node import Node, Step, command
from handrail.store.timeout import TIMEOUT

_POLL = 0.5
_HEAD_START = 0.1  # How long one source of the map has before the next is asked too.
_EVERY_SLOT = range(REDIS_CLUSTER_HASH_SLOTS)
# These say that nothing was done, so the step can be sent again. ASK is waited out, not followed: a script finds
# its keys as it runs, and while their slot is being moved, neither node has all of them.
_REDIRECTS = {"single": (), "sentinel": ("READONLY",), "cluster": ("MOVED", "ASK", "TRYAGAIN")}


class _Shard(NamedTuple):
    slots: range
    master: Host
    replicas: Sequence[Host] = ()


class Topology:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._kind = address.kind
        self._shards = [_Shard(_EVERY_SLOT, address.hosts[0])] if address.kind == "single" else []
        self._seeds = list(address.hosts)
        self._nodes: dict[Host, Node] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._poller: asyncio.Task[None] | None = None
        self._search: asyncio.Task[str] | None = None

    async def run(self, key: str, step: Step) -> Any:
        """Runs a step on the master of `key`. All of the step's keys must have the hash tag of `key`."""
        await self._ensure_map()
        deadline = None
        while True:
            try:
                return await self._master_of(key).run(step)
            except StoreDown as error:
                code = code_of(error.__cause__ or error)
                if code == "MOVED" and self._kind == "single":  # The URL named a cluster's node.
                    self._kind = "cluster"
                if code not in _REDIRECTS[self._kind] or (deadline and monotonic() > deadline):
                    raise
            if deadline:
                await asyncio.sleep(0.02)
            deadline = deadline or monotonic() + TIMEOUT / 4
            await asyncio.wait([self._start_search()], timeout=TIMEOUT / 4 + _HEAD_START)

    async def one_for_each_master(self, keys: Iterable[str]) -> list[str]:
        await self._ensure_map()
        masters, chosen = {shard.master for shard in self._shards}, {}
        for key in keys:
            chosen[self._master_of(key).host] = key
            if len(chosen) == len(masters):
                break
        return list(chosen.values())

    async def close(self) -> None:
        for task in filter(None, (self._poller, self._search)):
            task.cancel()
        nodes, self._nodes = self._nodes, {}
        await asyncio.gather(*self._tasks, *(node.close() for node in nodes.values()), return_exceptions=True)

    def _master_of(self, key: str) -> Node:
        slot = key_slot(key.encode())
        for shard in self._shards:
            if slot in shard.slots:
                return self._node(shard.master)
        raise unavailable("the cluster has a slot with no master")

    def _node(self, host: Host) -> Node:
        if host not in self._nodes:
            address = self._address
            is_sentinel = self._kind == "sentinel" and host in self._seeds
            options = address.sentinel_options if is_sentinel else address.options
            label = "" if self._kind == "single" else f"{'sentinel' if is_sentinel else 'node'} {host[0]}:{host[1]}: "
            self._nodes[host] = Node(host, address.tls, options, label)
        return self._nodes[host]

    async def _ensure_map(self) -> None:
        if not self._shards and (failure := await asyncio.shield(self._start_search())):
            raise StoreDown(failure)

    def _start_search(self) -> asyncio.Task[str]:
        """The search for the map that is under way, or else a new one. All callers share it."""
        self._poller = self._poller or self._track(asyncio.create_task(self._poll()))
        if not self._search or self._search.done():
            self._search = self._track(asyncio.create_task(self._find_map()))
        return self._search

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL)
            self._start_search()

    async def _find_map(self) -> str:
        """Adopts the first map that a server gives. If none does, returns the reason."""
        sources = self._seeds
        if self._kind == "cluster":  # In a new order each time, as one node's view may be out of date.
            sources = random.sample(list(known := self._known_hosts()), len(known))
        head_start = min(_HEAD_START, TIMEOUT / 4 / len(sources))
        waiting, failure = list(sources), ""
        asked: dict[asyncio.Task[list[_Shard] | str], Host] = {}
        while waiting or asked:
            if waiting:
                host = waiting.pop(0)
                asked[self._track(asyncio.create_task(self._map_from(self._node(host))))] = host
            done, _ = await asyncio.wait(
                asked, timeout=head_start if waiting else None, return_when=asyncio.FIRST_COMPLETED
            )
            for task in done:
                host, answer = asked.pop(task), task.result()
                if not isinstance(answer, str):
                    self._seeds.sort(key=lambda seed: seed != host)  # Keep to one sentinel, as they learn apart.
                    self._adopt(answer)
                    return ""
                failure = failure or answer
        return failure

    async def _map_from(self, source: Node) -> list[_Shard] | str:
        try:
            return await (self._from_sentinel if self._kind == "sentinel" else self._from_cluster)(source)
        except StoreDown as error:
            return str(error)

    async def _from_sentinel(self, sentinel: Node) -> list[_Shard]:
        flat = await sentinel.run(command("SENTINEL", "MASTER", self._address.service))
        state = dict(zip(flat[::2], flat[1::2], strict=True))
        if b"s_down" in state[b"flags"]:  # It may be this sentinel that is cut off.
            raise unavailable("the sentinels say that the master is down")
        return [_Shard(_EVERY_SLOT, (state[b"ip"].decode(), int(state[b"port"])))]

    async def _from_cluster(self, node: Node) -> list[_Shard]:
        shards = []
        for first, last, *servers in await node.run(command("CLUSTER", "SLOTS")):
            master, *replicas = ((name.decode() if name else node.host[0], port) for name, port, *_ in servers)
            shards.append(_Shard(range(first, last + 1), master, replicas))
        if not shards:
            raise unavailable("the cluster has no slots assigned")
        return shards

    def _adopt(self, shards: list[_Shard]) -> None:
        self._shards = shards
        for shard in shards:
            self._node(shard.master)  # With a heartbeat each, masters that hang together cost a request one wait.
        for host in self._nodes.keys() - self._known_hosts():
            self._track(asyncio.create_task(self._nodes.pop(host).close()))

    def _known_hosts(self) -> set[Host]:
        return {*self._seeds, *(host for shard in self._shards for host in (shard.master, *shard.replicas))}

    def _track(self, task: asyncio.Task[Any]) -> asyncio.Task[Any]:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
