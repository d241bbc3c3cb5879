"""Long conversations, and a model that tells a helper's calls from the agent's."""

from itertools import pairwise

from handrail.testing import Say, assistant, result, system, tool_use, user

TASK = "Migrate the billing service."
HELPER = "helper"


def steps(count, start=0, size=1):
    uses = [tool_use("read", page=number) for number in range(start, start + count)]
    return [
        message
        for number, use in enumerate(uses, start)
        for message in (assistant(None, use), result(use.id, f"<page {number}>" + " text" * size))
    ]


def agent_history(count, size=1):
    return [system("Be careful."), user(TASK), *steps(count, size=size)]


def chat_history(count):
    turns = ((user(f"<question {number}>"), assistant(f"<answer {number}>")) for number in range(count))
    return [system("Be careful."), *(message for turn in turns for message in turn)]


def working(turns, helper=None):
    """Calls a tool `turns` times, then stops. As the helper, it writes numbered summaries."""
    made = {"calls": 0, "summaries": 0}

    def reply(seen):
        if seen.body["model"] == HELPER:
            made["summaries"] += 1
            return helper(seen) if helper else f"<summary {made['summaries']}>"
        made["calls"] += 1
        return Say(calls=[tool_use("read", page=made["calls"])]) if made["calls"] <= turns else "Done."

    return reply


def helper_calls(upstream):
    return [seen for seen in upstream.seen if seen.body["model"] == HELPER]


def model_calls(upstream):
    return [seen for seen in upstream.seen if seen.body["model"] != HELPER]


def cuts_among(calls):
    """How often a request's history did not begin with all of the one before."""
    histories = [seen.body.get("messages") or seen.body["input"] for seen in calls]
    return sum(later[: len(earlier)] != earlier for earlier, later in pairwise(histories))
