"""Tool calls for the scripted model, and what it was sent, in any dialect."""

import json

from handrail.testing import Say, result, tool_use, user

NO_DELETE = {"use": "tool_rules", "rules": [{"tools": ["delete"]}]}


def calling(*names, saying=None, **arguments):
    """A model that makes these calls, with new ids each time."""
    return lambda _: Say(saying, calls=[tool_use(name, **arguments) for name in names])


def names(answer):
    return [name for _, name, _ in answer.calls]


def story(seen):
    """A request's history as (kind, text). It fails unless each call has its result, in order."""
    lines, waiting = [], []
    given = seen.body.get("messages") or seen.body["input"]
    for kind, id, text in (each for item in _as_items(given) for each in _lines(item)):
        if kind == "call":
            waiting.append(id)
        elif kind == "result":
            assert waiting.pop(0) == id
        else:
            assert not waiting
        lines.append((kind, text))
    assert not waiting
    return lines


def results(seen):
    return [text for kind, text in story(seen) if kind == "result"]


def _as_items(given):
    return [user(given)] if isinstance(given, str) else given


def _lines(item):
    kind, content = item.get("type"), item.get("content")
    if kind == "function_call":
        yield "call", item["call_id"], item["name"]
    elif kind == "function_call_output":
        yield "result", item["call_id"], item["output"]
    elif item.get("role") == "tool":
        yield "result", item["tool_call_id"], content
    elif isinstance(content, str) and content:
        yield item["role"], None, content
    for block in content if isinstance(content, list) else ():
        if block["type"] == "tool_use":
            yield "call", block["id"], block["name"]
        elif block["type"] == "tool_result":
            yield "result", block["tool_use_id"], block["content"]
        elif "text" in block:
            yield item["role"], None, block["text"]
    for each in item.get("tool_calls") or ():
        yield "call", each["id"], each["function"]["name"]


def run_agent(gateway, task="Go.", stream=False, tool=lambda name, arguments: "done", keep=None, history=(), **options):
    """Runs calls until a reply has none. Returns the tools that ran and the history, of which it sends `keep`."""
    history, ran = [*history, user(task)], []
    for _ in range(300):
        sent = history[-keep:] if keep else history
        answer = gateway.ask(sent, stream, **options)
        history.append(answer.message)
        if not answer.calls:
            return ran, history
        ran += names(answer)
        history += [result(id, tool(name, json.loads(arguments))) for id, name, arguments in answer.calls]
    raise AssertionError("the agent never stopped")
