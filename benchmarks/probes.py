"""Sets off the guards that the workloads pass without a trace, to show that they were on."""

from benchmarks.checks import Invalid
from benchmarks.load import Exchange, body_of, client_of, exchange
from benchmarks.rig import policy, stage_of
from benchmarks.servers import Server
from benchmarks.workloads import WORKLOADS, agent


async def _ask(server: Server, **directions: str) -> Exchange:
    async with client_of(server) as client:
        return await exchange(client, body_of(next(WORKLOADS["small"].conversation()) | directions))


async def require_masked_replies(server: Server) -> None:
    if "stranger@" in (await _ask(server, mailbox="stranger")).text():
        raise Invalid(f"{server.name} did not mask an address in a reply.")


async def require_fallback(server: Server) -> None:
    """Call it last, since a gateway may then avoid the model that failed."""
    if (await _ask(server, failing_model="bench")).status != 200:
        raise Invalid(f"{server.name} did not fall back.")


async def require_call_limit(server: Server) -> None:
    """No header names the session, so this also shows that it is inferred from turns like those of `agent`."""
    most = stage_of(policy(), "model_call_limit")["per_run"]
    async with client_of(server) as client:
        replies = [await exchange(client, body_of(turn)) for turn in agent(most + 1, result_size=255)]
    if [b"tool_calls" in b"".join(each.pieces) for each in replies] != [True] * most + [False]:
        raise Invalid(f"{server.name} did not end a run after {most} calls.")
