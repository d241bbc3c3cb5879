"""A match that spans several text blocks, parts or message items of one reply."""

import json
import threading
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.api.filters.holdback import MatchAction
from handrail.api.filters.joined_text import JoinedText, TextPart
from handrail.detect import entities, terms
from handrail.detect.scanner import Scanner
from handrail.testing import user
from handrail.testing.conversations import PATHS, body_in
from handrail.testing.replies import DONE, ENVELOPE, Raw, chunk, event, whole
from tests.support.clients import SDK_ERRORS, error_of, every_dialect
from tests.support.strategies import cut, documents, texts
from tests.support.tiers import costly

FILTER = {"use": "response_filter", "terms": ["Project Falcon", "猎鹰计划"], "patterns": [r"\bID-\d+\b"]}
PII = {"use": "pii", "apply_to": ["input", "output"]}
CITATION = {"type": "char_location", "cited_text": "A source.", "document_index": 0}


def pieces_of(part):
    return [part] if isinstance(part, str) else part


def text_of(part):
    return "".join(piece for piece in pieces_of(part) if isinstance(piece, str))


def steps_of(part, write):
    return [write(piece) if isinstance(piece, str) else piece for piece in pieces_of(part)]


def chat(parts, as_items):
    def content(text):
        return text if as_items else {"type": "text", "text": text}

    message = {"role": "assistant", "content": [content(text_of(part)) for part in parts]}
    steps = [step for part in parts for step in steps_of(part, lambda text: chunk({"content": text}))]
    data = {**ENVELOPE, "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
    return data, [chunk({"role": "assistant"}), *steps, chunk({}, "stop"), DONE]


def messages(parts, _):
    message = {"id": "msg_1", "type": "message", "role": "assistant", "usage": {"input_tokens": 1, "output_tokens": 1}}
    steps = [event("message_start", message={**message, "content": []})]
    for at, part in enumerate(parts):

        def delta(at=at, **fields):
            return event("content_block_delta", index=at, delta=fields)

        steps.append(event("content_block_start", index=at, content_block={"type": "text", "text": ""}))
        steps.append(delta(type="citations_delta", citation=CITATION))
        steps += steps_of(part, lambda text: delta(type="text_delta", text=text))
        steps.append(event("content_block_stop", index=at))
    steps.append(event("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 1}))
    blocks = [{"type": "text", "text": text_of(part), "citations": [CITATION]} for part in parts]
    return {**message, "content": blocks, "stop_reason": "end_turn"}, [*steps, event("message_stop")]


def responses(parts, as_items):
    numbers, output = count(), []

    def write(kind, **fields):
        return event(f"response.{kind}", **fields, sequence_number=next(numbers))

    response = {"id": "resp_1", "object": "response", "status": "completed", "output": output}
    steps = [write("created", response={**response, "output": []})]
    for index, own in enumerate([[part] for part in parts] if as_items else [parts]):
        item = {"id": f"msg_{index}", "type": "message", "role": "assistant", "content": []}
        steps.append(write("output_item.added", output_index=index, item=item))
        for place, part in enumerate(own):
            at = {"item_id": item["id"], "output_index": index, "content_index": place}
            said = {"type": "output_text", "text": text_of(part), "annotations": []}
            steps.append(write("content_part.added", **at, part={**said, "text": ""}))
            steps += steps_of(part, lambda text, at=at: write("output_text.delta", **at, delta=text, logprobs=[]))
            steps.append(write("output_text.done", **at, text=said["text"], logprobs=[]))
            steps.append(write("content_part.done", **at, part=said))
            item["content"].append(said)
        steps.append(write("output_item.done", output_index=index, item=item))
        output.append(item)
    return response, [*steps, write("completed", response=response)]


def in_parts(*parts, as_items=False, pause=None):
    """A part is a text, or a list of pieces and steps. `pause` comes after every frame."""

    def reply(seen):
        write = {"completions": chat, "messages": messages, "responses": responses}[seen.path.rpartition("/")[2]]
        data, steps = write(parts, as_items)
        if not seen.body.get("stream"):
            return whole(data)
        return Raw([each for step in steps for each in (step, pause)] if pause else steps)

    return reply


def said_in_five_copies(gateway):
    with gateway.sdk.responses.stream(model="m", input="hi") as helper:
        events = [each.to_dict(warnings=False) for each in helper]
        response = helper.get_final_response()
    assert [each["sequence_number"] for each in events] == list(range(len(events)))
    for index, item in enumerate(response.output):
        own = [each for each in events if each.get("output_index") == index]
        for place, part in enumerate(item.content):
            *deltas, done, part_done = [each for each in own if each.get("content_index") == place][1:]
            copies = ["".join(each["delta"] for each in deltas), done["text"], part_done["part"]["text"]]
            assert [*copies, own[-1]["item"]["content"][place]["text"]] == [part.text] * 4
    return response.output_text


def said(gateway, stream):
    if stream and gateway.dialect == "responses":
        return said_in_five_copies(gateway)
    content = gateway.ask("hi", stream).content
    if isinstance(content, str):
        return content
    return "".join(part if isinstance(part, str) else part["text"] for part in content)


@pytest.mark.parametrize(
    ("stage", "parts", "expected"),
    [
        (FILTER, ["It is Project Fal", "con, really."], "It is [REDACTED], really."),
        (FILTER, ["Pro", "ject ", "Fal", "con", " and 猎鹰", "计划"], "[REDACTED] and [REDACTED]"),
        ({**FILTER, "action": "end", "message": "No."}, ["So Project", " Falcon", " flies."], "So \n\nNo."),
        ({**FILTER, "action": "end", "message": "No.", "buffer": True}, ["So Project", " Falcon"], "No."),
        (PII, ["Write to ann.le", "e@x.org today."], "Write to [REDACTED_EMAIL_ADDRESS] today."),
        (PII, ["Card: 4111 1111 ", "1111 1111"], "Card: [REDACTED_CREDIT_CARD]"),
    ],
)
@every_dialect
def test_a_split_match_is_filtered(serve, upstream, stage, parts, expected):
    gateway = serve(stage)
    for as_items in (False, True):
        upstream.says(*(in_parts(*parts, as_items=as_items, pause=pause) for pause in (None, None, 0.001)))
        assert [said(gateway, stream) for stream in (False, True, True)] == [expected] * 3


@pytest.mark.parametrize("dialect", ["responses", "messages"], indirect=True)
def test_each_part_is_also_read_on_its_own(serve, upstream, dialect, stream):
    upstream.says(in_parts("See", "ID-42", "x:", '{"a": "\\nann@x.org"}'))
    assert said(serve(FILTER, PII), stream) == 'See[REDACTED]x:{"a": "\\n[REDACTED_EMAIL_ADDRESS]"}'


@pytest.mark.parametrize("stage", [FILTER, PII])
@every_dialect
def test_a_split_match_is_denied_before_any_of_it_leaves(serve, upstream, stream, stage):
    upstream.says(in_parts("So Project Fal" if stage is FILTER else "So Fal@x", "con.org", pause=0.001))
    gateway = serve({**stage, "action": "deny"})
    assert "Fal" not in gateway.post("hi", stream=stream).text
    with pytest.raises(SDK_ERRORS) as refusal:
        gateway.ask("hi", stream)
    assert error_of(refusal.value)["type"] == "policy_violation"


@every_dialect
def test_a_reply_with_no_match_keeps_its_bytes(serve, upstream, stream):
    reply = in_parts("So Project Fal", "l is here", ", friend ")

    def at_once(seen):
        return Raw([b"".join(reply(seen).steps)]) if stream else reply(seen)

    upstream.says(at_once)
    assert serve(FILTER, PII).post("hi", stream=stream).content == at_once(upstream.seen[0]).steps[0]


@every_dialect
def test_the_next_part_flows_as_soon_as_it_rules_a_match_out(serve, upstream, dialect):
    gate = threading.Event()
    upstream.says(in_parts("So Project Fal", ["l is here, ", gate, "friend."], as_items=True, pause=0.001))
    body = {"model": "m", "stream": True, **body_in(dialect, [user("hi")])}
    with serve(FILTER).http.stream("POST", PATHS[dialect], json=body) as response:
        for line in response.iter_lines():
            if "l is here" in line:
                gate.set()
    assert gate.is_set()


@pytest.mark.parametrize("dialect", ["messages"], indirect=True)
def test_text_stays_in_its_block_and_a_call_between_blocks_hides_nothing(serve, upstream, dialect, stream):
    call = {"type": "tool_use", "id": "toolu_1", "name": "f", "input": {}}
    blocks = [{"type": "text", "text": text} for text in ("A Project", " Falcon and Pro", "ducts.")]
    data, _ = messages([], False)
    upstream.says(whole({**data, "content": [blocks[0], call, *blocks[1:]]}))
    request = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "hi"}]}
    client = serve(FILTER).anthropic.messages
    if stream:
        with client.stream(**request) as events:
            content = events.get_final_message().content
    else:
        content = client.create(**request).content
    assert [getattr(block, "text", None) for block in content] == ["A [REDACTED]", None, " and Pro", "ducts."]


@pytest.mark.parametrize("dialect", ["responses"], indirect=True)
@pytest.mark.parametrize(
    ("kind", "holder", "key"), [("reasoning", "summary", "text"), ("message", "content", "refusal")]
)
def test_parts_of_reasoning_and_of_a_refusal_are_joined_too(serve, upstream, dialect, stream, kind, holder, key):
    item = {"id": "1", "type": kind, holder: [{key: "Project Fal"}, {key: "con."}]}
    upstream.says(whole({"id": "resp_1", "status": "completed", "output": [item]}))
    text = serve(FILTER).post("hi", stream=stream).text
    assert "[REDACTED]" in text and "Fal" not in text


@pytest.mark.parametrize("action", ["redact", "end"])
@pytest.mark.parametrize("dialect", ["responses", "messages"], indirect=True)
def test_streamed_equals_whole_for_any_parts(serve, upstream, dialect, action):
    gateway = serve({**FILTER, "action": action}, PII)

    @costly(examples=15)
    @given(st.data(), cut(texts(["Project Falcon"] * 9)), st.booleans())
    def check(data, whole_parts, as_items):
        parts = [data.draw(cut(part)) for part in whole_parts[:5] if part]
        upstream.says(in_parts(*parts, as_items=as_items, pause=0.0001))
        expected = said(gateway, False)
        assert said(gateway, True) == expected and "Project Falcon" not in expected

    check()


SCANNER = Scanner([*terms.rules_for(["Project Falcon"], [r"ID-\d+\b"]), *entities.rules_for(["CREDIT_CARD"], {})])


def rewritten(parts, verdict):
    joined, sent = JoinedText(SCANNER, lambda _: verdict), []
    for pieces in parts:
        joined.parts.append(part := TextPart("content"))
        sent.append("")
        for piece in pieces:
            joined.add(part, piece)
            sent[-1] += part.release(piece)
        part.is_closed = True
        joined.advance()
    joined.is_complete = True
    joined.advance()
    assert all(part.is_settled for part in joined.parts)
    sent = [text + part.release("") for text, part in zip(sent, joined.parts, strict=True)]
    assert sent == [part.rewritten() for part in joined.parts]
    return sent


@costly(examples=100)
@given(st.data(), cut(texts() | documents()), st.sampled_from(['<">', MatchAction.STOP, MatchAction.KEEP]))
def test_each_part_comes_out_the_same_however_it_is_cut(data, parts, verdict):
    expected = rewritten([[part] for part in parts], verdict)
    assert rewritten([data.draw(cut(part)) for part in parts], verdict) == expected
    assert verdict is not MatchAction.KEEP or expected == parts


@given(cut(documents()))
def test_json_that_is_split_over_parts_stays_valid(parts):
    json.loads("".join(rewritten([[part] for part in parts], '<">')))


def test_json_stays_valid_when_a_match_ends_only_with_its_part():
    json.loads("".join(rewritten([["{"], ['"to": "ID-1'], ['a"}']], '<">')))
