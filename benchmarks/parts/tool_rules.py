"""What `tool_rules` adds to `agent` when a CEL condition reads every call's arguments. The target is 25%."""

from benchmarks import dialects
from benchmarks.checks import Invalid
from benchmarks.load import body_of, client_of, exchange, take_turns
from benchmarks.report import heading, row
from benchmarks.rig import Rig, policy
from benchmarks.servers import Server
from benchmarks.workloads import DOMAIN, TOOL_WORKLOADS

_MOST_ADDED = 0.25
_ROUNDS = 7  # The difference is small beside the noise.
_STAGE = {
    "use": "tool_rules",
    "rules": [
        {"tools": ["delete_*", "drop_*"]},
        {"tools": ["search"], "when": 'args.query.contains("refused")', "action": "deny"},
    ],
}


async def _refuses(server: Server, dialect: str) -> bool:
    question = {"next_call": "call_refused", "messages": [{"role": "user", "content": f"I am ann@{DOMAIN}."}]}
    async with client_of(server) as client:
        return (await exchange(client, body_of(question, dialect), dialect)).status == 403


async def measure(rig: Rig) -> None:
    heading("Workload", "Dialect", "Without, CPU ms", "With `tool_rules`, CPU ms", "Added")
    with_rules = policy()
    with_rules["stages"].append(_STAGE)
    with rig.handrail() as without, rig.handrail(with_rules) as ruled:
        for name, workload in TOOL_WORKLOADS.items():
            for dialect in dialects.PATHS:
                if await _refuses(without, dialect) or not await _refuses(ruled, dialect):
                    raise Invalid("The call must be refused with the rule, and only with it.")
                results = await take_turns((without, ruled), workload.times(rig.share), dialect, _ROUNDS)
                before, after = (each.cpu_milliseconds() for each in results)
                row(f"`{name}`", dialect, before, after, f"{after / before - 1:.0%}")
                rig.targets.at_most(_MOST_ADDED, after / before - 1, f"the share added to `{name}` in {dialect}")
