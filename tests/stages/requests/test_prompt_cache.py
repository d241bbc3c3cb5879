import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.dialects.marks import cache_marks
from handrail.jsonio import patch
from handrail.testing import Gateway, Say, assistant, failure, system, user
from handrail.testing.conversations import tools_in
from handrail.testing.replies import whole
from tests.support.context import agent_history
from tests.support.tiers import costly

STAGE = {"use": "prompt_cache"}
MARK = {"type": "ephemeral"}
TOOLS = {"read": "Reads.", "write": "Writes."}


def marked(body):
    holders = {"tools": body.get("tools", []), "system": body.get("system", [])}
    holders |= {at: message["content"] for at, message in enumerate(body["messages"])}
    return [
        name
        for name, blocks in holders.items()
        if isinstance(blocks, list) and blocks and "cache_control" in blocks[-1]
    ]


def test_anthropic_gets_marks_on_the_tools_the_prompt_and_the_last_two_requests(stream):
    with Gateway(stages=[STAGE]) as gateway:
        answer = gateway.ask(agent_history(2), api="messages", tools=TOOLS, stream=stream)
        (seen,) = gateway.model.seen
        assert (marked(seen.body), seen.text.count("cache_control")) == (["tools", "system", 2, 4], 4)
        assert (answer.decisions, "prompt_cache_key" in seen.body) == ([("prompt_cache", "mark")], False)


def test_a_fallback_to_anthropic_gets_marks_and_no_key(serve, upstream, backup):
    upstream.says(failure(503))
    claude = {"upstreams": {"a": {"url": backup.url, "api": "anthropic"}}, "models": {"claude": {"upstream": "a"}}}
    gateway = serve({**STAGE, "ttl": "1h"}, {"use": "fallback", "models": ["claude"]}, **claude)
    gateway.ask(agent_history(2), tools=tools_in("chat", TOOLS))
    (first,), (second,) = upstream.seen, backup.seen
    assert ("prompt_cache_key" in first.body, "cache_control" in first.text) == (True, False)
    assert (marked(second.body), second.text.count('"ttl": "1h"')) == (["tools", "system", 2, 4], 4)


MARKS = st.sampled_from([{}] * 4 + [{"cache_control": MARK}])
BLOCKS = st.builds(
    lambda block, mark: block | mark if block.get("text", "x").strip() and block["type"] != "thinking" else block,
    st.sampled_from(
        [
            {"type": "text", "text": "a"},
            {"type": "text", "text": " "},
            {"type": "thinking", "thinking": "b"},
            {"type": "tool_result", "content": [{"type": "text", "text": "c", "cache_control": MARK}]},
        ]
    ),
    MARKS,
)
CONTENT = st.one_of(st.sampled_from(["", "text"]), st.lists(BLOCKS, max_size=3))


@costly(examples=300)
@given(
    st.lists(MARKS, max_size=2),
    CONTENT,
    st.lists(CONTENT, min_size=1, max_size=4),
    MARKS,
    st.integers(0, 4),
    st.sampled_from(["5m", "1h"]),
)
def test_marks_stay_within_the_providers_rules(tools, prompt, contents, automatic, long_marks, ttl):
    messages = [(assistant if at % 2 else user)(content) for at, content in enumerate(contents)]
    text = json.dumps(
        {"tools": [{"name": "t", **mark} for mark in tools], "system": prompt, "messages": messages, **automatic}
    )
    body = json.loads(text.replace('"ephemeral"', '"ephemeral", "ttl": "1h"', long_marks))
    edits = cache_marks(body, ttl)
    before, after = (re.findall(r'"ephemeral"(, "ttl")?', json.dumps(each)) for each in (body, patch(body, edits)))
    assert len(after) == len(before) + len(edits) <= max(4, len(before))
    assert after == sorted(after, reverse=True)
    for new in edits.values():
        block = new[0] if isinstance(new, list) else new
        assert block.get("text", "x").strip() and block.get("type") != "thinking"


def test_four_marks_of_the_clients_own_leave_the_body_as_it_came(serve, upstream):
    blocks = [{"type": "text", "text": "a", "cache_control": MARK}] * 4
    body = json.dumps({"model": "m", "max_tokens": 9, "system": blocks, "messages": [user("Hi.")]}, indent=1).encode()
    serve(STAGE).http.post("/v1/messages", content=body)
    assert upstream.seen[0].raw == body


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_openai_gets_a_key_for_the_caller_and_the_opening(api):
    with Gateway(stages=[STAGE]) as gateway:
        for messages, options in (
            (agent_history(1), {}),
            (agent_history(5), {}),
            (agent_history(1), {"key": "another caller"}),
            ([system("Other rules."), user("Hi.")], {}),
            (agent_history(1), {"prompt_cache_key": "own"}),
        ):
            gateway.ask(messages, api=api, **options)
        first, later, *others = [seen.body["prompt_cache_key"] for seen in gateway.model.seen]
        assert (first == later, len({first, *others}), others[-1], len(first) <= 64) == (True, 4, "own", True)


def test_an_alias_can_drop_the_key_for_a_server_that_refuses_it(serve, upstream):
    serve(STAGE, models={"m": {"drop": ["prompt_cache_key"]}}).ask("Hi.")
    assert "prompt_cache_key" not in upstream.seen[0].body


@pytest.mark.parametrize(
    ("dialect", "usage"),
    [
        ("chat", {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}}),
        ("responses", {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}}),
        ("messages", {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}),
    ],
    indirect=["dialect"],
)
def test_cached_tokens_are_a_metric(serve, upstream, dialect, usage):
    upstream.says(lambda seen: whole({**json.loads(Say("ok").render(seen).steps[0]), "usage": usage}))
    gateway = serve()
    gateway.post("Hi.")
    counts = [gateway.metric("cached_tokens_total", model="m", type=kind) for kind in ("read", "write")]
    assert (counts, gateway.metric("tokens_total", type="input")) == ([60, 30], 100)
