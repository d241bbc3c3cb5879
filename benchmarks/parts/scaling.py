"""CPU time for a request as one thing grows tenfold, twice. A step may cost about ten times as much: at most 12."""

import random
import secrets
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from typing import Any

from benchmarks.load import take_turns
from benchmarks.report import heading, row
from benchmarks.rig import Rig, policy, stage_of
from benchmarks.servers import Server
from benchmarks.workloads import WORDS, WORKLOADS, Conversation, Workload, long_history, long_prose, long_stream

_MOST_FOR_A_STEP = 12
# Three sizes, since the fixed cost of a request would hide quadratic growth in the first step.
_FACTORS = (1, 10, 100)
_REQUESTS = (40, 6, 1)


def _near_misses(size: int) -> Conversation:
    """One message of numbers that all differ, and look a little like phone numbers."""
    for body in long_prose(1000):
        body["messages"][-1]["content"] += "".join(f",+1{random.randrange(10**6, 10**7)}" for _ in range(size // 10))
        yield body


def _parallel_calls(count: int) -> Conversation:
    """One batch of calls, with its results in the opposite order."""
    for body in long_prose(1000):
        ids = [f"call_{secrets.token_hex(12)}" for _ in range(count)]
        calls = [{"id": id, "type": "function", "function": {"name": "read", "arguments": "{}"}} for id in ids]
        body["messages"].append({"role": "assistant", "content": None, "tool_calls": calls})
        body["messages"] += [{"role": "tool", "tool_call_id": id, "content": "Done."} for id in reversed(ids)]
        yield body


_GROWING: dict[str, tuple[Callable[[int], Conversation], int]] = {
    "Bytes in one message": (long_prose, 50_000),
    "Chunks in a stream": (long_stream, 200),
    "Bytes of history, 60 messages to 100 KB": (long_history, 50_000),
    "Bytes of numbers": (_near_misses, 10_000),
}
_TERMS = 100


def _policy_with_terms(count: int) -> dict[str, Any]:
    """Each term starts with a word that replies use, so that the filter has to hold text back."""
    content = policy()
    stage = stage_of(content, "response_filter")
    stage["terms"] += [f"{random.choice(WORDS)} {secrets.token_hex(4)}" for _ in range(count - len(stage["terms"]))]
    return content


def _report(rig: Rig, what: str, size: int, costs: list[float]) -> None:
    steps = [larger / smaller for smaller, larger in pairwise(costs)]
    row(what, f"{size:,}", *costs, *steps)
    rig.targets.at_most(_MOST_FOR_A_STEP, max(steps), f"the cost of ten times the {what.partition(',')[0].lower()}")


async def _grow(rig: Rig, handrail: Server, what: str, conversation: Callable[[int], Conversation], size: int) -> None:
    costs = []
    for factor, requests in zip(_FACTORS, _REQUESTS, strict=True):
        workload = Workload(partial(conversation, size * factor), requests, connections=1)
        (result,) = await take_turns([handrail], workload.times(rig.share))
        costs.append(result.cpu_milliseconds())
    _report(rig, what, size, costs)


async def measure(rig: Rig) -> None:
    heading("What grows", "From", *(f"×{factor}, CPU ms" for factor in _FACTORS), "First step", "Second step")
    with rig.handrail() as handrail:
        for what, (conversation, size) in _GROWING.items():
            await _grow(rig, handrail, what, conversation, size)
    content = policy()
    content["stages"].append({"use": "loop_guard"})
    with rig.handrail(content) as handrail:
        await _grow(rig, handrail, "Parallel calls in a history, under `loop_guard`", _parallel_calls, 100)
    with ExitStack() as stack:
        servers = [stack.enter_context(rig.handrail(_policy_with_terms(_TERMS * factor))) for factor in _FACTORS]
        results = await take_turns(servers, WORKLOADS["burst"].times(rig.share / 4))
        _report(rig, "Terms in the filter, on `burst`", _TERMS, [each.cpu_milliseconds() for each in results])
