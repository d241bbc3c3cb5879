"""Replies that a model declines or pauses, as each provider sends them."""

import json

from handrail.testing import Say
from handrail.testing.replies import Raw, event, whole

DECLINED = "I will not do that."


def _edited(reply, *pairs):
    steps = reply.steps
    for old, new in pairs:
        steps = [step.replace(old, new) for step in steps]
    return Raw(steps, reply.status, reply.headers)


def declining(seen):
    reply = Say([DECLINED]).render(seen)
    if "chat" in seen.path:
        return _edited(reply, (b'"content": "I', b'"refusal": "I'))
    if "messages" in seen.path:
        return _edited(reply, (b'"end_turn"', b'"refusal"'))
    return _edited(reply, (b"output_text", b"refusal"), (b'"text":', b'"refusal":'), (b', "annotations": []', b""))


def filtered(seen):
    """A reply that the provider's filter cuts off."""
    incomplete = b'"status": "incomplete", "incomplete_details": {"reason": "content_filter"}, "output"'
    return _edited(
        Say("Well,").render(seen),
        (b'"stop"', b'"content_filter"'),
        (b'"end_turn"', b'"refusal"'),
        (b'"status": "completed", "output"', incomplete),
        (b"response.completed", b"response.incomplete"),
    )


def pausing(text, query="news"):
    """Claude says `text`, begins a web search, and is paused."""
    search = {"type": "server_tool_use", "id": f"srvtoolu_{query}", "name": "web_search", "input": {"query": query}}

    def reply(seen):
        said = _edited(Say(text).render(seen), (b'"end_turn"', b'"pause_turn"'))
        if not seen.body.get("stream"):
            message = json.loads(said.steps[0])
            return whole({**message, "content": [*message["content"], search]})
        delta = {"type": "input_json_delta", "partial_json": json.dumps(search["input"])}
        said.steps[-2:-2] = [
            event("content_block_start", index=1, content_block={**search, "input": {}}),
            event("content_block_delta", index=1, delta=delta),
            event("content_block_stop", index=1),
        ]
        return said

    return reply
