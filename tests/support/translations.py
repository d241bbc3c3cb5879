"""Translations with no server around them, and what a request means, read apart from the product's own dialects."""

import json
from itertools import groupby

from handrail import jsonio
from handrail.dialects.registry import BY_PATH
from handrail.dialects.translate.translation import Translation
from handrail.testing.conversations import PATHS, body_in, user


class PlainSealer:
    def seal(self, state):
        return "handrail1." + json.dumps(state).encode().hex()

    def open(self, token):
        return json.loads(bytes.fromhex(token[10:])) if token.startswith("handrail1.7b") else None


def translated(client, body, server):
    return Translation(BY_PATH[PATHS[client]], body, server, PlainSealer())


def others(route):
    return [each for each in PATHS if each != route] if route in PATHS else []


def readers_of(server):
    """For each client of another dialect: its dialect, and what translates a reply of this server for it."""
    for client in others(server):
        body = {**body_in(client, [user("hi")]), "stream_options": {"include_usage": True}}
        body = {key: value for key, value in body.items() if client == "chat" or key != "stream_options"}
        yield BY_PATH[PATHS[client]], translated(client, body, server).reader()


def meaning(body):
    """A request's conversation as a list of what each side says and does. Call ids become numbers."""
    body = json.loads(jsonio.dumps(body))  # As it is sent: until then, a number may be held as its digits.
    given = body.get("messages") or body["input"]
    opening = [{"role": "system", "content": body.get("system") or body.get("instructions")}]
    facts = [fact for item in opening + ([user(given)] if isinstance(given, str) else given) for fact in _facts(item)]
    lines, numbers = [], {}
    for (role, kind), group in groupby(facts, lambda fact: fact[:2]):
        values = [fact[2] for fact in group]
        if kind == "text":
            lines.append((role, "".join("".join(values).split())))
        elif kind == "image":
            lines += [(role, kind, value) for value in values]
        else:
            lines += [(kind, numbers.setdefault(id, len(numbers)), *rest) for id, *rest in values]
    return lines


def _facts(item):
    role, kind = item.get("role"), item.get("type")
    if kind == "function_call":
        yield "assistant", "call", (item["call_id"], item["name"], json.loads(item["arguments"]))
    elif kind == "function_call_output" or role == "tool":
        yield (
            "tool",
            "result",
            (item.get("call_id") or item["tool_call_id"], _text(item.get("output", item.get("content")))),
        )
    elif role:
        yield from (fact for block in _blocks(item.get("content")) for fact in _block_facts(role, block))
    for call in item.get("tool_calls", ()):
        yield role, "call", (call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))


def _block_facts(role, block):
    kind, source = block["type"], block.get("source", {})
    if kind == "tool_use":
        yield role, "call", (block["id"], block["name"], block["input"])
    elif kind == "tool_result":
        yield "tool", "result", (block["tool_use_id"], _text(block.get("content")))
    elif kind == "image":
        yield role, "image", source.get("url") or f"data:{source['media_type']};base64,{source['data']}"
    elif "image_url" in block:
        yield role, "image", block["image_url"] if kind == "input_image" else block["image_url"]["url"]
    elif block.get("text", "").strip():
        yield role.replace("developer", "system"), "text", block["text"]


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _text(content):
    return "".join(block["text"] for block in _blocks(content)).strip()
