"""The benchmark gives no figure for a gateway whose guards did not fire."""

import subprocess
import sys
from dataclasses import replace

import orjson
import pytest

from benchmarks import checks, dialects, probes
from benchmarks.checks import Guard, Invalid
from benchmarks.load import body_of, encode, send, take_turns
from benchmarks.peers.peer import Peer
from benchmarks.rig import Rig, policy
from benchmarks.servers import HERE, serving_mock
from benchmarks.workloads import DOMAIN, WORKLOADS, prose


@pytest.fixture(scope="module")
def mock():
    with serving_mock() as server:
        yield server


@pytest.fixture(scope="module")
def unguarded(mock, tmp_path_factory):
    with Rig(mock, tmp_path_factory.mktemp("bench")).handrail(policy() | {"stages": []}) as server:
        yield server


@pytest.mark.parametrize("guard", Guard.ALL)
@pytest.mark.parametrize("workload", ["small", "burst", "history"])
async def test_a_guard_that_did_not_fire_ends_the_run(unguarded, workload, guard):
    with pytest.raises(Invalid, match=f"A guard of Handrail did not fire: {guard.name}"):
        await send(replace(unguarded, guards=guard), encode(WORKLOADS[workload].times(0)), connections=1)


@pytest.mark.parametrize(
    ("probe", "complaint"),
    [
        (probes.require_masked_replies, "did not mask an address"),
        (probes.require_fallback, "did not fall back"),
        (probes.require_call_limit, "did not end a run after 200 calls"),
    ],
)
async def test_a_probe_notices_a_missing_guard(unguarded, probe, complaint):
    with pytest.raises(Invalid, match=complaint):
        await probe(unguarded)


@pytest.mark.parametrize(
    ("earlier", "last", "shown"),
    [
        ("Hello.", "Hello.", Guard.MASKS),
        (f"I am ann@{DOMAIN}", "Hello.", Guard.MASKS_LAST),
        ("Hello.", f"I am ann@{DOMAIN}", Guard.NONE),
        ("Hello.", "I am [REDACTED], on 415-555-0132, card [REDACTED]", Guard.NONE),
        ("Hello.", "I am [REDACTED], on [REDACTED], card 4111111111111111", Guard.NONE),
    ],
)
async def test_the_mock_tells_where_a_value_reached_it(mock, earlier, last, shown):
    body = body_of({"messages": [{"role": "user", "content": text} for text in (earlier, last)]})
    assert (await send(mock, [[body]], connections=1)).guards == shown


@pytest.mark.parametrize("wire", dialects.PATHS)
def test_only_a_whole_answer_counts(wire):
    text = prose(1000)
    whole, frames = orjson.dumps(dialects.reply(wire, "id", text, None)), list(dialects.frames(wire, "id", text, None))
    assert checks.text_of(200, whole) == checks.text_of(200, b"".join(frames)) == text
    for status, reply in [(502, whole), (200, orjson.dumps({"error": text})), (200, b"".join(frames[:-2]))]:
        with pytest.raises(Invalid, match="Unexpected reply"):
            checks.text_of(status, reply)


def test_a_peer_may_not_do_more_than_its_description_says(mock):
    peer = Peer(Rig.handrail, {"burst": Guard.MASKS})
    peer.require_as_described(mock, "burst", Guard.MASKS)
    with pytest.raises(Invalid, match=r"does more on `burst` than its description says: FILTERS"):
        peer.require_as_described(mock, "burst", Guard.MASKS | Guard.FILTERS)


async def test_a_slow_server_gets_fewer_requests_but_keeps_every_connection_busy(mock):
    servers = mock, replace(mock, share=0.1, seconds_for_a_workload=0)
    results = await take_turns(servers, replace(WORKLOADS["small"], conversations=20))
    assert [[len(each.latencies) for each in rounds] for rounds in results] == [[20, 20, 20], [16]]


@pytest.mark.slow
def test_a_tiny_run_prints_its_table():
    command = [sys.executable, "-m", "benchmarks.run", "cpu", "--workloads", "small", "burst", "--share", "0.002"]
    run = subprocess.run(command, cwd=HERE.parent, capture_output=True, text=True)
    assert run.stderr == ""
    assert [line.split()[1] for line in run.stdout.splitlines() if line.startswith("| `")] == ["`small`", "`burst`"]
    assert run.returncode == (0 if "Targets missed: none" in run.stdout else 1)
