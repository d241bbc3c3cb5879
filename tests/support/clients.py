"""One conversation, written as Chat messages, through the official SDK of each dialect.

Streams go through the SDKs' helpers, which are strict about order, indexes and ids.
"""

import json
from dataclasses import dataclass

import anthropic
import openai
import pytest

from handrail.testing.conversations import tool_call

DIALECTS = ["chat", "responses", "messages"]
SDK_ERRORS = (openai.APIError, anthropic.APIError)

every_dialect = pytest.mark.usefixtures("dialect")


@dataclass
class Answer:
    """What a client makes of a reply, streamed or whole."""

    content: str
    reasoning: str
    calls: list
    finish: str

    @property
    def message(self):
        calls = {"tool_calls": [tool_call(*call) for call in self.calls]} if self.calls else {}
        return {"role": "assistant", "content": self.content or None, **calls}

    @property
    def arguments(self):
        return json.loads(self.calls[0][2])


def error_of(raised):
    return raised.body.get("error", raised.body)


def ask_chat(client, stream, options):
    if stream:
        with client.sdk.chat.completions.stream(**options) as events:
            completion = events.get_final_completion()
    else:
        completion = client.sdk.chat.completions.create(**options)
    return [
        Answer(
            choice.message.content or "",
            getattr(choice.message, "reasoning_content", None) or "",
            [(call.id, call.function.name, call.function.arguments) for call in choice.message.tool_calls or ()],
            choice.finish_reason,
        )
        for choice in completion.choices
    ]


def ask_responses(client, stream, options):
    if stream:
        with client.sdk.responses.stream(**options) as helper:
            events = list(helper)
            response = helper.get_final_response()
        assert_copies_agree([each.to_dict(warnings=False) for each in events])
    else:
        response = client.sdk.responses.create(**options)
    calls = [(item.call_id, item.name, item.arguments) for item in response.output if item.type == "function_call"]
    reasoning = "".join(part.text for item in response.output if item.type == "reasoning" for part in item.summary)
    return [Answer(response.output_text, reasoning, calls, "tool_calls" if calls else "stop")]


def assert_copies_agree(events):
    def text_in(holder):
        parts = holder.get("content") or holder.get("summary") or [holder]
        return "".join(part.get("text") or part.get("arguments") or "" for part in parts)

    assert [each["sequence_number"] for each in events] == list(range(len(events)))
    output = events[-1]["response"]["output"]
    assert [each["output_index"] for each in events if each["type"].endswith("item.added")] == list(range(len(output)))
    for index, item in enumerate(output):
        own = [each for each in events if each.get("output_index") == index]
        finished = [
            text_in(each.get("item") or each.get("part") or each) for each in own if each["type"].endswith(".done")
        ]
        assert {"".join(each.get("delta", "") for each in own), *finished} == {text_in(item)}


def ask_messages(client, stream, options):
    if stream:
        with client.anthropic.messages.stream(**options) as events:
            starts = [each.index for each in events if each.type == "content_block_start"]
            message = events.get_final_message()
        assert starts == list(range(len(message.content)))
    else:
        message = client.anthropic.messages.create(**options)
    texts = [block.text for block in message.content if block.type == "text"]
    assert all(texts), "Anthropic would refuse this reply when it is sent back"
    thinking = "".join(block.thinking for block in message.content if block.type == "thinking")
    calls = [(block.id, block.name, json.dumps(block.input)) for block in message.content if block.type == "tool_use"]
    return [
        Answer("".join(texts), thinking, calls, {"end_turn": "stop", "tool_use": "tool_calls"}[message.stop_reason])
    ]


ASK = {"chat": ask_chat, "responses": ask_responses, "messages": ask_messages}
