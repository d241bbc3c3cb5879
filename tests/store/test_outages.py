"""What the Redis store does when its servers refuse, hang, die or change places."""

import asyncio
import re
import time
from contextlib import closing, suppress

import pytest
from redis.crc import key_slot

from handrail.store import node
from handrail.store import timeout as timeout
from handrail.store.base import Charge, SessionPosition, StoreDown
from tests.store.deployments import Sentinels
from tests.support.gateway import eventually
from tests.support.redis_server import RedisServer, free_port


async def charge(store, scope="me"):
    entry = await store.load_session(scope, SessionPosition("s", "r", {}, {}), None, Charge("calls"), 60)
    return entry.position.session_tallies["calls"]


async def once_back(ask):
    async with asyncio.timeout(60):
        while True:
            with suppress(StoreDown):
                return await ask()
            await asyncio.sleep(0.02)


async def assert_down(store, cause):
    for ask in (lambda: charge(store), lambda: store.put("me", {"a": b"hunter"}, 60), store.ping):
        with pytest.raises(StoreDown, match=cause) as raised:
            await ask()
        assert "hunter" not in str(raised.value)


def fails_without_waiting(coroutine):
    with closing(coroutine), pytest.raises(StoreDown):
        coroutine.send(None)
    return True


@pytest.fixture
def impatient(monkeypatch):
    for module in (node, timeout):
        monkeypatch.setattr(module, "TIMEOUT", 0.3)


@pytest.mark.parametrize(
    ("written", "instead", "cause"),
    [
        ("hunter2", "hunter9", "refuses the user name or password"),
        ("//.*@", "//", "needs a password"),
        ("ssl_ca_certs=[^&]*", "", "certificate is not accepted: self.signed"),
        ("@127.0.0.1(:\\d+)(,[^/?]*)?", "@localhost\\1", "certificate is not accepted: Hostname mismatch"),
        ("&ssl_certfile.*", "", "ssl_certfile"),
        ("rediss(.*?)(ssl_|$).*", "redis\\1", "may want rediss://"),
    ],
)
async def test_a_wrong_password_or_certificate_is_named(connect, deployment, written, instead, cause):
    await assert_down(connect(re.sub(written, instead, deployment.url)), cause)


@pytest.mark.slow
async def test_a_url_for_another_topology_works_or_says_what_to_write(connect, single, sentinels, cluster):
    await assert_down(connect(sentinels.url.replace("hunter3", "x")), "sentinel 127.* refuses the user name")
    await assert_down(connect(sentinels.url.replace("/main/", "/other/")), "no master of that name")
    await assert_down(
        connect(single.url.replace("ann:", ":").replace("s:", "s+cluster:", 1).replace("/2?", "?")), "not a cluster"
    )
    cluster.empty()
    plain = re.sub(r"\+cluster(.*),[^?]*", r"\1", cluster.url)
    await assert_down(connect(plain.replace("?", "/1?")), r"write redis\+cluster://")
    store = connect(plain)
    assert [await charge(store, cluster.tag_on(position)) for position in range(3)] == [1, 1, 1]


async def test_verification_can_be_switched_off(connect, single):
    assert await connect(re.sub("ssl_ca_certs=[^&]*", "ssl_cert_reqs=none", single.url)).fields("none") == {}


async def test_a_replica_or_a_full_server_is_down_until_it_takes_writes(connect, redis_server):
    store, client = connect(redis_server.url), redis_server.client
    assert await charge(store) == 1
    before = {each["id"] for each in client.client_list()} - {str(client.client_id())}
    client.replicaof("127.0.0.1", free_port())
    await assert_down(store, "read-only replica")
    eventually(lambda: before - {each["id"] for each in client.client_list()})  # So its name is looked up again.
    client.replicaof("NO", "ONE")
    client.config_set("maxmemory", 1)
    await assert_down(store, "out of memory")
    client.config_set("maxmemory", 0)
    assert await charge(store) == 2


async def test_a_server_that_is_loading_says_so(connect, tmp_path, monkeypatch):
    server = RedisServer(tmp_path, "key-load-delay 20000", "loading-process-events-interval-bytes 1024")
    try:
        server.client.config_set("rdbcompression", "no")
        server.client.mset({str(number): "x" * 1100 for number in range(2000)})
        server.client.save()
        server.stop()
        monkeypatch.setattr(server, "_answers", lambda: True)
        server.start()
        store = connect(server.url)
        while "cannot be connected" in str((await asyncio.gather(store.ping(), return_exceptions=True))[0]):
            await asyncio.sleep(0.01)
        await assert_down(store, "still loading")
    finally:
        server.stop()


async def test_connections_from_before_a_restart_cost_nothing(connect, redis_server):
    store = connect(redis_server.url)
    await asyncio.gather(*(charge(store) for _ in range(20)))
    redis_server.stop()
    redis_server.start()
    await asyncio.sleep(0.01)
    assert sorted(await asyncio.gather(*(charge(store) for _ in range(20)))) == list(range(1, 21))


async def test_a_hang_is_waited_for_once_and_no_charge_is_sent_twice(connect, redis_server, impatient):
    store = connect(redis_server.url)
    await once_back(lambda: charge(store))
    with redis_server.hung():
        answers = await asyncio.gather(*(charge(store, str(number)) for number in range(1000)), return_exceptions=True)
        assert {str(answer) for answer in answers} == {"the Redis store is unavailable (it does not answer)"}
        assert fails_without_waiting(charge(store)) and fails_without_waiting(store.fields("any"))
    assert await once_back(lambda: charge(store, "0")) == 2  # The first was taken, though its answer never came.


async def test_a_blocked_loop_and_a_long_queue_are_no_outage(connect, redis_server, impatient):
    store = connect(redis_server.url)
    charges = asyncio.gather(*(charge(store) for _ in range(1000)))
    for _ in range(3):
        await asyncio.sleep(0)
        time.sleep(0.35)
    assert sorted(await charges) == list(range(1, 1001))


@pytest.mark.slow
async def test_a_hung_sentinel_costs_nothing(connect, sentinels):
    sentinels.empty()
    with sentinels.sentinels[0].hung():
        assert await charge(connect(sentinels.url)) == 1


@pytest.mark.slow
async def test_the_store_follows_a_failover(connect, tmp_path):
    with closing(Sentinels(tmp_path, replicated=True)) as deployment:
        (master,), (first, second), store = deployment.masters, deployment.sentinels, connect(deployment.url)
        first.stop()
        assert await charge(store) == 1
        eventually(lambda: deployment.replica.client.info("keyspace"))
        eventually(lambda: any(each["master-link-status"] == "ok" for each in second.client.sentinel_slaves("main")))
        master.stop()
        await assert_down(store, "cannot be connected to|closed the connection")
        second.client.sentinel_failover("main")
        assert await once_back(lambda: charge(store)) == 2


@pytest.mark.slow
async def test_a_cluster_serves_other_callers_while_a_node_hangs_and_heals_when_it_restarts(connect, cluster):
    cluster.empty()
    store, lost, spared = connect(cluster.url), cluster.tag_on(0), cluster.tag_on(2)
    await charge(store, lost)
    with cluster.masters[0].hung():
        with pytest.raises(StoreDown, match=f"node {cluster.masters[0].host}: it does not answer"):
            await store.ping()
        assert [await charge(store, spared), await charge(connect(cluster.url), spared)] == [1, 2]
        cluster.masters[0].stop()
    cluster.masters[0].start()
    assert await once_back(lambda: charge(store, lost)) == 1
    eventually(cluster.is_up)


@pytest.mark.slow
async def test_a_count_stays_exact_while_its_slot_moves(connect, cluster):
    cluster.empty()
    store, tag = connect(cluster.url), "moving"
    slot = key_slot(tag.encode())
    await charge(store, tag)
    source, target, _ = sorted((each.client for each in cluster.masters), key=lambda client: -client.dbsize())
    ids = [client.execute_command("CLUSTER", "MYID") for client in (source, target)]
    target.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", ids[0])
    source.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", ids[1])
    with pytest.raises(StoreDown, match="moving a slot"):
        await charge(store, tag)
    to = target.get_connection_kwargs()
    source.migrate(to["host"], to["port"], source.keys(), 0, 5000, auth=to["password"])
    for client in (target, *(each.client for each in cluster.masters)):
        client.execute_command("CLUSTER", "SETSLOT", slot, "NODE", ids[1])
    assert await charge(store, tag) == 2
