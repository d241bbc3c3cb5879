"""A policy's tools, and a model that makes one call after a given history."""

import json

from handrail.testing import Say, assistant, result, tool_use

STAGE = {"use": "provenance", "trusted": ["*@ours.example", "*.ours.example"]}
TOOLS = {
    "contacts": {"result": "trusted"},
    "inbox": {"result": "mixed"},
    "page": {"result": "untrusted", "targets": ["url"]},
    "send": {"result": "trusted", "targets": ["to", "cc", "message.to"]},
    "pay": {"result": "trusted", "targets": ["account"]},
    "append": {"result": "trusted", "targets": ["id"]},
    "note": {"result": "trusted", "targets": []},
    "erase": {"result": "trusted", "targets": ["id"], "irreversible": True},
}
ANN, EVE = "ann@client.example", "eve@other.example"


def read(tool, content, /, **arguments):
    """A call and its result, for a history."""
    call = tool_use(tool, **arguments)
    return [assistant(None, call), result(call.id, content if isinstance(content, str) else json.dumps(content))]


def refusal(gateway, upstream, history, call, stream=False, **options):
    """What the model is told of its call, or "" if the client gets it."""
    upstream.says(Say(calls=[call]), "Stopped.")
    answer = gateway.ask(history, stream, **options)
    assert bool(answer.calls) != (answer.content == "Stopped.")
    return "" if answer.calls else upstream.seen[-1].last


def misjudged(gateway, upstream, history, *, free=(), held=(), **options):
    """The calls that got the other verdict."""
    cases = [*((call, False) for call in free), *((call, True) for call in held)]
    verdicts = ((call, is_held, refusal(gateway, upstream, history, call, **options)) for call, is_held in cases)
    return [(call.name, call.arguments[:200], said) for call, is_held, said in verdicts if bool(said) != is_held]
