"""What is done to the fleet. Each fault returns once it has been mended."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from benchmarks.drill.fleet import Fleet, Server, Stuck, until
from benchmarks.drill.gauges import metric, until_ready
from benchmarks.drill.policy import DRAIN_TIMEOUT

_DOWN_SECONDS = 3
_DATABASE_DOWN_SECONDS = 10  # Long enough for several batches to wait.


async def reload_policy(fleet: Fleet) -> None:
    """A save with a typo, which must change nothing, and then a good one."""
    for mistakes, valid in (({"stagse": []}, 0), ({}, 1)):
        fleet.save_policy(**mistakes)
        try:
            async with asyncio.timeout(30):
                while {await metric(each, "handrail_policy_valid") for each in fleet.replicas} != {valid}:
                    await asyncio.sleep(0.1)
        except TimeoutError:
            raise Stuck("a replica did not read the saved policy") from None


async def kill_one_server(fleet: Fleet) -> None:
    await _kill_for_a_while(fleet.upstreams[0])


async def kill_upstream(fleet: Fleet) -> None:
    await _kill_for_a_while(*fleet.upstreams[:2])


async def kill_redis(fleet: Fleet) -> None:
    await _kill_for_a_while(fleet.redis)
    for replica in fleet.replicas:
        await until_ready(replica)


async def kill_workers(fleet: Fleet) -> None:
    """Each of the first replica's, once the one before it has been replaced."""
    replica = fleet.replicas[0]
    workers = replica.workers()
    for worker in workers:
        replica.killed_at.append(time.time())
        worker.kill()
        await asyncio.sleep(_DOWN_SECONDS)
        await until(lambda: len(replica.workers()) == len(workers), "a worker to be replaced")


async def kill_replica(fleet: Fleet) -> None:
    """Always the second, so that the first shows what a whole run does to memory."""
    replica = fleet.replicas[1]
    replica.in_rotation = False
    await _kill_for_a_while(replica)
    await until_ready(replica)


async def drain_replica(fleet: Fleet) -> None:
    replica = fleet.replicas[1]
    assert replica.process
    replica.in_rotation = False
    await asyncio.sleep(1)  # As Kubernetes' preStop does.
    replica.process.terminate()
    await until(replica.has_ended, "the replica to end after SIGTERM", DRAIN_TIMEOUT + 10)
    await replica.start()
    await until_ready(replica)


async def stop_database(fleet: Fleet) -> None:
    """It is stopped as by a crash, with transactions open."""
    assert fleet.postgresql
    await asyncio.to_thread(fleet.postgresql.stop)
    await asyncio.sleep(_DATABASE_DOWN_SECONDS)
    await asyncio.to_thread(fleet.postgresql.start)


async def _kill_for_a_while(*servers: Server) -> None:
    for server in servers:
        server.kill()
    await asyncio.sleep(_DOWN_SECONDS)
    await asyncio.gather(*(server.start() for server in servers))


def faults_for(fleet: Fleet) -> list[Callable[[Fleet], Awaitable[None]]]:
    kill_store = kill_redis if fleet.has_redis else kill_workers
    faults = [reload_policy, kill_one_server, kill_upstream, kill_store, kill_replica, drain_replica]
    return [*faults, stop_database] if fleet.postgresql else faults
